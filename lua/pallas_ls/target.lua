-- :PallasTarget
local say = require('pallas_ls.say')
local server = require('pallas_ls.server')

local M = {}

local NONE = 'none'
local FAMILIES = { 'tpu', 'gpu' }

local function with_target(settings, target)
  return vim.tbl_deep_extend('force', settings or {}, { pallasLs = { target = target } })
end

--- For the running servers, their restarts, and those that start later.
local function set(target)
  vim.lsp.config(server.NAME, { settings = with_target({}, target) })
  for _, client in ipairs(server.clients()) do
    client.settings = with_target(client.settings, target)
    client.config.settings = client.settings
    if client.initialized then
      client:notify('workspace/didChangeConfiguration', { settings = client.settings })
    end
  end
end

local function origin(status)
  local places = {
    directive = 'a directive in this file',
    project = status.targetOrigin or 'pyproject.toml',
    editor = "Neovim's settings",
  }
  return places[status.targetSource]
end

function M.describe(status)
  local jax = ('JAX %s.'):format(status.jaxVersion)
  if #status.targets == 0 then
    return 'No target is set. ' .. jax
  end
  return ('Target %s, from %s. %s'):format(table.concat(status.targets, ', '), origin(status), jax)
end

local function known_names(status, with_aliases)
  local names = {}
  for _, target in ipairs(status.knownTargets) do
    table.insert(names, target.name)
    vim.list_extend(names, with_aliases and target.aliases or {})
  end
  return vim.list_extend(names, FAMILIES)
end

--- As the server compares names.
local function squeeze(name)
  return (name:lower():gsub('^nvidia', ''):gsub('[%s_-]', ''))
end

--- Where a directive or the project overrides the choice, the status does not show a refusal.
local function is_refused(choice, status)
  if status.targetSource == 'editor' then
    return false
  end
  local known = vim.tbl_map(squeeze, known_names(status, true))
  return vim.iter(vim.split(choice, ',')):any(function(name)
    return not vim.list_contains(known, squeeze(name))
  end)
end

---@param arguments string
function M.command(arguments)
  local client, problem = server.any()
  if not client then
    return say.warn(problem)
  end
  local before = vim.tbl_get(client.settings, 'pallasLs', 'target') or ''
  -- A string, since Neovim's merging of settings ignores an empty list.
  local wanted = table.concat(vim.split(arguments, '[%s,]+', { trimempty = true }), ',')
  local is_choice = wanted ~= '' and wanted:lower() ~= NONE
  if wanted ~= '' then
    set(is_choice and wanted or '')
  end
  local status, failure = server.status(client, vim.api.nvim_get_current_buf())
  if not status then
    say.warn(failure)
  elseif is_choice and is_refused(wanted, status) then
    -- The server names the nearest valid one.
    set(vim.deep_equal(before, {}) and '' or before)
    say.warn(('Kept the target as it was: `%s` is unknown.'):format(wanted))
  elseif wanted ~= '' and #status.targets > 0 and status.targetSource ~= 'editor' then
    say.warn(('Your choice is overridden here by %s: %s.'):format(origin(status), table.concat(status.targets, ', ')))
  else
    say.info(M.describe(status))
  end
end

---@param typed string
function M.complete(typed)
  local client = server.any()
  local status = client and server.status(client, vim.api.nvim_get_current_buf())
  if not status then
    return {}
  end
  -- The everyday names would swamp the full list.
  local names = known_names(status, typed ~= '')
  table.insert(names, NONE)
  return vim.tbl_filter(function(name)
    return vim.startswith(name:lower(), typed:lower()) and not name:find(' ')
  end, names)
end

return M

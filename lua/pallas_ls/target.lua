-- :PallasTarget
local say = require('pallas_ls.say')
local server = require('pallas_ls.server')

local M = {}

local NONE = 'none'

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
  elseif is_choice and #status.targets == 0 then
    -- The server refused it, and names the nearest valid one.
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
  local names = {}
  for _, target in ipairs(status.knownTargets) do
    table.insert(names, target.name)
    -- The everyday names would swamp the full list.
    vim.list_extend(names, typed ~= '' and target.aliases or {})
  end
  vim.list_extend(names, { 'tpu', 'gpu', NONE })
  return vim.tbl_filter(function(name)
    return vim.startswith(name:lower(), typed:lower()) and not name:find(' ')
  end, names)
end

return M

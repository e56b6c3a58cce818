-- :PallasFixAll, and fixing on save.
local say = require('pallas_ls.say')
local server = require('pallas_ls.server')

local M = {}

---@return boolean changed, string? problem
local function fix(buffer)
  local client, problem = server.attached(buffer)
  if not client then
    return false, problem
  end
  local start = { line = 0, character = 0 }
  local actions, failure = server.ask(client, 'textDocument/codeAction', {
    textDocument = { uri = vim.uri_from_bufnr(buffer) },
    range = { start = start, ['end'] = start },
    context = { diagnostics = {}, only = { 'source.fixAll.pallas-ls' } },
  }, buffer)
  local edit = vim.tbl_get(actions or {}, 1, 'edit')
  if edit then
    vim.lsp.util.apply_workspace_edit(edit, client.offset_encoding)
  end
  return edit ~= nil, failure
end

--- Waits for the edits, so that it can run before a write. Silent where no server is attached.
---@param buffer? integer
---@return boolean changed
function M.apply(buffer)
  if buffer == nil or buffer == 0 then
    buffer = vim.api.nvim_get_current_buf()
  end
  if #server.clients(buffer) == 0 then
    return false
  end
  local changed, problem = fix(buffer)
  if problem then
    say.warn(problem)
  end
  return changed
end

function M.command()
  local changed, problem = fix(vim.api.nvim_get_current_buf())
  if problem then
    return say.warn(problem)
  end
  say.info(changed and 'Applied the safe fixes.' or 'No safe fix applies. `gra` on a finding offers the others.')
end

return M

-- Finds or starts the server, and sends it commands.
local say = require('pallas_ls.say')

local M = { NAME = 'pallas_ls' }

local PATIENCE_MS = 20000

function M.is_enabled()
  if vim.lsp.is_enabled then
    return vim.lsp.is_enabled(M.NAME)
  end
  return vim.lsp._enabled_configs[M.NAME] ~= nil -- The first releases of 0.11.
end

---@return string? advice
function M.missing_program()
  local cmd = vim.lsp.config[M.NAME].cmd
  if type(cmd) == 'table' and vim.fn.executable(cmd[1]) == 0 then
    return ('Cannot find `%s`. Run `uv tool install .` in the clone; see :help pallas_ls-install'):format(cmd[1])
  end
end

function M.log_file()
  return vim.lsp.log.get_filename()
end

--- Includes those still starting, since a command may follow `:edit` at once.
---@param buffer? integer
---@return vim.lsp.Client[]
function M.clients(buffer)
  local clients = vim.lsp.get_clients({ name = M.NAME, bufnr = buffer, _uninitialized = true })
  return vim.tbl_filter(function(client)
    return not client:is_stopped()
  end, clients)
end

local function once_ready(client)
  vim.wait(PATIENCE_MS, function()
    return client == nil or client.initialized or client:is_stopped()
  end, 10)
  if client and client.initialized and not client:is_stopped() then
    return client
  end
  return nil, 'The server did not start. Its log is ' .. M.log_file()
end

--- The server that has this buffer open.
---@return vim.lsp.Client?, string? problem
function M.attached(buffer)
  local client = M.clients(buffer)[1]
  if client then
    return once_ready(client)
  elseif vim.bo[buffer].filetype ~= 'python' then
    return nil, 'This command needs a Python file.'
  end
  return nil, M.missing_program() or 'No server is attached to this file. See :checkhealth pallas_ls'
end

--- Starts one if need be: an error can be explained before any Python file is open.
---@return vim.lsp.Client?, string? problem
function M.any()
  local client = M.clients(0)[1] or M.clients()[1]
  if not client then
    local problem = M.missing_program()
    if problem then
      return nil, problem
    end
    local config = vim.deepcopy(vim.lsp.config[M.NAME])
    if type(config.root_dir) ~= 'string' then
      config.root_dir = vim.fs.root(vim.fn.getcwd(), config.root_markers)
    end
    local id = vim.lsp.start(config, { attach = false, silent = true })
    client = id and vim.lsp.get_client_by_id(id)
  end
  return once_ready(client)
end

---@return string? uri nil unless the server has this buffer open
function M.uri(client, buffer)
  return vim.lsp.buf_is_attached(buffer, client.id) and vim.uri_from_bufnr(buffer) or nil
end

---@param on_result? fun(result: table)
function M.execute(client, command, arguments, on_result)
  client:request('workspace/executeCommand', { command = command, arguments = arguments }, function(err, result)
    if err then
      say.warn(err.message)
    elseif on_result then
      on_result(result)
    end
  end)
end

---@return any result, string? problem
function M.ask(client, method, params, buffer)
  local reply, failure = client:request_sync(method, params, PATIENCE_MS, buffer)
  if not reply then
    return nil, ('The server did not answer (%s).'):format(failure or 'it has stopped')
  end
  return reply.result, reply.err and reply.err.message
end

--- The targets and the JAX version in force for a buffer, or else for the workspace.
---@return table? status, string? problem
function M.status(client, buffer)
  local params = { command = 'pallas-ls.status', arguments = { M.uri(client, buffer) } }
  return M.ask(client, 'workspace/executeCommand', params, buffer)
end

return M

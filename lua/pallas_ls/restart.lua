-- Restarts a server that dies, until it has died too often.
local say = require('pallas_ls.say')
local server = require('pallas_ls.server')

local M = {}

local MOST_RESTARTS = 3
local WITHIN_MINUTES = 3
local SIGTERM = 15

local deaths_by_root = {}

local function recent_deaths(root)
  local now = vim.uv.now()
  deaths_by_root[root] = vim.tbl_filter(function(time)
    return now - time < WITHIN_MINUTES * 60000
  end, deaths_by_root[root] or {})
  return deaths_by_root[root]
end

local function revive(config, buffers)
  buffers = vim.tbl_filter(vim.api.nvim_buf_is_loaded, buffers)
  if #buffers == 0 or vim.v.exiting ~= vim.NIL then
    return
  end
  local deaths = recent_deaths(config.root_dir or '')
  table.insert(deaths, vim.uv.now())
  if #deaths > MOST_RESTARTS then
    local report = 'The server died %d times in %d minutes, and stays stopped until :edit. Its log is %s'
    return say.warn(report:format(#deaths, WITHIN_MINUTES, server.log_file()))
  end
  for _, buffer in ipairs(buffers) do
    vim.lsp.start(config, { bufnr = buffer })
  end
end

--- Runs in a fast event, while the client still lists its buffers.
function M.on_exit(code, signal, client_id)
  local client = vim.lsp.get_client_by_id(client_id)
  -- A wrapper such as uvx turns the signal of a deliberate stop into an exit code.
  local was_asked = signal == SIGTERM or code == 128 + SIGTERM or (code == 0 and signal == 0)
  if client and not was_asked then
    local buffers = vim.tbl_keys(client.attached_buffers)
    -- After Neovim has detached the old client, which takes it more than one turn.
    vim.defer_fn(function()
      revive(client.config, buffers)
    end, 200)
  end
end

return M

-- :checkhealth pallas_ls
local M = {}

local function report_files(client)
  local server = require('pallas_ls.server')
  for buffer in vim.spairs(client.attached_buffers) do
    local name = vim.fn.fnamemodify(vim.api.nvim_buf_get_name(buffer), ':~:.')
    local status, problem = server.status(client, buffer)
    if not status then
      vim.health.error(('%s: %s'):format(name, problem))
    elseif status.usesPallas then
      local facts = require('pallas_ls.target').describe(status)
      vim.health.info(('%s: %s\nThe JAX version: %s'):format(name, facts, status.jaxOrigin))
    else
      vim.health.info(name .. ': does not use Pallas, so it is not checked.')
    end
  end
end

function M.check()
  vim.health.start('pallas-ls')
  if vim.fn.has('nvim-0.11') == 0 then
    return vim.health.error('This Neovim is too old.', 'Install Neovim 0.11 or later.')
  end
  local server = require('pallas_ls.server')
  if server.is_enabled() then
    vim.health.ok('Enabled for Python files.')
  else
    vim.health.warn('Not enabled.', "Add vim.lsp.enable('pallas_ls') to your init.lua.")
  end
  local started, problem = server.any()
  if not started then
    return vim.health.error(problem)
  end
  for _, client in ipairs(server.clients()) do
    local cmd = client.config.cmd
    local program = type(cmd) == 'table' and vim.fn.exepath(cmd[1]) or 'The server'
    local version = vim.tbl_get(client, 'server_info', 'version') or 'starting'
    vim.health.ok(('%s (%s) is running in %s.'):format(program, version, client.root_dir or 'no project'))
    report_files(client)
  end
  vim.health.info('Log: ' .. server.log_file())
  vim.health.info('For the compile check, run `pallas-ls doctor` in a shell.')
end

return M

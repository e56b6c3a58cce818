-- nvim --clean --headless -l neovim.lua REPOSITORY FILE. A failed assert exits with 1.
local repository, file = arg[1], arg[2]

local function await(what, ready)
  assert(vim.wait(60000, ready, 20), 'timed out waiting for ' .. what)
end

vim.o.swapfile = false
vim.opt.runtimepath:prepend(repository)
vim.lsp.enable('pallas_ls')
vim.cmd.edit(vim.fn.fnameescape(file))
local buffer = vim.api.nvim_get_current_buf()

await('the diagnostic', function() return #vim.diagnostic.get(buffer) == 1 end)
local found = vim.diagnostic.get(buffer)[1]
assert(found.code == 'store-dtype', found.code)
local row = vim.fn.getline(found.lnum + 1)
assert(found.end_col == #row, 'the underline does not end with the statement')

vim.api.nvim_win_set_cursor(0, { found.lnum + 1, found.col })
vim.lsp.buf.hover()
await('the hover', function() return vim.b[buffer].lsp_floating_preview ~= nil end)
local popup = vim.api.nvim_win_get_buf(vim.b[buffer].lsp_floating_preview)
local hover = table.concat(vim.api.nvim_buf_get_lines(popup, 0, -1, false), '\n')
assert(hover:find('^%*%*store%-dtype:') and hover:find('Solutions:', 1, true), hover)

vim.ui.select = function(items, _, choose) choose(items[1], 1) end
vim.lsp.buf.code_action()
await('the fix', function() return #vim.diagnostic.get(buffer) == 0 end)
vim.cmd.write()

vim.lsp.get_clients()[1]:stop()
await('the server to exit', function() return #vim.lsp.get_clients() == 0 end)

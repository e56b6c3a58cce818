-- :PallasExplain
local say = require('pallas_ls.say')
local server = require('pallas_ls.server')

local M = {}

local WINDOW_NAME = 'pallas-ls://explanation'

local function text_of_range(first, last)
  local from, to = vim.fn.getpos("'<"), vim.fn.getpos("'>")
  -- A range holds only lines, but a selection may be one name within a line.
  local is_selection = from[2] == first and to[2] == last and vim.fn.visualmode() == 'v'
  -- The marks of an old selection may lie past the end of a line that was edited since.
  local fits, selected = pcall(vim.fn.getregion, from, to)
  return table.concat(is_selection and fits and selected or vim.fn.getline(first, last), '\n')
end

local function finding_at_cursor()
  local row, column = unpack(vim.api.nvim_win_get_cursor(0))
  row = row - 1
  local best
  for _, found in ipairs(vim.diagnostic.get(0, { lnum = row })) do
    local has_begun = found.lnum < row or found.col <= column
    local has_ended = found.end_lnum == row and found.end_col <= column
    if found.source == 'pallas-ls' and (not best or (has_begun and not has_ended)) then
      best = found
    end
  end
  -- Every refusal of the compiler has one code; its own words tell them apart.
  return best and (best.code ~= 'compile-error' and best.code or best.message)
end

local function copied_text()
  local clipboard = vim.fn.has('clipboard') == 1 and vim.fn.getreg('+') or ''
  return clipboard ~= '' and clipboard or vim.fn.getreg('"')
end

local function query_of(call)
  if call.args ~= '' then
    return call.args
  elseif call.range > 0 then
    return text_of_range(call.line1, call.line2)
  end
  return finding_at_cursor() or copied_text()
end

local function new_buffer()
  -- A restored session brings the name back, on an empty buffer.
  if vim.fn.bufexists(WINDOW_NAME) == 1 then
    vim.api.nvim_buf_delete(vim.fn.bufnr(WINDOW_NAME), { force = true })
  end
  local buffer = vim.api.nvim_create_buf(false, true)
  vim.api.nvim_buf_set_name(buffer, WINDOW_NAME)
  vim.bo[buffer].modeline = false -- The text can quote a log.
  vim.keymap.set('n', 'q', '<Cmd>quit<CR>', { buffer = buffer, nowait = true })
  return buffer
end

local shown

local function show(text)
  if not (shown and vim.api.nvim_buf_is_valid(shown)) then
    shown = new_buffer()
  end
  local window = vim.fn.bufwinid(shown)
  if window == -1 then
    window = vim.api.nvim_open_win(shown, true, { split = 'below', win = -1 })
  end
  vim.api.nvim_set_current_win(window)
  vim.bo[shown].bufhidden = 'wipe'
  vim.bo[shown].modifiable = true
  vim.api.nvim_buf_set_lines(shown, 0, -1, false, vim.split(text, '\n', { trimempty = true }))
  vim.bo[shown].modifiable = false
  vim.api.nvim_win_set_cursor(window, { 1, 0 })
end

function M.command(call)
  local query = query_of(call)
  if not query:find('%S') then
    return say.warn('Nothing to explain. Give an error, a rule or a name, or select or copy one.')
  end
  local client, problem = server.any()
  if not client then
    return say.warn(problem)
  end
  local uri = server.uri(client, vim.api.nvim_get_current_buf())
  server.execute(client, 'pallas-ls.explain', { query, uri }, function(answer)
    show(answer.text)
  end)
end

return M

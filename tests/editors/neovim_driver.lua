-- Runs the scenarios that $SCENARIOS names, once Neovim has started as it does for a user.
local messages = {}
vim.notify = function(message)
  table.insert(messages, message)
end

local drive = { messages = messages }

function drive.await(what, ready)
  assert(vim.wait(60000, ready, 20), 'timed out waiting for ' .. what)
end

function drive.contains(text, part)
  assert(text:find(part, 1, true), ('no %q in:\n%s'):format(part, text))
end

function drive.text(buffer)
  return table.concat(vim.api.nvim_buf_get_lines(buffer or 0, 0, -1, false), '\n')
end

function drive.times_said(part)
  return #vim.tbl_filter(function(message)
    return message:find(part, 1, true) ~= nil
  end, messages)
end

--- Runs a command, and waits for a new message that holds `part`.
function drive.says(command, part)
  local before = drive.times_said(part)
  vim.cmd(command)
  drive.await(part, function()
    return drive.times_said(part) > before
  end)
end

function drive.client()
  local filter = { name = 'pallas_ls', bufnr = 0 }
  drive.await('the server', function()
    return #vim.lsp.get_clients(filter) == 1
  end)
  return vim.lsp.get_clients(filter)[1]
end

--- Waits until pallas-ls reports this many findings in the current buffer.
function drive.findings(count)
  local found
  drive.await(count .. ' findings', function()
    found = vim.tbl_filter(function(diagnostic)
      return diagnostic.source == 'pallas-ls'
    end, vim.diagnostic.get(0))
    return #found == count
  end)
  return found
end

local function run()
  local scenarios = dofile(vim.env.SCENARIO_FILE)(drive)
  for name in vim.env.SCENARIOS:gmatch('%S+') do
    scenarios[name]()
  end
  assert(vim.v.errmsg == '', vim.v.errmsg)
end

vim.api.nvim_create_autocmd('VimEnter', {
  nested = true,
  callback = vim.schedule_wrap(function()
    local passed, failure = xpcall(run, debug.traceback)
    if not passed then
      io.stderr:write('\n', failure, '\nMessages:\n', table.concat(messages, '\n'), '\n')
    end
    vim.cmd(passed and 'qall!' or 'cquit')
  end),
})

-- Neovim prints a server's messages by itself, and not through vim.notify.
vim.lsp.handlers['window/showMessage'] = function(_, params)
  table.insert(messages, params.message)
end

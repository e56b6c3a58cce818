-- Messages, with the same prefix as the server's own.
local function at(level)
  return function(message)
    vim.notify('pallas-ls: ' .. message, level)
  end
end

return { info = at(vim.log.levels.INFO), warn = at(vim.log.levels.WARN) }

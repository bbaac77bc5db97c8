-- Edits lamp.csm through Neovim's own client. It exits with 1 if something is not as expected.

local function await(what, condition)
  assert(vim.wait(120000, condition, 10), "waited in vain for " .. what)
end

local function text()
  return table.concat(vim.api.nvim_buf_get_lines(0, 0, -1, true), "\n")
end

local function go_to(pattern)
  vim.api.nvim_win_set_cursor(0, { 1, 0 })
  assert(vim.fn.search(pattern) > 0, pattern)
end

local function ask(method, params)
  params = params or vim.lsp.util.make_position_params(0, "utf-16")
  local _, answer = next(vim.lsp.buf_request_sync(0, "textDocument/" .. method, params, 120000))
  return assert(answer.result, method)
end

local function session()
  await("the server", function()
    local _, client = next((vim.lsp.get_clients or vim.lsp.get_active_clients)())
    return client and client.initialized
  end)
  local original = text()

  vim.cmd([[%s/when press/when pres]])
  await("an error", function() return #vim.diagnostic.get(0) == 1 end)
  local error = vim.diagnostic.get(0)[1]
  assert(vim.fn.getline(error.lnum + 1):sub(error.col + 1, error.end_col) == "pres", vim.inspect(error))
  vim.cmd([[%s/when pres/when press]])
  await("no error", function() return #vim.diagnostic.get(0) == 0 end)

  go_to([[< \zsMOST]])
  assert(ask("hover").contents.value:find("parameter MOST = 3", 1, true))
  vim.lsp.buf.definition()
  await("the jump", function() return vim.fn.getline("."):find("^param MOST") ~= nil end)

  go_to([[Lamp\.\zsOff]])
  local labels = vim.tbl_map(function(item) return item.label end, ask("completion"))
  assert(table.concat(labels, ",") == "Off,On,count,go on 💡", vim.inspect(labels))
  local params = vim.lsp.util.make_position_params(0, "utf-16")
  params.context = { includeDeclaration = true }
  assert(#ask("references", params) == 4)
  assert(ask("documentSymbol")[4].name == "Lamp")

  vim.lsp.buf.rename("Dark")
  local renamed = original:gsub("Off", "Dark")
  await("the new name", function() return text() == renamed end)

  vim.cmd([[%s/^ \+//]])
  local format = vim.lsp.buf.format or vim.lsp.buf.formatting
  format()
  await("the formatting", function() return text() == renamed end)
end

local is_right, why = pcall(session)
if not is_right then io.stderr:write(why .. "\n" .. text() .. "\n") end
vim.cmd(is_right and "qall!" or "cquit")

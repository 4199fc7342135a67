-- redis.call and redis.pcall, and the quicker forms of them that call_sites.py gives a script.

local require = ...
local host, tokens = require("host"), require("tokens")

local gcinfo, select, type, command = gcinfo, select, type, host.command

local RECEIVERS = { call = tokens.receive, pcall = tokens.receive_error_as_value }

-- lupa takes time quadratic in the number of arguments of one call.
local FEW_ARGUMENTS = 16

-- For arguments that may be many or large. Python gets a copy of each.
local function offer_arguments(...)
  local arguments, count, bytes = { ... }, select("#", ...), 0
  for index = 1, count do
    local kind = type(arguments[index])
    if kind == "string" then
      bytes = bytes + #arguments[index]
    elseif kind ~= "number" then
      arguments[index] = false -- the host refuses this without having to wrap it
    end
  end
  tokens.offer(arguments, count, bytes)
end

local function caller(receive)
  return function(...)
    local count = select("#", ...)
    -- No argument is larger than the heap, which gcinfo gives in kilobytes. The host also relies on
    -- the heap being under a quarter of its limit.
    if count <= FEW_ARGUMENTS and (count + 2) * gcinfo() * 2048 < host.memory_limit_bytes then
      return receive(command(...))
    end
    offer_arguments(...)
    return receive(host.offered_command())
  end
end

local calls = {
  call = caller(RECEIVERS.call), pcall = caller(RECEIVERS.pcall), offer_arguments = offer_arguments,
}

-- The source of one call site's function. It makes the check that `caller` makes, and leaves to
-- that what fails it. The first parameter stands where the command's name was, and is not set.
local SITE = [[
  local gcinfo, select, host, receive, any_call, name, command, indexed_command = ...
  local has_fetched = false
  return function($PARAMETERS)
    if $ARE_FEW and gcinfo() * $MARGIN < host.memory_limit_bytes then $RUN end
    return any_call($ARGUMENTS)
  end
]]
local BY_CALL = "return receive(command($PASSED))"
-- See `command_by_index` in interpreter.py. Fetching costs more than indexing saves, so a site that
-- has had to fetch makes calls from then on.
local BY_INDEX = [[
  if has_fetched then return receive(command($PASSED)) end
  local reply = indexed_command[$PASSED]
  if reply ~= true then return reply end
  has_fetched = true
  return receive(host.fetch())
]]

-- `shape` has a letter for each argument, which is p for those that must be passed. `is_open` says
-- that any number of others follow.
local function compile_site(shape, is_open)
  local arguments, passed = { "name" }, {}
  for index = 2, #shape do
    arguments[index] = "a" .. index
    if shape:sub(index, index) == "p" then passed[#passed + 1] = arguments[index] end
  end
  local spare, run = FEW_ARGUMENTS - #passed, #passed == 1 and not is_open and BY_INDEX or BY_CALL
  if is_open then arguments[#arguments + 1], passed[#passed + 1] = "...", "..." end
  local source = SITE:gsub("%$([%u_]+)", {
    PARAMETERS = "_" .. table.concat(arguments, ","),
    ARE_FEW = is_open and "select('#', ...) <= " .. spare or tostring(spare >= 0),
    MARGIN = (#shape + (is_open and FEW_ARGUMENTS or 0) + 2) * 2048,
    RUN = (run:gsub("%$PASSED", table.concat(passed, ","))),
    ARGUMENTS = table.concat(arguments, ","),
  })
  return assert(loadstring(source, debug.getinfo(1, "S").source))
end

-- Sites of the same shape share their code.
local compiled = setmetatable({}, { __mode = "v" })

function calls.new_site(site_command, indexed_command, caller_name, name, shape, is_open)
  local key = is_open and shape .. "..." or shape
  local make = compiled[key] or compile_site(shape, is_open)
  compiled[key] = make
  local receive, any_call = RECEIVERS[caller_name], calls[caller_name]
  return make(gcinfo, select, host, receive, any_call, name, site_command, indexed_command)
end

return calls

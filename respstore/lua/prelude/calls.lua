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
  local gcinfo, select, host, receive, any_call, name, command = ...
  return function($PARAMETERS)
    if $ARE_FEW and gcinfo() * $MARGIN < host.memory_limit_bytes then
      return receive(command($VARYING))
    end
    return any_call($ARGUMENTS)
  end
]]

-- `shape` has a letter for each argument after the name: c for a constant, v for one that varies.
-- `is_open` says that any number of others follow.
local function compile_site(shape, is_open)
  local arguments, varying = { "name" }, {}
  for index = 1, #shape do
    arguments[index + 1] = "a" .. index
    if shape:sub(index, index) == "v" then varying[#varying + 1] = "a" .. index end
  end
  local count = is_open and FEW_ARGUMENTS or #varying
  local are_few = is_open and "select('#', ...) <= " .. count - #varying or count <= FEW_ARGUMENTS
  if is_open then arguments[#arguments + 1], varying[#varying + 1] = "...", "..." end
  local source = SITE:gsub("%$([%u_]+)", {
    PARAMETERS = "_" .. table.concat(arguments, ","),
    ARGUMENTS = table.concat(arguments, ","),
    VARYING = table.concat(varying, ","),
    ARE_FEW = tostring(are_few),
    MARGIN = (count + 2) * 2048,
  })
  return assert(loadstring(source, debug.getinfo(1, "S").source))
end

-- Sites of the same shape share their code.
local compiled = setmetatable({}, { __mode = "v" })

function calls.new_site(caller_name, name, shape, is_open, site_command)
  local key = is_open and shape .. "..." or shape
  local make = compiled[key] or compile_site(shape, is_open)
  compiled[key] = make
  return make(gcinfo, select, host, RECEIVERS[caller_name], calls[caller_name], name, site_command)
end

return calls

-- Errors, worded as if our libraries were written in C as Redis's are: they point at the line of
-- the script that made the call, never at a line of ours.

local require = ...
local host = require("host")

local error, pcall, rawget, select, type = error, pcall, rawget, select, type
local tonumber, tostring = tonumber, tostring
local getinfo, match = debug.getinfo, string.match

local OWN_SOURCE = getinfo(1, "S").source
local faults = {}

local function script_frame(boundary)
  for level = 3, math.huge do
    local frame = getinfo(level, "Slf")
    if not frame or (boundary and frame.func == boundary) then return nil end
    if frame.currentline > 0 and frame.source ~= OWN_SOURCE then return frame end
  end
end

local function position(frame)
  return frame and frame.short_src .. ":" .. frame.currentline .. ": " or ""
end

local function fail(message)
  error(position(script_frame(pcall)) .. message, 0)
end
faults.fail = fail

-- A function of Lua's own that we called on the script's behalf blames our line.
local function relocate(message, frame)
  local rest = match(message, "^%[runtime%]:%d+: (.*)")
  return rest and position(frame) .. rest or message
end
faults.relocate = relocate

local function bad_argument(index, name, reason)
  fail("bad argument #" .. index .. " to '" .. name .. "' (" .. reason .. ")")
end
faults.bad_argument = bad_argument

local function wrong_type(expected, name, index, ...)
  local found = select("#", ...) < index and "no value" or type((select(index, ...)))
  bad_argument(index, name, expected .. " expected, got " .. found)
end

-- Lua's C functions take a number where they want a string.
local function as_string(value)
  local kind = type(value)
  return kind == "string" and value or kind == "number" and tostring(value) or nil
end
faults.as_string = as_string

function faults.string_argument(name, index, ...)
  return as_string((select(index, ...))) or wrong_type("string", name, index, ...)
end

local function number_argument(name, index, ...)
  return tonumber((select(index, ...))) or wrong_type("number", name, index, ...)
end
faults.number_argument = number_argument

function faults.integer_argument(name, index, ...)
  local number = number_argument(name, index, ...)
  return number == number and (math.modf(number)) or 0
end

-- The error of a redis.* function, which is a table.
-- Valkey's messages call the `redis` table `server`.
faults.api_prefix = "redis."

function faults.refuse(message)
  message = string.gsub(message, "redis%.", faults.api_prefix)
  error({ err = "ERR " .. message })
end

-- Stops the script if this is a Python exception, which is any userdata but cjson.null.
local function return_exception(problem)
  if type(problem) == "userdata" and getmetatable(problem) then host.abandon(problem) end
end
faults.return_exception = return_exception

-- The message handler for a whole script. It runs none of the script's code.
function faults.describe(problem)
  return_exception(problem)
  local frame = script_frame()
  local report = { source = frame and frame.source, line = frame and frame.currentline }
  if type(problem) == "table" then
    report.err = as_string(rawget(problem, "err")) or "ERR unknown error"
    report.ignore_error_stats_update = rawget(problem, "ignore_error_stats_update")
  else
    report.err = "ERR " .. relocate(tostring(problem), frame)
  end
  return report
end

return faults

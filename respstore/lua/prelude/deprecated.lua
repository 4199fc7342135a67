-- The globals that `lua-enable-deprecated-api` adds. Lua's own would hand a script the real
-- globals, or let it replace those of our functions, so these act on a script's functions only.

local require = ...
local faults, sandbox = require("faults"), require("sandbox")

local getfenv, setfenv, getinfo, tonumber, type = getfenv, setfenv, debug.getinfo, tonumber, type
local REAL_GLOBALS = _G
local deprecated = {}

-- The script's function that an argument stands for, or nil if it stands for any other.
local function script_function(name, target)
  if type(target) ~= "function" then
    local level = tonumber(target)
    if not level then faults.bad_argument(1, name, "number expected, got " .. type(target)) end
    if level < 0 then faults.bad_argument(1, name, "level must be non-negative") end
    -- Levels count from the script's call, and two frames of ours lie on top of that.
    local frame = level < 2 ^ 30 and getinfo(level + 2, "f")
    if not frame then faults.bad_argument(1, name, "invalid level") end
    target = frame.func
  end
  if target and getfenv(target) ~= REAL_GLOBALS then return target end
end

function deprecated.getfenv(target)
  local found = script_function("getfenv", target == nil and 1 or target)
  return found and getfenv(found) or sandbox.environment
end

function deprecated.setfenv(target, environment)
  if type(environment) ~= "table" then
    faults.bad_argument(2, "setfenv", "table expected, got " .. type(environment))
  end
  local found = script_function("setfenv", target)
  if not found then faults.fail("'setfenv' cannot change environment of given object") end
  setfenv(found, environment)
  return found
end

function deprecated.newproxy()
  faults.fail("newproxy is not supported: a finalizer would run outside of any script")
end

return deprecated

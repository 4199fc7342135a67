-- Loading a function library: the globals it sees meanwhile, and redis.register_function.

local require = ...
local faults, readonly, sandbox = require("faults"), require("readonly"), require("sandbox")
local host = require("host")

local as_string, refuse = faults.as_string, faults.refuse

-- The library being loaded: an entry for each function, and the names taken.
local entries, taken

local function read_flags(names)
  if type(names) ~= "table" then
    refuse("flags argument to redis.register_function must be a table representing function flags")
  end
  local given, flags = {}, 0
  for _, name in ipairs(names) do
    local flag = host.flags[string.lower(as_string(name) or "")] or refuse("unknown flag given")
    if not given[flag] then given[flag], flags = true, flags + flag end
  end
  return flags
end

local function read_named(arguments)
  if type(arguments) ~= "table" then
    refuse("calling redis.register_function with a single argument is only applicable to Lua "
      .. "table (representing named arguments).")
  end
  local name, callback, description, flags
  for key, value in next, arguments do
    key = string.lower(as_string(key)
      or refuse("named argument key given to redis.register_function is not a string"))
    local expected = key .. " argument given to redis.register_function must be a "
    if key == "function_name" then
      name = as_string(value) or refuse(expected .. "string")
    elseif key == "description" then
      description = as_string(value) or refuse(expected .. "string")
    elseif key == "callback" then
      callback = type(value) == "function" and value or refuse(expected .. "function")
    elseif key == "flags" then
      flags = read_flags(value)
    else
      refuse("unknown argument given to redis.register_function")
    end
  end
  if not name then refuse("redis.register_function must get a function name argument") end
  if not callback then refuse("redis.register_function must get a callback argument") end
  return name, callback, description, flags
end

local function read_positional(name, callback)
  name = as_string(name) or refuse("first argument to redis.register_function must be a string")
  if type(callback) ~= "function" then
    refuse("second argument to redis.register_function must be a function")
  end
  return name, callback
end

local function register_function(...)
  if not entries then
    refuse("redis.register_function can only be called on FUNCTION LOAD command")
  end
  local count = select("#", ...)
  if count < 1 or count > 2 then refuse("wrong number of arguments to redis.register_function") end
  local name, callback, description, flags = (count == 1 and read_named or read_positional)(...)
  if not string.find(name, "^[0-9A-Za-z_]+$") then
    -- Redis speaks of libraries here too.
    local is_redis = faults.api_prefix == "redis."
    refuse(is_redis and host.bad_name or (string.gsub(host.bad_name, "^Library", "Function")))
  end
  if taken[string.lower(name)] then refuse("Function already exists in the library") end
  taken[string.lower(name)] = true
  entries[#entries + 1] = { name, callback, description or false, flags or 0 }
end

-- There is only one stand-in, because none is ever collected.
local shown_api = readonly.protect({})
local globals = sandbox.strict({ redis = shown_api })

local registration = {}

function registration.begin(offers_server)
  -- The release's constants may have changed since the last library was loaded.
  local api = sandbox.extended(require("redis").common, { register_function = register_function })
  readonly.redirect(shown_api, sandbox.strict(api))
  globals.server = offers_server and shown_api or nil
  entries, taken = {}, {}
  readonly.redirect(sandbox.environment, globals)
end

function registration.finish()
  local registered = entries
  entries, taken = nil, nil
  readonly.redirect(sandbox.environment, sandbox.globals)
  return registered
end

return registration

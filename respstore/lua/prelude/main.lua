-- Sets up one interpreter and returns the functions that interpreter.py calls.

local host, serves_functions = ...

-- Nearly all that is made here stays, so collecting meanwhile would only take time.
collectgarbage("stop")

local loaded = { host = host }
local function require(name)
  if not loaded[name] then
    local chunk, problem = loadstring(host.module(name) or error("not enough memory", 0))
    loaded[name] = (chunk or error(problem, 0))(require)
  end
  return loaded[name]
end

local faults, readonly, sandbox = require("faults"), require("readonly"), require("sandbox")
local tokens, api = require("tokens"), require("redis").api

local select, type, unpack, xpcall = select, type, unpack, xpcall
local describe, globals, send = faults.describe, sandbox.globals, tokens.send

if not serves_functions then
  function api.replicate_commands() return true end
  -- These two act only under Redis's debugger.
  function api.breakpoint() return false end
  function api.debug() end
  globals.__redis__err__handler = describe
end
globals.redis = readonly.protect(api)

local entry = { next_chunk = tokens.next_chunk }

local function failure(report, body)
  -- Lua skips the message handler when memory runs out or the handler itself fails.
  if type(report) ~= "table" then
    if report == "not enough memory" then host.note_out_of_memory() end
    report = { err = "ERR " .. tostring(report) }
  end
  -- A tail call may have left no frame of the script.
  local whole = debug.getinfo(body, "S")
  return true, host.kinds.failure, report.err, report.source or whole.source,
    report.line or math.max(whole.linedefined, 1),
    report.ignore_error_stats_update and true or false
end

local callback, keys, arguments
local function call_function() return callback(keys, arguments) end

-- For some scripts, the table that gets their KEYS and ARGV in place of `globals`.
local list_holders = setmetatable({}, { __mode = "k" })

local function execute(body, given_keys, given_arguments)
  local succeeded, result
  if serves_functions then
    callback, keys, arguments = body, given_keys, given_arguments
    succeeded, result = xpcall(call_function, describe)
    callback, keys, arguments = nil, nil, nil
  else
    local holder = list_holders[body] or globals
    holder.KEYS, holder.ARGV = given_keys, given_arguments
    succeeded, result = xpcall(body, describe)
    holder.KEYS, holder.ARGV = false, false
  end
  if not succeeded then return failure(result, body) end
  local kind = type(result)
  if kind == "string" or kind == "number" or kind == "nil" then return result end
  return send(result)
end

function entry.run(body, key_count, first, ...)
  if key_count == 1 then return execute(body, { first }, { ... }) end
  if key_count == 0 then return execute(body, {}, first and { first, ... } or {}) end
  return execute(body, { first, unpack({ ... }, 1, key_count - 1) }, { select(key_count, ...) })
end

-- Making and collecting two tables is a large part of a small script's time. global_use.py says
-- which scripts can share these. Their slots exist from the start, so that filling them is quick.
local shared_keys = { false }
local shared_arguments = { false, false, false, false, false, false, false, false }

function entry.run_small(body, key, a, b, c, d, e, f, g, h)
  local list = shared_arguments
  shared_keys[1] = key
  list[1], list[2], list[3], list[4], list[5], list[6], list[7], list[8] = a, b, c, d, e, f, g, h
  return execute(body, shared_keys, list)
end

function entry.run_fetching(body, key_count, argument_count)
  local given_keys = tokens.fetch_list(key_count)
  return execute(body, given_keys, tokens.fetch_list(argument_count))
end

function entry.compile(source)
  local chunk, problem = sandbox.load_source(source, serves_functions and "@user_function"
    or "@user_script")
  return chunk and string.dump(chunk), problem
end

-- Tuned code (see tuning.py) has an environment of its own. That behaves as the common one does,
-- but what is bound in it is found at once. hoisting.py says what a maker is.
function entry.load_compiled(bytecode, has_own_environment, is_maker)
  local environment = sandbox.environment
  if has_own_environment then environment = setmetatable({}, debug.getmetatable(environment)) end
  local chunk = setfenv(assert(loadstring(bytecode)), environment)
  return is_maker and chunk() or chunk
end

function entry.bind_call_site(body, name, ...)
  rawset(getfenv(body), name, require("calls").new_site(...))
end

local VARYING_GLOBALS = { KEYS = true, ARGV = true, os = true, server = true }

-- Code that only indexes a read-only table needs no stand-in for it.
function entry.bind_global(body, name, is_only_indexed)
  if VARYING_GLOBALS[name] then return end
  local value = sandbox.find_global(name)
  rawset(getfenv(body), name, is_only_indexed and readonly.contents(value) or value)
end

function entry.bind_lists(body)
  local environment = getfenv(body)
  rawset(rawset(environment, "KEYS", false), "ARGV", false)
  list_holders[body] = environment
end

local registered

-- Returns how many functions the library registered, or a failure.
function entry.load_library(body, offers_server)
  local registration = require("registration")
  registration.begin(offers_server)
  local succeeded, report = xpcall(body, describe)
  registered = registration.finish()
  if not succeeded then return failure(report, body) end
  return #registered
end

function entry.take_registered()
  return unpack(table.remove(registered))
end

-- After a script was stopped, which can happen at any point in the functions above.
function entry.recover(ran_out_of_memory)
  if loaded.registration then loaded.registration.finish() end
  tokens.discard()
  registered, callback, keys, arguments = nil, nil, nil, nil
  if not serves_functions then globals.KEYS, globals.ARGV = false, false end
  for _, holder in pairs(list_holders) do holder.KEYS, holder.ARGV = false, false end
  if ran_out_of_memory then collectgarbage() end
end

function entry.enable_deprecated_api()
  for name, value in pairs(require("deprecated")) do globals[name] = value end
end

local os_library = globals.os

-- Valkey also calls the `redis` table `server`. A stored library must run whatever the server
-- answers as, so functions always have that name, and the libraries of every release.
function entry.set_release(constants)
  require("redis").set_release(constants)
  globals.server = (serves_functions or constants.SERVER_NAME) and globals.redis or nil
  globals.os = (serves_functions or constants.has_os) and os_library or nil
  host.has_array_marks = serves_functions or constants.has_array_marks
  if host.release_changed then host.release_changed() end
end

function entry.set_memory_limit(bytes)
  host.memory_limit_bytes = bytes
end

-- lupa would add a traceback to every call if it found this function. It looks for the name outside
-- of any protected call, so that string must stay allocated.
debug.traceback = false
python, package, io, _G.require = nil, nil, nil, nil

collectgarbage("restart")
return entry

-- The `redis` table.

local require = ...
local control, faults, host = require("control"), require("faults"), require("host")
local calls, tokens = require("calls"), require("tokens")

local select, tonumber, type = select, tonumber, type
local as_string, refuse = faults.as_string, faults.refuse

local function is_one_string(...)
  return select("#", ...) == 1 and type((...)) == "string"
end

local function sole_number(name, ...)
  if select("#", ...) ~= 1 then refuse("redis." .. name .. "() requires one argument.") end
  return (math.modf(tonumber((...)) or 0))
end

-- What a library may also use while it loads.
local common = {
  LOG_DEBUG = 0, LOG_VERBOSE = 1, LOG_NOTICE = 2, LOG_WARNING = 3,
}

function common.log(...)
  local count, level = select("#", ...), tonumber((...))
  if count < 2 then refuse("redis.log() requires two arguments or more.") end
  if not level then refuse("First argument must be a number (log level).") end
  if not (level > -1 and level < 4) then refuse("Invalid log level.") end
  local arguments, words = { ... }, {}
  for index = 2, count do words[#words + 1] = as_string(arguments[index]) end
  host.log((math.modf(level)), table.concat(words, " "))
  control.poll()
end

local api = {
  REPL_NONE = 0, REPL_AOF = 1, REPL_REPLICA = 2, REPL_SLAVE = 2, REPL_ALL = 3,
  call = calls.call, pcall = calls.pcall,
}

function api.sha1hex(...)
  if select("#", ...) ~= 1 then refuse("wrong number of arguments") end
  return host.sha1hex(as_string((...)) or "") or control.out_of_memory()
end

function api.status_reply(...)
  return is_one_string(...) and { ok = ... } or { err = "ERR wrong number or type of arguments" }
end

function api.error_reply(...)
  if not is_one_string(...) then return { err = "ERR wrong number or type of arguments" } end
  local text = string.match(..., "^%-?(%Z*)")
  local code, detail = string.match(text, "^([^ ]*) (.*)")
  detail = string.match(detail or text, "^[\r\n]*(.*)")
  return { err = (code or "ERR") .. " " .. (string.match(detail, "^.*[^\r\n]") or "") }
end

function api.setresp(...)
  local version = sole_number("setresp", ...)
  if version ~= 2 and version ~= 3 then refuse("RESP version must be 2 or 3.") end
  host.set_protocol(version)
end

function api.set_repl(...)
  local targets = sole_number("set_repl", ...)
  if not (targets >= api.REPL_NONE and targets <= api.REPL_ALL) then
    refuse("Invalid replication flags. Use REPL_AOF, REPL_REPLICA, REPL_ALL or REPL_NONE.")
  end
  host.set_replication(targets)
end

local function acl_check_cmd(...)
  calls.offer_arguments(...)
  return tokens.receive(host.offered_permission())
end

api = require("sandbox").extended(common, api)

local RELEASE_NAMES = {
  "REDIS_VERSION", "REDIS_VERSION_NUM", "SERVER_NAME", "VALKEY_VERSION", "VALKEY_VERSION_NUM",
}

-- `constants` has those of the names that the release has.
local function set_release(constants)
  for _, name in ipairs(RELEASE_NAMES) do
    common[name], api[name] = constants[name], constants[name]
  end
  faults.api_prefix = constants.has_own_name and "server." or "redis."
  -- Both came with Redis 7.0.
  api.acl_check_cmd = constants.REDIS_VERSION and acl_check_cmd
end

return { api = api, common = common, set_release = set_release }

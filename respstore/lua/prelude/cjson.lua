-- Redis's cjson: the settings, which json_reader.py and json_writer.py obey.

local require = ...
local faults, flatten = require("faults"), require("flatten")
local host, readonly, tokens = require("host"), require("readonly"), require("tokens")

local select, type, receive = select, type, tokens.receive
local read_json, write_json = host.read_json, host.write_json
local LARGEST_INT = 2 ^ 31 - 1

-- A table whose metatable has this field is written as an array, even when it is empty.
local ARRAY_MARK = "__is_cjson_array"
local receive_marking_arrays = tokens.receiver(true, readonly.protect({ [ARRAY_MARK] = true }))

local function too_deep(settings)
  faults.fail("Cannot serialise, excessive nesting (" .. settings.deepest + 1 .. ")")
end

local function is_array(settings, count, highest)
  local ratio = settings.sparse_ratio
  if ratio > 0 and highest > count * ratio and highest > settings.sparse_safe_length then
    if settings.sparse_as_object then return false end
    faults.fail("Cannot serialise table: excessively sparse array")
  end
  return count > 0
end

local function integer_between(least, most)
  return function(name, index, ...)
    local number = faults.integer_argument(name, index, ...)
    if number < least or number > most then
      faults.bad_argument(1, name, "expected integer between " .. least .. " and " .. most)
    end
    return number
  end
end

local function switch(extra_choice)
  return function(name, index, ...)
    local value = select(index, ...)
    if type(value) == "boolean" then return value end
    value = faults.string_argument(name, index, ...)
    if value == "on" or value == "off" then return value == "on" end
    if value ~= extra_choice then
      faults.bad_argument(index, name, "invalid option '" .. value .. "'")
    end
    return value
  end
end

-- For each function that configures, the settings that its arguments set and their readers.
local CONFIGURERS = {
  encode_sparse_array = {
    { "sparse_as_object", switch() },
    { "sparse_ratio", integer_between(0, LARGEST_INT) },
    { "sparse_safe_length", integer_between(0, LARGEST_INT) },
  },
  encode_max_depth = { { "deepest", integer_between(1, LARGEST_INT) } },
  decode_max_depth = { { "decode_depth", integer_between(1, LARGEST_INT) } },
  encode_number_precision = { { "precision", integer_between(1, 14) } },
  encode_keep_buffer = { { "keep_buffer", switch() } },
  encode_invalid_numbers = { { "encode_invalid", switch("null") } },
  decode_invalid_numbers = { { "decode_invalid", switch() } },
  decode_array_with_array_mt = { { "marks_arrays", switch() } },
}

local function configure(settings, name, ...)
  local fields, current = CONFIGURERS[name], {}
  if select("#", ...) > #fields then
    faults.bad_argument(#fields + 1, name, "found too many arguments")
  end
  for index, field in ipairs(fields) do
    local setting, read = field[1], field[2]
    if select(index, ...) ~= nil then settings[setting] = read(name, index, ...) end
    current[index] = settings[setting]
  end
  return unpack(current)
end

-- Makes a library with settings of its own, and with the functions of every release.
local function full_library()
  local settings = {
    too_deep = too_deep, is_array = is_array, array_mark = ARRAY_MARK, marks_arrays = false,
    sparse_as_object = false, sparse_ratio = 2, sparse_safe_length = 10,
    deepest = 1000, decode_depth = 1000, precision = 14, keep_buffer = true,
    encode_invalid = false, decode_invalid = true,
  }
  local cjson = { _NAME = "cjson", _VERSION = "2.1.0", null = tokens.null }
  for name in pairs(CONFIGURERS) do
    cjson[name] = function(...) return configure(settings, name, ...) end
  end

  function cjson.encode(...)
    if select("#", ...) ~= 1 then faults.bad_argument(1, "encode", "expected 1 argument") end
    flatten(settings, 1, ...)
    return receive(write_json(settings.precision, settings.encode_invalid))
  end

  function cjson.decode(...)
    if select("#", ...) ~= 1 then faults.bad_argument(1, "decode", "expected 1 argument") end
    local text = ...
    if type(text) ~= "string" then text = faults.string_argument("decode", 1, ...) end
    local build = settings.marks_arrays and receive_marking_arrays or receive
    return build(read_json(text, settings.decode_depth, settings.decode_invalid))
  end

  return cjson
end

local function new()
  local cjson = full_library()
  cjson.new = new
  local set_marking = cjson.decode_array_with_array_mt
  local function follow_release()
    cjson.decode_array_with_array_mt = host.has_array_marks and set_marking or nil
  end
  follow_release()
  -- The first one made is the global `cjson`, which outlives a change of release.
  host.release_changed = host.release_changed or follow_release
  return cjson
end

return new()

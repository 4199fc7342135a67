-- Any Lua value as tokens, for cjson and cmsgpack. It runs no metamethod, so no call can begin
-- while another is under way. The operand of an escape that opens no container is the value's type.

local require = ...
local host, tokens = require("host"), require("tokens")

local next, rawget, type, null, kinds = next, rawget, type, tokens.null, host.kinds
local getmetatable, guarded_rawget = debug.getmetatable, require("readonly").rawget
local ARRAY, TABLE, offer = kinds.array, kinds.table, tokens.offer

-- A format has `deepest`, the depth beyond which a table is foreign; `too_deep`, which is called
-- for such a one; and `is_array`, which judges a table whose `count` keys are indices. It may have
-- `array_mark`, the field by which a metatable declares that its tables are arrays.
local format
local string_bytes

local function array_length(subject)
  local metatable = getmetatable(subject)
  if metatable and format.array_mark and guarded_rawget(metatable, format.array_mark) then
    return #subject
  end
  local count, highest = 0, 0
  for key in next, subject do
    count = count + 1
    if key ~= count and (type(key) ~= "number" or key < 1 or key % 1 ~= 0) then return nil end
    if key > highest then highest = key end
  end
  return format:is_array(count, highest) and highest, count
end

-- Appends to `stream`, which has `size` tokens, and returns its new size. `kind` is the value's
-- type. The loops spare the commonest values this call.
local function write(stream, size, value, kind, depth)
  if kind == "string" then
    stream[size + 1], string_bytes = value, string_bytes + #value
    return size + 1
  elseif kind == "number" and (value ~= 0 or 1 / value > 0) or value == false then
    stream[size + 1] = value
    return size + 1
  end
  stream[size + 1] = true
  if kind ~= "table" or depth >= format.deepest then
    if kind == "table" then format:too_deep() end
    stream[size + 2] = value == true and kinds.boolean or value == 0 and kinds.zero
      or (value == nil or value == null) and kinds.null or kinds.foreign
    stream[size + 3] = kind
    return size + 3
  end
  local length, count = array_length(value)
  local header, bytes = size + 3, 0
  stream[size + 2], stream[header] = length and ARRAY or TABLE, length
  size, depth = header, depth + 1
  if length then
    for index = 1, length do
      local item
      if count == length then item = value[index] else item = rawget(value, index) end
      local item_kind = type(item)
      if item_kind == "string" then
        size, bytes = size + 1, bytes + #item
        stream[size] = item
      elseif item_kind == "number" and item ~= 0 then
        size = size + 1
        stream[size] = item
      else
        size = write(stream, size, item, item_kind, depth)
      end
    end
  else
    stream[header], count = 0, 0
    for key, item in next, value do
      local key_kind, item_kind = type(key), type(item)
      if key_kind == "string" then
        size, bytes = size + 1, bytes + #key
        stream[size] = key
      else
        size = write(stream, size, key, key_kind, depth)
      end
      if item_kind == "string" then
        size, bytes = size + 1, bytes + #item
        stream[size] = item
      elseif item_kind == "number" and item ~= 0 then
        size = size + 1
        stream[size] = item
      else
        size = write(stream, size, item, item_kind, depth)
      end
      count = count + 1
    end
    stream[header] = count
  end
  string_bytes = string_bytes + bytes
  return size
end

-- A stream that stayed small is used again, which spares it growing.
local spare = {}

-- Offers the host one value, or `count` of them.
return function(given_format, count, value, ...)
  local stream = spare or {}
  format, string_bytes, spare = given_format, 0, nil
  local size = write(stream, 0, value, type(value), 0)
  if count > 1 then
    local others = { ... }
    for index = 1, count - 1 do
      size = write(stream, size, others[index], type(others[index]), 0)
    end
  end
  if size <= 128 and string_bytes <= 2048 then spare = stream end
  return offer(stream, size, string_bytes)
end

-- C structures to and from strings, for a little-endian machine with 64-bit longs.

local require = ...
local faults, numbers = require("faults"), require("numbers")

local tonumber, type, unpack, as_string = tonumber, type, unpack, faults.as_string
local concat, match, rep, sub = table.concat, string.match, string.rep, string.sub

local SIZES = { b = 1, B = 1, h = 2, H = 2, l = 8, L = 8, T = 8, f = 4, d = 8, x = 1, s = 0 }
local DEFAULT_SIZES = { i = 4, I = 4, c = 1, ["!"] = 8 }
local SIGNED = { b = true, h = true, l = true, i = true }
local WIDEST_INTEGER = 32
-- Of formats that are kept parsed. A letter takes about 600 bytes then.
local MOST_REMEMBERED_BYTES = 200

-- Masks, not remainders: for a size that is no power of 2 they differ, and Redis masks.
local function padding_at(offset, size)
  local band = require("bit").band
  return band(size - band(offset, size - 1), size - 1)
end

-- A format's fields: each has a letter, a size, an alignment if it may need padding, and for a
-- number its writer and reader.
local function parse(name, format)
  local fields, at, little, alignment = {}, 1, true, 1
  while true do
    local letter = sub(format, at, at)
    if letter == "" or letter == "\0" then return fields end
    at = at + 1
    local size = SIZES[letter]
    if DEFAULT_SIZES[letter] then
      local digits = match(format, "^%d*", at)
      at, size = at + #digits, tonumber(digits) or DEFAULT_SIZES[letter]
      if size >= 2 ^ 31 then faults.fail("integral size overflow") end
    end
    if letter == "!" then
      if math.frexp(size) ~= 0.5 then
        faults.fail("alignment " .. size .. " is not a power of 2")
      end
      alignment = size
    elseif letter == "<" or letter == ">" then
      little = letter == "<"
    elseif letter == "c" or letter == "s" or letter == "x" then
      fields[#fields + 1] = { letter = letter, size = size }
    elseif size then
      if size > WIDEST_INTEGER then
        faults.fail("integral size " .. size .. " is larger than limit of " .. WIDEST_INTEGER)
      end
      local kind = (letter == "f" or letter == "d") and numbers.float or numbers.integer
      local write, read = kind(size, little, SIGNED[letter])
      fields[#fields + 1] = {
        size = size, write = write, read = read,
        alignment = size > 1 and alignment > 1 and math.min(size, alignment),
      }
    elseif letter ~= " " then
      faults.bad_argument(1, name, "invalid format option '" .. letter .. "'")
    end
  end
end

local parsed, parsed_bytes = {}, 0

local function fields_of(name, ...)
  local format = faults.string_argument(name, 1, ...)
  local fields = parse(name, format)
  if parsed_bytes + #format > MOST_REMEMBERED_BYTES then parsed, parsed_bytes = {}, 0 end
  if #format <= MOST_REMEMBERED_BYTES then
    parsed[format], parsed_bytes = fields, parsed_bytes + #format
  end
  return fields
end

local function bad_value(index, expected, value)
  faults.bad_argument(index, "pack", expected .. " expected, got " .. type(value))
end

local struct = {}

function struct.pack(...)
  local fields = parsed[...] or fields_of("pack", ...)
  local values, index, pieces, offset = { ... }, 1, { nil, nil, nil, nil }, 0
  for position = 1, #fields do
    local field, bytes = fields[position], "\0"
    if field.letter ~= "x" then
      index = index + 1
      local value = values[index]
      if field.write then
        bytes = field.write(tonumber(value) or bad_value(index, "number", value))
      else
        bytes = as_string(value) or bad_value(index, "string", value)
        if #bytes < field.size then faults.bad_argument(index + 1, "pack", "string too short") end
        if field.letter == "s" then bytes = bytes .. "\0"
        elseif field.size > 0 then bytes = sub(bytes, 1, field.size) end
      end
    end
    if field.alignment then bytes = rep("\0", padding_at(offset, field.alignment)) .. bytes end
    pieces[position], offset = bytes, offset + #bytes
  end
  return concat(pieces)
end

function struct.unpack(...)
  local format, data, start = ...
  local fields = parsed[format] or fields_of("unpack", ...)
  if type(data) ~= "string" then data = faults.string_argument("unpack", 2, ...) end
  start = start == nil and 1 or faults.integer_argument("unpack", 3, ...)
  if start == 0 then faults.bad_argument(3, "unpack", "offset must be 1 or greater") end
  local values, count, offset = { nil, nil, nil, nil }, 0, start - 1
  for position = 1, #fields do
    local field = fields[position]
    local letter, size = field.letter, field.size
    if field.alignment then offset = offset + padding_at(offset, field.alignment) end
    if letter == "c" and size == 0 then
      size = math.modf(tonumber(values[count]) or faults.fail("format 'c0' needs a previous size"))
      count = count - 1
    end
    if not (offset >= 0 and size >= 0 and offset + size <= #data) then
      faults.bad_argument(2, "unpack", "data string too short")
    end
    if letter ~= "x" then
      count = count + 1
      if not letter then
        values[count] = field.read(data, offset + 1)
      elseif letter == "c" then
        values[count] = sub(data, offset + 1, offset + size)
      else
        local text = match(data, "^(%Z*)%z", offset + 1) or faults.fail("unfinished string in data")
        values[count], size = text, #text + 1
      end
    end
    offset = offset + size
  end
  values[count + 1] = offset + 1
  return unpack(values, 1, count + 1)
end

function struct.size(...)
  local offset = 0
  for _, field in ipairs(parsed[...] or fields_of("size", ...)) do
    if field.letter and field.size == 0 then
      local option = field.letter == "s" and "s" or "c0"
      faults.bad_argument(1, "size", "option '" .. option .. "' has no fixed size")
    end
    if field.alignment then offset = offset + padding_at(offset, field.alignment) end
    offset = offset + field.size
  end
  return offset
end

return struct

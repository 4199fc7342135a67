-- Lua's half of the token streams that tokens.py describes.

local require = ...
local control, faults, host = require("control"), require("faults"), require("host")

local getmetatable, next, rawget, type, unpack = getmetatable, next, rawget, type, unpack
local setmetatable = setmetatable
local fetch, kinds, CHUNK = host.fetch, host.kinds, host.chunk_tokens
local ARRAY, TABLE, BOOLEAN = kinds.array, kinds.table, kinds.boolean
local FLAT, NULL, STATUS, VALUES = kinds.flat, kinds.null, kinds.status, kinds.values
local DEEPEST_REPLY, BYTES_PER_TOKEN = host.deepest_reply, host.bytes_per_token
-- A result may name one string many times, and each time it is copied on its way out. So the host
-- is asked first about one that has more text than this.
local SMALL_RESULT_BYTES = 262144

-- cjson.null
local null = newproxy(true)
getmetatable(null).__tostring = function() return "userdata: (nil)" end
getmetatable(null).__metatable = false

local tokens = { null = null }

local function fetch_list(count)
  local list = count == 0 and {} or { fetch() }
  for offset = CHUNK, count - 1, CHUNK do
    local chunk = { fetch() }
    for index = 1, count - offset < CHUNK and count - offset or CHUNK do
      list[offset + index] = chunk[index]
    end
  end
  return list
end
tokens.fetch_list = fetch_list

-- The value of an escape whose contents begin at `at`, and the position after them. Its arrays get
-- the metatable `mark`, if there is one.
local function build(kind, operand, stream, at, mark)
  if kind == TABLE then
    local fields = {}
    for _ = 1, operand do
      local key = stream[at]
      if key == true then
        key, at = build(stream[at + 1], stream[at + 2], stream, at + 3)
      else
        at = at + 1
      end
      local item = stream[at]
      if item == true then
        item, at = build(stream[at + 1], stream[at + 2], stream, at + 3, mark)
      else
        at = at + 1
      end
      if key ~= nil then fields[key] = item end
    end
    return fields, at
  elseif kind == FLAT and operand <= CHUNK then
    local array = { unpack(stream, at, at + operand - 1) }
    return mark and setmetatable(array, mark) or array, at + operand
  elseif kind == BOOLEAN then
    return operand, at
  elseif kind == NULL then
    return null, at
  end
  local array = {}
  for index = 1, operand do
    local item = stream[at]
    if item == true then
      item, at = build(stream[at + 1], stream[at + 2], stream, at + 3, mark)
    else
      at = at + 1
    end
    array[index] = item
  end
  return mark and setmetatable(array, mark) or array, at
end

local function results(kind, operand, stream, at, mark)
  local value = build(kind, operand, stream, at, mark)
  if kind == VALUES then return unpack(value, 1, operand) end
  return value
end

local BUILT = { [ARRAY] = true, [TABLE] = true, [BOOLEAN] = true, [NULL] = true, [VALUES] = true }

-- Makes a function that takes what a callback returned, and gives the value that it stands for.
local function receiver(raises, mark)
  return function(plain, kind, operand, ...)
    if kind == nil then return plain end
    if kind == FLAT then return mark and setmetatable({ ... }, mark) or { ... } end
    if kind == STATUS then return { ok = operand } end
    if BUILT[kind] then return results(kind, operand, { ... }, 1, mark) end
    if kind == kinds.long_flat then
      local array = fetch_list(operand)
      return mark and setmetatable(array, mark) or array
    end
    if kind == kinds.long then
      local stream = fetch_list(operand)
      return results(stream[2], stream[3], stream, 4, mark)
    end
    if kind == kinds.no_room then control.out_of_memory() end
    if kind == kinds.failure then
      local has_position = ...
      if has_position then faults.fail(operand) end
      error(operand, 0)
    end
    local problem = { err = operand, ignore_error_stats_update = kind == kinds.counted or nil }
    if raises then error(problem) end
    return problem
  end
end
tokens.receive, tokens.receive_error_as_value = receiver(true), receiver(false)
tokens.receiver = receiver

-- What is on its way out: its tokens, how many, how many were sent, and the bytes left to it.
local stream, size, sent, budget

local function spend(bytes)
  budget = budget - bytes
  if budget < 0 then control.out_of_memory() end
end

local function escape(kind, operand)
  stream[size + 1], stream[size + 2], stream[size + 3] = true, kind, operand
  size = size + 3
  spend(3 * BYTES_PER_TOKEN + (type(operand) == "string" and #operand or 0))
  return size
end

local function without_metatable(subject)
  local copy = {}
  for key, value in next, subject do copy[key] = value end
  return copy
end

local function is_labelled(reply)
  return reply.err or reply.ok or reply.double or reply.big_number or reply.verbatim_string
    or reply.map or reply.set
end

local write

local function write_table(reply, depth)
  if depth > DEEPEST_REPLY then return escape(kinds.error, "ERR reached lua stack limit") end
  if getmetatable(reply) ~= nil then reply = without_metatable(reply) end
  if is_labelled(reply) then
    local verbatim = reply.verbatim_string
    if type(reply.err) == "string" then
      return escape(reply.ignore_error_stats_update and kinds.counted or kinds.error, reply.err)
    elseif type(reply.ok) == "string" then
      return escape(kinds.status, reply.ok)
    elseif type(reply.double) == "number" then
      return escape(kinds.double, reply.double)
    elseif type(reply.big_number) == "string" then
      return escape(kinds.big_number, reply.big_number)
    elseif type(verbatim) == "table" and type(rawget(verbatim, "format")) == "string"
      and type(rawget(verbatim, "string")) == "string" then
      escape(kinds.verbatim, verbatim.format)
      return write(verbatim.string)
    end
    local is_map = type(reply.map) == "table"
    if is_map or type(reply.set) == "table" then
      local header, count = escape(is_map and kinds.map or kinds.set, 0), 0
      for key, value in next, is_map and reply.map or reply.set do
        write(key, depth)
        if is_map then write(value, depth) end
        count = count + 1
      end
      stream[header] = count
      return
    end
  end
  local header, count, item = escape(ARRAY, 0), 0, reply[1]
  while item ~= nil do
    write(item, depth)
    count = count + 1
    item = reply[count + 1]
  end
  stream[header] = count
end

function write(value, depth)
  local kind = type(value)
  if kind == "string" then
    budget = budget - #value
  elseif kind == "table" then
    return write_table(value, depth + 1)
  elseif kind == "boolean" then
    return escape(BOOLEAN, value)
  elseif kind ~= "number" then
    value = false
  end
  size, budget = size + 1, budget - BYTES_PER_TOKEN
  stream[size] = value
  if budget < 0 then control.out_of_memory() end
end

-- Has the next callback take these tokens, which is quicker than many arguments.
function tokens.offer(list, count, string_bytes)
  budget = host.memory_limit_bytes
  spend(string_bytes + count * BYTES_PER_TOKEN)
  stream, size, sent = list, count, 0
end

-- A chunk shorter than CHUNK is the last.
function tokens.next_chunk()
  local source, first = stream, sent + 1
  sent = sent + CHUNK
  if sent <= size then return unpack(source, first, sent) end
  stream = nil
  return unpack(source, first, size)
end

-- The length of a short array of strings and numbers, whose items are already its tokens.
local function flat_length(array)
  local bytes = 0
  for index = 1, CHUNK - 3 do
    local item = array[index]
    if item == nil then return bytes < SMALL_RESULT_BYTES and index - 1 end
    local kind = type(item)
    if kind == "string" then bytes = bytes + #item elseif kind ~= "number" then return nil end
  end
end

function tokens.send(value)
  if type(value) == "table" and getmetatable(value) == nil then
    if not is_labelled(value) then
      local length = flat_length(value)
      if length then return true, FLAT, length, unpack(value, 1, length) end
    elseif not value.err and type(value.ok) == "string" then
      return true, STATUS, value.ok
    end
  end
  stream, size, sent, budget = {}, 0, 0, host.memory_limit_bytes
  write(value, 0)
  local string_bytes = host.memory_limit_bytes - budget - size * BYTES_PER_TOKEN
  if string_bytes >= SMALL_RESULT_BYTES and not host.accepts_result(string_bytes) then
    stream = nil
    return true, kinds.error, host.result_too_large
  end
  return tokens.next_chunk()
end

function tokens.discard()
  stream = nil
end

return tokens

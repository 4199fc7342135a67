-- Redis's cmsgpack. The format is in message_pack.py.

local require = ...
local faults, flatten = require("faults"), require("flatten")
local host, receive = require("host"), require("tokens").receive

local select, type, read = select, type, host.read_message_pack

-- Deeper tables are packed as nil, which also ends cycles.
local FORMAT = { deepest = 16 }
function FORMAT.too_deep() end
function FORMAT.is_array(_, count, highest) return count == highest end

-- Up to `limit` values, after the offset to go on from. A limit and offset of 0 mean all, alone.
local function unpack_values(text, limit, offset)
  if offset < 0 or limit < 0 then
    faults.fail("Invalid request to unpack with offset of " .. offset .. " and limit of " .. #text
      .. ".")
  elseif offset > #text then
    faults.fail("Start offset " .. offset .. " greater than input length " .. #text .. ".")
  end
  return receive(read(text, offset, limit))
end

local function offset_argument(name, index, ...)
  return select(index, ...) == nil and 0 or faults.integer_argument(name, index, ...)
end

local cmsgpack = {
  _NAME = "cmsgpack",
  _VERSION = "lua-cmsgpack 0.4.0",
  _DESCRIPTION = "MessagePack for Lua",
  _COPYRIGHT = "",
}

function cmsgpack.pack(...)
  local count = select("#", ...)
  if count == 0 then faults.bad_argument(0, "pack", "MessagePack pack needs input.") end
  flatten(FORMAT, count, ...)
  return receive(host.write_message_pack())
end

function cmsgpack.unpack(...)
  local text = ...
  if type(text) ~= "string" then text = faults.string_argument("unpack", 1, ...) end
  return receive(read(text))
end

function cmsgpack.unpack_one(...)
  local text = faults.string_argument("unpack_one", 1, ...)
  return unpack_values(text, 1, offset_argument("unpack_one", 2, ...))
end

function cmsgpack.unpack_limit(...)
  local text = faults.string_argument("unpack_limit", 1, ...)
  local limit = faults.integer_argument("unpack_limit", 2, ...)
  return unpack_values(text, limit, offset_argument("unpack_limit", 3, ...))
end

return cmsgpack

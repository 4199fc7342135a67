-- The globals that a script sees. Only what is named here is within its reach.

local require = ...
local control, faults, host = require("control"), require("faults"), require("host")
local readonly = require("readonly")

local tonumber, type, unpack, protect = tonumber, type, unpack, readonly.protect
local find, gmatch, gsub = string.find, string.gmatch, string.gsub
local match, rep = string.match, string.rep

-- Lua 5.1 crashes beyond these: its matcher recurses in C, and unpack's range overflows an int.
local MOST_PATTERN_BRANCHES = 2000
local LARGEST_INT = 2 ^ 31 - 1

local function extended(library, replacements)
  for name, value in pairs(library) do
    if replacements[name] == nil then replacements[name] = value end
  end
  return replacements
end

local function check_long_pattern(pattern)
  local _, branches = gsub(pattern, "[-?*+(]", "")
  if branches > MOST_PATTERN_BRANCHES then faults.fail("pattern too complex") end
end

local strings = extended(string, {
  find = function(text, pattern, start, plain)
    if not plain and type(pattern) == "string" and #pattern > MOST_PATTERN_BRANCHES then
      check_long_pattern(pattern)
    end
    return find(text, pattern, start, plain)
  end,
  match = function(text, pattern, start)
    if type(pattern) == "string" and #pattern > MOST_PATTERN_BRANCHES then
      check_long_pattern(pattern)
    end
    return match(text, pattern, start)
  end,
  gmatch = function(text, pattern)
    if type(pattern) == "string" and #pattern > MOST_PATTERN_BRANCHES then
      check_long_pattern(pattern)
    end
    return gmatch(text, pattern)
  end,
  gsub = function(text, pattern, replacement, most)
    if type(pattern) == "string" and #pattern > MOST_PATTERN_BRANCHES then
      check_long_pattern(pattern)
    end
    return gsub(text, pattern, replacement, most)
  end,
  rep = function(text, times)
    local piece, count = faults.as_string(text), tonumber(times)
    if piece and count then
      if piece == "" or count < 1 then return "" end
      if #piece * count > host.memory_limit_bytes then control.out_of_memory() end
    end
    return rep(text, times)
  end,
})
strings.gfind = strings.gmatch

local function is_int(index)
  return -LARGEST_INT - 1 <= index and index <= LARGEST_INT
end

local function guarded_unpack(list, first, last)
  if first == nil and last == nil then return unpack(list) end
  -- An argument of the wrong type is left for unpack itself to refuse.
  local low, high = tonumber(first) or 1, tonumber(last) or type(list) == "table" and #list or 0
  if not (is_int(low) and is_int(high) and high - low < LARGEST_INT / 2) then
    faults.fail("too many results to unpack")
  end
  return unpack(list, first, last)
end

local function missing(_, name)
  local text = faults.as_string(name)
  if not text then
    faults.fail("Second argument to luaProtectedTableError must be a string or number")
  end
  faults.fail("Script attempted to access nonexistent global variable '" .. text .. "'")
end

local globals = {}
local environment = protect(globals, protect({ __index = missing }))

-- Bytecode is not checked by Lua and can break out of any sandbox.
local function load_source(source, name)
  if string.byte(source) == 27 then
    local _, problem = loadstring("\1", name)
    return nil, (gsub(problem, "char%(1%)'$", "char(27)'"))
  end
  local chunk, problem = loadstring(source, name)
  if problem == control.OUT_OF_MEMORY then control.out_of_memory() end
  if not chunk then return nil, problem end
  return setfenv(chunk, environment)
end

local function guarded_loadstring(...)
  local source = faults.string_argument("loadstring", 1, ...)
  return load_source(source, faults.as_string((select(2, ...))) or source)
end

-- Gathers the pieces first: Lua's parser is not safe against a reader that collects garbage.
local function guarded_load(reader, name)
  if type(reader) ~= "function" then
    faults.bad_argument(1, "load", "function expected, got " .. type(reader))
  end
  local pieces = {}
  while true do
    local succeeded, piece = control.pcall(reader)
    if not succeeded then return nil, piece end
    if piece == nil or piece == "" then break end
    if not faults.as_string(piece) then return nil, "reader function must return a string" end
    pieces[#pieces + 1] = piece
  end
  return load_source(table.concat(pieces), faults.as_string(name) or "=(load)")
end

for name in gmatch([[
  _VERSION assert collectgarbage error gcinfo getmetatable ipairs rawequal select tonumber tostring
  type
]], "%S+") do
  globals[name] = _G[name]
end
for name in gmatch("next pairs rawget rawset setmetatable", "%S+") do
  globals[name] = readonly[name]
end
globals._G = environment
globals.pcall, globals.xpcall = control.pcall, control.xpcall
globals.load, globals.loadstring = guarded_load, guarded_loadstring
globals.unpack = guarded_unpack
globals.string = protect(strings)
globals.table = protect(extended(table, { insert = readonly.insert }))
globals.coroutine = protect(extended(coroutine, { resume = control.resume, wrap = control.wrap }))
globals.os = protect({ clock = os.clock })

local string_metatable = getmetatable("")
string_metatable.__index = strings
string_metatable.__metatable = protect({ __index = globals.string })

local DEFERRED = { bit = true, cjson = true, cmsgpack = true, math = true, struct = true }
setmetatable(globals, {
  deferred = DEFERRED,
  __index = function(_, name)
    if not DEFERRED[name] then missing(_, name) end
    local library = protect(require(name))
    globals[name] = library
    return library
  end,
})

return {
  environment = environment,
  extended = extended,
  find_global = function(name) return DEFERRED[name] and globals[name] or rawget(globals, name) end,
  globals = globals,
  load_source = load_source,
  strict = function(contents) return setmetatable(contents, { __index = missing }) end,
}

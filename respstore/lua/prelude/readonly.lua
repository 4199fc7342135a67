-- Read-only tables. Stock Lua has none, so a script gets an empty stand-in that forwards reads,
-- and the functions that bypass metatables are replaced by ones that know stand-ins.
-- The table behind a stand-in must never reach a script that could do more than index it.

local require = ...
local faults = require("faults")

local error, next, pairs, rawget, rawset = error, next, pairs, rawget, rawset
local insert, setmetatable = table.insert, setmetatable

local REFUSAL = "Attempt to modify a readonly table"
local behind = {}
local readonly = {}

local function refuse_assignment() faults.fail(REFUSAL) end

-- `shown_metatable` is what getmetatable gives for the stand-in.
function readonly.protect(contents, shown_metatable)
  local stand_in = setmetatable({}, {
    __index = contents,
    __newindex = refuse_assignment,
    __metatable = shown_metatable or false,
  })
  behind[stand_in] = contents
  return stand_in
end

function readonly.contents(stand_in)
  return behind[stand_in]
end

function readonly.redirect(stand_in, contents)
  debug.getmetatable(stand_in).__index = contents
  behind[stand_in] = contents
end

-- Fetches the entries that are made on first use, which `next` would miss.
local function completed(contents)
  local metatable = debug.getmetatable(contents)
  for name in next, metatable and metatable.deferred or {} do
    local _ = contents[name]
  end
  return contents
end

local function guarded_next(subject, key)
  local contents = behind[subject]
  return next(contents and completed(contents) or subject, key)
end
readonly.next = guarded_next

function readonly.pairs(subject)
  if behind[subject] then return guarded_next, subject, nil end
  return pairs(subject)
end

function readonly.rawget(subject, key)
  local contents = behind[subject]
  return rawget(contents and completed(contents) or subject, key)
end

function readonly.rawset(subject, key, value)
  if behind[subject] then error(REFUSAL, 0) end
  return rawset(subject, key, value)
end

function readonly.setmetatable(subject, ...)
  if behind[subject] then error(REFUSAL, 0) end
  return setmetatable(subject, ...)
end

function readonly.insert(subject, ...)
  if behind[subject] then error(REFUSAL, 0) end
  insert(subject, ...)
end

return readonly

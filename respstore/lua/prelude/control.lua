-- Keeps every script stoppable.
--
-- A count hook asks the host whether to go on. Once the answer is no, or memory has run out, every
-- function that could catch the error throws it again. Lua turns hooks off while a hook's error is
-- being handled, so no code of the script runs as a message handler.

local require = ...
local faults, host = require("faults"), require("host")

local error, pcall, rawget, type = error, pcall, rawget, type
local create, resume, status = coroutine.create, coroutine.resume, coroutine.status
local sethook, must_stop = debug.sethook, host.must_stop

local INSTRUCTIONS_PER_POLL = 5000
local RESUMES_PER_POLL = 50
local OUT_OF_MEMORY = "not enough memory" -- Lua's own words

local control = { OUT_OF_MEMORY = OUT_OF_MEMORY }

local function poll()
  if must_stop() then error("stopped", 0) end
end
control.poll = poll
sethook(poll, "", INSTRUCTIONS_PER_POLL)

function control.out_of_memory()
  host.note_out_of_memory()
  error(OUT_OF_MEMORY, 0)
end

-- What the script may see of an error it has caught.
local function admit(problem)
  if problem == OUT_OF_MEMORY then control.out_of_memory() end
  faults.return_exception(problem)
  poll()
  return type(problem) == "string" and faults.relocate(problem) or problem
end

local function after_pcall(succeeded, ...)
  if succeeded then return true, ... end
  local problem = admit((...))
  return false, type(problem) == "table" and faults.as_string(rawget(problem, "err")) or problem
end

function control.pcall(...)
  return after_pcall(pcall(...))
end

local function after_xpcall(handler, succeeded, ...)
  if succeeded then return true, ... end
  local handled, result = pcall(handler, admit((...)))
  if handled then return false, result end
  admit(result)
  return false, "error in error handling"
end

function control.xpcall(body, handler)
  return after_xpcall(handler, pcall(body))
end

local function after_resume(thread, succeeded, ...)
  sethook(thread)
  if succeeded then return true, ... end
  return false, admit((...))
end

local resumes = 0

function control.resume(thread, ...)
  -- Setting a hook restarts its count, so many short resumes would never reach it.
  resumes = (resumes + 1) % RESUMES_PER_POLL
  if resumes == 0 then poll() end
  if type(thread) ~= "thread" or status(thread) ~= "suspended" then return resume(thread) end
  sethook(thread, poll, "", INSTRUCTIONS_PER_POLL)
  return after_resume(thread, resume(thread, ...))
end

local function results_or_error(succeeded, ...)
  if succeeded then return ... end
  if type((...)) == "string" then faults.fail((...)) end
  error((...), 0)
end

function control.wrap(body)
  local thread = create(body)
  return function(...) return results_or_error(control.resume(thread, ...)) end
end

return control

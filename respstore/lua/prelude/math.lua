-- Lua's math library with Redis's random numbers: POSIX's rand48, so a seed gives the same
-- sequence as it does there.

local require = ...
local faults, host, sandbox = require("faults"), require("host"), require("sandbox")

local floor, select, tonumber = math.floor, select, tonumber

-- The 48-bit state and multiplier are kept in halves, so that products stay exact in a double.
local HALF = 2 ^ 24
local MULTIPLIER_HIGH, MULTIPLIER_LOW, INCREMENT = 0x5DE, 0xECE66D, 0xB
local LARGEST = 2 ^ 31 - 1
local high, low

local function seed(number)
  local state = number % 2 ^ 32 * 2 ^ 16 + 0x330E
  high, low = floor(state / HALF), state % HALF
end
seed(host.random_seed)

local function random(...)
  local product = low * MULTIPLIER_LOW + INCREMENT
  local new_low = product % HALF
  high = (high * MULTIPLIER_LOW + low * MULTIPLIER_HIGH + (product - new_low) / HALF) % HALF
  low = new_low
  local bits = high * 2 ^ 7 + new_low / 2 ^ 17
  local chance, count = (bits - bits % 1) % LARGEST / LARGEST, select("#", ...)
  if count == 0 then return chance end
  local least, most = ...
  if count == 1 then least, most = 1, tonumber(least)
  elseif count == 2 then least, most = tonumber(least), tonumber(most)
  else faults.fail("wrong number of arguments") end
  if not least or least % 1 ~= 0 then least = faults.integer_argument("random", 1, ...) end
  if not most or most % 1 ~= 0 then most = faults.integer_argument("random", count, ...) end
  if least > most then faults.bad_argument(count, "random", "interval is empty") end
  local scaled = chance * (most - least + 1)
  return scaled - scaled % 1 + least
end

local function randomseed(...)
  local number = faults.integer_argument("randomseed", 1, ...)
  seed(math.abs(number) < 2 ^ 63 and number or -1)
end

return sandbox.extended(math, { random = random, randomseed = randomseed })

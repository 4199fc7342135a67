-- LuaBitOp's operations on 32-bit integers, in arithmetic. Results are signed.
--
-- A call costs as much as an operation does, so each function takes a whole number as it is and
-- leaves `argument` the rest.

local require = ...
local faults = require("faults")

local select, tonumber = select, tonumber

local WORD, SIGN = 2 ^ 32, 2 ^ 31
-- Adding this leaves a number's nearest integer in the low bits of the double.
local ROUNDER = 2 ^ 52 + 2 ^ 51

-- As an unsigned word.
local function argument(name, index, ...)
  local shifted = (index == 1 and tonumber((...)) or faults.number_argument(name, index, ...))
    + ROUNDER
  if shifted >= 2 ^ 52 and shifted < 2 ^ 53 then return shifted % WORD end
  local low_bits = math.frexp(math.abs(shifted)) * 2 ^ 53 % WORD
  return low_bits == low_bits and low_bits or 0
end

local function signed(word)
  return (word + SIGN) % WORD - SIGN
end

-- AND of six bits by six, with rows made on first use.
local ANDS = setmetatable({ [0] = {} }, {
  __index = function(rows, left)
    local row, half = {}, rows[(left - left % 2) / 2]
    for right = 1, 64 do
      local odd = (right - 1) % 2
      row[right] = half[(right - 1 - odd) / 2 + 1] * 2 + left % 2 * odd
    end
    rows[left] = row
    return row
  end,
})
for right = 1, 64 do ANDS[0][right] = 0 end

-- For each run of low bits, the power of 2 above it.
local ABOVE_MASK = {}
for bits = 0, 32 do ABOVE_MASK[2 ^ bits - 1] = 2 ^ bits end

local bit = {}

-- AND, OR and XOR are each `sum_weight * (a + b) + and_weight * (a AND b)`.
local function define_fold(name, sum_weight, and_weight)
  local function fold(...)
    local first, second, third = ...
    local left, right = tonumber(first), tonumber(second)
    if left and right and third == nil and left % 1 + right % 1 == 0
      and left * left + right * right < 2 ^ 100 then
      left, right = left % 2 ^ 32, right % 2 ^ 32
    else
      local result, operands = signed(argument(name, 1, ...)), { ... }
      for index = 2, select("#", ...) do
        local operand = tonumber(operands[index])
        result = fold(result, operand and argument(name, 1, operand) or argument(name, index, ...))
      end
      return result
    end
    local result, above = sum_weight * (left + right), ABOVE_MASK[right]
    if above then
      result = result + and_weight * (left % above)
    else
      if left > right then left, right = right, left end
      local scale = and_weight
      while left > 0 do
        local left_low, right_low = left % 64, right % 64
        result = result + ANDS[left_low][right_low + 1] * scale
        left, right, scale = (left - left_low) / 64, (right - right_low) / 64, scale * 64
      end
    end
    return (result + 2 ^ 31) % 2 ^ 32 - 2 ^ 31
  end
  bit[name] = fold
end

define_fold("band", 0, 1)
define_fold("bor", 1, -1)
define_fold("bxor", 1, -2)

-- A shift cuts a word in two and scales each part. `plan` gives the cut and the scales for a count.
local function define_shift(name, plan, sign)
  local cuts, low_scales, high_scales = {}, {}, {}
  for count = 0, 31 do cuts[count], low_scales[count], high_scales[count] = plan(2 ^ count) end
  bit[name] = function(...)
    local word, count = ...
    word = tonumber(word)
    if not (word and word % 1 == 0 and word * word < 2 ^ 100) then word = argument(name, 1, ...) end
    if not cuts[count] then count = argument(name, 2, ...) % 32 end
    word = (word + sign) % 2 ^ 32 - sign
    local low = word % cuts[count]
    return (low * low_scales[count] + (word - low) * high_scales[count] + 2 ^ 31) % 2 ^ 32 - 2 ^ 31
  end
end

define_shift("lshift", function(power) return WORD / power, power, 0 end, 0)
define_shift("rshift", function(power) return power, 0, 1 / power end, 0)
define_shift("arshift", function(power) return power, 0, 1 / power end, SIGN)
define_shift("rol", function(power) return WORD / power, power, power / WORD end, 0)
define_shift("ror", function(power) return power, WORD / power, 1 / power end, 0)

function bit.tobit(...) return signed(argument("tobit", 1, ...)) end
function bit.bnot(...) return -1 - signed(argument("bnot", 1, ...)) end

function bit.bswap(...)
  local word = argument("bswap", 1, ...)
  return bit.band(bit.rol(word, 8), 0x00FF00FF) + bit.band(bit.rol(word, 24), 0xFF00FF00)
end

function bit.tohex(...)
  local word, digits = argument("tohex", 1, ...), 8
  if select("#", ...) > 1 then digits = signed(argument("tohex", 2, ...)) end
  local text = string.format(digits < 0 and "%04X%04X" or "%04x%04x", word / 2 ^ 16, word % 2 ^ 16)
  return string.sub(text, 9 - math.min(math.abs(digits), 8))
end

return bit

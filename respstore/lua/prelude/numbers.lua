-- Numbers to and from bytes, for struct. Each kind has a writer, which takes a number, and a
-- reader, which takes a text and a position.

local byte, char, rep, reverse = string.byte, string.char, string.rep, string.reverse
local frexp, modf, huge = math.frexp, math.modf, math.huge

local WORD = 2 ^ 32
local numbers = {}

-- The low 32 bits of an integer in two's complement, lowest byte first.
local function word_bytes(number)
  local first, two, three = number % 2 ^ 8, number % 2 ^ 16, number % 2 ^ 24
  return first, (two - first) / 2 ^ 8, (three - two) / 2 ^ 16, (number % 2 ^ 32 - three) / 2 ^ 24
end

-- The first `size` bytes of two words.
local function write(low, high, size, little)
  local a, b, c, d = word_bytes(low)
  if size == 4 then return little and char(a, b, c, d) or char(d, c, b, a) end
  if size == 2 then return little and char(a, b) or char(b, a) end
  if size == 1 then return char(a) end
  local bytes = char(a, b, c, d, word_bytes(high))
  if size ~= 8 then bytes = string.sub(bytes .. rep("\0", size - 8), 1, size) end
  return little and bytes or reverse(bytes)
end

-- The low and the high word of an unsigned integer of `size` bytes.
local function read(text, at, size, little)
  local a, b, c, d, e, f, g, h
  if little then
    a, b, c, d, e, f, g, h = byte(text, at, at + size - 1)
  elseif size == 4 then
    d, c, b, a = byte(text, at, at + 3)
  elseif size == 2 then
    b, a = byte(text, at, at + 1)
  else
    a, b, c, d, e, f, g, h = byte(reverse(string.sub(text, at, at + size - 1)), 1, 8)
  end
  return (((d or 0) * 256 + (c or 0)) * 256 + (b or 0)) * 256 + (a or 0),
    e and (((h or 0) * 256 + (g or 0)) * 256 + (f or 0)) * 256 + e or 0
end

-- A number out of the range of 64 bits is written as the nearest that fits.
function numbers.integer(size, little, signed)
  local range = 2 ^ (8 * math.min(size, 8))
  local first_negative = signed and range / 2 or huge
  local function write_integer(number)
    if number % 1 ~= 0 then number = number == number and modf(number) or 0 end
    if number >= 2 ^ 64 then return write(-1, -1, size, little) end
    if number < -2 ^ 63 then number = -2 ^ 63 end
    return write(number, (number - number % 2 ^ 32) / 2 ^ 32, size, little)
  end
  local function read_integer(text, at)
    local low, high = read(text, at, size, little)
    high = high * 2 ^ 32
    -- Before the low word is added, so that the sum is rounded only once.
    if high >= first_negative or low >= first_negative then high = high - range end
    return high + low
  end
  return write_integer, read_integer
end

-- IEEE 754 in 4 or 8 bytes. Writing rounds to the nearest even fraction.
function numbers.float(size, little)
  local fraction_bits, bias = size == 4 and 23 or 52, size == 4 and 127 or 1023
  local hidden_bit, top = 2 ^ fraction_bits, 2 * bias + 1
  -- What the word with the sign holds of the fraction, and what is left for another word.
  local high_unit, low_range = size == 4 and 2 ^ 23 or 2 ^ 20, size == 4 and 1 or WORD

  local function split(number)
    if number ~= number then return top, hidden_bit / 2 end
    if number == huge then return top, 0 end
    if number == 0 then return 0, 0 end
    local mantissa, power = frexp(number)
    local exponent, scaled = power - 1 + bias, mantissa * 2 * hidden_bit
    if exponent < 1 then exponent, scaled = 1, scaled * 2 ^ (exponent - 1) end
    if scaled < 2 ^ 52 then scaled = scaled + 2 ^ 52 - 2 ^ 52 end
    local fraction = scaled % hidden_bit
    exponent = exponent - 1 + (scaled - fraction) / hidden_bit
    if exponent >= top then return top, 0 end
    return exponent, fraction
  end

  local function write_float(number)
    local negative = number < 0 or 1 / number < 0
    local exponent, fraction = split(negative and -number or number)
    local low = fraction % low_range
    local high = (negative and 2 ^ 31 or 0) + exponent * high_unit + (fraction - low) / low_range
    return write(size == 4 and high or low, high, size, little)
  end

  local function read_float(text, at)
    local low, high = read(text, at, size, little)
    if size == 4 then low, high = 0, low end
    local fraction = high % high_unit
    local exponent = (high % 2 ^ 31 - fraction) / high_unit
    fraction = (fraction * low_range + low) / hidden_bit
    local number
    if exponent == top then
      number = fraction == 0 and huge or math.abs(huge - huge)
    else
      number = exponent == 0 and fraction * 2 ^ (1 - bias) or (1 + fraction) * 2 ^ (exponent - bias)
    end
    return high >= 2 ^ 31 and -number or number
  end

  return write_float, read_float
end

return numbers

"""Numbers as Redis reads and writes them."""

import decimal
import math
import re
import sys
from types import FunctionType
from typing import Final, final

from librt.strings import BytesWriter, write_i64_le
from librt.vecs import vec
from mypy_extensions import i64, mypyc_attr

from respstore.base.errors import NOT_FLOAT, NOT_INTEGER, NOT_POSITIVE, ReplyError

INT64_MAX: Final = 9223372036854775807
INT64_MIN: Final = -9223372036854775808
UINT64_MAX: Final = 18446744073709551615
INT32_MAX: Final = 2147483647
INT32_MIN: Final = -2147483648

# Digits are never given back, or a long run before a stray letter would take quadratic time.
DECIMAL: Final = re.compile(rb"[-+]?(\d++\.?\d*+|\.\d++)(?:[eE][-+]?\d++)?")
_HEXADECIMAL: Final = re.compile(rb"[-+]?0x([\da-f]++\.?[\da-f]*+|\.[\da-f]+)(?:p[-+]?\d+)?", re.I)
_INFINITY: Final = re.compile(rb"[-+]?inf(?:inity)?", re.I)
_CURSOR: Final = re.compile(rb"\s*(\+?\d{1,64}|-0{1,64})")
# Any 18 digits fit a machine word. A double holds any 15 exactly, so one division rounds them well.
_WORD_DIGITS: Final = 18
_WORD_LIMIT: Final = 1_000_000_000_000_000_000
_EXACT_LIMIT: Final = 1_000_000_000_000_000
_NOT_SHORT: Final = _WORD_LIMIT
_POWERS_OF_TEN: Final = vec[i64]([10**exponent for exponent in range(_WORD_DIGITS + 1)])
_NOT_PLAIN: Final = -1
_LONGEST_PLAIN_BYTES: Final = 40
_LONGEST_FLOAT_BYTES: Final = 5119

# INCRBYFLOAT works in C's long double. Thirty-four decimal digits is the 128-bit kind.
WIDE: Final = decimal.Context(prec=34, traps=[])
_WIDE_PLACES: Final = 17
WIDE_MAX: Final = decimal.Decimal("1.189731495357231765e4932")
_WIDE_MIN: Final = decimal.Decimal("6.5e-4966")


def _parse_short_int(text: bytes) -> i64:
    """`_NOT_SHORT` unless the text is a canonical integer of up to 18 characters."""
    size: i64 = len(text)
    if size == 0 or size > _WORD_DIGITS:
        return _NOT_SHORT
    index: i64 = 1 if text[0] == 45 else 0
    if index == size or (text[index] == 48 and size > 1):
        return _NOT_SHORT
    value: i64 = 0
    while index < size:
        byte: i64 = text[index]
        if byte < 48 or byte > 57:
            return _NOT_SHORT
        value = value * 10 + byte - 48
        index += 1
    return -value if text[0] == 45 else value


# Compiled, a plain loop can beat Python's own conversions and searches. Interpreted, it cannot.
IS_INTERPRETED: Final[bool] = isinstance(_parse_short_int, FunctionType)


def parse_int(text: bytes) -> int | None:
    """A signed 64-bit integer in its one canonical spelling, or None."""
    short = _parse_short_int(text)
    if short != _NOT_SHORT:
        return int(short)
    if not _WORD_DIGITS < len(text) <= 20:
        return None
    digits = text[1:] if text[0] == 45 else text
    if not ord("1") <= digits[0] <= ord("9") or not digits.isdigit():
        return None
    value = int(text)
    return value if INT64_MIN <= value <= INT64_MAX else None


def to_int(text: bytes, error: str = NOT_INTEGER) -> int:
    short = _parse_short_int(text)
    if short != _NOT_SHORT:
        return short
    value = parse_int(text)
    if value is None:
        raise ReplyError(error)
    return value


def to_int_between(text: bytes, low: int, high: int, error: str = "") -> int:
    """An integer in a closed range. `error`, if given, replaces both of Redis's usual messages."""
    value = to_int(text, error or NOT_INTEGER)
    if not low <= value <= high:
        raise ReplyError(error or f"ERR value is out of range, value must between {low} and {high}")
    return value


def to_count(text: bytes, error: str = NOT_POSITIVE) -> int:
    """An integer that is zero or more."""
    count = to_int(text, error)
    if count < 0:
        raise ReplyError(error)
    return count


def to_cursor(text: bytes) -> int:
    short = _parse_short_int(text)
    if 0 <= short < _NOT_SHORT:
        return short
    if not _CURSOR.fullmatch(text) or int(text) > UINT64_MAX:
        raise ReplyError("ERR invalid cursor")
    return int(text)


def fits_int64(value: int) -> bool:
    # The first test is a machine comparison when compiled; the second needs big integers.
    return -(1 << 60) < value < 1 << 60 or INT64_MIN <= value <= INT64_MAX


def write_int(out: BytesWriter, value: int) -> None:
    if 0 <= value < 1 << 60:
        write_digits(out, value)
    else:
        out.write(b"%d" % value)


def write_digits(out: BytesWriter, value: i64) -> None:
    """For a value that is not negative."""
    if IS_INTERPRETED:
        out.write(b"%d" % value)
        return
    if value < 10:
        out.append(int(48 + value))
    elif value < 100_000_000:
        spare = 8 - digit_count(value)
        write_i64_le(out, _eight_digits(value) >> 8 * spare)
        out.truncate(i64(len(out)) - spare)
    else:
        write_digits(out, value // 100_000_000)
        write_i64_le(out, _eight_digits(value % 100_000_000))


def _eight_digits(value: i64) -> i64:
    """As text in one little-endian word. Each step splits all the parts so far at once."""
    # Multiplying and shifting divides exactly over these ranges.
    high = value * 109_951_163 >> 40
    parts = high | value - high * 10_000 << 32
    high = parts * 10_486 >> 20 & 0x0000007F0000007F
    parts = high | parts - high * 100 << 16
    high = parts * 103 >> 10 & 0x000F000F000F000F
    return high | parts - high * 10 << 8 | 0x3030303030303030


def digit_count(value: i64) -> i64:
    """For a value that is not negative."""
    if value >= 100_000_000:
        return 8 + digit_count(value // 100_000_000)
    if value < 10_000:
        return (1 if value < 10 else 2) if value < 100 else (3 if value < 1000 else 4)
    if value < 1_000_000:
        return 5 if value < 100_000 else 6
    return 7 if value < 10_000_000 else 8


def write_decimal(out: BytesWriter, digits: i64, places: i64) -> None:
    """The digits, with a point before the last `places` of them unless that is none."""
    if places == 0:
        write_digits(out, digits)
        return
    whole = digits // _POWERS_OF_TEN[places] if places <= _WORD_DIGITS else i64(0)
    fraction = digits - whole * _POWERS_OF_TEN[places] if whole else digits
    write_digits(out, whole)
    out.append(ord("."))
    for _ in range(places - digit_count(fraction)):
        out.append(ord("0"))
    write_digits(out, fraction)


def format_fixed(digits: i64, places: i64) -> bytes:
    """`digits / 10 ** places`, with exactly that many places."""
    out = BytesWriter()
    if digits < 0:
        out.append(ord("-"))
    write_decimal(out, -digits if digits < 0 else digits, places)
    return out.getvalue()


def format_int(value: int) -> bytes:
    out = BytesWriter()
    write_int(out, value)
    return out.getvalue()


def parse_float(text: bytes) -> float | None:
    """A double, or None. Infinity may be named, but not reached by overflow; NaN is refused."""
    value = parse_float_or_nan(text)
    return None if math.isnan(value) else value


def parse_float_or_nan(text: bytes) -> float:
    """As `parse_float`. Compiled, it makes no object."""
    plain = _parse_plain_float(text)
    return _parse_unusual_float(text) if math.isnan(plain) else plain


def _parse_unusual_float(text: bytes) -> float:
    match = DECIMAL.fullmatch(text) if len(text) <= _LONGEST_FLOAT_BYTES else None
    if match is not None:
        value = float(text)
    elif _INFINITY.fullmatch(text):
        return float(text)
    else:
        match = _HEXADECIMAL.fullmatch(text) if len(text) <= _LONGEST_FLOAT_BYTES else None
        if match is None:
            return math.nan
        try:
            value = float.fromhex(text.decode())
        except OverflowError:
            return math.nan
    if math.isinf(value) or (value == 0 and match.group(1).strip(b"0.")):
        return math.nan
    return value


def _read_plain(text: bytes) -> tuple[i64, i64]:
    """The digits of a short text of just digits, a minus sign and a point, and its decimal places.

    Too many digits give `_WORD_LIMIT`. Any other text has `_NOT_PLAIN` places.
    """
    size: i64 = len(text)
    if size == 0 or size > _LONGEST_PLAIN_BYTES:
        return 0, _NOT_PLAIN
    first: i64 = 1 if text[0] == 45 else 0
    digits: i64 = 0
    point: i64 = -1
    for index in range(first, size):
        byte: i64 = text[index]
        if 48 <= byte <= 57:
            digits = digits * 10 + byte - 48 if digits < _WORD_LIMIT // 10 else i64(_WORD_LIMIT)
        elif byte == 46 and point < 0:
            point = index
        else:
            return 0, _NOT_PLAIN
    if size - first == (0 if point < 0 else 1):
        return 0, _NOT_PLAIN
    return digits, i64(0) if point < 0 else size - point - 1


def _parse_plain_float(text: bytes) -> float:
    """NaN unless the text is plain."""
    digits, places = _read_plain(text)
    if places == _NOT_PLAIN:
        return math.nan
    if digits >= _EXACT_LIMIT or places > _WORD_DIGITS:
        return float(text)
    value = float(digits) / float(_POWERS_OF_TEN[places]) if places else float(digits)
    return -value if text[0] == 45 else value


def to_float(text: bytes, error: str = NOT_FLOAT) -> float:
    value = parse_float_or_nan(text)
    if math.isnan(value):
        raise ReplyError(error)
    return value


def format_float(value: float) -> bytes:
    """The shortest digits that read back as the same double, laid out as Redis lays them out."""
    if value == 0:
        return b"0" if math.copysign(1.0, value) > 0 else b"-0"
    if math.isinf(value) or math.isnan(value):
        return b"nan" if math.isnan(value) else b"inf" if value > 0 else b"-inf"
    if IS_INTERPRETED and 0.001 <= abs(value) < 10_000:
        return repr(value).removesuffix(".0").encode()
    if abs(value) <= 4.611686018427388e18 and value == float(i64(value)):
        return format_fixed(i64(value), 0)
    digits, exponent = shortest_digits(abs(value))
    count = digit_count(digits)
    magnitude = exponent + count - 1
    out = BytesWriter()
    if value < 0:
        out.append(ord("-"))
    if 0 <= exponent <= 7:
        write_digits(out, digits)
        out.write(b"0" * exponent)
    elif exponent < 0 and (exponent > -7 or -4 < magnitude < 4):
        write_decimal(out, digits, -exponent)
    else:
        write_decimal(out, digits, count - 1)
        out.write(b"e-" if magnitude < 0 else b"e+")
        write_digits(out, -magnitude if magnitude < 0 else magnitude)
    return out.getvalue()


def shortest_digits(value: float) -> tuple[i64, i64]:
    """A positive double's digits, with no zero at their end, and the power of ten of the last."""
    if 1 / 128 <= value < 1e15 and value != float(i64(value)):
        return _shortest_fraction(value)
    # A smaller one qualifies if it has few bits, as one made from a 32-bit float has.
    if 2**-16 <= value < 1 / 128 and value * 2.0**60 == float(i64(value * 2.0**60)):
        return _shortest_fraction(value)
    mantissa, _, power = repr(value).partition("e")
    whole, _, fraction = mantissa.partition(".")
    digits = (whole + fraction).rstrip("0")
    return int(digits), int(power or "0") + len(whole) - len(digits)


def _shortest_fraction(value: float) -> tuple[i64, i64]:
    """For a double that is not whole, and whose fraction 60 bits hold exactly.

    Digits are taken from the fraction until what is left is within half the gap between doubles.
    """
    digits = i64(value)
    bits: i64 = 60
    rest = i64((value - float(digits)) * float(1 << bits))
    half_gap: i64 = 1
    while float(half_gap) <= value * 64:
        half_gap *= 2
    # For a small value, `half_gap` is in a unit this many bits finer, and is rounded up for use.
    finer: i64 = 0
    while value * float(1 << finer) < 1 / 128:
        finer += 1
    while -(-half_gap >> finer) <= min(rest, (1 << bits) - rest):
        # Times ten, by way of a unit half as large.
        bits -= 1
        half_gap *= 5
        digits = digits * 10 + (rest * 5 >> bits)
        rest = rest * 5 & (1 << bits) - 1
    half = 1 << bits - 1
    if rest > half or (rest == half and digits & 1):
        digits += 1
    return digits, bits - 60


@final
@mypyc_attr(acyclic=True)
class WideFloat:
    """An operand of INCRBYFLOAT or a blocking timeout, which have more range than a double.

    It is `digits / 10 ** places` unless `general` is given.
    """

    def __init__(self, digits: i64, places: i64, general: decimal.Decimal | None) -> None:
        self.digits = digits
        self.places = places
        self.general = general

    def is_finite(self) -> bool:
        return self.general is None or self.general.is_finite()

    def as_decimal(self) -> decimal.Decimal:
        return WIDE.scaleb(self.digits, -self.places) if self.general is None else self.general

    def fits_word(self, places: i64) -> bool:
        return self.general is None and (
            digit_count(-self.digits if self.digits < 0 else self.digits) + places - self.places
            <= _WORD_DIGITS
        )

    def scaled(self, places: i64) -> i64:
        """The digits for this many places, at least its own, given that they fit a word."""
        return self.digits * _POWERS_OF_TEN[places - self.places]


def parse_wide_float(text: bytes) -> WideFloat | None:
    digits, places = _read_plain(text)
    if 0 <= places <= _WIDE_PLACES and digits < _WORD_LIMIT:
        return WideFloat(-digits if text[0] == 45 else digits, places, None)
    if len(text) > _LONGEST_FLOAT_BYTES:
        return None
    match = DECIMAL.fullmatch(text)
    if match is None:
        value = parse_float(text)
        return None if value is None else WideFloat(0, 0, WIDE.create_decimal_from_float(value))
    wide = WIDE.create_decimal(text.decode())
    if match.group(1).strip(b"0.") and not _WIDE_MIN <= wide.copy_abs() <= WIDE_MAX:
        return None
    return WideFloat(0, 0, wide)


def add_wide_floats(left: WideFloat, right: WideFloat) -> bytes:
    """The sum as INCRBYFLOAT stores it: up to 17 decimal places, and no exponent."""
    places = max(left.places, right.places)
    if left.fits_word(places) and right.fits_word(places):
        digits = left.scaled(places) + right.scaled(places)
        while places and digits % 10 == 0:
            digits //= 10
            places -= 1
        return format_fixed(digits, places)
    total = WIDE.add(left.as_decimal(), right.as_decimal())
    if not total.is_finite() or total.copy_abs() > WIDE_MAX:
        raise ReplyError("ERR increment would produce NaN or Infinity")
    return format_wide(total)


def format_wide(total: decimal.Decimal) -> bytes:
    text = format(total, f".{_WIDE_PLACES}f").rstrip("0").removesuffix(".")
    return b"0" if text == "-0" else text.encode()


def to_timeout_ms(seconds: bytes, now_ms: int) -> int:
    """A blocking command's timeout, given in seconds. Zero means for ever."""
    value = parse_wide_float(seconds)
    if value is None:
        raise ReplyError("ERR timeout is not a float or out of range")
    if value.places <= 3 and value.fits_word(3):
        return _checked_timeout_ms(value.scaled(3), now_ms)
    unbounded_ms = float(WIDE.scaleb(value.as_decimal(), 3))
    timeout_ms = math.ceil(max(-sys.float_info.max, min(unbounded_ms, sys.float_info.max)))
    return _checked_timeout_ms(timeout_ms, now_ms)


def to_wait_ms(milliseconds: bytes, now_ms: int) -> int:
    """A timeout given in milliseconds."""
    timeout_ms = to_int(milliseconds, "ERR timeout is not an integer or out of range")
    return _checked_timeout_ms(timeout_ms, now_ms)


def _checked_timeout_ms(timeout_ms: int, now_ms: int) -> int:
    if timeout_ms < 0:
        raise ReplyError("ERR timeout is negative")
    if not fits_int64(timeout_ms + now_ms):
        raise ReplyError("ERR timeout is out of range")
    return timeout_ms

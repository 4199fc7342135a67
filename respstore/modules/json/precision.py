"""Floats of fewer than 64 bits, which RedisJSON can keep in an array of numbers.

It prints such a float with the fewest digits that tell it from its neighbours. We hold the 64-bit
float that has those digits, which prints the same. For a float of 16 bits it prints a whole number
in full, and rounds a last digit's half away from zero.
"""

import math
import re
from decimal import ROUND_HALF_UP, Context
from typing import Final, NamedTuple

from respstore.base.errors import ReplyError
from respstore.modules.json.text import STRING_PATTERN, Parsed, parse, place, printed

_ARRAY_OF_NUMBERS: Final = re.compile(STRING_PATTERN + rb"|(\[\s*[-\d][-+.eE\d,\s]*\])")


class Precision(NamedTuple):
    """`bits` are those of the significand. The exponents are in the terms of `math.frexp`."""

    name: str
    bits: int
    least_exponent: int
    most_exponent: int

    def shortest(self, number: float) -> float:
        """The nearest float of this precision, as it prints. Raises OverflowError if none is."""
        if self is DOUBLE or number == 0:
            return number
        nearest = self._nearest(number)
        if math.frexp(nearest)[1] > self.most_exponent:
            raise OverflowError
        if self is SINGLE:
            spellings = (float(f"{nearest:.{digits}e}") for digits in range(17))
        elif nearest.is_integer():
            return nearest
        else:
            spellings = (_with_digits(nearest, digits) for digits in range(1, 18))
        return next(each for each in spellings if self._nearest(each) == nearest)

    def holds(self, number: float) -> bool:
        return math.frexp(number)[1] <= self.most_exponent and self._nearest(number) == number

    def _nearest(self, number: float) -> float:
        scale = max(math.frexp(number)[1], self.least_exponent) - self.bits
        return math.copysign(math.ldexp(round(math.ldexp(number, -scale)), scale), number)


def _with_digits(number: float, digits: int) -> float:
    return float(Context(digits, ROUND_HALF_UP).create_decimal_from_float(number))


HALF: Final = Precision("F16", 11, -13, 16)
BRAIN: Final = Precision("BF16", 8, -125, 128)
SINGLE: Final = Precision("F32", 24, -125, 128)
DOUBLE: Final = Precision("F64", 53, -1021, 1024)
PRECISIONS: Final = {b"FP16": HALF, b"BF16": BRAIN, b"FP32": SINGLE, b"FP64": DOUBLE}


def parse_rounded(text: bytes, precision: Precision) -> Parsed:
    """For the FPHA option: each array that has only numbers gets floats of this precision."""

    def rounded(token: re.Match[bytes]) -> bytes:
        if token[1] is None:
            return token[0]
        numbers: list[float] = []
        end = token.start() + 1
        for word in token[1][1:-1].split(b","):
            end += len(word) + 1
            try:
                numbers.append(precision.shortest(float(word)))
            except OverflowError:
                where = place(text, end)
                raise ReplyError(f"value out of range for {precision.name} {where}") from None
        return printed(numbers)

    # The pattern is right only for valid text, and an error must name a place in the original.
    parse(text)
    return parse(_ARRAY_OF_NUMBERS.sub(rounded, text))

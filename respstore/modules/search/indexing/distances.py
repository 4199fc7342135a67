"""The distance between two vectors, as Redis defines it for each metric.

L2 is the square of the Euclidean distance, IP is 1 less the inner product, and COSINE is 1 less
the cosine. All but FLOAT64 give a float of 32 bits.
"""

import math
from typing import Final, final

from librt.strings import BytesWriter, read_f32_le, write_f32_le
from mypy_extensions import i64

from respstore.base.float32 import single
from respstore.modules.search.indexing.elements import pack_elements, unpack_elements
from respstore.modules.search.indexing.schema import VectorOptions
from respstore.modules.vector_set.vectors import float_product

# The last digit of a distance depends on the order in which Redis's processor adds the terms up.
# For the short vectors that people write by hand, the order here is that of a 64-bit ARM.
_SHORT: Final = 17


def prepared(blob: bytes, options: VectorOptions) -> bytes:
    """The vector as it is stored and compared. For COSINE, one of floats is scaled to length 1."""
    if options.metric != "COSINE" or options.is_integral:
        return blob
    length = math.sqrt(square_of(blob, options))
    if options.element_type != "FLOAT64":
        length = single(length)
    # A vector of zeros has no direction, so its distance from any other is not a number.
    length = length or math.nan
    if options.element_type != "FLOAT32":
        numbers = unpack_elements(blob, options.element_type)
        return pack_elements([number / length for number in numbers], options.element_type)
    out = BytesWriter()
    size: i64 = len(blob)
    for offset in range(0, size, 4):
        write_f32_le(out, read_f32_le(blob, offset) / length)
    return out.getvalue()


def square_of(blob: bytes, options: VectorOptions) -> float:
    """The square of the vector's length."""
    if options.element_type == "FLOAT32":
        return float_product(blob, 0, blob, options.dimensions)
    total = 0.0
    for number in unpack_elements(blob, options.element_type):
        total += number * number
    return total


@final
class Probe:
    """A query's vector, ready to be compared with many."""

    def __init__(self, blob: bytes, options: VectorOptions) -> None:
        self._options = options
        self.blob = prepared(blob, options)
        self.square = square_of(self.blob, options)
        self._numbers = unpack_elements(self.blob, options.element_type)
        self.is_l2 = options.metric == "L2"
        self.divides = options.metric == "COSINE" and options.is_integral
        self._is_wide = options.element_type == "FLOAT64"
        self._rounds_each_step = options.dimensions < _SHORT and not self._is_wide
        self._is_float32 = options.element_type == "FLOAT32"

    def distance(self, blob: bytes, square: float) -> float:
        """To a prepared vector, with its `square_of`."""
        total = self._total(blob)
        if self._is_wide:
            return total if self.is_l2 else 1.0 - total
        total = single(total)
        if self.divides:
            lengths = single(single(math.sqrt(square)) * single(math.sqrt(self.square)))
            total = single(total / (lengths or math.nan))
        return total if self.is_l2 else single(1.0 - total)

    def _total(self, blob: bytes) -> float:
        """The sum of the squared differences for L2, and otherwise of the products."""
        dimensions: i64 = self._options.dimensions
        if self._is_float32 and not self._rounds_each_step:
            if self.is_l2:
                return _float_gap(blob, self.blob, dimensions)
            return float_product(blob, 0, self.blob, dimensions)
        numbers = unpack_elements(blob, self._options.element_type)
        # FLOAT32 is added up in four registers of four numbers. What is left over goes in the last.
        sums = [0.0] * 16
        for axis in range(dimensions):
            left, right = numbers[axis], self._numbers[axis]
            if self.is_l2:
                left = right = single(left - right) if self._rounds_each_step else left - right
            lane: i64 = 0
            if self._is_float32:
                lane = axis if axis < dimensions - dimensions % 4 else 12 + axis % 4
            total = sums[lane] + left * right
            sums[lane] = single(total) if self._rounds_each_step else total
        for step in (4, 8, 2, 1) if self._is_float32 else ():
            sums = [single(sums[each] + sums[each ^ step]) for each in range(16)]
        return sums[0]


def _float_gap(left: bytes, right: bytes, dimensions: i64) -> float:
    total = 0.0
    for axis in range(dimensions):
        gap = read_f32_le(left, 4 * axis) - read_f32_le(right, 4 * axis)
        total += gap * gap
    return total

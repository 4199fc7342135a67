"""One vector as Redis stores it, and the distance between two.

A vector is scaled to length 1 and quantized. Its packed form is those codes and then two 32-bit
floats: the length it had, and for int8 the coordinate that 127 stands for. Storing rounds to 32
bits at each step, as Redis does, so that both make the same codes. NaN and infinity pass through.

Coordinates are passed as FP32 has them, in little-endian 32-bit floats.

A distance is 1 less the cosine, from 0 to 2. For bits it is twice the share that differ.
"""

import math
from typing import Final

from librt.strings import BytesWriter, read_f32_le, read_i8, write_f32_le
from mypy_extensions import i64, u8

from respstore.base.float32 import pack_float32, single

# The quantizations, by their numbers in an RDB file.
FLOAT32: Final = 0
INT8: Final = 1
BINARY: Final = 2

TRAILER_BYTES: Final = 8
_LARGEST_CODE: Final = 127.0
# What rounding can make of a length of 1.
_LONGEST_UNIT: Final = 1.01
_BITS_SET: Final = bytes([byte.bit_count() for byte in range(256)])


def read_floats(data: bytes) -> list[float]:
    return [read_f32_le(data, offset) for offset in range(0, len(data), 4)]


def code_bytes(quantization: int, dimensions: int) -> int:
    if quantization == BINARY:
        return (dimensions + 63) // 64 * 8
    return dimensions if quantization == INT8 else 4 * dimensions


def pack(coordinates: bytes, quantization: int) -> bytes:
    dimensions: i64 = len(coordinates) // 4
    squares = 0.0
    for axis in range(dimensions):
        coordinate = read_f32_le(coordinates, 4 * axis)
        squares = single(squares + coordinate * coordinate)
    length = single(math.sqrt(squares)) or 1.0
    out = BytesWriter()
    for axis in range(dimensions):
        write_f32_le(out, read_f32_le(coordinates, 4 * axis) / length)
    largest = 0.0
    if quantization != FLOAT32:
        unit = out.getvalue()
        out.truncate(0)
        if quantization == BINARY:
            _write_signs(out, unit, dimensions)
        else:
            largest = _write_codes(out, unit, dimensions)
    write_f32_le(out, length)
    write_f32_le(out, largest)
    return out.getvalue()


def _write_signs(out: BytesWriter, unit: bytes, dimensions: i64) -> None:
    size: i64 = code_bytes(BINARY, dimensions)
    for index in range(size):
        byte: i64 = 0
        for axis in range(8 * index, min(8 * index + 8, dimensions)):
            byte |= i64(read_f32_le(unit, 4 * axis) > 0) << (axis & 7)
        out.append(u8(byte))


def _write_codes(out: BytesWriter, unit: bytes, dimensions: i64) -> float:
    """Returns the coordinate that 127 stands for."""
    largest = 0.0
    for axis in range(dimensions):
        size = abs(read_f32_le(unit, 4 * axis))
        if size > largest:
            largest = size
    scale = single(_LARGEST_CODE / largest) if largest else 0.0
    for axis in range(dimensions):
        scaled = single(read_f32_le(unit, 4 * axis) * scale)
        code: i64 = int(scaled + math.copysign(0.5, scaled)) if abs(scaled) < 128.0 else 0
        out.append(u8(code & 0xFF))
    return largest


def sketch(packed: bytes) -> bytes:
    """A vector of floats as int8. In place of its length it has its distance from the original."""
    dimensions: i64 = (len(packed) - TRAILER_BYTES) // 4
    out = BytesWriter()
    largest = _write_codes(out, packed, dimensions)
    codes, step = out.getvalue(), largest / _LARGEST_CODE
    squares = misses = 0.0
    for axis in range(dimensions):
        coordinate = read_f32_le(packed, 4 * axis)
        miss = coordinate - float(read_i8(codes, axis)) * step
        squares += coordinate * coordinate
        misses += miss * miss
    # `product_error` rests on the length.
    write_f32_le(out, math.sqrt(misses) if math.sqrt(squares) < _LONGEST_UNIT else math.inf)
    write_f32_le(out, largest)
    return out.getvalue()


def error_of(sketch: bytes) -> float:
    return length_of(sketch)


def product_error(left_error: float, right_error: float) -> float:
    """The most by which the product of two sketches differs from that of their originals."""
    return (left_error + right_error) * _LONGEST_UNIT + left_error * right_error


def length_of(packed: bytes) -> float:
    return read_f32_le(packed, len(packed) - TRAILER_BYTES)


def range_of(packed: bytes) -> float:
    return read_f32_le(packed, len(packed) - 4)


def step_of(packed: bytes) -> float:
    """The coordinate that an int8 code of 1 stands for."""
    return range_of(packed) / _LARGEST_CODE


def coordinate_of(packed: bytes, quantization: i64, axis: i64) -> float:
    """One coordinate of the vector scaled to length 1, or for bits its sign."""
    if quantization == FLOAT32:
        return read_f32_le(packed, 4 * axis)
    if quantization == INT8:
        return float(read_i8(packed, axis)) * range_of(packed) / _LARGEST_CODE
    return 1.0 if packed[axis >> 3] >> (axis & 7) & 1 else -1.0


def unpack(packed: bytes, quantization: i64, dimensions: i64) -> bytes:
    """The coordinates at their first length, as nearly as the codes allow."""
    length = 1.0 if quantization == BINARY else length_of(packed)
    largest = range_of(packed)
    out = BytesWriter()
    for axis in range(dimensions):
        if quantization == INT8:
            unit = single(single(float(read_i8(packed, axis)) * largest) / _LARGEST_CODE)
        else:
            unit = coordinate_of(packed, quantization, axis)
        write_f32_le(out, unit * length)
    return out.getvalue()


def distance(left: bytes, right: bytes, quantization: i64, dimensions: i64) -> float:
    if quantization == BINARY:
        return single(2.0 * float(_differing_bits(left, right)) / float(dimensions))
    if quantization == FLOAT32:
        return single(1.0 - single(float_product(left, 0, right, dimensions)))
    scale = single(single(step_of(left)) * single(step_of(right)))
    cosine = single(single(float(_code_product(left, right, dimensions))) * scale)
    return single(1.0 - max(-1.0, min(cosine, 1.0)))


def _code_product(left: bytes, right: bytes, dimensions: i64) -> i64:
    total: i64 = 0
    for axis in range(dimensions):
        # Signed bytes. A call to convert each would be four times slower when not compiled.
        first: i64 = left[axis]
        second: i64 = right[axis]
        total += ((first ^ 128) - 128) * ((second ^ 128) - 128)
    return total


def float_product(left: bytes, left_offset: i64, right: bytes, dimensions: i64) -> float:
    total = 0.0
    for axis in range(dimensions):
        total += read_f32_le(left, left_offset + 4 * axis) * read_f32_le(right, 4 * axis)
    return total


def _differing_bits(left: bytes, right: bytes) -> i64:
    total: i64 = 0
    size: i64 = len(left) - TRAILER_BYTES
    for index in range(size):
        first: i64 = left[index]
        second: i64 = right[index]
        total += _BITS_SET[first ^ second]
    return total


def projection_matrix(inputs: int, outputs: int) -> bytes:
    """REDUCE's matrix, row by row: the corner of a Hadamard matrix, over the root of `inputs`."""
    weight = 1.0 / single(math.sqrt(inputs))
    plus, minus = pack_float32(weight), pack_float32(-weight)
    rows: list[bytes] = []
    for number in range(outputs):
        row, negated = plus, minus
        for bit in range((inputs - 1).bit_length()):
            if number >> bit & 1:
                row, negated = row + negated, negated + row
            else:
                row, negated = row + row, negated + negated
        rows.append(row[: 4 * inputs])
    return b"".join(rows)


def project(coordinates: bytes, matrix: bytes) -> bytes:
    out = BytesWriter()
    for start in range(0, len(matrix), len(coordinates)):
        write_f32_le(out, float_product(matrix, start, coordinates, len(coordinates) // 4))
    return out.getvalue()

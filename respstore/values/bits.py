"""Strings read as arrays of bits. Bit 0 is the most significant bit of the first byte.

Long stretches are worked on a 64-bit word at a time.
"""

from typing import Final

from librt.strings import BytesWriter, read_i64_le, read_u64_le, write_i64_le
from librt.vecs import vec
from mypy_extensions import i64, u64

AND: Final = 0
OR: Final = 1
XOR: Final = 2
NOT: Final = 3

_CHUNK_BYTES: Final = 16 * 1024
_ZEROS: Final = bytes(_CHUNK_BYTES)
_PADDING: Final = bytes(7)
_ONES: Final = b"\xff" * _CHUNK_BYTES
# Below this, making arrays of words costs more than it saves.
_FEWEST_BYTES_AS_ARRAYS: Final = 4096


def byte_at(data: bytes | bytearray, index: i64) -> i64:
    """Zero past the end."""
    # The branches differ when compiled: each is a direct read of its type.
    if isinstance(data, bytes):
        return data[index] if index < len(data) else 0
    return data[index] if index < len(data) else 0


def _cut(data: bytes | bytearray, start: i64, stop: i64) -> bytes:
    """Words can be read only from `bytes`."""
    if isinstance(data, bytes):
        return data[start:stop]
    return bytes(data if start == 0 and stop >= len(data) else data[start:stop])


def get_bit(data: bytes | bytearray, offset: i64) -> i64:
    return byte_at(data, offset >> 3) >> (7 - (offset & 7)) & 1


def flip_bit(data: bytearray, offset: i64) -> None:
    data[offset >> 3] = byte_at(data, offset >> 3) ^ 128 >> (offset & 7)


def read_bits(data: bytes | bytearray, start: i64, stop: i64) -> i64:
    """Up to 64 bits, in two's complement if there are 64. Past the end they are zero."""
    number: i64 = -1 if stop - start == 64 and get_bit(data, start) else 0
    while start < stop:
        count = min(8 - (start & 7), stop - start)
        start += count
        byte = byte_at(data, start - 1 >> 3)
        number = number << count | byte >> (-start & 7) & (1 << count) - 1
    return number


def write_bits(data: bytearray, start: i64, stop: i64, number: i64) -> None:
    """Store the low bits of `number`, in two's complement. They must lie inside `data`."""
    while start < stop:
        index = stop - 1 >> 3
        shift = -stop & 7
        count = min(8 - shift, stop - start)
        mask: i64 = (1 << count) - 1
        data[index] = byte_at(data, index) & ~(mask << shift) | (number & mask) << shift
        number >>= count
        stop -= count


def count_bits(data: bytes | bytearray, start: i64, stop: i64) -> i64:
    """How many bits are set from `start` up to `stop`, which is inside `data`."""
    if start >= stop:
        return 0
    first = start >> 3
    last = stop - 1 >> 3
    total = -_set_bits(u64(byte_at(data, first) >> 8 - (start & 7)))
    total -= _set_bits(u64(byte_at(data, last) & (1 << (-stop & 7)) - 1))
    if isinstance(data, bytes):
        return total + _count_in_bytes(data, first, last + 1)
    while first <= last:
        chunk = _cut(data, first, min(first + _CHUNK_BYTES, last + 1))
        total += _count_in_bytes(chunk, 0, len(chunk))
        first += _CHUNK_BYTES
    return total


def _count_in_bytes(data: bytes, index: i64, stop: i64) -> i64:
    total: i64 = 0
    while index + 24 <= stop:
        # Three words are added bit by bit, which leaves two to count.
        first = read_u64_le(data, index)
        second = read_u64_le(data, index + 8)
        third = read_u64_le(data, index + 16)
        odd = first ^ second
        total += _set_bits(odd ^ third) + 2 * _set_bits(first & second | odd & third)
        index += 24
    while index + 8 <= stop:
        total += _set_bits(read_u64_le(data, index))
        index += 8
    while index < stop:
        total += _set_bits(u64(data[index]))
        index += 1
    return total


def _set_bits(word: u64) -> i64:
    word -= word >> 1 & 0x5555555555555555
    word = (word & 0x3333333333333333) + (word >> 2 & 0x3333333333333333)
    word = word + (word >> 4) & 0x0F0F0F0F0F0F0F0F
    return i64(word * 0x0101010101010101 >> 56 & 0xFF)


def find_bit(data: bytes | bytearray, bit: i64, start: i64, stop: i64) -> i64:
    """The first offset from `start` up to `stop` that holds `bit`, or -1."""
    inverse = i64(0 if bit else 0xFF)
    index = start >> 3
    last = stop - 1 >> 3
    # An early find is cheaper a byte at a time.
    patience = index + 8
    found = (byte_at(data, index) ^ inverse) & 0xFF >> (start & 7)
    while not found and index < last:
        index += 1
        if index == patience:
            index = _skip_words_without(data, bit, index, last)
        found = byte_at(data, index) ^ inverse
    offset = index * 8 + 8
    while found:
        found >>= 1
        offset -= 1
    return offset if offset < stop else i64(-1)


def _skip_words_without(data: bytes | bytearray, bit: i64, index: i64, last: i64) -> i64:
    while index + _CHUNK_BYTES <= last and data.startswith(_ZEROS if bit else _ONES, index):
        index += _CHUNK_BYTES
    chunk = _cut(data, index, min(index + _CHUNK_BYTES, last))
    offset: i64 = 0
    while offset + 8 <= len(chunk) and read_i64_le(chunk, offset) == bit - 1:
        offset += 8
    return index + offset


def combine(operation: i64, short: bytes | bytearray, long: bytes | bytearray) -> bytes:
    """AND, OR or XOR of two strings, or NOT of one that is given twice.

    The first is not the longer, and counts as ending in zeros.
    """
    size: i64 = len(short)
    in_arrays = i64(0) if size < _FEWEST_BYTES_AS_ARRAYS else size & ~7
    left = _cut(short, in_arrays, size) + _PADDING
    right = _cut(long, in_arrays, size) + _PADDING
    rest = BytesWriter()
    for index in range(0, size - in_arrays, 8):
        word = read_i64_le(left, index)
        other = read_i64_le(right, index)
        if operation == AND or operation == OR:
            write_i64_le(rest, word & other if operation == AND else word | other)
        else:
            write_i64_le(rest, word ^ other if operation == XOR else ~word)
    rest.truncate(size - in_arrays)
    if len(long) > size:
        rest.write(b"\0" * (len(long) - size) if operation == AND else long[size:])
    if in_arrays == 0:
        return rest.getvalue()
    return b"".join([_combine_arrays(operation, short, long, in_arrays), rest.getvalue()])


def _combine_arrays(
    operation: i64, first: bytes | bytearray, second: bytes | bytearray, size: i64
) -> vec[i64]:
    words = _words(first, size)
    if operation == NOT:
        for index in range(len(words)):
            words[index] = ~words[index]
        return words
    others = _words(second, size)
    if operation == AND:
        for index in range(len(words)):
            words[index] &= others[index]
    elif operation == OR:
        for index in range(len(words)):
            words[index] |= others[index]
    else:
        for index in range(len(words)):
            words[index] ^= others[index]
    return words


def _words(data: bytes | bytearray, size: i64) -> vec[i64]:
    return vec[i64](memoryview(data)[:size].cast("q"))

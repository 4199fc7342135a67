"""Strings read as arrays of bits. Bit 0 is the most significant bit of the first byte.

Long stretches are worked on a 64-bit word at a time.
"""

from typing import Final

from librt.strings import BytesWriter, read_u64_le
from librt.vecs import vec
from mypy_extensions import i64, u8, u64

AND: Final = 0
OR: Final = 1
XOR: Final = 2
NOT: Final = 3

_CHUNK_BYTES: Final = 16 * 1024
_SHORTEST_RUN_BYTES: Final = 32
# Below this, making arrays of words costs more than it saves.
_FEWEST_BYTES_AS_WORDS: Final = 128
# By the bit that is sought: runs of bytes that lack it, longest first.
_RUNS_WITHOUT: Final = [
    [byte * size for size in (_CHUNK_BYTES, 2048, 256, _SHORTEST_RUN_BYTES)]
    for byte in (b"\xff", b"\0")
]


def _byte_at(data: bytes | bytearray, index: i64) -> i64:
    """Zero past the end."""
    # The branches differ when compiled: each is a direct read of its type.
    if isinstance(data, bytes):
        return data[index] if index < len(data) else 0
    return data[index] if index < len(data) else 0


def get_bit(data: bytes | bytearray, offset: i64) -> i64:
    return _byte_at(data, offset >> 3) >> (7 - (offset & 7)) & 1


def flip_bit(data: bytearray, offset: i64) -> None:
    data[offset >> 3] = _byte_at(data, offset >> 3) ^ 128 >> (offset & 7)


def read_bits(data: bytes | bytearray, start: i64, stop: i64) -> i64:
    """Up to 64 bits, in two's complement if there are 64. Past the end they are zero."""
    number: i64 = -1 if stop - start == 64 and get_bit(data, start) else 0
    while start < stop:
        count = min(8 - (start & 7), stop - start)
        start += count
        byte = _byte_at(data, start - 1 >> 3)
        number = number << count | byte >> (-start & 7) & (1 << count) - 1
    return number


def write_bits(data: bytearray, start: i64, stop: i64, number: i64) -> None:
    """Store the low bits of `number`, in two's complement. They must lie inside `data`."""
    while start < stop:
        index = stop - 1 >> 3
        shift = -stop & 7
        count = min(8 - shift, stop - start)
        mask: i64 = (1 << count) - 1
        data[index] = _byte_at(data, index) & ~(mask << shift) | (number & mask) << shift
        number >>= count
        stop -= count


def count_bits(data: bytes | bytearray, start: i64, stop: i64) -> i64:
    """How many bits are set from `start` up to `stop`, which is inside `data`."""
    if start >= stop:
        return 0
    first = start >> 3
    last = stop - 1 >> 3
    total = -_set_bits(u64(_byte_at(data, first) >> 8 - (start & 7)))
    total -= _set_bits(u64(_byte_at(data, last) & (1 << (-stop & 7)) - 1))
    if isinstance(data, bytes):
        return total + _count_in_bytes(data, first, last + 1)
    # Words can be read only from `bytes`.
    while first <= last:
        chunk = bytes(data[first : min(first + _CHUNK_BYTES, last + 1)])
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
    patience = index + _SHORTEST_RUN_BYTES
    found = (_byte_at(data, index) ^ inverse) & 0xFF >> (start & 7)
    while not found and index < last:
        index += 1
        if index == patience:
            for run in _RUNS_WITHOUT[bit]:
                while index + len(run) <= last and data.startswith(run, index):
                    index += len(run)
        found = _byte_at(data, index) ^ inverse
    offset = index * 8 + 8
    while found:
        found >>= 1
        offset -= 1
    return offset if offset < stop else i64(-1)


def combine(operation: i64, short: bytes | bytearray, long: bytes | bytearray) -> bytes:
    """AND, OR or XOR of two strings, or NOT of one that is given twice.

    The first is not the longer, and counts as ending in zeros.
    """
    size: i64 = len(short)
    in_words = i64(0) if size < _FEWEST_BYTES_AS_WORDS else size & ~7
    rest = BytesWriter()
    for index in range(in_words, size):
        left = _byte_at(short, index)
        right = _byte_at(long, index)
        if operation == AND or operation == OR:
            rest.append(u8(left & right if operation == AND else left | right))
        else:
            rest.append(u8(left ^ right if operation == XOR else left ^ 0xFF))
    if len(long) > size:
        rest.write(b"\0" * (len(long) - size) if operation == AND else long[size:])
    if in_words == 0:
        return rest.getvalue()
    return b"".join([_combine_words(operation, short, long, in_words), rest.getvalue()])


def _combine_words(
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

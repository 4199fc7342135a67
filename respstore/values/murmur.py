"""MurmurHash2, by which Redis and its modules place an item in a counter or a filter.

Machine integers wrap only when compiled, so every product is masked.
"""

from typing import Final

from librt.strings import read_u32_le, read_u64_le
from mypy_extensions import i64, u64

LOW_64_BITS: Final[u64] = 0xFFFFFFFFFFFFFFFF
LOW_32_BITS: Final[u64] = 0xFFFFFFFF
FACTOR_64: Final[u64] = 0xC6A4A7935BD1E995
FACTOR_32: Final[u64] = 0x5BD1E995


def _scramble64(word: u64) -> u64:
    return word * FACTOR_64 & LOW_64_BITS


def _scramble32(word: u64) -> u64:
    return word * FACTOR_32 & LOW_32_BITS


def _tail(data: bytes, offset: i64) -> u64:
    """The bytes that do not fill a word, as a little-endian number."""
    word: u64 = 0
    size: i64 = len(data)
    for index in range(offset, size):
        word |= u64(data[index]) << u64(8 * (index - offset))
    return word


def murmur64(data: bytes, seed: u64) -> u64:
    """The variant known as MurmurHash64A."""
    size: i64 = len(data)
    state = seed ^ _scramble64(u64(size))
    offset: i64 = 0
    while offset + 8 <= size:
        word = _scramble64(read_u64_le(data, offset))
        state = _scramble64(state ^ _scramble64(word ^ word >> 47))
        offset += 8
    if offset < size:
        state = _scramble64(state ^ _tail(data, offset))
    state = _scramble64(state ^ state >> 47)
    return state ^ state >> 47


def murmur32(data: bytes, seed: u64) -> u64:
    size: i64 = len(data)
    state = (seed ^ u64(size)) & LOW_32_BITS
    offset: i64 = 0
    while offset + 4 <= size:
        word = _scramble32(u64(read_u32_le(data, offset)))
        state = _scramble32(state) ^ _scramble32(word ^ word >> 24)
        offset += 4
    if offset < size:
        state = _scramble32(state ^ _tail(data, offset))
    state = _scramble32(state ^ state >> 13)
    return state ^ state >> 15

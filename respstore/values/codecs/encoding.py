"""The lengths, strings and checksum that RDB files and DUMP payloads are made of.

A reader knows how many bytes are left and believes no length that they could not back, so memory
follows the size of the input and never its claims.
"""

from collections.abc import Callable
from functools import cache
from typing import Final, final

from librt.strings import (
    BytesWriter,
    read_f64_le,
    read_i64_le,
    read_u32_be,
    read_u64_be,
    write_i8,
    write_i16_le,
    write_i32_le,
    write_u32_be,
    write_u64_be,
)
from mypy_extensions import i8, i16, i32, i64

from respstore.base.numbers import INT32_MAX, INT32_MIN, format_int, parse_int
from respstore.values.codecs.compression import expand, shrink

_LENGTH_14_BITS: Final = 0x40
_LENGTH_32_BITS: Final = 0x80
_LENGTH_64_BITS: Final = 0x81
_INT8: Final = 0xC0
_INT16: Final = 0xC1
_INT32: Final = 0xC2
_COMPRESSED: Final = 0xC3

_LONGEST_INTEGER_BYTES: Final = 11
_LONGEST_PLAIN_BYTES: Final = 20
# Compressing more than this in one call would hold up other clients.
_LONGEST_COMPRESSED_BYTES: Final = 1 << 20
# LZF's best case is three bytes that stand for 264.
_BEST_COMPRESSION: Final = 88
_READ_AHEAD_BYTES: Final = 1 << 18


class DamagedError(Exception):
    """The bytes break their format, or describe a value that cannot exist."""


class UnsupportedError(DamagedError):
    """The bytes may be sound, but hold something that this server cannot."""


@cache
def _crc64_function() -> Callable[[bytes, int], int]:
    from anycrc import Model

    function: Callable[[bytes, int], int] = Model("CRC64-REDIS").calc
    return function


def crc64(data: bytes, previous: int = 0) -> int:
    return _crc64_function()(data, previous)


def write_length(out: BytesWriter, length: int) -> None:
    if length < 1 << 6:
        out.append(length)
    elif length < 1 << 14:
        out.append(_LENGTH_14_BITS | length >> 8)
        out.append(length & 0xFF)
    elif length < 1 << 32:
        out.append(_LENGTH_32_BITS)
        write_u32_be(out, length)
    else:
        out.append(_LENGTH_64_BITS)
        write_u64_be(out, length)


def write_plain(out: BytesWriter, text: bytes) -> None:
    write_length(out, len(text))
    out.write(text)


def write_string(out: BytesWriter, text: bytes, compress: bool) -> None:
    """Write a string in its shortest form."""
    size: i64 = len(text)
    if size <= _LONGEST_INTEGER_BYTES:
        number = parse_int(text)
        if number is not None and INT32_MIN <= number <= INT32_MAX:
            _write_integer(out, number)
            return
    elif compress and _LONGEST_PLAIN_BYTES < size <= _LONGEST_COMPRESSED_BYTES:
        packed = shrink(text, size - 4)
        if packed is not None:
            out.append(_COMPRESSED)
            write_length(out, len(packed))
            write_length(out, size)
            out.write(packed)
            return
    write_plain(out, text)


def _write_integer(out: BytesWriter, number: int) -> None:
    if -(1 << 7) <= number < 1 << 7:
        out.append(_INT8)
        write_i8(out, i8(number))
    elif -(1 << 15) <= number < 1 << 15:
        out.append(_INT16)
        write_i16_le(out, i16(number))
    else:
        out.append(_INT32)
        write_i32_le(out, i32(number))


def read_little_endian(data: bytes, position: i64, size: i64, signed: bool) -> i64:
    number = i64(-1) if signed and data[position + size - 1] >= 0x80 else i64(0)
    for index in range(position + size - 1, position - 1, -1):
        number = number << 8 | i64(data[index])
    return number


@final
class Reader:
    """Reads `data`, and then `more_bytes` further bytes through `fetch(offset, count)`."""

    def __init__(
        self, data: bytes, more_bytes: int = 0, fetch: Callable[[int, int], bytes] | None = None
    ) -> None:
        self._data = data
        self._position: i64 = 0
        self._more_bytes: i64 = more_bytes
        self._fetch = fetch
        self._passed_bytes: i64 = 0
        self._passed_crc = 0
        # What compressed strings may still expand to.
        self.expansion_left_bytes = 1 << 60
        # Whether the codes of types are to be read as Valkey 9 means them.
        self.is_valkey = False
        # The field names that a file's hashes may refer to, by id.
        self.hash_templates: dict[int, list[bytes]] = {}

    def offset(self) -> i64:
        return self._passed_bytes + self._position

    def remaining(self) -> i64:
        return len(self._data) - self._position + self._more_bytes

    def checksum(self) -> int:
        """The CRC-64 of all that has been read."""
        return crc64(self._data[: self._position], self._passed_crc)

    def byte(self) -> i64:
        position = self._advance(1)
        return self._data[position]

    def raw(self, size: i64) -> bytes:
        position = self._advance(size)
        return self._data[position : position + size]

    def int64(self) -> int:
        position = self._advance(8)
        return read_i64_le(self._data, position)

    def little_endian(self, size: i64, signed: bool) -> i64:
        """An integer of up to eight bytes. One of eight must be signed."""
        position = self._advance(size)
        return read_little_endian(self._data, position, size, signed)

    def double(self) -> float:
        position = self._advance(8)
        return read_f64_le(self._data, position)

    def number(self) -> int:
        """An unsigned 64-bit number in the form of a length."""
        return self._number_from(self.byte())

    def count(self) -> i64:
        """How many things follow, each of at least one byte."""
        return self._backed(self.number())

    def string(self) -> bytes:
        first = self.byte()
        if first < _LENGTH_14_BITS:
            return self.raw(first)
        if first < _INT8:
            return self.raw(self._backed(self._number_from(first)))
        if first <= _INT32:
            return format_int(self.little_endian(1 << first - _INT8, True))
        if first == _COMPRESSED:
            return self._compressed_string()
        raise DamagedError(f"unknown string encoding {first}")

    def long_string_size(self) -> i64:
        """If a string of 16 KB or more is next and is not compressed, read its length. Else -1."""
        first = self.byte()
        if first == _LENGTH_32_BITS or first == _LENGTH_64_BITS:
            return self._backed(self._number_from(first))
        self._position -= 1
        return -1

    def strings(self, count: i64) -> list[bytes]:
        return [self.string() for _ in range(count)]

    def _compressed_string(self) -> bytes:
        packed_size = self.count()
        size = self.number()
        if not 0 < size <= min(int(packed_size) * _BEST_COMPRESSION, self.expansion_left_bytes):
            raise DamagedError("a compressed string claims an impossible length")
        self.expansion_left_bytes -= size
        text = expand(self.raw(packed_size), size)
        if text is None:
            raise DamagedError("a compressed string does not expand")
        return text

    def _number_from(self, first: i64) -> int:
        if first < _LENGTH_14_BITS:
            return first
        if first < _LENGTH_32_BITS:
            return (first & 0x3F) << 8 | self.byte()
        if first == _LENGTH_32_BITS:
            return int(read_u32_be(self.raw(4), 0))
        if first == _LENGTH_64_BITS:
            return int(read_u64_be(self.raw(8), 0))
        raise DamagedError(f"unknown length encoding {first}")

    def _backed(self, size: int) -> i64:
        if size > int(self.remaining()):
            raise DamagedError("the data ends too soon")
        return size

    def _advance(self, size: i64) -> i64:
        """Pass over `size` bytes and say where in `_data`, which may be new, they start."""
        if self._position + size > len(self._data):
            self._refill(size)
        position = self._position
        self._position = position + size
        return position

    def _refill(self, size: i64) -> None:
        if self._fetch is None or size > self.remaining():
            raise DamagedError("the data ends too soon")
        unread = self._data[self._position :]
        wanted: i64 = min(max(size - len(unread), _READ_AHEAD_BYTES), self._more_bytes)
        fetched = self._fetch(self._passed_bytes + len(self._data), wanted)
        if len(fetched) != wanted:
            raise DamagedError("the data ends too soon")
        if self._position:
            self._passed_crc = self.checksum()
        self._passed_bytes += self._position
        self._more_bytes -= wanted
        self._data = unread + fetched
        self._position = 0

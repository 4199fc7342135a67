"""Redis's compact encodings, which RDB holds as strings: listpack, ziplist, zipmap and intset."""

from typing import Final, final

from librt.strings import BytesWriter, write_i16_le, write_i32_le
from mypy_extensions import i16, i32, i64, u8

from respstore.base.numbers import format_int, parse_int
from respstore.values.codecs.encoding import DamagedError, Reader, read_little_endian

_SMALL_NUMBERS: Final = [format_int(number) for number in range(0x80)]
_END: Final = 0xFF
_UNCOUNTED: Final = 0xFFFF
_LISTPACK_HEADER_BYTES: Final = 6
_LISTPACK_LONG_STRING: Final = 0xF0
# The tags between these are for integers of three and four bytes.
_LISTPACK_INT16: Final = 0xF1
_LISTPACK_INT64: Final = 0xF4
_ZIPLIST_INTEGER_BYTES: Final = {0xFE: 1, 0xC0: 2, 0xF0: 3, 0xD0: 4, 0xE0: 8}
# In a ziplist or a zipmap, this byte says that a four-byte length follows.
_WIDE_LENGTH: Final = 0xFE


def read_listpack(blob: bytes) -> list[bytes]:
    end: i64 = len(blob) - 1
    if end < _LISTPACK_HEADER_BYTES or read_little_endian(blob, 0, 4, False) != len(blob):
        raise DamagedError("a listpack has the wrong size")
    elements: list[bytes] = []
    start: i64 = _LISTPACK_HEADER_BYTES
    while start < end:
        element, position = _listpack_element(blob, start)
        elements.append(element)
        size = position - start
        start = _inside(blob, position + _back_length_bytes(size))
        back_length: i64 = 0
        for index in range(position, start):
            back_length = back_length << 7 | i64(blob[index]) & 0x7F
        if back_length != size:
            raise DamagedError("a listpack element has two lengths")
    count = read_little_endian(blob, 4, 2, False)
    if blob[end] != _END or (count != len(elements) and count != _UNCOUNTED):
        raise DamagedError("a listpack does not end where it says")
    return elements


def _listpack_element(blob: bytes, start: i64) -> tuple[bytes, i64]:
    """The element that starts before the blob's last byte, and where it ends."""
    first = i64(blob[start])
    start += 1
    if first < 0x80:
        return _SMALL_NUMBERS[first], start
    if first < 0xC0:
        size = first & 0x3F
    elif first < 0xE0:
        number = (first & 0x1F) << 8 | i64(blob[start])
        return format_int(number if number < 1 << 12 else number - (1 << 13)), start + 1
    elif first < _LISTPACK_LONG_STRING:
        size = (first & 0x0F) << 8 | i64(blob[start])
        start += 1
    elif first == _LISTPACK_LONG_STRING:
        start = _inside(blob, start + 4)
        size = read_little_endian(blob, start - 4, 4, False)
    elif first <= _LISTPACK_INT64:
        size = _integer_bytes(first)
        end = _inside(blob, start + size)
        return format_int(read_little_endian(blob, start, size, True)), end
    else:
        raise DamagedError(f"unknown listpack encoding {first}")
    return blob[start : _inside(blob, start + size)], start + size


def _inside(blob: bytes, position: i64) -> i64:
    if position >= len(blob):
        raise DamagedError("the data ends too soon")
    return position


def _integer_bytes(tag: i64) -> i64:
    return i64(8) if tag == _LISTPACK_INT64 else tag - _LISTPACK_INT16 + 2


def _back_length_bytes(size: i64) -> i64:
    """The room for the length that follows a listpack element, at seven bits a byte."""
    if size <= 127:
        return 1
    if size < 16383:
        return 2
    if size < 2097151:
        return 3
    return 4 if size < 268435455 else 5


@final
class ListpackWriter:
    def __init__(self) -> None:
        self._body = BytesWriter()
        self._count: i64 = 0

    def add_integer(self, number: i64) -> None:
        body = self._body
        if 0 <= number < 1 << 7:
            # The commonest element is one byte, and then its length, which is 1.
            write_i16_le(body, i16(number | 1 << 8))
            self._count += 1
            return
        start = len(body)
        if -(1 << 12) <= number < 1 << 12:
            body.append(u8(0xC0 | number >> 8 & 0x1F))
            body.append(u8(number & 0xFF))
        else:
            magnitude = ~number if number < 0 else number
            tag: i64 = _LISTPACK_INT16
            while tag < _LISTPACK_INT64 and magnitude >> 8 * _integer_bytes(tag) - 1:
                tag += 1
            body.append(u8(tag))
            for index in range(_integer_bytes(tag)):
                body.append(u8(number >> 8 * index & 0xFF))
        self._end_element(start)

    def add(self, text: bytes) -> None:
        number = parse_int(text)
        if number is not None:
            self.add_integer(number)
            return
        body = self._body
        start = len(body)
        size = len(text)
        if size < 1 << 6:
            body.append(0x80 | size)
        elif size < 1 << 12:
            body.append(0xE0 | size >> 8)
            body.append(size & 0xFF)
        else:
            body.append(_LISTPACK_LONG_STRING)
            write_i32_le(body, i32(size))
        body.write(text)
        self._end_element(start)

    def finish(self) -> bytes:
        self._body.append(_END)
        size = _LISTPACK_HEADER_BYTES + len(self._body)
        count = min(int(self._count), _UNCOUNTED)
        return size.to_bytes(4, "little") + count.to_bytes(2, "little") + self._body.getvalue()

    def _end_element(self, start: i64) -> None:
        size: i64 = len(self._body) - start
        shift = 7 * (_back_length_bytes(size) - 1)
        self._body.append(u8(size >> shift))
        while shift > 0:
            shift -= 7
            self._body.append(u8(size >> shift & 0x7F | 0x80))
        self._count += 1


def read_ziplist(blob: bytes) -> list[bytes]:
    reader = Reader(blob)
    if _unsigned(reader, 4) != len(blob):
        raise DamagedError("a ziplist has the wrong size")
    last_start = _unsigned(reader, 4)
    count = _unsigned(reader, 2)
    elements: list[bytes] = []
    start = reader.offset()
    while reader.remaining() > 1:
        previous_size = reader.offset() - start
        start = reader.offset()
        if _short_or_wide_length(reader) != previous_size:
            raise DamagedError("a ziplist element has two lengths")
        elements.append(_ziplist_element(reader))
    if last_start != start:
        raise DamagedError("a ziplist misplaces its last element")
    _check_end(reader, count, len(elements), "ziplist")
    return elements


def _ziplist_element(reader: Reader) -> bytes:
    first = reader.byte()
    if first < 0x40:
        return reader.raw(first)
    if first < 0x80:
        return reader.raw((first & 0x3F) << 8 | reader.byte())
    if first < 0xC0:
        return reader.raw(int.from_bytes(reader.raw(4), "big"))
    if first in _ZIPLIST_INTEGER_BYTES:
        return format_int(reader.little_endian(_ZIPLIST_INTEGER_BYTES[first], True))
    if 0xF1 <= first <= 0xFD:
        return format_int(first - 0xF1)
    raise DamagedError(f"unknown ziplist encoding {first}")


def read_zipmap(blob: bytes) -> list[bytes]:
    """Fields and values in turn."""
    reader = Reader(blob)
    reader.byte()  # The number of pairs, if there are few.
    elements: list[bytes] = []
    while reader.remaining() > 1:
        elements.append(reader.raw(_short_or_wide_length(reader)))
        size = _short_or_wide_length(reader)
        spare = reader.byte()
        elements.append(reader.raw(size))
        reader.raw(spare)
    _check_end(reader, _UNCOUNTED, len(elements), "zipmap")
    return elements


def read_intset(blob: bytes) -> list[bytes]:
    reader = Reader(blob)
    width = _unsigned(reader, 4)
    count = _unsigned(reader, 4)
    if width not in (2, 4, 8) or width * count != reader.remaining():
        raise DamagedError("an intset has the wrong size")
    members: list[bytes] = []
    previous: i64 = 0
    for _ in range(count):
        number = reader.little_endian(width, True)
        if members and number < previous:
            raise DamagedError("an intset is out of order")
        members.append(format_int(number))
        previous = number
    return members


def _check_end(reader: Reader, claimed: int, found: int, kind: str) -> None:
    if reader.byte() != _END or claimed not in (found, _UNCOUNTED):
        raise DamagedError(f"a {kind} does not end where it says")


def _short_or_wide_length(reader: Reader) -> int:
    first = reader.byte()
    return first if first < _WIDE_LENGTH else _unsigned(reader, 4)


def _unsigned(reader: Reader, size: i64) -> int:
    return reader.little_endian(size, False)

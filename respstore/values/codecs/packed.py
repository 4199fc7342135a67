"""Redis's compact encodings, which RDB holds as strings: listpack, ziplist, zipmap and intset."""

from typing import Final, final

from librt.strings import (
    BytesWriter,
    read_i64_le,
    read_u16_le,
    read_u32_le,
    write_i16_le,
    write_i32_le,
    write_i64_le,
)
from mypy_extensions import i32, i64, mypyc_attr, u8

from respstore.base.numbers import digit_count, format_int, parse_int, write_digits
from respstore.base.slices import write_slice
from respstore.resp.writer import write_bulk, write_header
from respstore.values.codecs.encoding import DamagedError, Reader, read_little_endian

_SMALL_NUMBERS: Final = [format_int(number) for number in range(0x80)]
_END: Final = 0xFF
_UNCOUNTED: Final = 0xFFFF
_LISTPACK_HEADER_BYTES: Final = 6
_BLANK_HEADER: Final = bytes(_LISTPACK_HEADER_BYTES)
_LISTPACK_LONG_STRING: Final = 0xF0
_LONGEST_INTEGER_BYTES: Final = 20
_MOST_BYTES_IN_WORD: Final = 6
# The tags between these are for integers of three and four bytes.
_LISTPACK_INT16: Final = 0xF1
_LISTPACK_INT64: Final = 0xF4
_ZIPLIST_INTEGER_BYTES: Final = {0xFE: 1, 0xC0: 2, 0xF0: 3, 0xD0: 4, 0xE0: 8}
# In a ziplist or a zipmap, this byte says that a four-byte length follows.
_WIDE_LENGTH: Final = 0xFE


def read_listpack(blob: bytes) -> list[bytes]:
    reader = ListpackReader(blob)
    elements: list[bytes] = []
    while reader.any_left():
        elements.append(reader.text())
    reader.finish()
    return elements


@final
@mypyc_attr(acyclic=True, free_list_len=1)
class ListpackReader:
    def __init__(self, blob: bytes) -> None:
        if len(blob) <= _LISTPACK_HEADER_BYTES or i64(read_u32_le(blob, 0)) != len(blob):
            raise DamagedError("a listpack has the wrong size")
        self._blob = blob
        self._position: i64 = _LISTPACK_HEADER_BYTES
        self._count: i64 = 0
        # The last element read: its number, or else where its text lies.
        self._number: i64 = 0
        self._start: i64 = 0
        self._stop: i64 = 0

    def any_left(self) -> bool:
        return self._position < len(self._blob) - 1

    def text(self) -> bytes:
        if not self._advance():
            return self._blob[self._start : self._stop]
        number = self._number
        return _SMALL_NUMBERS[number] if 0 <= number < 0x80 else format_int(number)

    def integer(self) -> i64:
        if self._advance():
            return self._number
        number = parse_int(self._blob[self._start : self._stop])
        if number is None:
            raise DamagedError("a listpack lacks a number")
        return number

    def copy_as_bulk(self, out: BytesWriter) -> i64:
        """Write the next element as a RESP bulk string, and return its length."""
        if not self._advance():
            size = self._stop - self._start
            write_header(out, ord("$"), size)
            write_slice(out, self._blob, self._start, self._stop)
        elif self._number >= 0:
            size = digit_count(self._number)
            write_header(out, ord("$"), size)
            write_digits(out, self._number)
        else:
            text = format_int(self._number)
            write_bulk(out, text)
            return len(text)
        out.write(b"\r\n")
        return size

    def finish(self) -> None:
        """Call it when no element is left."""
        count = i64(read_u16_le(self._blob, 4))
        if self._blob[-1] != _END or (count != self._count and count != _UNCOUNTED):
            raise DamagedError("a listpack does not end where it says")

    def _advance(self) -> bool:
        """Read an element. True if it is a number."""
        blob = self._blob
        start = self._position
        stop = _inside(blob, start + 1)
        first: i64 = blob[start]
        is_number = True
        if first < 0x80:
            self._number = first
        elif 0xC0 <= first < 0xE0:
            number = (first & 0x1F) << 8 | i64(blob[stop])
            self._number = number if number < 1 << 12 else number - (1 << 13)
            stop += 1
        elif first > _LISTPACK_INT64:
            raise DamagedError(f"unknown listpack encoding {first}")
        elif first >= _LISTPACK_INT16:
            stop = _inside(blob, stop + _integer_bytes(first))
            self._number = read_little_endian(blob, start + 1, stop - start - 1, True)
        else:
            if first < 0xC0:
                size = first & 0x3F
            elif first < _LISTPACK_LONG_STRING:
                size = (first & 0x0F) << 8 | i64(blob[stop])
                stop += 1
            else:
                stop = _inside(blob, stop + 4)
                size = i64(read_u32_le(blob, start + 1))
            self._start = stop
            self._stop = stop = stop + size
            is_number = False
        end = self._position = _inside(blob, stop + _back_length_bytes(stop - start))
        back_length: i64 = 0
        for index in range(stop, end):
            byte: i64 = blob[index]
            back_length = back_length << 7 | byte & 0x7F
        if back_length != stop - start:
            raise DamagedError("a listpack element has two lengths")
        self._count += 1
        return is_number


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
@mypyc_attr(acyclic=True)
class ListpackWriter:
    def __init__(self) -> None:
        self._body = BytesWriter()
        self._body.write(_BLANK_HEADER)
        self._count: i64 = 0

    def add_integer(self, number: i64) -> None:
        self._count += 1
        if 0 <= number < 1 << 7:
            # The commonest element is one byte, and then its length, which is 1.
            write_i16_le(self._body, int(number | 1 << 8))
        else:
            _write_wide_integer(self._body, number)

    def add(self, text: bytes) -> None:
        self.add_slice(text, 0, len(text))

    def add_slice(self, data: bytes, start: i64, stop: i64) -> None:
        size = stop - start
        if 0 < size <= _LONGEST_INTEGER_BYTES and ord("-") <= data[start] <= ord("9"):
            number = parse_int(data[start:stop])
            if number is not None:
                self.add_integer(number)
                return
        body = self._body
        self._count += 1
        if 0 < size <= _MOST_BYTES_IN_WORD and stop >= 8:
            # The text and the two lengths around it make one word.
            text = read_i64_le(data, stop - 8) >> 64 - 8 * size & (1 << 8 * size) - 1
            write_i64_le(body, 0x80 | size | text << 8 | size + 1 << 8 * size + 8)
            body.truncate(len(body) - _MOST_BYTES_IN_WORD + size)
            return
        if size < 1 << 6:
            body.append(int(0x80 | size))
            size += 1
        elif size < 1 << 12:
            body.append(int(0xE0 | size >> 8))
            body.append(int(size & 0xFF))
            size += 2
        else:
            body.append(_LISTPACK_LONG_STRING)
            write_i32_le(body, i32(size))
            size += 5
        write_slice(body, data, start, stop)
        shift = 7 * (_back_length_bytes(size) - 1)
        body.append(int(size >> shift))
        while shift > 0:
            shift -= 7
            body.append(int(size >> shift & 0x7F | 0x80))

    def finish(self) -> bytes:
        body = self._body
        body.append(_END)
        header = i64(len(body)) | min(self._count, i64(_UNCOUNTED)) << 32
        for index in range(i64(_LISTPACK_HEADER_BYTES)):
            body[index] = u8(header >> 8 * index & 0xFF)
        return body.getvalue()


def _write_wide_integer(body: BytesWriter, number: i64) -> None:
    if -(1 << 12) <= number < 1 << 12:
        body.append(u8(0xC0 | number >> 8 & 0x1F))
        body.append(u8(number & 0xFF))
        body.append(2)
        return
    magnitude = ~number if number < 0 else number
    tag: i64 = _LISTPACK_INT16
    while tag < _LISTPACK_INT64 and magnitude >> 8 * _integer_bytes(tag) - 1:
        tag += 1
    body.append(u8(tag))
    for index in range(_integer_bytes(tag)):
        body.append(u8(number >> 8 * index & 0xFF))
    body.append(u8(1 + _integer_bytes(tag)))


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

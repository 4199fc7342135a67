"""A pack: the strings of a small collection in one `bytes`, as RESP bulk strings in a row.

That saves an object for each string, and the cache misses of reaching it. A pack is searched from
its start and replaced whole at each edit, so a collection that outgrows the limits here leaves its
pack for good. An offset is where a string's header starts.
"""

from typing import Final

from librt.strings import BytesWriter, read_u32_le
from mypy_extensions import i64

from respstore.resp.encoded import read_header
from respstore.resp.writer import write_bulk

MOST_ELEMENTS: Final = 32
_MOST_BYTES: Final = 1024


def fits(elements: i64, size_bytes: i64) -> bool:
    return elements <= MOST_ELEMENTS and size_bytes <= _MOST_BYTES


def pack_of(strings: list[bytes], elements: i64) -> bytes | None:
    """None if the strings, which make up this many elements, do not fit."""
    out = BytesWriter()
    for text in strings:
        if not fits(elements, len(out) + len(text)):
            return None
        write_bulk(out, text)
    return out.getvalue()


def unpack(pack: bytes, offset: i64 = 0, step: i64 = 1) -> list[bytes]:
    """The string at `offset` and every `step`th after it."""
    strings: list[bytes] = []
    while offset < len(pack):
        text, offset = take(pack, offset)
        strings.append(text)
        if step > 1:
            offset = skip(pack, offset, step - 1)
    return strings


def skip(pack: bytes, offset: i64, count: i64) -> i64:
    """The offset that is `count` strings further on, or the end."""
    while count > 0 and offset < len(pack):
        size, start = read_header(pack, offset)
        offset = start + size + 2
        count -= 1
    return offset


def take(pack: bytes, offset: i64) -> tuple[bytes, i64]:
    """The string at an offset, and the next offset."""
    size, start = read_header(pack, offset)
    return pack[start : start + size], start + size + 2


def string_at(pack: bytes, offset: i64) -> bytes:
    return take(pack, offset)[0]


def cut(pack: bytes, start: i64, stop: i64) -> bytes:
    """A pack of the strings numbered from `start` to before `stop`."""
    offset = skip(pack, 0, start)
    return pack[offset : skip(pack, offset, stop - start)]


def find(pack: bytes, text: bytes, step: i64) -> tuple[i64, i64]:
    """The number of a string that equals `text` and its offset, or else -1 and the end.

    With a `step` of 2, only every other string is compared.
    """
    wanted: i64 = len(text)
    number: i64 = 0
    offset: i64 = 0
    while offset < len(pack):
        # Taking a header of one or two digits in one read saves a third of the time.
        head = i64(read_u32_le(pack, offset))
        if head >> 24 == ord("\n"):
            size, start = head >> 8 & 15, offset + 4
        elif head >> 24 == ord("\r"):
            size, start = (head >> 8 & 15) * 10 + (head >> 16 & 15), offset + 5
        else:
            size, start = read_header(pack, offset)
        if size == wanted and number & step - 1 == 0:
            # Backward, as names tend to share their beginnings.
            index = size - 1
            while index >= 0 and pack[start + index] == text[index]:
                index -= 1
            if index < 0:
                return number, offset
        offset = start + size + 2
        number += 1
    return -1, offset


def splice(
    pack: bytes, offset: i64, count: i64, first: bytes | None = None, second: bytes | None = None
) -> bytes:
    """The pack with up to two strings in place of the `count` that start at `offset`."""
    out = BytesWriter()
    out.write(pack)
    out.truncate(offset)
    if first is not None:
        write_bulk(out, first)
    if second is not None:
        write_bulk(out, second)
    end = skip(pack, offset, count)
    if end < len(pack):
        out.write(pack[end:])
    return out.getvalue()


def payload_bytes(pack: bytes, offset: i64 = 0) -> int:
    total: i64 = 0
    while offset < len(pack):
        size, start = read_header(pack, offset)
        total += size
        offset = start + size + 2
    return total

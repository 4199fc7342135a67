"""Reads the CBOR in which RedisJSON 8.8 saves a document: JSON's kinds of value, and typed arrays.

A general decoder would also build dates, patterns and cycles from a RESTORE's payload.
"""

import struct
from typing import Final

from respstore.modules.json.precision import BRAIN, HALF, SINGLE
from respstore.values.codecs.encoding import DamagedError, Reader

_UNSIGNED, _NEGATIVE, _BYTES, _TEXT, _ARRAY, _MAP, _TAG = range(7)
_CONSTANTS: Final = {0xF4: False, 0xF5: True, 0xF6: None}
_FLOATS: Final = {0xF9: ">e", 0xFA: ">f", 0xFB: ">d"}
# The tags of RFC 8746 for little-endian arrays, each with its letter in `struct`.
_TYPED_ARRAYS: Final = dict(
    zip((64, 69, 70, 71, 72, 77, 78, 79, 84, 85, 86), "BHIQbhiqefd", strict=True)
)
# The RFC has no tag for bfloat16, so RedisJSON uses one of its own.
_BRAIN_ARRAY: Final = 0x10000
_NARROW: Final = {"e": HALF, "f": SINGLE}


def read_cbor(data: bytes, most_depth: int) -> object:
    reader = Reader(data)
    try:
        node = _read_node(reader, most_depth)
    except (ValueError, OverflowError, struct.error):
        raise DamagedError("a JSON document has an invalid string or number") from None
    if reader.remaining():
        raise DamagedError("a JSON document has bytes after its end")
    return node


def _read_node(reader: Reader, depth_left: int) -> object:
    first = reader.byte()
    if first in _CONSTANTS:
        return _CONSTANTS[first]
    if first in _FLOATS:
        return struct.unpack(_FLOATS[first], reader.raw(struct.calcsize(_FLOATS[first])))[0]
    kind, number = _read_head(reader, first)
    if kind in (_UNSIGNED, _NEGATIVE):
        return number if kind == _UNSIGNED else -1 - number
    if kind == _TEXT:
        return reader.raw(number).decode()
    if kind == _TAG:
        return _typed_array(number, _read_string(reader, _BYTES))
    if kind == _ARRAY and depth_left:
        return [_read_node(reader, depth_left - 1) for _ in range(number)]
    if kind == _MAP and depth_left:
        return {
            _read_string(reader, _TEXT).decode(): _read_node(reader, depth_left - 1)
            for _ in range(number)
        }
    raise DamagedError("a JSON document is too deep, or holds what JSON cannot")


def _read_head(reader: Reader, first: int) -> tuple[int, int]:
    """An item's kind, and its value, length or tag."""
    kind, number = divmod(first, 32)
    if number >= 28:
        raise DamagedError("a JSON document has an item of no stated length")
    if number >= 24:
        number = int.from_bytes(reader.raw(1 << number - 24))
    if _BYTES <= kind <= _MAP and number > reader.remaining():
        raise DamagedError("a JSON document is cut short")
    return kind, number


def _read_string(reader: Reader, wanted_kind: int) -> bytes:
    kind, length = _read_head(reader, reader.byte())
    if kind != wanted_kind:
        raise DamagedError("a JSON document lacks a string where one must be")
    return reader.raw(length)


def _typed_array(tag: int, data: bytes) -> list[object]:
    if tag == _BRAIN_ARRAY:
        # A bfloat16 is the upper half of a 32-bit float.
        widened = b"".join([b"\0\0" + half for (half,) in struct.iter_unpack("2s", data)])
        return [BRAIN.shortest(number) for (number,) in struct.iter_unpack("<f", widened)]
    if tag not in _TYPED_ARRAYS:
        raise DamagedError("a JSON document has an array of an unknown type")
    letter = _TYPED_ARRAYS[tag]
    numbers = [number for (number,) in struct.iter_unpack("<" + letter, data)]
    return [_NARROW[letter].shortest(each) for each in numbers] if letter in _NARROW else numbers

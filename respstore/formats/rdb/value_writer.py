"""Writes values in RDB's plain encodings, which Redis converts to its compact ones as it loads."""

from collections import deque
from collections.abc import Iterator
from itertools import islice
from typing import Final, final

from librt.strings import BytesWriter, write_i64_le
from mypy_extensions import i64

from respstore.base.wheel import NEVER
from respstore.modules.vector_set.rdb import vector_set_parts
from respstore.modules.vector_set.value import VectorSetValue
from respstore.values.base import Value
from respstore.values.codecs import codes
from respstore.values.codecs.encoding import write_length, write_string
from respstore.values.codecs.parts import (
    PART_BYTES,
    PART_ELEMENTS,
    Encoded,
    Fields,
    Part,
    ScoredMembers,
    Strings,
    encoded_length,
)
from respstore.values.hash import HashValue
from respstore.values.list import ListValue
from respstore.values.set import SetValue
from respstore.values.sorted_set import SortedSetValue
from respstore.values.stream import StreamValue
from respstore.values.types.stream import stream_parts

NO_LIMIT: Final = 1 << 60
# A longer string is not compressed, so it can be written piece by piece.
_LONGEST_SMALL_STRING_BYTES: Final = 1 << 20


def type_code(value: object) -> int:
    if isinstance(value, (bytes, bytearray)):
        return codes.STRING
    if isinstance(value, HashValue):
        return codes.HASH_WITH_TTLS if value.has_deadlines() else codes.HASH
    if isinstance(value, ListValue):
        return codes.LIST
    if isinstance(value, SetValue):
        return codes.SET
    if isinstance(value, SortedSetValue):
        return codes.SORTED_SET
    if isinstance(value, StreamValue):
        return codes.STREAM_3
    if isinstance(value, VectorSetValue):
        return codes.MODULE
    raise TypeError(f"no RDB encoding for {type(value).__name__}")


def is_small(value: object) -> bool:
    """Whether a value is as quickly copied or written in one go as in parts."""
    if isinstance(value, (bytes, bytearray)):
        return len(value) <= _LONGEST_SMALL_STRING_BYTES
    if isinstance(value, HashValue) and value.has_deadlines():
        return False
    return isinstance(value, Value) and value.is_packed()


def write_value(out: BytesWriter, value: object, compress: bool) -> None:
    if isinstance(value, bytes):
        write_string(out, value, compress)
    elif isinstance(value, bytearray):
        write_string(out, bytes(value), compress)
    elif isinstance(value, Value) and is_small(value):
        write_length(out, value.size())
        _only_part(value).write_until(out, NO_LIMIT, compress)
    else:
        writer = ValueWriter(value)
        while not writer.write_until(out, NO_LIMIT, compress):
            pass


@final
class ValueWriter:
    """Writes one value in as many steps as the caller likes.

    It reads the value in place, so that must not change until `take_parts` has returned True.
    """

    def __init__(self, value: object) -> None:
        self.type_code = type_code(value)
        self._untaken = _parts_of(value)
        self._taken: deque[Part] = deque()

    def take_parts(self, count: i64) -> bool:
        """Take up to this many parts ahead of writing them. True if the value has no more."""
        for _ in range(count):
            part = next(self._untaken, None)
            if part is None:
                return True
            self._taken.append(part)
        return False

    def write_until(self, out: BytesWriter, size: i64, compress: bool) -> bool:
        """Write until `out` has about this size, or stop sooner. True once all is written."""
        while len(out) < size:
            if not self._taken and self.take_parts(1):
                return True
            size_before = len(out)
            if not self._taken[0].write_until(out, size, compress):
                return False
            self._taken.popleft()
            # Work that writes nothing must not go on unchecked.
            if len(out) == size_before:
                return False
        return False


def _only_part(value: Value) -> Part:
    """The elements of a packed value."""
    if isinstance(value, HashValue):
        return Strings(value.flat())
    if isinstance(value, ListValue):
        return Strings(value.elements())
    if isinstance(value, SetValue):
        return Strings(value.names())
    assert isinstance(value, SortedSetValue)
    return ScoredMembers(value.entries())


def _parts_of(value: object) -> Iterator[Part]:
    if isinstance(value, (bytes, bytearray)):
        return _string_parts(value)
    if isinstance(value, HashValue):
        return _hash_parts(value)
    if isinstance(value, ListValue):
        return _list_parts(value)
    if isinstance(value, SetValue):
        return _set_parts(value)
    if isinstance(value, SortedSetValue):
        return _sorted_set_parts(value)
    if isinstance(value, StreamValue):
        return stream_parts(value)
    assert isinstance(value, VectorSetValue)
    return vector_set_parts(value)


def _string_parts(value: bytes | bytearray) -> Iterator[Part]:
    yield encoded_length(len(value))
    for start in range(0, len(value), PART_BYTES):
        yield Encoded(bytes(value[start : start + PART_BYTES]))


def _hash_parts(value: HashValue) -> Iterator[Part]:
    size = value.size()
    earliest_ms = NEVER
    if value.has_deadlines():
        names = iter(value.walk())
        for start in range(0, size, PART_ELEMENTS):
            if start:
                yield Part()
            earliest_ms = min(earliest_ms, min(_deadlines(value, _next_strings(names))))
        head = BytesWriter()
        write_i64_le(head, earliest_ms)
        yield Encoded(head.getvalue())
    yield encoded_length(size)
    names = iter(value.walk())
    values = value.walk_values()
    for _ in range(0, size, PART_ELEMENTS):
        fields = _next_strings(names)
        deadlines = _deadlines(value, fields) if value.has_deadlines() else []
        ttls = [0 if ms == NEVER else ms - earliest_ms + 1 for ms in deadlines]
        yield Fields(fields, _next_strings(values), ttls)


def _deadlines(value: HashValue, fields: list[bytes]) -> list[int]:
    return [value.deadline_ms(field) for field in fields]


def _list_parts(value: ListValue) -> Iterator[Part]:
    size = value.size()
    yield encoded_length(size)
    for start in range(0, size, PART_ELEMENTS):
        yield Strings(value.slice(start, min(start + PART_ELEMENTS, size)))


def _set_parts(value: SetValue) -> Iterator[Part]:
    members = iter(value.walk())
    yield encoded_length(value.size())
    for _ in range(0, value.size(), PART_ELEMENTS):
        yield Strings(_next_strings(members))


def _sorted_set_parts(value: SortedSetValue) -> Iterator[Part]:
    size = value.size()
    yield encoded_length(size)
    for start in range(0, size, PART_ELEMENTS):
        yield ScoredMembers(value.span(start, min(start + PART_ELEMENTS, size)))


def _next_strings(strings: Iterator[bytes]) -> list[bytes]:
    return list(islice(strings, PART_ELEMENTS))

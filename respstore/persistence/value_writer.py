"""Writes values in RDB's plain encodings, which Redis converts to its compact ones as it loads."""

from typing import Final, final

from librt.strings import BytesWriter, write_f64_le, write_i64_le
from mypy_extensions import i64

from respstore.persistence import codes
from respstore.persistence.encoding import write_length, write_string
from respstore.persistence.streams import write_after_nodes, write_node
from respstore.persistence.vector_sets import VectorSetWriter
from respstore.values.hash import HashValue
from respstore.values.list import ListValue
from respstore.values.scored import Scored
from respstore.values.set import SetValue
from respstore.values.sorted_set import SortedSetValue
from respstore.values.stream import StreamValue
from respstore.values.vector_set import VectorSetValue
from respstore.wheel import NEVER

_NO_LIMIT: Final = 1 << 60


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


def write_value(out: BytesWriter, value: object, compress: bool) -> None:
    if isinstance(value, bytes):
        write_string(out, value, compress)
        return
    writer = ValueWriter(out, value, compress)
    while not writer.write_until(out, _NO_LIMIT):
        pass


@final
class ValueWriter:
    """Writes one value in as many steps as the caller likes. The value may change meanwhile."""

    def __init__(self, out: BytesWriter, value: object, compress: bool) -> None:
        """Write the value's header, and take hold of its elements."""
        self._compress = compress
        self._position: i64 = 0
        self._strings: list[bytes] = []
        self._scored: Scored | None = None
        self._stream: StreamValue | None = None
        self._vectors: VectorSetWriter | None = None
        # For each field of a hash with TTLs: 0 for none, else 1 + its distance from the earliest.
        self._field_ttls: list[int] = []
        if isinstance(value, bytearray):
            write_string(out, bytes(value), compress)
        elif isinstance(value, HashValue):
            self._strings = value.flat()
            if value.has_deadlines():
                self._take_field_ttls(out, value)
            write_length(out, value.size())
        elif isinstance(value, ListValue):
            self._strings = value.elements()
            write_length(out, value.size())
        elif isinstance(value, SetValue):
            self._strings = value.names()
            write_length(out, value.size())
        elif isinstance(value, SortedSetValue):
            self._scored = value.entries()
            write_length(out, value.size())
        elif isinstance(value, StreamValue):
            self._stream = value.copy()
            write_length(out, len(value.nodes))
        elif isinstance(value, VectorSetValue):
            self._vectors = VectorSetWriter(out, value, compress)
        else:
            raise TypeError(f"no RDB encoding for {type(value).__name__}")

    def write_until(self, out: BytesWriter, size: i64) -> bool:
        """Write elements until `out` has this size, or stop sooner. True once all are written."""
        if self._vectors is not None:
            return self._vectors.write_until(out, size)
        if self._stream is not None:
            return self._write_nodes(out, self._stream, size)
        if self._scored is not None:
            return self._write_scored(out, self._scored, size)
        strings = self._strings
        while self._position < len(strings) and len(out) < size:
            if self._field_ttls and self._position % 2 == 0:
                write_length(out, self._field_ttls[self._position // 2])
            write_string(out, strings[self._position], self._compress)
            self._position += 1
        return self._position == len(strings)

    def _write_scored(self, out: BytesWriter, scored: Scored, size: i64) -> bool:
        while self._position < len(scored.members) and len(out) < size:
            write_string(out, scored.members[self._position], self._compress)
            write_f64_le(out, scored.scores[self._position])
            self._position += 1
        return self._position == len(scored.members)

    def _write_nodes(self, out: BytesWriter, stream: StreamValue, size: i64) -> bool:
        while self._position < len(stream.nodes):
            if len(out) >= size:
                return False
            write_node(out, stream.nodes[self._position], self._compress)
            self._position += 1
        write_after_nodes(out, stream)
        return True

    def _take_field_ttls(self, out: BytesWriter, value: HashValue) -> None:
        deadlines = [value.deadline_ms(field) for field in value.walk()]
        earliest_ms = min(deadlines)
        self._field_ttls = [0 if ms == NEVER else ms - earliest_ms + 1 for ms in deadlines]
        write_i64_le(out, earliest_ms)

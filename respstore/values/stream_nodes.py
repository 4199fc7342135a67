"""A stream's entries, in nodes that end where Redis's nodes would.

Approximate trimming removes whole nodes, so clients can see where nodes end. A node therefore
counts the entries and the listpack bytes that Redis would have put in it, and neither count falls
when an entry is deleted.

An entry is stored as it is sent: a RESP array of its id and an array of its names and values.
"""

from typing import Final, final

from librt.strings import BytesWriter
from mypy_extensions import i64, mypyc_attr

from respstore.base.numbers import IS_INTERPRETED, digit_count, parse_int, write_digits
from respstore.resp.encoded import read_header
from respstore.resp.writer import write_bulk, write_header
from respstore.values import pack
from respstore.values.base import total_length
from respstore.values.footprint import EMPTY_LIST, NUMBER, OBJECT, SLOT, STRING
from respstore.values.stream_ids import (
    ID_BYTES,
    ID_OBJECT_BYTES,
    format_halves,
    id_milliseconds,
    id_sequence,
)

_EMPTY_NODE_BYTES: Final = 13
# Memory, beside the lengths of the strings.
_ENTRY_BYTES: Final = STRING + ID_OBJECT_BYTES + 2 * SLOT
_NODE_BYTES: Final[int] = 2 * OBJECT + 4 * NUMBER + 4 * EMPTY_LIST + 2 * SLOT
# The length of an entry's own header, `*2`.
ENTRY_HEADER_BYTES: Final = 4


def id_text_of(entry: bytes) -> bytes:
    return pack.string_at(entry, ENTRY_HEADER_BYTES)


def fields_of(entry: bytes) -> list[bytes]:
    """An entry's names and values in turn."""
    return pack.unpack(entry, _fields_offset(entry))


def payload_of(entry: bytes) -> int:
    return ID_BYTES + pack.payload_bytes(entry, _fields_offset(entry))


def begin_entry(out: BytesWriter, milliseconds: int, sequence: int, field_count: i64) -> None:
    """That many names and values must follow, as bulk strings."""
    write_header(out, ord("*"), 2)
    if not IS_INTERPRETED and milliseconds < 1 << 60 and sequence < 1 << 60:
        write_header(out, ord("$"), digit_count(milliseconds) + 1 + digit_count(sequence))
        write_digits(out, milliseconds)
        out.append(ord("-"))
        write_digits(out, sequence)
        out.write(b"\r\n")
    else:
        write_bulk(out, format_halves(milliseconds, sequence))
    write_header(out, ord("*"), field_count)


def _fields_offset(entry: bytes) -> i64:
    return read_header(entry, pack.skip(entry, ENTRY_HEADER_BYTES, 1))[1]


@final
@mypyc_attr(acyclic=True)
class StreamNode:
    """`ids` and `entries` run side by side. `base_id` and `last_id` may since have been deleted."""

    def __init__(self, base_id: int, names: list[bytes]) -> None:
        self.base_id = base_id
        self.base_milliseconds = id_milliseconds(base_id)
        self.base_sequence = id_sequence(base_id)
        self.last_id = base_id
        self.names = names
        self.ids: list[int] = []
        self.entries: list[bytes] = []
        self.appended = 0
        # Whether every entry that it has had has `names` as its names.
        self.is_uniform = True
        self.packed_bytes = _EMPTY_NODE_BYTES + _packed_int_bytes(len(names))
        for name in names:
            self.packed_bytes += _packed_bytes(name)
        self.payload_bytes = 0
        self.memory_bytes = _NODE_BYTES + (STRING + SLOT) * len(names) + total_length(names)
        # A snapshot may have yet to write it, so its stream must change a copy instead.
        self.is_shared = False

    def copy(self) -> "StreamNode":
        twin = StreamNode(self.base_id, self.names)
        twin.last_id = self.last_id
        twin.ids = self.ids.copy()
        twin.entries = self.entries.copy()
        twin.appended = self.appended
        twin.is_uniform = self.is_uniform
        twin.packed_bytes = self.packed_bytes
        twin.payload_bytes = self.payload_bytes
        twin.memory_bytes = self.memory_bytes
        return twin

    def append(self, entry_id: int, fields: list[bytes]) -> bytes:
        """Returns the id as text."""
        milliseconds = id_milliseconds(entry_id)
        sequence = id_sequence(entry_id)
        out = BytesWriter()
        begin_entry(out, milliseconds, sequence, len(fields))
        for text in fields:
            write_bulk(out, text)
        entry = out.getvalue()
        shares_names = self.shares_names(fields)
        self.add(entry_id, entry, total_length(fields), shares_names)
        self.packed_bytes += (
            _packed_int_bytes(milliseconds - self.base_milliseconds)
            + _packed_int_bytes(sequence - self.base_sequence)
            + _packed_fields_bytes(fields, shares_names)
        )
        return id_text_of(entry)

    def add(self, entry_id: int, entry: bytes, fields_bytes: int, shares_names: bool) -> None:
        """Add an entry that is in its stored form. The caller keeps `packed_bytes`."""
        self.is_uniform = self.is_uniform and shares_names
        self.entries.append(entry)
        self.ids.append(entry_id)
        self.last_id = entry_id
        self.appended += 1
        self.payload_bytes += ID_BYTES + fields_bytes
        self.memory_bytes += _ENTRY_BYTES + len(entry)

    def remove(self, start: int, stop: int) -> None:
        for position in range(start, stop):
            self.payload_bytes -= payload_of(self.entries[position])
            self.memory_bytes -= _ENTRY_BYTES + len(self.entries[position])
        if stop - start == 1:
            self.ids.pop(start)
            self.entries.pop(start)
        else:
            del self.ids[start:stop]
            del self.entries[start:stop]

    def shares_names(self, fields: list[bytes]) -> bool:
        if len(fields) != 2 * len(self.names):
            return False
        for index, name in enumerate(self.names):
            if fields[2 * index] != name:
                return False
        return True


def _packed_fields_bytes(fields: list[bytes], shares_names: bool) -> int:
    pairs = len(fields) // 2
    if shares_names:
        packed = 2 + _packed_int_bytes(pairs + 3)
    else:
        packed = 2 + _packed_int_bytes(pairs) + _packed_int_bytes(2 * pairs + 4)
        for index in range(0, len(fields), 2):
            packed += _packed_bytes(fields[index])
    for index in range(1, len(fields), 2):
        packed += _packed_bytes(fields[index])
    return packed


def _packed_int_bytes(number: int) -> int:
    if 0 <= number < 128:
        return 2
    magnitude = ~number if number < 0 else number
    if magnitude < 1 << 12:
        return 3
    if magnitude < 1 << 15:
        return 4
    if magnitude < 1 << 23:
        return 5
    return 6 if magnitude < 1 << 31 else 10


def _packed_bytes(text: bytes) -> int:
    """The room that a string takes in a listpack."""
    number = parse_int(text)
    if number is not None:
        return _packed_int_bytes(number)
    size: i64 = len(text)
    size += 1 if size < 64 else 2 if size < 4096 else 5
    return size + (1 if size < 128 else 2 if size < 16383 else 3)

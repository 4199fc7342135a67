"""Turns a stream's node into the listpack that RDB holds, and back, with no object for each field.

The listpack opens with its counts of live and deleted entries and the field names that its entries
may share. Each entry holds its id as a distance from the node's, and ends with the number of
elements it took.
"""

from typing import Final

from librt.strings import BytesWriter
from librt.vecs import vec
from mypy_extensions import i64, u64

from respstore.base.numbers import UINT64_MAX, digit_count
from respstore.resp.encoded import read_header
from respstore.resp.writer import write_bulk
from respstore.values.base import total_length
from respstore.values.codecs.encoding import DamagedError
from respstore.values.codecs.packed import ListpackReader, ListpackWriter
from respstore.values.murmur import LOW_64_BITS
from respstore.values.stream_ids import make_id
from respstore.values.stream_nodes import ENTRY_HEADER_BYTES, StreamNode, begin_entry, fields_of

_DELETED: Final = 1
_SHARES_NAMES: Final = 2
# The `$` and the two line ends of a bulk string.
_AROUND_BULK: Final = 5


def listpack_of(node: StreamNode) -> bytes:
    pack = ListpackWriter()
    pack.add_integer(len(node.ids))
    pack.add_integer(0)
    pack.add_integer(len(node.names))
    for name in node.names:
        pack.add(name)
    pack.add_integer(0)
    base_milliseconds = u64(node.base_milliseconds)
    base_sequence = u64(node.base_sequence)
    name_bytes = vec[i64](
        [digit_count(len(name)) + len(name) + _AROUND_BULK for name in node.names]
    )
    for entry in node.entries:
        shares_names = node.is_uniform or node.shares_names(fields_of(entry))
        pack.add_integer(_SHARES_NAMES if shares_names else 0)
        # An id's text is quicker to take apart than its number, which is too long for a word.
        offset = read_header(entry, ENTRY_HEADER_BYTES)[1]
        offset = _add_distance(pack, entry, offset, base_milliseconds)
        offset = _add_distance(pack, entry, offset, base_sequence)
        if shares_names:
            offset = read_header(entry, offset + 1)[1]
            for skipped in name_bytes:
                size, start = read_header(entry, offset + skipped)
                pack.add_slice(entry, start, start + size)
                offset = start + size + 2
            pack.add_integer(len(name_bytes) + 3)
        else:
            fields = fields_of(entry)
            pack.add_integer(len(fields) // 2)
            for text in fields:
                pack.add(text)
            pack.add_integer(len(fields) + 4)
    return pack.finish()


def _add_distance(pack: ListpackWriter, entry: bytes, offset: i64, base: u64) -> i64:
    """For the half of an id at `offset`. Returns the offset after the byte that ends it."""
    half: u64 = 0
    byte: u64 = entry[offset]
    while byte >= ord("0"):
        half = half * 10 + (byte & 15)
        offset += 1
        byte = entry[offset]
    # As 64 bits of two's complement hold it.
    distance = half - base & LOW_64_BITS
    pack.add_integer(-1 - i64(distance ^ LOW_64_BITS) if distance >> 63 else i64(distance))
    return offset + 1


def node_of(base_id: int, listpack: bytes) -> StreamNode:
    """It has no entries if all were deleted."""
    reader = ListpackReader(listpack)
    live_count = reader.integer()
    deleted_count = deleted_left = reader.integer()
    names = [reader.text() for _ in range(_read_pair_count(reader))]
    _expect(reader, 0)
    names_bytes = total_length(names)
    node = StreamNode(base_id, names)
    out = BytesWriter()
    # Each step on a whole id makes a new long integer, so the last one's halves are kept.
    last_milliseconds, last_sequence = node.base_milliseconds, node.base_sequence - 1
    whole_milliseconds = make_id(last_milliseconds, 0)
    while reader.any_left():
        flags = reader.integer()
        milliseconds = _unsigned(node.base_milliseconds + int(reader.integer()))
        sequence = _unsigned(node.base_sequence + int(reader.integer()))
        shares_names = flags & _SHARES_NAMES != 0
        pairs = i64(len(names)) if shares_names else _read_pair_count(reader)
        out.truncate(0)
        begin_entry(out, milliseconds, sequence, 2 * pairs)
        fields_bytes: i64 = names_bytes if shares_names else 0
        for index in range(pairs):
            if shares_names:
                write_bulk(out, names[index])
            else:
                fields_bytes += reader.copy_as_bulk(out)
            fields_bytes += reader.copy_as_bulk(out)
        _expect(reader, pairs + 3 if shares_names else 2 * pairs + 4)
        if flags & _DELETED:
            deleted_left -= 1
            continue
        if milliseconds > last_milliseconds:
            whole_milliseconds = make_id(milliseconds, 0)
        elif milliseconds < last_milliseconds or sequence <= last_sequence:
            raise DamagedError("a stream's entries are out of order")
        last_milliseconds, last_sequence = milliseconds, sequence
        entry_id = whole_milliseconds + sequence if sequence else whole_milliseconds
        node.add(entry_id, out.getvalue(), fields_bytes, shares_names)
    reader.finish()
    if len(node.ids) != live_count or deleted_left:
        raise DamagedError("a stream node's count differs from its entries")
    node.appended += deleted_count
    node.packed_bytes = len(listpack)
    return node


def _read_pair_count(reader: ListpackReader) -> i64:
    count = reader.integer()
    if not 0 < count < 1 << 32:
        raise DamagedError("a stream entry has an impossible number of fields")
    return count


def _expect(reader: ListpackReader, number: i64) -> None:
    if reader.integer() != number:
        raise DamagedError("a stream entry does not end where it says")


def _unsigned(number: int) -> int:
    return number if 0 <= number < 1 << 60 else number & UINT64_MAX

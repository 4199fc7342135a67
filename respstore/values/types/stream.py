"""The stream type. In RDB: a listpack for each node, then counters, then consumer groups.

Redis has had five layouts. The second came with 7.0 and added counters, the third with 7.2 and
added active times, the fourth with 8.6 and added idempotent ids, and the fifth with 8.8 and added
released entries. A stream is written in the third unless it needs a later one.
"""

from collections.abc import Iterator
from typing import Final, final

from librt.strings import BytesWriter, read_u64_be, write_i64_le
from mypy_extensions import i64

from respstore.base.numbers import INT64_MAX, UINT64_MAX
from respstore.base.sharded_dict import FrozenDict
from respstore.values.codecs import codes
from respstore.values.codecs.encoding import DamagedError, Reader, write_length, write_string
from respstore.values.codecs.filling import Filling
from respstore.values.codecs.parts import (
    PART_ELEMENTS,
    EncodedPart,
    Hold,
    Later,
    Part,
    encoded_length,
)
from respstore.values.stream import StreamValue
from respstore.values.stream_groups import (
    NEVER_ACTIVE,
    UNKNOWN_ENTRIES_READ,
    Consumer,
    ConsumerGroup,
    Delivery,
)
from respstore.values.stream_idempotence import (
    DEFAULT_RECORDS,
    DEFAULT_SECONDS,
    MOST_RECORDS,
    MOST_SECONDS,
    Idempotence,
)
from respstore.values.stream_ids import MAX_ID, id_milliseconds, id_sequence, make_id
from respstore.values.stream_nodes import StreamNode
from respstore.values.types.stream_listpacks import listpack_of, node_of
from respstore.values.types.value_type import ValueType
from respstore.values.types.view import Table, View

# One for each layout that Redis has written, oldest first.
_CODES: Final = (codes.STREAM_1, codes.STREAM_2, codes.STREAM_3, codes.STREAM_4, codes.STREAM_5)
_LAYOUTS: Final = {code: place + 1 for place, code in enumerate(_CODES)}
_ID_BYTES: Final = 16
_NODES_IN_PART: Final = 16_384
# Groups, consumers and idempotent ids change in place, so each is encoded as it is taken.
_STEPS_IN_PART: Final = 256


def _layout_for(stream: StreamValue) -> int:
    for group in stream.groups.values():
        if group.released_count():
            return 5
    if stream.idempotence is not None and not stream.idempotence.is_blank():
        return 4
    for group in stream.groups.values():
        for consumer in group.consumers.values():
            if consumer.active_ms != consumer.seen_ms:
                return 3
    return 2


def _stream_parts(stream: StreamValue) -> Iterator[Part]:
    # The layout is fixed here, together with the type's code, and not when the parts are taken.
    return _parts_in_layout(stream, _layout_for(stream))


def _parts_in_layout(stream: StreamValue, layout: int) -> Iterator[Part]:
    yield encoded_length(len(stream.nodes))
    for start in range(0, len(stream.nodes), _NODES_IN_PART):
        yield _Nodes(stream.shared_nodes(start, start + _NODES_IN_PART))
    out = BytesWriter()
    # These are taken as one, so that a stream with a few consumers is taken in a single step.
    parts: list[Part] = []
    steps = 0
    for part in _write_after_nodes(out, stream, layout):
        if isinstance(part, Hold):
            yield part
            continue
        steps += 1
        if part is not None or steps == _STEPS_IN_PART:
            parts.append(EncodedPart(out.getvalue()))
            out.truncate(0)
        if part is not None:
            parts.append(part)
        if steps == _STEPS_IN_PART:
            yield Later(iter(parts))
            parts, steps = [], 0
    parts.append(EncodedPart(out.getvalue()))
    yield Later(iter(parts))


@final
class _Nodes(Part):
    def __init__(self, nodes: list[StreamNode]) -> None:
        self._nodes = nodes[::-1]

    def write_until(self, out: BytesWriter, size: i64, compress: bool) -> bool:
        while self._nodes and len(out) < size:
            node = self._nodes.pop()
            write_string(out, _raw_id(node.base_id), False)
            write_string(out, listpack_of(node), compress)
        return not self._nodes


@final
class _PendingIds(Part):
    """Each id is followed by its delivery, if there are `deliveries`."""

    def __init__(self, runs: list[list[int]], deliveries: FrozenDict[int, Delivery] | None) -> None:
        self._runs = runs[::-1]
        self._deliveries = deliveries

    def write_until(self, out: BytesWriter, size: i64, compress: bool) -> bool:
        while self._runs and len(out) < size:
            self._write_run(out, self._runs.pop())
        return not self._runs

    def _write_run(self, out: BytesWriter, ids: list[int]) -> None:
        deliveries = self._deliveries
        for entry_id in ids:
            # A released id stands in the low bits of its place in a queue.
            out.write(_raw_id(entry_id if entry_id <= MAX_ID else entry_id & MAX_ID))
            if deliveries is not None:
                delivery = deliveries.get(entry_id)
                assert delivery is not None
                write_i64_le(out, delivery.time_ms)
                write_length(out, delivery.count & UINT64_MAX)


def _write_after_nodes(out: BytesWriter, stream: StreamValue, layout: int) -> Iterator[Part | None]:
    """It yields None wherever it can pause, and a part where one belongs after what it wrote."""
    write_length(out, stream.length)
    for entry_id in (stream.last_id, stream.first_id(), stream.max_deleted_id):
        _write_id(out, entry_id)
    write_length(out, stream.entries_added)
    write_length(out, len(stream.groups))
    for name in _in_order(list(stream.groups)):
        yield from _write_group(out, stream.groups[name], layout)
        if layout >= 5:
            yield from _write_released(out, stream.groups[name])
    if layout >= 4:
        blank = Idempotence(DEFAULT_SECONDS, DEFAULT_RECORDS)
        yield from _write_idempotence(out, stream.idempotence or blank)


def _write_released(out: BytesWriter, group: ConsumerGroup) -> Iterator[Part | None]:
    write_length(out, group.released_count())
    if group.released_count():
        yield _PendingIds(group.shared_released_places(), None)


def _write_idempotence(out: BytesWriter, idempotence: Idempotence) -> Iterator[Part | None]:
    write_length(out, idempotence.seconds)
    write_length(out, idempotence.max_records)
    write_length(out, len(idempotence.producers))
    for producer in _in_order(list(idempotence.producers)):
        records = idempotence.producers[producer]
        write_string(out, producer, False)
        write_length(out, len(records))
        for message, entry_id in records.items():
            write_string(out, message, False)
            _write_id(out, entry_id)
            yield None
    write_length(out, idempotence.added)
    write_length(out, idempotence.duplicates)


def _write_group(out: BytesWriter, group: ConsumerGroup, layout: int) -> Iterator[Part | None]:
    write_string(out, group.name, False)
    _write_id(out, group.last_id)
    write_length(out, group.entries_read & UINT64_MAX)
    write_length(out, len(group.pending))
    if group.pending:
        deliveries = FrozenDict(group.pending)
        yield Hold(deliveries)
        yield _PendingIds(group.pending_ids.shared_runs(), deliveries)
    write_length(out, len(group.consumers))
    yield None
    for name in _in_order(list(group.consumers)):
        consumer = group.consumers[name]
        write_string(out, name, False)
        write_i64_le(out, consumer.seen_ms)
        if layout >= 3:
            write_i64_le(out, consumer.active_ms)
        write_length(out, consumer.pending_ids.size)
        runs = consumer.pending_ids.shared_runs()
        yield _PendingIds(runs, None) if runs else None


def _in_order(names: list[bytes]) -> list[bytes]:
    """As Redis writes them, unless sorting would be a long step. Any order can be read."""
    return sorted(names) if len(names) <= PART_ELEMENTS else names


def _write_id(out: BytesWriter, entry_id: int) -> None:
    write_length(out, id_milliseconds(entry_id))
    write_length(out, id_sequence(entry_id))


def _raw_id(entry_id: int) -> bytes:
    return entry_id.to_bytes(_ID_BYTES, "big")


def _id_from(raw_id: bytes) -> int:
    return make_id(int(read_u64_be(raw_id, 0)), int(read_u64_be(raw_id, 8)))


def _signed(number: int) -> int:
    """The number as 64 bits of two's complement hold it."""
    if -(1 << 60) < number < 1 << 60:
        return number
    number &= UINT64_MAX
    return number if number <= INT64_MAX else number - UINT64_MAX - 1


def _read(reader: Reader, code: int) -> Filling:
    stream = StreamValue()
    return Filling(stream, _fill_stream(reader, stream, _LAYOUTS[code]))


def _fill_stream(reader: Reader, stream: StreamValue, layout: int) -> Iterator[None]:
    for _ in range(reader.count()):
        raw_id = reader.string()
        if len(raw_id) != _ID_BYTES:
            raise DamagedError("a stream node has a malformed id")
        base_id = _id_from(raw_id)
        if stream.nodes and base_id <= stream.top_id():
            raise DamagedError("a stream's nodes are out of order")
        node = node_of(base_id, reader.string())
        if node.ids:
            stream.add_node(node)
        yield
    # Redis loads and saves again a stream whose stored length is wrong, so the entries decide.
    reader.number()
    stream.last_id = _read_id(reader)
    if stream.last_id < stream.top_id():
        raise DamagedError("a stream has entries past its last id")
    if layout >= 2:
        # The halves of the first id, which the entries already tell.
        reader.number()
        reader.number()
        stream.max_deleted_id = _read_id(reader)
        stream.entries_added = reader.number()
    for _ in range(reader.count()):
        yield from _read_group(reader, stream, layout)
    if layout >= 4:
        yield from _read_idempotence(reader, stream)


def _read_idempotence(reader: Reader, stream: StreamValue) -> Iterator[None]:
    seconds = reader.number()
    max_records = reader.number()
    if not (1 <= seconds <= MOST_SECONDS and 1 <= max_records <= MOST_RECORDS):
        raise DamagedError("a stream's limits on idempotent ids are out of range")
    idempotence = Idempotence(seconds, max_records)
    for _ in range(reader.count()):
        producer = reader.string()
        if producer in idempotence.producers:
            raise DamagedError("a stream has two producers of one name")
        yield
        for _ in range(reader.count()):
            message = reader.string()
            idempotence.remember(producer, message, _read_id(reader))
            yield
    idempotence.added = min(reader.number(), INT64_MAX)
    idempotence.duplicates = min(reader.number(), INT64_MAX)
    if not idempotence.is_blank():
        stream.idempotence = idempotence


def _read_group(reader: Reader, stream: StreamValue, layout: int) -> Iterator[None]:
    name = reader.string()
    if name in stream.groups:
        raise DamagedError("a stream has two groups of one name")
    last_id = _read_id(reader)
    entries_read = _signed(reader.number()) if layout >= 2 else _entries_read(stream, last_id)
    group = stream.add_group(name, last_id, entries_read)
    # The pending entries come first, and only the consumers that follow say whose each is.
    unknown = Consumer(b"", 0, NEVER_ACTIVE)
    pending_count = reader.count()
    for _ in range(pending_count):
        entry_id = _id_from(reader.raw(_ID_BYTES))
        time_ms = reader.int64()
        group.assign(entry_id, unknown, time_ms, _signed(reader.number()))
        yield
    yield
    for _ in range(reader.count()):
        name = reader.string()
        if name in group.consumers:
            raise DamagedError("a group has two consumers of one name")
        seen_ms = reader.int64()
        consumer = group.add_consumer(name, seen_ms, reader.int64() if layout >= 3 else seen_ms)
        yield
        for _ in range(reader.count()):
            entry_id = _id_from(reader.raw(_ID_BYTES))
            delivery = group.pending.get(entry_id)
            if delivery is None or delivery.consumer is not unknown:
                raise DamagedError("a consumer owns an entry that is not pending for it")
            group.assign(entry_id, consumer, delivery.time_ms, delivery.count)
            yield
    for _ in range(reader.count() if layout >= 5 else 0):
        entry_id = _id_from(reader.raw(_ID_BYTES))
        delivery = group.pending.get(entry_id)
        if delivery is None or delivery.consumer is not unknown:
            raise DamagedError("a released entry is not pending, or has a consumer")
        group.release(entry_id, delivery.count)
        yield
    if unknown.pending_ids.size or len(group.pending) != pending_count:
        raise DamagedError("a pending entry has no consumer")


def _entries_read(stream: StreamValue, last_id: int) -> int:
    """What can be told of a group that was saved before Redis counted its reads."""
    if not stream.length or last_id < stream.first_id():
        return 0
    if last_id == stream.last_id:
        return stream.length
    return 1 if last_id == stream.first_id() else UNKNOWN_ENTRIES_READ


def _read_id(reader: Reader) -> int:
    milliseconds = reader.number()
    return make_id(milliseconds, reader.number())


STREAM: Final = ValueType(
    name="stream",
    classes=[StreamValue],
    acl_category="stream",
    rdb_codes=_CODES,
    read=_read,
    rdb_code=lambda value: _CODES[_layout_for(value) - 1],
    parts=_stream_parts,
    content=lambda value: value.between(0, value.last_id, value.size()),
    redis_encoding=lambda value, config: "stream",
    may_be_empty=True,
    view=View(
        table=Table(
            row_name="entry",
            columns=("id", "fields"),
            page="XREVRANGE {key} {from} - COUNT {count}",
            first="+",
            exists="XRANGE {key} {id} {id}",
            add="XADD {key} * {fields-and-values...}",
            remove="XDEL {key} {id}",
        ),
        facts="XINFO STREAM {key}",
    ),
)

"""Lookups, ids and replies that the stream commands share."""

from typing import Final

from respstore.base.errors import NO_SUCH_KEY, WRONG_TYPE, ReplyError, to_text
from respstore.base.numbers import UINT64_MAX, format_int
from respstore.base.releases import Since
from respstore.commands.arguments.collections import check_result_size, recount_change
from respstore.core.session import Session
from respstore.keyspace.events import STREAM
from respstore.resp.encoded import ARRAY, Encoded
from respstore.values.stream import StreamValue
from respstore.values.stream_groups import Consumer, ConsumerGroup
from respstore.values.stream_ids import MAX_ID, format_id, parse_id
from respstore.values.stream_nodes import ENTRY_HEADER_BYTES

INVALID_ID: Final = "ERR Invalid stream ID specified as stream command argument"

# The counters of streams and groups, and the time of a consumer's last successful read.
COUNTERS: Final = Since("7.0")
ACTIVE_TIMES: Final = Since("7.2")


def as_stream(value: object) -> StreamValue | None:
    if value is None or isinstance(value, StreamValue):
        return value
    raise ReplyError(WRONG_TYPE)


def existing_stream(value: object) -> StreamValue:
    stream = as_stream(value)
    if stream is None:
        raise ReplyError(NO_SUCH_KEY)
    return stream


def to_id(word: bytes, default_sequence: int = 0) -> int:
    entry_id = parse_id(word, default_sequence)
    if entry_id is None:
        raise ReplyError(INVALID_ID)
    return entry_id


def to_id_or_end(word: bytes, default_sequence: int = 0) -> int:
    return 0 if word == b"-" else MAX_ID if word == b"+" else to_id(word, default_sequence)


def to_bound(word: bytes, is_high: bool) -> int:
    """One end of a closed range. `(id` excludes the id, and may so land beyond all ids."""
    default_sequence = UINT64_MAX if is_high else 0
    if word.startswith(b"("):
        return to_id(word[1:], default_sequence) + (-1 if is_high else 1)
    return to_id_or_end(word, default_sequence)


def to_low_bound(word: bytes) -> int:
    low = to_bound(word, False)
    if low > MAX_ID:
        raise ReplyError("ERR invalid start ID for the interval")
    return low


def to_high_bound(word: bytes) -> int:
    high = to_bound(word, True)
    if high < 0:
        raise ReplyError("ERR invalid end ID for the interval")
    return high


def entry_reply(entry: bytes) -> Encoded:
    return Encoded(ARRAY, 2, entry[ENTRY_HEADER_BYTES:])


def entries_reply(session: Session, entries: list[bytes]) -> Encoded:
    check_result_size(session, entries)
    return Encoded(ARRAY, len(entries), b"".join(entries))


def require_group(
    stream: StreamValue | None, key: bytes, name: bytes, context: str = ""
) -> tuple[StreamValue, ConsumerGroup]:
    group = None if stream is None else stream.groups.get(name)
    if stream is None or group is None:
        raise ReplyError(
            f"NOGROUP No such key '{to_text(key)}' or consumer group '{to_text(name)}'{context}"
        )
    return stream, group


def group_of(stream: StreamValue, key: bytes, name: bytes) -> ConsumerGroup:
    """As `require_group`, with the error that XGROUP and XINFO give."""
    group = stream.groups.get(name)
    if group is None:
        raise ReplyError(
            f"NOGROUP No such consumer group '{to_text(name)}' for key name '{to_text(key)}'"
        )
    return group


def attend(session: Session, key: bytes, group: ConsumerGroup, name: bytes) -> Consumer:
    """The consumer that a command speaks for: made if absent, and marked as seen."""
    db = session.db
    consumer = group.consumers.get(name)
    if consumer is None:
        consumer = group.add_consumer(name, db.keyspace.now_ms)
        db.changed_quietly(key)
        db.notify(key, STREAM, b"xgroup-createconsumer")
        session.record([b"XGROUP", b"CREATECONSUMER", key, group.name, name])
    consumer.seen_ms = db.keyspace.now_ms
    # An older release has one time for both. While they are equal, it can load our snapshots.
    if not session.instance.release.has(ACTIVE_TIMES):
        consumer.active_ms = consumer.seen_ms
    return consumer


def wake_claimers(session: Session, key: bytes, group: ConsumerGroup) -> None:
    """Have the clients that wait in XREADGROUP CLAIM see anew when an entry will be idle enough."""
    if group.is_ordered_by_idleness():
        session.db.keyspace.waiters.signal((session.db, key))


def acknowledge(session: Session, key: bytes, group: ConsumerGroup, ids: list[int]) -> None:
    """End those of these deliveries that are pending, and journal that as XACK."""
    words = [format_id(entry_id) for entry_id in ids if group.acknowledge(entry_id)]
    if words:
        session.db.changed_quietly(key)
        recount_change(session.db, len(words))
        session.record([b"XACK", key, group.name] + words)


def record_deliveries(
    session: Session, key: bytes, group: ConsumerGroup, consumer: Consumer, ids: list[int]
) -> None:
    """Report that some ids, all with one delivery time, are now pending for the consumer."""
    wake_claimers(session, key, group)
    if not session.is_journalled():
        return
    by_count: dict[int, list[bytes]] = {}
    for entry_id in ids:
        by_count.setdefault(group.pending[entry_id].count, []).append(format_id(entry_id))
    claim = [b"XCLAIM", key, group.name, consumer.name, b"0"]
    options = [b"FORCE", b"JUSTID", b"TIME", format_int(group.pending[ids[0]].time_ms)]
    for count, words in by_count.items():
        session.record(claim + words + options + [b"RETRYCOUNT", format_int(count)])


def record_position(session: Session, key: bytes, group: ConsumerGroup) -> None:
    """Report that a group's last id or its count of entries read has changed."""
    session.db.changed_quietly(key)
    if session.is_journalled():
        position = [format_id(group.last_id)]
        # A replica that is Redis 6.2 would refuse the whole command for this option.
        if session.has(COUNTERS):
            position += [b"ENTRIESREAD", format_int(group.entries_read)]
        session.record([b"XGROUP", b"SETID", key, group.name] + position)


def cap_entries_read(
    session: Session, command: bytes, key: bytes, stream: StreamValue, groups: list[ConsumerGroup]
) -> None:
    """After a command has set a counter: no group has read more entries than were ever added.

    A replay takes the counters as the journal has them, so any correction is journalled too.
    """
    ahead = [group for group in groups if group.entries_read > stream.entries_added]
    if ahead and not session.db.keyspace.execution.replaying:
        session.record([command, *session.request[1:]])
        for group in ahead:
            group.entries_read = stream.entries_added
            record_position(session, key, group)

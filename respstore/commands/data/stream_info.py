"""Streams: XINFO."""

from typing import Final

from respstore.base.numbers import INT64_MAX, to_int
from respstore.base.releases import Since
from respstore.base.words import keyword
from respstore.commands.arguments.stream_idempotence import IDEMPOTENCE, idempotence_of
from respstore.commands.arguments.streams import (
    ACTIVE_TIMES,
    COUNTERS,
    entries_reply,
    entry_reply,
    existing_stream,
    group_of,
)
from respstore.commands.arguments.subcommands import subcommand_error
from respstore.core.session import Session
from respstore.core.spec.command import Family
from respstore.core.spec.flags import READ
from respstore.core.spec.tips import VARIES
from respstore.resp.replies import MapReply, Reply
from respstore.values.stream import StreamValue
from respstore.values.stream_groups import (
    NEVER_ACTIVE,
    UNKNOWN_ENTRIES_READ,
    Consumer,
    ConsumerGroup,
)
from respstore.values.stream_ids import MAX_ID, format_id

info = Family("stream", since="5.0")
info.container("XINFO", "Describe streams, their groups and their consumers.")

_LISTED_BY_DEFAULT: Final = 10
_RELEASED_COUNT: Final = Since("8.8")


def _progress(session: Session, stream: StreamValue, group: ConsumerGroup) -> list[Reply]:
    entries_read = None if group.entries_read == UNKNOWN_ENTRIES_READ else group.entries_read
    progress: list[Reply] = [b"last-delivered-id", format_id(group.last_id)]
    if session.has(COUNTERS):
        progress += [b"entries-read", entries_read, b"lag", stream.lag(group)]
    return progress


def _pending(group: ConsumerGroup, owner: Consumer | None, limit: int) -> list[Reply]:
    """A consumer's pending entries or, with no owner, the whole group's."""
    ids = group.pending_ids if owner is None else owner.pending_ids
    rows: list[Reply] = []
    for entry_id in ids.between(0, MAX_ID, limit):
        delivery = group.pending[entry_id]
        row: list[Reply] = [format_id(entry_id), delivery.time_ms, delivery.count]
        if owner is None:
            row.insert(1, delivery.consumer.name)
        rows.append(row)
    return [b"pel-count", ids.size, b"pending", rows]


def _consumer_in_full(
    session: Session, group: ConsumerGroup, consumer: Consumer, limit: int
) -> MapReply:
    report: list[Reply] = [b"name", consumer.name, b"seen-time", consumer.seen_ms]
    if session.has(ACTIVE_TIMES):
        report += [b"active-time", consumer.active_ms]
    return MapReply(report + _pending(group, consumer, limit))


def _group_in_full(
    session: Session, stream: StreamValue, group: ConsumerGroup, limit: int
) -> MapReply:
    pending = _pending(group, None, limit)
    if session.has(_RELEASED_COUNT):
        pending[2:2] = [b"nacked-count", group.released_count()]
    by_name = group.consumers_by_name()
    return MapReply([
        b"name", group.name,
        *_progress(session, stream, group),
        *pending,
        b"consumers", [_consumer_in_full(session, group, each, limit) for each in by_name],
    ])  # fmt: skip


def _group_in_brief(session: Session, stream: StreamValue, group: ConsumerGroup) -> MapReply:
    return MapReply([
        b"name", group.name,
        b"consumers", len(group.consumers),
        b"pending", len(group.pending),
        *_progress(session, stream, group),
    ])  # fmt: skip


def _consumer_in_brief(session: Session, consumer: Consumer) -> MapReply:
    now_ms = session.db.keyspace.now_ms
    report: list[Reply] = [
        b"name", consumer.name,
        b"pending", consumer.pending_ids.size,
        b"idle", max(now_ms - consumer.seen_ms, 0),
    ]  # fmt: skip
    if session.has(ACTIVE_TIMES):
        is_active = consumer.active_ms != NEVER_ACTIVE
        report += [b"inactive", max(now_ms - consumer.active_ms, 0) if is_active else -1]
    return MapReply(report)


def _idempotence(session: Session, stream: StreamValue) -> list[Reply]:
    idempotence = idempotence_of(session, stream)
    producers, records = idempotence.count_live(session.db.keyspace.now_ms)
    return [
        b"idmp-duration", idempotence.seconds,
        b"idmp-maxsize", idempotence.max_records,
        b"pids-tracked", producers,
        b"iids-tracked", records,
        b"iids-added", idempotence.added,
        b"iids-duplicates", idempotence.duplicates,
    ]  # fmt: skip


def _full_limit(session: Session, words: list[bytes]) -> int:
    has_count = len(words) == 3 and keyword(words[1]) == b"COUNT"
    if keyword(words[0]) != b"FULL" or not (has_count or len(words) == 1):
        raise subcommand_error(session)
    count = to_int(words[2]) if has_count else _LISTED_BY_DEFAULT
    return _LISTED_BY_DEFAULT if count < 0 else count or INT64_MAX


@info.command("XINFO|STREAM key:read [FULL [COUNT count:int]]", READ, "Describe a stream.")
def describe_stream(session: Session, key: bytes, words: list[bytes]) -> MapReply:
    stream = existing_stream(session.db.read(key))
    nodes = stream.nodes
    report: list[Reply] = [
        b"length", stream.length,
        b"radix-tree-keys", len(nodes),
        b"radix-tree-nodes", len(nodes) + 1,
        b"last-generated-id", format_id(stream.last_id),
    ]  # fmt: skip
    if session.has(COUNTERS):
        report += [
            b"max-deleted-entry-id", format_id(stream.max_deleted_id),
            b"entries-added", stream.entries_added,
            b"recorded-first-entry-id", format_id(stream.first_id()),
        ]  # fmt: skip
    if session.has(IDEMPOTENCE):
        report += _idempotence(session, stream)
    if words:
        limit = _full_limit(session, words)
        groups = [_group_in_full(session, stream, each, limit) for each in stream.groups_by_name()]
        report += [
            b"entries", entries_reply(session, stream.between(0, MAX_ID, limit)),
            b"groups", groups,
        ]  # fmt: skip
    else:
        report += [
            b"groups", len(stream.groups),
            b"first-entry", entry_reply(nodes[0].entries[0]) if nodes else None,
            b"last-entry", entry_reply(nodes[-1].entries[-1]) if nodes else None,
        ]  # fmt: skip
    return MapReply(report)


@info.command("XINFO|GROUPS key:read", READ, "Describe a stream's groups.")
def describe_groups(session: Session, key: bytes) -> list[MapReply]:
    stream = existing_stream(session.db.read(key))
    return [_group_in_brief(session, stream, group) for group in stream.groups_by_name()]


@info.command("XINFO|CONSUMERS key:read group", READ, "Describe a group's consumers.", tips=VARIES)
def describe_consumers(session: Session, key: bytes, group_name: bytes) -> list[MapReply]:
    group = group_of(existing_stream(session.db.read(key)), key, group_name)
    return [_consumer_in_brief(session, consumer) for consumer in group.consumers_by_name()]

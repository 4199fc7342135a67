"""Streams: acknowledging, listing, claiming and releasing a group's pending entries."""

from typing import Final, final

from respstore.base.errors import SYNTAX, ReplyError, to_text
from respstore.base.numbers import INT64_MAX, format_int, to_int, to_int_between
from respstore.base.releases import Since
from respstore.base.words import keyword
from respstore.commands.arguments.collections import recount_change
from respstore.commands.arguments.options import OptionCursor
from respstore.commands.arguments.quota import check_growth, has_quota
from respstore.commands.arguments.streams import (
    as_stream,
    attend,
    entry_reply,
    record_deliveries,
    record_position,
    require_group,
    to_high_bound,
    to_id,
    to_low_bound,
    wake_claimers,
)
from respstore.core.session import Session
from respstore.core.spec.command import Family
from respstore.core.spec.flags import FAST, READ, WRITE
from respstore.core.spec.tips import VARIES
from respstore.resp.replies import NULL_ARRAY, Reply
from respstore.values.stream import StreamValue
from respstore.values.stream_groups import NOBODY, ConsumerGroup, count_on
from respstore.values.stream_ids import MAX_ID, format_id, parse_id
from respstore.values.stream_nodes import id_text_of

pending = Family("stream", since="5.0")

_NOT_GIVEN: Final = -1
_LISTED_AT_ONCE: Final = 128
_CLAIMED_BY_DEFAULT: Final = 100
_LOOKS_PER_CLAIM: Final = 10
_LISTS_DELETED: Final = Since("7.0")


@pending.command("XACK key:edit group id...", WRITE | FAST, "Mark pending entries as done.")
def xack(session: Session, key: bytes, group_name: bytes, words: list[bytes]) -> int:
    stream = as_stream(session.db.read(key))
    group = None if stream is None else stream.groups.get(group_name)
    if group is None:
        return 0
    session.db.preserve(key)
    acknowledged = 0
    for entry_id in [to_id(word) for word in words]:
        if group.acknowledge(entry_id):
            acknowledged += 1
    if acknowledged:
        session.db.changed_quietly(key)
        recount_change(session.db, acknowledged)
    return acknowledged


def _summary(group: ConsumerGroup) -> list[Reply]:
    ids = group.pending_ids
    if not ids.size:
        return [0, None, None, NULL_ARRAY]
    owners = [
        [consumer.name, format_int(consumer.pending_ids.size)]
        for consumer in group.consumers_by_name()
        if consumer.pending_ids.size
    ]
    return [ids.size, format_id(ids.first()), format_id(ids.last()), owners]


@pending.command(
    "XPENDING key:read group [[IDLE min-idle-time:int] start end count:int [consumer]]",
    READ,
    "Summarize or list a group's pending entries.",
    tips=VARIES,
)
def xpending(session: Session, key: bytes, group_name: bytes, words: list[bytes]) -> Reply:
    if not words:
        return _summary(require_group(as_stream(session.db.read(key)), key, group_name)[1])
    if not 3 <= len(words) <= 6:
        raise ReplyError(SYNTAX)
    min_idle_ms = 0
    if keyword(words[0]) == b"IDLE":
        min_idle_ms = to_int(words[1])
        words = words[2:]
        if len(words) < 3:
            raise ReplyError(SYNTAX)
    count = to_int(words[2])
    low = to_low_bound(words[0])
    high = to_high_bound(words[1])
    _, group = require_group(as_stream(session.db.read(key)), key, group_name)
    listed: list[Reply] = []
    ids = group.pending_ids
    if len(words) > 3:
        if words[3] not in group.consumers:
            return listed
        ids = group.consumers[words[3]].pending_ids
    while len(listed) < count:
        batch = ids.between(low, high, min(count - len(listed), _LISTED_AT_ONCE))
        if not batch:
            break
        low = batch[-1] + 1
        for entry_id in batch:
            delivery = group.pending[entry_id]
            is_released = delivery.consumer is NOBODY
            idle_ms = -1 if is_released else max(session.db.keyspace.now_ms - delivery.time_ms, 0)
            if is_released or idle_ms >= min_idle_ms:
                listed.append(
                    [format_id(entry_id), delivery.consumer.name, idle_ms, delivery.count]
                )
    return listed


@final
class _Claim:
    """Hands entries to one consumer, and drops those pending that have left the stream."""

    def __init__(self, session: Session, key: bytes, min_idle_ms: int) -> None:
        self.time_ms = session.db.keyspace.now_ms
        self.retry_count = _NOT_GIVEN
        self.forces = False
        self.ids_only = False
        self.claimed: list[Reply] = []
        self.dropped: list[bytes] = []
        self._session = session
        self._key = key
        self._min_idle_ms = min_idle_ms

    def run(
        self, stream: StreamValue, group: ConsumerGroup, name: bytes, ids: list[int], enough: int
    ) -> int:
        """Stop once `enough` are claimed or dropped. Returns how many of the ids were looked at."""
        session = self._session
        session.db.preserve(self._key)
        consumer = attend(session, self._key, group, name)
        claimed_ids: list[int] = []
        looked_at = 0
        while looked_at < len(ids) and len(claimed_ids) + len(self.dropped) < enough:
            entry_id = ids[looked_at]
            looked_at += 1
            entry = stream.find(entry_id)
            if entry is None:
                if group.acknowledge(entry_id):
                    self.dropped.append(format_id(entry_id))
            elif self._may_claim(group, entry_id):
                group.assign(entry_id, consumer, self.time_ms, self._next_count(group, entry_id))
                consumer.active_ms = consumer.seen_ms
                claimed_ids.append(entry_id)
                self.claimed.append(id_text_of(entry) if self.ids_only else entry_reply(entry))
        if claimed_ids:
            session.db.changed_quietly(self._key)
            recount_change(session.db, len(claimed_ids))
            record_deliveries(session, self._key, group, consumer, claimed_ids)
        if self.dropped:
            session.db.changed_quietly(self._key)
            recount_change(session.db, len(self.dropped))
            session.record([b"XACK", self._key, group.name] + self.dropped)
        return looked_at

    def _may_claim(self, group: ConsumerGroup, entry_id: int) -> bool:
        delivery = group.pending.get(entry_id)
        if delivery is None:
            return self.forces
        if delivery.consumer is NOBODY:
            return True
        return max(self._session.db.keyspace.now_ms - delivery.time_ms, 0) >= self._min_idle_ms

    def _next_count(self, group: ConsumerGroup, entry_id: int) -> int:
        if self.retry_count >= 0:
            return self.retry_count
        delivery = group.pending.get(entry_id)
        count = 1 if delivery is None else delivery.count
        return count if self.ids_only else count_on(count)


def _read_claim_options(session: Session, claim: _Claim, words: list[bytes]) -> int:
    """Returns the id given with LASTID, or zero."""
    keyspace = session.db.keyspace
    last_id = 0
    options = OptionCursor(words)
    while options.more():
        if options.accept(b"FORCE"):
            claim.forces = True
        elif options.accept(b"JUSTID"):
            claim.ids_only = True
        elif options.accept(b"LASTID", 1):
            last_id = to_id(options.word())
        elif options.accept(b"RETRYCOUNT", 1):
            claim.retry_count = options.integer("ERR Invalid RETRYCOUNT option argument for XCLAIM")
        elif options.accept(b"TIME", 1):
            claim.time_ms = options.integer("ERR Invalid TIME option argument for XCLAIM")
        elif options.accept(b"IDLE", 1):
            idle_ms = options.integer("ERR Invalid IDLE option argument for XCLAIM")
            claim.time_ms = keyspace.now_ms - idle_ms
        else:
            raise ReplyError(f"ERR Unrecognized XCLAIM option '{to_text(options.word())}'")
    # A journalled time stands, even if the clock has since been set back.
    if claim.time_ms < 0 or (claim.time_ms > keyspace.now_ms and not keyspace.execution.replaying):
        claim.time_ms = keyspace.now_ms
    return last_id


@pending.command(
    "XCLAIM key:edit group consumer min-idle-time:int id... [IDLE ms:int] "
    "[TIME unix-time-milliseconds:time] [RETRYCOUNT count:int] [FORCE] [JUSTID] [LASTID lastid]",
    WRITE | FAST,
    "Hand pending entries to another consumer.",
    tips=VARIES,
)
def xclaim(
    session: Session, key: bytes, group_name: bytes, name: bytes, idle: bytes, words: list[bytes]
) -> Reply:
    stream, group = require_group(as_stream(session.db.read(key)), key, group_name)
    claim = _Claim(session, key, to_int(idle, "ERR Invalid min-idle-time argument for XCLAIM"))
    ids: list[int] = []
    for word in words:
        entry_id = parse_id(word, 0)
        if entry_id is None:
            break
        ids.append(entry_id)
    last_id = _read_claim_options(session, claim, words[len(ids) :])
    if claim.forces and has_quota(session.db):
        # An id ends up pending if its entry exists, and otherwise stops being pending.
        changes = [
            int(stream.find(each) is not None) - int(each in group.pending) for each in set(ids)
        ]
        check_growth(session.db, stream, stream.growth_by_pending(sum(changes)))
    claim.run(stream, group, name, ids, len(ids))
    if last_id > group.last_id:
        group.last_id = last_id
        record_position(session, key, group)
    return claim.claimed


@pending.command(
    "XAUTOCLAIM key:trim group consumer min-idle-time:int start [COUNT count:int] [JUSTID]",
    WRITE | FAST,
    "Find entries that have been pending too long, and hand them to another consumer.",
    since="6.2",
    tips=VARIES,
)
def xautoclaim(
    session: Session,
    key: bytes,
    group_name: bytes,
    name: bytes,
    idle: bytes,
    start: bytes,
    words: list[bytes],
) -> Reply:
    value = session.db.read(key)
    claim = _Claim(session, key, to_int(idle, "ERR Invalid min-idle-time argument for XAUTOCLAIM"))
    low = to_low_bound(start)
    count = _CLAIMED_BY_DEFAULT
    options = OptionCursor(words)
    while options.more():
        if options.accept(b"JUSTID"):
            claim.ids_only = True
        elif options.accept(b"COUNT"):
            count = to_int_between(options.word(), 1, INT64_MAX // 16, "ERR COUNT must be > 0")
        else:
            raise ReplyError(SYNTAX)
    stream, group = require_group(as_stream(value), key, group_name)
    looks = count * _LOOKS_PER_CLAIM
    ids = group.pending_ids.between(low, MAX_ID, looks + 1)
    looked_at = claim.run(stream, group, name, ids[:looks], count)
    cursor = format_id(ids[looked_at] if looked_at < len(ids) else 0)
    if session.has(_LISTS_DELETED):
        return [cursor, claim.claimed, claim.dropped]
    return [cursor, claim.claimed]


@final
class _Release:
    """XNACK's arguments after the group."""

    def __init__(self, mode: bytes, words: list[bytes]) -> None:
        self.forces = False
        self._mode = keyword(mode)
        self._retry_count = _NOT_GIVEN
        if self._mode not in (b"SILENT", b"FAIL", b"FATAL"):
            raise ReplyError("ERR mode must be SILENT, FAIL, or FATAL")
        self.ids = [to_id(word) for word in self._read(OptionCursor(words))]

    def _read(self, options: OptionCursor) -> list[bytes]:
        id_words: list[bytes] = []
        while options.more():
            if options.accept(b"IDS", 1):
                error = "ERR numids must be a positive integer"
                count = to_int_between(options.word(), 1, INT64_MAX, error)
                if not options.more(count):
                    raise ReplyError("ERR number of IDs doesn't match numids")
                id_words = options.take(count)
            elif options.accept(b"FORCE"):
                self.forces = True
            elif options.accept(b"RETRYCOUNT", 1):
                self._retry_count = options.integer()
                if self._retry_count < 0:
                    raise ReplyError("ERR Invalid RETRYCOUNT value, must be >= 0")
            else:
                raise ReplyError(f"ERR Unrecognized XNACK option '{to_text(options.word())}'")
        if not id_words:
            raise ReplyError(f"{SYNTAX}, expected IDS keyword")
        return id_words

    def next_count(self, count: int) -> int:
        """SILENT takes the delivery back, FAIL lets it count, and FATAL marks the entry as bad."""
        if self._retry_count != _NOT_GIVEN:
            return self._retry_count
        if self._mode == b"FATAL":
            return INT64_MAX
        return max(count - 1, 0) if self._mode == b"SILENT" else count


@pending.command(
    "XNACK key:edit group (SILENT|FAIL|FATAL) IDS numids:int id... [RETRYCOUNT count:int] [FORCE]",
    WRITE | FAST,
    "Give pending entries back to their group, so that any consumer can claim them at once.",
    since="8.8",
)
def xnack(
    session: Session,
    key: bytes,
    group_name: bytes,
    mode: bytes,
    token: bytes,
    count: bytes,
    rest: list[bytes],
) -> int:
    db = session.db
    stream, group = require_group(as_stream(db.write(key)), key, group_name)
    # The options may come in any order, IDS among them.
    release = _Release(mode, [token, count] + rest)
    ids = [
        entry_id
        for entry_id in release.ids
        if entry_id in group.pending or (release.forces and stream.find(entry_id) is not None)
    ]
    if release.forces and has_quota(db):
        more_pending = len({entry_id for entry_id in ids if entry_id not in group.pending})
        check_growth(db, stream, stream.growth_by_pending(more_pending))
    for entry_id in ids:
        delivery = group.pending.get(entry_id)
        group.release(entry_id, release.next_count(0 if delivery is None else delivery.count))
    if ids:
        db.changed_quietly(key)
        recount_change(db, len(ids))
        wake_claimers(session, key, group)
    return len(ids)

"""Streams: XREAD and XREADGROUP, which may wait for entries."""

from typing import Final, final

from mypy_extensions import mypyc_attr

from respstore.base.errors import ReplyError
from respstore.base.releases import Since
from respstore.base.wheel import NEVER
from respstore.commands.arguments.quota import check_growth, has_quota
from respstore.commands.arguments.stream_reads import NO_CLAIM, ReadRequest, key_uses, number_bytes
from respstore.commands.arguments.streams import (
    as_stream,
    attend,
    entries_reply,
    entry_reply,
    record_deliveries,
    record_position,
    require_group,
    to_id,
)
from respstore.core.session import TOP_LEVEL, Session
from respstore.core.spec.command import Family
from respstore.core.spec.flags import BLOCKS, READ, WRITE
from respstore.core.spec.keys import KeySpec
from respstore.keyspace.key_wait import KeyWait
from respstore.keyspace.waiters import Result, next_turn
from respstore.resp.replies import NULL_ARRAY, NestedMap, Reply
from respstore.values.base import total_length
from respstore.values.stream import StreamValue
from respstore.values.stream_groups import Consumer, ConsumerGroup, count_on
from respstore.values.stream_ids import MAX_ID, format_id
from respstore.values.stream_nodes import ENTRY_HEADER_BYTES, fields_of, id_text_of

reads = Family("stream", since="5.0")

_OPTIONS: Final = (
    "[COUNT count:int] [MAXCOUNT maxcount:int] [MAXSIZE maxsize:int] [BLOCK milliseconds:int]"
)
# What `>` stands for.
_UNDELIVERED: Final = MAX_ID
_LAST_ENTRY: Final = Since("7.4 valkey-8.0")
_SORTED_PER_TURN: Final = 3000


def _read_after(session: Session, stream: StreamValue | None, word: bytes) -> int:
    if word == b"$":
        return 0 if stream is None else stream.last_id
    if word == b"+" and session.has(_LAST_ENTRY):
        return 0 if stream is None else max(stream.top_id() - 1, 0)
    if word == b">":
        raise ReplyError(
            "ERR The > ID can be specified only when calling XREADGROUP "
            "using the GROUP <group> <consumer> option."
        )
    return to_id(word)


@reads.command(
    f"XREAD {_OPTIONS} STREAMS key:read... id...",
    READ | BLOCKS,
    "Get the entries after an id from each stream, or wait for some.",
    key_specs=[KeySpec("read", 1, -1, keyword=b"STREAMS", share=2)],
    find_keys=key_uses,
)
def xread(session: Session, words: list[bytes]) -> Result:
    db = session.db
    request = ReadRequest(session, words, False)
    caps = request.caps
    found: list[Reply] = []
    resolved: list[bytes] = []
    reply_bytes = 0
    for index, key in enumerate(request.keys):
        word = request.id_words[index]
        stream = as_stream(db.read(key))
        after_id = _read_after(session, stream, word)
        if stream is not None and stream.top_id() > after_id:
            if caps is not None and caps.is_spent():
                continue
            found.append(key)
            entries = stream.between(after_id + 1, MAX_ID, request.limit(stream.length))
            if caps is not None:
                caps.begin_stream(key)
                entries = caps.admitted(entries)
                caps.end_stream()
            reply = entries_reply(session, entries)
            found.append(reply)
            # A request may name one stream many times.
            reply_bytes += len(reply.wire)
            session.check_reply_size(reply_bytes)
        elif request.blocks:
            resolved.append(format_id(after_id) if word == b"$" else word)
    if found:
        return NestedMap(found)
    if not request.blocks:
        return NULL_ARRAY
    wait = KeyWait(db, request.keys, "stream", request.timeout_ms)
    wait.args = [b"XREAD"] + words[: -len(resolved)] + resolved
    return wait


def _group_read_after(session: Session, word: bytes) -> int:
    if word == b"$" or (word == b"+" and session.has(_LAST_ENTRY)):
        sign = word.decode()
        raise ReplyError(
            f"ERR The {sign} ID is meaningless in the context of XREADGROUP: you want to read the "
            "history of this consumer by specifying a proper ID, or use the > ID to get new "
            f"messages. The {sign} ID would just return an empty result set."
        )
    return _UNDELIVERED if word == b">" else to_id(word)


@final
@mypyc_attr(acyclic=True, free_list_len=1)
class _GroupRead:
    """One stream of an XREADGROUP. All are checked before any is read."""

    def __init__(self, session: Session, request: ReadRequest, key: bytes, word: bytes) -> None:
        stream, group = require_group(
            as_stream(session.db.read(key)),
            key,
            request.group_name,
            " in XREADGROUP with GROUP option",
        )
        self.key = key
        self.reply_bytes = 0
        # Under CLAIM, how soon the next pending entry will have been idle for long enough.
        self.claimable_after_ms = NEVER
        self._session = session
        self._request = request
        self._stream: StreamValue = stream
        self._group: ConsumerGroup = group
        self._after_id = _group_read_after(session, word)

    def wants_new_entries(self) -> bool:
        return self._after_id == _UNDELIVERED

    def prepare_to_claim(self) -> bool:
        """Do a slice of the sorting that a group's first CLAIM needs. True if none is left."""
        if not self.wants_new_entries() or self._group.sort_by_idleness(_SORTED_PER_TURN):
            return True
        self._session.db.reconsider(self.key)
        return False

    def check_quota(self, reads: int) -> None:
        """For this many reads of new entries, as a request may name a stream more than once."""
        ids: list[int] = []
        limit = self._request.limit(self._stream.length) * reads
        self._stream.between(self._group.last_id + 1, MAX_ID, limit, ids)
        more_pending = len([each for each in ids if each not in self._group.pending])
        check_growth(self._session.db, self._stream, self._stream.growth_by_pending(more_pending))

    def run(self) -> Reply:
        """The entries, or None where the stream is left out of the reply."""
        request = self._request
        self._session.db.preserve(self.key)
        consumer = attend(self._session, self.key, self._group, request.consumer_name)
        if self._after_id != _UNDELIVERED:
            # As in Redis, a read of history turns CLAIM off for the streams after it too.
            request.min_idle_ms = NO_CLAIM
        idle_ids = None if request.min_idle_ms == NO_CLAIM else self._idle_ids()
        has_new = self._stream.top_id() > self._group.last_id
        if self._after_id == _UNDELIVERED and not has_new and not idle_ids:
            return None
        if request.caps is not None:
            request.caps.begin_stream(self.key)
        reply: Reply
        if self._after_id != _UNDELIVERED:
            reply = self._deliver_again(consumer)
        elif idle_ids is not None:
            reply = self._claim_and_deliver(consumer, idle_ids)
        else:
            entries, ids = self._new_entries(request.limit(self._stream.length), 0)
            reply = entries_reply(self._session, entries)
            self.reply_bytes = len(reply.wire)
            self._deliver(consumer, ids)
        if request.caps is not None:
            request.caps.end_stream()
        return reply

    def _admits(self, entry_bytes: int) -> bool:
        self.reply_bytes += entry_bytes
        return self._request.caps is None or self._request.caps.admit(entry_bytes)

    def _new_entries(self, limit: int, extra_bytes: int) -> tuple[list[bytes], list[int]]:
        ids: list[int] = []
        entries = self._stream.between(self._group.last_id + 1, MAX_ID, limit, ids)
        if self._request.caps is not None:
            entries = self._request.caps.admitted(entries, extra_bytes)
            del ids[len(entries) :]
        return entries, ids

    def _deliver(self, consumer: Consumer, ids: list[int]) -> None:
        if not ids:
            return
        group = self._group
        for entry_id in ids:
            self._stream.advance_group(group, entry_id)
        if self._request.tracks_deliveries:
            consumer.active_ms = consumer.seen_ms
            for entry_id in ids:
                group.assign(entry_id, consumer, consumer.seen_ms, 1)
            record_deliveries(self._session, self.key, group, consumer, ids)
        record_position(self._session, self.key, group)

    def _deliver_again(self, consumer: Consumer) -> list[Reply]:
        limit = self._request.limit(consumer.pending_ids.size)
        entries: list[Reply] = []
        delivered: list[int] = []
        for entry_id in consumer.pending_ids.between(self._after_id + 1, MAX_ID, limit):
            entry = self._stream.find(entry_id)
            if not self._admits(self._deleted_bytes(entry_id) if entry is None else len(entry)):
                break
            if entry is None:
                entries.append([format_id(entry_id), NULL_ARRAY])
            else:
                entries.append(entry_reply(entry))
                delivered.append(entry_id)
        if delivered:
            # The new counts are kept across a restart, yet as in Redis bring no save nearer.
            self._session.db.make_durable(self.key)
            self._redeliver(consumer, delivered)
        return entries

    def _deleted_bytes(self, entry_id: int) -> int:
        length = len(format_id(entry_id))
        null_bytes = 3 if self._session.resp3 else 5
        return ENTRY_HEADER_BYTES + number_bytes(length) + length + 2 + null_bytes

    def _redeliver(self, consumer: Consumer, ids: list[int]) -> None:
        group = self._group
        for entry_id in ids:
            count = count_on(group.pending[entry_id].count)
            group.assign(entry_id, consumer, consumer.seen_ms, count)
        record_deliveries(self._session, self.key, group, consumer, ids)

    def _idle_ms(self, entry_id: int) -> int:
        return max(self._session.db.keyspace.now_ms - self._group.pending[entry_id].time_ms, 0)

    def _idle_ids(self) -> list[int]:
        """The entries that CLAIM may take. Those that have left the stream stay pending."""
        ids: list[int] = []
        min_idle_ms = self._request.min_idle_ms
        limit = self._request.limit(len(self._group.pending))
        for entry_id in self._group.idlest_first():
            if len(ids) == limit:
                break
            if self._stream.find(entry_id) is None:
                continue
            if self._idle_ms(entry_id) < min_idle_ms:
                self.claimable_after_ms = min_idle_ms - self._idle_ms(entry_id)
                break
            ids.append(entry_id)
        return ids

    def _claim_and_deliver(self, consumer: Consumer, idle_ids: list[int]) -> list[Reply]:
        """Each entry is followed by how long it was idle and how often it had been delivered."""
        rows: list[Reply] = []
        for entry_id in idle_ids:
            entry = self._stream.find(entry_id)
            assert entry is not None
            idle_ms = self._idle_ms(entry_id)
            count = self._group.pending[entry_id].count
            if not self._admits(len(entry) + number_bytes(idle_ms) + number_bytes(count)):
                break
            rows.append([id_text_of(entry), fields_of(entry), idle_ms, count])
        claimed = idle_ids[: len(rows)]
        limit = self._request.limit(self._stream.length)
        if self._request.count:
            limit = min(limit, self._request.count - len(claimed))
        entries, new_ids = self._new_entries(limit, 2 * number_bytes(0))
        self.reply_bytes += total_length(entries)
        self._session.check_reply_size(self.reply_bytes)
        for entry in entries:
            rows.append([id_text_of(entry), fields_of(entry), 0, 0])
        if claimed:
            consumer.active_ms = consumer.seen_ms
            self._redeliver(consumer, claimed)
            self._session.db.changed_quietly(self.key)
        self._deliver(consumer, new_ids)
        return rows


def _check_quota(group_reads: list[_GroupRead]) -> None:
    by_key: dict[bytes, list[_GroupRead]] = {}
    for read in group_reads:
        if read.wants_new_entries():
            by_key.setdefault(read.key, []).append(read)
    for alike in by_key.values():
        alike[0].check_quota(len(alike))


@reads.command(
    f"XREADGROUP GROUP group consumer {_OPTIONS} [CLAIM min-idle-time:int] [NOACK] "
    "STREAMS key:read... id...",
    WRITE | BLOCKS,
    "Get a group's undelivered entries, or wait for some; or get a consumer's pending entries.",
    key_specs=[KeySpec("read", 4, -1, keyword=b"STREAMS", share=2)],
    find_keys=key_uses,
)
def xreadgroup(
    session: Session, token: bytes, group: bytes, consumer: bytes, rest: list[bytes]
) -> Result:
    # The options may come in any order, GROUP among them.
    request = ReadRequest(session, [token, group, consumer] + rest, True)
    found: list[Reply] = []
    reply_bytes = 0
    group_reads = [
        _GroupRead(session, request, key, request.id_words[index])
        for index, key in enumerate(request.keys)
    ]
    claims = request.min_idle_ms != NO_CLAIM
    if claims and session.context == TOP_LEVEL and session.output.link.has_turns():
        for read in group_reads:
            if not read.prepare_to_claim():
                return next_turn(NULL_ARRAY)
    if has_quota(session.db) and request.tracks_deliveries:
        _check_quota(group_reads)
    for read in group_reads:
        if request.caps is not None and request.caps.is_spent():
            break
        entries = read.run()
        reply_bytes += read.reply_bytes
        session.check_reply_size(reply_bytes)
        if entries is not None:
            found.append(read.key)
            found.append(entries)
    if found:
        return NestedMap(found)
    if not request.blocks:
        return NULL_ARRAY
    wait = KeyWait(session.db, request.keys, "stream", request.timeout_ms, wake_when_gone=True)
    for read in group_reads:
        wait.retry_after_ms = min(wait.retry_after_ms, read.claimable_after_ms)
    return wait

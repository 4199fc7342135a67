"""Streams: XREAD and XREADGROUP, which may wait for entries."""

from typing import Final, final

from mypy_extensions import mypyc_attr

from respstore.base.errors import SYNTAX, ReplyError
from respstore.base.numbers import to_wait_ms
from respstore.base.words import keyword
from respstore.commands.arguments.options import OptionCursor
from respstore.commands.arguments.quota import check_growth, has_quota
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
from respstore.core.session import Session
from respstore.core.spec.command import Family
from respstore.core.spec.flags import BLOCKS, READ, WRITE
from respstore.core.spec.keys import KeySpec
from respstore.keyspace.key_wait import KeyWait
from respstore.keyspace.waiters import Result
from respstore.resp.replies import NULL_ARRAY, NestedMap, Reply
from respstore.values.stream import StreamValue
from respstore.values.stream_groups import Consumer, ConsumerGroup, count_on
from respstore.values.stream_ids import MAX_ID, format_id

reads = Family("stream")

_OPTIONS: Final = "[COUNT count:int] [BLOCK milliseconds:int]"
_OPTION_WORDS: Final = {b"COUNT": 2, b"BLOCK": 2, b"GROUP": 3, b"NOACK": 1}
# What `>` stands for.
_UNDELIVERED: Final = MAX_ID


@final
@mypyc_attr(acyclic=True)
class _Request:
    def __init__(self, words: list[bytes], for_group: bool, now_ms: int) -> None:
        self.count = 0
        self.blocks = False
        self.timeout_ms = 0
        self.group_name = b""
        self.consumer_name = b""
        self.tracks_deliveries = True
        self.keys: list[bytes] = []
        self.id_words: list[bytes] = []
        self._read(words, for_group, now_ms)

    def _read(self, words: list[bytes], for_group: bool, now_ms: int) -> None:
        has_group = False
        options = OptionCursor(words)
        while not options.accept(b"STREAMS", 1):
            if options.accept(b"COUNT"):
                self.count = max(options.integer(), 0)
            elif options.accept(b"BLOCK"):
                self.blocks = True
                self.timeout_ms = to_wait_ms(options.word(), now_ms)
            elif options.accept(b"GROUP", 2):
                _check_group_option("GROUP", for_group)
                has_group = True
                self.group_name = options.word()
                self.consumer_name = options.word()
            elif options.accept(b"NOACK"):
                _check_group_option("NOACK", for_group)
                self.tracks_deliveries = False
            else:
                raise ReplyError(SYNTAX)
        self._read_streams(options.rest(), for_group)
        if for_group and not has_group:
            raise ReplyError("ERR Missing GROUP option for XREADGROUP")

    def _read_streams(self, words: list[bytes], for_group: bool) -> None:
        if len(words) % 2:
            name, ids = ("xreadgroup", " or '>'") if for_group else ("xread", ", '+', or '$'")
            raise ReplyError(
                f"ERR Unbalanced '{name}' list of streams: "
                f"for each stream key an ID{ids} must be specified."
            )
        self.keys = words[: len(words) // 2]
        self.id_words = words[len(words) // 2 :]


def _check_group_option(option: str, for_group: bool) -> None:
    if not for_group:
        raise ReplyError(
            f"ERR The {option} option is only supported by XREADGROUP. You called XREAD instead."
        )


def _key_uses(args: list[bytes]) -> list[tuple[int, str]]:
    """A group, a consumer or a key may itself be named STREAMS, so the options must be walked."""
    position = 1
    while position < len(args) and keyword(args[position]) in _OPTION_WORDS:
        position += _OPTION_WORDS[keyword(args[position])]
    left = len(args) - position - 1
    if left <= 0 or left % 2 or keyword(args[position]) != b"STREAMS":
        return []
    return [(position + 1 + index, "read") for index in range(left // 2)]


def _read_after(stream: StreamValue | None, word: bytes) -> int:
    if word == b"$":
        return 0 if stream is None else stream.last_id
    if word == b"+":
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
    find_keys=_key_uses,
)
def xread(session: Session, words: list[bytes]) -> Result:
    db = session.db
    request = _Request(words, False, db.keyspace.now_ms)
    found: list[Reply] = []
    resolved: list[bytes] = []
    reply_bytes = 0
    for index, key in enumerate(request.keys):
        word = request.id_words[index]
        stream = as_stream(db.read(key))
        after_id = _read_after(stream, word)
        if stream is not None and stream.top_id() > after_id:
            found.append(key)
            entries = stream.between(after_id + 1, MAX_ID, request.count or stream.length)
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


def _group_read_after(word: bytes) -> int:
    if word == b"$" or word == b"+":
        sign = word.decode()
        raise ReplyError(
            f"ERR The {sign} ID is meaningless in the context of XREADGROUP: you want to read the "
            "history of this consumer by specifying a proper ID, or use the > ID to get new "
            f"messages. The {sign} ID would just return an empty result set."
        )
    return _UNDELIVERED if word == b">" else to_id(word)


@final
@mypyc_attr(acyclic=True)
class _GroupRead:
    """One stream of an XREADGROUP. All are checked before any is read."""

    def __init__(self, session: Session, request: _Request, key: bytes, word: bytes) -> None:
        stream, group = require_group(
            as_stream(session.db.read(key)),
            key,
            request.group_name,
            " in XREADGROUP with GROUP option",
        )
        self.key = key
        self.reply_bytes = 0
        self._session = session
        self._request = request
        self._stream: StreamValue = stream
        self._group: ConsumerGroup = group
        self._after_id = _group_read_after(word)

    def wants_new_entries(self) -> bool:
        return self._after_id == _UNDELIVERED

    def check_quota(self, reads: int) -> None:
        """For this many reads of new entries, as a request may name a stream more than once."""
        ids: list[int] = []
        limit = self._request.count * reads or self._stream.length
        self._stream.between(self._group.last_id + 1, MAX_ID, limit, ids)
        more_pending = len([each for each in ids if each not in self._group.pending])
        check_growth(self._session.db, self._stream, self._stream.growth_by_pending(more_pending))

    def run(self) -> Reply:
        """The entries, or None where the stream is left out of the reply."""
        self._session.db.preserve(self.key)
        consumer = attend(self._session, self.key, self._group, self._request.consumer_name)
        if self._after_id != _UNDELIVERED:
            return self._deliver_again(consumer)
        return self._deliver(consumer) if self._stream.top_id() > self._group.last_id else None

    def _deliver(self, consumer: Consumer) -> Reply:
        stream = self._stream
        group = self._group
        ids: list[int] = []
        limit = self._request.count or stream.length
        reply = entries_reply(self._session, stream.between(group.last_id + 1, MAX_ID, limit, ids))
        self.reply_bytes = len(reply.wire)
        for entry_id in ids:
            stream.advance_group(group, entry_id)
        if self._request.tracks_deliveries:
            consumer.active_ms = consumer.seen_ms
            for entry_id in ids:
                group.assign(entry_id, consumer, consumer.seen_ms, 1)
            record_deliveries(self._session, self.key, group, consumer, ids)
        record_position(self._session, self.key, group)
        return reply

    def _deliver_again(self, consumer: Consumer) -> list[Reply]:
        limit = self._request.count or consumer.pending_ids.size
        entries: list[Reply] = []
        delivered: list[int] = []
        for entry_id in consumer.pending_ids.between(self._after_id + 1, MAX_ID, limit):
            entry = self._stream.find(entry_id)
            if entry is None:
                entries.append([format_id(entry_id), NULL_ARRAY])
            else:
                entries.append(entry_reply(entry))
                self.reply_bytes += len(entry)
                count = count_on(self._group.pending[entry_id].count)
                self._group.assign(entry_id, consumer, consumer.seen_ms, count)
                delivered.append(entry_id)
        if delivered:
            # The new counts are kept across a restart, yet as in Redis bring no save nearer.
            self._session.db.make_durable(self.key)
            record_deliveries(self._session, self.key, self._group, consumer, delivered)
        return entries


def _check_quota(group_reads: list[_GroupRead]) -> None:
    by_key: dict[bytes, list[_GroupRead]] = {}
    for read in group_reads:
        if read.wants_new_entries():
            by_key.setdefault(read.key, []).append(read)
    for alike in by_key.values():
        alike[0].check_quota(len(alike))


@reads.command(
    f"XREADGROUP GROUP group consumer {_OPTIONS} [NOACK] STREAMS key:read... id...",
    WRITE | BLOCKS,
    "Get a group's undelivered entries, or wait for some; or get a consumer's pending entries.",
    key_specs=[KeySpec("read", 4, -1, keyword=b"STREAMS", share=2)],
    find_keys=_key_uses,
)
def xreadgroup(
    session: Session, token: bytes, group: bytes, consumer: bytes, rest: list[bytes]
) -> Result:
    # The options may come in any order, GROUP among them.
    request = _Request([token, group, consumer] + rest, True, session.db.keyspace.now_ms)
    found: list[Reply] = []
    reply_bytes = 0
    group_reads = [
        _GroupRead(session, request, key, request.id_words[index])
        for index, key in enumerate(request.keys)
    ]
    if has_quota(session.db) and request.tracks_deliveries:
        _check_quota(group_reads)
    for read in group_reads:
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
    return KeyWait(session.db, request.keys, "stream", request.timeout_ms, wake_when_gone=True)

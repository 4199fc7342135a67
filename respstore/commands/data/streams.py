"""Streams: adding, removing and listing entries."""

from typing import Final, final

from mypy_extensions import mypyc_attr

from respstore.base.errors import NO_SUCH_KEY, SYNTAX, ReplyError, wrong_arity
from respstore.base.numbers import format_int, to_int
from respstore.commands.arguments.collections import recount_change
from respstore.commands.arguments.options import OptionCursor
from respstore.commands.arguments.quota import check_growth, has_quota
from respstore.commands.arguments.streams import (
    as_stream,
    cap_entries_read,
    entries_reply,
    to_high_bound,
    to_id,
    to_low_bound,
)
from respstore.core.session import Session
from respstore.core.spec.command import Family
from respstore.core.spec.flags import FAST, GROWS, READ, WRITE
from respstore.core.spec.tips import VARIES
from respstore.keyspace.events import STREAM
from respstore.resp.replies import NULL_ARRAY, OK, Reply
from respstore.values.stream import StreamValue, Trim
from respstore.values.stream_ids import MAX_ID, id_milliseconds, make_id

streams = Family("stream")

_TRIM: Final = "(MAXLEN|MINID) [=|~] threshold [LIMIT count:int]"
_NOT_GIVEN: Final = -1
_NODES_TRIMMED_BY_DEFAULT: Final = 100
_MOST_TRIMMED_BY_DEFAULT: Final = 1_000_000


@final
@mypyc_attr(acyclic=True)
class _Options:
    """XTRIM's options, or XADD's, which end at the id."""

    def __init__(self) -> None:
        self.creates_stream = True
        self.trims = False
        self._max_length = _NOT_GIVEN
        self._min_id = 0
        self._approximate = False
        self._limit = _NOT_GIVEN

    def read(self, cursor: OptionCursor, for_add: bool) -> None:
        while True:
            if cursor.accept(b"MAXLEN", 1):
                self._max_length = _to_size(self._read_threshold(cursor), "MAXLEN")
            elif cursor.accept(b"MINID", 1):
                self._min_id = to_id(self._read_threshold(cursor))
            elif cursor.accept(b"LIMIT", 1):
                self._limit = _to_size(cursor.word(), "LIMIT")
            elif for_add and cursor.accept(b"NOMKSTREAM"):
                self.creates_stream = False
            else:
                return

    def _read_threshold(self, cursor: OptionCursor) -> bytes:
        if self.trims:
            raise ReplyError(
                f"{SYNTAX}, MAXLEN and MINID options at the same time are not compatible"
            )
        self.trims = True
        self._approximate = cursor.accept(b"~", 1)
        if not self._approximate:
            cursor.accept(b"=", 1)
        return cursor.word()

    def check(self, session: Session, for_add: bool) -> None:
        if self._limit > 0 and not self.trims:
            raise ReplyError(
                f"{SYNTAX}, LIMIT cannot be used without specifying a trimming strategy"
            )
        if not for_add and not self.trims:
            raise ReplyError(f"{SYNTAX}, XTRIM must be called with a trimming strategy")
        if self._limit != _NOT_GIVEN and not self._approximate:
            # A Redis primary turns `~` into `=` and leaves the LIMIT in.
            if not session.db.keyspace.execution.replaying:
                raise ReplyError(f"{SYNTAX}, LIMIT cannot be used without the special ~ option")
            self._limit = _NOT_GIVEN

    def trim(self, session: Session, length: int) -> Trim:
        """For a stream of this length. Without options it removes nothing."""
        limit = max(self._limit, 0)
        if self._approximate and self._limit == _NOT_GIVEN:
            node_entries = session.instance.config.stream_node_max_entries or 100
            limit = min(_NODES_TRIMMED_BY_DEFAULT * node_entries, _MOST_TRIMMED_BY_DEFAULT)
        max_length = length if self._max_length == _NOT_GIVEN else self._max_length
        return Trim(max_length, self._min_id, self._approximate, limit)


def _to_size(word: bytes, option: str) -> int:
    size = to_int(word)
    if size < 0:
        raise ReplyError(f"ERR The {option} argument must be >= 0.")
    return size


def _next_id(last_id: int, wanted_id: int, word: bytes) -> int:
    """`wanted_id` has a sequence of zero wherever `word` leaves that open."""
    if wanted_id > last_id:
        return wanted_id
    if last_id == MAX_ID:
        raise ReplyError(
            "ERR The stream has exhausted the last possible ID, unable to add more items"
        )
    next_id = last_id + 1
    if word == b"*" or (
        word.endswith(b"-*") and id_milliseconds(next_id) == id_milliseconds(wanted_id)
    ):
        return next_id
    raise ReplyError(
        "ERR The ID specified in XADD is equal or smaller than the target stream top item"
    )


def _check_entry(
    session: Session, stream: StreamValue, entry_id: int, fields: list[bytes], trim: Trim
) -> None:
    removes_new_entry = trim.max_length == 0 or entry_id < trim.min_id
    if removes_new_entry and not 0 < trim.limit <= stream.length:
        return
    config = session.instance.config
    added_bytes = stream.growth_by_entry(
        fields, trim, config.stream_node_max_entries, config.stream_node_max_bytes
    )
    check_growth(session.db, stream, added_bytes)


@streams.command(
    f"XADD key:edit [NOMKSTREAM] [{_TRIM}] (*|id) (field value)...",
    WRITE | GROWS | FAST,
    "Append an entry, and optionally trim.",
    tips=VARIES,
)
def xadd(session: Session, key: bytes, words: list[bytes]) -> Reply:
    db = session.db
    options = _Options()
    cursor = OptionCursor(words)
    options.read(cursor, True)
    id_word = cursor.word() if cursor.more() else b"*"
    if id_word == b"*":
        wanted_id = make_id(db.keyspace.now_ms, 0)
    else:
        wanted_id = to_id(id_word[:-1] + b"0" if id_word.endswith(b"-*") else id_word)
    options.check(session, True)
    fields = cursor.rest()
    if not fields or len(fields) % 2:
        raise wrong_arity("xadd")
    if not id_word.endswith(b"*") and wanted_id == 0:
        raise ReplyError("ERR The ID specified in XADD must be greater than 0-0")
    present = as_stream(db.write(key))
    if present is None and not options.creates_stream:
        return None
    stream = StreamValue() if present is None else present
    entry_id = _next_id(stream.last_id, wanted_id, id_word)
    config = session.instance.config
    if has_quota(db):
        _check_entry(session, stream, entry_id, fields, options.trim(session, stream.length + 1))
    if present is None:
        db.add(key, stream)
    id_text = stream.append(
        entry_id, fields, config.stream_node_max_entries, config.stream_node_max_bytes
    )
    trimmed = options.trims and stream.trim(options.trim(session, stream.length)) > 0
    db.changed(key, STREAM, b"xadd")
    if trimmed:
        db.notify(key, STREAM, b"xtrim")
    if session.is_journalled():
        trim = [b"MAXLEN", format_int(stream.length)] if trimmed else []
        session.record([b"XADD", key] + trim + [id_text] + fields)
    return id_text


@streams.command(f"XTRIM key:trim {_TRIM}", WRITE, "Remove the oldest entries.", tips=VARIES)
def xtrim(session: Session, key: bytes, strategy: bytes, rest: list[bytes]) -> int:
    cursor = OptionCursor([strategy, *rest])
    options = _Options()
    options.read(cursor, False)
    cursor.finish()
    options.check(session, False)
    stream = as_stream(session.db.write(key))
    if stream is None:
        return 0
    removed = stream.trim(options.trim(session, stream.length))
    if removed:
        session.db.changed(key, STREAM, b"xtrim")
        recount_change(session.db, removed)
        session.record([b"XTRIM", key, b"MAXLEN", format_int(stream.length)])
    return removed


@streams.command("XDEL key:trim id...", WRITE | FAST, "Remove entries.")
def xdel(session: Session, key: bytes, words: list[bytes]) -> int:
    stream = as_stream(session.db.write(key))
    if stream is None:
        return 0
    removed = 0
    for entry_id in [to_id(word) for word in words]:
        if stream.delete(entry_id):
            removed += 1
    if removed:
        session.db.changed(key, STREAM, b"xdel")
        recount_change(session.db, removed)
    return removed


@streams.command("XLEN key:peek", READ | FAST, "Count the entries.")
def xlen(session: Session, key: bytes) -> int:
    stream = as_stream(session.db.read(key))
    return 0 if stream is None else stream.length


def _range(
    session: Session, key: bytes, start: bytes, end: bytes, words: list[bytes], reverse: bool
) -> Reply:
    low = to_low_bound(start)
    high = to_high_bound(end)
    count = _NOT_GIVEN
    options = OptionCursor(words)
    while options.accept(b"COUNT"):
        count = max(options.integer(), 0)
    options.finish()
    stream = as_stream(session.db.read(key))
    if stream is None:
        return []
    if count == 0:
        return NULL_ARRAY
    limit = stream.length if count == _NOT_GIVEN else count
    if reverse:
        return entries_reply(session, stream.between_reversed(low, high, limit))
    return entries_reply(session, stream.between(low, high, limit))


@streams.command("XRANGE key:read start end [COUNT count:int]", READ, "Get a range of entries.")
def xrange(session: Session, key: bytes, start: bytes, end: bytes, words: list[bytes]) -> Reply:
    return _range(session, key, start, end, words, False)


@streams.command(
    "XREVRANGE key:read end start [COUNT count:int]", READ, "Get a range of entries, newest first."
)
def xrevrange(session: Session, key: bytes, end: bytes, start: bytes, words: list[bytes]) -> Reply:
    return _range(session, key, start, end, words, True)


def _id_too_small(than: str) -> ReplyError:
    return ReplyError(f"ERR The ID specified in XSETID is smaller than {than}")


@streams.command(
    "XSETID key:edit last-id [ENTRIESADDED entries-added:int] [MAXDELETEDID max-deleted-id]",
    WRITE | GROWS | FAST,
    "Set a stream's last id and its counters.",
)
def xsetid(session: Session, key: bytes, id_word: bytes, words: list[bytes]) -> Reply:
    last_id = to_id(id_word)
    entries_added = _NOT_GIVEN
    max_deleted_id = 0
    options = OptionCursor(words)
    while options.more():
        if options.accept(b"ENTRIESADDED"):
            entries_added = options.integer()
            if entries_added < 0:
                raise ReplyError("ERR entries_added must be positive")
        elif options.accept(b"MAXDELETEDID"):
            max_deleted_id = to_id(options.word())
            if last_id < max_deleted_id:
                raise _id_too_small("the provided max_deleted_entry_id")
        else:
            raise ReplyError(SYNTAX)
    stream = as_stream(session.db.write(key))
    if stream is None:
        raise ReplyError(NO_SUCH_KEY)
    if last_id < stream.max_deleted_id:
        raise _id_too_small("current max_deleted_entry_id")
    if last_id < stream.top_id():
        raise _id_too_small("the target stream top item")
    if 0 <= entries_added < stream.length:
        raise ReplyError(
            "ERR The entries_added specified in XSETID is smaller than the target stream length"
        )
    stream.last_id = last_id
    stream.max_deleted_id = max_deleted_id or stream.max_deleted_id
    if entries_added != _NOT_GIVEN:
        stream.entries_added = entries_added
    session.db.changed_quietly(key)
    session.db.notify(key, STREAM, b"xsetid")
    cap_entries_read(session, b"XSETID", key, stream, stream.groups_by_name())
    return OK

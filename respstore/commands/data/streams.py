"""Streams: adding, removing and listing entries."""

from typing import Final, final

from mypy_extensions import mypyc_attr

from respstore.base.errors import SYNTAX, ReplyError, wrong_arity
from respstore.base.numbers import format_int
from respstore.base.releases import Since
from respstore.commands.arguments.collections import recount_change
from respstore.commands.arguments.options import OptionCursor
from respstore.commands.arguments.quota import check_growth, has_quota
from respstore.commands.arguments.stream_idempotence import (
    IDEMPOTENCE,
    Message,
    accept_message,
    automatic_name,
)
from respstore.commands.arguments.stream_trimming import POLICY_USAGE, TRIM_USAGE, Trimming
from respstore.commands.arguments.streams import (
    as_stream,
    cap_entries_read,
    entries_reply,
    existing_stream,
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
from respstore.values.stream import StreamValue
from respstore.values.stream_ids import MAX_ID, format_id, id_milliseconds, make_id

streams = Family("stream", since="5.0")

_NOT_GIVEN: Final = -1
_PARTIAL_IDS: Final = Since("7.0")


@final
@mypyc_attr(acyclic=True, free_list_len=1)
class _AddOptions:
    """XADD's options, which end at the id."""

    def __init__(self) -> None:
        self.creates_stream = True
        self.message: Message | None = None

    def read(self, session: Session, words: list[bytes], trimming: Trimming) -> OptionCursor:
        cursor = OptionCursor(words)
        while cursor.more() and not _looks_like_id(words[cursor.position]):
            if trimming.accept(session, cursor):
                continue
            if cursor.accept(b"NOMKSTREAM"):
                self.creates_stream = False
                continue
            if not session.has(IDEMPOTENCE):
                break
            message = accept_message(cursor, self.message is not None)
            if message is None:
                break
            self.message = message
        return cursor


def _looks_like_id(word: bytes) -> bool:
    """Options begin with a letter, so most requests need not try each in turn."""
    return len(word) > 0 and word[0] <= ord("9")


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


def _repeated_entry(
    session: Session, stream: StreamValue, message: Message, id_word: bytes, wanted_id: int
) -> int | None:
    """The id of the entry that an idempotent XADD repeats, if it repeats one."""
    earlier_id = message.earlier_entry(session, stream)
    if not session.db.keyspace.execution.replaying:
        return earlier_id
    # The writer of an effect has decided by its own clock. It gives a new entry a new id.
    if id_word == b"*":
        return earlier_id or stream.last_id
    return wanted_id if wanted_id <= stream.last_id else None


@streams.command(
    f"XADD key:edit [NOMKSTREAM] {POLICY_USAGE} [IDMPAUTO pid|IDMP pid iid] [{TRIM_USAGE}] "
    "(*|id) (field value)...",
    WRITE | GROWS | FAST,
    "Append an entry, and optionally trim.",
    tips=VARIES,
)
def xadd(session: Session, key: bytes, words: list[bytes]) -> Reply:
    db = session.db
    options = _AddOptions()
    trimming = Trimming()
    cursor = options.read(session, words, trimming)
    message = options.message
    id_word = cursor.word() if cursor.more() else b"*"
    if id_word == b"*":
        wanted_id = make_id(db.keyspace.now_ms, 0)
    else:
        is_partial = id_word.endswith(b"-*") and session.has(_PARTIAL_IDS)
        wanted_id = to_id(id_word[:-1] + b"0" if is_partial else id_word)
        if message is not None and not db.keyspace.execution.replaying:
            raise ReplyError(f"{SYNTAX}, IDMP/IDMPAUTO can be used only with auto-generated IDs")
    trimming.check(session, False)
    fields = cursor.rest()
    if not fields or len(fields) % 2:
        raise wrong_arity("xadd")
    if not id_word.endswith(b"*") and wanted_id == 0:
        raise ReplyError("ERR The ID specified in XADD must be greater than 0-0")
    present = as_stream(db.write(key))
    if present is None and not options.creates_stream:
        return None
    stream = StreamValue() if present is None else present
    if message is not None:
        message.name = message.name or automatic_name(fields)
        repeated_id = _repeated_entry(session, stream, message, id_word, wanted_id)
        if repeated_id is not None:
            message.count_duplicate(session, key, stream, repeated_id)
            return format_id(repeated_id)
    entry_id = _next_id(stream.last_id, wanted_id, id_word)
    config = session.instance.config
    if has_quota(db):
        check_growth(db, stream, trimming.growth_by_entry(session, stream, entry_id, fields))
    if present is None:
        db.add(key, stream)
    id_text = stream.append(
        entry_id, fields, config.stream_node_max_entries, config.stream_node_max_bytes
    )
    if message is None and trimming.ignores_groups():
        # The usual request is journalled as one effect.
        trimmed = trimming.is_wanted and stream.trim(trimming.bounds(session, stream.length)) > 0
        if session.is_journalled():
            trim = [b"MAXLEN", format_int(stream.length)] if trimmed else []
            session.record([b"XADD", key] + trim + [id_text] + fields)
    else:
        session.record([b"XADD", key, id_text] + fields)
        if message is not None:
            message.remember(session, key, stream, entry_id)
        trimmed = trimming.is_wanted and trimming.run(session, key, stream) > 0
    db.changed(key, STREAM, b"xadd")
    if trimmed:
        db.notify(key, STREAM, b"xtrim")
    return id_text


@streams.command(
    f"XTRIM key:trim {TRIM_USAGE} {POLICY_USAGE}", WRITE, "Remove the oldest entries.", tips=VARIES
)
def xtrim(session: Session, key: bytes, strategy: bytes, rest: list[bytes]) -> int:
    cursor = OptionCursor([strategy, *rest])
    trimming = Trimming()
    while cursor.more():
        if not trimming.accept(session, cursor):
            raise ReplyError(SYNTAX)
    trimming.check(session, True)
    stream = as_stream(session.db.write(key))
    if stream is None:
        return 0
    removed = trimming.run(session, key, stream)
    if removed:
        session.db.changed(key, STREAM, b"xtrim")
        recount_change(session.db, removed)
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
    extras_since="7.0",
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
    stream = existing_stream(session.db.write(key))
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

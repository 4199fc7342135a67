"""Streams: the commands that manage what idempotent XADD remembers."""

from respstore.base.errors import SYNTAX, ReplyError
from respstore.commands.arguments.options import OptionCursor
from respstore.commands.arguments.stream_idempotence import Message, idempotence_of, record_limits
from respstore.commands.arguments.streams import existing_stream, to_id
from respstore.core.session import Session
from respstore.core.spec.command import Family
from respstore.core.spec.flags import FAST, GROWS, WRITE
from respstore.resp.replies import OK, Reply
from respstore.values.stream_idempotence import MOST_RECORDS, MOST_SECONDS, Idempotence

idempotent = Family("stream")


def _read_limit(options: OptionCursor, name: str, earlier: int, most: int, unit: str) -> int:
    if earlier:
        raise ReplyError(f"ERR {name} specified multiple times")
    limit = options.integer()
    if not 1 <= limit <= most:
        raise ReplyError(f"ERR {name} must be between 1 and {most} {unit}")
    return limit


@idempotent.command(
    "XCFGSET key:edit [IDMP-DURATION duration:int] [IDMP-MAXSIZE maxsize:int]",
    WRITE | FAST,
    "Set how long a stream remembers idempotent ids, and how many for each producer.",
    since="8.6",
)
def xcfgset(session: Session, key: bytes, words: list[bytes]) -> Reply:
    stream = existing_stream(session.db.write(key))
    seconds = records = 0
    options = OptionCursor(words)
    while options.more():
        if options.accept(b"IDMP-DURATION", 1):
            seconds = _read_limit(options, "IDMP-DURATION", seconds, MOST_SECONDS, "seconds")
        elif options.accept(b"IDMP-MAXSIZE", 1):
            records = _read_limit(options, "IDMP-MAXSIZE", records, MOST_RECORDS, "entries")
        else:
            raise ReplyError(SYNTAX)
    if not words:
        raise ReplyError("ERR At least one parameter must be specified")
    old = idempotence_of(session, stream)
    new = Idempotence(seconds or old.seconds, records or old.max_records)
    if old is stream.idempotence and (new.seconds, new.max_records) == (
        old.seconds,
        old.max_records,
    ):
        return OK
    # A change of either limit forgets every id, and keeps the counts.
    new.added = old.added
    new.duplicates = old.duplicates
    stream.idempotence = new
    session.db.changed_quietly(key)
    record_limits(session, key, new)
    return OK


@idempotent.command(
    "XIDMPRECORD key:edit pid iid id",
    WRITE | GROWS | FAST,
    "Remember that a producer's idempotent id made an entry.",
    since="8.6",
)
def xidmprecord(session: Session, key: bytes, producer: bytes, name: bytes, word: bytes) -> Reply:
    entry_id = to_id(word)
    if not producer:
        raise ReplyError("ERR producer ID must be non-empty")
    if not name:
        raise ReplyError("ERR idempotent ID must be non-empty")
    stream = existing_stream(session.db.write(key))
    if stream.find(entry_id) is None:
        raise ReplyError("ERR No such message in stream")
    message = Message(producer, name)
    earlier_id = message.earlier_entry(session, stream)
    if earlier_id == entry_id:
        return OK
    # In a replay, the earlier record had expired by the clock of the server that wrote the effect.
    if earlier_id is not None and not session.db.keyspace.execution.replaying:
        raise ReplyError("ERR IID already exists for this producer with a different stream ID")
    message.remember(session, key, stream, entry_id)
    session.db.changed_quietly(key)
    return OK

"""OS.BROWSE, with which a tool lists keys and leaves no trace.

TYPE, PTTL and GET would each count as a hit, wait for the key's lock and use up the store's rate
limit, and GET would renew a rolling TTL. Looking at a store would then change what is seen.
"""

from typing import Final

from respstore.base.errors import SYNTAX, ReplyError
from respstore.base.numbers import to_cursor
from respstore.commands.arguments.objectstore import open_store, read_options
from respstore.commands.arguments.scan import ScanOptions, scan_reply
from respstore.core.session import Session
from respstore.core.spec.command import Family
from respstore.core.spec.flags import MANAGES_STORE, READ
from respstore.core.spec.tips import VARIES
from respstore.keyspace.partition import NO_DEADLINE, Partition
from respstore.resp.replies import Reply
from respstore.values.base import Value, payload_bytes
from respstore.values.types.registry import type_name

store_browsing = Family("objectstore")

_SWITCHES: Final = [b"WATERMARKS"]
_SCAN_OPTIONS: Final = [b"MATCH", b"COUNT", b"TYPE"]
_VALUED: Final = [*_SCAN_OPTIONS, b"KEY"]

# A page ends at any of these, which keeps it to a few milliseconds.
_MOST_KEYS_TRIED: Final = 1000
_MOST_ROWS: Final = 100
_MOST_KEY_BYTES: Final = 1 << 18
_KEYS_PER_STEP: Final = 20
_PREVIEW_BYTES: Final = 128


@store_browsing.command(
    "OS.BROWSE store:store cursor:int [MATCH pattern:pattern] [COUNT count:int] [TYPE type] "
    "[WATERMARKS] [KEY name]",
    READ | MANAGES_STORE,
    "Describe the next page of a store's keys, without counting as a use of them.",
    tips=VARIES,
)
def browse(session: Session, name: bytes, cursor_word: bytes, words: list[bytes]) -> Reply:
    options = read_options(words, _SWITCHES, _VALUED)
    if options.has(b"TOKEN"):
        raise ReplyError(SYNTAX)
    wanted = ScanOptions(session, options.words_of(_SCAN_OPTIONS), b"TYPE")
    only_marks = options.has(b"WATERMARKS")
    cursor = to_cursor(cursor_word)
    db = open_store(session, name, options)
    db.keyspace.durability.saw_everything()
    notes = db.data.notes
    key = options.get(b"KEY")
    if key is not None:
        return scan_reply(0, _rows(session, db, _matching(db, [key], wanted, only_marks)))
    if only_marks and not cursor and (not notes.mark_count or len(notes.by_key) <= _MOST_ROWS):
        # A few watermarks among a million keys are found without a scan.
        marks = list(notes.by_key) if notes.mark_count else []
        return scan_reply(0, _rows(session, db, _matching(db, marks, wanted, True)))
    found: list[bytes] = []
    key_bytes = 0
    untried = min(wanted.count, _MOST_KEYS_TRIED)
    while untried and len(found) < _MOST_ROWS and key_bytes < _MOST_KEY_BYTES:
        step = min(untried, _KEYS_PER_STEP)
        untried -= step
        cursor, keys = db.scan(cursor, step)
        keys.reverse()
        found += _matching(db, keys, wanted, only_marks)
        key_bytes += sum([len(each) for each in keys])
        if not cursor:
            break
    return scan_reply(cursor, _rows(session, db, found))


def _matching(
    db: Partition, keys: list[bytes], wanted: ScanOptions, only_marks: bool
) -> list[bytes]:
    if only_marks:
        keys = [key for key in keys if db.data.notes.is_mark(key)]
    keys = [key for key in wanted.select(keys) if db.find(key) is not None]
    if wanted.type_name is None:
        return keys
    return [key for key in keys if type_name(db.data[key]).lower().encode() == wanted.type_name]


def _rows(session: Session, db: Partition, keys: list[bytes]) -> list[Reply]:
    permissions = session.instance.permissions
    return [_row(db, key) for key in keys if permissions.may_read(session, db.name, key)]


def _row(db: Partition, key: bytes) -> Reply:
    value = db.data[key]
    deadline_ms = db.deadline_ms(key)
    row: list[Reply] = [
        key,
        type_name(value).encode(),
        value.size() if isinstance(value, Value) else None,
        payload_bytes(value),
        None if deadline_ms == NO_DEADLINE else deadline_ms,
        int(db.data.notes.is_mark(key)),
        int(db.store_lock is not None or key in db.locks),
        bytes(value[:_PREVIEW_BYTES]) if isinstance(value, (bytes, bytearray)) else None,
    ]
    return row

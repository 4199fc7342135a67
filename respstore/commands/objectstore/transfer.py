"""The commands behind `respstore export` and `respstore import`."""

from typing import Final

from respstore.base.errors import SYNTAX, ReplyError
from respstore.base.numbers import format_int, to_int
from respstore.commands.arguments.objectstore import Options, open_store, read_options
from respstore.commands.arguments.quota import check_replacement
from respstore.core.session import NO_WORDS, Session
from respstore.core.spec.command import Family
from respstore.core.spec.flags import (
    FENCED,
    GROWS,
    MANAGES_STORE,
    NO_SCRIPT,
    READ,
    WHOLE_STORE,
    WRITE,
)
from respstore.core.spec.tips import VARIES
from respstore.core.store_definitions import PRIVATE, find_defined, policy_of
from respstore.formats.rdb.dump import dump_value, load_value
from respstore.keyspace.events import GENERIC
from respstore.keyspace.frozen_table import Entry
from respstore.keyspace.keyspace import Keyspace
from respstore.keyspace.notes import MARK, label_in, label_note, request_note
from respstore.keyspace.partition import NO_DEADLINE, Partition
from respstore.keyspace.policy import Policy
from respstore.resp.replies import Reply
from respstore.services.objectstore.exports import Exports
from respstore.values.base import Value, payload_bytes
from respstore.values.types.registry import type_name

store_transfer = Family("objectstore")
store_transfer.services.append(Exports)

# A page ends at either of these, which keeps it to a few milliseconds.
_MOST_PAGE_ENTRIES: Final = 500
_MOST_PAGE_BYTES: Final = 1 << 16

_DUMP: Final = [b"DUMP"]
_IMPORT_SWITCHES: Final = [b"DUMP", b"NOTTL", b"WATERMARK"]
_IMPORT_VALUED: Final = [b"PXAT", b"STOREPXAT", b"ID", b"LABEL"]
_TTL_OPTIONS: Final = [b"PXAT", b"STOREPXAT", b"NOTTL"]
_NOTE_OPTIONS: Final = [b"WATERMARK", b"ID", b"LABEL"]


@store_transfer.command(
    "OS.EXPORT store:store cursor:int",
    READ | WHOLE_STORE | NO_SCRIPT | MANAGES_STORE,
    "Read the next page of a store as it was at one instant, oldest write first.",
    categories="dangerous",
    tips=VARIES,
)
def export_page(session: Session, name: bytes, cursor: bytes) -> Reply:
    keyspace = session.db.keyspace
    exports = session.instance.service(Exports)
    number = to_int(cursor)
    definition: list[Reply] = []
    if number:
        export = exports.find(session, name, number)
        if export is None:
            raise ReplyError("ERR this connection has no export at this cursor")
    else:
        db = _store_or_alias(keyspace, name)
        keyspace.durability.saw_everything()
        export = exports.begin(session, db, name)
        policy = policy_of(db)
        is_found_by_alias = db.store is not None and db.store.private and policy.alias is not None
        definition = [PRIVATE if is_found_by_alias else db.name, *policy.words()]
    unread = export.entries.unread
    page: list[Reply] = []
    page_bytes = 0
    for _ in range(min(unread, _MOST_PAGE_ENTRIES)):
        entry = export.entries.read()
        if entry.deadline_ms == NO_DEADLINE or entry.deadline_ms > keyspace.now_ms:
            data = _data_of(entry.value)
            page.append(_describe(entry, data))
            page_bytes += len(entry.key) + len(data)
            if page_bytes >= _MOST_PAGE_BYTES:
                break
    return [format_int(exports.next_cursor(session, export)), unread, definition, page]


def _store_or_alias(keyspace: Keyspace, name: bytes) -> Partition:
    """OS.LIST shows a private store by its alias, so that is the name which an operator has."""
    db = keyspace.find_store(name)
    if db is None and name:
        db = find_defined(keyspace, PRIVATE, Policy([b"alias", name]))
    return keyspace.store(name) if db is None else db


def _data_of(value: object) -> bytes:
    if isinstance(value, Value):
        return dump_value(value)
    assert isinstance(value, (bytes, bytearray))
    return bytes(value)


def _describe(entry: Entry, data: bytes) -> list[bytes]:
    """The entry's type, and then the arguments with which OS.IMPORT makes it again."""
    words = [type_name(entry.value).encode(), entry.key, data]
    if isinstance(entry.value, Value):
        words.append(b"DUMP")
    if entry.deadline_ms == NO_DEADLINE:
        words.append(b"NOTTL")
    else:
        words += [b"STOREPXAT" if entry.inherited else b"PXAT", format_int(entry.deadline_ms)]
    if entry.note == MARK:
        words.append(b"WATERMARK")
    elif (label := label_in(entry.note)) is not None:
        words += [b"LABEL", label] if label else []
    elif entry.note is not None:
        words += [b"ID", entry.note.removeprefix(request_note(b""))]
    return words


@store_transfer.command(
    "OS.CHECKVALUE value [DUMP]",
    0,
    "Give the type and the size of a value that OS.IMPORT would take, and store nothing.",
    categories="dangerous",
)
def check_value(session: Session, data: bytes, words: list[bytes]) -> Reply:
    value = _value_of(session, data, read_options(words, _DUMP, NO_WORDS))
    return [type_name(value).encode(), payload_bytes(value)]


def _value_of(session: Session, data: bytes, options: Options) -> object:
    return load_value(data, session.db.keyspace.max_string_bytes) if options.has(b"DUMP") else data


@store_transfer.command(
    "OS.IMPORT store:store key:overwrite value [DUMP] [PXAT unix-time-milliseconds:time|"
    "STOREPXAT unix-time-milliseconds:time|NOTTL] [WATERMARK|ID request-id|LABEL label] "
    "[TOKEN token]",
    WRITE | GROWS | FENCED | MANAGES_STORE,
    "Write an entry as OS.EXPORT described it. Replies 0, and does nothing, if it has expired.",
    categories="dangerous",
)
def import_entry(session: Session, name: bytes, key: bytes, data: bytes, words: list[bytes]) -> int:
    options = read_options(words, _IMPORT_SWITCHES, _IMPORT_VALUED)
    ttl_option = options.one_of(_TTL_OPTIONS)
    deadline_ms = _deadline_in(options, ttl_option)
    note = _note_in(options)
    if note == MARK and ttl_option == b"STOREPXAT":
        raise ReplyError(SYNTAX)
    db = open_store(session, name, options)
    store = db.store
    if store is not None:
        store.check_key(key)
    value = _value_of(session, data, options)
    if deadline_ms != NO_DEADLINE and db.is_past(deadline_ms):
        return 0
    check_replacement(db, key, value)

    # A note lasts as long as its key, so only a removal gets rid of one.
    if note is None and db.data.notes.get(key) is not None and db.delete(key):
        db.record([b"DEL", key])
    # A numbered database has no TTL to give, so there the deadline becomes the entry's own.
    own_deadline_ms = deadline_ms if store is None or ttl_option == b"PXAT" else NO_DEADLINE
    db.put(key, value, own_deadline_ms)
    db.changed(key, GENERIC, b"restore")
    db.record_instead(_effect(key, data, options.has(b"DUMP"), own_deadline_ms))
    if note is not None:
        db.set_note(key, note)
    if store is not None and ttl_option is not None and ttl_option != b"PXAT":
        store.take_over_deadline(key, max(deadline_ms, 0))
    return 1


def _deadline_in(options: Options, ttl_option: bytes | None) -> int:
    if ttl_option is None or ttl_option == b"NOTTL":
        return NO_DEADLINE
    deadline_ms = to_int(options.get(ttl_option) or b"")
    if deadline_ms <= 0:
        raise ReplyError("ERR invalid expire time in 'os.import' command")
    return deadline_ms


def _note_in(options: Options) -> bytes | None:
    if options.one_of(_NOTE_OPTIONS) == b"WATERMARK":
        return MARK
    if label := options.label():
        return label_note(label)
    request_id = options.request_id()
    return None if request_id is None else request_note(request_id)


def _effect(key: bytes, data: bytes, is_dump: bool, deadline_ms: int) -> list[bytes]:
    if is_dump:
        return [b"RESTORE", key, format_int(max(deadline_ms, 0)), data, b"REPLACE", b"ABSTTL"]
    effect = [b"SET", key, data]
    return effect if deadline_ms == NO_DEADLINE else [*effect, b"PXAT", format_int(deadline_ms)]

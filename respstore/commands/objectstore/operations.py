"""The object-store operations. The lock gate has already let each one through."""

from typing import Final

from respstore.base.errors import SYNTAX, ReplyError
from respstore.commands.arguments.objectstore import (
    Options,
    check_key,
    not_found,
    open_store,
    read_options,
)
from respstore.commands.arguments.strings import as_string, set_string
from respstore.core.hooks import Target
from respstore.core.requests import whole_partition
from respstore.core.session import NO_WORDS, Session
from respstore.core.spec.command import Family
from respstore.core.spec.flags import FAST, FENCED, GROWS, READ, WHOLE_STORE, WRITE
from respstore.keyspace.named import shown, store_error
from respstore.keyspace.notes import label_note, request_note
from respstore.keyspace.partition import Partition
from respstore.resp.replies import FALSE, OK, TRUE, MapReply, Reply
from respstore.values.base import Value

objectstore = Family("objectstore")

_STORE_SWITCHES: Final = [b"FAILIFPRESENT", b"NULL", b"SKIPNULL", b"KEEPTTL"]
_STORE_OPTIONS: Final = [b"PX", b"ID", b"IFEQ", b"IFLABEL", b"LABEL"]
_CONDITIONS: Final = [b"IFEQ", b"IFLABEL"]
_RETRIEVE_SWITCHES: Final = [b"ORNIL", b"WITHLABEL"]
_DEFAULT: Final = [b"DEFAULT"]


@objectstore.command(
    "OS.STORE store:store key:overwrite "
    "[value [FAILIFPRESENT [ID request-id]|IFEQ old-value [IFLABEL old-label]] [NULL] [SKIPNULL] "
    "[LABEL label] [PX milliseconds:int|KEEPTTL] [TOKEN token]]",
    WRITE | GROWS | FAST | FENCED,
    "Store a value in an object store.",
)
def store(session: Session, name: bytes, key: bytes, words: list[bytes]) -> Reply:
    options = read_options(
        words[1:] if len(words) > 1 else NO_WORDS, _STORE_SWITCHES, _STORE_OPTIONS
    )
    deadline_ms = options.deadline_ms(session, "os.store")
    request_id = options.request_id()
    old_value = options.get(b"IFEQ")
    label = options.label()
    must_be_new = options.has(b"FAILIFPRESENT")
    keeps_ttl = options.has(b"KEEPTTL")
    if (old_value if must_be_new else request_id) is not None or (keeps_ttl and options.has(b"PX")):
        raise ReplyError(SYNTAX)
    if label is not None and request_id is not None:
        raise ReplyError(SYNTAX)
    db = open_store(session, name, options)
    if not words or options.has(b"NULL"):
        if options.has(b"SKIPNULL"):
            return None
        raise store_error("NULL_VALUE", db.name, "takes no null value")
    check_key(db, key)
    if must_be_new and db.find(key) is not None:
        if request_id is not None and db.data.notes.get(key) == request_note(request_id):
            return OK
        raise store_error("KEY_ALREADY_EXISTS", db.name, f"already has key '{shown(key)}'")
    _check_conditions(db, key, options)
    if label and db.find(key) is not None and db.data.notes.is_mark(key):
        raise ReplyError("ERR a watermark cannot have a label")
    if keeps_ttl and db.find(key) is not None:
        deadline_ms = db.own_deadline_ms(key)
    set_string(session, db, key, words[0], deadline_ms)
    if request_id is not None:
        db.set_note(key, request_note(request_id))
    elif label is not None and label != db.data.notes.label(key):
        db.set_note(key, label_note(label))
    return OK


def _check_conditions(db: Partition, key: bytes, options: Options) -> None:
    old_value = options.get(b"IFEQ")
    old_label = options.get(b"IFLABEL")
    if old_value is None:
        if old_label is not None:
            raise ReplyError(SYNTAX)
    elif as_string(db.find(key)) != old_value:
        raise store_error("CONFLICT", db.name, f"has another value, or none, at '{shown(key)}'")
    elif old_label is not None and db.data.notes.label(key) != old_label:
        raise store_error("CONFLICT", db.name, f"has another label at '{shown(key)}'")


@objectstore.command(
    "OS.RETRIEVE store:store key:read [DEFAULT value|ORNIL] [WITHLABEL] [TOKEN token]",
    READ | FAST | FENCED,
    "Read a value from an object store.",
)
def retrieve(session: Session, name: bytes, key: bytes, words: list[bytes]) -> Reply:
    options = read_options(words, _RETRIEVE_SWITCHES, _DEFAULT)
    if options.has(b"DEFAULT") and options.has(b"ORNIL"):
        raise ReplyError(SYNTAX)
    db = open_store(session, name, options)
    check_key(db, key)
    value = as_string(db.read(key))
    if value is not None:
        if options.has(b"WITHLABEL"):
            return [value, db.data.notes.label(key)]
        return value
    if options.has(b"DEFAULT") or options.has(b"ORNIL"):
        return options.get(b"DEFAULT")
    return not_found(db, key)


@objectstore.command(
    "OS.CONTAINS store:store key:peek [TOKEN token]",
    READ | FAST | FENCED,
    "Say whether an object store has a key.",
)
def contains(session: Session, name: bytes, key: bytes, words: list[bytes]) -> Reply:
    db = open_store(session, name, read_options(words, NO_WORDS, NO_WORDS))
    check_key(db, key)
    return FALSE if db.peek(key) is None else TRUE


@objectstore.command(
    "OS.REMOVE store:store key:remove [IFEQ old-value [IFLABEL old-label]] [TOKEN token]",
    WRITE | FAST | FENCED,
    "Remove a key from an object store.",
)
def remove(session: Session, name: bytes, key: bytes, words: list[bytes]) -> Reply:
    options = read_options(words, NO_WORDS, _CONDITIONS)
    db = open_store(session, name, options)
    check_key(db, key)
    _check_conditions(db, key, options)
    if not db.delete(key):
        return not_found(db, key)
    db.record_instead([b"DEL", key])
    return OK


def _clear_reaches(db: Partition, args: list[bytes]) -> list[Target]:
    for position in range(2, len(args) - 1, 2):
        if args[position].upper() == b"PREFIX":
            prefix = args[position + 1]
            # The prefix itself stands for the keys that only a store lock covers.
            return [(db, key) for key in [prefix, *db.locks] if key.startswith(prefix)]
    return whole_partition(db, args)


@objectstore.command(
    "OS.CLEAR store:store [PREFIX prefix] [TOKEN token]",
    WRITE | FENCED | WHOLE_STORE,
    "Empty an object store, or remove its keys that start with a prefix.",
    reaches=_clear_reaches,
)
def clear(session: Session, name: bytes, words: list[bytes]) -> Reply:
    options = read_options(words, NO_WORDS, [b"PREFIX"])
    db = open_store(session, name, options)
    prefix = options.get(b"PREFIX")
    if prefix is None:
        db.clear(True)
        db.record_instead([b"FLUSHDB", b"ASYNC"])
        return OK
    for key in db.live_keys(prefix) + list(db.fills):
        if key.startswith(prefix) and db.delete(key):
            db.record_instead([b"DEL", key])
    return OK


@objectstore.command(
    "OS.RETRIEVEALL store:store [TOKEN token]",
    READ | FENCED | WHOLE_STORE,
    "Read every string entry of an object store.",
)
def retrieve_all(session: Session, name: bytes, words: list[bytes]) -> Reply:
    db = open_store(session, name, read_options(words, NO_WORDS, NO_WORDS))
    flat: list[Reply] = []
    for key in db.live_keys():
        if not isinstance(db.data[key], Value):
            flat.append(key)
            flat.append(as_string(db.read(key)))
    return MapReply(flat)


@objectstore.command(
    "OS.RETRIEVEALLKEYS store:store [TOKEN token]",
    READ | FENCED | WHOLE_STORE,
    "List the keys of an object store.",
)
def retrieve_all_keys(session: Session, name: bytes, words: list[bytes]) -> Reply:
    db = open_store(session, name, read_options(words, NO_WORDS, NO_WORDS))
    keys = db.live_keys()
    if db.store is not None:
        for key in keys:
            db.store.was_read(key)
    return keys

"""Object-store commands for many entries at once, and for an entry's TTL."""

import os
from typing import Final

from respstore.base.errors import MORE_KEYS_THAN_WORDS, ReplyError
from respstore.base.numbers import parse_int, to_int
from respstore.commands.arguments.objectstore import check_key, not_found, open_store, read_options
from respstore.commands.arguments.scan import ScanOptions, scan_reply
from respstore.commands.arguments.strings import as_string, set_string
from respstore.core.session import NO_WORDS, Session
from respstore.core.spec.command import Family
from respstore.core.spec.flags import FAST, FENCED, GROWS, READ, SCANS_STORE, WHOLE_STORE, WRITE
from respstore.keyspace.events import GENERIC
from respstore.keyspace.partition import NO_DEADLINE, Partition
from respstore.keyspace.ttl_changes import expire_at
from respstore.resp.replies import OK, Reply
from respstore.values.base import Value

store_entries = Family("objectstore")

_PX: Final = [b"PX"]
_SCAN_SWITCHES: Final = [b"NOVALUES", b"WITHLABELS"]
_SCAN_OPTIONS: Final = [b"MATCH", b"COUNT"]

# A page ends at either of these, whatever COUNT asks for.
_MOST_PAGE_KEYS: Final = 10_000
_MOST_PAGE_BYTES: Final = 1 << 20
# A cursor is a table's stamp above a row. With 20 bits of stamp, it is exact in JavaScript.
_ROW_BITS: Final = 32
_STAMPS: Final = 1 << 20


@store_entries.command(
    "OS.SCAN store:store cursor:int [MATCH pattern:pattern] [COUNT count:int] "
    "[NOVALUES|WITHLABELS] [TOKEN token]",
    READ | FENCED | WHOLE_STORE | SCANS_STORE,
    "Read the next page of an object store's entries.",
    tips="nondeterministic_output",
)
def scan(session: Session, name: bytes, cursor: bytes, words: list[bytes]) -> Reply:
    options = read_options(words, _SCAN_SWITCHES, _SCAN_OPTIONS)
    wanted = ScanOptions(session, options.words_of(_SCAN_OPTIONS))
    with_labels = options.one_of(_SCAN_SWITCHES) == b"WITHLABELS"
    with_values = not options.has(b"NOVALUES")
    db = open_store(session, name, options)
    row = _row_of_cursor(db, cursor)
    # It is filled from the last row down, and turned round at the end.
    page: list[Reply] = []
    page_bytes = 0
    for _ in range(min(wanted.count, _MOST_PAGE_KEYS)):
        row, keys = db.scan(row, 1)
        for key in wanted.select(keys):
            if not with_values:
                if db.store is not None:
                    db.store.was_read(key)
            elif isinstance(db.data[key], Value):
                continue
            else:
                value = as_string(db.read(key)) or b""
                if with_labels:
                    label = db.data.notes.label(key)
                    page.append(label)
                    page_bytes += len(label)
                page.append(value)
                page_bytes += len(value)
            page.append(key)
            page_bytes += len(key)
        if not row or page_bytes >= _MOST_PAGE_BYTES:
            break
    page.reverse()
    return scan_reply(db.data.scan_stamp << _ROW_BITS | row if row else 0, page)


def _row_of_cursor(db: Partition, cursor: bytes) -> int:
    """Where a scan goes on, with 0 for the start.

    After a restart or a failover the keys lie in other rows, and going on would miss some. So a
    cursor from another table starts the scan again.
    """
    number = parse_int(cursor)
    if number is None or number < 0:
        raise ReplyError("ERR invalid cursor")
    table = db.data
    if not table.scan_stamp:
        table.scan_stamp = 1 + int.from_bytes(os.urandom(4), "little") % (_STAMPS - 1)
    return number & (1 << _ROW_BITS) - 1 if number >> _ROW_BITS == table.scan_stamp else 0


@store_entries.command(
    "OS.TTL store:store key:read [TOKEN token]",
    READ | FAST | FENCED,
    "Give the milliseconds that an entry has left, or -1 if it does not expire.",
    tips="nondeterministic_output",
)
def ttl(session: Session, name: bytes, key: bytes, words: list[bytes]) -> Reply:
    db = open_store(session, name, read_options(words, NO_WORDS, NO_WORDS))
    check_key(db, key)
    if db.peek(key) is None:
        return not_found(db, key)
    deadline_ms = db.deadline_ms(key)
    return -1 if deadline_ms == NO_DEADLINE else deadline_ms - db.keyspace.now_ms


@store_entries.command(
    "OS.TOUCH store:store key:edit [PX milliseconds:int] [TOKEN token]",
    WRITE | FAST | FENCED,
    "Restart the store's TTL for an entry, or give the entry its own.",
)
def touch(session: Session, name: bytes, key: bytes, words: list[bytes]) -> Reply:
    options = read_options(words, NO_WORDS, _PX)
    deadline_ms = options.deadline_ms(session, "os.touch")
    db = open_store(session, name, options)
    check_key(db, key)
    if db.write(key) is None:
        return not_found(db, key)
    if deadline_ms != NO_DEADLINE:
        expire_at(db, key, deadline_ms)
    elif db.store is not None and db.own_deadline_ms(key) == NO_DEADLINE:
        db.adjusted(key, GENERIC, b"expire" if db.store.policy.ttl_ms else b"")
        # The store journals the new deadline itself.
        db.keyspace.execution.recorded_effects = True
        db.store.restart_ttl(key)
    return OK


def _key_count(numkeys: bytes, words: list[bytes], words_per_key: int) -> int:
    count = to_int(numkeys)
    if count < 1:
        raise ReplyError("ERR numkeys should be greater than 0")
    if count * words_per_key > len(words):
        raise ReplyError(MORE_KEYS_THAN_WORDS)
    return count


def _checked(db: Partition, keys: list[bytes]) -> list[bytes]:
    for key in keys:
        check_key(db, key)
    return keys


@store_entries.command(
    "OS.MRETRIEVE store:store numkeys:int key:read... [TOKEN token]",
    READ | FAST | FENCED,
    "Read several values from an object store, with nil for each that is missing.",
)
def retrieve_many(session: Session, name: bytes, numkeys: bytes, words: list[bytes]) -> Reply:
    count = _key_count(numkeys, words, 1)
    db = open_store(session, name, read_options(words[count:], NO_WORDS, NO_WORDS))
    return [as_string(db.read(key)) for key in _checked(db, words[:count])]


@store_entries.command(
    "OS.MSTORE store:store numkeys:int key:overwrite... value... [PX milliseconds:int] "
    "[TOKEN token]",
    WRITE | GROWS | FENCED,
    "Store several values in an object store: all of them, or none.",
)
def store_many(session: Session, name: bytes, numkeys: bytes, words: list[bytes]) -> Reply:
    count = _key_count(numkeys, words, 2)
    options = read_options(words[2 * count :], NO_WORDS, _PX)
    deadline_ms = options.deadline_ms(session, "os.mstore")
    db = open_store(session, name, options)
    keys = _checked(db, words[:count])
    for value in words[count : 2 * count]:
        db.check_quota(len(value))
    for place in range(count):
        set_string(session, db, keys[place], words[count + place], deadline_ms)
    return OK


@store_entries.command(
    "OS.MREMOVE store:store numkeys:int key:remove... [TOKEN token]",
    WRITE | FENCED,
    "Remove several keys from an object store, and count those that it had.",
)
def remove_many(session: Session, name: bytes, numkeys: bytes, words: list[bytes]) -> int:
    count = _key_count(numkeys, words, 1)
    db = open_store(session, name, read_options(words[count:], NO_WORDS, NO_WORDS))
    removed = [key for key in _checked(db, words[:count]) if db.delete(key)]
    if removed:
        db.record_instead([b"DEL", *removed])
    return len(removed)

"""Streams: XGROUP, which manages consumer groups."""

from typing import final

from respstore.base.errors import ReplyError
from respstore.commands.arguments.options import OptionCursor
from respstore.commands.arguments.streams import (
    COUNTERS,
    as_stream,
    attend,
    cap_entries_read,
    group_of,
    to_id,
    to_id_or_end,
)
from respstore.commands.arguments.subcommands import subcommand_error
from respstore.core.session import Session
from respstore.core.spec.command import Family
from respstore.core.spec.flags import GROWS, WRITE
from respstore.keyspace.events import STREAM
from respstore.keyspace.partition import Partition
from respstore.resp.replies import OK, Reply
from respstore.values.stream import StreamValue
from respstore.values.stream_groups import UNKNOWN_ENTRIES_READ

groups = Family("stream", since="5.0")
groups.container("XGROUP", "Manage a stream's consumer groups.")


@final
class _Options:
    def __init__(self, session: Session, words: list[bytes], for_create: bool) -> None:
        self.creates_stream = False
        self.entries_read = UNKNOWN_ENTRIES_READ
        options = OptionCursor(words)
        while options.more():
            if for_create and options.accept(b"MKSTREAM"):
                self.creates_stream = True
            elif session.has(COUNTERS) and options.accept(b"ENTRIESREAD", 1):
                self.entries_read = options.integer()
                if self.entries_read < UNKNOWN_ENTRIES_READ:
                    raise ReplyError("ERR value for ENTRIESREAD must be positive or -1")
            else:
                raise subcommand_error(session)


def _existing(db: Partition, key: bytes) -> StreamValue:
    stream = as_stream(db.write(key))
    if stream is None:
        raise ReplyError(
            "ERR The XGROUP subcommand requires the key to exist. Note that for CREATE you may "
            "want to use the MKSTREAM option to create an empty stream automatically."
        )
    return stream


def _report(db: Partition, key: bytes, event: bytes) -> None:
    db.changed_quietly(key)
    db.notify(key, STREAM, event)


@groups.command(
    "XGROUP|CREATE key:insert group (id|$) [MKSTREAM] [ENTRIESREAD entries-read:int]",
    WRITE | GROWS,
    "Create a group that reads the entries after an id.",
)
def create(session: Session, key: bytes, name: bytes, id_word: bytes, words: list[bytes]) -> Reply:
    db = session.db
    options = _Options(session, words, True)
    is_new = options.creates_stream and db.write(key) is None
    stream = StreamValue() if is_new else _existing(db, key)
    if len(words) > 3:
        raise subcommand_error(session)
    last_id = stream.last_id if id_word == b"$" else to_id(id_word)
    if name in stream.groups:
        raise ReplyError("BUSYGROUP Consumer Group name already exists")
    group = stream.add_group(name, last_id, options.entries_read)
    if is_new:
        db.add(key, stream)
        db.changed(key, STREAM, b"xgroup-create")
    else:
        _report(db, key, b"xgroup-create")
    cap_entries_read(session, b"XGROUP", key, stream, [group])
    return OK


@groups.command(
    "XGROUP|SETID key:edit group (id|$) [ENTRIESREAD entries-read:int]",
    WRITE,
    "Set the id after which a group reads.",
)
def setid(session: Session, key: bytes, name: bytes, id_word: bytes, words: list[bytes]) -> Reply:
    options = _Options(session, words, False)
    stream = _existing(session.db, key)
    group = group_of(stream, key, name)
    if len(words) > 2:
        raise subcommand_error(session)
    group.last_id = stream.last_id if id_word == b"$" else to_id_or_end(id_word)
    group.entries_read = options.entries_read
    _report(session.db, key, b"xgroup-setid")
    cap_entries_read(session, b"XGROUP", key, stream, [group])
    return OK


@groups.command("XGROUP|DESTROY key:trim group", WRITE, "Remove a group and its pending entries.")
def destroy(session: Session, key: bytes, name: bytes) -> int:
    db = session.db
    if not _existing(db, key).remove_group(name):
        return 0
    _report(db, key, b"xgroup-destroy")
    db.keyspace.waiters.signal((db, key))
    return 1


@groups.command(
    "XGROUP|CREATECONSUMER key:insert group consumer",
    WRITE | GROWS,
    "Add a consumer to a group.",
    since="6.2",
)
def createconsumer(session: Session, key: bytes, group_name: bytes, name: bytes) -> int:
    group = group_of(_existing(session.db, key), key, group_name)
    if name in group.consumers:
        return 0
    attend(session, key, group, name)
    return 1


@groups.command(
    "XGROUP|DELCONSUMER key:trim group consumer",
    WRITE,
    "Remove a consumer and its pending entries.",
)
def delconsumer(session: Session, key: bytes, group_name: bytes, name: bytes) -> int:
    group = group_of(_existing(session.db, key), key, group_name)
    consumer = group.consumers.get(name)
    if consumer is None:
        return 0
    pending = consumer.pending_ids.size
    group.remove_consumer(consumer)
    _report(session.db, key, b"xgroup-delconsumer")
    return pending

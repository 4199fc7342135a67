"""Lookups and writes for the commands that work on strings: plain, bitmap, HyperLogLog and OS.*."""

from respstore.base.errors import NO_MEMORY, WRONG_TYPE, ReplyError
from respstore.base.numbers import format_int
from respstore.core.session import Session
from respstore.keyspace.events import GENERIC, STRING
from respstore.keyspace.partition import NO_DEADLINE, Partition


def as_string(value: object) -> bytes | None:
    """A looked-up value as immutable bytes, so that a reply cannot change before it is written."""
    if isinstance(value, bytes):
        return value
    if value is None:
        return None
    if isinstance(value, bytearray):
        return bytes(value)
    raise ReplyError(WRONG_TYPE)


def as_buffer(value: object) -> bytes | bytearray | None:
    """A looked-up string without a copy, for a command that reads only part of it."""
    if value is None or isinstance(value, (bytes, bytearray)):
        return value
    raise ReplyError(WRONG_TYPE)


def make_editable(
    db: Partition, key: bytes, value: bytes | bytearray | None, least_size: int = 0
) -> bytearray:
    """The string that `db.write(key)` returned, in the form that changes in place.

    It is created if absent, and padded with zeros if short. Raises if that would be too long.
    """
    missing = least_size - (0 if value is None else len(value))
    if missing > 0:
        db.check_string_size(least_size)
    try:
        editable = value if isinstance(value, bytearray) else bytearray(value or b"")
        if missing > 0:
            editable.extend(bytes(missing))
    except MemoryError:
        # A few bytes of request can ask for 512 MB here. Nothing has changed yet, so the server
        # need not halt, unless this is a write that its log or its primary has accepted.
        if db.keyspace.execution.replaying:
            raise
        raise ReplyError(NO_MEMORY) from None
    if value is None:
        db.add(key, editable)
    elif editable is not value:
        db.replace(key, editable)
    return editable


def set_string(session: Session, db: Partition, key: bytes, value: bytes, deadline_ms: int) -> None:
    """SET with or without a deadline, with its consequences and its effect."""
    db.check_quota(len(value))
    expires = deadline_ms != NO_DEADLINE
    db.put(key, value, deadline_ms)
    db.changed(key, STRING, b"set")
    if expires:
        db.notify(key, GENERIC, b"expire")
    if session.is_journalled():
        effect = [b"SET", key, value]
        db.record_instead(effect + [b"PXAT", format_int(deadline_ms)] if expires else effect)


def set_keeping_ttl(db: Partition, key: bytes, existed: bool, value: bytes) -> None:
    """For a key that `db.write` has looked up. The caller reports the change."""
    db.check_quota(len(value))
    if existed:
        db.replace(key, value)
    else:
        db.add(key, value)

"""Publishes keyspace notifications: of what happened to a key, and of the details."""

from typing import TYPE_CHECKING

from respstore.keyspace import events
from respstore.values.types.registry import type_name

if TYPE_CHECKING:
    from respstore.keyspace.partition import Partition


def notify_key(db: "Partition", key: bytes, event: bytes) -> None:
    wanted = db.keyspace.notified_events
    channels = db.keyspace.channels
    name = db.acl_name()
    if wanted & events.ON_KEYSPACE:
        channels.publish(b"__keyspace@" + db.label + b"__:" + key, event, name)
    if wanted & events.ON_KEYEVENT:
        channels.publish(b"__keyevent@" + db.label + b"__:" + event, key, name)


def notify_overwrite(db: "Partition", key: bytes, old_value: object, value: object) -> None:
    """Report that one value took the place of another, unless `old_value` is None."""
    if old_value is not None and db.keyspace.notified_events & events.ANY_OVERWRITE:
        db.notify(key, events.OVERWRITTEN, b"overwritten")
        if type_name(old_value) != type_name(value):
            db.notify(key, events.TYPE_CHANGED, b"type_changed")


def notifies_fields(db: "Partition") -> bool:
    """Ask this before making a list of fields only for `notify_fields`."""
    wanted = db.keyspace.notified_events
    return wanted & events.ON_ANY_SUBKEY != 0 and wanted & events.HASH != 0


def notify_fields(db: "Partition", key: bytes, event: bytes, fields: list[bytes]) -> None:
    """Report which fields of a hash an event was about."""
    if not notifies_fields(db):
        return
    wanted = db.keyspace.notified_events
    channels = db.keyspace.channels
    name = db.acl_name()
    at = b"@" + db.label + b"__:"
    listing = b",".join([_with_length(field) for field in fields])
    if wanted & events.ON_SUBKEYSPACE:
        channels.publish(b"__subkeyspace" + at + key, event + b"|" + listing, name)
    if wanted & events.ON_SUBKEYEVENT:
        channels.publish(b"__subkeyevent" + at + event, _with_length(key) + b"|" + listing, name)
    # A newline ends the key in this channel's name, so a key that has one would be ambiguous.
    if wanted & events.ON_SUBKEYSPACE_ITEM and b"\n" not in key:
        for field in fields:
            channels.publish(b"__subkeyspaceitem" + at + key + b"\n" + field, event, name)
    if wanted & events.ON_SUBKEYSPACE_EVENT:
        channels.publish(b"__subkeyspaceevent" + at + event + b"|" + key, listing, name)


def _with_length(word: bytes) -> bytes:
    return b"%d:%b" % (len(word), word)

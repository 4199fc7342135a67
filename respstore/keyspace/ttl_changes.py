"""Giving a key a TTL of its own and taking it away, with all the consequences."""

from respstore.base.numbers import format_int
from respstore.keyspace import events
from respstore.keyspace.partition import NO_DEADLINE, Partition


def expire_at(db: Partition, key: bytes, deadline_ms: int, past_is_expiry: bool = False) -> None:
    """EXPIRE for a key that `write` found, with its consequences and its effect.

    A deadline in the past deletes the key. With `past_is_expiry`, that is reported as its expiry.
    """
    if db.is_past(deadline_ms):
        if past_is_expiry:
            db.expired += 1
            db.keyspace.stats.expired += 1
            db.remove(key)
            db.changed(key, events.EXPIRED, b"expired")
        else:
            db.delete(key)
        db.record_instead([b"DEL", key])
        return
    db.set_deadline(key, deadline_ms)
    db.adjusted(key, events.GENERIC, b"expire")
    if db.keyspace.journal.active:
        db.record_instead([b"PEXPIREAT", key, format_int(deadline_ms)])


def drop_ttl(db: Partition, key: bytes) -> bool:
    """PERSIST: take away the key's own TTL, which leaves it the store's."""
    if db.write(key) is None or db.own_deadline_ms(key) == NO_DEADLINE:
        return False
    db.clear_deadline(key)
    db.adjusted(key, events.GENERIC, b"persist")
    if db.store is not None:
        db.store.restart_ttl(key)
    return True

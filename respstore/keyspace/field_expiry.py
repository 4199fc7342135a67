"""Removes hash fields whose deadlines have passed, a slice at a time.

A budget counts timers. Until its turn comes, an expired field is hidden by `values/live_fields.py`.
"""

from collections.abc import Callable
from typing import TYPE_CHECKING

from respstore.keyspace import events
from respstore.keyspace.journal import LAPSED
from respstore.keyspace.notifications import notify_fields
from respstore.values.base import Value
from respstore.values.hash import HashValue

if TYPE_CHECKING:
    from respstore.keyspace.partition import Partition


def expire_due_fields(db: "Partition", budget: int) -> None:
    now_ms = db.keyspace.horizon_ms
    while budget > 0 and db.member_deadlines.next_ms <= now_ms:
        budget -= 1
        for key in db.member_deadlines.pop_due(now_ms, 1):
            budget -= expire_fields(db, key, budget + 1, list)
            db.schedule_members(key)


def expire_fields(
    db: "Partition", key: bytes, budget: int, named: Callable[[], list[bytes]]
) -> int:
    """Remove a slice of a hash's expired fields. Returns how much of the budget it used.

    If more are due, those that a command has `named` go too, so that it writes to none of them.
    """
    now_ms = db.keyspace.horizon_ms
    value = db.data.collection_at(db.data.row_of(key))
    if not isinstance(value, HashValue) or value.next_member_deadline_ms() > now_ms:
        return 0
    db.preserve(key)
    fields = value.pop_expired_members(now_ms, budget)
    is_done = value.next_member_deadline_ms() > now_ms
    for word in [] if is_done else named():
        if value.deadline_ms(word) <= now_ms and value.remove(word):
            fields.append(word)
    report_lapse(db, key, value, fields)
    return len(fields) if is_done else budget


def report_lapse(db: "Partition", key: bytes, value: Value, members: list[bytes]) -> None:
    if members:
        db.keyspace.stats.expired_members += len(members)
        db.record([b"HDEL" if db.store is None else LAPSED, key, *members])
        db.announce(key, events.HASH, b"hexpired")
        notify_fields(db, key, b"hexpired", members)
    if not value.size():
        db.remove(key)
        db.announce(key, events.GENERIC, b"del")


def replay_lapse(db: "Partition", key: bytes, fields: list[bytes]) -> None:
    value = db.data.get(key)
    if isinstance(value, HashValue):
        db.preserve(key)
        value.remove_all(fields)
        report_lapse(db, key, value, fields)

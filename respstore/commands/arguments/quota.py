"""A store's `max-value-size`, for collections.

A command that can grow one works out by how much, from its arguments and the value's running size,
before it changes anything. A write that does not grow a value is never refused, so a value that is
over a lowered quota can still be edited and emptied.
"""

from respstore.keyspace.partition import Partition
from respstore.values.base import Value, payload_bytes
from respstore.values.hash import HashValue


def has_quota(db: Partition) -> bool:
    """Asked first, so that a write elsewhere works nothing out."""
    store = db.store
    return (
        store is not None
        and store.policy.max_value_bytes > 0
        and not db.keyspace.execution.replaying
    )


def check_growth(db: Partition, value: Value | None, added_bytes: int) -> None:
    if added_bytes > 0 and has_quota(db):
        db.check_quota(added_bytes + (0 if value is None else value.payload_bytes()))


def check_replacement(db: Partition, key: bytes, value: object) -> None:
    if has_quota(db):
        present = db.find(key)
        if present is None or payload_bytes(value) > payload_bytes(present):
            db.check_quota(payload_bytes(value))


def check_assignments(db: Partition, value: HashValue | None, pairs: list[bytes]) -> None:
    """For fields and their new values in turn. Of a field given twice, the last value stands."""
    lengths: dict[bytes, int] = {}
    for position in range(0, len(pairs), 2):
        lengths[pairs[position]] = len(pairs[position + 1])
    added_bytes = 0
    for field, length in lengths.items():
        present = None if value is None else value.get(field)
        added_bytes += len(field) + length if present is None else length - len(present)
    check_growth(db, value, added_bytes)

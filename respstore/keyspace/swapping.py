"""Exchanging all the keys of two partitions."""

from respstore.keyspace.partition import Partition


def swap_contents(db: Partition, other: Partition) -> None:
    for watched in (db, other):
        watched.break_watches_on_keys_of(db)
        watched.break_watches_on_keys_of(other)
    db.will_replace_contents()
    other.will_replace_contents()
    db.data, other.data = other.data, db.data
    db.member_deadlines, other.member_deadlines = (
        other.member_deadlines,
        db.member_deadlines,
    )
    for observer in db.keyspace.observers:
        observer.swapped(db, other)

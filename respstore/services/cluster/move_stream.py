"""What the two ends of a move's copy share: the items of its stream, and what lies in its slots.

The stream is a series of RESP arrays, cut into pages at any byte. Each item says how something
stands now, and not how it changed, so a later item about a key simply replaces an earlier one.
"""

from collections.abc import Iterator
from typing import Final

from respstore.keyspace.keyspace import Keyspace
from respstore.keyspace.locks import Lock
from respstore.keyspace.partition import Partition
from respstore.services.cluster.slots import key_slot

# STORE name public|private [field value ...]: an empty store, whose policy is not yet to act.
STORE: Final = b"STORE"
# DROP name
DROP: Final = b"DROP"
# IN name: the store or the numbered database that the following items are about.
IN: Final = b"IN"
# PUT key STRING|DUMP value own-deadline store-deadline note: it becomes the newest entry.
PUT: Final = b"PUT"
# AMEND, with the arguments of PUT: an entry of a store that keeps its place in the order.
AMEND: Final = b"AMEND"
# DEL key
DEL: Final = b"DEL"
# LOCK key|fill|store key user token lease request-id
LOCK: Final = b"LOCK"
# POLICY [field value ...]
POLICY: Final = b"POLICY"
# END number: the stream is whole, and no token of the source has been above this number.
END: Final = b"END"

STRING: Final = b"STRING"
DUMP: Final = b"DUMP"

_SCANNED_AT_ONCE: Final = 100


def stores_in(keyspace: Keyspace, slots: frozenset[int]) -> list[Partition]:
    return [db for name, db in keyspace.named.items() if key_slot(name) in slots]


def scan_keys_in(
    keyspace: Keyspace, slots: frozenset[int]
) -> Iterator[tuple[Partition, list[bytes]]]:
    """The keys of the numbered databases, a few at a time. Commands may run in between."""
    for db in [each for each in keyspace.partitions() if each.store is None]:
        cursor = 0
        while True:
            cursor, keys = db.data.scan(cursor, _SCANNED_AT_ONCE)
            yield db, [key for key in keys if key_slot(key) in slots]
            if not cursor:
                break


def locks_in(keyspace: Keyspace, slots: frozenset[int]) -> list[Lock]:
    return [lock for lock in keyspace.locks.by_token.values() if lock_slot(lock) in slots]


def lock_slot(lock: Lock) -> int:
    if lock.db.store is None and lock.key is not None:
        return key_slot(lock.key)
    return key_slot(lock.db.name)

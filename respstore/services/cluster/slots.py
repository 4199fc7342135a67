"""Hash slots: the slot of a name, and the keys of a slot."""

from binascii import crc_hqx
from typing import final

from respstore.base.numbers import to_int_between
from respstore.keyspace.keyspace import Keyspace, Observer
from respstore.keyspace.partition import Partition
from respstore.keyspace.slot_ledger import SLOTS as SLOTS


def key_slot(key: bytes) -> int:
    return crc_hqx(_hash_tag(key) or key, 0) % SLOTS


def to_slot(word: bytes) -> int:
    return to_int_between(word, 0, SLOTS - 1, "ERR Invalid or out of range slot")


def _hash_tag(key: bytes) -> bytes:
    start = key.find(b"{") + 1
    end = key.find(b"}", start) if start else 0
    return key[start:end] if end > start else b""


@final
class SlotIndex(Observer):
    """The keys of each slot, kept for a partition from the first time that it is asked."""

    def __init__(self) -> None:
        self._slots: dict[Partition, dict[int, set[bytes]]] = {}

    def keys_in(self, db: Partition, slot: int) -> list[bytes]:
        keys = self._by_slot(db).get(slot)
        return [] if keys is None else [key for key in list(keys) if db.find(key) is not None]

    def counts(self, keyspace: Keyspace) -> list[int]:
        """By slot: the keys of the database, and the entries of the stores."""
        counts = [0] * SLOTS
        for slot, keys in self._by_slot(keyspace.database(0)).items():
            counts[slot] = len(keys)
        for name, db in keyspace.named.items():
            counts[key_slot(name)] += len(db.data)
        return counts

    def _by_slot(self, db: Partition) -> dict[int, set[bytes]]:
        if db not in self._slots:
            self._slots[db] = {}
            db.keyspace.set_observer(self, True)
            for key in db.data:
                self.changed(db, key)
        db.keyspace.durability.saw_everything()
        return self._slots[db]

    def changed(self, db: Partition, key: bytes) -> None:
        slots = self._slots.get(db)
        if slots is not None:
            keys = slots.setdefault(key_slot(key), set())
            if key in db.data:
                keys.add(key)
            else:
                keys.discard(key)

    def emptied(self, db: Partition) -> None:
        if db.retired:
            self._slots.pop(db, None)
        elif db in self._slots:
            self._slots[db] = {}

    def swapped(self, db: Partition, other: Partition) -> None:
        self._slots.pop(db, None)
        self._slots.pop(other, None)


def pattern_slot(pattern: bytes) -> int | None:
    """The slot of every key that the pattern can form, if they share one."""
    fixed = pattern.partition(b"*")[0]
    return key_slot(fixed) if fixed == pattern or _hash_tag(fixed) else None

"""How much memory the data takes.

Sizes are estimates: the bytes of the strings, plus what CPython spends around each key and element.
A `Ledger` keeps the total current by observing writes, so it exists only under `maxmemory`. Without
one, `sampled_bytes` gives a figure on demand and writes cost nothing.
"""

from itertools import islice
from typing import Final, final

from respstore.store.keyspace import Keyspace, Observer
from respstore.store.partition import Partition
from respstore.values.base import Value
from respstore.values.stream import StreamValue
from respstore.values.table import Table
from respstore.values.vector_set import VectorSetValue

# Overheads in bytes, measured on 64-bit CPython 3.11.
_KEY: Final = 80
_STRING: Final = 40
_DEADLINE: Final = 180
_PLACE_IN_WRITE_ORDER: Final = 90
_COLLECTION: Final = 250
_ELEMENT: Final = {"list": 50, "set": 80, "hash": 120, "zset": 140, "stream": 130, "vectorset": 230}
_PENDING_ENTRY: Final = 170
# What the ledger and eviction keep about each key.
_BOOKKEEPING: Final = 130

_SAMPLED_ELEMENTS: Final = 64
_SAMPLED_KEYS: Final = 1024


def entry_bytes(db: Partition, key: bytes, value: object, samples: int) -> int:
    """A key with its value, judged by `samples` elements of a collection (0: all of them)."""
    size = _KEY + len(key)
    if key in db.deadlines.timers:
        size += _DEADLINE
    if db.store is not None:
        size += _PLACE_IN_WRITE_ORDER
    if isinstance(value, (bytes, bytearray)):
        return size + _STRING + len(value)
    assert isinstance(value, Value)
    if isinstance(value, StreamValue):
        for group in value.groups.values():
            size += _COLLECTION * (1 + len(group.consumers)) + _PENDING_ENTRY * len(group.pending)
    if isinstance(value, VectorSetValue):
        size += value.index.payload_bytes()
    elements_bytes = _ELEMENT[value.type_name()] * value.size() + value.payload_bytes(samples)
    return size + _COLLECTION + elements_bytes


def sampled_bytes(keyspace: Keyspace) -> int:
    """All the data, judged by a bounded number of the oldest and newest keys."""
    partitions = [db for db in keyspace.partitions() if db.data]
    total = 0
    for db in partitions:
        count = max(_SAMPLED_KEYS // len(partitions) // 2, 1)
        keys = set(islice(db.data, count)) | set(islice(reversed(db.data), count))
        sizes = sorted([entry_bytes(db, key, db.data[key], _SAMPLED_ELEMENTS) for key in keys])
        # A giant that happens to be in the sample counts once, and stands for no other key.
        typical = sizes[: len(sizes) - len(sizes) // 50]
        total += sum(sizes) + (len(db.data) - len(sizes)) * sum(typical) // len(typical)
    return total


@final
class Account:
    """One partition's part of the ledger."""

    def __init__(self) -> None:
        self.sizes: dict[bytes, int] = {}
        self.total_bytes = 0
        # The keys that have a deadline, if the ledger was asked to list them.
        self.volatile = Table()
        self.written: set[bytes] = set()


@final
class Ledger(Observer):
    """Notes which keys may have changed, and measures them when it is next asked."""

    def __init__(self, keyspace: Keyspace, lists_volatile: bool) -> None:
        self.keyspace = keyspace
        self.lists_volatile = lists_volatile
        self.accounts: dict[Partition, Account] = {}
        self._total_bytes = 0
        self._unsettled: list[Partition] = []
        self._uncounted: list[Partition] = keyspace.partitions()

    def used_bytes(self) -> int:
        while self._uncounted:
            db = self._uncounted.pop()
            self._close(db)
            for key in db.data:
                self.will_change(db, key)
        while self._unsettled:
            self._settle(self._unsettled.pop())
        return self._total_bytes

    def count_loaded_keys(self) -> None:
        """Catch up with a snapshot, whose keys arrive without telling observers."""
        self.used_bytes()
        for db in self.keyspace.partitions():
            account = self.accounts.get(db)
            if len(db.data) != (0 if account is None else len(account.sizes)):
                self._uncounted.append(db)

    def will_change(self, db: Partition, key: bytes) -> None:
        account = self.accounts.get(db)
        if account is None:
            account = Account()
            self.accounts[db] = account
        if not account.written:
            self._unsettled.append(db)
        account.written.add(key)

    def emptied(self, db: Partition) -> None:
        self._uncounted.append(db)

    def swapped(self, db: Partition, other: Partition) -> None:
        mine = self.accounts.get(db) or Account()
        self.accounts[db] = self.accounts.get(other) or Account()
        self.accounts[other] = mine
        self._unsettled += [db, other]
        if db in self._uncounted or other in self._uncounted:
            self._uncounted += [db, other]

    def _close(self, db: Partition) -> None:
        account = self.accounts.pop(db, None)
        if account is not None:
            self._total_bytes -= account.total_bytes

    def _settle(self, db: Partition) -> None:
        account = self.accounts.get(db)
        if account is None:
            return
        growth = 0
        for key in account.written:
            value = db.data.get(key)
            if value is None:
                growth -= account.sizes.pop(key, 0)
            else:
                size = _BOOKKEEPING + entry_bytes(db, key, value, _SAMPLED_ELEMENTS)
                growth += size - account.sizes.get(key, 0)
                account.sizes[key] = size
            if self.lists_volatile:
                if key in db.deadlines.timers:
                    account.volatile.put(key, b"")
                else:
                    account.volatile.remove(key)
        account.written.clear()
        account.total_bytes += growth
        self._total_bytes += growth

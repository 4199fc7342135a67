"""How much memory the data takes.

Sizes are estimates: the bytes of the strings, plus what CPython spends around each key and element.
A `Ledger` keeps the total current by observing writes, so it exists only under `maxmemory`. Without
one, a `Sampler` gives a figure on demand and writes cost nothing.
"""

from typing import Final, final

from mypy_extensions import i64

from respstore.store.key_table import KeyTable
from respstore.store.keyspace import Keyspace, Observer
from respstore.store.partition import Partition
from respstore.store.row_index import NO_ROW
from respstore.store.sizes import Sizes
from respstore.values.base import Value
from respstore.values.footprint import SLOT, STRING, TIMER

# Overheads in bytes, measured on 64-bit CPython 3.11.
_KEY: Final = 80
_COLUMN: Final = 8

_SAMPLED_KEYS: Final = 1024


def entry_bytes(table: KeyTable, row: i64) -> int:
    """A key with its value."""
    size = _KEY + len(table.head_at(row))
    if table.deadlines.timer(row) is not None:
        size += TIMER + SLOT
    if table.order is not None:
        size += _COLUMN
    if table.is_joined(row):
        return size
    value = table.value_at(row)
    if isinstance(value, Value):
        return size + value.memory_bytes()
    assert isinstance(value, (bytes, bytearray))
    return size + STRING + len(value)


@final
class Sampler:
    """Judges all the data by a bounded number of the first and last keys of each table."""

    def __init__(self, keyspace: Keyspace) -> None:
        self._keyspace = keyspace
        self._total_bytes = 0
        # Loading adds keys and counts no changes.
        self._sampled_at = (0, 0)

    def used_bytes(self) -> int:
        tables = [db.data for db in self._keyspace.partitions() if db.data.count]
        state = (self._keyspace.stats.changes, sum([len(table) for table in tables]))
        if state != self._sampled_at:
            self._sampled_at = state
            share = max(_SAMPLED_KEYS // max(len(tables), 1), 2)
            self._total_bytes = sum([_sampled_bytes(table, share) for table in tables])
        return self._total_bytes


def _sampled_bytes(table: KeyTable, samples: int) -> int:
    sizes: list[int] = []
    first: i64 = 0
    last = table.rows - 1
    while first <= last and len(sizes) < samples:
        if table.is_live(first):
            sizes.append(entry_bytes(table, first))
        if last != first and table.is_live(last):
            sizes.append(entry_bytes(table, last))
        first += 1
        last -= 1
    sizes.sort()
    # A giant that happens to be in the sample counts once, and stands for no other key.
    typical = sizes[: len(sizes) - len(sizes) // 50]
    return sum(sizes) + (len(table) - len(sizes)) * sum(typical) // len(typical)


@final
class Ledger(Observer):
    """Notes which keys may have changed, and measures them when it is next asked."""

    def __init__(self, keyspace: Keyspace) -> None:
        self.keyspace = keyspace
        # The bytes of each partition that has keys.
        self.accounts: dict[Partition, int] = {}
        self._total_bytes = 0
        self._unsettled: list[Partition] = keyspace.partitions()
        keyspace.set_observer(self, True)

    def close(self) -> None:
        self.keyspace.set_observer(self, False)
        for db in self.keyspace.partitions():
            db.data.forget_sizes()

    def used_bytes(self) -> int:
        while self._unsettled:
            self._settle(self._unsettled.pop())
        return self._total_bytes

    def count_loaded_keys(self) -> None:
        """Catch up with a snapshot, whose keys arrive without telling observers."""
        self.used_bytes()
        for db in self.keyspace.partitions():
            if db.data.sizes is None or db.data.sizes.measured_rows != db.data.count:
                db.data.forget_sizes()
                self._unsettled.append(db)

    def will_change(self, db: Partition, key: bytes) -> None:
        sizes = db.data.sizes or _measure_all(db.data)
        if not sizes.written:
            self._unsettled.append(db)
        sizes.written.add(key)

    def emptied(self, db: Partition) -> None:
        self._unsettled.append(db)

    def swapped(self, db: Partition, other: Partition) -> None:
        self._unsettled += [db, other]

    def _settle(self, db: Partition) -> None:
        table = db.data
        sizes = table.sizes or _measure_all(table)
        for key in sizes.written:
            _measure(table, sizes, table.row_of(key))
        sizes.written.clear()
        total_bytes: int = sizes.total_bytes
        self._total_bytes += total_bytes - self.accounts.get(db, 0)
        if total_bytes:
            self.accounts[db] = total_bytes
        else:
            self.accounts.pop(db, None)


def _measure_all(table: KeyTable) -> Sizes:
    sizes = table.keep_sizes()
    for row in range(table.rows):
        _measure(table, sizes, row)
    return sizes


def _measure(table: KeyTable, sizes: Sizes, row: i64) -> None:
    if row != NO_ROW and table.is_live(row):
        sizes.record(row, _COLUMN + entry_bytes(table, row))

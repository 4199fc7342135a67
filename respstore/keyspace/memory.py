"""How much memory the data takes.

An entry's size is the bytes of its strings, plus what CPython spends around its key and elements.
A `Ledger` keeps the total current by observing writes, so it exists only under `maxmemory`. Without
one, a `Sampler` gives a figure on demand and writes cost nothing.
"""

from typing import Final, final

from mypy_extensions import i64

from respstore.base.wheel import NEVER
from respstore.keyspace.deadlines import DEADLINE_BYTES, NO_DEADLINE
from respstore.keyspace.key_table import KeyTable
from respstore.keyspace.keyspace import Keyspace, Observer
from respstore.keyspace.lottery import Lottery
from respstore.keyspace.partition import Partition
from respstore.keyspace.row_index import NO_ROW
from respstore.keyspace.sizes import Sizes
from respstore.values.base import Value
from respstore.values.footprint import DICT_ENTRY, STRING, TIMER, container_bytes

# A key's string, its row and its slot in the index.
_KEY: Final = 80
_WRITE_ORDER: Final = 8
# What the ledger itself keeps for each key.
BOOKKEEPING_BYTES: Final = 16

_SAMPLED_KEYS: Final = 1024
# How many rows a new ledger reads at once, and then at each tick.
FIRST_READ_ROWS: Final = 100_000
ROWS_PER_READ: Final = 10_000


def entry_bytes(table: KeyTable, row: i64) -> int:
    """A key with its value."""
    size = _KEY + len(table.head_at(row))
    if table.deadlines.deadline_ms(row) != NO_DEADLINE:
        size += DEADLINE_BYTES
    if table.order is not None:
        size += _WRITE_ORDER
    if table.notes.by_key:
        size += table.notes.bytes_for(table.key_at(row))
    if table.is_joined(row):
        return size
    value = table.value_at(row)
    if isinstance(value, Value):
        if value.next_member_deadline_ms() != NEVER:
            # The partition has a timer for the key, with a copy of it.
            size += TIMER + DICT_ENTRY + STRING + len(table.head_at(row))
        return size + value.memory_bytes()
    if isinstance(value, bytes):
        return size + STRING + len(value)
    return size + container_bytes(value)


def partition_bytes(db: Partition) -> int:
    """All its entries: the ledger's figure once that has been read, or else one from a sample."""
    table = db.data
    if table.sizes is not None and not table.sizes.unread_rows:
        return table.sizes.total_bytes
    return _sampled_bytes(table, _SAMPLED_KEYS) if table.count else 0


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
            # Among very many tables, a small one stands for itself and the next few small ones.
            stride = len(tables) // _SAMPLED_KEYS + 1
            small = [table for table in tables if table.count <= _SAMPLED_KEYS]
            large = [table for table in tables if table.count > _SAMPLED_KEYS]
            sampled = small[::stride]
            small_bytes = sum([_sampled_bytes(table, share) for table in sampled])
            self._total_bytes = small_bytes * len(small) // max(len(sampled), 1)
            self._total_bytes += sum([_sampled_bytes(table, share) for table in large])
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
class Account:
    """What the ledger last counted for a partition that has keys."""

    def __init__(self, db: Partition, number: i64) -> None:
        self.db = db
        self.number = number
        self.total_bytes: i64 = 0
        # One for each key that may be evicted.
        self.tickets: i64 = 0


@final
class Ledger(Observer):
    """Notes which keys may have changed, and measures them when it is next asked.

    It also keeps the candidates for eviction: the keys that are not pinned and, if
    `only_volatile`, have a deadline. Those of a persistent named store, or of a store that is
    locked as a whole, get no tickets in the lottery.

    The keys that were there before it are read in slices. Until `is_reading` is false, its total is
    too low and it lacks candidates.
    """

    def __init__(self, keyspace: Keyspace, only_volatile: bool) -> None:
        self.keyspace = keyspace
        self.only_volatile = only_volatile
        self.lottery = Lottery()
        # By their numbers in the lottery.
        self.numbered: list[Account | None] = []
        self._free_numbers: list[int] = []
        self._accounts: dict[Partition, Account] = {}
        self._last_account: Account | None = None
        self._total_bytes: i64 = 0
        self._unsettled: set[Partition] = set(keyspace.partitions())
        # Most commands write one key, which then needs no set.
        self._written_db: Partition | None = None
        self._written_key = b""
        keyspace.set_observer(self, True)
        for db in self._unsettled:
            db.data.keep_sizes().unread_rows = db.data.rows
        self.is_reading = True
        self.read_rows(FIRST_READ_ROWS)

    def read_rows(self, budget: i64) -> None:
        """It walks down each table, because keys only ever move down."""
        self.is_reading = False
        for db in self.keyspace.partitions():
            sizes = db.data.sizes
            if sizes is not None and sizes.unread_rows:
                lowest = sizes.unread_rows - min(budget, sizes.unread_rows)
                self._measure_rows(db, sizes, lowest, sizes.unread_rows)
                budget -= sizes.unread_rows - lowest
                sizes.unread_rows = lowest
                self._unsettled.add(db)
                if lowest:
                    self.is_reading = True
                    return

    def close(self) -> None:
        self.keyspace.set_observer(self, False)
        for db in self.keyspace.partitions():
            db.data.forget_sizes()

    def used_bytes(self) -> i64:
        db = self._written_db
        if db is not None:
            self._written_db = None
            sizes = db.data.sizes or self._measure_all(db)
            self._measure(db, sizes, db.data.row_of(self._written_key), self._written_key)
            self._written_key = b""
            self._post(db, sizes)
        if len(self._unsettled):
            for db in self._unsettled:
                self._settle(db)
            self._unsettled = set()
        return self._total_bytes

    def loaded(self, db: Partition, key: bytes) -> None:
        # It is measured at once, or every key of a snapshot would be remembered until the end.
        self._measure(db, db.data.sizes or self._measure_all(db), db.data.row_of(key), key)
        self._unsettled.add(db)

    def will_change(self, db: Partition, key: bytes) -> None:
        if self._written_db is None:
            self._written_db = db
            self._written_key = key
        elif db is not self._written_db or key is not self._written_key:
            self._note(db, key)

    def reconsider(self, db: Partition, key: bytes | None) -> None:
        if key is None:
            self._unsettled.add(db)
        else:
            self.will_change(db, key)

    def emptied(self, db: Partition) -> None:
        self._unsettled.add(db)

    def swapped(self, db: Partition, other: Partition) -> None:
        # Tables change places, while locks and the key that was last written stay behind.
        for each in (db, other):
            for key in [self._written_key, *db.locks, *other.locks]:
                self._note(each, key)

    def _note(self, db: Partition, key: bytes) -> None:
        (db.data.sizes or self._measure_all(db)).written.add(key)
        self._unsettled.add(db)

    def _settle(self, db: Partition) -> None:
        sizes = db.data.sizes or self._measure_all(db)
        for key in sizes.written:
            self._measure(db, sizes, db.data.row_of(key), key)
        sizes.written.clear()
        if sizes.unread_rows:
            self.is_reading = True
        self._post(db, sizes)

    def _measure_all(self, db: Partition) -> Sizes:
        sizes = db.data.keep_sizes()
        self._measure_rows(db, sizes, 0, db.data.rows)
        return sizes

    def _measure_rows(self, db: Partition, sizes: Sizes, start: i64, stop: i64) -> None:
        table = db.data
        for row in range(start, stop):
            if table.is_live(row):
                self._measure(db, sizes, row, table.key_at(row))

    def _measure(self, db: Partition, sizes: Sizes, row: i64, key: bytes) -> None:
        if row != NO_ROW:
            qualifies = not self.only_volatile or db.data.deadlines.deadline_ms(row) != NO_DEADLINE
            size = BOOKKEEPING_BYTES + entry_bytes(db.data, row)
            sizes.record(row, size, qualifies and not db.is_pinned(key))

    def _post(self, db: Partition, sizes: Sizes) -> None:
        """Bring a partition's account, and so the totals, up to date with its table."""
        account = self._last_account
        if account is None or account.db is not db:
            account = self._last_account = self._accounts.get(db) or self._open(db)
        self._total_bytes += sizes.total_bytes - account.total_bytes
        account.total_bytes = sizes.total_bytes
        is_exempt = (db.store is not None and db.persistent) or db.store_lock is not None
        tickets: i64 = 0 if is_exempt else sizes.candidate_count
        if tickets != account.tickets:
            self.lottery.add(account.number, tickets - account.tickets)
            account.tickets = tickets
        if not account.total_bytes:
            del self._accounts[db]
            self._last_account = self.numbered[account.number] = None
            self._free_numbers.append(account.number)

    def _open(self, db: Partition) -> Account:
        if not self._free_numbers:
            self._free_numbers.append(len(self.numbered))
            self.numbered.append(None)
        account = Account(db, self._free_numbers.pop())
        self._accounts[db] = account
        self.numbered[account.number] = account
        return account

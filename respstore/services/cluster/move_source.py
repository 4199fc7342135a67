"""Reads the data of some slots as a stream, while clients go on changing it.

The first round sends everything, and each later one the keys that changed during the round before.
Once a round is short, the slots' clients are held, and a last round leaves the copy exact.
"""

from collections.abc import Generator, Iterator
from typing import Final, final

from librt.strings import BytesWriter

from respstore.base.limits import SHARE_SECONDS
from respstore.base.numbers import format_int
from respstore.formats.rdb.dump import dump_value
from respstore.keyspace.frozen_table import Entry, FrozenTable
from respstore.keyspace.keyspace import Keyspace, Observer, definition_of
from respstore.keyspace.locks import Lock
from respstore.keyspace.partition import NO_DEADLINE, Partition
from respstore.keyspace.row_index import NO_ROW
from respstore.resp.writer import write_request
from respstore.services.cluster import move_stream as items
from respstore.services.cluster.slots import key_slot

_PAGE_BYTES: Final = 1 << 18
# A writer that outruns the copy must not keep the move from ending, so clients are then held for
# a longer last round.
_MOST_ROUNDS: Final = 6


@final
class _Changes:
    """The keys of one partition that have changed since a round last took them."""

    def __init__(self, db: Partition) -> None:
        self._db = db
        # Those that have kept their place in a store's order, or are gone.
        self.in_place: dict[bytes, None] = {}
        # Those that have become a store's newest, in that order. Sent so, they end its copy alike.
        self.renewed: dict[bytes, None] = {}
        self._latest: bytes | None = None

    def add(self, key: bytes) -> None:
        self.settle()
        self._latest = key
        if key not in self.renewed:
            self.in_place[key] = None

    def settle(self) -> None:
        """A store moves a written entry only after observers have heard of the write."""
        key, self._latest = self._latest, None
        table = self._db.data
        order = table.order
        if key is None or order is None or order.newest == NO_ROW:
            return
        if table.key_at(order.newest) == key:
            self.in_place.pop(key, None)
            self.renewed.pop(key, None)
            self.renewed[key] = None


@final
class Outflow(Observer):
    """Call `close` when done with it."""

    def __init__(self, keyspace: Keyspace, slots: frozenset[int]) -> None:
        self._keyspace = keyspace
        self._slots = slots
        # False once a numbered database has been emptied or swapped, which the stream cannot say.
        self.is_sound = True
        # Whether the slots' clients are being held, so that the next round is the last.
        self.is_held = False
        self.sent_keys = 0
        self._is_whole = False
        # The stores that the stream has begun, each with whether it has been emptied since.
        self._stores: dict[Partition, bool] = {}
        self._changes: dict[Partition, _Changes] = {}
        self._order: FrozenTable | None = None
        self._selected: Partition | None = None
        self._out = BytesWriter()
        self._unread = b""
        self._read_bytes = 0
        self._page_keys = 0
        self._steps = self._stream()
        keyspace.set_observer(self, True)

    def read(self, most_keys: int) -> tuple[bytes, bool]:
        """The next page, and whether the copy is then nearly level or, if held, whole."""
        is_level = False
        if self._read_bytes == len(self._unread):
            is_level = self._write_page(most_keys)
            self._unread, self._read_bytes = self._out.getvalue(), 0
            self._out = BytesWriter()
        page = self._unread[self._read_bytes : self._read_bytes + 2 * _PAGE_BYTES]
        self._read_bytes += len(page)
        return page, self.has_ended() if self.is_held else is_level

    def has_ended(self) -> bool:
        return self._is_whole and self._read_bytes == len(self._unread)

    def close(self) -> None:
        self._keyspace.set_observer(self, False)
        self._steps.close()
        self._close_order()

    # Observer

    def will_change(self, db: Partition, key: bytes) -> None:
        if self._order is not None and db.data is self._order.table:
            self._order.keep(key)
        # A rolling window renews a deadline with no call of `changed`.
        self.changed(db, key)

    def changed(self, db: Partition, key: bytes) -> None:
        if db in self._stores or (db.store is None and key_slot(key) in self._slots):
            changes = self._changes.get(db)
            if changes is None:
                changes = self._changes[db] = _Changes(db)
            changes.add(key)

    def emptied(self, db: Partition) -> None:
        if db in self._stores:
            self._stores[db] = True
        elif db.store is None:
            self.is_sound = False

    def swapped(self, db: Partition, other: Partition) -> None:
        self.is_sound = False

    # The stream. A step yields True when the copy is nearly level.

    def _write_page(self, most_keys: int) -> bool:
        clock = self._keyspace.clock
        ends_at = clock.stopwatch() + SHARE_SECONDS
        self._page_keys = most_keys
        last_key = self.sent_keys + most_keys
        for is_level in self._steps:
            is_full = self.sent_keys >= last_key or len(self._out) >= _PAGE_BYTES
            if is_level or is_full or clock.stopwatch() > ends_at:
                return is_level
        return False

    def _stream(self) -> Generator[bool, None, None]:
        for db, keys in items.scan_keys_in(self._keyspace, self._slots):
            for key in keys:
                self._send_key(db, key, items.PUT)
                yield False
            yield False
        rounds = 0
        while not self.is_held:
            sent_before = self.sent_keys
            yield from self._round()
            rounds += 1
            if self.sent_keys - sent_before <= self._page_keys or rounds >= _MOST_ROUNDS:
                rounds = 0
                yield True
        # What changes after this is expiry, which the target does too, or eviction.
        yield from self._round()
        yield from self._ending()
        self._is_whole = True

    def _round(self) -> Iterator[bool]:
        for db in [each for each, was_emptied in self._stores.items() if was_emptied]:
            del self._stores[db]
            self._changes.pop(db, None)
            self._selected = None
            write_request(self._out, [items.DROP, db.name])
        for db in items.stores_in(self._keyspace, self._slots):
            if db not in self._stores and not db.retired:
                yield from self._send_store(db)
        for db in list(self._changes):
            changes = self._changes.pop(db)
            changes.settle()
            for key in changes.in_place:
                self._send_key(db, key, items.PUT if db.store is None else items.AMEND)
                yield False
            for key in changes.renewed:
                self._send_key(db, key, items.PUT)
                yield False

    def _send_store(self, db: Partition) -> Iterator[bool]:
        assert db.store is not None
        self._stores[db] = False
        self._selected = None
        write_request(self._out, [items.STORE, *definition_of(db.store, db.store.policy)[1:]])
        self.sent_keys += 1
        order = self._order = FrozenTable(db.data)
        yield False
        while order.unread and db.data is order.table:
            self._send_key(db, order.read().key, items.PUT)
            yield False
        self._close_order()

    def _close_order(self) -> None:
        if self._order is not None:
            self._order.close()
            self._order = None

    def _ending(self) -> Iterator[bool]:
        locks = self._keyspace.locks
        # Locks come before policies, so that a bound never evicts an entry that is locked.
        for lock in items.locks_in(self._keyspace, self._slots):
            if locks.find(format_int(lock.token), lock.user) is lock:
                self._select(lock.db)
                write_request(self._out, _describe_lock(lock, locks.lease_left_ms(lock)))
                yield False
        for db in list(self._stores):
            assert db.store is not None
            self._select(db)
            write_request(self._out, [items.POLICY, *db.store.policy.words()])
            yield False
        write_request(self._out, [items.END, format_int(locks.tokens.high_water())])

    def _send_key(self, db: Partition, key: bytes, verb: bytes) -> None:
        self._select(db)
        self.sent_keys += 1
        value = db.find(key)
        if value is None:
            write_request(self._out, [items.DEL, key])
            return
        entry = Entry(db.data, db.data.row_of(key))
        deadline = b"0" if entry.deadline_ms == NO_DEADLINE else format_int(entry.deadline_ms)
        words = [verb, key]
        if isinstance(value, bytes):
            words += [items.STRING, value]
        else:
            words += [items.DUMP, dump_value(value, False)]
        words += [b"0", deadline] if entry.inherited else [deadline, b"0"]
        words.append(entry.note or b"")
        write_request(self._out, words)

    def _select(self, db: Partition) -> None:
        if db is not self._selected:
            self._selected = db
            write_request(self._out, [items.IN, db.name])


def _describe_lock(lock: Lock, lease_ms: int) -> list[bytes]:
    kind = b"store" if lock.key is None else b"fill" if lock.is_fill else b"key"
    numbers = [format_int(lock.token), format_int(lease_ms)]
    return [items.LOCK, kind, lock.key or b"", lock.user, *numbers, lock.request_id or b""]

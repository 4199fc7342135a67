"""One partition of the keyspace: a numbered database or a named store.

Two rules keep handlers simple:

- Every lookup goes through `_live_row`, which owns expiry. No handler sees an expired key, and no
  expired field is read or written to.
- Every write is followed by `changed`, which owns its consequences: WATCH, waiters, notifications,
  fills, observers, store policy, durability and the journal.

A value may be mutated only after `write` returned it, because that is where a snapshot in progress
saves the old one, and where a folded value is unfolded.
"""

from typing import TYPE_CHECKING, final

from mypy_extensions import i64

from respstore.base.errors import STRING_TOO_LONG, ReplyError
from respstore.base.limits import TIMERS_PER_TICK
from respstore.base.numbers import format_int
from respstore.base.wheel import NEVER, Wheel
from respstore.keyspace import events
from respstore.keyspace.breakable import Breakable
from respstore.keyspace.deadlines import NO_DEADLINE as NO_DEADLINE
from respstore.keyspace.field_expiry import expire_due_fields, expire_fields
from respstore.keyspace.journal import NOTE, Address
from respstore.keyspace.key_table import KeyTable
from respstore.keyspace.notifications import notify_key, notify_overwrite
from respstore.keyspace.row_index import NO_ROW
from respstore.keyspace.usage import NEW_KEY_FREQUENCY
from respstore.values.base import Indexed, Value
from respstore.values.hash import HashValue
from respstore.values.live_fields import without_expired_fields

if TYPE_CHECKING:
    from respstore.keyspace.keyspace import Keyspace
    from respstore.keyspace.locks import Lock
    from respstore.keyspace.named import Store


@final
class Partition:
    def __init__(self, keyspace: "Keyspace", address: Address, name: bytes) -> None:
        self.keyspace = keyspace
        self.address = address
        # A store's name, `default` for database 0, and `db:N` for the other numbered databases.
        self.name = name
        # What stands after the @ in notification channels.
        self.label = format_int(address.number)
        self.store: Store | None = None
        self.persistent = True
        # Whether the log takes its writes. For a store that is the same as being persistent.
        self.logged = keyspace.logs_databases
        # A dropped store, or a database whose number a store has taken.
        self.retired = False

        self.data = KeyTable(keyspace.now_ms)
        self.member_deadlines: Wheel[bytes] = Wheel()

        self.watches: dict[bytes, set[Breakable]] = {}
        self.locks: dict[bytes, Lock] = {}
        self.fills: dict[bytes, Lock] = {}
        self.store_lock: Lock | None = None

        self.hits = 0
        self.misses = 0
        self.expired = 0
        self.evicted = 0

    def acl_name(self) -> bytes:
        """What ACL's `store:` rules match: a store's name, or an unbound database's number."""
        return self.label if self.address.number > 0 else self.name

    def lock_count(self) -> int:
        return len(self.locks) + (0 if self.store_lock is None else 1)

    # Lookups

    def find(self, key: bytes) -> object:
        """The live value or None, without counting as a use."""
        row = self._live_row(key)
        if row == NO_ROW:
            return None
        value = self.data.value_at(row)
        now_ms = self.keyspace.horizon_ms
        if self.member_deadlines.next_ms <= now_ms and isinstance(value, HashValue):
            return without_expired_fields(value, now_ms)
        return value

    def peek(self, key: bytes) -> object:
        """As EXISTS and TTL look: a hit or a miss, but not a use."""
        return self.read(key, False)

    def read(self, key: bytes, is_use: bool = True) -> object:
        value = self.find(key)
        keyspace = self.keyspace
        if value is None:
            self.count_miss(key)
            return None
        self.hits += 1
        keyspace.stats.hits += 1
        if is_use and keyspace.execution.touching:
            if keyspace.reads_count_as_use:
                self.data.usage.touch(
                    self.data.row_of(key), keyspace.now_ms, keyspace.frequency_rule
                )
            if self.store is not None:
                self.store.was_read(key)
        return value

    def count_miss(self, key: bytes) -> None:
        self.misses += 1
        self.keyspace.stats.misses += 1
        self.notify(key, events.KEY_MISS, b"keymiss")

    def write(self, key: bytes) -> object:
        """The live value or None, for a command that may go on to change it."""
        row = self._row_to_write(key)
        if row == NO_ROW:
            return None
        if self.data.unfold(row, key):
            self.keyspace.folding.was_unfolded(self, row)
        return self.data.value_at(row)

    def _live_row(self, key: bytes) -> i64:
        keyspace = self.keyspace
        durability = keyspace.durability
        if (
            durability.unsynced_batch > keyspace.execution.needed_batch
            and durability.failure is None
        ):
            durability.saw(key)
        row = self.data.row_of(key)
        if self.data.deadlines.next_ms <= keyspace.horizon_ms:
            deadline_ms = self.data.deadlines.deadline_ms(row)
            if deadline_ms != NO_DEADLINE and deadline_ms <= keyspace.horizon_ms:
                if keyspace.removes_expired:
                    self._expire(key)
                return NO_ROW
        if self.member_deadlines.next_ms <= keyspace.horizon_ms and keyspace.removes_expired:
            expire_fields(self, key, TIMERS_PER_TICK, keyspace.running_request)
            return self.data.row_of(key)
        return row

    def _row_to_write(self, key: bytes) -> i64:
        keyspace = self.keyspace
        if self.logged:
            # A write's reply nearly always waits for the log, so it waits for all unsynced writes,
            # which saves looking its keys up among them.
            keyspace.durability.saw_everything()
        if keyspace.observers:
            self.preserve(key)
        # A replica hides an expired key without removing it. A write must not build on that value,
        # so here it is really removed.
        removes_expired = keyspace.removes_expired
        keyspace.removes_expired = True
        row = self._live_row(key)
        keyspace.removes_expired = removes_expired
        if row != NO_ROW:
            keyspace.journal.is_unit_open = True
        if row != NO_ROW and keyspace.execution.touching:
            self.data.usage.touch(row, keyspace.now_ms, keyspace.frequency_rule)
        return row

    def idle_ms(self, key: bytes) -> int:
        """Of a key that exists."""
        return self.data.usage.idle_ms(self.data.row_of(key), self.keyspace.now_ms)

    # Listings

    def size(self) -> int:
        self.keyspace.durability.saw_everything()
        if self.keyspace.sweeps_expired:
            self.expire_due(TIMERS_PER_TICK)
        return self.data.count

    def live_keys(self, prefix: bytes = b"") -> list[bytes]:
        self.keyspace.durability.saw_everything()
        return self._live(self.data.keys(prefix))

    def scan(self, cursor: int, count: int) -> tuple[int, list[bytes]]:
        self.keyspace.durability.saw_everything()
        cursor, keys = self.data.scan(cursor, count)
        return cursor, self._live(keys)

    def _live(self, keys: list[bytes]) -> list[bytes]:
        is_stray = self.keyspace.ledger.is_stray
        if is_stray is not None and self.store is None:
            keys = [key for key in keys if not is_stray(key)]
        return [key for key in keys if self.find(key) is not None] if self._has_due() else keys

    def _has_due(self) -> bool:
        due_ms = min(self.data.deadlines.next_ms, self.member_deadlines.next_ms)
        return due_ms <= self.keyspace.horizon_ms

    # Writes. Each follows `write(key)` and is followed by `changed`.

    def add(self, key: bytes, value: object) -> None:
        """Create a key that `write` found absent."""
        self.keyspace.journal.is_unit_open = True
        self.data.add(key, value, self.keyspace.now_ms)
        self._fold_later(key, value)
        self.notify(key, events.NEW_KEY, b"new")

    def replace(self, key: bytes, value: object) -> None:
        """Give an existing key a new value and leave its TTL."""
        self._overwrite(self.data.row_of(key), key, value)

    def put(self, key: bytes, value: object, deadline_ms: int = NO_DEADLINE) -> bool:
        """Set a key and its TTL, whatever it held. It does its own `write`. True if it existed."""
        row = self._row_to_write(key)
        if row != NO_ROW and self.keyspace.notified_events:
            notify_overwrite(self, key, self.data.value_at(row), value)
        return self._put_at(row, key, value, deadline_ms)

    def _put_at(self, row: i64, key: bytes, value: object, deadline_ms: int) -> bool:
        if row == NO_ROW:
            self.add(key, value)
        else:
            self._overwrite(row, key, value)
        if deadline_ms != NO_DEADLINE:
            self.set_deadline(key, deadline_ms)
        elif row != NO_ROW and self.data.deadlines.count:
            self.data.deadlines.remove(row)
        return row != NO_ROW

    def put_anew(self, key: bytes, value: object, deadline_ms: int) -> object:
        """As `put`, but it counts as a new key. It keeps its row, so that no scan misses it.

        It returns the value replaced, for `notify_overwrite` after the command's own event.
        """
        row = self._row_to_write(key)
        replaced = None if row == NO_ROW else self.data.value_at(row)
        if self._put_at(row, key, value, deadline_ms):
            self.data.usage.record(self.data.row_of(key), self.keyspace.now_ms, NEW_KEY_FREQUENCY)
            if self.store is not None:
                self.store.forget(key)
            self.notify(key, events.NEW_KEY, b"new")
        return replaced

    def remove(self, key: bytes) -> None:
        """Remove an existing key."""
        self._let_go_of_value(self.data.row_of(key))
        self.data.remove(key)
        if self.member_deadlines.timers:
            self.member_deadlines.cancel(key)
        if self.store is not None:
            self.store.forget(key)

    def _overwrite(self, row: i64, key: bytes, value: object) -> None:
        self._let_go_of_value(row)
        self.data.replace(row, key, value)
        self._fold_later(key, value)

    def _fold_later(self, key: bytes, value: object) -> None:
        if not isinstance(value, bytes) and isinstance(value, Value) and value.is_packed():
            self.keyspace.folding.fold_later(self, self.data.row_of(key))

    def _let_go_of_value(self, row: i64) -> None:
        value = self.data.collection_at(row)
        if value is not None:
            if isinstance(value, Indexed):
                value.leave(self.data.indexes)
            self.keyspace.garbage.take_value(value)

    def load(
        self, key: bytes, value: object, deadline_ms: int, inherited: bool, note: bytes | None
    ) -> None:
        """Create an absent key from a snapshot. Observers hear of it, and nobody else."""
        self.keyspace.journal.is_unit_open = True
        self.data.add(key, value, self.keyspace.now_ms)
        if note is not None:
            self.data.notes.set(key, note)
        if deadline_ms != NO_DEADLINE:
            self.set_deadline(key, max(deadline_ms, 0), inherited)
        if not isinstance(value, bytes):
            self.schedule_members(key)
            self.data.fold(self.data.row_of(key))
        for observer in self.keyspace.observers:
            observer.loaded(self, key)

    def set_note(self, key: bytes, note: bytes) -> None:
        """For a key that exists. `notes` says what a note is."""
        self.preserve(key)
        self.data.notes.set(key, note)
        self.pin_changed(key)
        self.make_durable(key)
        # By name even in a numbered database, which hides the effect from a Redis replica.
        self.keyspace.journal.record(Address(-1, self.name), [NOTE, key, note], self.persistent)

    def check_string_size(self, size: int) -> None:
        """Refuse a string that a command is about to grow to this size."""
        if size > self.keyspace.max_string_bytes and not self.keyspace.execution.replaying:
            raise ReplyError(STRING_TOO_LONG)
        self.check_quota(size)

    def check_quota(self, size: int) -> None:
        if self.store is not None:
            self.store.check_size(size)

    # Deadlines, in wall time

    def deadline_ms(self, key: bytes) -> int:
        return self.data.deadlines.deadline_ms(self.data.row_of(key))

    def own_deadline_ms(self, key: bytes) -> int:
        """The deadline, unless it comes from the store's policy."""
        is_inherited = self.data.deadlines.is_inherited(self.data.row_of(key))
        return NO_DEADLINE if is_inherited else self.deadline_ms(key)

    def set_deadline(self, key: bytes, deadline_ms: int, inherited: bool = False) -> None:
        self.data.deadlines.set(self.data.row_of(key), deadline_ms, self.keyspace.now_ms, inherited)

    def clear_deadline(self, key: bytes) -> None:
        self.data.deadlines.remove(self.data.row_of(key))

    def is_past(self, deadline_ms: int) -> bool:
        """Never true in replay, where the journal itself says when a key went."""
        return deadline_ms <= self.keyspace.horizon_ms

    # Consequences

    def changed(self, key: bytes, kind: int, event: bytes, restarts_ttl: bool = True) -> None:
        """Report that a command wrote or removed a key. An empty event notifies nobody."""
        self.adjusted(key, kind, event)
        if self.store is not None:
            self.store.was_written(key, restarts_ttl)

    def adjusted(self, key: bytes, kind: int, event: bytes) -> None:
        """As `changed`, for what store policy does not count as a write, such as a new TTL."""
        self.keyspace.execution.changed_data = True
        self.make_durable(key)
        self.announce(key, kind, event)

    def shrunk(self, key: bytes, value: Value, kind: int, event: bytes) -> None:
        """As `changed`, after taking elements away. A value left empty is removed."""
        if value.size() > 0:
            self.changed(key, kind, event)
        else:
            self.notify(key, kind, event)
            self.remove(key)
            self.changed(key, events.GENERIC, b"del")

    def changed_quietly(self, key: bytes) -> None:
        """For bookkeeping that Redis journals but hides from WATCH, as in a consumer group."""
        self.keyspace.execution.changed_data = True
        self.keyspace.stats.changes += 1
        self.make_durable(key)
        for observer in self.keyspace.observers:
            observer.changed_quietly(self, key)

    def delete(self, key: bytes) -> bool:
        """DEL for one key. It cancels a fill even when there is nothing to remove."""
        if self._row_to_write(key) == NO_ROW:
            self._cancel_fill(key)
            return False
        self.remove(key)
        self.changed(key, events.GENERIC, b"del")
        return True

    def notify(self, key: bytes, kind: int, event: bytes) -> None:
        if self.keyspace.notified_events & kind and event:
            notify_key(self, key, event)

    def record(self, args: list[bytes]) -> None:
        """Journal an effect on this partition."""
        self.keyspace.journal.record(self.address, args, self.logged)

    def record_instead(self, args: list[bytes]) -> None:
        """Journal an effect in place of the running command's request."""
        self.keyspace.execution.recorded_effects = True
        self.record(args)

    def make_durable(self, key: bytes) -> None:
        durability = self.keyspace.durability
        # A transient entry may have been computed from an unsynced one, and would reveal it.
        if durability.strict and (self.logged or self.keyspace.execution.needed_batch):
            durability.wrote(key)

    def prepare_for_change(self, key: bytes) -> bool:
        """False while `preserve` would take long. Each call does a slice of that work."""
        for observer in self.keyspace.observers:
            if not observer.prepare_for_change(self, key):
                return False
        return True

    def preserve(self, key: bytes) -> None:
        """Call it before a key changes, unless `write` has returned that key."""
        self.keyspace.journal.is_unit_open = True
        for observer in self.keyspace.observers:
            observer.will_change(self, key)

    def announce(self, key: bytes, kind: int, event: bytes) -> None:
        keyspace = self.keyspace
        keyspace.stats.changes += 1
        if kind & (events.HASH | events.GENERIC):
            self.schedule_members(key)
        if self.watches:
            self.break_watches(key)
        if keyspace.waiters.count:
            keyspace.waiters.signal((self, key))
        # An old answer may expire or be evicted while its successor is being computed.
        if self.fills and not kind & (events.EXPIRED | events.EVICTED):
            self._cancel_fill(key)
        for observer in keyspace.observers:
            observer.changed(self, key)
        if keyspace.notified_events:
            self.notify(key, kind, event)

    def break_watches(self, key: bytes) -> None:
        for watch in self.watches.get(key, ()):
            watch.broken = True

    def _cancel_fill(self, key: bytes) -> None:
        if key in self.fills:
            self.keyspace.locks.release(self.fills[key])

    # Removal that no command asked for

    def is_pinned(self, key: bytes) -> bool:
        """Whether neither `max-entries` nor `maxmemory` may evict a key.

        It is asked again after each write of the key, and after `pin_changed`.
        """
        return (len(self.locks) > 0 and key in self.locks) or self.data.notes.is_mark(key)

    def pin_changed(self, key: bytes | None) -> None:
        """None stands for the whole partition."""
        self.reconsider(key)
        if self.store is not None and key is not None:
            self.store.eviction_order.pin_changed(key)

    def reconsider(self, key: bytes | None) -> None:
        for observer in self.keyspace.observers:
            observer.reconsider(self, key)

    def evict(self, key: bytes) -> None:
        self.evicted += 1
        self.keyspace.stats.evicted += 1
        self.make_durable(key)
        self._discard(key, events.EVICTED, b"evicted")

    def expire_due(self, budget: int) -> bool:
        """Remove expired keys and members, looking at `budget` timers. True if more are due."""
        now_ms = self.keyspace.horizon_ms
        if not self.keyspace.removes_expired:
            return False
        for _ in range(budget):
            if self.data.deadlines.next_ms > now_ms:
                break
            row = self.data.deadlines.look_at_next(now_ms)
            if row != NO_ROW:
                self._expire(self.data.key_at(row))
        expire_due_fields(self, budget)
        return self._has_due()

    def _expire(self, key: bytes) -> None:
        self.expired += 1
        self.keyspace.stats.expired += 1
        self._discard(key, events.EXPIRED, b"expired")

    def _discard(self, key: bytes, kind: int, event: bytes) -> None:
        self.keyspace.journal.is_unit_open = True
        for observer in self.keyspace.observers:
            observer.will_remove(self, key)
        self.remove(key)
        if self.keyspace.journal.active:
            self.record([b"DEL", key])
        self.announce(key, kind, event)

    def schedule_members(self, key: bytes) -> None:
        value = self.data.collection_at(self.data.row_of(key))
        deadline_ms = NEVER if value is None else value.next_member_deadline_ms()
        if deadline_ms != NEVER:
            self.member_deadlines.set(key, deadline_ms, self.keyspace.now_ms)
        elif self.member_deadlines.timers:
            self.member_deadlines.cancel(key)

    # The partition as a whole

    def clear(self, lazily: bool = False) -> None:
        """Remove every key. `lazily` leaves the freeing to later ticks."""
        self.break_watches_on_keys_of(self)
        self.will_replace_contents()
        self.keyspace.stats.changes += len(self.data)
        if lazily or self.data.is_held():
            self.keyspace.garbage.take_table(self.data, self.member_deadlines.containers())
        self.data = KeyTable(self.keyspace.now_ms)
        self.member_deadlines = Wheel()
        if self.store is not None:
            self.store.forget_all()
        for observer in self.keyspace.observers:
            observer.emptied(self)

    def break_watches_on_keys_of(self, db: "Partition") -> None:
        for key in self.watches:
            if db.find(key) is not None:
                self.break_watches(key)

    def will_replace_contents(self) -> None:
        keyspace = self.keyspace
        keyspace.execution.changed_data = keyspace.journal.is_unit_open = True
        if self.logged:
            keyspace.durability.wrote_everything()
        for fill in list(self.fills.values()):
            keyspace.locks.release(fill)
        for topic in keyspace.waiters.queues:
            if isinstance(topic, tuple) and topic[0] is self:
                keyspace.waiters.signal(topic)

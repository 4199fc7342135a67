"""All partitions, and what they share."""

from collections.abc import Callable
from typing import Final, final

from librt.random import Random
from mypy_extensions import mypyc_attr

from respstore.base.clock import Clock
from respstore.base.errors import NO_SUCH_DATABASE, ReplyError
from respstore.base.limits import SHARE_SECONDS, TIMERS_PER_TICK
from respstore.base.numbers import format_int, parse_int
from respstore.base.wheel import Wheel
from respstore.keyspace.channels import Channels
from respstore.keyspace.chores import Chores
from respstore.keyspace.durability import Durability
from respstore.keyspace.execution import Execution
from respstore.keyspace.folding import Folding
from respstore.keyspace.garbage import Garbage
from respstore.keyspace.journal import DEFINITION, OURS_ONLY, UNDEFINE, Address, Journal
from respstore.keyspace.locks import Locks
from respstore.keyspace.named import Store, store_error
from respstore.keyspace.partition import Partition
from respstore.keyspace.policy import Policy
from respstore.keyspace.rounds import Rounds
from respstore.keyspace.slot_ledger import SlotLedger
from respstore.keyspace.tokens import Tokens
from respstore.keyspace.usage import FrequencyRule
from respstore.keyspace.waiters import Waiters

DEFAULT_STORE: Final = b"default"
# OS.* commands reach numbered database N under this prefix, as `db:N`.
_DATABASE: Final = b"db:"
_BEFORE_ALL_DEADLINES: Final = -(1 << 61)


@mypyc_attr(allow_interpreted_subclasses=True)
class Observer:
    """A feature that follows the data. It is in `Keyspace.observers` only while it is on.

    `changed`, `emptied` and `swapped` between them tell of every way in which a key comes, changes
    or goes, so an index that follows those three is never out of date.
    """

    def will_change(self, db: Partition, key: bytes) -> None:
        """The key, which may be absent, or its TTL may be about to change."""

    def will_remove(self, db: Partition, key: bytes) -> None:
        """As `will_change`, where the key is about to go and its value will stay as it is."""
        self.will_change(db, key)

    def prepare_for_change(self, db: Partition, key: bytes) -> bool:
        """Do a slice of the work of `will_change` ahead. True if that has little left to do."""
        return True

    def changed(self, db: Partition, key: bytes) -> None:
        """The key was written, removed, expired or evicted. One command may say so twice.

        The key has its new value by now, but store policy may yet change its deadline.
        """

    def changed_quietly(self, db: Partition, key: bytes) -> None:
        """As `changed`, for bookkeeping that Redis hides from clients, as in a consumer group."""
        self.changed(db, key)

    def loaded(self, db: Partition, key: bytes) -> None:
        """As `changed`, for a key from a snapshot. No `will_change` came before it."""
        self.changed(db, key)

    def reconsider(self, db: Partition, key: bytes | None) -> None:
        """No data changes, but the memory of the key may, or whether it may be evicted.

        None stands for whether anything in the partition may be evicted.
        """

    def emptied(self, db: Partition) -> None:
        """The partition has a new table. The old one stays as it was, if it is held."""

    def swapped(self, db: Partition, other: Partition) -> None:
        """The two partitions have exchanged their tables."""


@final
class KeyspaceStats:
    def __init__(self) -> None:
        self.hits = 0
        self.misses = 0
        self.expired = 0
        self.expired_members = 0
        # Those among them that the timer removed, before any command came upon them.
        self.swept = 0
        self.swept_members = 0
        self.sweeping_seconds = 0.0
        # How often more was due than one tick may remove.
        self.unfinished_sweeps = 0
        self.evicted = 0
        # Writes since the start. It is never reset, so savers can compare it with an earlier value.
        self.changes = 0


@final
class Keyspace:
    def __init__(self, clock: Clock, database_count: int) -> None:
        self.clock = clock
        # Wall time, which stands still for a command.
        self.now_ms = clock.wall_us() // 1000
        # A deadline at or before this has passed. It is `now_ms`, except in replay.
        self.horizon_ms = self.now_ms
        # False on a replica and in a pause: expired keys are then hidden, and policy rests.
        self.removes_expired = True
        self.sweeps_expired = True
        self.frequency_rule: FrequencyRule | None = None
        # False under a policy that evicts the least recently modified key.
        self.reads_count_as_use = True
        self.notified_events = 0
        self.max_string_bytes = 0
        self.random = Random()
        self.stats = KeyspaceStats()

        self.journal = Journal()
        # False under `appendonly no`, where the log takes only the writes of persistent stores.
        self.logs_databases = True
        self.execution = Execution(self.journal)
        self.durability = Durability(self.execution)
        self.ledger = SlotLedger(self.journal, self.durability)
        self.waiters = Waiters()
        self.channels = Channels()
        # Replaced, never changed, so that one may come or go while the list is walked.
        self.observers: list[Observer] = []
        # The first of the stores whose policy has yet to act on a write.
        self.unsettled: Store | None = None
        # Gives the running command's words, for the rare lookup that needs them.
        self.running_request: Callable[[], list[bytes]] = list

        self.database_count = database_count
        self.numbered: dict[int, Partition] = {}
        self.named: dict[bytes, Partition] = {}
        # The stores that limit their rate, their values or their keys.
        self.with_quotas: set[bytes] = set()
        # The stores that were defined, altered or dropped since services last heard of it.
        self.redefined: set[bytes] = set()
        self.definition_bytes = 0
        self.garbage = Garbage(clock)
        self.folding = Folding()
        self.chores = Chores()
        self.rounds = Rounds()
        self._sweeps: Wheel[bytes] = Wheel()
        self.locks = Locks(
            clock, self.waiters, Tokens(self.journal, self.durability, clock.stopwatch)
        )

    def set_time(self, now_ms: int) -> None:
        self.now_ms = now_ms
        self.garbage.renew_allowance()
        self.horizon_ms = _BEFORE_ALL_DEADLINES if self.execution.replaying else now_ms

    def set_replaying(self, replaying: bool) -> None:
        """In replay nothing expires, and no policy, lock or quota applies."""
        self.execution.replaying = replaying
        self.set_time(self.now_ms)

    def log_databases(self, on: bool) -> None:
        self.logs_databases = on
        for db in self.numbered.values():
            if db.store is None:
                db.logged = on

    def set_observer(self, observer: Observer, on: bool) -> None:
        self.observers = [each for each in self.observers if each is not observer] + [observer] * on

    def database(self, number: int) -> Partition:
        """What SELECT reaches: a numbered database, or the store bound to that number."""
        db = self.numbered.get(number)
        if db is None:
            if not 0 <= number < self.database_count:
                raise ReplyError(NO_SUCH_DATABASE)
            name = _DATABASE + format_int(number) if number else DEFAULT_STORE
            db = Partition(self, Address(number, None), name)
            self.numbered[number] = db
        return db

    def find_database(self, word: bytes) -> Partition | None:
        number = parse_int(word)
        if number is None or not 0 <= number < self.database_count:
            return None
        return self.database(number)

    def find_store(self, name: bytes) -> Partition | None:
        if self.durability.unsynced_batch:
            self.durability.saw_definitions()
        db = self.named.get(name)
        if db is not None:
            return db
        if name == DEFAULT_STORE:
            return self.database(0)
        return self.find_database(name[len(_DATABASE) :]) if name.startswith(_DATABASE) else None

    def store(self, name: bytes) -> Partition:
        db = self.find_store(name)
        if db is None:
            raise store_error("STORE_NOT_AVAILABLE", name, "is not defined")
        return db

    def partitions(self) -> list[Partition]:
        """Each partition once: the numbered databases in use, in order, then the named stores."""
        numbered = [self.numbered[number] for number in sorted(self.numbered)]
        return [db for db in numbered if db.store is None] + list(self.named.values())

    def key_count(self) -> int:
        return sum([len(db.data) for db in self.partitions()])

    def define(self, name: bytes, policy: Policy, private: bool) -> Partition:
        """Create a store or replace its policy. Sessions must then select their partition anew."""
        db = self.named.get(name)
        self._check_binding(db, policy.db)
        if db is None:
            db = Partition(self, Address(-1, name), name)
            self.named[name] = db
        store = db.store
        if store is None:
            store = Store(db, policy, private)
            db.store = store
        else:
            self.definition_bytes -= store.definition_bytes()
            if store.policy.db != policy.db:
                self._unbind(store)
        store.policy = policy
        self.redefined.add(name)
        self.definition_bytes += store.definition_bytes()
        db.reconsider(None)
        db.persistent = db.logged = policy.persistent
        if policy.rate_limit or policy.max_value_bytes or policy.is_v2:
            self.with_quotas.add(name)
        else:
            self.with_quotas.discard(name)
        # Anyone who learns a private store's name can use it, so notifications must not carry it.
        db.label = (policy.alias or b"*") if private else name
        if policy.db:
            db.label = format_int(policy.db)
            displaced = self.numbered.get(policy.db)
            if displaced is not None and displaced is not db:
                self._retire(displaced)
                if not displaced.logged:
                    # The last save may hold keys in this database, which would stop the replay.
                    self.journal.record_on_disk(displaced.address, [b"FLUSHDB"])
            self.numbered[policy.db] = db
        self._schedule_sweep(store)
        store.settle_later()
        self._record_definition(definition_of(store, policy))
        return db

    def drop(self, store: Store) -> None:
        db = store.db
        self._retire(db)
        self._unbind(store)
        self._sweeps.cancel(store.db.name)
        del self.named[db.name]
        self.redefined.add(db.name)
        self.definition_bytes -= store.definition_bytes()
        self.with_quotas.discard(db.name)
        for lock in [db.store_lock, *db.locks.values(), *db.fills.values()]:
            if lock is not None:
                self.locks.release(lock)
        self._record_definition([UNDEFINE, db.name])

    def settle(self) -> None:
        """Let store policy act on what the last command wrote."""
        while self.unsettled is not None:
            self.unsettled.settle()

    def tick(self) -> bool:
        """Do a bounded share of the expiry, sweeps and freeing that is due. True if more is."""
        busy = self.garbage.free_some()
        busy = self.locks.release_left_behind() or busy
        busy = self.chores.take_step() or busy
        busy = self._visit_partitions() or busy
        if not self.removes_expired:
            return busy
        now_ms = self.clock.monotonic_ms()
        ends_at = self.clock.stopwatch() + SHARE_SECONDS
        while self._sweeps.next_ms <= now_ms and self.clock.stopwatch() <= ends_at:
            for name in self._sweeps.pop_due(now_ms, 1):
                self._sweep(self.named[name])
        return busy or self._sweeps.next_ms <= now_ms

    def _visit_partitions(self) -> bool:
        if self.rounds.is_over():
            self.rounds.begin(self.partitions())
        partitions = self.rounds.next_partitions()
        has_left_work = False
        for db in partitions:
            if db.data.compact(TIMERS_PER_TICK):
                has_left_work = True
                break
        if self.removes_expired and self.sweeps_expired:
            has_left_work = self._expire_some(partitions) or has_left_work
        return self.rounds.end_visit(has_left_work)

    def _expire_some(self, partitions: list[Partition]) -> bool:
        """True if more is due."""
        stats = self.stats
        keys_before, members_before = stats.expired, stats.expired_members
        started = self.clock.stopwatch()
        budget = TIMERS_PER_TICK
        busy = False
        for db in partitions:
            expired_before = db.expired + stats.expired_members
            busy = db.expire_due(budget) or busy
            budget -= db.expired + stats.expired_members - expired_before
        self.journal.end_unit()
        stats.swept += stats.expired - keys_before
        stats.swept_members += stats.expired_members - members_before
        stats.sweeping_seconds += self.clock.stopwatch() - started
        stats.unfinished_sweeps += int(busy)
        return busy

    def sweep_soon(self, store: Store) -> None:
        """Have ticks bring a store down to its `max-entries`."""
        now_ms = self.clock.monotonic_ms()
        self._sweeps.set(store.db.name, now_ms, now_ms)

    def _sweep(self, db: Partition) -> None:
        store = db.store
        assert store is not None
        if db.store_lock is None and store.trim(TIMERS_PER_TICK):
            self.sweep_soon(store)
        else:
            self._schedule_sweep(store)
        self.journal.end_unit()

    def _check_binding(self, db: Partition | None, number: int) -> None:
        if not number:
            return
        present = self.database(number)
        if present is db:
            return
        if present.store is not None:
            raise ReplyError(f"ERR db {number} is already bound to a store")
        # In replay, the effects before this one have copied the keys into the store.
        if present.size() and not self.execution.replaying:
            raise ReplyError(f"ERR db {number} holds keys and cannot be bound")

    def _unbind(self, store: Store) -> None:
        if store.policy.db:
            del self.numbered[store.policy.db]

    def _retire(self, db: Partition) -> None:
        db.retired = True
        for key in db.watches:
            db.break_watches(key)
        db.clear(True)

    def _schedule_sweep(self, store: Store) -> None:
        if store.policy.sweep_interval_ms and store.policy.max_entries:
            now_ms = self.clock.monotonic_ms()
            self._sweeps.set(store.db.name, now_ms + store.policy.sweep_interval_ms, now_ms)
        else:
            self._sweeps.cancel(store.db.name)

    def _record_definition(self, effect: list[bytes]) -> None:
        self.stats.changes += 1
        self.execution.recorded_effects = True
        self.journal.record(OURS_ONLY, effect)
        self.durability.wrote_everything()


def is_database_name(name: bytes) -> bool:
    """Whether OS.* commands reach a numbered database under this name, and not a store."""
    return name == DEFAULT_STORE or name.startswith(_DATABASE)


def definition_of(store: Store, policy: Policy) -> list[bytes]:
    """The journal effect that defines this store with this policy."""
    privacy = b"private" if store.private else b"public"
    return [DEFINITION, store.db.name, privacy, *policy.words()]

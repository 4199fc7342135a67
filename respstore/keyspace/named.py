"""Enforces a named store's policy on its partition.

Policy acts after a command has finished and been journalled (`settle`), so that it never pulls a
key from under a handler, and its own effects follow the command's in the journal. Replay keeps the
write order and does nothing else: the journal already holds what the policy did.
"""

from typing import Final, final

from respstore.base.errors import ReplyError, to_text
from respstore.base.limits import TIMERS_PER_TICK, V2_KEY_BYTES
from respstore.base.numbers import format_int
from respstore.keyspace.eviction_order import EvictionOrder
from respstore.keyspace.journal import DEADLINE
from respstore.keyspace.partition import NO_DEADLINE, Partition
from respstore.keyspace.policy import Policy
from respstore.keyspace.row_index import NO_ROW
from respstore.values.footprint import OBJECT

_RATE_PERIOD_MS: Final = 1000
# An empty store with its partition, table and policy.
_EMPTY_STORE_BYTES: Final[int] = 3000 + 20 * OBJECT


def store_error(code: str, name: bytes, complaint: str) -> ReplyError:
    return ReplyError(f"OS:{code} store '{shown(name)}' {complaint}")


def check_new_key(store: bytes, policy: Policy, key: bytes) -> None:
    if policy.is_v2 and (len(key) > V2_KEY_BYTES or b"|" in key):
        complaint = f"takes keys of up to {V2_KEY_BYTES} bytes, with no '|'"
        raise store_error("INVALID_KEY", store, complaint)


def check_value_size(store: bytes, policy: Policy, size: int) -> None:
    limit = policy.max_value_bytes
    if limit and size > limit:
        complaint = f"takes values of up to {limit} bytes, not {size}"
        raise store_error("VALUE_TOO_LARGE", store, complaint)


def is_blank(word: bytes) -> bool:
    """Empty, or made only of bytes up to the space."""
    for index in range(len(word)):
        if word[index] > 0x20:
            return False
    return True


def shown(word: bytes) -> str:
    """A name or key, short enough for an error message."""
    return to_text(word[:1000])[:200]


@final
class Store:
    def __init__(self, db: Partition, policy: Policy, private: bool) -> None:
        self.db = db
        self.policy = policy
        self.private = private
        # Kept even with no bound, as OS.ALTER may set one.
        self._order = db.data.keep_order()
        self.eviction_order = EvictionOrder(db, self._order)
        # The keys whose TTL restarts. Most commands write one, which then needs no list.
        self._restarting: bytes | None = None
        self._also_restarting: list[bytes] = []
        self._unsettled = False
        self._write_count = 0
        self._settled_write_count = 0
        # The rest of the chain that begins at `Keyspace.unsettled`.
        self._next_unsettled: Store | None = None
        self._period_start_ms = -_RATE_PERIOD_MS
        self._period_operations = 0

    def definition_bytes(self) -> int:
        """The memory that the store takes while it is empty."""
        return _EMPTY_STORE_BYTES + len(self.db.name) + len(self.policy.alias or b"")

    def oldest_first(self) -> list[bytes]:
        keys: list[bytes] = []
        row = self._order.oldest
        while row != NO_ROW:
            keys.append(self.db.data.key_at(row))
            row = self._order.newer(row)
        return keys

    def use_count(self) -> int:
        """A number that changes whenever an entry is looked up or written."""
        return self._write_count + self.db.hits + self.db.misses

    def forget(self, key: bytes) -> None:
        self.eviction_order.forget(key)

    def forget_all(self) -> None:
        """The partition has a new table."""
        self._order = self.db.data.keep_order()
        self.eviction_order = EvictionOrder(self.db, self._order)

    def was_written(self, key: bytes, restarts_ttl: bool) -> None:
        row = self.db.data.row_of(key)
        if row != NO_ROW:
            self._write_count += 1
            self._order.make_newest(row)
            self.eviction_order.forget(key)
            if restarts_ttl or self.db.deadline_ms(key) == NO_DEADLINE:
                self.restart_ttl(key)
            self.settle_later()

    def restart_ttl(self, key: bytes) -> None:
        """Give the key the store's full TTL after this command, unless it has its own."""
        if not self.db.keyspace.execution.replaying:
            if self._restarting is not None:
                self._also_restarting.append(self._restarting)
            self._restarting = key
            self.settle_later()

    def take_over_deadline(self, key: bytes, deadline_ms: int) -> None:
        """For the key just written: this deadline, or 0 for none, in place of a restarted TTL."""
        if self._restarting == key:
            self._restarting = self._also_restarting.pop() if self._also_restarting else None
        if deadline_ms:
            self.set_inherited_deadline(key, deadline_ms)

    def was_read(self, key: bytes) -> None:
        keyspace = self.db.keyspace
        if (
            self.policy.rolling_window_ms
            and keyspace.removes_expired
            and not keyspace.execution.replaying
        ):
            deadline_ms = self.db.deadline_ms(key)
            if (
                deadline_ms != NO_DEADLINE
                and deadline_ms - keyspace.now_ms <= self.policy.rolling_window_ms
                and self.policy.ttl_ms
                and (keyspace.durability.failure is None or not self.db.persistent)
            ):
                self._apply_ttl(key)

    def settle_later(self) -> None:
        if not self._unsettled and not self.db.keyspace.execution.replaying:
            self._unsettled = True
            self._next_unsettled = self.db.keyspace.unsettled
            self.db.keyspace.unsettled = self

    def settle(self) -> None:
        """For the store at the head of the chain."""
        self._unsettled = False
        self.db.keyspace.unsettled = self._next_unsettled
        self._next_unsettled = None
        while self._restarting is not None:
            key = self._restarting
            self._restarting = self._also_restarting.pop() if self._also_restarting else None
            if key in self.db.data:
                self._apply_ttl(key)
        # A command evicts as many entries as it wrote. If the bound was lowered, ticks evict the
        # rest, so that no one command takes long.
        budget = self._write_count - self._settled_write_count + TIMERS_PER_TICK
        self._settled_write_count = self._write_count
        if not self.policy.sweep_interval_ms and self.trim(budget):
            self.db.keyspace.sweep_soon(self)

    def trim(self, budget: int) -> bool:
        """Evict up to `budget` of the oldest entries over the bound. True if the budget ran out.

        Pinned keys are skipped, and the newest entry never pays for them: the store then stays over
        its bound until one is unpinned. Watermarks stay for good, so they do not count toward it.
        """
        db = self.db
        bound = self.policy.max_entries
        if not bound or self._bounded_count() <= bound or not db.keyspace.removes_expired:
            return False
        # A sweep can wait, so no live entry goes while expired ones make the store look too full.
        if db.expire_due(TIMERS_PER_TICK) and self.policy.sweep_interval_ms:
            return True
        while self._bounded_count() > bound and budget > 0:
            key = self.eviction_order.next_to_go()
            if key is None:
                return False
            db.evict(key)
            budget -= 1
        return self._bounded_count() > bound

    def check_key(self, key: bytes) -> None:
        if not self.policy.is_v2 or self.db.keyspace.execution.replaying:
            return
        # An entry from before the store became v2 can still be read, changed and removed.
        if key not in self.db.data:
            check_new_key(self.db.name, self.policy, key)

    def check_size(self, size: int) -> None:
        if not self.db.keyspace.execution.replaying:
            check_value_size(self.db.name, self.policy, size)

    def count_operation(self, now_ms: int) -> None:
        """Raises once the second that began with an operation has seen `rate-limit` of them."""
        if now_ms - self._period_start_ms >= _RATE_PERIOD_MS:
            self._period_start_ms = now_ms
            self._period_operations = 0
        if self._period_operations >= self.policy.rate_limit:
            complaint = f"is over its rate limit of {self.policy.rate_limit} operations a second"
            raise store_error("STORE_NOT_AVAILABLE", self.db.name, complaint)
        self._period_operations += 1

    def _bounded_count(self) -> int:
        return len(self.db.data) - self.db.data.notes.mark_count

    def _apply_ttl(self, key: bytes) -> None:
        db = self.db
        expires = self.policy.ttl_ms > 0 and not db.data.notes.is_mark(key)
        deadline_ms = db.keyspace.now_ms + self.policy.ttl_ms if expires else 0
        row = db.data.row_of(key)
        old_ms = db.data.deadlines.deadline_ms(row)
        if old_ms == NO_DEADLINE:
            if not deadline_ms:
                return
        elif old_ms == deadline_ms or not db.data.deadlines.is_inherited(row):
            return
        self.set_inherited_deadline(key, deadline_ms)

    def set_inherited_deadline(self, key: bytes, deadline_ms: int) -> None:
        db = self.db
        db.preserve(key)
        if deadline_ms:
            db.set_deadline(key, deadline_ms, True)
        else:
            db.clear_deadline(key)
        db.keyspace.stats.changes += 1
        db.make_durable(key)
        if db.keyspace.journal.active:
            db.record([DEADLINE, key, format_int(deadline_ms)])

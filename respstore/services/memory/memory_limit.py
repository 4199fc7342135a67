"""`maxmemory`: evicts before a command, and refuses one that would grow the data past the limit."""

from typing import Final, final

from respstore.base import process
from respstore.base.errors import OUT_OF_MEMORY, ReplyError
from respstore.config.directive import MEMORY
from respstore.core.hooks import MEMORY_RANK, GateVerdict, Service
from respstore.core.instance import Instance
from respstore.core.requests import flags_of, partition_of, steps_of
from respstore.core.session import TOP_LEVEL, Session
from respstore.core.spec.command import Command
from respstore.core.spec.flags import ADMIN, GROWS, LOCKS_ON_MISS, TAKES_LOCKS
from respstore.keyspace.eviction import Evictor
from respstore.keyspace.memory import ROWS_PER_READ, Ledger, Sampler, partition_bytes
from respstore.keyspace.partition import Partition
from respstore.services.memory.client_memory import ClientMemory
from respstore.services.memory.fragmentation import Fragmentation
from respstore.services.replication.state import Replication

# The memory that is counted for each connection, beside its buffers.
_CONNECTION_BYTES: Final = 2048
_EVICTIONS_PER_TENACITY: Final = 10
# A lock may be the first step to making room, so a full server grants locks until they take up a
# margin of their own.
_LIMITS_PER_MARGIN: Final = 8
_LEAST_MARGIN_BYTES: Final = 1 << 20


@final
class MemoryLimit(Service):
    def __init__(self, instance: Instance) -> None:
        super().__init__(instance)
        self.follows = MEMORY
        # Whether the running top-level command began over the limit. Scripts go by this.
        self.is_exceeded = False
        self.peak_bytes = 0
        self.peak_ms = instance.keyspace.now_ms
        self._keys_at_peak = self._changes_at_count = 0
        # When a tick first found the limit exceeded, and how long earlier such spells lasted.
        self._excess_began_ms: int | None = None
        self._past_excess_ms = 0
        self.clients = instance.service(ClientMemory)
        self._limit_bytes = 0
        self._sampler = Sampler(instance.keyspace)
        self._ledger: Ledger | None = None
        self._evictor: Evictor | None = None
        # Whether any key may go. Otherwise evicting early could take every key that has a TTL.
        self._is_cache = False
        self._fragmentation: Fragmentation | None = None
        # Above the limit while a lowered one is being reached in steps.
        self._reached_bytes = 0

    def follow_process(self) -> None:
        self._fragmentation = Fragmentation(self._keys_and_bytes, self._resident_bytes)
        self._fragmentation.set_limit(self._limit_bytes)

    def held_back_bytes(self) -> int:
        return 0 if self._fragmentation is None else self._fragmentation.held_back_bytes

    def dataset_bytes(self) -> int:
        if self._ledger is None or self._ledger.is_reading:
            return self._sampler.used_bytes() + self.instance.module_bytes
        return int(self._ledger.used_bytes()) + self.instance.module_bytes

    def partition_bytes(self, db: Partition) -> int:
        if self._ledger is not None:
            self._ledger.used_bytes()
        return partition_bytes(db)

    def client_bytes(self) -> int:
        waiting_bytes = self.instance.keyspace.waiters.memory_bytes
        idle_bytes = _CONNECTION_BYTES * len(self.instance.sessions)
        subscription_bytes = self.instance.keyspace.channels.memory_bytes()
        return idle_bytes + waiting_bytes + subscription_bytes + self.clients.backlog_bytes

    def overhead_bytes(self) -> int:
        keyspace = self.instance.keyspace
        return self.client_bytes() + keyspace.locks.memory_bytes + keyspace.definition_bytes

    def used_bytes(self) -> int:
        used = self.dataset_bytes() + self.overhead_bytes()
        if used > self.peak_bytes:
            self.peak_bytes = used
            self.peak_ms = self.instance.keyspace.now_ms
        return used

    def has_room_for(self, size: int) -> bool:
        """Whether this much more fits the limit, or can be made to by evicting."""
        if not self._limit_bytes:
            return True
        kept_bytes = self.used_bytes() if self._evictor is None else self.overhead_bytes()
        return not self.is_exceeded and kept_bytes + size <= self._limit_bytes

    def margin_bytes(self) -> int:
        """What locks may take of a full server, and search cursors as much again."""
        return max(self._limit_bytes // _LIMITS_PER_MARGIN, _LEAST_MARGIN_BYTES)

    def excess_ms(self) -> int:
        """How long memory has been over the limit without a break."""
        began_ms = self._excess_began_ms
        return 0 if began_ms is None else max(self.instance.keyspace.now_ms - began_ms, 0)

    def total_excess_ms(self) -> int:
        return self._past_excess_ms + self.excess_ms()

    def _time_excess(self) -> None:
        if not self.is_exceeded:
            self._past_excess_ms += self.excess_ms()
            self._excess_began_ms = None
        elif self._excess_began_ms is None:
            self._excess_began_ms = self.instance.keyspace.now_ms

    def configure(self) -> None:
        config = self.instance.config
        policy = config.maxmemory_policy
        self._limit_bytes = config.maxmemory
        self.is_exceeded = False
        if self._fragmentation is not None:
            self._fragmentation.set_limit(self._limit_bytes)
        only_volatile = policy.startswith("volatile-")
        ledger = self._ledger
        if ledger is not None and (not config.maxmemory or ledger.only_volatile != only_volatile):
            ledger.close()
            self._ledger = None
        if self._ledger is None and config.maxmemory:
            self._ledger = Ledger(self.instance.keyspace, only_volatile)
        ledger = self._ledger
        self._evictor = None
        self._is_cache = policy.startswith("allkeys-")
        if ledger is not None and policy != "noeviction":
            self._evictor = Evictor(ledger, policy, config.maxmemory_samples)
            self._reached_bytes = self.used_bytes()
        elif ledger is not None and ledger.is_reading:
            self.is_exceeded = self.used_bytes() > self._limit_bytes
        self.instance.set_gate(self, ledger is not None, MEMORY_RANK)

    def admit(self, session: Session, command: Command, args: list[bytes]) -> GateVerdict:
        # Nothing is evicted from under a transaction or a script, even by another client.
        if session.context == TOP_LEVEL and not self.instance.keyspace.execution.interrupted:
            self._make_room()
        if self.is_exceeded and self._would_grow(session, command, args):
            return ReplyError(OUT_OF_MEMORY)
        return None

    def tick(self) -> bool:
        self._time_excess()
        if self._ledger is None:
            self._follow_peak()
            return False
        if self._ledger.is_reading:
            self._read_on(self._ledger)
            return True
        if self._fragmentation is not None:
            target_bytes = self._limit_bytes - self.held_back_bytes()
            self._fragmentation.look(max(target_bytes - self.used_bytes(), 0))
        return self._make_room()

    def reset_stats(self) -> None:
        self._excess_began_ms = None
        self._past_excess_ms = 0
        self.peak_bytes = self._keys_at_peak = 0

    def _would_grow(self, session: Session, command: Command, args: list[bytes]) -> bool:
        if flags_of(session, command, args) & GROWS:
            return True
        if self.instance.keyspace.locks.memory_bytes <= self.margin_bytes():
            return False
        for db, step, words in steps_of(session, command, args):
            # An administrator's command only breaks locks.
            if step.flags & (TAKES_LOCKS | ADMIN) == TAKES_LOCKS and not _is_cache_hit(
                db, step, words
            ):
                return True
        return False

    def _read_on(self, ledger: Ledger) -> None:
        """Until the ledger has read every key, refusals go by a sample and nothing is evicted."""
        ledger.read_rows(ROWS_PER_READ)
        ledger.used_bytes()
        self._reached_bytes = self.used_bytes()
        self.is_exceeded = self._evictor is None and self._reached_bytes > self._limit_bytes

    def _keys_and_bytes(self) -> tuple[int, int]:
        return self.instance.keyspace.key_count(), self.dataset_bytes()

    def _resident_bytes(self) -> int:
        """Without what replication holds, which each eviction would only add to."""
        backlog = self.instance.service(Replication).history.backlog or b""
        return process.resident_bytes() - len(backlog) - self.clients.replica_bytes

    def _follow_peak(self) -> None:
        """Sampling at every tick would cost too much, so it waits for a tenth more keys."""
        keyspace = self.instance.keyspace
        # Even counting visits every store, so among very many it waits for some writes.
        if keyspace.stats.changes - self._changes_at_count < len(keyspace.named) // 100:
            return
        self._changes_at_count = keyspace.stats.changes
        keys = keyspace.key_count()
        if keys > self._keys_at_peak + self._keys_at_peak // 10:
            self._keys_at_peak = keys
            self.used_bytes()

    def _make_room(self) -> bool:
        """Evict what was added since the last call, and a bounded amount more. True if not done."""
        keyspace = self.instance.keyspace
        if self._ledger is not None and self._ledger.is_reading:
            self.is_exceeded = self.is_exceeded and self.used_bytes() > self._limit_bytes
            return True
        used = self.used_bytes()
        target = self._limit_bytes - self.held_back_bytes()
        if used <= target:
            self.is_exceeded = False
            self._reached_bytes = used
            return False
        if self.clients.backlog_bytes:
            self.clients.recount_backlogs()
            used = self.used_bytes()
        if self._fragmentation is not None and self._is_cache:
            self._fragmentation.count_write(max(used - max(self._reached_bytes, target), 0))
            lowered_bytes = target - (self._limit_bytes - self.held_back_bytes())
            target -= lowered_bytes
            self._reached_bytes -= lowered_bytes
        budget = _EVICTIONS_PER_TENACITY * self.instance.config.maxmemory_eviction_tenacity
        has_work_left = self.is_exceeded = False
        # On a replica and in a pause, data changes only as it is told to.
        while used > target and keyspace.removes_expired:
            if budget < 0 and used <= self._reached_bytes:
                has_work_left = True
                break
            if self._evictor is None or not self._may_evict() or not self._evictor.evict_one():
                # What is held back makes eviction start sooner, and never refuses a write.
                self.is_exceeded = used > self._limit_bytes
                break
            keyspace.journal.end_unit()
            budget -= 1
            used = self.used_bytes()
        self._reached_bytes = used
        return has_work_left

    def _may_evict(self) -> bool:
        return self.instance.keyspace.durability.failure is None


def _is_cache_hit(selected: Partition, command: Command, args: list[bytes]) -> bool:
    db = partition_of(selected, command, args)
    return (
        command.flags & LOCKS_ON_MISS != 0 and db is not None and command.keys(args)[0] in db.data
    )

"""Key locks, store locks and cache fills.

A lock belongs to its token. A key has at most one lock, and a store lock excludes every key lock of
its store. A fill is a lease on computing one missing entry, and holds up nothing but other callers
of OS.CACHEGET.
"""

from typing import Final, final

from respstore.base.clock import Clock
from respstore.base.errors import ReplyError
from respstore.base.limits import TIMERS_PER_TICK
from respstore.base.numbers import format_int, parse_int
from respstore.base.wheel import Wheel
from respstore.keyspace.named import shown, store_error
from respstore.keyspace.partition import Partition
from respstore.keyspace.tokens import Tokens
from respstore.keyspace.waiters import EXHAUSTED, RUN, SKIP, Wait, Waiter, Waiters
from respstore.resp.replies import Reply
from respstore.values.footprint import DICT_ENTRY, OBJECT, STRING, TIMER

LOCK_LOST: Final = "OS:LOCK_LOST the lock of this token is no longer held"
# A lock with its token, its lease, its key's string and its place in four tables.
_LOCK_BYTES: Final[int] = 2 * OBJECT + TIMER + STRING + 5 * DICT_ENTRY


@final
class Lock:
    def __init__(
        self, db: Partition, key: bytes | None, is_fill: bool, user: bytes, client_id: int
    ) -> None:
        self.db = db
        # None for the whole store.
        self.key = key
        self.is_fill = is_fill
        self.user = user
        self.client_id = client_id
        self.ends_with_client = False
        self.request_id: bytes | None = None
        self.token = 0
        # In monotonic time.
        self.granted_ms = 0

    def topic(self) -> object:
        """What those held up by this lock wait on. It outlives the lock, and so does the queue."""
        return _topic_of(self.db, self.key, self.is_fill)

    def is_bound_to(self, client_id: int) -> bool:
        """Whether this is a BOUND lock of that connection, which must then not wait for it.

        Any other lock may have been taken by another thread that shares a pool of connections, and
        may be released on any of them.
        """
        return self.ends_with_client and self.client_id == client_id

    def memory_bytes(self) -> int:
        return _LOCK_BYTES + len(self.key or b"")

    def refusal(self) -> ReplyError:
        complaint = "is locked" if self.key is None else f"has key '{shown(self.key)}' locked"
        return store_error("LOCKED", self.db.name, complaint)


class LockWait(Wait):
    """Wait for a lock to end. With `whole_store`, for every lock of its store to end.

    Each waiter stands in two queues: its own key's, or that of those who want the whole store, and
    one for everybody who waits in this store. The second is served when the whole store becomes
    free, so that the order of arrival holds across keys.
    """

    def __init__(self, obstacle: Lock, whole_store: bool, timeout_ms: int) -> None:
        own_queue = obstacle.db if whole_store else obstacle.topic()
        super().__init__("lock", [own_queue, _everybody_in(obstacle.db)], timeout_ms, None)
        self.obstacle = obstacle
        self.whole_store = whole_store

    def verdict(self, topic: object) -> int:
        db = self.obstacle.db
        # The holder of the store's lock may itself be waiting for a fill.
        if db.store_lock is not None and not self.obstacle.is_fill:
            return EXHAUSTED
        taken = db.fills if self.obstacle.is_fill else db.locks
        if self.whole_store:
            if db.locks and topic is not db:
                return EXHAUSTED
            # One lock may remain, if the waiter has its token.
            return RUN if len(db.locks) <= 1 else SKIP
        if self.obstacle.key not in taken:
            return RUN
        return EXHAUSTED if topic == self.obstacle.topic() else SKIP

    def ended(self) -> None:
        db = self.obstacle.db
        if self.whole_store and db.store_lock is None:
            db.keyspace.waiters.signal(_everybody_in(db))

    def timeout_reply(self) -> Reply:
        return self.obstacle.refusal()


@final
class TurnWait(Wait):
    """Wait, for a key that is free, behind an earlier request for the whole store."""

    def __init__(self, db: Partition, timeout_ms: int) -> None:
        refusal = store_error("LOCKED", db.name, "is awaited by an earlier request")
        super().__init__("lock", [_everybody_in(db)], timeout_ms, refusal)
        self._db = db

    def verdict(self, topic: object) -> int:
        return RUN if self._db.store_lock is None else EXHAUSTED


def _topic_of(db: Partition, key: bytes | None, is_fill: bool) -> object:
    return ("fill" if is_fill else "lock", db, key)


def _everybody_in(db: Partition) -> object:
    return ("lock waiters", db)


def first_woken(db: Partition, key: bytes | None, is_fill: bool) -> Waiter | None:
    """The first of those who wait for a key, or anywhere in the store, and are about to be served.

    Waiters are served between commands. So there are such only inside a transaction or a script
    that has ended a lock.
    """
    waiters = db.keyspace.waiters
    if not waiters.signalled:
        return None
    everybody = _everybody_in(db)
    if key is None or everybody in waiters.signalled:
        return waiters.first(everybody)
    return waiters.first(_topic_of(db, key, is_fill))


def obstacle_to(db: Partition, key: bytes | None, token: int) -> Lock | None:
    """A lock, other than the token's, that stands before a key or, for None, the whole store."""
    lock = db.store_lock
    if lock is None and db.locks:
        if key is not None:
            lock = db.locks.get(key)
        else:
            for lock in db.locks.values():
                if lock.token != token:
                    break
    return None if lock is None or lock.token == token else lock


@final
class Locks:
    def __init__(self, clock: Clock, waiters: Waiters, tokens: Tokens) -> None:
        self._clock = clock
        self._waiters = waiters
        self.by_token: dict[int, Lock] = {}
        self.by_client: dict[int, set[Lock]] = {}
        # The locks that are yet to be looked at, by the id of a connection that has closed.
        self._left_behind: dict[int, list[Lock]] = {}
        self.leases: Wheel[int] = Wheel()
        # Locks only: fills hold up no plain command.
        self.held = 0
        self.memory_bytes = 0
        # When the leases were last looked at, in monotonic time.
        self.checked_ms = 0
        self.tokens = tokens

    def find(self, token: bytes, user: bytes) -> Lock | None:
        number = parse_int(token)
        lock = None if number is None else self.by_token.get(number)
        if lock is None or lock.user != user:
            return None
        if lock.ends_with_client and lock.client_id in self._left_behind:
            return None
        # When many leases end at once, some are released a tick late. Their tokens are void now.
        is_backlog = self.leases.next_ms <= self.checked_ms
        has_lapsed = is_backlog and self.leases.timers[lock.token].deadline_ms <= self.checked_ms
        return None if has_lapsed else lock

    def has_granted(self, client_id: int, db: Partition) -> bool:
        """Whether a lock in this store was taken on this connection."""
        for lock in self.by_client.get(client_id, ()):
            if lock.db is db and not lock.is_fill:
                return True
        return False

    def bound_to(self, client_id: int, db: Partition, token: int) -> Lock | None:
        """A BOUND lock of this connection in this store, other than the token's."""
        for lock in self.by_client.get(client_id, ()):
            if lock.ends_with_client and lock.db is db and not lock.is_fill and lock.token != token:
                return lock
        return None

    def grant(self, lock: Lock, lease_ms: int) -> bytes:
        """Put a lock that nothing stands before in force, and return its token."""
        lock.token = self.tokens.issue()
        return self.put_in_force(lock, lease_ms)

    def put_in_force(self, lock: Lock, lease_ms: int) -> bytes:
        """As `grant`, for a lock that has its token."""
        lock.granted_ms = self._clock.monotonic_ms()
        self.by_token[lock.token] = lock
        self.by_client.setdefault(lock.client_id, set()).add(lock)
        if lock.key is None:
            lock.db.store_lock = lock
        else:
            (lock.db.fills if lock.is_fill else lock.db.locks)[lock.key] = lock
        self.memory_bytes += lock.memory_bytes()
        if not lock.is_fill:
            self.held += 1
            lock.db.pin_changed(lock.key)
        waiters = self._waiters
        if waiters.count and lock.key is not None and lock.db.store_lock is None:
            # A request for the whole store may now stop the store's queue. Those behind it who only
            # waited for an earlier store lock to end need not wait with it.
            waiters.signal(_topic_of(lock.db, None, False))
        self.extend(lock, lease_ms)
        return format_int(lock.token)

    def hand_to(self, lock: Lock, client_id: int) -> None:
        """Make it a lock of another connection, on which its request was sent again."""
        self._forget_client_of(lock)
        lock.client_id = client_id
        self.by_client.setdefault(client_id, set()).add(lock)

    def _forget_client_of(self, lock: Lock) -> None:
        taken = self.by_client[lock.client_id]
        taken.remove(lock)
        if not taken:
            del self.by_client[lock.client_id]

    def extend(self, lock: Lock, lease_ms: int) -> None:
        now_ms = self._clock.monotonic_ms()
        self.leases.set(lock.token, now_ms + lease_ms, now_ms)

    def lease_left_ms(self, lock: Lock) -> int:
        timer = self.leases.timers.get(lock.token)
        return 0 if timer is None else max(timer.deadline_ms - self._clock.monotonic_ms(), 0)

    def count_waiters(self, lock: Lock) -> int:
        queues = self._waiters.queues
        if lock.key is None:
            return len(queues.get(_everybody_in(lock.db), ()))
        for_whole_store = 0 if lock.is_fill else len(queues.get(lock.db, ()))
        return len(queues.get(lock.topic(), ())) + for_whole_store

    def release(self, lock: Lock) -> None:
        db = lock.db
        del self.by_token[lock.token]
        self._forget_client_of(lock)
        self.leases.cancel(lock.token)
        if lock.key is None:
            db.store_lock = None
        else:
            del (db.fills if lock.is_fill else db.locks)[lock.key]
        if self._waiters.count:
            self._wake_waiters(lock)
        self.memory_bytes -= lock.memory_bytes()
        if not lock.is_fill:
            self.held -= 1
            db.pin_changed(lock.key)
            if db.store is not None:
                db.store.settle_later()

    def _wake_waiters(self, ended: Lock) -> None:
        """Those behind a request for the whole store are left alone until it can be granted."""
        db = ended.db
        waiters = self._waiters
        is_store_wanted = db in waiters.queues and not ended.is_fill
        if ended.key is None or (is_store_wanted and not db.locks):
            waiters.signal(_everybody_in(db))
            return
        waiters.signal(ended.topic())
        if is_store_wanted and len(db.locks) == 1:
            # The holder of the last lock may be waiting to empty the store under its token.
            waiters.signal(db)

    def release_bound_to(self, client_id: int) -> None:
        """A great many are released by ticks. Their tokens are void at once."""
        if client_id in self.by_client:
            self._left_behind[client_id] = list(self.by_client[client_id])
            self._release_slice_of(client_id)

    def release_left_behind(self) -> bool:
        """One slice. True if there is more to do."""
        if self._left_behind:
            self._release_slice_of(next(iter(self._left_behind)))
        return len(self._left_behind) > 0

    def _release_slice_of(self, client_id: int) -> None:
        locks = self._left_behind[client_id]
        for lock in locks[-TIMERS_PER_TICK:]:
            if lock.is_bound_to(client_id) and lock.token in self.by_token:
                self.release(lock)
        del locks[-TIMERS_PER_TICK:]
        if not locks:
            del self._left_behind[client_id]

    def release_all(self) -> None:
        for lock in list(self.by_token.values()):
            self.release(lock)

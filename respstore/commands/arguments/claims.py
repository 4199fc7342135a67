"""What the commands that take a lock or a fill have in common."""

from typing import Final, final

from respstore.base.errors import ReplyError
from respstore.base.numbers import format_int
from respstore.commands.arguments.objectstore import Options, to_duration_ms
from respstore.core.session import TOP_LEVEL, Session
from respstore.core.spec.flags import BLOCKS, TAKES_LOCKS, WRITE
from respstore.keyspace.locks import Lock, first_woken
from respstore.keyspace.waiters import Wait, Waiter
from respstore.services.objectstore.lock_gate import LockGate

DEFAULT_LEASE_MS: Final = 30_000
DEFAULT_WAIT_MS: Final = 4000

CLAIM_OPTIONS: Final = "[LEASE milliseconds:int] [WAIT milliseconds:int] [BOUND]"
CLAIMS: Final = WRITE | BLOCKS | TAKES_LOCKS


@final
class Claim:
    """A request for a lock or a fill."""

    def __init__(self, session: Session, name: bytes, options: Options) -> None:
        self.session = session
        self.options = options
        lease = self.options.get(b"LEASE")
        wait = self.options.get(b"WAIT")
        self.lease_ms = DEFAULT_LEASE_MS if lease is None else to_duration_ms(lease, 1, "LEASE")
        self.wait_ms = DEFAULT_WAIT_MS if wait is None else to_duration_ms(wait, 0, "WAIT")
        self.request_id = self.options.request_id()
        self.db = session.db.keyspace.store(name)
        self.token = self.options.check_token(session)

    def patience_ms(self, obstacle: Lock) -> int:
        """Waiting for one's own connection would hold up the very request that ends the wait."""
        return 0 if obstacle.is_bound_to(self.session.id) else self.wait_ms

    def repeats(self, lock: Lock | None) -> bytes | None:
        """The lock's token, with a fresh lease, if this very request was granted it before."""
        if self.request_id is None or lock is None or lock.request_id != self.request_id:
            return None
        manager = self.db.keyspace.locks
        token = format_int(lock.token)
        if manager.find(token, self.session.user) is None:
            return None
        manager.hand_to(lock, self.session.id)
        manager.extend(lock, self.lease_ms)
        return token

    def waits(self, wait: Wait) -> Wait:
        """An earlier copy of this request may be ahead in the queue. Its grant must wake this."""
        if self.request_id is not None:
            wait.topics.append(self._copies())
        return wait

    def would_overtake(self, key: bytes | None, is_fill: bool) -> bool:
        """Whether a transaction or a script is taking what it has just freed for a waiter."""
        session = self.session
        return session.context != TOP_LEVEL and is_ahead(
            first_woken(self.db, key, is_fill), session
        )

    def grant(self, key: bytes | None, is_fill: bool) -> bytes:
        session = self.session
        manager = self.db.keyspace.locks
        if len(manager.by_token) >= session.instance.config.max_locks:
            raise ReplyError("ERR max number of locks reached")
        lock = Lock(self.db, key, is_fill, session.user, session.id)
        lock.ends_with_client = self.options.has(b"BOUND")
        if self.request_id is not None:
            lock.request_id = self.request_id
            self._wake_copies()
        if not is_fill:
            session.instance.service(LockGate).turn_on()
        return manager.grant(lock, self.lease_ms)

    def _copies(self) -> object:
        """The topic of the waiting requests that have this one's id."""
        return ("request", self.db, self.request_id)

    def _wake_copies(self) -> None:
        keyspace = self.db.keyspace
        for waiter in list(keyspace.waiters.queues.get(self._copies(), ())):
            if waiter is not self.session.waiter:
                keyspace.waiters.run_again(waiter, keyspace.clock.monotonic_ms())


def is_ahead(waiter: Waiter | None, session: Session) -> bool:
    own = session.waiter
    return waiter is not None and (own is None or waiter.arrival < own.arrival)

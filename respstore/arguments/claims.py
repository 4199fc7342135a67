"""What the commands that take a lock or a fill have in common."""

from typing import Final, final

from respstore.arguments.objectstore import Options, to_duration_ms
from respstore.errors import ReplyError
from respstore.session.lock_gate import LockGate
from respstore.session.session import TOP_LEVEL, Session
from respstore.spec.flags import BLOCKS, TAKES_LOCKS, WRITE
from respstore.store.locks import Lock, first_woken
from respstore.store.waiters import Waiter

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
        self.db = session.db.keyspace.store(name)
        self.token = self.options.check_token(session)

    def patience_ms(self, obstacle: Lock) -> int:
        """Waiting for one's own connection would hold up the very request that ends the wait."""
        return 0 if obstacle.is_bound_to(self.session.id) else self.wait_ms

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
        if not is_fill:
            session.instance.service(LockGate).turn_on()
        return manager.grant(lock, self.lease_ms)


def is_ahead(waiter: Waiter | None, session: Session) -> bool:
    own = session.waiter
    return waiter is not None and (own is None or waiter.arrival < own.arrival)

"""Locks and the cache scope."""

from typing import Final, final

from respstore.arguments.objectstore import (
    Options,
    check_key,
    held_lock,
    open_store,
    read_options,
    to_duration_ms,
)
from respstore.arguments.strings import as_string, set_string
from respstore.errors import ReplyError
from respstore.resp.replies import OK
from respstore.session.lock_gate import LockGate
from respstore.session.session import TOP_LEVEL, Session
from respstore.spec.command import Family
from respstore.spec.flags import BLOCKS, FAST, FENCED, GROWS, TAKES_LOCKS, WHOLE_STORE, WRITE
from respstore.store.locks import Lock, LockWait, TurnWait, first_woken, obstacle_to
from respstore.store.partition import Partition
from respstore.store.waiters import Waiter

locks = Family("objectstore")

DEFAULT_LEASE_MS: Final = 30_000
DEFAULT_WAIT_MS: Final = 4000

_CLAIM_OPTIONS: Final = "[LEASE milliseconds:int] [WAIT milliseconds:int] [BOUND]"
_CLAIMS: Final = WRITE | BLOCKS | TAKES_LOCKS
_BOUND: Final = [b"BOUND"]
_TIMES: Final = [b"LEASE", b"WAIT"]


@final
class _Claim:
    """A request for a lock or a fill."""

    def __init__(self, session: Session, name: bytes, words: list[bytes]) -> None:
        self.session = session
        self.options: Options = read_options(words, _BOUND, _TIMES)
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
        return session.context != TOP_LEVEL and _is_ahead(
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


@final
class _CacheWait(LockWait):
    def timeout_reply(self) -> object:
        db = self.obstacle.db
        key = self.obstacle.key or b""
        # The lock may have changed hands since this wait began.
        blocker = db.store_lock or db.locks.get(key) or db.fills.get(key) or self.obstacle
        return [b"busy", db.keyspace.locks.lease_left_ms(blocker)]


def _is_ahead(waiter: Waiter | None, session: Session) -> bool:
    own = session.waiter
    return waiter is not None and (own is None or waiter.arrival < own.arrival)


def _is_behind_store_claim(session: Session, db: Partition) -> bool:
    """Whether an earlier request waits for the whole store, and not for a lock of ours."""
    keyspace = db.keyspace
    if not keyspace.waiters.count or not _is_ahead(keyspace.waiters.first(db), session):
        return False
    return len(db.locks) > 0 and not keyspace.locks.has_granted(session.id, db)


@locks.command(
    f"OS.LOCK store:store key:edit {_CLAIM_OPTIONS}",
    _CLAIMS | FAST,
    "Lock a key, and return the lock's token.",
)
def lock_key(session: Session, name: bytes, key: bytes, words: list[bytes]) -> object:
    claim = _Claim(session, name, words)
    check_key(claim.db, key)
    obstacle = obstacle_to(claim.db, key, 0)
    if obstacle is not None:
        return LockWait(obstacle, False, claim.patience_ms(obstacle))
    if _is_behind_store_claim(session, claim.db) or claim.would_overtake(key, False):
        return TurnWait(claim.db, claim.wait_ms)
    return claim.grant(key, False)


@locks.command(
    f"OS.LOCKSTORE store:store {_CLAIM_OPTIONS}",
    _CLAIMS | WHOLE_STORE,
    "Lock a whole store, and return the lock's token.",
)
def lock_store(session: Session, name: bytes, words: list[bytes]) -> object:
    claim = _Claim(session, name, words)
    obstacle = claim.db.keyspace.locks.bound_to(session.id, claim.db, 0)
    obstacle = obstacle or obstacle_to(claim.db, None, 0)
    if obstacle is not None:
        return LockWait(obstacle, True, claim.patience_ms(obstacle))
    if claim.would_overtake(None, False):
        return TurnWait(claim.db, claim.wait_ms)
    return claim.grant(None, False)


@locks.command("OS.EXTEND token milliseconds:int", FAST, "Give a lock or a fill a new lease.")
def extend(session: Session, token: bytes, lease: bytes) -> object:
    lease_ms = to_duration_ms(lease, 1, "the lease")
    session.db.keyspace.locks.extend(held_lock(session, token), lease_ms)
    return OK


@locks.command("OS.UNLOCK token", FAST, "Release a lock, or give up a fill.")
def unlock(session: Session, token: bytes) -> object:
    session.db.keyspace.locks.release(held_lock(session, token))
    return OK


@locks.command(
    f"OS.CACHEGET store:store key:update {_CLAIM_OPTIONS} [TOKEN token]",
    _CLAIMS | FAST | FENCED,
    "Read a cached value, or become the one caller that computes it.",
)
def cache_get(session: Session, name: bytes, key: bytes, words: list[bytes]) -> object:
    claim = _Claim(session, name, words)
    db = claim.db
    check_key(db, key)
    obstacle = obstacle_to(db, key, claim.token)
    if obstacle is None and db.fills:
        obstacle = db.fills.get(key)
    if obstacle is not None:
        return _CacheWait(obstacle, False, claim.patience_ms(obstacle))
    value = as_string(db.read(key))
    if value is not None:
        return [b"hit", value]
    if claim.would_overtake(key, True):
        return [b"busy", 0]
    return [b"miss", claim.grant(key, True)]


@locks.command(
    "OS.CACHEPUT store:store key:overwrite token value [PX milliseconds:int] [TOKEN token]",
    WRITE | GROWS | FAST | FENCED,
    "Store the answer of a fill, unless it has been cancelled.",
)
def cache_put(
    session: Session, name: bytes, key: bytes, token: bytes, value: bytes, words: list[bytes]
) -> int:
    options = read_options(words, [], [b"PX"])
    deadline_ms = options.deadline_ms(session, "os.cacheput")
    db = open_store(session, name, options)
    check_key(db, key)
    fill = db.fills.get(key)
    if fill is None or fill is not db.keyspace.locks.find(token, session.user):
        return 0
    # The write itself ends the fill and wakes those who wait for it.
    set_string(session, db, key, value, deadline_ms)
    return 1

"""Locks. OS.EXTEND and OS.UNLOCK also serve the fills of the cache scope."""

from typing import Final

from respstore.base.errors import SYNTAX, ReplyError
from respstore.base.numbers import parse_int
from respstore.commands.arguments.claims import CLAIM_OPTIONS, CLAIMS, Claim, is_ahead
from respstore.commands.arguments.objectstore import (
    check_key,
    held_lock,
    read_options,
    to_duration_ms,
)
from respstore.core.session import Session
from respstore.core.spec.command import Family
from respstore.core.spec.flags import FAST, NAMES_LOCK, RELEASES_LOCK, WHOLE_STORE
from respstore.keyspace.locks import LOCK_LOST, Lock, LockWait, TurnWait, obstacle_to
from respstore.keyspace.partition import Partition
from respstore.keyspace.waiters import Result
from respstore.resp.replies import OK, Reply

locks = Family("objectstore")

_BOUND: Final = [b"BOUND"]
_VALUED: Final = [b"LEASE", b"WAIT", b"ID"]


def _is_behind_store_claim(session: Session, db: Partition) -> bool:
    """Whether an earlier request waits for the whole store, and not for a lock of ours."""
    keyspace = db.keyspace
    if not keyspace.waiters.count or not is_ahead(keyspace.waiters.first(db), session):
        return False
    return len(db.locks) > 0 and not keyspace.locks.has_granted(session.id, db)


@locks.command(
    f"OS.LOCK store:store key:edit {CLAIM_OPTIONS} [ID request-id]",
    CLAIMS | FAST,
    "Lock a key, and return the lock's token.",
)
def lock_key(session: Session, name: bytes, key: bytes, words: list[bytes]) -> Result:
    claim = Claim(session, name, read_options(words, _BOUND, _VALUED))
    check_key(claim.db, key)
    token = claim.repeats(claim.db.locks.get(key))
    if token is not None:
        return token
    obstacle = obstacle_to(claim.db, key, 0)
    if obstacle is not None:
        return claim.waits(LockWait(obstacle, False, claim.patience_ms(obstacle)))
    if _is_behind_store_claim(session, claim.db) or claim.would_overtake(key, False):
        return claim.waits(TurnWait(claim.db, claim.wait_ms))
    return claim.grant(key, False)


@locks.command(
    f"OS.LOCKSTORE store:store {CLAIM_OPTIONS} [ID request-id]",
    CLAIMS | WHOLE_STORE,
    "Lock a whole store, and return the lock's token.",
)
def lock_store(session: Session, name: bytes, words: list[bytes]) -> Result:
    claim = Claim(session, name, read_options(words, _BOUND, _VALUED))
    token = claim.repeats(claim.db.store_lock)
    if token is not None:
        return token
    obstacle = claim.db.keyspace.locks.bound_to(session.id, claim.db, 0)
    obstacle = obstacle or obstacle_to(claim.db, None, 0)
    if obstacle is not None:
        return claim.waits(LockWait(obstacle, True, claim.patience_ms(obstacle)))
    if claim.would_overtake(None, False):
        return claim.waits(TurnWait(claim.db, claim.wait_ms))
    return claim.grant(None, False)


def _store_of_lock(db: Partition, args: list[bytes]) -> list[bytes]:
    lock = db.keyspace.locks.by_token.get(parse_int(args[1]) or 0)
    return [] if lock is None else [lock.db.acl_name()]


def _lock_in(session: Session, token: bytes, words: list[bytes]) -> Lock:
    """A cluster routes by the word after the token: the store's name or, in a database, the key."""
    if len(words) > 1:
        raise ReplyError(SYNTAX)
    lock = held_lock(session, token)
    if words and words[0] != lock.db.name and (lock.db.store is not None or words[0] != lock.key):
        raise ReplyError(LOCK_LOST)
    return lock


@locks.command(
    "OS.EXTEND token milliseconds:int [store:shard]",
    FAST | NAMES_LOCK,
    "Give a lock or a fill a new lease.",
    stores=_store_of_lock,
)
def extend(session: Session, token: bytes, lease: bytes, words: list[bytes]) -> Reply:
    lease_ms = to_duration_ms(lease, 1, "the lease")
    session.db.keyspace.locks.extend(_lock_in(session, token, words), lease_ms)
    return OK


@locks.command(
    "OS.UNLOCK token [store:shard]",
    FAST | NAMES_LOCK | RELEASES_LOCK,
    "Release a lock, or give up a fill.",
)
def unlock(session: Session, token: bytes, words: list[bytes]) -> Reply:
    session.db.keyspace.locks.release(_lock_in(session, token, words))
    return OK

"""Setting and reading a key's TTL."""

from typing import Final

from respstore.base.numbers import to_int
from respstore.commands.arguments.deadlines import (
    PAST_IS_EXPIRY,
    condition_holds,
    to_conditions,
    to_deadline_ms,
)
from respstore.core.session import Session
from respstore.core.spec.command import Family
from respstore.core.spec.flags import FAST, READ, WRITE
from respstore.core.spec.tips import VARIES
from respstore.keyspace.partition import NO_DEADLINE, Partition
from respstore.keyspace.ttl_changes import drop_ttl, expire_at

expiry = Family("generic", since="2.6")

_CONDITION_USAGE: Final = "[NX|XX|GT|LT]"


def _expire(
    session: Session, key: bytes, amount: bytes, unit: bytes, words: list[bytes], command_name: str
) -> int:
    db = session.db
    conditions = to_conditions(words) if words else words
    deadline_ms = to_deadline_ms(to_int(amount), unit, db.keyspace.now_ms, command_name)
    if db.write(key) is None:
        return 0
    for condition in conditions:
        # A store's TTL is only a fallback, so a key that has no other counts as having none.
        present_ms = db.own_deadline_ms(key)
        if not condition_holds(condition, present_ms != NO_DEADLINE, present_ms, deadline_ms):
            return 0
    expire_at(db, key, deadline_ms, session.has(PAST_IS_EXPIRY))
    return 1


@expiry.command(
    f"EXPIRE key:edit seconds:int {_CONDITION_USAGE}",
    WRITE | FAST,
    "Set a TTL in seconds.",
    since="1.0",
    extras_since="7.0",
)
def expire(session: Session, key: bytes, amount: bytes, words: list[bytes]) -> int:
    return _expire(session, key, amount, b"EX", words, "expire")


@expiry.command(
    f"PEXPIRE key:edit milliseconds:int {_CONDITION_USAGE}",
    WRITE | FAST,
    "Set a TTL in milliseconds.",
    extras_since="7.0",
)
def pexpire(session: Session, key: bytes, amount: bytes, words: list[bytes]) -> int:
    return _expire(session, key, amount, b"PX", words, "pexpire")


@expiry.command(
    f"EXPIREAT key:edit unix-time-seconds:time {_CONDITION_USAGE}",
    WRITE | FAST,
    "Set when a key expires, in Unix seconds.",
    since="1.2",
    extras_since="7.0",
)
def expireat(session: Session, key: bytes, amount: bytes, words: list[bytes]) -> int:
    return _expire(session, key, amount, b"EXAT", words, "expireat")


@expiry.command(
    f"PEXPIREAT key:edit unix-time-milliseconds:time {_CONDITION_USAGE}",
    WRITE | FAST,
    "Set when a key expires, in Unix milliseconds.",
    extras_since="7.0",
)
def pexpireat(session: Session, key: bytes, amount: bytes, words: list[bytes]) -> int:
    return _expire(session, key, amount, b"PXAT", words, "pexpireat")


@expiry.command("PERSIST key:edit", WRITE | FAST, "Take away a key's own TTL.", since="2.2")
def persist(session: Session, key: bytes) -> int:
    return 1 if drop_ttl(session.db, key) else 0


def _deadline_from(db: Partition, key: bytes, origin_ms: int, unit_ms: int) -> int:
    if db.peek(key) is None:
        return -2
    deadline_ms = db.deadline_ms(key)
    if deadline_ms == NO_DEADLINE:
        return -1
    return (max(deadline_ms - origin_ms, 0) + unit_ms // 2) // unit_ms


@expiry.command(
    "TTL key:read", READ | FAST, "Give the seconds a key has left.", since="1.0", tips=VARIES
)
def ttl(session: Session, key: bytes) -> int:
    return _deadline_from(session.db, key, session.db.keyspace.now_ms, 1000)


@expiry.command(
    "PTTL key:read",
    READ | FAST,
    "Give the milliseconds a key has left.",
    tips=VARIES,
)
def pttl(session: Session, key: bytes) -> int:
    return _deadline_from(session.db, key, session.db.keyspace.now_ms, 1)


@expiry.command(
    "EXPIRETIME key:read", READ | FAST, "Give when a key expires, in Unix seconds.", since="7.0"
)
def expiretime(session: Session, key: bytes) -> int:
    return _deadline_from(session.db, key, 0, 1000)


@expiry.command(
    "PEXPIRETIME key:read",
    READ | FAST,
    "Give when a key expires, in Unix milliseconds.",
    since="7.0",
)
def pexpiretime(session: Session, key: bytes) -> int:
    return _deadline_from(session.db, key, 0, 1)

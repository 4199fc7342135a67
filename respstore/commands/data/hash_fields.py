"""Hash commands that take a FIELDS list: field TTLs, HGETEX, HSETEX and HGETDEL.

A new deadline is journalled as an absolute time, without its conditions, and one that has already
passed as HDEL.
"""

from typing import Final

from respstore.base.errors import SYNTAX
from respstore.base.numbers import format_int
from respstore.base.wheel import NEVER
from respstore.commands.arguments.collections import as_hash, hash_or_new, recount_change
from respstore.commands.arguments.deadlines import (
    EXPIRY_USAGE,
    condition_holds,
)
from respstore.commands.arguments.hash_fields import (
    VALKEY_BAD_COUNT,
    FieldsRequest,
    check_fields,
    follows_valkey,
)
from respstore.commands.arguments.quota import check_assignments, has_quota
from respstore.core.session import Session
from respstore.core.spec.command import Family
from respstore.core.spec.flags import FAST, GROWS, READ, WRITE
from respstore.core.spec.tips import VARIES
from respstore.keyspace.events import HASH
from respstore.keyspace.notifications import notify_fields
from respstore.resp.replies import Reply
from respstore.values.hash import HashValue

family: Final = Family("hash", since="7.4 valkey-9.0")

# What is answered for each field.
_NO_FIELD: Final = -2
_NO_TTL: Final = -1
_REFUSED: Final = 0
_DONE: Final = 1
_DELETED: Final = 2

_FIELDS: Final = "FIELDS numfields:int field..."


def _fields_clause(fields: list[bytes]) -> list[bytes]:
    return [b"FIELDS", format_int(len(fields))] + fields


# Setting and dropping deadlines


def _report_removal(
    session: Session, key: bytes, value: HashValue, count: int, by_deadline: bool
) -> None:
    """To Valkey, fields that were given a deadline in the past have expired."""
    has_expired = by_deadline and follows_valkey(session)
    if has_expired:
        session.db.keyspace.stats.expired_members += count
    session.db.shrunk(key, value, HASH, b"hexpired" if has_expired else b"hdel")


def _set_deadlines(
    session: Session,
    key: bytes,
    value: HashValue,
    fields: list[bytes],
    deadline_ms: int,
    condition: bytes,
) -> list[int]:
    db = session.db
    is_past = db.is_past(deadline_ms)
    outcomes: list[int] = []
    affected: list[bytes] = []
    for field in fields:
        present_ms = value.deadline_ms(field)
        if not value.has(field):
            outcomes.append(_NO_FIELD)
        elif condition and not condition_holds(
            condition, present_ms != NEVER, present_ms, deadline_ms
        ):
            outcomes.append(_REFUSED)
        else:
            if is_past:
                value.remove(field)
            else:
                value.expire_at(field, deadline_ms, db.keyspace.now_ms)
            outcomes.append(_DELETED if is_past else _DONE)
            affected.append(field)
    if not affected:
        return outcomes
    if session.is_journalled():
        expiry = [b"HPEXPIREAT", key, format_int(deadline_ms)] + _fields_clause(affected)
        session.record([b"HDEL", key] + affected if is_past else expiry)
    if is_past:
        _report_removal(session, key, value, len(affected), True)
    else:
        db.adjusted(key, HASH, b"hexpire")
    notify_fields(db, key, b"hdel" if is_past else b"hexpire", affected)
    recount_change(db, len(affected))
    return outcomes


def _drop_deadlines(
    session: Session, key: bytes, value: HashValue, fields: list[bytes]
) -> list[int]:
    outcomes: list[int] = []
    dropped: list[bytes] = []
    for field in fields:
        if value.persist(field):
            outcomes.append(_DONE)
            dropped.append(field)
        else:
            outcomes.append(_NO_TTL if value.has(field) else _NO_FIELD)
    if dropped:
        if session.is_journalled():
            session.record([b"HPERSIST", key] + _fields_clause(fields))
        session.db.adjusted(key, HASH, b"hpersist")
        notify_fields(session.db, key, b"hpersist", dropped)
    return outcomes


def _expire(
    session: Session, key: bytes, amount: bytes, words: list[bytes], unit: bytes, command_name: str
) -> list[int]:
    found = session.db.write(key)
    # Redis finds a wrong type before a malformed request, and Valkey after.
    if not follows_valkey(session):
        as_hash(found)
    request = FieldsRequest(session, command_name, words)
    request.read_expire(amount, unit)
    value = as_hash(found)
    if value is None:
        return [_NO_FIELD] * len(request.items)
    return _set_deadlines(
        session, key, value, request.items, request.deadline_ms, request.condition
    )


@family.command(
    f"HEXPIRE key:edit seconds:int [NX|XX|GT|LT] {_FIELDS}",
    WRITE | FAST,
    "Give fields a TTL in seconds.",
)
def hexpire(session: Session, key: bytes, amount: bytes, words: list[bytes]) -> list[int]:
    return _expire(session, key, amount, words, b"EX", "hexpire")


@family.command(
    f"HPEXPIRE key:edit milliseconds:int [NX|XX|GT|LT] {_FIELDS}",
    WRITE | FAST,
    "Give fields a TTL in milliseconds.",
)
def hpexpire(session: Session, key: bytes, amount: bytes, words: list[bytes]) -> list[int]:
    return _expire(session, key, amount, words, b"PX", "hpexpire")


@family.command(
    f"HEXPIREAT key:edit unix-time-seconds:time [NX|XX|GT|LT] {_FIELDS}",
    WRITE | FAST,
    "Make fields expire at a Unix time in seconds.",
)
def hexpireat(session: Session, key: bytes, amount: bytes, words: list[bytes]) -> list[int]:
    return _expire(session, key, amount, words, b"EXAT", "hexpireat")


@family.command(
    f"HPEXPIREAT key:edit unix-time-milliseconds:time [NX|XX|GT|LT] {_FIELDS}",
    WRITE | FAST,
    "Make fields expire at a Unix time in milliseconds.",
)
def hpexpireat(session: Session, key: bytes, amount: bytes, words: list[bytes]) -> list[int]:
    return _expire(session, key, amount, words, b"PXAT", "hpexpireat")


@family.command(f"HPERSIST key:edit {_FIELDS}", WRITE | FAST, "Drop the TTLs of fields.")
def hpersist(
    session: Session, key: bytes, token: bytes, count: bytes, fields: list[bytes]
) -> list[int]:
    value = as_hash(session.db.write(key))
    check_fields(session, token, count, len(fields), VALKEY_BAD_COUNT)
    if value is None:
        return [_NO_FIELD] * len(fields)
    return _drop_deadlines(session, key, value, fields)


# Reading deadlines


def _deadlines(
    session: Session,
    key: bytes,
    token: bytes,
    count: bytes,
    fields: list[bytes],
    since_ms: int,
    unit_ms: int,
) -> list[int]:
    """Each field's deadline as a time since `since_ms`, rounded up to whole units."""
    value = as_hash(session.db.read(key))
    check_fields(session, token, count, len(fields), SYNTAX)
    times: list[int] = []
    for field in fields:
        deadline_ms = NEVER if value is None else value.deadline_ms(field)
        if deadline_ms != NEVER:
            times.append((deadline_ms - since_ms + unit_ms - 1) // unit_ms)
        else:
            times.append(_NO_TTL if value is not None and value.has(field) else _NO_FIELD)
    return times


@family.command(
    f"HTTL key:read {_FIELDS}",
    READ | FAST,
    "Get the TTLs of fields in seconds.",
    tips=VARIES,
)
def httl(
    session: Session, key: bytes, token: bytes, count: bytes, fields: list[bytes]
) -> list[int]:
    return _deadlines(session, key, token, count, fields, session.db.keyspace.now_ms, 1000)


@family.command(
    f"HPTTL key:read {_FIELDS}",
    READ | FAST,
    "Get the TTLs of fields in milliseconds.",
    tips=VARIES,
)
def hpttl(
    session: Session, key: bytes, token: bytes, count: bytes, fields: list[bytes]
) -> list[int]:
    return _deadlines(session, key, token, count, fields, session.db.keyspace.now_ms, 1)


@family.command(
    f"HEXPIRETIME key:read {_FIELDS}", READ | FAST, "Get when fields expire, in Unix seconds."
)
def hexpiretime(
    session: Session, key: bytes, token: bytes, count: bytes, fields: list[bytes]
) -> list[int]:
    return _deadlines(session, key, token, count, fields, 0, 1000)


@family.command(
    f"HPEXPIRETIME key:read {_FIELDS}", READ | FAST, "Get when fields expire, in Unix milliseconds."
)
def hpexpiretime(
    session: Session, key: bytes, token: bytes, count: bytes, fields: list[bytes]
) -> list[int]:
    return _deadlines(session, key, token, count, fields, 0, 1)


# Values and deadlines together


def _pop_fields(
    session: Session, key: bytes, value: HashValue, fields: list[bytes], by_deadline: bool
) -> list[bytes | None]:
    contents: list[bytes | None] = []
    taken: list[bytes] = []
    for field in fields:
        contents.append(value.get(field))
        if value.remove(field):
            taken.append(field)
    if taken:
        if session.is_journalled():
            session.record([b"HDEL", key] + fields)
        _report_removal(session, key, value, len(taken), by_deadline)
        notify_fields(session.db, key, b"hdel", taken)
        recount_change(session.db, len(taken))
    return contents


@family.command(
    f"HGETDEL key:pop {_FIELDS}",
    WRITE | FAST,
    "Get fields and remove them.",
    since="8.0 valkey-9.1",
)
def hgetdel(session: Session, key: bytes, token: bytes, count: bytes, fields: list[bytes]) -> Reply:
    value = as_hash(session.db.write(key))
    check_fields(session, token, count, len(fields), VALKEY_BAD_COUNT)
    if value is None:
        return [None] * len(fields)
    return _pop_fields(session, key, value, fields, False)


@family.command(
    f"HGETEX key:update [{EXPIRY_USAGE}|PERSIST] {_FIELDS}",
    WRITE | FAST,
    "Get fields, and set or drop their TTLs.",
    since="8.0 valkey-9.0",
)
def hgetex(session: Session, key: bytes, words: list[bytes]) -> Reply:
    db = session.db
    value = as_hash(db.write(key))
    request = FieldsRequest(session, "hgetex", words)
    request.read_getex()
    fields, deadline_ms = request.items, request.deadline_ms
    if value is None:
        return [None] * len(fields)
    if db.is_past(deadline_ms):
        return _pop_fields(session, key, value, fields, True)
    contents = [value.get(field) for field in fields]
    if deadline_ms != NEVER:
        _set_deadlines(session, key, value, fields, deadline_ms, b"")
    elif request.ttl == b"PERSIST":
        _drop_deadlines(session, key, value, fields)
    return contents


def _may_assign(request: FieldsRequest, value: HashValue | None, fields: list[bytes]) -> bool:
    if request.key_condition and (value is None) != (request.key_condition == b"NX"):
        return False
    if request.condition:
        must_exist = request.condition == b"FXX"
        for field in fields:
            if (value is not None and value.has(field)) != must_exist:
                return False
    return True


@family.command(
    f"HSETEX key:edit [NX|XX] [FNX|FXX] [{EXPIRY_USAGE}|KEEPTTL] "
    "FIELDS numfields:int (field value)...",
    WRITE | GROWS | FAST,
    "Set fields and their TTLs, if all or none of them exist.",
    since="8.0 valkey-9.0",
)
def hsetex(session: Session, key: bytes, words: list[bytes]) -> bool:
    request = FieldsRequest(session, "hsetex", words)
    request.read_setex()
    pairs = request.items
    fields = [pairs[position] for position in range(0, len(pairs), 2)]
    db = session.db
    value = as_hash(db.write(key))
    if not _may_assign(request, value, fields):
        return False
    if has_quota(db) and not db.is_past(request.deadline_ms):
        check_assignments(db, value, pairs)
    value = hash_or_new(db, key, value)
    for position, field in enumerate(fields):
        value.put(field, pairs[2 * position + 1])
        if not request.ttl:
            value.persist(field)
    db.changed(key, HASH, b"hset")
    notify_fields(db, key, b"hset", fields)
    # Where the fields get a deadline, that step counts them.
    recount_change(db, len(fields) if request.deadline_ms == NEVER else 0)
    if session.is_journalled():
        options = [b"KEEPTTL"] if request.ttl == b"KEEPTTL" else []
        session.record([b"HSETEX", key] + options + [b"FIELDS", format_int(len(fields))] + pairs)
    if request.deadline_ms != NEVER:
        if db.is_past(request.deadline_ms) and follows_valkey(session):
            db.notify(key, HASH, b"hexpire")
        _set_deadlines(session, key, value, fields, request.deadline_ms, b"")
    return True

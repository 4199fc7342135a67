"""Hash commands that take a FIELDS list: field TTLs, HGETEX, HSETEX and HGETDEL.

A new deadline is journalled as an absolute time, without its conditions, and one that has already
passed as HDEL.
"""

from typing import Final, final

from respstore.base.errors import ReplyError, to_text, wrong_arity
from respstore.base.numbers import INT32_MAX, format_int, to_int, to_int_between
from respstore.base.wheel import NEVER
from respstore.base.words import keyword
from respstore.commands.arguments.collections import as_hash, hash_or_new, recount_change
from respstore.commands.arguments.deadlines import (
    CONDITIONS,
    EXPIRY_USAGE,
    condition_holds,
    invalid_expiry,
    to_deadline_ms,
)
from respstore.commands.arguments.options import OptionCursor
from respstore.commands.arguments.quota import check_assignments, has_quota
from respstore.core.session import Session
from respstore.core.spec.command import Family
from respstore.core.spec.flags import FAST, GROWS, READ, WRITE
from respstore.core.spec.tips import VARIES
from respstore.keyspace.events import HASH
from respstore.resp.replies import Reply
from respstore.values.hash import HashValue

family: Final = Family("hash", since="7.4 valkey-9.0")

_LATEST_DEADLINE_MS: Final = (1 << 46) - 1
_UNITS: Final = (b"EX", b"PX", b"EXAT", b"PXAT")

# What is answered for each field.
_NO_FIELD: Final = -2
_NO_TTL: Final = -1
_REFUSED: Final = 0
_DONE: Final = 1
_DELETED: Final = 2

_FIELDS: Final = "FIELDS numfields:int field..."
_BAD_COUNT: Final = "ERR Number of fields must be a positive integer"


def _check_fields(token: bytes, count: bytes, given: int, bad_count: str = _BAD_COUNT) -> None:
    """Check the first two words of `FIELDS numfields field...`."""
    if keyword(token) != b"FIELDS":
        raise ReplyError("ERR Mandatory argument FIELDS is missing or not at the right position")
    number = to_int(count, bad_count)
    if number < 1:
        raise ReplyError(bad_count)
    if number != given:
        raise ReplyError("ERR The `numfields` parameter must match the number of arguments")


def _fields_at(words: list[bytes], position: int, bad_count: str = _BAD_COUNT) -> list[bytes]:
    fields = words[position + 2 :]
    _check_fields(words[position], words[position + 1], len(fields), bad_count)
    return fields


def _to_field_deadline_ms(session: Session, word: bytes, unit: bytes, command_name: str) -> int:
    amount = to_int(word)
    if amount < 0:
        raise ReplyError("ERR invalid expire time, must be >= 0")
    deadline_ms = to_deadline_ms(amount, unit, session.db.keyspace.now_ms, command_name)
    if deadline_ms > _LATEST_DEADLINE_MS:
        raise invalid_expiry(command_name)
    return deadline_ms


def _fields_clause(fields: list[bytes]) -> list[bytes]:
    return [b"FIELDS", format_int(len(fields))] + fields


# Setting and dropping deadlines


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
        db.shrunk(key, value, HASH, b"hdel")
    else:
        db.adjusted(key, HASH, b"hexpire")
    recount_change(db, len(affected))
    return outcomes


def _drop_deadlines(
    session: Session, key: bytes, value: HashValue, fields: list[bytes]
) -> list[int]:
    outcomes: list[int] = []
    dropped = 0
    for field in fields:
        if value.persist(field):
            outcomes.append(_DONE)
            dropped += 1
        else:
            outcomes.append(_NO_TTL if value.has(field) else _NO_FIELD)
    if dropped:
        if session.is_journalled():
            session.record([b"HPERSIST", key] + _fields_clause(fields))
        session.db.adjusted(key, HASH, b"hpersist")
    return outcomes


def _expire(
    session: Session, key: bytes, amount: bytes, words: list[bytes], unit: bytes, command_name: str
) -> list[int]:
    value = as_hash(session.db.write(key))
    deadline_ms = _to_field_deadline_ms(session, amount, unit, command_name)
    option = keyword(words[0])
    condition = option if option in CONDITIONS else b""
    fields = _fields_at(
        words,
        1 if condition else 0,
        "ERR Parameter `numFields` should be greater than 0",
    )
    if value is None:
        return [_NO_FIELD] * len(fields)
    return _set_deadlines(session, key, value, fields, deadline_ms, condition)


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
    _check_fields(token, count, len(fields))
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
    _check_fields(token, count, len(fields))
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


def _take(value: HashValue, field: bytes) -> bytes | None:
    content = value.get(field)
    value.remove(field)
    return content


def _pop_fields(
    session: Session, key: bytes, value: HashValue, fields: list[bytes]
) -> list[bytes | None]:
    size_before = value.size()
    contents = [_take(value, field) for field in fields]
    if value.size() < size_before:
        if session.is_journalled():
            session.record([b"HDEL", key] + fields)
        session.db.shrunk(key, value, HASH, b"hdel")
        recount_change(session.db, size_before - value.size())
    return contents


@family.command(
    f"HGETDEL key:pop {_FIELDS}",
    WRITE | FAST,
    "Get fields and remove them.",
    since="8.0 valkey-9.1",
)
def hgetdel(session: Session, key: bytes, token: bytes, count: bytes, fields: list[bytes]) -> Reply:
    value = as_hash(session.db.write(key))
    _check_fields(token, count, len(fields))
    if value is None:
        return [None] * len(fields)
    return _pop_fields(session, key, value, fields)


@family.command(
    f"HGETEX key:update [{EXPIRY_USAGE}|PERSIST] {_FIELDS}",
    WRITE | FAST,
    "Get fields, and set or drop their TTLs.",
    since="8.0 valkey-9.0",
)
def hgetex(session: Session, key: bytes, words: list[bytes]) -> Reply:
    db = session.db
    value = as_hash(db.write(key))
    option = keyword(words[0])
    deadline_ms = NEVER
    position = 1 if option == b"PERSIST" else 0
    if option in _UNITS:
        if len(words) < 4:
            raise wrong_arity("hgetex")
        deadline_ms = _to_field_deadline_ms(session, words[1], option, "hgetex")
        position = 2
    fields = _fields_at(words, position)
    if value is None:
        return [None] * len(fields)
    if db.is_past(deadline_ms):
        return _pop_fields(session, key, value, fields)
    contents = [value.get(field) for field in fields]
    if deadline_ms != NEVER:
        _set_deadlines(session, key, value, fields, deadline_ms, b"")
    elif option == b"PERSIST":
        _drop_deadlines(session, key, value, fields)
    return contents


@final
class _Assignment:
    """The arguments of HSETEX."""

    def __init__(self, session: Session, words: list[bytes]) -> None:
        self.condition = b""
        self.keeps_ttl = False
        self.deadline_ms = NEVER
        options = OptionCursor(words)
        while options.more() and options.peek() != b"FIELDS":
            self._read_option(session, options)
        position = options.position
        if position + 3 >= len(words):
            raise wrong_arity("hsetex")
        count = to_int_between(words[position + 1], 1, INT32_MAX, "ERR invalid number of fields")
        if len(words) != position + 2 + 2 * count:
            raise wrong_arity("hsetex")
        self.clause_position = position
        self.fields = [words[index] for index in range(position + 2, len(words), 2)]

    def _read_option(self, session: Session, options: OptionCursor) -> None:
        word = options.word()
        option = keyword(word)
        if option == b"FNX" or option == b"FXX":
            if self.condition:
                raise ReplyError("ERR Only one of FXX or FNX arguments can be specified")
            self.condition = option
        elif option not in _UNITS and option != b"KEEPTTL":
            raise ReplyError(f"ERR unknown argument: {to_text(word)}")
        elif self.keeps_ttl or self.deadline_ms != NEVER:
            raise ReplyError(
                "ERR Only one of EX, PX, EXAT, PXAT or KEEPTTL arguments can be specified"
            )
        elif option == b"KEEPTTL":
            self.keeps_ttl = True
        else:
            self.deadline_ms = _to_field_deadline_ms(session, options.word(), option, "hsetex")

    def is_allowed_on(self, value: HashValue | None) -> bool:
        if self.condition:
            must_exist = self.condition == b"FXX"
            for field in self.fields:
                if (value is not None and value.has(field)) != must_exist:
                    return False
        return True


@family.command(
    f"HSETEX key:edit [FNX|FXX] [{EXPIRY_USAGE}|KEEPTTL] FIELDS numfields:int (field value)...",
    WRITE | GROWS | FAST,
    "Set fields and their TTLs, if all or none of them exist.",
    since="8.0 valkey-9.0",
)
def hsetex(session: Session, key: bytes, words: list[bytes]) -> bool:
    request = _Assignment(session, words)
    db = session.db
    value = as_hash(db.write(key))
    if not request.is_allowed_on(value):
        return False
    if has_quota(db) and not db.is_past(request.deadline_ms):
        check_assignments(db, value, words[request.clause_position + 2 :])
    value = hash_or_new(db, key, value)
    drops_ttl = not request.keeps_ttl and request.deadline_ms == NEVER
    for position, field in enumerate(request.fields):
        value.put(field, words[request.clause_position + 3 + 2 * position])
        if drops_ttl:
            value.persist(field)
    db.changed(key, HASH, b"hset")
    # Where the fields get a deadline, that step counts them.
    recount_change(db, len(request.fields) if request.deadline_ms == NEVER else 0)
    if session.is_journalled():
        options = [b"KEEPTTL"] if request.keeps_ttl else []
        session.record([b"HSETEX", key] + options + words[request.clause_position :])
    if request.deadline_ms != NEVER:
        _set_deadlines(session, key, value, request.fields, request.deadline_ms, b"")
    return True

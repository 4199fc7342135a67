"""Commands on hashes. Those that take a FIELDS list, and so the TTLs, are in `hash_fields`."""

from typing import Final

from respstore.base.errors import NOT_FLOAT, OVERFLOW, ReplyError, wrong_arity
from respstore.base.numbers import (
    add_wide_floats,
    fits_int64,
    format_int,
    parse_wide_float,
    to_cursor,
    to_int,
)
from respstore.base.wheel import NEVER
from respstore.commands.arguments.collections import (
    as_hash,
    check_result_size,
    hash_or_new,
    pick_names,
    recount_change,
    remove_fields,
    to_pick_count,
)
from respstore.commands.arguments.quota import check_assignments, has_quota
from respstore.commands.arguments.scan import ScanOptions, scan_reply
from respstore.core.session import Session
from respstore.core.spec.command import Family
from respstore.core.spec.flags import FAST, GROWS, READ, WRITE
from respstore.core.spec.tips import ANY_ORDER, VARIES
from respstore.keyspace.events import HASH
from respstore.keyspace.notifications import notifies_fields, notify_fields
from respstore.keyspace.partition import Partition
from respstore.resp.encoded import ARRAY, MAP, Encoded
from respstore.resp.replies import OK, MapReply, Pairs, Reply
from respstore.values.hash import HashValue

family: Final = Family("hash", since="2.0")


def _get(value: HashValue | None, field: bytes) -> bytes | None:
    return None if value is None else value.get(field)


# Writing


def _put(db: Partition, key: bytes, value: HashValue | None, field: bytes, content: bytes) -> None:
    if has_quota(db):
        check_assignments(db, value, [field, content])
    hash_or_new(db, key, value).put(field, content)


def _field_changed(db: Partition, key: bytes, event: bytes, field: bytes) -> None:
    db.changed(key, HASH, event)
    if notifies_fields(db):
        notify_fields(db, key, event, [field])


def _assign(db: Partition, key: bytes, pairs: list[bytes], command_name: str) -> int:
    if len(pairs) % 2:
        raise wrong_arity(command_name)
    present = as_hash(db.write(key))
    if has_quota(db):
        check_assignments(db, present, pairs)
    value = hash_or_new(db, key, present)
    added = 0
    for position in range(0, len(pairs), 2):
        if value.assign(pairs[position], pairs[position + 1]):
            added += 1
    db.changed(key, HASH, b"hset")
    if notifies_fields(db):
        notify_fields(db, key, b"hset", pairs[::2])
    recount_change(db, len(pairs) // 2)
    return added


@family.command("HSET key:edit (field value)...", WRITE | GROWS | FAST, "Set fields of a hash.")
def hset(session: Session, key: bytes, pairs: list[bytes]) -> int:
    return _assign(session.db, key, pairs, "hset")


@family.command(
    "HMSET key:edit (field value)...", WRITE | GROWS | FAST, "Set fields of a hash, answering OK."
)
def hmset(session: Session, key: bytes, pairs: list[bytes]) -> Reply:
    _assign(session.db, key, pairs, "hmset")
    return OK


@family.command(
    "HSETNX key:insert field value", WRITE | GROWS | FAST, "Set a field that does not exist."
)
def hsetnx(session: Session, key: bytes, field: bytes, content: bytes) -> bool:
    db = session.db
    value = as_hash(db.write(key))
    if value is not None and value.has(field):
        return False
    _put(db, key, value, field, content)
    _field_changed(db, key, b"hset", field)
    return True


@family.command("HDEL key:trim field...", WRITE | FAST, "Remove fields from a hash.")
def hdel(session: Session, key: bytes, fields: list[bytes]) -> int:
    value = as_hash(session.db.write(key))
    if value is None:
        return 0
    return remove_fields(session.db, key, value, fields)


@family.command(
    "HINCRBY key:update field increment:int", WRITE | GROWS | FAST, "Add an integer to a field."
)
def hincrby(session: Session, key: bytes, field: bytes, increment: bytes) -> int:
    total = to_int(increment)
    db = session.db
    value = as_hash(db.write(key))
    current = _get(value, field)
    if current is not None:
        total += to_int(current, "ERR hash value is not an integer")
        if not fits_int64(total):
            raise ReplyError(OVERFLOW)
    _put(db, key, value, field, format_int(total))
    _field_changed(db, key, b"hincrby", field)
    return total


@family.command(
    "HINCRBYFLOAT key:update field increment:float",
    WRITE | GROWS | FAST,
    "Add a decimal number to a field.",
    since="2.6",
)
def hincrbyfloat(session: Session, key: bytes, field: bytes, increment: bytes) -> bytes:
    amount = parse_wide_float(increment)
    if amount is None:
        raise ReplyError(NOT_FLOAT)
    if not amount.is_finite():
        raise ReplyError("ERR value is NaN or Infinity")
    db = session.db
    value = as_hash(db.write(key))
    current = _get(value, field)
    number = parse_wide_float(b"0" if current is None else current)
    if number is None:
        raise ReplyError("ERR hash value is not a float")
    total = add_wide_floats(number, amount)
    _put(db, key, value, field, total)
    _field_changed(db, key, b"hincrbyfloat", field)
    # The result is journalled, as a replica may round differently.
    session.record([b"HSET", key, field, total])
    if value is not None and value.deadline_ms(field) != NEVER:
        # HSET drops the field's TTL, and a replica that is Redis 7.4 has no HSETEX to keep it.
        deadline = format_int(value.deadline_ms(field))
        session.record([b"HPEXPIREAT", key, deadline, b"FIELDS", b"1", field])
    return total


# Reading


@family.command("HGET key:read field", READ | FAST, "Get a field's value.")
def hget(session: Session, key: bytes, field: bytes) -> bytes | None:
    return _get(as_hash(session.db.read(key)), field)


@family.command("HMGET key:read field...", READ | FAST, "Get the values of fields.")
def hmget(session: Session, key: bytes, fields: list[bytes]) -> list[bytes | None]:
    value = as_hash(session.db.read(key))
    return [_get(value, field) for field in fields]


@family.command("HEXISTS key:peek field", READ | FAST, "Tell whether a hash has a field.")
def hexists(session: Session, key: bytes, field: bytes) -> bool:
    value = as_hash(session.db.read(key))
    return value is not None and value.has(field)


@family.command(
    "HSTRLEN key:peek field", READ | FAST, "Get the length of a field's value.", since="3.2"
)
def hstrlen(session: Session, key: bytes, field: bytes) -> int:
    content = _get(as_hash(session.db.read(key)), field)
    return 0 if content is None else len(content)


@family.command("HLEN key:peek", READ | FAST, "Count a hash's fields.")
def hlen(session: Session, key: bytes) -> int:
    value = as_hash(session.db.read(key))
    return 0 if value is None else value.size_at_most()


@family.command("HKEYS key:read", READ, "Get all of a hash's fields.", tips=ANY_ORDER)
def hkeys(session: Session, key: bytes) -> list[bytes]:
    value = as_hash(session.db.read(key))
    return [] if value is None else value.names()


@family.command("HVALS key:read", READ, "Get all of a hash's values.", tips=ANY_ORDER)
def hvals(session: Session, key: bytes) -> list[bytes]:
    value = as_hash(session.db.read(key))
    return [] if value is None else value.values()


@family.command("HGETALL key:read", READ, "Get a hash's fields and values.", tips=ANY_ORDER)
def hgetall(session: Session, key: bytes) -> Reply:
    value = as_hash(session.db.read(key))
    if value is None:
        return MapReply([])
    packed = value.packed()
    return MapReply(value.flat()) if packed is None else Encoded(MAP, 2 * value.size(), packed)


@family.command(
    "HSCAN key:read cursor:int [MATCH pattern:pattern] [COUNT count:int] [NOVALUES]",
    READ,
    "Walk a hash's fields and values.",
    since="2.8",
    tips=VARIES,
)
def hscan(session: Session, key: bytes, cursor: bytes, words: list[bytes]) -> Reply:
    position = to_cursor(cursor)
    value = as_hash(session.db.read(key))
    if value is None:
        return scan_reply(0, [])
    options = ScanOptions(session, words, b"NOVALUES")
    packed = value.packed()
    if packed is not None and options.glob is None and not options.no_values:
        return scan_reply(0, Encoded(ARRAY, 2 * value.size(), packed))
    position, fields = value.scan(position, options.count)
    fields = options.select(fields)
    return scan_reply(position, fields if options.no_values else value.with_values(fields))


@family.command(
    "HRANDFIELD key:read [count:int [WITHVALUES]]",
    READ,
    "Get random fields of a hash.",
    since="6.2",
    tips=VARIES,
)
def hrandfield(session: Session, key: bytes, words: list[bytes]) -> Reply:
    count = to_pick_count(words, b"WITHVALUES") if words else 1
    value = as_hash(session.db.read(key))
    if value is None or not value.size():
        return [] if words else None
    random = session.db.keyspace.random
    if not words:
        return value.pick(random)
    fields = pick_names(session, value, count)
    if len(words) == 1:
        return fields
    items = value.with_values(fields)
    check_result_size(session, items)
    return Pairs(items)

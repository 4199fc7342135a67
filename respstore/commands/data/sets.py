"""Commands on sets."""

from typing import Final

from respstore.base.errors import MORE_KEYS_THAN_WORDS, SYNTAX, WRONG_TYPE, ReplyError
from respstore.base.numbers import to_count, to_cursor
from respstore.commands.arguments.collections import (
    pick_names,
    recount_change,
    store_result,
    to_key_count,
    to_signed_count,
)
from respstore.commands.arguments.options import OptionCursor
from respstore.commands.arguments.quota import check_growth, has_quota
from respstore.commands.arguments.scan import ScanOptions, scan_reply
from respstore.core.session import Session
from respstore.core.spec.command import Family
from respstore.core.spec.flags import FAST, GROWS, READ, WRITE
from respstore.core.spec.tips import ANY_ORDER, VARIES
from respstore.keyspace.events import SET
from respstore.keyspace.partition import Partition
from respstore.resp import encoded
from respstore.resp.encoded import Encoded
from respstore.resp.replies import Reply, SetReply
from respstore.values.set import (
    SetValue,
    count_difference,
    count_union,
    difference,
    intersection,
    set_of,
    union,
)

family: Final = Family("set", since="1.0")


def _as_set(value: object) -> SetValue | None:
    if value is None or isinstance(value, SetValue):
        return value
    raise ReplyError(WRONG_TYPE)


def _check_additions(db: Partition, value: SetValue | None, members: list[bytes]) -> None:
    new = [len(member) for member in set(members) if value is None or not value.has(member)]
    check_growth(db, value, sum(new))


def _add(db: Partition, key: bytes, members: list[bytes]) -> int:
    value = _as_set(db.write(key))
    if has_quota(db):
        _check_additions(db, value, members)
    if value is None:
        value = SetValue()
        db.add(key, value)
    added = 0
    for member in members:
        if value.add(member):
            added += 1
    if added:
        db.changed(key, SET, b"sadd")
        recount_change(db, added)
    return added


@family.command("SADD key:insert member...", WRITE | GROWS | FAST, "Add members to a set.")
def sadd(session: Session, key: bytes, members: list[bytes]) -> int:
    return _add(session.db, key, members)


@family.command("SREM key:trim member...", WRITE | FAST, "Remove members from a set.")
def srem(session: Session, key: bytes, members: list[bytes]) -> int:
    value = _as_set(session.db.write(key))
    if value is None:
        return 0
    removed = value.remove_all(members)
    if removed:
        session.db.shrunk(key, value, SET, b"srem")
        recount_change(session.db, removed)
    return removed


@family.command(
    "SMOVE source:pop destination:insert member",
    WRITE | FAST,
    "Move a member to another set.",
)
def smove(session: Session, source: bytes, destination: bytes, member: bytes) -> bool:
    db = session.db
    found = db.write(source)
    target = db.write(destination)
    value = _as_set(found)
    if value is None:
        return False
    if _as_set(target) is value:
        return value.has(member)
    if has_quota(db) and value.has(member):
        _check_additions(db, _as_set(target), [member])
    if not value.remove(member):
        return False
    db.shrunk(source, value, SET, b"srem")
    _add(db, destination, [member])
    return True


@family.command("SCARD key:peek", READ | FAST, "Count a set's members.")
def scard(session: Session, key: bytes) -> int:
    value = _as_set(session.db.read(key))
    return 0 if value is None else value.size()


@family.command("SISMEMBER key:peek member", READ | FAST, "Tell whether a set has a member.")
def sismember(session: Session, key: bytes, member: bytes) -> bool:
    value = _as_set(session.db.read(key))
    return value is not None and value.has(member)


@family.command(
    "SMISMEMBER key:read member...", READ | FAST, "Tell which members a set has.", since="6.2"
)
def smismember(session: Session, key: bytes, members: list[bytes]) -> list[bool]:
    value = _as_set(session.db.read(key))
    return [value is not None and value.has(member) for member in members]


@family.command("SMEMBERS key:read", READ, "Get all of a set's members.", tips=ANY_ORDER)
def smembers(session: Session, key: bytes) -> Reply:
    value = _as_set(session.db.read(key))
    if value is None:
        return SetReply([])
    packed = value.packed()
    return SetReply(value.names()) if packed is None else Encoded(encoded.SET, value.size(), packed)


@family.command(
    "SSCAN key:read cursor:int [MATCH pattern:pattern] [COUNT count:int]",
    READ,
    "Walk a set's members.",
    since="2.8",
    tips=VARIES,
)
def sscan(session: Session, key: bytes, cursor: bytes, words: list[bytes]) -> Reply:
    position = to_cursor(cursor)
    value = _as_set(session.db.read(key))
    if value is None:
        return scan_reply(0, [])
    options = ScanOptions(session, words)
    position, members = value.scan(position, options.count)
    return scan_reply(position, options.select(members))


# Random members


@family.command(
    "SPOP key:pop [count:int]", WRITE | FAST, "Take random members from a set.", tips=VARIES
)
def spop(session: Session, key: bytes, rest: list[bytes]) -> Reply:
    if len(rest) > 1:
        raise ReplyError(SYNTAX)
    count = to_count(rest[0]) if rest else 1
    db = session.db
    value = _as_set(db.write(key))
    if value is None or count == 0:
        return SetReply([]) if rest else None
    random = db.keyspace.random
    members = value.pick_distinct(count, random) if rest else [value.pick(random)]
    value.remove_all(members)
    if session.is_journalled():
        session.record([b"SREM", key, *members] if value.size() else [b"DEL", key])
    db.shrunk(key, value, SET, b"spop")
    recount_change(db, len(members))
    return SetReply(members) if rest else members[0]


@family.command(
    "SRANDMEMBER key:read [count:int]", READ, "Get random members of a set.", tips=VARIES
)
def srandmember(session: Session, key: bytes, rest: list[bytes]) -> Reply:
    if len(rest) > 1:
        raise ReplyError(SYNTAX)
    count = to_signed_count(rest[0]) if rest else 1
    value = _as_set(session.db.read(key))
    if value is None:
        return [] if rest else None
    random = session.db.keyspace.random
    return pick_names(session, value, count) if rest else value.pick(random)


# Set algebra


def _operands(db: Partition, keys: list[bytes]) -> list[SetValue]:
    """A missing key counts as an empty set."""
    sets: list[SetValue] = []
    for key in keys:
        value = _as_set(db.read(key))
        sets.append(SetValue() if value is None else value)
    return sets


@family.command("SINTER key:read...", READ, "Get the members common to sets.", tips=ANY_ORDER)
def sinter(session: Session, keys: list[bytes]) -> SetReply:
    return SetReply(intersection(_operands(session.db, keys), 0))


@family.command("SUNION key:read...", READ, "Get the members of any of some sets.", tips=ANY_ORDER)
def sunion(session: Session, keys: list[bytes]) -> SetReply:
    return SetReply(union(_operands(session.db, keys)).names())


@family.command(
    "SDIFF key:read...", READ, "Get the members that only the first set has.", tips=ANY_ORDER
)
def sdiff(session: Session, keys: list[bytes]) -> SetReply:
    return SetReply(difference(_operands(session.db, keys)))


@family.command(
    "SINTERCARD numkeys:int key:read... [LIMIT limit:int]",
    READ,
    "Count the members common to sets.",
    since="7.0",
)
def sintercard(session: Session, numkeys: bytes, words: list[bytes]) -> int:
    sets, limit = _counted_operands(session.db, numkeys, words, may_estimate=False)
    return len(intersection(sets, limit))


@family.command(
    "SUNIONCARD numkeys:int key:read... [APPROX] [LIMIT limit:int]",
    READ,
    "Count the members of any of some sets. The count is exact even with APPROX.",
    since="8.10",
)
def sunioncard(session: Session, numkeys: bytes, words: list[bytes]) -> int:
    sets, limit = _counted_operands(session.db, numkeys, words, may_estimate=True)
    return count_union(sets, limit)


@family.command(
    "SDIFFCARD numkeys:int key:read... [LIMIT limit:int]",
    READ,
    "Count the members that only the first set has.",
    since="8.10",
)
def sdiffcard(session: Session, numkeys: bytes, words: list[bytes]) -> int:
    sets, limit = _counted_operands(session.db, numkeys, words, may_estimate=False)
    return count_difference(sets, limit)


def _counted_operands(
    db: Partition, numkeys: bytes, words: list[bytes], may_estimate: bool
) -> tuple[list[SetValue], int]:
    """The sets, and the LIMIT or 0."""
    key_count = to_key_count(numkeys)
    if key_count > len(words):
        raise ReplyError(MORE_KEYS_THAN_WORDS)
    limit = 0
    options = OptionCursor(words, key_count)
    while options.more():
        if options.accept(b"LIMIT"):
            limit = to_count(options.word(), "ERR LIMIT can't be negative")
        elif not (may_estimate and options.accept(b"APPROX")):
            raise ReplyError(SYNTAX)
    return _operands(db, words[:key_count]), limit


@family.command(
    "SINTERSTORE destination:overwrite key:read...", WRITE | GROWS, "Store what SINTER gives."
)
def sinterstore(session: Session, destination: bytes, keys: list[bytes]) -> int:
    result = set_of(intersection(_operands(session.db, keys), 0))
    return store_result(session.db, destination, result, SET, b"sinterstore")


@family.command(
    "SUNIONSTORE destination:overwrite key:read...", WRITE | GROWS, "Store what SUNION gives."
)
def sunionstore(session: Session, destination: bytes, keys: list[bytes]) -> int:
    result = union(_operands(session.db, keys))
    result.pack_if_small()
    return store_result(session.db, destination, result, SET, b"sunionstore")


@family.command(
    "SDIFFSTORE destination:overwrite key:read...", WRITE | GROWS, "Store what SDIFF gives."
)
def sdiffstore(session: Session, destination: bytes, keys: list[bytes]) -> int:
    result = set_of(difference(_operands(session.db, keys)))
    return store_result(session.db, destination, result, SET, b"sdiffstore")

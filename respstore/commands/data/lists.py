"""Commands on lists. A blocking pop is journalled as the plain pop that it came to."""

from typing import Final

from respstore.base.errors import NO_SUCH_KEY, SYNTAX, ReplyError, wrong_arity
from respstore.base.numbers import (
    format_int,
    to_count,
    to_int,
    to_timeout_ms,
)
from respstore.commands.arguments.collections import (
    MultiPop,
    is_first_of,
    recount_change,
    to_signed_count,
    to_span,
)
from respstore.commands.arguments.lists import as_list, push_onto, report_pop
from respstore.commands.arguments.options import OptionCursor
from respstore.commands.arguments.quota import check_growth, has_quota
from respstore.core.session import Session
from respstore.core.spec.command import Family
from respstore.core.spec.flags import BLOCKS, FAST, GROWS, ONCE_NO_SCRIPT, READ, WRITE
from respstore.keyspace.events import LIST
from respstore.keyspace.key_wait import KeyWait
from respstore.keyspace.partition import Partition
from respstore.keyspace.waiters import Result
from respstore.resp.encoded import ARRAY, Encoded
from respstore.resp.replies import NULL_ARRAY, OK, Reply
from respstore.values.base import total_length
from respstore.values.list import ListValue

family: Final = Family("list", since="1.0")


# Pushing


def _push(db: Partition, key: bytes, elements: list[bytes], left: bool, creates: bool) -> int:
    value = as_list(db.write(key))
    if value is None and not creates:
        return 0
    if has_quota(db):
        check_growth(db, value, total_length(elements))
    return push_onto(db, key, value, elements, left)


@family.command("LPUSH key:insert element...", WRITE | GROWS | FAST, "Add to a list's head.")
def lpush(session: Session, key: bytes, elements: list[bytes]) -> int:
    return _push(session.db, key, elements, left=True, creates=True)


@family.command("RPUSH key:insert element...", WRITE | GROWS | FAST, "Add to a list's tail.")
def rpush(session: Session, key: bytes, elements: list[bytes]) -> int:
    return _push(session.db, key, elements, left=False, creates=True)


@family.command(
    "LPUSHX key:insert element...",
    WRITE | GROWS | FAST,
    "Add to the head of a list that exists.",
    since="2.2",
)
def lpushx(session: Session, key: bytes, elements: list[bytes]) -> int:
    return _push(session.db, key, elements, left=True, creates=False)


@family.command(
    "RPUSHX key:insert element...",
    WRITE | GROWS | FAST,
    "Add to the tail of a list that exists.",
    since="2.2",
)
def rpushx(session: Session, key: bytes, elements: list[bytes]) -> int:
    return _push(session.db, key, elements, left=False, creates=False)


# Popping


def _pop(db: Partition, key: bytes, rest: list[bytes], left: bool) -> Reply:
    if len(rest) > 1:
        raise wrong_arity("lpop" if left else "rpop")
    count = to_count(rest[0]) if rest else 1
    value = as_list(db.write(key))
    if value is None:
        return NULL_ARRAY if rest else None
    if count == 0:
        return []
    count = min(count, value.size())
    reply: Reply = value.pop_many(count, left) if rest else value.pop(left)
    report_pop(db, key, value, left, count)
    return reply


@family.command("LPOP key:pop [count:int]", WRITE | FAST, "Take from a list's head.")
def lpop(session: Session, key: bytes, rest: list[bytes]) -> Reply:
    return _pop(session.db, key, rest, left=True)


@family.command("RPOP key:pop [count:int]", WRITE | FAST, "Take from a list's tail.")
def rpop(session: Session, key: bytes, rest: list[bytes]) -> Reply:
    return _pop(session.db, key, rest, left=False)


def _pop_or_wait(session: Session, words: list[bytes], left: bool) -> Result:
    db = session.db
    timeout_ms = to_timeout_ms(words[-1], db.keyspace.now_ms)
    keys = words[:-1]
    for key in keys:
        value = as_list(db.write(key))
        if value is not None:
            element = value.pop(left)
            report_pop(db, key, value, left, 1)
            session.record([b"LPOP" if left else b"RPOP", key])
            return [key, element]
    return KeyWait(db, keys, "list", timeout_ms)


@family.command(
    "BLPOP key:pop... timeout:float",
    WRITE | BLOCKS | ONCE_NO_SCRIPT,
    "Take the head of the first list that has one, waiting if none does.",
    since="2.0",
)
def blpop(session: Session, words: list[bytes]) -> Result:
    return _pop_or_wait(session, words, left=True)


@family.command(
    "BRPOP key:pop... timeout:float",
    WRITE | BLOCKS | ONCE_NO_SCRIPT,
    "Take the tail of the first list that has one, waiting if none does.",
    since="2.0",
)
def brpop(session: Session, words: list[bytes]) -> Result:
    return _pop_or_wait(session, words, left=False)


def _pop_from_first_list(session: Session, request: MultiPop) -> Reply:
    db = session.db
    left = request.from_first
    for key in request.keys:
        value = as_list(db.write(key))
        if value is not None:
            elements = value.pop_many(request.count, left)
            report_pop(db, key, value, left, len(elements))
            if session.is_journalled():
                session.record([b"LPOP" if left else b"RPOP", key, format_int(len(elements))])
            return [key, elements]
    return NULL_ARRAY


@family.command(
    "LMPOP numkeys:int key:pop... (LEFT|RIGHT) [COUNT count:int]",
    WRITE,
    "Take elements from the first list that has any.",
    since="7.0",
)
def lmpop(session: Session, numkeys: bytes, words: list[bytes]) -> Reply:
    return _pop_from_first_list(session, MultiPop(numkeys, words, b"LEFT", b"RIGHT"))


@family.command(
    "BLMPOP timeout:float numkeys:int key:pop... (LEFT|RIGHT) [COUNT count:int]",
    WRITE | BLOCKS,
    "Take elements from the first list that has any, waiting if none does.",
    since="7.0",
)
def blmpop(session: Session, timeout: bytes, numkeys: bytes, words: list[bytes]) -> Result:
    request = MultiPop(numkeys, words, b"LEFT", b"RIGHT")
    timeout_ms = to_timeout_ms(timeout, session.db.keyspace.now_ms)
    reply = _pop_from_first_list(session, request)
    return KeyWait(session.db, request.keys, "list", timeout_ms) if reply is NULL_ARRAY else reply


# Reading


def _to_position(index: bytes, value: ListValue) -> int:
    """An index counted from the left, or -1 if it is outside the list."""
    position = to_int(index)
    if position < 0:
        position += value.size()
    return position if 0 <= position < value.size() else -1


@family.command("LLEN key:peek", READ | FAST, "Count a list's elements.")
def llen(session: Session, key: bytes) -> int:
    value = as_list(session.db.read(key))
    return 0 if value is None else value.size()


@family.command("LINDEX key:read index:int", READ, "Get a list's element by its index.")
def lindex(session: Session, key: bytes, index: bytes) -> bytes | None:
    value = as_list(session.db.read(key))
    if value is None:
        return None
    position = _to_position(index, value)
    return None if position < 0 else value.get(position)


@family.command("LRANGE key:read start:int stop:int", READ, "Get a range of a list.")
def lrange(session: Session, key: bytes, first: bytes, last: bytes) -> Reply:
    first_index = to_int(first)
    last_index = to_int(last)
    value = as_list(session.db.read(key))
    if value is None:
        return []
    start, stop = to_span(first_index, last_index, value.size())
    packed = value.packed_slice(start, stop)
    return value.slice(start, stop) if packed is None else Encoded(ARRAY, stop - start, packed)


@family.command(
    "LPOS key:read element [RANK rank:int] [COUNT num-matches:int] [MAXLEN len:int]",
    READ,
    "Find where an element stands in a list.",
    since="6.0.6",
)
def lpos(session: Session, key: bytes, element: bytes, words: list[bytes]) -> Reply:
    rank = 1
    count = 1
    has_count = False
    reach = 0
    options = OptionCursor(words)
    while options.more():
        option, word = options.keyword(), options.word()
        if option == b"RANK":
            rank = to_signed_count(word)
            if rank == 0:
                raise ReplyError(
                    "ERR RANK can't be zero: use 1 to start from the first match, 2 from the "
                    "second ... or use negative to start from the end of the list"
                )
        elif option == b"COUNT":
            count = to_count(word, "ERR COUNT can't be negative")
            has_count = True
        elif option == b"MAXLEN":
            reach = to_count(word, "ERR MAXLEN can't be negative")
        else:
            raise ReplyError(SYNTAX)
    value = as_list(session.db.read(key))
    found: list[int] = []
    skipped = abs(rank) - 1
    if value is not None and skipped < value.size():
        limit = skipped + (count or value.size())
        found = value.find(element, limit, reach or value.size(), rank > 0)[skipped:]
    if has_count:
        return found
    return found[0] if found else None


# Editing


@family.command(
    "LSET key:edit index:int element", WRITE | GROWS, "Replace a list's element by its index."
)
def lset(session: Session, key: bytes, index: bytes, element: bytes) -> Reply:
    value = as_list(session.db.write(key))
    if value is None:
        raise ReplyError(NO_SUCH_KEY)
    position = _to_position(index, value)
    if position < 0:
        raise ReplyError("ERR index out of range")
    if has_quota(session.db):
        check_growth(session.db, value, len(element) - len(value.get(position)))
    value.replace(position, element)
    session.db.changed(key, LIST, b"lset")
    return OK


@family.command(
    "LINSERT key:insert (BEFORE|AFTER) pivot element",
    WRITE | GROWS,
    "Add an element to a list beside another.",
    since="2.2",
)
def linsert(session: Session, key: bytes, side: bytes, pivot: bytes, element: bytes) -> int:
    before = is_first_of(side, b"BEFORE", b"AFTER")
    value = as_list(session.db.write(key))
    if value is None:
        return 0
    found = value.find(pivot, 1, value.size(), from_left=True)
    if not found:
        return -1
    check_growth(session.db, value, len(element))
    value.insert(found[0] if before else found[0] + 1, element)
    session.db.changed(key, LIST, b"linsert")
    return value.size()


@family.command("LREM key:trim count:int element", WRITE, "Remove equal elements from a list.")
def lrem(session: Session, key: bytes, count: bytes, element: bytes) -> int:
    limit = to_signed_count(count)
    value = as_list(session.db.write(key))
    if value is None:
        return 0
    removed = value.remove(element, abs(limit) or value.size(), from_left=limit >= 0)
    if removed:
        session.db.shrunk(key, value, LIST, b"lrem")
        recount_change(session.db, removed)
    return removed


@family.command("LTRIM key:trim start:int stop:int", WRITE, "Cut a list down to a range.")
def ltrim(session: Session, key: bytes, first: bytes, last: bytes) -> Reply:
    first_index = to_int(first)
    last_index = to_int(last)
    value = as_list(session.db.write(key))
    if value is not None:
        start, stop = to_span(first_index, last_index, value.size())
        removed = value.size() - (stop - start)
        value.trim(start, stop)
        session.db.shrunk(key, value, LIST, b"ltrim")
        recount_change(session.db, removed)
    return OK

"""Commands on lists. A blocking pop is journalled as the plain pop that it came to."""

from typing import Final, final

from respstore.base.errors import NO_SUCH_KEY, SYNTAX, WRONG_TYPE, ReplyError, wrong_arity
from respstore.base.numbers import (
    INT64_MAX,
    format_int,
    to_count,
    to_int,
    to_int_between,
    to_timeout_ms,
)
from respstore.commands.arguments.collections import (
    MultiPop,
    is_first_of,
    recount_change,
    to_signed_count,
    to_span,
)
from respstore.commands.arguments.options import OptionCursor
from respstore.commands.arguments.quota import check_growth, has_quota
from respstore.core.session import TOP_LEVEL, Session
from respstore.core.spec.command import Family
from respstore.core.spec.flags import BLOCKS, FAST, GROWS, READ, WRITE
from respstore.keyspace.events import LIST
from respstore.keyspace.key_wait import KeyWait
from respstore.keyspace.partition import Partition
from respstore.keyspace.waiters import Result
from respstore.resp.encoded import ARRAY, Encoded
from respstore.resp.replies import NULL_ARRAY, OK, Reply
from respstore.values.base import total_length
from respstore.values.list import ListValue

family: Final = Family("list", since="1.0")


def _as_list(value: object) -> ListValue | None:
    if value is None or isinstance(value, ListValue):
        return value
    raise ReplyError(WRONG_TYPE)


def _is_left(word: bytes) -> bool:
    return is_first_of(word, b"LEFT", b"RIGHT")


# Pushing


def _push(db: Partition, key: bytes, elements: list[bytes], left: bool, creates: bool) -> int:
    value = _as_list(db.write(key))
    if value is None and not creates:
        return 0
    if has_quota(db):
        check_growth(db, value, total_length(elements))
    return _push_onto(db, key, value, elements, left)


def _push_onto(
    db: Partition, key: bytes, value: ListValue | None, elements: list[bytes], left: bool
) -> int:
    if value is None:
        first_elements = elements.copy()
        if left:
            first_elements.reverse()
        value = ListValue(first_elements)
        db.add(key, value)
    else:
        for element in elements:
            value.push(element, left)
    db.changed(key, LIST, b"lpush" if left else b"rpush")
    recount_change(db, len(elements))
    return value.size()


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


def _popped(db: Partition, key: bytes, value: ListValue, left: bool, count: int) -> None:
    db.shrunk(key, value, LIST, b"lpop" if left else b"rpop")
    recount_change(db, count)


def _pop(db: Partition, key: bytes, rest: list[bytes], left: bool) -> Reply:
    if len(rest) > 1:
        raise wrong_arity("lpop" if left else "rpop")
    count = to_count(rest[0]) if rest else 1
    value = _as_list(db.write(key))
    if value is None:
        return NULL_ARRAY if rest else None
    if count == 0:
        return []
    count = min(count, value.size())
    reply: Reply = value.pop_many(count, left) if rest else value.pop(left)
    _popped(db, key, value, left, count)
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
        value = _as_list(db.write(key))
        if value is not None:
            element = value.pop(left)
            _popped(db, key, value, left, 1)
            session.record([b"LPOP" if left else b"RPOP", key])
            return [key, element]
    return KeyWait(db, keys, "list", timeout_ms)


@family.command(
    "BLPOP key:pop... timeout:float",
    WRITE | BLOCKS,
    "Take the head of the first list that has one, waiting if none does.",
    since="2.0",
)
def blpop(session: Session, words: list[bytes]) -> Result:
    return _pop_or_wait(session, words, left=True)


@family.command(
    "BRPOP key:pop... timeout:float",
    WRITE | BLOCKS,
    "Take the tail of the first list that has one, waiting if none does.",
    since="2.0",
)
def brpop(session: Session, words: list[bytes]) -> Result:
    return _pop_or_wait(session, words, left=False)


def _pop_from_first_list(session: Session, request: MultiPop) -> Reply:
    db = session.db
    left = request.from_first
    for key in request.keys:
        value = _as_list(db.write(key))
        if value is not None:
            elements = value.pop_many(request.count, left)
            _popped(db, key, value, left, len(elements))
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


# Moving


def _move(
    db: Partition, source: bytes, destination: bytes, from_left: bool, to_left: bool
) -> bytes | None:
    value = _as_list(db.write(source))
    if value is None:
        return None
    target = _as_list(db.write(destination))
    if has_quota(db) and target is not value:
        check_growth(db, target, len(value.get(0 if from_left else value.size() - 1)))
    element = value.pop(from_left)
    _push_onto(db, destination, target, [element], to_left)
    # A move is one change, which the push has counted.
    _popped(db, source, value, from_left, 0)
    return element


def _move_or_wait(
    session: Session, plain_request: list[bytes], from_left: bool, to_left: bool, timeout: bytes
) -> Result:
    db = session.db
    timeout_ms = to_timeout_ms(timeout, db.keyspace.now_ms)
    source = plain_request[1]
    element = _move(db, source, plain_request[2], from_left, to_left)
    if element is not None:
        session.record(plain_request)
        return element
    # Where it cannot wait, Redis answers with a null string and not a timeout's null array.
    return KeyWait(db, [source], "list", timeout_ms) if session.context == TOP_LEVEL else None


@family.command(
    "LMOVE source:pop destination:insert (LEFT|RIGHT) (LEFT|RIGHT)",
    WRITE | GROWS,
    "Move an element from an end of one list to an end of another.",
    since="6.2",
)
def lmove(
    session: Session, source: bytes, destination: bytes, from_end: bytes, to_end: bytes
) -> bytes | None:
    return _move(session.db, source, destination, _is_left(from_end), _is_left(to_end))


@family.command(
    "RPOPLPUSH source:pop destination:insert",
    WRITE | GROWS,
    "Move one list's tail to another's head.",
    since="1.2",
)
def rpoplpush(session: Session, source: bytes, destination: bytes) -> bytes | None:
    return _move(session.db, source, destination, from_left=False, to_left=True)


@family.command(
    "BLMOVE source:pop destination:insert (LEFT|RIGHT) (LEFT|RIGHT) timeout:float",
    WRITE | GROWS | BLOCKS,
    "Move an element between lists, waiting if there is none.",
    since="6.2",
)
def blmove(
    session: Session,
    source: bytes,
    destination: bytes,
    from_end: bytes,
    to_end: bytes,
    timeout: bytes,
) -> Result:
    plain_request = [b"LMOVE", source, destination, from_end, to_end]
    return _move_or_wait(session, plain_request, _is_left(from_end), _is_left(to_end), timeout)


@family.command(
    "BRPOPLPUSH source:pop destination:insert timeout:float",
    WRITE | GROWS | BLOCKS,
    "Move one list's tail to another's head, waiting if there is none.",
    since="2.2",
)
def brpoplpush(session: Session, source: bytes, destination: bytes, timeout: bytes) -> Result:
    plain_request = [b"RPOPLPUSH", source, destination]
    return _move_or_wait(session, plain_request, from_left=False, to_left=True, timeout=timeout)


@final
class _BatchMove:
    """The arguments of LMOVEM after its keys."""

    def __init__(self, from_end: bytes, to_end: bytes) -> None:
        self.from_left = _is_left(from_end)
        self.to_left = _is_left(to_end)
        self.most = 1
        self.least = 1
        self.one_by_one = True

    def read_amount(self, words: list[bytes]) -> None:
        if not words:
            return
        if len(words) != 3:
            raise ReplyError(SYNTAX)
        is_exact = is_first_of(words[0], b"EXACTLY", b"COUNT")
        self.most = to_int_between(words[1], 1, INT64_MAX, "ERR count should be greater than 0")
        self.least = self.most if is_exact else 1
        self.one_by_one = is_first_of(words[2], b"OBO", b"BULK")

    def run(self, session: Session, source: bytes, destination: bytes) -> list[bytes] | None:
        """The elements moved, in the order in which they come to stand."""
        db = session.db
        value = _as_list(db.write(source))
        if value is None or value.size() < self.least:
            return None
        target = _as_list(db.write(destination))
        size = value.size()
        count = min(self.most, size)
        if has_quota(db) and target is not value:
            start = 0 if self.from_left else size - count
            check_growth(db, target, total_length(value.slice(start, start + count)))
        pushed = value.pop_many(count, self.from_left)
        if not self.one_by_one and self.from_left == self.to_left:
            pushed.reverse()
        _push_onto(db, destination, target, pushed, self.to_left)
        _popped(db, source, value, self.from_left, 0)
        moved = pushed[::-1] if self.to_left else pushed
        pop = [b"LPOP" if self.from_left else b"RPOP", source, format_int(count)]
        push = [b"LPUSH" if self.to_left else b"RPUSH", destination] + pushed
        effects = [push, pop]
        if target is value:
            # Popping first would empty the list if all of it moves, and so lose its TTL.
            whole = [[b"RPUSH", source] + moved, [b"LPOP", source, format_int(count)]]
            effects = whole if count == size else [pop, push]
        for effect in effects:
            session.record(effect)
        return moved


_AMOUNT: Final = "[(COUNT count:int|EXACTLY count:int) (OBO|BULK)]"


@family.command(
    f"LMOVEM source:pop destination:insert (LEFT|RIGHT) (LEFT|RIGHT) {_AMOUNT}",
    WRITE | GROWS,
    "Move several elements between lists, one by one or as a block.",
    since="8.10",
)
def lmovem(
    session: Session,
    source: bytes,
    destination: bytes,
    from_end: bytes,
    to_end: bytes,
    words: list[bytes],
) -> Reply:
    move = _BatchMove(from_end, to_end)
    move.read_amount(words)
    return move.run(session, source, destination) or NULL_ARRAY


@family.command(
    f"BLMOVEM source:pop destination:insert (LEFT|RIGHT) (LEFT|RIGHT) timeout:float {_AMOUNT}",
    WRITE | GROWS | BLOCKS,
    "Move several elements between lists, waiting if there are too few.",
    since="8.10",
)
def blmovem(
    session: Session,
    source: bytes,
    destination: bytes,
    from_end: bytes,
    to_end: bytes,
    timeout: bytes,
    words: list[bytes],
) -> Result:
    move = _BatchMove(from_end, to_end)
    timeout_ms = to_timeout_ms(timeout, session.db.keyspace.now_ms)
    move.read_amount(words)
    moved = move.run(session, source, destination)
    return moved or KeyWait(session.db, [source], "list", timeout_ms, least_size=move.least)


# Reading


def _to_position(index: bytes, value: ListValue) -> int:
    """An index counted from the left, or -1 if it is outside the list."""
    position = to_int(index)
    if position < 0:
        position += value.size()
    return position if 0 <= position < value.size() else -1


@family.command("LLEN key:peek", READ | FAST, "Count a list's elements.")
def llen(session: Session, key: bytes) -> int:
    value = _as_list(session.db.read(key))
    return 0 if value is None else value.size()


@family.command("LINDEX key:read index:int", READ, "Get a list's element by its index.")
def lindex(session: Session, key: bytes, index: bytes) -> bytes | None:
    value = _as_list(session.db.read(key))
    if value is None:
        return None
    position = _to_position(index, value)
    return None if position < 0 else value.get(position)


@family.command("LRANGE key:read start:int stop:int", READ, "Get a range of a list.")
def lrange(session: Session, key: bytes, first: bytes, last: bytes) -> Reply:
    first_index = to_int(first)
    last_index = to_int(last)
    value = _as_list(session.db.read(key))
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
    value = _as_list(session.db.read(key))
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
    value = _as_list(session.db.write(key))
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
    value = _as_list(session.db.write(key))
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
    value = _as_list(session.db.write(key))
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
    value = _as_list(session.db.write(key))
    if value is not None:
        start, stop = to_span(first_index, last_index, value.size())
        removed = value.size() - (stop - start)
        value.trim(start, stop)
        session.db.shrunk(key, value, LIST, b"ltrim")
        recount_change(session.db, removed)
    return OK

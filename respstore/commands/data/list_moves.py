"""Commands that move elements between lists. A blocking one is journalled as a plain one."""

from typing import Final, final

from respstore.base.errors import SYNTAX, ReplyError
from respstore.base.numbers import (
    INT64_MAX,
    format_int,
    to_int_between,
    to_timeout_ms,
)
from respstore.commands.arguments.collections import (
    is_first_of,
)
from respstore.commands.arguments.lists import as_list, push_onto, report_pop
from respstore.commands.arguments.quota import check_growth, has_quota
from respstore.core.session import TOP_LEVEL, Session
from respstore.core.spec.command import Family
from respstore.core.spec.flags import BLOCKS, GROWS, ONCE_NO_SCRIPT, WRITE
from respstore.keyspace.key_wait import KeyWait
from respstore.keyspace.partition import Partition
from respstore.keyspace.waiters import Result
from respstore.resp.replies import NULL_ARRAY, Reply
from respstore.values.base import total_length

family: Final = Family("list", since="1.0")


def _is_left(word: bytes) -> bool:
    return is_first_of(word, b"LEFT", b"RIGHT")


def _move(
    db: Partition, source: bytes, destination: bytes, from_left: bool, to_left: bool
) -> bytes | None:
    value = as_list(db.write(source))
    if value is None:
        return None
    target = as_list(db.write(destination))
    if has_quota(db) and target is not value:
        check_growth(db, target, len(value.get(0 if from_left else value.size() - 1)))
    element = value.pop(from_left)
    push_onto(db, destination, target, [element], to_left)
    # A move is one change, which the push has counted.
    report_pop(db, source, value, from_left, 0)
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
    WRITE | GROWS | BLOCKS | ONCE_NO_SCRIPT,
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
    WRITE | GROWS | BLOCKS | ONCE_NO_SCRIPT,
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
        value = as_list(db.write(source))
        if value is None or value.size() < self.least:
            return None
        target = as_list(db.write(destination))
        size = value.size()
        count = min(self.most, size)
        if has_quota(db) and target is not value:
            start = 0 if self.from_left else size - count
            check_growth(db, target, total_length(value.slice(start, start + count)))
        pushed = value.pop_many(count, self.from_left)
        if not self.one_by_one and self.from_left == self.to_left:
            pushed.reverse()
        push_onto(db, destination, target, pushed, self.to_left)
        report_pop(db, source, value, self.from_left, 0)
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

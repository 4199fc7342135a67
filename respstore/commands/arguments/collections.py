"""Lookups and grammars that the commands on lists, sets, hashes and sorted sets share."""

from typing import Final, final

from mypy_extensions import mypyc_attr

from respstore.base.errors import REPLY_TOO_LARGE, SYNTAX, WRONG_TYPE, ReplyError
from respstore.base.limits import REPEATED_PICKS
from respstore.base.numbers import INT64_MAX, to_int_between
from respstore.base.words import keyword
from respstore.commands.arguments.options import OptionCursor
from respstore.commands.arguments.quota import check_replacement
from respstore.core.session import Session
from respstore.keyspace.events import HASH
from respstore.keyspace.notifications import notifies_fields, notify_fields
from respstore.keyspace.partition import Partition
from respstore.values.base import Value
from respstore.values.hash import HashValue
from respstore.values.table import Table

# What even an empty string takes in a reply.
_AROUND_A_STRING_BYTES: Final = 6


def as_hash(value: object) -> HashValue | None:
    if value is None or isinstance(value, HashValue):
        return value
    raise ReplyError(WRONG_TYPE)


def hash_or_new(db: Partition, key: bytes, value: HashValue | None) -> HashValue:
    """The hash that `db.write(key)` returned, made if absent. The caller must then fill it."""
    if value is None:
        value = HashValue()
        db.add(key, value)
    return value


def remove_fields(db: Partition, key: bytes, value: HashValue, fields: list[bytes]) -> int:
    """HDEL, with its consequences."""
    if notifies_fields(db):
        fields = [field for field in dict.fromkeys(fields) if value.has(field)]
    removed = value.remove_all(fields)
    if removed:
        db.shrunk(key, value, HASH, b"hdel")
        notify_fields(db, key, b"hdel", fields)
        recount_change(db, removed)
    return removed


def store_result(db: Partition, key: bytes, result: Value, kind: int, event: bytes) -> int:
    """Replace a key with what a command computed. An empty result deletes it."""
    if result.size() == 0:
        db.delete(key)
    else:
        check_replacement(db, key, result)
        db.put(key, result)
        db.changed(key, kind, event)
    return result.size()


def recount_change(db: Partition, elements: int) -> None:
    """Count the write just reported as this many changes, which is what save points go by."""
    db.keyspace.stats.changes += elements - 1


def to_span(first: int, last: int, size: int) -> tuple[int, int]:
    """Inclusive indexes, negative from the end, as a start and a stop within `size`."""
    start = max(first + size, 0) if first < 0 else first
    stop = min(last + size + 1 if last < 0 else last + 1, size)
    return (start, stop) if start < stop else (0, 0)


def to_signed_count(word: bytes) -> int:
    """A count whose sign chooses a direction or a mode, and so must have a negation."""
    return to_int_between(word, -INT64_MAX, INT64_MAX)


def to_pick_count(words: list[bytes], option: bytes) -> int:
    """The count in `count [option]`, where the option makes each pick a pair."""
    count = to_signed_count(words[0])
    if len(words) > 1:
        if len(words) > 2 or keyword(words[1]) != option:
            raise ReplyError(SYNTAX)
        if abs(count) > INT64_MAX // 2:
            raise ReplyError("ERR value is out of range")
    return count


def check_repeated_picks(session: Session, count: int) -> None:
    session.check_reply_size(min(count, REPEATED_PICKS) * _AROUND_A_STRING_BYTES)
    if count > REPEATED_PICKS:
        raise ReplyError(REPLY_TOO_LARGE)


def check_result_size(session: Session, items: list[bytes]) -> None:
    """Refuse at once what the writer would refuse only after copying up to the limit."""
    total = 0
    for item in items:
        total += len(item)
    session.check_reply_size(total)


def pick_names(session: Session, table: Table, count: int) -> list[bytes]:
    """Up to `count` different names or, for a negative count, that many with repeats."""
    random = session.db.keyspace.random
    if count >= 0:
        return table.pick_distinct(count, random)
    check_repeated_picks(session, -count)
    names = table.pick_with_repeats(-count, random)
    check_result_size(session, names)
    return names


def to_key_count(word: bytes) -> int:
    return to_int_between(word, 1, INT64_MAX, "ERR numkeys should be greater than 0")


def is_first_of(word: bytes, first: bytes, second: bytes) -> bool:
    """Which of two tokens a word is."""
    token = keyword(word)
    if token != first and token != second:
        raise ReplyError(SYNTAX)
    return token == first


@final
@mypyc_attr(acyclic=True)
class MultiPop:
    """`numkeys key... (first|second) [COUNT count]`, as LMPOP and ZMPOP take it."""

    def __init__(self, numkeys: bytes, words: list[bytes], first: bytes, second: bytes) -> None:
        options = OptionCursor(words)
        self.keys = options.take(to_key_count(numkeys))
        self.from_first = is_first_of(options.word(), first, second)
        self.count = 1
        if options.accept(b"COUNT"):
            error = "ERR count should be greater than 0"
            self.count = to_int_between(options.word(), 1, INT64_MAX, error)
        options.finish()

"""Sorted sets: ranges by rank, score and member. Each range becomes a span of ranks."""

from typing import Final, final

from mypy_extensions import mypyc_attr

from respstore.base.errors import SYNTAX, ReplyError
from respstore.base.numbers import to_int
from respstore.base.releases import Since
from respstore.commands.arguments.collections import recount_change, to_span
from respstore.commands.arguments.options import OptionCursor
from respstore.commands.arguments.sorted_sets import (
    as_sorted_set,
    members_reply,
    store_members,
    to_loose_float,
)
from respstore.core.session import Session
from respstore.core.spec.command import Family
from respstore.core.spec.flags import FAST, GROWS, READ, WRITE
from respstore.keyspace.events import SORTED_SET
from respstore.resp.encoded import ARRAY, Encoded
from respstore.resp.replies import Reply
from respstore.values.scored import Scored, no_members
from respstore.values.sorted_set import SortedSetValue

ranges = Family("sorted-set", since="2.8.9")

_BY_RANK: Final = 0
_BY_SCORE: Final = 1
_BY_MEMBER: Final = 2

_LIMIT: Final = "[LIMIT offset:int count:int]"
_MOST_SEARCHED_IN_TURN: Final = 128
_DECIMAL_BOUNDS_ONLY: Final = Since("8.0 valkey-9.0")
_BOUNDS_AS_IN_C_AGAIN: Final = Since("8.8")
_BAD_BOUND: Final = "ERR min or max is not a float"


@mypyc_attr(acyclic=True)
class _Range:
    def span(self, value: SortedSetValue, reverse: bool) -> tuple[int, int]:
        """The ranks inside the range, as a start and a stop that is not below it."""
        raise NotImplementedError


@final
@mypyc_attr(acyclic=True)
class _RankRange(_Range):
    def __init__(self, first: bytes, last: bytes) -> None:
        self._first = to_int(first)
        self._last = to_int(last)

    def span(self, value: SortedSetValue, reverse: bool) -> tuple[int, int]:
        size = value.size()
        start, stop = to_span(self._first, self._last, size)
        return (size - stop, size - start) if reverse else (start, stop)


@final
@mypyc_attr(acyclic=True)
class _ScoreRange(_Range):
    def __init__(self, session: Session, low: bytes, high: bytes) -> None:
        as_in_c = session.has(_BOUNDS_AS_IN_C_AGAIN) or not session.has(_DECIMAL_BOUNDS_ONLY)
        self._excludes_low = low.startswith(b"(")
        self._excludes_high = high.startswith(b"(")
        self._low = to_loose_float(low[1:] if self._excludes_low else low, _BAD_BOUND, as_in_c)
        self._high = to_loose_float(high[1:] if self._excludes_high else high, _BAD_BOUND, as_in_c)

    def span(self, value: SortedSetValue, reverse: bool) -> tuple[int, int]:
        start = value.count_up_to_score(self._low, self._excludes_low)
        return start, max(start, value.count_up_to_score(self._high, not self._excludes_high))


@final
@mypyc_attr(acyclic=True)
class _MemberBound:
    """A cut in the order of members: before or after one, or at either end."""

    def __init__(self, word: bytes, is_high: bool) -> None:
        self._is_end = word == b"-" or word == b"+"
        if not (self._is_end or word.startswith(b"(") or word.startswith(b"[")):
            raise ReplyError("ERR min or max not valid string range item")
        self._member = word[1:]
        self._is_after = word == b"+" if self._is_end else word.startswith(b"[") == is_high

    def is_above(self, member: bytes) -> bool:
        if self._is_end or member == self._member:
            return self._is_after
        return member < self._member

    def count_below(self, value: SortedSetValue) -> int:
        if self._is_end:
            return value.size() if self._is_after else 0
        return value.count_up_to_member(self._member, self._is_after)


@final
@mypyc_attr(acyclic=True)
class _MemberRange(_Range):
    def __init__(self, low: bytes, high: bytes) -> None:
        self._low = _MemberBound(low, False)
        self._high = _MemberBound(high, True)

    def span(self, value: SortedSetValue, reverse: bool) -> tuple[int, int]:
        if value.size() <= _MOST_SEARCHED_IN_TURN and not value.has_one_score():
            return self._span_across_scores(value.members(), reverse)
        start = self._low.count_below(value)
        return start, max(start, self._high.count_below(value))

    def _span_across_scores(self, members: list[bytes], reverse: bool) -> tuple[int, int]:
        """Members of different scores are in no order. This is what Redis's small sets give."""
        too_low = [self._low.is_above(member) for member in members]
        too_high = [not self._high.is_above(member) for member in members]
        if too_low[-1] or too_high[0]:
            return 0, 0
        early, late = (too_high[::-1], too_low[::-1]) if reverse else (too_low, too_high)
        start = early.index(False)
        stop = [*late, True].index(True, start)
        return (len(members) - stop, len(members) - start) if reverse else (start, stop)


def _to_range(session: Session, by: int, low: bytes, high: bytes) -> _Range:
    if by == _BY_RANK:
        return _RankRange(low, high)
    return _ScoreRange(session, low, high) if by == _BY_SCORE else _MemberRange(low, high)


@final
@mypyc_attr(acyclic=True)
class _Query:
    """A range and its options. A command's name may settle `by` and `reverse` for good."""

    def __init__(self, by: int, reverse: bool, is_settled: bool, stores: bool = False) -> None:
        self._with_scores = False
        self._by = by
        self._reverse = reverse
        self._is_settled = is_settled
        self._stores = stores
        self._offset = 0
        self._limit = -1

    def _select(
        self, session: Session, key: bytes, start_word: bytes, stop_word: bytes, words: list[bytes]
    ) -> tuple[SortedSetValue | None, int, int]:
        """The set and a span of its ranks, or None where nothing is selected."""
        if words:
            self._read_options(words)
        if self._reverse and self._by != _BY_RANK:
            start_word, stop_word = stop_word, start_word
        wanted = _to_range(session, self._by, start_word, stop_word)
        value = as_sorted_set(session.db.read(key))
        if value is None:
            return None, 0, 0
        start, stop = wanted.span(value, self._reverse)
        offset = 0 if self._by == _BY_RANK else self._offset
        count = stop - start - offset
        if offset < 0 or count <= 0:
            return None, 0, 0
        if 0 <= self._limit < count:
            count = self._limit
        start = stop - offset - count if self._reverse else start + offset
        return value, start, start + count

    def reply(
        self, session: Session, key: bytes, first: bytes, last: bytes, words: list[bytes]
    ) -> Reply:
        value, start, stop = self._select(session, key, first, last, words)
        if value is None:
            return []
        packed = None if self._reverse or self._with_scores else value.packed_members(start, stop)
        if packed is not None:
            return Encoded(ARRAY, stop - start, packed)
        entries = value.span(start, stop)
        if self._reverse:
            entries.reverse()
        return members_reply(entries, self._with_scores)

    def lowest_first(
        self, session: Session, key: bytes, first: bytes, last: bytes, words: list[bytes]
    ) -> Scored:
        value, start, stop = self._select(session, key, first, last, words)
        return no_members() if value is None else value.span(start, stop)

    def _read_options(self, words: list[bytes]) -> None:
        options = OptionCursor(words)
        while options.more():
            option = options.keyword()
            if option == b"WITHSCORES" and not self._stores:
                self._with_scores = True
            elif option == b"LIMIT" and options.more(2):
                self._offset = options.integer()
                self._limit = options.integer()
            elif self._is_settled:
                raise ReplyError(SYNTAX)
            elif option == b"REV" and not self._reverse:
                self._reverse = True
            elif (option == b"BYSCORE" or option == b"BYLEX") and self._by == _BY_RANK:
                self._by = _BY_SCORE if option == b"BYSCORE" else _BY_MEMBER
            else:
                raise ReplyError(SYNTAX)
        if self._limit != -1 and self._by == _BY_RANK:
            raise ReplyError(
                f"{SYNTAX}, LIMIT is only supported in combination with either BYSCORE or BYLEX"
            )
        if self._with_scores and self._by == _BY_MEMBER:
            raise ReplyError(f"{SYNTAX}, WITHSCORES not supported in combination with BYLEX")


@ranges.command(
    f"ZRANGE key:read start stop [BYSCORE|BYLEX] [REV] {_LIMIT} [WITHSCORES]",
    READ,
    "Get a range of members by rank, score or name.",
    since="1.2",
)
def zrange(session: Session, key: bytes, start: bytes, stop: bytes, words: list[bytes]) -> Reply:
    return _Query(_BY_RANK, False, False).reply(session, key, start, stop, words)


@ranges.command(
    f"ZRANGESTORE dst:overwrite src:read min max [BYSCORE|BYLEX] [REV] {_LIMIT}",
    WRITE | GROWS,
    "Store a range of members at another key.",
    since="6.2",
)
def zrangestore(
    session: Session, target: bytes, key: bytes, start: bytes, stop: bytes, words: list[bytes]
) -> int:
    entries = _Query(_BY_RANK, False, False, True).lowest_first(session, key, start, stop, words)
    return store_members(session.db, target, entries, b"zrangestore")


@ranges.command(
    "ZREVRANGE key:read start:int stop:int [WITHSCORES]",
    READ,
    "Get a range of members by rank, highest first.",
    since="1.2",
)
def zrevrange(session: Session, key: bytes, start: bytes, stop: bytes, words: list[bytes]) -> Reply:
    return _Query(_BY_RANK, True, True).reply(session, key, start, stop, words)


@ranges.command(
    f"ZRANGEBYSCORE key:read min:float max:float [WITHSCORES] {_LIMIT}",
    READ,
    "Get a range of members by score.",
    since="1.0.5",
)
def zrangebyscore(
    session: Session, key: bytes, low: bytes, high: bytes, words: list[bytes]
) -> Reply:
    return _Query(_BY_SCORE, False, True).reply(session, key, low, high, words)


@ranges.command(
    f"ZREVRANGEBYSCORE key:read max:float min:float [WITHSCORES] {_LIMIT}",
    READ,
    "Get a range of members by score, highest first.",
    since="2.2",
)
def zrevrangebyscore(
    session: Session, key: bytes, high: bytes, low: bytes, words: list[bytes]
) -> Reply:
    return _Query(_BY_SCORE, True, True).reply(session, key, high, low, words)


@ranges.command(f"ZRANGEBYLEX key:read min max {_LIMIT}", READ, "Get a range of members by name.")
def zrangebylex(session: Session, key: bytes, low: bytes, high: bytes, words: list[bytes]) -> Reply:
    return _Query(_BY_MEMBER, False, True).reply(session, key, low, high, words)


@ranges.command(
    f"ZREVRANGEBYLEX key:read max min {_LIMIT}", READ, "Get a range of members by name, last first."
)
def zrevrangebylex(
    session: Session, key: bytes, high: bytes, low: bytes, words: list[bytes]
) -> Reply:
    return _Query(_BY_MEMBER, True, True).reply(session, key, high, low, words)


def _count(session: Session, key: bytes, wanted: _Range) -> int:
    value = as_sorted_set(session.db.read(key))
    if value is None:
        return 0
    start, stop = wanted.span(value, False)
    return stop - start


@ranges.command(
    "ZCOUNT key:read min:float max:float", READ | FAST, "Count a range of scores.", since="2.0"
)
def zcount(session: Session, key: bytes, low: bytes, high: bytes) -> int:
    return _count(session, key, _ScoreRange(session, low, high))


@ranges.command("ZLEXCOUNT key:read min max", READ | FAST, "Count a range of names.")
def zlexcount(session: Session, key: bytes, low: bytes, high: bytes) -> int:
    return _count(session, key, _MemberRange(low, high))


def _remove(session: Session, key: bytes, wanted: _Range, event: bytes) -> int:
    value = as_sorted_set(session.db.write(key))
    if value is None:
        return 0
    start, stop = wanted.span(value, False)
    if start < stop:
        value.remove_span(start, stop)
        session.db.shrunk(key, value, SORTED_SET, event)
        recount_change(session.db, stop - start)
    return stop - start


@ranges.command(
    "ZREMRANGEBYRANK key:trim start:int stop:int", WRITE, "Remove a range of ranks.", since="2.0"
)
def zremrangebyrank(session: Session, key: bytes, start: bytes, stop: bytes) -> int:
    return _remove(session, key, _RankRange(start, stop), b"zremrangebyrank")


@ranges.command(
    "ZREMRANGEBYSCORE key:trim min:float max:float", WRITE, "Remove a range of scores.", since="1.2"
)
def zremrangebyscore(session: Session, key: bytes, low: bytes, high: bytes) -> int:
    return _remove(session, key, _ScoreRange(session, low, high), b"zremrangebyscore")


@ranges.command("ZREMRANGEBYLEX key:trim min max", WRITE, "Remove a range of names.")
def zremrangebylex(session: Session, key: bytes, low: bytes, high: bytes) -> int:
    return _remove(session, key, _MemberRange(low, high), b"zremrangebylex")

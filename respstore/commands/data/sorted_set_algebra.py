"""Sorted sets: union, intersection and difference. A plain set counts as having scores of 1."""

import math
from typing import Final, final

from librt.vecs import vec
from mypy_extensions import mypyc_attr

from respstore.base.errors import SYNTAX, WRONG_TYPE, ReplyError
from respstore.base.numbers import to_count, to_float, to_int
from respstore.base.releases import Since
from respstore.commands.arguments.options import OptionCursor
from respstore.commands.arguments.sorted_sets import members_reply, record_stored, store_members
from respstore.core.session import Session
from respstore.core.spec.command import Family
from respstore.core.spec.flags import GROWS, READ, WRITE
from respstore.resp.replies import Reply
from respstore.values.scored import Scored, no_members, sorted_positions
from respstore.values.set import SetValue
from respstore.values.sorted_set import SortedSetValue

algebra = Family("sorted-set", since="6.2")

_KEYS: Final = "numkeys:int key:read..."
_SCORING: Final = "[WEIGHTS weight:float...] [AGGREGATE (SUM|MIN|MAX|COUNT)]"
_SCORING_OPTIONS: Final = [b"WEIGHTS", b"AGGREGATE"]
_LISTING_OPTIONS: Final = [*_SCORING_OPTIONS, b"WITHSCORES"]
_SUM: Final = 0
_MIN: Final = 1
_AGGREGATES: Final = {b"SUM": _SUM, b"MIN": _MIN, b"MAX": 2}
_COUNT_AGGREGATE: Final = Since("8.8")
_COUNTED_AT_ONCE: Final = 64


@final
@mypyc_attr(acyclic=True)
class _Source:
    def __init__(self, value: object) -> None:
        if not (value is None or isinstance(value, (SortedSetValue, SetValue))):
            raise ReplyError(WRONG_TYPE)
        self._scored = value if isinstance(value, SortedSetValue) else None
        self._plain = value if isinstance(value, SetValue) else None
        self.size = 0 if value is None else value.size()
        self.weight = 1.0

    def entries(self) -> Scored:
        if self._scored is not None:
            return self._scored.entries()
        members = [] if self._plain is None else self._plain.names()
        return Scored(members, vec[float]([1.0] * len(members)))

    def score(self, member: bytes) -> float:
        """NaN if there is no such member."""
        if self._scored is not None:
            return self._scored.score(member)
        return 1.0 if self._plain is not None and self._plain.has(member) else math.nan

    def count_shared(self, others: "list[_Source]", limit: int) -> int:
        """How many members are in all the others too. It looks no further than `limit` needs."""
        count = 0
        if self._plain is not None:
            for member in self._plain.walk():
                count += _is_in_all(member, others)
                if count == limit:
                    break
        elif self._scored is not None:
            for start in range(0, self.size, _COUNTED_AT_ONCE):
                stop = min(start + _COUNTED_AT_ONCE, self.size)
                for member in self._scored.span(start, stop).members:
                    count += _is_in_all(member, others)
                    if count == limit:
                        return count
        return count


def _is_in_all(member: bytes, sources: list[_Source]) -> bool:
    for source in sources:
        if math.isnan(source.score(member)):
            return False
    return True


def _zero_if_nan(score: float) -> float:
    return 0.0 if math.isnan(score) else score


@final
@mypyc_attr(acyclic=True)
class _Operation:
    def __init__(
        self, session: Session, name: str, numkeys: bytes, words: list[bytes], options: list[bytes]
    ) -> None:
        key_count = to_int(numkeys)
        if key_count < 1:
            raise ReplyError(f"ERR at least 1 input key is needed for '{name}' command")
        cursor = OptionCursor(words)
        self._sources = [_Source(session.db.read(key)) for key in cursor.take(key_count)]
        self._aggregate = _SUM
        # AGGREGATE COUNT, which is a sum in which every score counts as 1.
        self._counts = False
        # Whether the request has that option, even if a later AGGREGATE overrides it.
        self._says_count = False
        self._may_count = session.has(_COUNT_AGGREGATE)
        self._with_scores = False
        self._limit = 0
        self._read_options(cursor, options)

    def _read_options(self, cursor: OptionCursor, allowed: list[bytes]) -> None:
        while cursor.more():
            option = cursor.keyword()
            if option not in allowed:
                raise ReplyError(SYNTAX)
            if option == b"WITHSCORES":
                self._with_scores = True
            elif option == b"WEIGHTS" and cursor.more(len(self._sources)):
                for source in self._sources:
                    source.weight = to_float(cursor.word(), "ERR weight value is not a float")
            elif option == b"AGGREGATE" and cursor.peek() in _AGGREGATES:
                self._aggregate = _AGGREGATES[cursor.keyword()]
                self._counts = False
            elif option == b"AGGREGATE" and self._may_count and cursor.accept(b"COUNT"):
                self._aggregate = _SUM
                self._counts = self._says_count = True
            elif option == b"LIMIT":
                self._limit = to_count(cursor.word(), "ERR LIMIT can't be negative")
            else:
                raise ReplyError(SYNTAX)

    def _smallest_first(self) -> list[_Source]:
        # Redis adds scores up in this order too, which shows in their last digit.
        sizes = vec[float]([float(source.size) for source in self._sources])
        return [self._sources[position] for position in sorted_positions(sizes, None)]

    def _weighted(self, score: float, source: _Source) -> float:
        return source.weight if self._counts else score * source.weight

    def _combine(self, total: float, score: float) -> float:
        if self._aggregate == _SUM:
            return _zero_if_nan(total + score)
        replaces = score < total if self._aggregate == _MIN else score > total
        return score if replaces else total

    def union(self) -> Scored:
        totals = no_members()
        positions: dict[bytes, int] = {}
        for source in self._smallest_first():
            entries = source.entries()
            for index, member in enumerate(entries.members):
                score = _zero_if_nan(self._weighted(entries.scores[index], source))
                position = positions.setdefault(member, len(positions))
                if position == len(totals.members):
                    totals.append(member, score)
                else:
                    totals.scores[position] = self._combine(totals.scores[position], score)
        return totals.in_order()

    def intersection(self) -> Scored:
        others = self._smallest_first()
        smallest = others.pop(0)
        entries = smallest.entries()
        totals = no_members()
        for index, member in enumerate(entries.members):
            total = _zero_if_nan(self._weighted(entries.scores[index], smallest))
            for source in others:
                score = source.score(member)
                if math.isnan(score):
                    break
                total = self._combine(total, self._weighted(score, source))
            else:
                totals.append(member, total)
        return totals.in_order()

    def intersection_size(self) -> int:
        others = self._smallest_first()
        smallest = others.pop(0)
        return smallest.count_shared(others, self._limit or smallest.size)

    def difference(self) -> Scored:
        """Sources smaller than the first are walked, and the others are asked."""
        first = self._sources[0]
        unwanted: set[bytes] = set()
        asked: list[_Source] = []
        for source in self._sources[1:]:
            if source.size < first.size:
                unwanted.update(source.entries().members)
            else:
                asked.append(source)
        entries = first.entries()
        kept = no_members()
        for index, member in enumerate(entries.members):
            if member not in unwanted and all(math.isnan(each.score(member)) for each in asked):
                kept.append(member, entries.scores[index])
        return kept.in_order()

    def reply(self, ordered: Scored) -> Reply:
        return members_reply(ordered, self._with_scores)

    def store(self, session: Session, target: bytes, ordered: Scored, event: bytes) -> int:
        size = store_members(session.db, target, ordered, event)
        if self._says_count:
            record_stored(session, target)
        return size


@algebra.command(f"ZUNION {_KEYS} {_SCORING} [WITHSCORES]", READ, "Get the members of any set.")
def zunion(session: Session, numkeys: bytes, words: list[bytes]) -> Reply:
    operation = _Operation(session, "zunion", numkeys, words, _LISTING_OPTIONS)
    return operation.reply(operation.union())


@algebra.command(f"ZINTER {_KEYS} {_SCORING} [WITHSCORES]", READ, "Get the members of every set.")
def zinter(session: Session, numkeys: bytes, words: list[bytes]) -> Reply:
    operation = _Operation(session, "zinter", numkeys, words, _LISTING_OPTIONS)
    return operation.reply(operation.intersection())


@algebra.command(f"ZDIFF {_KEYS} [WITHSCORES]", READ, "Get the members of the first set only.")
def zdiff(session: Session, numkeys: bytes, words: list[bytes]) -> Reply:
    operation = _Operation(session, "zdiff", numkeys, words, [b"WITHSCORES"])
    return operation.reply(operation.difference())


@algebra.command(
    f"ZINTERCARD {_KEYS} [LIMIT limit:int]", READ, "Count the members of every set.", since="7.0"
)
def zintercard(session: Session, numkeys: bytes, words: list[bytes]) -> int:
    return _Operation(session, "zintercard", numkeys, words, [b"LIMIT"]).intersection_size()


@algebra.command(
    f"ZUNIONSTORE destination:overwrite {_KEYS} {_SCORING}",
    WRITE | GROWS,
    "Store the members of any set.",
    since="2.0",
)
def zunionstore(session: Session, target: bytes, numkeys: bytes, words: list[bytes]) -> int:
    operation = _Operation(session, "zunionstore", numkeys, words, _SCORING_OPTIONS)
    return operation.store(session, target, operation.union(), b"zunionstore")


@algebra.command(
    f"ZINTERSTORE destination:overwrite {_KEYS} {_SCORING}",
    WRITE | GROWS,
    "Store the members of every set.",
    since="2.0",
)
def zinterstore(session: Session, target: bytes, numkeys: bytes, words: list[bytes]) -> int:
    operation = _Operation(session, "zinterstore", numkeys, words, _SCORING_OPTIONS)
    return operation.store(session, target, operation.intersection(), b"zinterstore")


@algebra.command(
    f"ZDIFFSTORE destination:overwrite {_KEYS}",
    WRITE | GROWS,
    "Store the members of the first set only.",
)
def zdiffstore(session: Session, target: bytes, numkeys: bytes, words: list[bytes]) -> int:
    operation = _Operation(session, "zdiffstore", numkeys, words, [])
    return store_members(session.db, target, operation.difference(), b"zdiffstore")

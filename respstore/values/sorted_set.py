"""Sorted sets.

A small one is a pack of its members in order, and their scores as eight bytes each. Any other is a
tree in that order, and a dict from member to score.
"""

import math
from typing import Final, final

from librt.random import Random
from librt.strings import BytesWriter, read_f64_le, write_f64_le
from librt.vecs import vec
from mypy_extensions import i64, mypyc_attr

from respstore.base.sharded_dict import ShardedDict
from respstore.values import pack
from respstore.values.base import Value
from respstore.values.footprint import EMPTY_LIST, FLOAT, OBJECT, SLOT, STRING
from respstore.values.frozen_scores import FrozenScores
from respstore.values.scan_index import ScanIndex
from respstore.values.score_tree import tree_of
from respstore.values.scored import Scored, Visitor, no_members, precedes
from respstore.values.table import Tally

_MOST_WITH_UNSIGNED_ZERO: Final = 128
SCORE_BYTES: Final = 8
# Beside its string: its score as an object, its share of the tree, and a slot in the scan index.
_MEMBER_BYTES: Final = FLOAT + 24 + SLOT
_UNPACKED_BYTES: Final[int] = 3 * OBJECT + 2 * EMPTY_LIST


@final
@mypyc_attr(acyclic=True)
class _Unpacked:
    def __init__(self, ordered: Scored) -> None:
        by_member: dict[bytes, float] = {}
        member_bytes: i64 = 0
        for index in range(len(ordered.scores)):
            member = ordered.members[index]
            by_member[member] = ordered.scores[index]
            member_bytes += len(member)
        self.by_member = ShardedDict(by_member)
        self.tree = tree_of(ordered)
        # Its payload is that of the members alone.
        self.tally = Tally(member_bytes)

    def frozen(self) -> FrozenScores:
        return FrozenScores(self.by_member, lambda: self.tree)

    def place(self, member: bytes, score: float) -> None:
        self.tree.insert(member, score)
        self.tree = self.tree.balanced_root()
        self.by_member.put(member, score)

    def forget(self, member: bytes) -> None:
        self.by_member.pop(member)
        tally = self.tally
        tally.payload_bytes -= len(member)
        if tally.index is not None:
            tally.index.removed(member)


@final
@mypyc_attr(acyclic=True)
class SortedSetValue(Value):
    """Ranks count from zero, and a span of them runs from `start` to before `stop`."""

    def __init__(self) -> None:
        self._pack = b""
        self._scores = b""
        self._unpacked: _Unpacked | None = None

    def size(self) -> int:
        unpacked = self._unpacked
        return len(self._scores) // SCORE_BYTES if unpacked is None else len(unpacked.by_member)

    def copy(self) -> "SortedSetValue":
        twin = SortedSetValue()
        twin._pack = self._pack
        twin._scores = self._scores
        if self._unpacked is not None:
            twin._unpacked = _Unpacked(no_members())
            twin._unpacked.tree = self._unpacked.tree.copy()
            twin._unpacked.by_member = self._unpacked.by_member.copy()
            twin._unpacked.tally.payload_bytes = self._unpacked.tally.payload_bytes
        return twin

    def payload_bytes(self) -> int:
        unpacked = self._unpacked
        if unpacked is None:
            return pack.payload_bytes(self._pack) + len(self._scores)
        return unpacked.tally.payload_bytes + SCORE_BYTES * len(unpacked.by_member)

    def memory_bytes(self) -> int:
        unpacked = self._unpacked
        if unpacked is None:
            return OBJECT + 2 * STRING + len(self._pack) + len(self._scores)
        size = len(unpacked.by_member)
        dict_bytes = unpacked.tally.memory_bytes(unpacked.by_member, size)
        return _UNPACKED_BYTES + _MEMBER_BYTES * size + dict_bytes

    def is_packed(self) -> bool:
        return self._unpacked is None

    def packed_with_scores(self) -> bytes | None:
        """None unless the set is packed."""
        return self._pack + self._scores if self._unpacked is None else None

    def hold_pack_with_scores(self, data: bytes, start: i64, count: i64) -> None:
        """For a new, empty set. From `start` on, the data is what `packed_with_scores` gave."""
        middle = len(data) - SCORE_BYTES * count
        self._pack = data[start:middle]
        self._scores = data[middle : len(data)]

    def containers(self) -> list[object]:
        unpacked = self._unpacked
        if unpacked is None:
            return []
        found = unpacked.tally.containers(unpacked.by_member)
        unpacked.tree.add_leaf_lists(found)
        return found

    def score(self, member: bytes) -> float:
        """NaN if there is no such member."""
        unpacked = self._unpacked
        if unpacked is None:
            rank = pack.find(self._pack, member, 1)[0]
            return math.nan if rank < 0 else self._packed_score(rank)
        score = unpacked.by_member.get(member)
        return math.nan if score is None else score

    def rank(self, member: bytes) -> i64:
        """-1 if there is no such member."""
        unpacked = self._unpacked
        if unpacked is None:
            return pack.find(self._pack, member, 1)[0]
        score = unpacked.by_member.get(member)
        return i64(-1) if score is None else unpacked.tree.count_up_to(score, member, False)

    def insert(self, member: bytes, score: float) -> None:
        """Add a member that is known to be absent. No score may be NaN."""
        score = _as_stored(score, self.size() + 1)
        unpacked = self._unpacked
        if unpacked is None:
            if pack.fits(self.size() + 1, len(self._pack) + len(member)):
                self._pack_in(member, score)
                return
            unpacked = self._unpacked = _Unpacked(self.entries())
            self._pack = self._scores = b""
        unpacked.place(member, score)
        unpacked.tally.payload_bytes += len(member)
        unpacked.tally.added(unpacked.by_member, member)

    def rescore(self, member: bytes, old_score: float, score: float) -> None:
        score = _as_stored(score, self.size())
        unpacked = self._unpacked
        if unpacked is not None:
            unpacked.place(unpacked.tree.remove(member, old_score), score)
            return
        rank, offset = pack.find(self._pack, member, 1)
        if (rank == 0 or self._packed_score(rank - 1) < score) and (
            rank == self.size() - 1 or score < self._packed_score(rank + 1)
        ):
            self._splice_scores(rank, 1, score)
        else:
            self._pack_out(rank, offset, 1)
            self._pack_in(member, score)

    def remove(self, member: bytes) -> bool:
        unpacked = self._unpacked
        if unpacked is None:
            rank, offset = pack.find(self._pack, member, 1)
            if rank >= 0:
                self._pack_out(rank, offset, 1)
            return rank >= 0
        score = unpacked.by_member.get(member)
        if score is None:
            return False
        unpacked.tree.remove(member, score)
        unpacked.tree = unpacked.tree.balanced_root()
        unpacked.forget(member)
        return True

    def remove_span(self, start: i64, stop: i64) -> Scored:
        removed = self.span(start, stop)
        unpacked = self._unpacked
        if unpacked is None:
            self._pack_out(start, pack.skip(self._pack, 0, start), stop - start)
        elif stop - start == unpacked.tree.size:
            self._unpacked = None
        elif start < stop:
            unpacked.tree.remove_ranks(start, stop)
            unpacked.tree = unpacked.tree.balanced_root()
            for member in removed.members:
                unpacked.forget(member)
        return removed

    def entries(self) -> Scored:
        """Every member with its score, lowest first."""
        return self.span(0, self.size())

    def frozen(self) -> FrozenScores:
        """For a set that is not packed."""
        assert self._unpacked is not None
        return self._unpacked.frozen()

    def members(self) -> list[bytes]:
        return self.entries().members

    def span(self, start: i64, stop: i64) -> Scored:
        found = no_members(stop - start)
        self._collect(start, stop, found)
        return found

    def packed_members(self, start: i64, stop: i64) -> bytes | None:
        """None unless the set is packed."""
        return pack.cut(self._pack, start, stop) if self._unpacked is None else None

    def visit(self, low: float, high: float, visitor: Visitor) -> bool:
        """As `ScoreTree.visit`."""
        if self._unpacked is not None:
            return self._unpacked.tree.visit(low, high, visitor)
        start = self.count_up_to_score(low, False)
        stop = self.count_up_to_score(high, False)
        return start == stop or visitor.visit(self.span(start, stop), 0, stop - start)

    def has_one_score(self) -> bool:
        return self.count_up_to_score(self._lowest_score(), True) == self.size()

    def count_up_to_score(self, score: float, inclusive: bool) -> i64:
        return self._count_up_to(score, None, inclusive)

    def count_up_to_member(self, member: bytes, inclusive: bool) -> i64:
        """For a set that is not empty and whose scores are all the same."""
        return self._count_up_to(self._lowest_score(), member, inclusive)

    def pick_with_repeats(self, count: int, random: Random) -> Scored:
        size = self.size()
        # Listing first is quicker, and makes one object of a packed member however often it comes.
        listed = self.entries() if count >= size else None
        picked = no_members(count)
        for _ in range(count):
            rank = random.randrange(size)
            if listed is None:
                self._collect(rank, rank + 1, picked)
            else:
                picked.extend(listed, rank, rank + 1)
        return picked

    def pick_distinct(self, count: int, random: Random) -> Scored:
        """`count` different members, fewer than there are, by Floyd's method."""
        ranks: set[int] = set()
        for highest in range(self.size() - count, self.size()):
            rank: int = random.randint(0, highest)
            ranks.add(highest if rank in ranks else rank)
        picked = no_members(count)
        for rank in sorted(ranks):
            self._collect(rank, rank + 1, picked)
        return picked

    def scan(self, cursor: int, count: int) -> tuple[int, Scored]:
        unpacked = self._unpacked
        if unpacked is None:
            return 0, self.entries()
        if unpacked.tally.index is None:
            unpacked.tally.index = ScanIndex(unpacked.by_member.listed_keys())
        cursor, members = unpacked.tally.index.scan(cursor, count)
        return cursor, Scored(members, vec[float]([self.score(member) for member in members]))

    def _collect(self, start: i64, stop: i64, found: Scored) -> None:
        if self._unpacked is not None:
            if start < stop:
                self._unpacked.tree.collect(start, stop, found)
            return
        offset = pack.skip(self._pack, 0, start)
        for rank in range(start, stop):
            member, offset = pack.take(self._pack, offset)
            found.append(member, self._packed_score(rank))

    def _lowest_score(self) -> float:
        unpacked = self._unpacked
        return self._packed_score(0) if unpacked is None else unpacked.tree.lowest_score()

    def _count_up_to(self, score: float, member: bytes | None, inclusive: bool) -> i64:
        if self._unpacked is not None:
            return self._unpacked.tree.count_up_to(score, member, inclusive)
        size: i64 = self.size()
        rank: i64 = 0
        while rank < size and self._packed_score(rank) < score:
            rank += 1
        stop = rank
        while stop < size and self._packed_score(stop) == score:
            stop += 1
        if member is None:
            return stop if inclusive else rank
        while rank < stop:
            middle = (rank + stop) >> 1
            other = pack.string_at(self._pack, pack.skip(self._pack, 0, middle))
            if precedes(other, member, inclusive):
                rank = middle + 1
            else:
                stop = middle
        return rank

    def _packed_score(self, rank: i64) -> float:
        return read_f64_le(self._scores, rank * SCORE_BYTES)

    def _pack_in(self, member: bytes, score: float) -> None:
        rank = self._count_up_to(score, member, False)
        self._pack = pack.splice(self._pack, pack.skip(self._pack, 0, rank), 0, member)
        self._splice_scores(rank, 0, score)

    def _pack_out(self, rank: i64, offset: i64, count: i64) -> None:
        self._pack = pack.splice(self._pack, offset, count)
        self._splice_scores(rank, count, math.nan)

    def _splice_scores(self, rank: i64, count: i64, score: float) -> None:
        """Put a score, or nothing for NaN, in place of the `count` that start at `rank`."""
        scores = BytesWriter()
        scores.write(self._scores)
        scores.truncate(rank * SCORE_BYTES)
        if not math.isnan(score):
            write_f64_le(scores, score)
        for later in range(rank + count, self.size()):
            write_f64_le(scores, read_f64_le(self._scores, later * SCORE_BYTES))
        self._scores = scores.getvalue()


def sorted_set_of(ordered: Scored) -> SortedSetValue:
    """A set of these members, which are in order and all differ."""
    size = len(ordered.scores)
    for rank in range(size):
        ordered.scores[rank] = _as_stored(ordered.scores[rank], size)
    value = SortedSetValue()
    packed = pack.pack_of(ordered.members, size)
    if packed is None:
        value._unpacked = _Unpacked(ordered)
        return value
    scores = BytesWriter()
    for score in ordered.scores:
        write_f64_le(scores, score)
    value._pack = packed
    value._scores = scores.getvalue()
    return value


def _as_stored(score: float, set_size: i64) -> float:
    """Redis's small sets store a whole score as an integer, which turns -0 into 0."""
    return 0.0 if score == 0 and set_size <= _MOST_WITH_UNSIGNED_ZERO else score

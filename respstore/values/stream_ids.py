"""Stream ids, an ordered set of them, and a queue of them.

An id is one integer, `milliseconds << 64 | sequence`, so ids compare as numbers and the next id is
one more.
"""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from typing import Final, final

from librt.strings import BytesWriter
from mypy_extensions import i64, mypyc_attr

from respstore.base.numbers import UINT64_MAX, parse_int, write_int
from respstore.base.sharded_dict import ShardedDict

MAX_ID: Final = (1 << 128) - 1
# What an id counts as in a payload, and what it takes as a Python integer.
ID_BYTES: Final = 16
ID_OBJECT_BYTES: Final = 48
_LONGEST_RUN: Final = 256
_IDS_AT_ONCE: Final = 64
_BEYOND_ALL_PLACES: Final = 1 << 256
_LONGEST_ID_BYTES: Final = 127
_C_INTEGER: Final = re.compile(rb"\s*[-+]?\d+")


def make_id(milliseconds: int, sequence: int) -> int:
    # Each step on so long an integer makes a new one.
    return (milliseconds << 64) + sequence if sequence else milliseconds << 64


def id_milliseconds(entry_id: int) -> int:
    return entry_id >> 64


def id_sequence(entry_id: int) -> int:
    return entry_id & UINT64_MAX


def parse_id(text: bytes, default_sequence: int) -> int | None:
    """`milliseconds-sequence` or bare milliseconds."""
    if len(text) > _LONGEST_ID_BYTES:
        return None
    dash: i64 = -1
    for index in range(i64(len(text))):
        if text[index] == 0:
            return parse_id(text[:index], default_sequence)
        if text[index] == ord("-") and dash < 0:
            dash = index
    milliseconds = _parse_half(text if dash < 0 else text[:dash])
    sequence = default_sequence if dash < 0 else _parse_half(text[dash + 1 :])
    if milliseconds is None or sequence is None:
        return None
    return make_id(milliseconds, sequence)


def _parse_half(text: bytes) -> int | None:
    number = parse_int(text)
    if number is not None:
        return number if number >= 0 else None
    # Redis also takes whatever C's strtoull does, such as leading zeros.
    if _C_INTEGER.fullmatch(text) is None or abs(int(text)) > UINT64_MAX:
        return None
    return int(text) & UINT64_MAX


def format_id(entry_id: int) -> bytes:
    return format_halves(id_milliseconds(entry_id), id_sequence(entry_id)) if entry_id else b"0-0"


def format_halves(milliseconds: int, sequence: int) -> bytes:
    out = BytesWriter()
    write_int(out, milliseconds)
    out.append(ord("-"))
    write_int(out, sequence)
    return out.getvalue()


def count_below(ids: list[int], entry_id: int) -> int:
    """In a sorted list. Most searches end at one of its ends."""
    if not ids or entry_id <= ids[0]:
        return 0
    return len(ids) if entry_id > ids[-1] else bisect_left(ids, entry_id)


def count_up_to(ids: list[int], entry_id: int) -> int:
    """As `count_below`, and the id itself counts."""
    if not ids or entry_id >= ids[-1]:
        return len(ids)
    return 0 if entry_id < ids[0] else bisect_right(ids, entry_id)


@final
@mypyc_attr(acyclic=True)
class IdSet:
    """Ids in order, in short runs. No run is empty; `_floors[i]` divides run i from run i + 1."""

    def __init__(self) -> None:
        self.size = 0
        self._runs: list[list[int]] = []
        self._floors: list[int] = []
        # For each run, whether `shared_runs` has given it out, so that only a copy may change.
        self._is_shared: list[bool] | None = None

    def containers(self) -> list[object]:
        return [self._runs]

    def add(self, entry_id: int) -> None:
        """The id must be absent."""
        self.size += 1
        if not self._runs:
            self._runs.append([entry_id])
            self._is_shared = None
            return
        index = len(self._floors)
        if entry_id > self._runs[index][-1]:
            run = self._run_to_change(index)
            run.append(entry_id)
        else:
            index = count_up_to(self._floors, entry_id)
            run = self._run_to_change(index)
            run.insert(count_below(run, entry_id), entry_id)
        if len(run) > _LONGEST_RUN:
            upper = run[_LONGEST_RUN // 2 :]
            del run[_LONGEST_RUN // 2 :]
            self._runs.insert(index + 1, upper)
            self._floors.insert(index, upper[0])
            if self._is_shared is not None:
                self._is_shared.insert(index + 1, False)

    def remove(self, entry_id: int) -> None:
        """The id must be present."""
        self.size -= 1
        index = count_up_to(self._floors, entry_id)
        run = self._run_to_change(index)
        run.pop(count_below(run, entry_id))
        if not run:
            self._runs.pop(index)
            if self._floors:
                self._floors.pop(max(index - 1, 0))
            if self._is_shared is not None:
                self._is_shared.pop(index)

    def shared_runs(self) -> list[list[int]]:
        """All the ids, in lists that will never change again."""
        if len(self._runs) <= 1:
            return [run.copy() for run in self._runs]
        self._is_shared = [True] * len(self._runs)
        return self._runs.copy()

    def _run_to_change(self, index: int) -> list[int]:
        if self._is_shared is not None and self._is_shared[index]:
            self._runs[index] = self._runs[index].copy()
            self._is_shared[index] = False
        return self._runs[index]

    def first(self) -> int:
        return self._runs[0][0]

    def last(self) -> int:
        return self._runs[-1][-1]

    def between(self, low: int, high: int, limit: int) -> list[int]:
        """The first `limit` ids in a closed range."""
        found: list[int] = []
        for index in range(count_up_to(self._floors, low), len(self._runs)):
            run = self._runs[index]
            start = count_below(run, low)
            stop = min(count_up_to(run, high), start + limit - len(found))
            for position in range(start, stop):
                found.append(run[position])
            if stop < len(run):
                break
        return found

    def all(self) -> list[int]:
        return self.between(0, MAX_ID, self.size)


@final
@mypyc_attr(acyclic=True)
class IdQueue:
    """Ids in order of a time that each is given. Those with the same time are in order of arrival.

    An id's place is one integer, made of its time, a count of arrivals and the id itself.
    """

    def __init__(self) -> None:
        self._places = IdSet()
        self._place_of: ShardedDict[int, int] = ShardedDict({})
        self._arrivals = 0

    def size(self) -> int:
        return self._places.size

    def containers(self) -> list[object]:
        return [*self._places.containers(), *self._place_of.dicts()]

    def add(self, entry_id: int, time_ms: int) -> None:
        """The id must be absent."""
        self._arrivals += 1
        place = (max(time_ms, 0) << 64 | self._arrivals) << 128 | entry_id
        self._place_of.put(entry_id, place)
        self._places.add(place)

    def remove(self, entry_id: int) -> None:
        place = self._place_of.pop(entry_id)
        assert place is not None
        self._places.remove(place)

    def shared_places(self) -> list[list[int]]:
        """As `IdSet.shared_runs`. A place's low 128 bits are its id."""
        return self._places.shared_runs()

    def ids(self) -> Iterator[int]:
        low = 0
        for _ in range(0, self._places.size, _IDS_AT_ONCE):
            places = self._places.between(low, _BEYOND_ALL_PLACES, _IDS_AT_ONCE)
            low = places[-1] + 1
            for place in places:
                yield place & MAX_ID

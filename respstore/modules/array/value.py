"""A sparse array, held as slices of elements in the order of their indexes."""

from array import array
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from typing import Final, final

from mypy_extensions import mypyc_attr

from respstore.values.base import Value, total_length
from respstore.values.footprint import EMPTY_LIST, OBJECT, SLOT, STRING

LAST_INDEX: Final = (1 << 64) - 2
# The cursor of an array that has had no insertion.
NO_CURSOR: Final = -1
SLICE_ELEMENTS: Final = 4096

_INDEX_BYTES: Final = 8
_SLICE_BYTES: Final[int] = OBJECT + 3 * EMPTY_LIST + 2 * SLOT


@final
@mypyc_attr(acyclic=True)
class Slice:
    """Up to SLICE_ELEMENTS elements, and at least one, beside their indexes."""

    def __init__(self, indexes: "array[int]", elements: list[bytes]) -> None:
        self.indexes = indexes
        self.elements = elements
        self.first: int = indexes[0]
        self.last: int = indexes[-1]
        # A snapshot may have yet to write it, so its array must change a copy instead.
        self.is_shared = False

    def copy(self) -> "Slice":
        return Slice(self.indexes[:], self.elements.copy())

    def is_dense(self) -> bool:
        return self.last - self.first + 1 == len(self.elements)

    def position(self, index: int) -> int:
        """How many of its elements come before this index."""
        if index <= self.first:
            return 0
        if index > self.last:
            return len(self.elements)
        return index - self.first if self.is_dense() else bisect_left(self.indexes, index)

    def find(self, index: int) -> int:
        """The position of the element at this index, or -1."""
        if not self.first <= index <= self.last:
            return -1
        position = self.position(index)
        return position if self.is_dense() or self.indexes[position] == index else -1

    def insert(self, index: int, element: bytes) -> None:
        if index > self.last:
            self.indexes.append(index)
            self.elements.append(element)
            self.last = index
        else:
            position = self.position(index)
            self.indexes.insert(position, index)
            self.elements.insert(position, element)
            self.first = min(self.first, index)

    def cut(self, start: int, stop: int) -> None:
        """Remove the elements between two positions. At least one must remain."""
        del self.indexes[start:stop]
        del self.elements[start:stop]
        self.first, self.last = self.indexes[0], self.indexes[-1]


@final
class ArrayValue(Value):
    def __init__(self) -> None:
        self.slices: list[Slice] = []
        # Each slice's first index, which can be searched without running any code of ours.
        self._firsts: list[int] = []
        self._count = 0
        self._element_bytes = 0
        # The index that ARINSERT or ARRING last wrote to.
        self.cursor = NO_CURSOR

    def size(self) -> int:
        return self._count

    def length(self) -> int:
        """One more than the highest index in use."""
        return self.slices[-1].last + 1 if self.slices else 0

    def copy(self) -> "ArrayValue":
        twin = ArrayValue()
        twin.slices = [each.copy() for each in self.slices]
        twin._firsts = self._firsts.copy()
        twin._count = self._count
        twin._element_bytes = self._element_bytes
        twin.cursor = self.cursor
        return twin

    def payload_bytes(self) -> int:
        return self._element_bytes

    def memory_bytes(self) -> int:
        fixed_bytes = OBJECT + 2 * EMPTY_LIST + _SLICE_BYTES * len(self.slices)
        return fixed_bytes + (STRING + SLOT + _INDEX_BYTES) * self._count + self._element_bytes

    def containers(self) -> list[object]:
        return [self.slices, self._firsts]

    def _place(self, index: int) -> int:
        """Which slice has this index, or would be given it."""
        last = len(self.slices) - 1
        if last <= 0 or index >= self._firsts[last]:
            return max(last, 0)
        # Where the array has been filled from 0 up, every slice but the last is full.
        guess = index // SLICE_ELEMENTS
        if guess < last and self._firsts[guess] <= index < self._firsts[guess + 1]:
            return guess
        return max(bisect_right(self._firsts, index) - 1, 0)

    def get(self, index: int) -> bytes | None:
        if not self.slices:
            return None
        home = self.slices[self._place(index)]
        position = home.find(index)
        return None if position < 0 else home.elements[position]

    def put(self, index: int, element: bytes) -> bool:
        """True if the index was empty."""
        self._element_bytes += len(element)
        place = self._place(index)
        if not self.slices:
            self._add_slice(0, Slice(array("Q", [index]), [element]))
            self._count += 1
            return True
        home = self.slices[place]
        if home.is_shared:
            home = self.slices[place] = home.copy()
        position = home.find(index)
        if position >= 0:
            self._element_bytes -= len(home.elements[position])
            home.elements[position] = element
            return False
        self._count += 1
        if len(home.elements) == SLICE_ELEMENTS and index >= self.length():
            self._add_slice(place + 1, Slice(array("Q", [index]), [element]))
            return True
        home.insert(index, element)
        self._firsts[place] = home.first
        if len(home.elements) > SLICE_ELEMENTS:
            half = SLICE_ELEMENTS // 2
            self._add_slice(place + 1, Slice(home.indexes[half:], home.elements[half:]))
            home.cut(half, len(home.elements))
        return True

    def _add_slice(self, place: int, added: Slice) -> None:
        self.slices.insert(place, added)
        self._firsts.insert(place, added.first)

    def remove_range(self, low: int, high: int) -> int:
        """Both ends are included. Returns how many elements there were."""
        count_before = self._count
        start, stop = self._place(low), self._place(high) + 1
        kept: list[Slice] = []
        for each in self.slices[start:stop]:
            begin, end = each.position(low), each.position(high + 1)
            self._count -= end - begin
            self._element_bytes -= total_length(each.elements[begin:end])
            if end - begin < len(each.elements):
                kept.append(each.copy() if each.is_shared else each)
                kept[-1].cut(begin, end)
        self.slices[start:stop] = kept
        self._firsts[start:stop] = [each.first for each in kept]
        return count_before - self._count

    def shared_slices(self) -> list[Slice]:
        """All the slices, which will never change again."""
        for each in self.slices:
            each.is_shared = True
        return self.slices.copy()

    def runs(self, first: int, last: int, most: int) -> Iterator[tuple[list[int], list[bytes]]]:
        """The indexes and elements from `first` to `last`, either way round, `most` at a time."""
        low, high = min(first, last), max(first, last)
        if not self.slices:
            return
        places = range(self._place(low), self._place(high) + 1)
        for place in places if first <= last else places[::-1]:
            each = self.slices[place]
            begin, end = each.position(low), each.position(high + 1)
            for done in range(0, end - begin, most):
                if first <= last:
                    start, stop = begin + done, min(begin + done + most, end)
                    yield each.indexes[start:stop].tolist(), each.elements[start:stop]
                else:
                    start, stop = max(end - done - most, begin), end - done
                    yield each.indexes[start:stop].tolist()[::-1], each.elements[start:stop][::-1]

    def with_gaps(self, low: int, high: int) -> list[bytes | None]:
        """What is at each index of a range, with None where there is nothing."""
        found: list[bytes | None] = []
        if self.slices:
            for each in self.slices[self._place(low) : self._place(high) + 1]:
                begin, end = each.position(low), each.position(high + 1)
                if each.is_dense() and begin < end:
                    found.extend([None] * (each.first + begin - low - len(found)))
                    found.extend(each.elements[begin:end])
                    continue
                for position in range(begin, end):
                    found.extend([None] * (each.indexes[position] - low - len(found)))
                    found.append(each.elements[position])
        found.extend([None] * (high + 1 - low - len(found)))
        return found

    def newest_first(self, start: int, count: int, stops_at_gap: bool) -> list[bytes | None]:
        """What is at `start` and the indexes below it, going on from the top after index 0."""
        found: list[bytes | None] = []
        index = start
        for _ in range(count):
            element = self.get(index)
            if element is None and stops_at_gap:
                break
            found.append(element)
            index = (index or self.length()) - 1
        return found

    def as_ring(self, size: int) -> "ArrayValue":
        """Itself if it can go on as a ring of this size, or else a new ring of its newest elements.

        It cannot if it is too long, or if it has wrapped around at a smaller size.
        """
        length = self.length()
        has_wrapped = self.cursor != NO_CURSOR and self.cursor + 1 < length
        if size == length or (size > length and not has_wrapped):
            return self
        start = length - 1 if self.cursor == NO_CURSOR else self.cursor % length
        ring = ArrayValue()
        for element in reversed(self.newest_first(start, min(size, length), stops_at_gap=True)):
            assert element is not None
            ring.cursor += 1
            ring.put(ring.cursor, element)
        return ring

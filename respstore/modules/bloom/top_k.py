"""The k most frequent items of a stream, found by the HeavyKeeper algorithm.

An item has one cell in each row. A cell holds the fingerprint of the item that owns it, and a
count. Any other item wears that count down, with a chance that falls as the count grows, and takes
the cell over at zero. The items with the highest counts are in a heap, with the lowest on top.

Chance comes from a generator whose state is a part of the value and is saved with it, so the log
and a replica repeat every draw.
"""

import math
from array import array
from typing import Final, final

from mypy_extensions import i64, u64

from respstore.modules.bloom.count_min import MOST_COUNT, cell_of
from respstore.values.base import Value
from respstore.values.footprint import DICT_ENTRY, EMPTY_DICT, EMPTY_LIST, OBJECT, SLOT, STRING
from respstore.values.murmur import murmur32

CELL_BYTES: Final = 8
# What RedisBloom spends on each of the k places, beside its item.
PLACE_BYTES: Final = 24
_FINGERPRINT_SEED: Final[u64] = 1919
# One increment wears a cell down by at most this much draw by draw, and further by the average of
# what draws would give. Only a decay near 1 gets so far, and it could need 100,000 draws a row.
_MOST_DRAWS: Final = 128


def fingerprint_of(item: bytes) -> int:
    return int(murmur32(item, _FINGERPRINT_SEED))


@final
class TopK(Value):
    """`cells` has each cell's fingerprint and count in turn. The heap is `items` and `counts`."""

    def __init__(self, k: int, width: int, depth: int, decay: float, cells: "array[int]") -> None:
        self.width = width
        self.depth = depth
        self.decay = decay
        self.cells = cells
        self.items: list[bytes | None] = [None] * k
        self.counts = [0] * k
        # How many random numbers have been drawn, in 32 bits.
        self.draws = 0
        self._places: dict[bytes, int] = {}
        self._item_bytes = 0

    def size(self) -> int:
        return len(self.items)

    def copy(self) -> "TopK":
        twin = TopK(0, self.width, self.depth, self.decay, self.cells[:])
        twin.items, twin.counts = self.items.copy(), self.counts.copy()
        twin.draws = self.draws
        twin._places, twin._item_bytes = self._places.copy(), self._item_bytes
        return twin

    def payload_bytes(self) -> int:
        return CELL_BYTES * self.width * self.depth + PLACE_BYTES * self.size() + self._item_bytes

    def memory_bytes(self) -> int:
        items_bytes = (STRING + DICT_ENTRY + SLOT) * len(self._places)
        return 3 * OBJECT + 2 * EMPTY_LIST + EMPTY_DICT + items_bytes + self.payload_bytes()

    def containers(self) -> list[object]:
        return [self.items, self.counts, self._places]

    def holds(self, item: bytes) -> bool:
        return item in self._places

    def ranking(self) -> list[int]:
        """The places in the heap that have a count, from the highest count down."""
        places = [place for place in range(self.size()) if self.counts[place]]
        return sorted(places, key=self.counts.__getitem__, reverse=True)

    def count(self, item: bytes) -> int:
        fingerprint, highest = fingerprint_of(item), 0
        for row in range(i64(self.depth)):
            cell = 2 * cell_of(item, row, self.width)
            if self.cells[cell] == fingerprint:
                highest = max(highest, self.cells[cell + 1])
        # RedisBloom takes a listed item's cell that is below the whole heap for a worn one.
        return 0 if self.holds(item) and highest < self.counts[0] else highest

    def add(self, item: bytes, amount: int) -> bytes | None:
        """Returns the item that this one has put out of the heap, if any."""
        fingerprint, highest = fingerprint_of(item), 0
        for row in range(i64(self.depth)):
            cell = 2 * cell_of(item, row, self.width)
            highest = max(highest, self._contest(cell, fingerprint, amount))
        if highest < self.counts[0]:
            return None
        place = self._places.get(item, 0)
        expelled = None if self.holds(item) else self.items[0]
        self.seat(place, item, highest)
        self._sink(place)
        return expelled

    def seat(self, place: int, item: bytes, count: int) -> None:
        """Put an item at a place in the heap, instead of what is there."""
        former = self.items[place]
        if former is not None:
            del self._places[former]
            self._item_bytes -= len(former)
        self._item_bytes += len(item)
        self._set(place, item, count)

    def _set(self, place: int, item: bytes | None, count: int) -> None:
        self.items[place], self.counts[place] = item, count
        if item is not None:
            self._places[item] = place

    def _sink(self, start: int) -> None:
        """Which of equal counts goes first decides whom a newcomer expels, so it is RedisBloom's:
        an entry passes an equal child on its first step only.
        """
        counts = self.counts
        item, count, place = self.items[start], counts[start], start
        while 2 * place + 1 < len(counts):
            child = 2 * place + 1
            if child + 1 < len(counts) and counts[child + 1] < counts[child]:
                child += 1
            if counts[child] > count or (counts[child] == count and place != start):
                break
            self._set(place, self.items[child], counts[child])
            place = child
        self._set(place, item, count)

    def _contest(self, cell: i64, fingerprint: int, amount: int) -> int:
        """Count an item in one cell. Returns the cell's count if the item then owns it, else 0."""
        count = self.cells[cell + 1]
        if count and self.cells[cell] != fingerprint:
            last_drawn = max(count - _MOST_DRAWS, 0)
            while count > last_drawn:
                amount -= self._failures(math.pow(self.decay, count), amount)
                if amount == 0:
                    self.cells[cell + 1] = count
                    return 0
                count -= 1
                # The occurrence that empties the cell is also the first that the cell counts.
                if count:
                    amount -= 1
            if count:
                tries = self._tries_to_empty(count)
                if amount < tries:
                    self.cells[cell + 1] = max(count - self._wear(count, amount), 1)
                    return 0
                amount -= tries - 1
                count = 0
        count = min(MOST_COUNT, count + amount)
        self.cells[cell], self.cells[cell + 1] = fingerprint, count
        return count

    def _tries_to_empty(self, count: int) -> int:
        """On average. That is the sum of `decay ** -n` for n from 1 to the count."""
        if self.decay == 1.0:
            return count
        return max(int(math.expm1(-math.log(self.decay) * count) / (1.0 - self.decay)), count)

    def _wear(self, count: int, tries: int) -> int:
        """How far a count falls on average, in fewer tries than would empty it."""
        if self.decay == 1.0:
            return tries
        share = tries * (1.0 - self.decay) * math.pow(self.decay, count)
        return round(math.log1p(-share) / math.log(self.decay))

    def _failures(self, chance: float, tries: int) -> int:
        """How many tries fail before one succeeds. One draw decides, however many there are."""
        if chance >= 1.0:
            return 0
        self.draws = self.draws + 1 & MOST_COUNT
        draw = float(int(murmur32(b"draw", u64(self.draws))) + 1) / (MOST_COUNT + 2.0)
        if tries == 1:
            return 0 if draw < chance else 1
        luck, each_try = math.log1p(-draw), math.log1p(-chance)
        return tries if luck <= each_try * tries else min(tries, int(luck / each_try))

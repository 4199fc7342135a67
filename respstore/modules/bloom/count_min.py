"""A count-min sketch, which may count an item too high but never too low.

An item has one counter in each row, which it shares with others. The least of them is its count.
"""

from array import array
from typing import Final, final

from mypy_extensions import i64, u64

from respstore.base.numbers import INT64_MAX, UINT64_MAX
from respstore.values.base import Value
from respstore.values.footprint import OBJECT
from respstore.values.murmur import murmur32

COUNTER_BYTES: Final = 4
# A counter stays here once it has got here.
MOST_COUNT: Final = 0xFFFFFFFF


def cell_of(item: bytes, row: i64, width: i64) -> i64:
    """The item's place in a table that is laid out row after row."""
    return row * width + i64(murmur32(item, u64(row))) % width


@final
class CountMinSketch(Value):
    def __init__(self, width: int, depth: int, counters: "array[int]", total: int) -> None:
        self.width = width
        self.depth = depth
        self.counters = counters
        self.total = total

    def size(self) -> int:
        return self.width * self.depth

    def copy(self) -> "CountMinSketch":
        return CountMinSketch(self.width, self.depth, self.counters[:], self.total)

    def payload_bytes(self) -> int:
        return COUNTER_BYTES * self.size()

    def memory_bytes(self) -> int:
        return 2 * OBJECT + self.payload_bytes()

    def count(self, item: bytes) -> int:
        least = MOST_COUNT
        for row in range(i64(self.depth)):
            least = min(least, self.counters[cell_of(item, row, self.width)])
        return least

    def increase(self, item: bytes, amount: int) -> int:
        """Returns the item's new count."""
        least = MOST_COUNT
        for row in range(i64(self.depth)):
            cell = cell_of(item, row, self.width)
            count = min(MOST_COUNT, self.counters[cell] + amount)
            self.counters[cell] = count
            least = min(least, count)
        self.total = self.total + amount & UINT64_MAX
        return least

    def become_sum(self, sources: "list[CountMinSketch]", weights: list[int]) -> bool:
        """False, with nothing changed, if a sum is negative or too large."""
        total = sum([sources[index].total * weights[index] for index in range(len(sources))])
        if not 0 <= total <= INT64_MAX:
            return False
        counters = self.counters[:]
        for cell in range(self.size()):
            count = 0
            for index in range(len(sources)):
                count += sources[index].counters[cell] * weights[index]
            if not 0 <= count <= MOST_COUNT:
                return False
            counters[cell] = count
        self.counters, self.total = counters, total
        return True

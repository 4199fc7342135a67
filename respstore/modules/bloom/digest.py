"""A t-digest, which sums up a stream of numbers so that their quantiles can be estimated.

Numbers are kept as centroids: a mean, and a weight that says how many it stands for. New ones wait
after the merged ones until room runs out or an estimate is wanted. Then all are sorted, and
neighbours are merged, the more readily the nearer they are to the median.
"""

import math
import sys
from typing import Final, final

from librt.vecs import vec
from mypy_extensions import i64

from respstore.base.numbers import INT64_MAX
from respstore.values.base import Value
from respstore.values.footprint import OBJECT

CENTROID_BYTES: Final = 16
# Quicksort can take quadratic time, which is bearable up to this many centroids.
_MOST_FOR_QUICKSORT: Final = 8192


def capacity_for(compression: int) -> int:
    return 6 * compression + 10


@final
class Digest(Value):
    def __init__(self, compression: int) -> None:
        self.compression = compression
        self.means = vec[float]([0.0] * capacity_for(compression))
        self.weights = vec[i64]([0] * capacity_for(compression))
        self.least = sys.float_info.max
        self.greatest = -sys.float_info.max
        # Centroids in use, and how many of the first of them are merged.
        self.used: i64 = 0
        self.merged: i64 = 0
        self.weight = 0
        self.merged_weight = 0
        self.compressions = 0

    def size(self) -> int:
        return int(self.used)

    def copy(self) -> "Digest":
        twin = Digest(0)
        twin.compression = self.compression
        twin.means, twin.weights = self.means[:], self.weights[:]
        twin.least, twin.greatest = self.least, self.greatest
        twin.used, twin.merged = self.used, self.merged
        twin.weight, twin.merged_weight = self.weight, self.merged_weight
        twin.compressions = self.compressions
        return twin

    def payload_bytes(self) -> int:
        return CENTROID_BYTES * len(self.means)

    def memory_bytes(self) -> int:
        return 3 * OBJECT + self.payload_bytes()

    def add(self, mean: float, weight: int) -> bool:
        """False if the total weight or the room for centroids has run out."""
        if self.used >= len(self.means) - 1:
            self.compress()
        if self.used == len(self.means) or self.weight + weight > INT64_MAX:
            return False
        if mean < self.least:
            self.least = mean
        if mean > self.greatest:
            self.greatest = mean
        self.means[self.used] = mean
        self.weights[self.used] = weight
        self.used += 1
        self.weight += weight
        return True

    def absorb(self, source: "Digest") -> bool:
        self.compress()
        source.compress()
        return all(
            self.add(source.means[index], int(source.weights[index]))
            for index in range(source.used)
        )

    def compress(self) -> None:
        """A single number stays unmerged, because the bound on a centroid's weight needs two."""
        if self.used == self.merged or self.weight <= 1:
            return
        if self.used <= _MOST_FOR_QUICKSORT:
            self._quicksort()
        else:
            self._sort()
        means, weights = self.means, self.weights
        total = float(self.weight)
        scale = self.compression / (2 * math.pi * total * math.log(total))
        last: i64 = 0
        before = 0.0
        for index in range(1, self.used):
            joint = float(weights[last]) + float(weights[index])
            low, high = before / total, (before + joint) / total
            if joint * scale <= low * (1 - low) and joint * scale <= high * (1 - high):
                weights[last] += weights[index]
                pull = (means[index] - means[last]) * float(weights[index])
                means[last] += pull / float(weights[last])
            else:
                before += float(weights[last])
                last += 1
                means[last] = means[index]
                weights[last] = weights[index]
        self.used = self.merged = last + 1
        self.merged_weight = self.weight
        self.compressions += 1

    def _sort(self) -> None:
        centroids = [(self.means[index], int(self.weights[index])) for index in range(self.used)]
        for index, (mean, weight) in enumerate(sorted(centroids)):
            self.means[index] = mean
            self.weights[index] = weight

    def _quicksort(self) -> None:
        """The order of centroids with equal means decides which are merged, and so the estimates.

        Lomuto's scheme, with the middle element as the pivot, leaves them as RedisBloom does.
        """
        means = self.means
        spans = [(0, int(self.used) - 1, False)]
        while spans:
            start, end, is_uniform = spans.pop()
            first, last = i64(start), i64(end)
            if last - first < 2:
                if first < last and means[first] > means[last]:
                    self._swap(first, last)
                continue
            self._swap((first + last) // 2, last)
            pivot, border = means[last], first
            # Among equal means this pass would move nothing, and repeating it would be quadratic.
            if not is_uniform:
                is_uniform = True
                for index in range(first, last):
                    is_uniform = is_uniform and means[index] == pivot
                    if means[index] < pivot:
                        self._swap(border, index)
                        border += 1
            self._swap(border, last)
            spans.append((start, int(border) - 1, False))
            spans.append((int(border) + 1, end, is_uniform))

    def _swap(self, one: i64, other: i64) -> None:
        means, weights = self.means, self.weights
        means[one], means[other] = means[other], means[one]
        weights[one], weights[other] = weights[other], weights[one]

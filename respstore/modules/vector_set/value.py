"""A vector set: named vectors of one shape, each with optional attributes.

`entries` maps a name to its packed vector. Only names in `entries` have attributes, and those are
never empty. The index hears of every change to either.
"""

import math
from bisect import bisect_left, insort
from itertools import count
from typing import TYPE_CHECKING, Final, final

from respstore.base.sharded_dict import ShardedDict
from respstore.modules.vector_set.index import VectorIndex
from respstore.modules.vector_set.vectors import distance
from respstore.values.footprint import DICT_ENTRY, EMPTY_LIST, OBJECT, SLOT, STRING
from respstore.values.table import Table

if TYPE_CHECKING:
    from respstore.modules.vector_set.filter import Filter

FEWEST_LINKS: Final = 4
MOST_LINKS: Final = 4096
DEFAULT_LINKS: Final = 16

_SERIAL_NUMBERS: Final = count()
_MOST_REMEMBERED_LINKS: Final = 1 << 16


@final
class VectorSetValue(Table):
    def __init__(self, dimensions: int, quantization: int, links: int, projection: bytes) -> None:
        """`links` is the M of Redis's graph. `projection` is REDUCE's matrix, or empty."""
        super().__init__()
        self.adopt({})
        self.dimensions = dimensions
        self.quantization = quantization
        self.links = links
        self.projection = projection
        self.attributes: ShardedDict[bytes, bytes] = ShardedDict({})
        self._attribute_bytes = 0
        # An attribute's name is a copy, which came with the request that set it.
        self._attributed_name_bytes = 0
        self.serial_number = next(_SERIAL_NUMBERS)
        self.vectors_stored = 0
        self.index = VectorIndex(dimensions, quantization, self.attributes)
        # What `neighbours` has found since the vectors last changed.
        self._neighbours: dict[bytes, list[bytes]] = {}
        # Kept in step from the first time that `sorted_names` is called.
        self._sorted_names: list[bytes] | None = None

    def copy(self) -> "VectorSetValue":
        twin = VectorSetValue(self.dimensions, self.quantization, self.links, self.projection)
        self.copy_entries_to(twin)
        self.index.copy_rows_to(twin.index)
        for name, text in self.attributes.items():
            twin.attributes.put(name, text)
        twin._attribute_bytes = self._attribute_bytes
        twin._attributed_name_bytes = self._attributed_name_bytes
        twin.vectors_stored = self.vectors_stored
        return twin

    def payload_bytes(self) -> int:
        return super().payload_bytes() + self._attribute_bytes + len(self.projection)

    def memory_bytes(self) -> int:
        attributes_bytes = self.attributes.dict_bytes() + 2 * STRING * len(self.attributes)
        attributes_bytes += self._attribute_bytes + self._attributed_name_bytes
        each_remembered_bytes = (
            DICT_ENTRY + STRING + EMPTY_LIST + SLOT * min(2 * self.links, self.size())
        )
        return (
            super().memory_bytes()
            + 3 * OBJECT
            + len(self.projection)
            + attributes_bytes
            + self.index.memory_bytes()
            + SLOT * len(self._sorted_names or ())
            + each_remembered_bytes * len(self._neighbours)
        )

    def containers(self) -> list[object]:
        return [
            *super().containers(),
            *self.attributes.dicts(),
            *self.index.containers(),
            self._sorted_names or [],
        ]

    def input_dimensions(self) -> int:
        """How many coordinates the projection takes, or 0 if there is none."""
        return len(self.projection) // (4 * self.dimensions)

    def put(self, name: bytes, value: bytes) -> bool:
        self.vectors_stored += 1
        self.index.put(name, value)
        self._neighbours.clear()
        is_new = super().put(name, value)
        if is_new and self._sorted_names is not None:
            insort(self._sorted_names, name)
        return is_new

    def remove(self, name: bytes) -> bool:
        if not super().remove(name):
            return False
        self._drop_attributes(name)
        self.index.remove(name)
        self._neighbours.clear()
        if self._sorted_names is not None:
            del self._sorted_names[bisect_left(self._sorted_names, name)]
        return True

    def sorted_names(self) -> list[bytes]:
        if self._sorted_names is None:
            self._sorted_names = sorted(self.names())
        return self._sorted_names

    def set_attributes(self, name: bytes, text: bytes) -> None:
        self._drop_attributes(name)
        if text:
            self.attributes.put(name, text)
            self._attribute_bytes += len(text)
            self._attributed_name_bytes += len(name)
        self.index.attributes_changed(name)

    def _drop_attributes(self, name: bytes) -> None:
        text = self.attributes.pop(name)
        if text is not None:
            self._attribute_bytes -= len(text)
            self._attributed_name_bytes -= len(name)

    def neighbours(self, name: bytes) -> list[bytes]:
        """As many of the elements nearest to this one as the lowest layer of a graph would link."""
        others = self._neighbours.get(name)
        if others is None:
            found = self.nearest(self.entries[name], 2 * self.links + 1)
            others = [other for _, other in found if other != name][: 2 * self.links]
            if len(self._neighbours) * len(others) < _MOST_REMEMBERED_LINKS:
                self._neighbours[name] = others
        return others.copy()

    def distance_to(self, query: bytes, name: bytes) -> float:
        return distance(query, self.entries[name], self.quantization, self.dimensions)

    def nearest(
        self, query: bytes, wanted: int, condition: "Filter | None" = None
    ) -> list[tuple[float, bytes]]:
        """Distances and names, nearest first and ties by name. NaN is farthest."""
        best: list[tuple[float, bytes, float]] = []
        last_rank, last_name = math.nan, b""
        for name in self.index.shortlist(query, wanted, condition):
            apart = self.distance_to(query, name)
            rank = math.inf if math.isnan(apart) else apart
            if rank > last_rank or (rank == last_rank and name > last_name):
                continue
            best.append((rank, name, apart))
            if len(best) == 2 * wanted:
                best = sorted(best)[:wanted]
                last_rank, last_name, _ = best[-1]
        return [(apart, name) for _, name, apart in sorted(best)[:wanted]]

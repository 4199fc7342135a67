"""Narrows a search to the few vectors that can be among the nearest, without ever missing one.

Each element has a row, and each row a sketch: its vector in bits or int8, which numkong's SIMD
kernels compare with a query at the speed of memory. Quantized vectors are their own sketches. One
of floats is rounded, and knows its error. So every similarity is estimated within a known margin,
and a row is dropped only if enough others are nearer even at the worst of both margins.

Rows have no gaps: the last one takes the place of one removed. Blocks and readings are caches,
filled by searches and forgotten for the rows that change.

numkong is optional. Without it nothing is narrowed: the caller measures every element that passes
the filter, as it would have measured the few, and so finds the same neighbours.
"""

import math
from heapq import heappush, heapreplace
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any, Final, final

from librt.strings import BytesWriter, read_f32_le, write_f32_le
from mypy_extensions import i64

from respstore.base.sharded_dict import ShardedDict
from respstore.modules.vector_set import vectors
from respstore.modules.vector_set.vectors import BINARY, FLOAT32, INT8, TRAILER_BYTES
from respstore.values.footprint import EMPTY_DICT, NUMBER, OBJECT, STRING, container_bytes

if TYPE_CHECKING:
    from respstore.modules.vector_set.filter import Filter

HAS_KERNELS = find_spec("numkong") is not None

# A block is what the first search after a write has to lay out again.
_BLOCK_BYTES: Final = 1 << 18
_MOST_BLOCK_ROWS: Final = 1024
# The kernels take several times as long over a row that ends in part of one.
_REGISTER_BYTES: Final = 16
# More than a distance loses by being rounded to 32 bits.
_ROUNDING: Final = 1e-6
_MOST_READINGS: Final = 4
_UNREAD: Final = object()
# A row's number as an object, and its weight in a block.
_ROW_BYTES: Final = 36
_EMPTY_BLOCK_BYTES: Final = 512
_INDEX_BYTES: Final[int] = 4 * OBJECT + NUMBER + 2 * EMPTY_DICT


@final
class _Block:
    """Consecutive sketches, laid out for the kernels."""

    def __init__(self, sketches: list[bytes], quantization: int) -> None:
        from numkong import dots_pack, dots_packed, hammings_pack, hammings_packed

        rows = _as_matrix(sketches, quantization)
        self.error = 0.0
        self._matrix: Any
        self._kernel: Any
        if quantization == BINARY:
            self._matrix = hammings_pack(rows, dtype="uint1")
            self._kernel = hammings_packed
        else:
            self._matrix = dots_pack(rows, dtype="int8")
            self._kernel = dots_packed
        weights = BytesWriter()
        for sketch in sketches:
            write_f32_le(weights, 1.0 if quantization == BINARY else vectors.step_of(sketch))
        self.weights = weights.getvalue()
        if quantization == FLOAT32:
            self.error = max([vectors.error_of(sketch) for sketch in sketches])

    def compare(self, query: object) -> bytes:
        """A float32 for each row: its product with the query, or how many of their bits differ."""
        return bytes(self._kernel(query, self._matrix).astype("float32"))


def _as_matrix(sketches: list[bytes], quantization: int) -> Any:
    padding = bytes((TRAILER_BYTES - len(sketches[0])) % _REGISTER_BYTES)
    codes = padding.join([sketch[:-TRAILER_BYTES] for sketch in sketches]) + padding
    view: Any = memoryview(codes)
    shape = (len(sketches), len(codes) // len(sketches))
    return view.cast("B" if quantization == BINARY else "b", shape)


@final
class _Readings:
    """What each row's attributes hold in the fields that some filter named."""

    def __init__(self, rows: int) -> None:
        self.by_row: list[object] = [_UNREAD] * rows
        self.values_bytes = 0

    def set(self, row: int, values: object) -> None:
        self.values_bytes += _bytes_of_reading(values) - _bytes_of_reading(self.by_row[row])
        self.by_row[row] = values


def _bytes_of_reading(value: object) -> int:
    if value is None or value is _UNREAD:
        return 0
    size = value.__sizeof__() + 16
    if isinstance(value, tuple):
        for each in value:
            size += _bytes_of_reading(each)
    return size


@final
class VectorIndex:
    def __init__(
        self, dimensions: int, quantization: int, attributes: ShardedDict[bytes, bytes]
    ) -> None:
        """`attributes` is the set's own dict, which is only read here."""
        self._dimensions = dimensions
        self._quantization = quantization
        self._attributes = attributes
        self._narrows = HAS_KERNELS
        self._sketch_bytes = vectors.code_bytes(
            BINARY if quantization == BINARY else INT8, dimensions
        )
        self._block_rows = max(1, min(_BLOCK_BYTES // self._sketch_bytes, _MOST_BLOCK_ROWS))
        self._rows: ShardedDict[bytes, int] = ShardedDict({})
        self._names: list[bytes] = []
        self._sketches: list[bytes] = []
        self._blocks: dict[int, _Block] = {}
        # By the field names of a recent filter.
        self._readings: dict[str, _Readings] = {}

    def copy_rows_to(self, twin: "VectorIndex") -> None:
        twin._rows = self._rows.copy()
        twin._names = self._names.copy()
        twin._sketches = self._sketches.copy()

    def memory_bytes(self) -> int:
        """What it holds beyond the set's own strings, counting blocks as if all were laid out."""
        row_bytes: int = _ROW_BYTES
        if self._narrows:
            row_bytes += self._sketch_bytes + -self._sketch_bytes % _REGISTER_BYTES
            if self._quantization == FLOAT32:
                row_bytes += STRING + self._sketch_bytes + TRAILER_BYTES
        size = _INDEX_BYTES + row_bytes * len(self._names)
        size += _EMPTY_BLOCK_BYTES * (len(self._names) // self._block_rows + 1)
        size += self._rows.dict_bytes() + 2 * container_bytes(self._names)
        for readings in self._readings.values():
            size += container_bytes(readings.by_row) + readings.values_bytes
        return size

    def containers(self) -> list[object]:
        """As `Value.containers`."""
        readings = [each.by_row for each in self._readings.values()]
        return [*self._rows.dicts(), self._names, self._sketches, *readings]

    def put(self, name: bytes, packed: bytes) -> None:
        row = self._rows.get(name)
        if row is not None:
            self._sketches[row] = self._sketch(packed)
        else:
            row = len(self._names)
            self._rows.put(name, row)
            self._names.append(name)
            self._sketches.append(self._sketch(packed))
            for readings in self._readings.values():
                readings.by_row.append(_UNREAD)
        self._blocks.pop(row // self._block_rows, None)

    def remove(self, name: bytes) -> None:
        row = self._rows[name]
        self._rows.put(self._names[-1], row)
        self._rows.pop(name)
        _fill_with_last(self._names, row)
        _fill_with_last(self._sketches, row)
        for readings in self._readings.values():
            readings.set(row, _UNREAD)
            _fill_with_last(readings.by_row, row)
        self._blocks.pop(row // self._block_rows, None)
        self._blocks.pop(len(self._names) // self._block_rows, None)

    def attributes_changed(self, name: bytes) -> None:
        for readings in self._readings.values():
            readings.set(self._rows[name], _UNREAD)

    def shortlist(self, packed: bytes, wanted: int, condition: "Filter | None") -> list[bytes]:
        """Names that pass the filter, among them the `wanted` nearest and all that tie with one."""
        if not self._narrows:
            return self._all_that_pass(condition)
        sketch = self._sketch(packed)
        query = _as_matrix([sketch], self._quantization)
        # A similarity is 1 less the distance, and about `base + scale * weight * compared`.
        base, scale = 0.0, vectors.step_of(sketch)
        if self._quantization == BINARY:
            base, scale = 1.0, -2.0 / self._dimensions
        query_error = vectors.error_of(sketch) if self._quantization == FLOAT32 else 0.0
        readings = _Readings(0) if condition is None else self._readings_for(condition)
        contest = _Contest(wanted)
        for first in range(0, len(self._names), self._block_rows):
            block = self._block_at(first)
            compared, weights = block.compare(query), block.weights
            margin = vectors.product_error(query_error, block.error) + _ROUNDING
            least = contest.floor - margin - base
            rows: i64 = len(weights) // 4
            for index in range(rows):
                estimate = (
                    read_f32_le(compared, 4 * index) * read_f32_le(weights, 4 * index) * scale
                )
                if estimate < least:
                    continue
                row = first + index
                if condition is None or self._passes(row, condition, readings):
                    contest.enter(self._names[row], base + estimate, margin)
                    least = contest.floor - margin - base
        return contest.finalists()

    def _all_that_pass(self, condition: "Filter | None") -> list[bytes]:
        if condition is None:
            return self._names.copy()
        readings = self._readings_for(condition)
        names = enumerate(self._names)
        return [name for row, name in names if self._passes(row, condition, readings)]

    def _sketch(self, packed: bytes) -> bytes:
        rounded = self._narrows and self._quantization == FLOAT32
        return vectors.sketch(packed) if rounded else packed

    def _block_at(self, first_row: int) -> _Block:
        block = self._blocks.get(first_row // self._block_rows)
        if block is None:
            sketches = self._sketches[first_row : first_row + self._block_rows]
            block = _Block(sketches, self._quantization)
            self._blocks[first_row // self._block_rows] = block
        return block

    def _readings_for(self, condition: "Filter") -> _Readings:
        fields = " ".join([f".{name}" for name in condition.field_names])
        readings = self._readings.pop(fields, None) or _Readings(len(self._names))
        self._readings[fields] = readings
        if len(self._readings) > _MOST_READINGS:
            del self._readings[next(iter(self._readings))]
        return readings

    def _passes(self, row: i64, condition: "Filter", readings: _Readings) -> bool:
        values = readings.by_row[row]
        if values is _UNREAD:
            text = self._attributes.get(self._names[row])
            values = None if text is None else condition.read(text)
            readings.set(row, values)
        return isinstance(values, tuple) and condition.accepts(values)


def _fill_with_last(items: list[Any], position: int) -> None:
    items[position] = items[-1]
    items.pop()


@final
class _Contest:
    """Names whose similarity is known within a margin. NaN stands for one that is not known."""

    def __init__(self, places: int) -> None:
        # Enough names to fill the places are surely this similar.
        self.floor = -math.inf
        self._places = places
        self._names: list[bytes] = []
        self._ceilings: list[float] = []
        self._best_floors: list[float] = []

    def enter(self, name: bytes, estimate: float, margin: float) -> None:
        self._names.append(name)
        self._ceilings.append(estimate + margin)
        floor = estimate - margin
        # Distances are cut off at both ends, so all beyond an end may tie.
        if floor > 1.0 - _ROUNDING:
            floor = 1.0 - _ROUNDING
        if not (floor > self.floor and floor > -1.0):
            return
        if len(self._best_floors) < self._places:
            heappush(self._best_floors, floor)
        else:
            heapreplace(self._best_floors, floor)
        if len(self._best_floors) == self._places:
            self.floor = self._best_floors[0]

    def finalists(self) -> list[bytes]:
        names, ceilings = self._names, self._ceilings
        return [names[index] for index in range(len(names)) if not ceilings[index] < self.floor]

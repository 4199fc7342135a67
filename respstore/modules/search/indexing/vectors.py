"""The vectors of one VECTOR field, searched exactly.

They lie in blocks without gaps: the last row takes the place of one removed. Where numkong is
installed, its SIMD kernels estimate a block's distances within a known margin, and only the rows
that can be among the nearest are then measured. Without it every row is, with the same result.
"""

import math
from heapq import heappush, heapreplace
from typing import Any, Final, final

from librt.strings import read_f64_le
from mypy_extensions import i64

from respstore.modules.search.indexing.distances import Probe, prepared, square_of
from respstore.modules.search.indexing.schema import VectorOptions
from respstore.modules.vector_set.index import HAS_KERNELS
from respstore.values.footprint import DICT_ENTRY, EMPTY_LIST, FLOAT, SLOT

_BLOCK_BYTES: Final = 1 << 18
_MOST_BLOCK_ROWS: Final = 1024
# Up to this many rows are measured sooner than they are estimated.
_FEW_ROWS: Final = 8
# Candidates that are fewer than one row in this many are copied together to be estimated.
_SPARSE: Final = 8
_ROW_BYTES: Final = 2 * FLOAT + 3 * SLOT + DICT_ENTRY + EMPTY_LIST
# The error of one step of a sum in 32 bits, with room to spare.
_STEP_ERROR: Final = 2.4e-7
# The kernels may subtract the shortest floats without widening them first.
_SUBTRACTION_ERRORS: Final = {"FLOAT16": 2e-3, "BFLOAT16": 2e-2}
_UNDERFLOW: Final = 1e-30
_VIEW_CODES: Final = {"FLOAT32": "f", "FLOAT64": "d", "INT8": "b", "UINT8": "B"}


@final
class _Block:
    def __init__(self) -> None:
        self.data = bytearray()
        self.ids: list[int] = []
        self.squares: list[float] = []

    def append(self, document_id: int, blob: bytes, square: float) -> None:
        self.data.extend(blob)
        self.ids.append(document_id)
        self.squares.append(square)

    def blob_at(self, index: int, size: int) -> bytes:
        return bytes(self.data[index * size : (index + 1) * size])


@final
class VectorIndex:
    """A query is a blob of `options.blob_bytes`. A document counts by its nearest vector.

    Results are pairs of a distance and a document id, in that order. `among` limits a search to
    those documents.
    """

    def __init__(self, options: VectorOptions) -> None:
        self.options = options
        self.count = 0
        self._block_rows = max(1, min(_BLOCK_BYTES // options.blob_bytes, _MOST_BLOCK_ROWS))
        self._blocks: list[_Block] = []
        self._rows: dict[int, list[int]] = {}
        self._most_per_document = 1

    def row_bytes(self) -> int:
        return _ROW_BYTES + self.options.blob_bytes * 17 // 16

    def containers(self) -> list[object]:
        """As `Value.containers`."""
        return [self._blocks, self._rows]

    def add(self, document_id: int, blob: bytes) -> None:
        if self.count % self._block_rows == 0:
            self._blocks.append(_Block())
        blob = prepared(blob, self.options)
        self._blocks[-1].append(document_id, blob, square_of(blob, self.options))
        rows = self._rows.get(document_id)
        if rows is None:
            self._rows[document_id] = [self.count]
        else:
            rows.append(self.count)
            self._most_per_document = max(self._most_per_document, len(rows))
        self.count += 1

    def remove(self, document_id: int) -> None:
        size = self.options.blob_bytes
        # From the highest down, so that the last row is never one that has yet to go.
        for row in sorted(self._rows.pop(document_id, []), reverse=True):
            self.count -= 1
            last = self._blocks[-1]
            moved_id, square = last.ids.pop(), last.squares.pop()
            if row != self.count:
                block, index = self._blocks[row // self._block_rows], row % self._block_rows
                block.data[index * size : (index + 1) * size] = last.data[-size:]
                block.ids[index], block.squares[index] = moved_id, square
                rows = self._rows[moved_id]
                rows[rows.index(self.count)] = row
            del last.data[-size:]
            if not last.ids:
                self._blocks.pop()

    def nearest(self, query: bytes, count: int, among: list[int] | None) -> list[tuple[float, int]]:
        if count <= 0:
            return []
        search = _Search(query, self.options, count * self._most_per_document, math.inf)
        if among is not None and len(among) * _SPARSE < self.count:
            self._search_among(search, among)
        else:
            allowed = None if among is None else set(among)
            for block in self._blocks:
                search.scan(block, allowed)
        return search.results()[:count]

    def within(self, query: bytes, radius: float) -> list[tuple[float, int]]:
        search = _Search(query, self.options, self.count + 1, radius)
        for block in self._blocks:
            search.scan(block, None)
        return [pair for pair in search.results() if pair[0] <= radius]

    def _search_among(self, search: "_Search", among: list[int]) -> None:
        gathered = _Block()
        for document_id in among:
            for row in self._rows.get(document_id) or []:
                block, index = self._blocks[row // self._block_rows], row % self._block_rows
                blob = block.blob_at(index, self.options.blob_bytes)
                gathered.append(document_id, blob, block.squares[index])
            if len(gathered.ids) >= self._block_rows:
                search.scan(gathered, None)
                gathered = _Block()
        search.scan(gathered, None)


@final
class _Search:
    """Collects the rows that can be within a radius and among the `wanted` nearest."""

    def __init__(self, query: bytes, options: VectorOptions, wanted: int, radius: float) -> None:
        self._options = options
        self._probe = Probe(query, options)
        self._wanted = wanted
        # No row that is farther than this is needed.
        self._limit = radius
        # Negated, so that the heap's first is the farthest.
        self._best_ceilings: list[float] = []
        # The least that each candidate's distance can be, and where its vector is.
        self._candidates: list[tuple[float, _Block, int]] = []
        self._measured: list[tuple[float, int]] = []
        self._error = _STEP_ERROR * (options.dimensions + 8)
        self._error += _SUBTRACTION_ERRORS.get(options.element_type, 0.0)

    def scan(self, block: _Block, allowed: set[int] | None) -> None:
        rows: i64 = len(block.ids)
        if not HAS_KERNELS or rows <= _FEW_ROWS:
            for index in range(rows):
                if allowed is None or block.ids[index] in allowed:
                    self._measure(block, index)
            return
        probe = self._probe
        gaps = self._squared_gaps(block)
        for index in range(rows):
            estimate = read_f64_le(gaps, 8 * index)
            margin = estimate * self._error + _UNDERFLOW
            if not probe.is_l2:
                # The product follows from the two lengths and the distance between the ends.
                square = block.squares[index]
                product = (square + probe.square - estimate) / 2
                margin += (square + probe.square) * self._error
                if probe.divides:
                    lengths = math.sqrt(square * probe.square) or math.nan
                    product, margin = product / lengths, margin / lengths
                estimate = 1.0 - product
                margin += _STEP_ERROR
            # This is false for an estimate that overflowed or is not a number, so that is kept.
            if estimate - margin > self._limit:
                continue
            if allowed is None or block.ids[index] in allowed:
                self._candidates.append((estimate - margin, block, int(index)))
                self._tighten(estimate + margin)

    def results(self) -> list[tuple[float, int]]:
        for floor, block, index in self._candidates:
            if not floor > self._limit:
                self._measure(block, index)
        pairs = self._measured
        ordered = sorted([pair for pair in pairs if not math.isnan(pair[0])])
        ordered += [(math.nan, id) for id in sorted([id for far, id in pairs if math.isnan(far)])]
        nearest: dict[int, float] = {}
        for distance, document_id in ordered:
            nearest.setdefault(document_id, distance)
        return [(distance, document_id) for document_id, distance in nearest.items()]

    def _measure(self, block: _Block, index: int) -> None:
        blob = block.blob_at(index, self._options.blob_bytes)
        distance = self._probe.distance(blob, block.squares[index])
        if not distance > self._limit:
            self._measured.append((distance, block.ids[index]))
            if not HAS_KERNELS:
                self._tighten(distance)

    def _tighten(self, ceiling: float) -> None:
        """Some row, which has not been counted before, is no farther than this."""
        if not ceiling < self._limit:
            return
        if len(self._best_ceilings) < self._wanted:
            heappush(self._best_ceilings, -ceiling)
        else:
            heapreplace(self._best_ceilings, -ceiling)
        if len(self._best_ceilings) == self._wanted:
            self._limit = -self._best_ceilings[0]

    def _squared_gaps(self, block: _Block) -> bytes:
        """A float of 64 bits for each row."""
        from numkong import cdist

        query, rows = self._matrix(self._probe.blob, 1), self._matrix(block.data, len(block.ids))
        element_type: Any = self._options.element_type.lower()
        gaps: Any = cdist(query, rows, metric="sqeuclidean", dtype=element_type)
        return bytes(gaps)

    def _matrix(self, data: Any, rows: int) -> Any:
        view: Any = memoryview(data)
        code = _VIEW_CODES.get(self._options.element_type, "H")
        return view.cast(code, (rows, self._options.dimensions))

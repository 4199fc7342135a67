"""Vector sets, in the format of the module that Redis bundles.

Its fields (see `values/codecs/module_fields.py`) are:

    dimensions, size, M << 8 | quantization, flags, [input dimensions, projection matrix]
    for each element: name, [attributes], codes, how many numbers follow, those numbers

An element's numbers are its id, its top layer, for each layer (links, room for links, the linked
ids), and last its packed trailer. Reading drops the graph. Redis searches by the graph that it is
given and never repairs it, so writing makes one up: a single layer of chains, each through all the
elements in an order that tends to put similar vectors side by side. Links are therefore mutual,
and every element can be reached.
"""

from array import array
from collections.abc import Iterator
from heapq import merge
from typing import Final, final

from librt.random import Random
from librt.strings import BytesWriter
from mypy_extensions import i64

from respstore.base.sharded_dict import FrozenDict
from respstore.modules.vector_set.value import FEWEST_LINKS, MOST_LINKS, VectorSetValue
from respstore.modules.vector_set.vectors import BINARY, TRAILER_BYTES, code_bytes, coordinate_of
from respstore.values.codecs.encoding import (
    DamagedError,
    Reader,
    UnsupportedError,
    write_length,
)
from respstore.values.codecs.filling import Filling
from respstore.values.codecs.module_fields import (
    END,
    NUMBER,
    expect_tag,
    module_id,
    read_number_field,
    read_string_field,
    write_number_field,
    write_string_field,
)
from respstore.values.codecs.parts import PART_ELEMENTS, Hold, Part
from respstore.values.types.collections import dict_parts

TYPE_NAME: Final = "vectorset"
_FORMAT_VERSION: Final = 0

_HAS_PROJECTION: Final = 1
_HAS_ATTRIBUTES: Final = 2
# Id, top layer, links, room for links and trailer.
_NUMBERS_BESIDE_LINKS: Final = 5

_MOST_CHAINS: Final = 16
_SORTED_AT_ONCE: Final = 8192
# While chains are made, the writer pauses after it has dealt with about this many elements.
_STEP_ELEMENTS: Final = 8192
# Beyond those that would give each element a cell of its own, if all cuts were even.
_SPARE_CUTS: Final = 6
_SAMPLES_FOR_MEDIAN: Final = 7


def read_vector_set(reader: Reader, version: int) -> Filling:
    """What follows the module's id."""
    if version != _FORMAT_VERSION:
        raise UnsupportedError(f"a vector set in version {version} of its format")
    dimensions = read_number_field(reader)
    size = read_number_field(reader)
    links, quantization = divmod(read_number_field(reader), 256)
    flags = read_number_field(reader)
    if dimensions == 0 or quantization > BINARY or not FEWEST_LINKS <= links <= MOST_LINKS:
        raise DamagedError("a vector set has an impossible shape")
    projection = b""
    if flags & _HAS_PROJECTION:
        projection = _read_sized(reader, 4 * dimensions * read_number_field(reader))
    value = VectorSetValue(dimensions, quantization, links, projection)
    return Filling(value, _read_elements(reader, value, size, flags))


def _read_elements(reader: Reader, value: VectorSetValue, size: int, flags: int) -> Iterator[None]:
    for _ in range(min(size, int(reader.remaining()))):
        name = read_string_field(reader)
        if flags & _HAS_ATTRIBUTES:
            value.set_attributes(name, read_string_field(reader))
        codes = _read_sized(reader, code_bytes(value.quantization, value.dimensions))
        expect_tag(reader, NUMBER)
        for _ in range(reader.count() - 1):
            read_number_field(reader)
        if not value.put(name, codes + read_number_field(reader).to_bytes(TRAILER_BYTES, "little")):
            raise DamagedError("a vector set has an element twice")
        yield
    expect_tag(reader, END)


def _read_sized(reader: Reader, size: int) -> bytes:
    text = read_string_field(reader)
    if len(text) != size:
        raise DamagedError("a vector does not have its set's dimensions")
    return text


def vector_set_parts(value: VectorSetValue) -> Iterator[Part]:
    """The graph depends on every element, so the last part writes them all."""
    whole = _WholeSet(value)
    yield Hold(whole.frozen_attributes)
    yield from dict_parts(value.entries, whole.add_elements)


@final
class _WholeSet(Part):
    def __init__(self, value: VectorSetValue) -> None:
        self.names: list[bytes] = []
        self.vectors: list[bytes] = []
        # Empty if no element has any.
        self.attributes: list[bytes] = []
        self.frozen_attributes = FrozenDict(value.attributes)
        self._has_attributes = bool(value.attributes)
        self._size = value.size()
        self._compress = False
        self._dimensions = value.dimensions
        self._quantization = value.quantization
        self._links = value.links
        self._projection = value.projection
        self._input_dimensions = value.input_dimensions()
        self._position = 0
        self._random = Random(0)
        # Two for each chain: the id before each element in it, and the id after. 0 stands for none.
        self._neighbours: list[array[int]] = []
        self._chaining: Iterator[int] | None = None

    def add_elements(self, names: list[bytes], vectors: list[bytes]) -> Part:
        """Returns itself for the last of them, and a pause for the others."""
        self.names.extend(names)
        self.vectors.extend(vectors)
        if self._has_attributes:
            self.attributes.extend([self.frozen_attributes.get(name) or b"" for name in names])
        return self if len(self.names) == self._size else Part()

    def write_until(self, out: BytesWriter, size: i64, compress: bool) -> bool:
        self._compress = compress
        if self._chaining is None:
            self._write_head(out)
            self._chaining = self._make_chains()
        elements = 0
        for count in self._chaining:
            elements += count
            if elements >= _STEP_ELEMENTS:
                return False
        while self._position < len(self.names):
            if len(out) >= size:
                return False
            self._write_element(out, self._position)
            self._position += 1
        out.append(END)
        return True

    def _write_head(self, out: BytesWriter) -> None:
        write_length(out, module_id(TYPE_NAME, _FORMAT_VERSION))
        write_number_field(out, self._dimensions)
        write_number_field(out, len(self.names))
        write_number_field(out, self._links << 8 | self._quantization)
        flags = _HAS_ATTRIBUTES if self.attributes else 0
        write_number_field(out, flags | _HAS_PROJECTION if self._projection else flags)
        if self._projection:
            write_number_field(out, self._input_dimensions)
            write_string_field(out, self._projection, self._compress)

    def _make_chains(self) -> Iterator[int]:
        """Cut the space along random axes, and order the elements by their side of each cut.

        Wherever it can pause, it yields how many elements it has just dealt with.
        """
        size = len(self.vectors)
        cuts = size.bit_length() + _SPARE_CUTS
        # The first cuts make regions, which are short unless many vectors are alike.
        region_cuts = (size // PART_ELEMENTS).bit_length()
        for _ in range(min(self._links, _MOST_CHAINS)):
            axes: list[int] = []
            medians: list[float] = []
            while len(axes) < cuts:
                axes.append(int(self._random.randrange(self._dimensions)))
                is_binary = self._quantization == BINARY
                medians.append(0.0 if is_binary else self._rough_median(axes[-1]))
            cells = array("Q")
            regions = [array("I") for _ in range(1 << region_cuts)]
            for index in range(size):
                cell = self._cell_of(self.vectors[index], axes, medians)
                cells.append(cell)
                regions[cell >> cuts - region_cuts].append(index)
                yield cuts
            before = array("I", [0]) * size
            yield size
            after = array("I", [0]) * size
            previous = 0
            for region in regions:
                runs: list[array[int]] = []
                for start in range(0, len(region), _SORTED_AT_ONCE):
                    run = region[start : start + _SORTED_AT_ONCE]
                    runs.append(array("I", sorted(run, key=cells.__getitem__)))
                    yield len(run)
                for index in merge(*runs, key=cells.__getitem__):
                    if previous:
                        before[index] = previous
                        after[previous - 1] = index + 1
                    previous = index + 1
                    yield 1
            self._neighbours += [before, after]

    def _cell_of(self, vector: bytes, axes: list[int], medians: list[float]) -> int:
        cell = 0
        for cut in range(len(axes)):
            side = 1 if coordinate_of(vector, self._quantization, axes[cut]) > medians[cut] else 0
            # As in a Gray code, cells that follow each other then differ by one cut.
            cell = cell << 1 | (cell & 1) ^ side
        return cell

    def _rough_median(self, axis: int) -> float:
        samples: list[float] = []
        for _ in range(_SAMPLES_FOR_MEDIAN):
            packed = self.vectors[self._random.randrange(len(self.vectors))]
            samples.append(coordinate_of(packed, self._quantization, axis))
        return sorted(samples)[_SAMPLES_FOR_MEDIAN // 2]

    def _write_element(self, out: BytesWriter, index: int) -> None:
        name, packed = self.names[index], self.vectors[index]
        # Letting go of every element at the end would be one long step.
        self.names[index] = self.vectors[index] = b""
        write_string_field(out, name, self._compress)
        if self.attributes:
            write_string_field(out, self.attributes[index], self._compress)
            self.attributes[index] = b""
        write_string_field(out, packed[:-TRAILER_BYTES], self._compress)
        linked = sorted({ids[index] for ids in self._neighbours} - {0})
        head = [_NUMBERS_BESIDE_LINKS + len(linked), index + 1, 0, len(linked), 2 * self._links]
        for number in head + linked:
            write_number_field(out, number)
        write_number_field(out, int.from_bytes(packed[-TRAILER_BYTES:], "little"))

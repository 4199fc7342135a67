"""The five types in RedisBloom's RDB form. `values/codecs/module_fields.py` has the fields.

Tables are saved as they lie in memory, with little-endian counters.
"""

import struct
from array import array
from collections.abc import Iterator
from typing import Final

from librt.strings import BytesWriter

from respstore.base.numbers import INT64_MAX
from respstore.modules.bloom import limits
from respstore.modules.bloom.bloom import BloomFilter, Layer
from respstore.modules.bloom.chunks import is_possible_chain
from respstore.modules.bloom.count_min import COUNTER_BYTES, CountMinSketch
from respstore.modules.bloom.cuckoo import CuckooFilter
from respstore.modules.bloom.digest import Digest, capacity_for
from respstore.modules.bloom.top_k import CELL_BYTES, PLACE_BYTES, TopK, fingerprint_of
from respstore.values.codecs.encoding import DamagedError, Reader, UnsupportedError
from respstore.values.codecs.module_fields import (
    END,
    STRING,
    expect_tag,
    module_id,
    read_double_field,
    read_number_field,
    read_string_field,
    write_double_field,
    write_number_field,
    write_string_field,
)
from respstore.values.codecs.parts import (
    PART_BYTES,
    PART_ELEMENTS,
    EncodedPart,
    Part,
    Strings,
    encoded_length,
)

BLOOM_NAME: Final = "MBbloom--"
CUCKOO_NAME: Final = "MBbloomCF"
COUNT_MIN_NAME: Final = "CMSk-TYPE"
TOP_K_NAME: Final = "TopK-TYPE"
DIGEST_NAME: Final = "TDIS-TYPE"
_FILTER_VERSION: Final = 4
_SKETCH_VERSION: Final = 0

# A place in a top-k's heap: fingerprint, length, a pointer that means nothing, count, and padding.
# RedisBloom ignores the padding, so the first place's holds the state of our random numbers.
_PLACE: Final = struct.Struct("<II8xII")
_END: Final = EncodedPart(bytes([END]))
_STRING_TAG: Final = EncodedPart(bytes([STRING]))


def _fields(numbers: list[object]) -> Part:
    """A double field for each float, and a number field for each int."""
    out = BytesWriter()
    for number in numbers:
        if isinstance(number, int):
            write_number_field(out, number)
        else:
            assert isinstance(number, float)
            write_double_field(out, number)
    return EncodedPart(out.getvalue())


def _table_parts(table: "bytearray | array[int]") -> Iterator[Part]:
    """A large table is copied piece by piece, and so cannot be compressed."""
    yield _STRING_TAG
    view = memoryview(table).cast("B")
    if len(view) <= PART_BYTES:
        yield Strings([bytes(view)])
        return
    yield encoded_length(len(view))
    for start in range(0, len(view), PART_BYTES):
        yield EncodedPart(bytes(view[start : start + PART_BYTES]))


def _expect_version(version: int, oldest: int, newest: int, what: str) -> None:
    if not oldest <= version <= newest:
        raise UnsupportedError(f"{what} in version {version} of its format")


def _expect(is_possible: bool, what: str) -> None:
    if not is_possible:
        raise DamagedError(f"{what} has an impossible shape")


def _read_table(reader: Reader, size: int, what: str) -> bytes:
    table = read_string_field(reader)
    _expect(0 < size == len(table), what)
    return table


def bloom_parts(value: BloomFilter) -> Iterator[Part]:
    yield encoded_length(module_id(BLOOM_NAME, _FILTER_VERSION))
    yield _fields([value.count, len(value.layers), value.options, value.expansion])
    for layer in value.layers:
        yield _fields([layer.capacity, layer.error_rate, layer.probes(), layer.bits_per_item])
        yield _fields([8 * layer.byte_count, layer.exponent])
        yield from _table_parts(layer.bits)
        yield _fields([layer.count])
    yield _END


def read_bloom(reader: Reader, version: int) -> BloomFilter:
    what = "a Bloom filter"
    _expect_version(version, 1, _FILTER_VERSION, what)
    count, layer_count = read_number_field(reader), read_number_field(reader)
    options = read_number_field(reader) if version >= 2 else 0
    expansion = read_number_field(reader) if version >= 4 else 2
    layers: list[Layer] = []
    while len(layers) < layer_count:
        capacity, error_rate = read_number_field(reader), read_double_field(reader)
        probes, bits_per_item = read_number_field(reader), read_double_field(reader)
        bit_count, exponent = read_number_field(reader), read_number_field(reader)
        bits = bytearray(read_string_field(reader))
        layer = Layer(capacity, error_rate, bits_per_item, len(bits), exponent)
        layer.count = read_number_field(reader)
        _expect(layer.is_possible(bit_count, probes), what)
        layer.adopt(bits)
        layers.append(layer)
    value = BloomFilter(options, expansion, layers)
    _expect(is_possible_chain(value, count), what)
    expect_tag(reader, END)
    return value


def cuckoo_parts(value: CuckooFilter) -> Iterator[Part]:
    yield encoded_length(module_id(CUCKOO_NAME, _FILTER_VERSION))
    yield _fields([len(value.tables), value.buckets, value.count, value.deletions])
    yield _fields([value.bucket_size, value.most_kicks, value.expansion])
    for table in value.tables:
        yield _fields([len(table) // value.bucket_size])
        yield from _table_parts(table)
    yield _END


def read_cuckoo(reader: Reader, version: int) -> CuckooFilter:
    what = "a cuckoo filter"
    _expect_version(version, _FILTER_VERSION, _FILTER_VERSION, what)
    tables, buckets, count, deletions = [read_number_field(reader) for _ in range(4)]
    bucket_size, most_kicks, expansion = [read_number_field(reader) for _ in range(3)]
    value = CuckooFilter(buckets, bucket_size, most_kicks, expansion)
    value.count, value.deletions = count, deletions
    _expect(value.is_possible(tables), what)
    for _ in range(tables):
        size = value.next_table_bytes()
        _expect(read_number_field(reader) * bucket_size == size, what)
        value.adopt(bytearray(_read_table(reader, size, what)))
    expect_tag(reader, END)
    return value


def count_min_parts(value: CountMinSketch) -> Iterator[Part]:
    yield encoded_length(module_id(COUNT_MIN_NAME, _SKETCH_VERSION))
    yield _fields([value.width, value.depth, value.total])
    yield from _table_parts(value.counters)
    yield _END


def read_count_min(reader: Reader, version: int) -> CountMinSketch:
    what = "a count-min sketch"
    _expect_version(version, _SKETCH_VERSION, _SKETCH_VERSION, what)
    width, depth, total = [read_number_field(reader) for _ in range(3)]
    counters = array("I", _read_table(reader, COUNTER_BYTES * width * depth, what))
    expect_tag(reader, END)
    return CountMinSketch(width, depth, counters, total)


def top_k_parts(value: TopK) -> Iterator[Part]:
    yield encoded_length(module_id(TOP_K_NAME, _SKETCH_VERSION))
    yield _fields([value.size(), value.width, value.depth, value.decay])
    yield from _table_parts(value.cells)
    yield _STRING_TAG
    yield encoded_length(PLACE_BYTES * value.size())
    for start in range(0, value.size(), PART_ELEMENTS):
        places = range(start, min(start + PART_ELEMENTS, value.size()))
        yield EncodedPart(b"".join([_packed_place(value, place) for place in places]))
    for start in range(0, value.size(), PART_ELEMENTS):
        yield _item_fields(value.items[start : start + PART_ELEMENTS])
    yield _END


def _packed_place(value: TopK, place: int) -> bytes:
    item = value.items[place]
    padding = 0 if place else value.draws
    if item is None:
        return _PLACE.pack(0, 0, 0, padding)
    return _PLACE.pack(fingerprint_of(item), len(item), value.counts[place], padding)


def _item_fields(items: list[bytes | None]) -> Part:
    out = BytesWriter()
    for item in items:
        write_string_field(out, (item or b"") + b"\0", False)
    return EncodedPart(out.getvalue())


def read_top_k(reader: Reader, version: int) -> TopK:
    what = "a top-k"
    _expect_version(version, _SKETCH_VERSION, _SKETCH_VERSION, what)
    k, width, depth = [read_number_field(reader) for _ in range(3)]
    decay = read_double_field(reader)
    _expect(0.0 < decay <= 1.0, what)
    cells = array("I", _read_table(reader, CELL_BYTES * width * depth, what))
    heap = _read_table(reader, PLACE_BYTES * k, what)
    value = TopK(k, width, depth, decay, cells)
    value.draws = _PLACE.unpack_from(heap)[-1]
    for place, (fingerprint, _, count, _) in enumerate(_PLACE.iter_unpack(heap)):
        item = read_string_field(reader)[:-1]
        # RedisBloom saves an item only up to its first zero byte, so two may have become one.
        if (item or fingerprint) and not value.holds(item):
            value.seat(place, item, count)
    expect_tag(reader, END)
    return value


def digest_parts(value: Digest) -> Iterator[Part]:
    """The form has only merged centroids. A copy is merged, so that saving changes no estimate."""
    saved = value.copy()
    saved.compress()
    used = int(saved.used)
    yield encoded_length(module_id(DIGEST_NAME, _SKETCH_VERSION))
    yield _fields([float(saved.compression), saved.least, saved.greatest])
    yield _fields([capacity_for(saved.compression), used, 0, saved.compressions])
    yield _fields([float(saved.weight), 0.0])
    numbers: list[object] = [saved.means[index] for index in range(used)]
    numbers += [float(saved.weights[index]) for index in range(used)]
    for start in range(0, len(numbers), PART_ELEMENTS):
        yield _fields(numbers[start : start + PART_ELEMENTS])
    yield _END


def read_digest(reader: Reader, version: int) -> Digest:
    what = "a t-digest"
    _expect_version(version, _SKETCH_VERSION, _SKETCH_VERSION, what)
    compression, least, greatest = [read_double_field(reader) for _ in range(3)]
    capacity, merged, unmerged, compressions = [read_number_field(reader) for _ in range(4)]
    # The two total weights follow from the centroids.
    for _ in range(2):
        read_double_field(reader)
    _expect(compression >= 1.0 and merged <= capacity, what)
    _expect(compressions < limits.MOST_LOADED_COUNT, what)
    if compression > limits.MOST_COMPRESSION:
        raise UnsupportedError(f"{what} with a compression over {limits.MOST_COMPRESSION}")
    _expect(capacity == capacity_for(int(compression)), what)
    value = Digest(int(compression))
    for index in range(merged):
        value.means[index] = read_double_field(reader)
    for index in range(merged):
        weight = read_double_field(reader)
        _expect(1.0 <= weight < 2.0**63, what)
        # Rounding to doubles can take the sum of the weights past the limit.
        whole = min(int(weight), INT64_MAX - value.weight - (merged - 1 - index))
        value.weights[index] = whole
        value.weight += whole
    value.used = merged
    if value.weight > 1:
        value.merged, value.merged_weight = merged, value.weight
    elif merged == 0 and unmerged == 1:
        # RedisBloom leaves a single number out, but that number is also the least.
        value.add(least, 1)
    value.least, value.greatest, value.compressions = least, greatest, compressions
    expect_tag(reader, END)
    return value

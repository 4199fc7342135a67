"""The form in which SCANDUMP gives a filter and LOADCHUNK takes it: a header, then its tables.

The cursor that comes with a chunk is 1 more than the offset of its end, in all tables end to end.
"""

import struct
from typing import Final

from respstore.modules.bloom.bloom import EXACT_SIZE, NONSCALING, WIDE_HASH, BloomFilter, Layer
from respstore.modules.bloom.cuckoo import CuckooFilter
from respstore.modules.bloom.limits import MOST_BYTES, MOST_LOADED_COUNT

HEADER_CURSOR: Final = 1
_CHUNK_BYTES: Final = 16 * 1024 * 1024
# Items, layers, options, expansion.
_BLOOM: Final = struct.Struct("<QIII")
# Bytes, bits, items, error rate, bits for each item, probes, capacity, exponent.
_LAYER: Final = struct.Struct("<QQQddIQB")
# Items, buckets, deletions, tables, bucket size, most kicks, expansion.
CUCKOO_HEADER: Final = struct.Struct("<QQQQHHH")


def table_at(tables: list[bytearray], offset: int) -> tuple[bytearray, int]:
    """The table that holds an offset, and the place in it. The table is empty if none does."""
    for table in tables:
        if 0 <= offset < len(table):
            return table, offset
        offset -= len(table)
    return bytearray(), 0


def chunk_after(tables: list[bytearray], cursor: int) -> bytes:
    table, start = table_at(tables, cursor - 1)
    return bytes(memoryview(table)[start : start + _CHUNK_BYTES])


def bloom_header(value: BloomFilter) -> bytes:
    pieces = [_BLOOM.pack(value.count, len(value.layers), value.options, value.expansion)]
    for layer in value.layers:
        sizes = layer.byte_count, 8 * layer.byte_count, layer.count
        rates = layer.error_rate, layer.bits_per_item, layer.probes()
        pieces.append(_LAYER.pack(*sizes, *rates, layer.capacity, layer.exponent))
    return b"".join(pieces)


def is_possible_chain(value: BloomFilter, count: int) -> bool:
    return (
        len(value.layers) > 0
        and count == value.count < MOST_LOADED_COUNT
        and not value.options & ~(EXACT_SIZE | WIDE_HASH | NONSCALING)
        and value.expansion < 1 << 32
    )


def planned_bloom(header: bytes) -> BloomFilter | None:
    """A filter whose layers are not yet allocated, or None if the header is not sound."""
    if len(header) < _BLOOM.size:
        return None
    count, layer_count, options, expansion = _BLOOM.unpack_from(header)
    if len(header) != _BLOOM.size + layer_count * _LAYER.size:
        return None
    layers: list[Layer] = []
    for fields in _LAYER.iter_unpack(header[_BLOOM.size :]):
        byte_count, bit_count, items, error_rate, bits_per_item, probes, capacity, exponent = fields
        layer = Layer(capacity, error_rate, bits_per_item, byte_count, exponent)
        layer.count = items
        if not layer.is_possible(bit_count, probes):
            return None
        layers.append(layer)
    value = BloomFilter(options, expansion, layers)
    return value if is_possible_chain(value, count) else None


def cuckoo_header(value: CuckooFilter) -> bytes:
    counts = value.count, value.buckets, value.deletions, len(value.tables)
    return CUCKOO_HEADER.pack(*counts, value.bucket_size, value.most_kicks, value.expansion)


def planned_cuckoo(header: bytes) -> tuple[CuckooFilter, list[int]]:
    """A filter with no tables yet, and their sizes. There are none if the header is not sound."""
    count, buckets, deletions, tables, bucket_size, kicks, expansion = CUCKOO_HEADER.unpack(header)
    value = CuckooFilter(buckets, bucket_size, kicks, expansion)
    value.count, value.deletions = count, deletions
    if not value.is_possible(tables):
        return value, []
    sizes = [value.next_table_bytes()]
    # One table past the limit is enough to have the filter refused.
    while len(sizes) < tables and sizes[-1] <= MOST_BYTES:
        sizes.append(sizes[-1] * value.expansion)
    return value, sizes

"""The declarations of the five probabilistic types."""

from collections.abc import Callable, Iterator
from hashlib import sha1
from typing import Any, Final

from librt.strings import BytesWriter

from respstore.modules.bloom import rdb
from respstore.modules.bloom.bloom import BloomFilter
from respstore.modules.bloom.count_min import CountMinSketch
from respstore.modules.bloom.cuckoo import CuckooFilter
from respstore.modules.bloom.digest import Digest
from respstore.modules.bloom.top_k import TopK
from respstore.values.codecs import codes
from respstore.values.codecs.encoding import Reader
from respstore.values.codecs.parts import PART_BYTES, Part
from respstore.values.types.value_type import ValueType
from respstore.values.types.view import Table, View


def _content(parts: Iterator[Part]) -> list[bytes]:
    """Equal values have the same RDB form."""
    checksum = sha1(usedforsecurity=False)
    for part in parts:
        is_written = False
        while not is_written:
            out = BytesWriter()
            is_written = part.write_until(out, PART_BYTES, False)
            checksum.update(out.getvalue())
    return [checksum.digest()]


def _declare(
    name: str,
    value_class: type,
    category: str,
    read: Callable[[Reader, int], object],
    parts: Callable[[Any], Iterator[Part]],
    view: View,
) -> ValueType:
    return ValueType(
        name=name,
        classes=[value_class],
        acl_category=category,
        module_name=name,
        read=read,
        rdb_code=lambda value: codes.MODULE,
        parts=parts,
        content=lambda value: _content(parts(value)),
        redis_encoding=lambda value, config: "raw",
        may_be_empty=True,
        view=view,
    )


_BLOOM_VIEW: Final = View(
    title="bloom",
    facts="BF.INFO {key}",
    actions=(("Add an item", "BF.ADD {key} {item}"),),
    queries=(("Look up", "BF.EXISTS {key} {item}"),),
    create="BF.RESERVE {key} {error_rate} {capacity}",
)
_CUCKOO_VIEW: Final = View(
    title="cuckoo",
    facts="CF.INFO {key}",
    actions=(
        ("Add an item", "CF.ADD {key} {item}"),
        ("Delete an item", "CF.DEL {key} {item}"),
    ),
    queries=(("Count", "CF.COUNT {key} {item}"),),
    create="CF.RESERVE {key} {capacity}",
)
_COUNT_MIN_VIEW: Final = View(
    title="sketch",
    facts="CMS.INFO {key}",
    actions=(("Increase", "CMS.INCRBY {key} {item} {increment}"),),
    queries=(("Count", "CMS.QUERY {key} {item}"),),
    create="CMS.INITBYDIM {key} {width} {depth}",
)
_TOP_K_VIEW: Final = View(
    title="top-k",
    table=Table(row_name="item", columns=("item", "count"), page="TOPK.LIST {key} WITHCOUNT"),
    facts="TOPK.INFO {key}",
    actions=(("Add an item", "TOPK.ADD {key} {item}"),),
    create="TOPK.RESERVE {key} {k}",
)
_DIGEST_VIEW: Final = View(
    title="t-digest",
    facts="TDIGEST.INFO {key}",
    actions=(("Add numbers", "TDIGEST.ADD {key} {numbers...}"),),
    queries=(("Quantiles", "TDIGEST.QUANTILE {key} {quantiles...}"),),
    create="TDIGEST.CREATE {key}",
)

TYPES: Final = [
    _declare(rdb.BLOOM_NAME, BloomFilter, "bloom", rdb.read_bloom, rdb.bloom_parts, _BLOOM_VIEW),
    _declare(
        rdb.CUCKOO_NAME, CuckooFilter, "cuckoo", rdb.read_cuckoo, rdb.cuckoo_parts, _CUCKOO_VIEW
    ),
    _declare(
        rdb.COUNT_MIN_NAME,
        CountMinSketch,
        "cms",
        rdb.read_count_min,
        rdb.count_min_parts,
        _COUNT_MIN_VIEW,
    ),
    _declare(rdb.TOP_K_NAME, TopK, "topk", rdb.read_top_k, rdb.top_k_parts, _TOP_K_VIEW),
    _declare(rdb.DIGEST_NAME, Digest, "tdigest", rdb.read_digest, rdb.digest_parts, _DIGEST_VIEW),
]

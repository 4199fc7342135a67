"""How Redis would lay an array out if it were written afresh, which is what ARINFO describes.

Redis cuts the indexes into slices of equal width. A slice with few elements lists them, and any
other has a slot for each index between its first and last. Our own layout has no bearing on this.
"""

from typing import Final, final

from respstore.config import Config
from respstore.modules.array.value import ArrayValue
from respstore.resp.replies import Reply

# Past this many slices, the directory has two levels, with an entry for each block of that many.
_BLOCK_SLICES: Final = 2048
_FEWEST_BLOCK_SLOTS: Final = 4
_FEWEST_SPARSE_SLOTS: Final = 4
_FEWEST_DENSE_SLOTS: Final = 8


@final
class _Occupancy:
    def __init__(self, first: int) -> None:
        self.first = first
        self.last = first
        self.count = 0


def _occupied_slices(value: ArrayValue, width: int) -> dict[int, _Occupancy]:
    found: dict[int, _Occupancy] = {}
    for each in value.slices:
        start = 0
        while start < len(each.elements):
            first = each.indexes[start]
            stop = each.position((first // width + 1) * width)
            occupancy = found.setdefault(first // width, _Occupancy(first))
            occupancy.last = each.indexes[stop - 1]
            occupancy.count += stop - start
            start = stop
    return found


def _capacity(needed: int, least: int) -> int:
    """Room is made by doubling."""
    return max(1 << (needed - 1).bit_length(), least)


def _ratio(numerator: int, denominator: int) -> float:
    return numerator / denominator if denominator else 0.0


def describe_layout(value: ArrayValue, config: Config, in_full: bool) -> dict[str, Reply]:
    width, most_sparse = config.array_slice_size, config.array_sparse_kmax
    slices = _occupied_slices(value, width)
    reach = max(slices) + 1
    blocks = len({number // _BLOCK_SLICES for number in slices}) if reach > _BLOCK_SLICES else 0
    facts: dict[str, Reply] = {
        "slices": len(slices),
        "directory-size": _capacity(blocks, _FEWEST_BLOCK_SLOTS) if blocks else _capacity(reach, 1),
        "super-dir-entries": blocks,
        "slice-size": width,
    }
    if in_full:
        dense = [each for each in slices.values() if each.count > most_sparse]
        sparse = [each.count for each in slices.values() if each.count <= most_sparse]
        dense_slots = sum(
            [_capacity(each.last - each.first + 1, _FEWEST_DENSE_SLOTS) for each in dense]
        )
        sparse_slots = sum(
            [min(_capacity(count, _FEWEST_SPARSE_SLOTS), most_sparse) for count in sparse]
        )
        facts["dense-slices"] = len(dense)
        facts["sparse-slices"] = len(sparse)
        facts["avg-dense-size"] = _ratio(dense_slots, len(dense))
        facts["avg-dense-fill"] = _ratio(value.size() - sum(sparse), dense_slots)
        facts["avg-sparse-size"] = _ratio(sparse_slots, len(sparse))
    return facts

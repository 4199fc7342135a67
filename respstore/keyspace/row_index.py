"""Finds a key's row from its hash: the hashed half of a `KeyTable`.

A slot is one machine word, a key's tag above its row, or 0. Slots are probed in line, and a removal
closes its gap, so there are no tombstones. The tag alone says where a slot belongs, so resizing
reads no key. A shard that grows large is split in two, which bounds the pause. The tag's low bits
choose the shard from a list, in which a shard that has been split less often than the others stands
several times.
"""

from typing import Final, final

from librt.vecs import vec
from mypy_extensions import i64

NO_ROW: Final = -1

_TAG_MASK: Final = (1 << 31) - 1
_ROW_BITS: Final = 32
_ROW_MASK: Final = (1 << 32) - 1
# A tag's low bits choose the shard, and the rest the slot.
_SHARD_BITS: Final = 8
_FEWEST_SLOTS: Final = 8
# A shard of this size is split rather than resized, for as long as there are bits to split by.
_SPLIT_SLOTS: Final = 1 << 16


def tag_of(key: bytes) -> i64:
    hashed: i64 = hash(key)
    return hashed & _TAG_MASK


@final
class _Shard:
    def __init__(self, size: i64, shared_bits: i64) -> None:
        self.slots = vec[i64]([0] * size)
        # How many of their low bits all its tags have in common.
        self.shared_bits = shared_bits
        self.count: i64 = 0

    def insert(self, slot: i64) -> None:
        slots = self.slots
        mask: i64 = len(slots) - 1
        place = slot >> _ROW_BITS + _SHARD_BITS & mask
        while slots[place]:
            place = place + 1 & mask
        slots[place] = slot
        self.count += 1

    def remove(self, slot: i64) -> None:
        slots = self.slots
        mask: i64 = len(slots) - 1
        gap = slot >> _ROW_BITS + _SHARD_BITS & mask
        while slots[gap] != slot:
            gap = gap + 1 & mask
        place = gap + 1 & mask
        while slots[place]:
            home = slots[place] >> _ROW_BITS + _SHARD_BITS
            if place - home & mask >= place - gap & mask:
                slots[gap] = slots[place]
                gap = place
            place = place + 1 & mask
        slots[gap] = 0
        self.count -= 1

    def resize(self, size: i64) -> None:
        resized = _Shard(size, self.shared_bits)
        for slot in self.slots:
            if slot:
                resized.insert(slot)
        self.slots = resized.slots


@final
class RowIndex:
    def __init__(self) -> None:
        self._shards = [_Shard(_FEWEST_SLOTS, 0)]
        self._shard_mask: i64 = 0

    def find(self, tag: i64, after: i64) -> i64:
        """The first row with this tag or, as keys may share a tag, the one after a given row."""
        slots = self._shards[tag & self._shard_mask].slots
        mask: i64 = len(slots) - 1
        place = tag >> _SHARD_BITS & mask
        while slot := slots[place]:
            if slot >> _ROW_BITS == tag:
                row = (slot & _ROW_MASK) - 1
                if after == NO_ROW:
                    return row
                if after == row:
                    after = NO_ROW
            place = place + 1 & mask
        return NO_ROW

    def add(self, tag: i64, row: i64) -> None:
        shard = self._shards[tag & self._shard_mask]
        size: i64 = len(shard.slots)
        if shard.count * 4 >= size * 3:
            if size == _SPLIT_SLOTS and shard.shared_bits < _SHARD_BITS:
                self._split(shard)
            else:
                shard.resize(size * 2)
            self.add(tag, row)
        else:
            shard.insert(tag << _ROW_BITS | row + 1)

    def remove(self, tag: i64, row: i64) -> None:
        shard = self._shards[tag & self._shard_mask]
        size: i64 = len(shard.slots)
        if shard.count * 16 < size:
            shard.resize(size >> 2)
        shard.remove(tag << _ROW_BITS | row + 1)

    def move(self, tag: i64, source: i64, target: i64) -> None:
        shard = self._shards[tag & self._shard_mask]
        shard.remove(tag << _ROW_BITS | source + 1)
        shard.insert(tag << _ROW_BITS | target + 1)

    def prefetch(self, tags: vec[i64]) -> i64:
        """Read each tag's first slot. The result only keeps the reads from being optimised away."""
        seen: i64 = 0
        for tag in tags:
            slots = self._shards[tag & self._shard_mask].slots
            seen |= slots[tag >> _SHARD_BITS & len(slots) - 1]
        return seen

    def containers(self) -> list[object]:
        return list(set(self._shards))

    def _split(self, shard: _Shard) -> None:
        # Built aside, so that running out of memory leaves this index whole.
        bit: i64 = 1 << shard.shared_bits
        low = _Shard(_SPLIT_SLOTS, shard.shared_bits + 1)
        high = _Shard(_SPLIT_SLOTS, shard.shared_bits + 1)
        for slot in shard.slots:
            if slot:
                (high if slot >> _ROW_BITS & bit else low).insert(slot)
        shards = self._shards * (2 if bit > self._shard_mask else 1)
        for place in range(len(shards)):
            if shards[place] is shard:
                shards[place] = high if place & bit else low
        self._shards = shards
        self._shard_mask = len(shards) - 1

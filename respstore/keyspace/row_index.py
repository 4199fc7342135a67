"""Finds a key's row from its hash: the hashed half of a `KeyTable`.

A slot is one machine word, a key's tag above its row, or 0. Slots are probed in line, and a removal
closes its gap, so there are no tombstones. The tag alone says where a slot belongs, so resizing
reads no key. A large index is split into shards that resize apart, which bounds the pause.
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
_MOST_UNSHARDED_SLOTS: Final = 1 << 16


def tag_of(key: bytes) -> i64:
    hashed: i64 = hash(key)
    return hashed & _TAG_MASK


@final
class _Shard:
    def __init__(self, size: i64) -> None:
        self.slots = vec[i64]([0] * size)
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

    def resized(self, size: i64) -> "_Shard":
        shard = _Shard(size)
        for slot in self.slots:
            if slot:
                shard.insert(slot)
        return shard


@final
class RowIndex:
    def __init__(self) -> None:
        self._shards = [_Shard(_FEWEST_SLOTS)]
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
            if size == _MOST_UNSHARDED_SLOTS and not self._shard_mask:
                self._split()
            else:
                self._shards[tag & self._shard_mask] = shard.resized(size * 2)
            self.add(tag, row)
        else:
            shard.insert(tag << _ROW_BITS | row + 1)

    def remove(self, tag: i64, row: i64) -> None:
        shard = self._shards[tag & self._shard_mask]
        size: i64 = len(shard.slots)
        if shard.count * 16 < size:
            shard = shard.resized(size >> 2)
            self._shards[tag & self._shard_mask] = shard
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
        return list(self._shards)

    def _split(self) -> None:
        # Built aside, so that running out of memory leaves this index whole.
        split = RowIndex()
        split._shards = [_Shard(_FEWEST_SLOTS) for _ in range(1 << _SHARD_BITS)]
        split._shard_mask = len(split._shards) - 1
        for slot in self._shards[0].slots:
            if slot:
                split.add(slot >> _ROW_BITS, (slot & _ROW_MASK) - 1)
        self._shards = split._shards
        self._shard_mask = split._shard_mask

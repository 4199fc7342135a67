"""A stretch of a list's slots as it was at one instant."""

from collections.abc import Iterator
from typing import Final, final

from mypy_extensions import i64

from respstore.base.frozen import Frozen

_BLOCK_SLOTS: Final = 1024


@final
class FrozenSlots(Frozen):
    """The stretch is cut into blocks, and a block is copied just before its first change."""

    def __init__(self, slots: list[bytes], size: i64, views: "list[FrozenSlots]") -> None:
        """It shows the last `size` slots. The list's owner tells all its `views` of changes."""
        self._slots = slots
        self._size = size
        # The slot where the first element would be, judging by the blocks that are unchanged.
        self.origin: i64 = len(slots) - size
        self._next_block: i64 = 0
        self._kept: dict[int, list[bytes]] = {}
        self._views = views
        views.append(self)

    def release(self) -> None:
        self._views.remove(self)

    def will_change(self, start: i64, stop: i64) -> None:
        """These slots are about to be overwritten, removed, or moved apart from the others."""
        first = max((start - self.origin) // _BLOCK_SLOTS, self._next_block)
        last = (min(stop - self.origin, self._size) - 1) // _BLOCK_SLOTS
        for block in range(first, last + 1):
            if block not in self._kept:
                self._kept[block] = self._copy_of(block)

    def blocks(self) -> Iterator[list[bytes]]:
        while self._next_block * _BLOCK_SLOTS < self._size:
            block = self._next_block
            self._next_block += 1
            yield self._kept.pop(block) if block in self._kept else self._copy_of(block)

    def _copy_of(self, block: i64) -> list[bytes]:
        start = block * _BLOCK_SLOTS
        stop = min(start + _BLOCK_SLOTS, self._size)
        return self._slots[self.origin + start : self.origin + stop]

"""Keeps the process near `maxmemory` while the data changes from one size of value to another.

Python takes small objects from blocks of its own and large ones from the C library, and the room
that one kind leaves is of no use to the other. The C library can be told to give free pages back.
A block goes back only when its last object has gone, and only eviction can bring that about. So
while writes make the process grow well past the limit, part of the limit is held back from the
data. It is handed back as the process shrinks, or as far as the data can use the room within it.

A process also grows for reasons that eviction cannot cure, such as a slow replica or a script's
heap. So nothing is held back unless the data has lately changed its shape: the average entry has
another size, or as much data is made of fewer small objects.
"""

import sys
from collections import deque
from collections.abc import Callable
from typing import Final, final

from respstore.base import process

# How far the process may pass the limit: the larger of these two.
_TOLERATED_PERCENT: Final = 30
_LEAST_TOLERATED_BYTES: Final = 4 << 20
# Handing back stops where it makes the process grow this much further still.
_FURTHER_PERCENT: Final = 7
_LOOKS_PER_LIMIT: Final = 64
_LEAST_STEP_BYTES: Final = 256 << 10
_HELD_BACK_PER_ADDED_BYTE: Final = 8
_MOST_HELD_BACK_PERCENT: Final = 66
# How much the shape must have changed while the data was last replaced. A block holds objects of
# one size, in steps of 16 bytes, so entries that are only slightly larger cannot use the old room.
_RESIZED_PERCENT: Final = 4
_FEWER_OBJECTS_PERCENT: Final = 20


@final
class Fragmentation:
    """Only for a server that has the process to itself. Made before any data is loaded."""

    def __init__(
        self,
        keys_and_bytes: Callable[[], tuple[int, int]],
        resident_bytes: Callable[[], int] = process.resident_bytes,
        release_free_pages: Callable[[], None] = process.release_free_pages,
        small_objects: Callable[[], int] = sys.getallocatedblocks,
    ) -> None:
        self._keys_and_bytes = keys_and_bytes
        self._small_objects = small_objects
        self._idle_objects = small_objects()
        # Small objects for each byte of data, and bytes for each key, at each recent look.
        self._recent_densities: deque[float] = deque(maxlen=_LOOKS_PER_LIMIT)
        self._recent_averages: deque[int] = deque(maxlen=_LOOKS_PER_LIMIT)
        self._resident_bytes = resident_bytes
        self._release_free_pages = release_free_pages
        self._idle_bytes = self._resident_bytes()
        self.held_back_bytes = 0
        self._limit_bytes = 0
        self._step_bytes = 0
        self._added_bytes = 0
        # Whether any look, a tick's too, has seen growth since writes last added up to a step.
        self._has_grown = False
        self._is_growing = False
        self._is_handing_back = False
        # Holding back less than this was seen to make the process too large.
        self._needed_bytes = 0
        # The size that growth is measured from.
        self._level_bytes = 0

    def set_limit(self, limit_bytes: int) -> None:
        self._limit_bytes = limit_bytes
        self._step_bytes = max(limit_bytes // _LOOKS_PER_LIMIT, _LEAST_STEP_BYTES)
        self.held_back_bytes = self._needed_bytes = 0
        self._has_grown = self._is_growing = self._is_handing_back = False
        # A process that is large from earlier times gives no reason to evict.
        self._level_bytes = self._resident_bytes()

    def count_write(self, added_bytes: int) -> None:
        """For a write that eviction must pay for."""
        self._added_bytes += added_bytes
        if self._added_bytes >= self._step_bytes:
            self._added_bytes = 0
            self._note_shape()
            self.look()
            self._is_growing = self._has_grown and self._is_reshaping()
            self._has_grown = False
            self._hand_back_if_steady()
        if self._is_growing:
            more_bytes = _HELD_BACK_PER_ADDED_BYTE * added_bytes
            most_bytes = self._limit_bytes * _MOST_HELD_BACK_PERCENT // 100
            self.held_back_bytes = min(self.held_back_bytes + more_bytes, most_bytes)

    def look(self, unused_bytes: int = 0) -> None:
        """See whether the process is past its bound and still growing, even with free pages gone.

        `unused_bytes` is how much the data may yet grow before anything is evicted. That much of
        the room under the bound is spoken for, or each look would hand the same room back again.
        """
        bound_bytes = self._bound_bytes()
        mark_bytes = max(self._level_bytes + self._step_bytes // 4, bound_bytes)
        resident_bytes = self._resident_bytes()
        if resident_bytes > mark_bytes:
            self._release_free_pages()
            resident_bytes = self._resident_bytes()
        if resident_bytes > mark_bytes:
            self._level_bytes = resident_bytes
            further_bytes = self._limit_bytes * _FURTHER_PERCENT // 100
            if self._is_handing_back and resident_bytes > bound_bytes + further_bytes:
                self._needed_bytes = self.held_back_bytes + self._step_bytes
            self._has_grown = True
            return
        self._level_bytes = min(self._level_bytes, resident_bytes)
        if resident_bytes < bound_bytes:
            self._needed_bytes = 0
            spare_bytes = max(bound_bytes - resident_bytes - unused_bytes, 0)
            self.held_back_bytes = max(self.held_back_bytes - spare_bytes, 0)

    def _note_shape(self) -> None:
        keys, data_bytes = self._keys_and_bytes()
        self._recent_averages.append(data_bytes // max(keys, 1))
        objects = max(self._small_objects() - self._idle_objects, 0)
        self._recent_densities.append(objects / max(data_bytes, 1))

    def _is_reshaping(self) -> bool:
        averages, densities = self._recent_averages, self._recent_densities
        if max(averages) > min(averages) * (1 + _RESIZED_PERCENT / 100):
            return True
        # Growth from other causes adds objects, so only a fall in their number counts.
        return max(densities) > densities[-1] * (1 + _FEWER_OBJECTS_PERCENT / 100)

    def _hand_back_if_steady(self) -> None:
        least_bytes = max(self.held_back_bytes - self._step_bytes, self._needed_bytes)
        self._is_handing_back = not self._is_growing and least_bytes < self.held_back_bytes
        if self._is_handing_back:
            self.held_back_bytes = least_bytes

    def _bound_bytes(self) -> int:
        tolerated_bytes = self._limit_bytes * _TOLERATED_PERCENT // 100
        return self._idle_bytes + self._limit_bytes + max(tolerated_bytes, _LEAST_TOLERATED_BYTES)

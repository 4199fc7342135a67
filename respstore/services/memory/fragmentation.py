"""Keeps the process near `maxmemory` while the data changes from one size of value to another.

Python takes small objects from blocks of its own and large ones from the C library, and the room
that one kind leaves is of no use to the other. The C library can be told to give free pages back.
A block goes back only when its last object has gone, and only eviction can bring that about. So
while writes make the process grow well past the limit, part of the limit is held back from the
data. It is handed back as the process shrinks.
"""

from typing import Final, final

from respstore.base import process

# How far the process may pass the limit: the larger of these two.
_TOLERATED_PERCENT: Final = 30
_LEAST_TOLERATED_BYTES: Final = 4 << 20
_LOOKS_PER_LIMIT: Final = 64
_LEAST_STEP_BYTES: Final = 256 << 10
_HELD_BACK_PER_ADDED_BYTE: Final = 8
_MOST_HELD_BACK_PERCENT: Final = 60


@final
class Fragmentation:
    """Only for a server that has the process to itself. Made before any data is loaded."""

    def __init__(self) -> None:
        self._idle_bytes = process.resident_bytes()
        self.held_back_bytes = 0
        self._limit_bytes = 0
        self._step_bytes = 0
        self._added_bytes = 0
        self._is_growing = False
        # The largest that the process has been since it last kept within its bound.
        self._highest_bytes = 0

    def set_limit(self, limit_bytes: int) -> None:
        self._limit_bytes = limit_bytes
        self._step_bytes = max(limit_bytes // _LOOKS_PER_LIMIT, _LEAST_STEP_BYTES)
        self.held_back_bytes = 0
        self._is_growing = False
        # A process that is large from earlier times gives no reason to evict.
        self._highest_bytes = process.resident_bytes()

    def count_write(self, added_bytes: int) -> None:
        """For a write that eviction must pay for."""
        self._added_bytes += added_bytes
        if self._added_bytes >= self._step_bytes:
            self._added_bytes = 0
            self._is_growing = self.look()
        if self._is_growing:
            more_bytes = _HELD_BACK_PER_ADDED_BYTE * added_bytes
            most_bytes = self._limit_bytes * _MOST_HELD_BACK_PERCENT // 100
            self.held_back_bytes = min(self.held_back_bytes + more_bytes, most_bytes)

    def look(self) -> bool:
        """True if the process is past its bound and still growing, even with free pages gone."""
        tolerated_bytes = max(self._limit_bytes * _TOLERATED_PERCENT // 100, _LEAST_TOLERATED_BYTES)
        bound_bytes = self._idle_bytes + self._limit_bytes + tolerated_bytes
        mark_bytes = max(self._highest_bytes + self._step_bytes // 4, bound_bytes)
        resident_bytes = process.resident_bytes()
        if resident_bytes > mark_bytes:
            process.release_free_pages()
            resident_bytes = process.resident_bytes()
        if resident_bytes > mark_bytes:
            self._highest_bytes = resident_bytes
            return True
        if resident_bytes < bound_bytes:
            self._highest_bytes = 0
            self.held_back_bytes = max(self.held_back_bytes - (bound_bytes - resident_bytes), 0)
        return False

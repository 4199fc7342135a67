"""Which entry of a bounded store goes next: the oldest that is not pinned."""

from heapq import heappop, heappush
from typing import final

from respstore.keyspace.partition import Partition
from respstore.keyspace.row_index import NO_ROW
from respstore.keyspace.write_order import WriteOrder


@final
class EvictionOrder:
    """The search passes each pinned entry once, and goes on from there the next time.

    An entry that was passed and is then unpinned is older than any that the search has yet to
    reach, so those go first, in the order in which they were passed.
    """

    def __init__(self, db: Partition, order: WriteOrder) -> None:
        self._db = db
        self._order = order
        # The place of each key up to `order.passed`. It is negative while the key is in the heap.
        self._places: dict[bytes, int] = {}
        self._last_place = 0
        self._unpinned: list[tuple[int, bytes]] = []

    def forget(self, key: bytes) -> None:
        """The key has gone, or has become the newest."""
        if self._places:
            self._places.pop(key, None)

    def pin_changed(self, key: bytes) -> None:
        place = self._places.get(key, 0) if self._places else 0
        if place > 0:
            self._places[key] = -place
            heappush(self._unpinned, (place, key))

    def next_to_go(self) -> bytes | None:
        """Never the newest entry. The store must not be empty."""
        db = self._db
        order = self._order
        while self._unpinned:
            place, key = self._unpinned[0]
            if self._places.get(key) == -place:
                if not db.is_pinned(key):
                    return None if db.data.row_of(key) == order.newest else key
                self._places[key] = place
            heappop(self._unpinned)
        row = order.oldest if order.passed == NO_ROW else order.newer(order.passed)
        while row != NO_ROW and row != order.newest:
            key = db.data.key_at(row)
            if not db.is_pinned(key):
                return key
            self._last_place += 1
            self._places[key] = self._last_place
            order.passed = row
            row = order.newer(row)
        return None

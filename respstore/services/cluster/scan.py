"""CLUSTERSCAN's walk: one SCAN of a shard for each range of slots that the shard owns.

A cursor is `mark-{tag}-position`. The tag lies in the range's first slot, so clients route by it.
The mark stands for the server and the range: if either has changed, the range is begun again.
"""

import re
from functools import cache
from itertools import product
from string import ascii_letters, digits
from zlib import crc32

from respstore.base.errors import ReplyError
from respstore.keyspace.slot_ledger import SLOTS
from respstore.services.cluster.slots import key_slot
from respstore.services.cluster.state import Cluster

_CURSOR = re.compile(rb"(\w+)-\{[^{}]+\}-(\d+)")


class ClusterScan:
    def __init__(self, cluster: Cluster, cursor: bytes, only_slot: int) -> None:
        """The gate has seen to it that this shard owns the cursor's slot. -1 is every slot."""
        parts = _CURSOR.fullmatch(cursor)
        if parts is None and cursor != b"0":
            raise ReplyError("ERR Invalid cursor")
        self._cluster = cluster
        self._is_one_slot = only_slot >= 0
        self._first = only_slot if self._is_one_slot else key_slot(cursor) if parts else 0
        runs = cluster.slot_map().runs()
        run_end = next(last for _, last, _ in runs if last >= self._first)
        self._last = self._first if self._is_one_slot else run_end
        self._mark = b"0"
        if not cluster.is_alone:
            version = cluster.slot_map().claims[self._first].version
            place = (cluster.address(), cluster.instance.started_ms, self._last, version)
            self._mark = b"%d" % crc32(repr(place).encode())
        self.position = parts[2] if parts and parts[1] == self._mark else b"0"

    def is_here(self) -> bool:
        return self._cluster.slot_map().claims[self._first].owner == self._cluster.shard_name

    def covers(self, key: bytes) -> bool:
        return self._first <= key_slot(key) <= self._last

    def next_cursor(self, position: int) -> bytes:
        """The position is SCAN's, and 0 at its end."""
        if position or not self.is_here():
            return b"%s-{%s}-%d" % (self._mark, _tag_in(self._first), position)
        if self._is_one_slot or self._last == SLOTS - 1:
            return b"0"
        return b"0-{%s}-0" % _tag_in(self._last + 1)


@cache
def _tag_in(slot: int) -> bytes:
    """Three letters and digits are enough to reach any slot."""
    tags = map(bytes, product((digits + ascii_letters).encode(), repeat=3))
    return next(tag for tag in tags if key_slot(tag) == slot)

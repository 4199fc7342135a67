"""Stateless cursors and random picks over the keys of a dict.

The keys stand in a list that only grows at its end, and a cursor is a position that walks
downward. Compaction only ever moves a key to a lower position, so a key that is present for a whole
scan is never missed. A removed key keeps its place until compaction passes it, and takes that place
back if it returns, so a scan with no removals beside it sees no key twice.

Compaction runs a few steps at each removal. While it runs, the positions from `_kept` up to `_read`
are a gap that holds nothing.
"""

from typing import Final, final

from librt.random import Random

from respstore.base.sharded_dict import ShardedDict
from respstore.values.footprint import SLOT, STRING, sharded_bytes

# An owner that grows to this size makes its index then, as doing so later would take too long.
MOST_UNINDEXED_KEYS: Final = 300_000

_STEPS_PER_REMOVAL: Final = 8
_LOOKS_PER_KEY: Final = 10


@final
class ScanIndex:
    """Its owner makes it on first use, then reports each key that is added or removed."""

    def __init__(self, keys: list[bytes]) -> None:
        """Takes the list as its own."""
        self._keys = keys
        self._removed: ShardedDict[bytes, bool] = ShardedDict({})
        self._kept = 0
        self._read = 0
        self._removed_bytes = 0
        # A key that returns is a new object, and the list goes on holding the old one.
        self._returned_bytes = 0

    def extra_bytes(self, owner_bytes: int) -> int:
        """What removals make it hold, beside an owner whose keys take at most `owner_bytes`.

        An owner always counts one list slot for each key it has, because reads make the index.
        """
        returned_bytes = min(self._returned_bytes, owner_bytes)
        if not self._removed:
            return returned_bytes
        removed_bytes = 2 * self._removed_bytes + (2 * STRING + SLOT) * len(self._removed)
        return returned_bytes + removed_bytes + sharded_bytes(self._removed)

    def containers(self) -> list[object]:
        return [self._keys, *self._removed.dicts()]

    def added(self, key: bytes) -> None:
        if self._removed and self._removed.pop(key):
            self._removed_bytes -= len(key)
            self._returned_bytes += STRING + len(key)
        else:
            self._keys.append(key)

    def removed(self, key: bytes) -> None:
        self._removed.put(key, True)
        self._removed_bytes += len(key)
        if self._read or len(self._removed) * 2 > len(self._keys):
            self._compact()

    def scan(self, cursor: int, count: int) -> tuple[int, list[bytes]]:
        """The next cursor and up to `count` keys, oldest first. Cursor 0 starts and ends a scan."""
        position = len(self._keys) if cursor == 0 else min(cursor, len(self._keys))
        found: list[bytes] = []
        looks = count * _LOOKS_PER_KEY + 100
        while position > 0 and looks > 0:
            if self._kept < position <= self._read:
                position = self._kept
                continue
            key = self._keys[position - 1]
            if not self._removed or key not in self._removed:
                if len(found) == count:
                    break
                found.append(key)
            position -= 1
            looks -= 1
        found.reverse()
        return position, found

    def pick(self, random: Random) -> bytes:
        """A uniformly random key. There must be one."""
        gap = self._read - self._kept
        while True:
            position: int = random.randrange(len(self._keys) - gap)
            key = self._keys[position if position < self._kept else position + gap]
            if not self._removed or key not in self._removed:
                return key

    def _compact(self) -> None:
        keys = self._keys
        for _ in range(_STEPS_PER_REMOVAL):
            key = keys[self._read]
            keys[self._read] = b""
            self._read += 1
            if self._removed.pop(key):
                self._removed_bytes -= len(key)
            else:
                keys[self._kept] = key
                self._kept += 1
            if self._read == len(keys):
                del keys[self._kept :]
                self._kept = self._read = 0
                return

"""Finds the indexes whose prefixes cover a key, at a cost that does not grow with their number."""

from typing import Final, final

from respstore.modules.search.indexing.index import Index

_NONE: Final[list[Index]] = []


@final
class Coverage:
    def __init__(self) -> None:
        self._by_prefix: dict[bytes, list[Index]] = {}
        # How many of the prefixes have each length.
        self._lengths: dict[int, int] = {}
        # How many of the prefixes begin with each byte. The empty prefix counts for all.
        self._first_bytes = [0] * 256

    def add(self, index: Index) -> None:
        for prefix in set(index.definition.prefixes):
            self._by_prefix[prefix] = [*self._by_prefix.get(prefix, []), index]
            self._count(prefix, 1)

    def remove(self, index: Index) -> None:
        for prefix in set(index.definition.prefixes):
            others = [each for each in self._by_prefix.pop(prefix) if each is not index]
            if others:
                self._by_prefix[prefix] = others
            self._count(prefix, -1)

    def _count(self, prefix: bytes, change: int) -> None:
        count = self._lengths.pop(len(prefix), 0) + change
        if count:
            self._lengths[len(prefix)] = count
        for byte in list(prefix[:1]) or list(range(256)):
            self._first_bytes[byte] += change

    def may_cover(self, key: bytes) -> bool:
        """A quick test, which most keys that no index covers fail."""
        return len(key) == 0 or self._first_bytes[key[0]] > 0

    def indexes_of(self, key: bytes) -> list[Index]:
        """Each index once. The list must not be changed."""
        found = _NONE
        for length in self._lengths:
            indexes = self._by_prefix.get(key[:length]) if length <= len(key) else None
            if indexes is not None:
                found = list(dict.fromkeys(found + indexes)) if found else indexes
        return found

"""A dict for collections of any size, which never resizes more than a small part of itself.

Python resizes a dict in one step, and at three million keys that step takes a tenth of a second.
Here the first keys share one ordinary dict and keep their order. Further keys are spread by their
hashes over many dicts, the shards, which each resize on their own. No value may be None.

Shards of one size would all resize within a few hundred additions of each other, which is as bad as
one step. So the last shard gets twice the keys of the first, and their resizes are spread out.
"""

from collections.abc import Iterator
from itertools import chain
from math import log2
from typing import Final, Generic, TypeVar, final

from mypy_extensions import i64

from respstore.base.frozen import Frozen

K = TypeVar("K")
V = TypeVar("V")

MOST_UNSHARDED_KEYS: Final = 80_000
_SHARDS: Final = 256
# A prime, so that numbers which step evenly are spread too.
_SLOTS: Final = 4093
# These shards' sizes lie evenly between two resizes, so together they stand for all the shards.
_SAMPLED_SHARDS: Final = (32, 96, 160, 224)
_TOLERATED_HOLES: Final = 64
# How often a shrinking shard is weighed, and the weight for each key past which it is copied.
_KEYS_BETWEEN_WEIGHINGS: Final = 8
_MOST_BYTES_PER_KEY: Final = 150
_DICT_HEADER_BYTES: Final = 24
_SHARD_OF_SLOT: Final[bytes] = bytes([int(_SHARDS * log2(1 + n / _SLOTS)) for n in range(_SLOTS)])


@final
class ShardedDict(Generic[K, V]):
    def __init__(self, first: dict[K, V]) -> None:
        """Takes a dict of any size as its own. A large one never grows, so it never resizes."""
        self._first = first
        self._removals: i64 = 0
        self._shards: list[dict[K, V]] | None = None
        self._sharded_count: i64 = 0
        self.views: list[FrozenDict[K, V]] | None = None

    def __len__(self) -> int:
        return len(self._first) + int(self._sharded_count)

    def __bool__(self) -> bool:
        return len(self._first) > 0 or self._sharded_count > 0

    def __contains__(self, key: K) -> bool:
        return self.get(key) is not None

    def __getitem__(self, key: K) -> V:
        value = self.get(key)
        if value is None:
            raise KeyError(key)
        return value

    def __iter__(self) -> Iterator[K]:
        return iter(self._first) if self._shards is None else chain.from_iterable(self.dicts())

    def get(self, key: K) -> V | None:
        value = self._first.get(key)
        shards = self._shards
        if value is not None or shards is None:
            return value
        return shards[_shard_of(key)].get(key)

    def put(self, key: K, value: V) -> V | None:
        """Returns the value that the key had."""
        if self.views is not None:
            self._tell_views(key)
        first = self._first
        previous = first.get(key)
        shards = self._shards
        if previous is not None or (shards is None and len(first) < MOST_UNSHARDED_KEYS):
            first[key] = value
            return previous
        if shards is None:
            shards = [{} for _ in range(_SHARDS)]
            self._shards = shards
        shard = shards[_shard_of(key)]
        previous = shard.get(key)
        shard[key] = value
        if previous is None:
            self._sharded_count += 1
        return previous

    def pop(self, key: K) -> V | None:
        if self.views is not None and key in self:
            self._tell_views(key)
        first = self._first
        value = first.get(key)
        if value is None:
            return None if self._shards is None else self._pop_from_shard(self._shards, key)
        del first[key]
        self._removals += 1
        # Deleting never shrinks a dict, and iterating steps through its holes.
        if self._removals > 4 * len(first) + _TOLERATED_HOLES:
            self._first = _compacted(first)
            self._removals = 0
        return value

    def dicts(self) -> list[dict[K, V]]:
        """The dicts that hold it all, in the order of iteration. They are for reading only."""
        return [self._first] if self._shards is None else [self._first, *self._shards]

    def listed_keys(self) -> list[K]:
        return list(self._first) if self._shards is None else list(self)

    def values(self) -> Iterator[V]:
        return chain.from_iterable([part.values() for part in self.dicts()])

    def listed_values(self) -> list[V]:
        values: list[V] = []
        for part in self.dicts():
            values.extend(part.values())
        return values

    def items(self) -> Iterator[tuple[K, V]]:
        return chain.from_iterable([part.items() for part in self.dicts()])

    def copy(self) -> "ShardedDict[K, V]":
        twin = ShardedDict(self._first.copy())
        if self._shards is not None:
            twin._shards = [shard.copy() for shard in self._shards]
            twin._sharded_count = self._sharded_count
        return twin

    def dict_bytes(self) -> int:
        """The memory of the dicts, without their keys and values."""
        total_bytes = self._first.__sizeof__() + _DICT_HEADER_BYTES
        if self._shards is not None:
            for place in _SAMPLED_SHARDS:
                shard_bytes = self._shards[place].__sizeof__() + _DICT_HEADER_BYTES
                total_bytes += shard_bytes * (_SHARDS // len(_SAMPLED_SHARDS))
        return total_bytes

    def _tell_views(self, key: K) -> None:
        for view in self.views or []:
            view.will_change(key)

    def _pop_from_shard(self, shards: list[dict[K, V]], key: K) -> V | None:
        place = _shard_of(key)
        shard = shards[place]
        value = shard.get(key)
        if value is None:
            return None
        del shard[key]
        self._sharded_count -= 1
        size = len(shard)
        # Shards shrink in step. Each has its own threshold, or they would all be copied at once.
        most_bytes = (_MOST_BYTES_PER_KEY + int(place)) * (size + _KEYS_BETWEEN_WEIGHINGS)
        if self._sharded_count == 0:
            self._shards = None
        elif size % _KEYS_BETWEEN_WEIGHINGS == 0 and shard.__sizeof__() > most_bytes:
            shards[place] = _compacted(shard)
        return value


class FrozenDict(Frozen, Generic[K, V]):
    """Keeps the old value of each key that changes. A value must be replaced, never changed."""

    def __init__(self, source: ShardedDict[K, V]) -> None:
        self._source = source
        # For each shard, the keys that have changed, with what the shard had for them.
        self._shards_before: dict[int, dict[K, V | None]] = {}
        self._first_before: dict[K, V] = {}
        self._next_shard: i64 = 0
        source.views = [self] if source.views is None else [*source.views, self]

    def release(self) -> None:
        others = [view for view in self._source.views or [] if view is not self]
        self._source.views = others if others else None

    def forget_some(self) -> bool:
        if not self._shards_before:
            return False
        self._shards_before.popitem()
        return True

    def will_change(self, key: K) -> None:
        place = _shard_of(key)
        if place < self._next_shard:
            return
        before = self._shards_before.setdefault(place, {})
        if key not in before:
            value = self._source._first.get(key)
            if value is None:
                before[key] = self._source.get(key)
            else:
                self._first_before[key] = value
                before[key] = None

    def has_any_changed(self) -> bool:
        return len(self._shards_before) > 0

    def has_changed(self, key: K) -> bool:
        before = self._shards_before.get(_shard_of(key)) if self._shards_before else None
        return before is not None and key in before

    def get(self, key: K) -> V | None:
        if not self.has_changed(key):
            return self._source.get(key)
        value = self._shards_before[_shard_of(key)][key]
        return self._first_before.get(key) if value is None else value

    def take_shard(self) -> dict[K, V] | None:
        """A copy of each shard in turn, and never the first dict. It leaves `get` unusable."""
        place = self._next_shard
        if place == _SHARDS:
            return None
        self._next_shard += 1
        live = self._source._shards
        shard = {} if live is None else live[place].copy()
        for key, value in self._shards_before.pop(place, {}).items():
            if value is None:
                shard.pop(key, None)
            else:
                shard[key] = value
        return shard


def _shard_of(key: object) -> i64:
    hashed: i64 = hash(key)
    return _SHARD_OF_SLOT[hashed % _SLOTS]


def _compacted(entries: dict[K, V]) -> dict[K, V]:
    """Compacting only saves memory, so a removal must not fail for the lack of it."""
    try:
        return entries.copy()
    except MemoryError:
        return entries

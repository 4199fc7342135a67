"""Keeps the cycle collector's pauses short in a standalone server.

Data forms no cycles, yet a full collection walks all of it, element by element. So the survivors of
a long collection are frozen, and the next one walks only what is newer. Python starts a collection
only after many new containers, by which time one list may have millions of elements, so a server
that is being used also collects ten times a second.

The little that is frozen and later becomes cyclic garbage is collected once most of the data has
gone, when walking everything is cheap again.
"""

import gc
from time import perf_counter

from respstore.core.hooks import Service
from respstore.core.instance import Instance
from respstore.keyspace.partition import Partition
from respstore.services.persistence.snapshot_gate import running_snapshots

# A full collection comes after about 80,000 new containers.
_THRESHOLDS = (10_000, 3, 1)
_LONG_SECONDS = 0.001
_SECONDS_BETWEEN_COLLECTIONS = 0.09
# Taking a large value's parts makes references about as fast as a collection can walk them.
_SECONDS_BETWEEN_COLLECTIONS_IN_SNAPSHOT = 0.01
_MOST_IDLE_TICKS = 3
_SECONDS_BETWEEN_THAWS = 60
_FEW_ROWS = 20_000
_FEW_STORES = 2000
_FEW_BYTES = 8 << 20


class Collector(Service):
    """Made once the data is loaded. Until then the collector is off."""

    def __init__(self, instance: Instance) -> None:
        super().__init__(instance)
        self._started = 0.0
        self._ticks = 0
        self._activity_seen = 0
        self._checked = 0.0
        self._snapshot_seconds = 0.0
        self._has_frozen = False
        self._next_thaw = 0.0
        gc.freeze()
        gc.set_threshold(*_THRESHOLDS)
        gc.callbacks.append(self._on_collection)
        gc.enable()

    def tick(self) -> bool:
        now = perf_counter()
        if self._has_frozen and now > self._next_thaw:
            self._next_thaw = now + _SECONDS_BETWEEN_THAWS
            if self._has_little_data():
                self._has_frozen = False
                gc.unfreeze()
        self._ticks += 1
        is_in_snapshot = bool(running_snapshots(self.instance.keyspace))
        rest = (
            _SECONDS_BETWEEN_COLLECTIONS_IN_SNAPSHOT
            if is_in_snapshot
            else _SECONDS_BETWEEN_COLLECTIONS
        )
        if now - self._checked > rest:
            # Background jobs show as extra ticks, and a primary's stream as changes.
            activity = self.instance.stats.reads + self.instance.keyspace.stats.changes
            if is_in_snapshot or activity != self._activity_seen or self._ticks > _MOST_IDLE_TICKS:
                gc.collect()
            self._checked, self._activity_seen, self._ticks = now, activity, 0
        return False

    def snapshot_worked(self, seconds: float) -> None:
        """Between two ticks, a snapshot has time to list millions of elements."""
        self._snapshot_seconds += seconds
        if self._snapshot_seconds > _SECONDS_BETWEEN_COLLECTIONS_IN_SNAPSHOT:
            self._snapshot_seconds = 0.0
            gc.collect()

    def _has_little_data(self) -> bool:
        keyspace = self.instance.keyspace
        if len(keyspace.named) > _FEW_STORES:
            return False
        rows = sum(db.data.rows for db in keyspace.partitions())
        if rows > _FEW_ROWS or not keyspace.garbage.is_empty():
            return False
        return sum(map(_collections_bytes, keyspace.partitions())) < _FEW_BYTES

    def _on_collection(self, phase: str, details: dict[str, int]) -> None:
        if details["generation"] < 2:
            return
        now = perf_counter()
        if phase == "start":
            self._started = now
        elif now - self._started > _LONG_SECONDS:
            gc.freeze()
            if not self._has_frozen:
                self._has_frozen = True
                self._next_thaw = now + _SECONDS_BETWEEN_THAWS


def _collections_bytes(db: Partition) -> int:
    values = (db.data.collection_at(row) for row in range(db.data.rows))
    return sum(value.memory_bytes() for value in values if value is not None)

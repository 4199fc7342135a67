"""Keeps the cycle collector's pauses short in a standalone server.

Data forms no cycles, yet a full collection walks all of it. So the survivors of a long collection
are frozen, and the next one walks only what is newer. The little among them that later becomes
cyclic garbage is collected once most of the keys have gone, when walking everything is cheap again.
"""

import gc
from time import perf_counter

from respstore.session.hooks import Service
from respstore.session.instance import Instance

# A full collection comes after about 80,000 new containers.
_THRESHOLDS = (10_000, 3, 1)
_LONG_SECONDS = 0.003
_MANY_KEYS = 50_000
_FEW_KEYS = 5000


class Collector(Service):
    """Made once the data is loaded. Until then the collector is off."""

    def __init__(self, instance: Instance) -> None:
        super().__init__(instance)
        self._started = 0.0
        self._frozen_keys = 0
        gc.freeze()
        gc.set_threshold(*_THRESHOLDS)
        gc.callbacks.append(self._on_collection)
        gc.enable()

    def tick(self) -> bool:
        keys = self.instance.keyspace.key_count()
        if keys > max(_MANY_KEYS, 2 * self._frozen_keys):
            # Strings set off no collection, but the next one would walk their table.
            self._frozen_keys = keys
            gc.freeze()
        elif keys < _FEW_KEYS and self._frozen_keys:
            self._frozen_keys = 0
            gc.unfreeze()
        return False

    def _on_collection(self, phase: str, details: dict[str, int]) -> None:
        if phase == "start":
            self._started = perf_counter()
        elif details["generation"] == 2 and perf_counter() - self._started > _LONG_SECONDS:
            gc.freeze()

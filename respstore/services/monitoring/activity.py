"""Figures that INFO needs and that must be kept as time passes."""

import os
from collections import deque
from typing import Final, final

from respstore.base import process
from respstore.core.hooks import Service
from respstore.core.instance import Instance
from respstore.services.replication.state import Replication

_SAMPLES: Final = 16
_SAMPLE_SECONDS: Final = 0.1


@final
class Activity(Service):
    def __init__(self, instance: Instance) -> None:
        super().__init__(instance)
        self.run_id = os.urandom(20).hex().encode()
        self._resident_bytes: int | None = None
        # Stopwatch time, and what `_totals` gave then.
        self._samples: deque[tuple[float, list[int]]] = deque(maxlen=_SAMPLES)

    def resident_bytes(self) -> int:
        """Read once a tick at most, as in Redis."""
        if self._resident_bytes is None:
            self._resident_bytes = process.resident_bytes()
        return self._resident_bytes

    def tick(self) -> bool:
        self._resident_bytes = None
        now = self.instance.clock.stopwatch()
        if not self._samples or abs(now - self._samples[-1][0]) >= _SAMPLE_SECONDS:
            self._samples.append((now, self._totals()))
        return False

    def reset_stats(self) -> None:
        self._samples.clear()
        self.instance.keyspace.garbage.freed_objects = 0

    def commands(self) -> int:
        total = 0
        for stats in self.instance.command_stats.values():
            total += stats.calls
        return total

    def _totals(self) -> list[int]:
        stats = self.instance.stats
        replicated = self.instance.service(Replication).counters
        return [
            self.commands(),
            stats.input_bytes,
            stats.output_bytes,
            replicated["total_net_repl_input_bytes"],
            replicated["total_net_repl_output_bytes"],
        ]

    def rates(self) -> list[float]:
        """Commands, bytes in, bytes out, and bytes of replication in and out, each a second."""
        if len(self._samples) < 2:
            return [0.0] * 5
        first, last = self._samples[0], self._samples[-1]
        seconds = max(last[0] - first[0], _SAMPLE_SECONDS)
        return [(total - first[1][index]) / seconds for index, total in enumerate(last[1])]

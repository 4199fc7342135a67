"""Figures that INFO needs and that must be kept as time passes."""

import os
from collections import deque
from typing import Final, final

from respstore.base import process
from respstore.core.hooks import Service
from respstore.core.instance import Instance

_SAMPLES: Final = 16
_SAMPLE_SECONDS: Final = 0.1


@final
class Activity(Service):
    def __init__(self, instance: Instance) -> None:
        super().__init__(instance)
        self.run_id = os.urandom(20).hex().encode()
        self._resident_bytes: int | None = None
        # Stopwatch time, then the commands, input bytes and output bytes so far.
        self._samples: deque[tuple[float, int, int, int]] = deque(maxlen=_SAMPLES)

    def resident_bytes(self) -> int:
        """Read once a tick at most, as in Redis."""
        if self._resident_bytes is None:
            self._resident_bytes = process.resident_bytes()
        return self._resident_bytes

    def tick(self) -> bool:
        self._resident_bytes = None
        now = self.instance.clock.stopwatch()
        if not self._samples or abs(now - self._samples[-1][0]) >= _SAMPLE_SECONDS:
            stats = self.instance.stats
            self._samples.append((now, self.commands(), stats.input_bytes, stats.output_bytes))
        return False

    def reset_stats(self) -> None:
        self._samples.clear()
        self.instance.keyspace.garbage.freed_objects = 0

    def commands(self) -> int:
        total = 0
        for stats in self.instance.command_stats.values():
            total += stats.calls
        return total

    def rates(self) -> tuple[float, float, float]:
        """Commands, input bytes and output bytes a second."""
        if len(self._samples) < 2:
            return 0.0, 0.0, 0.0
        first, last = self._samples[0], self._samples[-1]
        seconds = max(last[0] - first[0], _SAMPLE_SECONDS)
        return (
            (last[1] - first[1]) / seconds,
            (last[2] - first[2]) / seconds,
            (last[3] - first[3]) / seconds,
        )

"""The only source of time. Tests move it; everything else reads it."""

import sys
import time
from collections.abc import Callable
from typing import Final, final

from librt.time import time as system_time

# The clock stays before the year 10000, which is as far as clients' dates go.
LATEST_WALL_MS: Final = 253_402_300_799_000


@final
class Clock:
    """System time plus an offset, or a standstill.

    Wall time serves TTLs, which must mean the same after a restart. Monotonic time serves timeouts
    and leases. Both are read in ways that freezegun and time-machine do not replace.
    """

    def __init__(self) -> None:
        self._wall_offset_ms = 0
        self._monotonic_offset_ms = 0
        self._frozen_wall_us = 0
        self._frozen_monotonic_ms = 0
        self.frozen = False
        # The last reading of the clock that this one follows, or -1, and the stopwatch before it.
        self._followed_us = -1
        self._followed_at = 0.0
        self._is_simulated = False

    def stopwatch(self) -> float:
        """Seconds on a clock that tests cannot move, for measuring how long work takes."""
        return self.wall_us_at(0.0) / 1e6 if self._is_simulated else system_time()

    def simulate(self, wall_ms: int) -> None:
        """Stand still at this time, stopwatch and all, so that only `advance` lets time pass."""
        self.frozen = self._is_simulated = True
        self._frozen_wall_us = wall_ms * 1000
        self._frozen_monotonic_ms = self._wall_offset_ms = self._monotonic_offset_ms = 0

    def wall_us(self) -> int:
        return self.wall_us_at(system_time())

    def wall_us_at(self, stopwatch: float) -> int:
        """The wall time when the stopwatch read this, which saves a second reading."""
        base_us = self._frozen_wall_us if self.frozen else self._running_us(stopwatch)
        return base_us + self._wall_offset_ms * 1000

    def monotonic_ms(self) -> int:
        base_ms = self._frozen_monotonic_ms if self.frozen else self._system_monotonic_ms()
        return base_ms + self._monotonic_offset_ms

    def advance(self, duration_ms: int) -> None:
        self._wall_offset_ms += duration_ms
        self._monotonic_offset_ms += duration_ms

    def set(self, wall_ms: int) -> None:
        """Go to a wall time. Going forward lets that much time pass; going back lets none."""
        jump_ms = wall_ms - self.wall_us() // 1000
        self._wall_offset_ms += jump_ms
        self._monotonic_offset_ms += max(jump_ms, 0)

    def freeze(self) -> None:
        if not self.frozen:
            self._frozen_wall_us = self._running_us(system_time()) // 1000 * 1000
            self._frozen_monotonic_ms = self._system_monotonic_ms()
            self.frozen = True

    def resume(self) -> None:
        """Run on from the frozen time."""
        if self.frozen:
            running_ms = self._running_us(system_time()) // 1000
            self._wall_offset_ms += self._frozen_wall_us // 1000 - running_ms
            self._monotonic_offset_ms += self._frozen_monotonic_ms - self._system_monotonic_ms()
            self.frozen = False

    def reset(self) -> None:
        """Return to the system's wall time. Monotonic time never goes back."""
        self.resume()
        self._wall_offset_ms = 0
        self._followed_us = -1

    def follow(self, read_seconds: Callable[[], float]) -> bool:
        """Take the wall time from another clock, and keep it until the next call.

        Monotonic time runs on by itself, so that timeouts end even if the other clock stands still.
        It also takes that clock's jumps forward, and the result says whether there was one.
        """
        before = system_time()
        seconds = read_seconds()
        if not 0 <= seconds <= LATEST_WALL_MS / 1000:
            return False
        now_us = int(seconds * 1e6 + 0.5)
        # Measured from before the last reading to after this one, a slow thread is no jump.
        jump_us = now_us - self._followed_us - int((system_time() - self._followed_at) * 1e6)
        has_jumped = jump_us > 100 and self._followed_us >= 0 and not self.frozen
        if has_jumped:
            self._monotonic_offset_ms += jump_us // 1000 + 1
        self._followed_us = now_us
        self._followed_at = before
        return has_jumped

    def _running_us(self, stopwatch: float) -> int:
        return int(stopwatch * 1e6) if self._followed_us < 0 else self._followed_us

    def _system_monotonic_ms(self) -> int:
        if sys.platform == "win32":
            return time.monotonic_ns() // 1_000_000
        else:
            return time.clock_gettime_ns(time.CLOCK_MONOTONIC) // 1_000_000

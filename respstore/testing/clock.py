"""`Server.clock`."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime, timedelta

from respstore.base.clock import Clock
from respstore.engine import Engine
from respstore.server.controls import advance_clock, set_clock
from respstore.testing.embedded import Embedded


def to_ms(duration: float | timedelta) -> int:
    return round((duration.total_seconds() if isinstance(duration, timedelta) else duration) * 1000)


class ServerClock:
    """The server's time, to the millisecond. It starts as the system's, and runs until frozen."""

    def __init__(self) -> None:
        self.source = Clock()
        # The nodes of a cluster or a Sentinel group all have the same clock.
        self.servers: list[Embedded] = []

    def now(self) -> datetime:
        """The time in UTC."""
        return datetime.fromtimestamp(self.time(), UTC)

    def time(self) -> float:
        """Seconds since 1970, as `time.time` gives them."""
        return self.source.wall_us() / 1e6

    def advance(self, duration: float | timedelta) -> None:
        """Let seconds pass. On return, all that fell due has happened."""
        with self._engines() as engines:
            advance_clock(self.source, engines, to_ms(duration))

    def set(self, moment: float | datetime) -> None:
        """Go to a datetime or a Unix time. Forward is as `advance`; back undoes nothing."""
        seconds = moment.timestamp() if isinstance(moment, datetime) else moment
        with self._engines() as engines:
            set_clock(self.source, engines, to_ms(seconds))

    def freeze(self) -> None:
        """From now on, time passes only by `advance` and `set`."""
        with self._engines():
            self.source.freeze()

    def resume(self) -> None:
        """Let time run on from where it stands."""
        with self._engines():
            self.source.resume()

    @contextmanager
    def _engines(self) -> Iterator[list[Engine]]:
        """Those of the running servers, to this thread alone. If none runs, borrowing says so."""
        running = [each for each in self.servers if each.is_running()] or self.servers
        with ExitStack() as stack:
            yield [stack.enter_context(each.borrowed()).engine for each in running]

"""Remembers slow commands: each one for SLOWLOG, and each second's slowest for LATENCY."""

from collections import deque
from typing import Final, final

from respstore.config.directive import SLOW_LOG
from respstore.core.hooks import Service
from respstore.core.instance import NEVER_SLOW, Instance
from respstore.core.session import Session
from respstore.core.spec.command import Command
from respstore.core.spec.flags import FAST, SKIP_SLOWLOG
from respstore.services.monitoring.command_log import CommandLog

_SPIKES_KEPT: Final = 160


@final
class Spikes:
    """The history of one kind of event."""

    def __init__(self) -> None:
        # Unix seconds and milliseconds taken, oldest first.
        self.samples: deque[tuple[int, int]] = deque(maxlen=_SPIKES_KEPT)
        self.worst_ms = 0

    def add(self, second: int, duration_ms: int) -> None:
        self.worst_ms = max(self.worst_ms, duration_ms)
        if self.samples and self.samples[-1][0] == second:
            duration_ms = max(duration_ms, self.samples.pop()[1])
        self.samples.append((second, duration_ms))


@final
class SlowCommands(Service):
    def __init__(self, instance: Instance) -> None:
        super().__init__(instance)
        self.follows = SLOW_LOG
        self.info_sections = ("stats",)
        self.log = CommandLog()
        self.spikes: dict[bytes, Spikes] = {}
        self._logged = 0
        self._logged_us = 0
        self._longest_us = 0
        self._log_from_us = NEVER_SLOW
        self._spike_from_us = NEVER_SLOW

    def configure(self) -> None:
        config = self.instance.config
        is_logging = config.slowlog_log_slower_than >= 0
        self._log_from_us = config.slowlog_log_slower_than if is_logging else NEVER_SLOW
        self._spike_from_us = config.latency_monitor_threshold * 1000 or NEVER_SLOW
        self.instance.slow_threshold_us = min(self._log_from_us, self._spike_from_us, NEVER_SLOW)

    def slow_command(
        self, session: Session, command: Command, args: list[bytes], duration_us: int
    ) -> None:
        second = self.instance.keyspace.now_ms // 1000
        if duration_us >= self._spike_from_us:
            event = b"fast-command" if command.flags & FAST else b"command"
            self.spikes.setdefault(event, Spikes()).add(second, duration_us // 1000)
        if duration_us >= self._log_from_us and not command.flags & SKIP_SLOWLOG:
            self.log.add(session, command, args, duration_us, self.instance.config.slowlog_max_len)
            self._logged += 1
            self._logged_us += duration_us
            self._longest_us = max(self._longest_us, duration_us)

    def reset_stats(self) -> None:
        self._logged = self._logged_us = self._longest_us = 0

    def info(self, section: str) -> dict[str, object]:
        return {
            "slowlog_commands_count": self._logged,
            "slowlog_commands_time_ms_max": self._longest_us / 1000,
            "slowlog_commands_time_ms_sum": self._logged_us / 1000,
        }

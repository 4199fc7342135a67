"""The server's log, in Redis's format."""

import os
import sys
import time
from contextlib import suppress

from respstore.config import Config, ConfigError

_RANKS = {"debug": 0, "verbose": 1, "notice": 2, "warning": 3, "nothing": 4}
_MARKS = ".-*#"
# What a client sent must not pass for a line of the log, or drive a terminal.
_ESCAPES = {code: f"\\x{code:02x}" for code in (*range(32), 127)} | {10: "\n    "}


class Log:
    def __init__(self, config: Config) -> None:
        """May raise ConfigError."""
        if config.syslog_enabled and sys.platform == "win32":
            raise ConfigError("syslog-enabled is not supported on Windows")
        self._config = config
        self._path = config.logfile and os.path.abspath(os.path.join(config.dir, config.logfile))
        if self._path:
            try:
                self._append("")
            except OSError as error:
                raise ConfigError(
                    f"Can't open the log file {self._path}: {error.strerror}"
                ) from None

    def write(self, level: str, message: str) -> None:
        rank = _RANKS[level]
        if rank >= _RANKS[self._config.loglevel]:
            # A full disk or a closed pipe must not stop the server.
            with suppress(OSError):
                self.emit(rank, message.rstrip("\n").translate(_ESCAPES))

    def emit(self, rank: int, message: str) -> None:
        """The rank runs from 0 for debug to 3 for a warning."""
        now = time.time()
        stamp = (
            f"{time.strftime('%d %b %Y %H:%M:%S', time.localtime(now))}.{int(now % 1 * 1000):03}"
        )
        role = "M" if self._config.replicaof is None else "S"
        # First, because it must still hear of a disk too full for the log file.
        if self._config.syslog_enabled:
            self._send_to_syslog(rank, message)
        self._append(f"{os.getpid()}:{role} {stamp} {_MARKS[rank]} {message}\n")

    def _append(self, text: str) -> None:
        data = text.encode(errors="backslashreplace")
        if self._path:
            # Opened each time, so that the file can be rotated with no signal.
            with open(self._path, "ab") as file:
                file.write(data)
        elif sys.stdout is not None:
            os.write(sys.stdout.fileno(), data)

    def _send_to_syslog(self, rank: int, message: str) -> None:
        import syslog

        facility = getattr(syslog, f"LOG_{self._config.syslog_facility.upper()}")
        priorities = (syslog.LOG_DEBUG, syslog.LOG_INFO, syslog.LOG_NOTICE, syslog.LOG_WARNING)
        syslog.openlog(self._config.syslog_ident, syslog.LOG_PID, facility)
        syslog.syslog(priorities[rank], message.encode(errors="backslashreplace").decode())

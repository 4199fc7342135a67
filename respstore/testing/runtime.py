"""The runtime as it differs inside a test's process."""

import logging
from concurrent.futures import Future
from typing import Protocol

from respstore.base.clock import Clock
from respstore.config import Config
from respstore.server.process.log import Log
from respstore.server.runtime import Runtime
from respstore.services.access.control import AccessControl
from respstore.services.cluster.peers import Peers
from respstore.services.persistence.saving import Saving
from respstore.testing.loop import SharedLoop
from respstore.testing.signals import SIGNALS


class Endable(Protocol):
    """What a server needs of a `Channel` to it."""

    ended: bool


class _HostLog(Log):
    """Without a `logfile`, lines go to the `respstore` logger."""

    def emit(self, rank: int, message: str) -> None:
        if self._config.logfile:
            super().emit(rank, message)
            return
        if self._config.syslog_enabled:
            self._send_to_syslog(rank, message)
        level = logging.WARNING if rank == 3 else logging.DEBUG
        logging.getLogger("respstore").log(level, "%s", message)


class _NothingToSave(Saving):
    """Code that asks for a save carries on as if it had been made. Only LASTSAVE changes."""

    def save(self) -> None:
        self.last_save_seconds = self.instance.keyspace.now_ms // 1000
        self.saved_changes = self.instance.keyspace.stats.changes

    def save_in_background(self, may_wait: bool, must_wait: bool) -> bool:
        self.save()
        return True

    def compact(self, must_wait: bool) -> bool:
        return True


class EmbeddedRuntime(Runtime):
    """With no disk it needs no task: `open` and `start` it, and it closes once it is shut down."""

    loop: SharedLoop

    def __init__(self, config: Config, clock: Clock, loop: SharedLoop) -> None:
        super().__init__(config, clock, loop, _HostLog(config))
        self.listeners.may_be_none = True
        self.channels: set[Endable] = set()
        # While this holds a reason, in-process clients fail with it but stay connected.
        self.outage = ""
        self.closed: Future[None] = Future()
        # What a signal's handler raised during a long script, for the script's caller to raise.
        self.interruption: BaseException | None = None

    def stand_in(self, checks_later_auth: bool) -> None:
        """Serve code that takes this for its real server, and so may name other real ones."""
        access = self.instance.service(AccessControl)
        access.ignores_unknown_logins = True
        access.checks_later_auth = checks_later_auth
        self.instance.provide(Peers, Peers(self.instance))
        if self._disk is None:
            self.instance.provide(Saving, _NothingToSave(self.instance))

    def notify_of_keys(self, events: str) -> None:
        """Set `notify-keyspace-events`."""
        if self.config.notify_keyspace_events != events:
            self.config.notify_keyspace_events = events
            self.instance.configure(["notify-keyspace-events"])

    def shut_down(self, save: bool | None, now: bool, force: bool) -> None:
        super().shut_down(save, now, force)
        if self.stopping and self._disk is None:
            self.loop.call_soon(self.close)

    def close(self) -> None:
        try:
            super().close()
        finally:
            if not self.closed.done():
                self.closed.set_result(None)

    def serve_while_busy(self) -> None:
        # A script may never end, so a timeout or Ctrl-C cannot be made to wait for it.
        try:
            SIGNALS.deliver()
        except BaseException as interruption:
            self.interruption = interruption
            self._scripting.abandon()
        super().serve_while_busy()

    def after_time_jump(self) -> None:
        if self._started and not self.stopping:
            self.engine.catch_up()

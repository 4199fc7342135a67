"""Passes the server of a discarded `FakeServer` on to a new one.

Suites make a `FakeServer` for each test, and emptying a server takes a fraction of the time that
starting and collecting one does. No test may be able to tell, so a server is passed on only if it
has done nothing but hold a little data for clients that have all left.
"""

from collections import deque
from collections.abc import Mapping
from functools import cache
from typing import ClassVar

from respstore.core.spec.command import Command
from respstore.core.spec.flags import ADMIN, FAST, GREETING, READ, WRITE
from respstore.services.access.control import AccessControl
from respstore.services.monitoring.slow_commands import SlowCommands
from respstore.services.persistence.saving import Saving
from respstore.services.scripting.scripts import Scripting
from respstore.testing.backlog import python_time
from respstore.testing.runtime import EmbeddedRuntime
from respstore.testing.server import StandIn

# Enough for a test that has a few servers.
_MOST_SPARES = 4
# A spare keeps its data until it is taken. This is also too little for COMMANDLOG to have noted.
_MOST_TRAFFIC_BYTES = 512 * 1024
# Commands of these groups leave something behind that is not in a key, such as a search dictionary.
_LASTING_GROUPS = ("objectstore", "search", "testing")
_PASSING_GROUPS = ("pubsub", "scripting", "transactions")


class Loan:
    """A `FakeServer`'s hold on its server, which is a spare once nothing refers to the loan."""

    # Each with the settings that it was started with.
    _spares: ClassVar[deque[tuple[StandIn, Mapping[str, object]]]] = deque(maxlen=_MOST_SPARES)

    def __init__(self, settings: Mapping[str, object]) -> None:
        """The caller keeps other threads out of this."""
        # False once the test may have a reference of its own to the server.
        self.may_pass_on = False
        self._settings = settings
        self.server = self._take_spare() or _new_server(settings)
        self.may_pass_on = settings.keys() <= {"answer_as"}

    def __del__(self) -> None:
        if not self.may_pass_on:
            return
        embedded = self.server._embedded
        # A server is abandoned by now if the loan is part of a cycle of garbage. That can come back
        # to life: asyncio, for one, goes on to run the `finally` of an async generator in it.
        if embedded.is_running() and not embedded.is_abandoned:
            stats = embedded.runtime_for_client().instance.stats
            if stats.input_bytes + stats.output_bytes < _MOST_TRAFFIC_BYTES:
                self._spares.append((self.server, self._settings))

    def _take_spare(self) -> StandIn | None:
        while self._spares:
            server, settings = self._spares.pop()
            if settings == self._settings and _passes_for_new(server):
                return server
        return None


def _passes_for_new(server: StandIn) -> bool:
    """Empty it, if that leaves no trace of what it has done."""
    is_renewed = False

    def renew_if_unmarked(runtime: EmbeddedRuntime) -> None:
        nonlocal is_renewed
        runtime.loop.backlog.run_deferred()
        if _is_unmarked(runtime):
            _renew(runtime)
            is_renewed = True

    runtime = server._embedded.runtime_for_client()
    runtime.loop.turns.run(renew_if_unmarked, runtime, 0)
    if is_renewed:
        server.commands.clear()
        server._embedded.tape.last_number = 0
    return is_renewed


def _new_server(settings: Mapping[str, object]) -> StandIn:
    server = StandIn(seed=None, follow_time=True, **settings)
    server._embedded.is_shared_with_forks = False
    server.check_later_auth()
    return server


def _is_unmarked(runtime: EmbeddedRuntime) -> bool:
    """Whether `_renew` would leave no trace of what it has done."""
    instance = runtime.instance
    return (
        not (instance.sessions or instance.internal_errors or runtime.outage)
        and not instance.service(SlowCommands).log.entries
        and not instance.service(AccessControl).log.counts_by_reason
        and all(map(_leaves_only_data, instance.command_stats))
    )


@cache
def _leaves_only_data(command: Command) -> bool:
    if command.flags & ADMIN or command.group in _LASTING_GROUPS:
        return False
    # The last two kinds take in PING, SELECT and the handshake, and leave out CLIENT TRACKING.
    is_ordinary = bool(command.flags & (READ | WRITE | FAST | GREETING))
    return is_ordinary or bool(command.subcommands) or command.group in _PASSING_GROUPS


def _renew(runtime: EmbeddedRuntime) -> None:
    """A full reset would also undo what cannot have been done, and take four times as long."""
    instance = runtime.instance
    instance.clock.follow(python_time())
    runtime.engine.begin()
    for db in instance.keyspace.partitions():
        db.clear()
    scripting = instance.service(Scripting)
    scripting.scripts.flush()
    scripting.libraries.flush()
    runtime.notify_of_keys("")
    runtime.engine.finish()
    instance.pass_for_new()
    saving = instance.service(Saving)
    saving.last_save_seconds = instance.started_ms // 1000
    saving.saved_changes = instance.keyspace.stats.changes

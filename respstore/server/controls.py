"""Moving time, emptying the server and taking it down: for TEST.* and for `respstore.Server`."""

import asyncio
from collections.abc import Callable
from functools import partial

from respstore.base.clock import LATEST_WALL_MS, Clock
from respstore.base.errors import ReplyError
from respstore.config import ConfigError
from respstore.core.session import Session
from respstore.engine import Engine
from respstore.keyspace.waiters import FOREVER, Result, Wait
from respstore.resp.replies import OK, Reply
from respstore.server.net.clients import Clients
from respstore.server.net.listeners import Listeners
from respstore.server.side_servers import SideServers
from respstore.services.faults.controls import Controls
from respstore.services.faults.faults import FaultGate
from respstore.services.persistence.saving import Saving
from respstore.services.persistence.snapshots import forget_everything, keeping_slots
from respstore.services.scripting.scripts import Scripting


class ServerControls(Controls):
    """The methods without a session are for use between commands."""

    def __init__(
        self,
        engine: Engine,
        loop: asyncio.AbstractEventLoop,
        listeners: Listeners,
        clients: Clients,
        side_servers: SideServers,
    ) -> None:
        super().__init__(engine.instance)
        self.is_down = False
        # Whether the server loaded files that no test server made.
        self.has_real_data = False
        self._engine = engine
        self._loop = loop
        self._listeners = listeners
        self._clients = clients
        self._side_servers = side_servers
        self._first_config = engine.instance.config
        self._recovery: asyncio.Handle | None = None
        engine.instance.provide(Controls, self)

    def remember_settings(self) -> None:
        """`reset` will return to the settings as they are now."""
        self._first_config = self.instance.config.copy()

    def close(self) -> None:
        self.is_down = False
        if self._recovery is not None:
            self._recovery.cancel()

    # Time

    def advance(self, duration_ms: int) -> None:
        advance_clock(self.instance.clock, [self._engine], duration_ms)

    def set_time(self, wall_ms: int) -> None:
        set_clock(self.instance.clock, [self._engine], wall_ms)

    # State

    def reset(self) -> None:
        """Undo what tests do to data, stores, scripts, settings, the clock and faults."""
        self.refuse_real_data()
        instance = self.instance
        instance.clock.reset()
        self._engine.begin()
        instance.service(FaultGate).clear()
        with keeping_slots(instance):
            forget_everything(instance)
            instance.service(Saving).data_replaced()
        instance.service(Scripting).scripts.flush()
        # The role changes only by REPLICAOF, which also moves the link.
        kept: dict[str, object] = {"replicaof": instance.config.replicaof}
        # An embedded server gets its ports only once someone asks for them.
        kept["port"] = self._first_config.port or instance.config.port
        kept["http_port"] = self._first_config.http_port or instance.config.http_port
        instance.config.__dict__ = vars(self._first_config.copy())
        vars(instance.config).update(kept)
        instance.configure()
        instance.reset_stats()
        self._engine.finish()
        self._engine.start()

    def refuse_real_data(self) -> None:
        if self.has_real_data:
            raise ConfigError("this would destroy data in `dir` that no test server made")

    def go_down(self) -> None:
        """Drop every connection and refuse new ones. The data stays."""
        self.close()
        self.is_down = True
        self._listeners.close()
        self._engine.begin()
        self._clients.drop_all()
        self._engine.finish()

    def come_up(self) -> None:
        if self.is_down:
            self._listeners.open()
            self.close()

    # For commands

    def advance_for(self, session: Session, duration_ms: int) -> Result:
        return self._after_command(session, partial(self.advance, duration_ms))

    def set_time_for(self, session: Session, wall_ms: int) -> Result:
        return self._after_command(session, partial(self.set_time, wall_ms))

    def reset_for(self, session: Session) -> Result:
        return self._after_command(session, self.reset)

    def new_server_for(self, session: Session) -> Result:
        url = self._side_servers.start_for(session, self._first_config)
        return url.encode()

    def go_down_for(self, session: Session, duration_ms: int) -> Result:
        def go_down() -> None:
            if self._listeners.is_open:
                self.go_down()
                # In real time: nobody could reach the server to move its clock.
                self._recovery = self._loop.call_later(duration_ms / 1000, self.come_up)

        self._loop.call_soon(go_down)
        return OK

    def _after_command(self, session: Session, action: Callable[[], None]) -> Wait:
        wait = Wait("test", [], FOREVER, OK)

        def act() -> None:
            reply: Reply = OK
            try:
                action()
            except (ValueError, ConfigError) as error:
                reply = ReplyError(f"ERR {error}")
            if session.waiter is not None and session.waiter.wait is wait:
                self._engine.begin()
                self.instance.caller.unblock(session, reply)
                self._engine.finish()

        self._loop.call_soon(act)
        return wait


def advance_clock(clock: Clock, engines: list[Engine], duration_ms: int) -> None:
    """Let time pass for the engines that share a clock.

    It stops at each timeout and lease on the way, so that they end in their true order.
    """
    if duration_ms < 0:
        raise ValueError("time cannot advance by a negative amount: set the clock instead")
    _check_time(clock.wall_us() // 1000 + duration_ms)
    while True:
        due_ms = min(
            min(each.keyspace.waiters.timeouts.next_ms, each.keyspace.locks.leases.next_ms)
            for each in engines
        )
        step_ms = min(max(due_ms - clock.monotonic_ms(), 0), duration_ms)
        clock.advance(step_ms)
        for engine in engines:
            engine.catch_up()
        duration_ms -= step_ms
        if not duration_ms:
            return


def set_clock(clock: Clock, engines: list[Engine], wall_ms: int) -> None:
    _check_time(wall_ms)
    advance_clock(clock, engines, max(wall_ms - clock.wall_us() // 1000, 0))
    clock.set(wall_ms)


def _check_time(wall_ms: int) -> None:
    if not 0 <= wall_ms <= LATEST_WALL_MS:
        raise ValueError("the time must lie between the years 1970 and 9999")

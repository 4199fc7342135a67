"""An engine on an event loop, from its first socket to its last.

Whatever runs on `loop` (callbacks, timers, protocols, tasks) may use the engine, between
`engine.begin()` and `engine.finish()`, and whatever the engine calls may use `loop` and its
transports. Other threads and signal handlers come in through `submit`. This holds for an embedded
server too, whose loop shares a lock with its in-process clients.
"""

import asyncio
import selectors
from collections import deque
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import partial

from respstore.base.clock import Clock
from respstore.base.errors import SHUTDOWN_FAILED, ReplyError
from respstore.config import Config
from respstore.core.host import Host
from respstore.engine import Engine
from respstore.server.controls import ServerControls
from respstore.server.disk import Disk, DiskError
from respstore.server.disposable import mark_folder, real_data
from respstore.server.net.clients import Clients
from respstore.server.net.listeners import Listeners
from respstore.server.net.peers import SocketPeers
from respstore.server.net.sockets import console_url
from respstore.server.process.log import Log
from respstore.server.side_servers import SideServers
from respstore.services.replication.state import Links, Replication
from respstore.services.scripting.scripts import Scripting

_Selector = getattr(selectors, "PollSelector", selectors.SelectSelector)


class Runtime(Host):
    """Call `open`, then await `run`. Either may raise ConfigError or DiskError."""

    def __init__(
        self, config: Config, clock: Clock, loop: asyncio.AbstractEventLoop, log: Log
    ) -> None:
        self.config = config
        self.loop = loop
        self.stopping = False
        self._started = False
        self._log = log
        self._errands: deque[Callable[[], object]] = deque()
        self._timer: asyncio.Handle | None = None
        self._tick_due = 0.0
        self._stopped = loop.create_future()
        self._closers = ExitStack()
        self._disk: Disk | None = None
        self.engine = Engine(config, clock, self)
        self.instance = self.engine.instance
        self.clients = Clients(self.engine, loop)
        self.listeners = Listeners(self.instance, loop, self.clients)
        side_servers = SideServers(self.instance, lambda each: Runtime(each, Clock(), loop, log))
        self.controls = ServerControls(
            self.engine, loop, self.listeners, self.clients, side_servers
        )
        self._scripting = self.instance.service(Scripting)
        self._replication = self.instance.service(Replication)

    # Starting and stopping

    def open(self, with_disk: bool = True, any_port: bool = False) -> None:
        try:
            self._closers.callback(SocketPeers(self.instance).close)
            self._closers.callback(self.listeners.close)
            self._closers.callback(self.controls.close)
            self.listeners.open(any_port)
            if with_disk:
                self._disk = Disk(self.engine, self.loop)
                self._closers.callback(self._disk.close)
                self._disk.open()
                self._mark_folder()
        except BaseException:
            self._closers.close()
            raise

    def _mark_folder(self) -> None:
        is_for_tests = self.config.enable_test_commands
        self.controls.has_real_data = not is_for_tests or bool(real_data(self.config))
        mark_folder(self.config, is_disposable=not self.controls.has_real_data)

    async def run(self, on_ready: Callable[[], object]) -> None:
        """Load the data, `start`, call `on_ready`, serve until shut down, and `close`."""
        try:
            if not self._started:
                self.log("notice", "Server initialized")
                await self._start_unless_stopped()
            if not self.stopping:
                on_ready()
            await self._stopped
        finally:
            self.close()
            await self.clients.wait_closed()

    def start(self) -> None:
        """With no disk there is nothing to wait for, and this may come before `run`."""
        if self.stopping:
            return
        self._started = True
        changes = self.engine.keyspace.stats.changes
        self.engine.start()
        # The config file's stores may have made the data another than the one that was saved.
        is_as_saved = changes == self.engine.keyspace.stats.changes
        position = self._disk.position if self._disk is not None and is_as_saved else None
        self._replication.start(self._make_links, position)
        if self.config.cluster_shard:
            from respstore.server.cluster.membership import Membership

            self._closers.callback(Membership(self.engine, self.loop).close)
        self.controls.remember_settings()
        self.wake_in(0)
        for kind in self.listeners.kinds():
            self.log("notice", f"Ready to accept connections {kind}")
        if self.config.http_port:
            self.log("notice", f"The console and the REST API are at {console_url(self.config)}")

    def close(self) -> None:
        """Free the ports and files, and drop every client. A second call does nothing."""
        self.stopping = True
        if self._timer is not None:
            self._timer.cancel()
        self.engine.send_what_was_put_off()
        self._closers.close()
        self.clients.drop_all()

    async def _start_unless_stopped(self) -> None:
        async def load_and_start() -> None:
            if self._disk is not None:
                await self._disk.load()
            # No turn of the loop may come between: clients would meet a server without its stores.
            self.start()

        loading = self.loop.create_task(load_and_start())
        await asyncio.wait([loading, self._stopped], return_when=asyncio.FIRST_COMPLETED)
        loading.cancel()
        with suppress(asyncio.CancelledError):
            await loading

    def _make_links(self) -> Links:
        from respstore.server.replication import Node

        node = Node(self.engine, self.loop)
        self._closers.callback(node.close)
        return node

    def shut_down(self, save: bool | None, now: bool, force: bool) -> None:
        if self.stopping:
            return
        may_wait = not now and not self.is_running_script()
        if may_wait and self._replication.defer_shutdown(lambda: self.shut_down(save, True, force)):
            return
        try:
            if self._disk is not None:
                self._disk.prepare_shutdown(save)
        except DiskError as error:
            self.log("warning", str(error))
            if not force:
                raise ReplyError(SHUTDOWN_FAILED) from None
        self.stopping = True
        if self.is_running_script():
            self._scripting.abandon()
        # What has been saved is final, so no further request may run, not even one that waits.
        self.listeners.close()
        for session in self.instance.sessions.values():
            session.closing = True
            session.stop_waiting()
        self._stopped.set_result(None)

    def request_shutdown(self, options: str) -> None:
        """As SHUTDOWN with these options would, from any thread. A refusal is in the log."""
        words = options.split()
        save = "save" in words if {"save", "nosave"} & set(words) else None

        def attempt() -> None:
            try:
                self.shut_down(save, "now" in words, "force" in words)
            except ReplyError:
                self.log("warning", "Errors trying to shut down the server, which goes on")

        self.submit(attempt)

    # Other threads

    def submit(self, errand: Callable[[], object]) -> None:
        """Have this called soon, where it may use the engine, even during a long script."""
        self._errands.append(errand)
        self.loop.call_soon_threadsafe(self._run_errands)

    def is_running_script(self) -> bool:
        """Whether a script has run for so long that it lets other clients in."""
        return self._scripting.is_busy()

    def _run_errands(self) -> None:
        while self._errands:
            self._errands.popleft()()

    # Host

    def log(self, level: str, message: str) -> None:
        self._log.write(level, message)

    def halt(self, message: str) -> None:
        if self._disk is not None:
            self._disk.abandon()
        self.clients.drop_all()
        self.log("warning", message)
        self.shut_down(False, True, True)

    def wake_in(self, delay_ms: int) -> None:
        due = self.loop.time() + delay_ms / 1000
        if self.stopping or (self._timer is not None and self._tick_due <= due):
            return
        if self._timer is not None:
            self._timer.cancel()
        self._tick_due = due
        self._timer = self.loop.call_later(delay_ms / 1000, self._tick)

    def serve_while_busy(self) -> None:
        # Replies to requests that came before the script must not wait for it.
        self.engine.finish()
        self.engine.send_what_was_put_off()
        self._run_errands()
        behind = [each.run_buffered for each in self.clients.connections if each.is_behind]
        for serve in behind + self._ready_sockets():
            if not self.stopping:
                serve()

    def _ready_sockets(self) -> list[Callable[[], None]]:
        with _Selector() as selector:
            for listener, kind in self.listeners.all():
                accept = partial(self.listeners.accept, listener, kind)
                selector.register(listener, selectors.EVENT_READ, accept)
            for connection in self.clients.connections:
                session = connection.session
                is_open = connection.socket.fileno() >= 0
                if is_open and session is not None and not (session.executing or session.closing):
                    read = connection.read_directly
                    selector.register(connection.socket, selectors.EVENT_READ, read)
            return [key.data for key, _ in selector.select(0)]

    def _tick(self) -> None:
        self._timer = None
        delay_ms = 1000 // self.config.hz
        try:
            if not self.stopping:
                delay_ms = min(self.engine.tick(), delay_ms)
        finally:
            self.wake_in(delay_ms)

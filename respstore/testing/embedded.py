"""A runtime in this process, through any number of starts and stops."""

import asyncio
import gc
import os
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from weakref import WeakSet, WeakValueDictionary

from respstore.base.clock import Clock
from respstore.config import ConfigError
from respstore.core.instance import Instance
from respstore.core.spec.flags import FOLLOWS_PRIMARY
from respstore.engine import TABLE
from respstore.server.net.sockets import console_url, reachable_host, server_url, unused_port
from respstore.services.faults.recorder import Recorder, Tape
from respstore.testing.backlog import python_time
from respstore.testing.channel import refused
from respstore.testing.loop import SharedLoop
from respstore.testing.runtime import EmbeddedRuntime
from respstore.testing.sandbox import Sandbox
from respstore.testing.signals import SIGNALS
from respstore.testing.turns import PATIENCE_SECONDS

# A server that is given one of these has clients in mind that will not ask for its address.
_LISTENING_DIRECTIVES = {"port", "tls-port", "unixsocket", "cluster-enabled", "replicaof"}
_ORPHAN_CHECK_SECONDS = 0.1
_MANY_SERVERS = 8
_REMOVED_FROM_STAND_INS = {
    name: b"" for name, command in TABLE.built_in.items() if command.flags & FOLLOWS_PRIMARY
}

_everyone: "WeakSet[Embedded]" = WeakSet()
_by_port: "WeakValueDictionary[int, Embedded]" = WeakValueDictionary()


def embedded_at(host: str, port: int) -> "Embedded":
    """The server of this process that has the address."""
    embedded = _by_port.get(int(port))
    if embedded is None or host not in ("127.0.0.1", "localhost", embedded.host()):
        raise refused("no respstore.Server of this process has that address")
    return embedded


def group_member_at(host: object, port: object) -> "Embedded | None":
    """The server that has the address, if that is one of a `Cluster` or a `SentinelGroup`."""
    embedded = _by_port.get(int(str(port))) if str(port).isdecimal() else None
    if embedded is None or not embedded.is_in_group:
        return None
    return embedded if host in ("127.0.0.1", "localhost", embedded.host()) else None


class Embedded:
    def __init__(
        self,
        directives: Mapping[str, object],
        clock: Clock,
        follows_time: bool,
        is_stand_in: bool,
        is_throwaway: bool,
    ) -> None:
        self.clock = clock
        # Called at each start, before any client can connect, to make the server part of a group.
        self.prepare: Callable[[EmbeddedRuntime], None] | None = None
        self.is_in_group = False
        self.tape = Tape()
        # Whether a forked child reaches this server by TCP, or carries on with a copy of it.
        self.is_shared_with_forks = True
        # True in a forked child, where this is a lifeless copy of the parent's server.
        self.is_parents = False
        self.is_abandoned = False
        self.follows_time = follows_time
        # It is given to AccessControl at each start of a stand-in.
        self.checks_later_auth = False
        self._is_stand_in = is_stand_in
        self._sandbox = Sandbox(copies_real_data=is_throwaway)
        # The free port that was chosen once someone asked for the address.
        self._usual_port = self._usual_http_port = 0
        # The runtime has its port's number a moment before it listens there.
        self._is_opening_port = False
        self._loop: SharedLoop | None = None
        self._runtime: EmbeddedRuntime | None = None
        # The end of the task that runs a runtime with a disk.
        self._run: Future[None] | None = None
        self.reconfigure(directives)
        _everyone.add(self)

    def reconfigure(self, directives: Mapping[str, object]) -> None:
        """Halt, and use these settings from the next start."""
        config = self._sandbox.settings(directives)
        if "port" not in config.given:
            config.port = self._usual_port
        config.http_port = config.http_port or self._usual_http_port
        self.halt()
        self.config = config

    def has_disk(self) -> bool:
        return "dir" in self.config.given

    def is_running(self) -> bool:
        return self._runtime is not None and not self._runtime.stopping

    def runtime_for_client(self) -> EmbeddedRuntime:
        if self._runtime is None:
            raise refused()
        return self._runtime

    # Its address

    def host(self) -> str:
        return reachable_host(self.config)

    def port(self) -> int:
        """From now on the server listens there."""
        self._listen()
        return self.config.port

    def url(self) -> str:
        return server_url(self.host(), self.port(), self.config.requirepass)

    def console_url(self) -> str:
        """From now on the server serves HTTP there."""
        with self.borrowed() as runtime:
            if not runtime.config.http_port:
                runtime.listeners.open_http()
                self._usual_http_port = self.config.http_port = runtime.config.http_port
            return console_url(runtime.config)

    def _listen(self) -> None:
        if self.is_parents:
            return
        if not self.is_running():
            if not self.config.port:
                self._remember_port(unused_port(self.config.bind))
        elif self._runtime is not None and (not self._runtime.config.port or self._is_opening_port):
            with self.borrowed() as runtime:
                if not runtime.config.port:
                    self._open_port(runtime)

    def _open_port(self, runtime: EmbeddedRuntime) -> None:
        was_up = runtime.listeners.is_open
        runtime.listeners.close()
        self._is_opening_port = True
        runtime.config.port = self.config.port
        try:
            runtime.listeners.open(any_port=not self.config.port)
            self._remember_port(runtime.config.port)
        except BaseException:
            runtime.config.port = 0
            raise
        finally:
            self._is_opening_port = False
            if not was_up:
                runtime.listeners.close()

    def _remember_port(self, port: int) -> None:
        self.config.port = port
        _by_port[port] = self
        if "port" not in self.config.given:
            self._usual_port = port

    # Its life

    def start(self) -> None:
        """Returns once the server is ready, with its data loaded."""
        if self.is_running():
            return
        self.halt()
        loop = self._loop = self._loop or SharedLoop()
        try:
            with _turn(loop):
                ready = self._launch(loop)
            ready.result()
        except BaseException:
            self.stop()
            raise

    def halt(self) -> None:
        """Shut the runtime down, but keep any thread for the next."""
        self._check_process()
        runtime, run = self._runtime, self._run
        if runtime is None:
            return

        def close(_: object) -> None:
            runtime.shut_down(None, now=True, force=True)
            runtime.close()
            runtime.loop.run_due()  # Callbacks that wait would keep its data alive.

        # On a busy machine, waiting for the loop's thread would cost more than the work.
        while not runtime.closed.done():
            if run is not None or runtime.is_running_script():
                runtime.request_shutdown("now force")
                runtime.loop.result_of(runtime.closed)
            else:
                runtime.loop.turns.run(close, None, PATIENCE_SECONDS)
        self._runtime = self._run = None
        if run is not None:
            run.result()

    def stop(self) -> None:
        if self.is_parents:
            return  # A forked child that leaves a `with` block leaves its parent's server alone.
        try:
            self.halt()
        finally:
            loop, self._loop = self._loop, None
            if loop is not None:
                loop.shut()

    def abandon(self) -> None:
        """Nobody can stop this server any more, so it stops once its last client has left.

        It never waits, as a finalizer may call it in any thread at any moment.
        """
        self.is_abandoned = True
        self.is_shared_with_forks = False
        if self._loop is not None and self._loop.has_thread and not self.is_parents:
            self._loop.call_soon_threadsafe(self._stop_if_unused, self._loop)

    def _stop_if_unused(self, loop: SharedLoop) -> None:
        runtime = self._runtime
        if runtime is not None and not runtime.stopping:
            clients = runtime.clients
            if clients.connections or clients.http_connections or runtime.channels:
                loop.call_later(_ORPHAN_CHECK_SECONDS, self._stop_if_unused, loop)
                return
            runtime.shut_down(None, now=True, force=True)
        self._runtime = None
        loop.shut(and_wait=False)

    @contextmanager
    def borrowed(self) -> Iterator[EmbeddedRuntime]:
        """The runtime, to this thread alone."""
        self._check_process()
        runtime = self._runtime
        if runtime is None:
            raise RuntimeError("the server has been stopped")
        with _turn(runtime.loop):
            runtime.loop.backlog.clear()
            if runtime.stopping:
                raise RuntimeError("the server has been shut down")
            yield runtime

    @contextmanager
    def working(self) -> Iterator[Instance]:
        """As `borrowed`, for work like a command's: clients and replicas then hear of it."""
        with self.borrowed() as runtime:
            runtime.engine.begin()
            try:
                yield runtime.instance
            finally:
                runtime.engine.finish()

    def _launch(self, loop: SharedLoop) -> Future[None]:
        if self.has_disk():
            try:
                os.makedirs(self.config.dir, exist_ok=True)
            except OSError as error:
                raise ConfigError(f"dir: can't use {self.config.dir!r}: {error.strerror}") from None
            loop.start_thread()
        config = self.config.copy()
        config.port = 0
        if self._is_stand_in:
            config.renamed_commands |= _REMOVED_FROM_STAND_INS
        if self.follows_time:
            self.clock.follow(python_time())
        runtime = EmbeddedRuntime(config, self.clock, loop)
        loop.backlog.follower = self.clock if self.follows_time else None
        loop.backlog.on_jump = runtime.after_time_jump
        Recorder(runtime.instance, self.tape)
        if self.prepare is not None:
            self.prepare(runtime)
        runtime.open(self.has_disk())
        if self._sandbox.copies_real_data and config.enable_test_commands:
            runtime.controls.has_real_data = False
        if self._is_stand_in:
            runtime.stand_in(self.checks_later_auth)
        ready: Future[None] = Future()
        try:
            if config.given & _LISTENING_DIRECTIVES:
                self._open_port(runtime)
            elif self.config.port:
                # pytest-socket forbids sockets to this test, which then has no use for the port.
                with suppress(RuntimeError):
                    self._open_port(runtime)
            if self.has_disk():
                self._run = asyncio.run_coroutine_threadsafe(_run(runtime, ready), loop)
            else:
                runtime.start()
                ready.set_result(None)
        except BaseException:
            runtime.close()
            raise
        self._runtime = runtime
        return ready

    # Forks

    def _check_process(self) -> None:
        if self.is_parents:
            raise RuntimeError("a forked child cannot control its parent's server: send it TEST.*")

    def needs_port_for_fork(self) -> bool:
        return self.is_shared_with_forks and self.is_running() and not self.config.port

    def after_fork(self) -> None:
        """In the child."""
        if self._loop is not None and self._loop.has_thread:
            self.is_parents = True
            for channel in () if self._runtime is None else self._runtime.channels:
                channel.ended = True
        elif self._loop is not None:
            self._loop.after_fork()


@contextmanager
def _turn(loop: SharedLoop) -> Iterator[None]:
    turns = loop.turns
    turns.refuse_nesting()
    try:
        while not turns.enter(PATIENCE_SECONDS):
            turns.leave()
        yield
    finally:
        turns.leave()


async def _run(runtime: EmbeddedRuntime, ready: Future[None]) -> None:
    """A failure goes to whoever waits: the thread that starts the server, or that stops it."""
    try:
        await runtime.run(lambda: ready.set_result(None))
    except Exception as error:
        if ready.done():
            raise
        ready.set_exception(error)
    if not ready.done():
        ready.set_result(None)


def _before_fork() -> None:
    """The child's clients can reach the parent's data only by TCP."""
    if sum(each.needs_port_for_fork() for each in list(_everyone)) > _MANY_SERVERS:
        gc.collect()  # Most are likely to be garbage, and each would get a thread.
    for embedded in list(_everyone):
        if embedded.needs_port_for_fork():
            # Where sockets are forbidden, the child carries on with a copy.
            with suppress(RuntimeError, ConfigError, OSError):
                embedded.port()


def _after_fork() -> None:
    SIGNALS.after_fork()
    for embedded in list(_everyone):
        embedded.after_fork()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before_fork, after_in_child=_after_fork)

"""A runtime on a thread of its own, through any number of starts and stops."""

import asyncio
import logging
import os
from collections.abc import Iterator
from concurrent.futures import Future, wait
from contextlib import contextmanager
from urllib.parse import quote

from respstore.clock import Clock
from respstore.config import Config, ConfigError
from respstore.errors import to_bytes
from respstore.server.log import Log
from respstore.server.runtime import Runtime
from respstore.server.sockets import address_text
from respstore.testing.channel import LOCAL_SERVERS
from respstore.testing.loop import SharedLoop
from respstore.testing.recorder import Recorder, Tape

_PROCESS_DIRECTIVES = ("daemonize", "pidfile")
_LOOPBACK = {"*": "127.0.0.1", "0.0.0.0": "127.0.0.1", "::*": "::1", "::": "::1"}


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


def _adapted(config: Config, usual_port: int) -> Config:
    """With the defaults of a server for tests."""
    for name in _PROCESS_DIRECTIVES:
        if getattr(config, name):
            raise ConfigError(f"{name}: an embedded server has no process of its own")
    if "dir" in config.given:
        config.dir = os.path.abspath(config.dir)
    elif "appendonly" in config.given and config.appendonly:
        raise ConfigError("appendonly: an embedded server keeps files only if it is given `dir`")
    else:
        config.appendonly, config.save = False, []
    if "enable-test-commands" not in config.given:
        config.enable_test_commands = True
    if "port" not in config.given:
        config.port = usual_port
    return config


class Embedded:
    def __init__(self, config: Config) -> None:
        self.config = _adapted(config, 0)
        self.clock = Clock()
        self.tape = Tape()
        self._pid = os.getpid()
        self._usual_port = 0
        self._loop: SharedLoop | None = None
        self._runtime: Runtime | None = None
        # The end of each runtime whose sockets may still be open.
        self._runs: list[Future[None]] = []

    def reconfigure(self, config: Config) -> None:
        """Halt, and use these settings from the next start."""
        config = _adapted(config, self._usual_port)
        self.halt()
        self.config = config

    def has_disk(self) -> bool:
        return "dir" in self.config.given

    def host(self) -> str:
        address = next(iter(self.config.bind), "*").removeprefix("-")
        return _LOOPBACK.get(address, address)

    def url(self) -> str:
        password = quote(to_bytes(self.config.requirepass), safe="")
        login = f"default:{password}@" if password else ""
        return f"redis://{login}{address_text((self.host(), self.config.port))}"

    def is_running(self) -> bool:
        return self._runtime is not None and not self._runtime.stopping

    def start(self) -> None:
        """Returns once the server is ready, with its data loaded."""
        if self.is_running():
            return
        self.halt()
        loop = self._loop = self._loop or SharedLoop()
        try:
            with loop:
                ready = self._launch(loop)
            if self.has_disk():
                ready.result()
        except BaseException:
            self.stop()
            raise

    def halt(self) -> None:
        """Shut the runtime down, but keep its thread for the next."""
        self._check_process()
        runtime, self._runtime = self._runtime, None
        if runtime is None or self._loop is None:
            return
        if LOCAL_SERVERS.get(self.config.port) is runtime:
            del LOCAL_SERVERS[self.config.port]
        # On a busy machine, waiting for the loop's thread would cost more than the work.
        if not self.has_disk() and self._loop.acquire_unless(runtime.is_running_script):
            try:
                runtime.shut_down(None, now=True, force=True)
                runtime.close()
            finally:
                self._loop.release()
        else:
            runtime.request_shutdown("now force")
            self._runs[-1].result()

    def stop(self) -> None:
        if self._pid != os.getpid():
            return  # A forked child that leaves a `with` block leaves its parent's server alone.
        try:
            self.halt()
        finally:
            wait(self._runs)
            self._runs = []
            if self._loop is not None:
                self._loop.shut()
                self._loop = None

    @contextmanager
    def borrowed(self) -> Iterator[Runtime]:
        """The runtime, to this thread alone."""
        self._check_process()
        if self._loop is None or self._runtime is None:
            raise RuntimeError("the server has been stopped")
        with self._loop:
            if self._runtime.stopping:
                raise RuntimeError("the server has been shut down")
            yield self._runtime

    def _check_process(self) -> None:
        if self._pid != os.getpid():
            raise RuntimeError("a forked child cannot control its parent's server: send it TEST.*")

    def _launch(self, loop: SharedLoop) -> Future[None]:
        if self.has_disk():
            try:
                os.makedirs(self.config.dir, exist_ok=True)
            except OSError as error:
                raise ConfigError(f"dir: can't use {self.config.dir!r}: {error.strerror}") from None
        config = self.config.copy()
        runtime = Runtime(config, self.clock, loop, _HostLog(config))
        Recorder(runtime.instance, self.tape)
        runtime.open(self.has_disk(), any_port=not config.port)
        self.config.port = config.port
        if "port" not in config.given:
            self._usual_port = config.port
        ready: Future[None] = Future()
        try:
            if not self.has_disk():
                runtime.start()
        except BaseException:
            runtime.close()
            raise
        self._runtime = LOCAL_SERVERS[config.port] = runtime
        self._runs = [run for run in self._runs if not run.done()]
        self._runs.append(asyncio.run_coroutine_threadsafe(_run(runtime, ready), loop))
        return ready


async def _run(runtime: Runtime, ready: Future[None]) -> None:
    """A failure goes to whoever waits: the thread that starts the server, or that stops it."""
    try:
        await runtime.run(lambda: ready.set_result(None))
    except Exception as error:
        if ready.done():
            raise
        ready.set_exception(error)
    if not ready.done():
        ready.set_result(None)

"""The standalone server, which has a process to itself."""

import asyncio
import gc
import os
import signal
import socket
import sys
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path

from respstore.base.clock import Clock
from respstore.base.process import build, is_supervised
from respstore.base.releases import Release
from respstore.base.version import VERSION
from respstore.config import Config, ConfigError, load_config
from respstore.server.disk import DiskError
from respstore.server.process.collector import Collector
from respstore.server.process.command_line import hide_secret_arguments
from respstore.server.process.descriptors import DescriptorLimit
from respstore.server.process.log import Log
from respstore.server.process.oom_score import OomScore
from respstore.server.runtime import Runtime
from respstore.services.memory.memory_limit import MemoryLimit


class _ProcessRuntime(Runtime):
    def halt(self, message: str) -> None:
        try:
            self.log("warning", message)
        finally:
            os._exit(1)


def serve(arguments: list[str]) -> int:
    """Run a server until it is shut down. Returns the exit status."""
    log = None
    try:
        config = load_config(arguments)
        if config.supervised == "upstart":
            raise ConfigError("supervised: upstart is not supported")
        if config.set_proc_title:
            hide_secret_arguments()
        _enter_folder(config)
        log = Log(config)
        detach = _daemonize() if config.daemonize and not is_supervised(config.supervised) else None
        with asyncio.Runner(loop_factory=_new_loop) as runner:
            runner.run(_run(config, log, detach))
    except (ConfigError, DiskError) as error:
        if log is not None and config.logfile:
            log.write("warning", str(error))
        print(f"respstore: {error}", file=sys.stderr)
        return 1
    return 0


async def _run(config: Config, log: Log, detach: Callable[[], None] | None) -> None:
    def on_ready() -> None:
        runtime.instance.service(Collector)
        _tell_systemd(config, "READY=1")
        if detach is not None:
            detach()

    gc.disable()
    runtime = _ProcessRuntime(config, Clock(), asyncio.get_running_loop(), log)
    _handle_signals(runtime)
    runtime.open()
    log.write(
        "notice",
        f"respstore {VERSION} ({build()}), answering as {Release(config.answer_as).title()}. "
        f"Port: {config.port or config.tls_port}, PID: {os.getpid()}",
    )
    if build() == "pure":
        log.write(
            "notice",
            "This build is pure Python. Installed with a C compiler at hand, it is much faster.",
        )
    runtime.instance.service(DescriptorLimit)
    runtime.instance.service(OomScore)
    # Elsewhere the process's present size is not known.
    if sys.platform == "linux":
        runtime.instance.service(MemoryLimit).follow_process()
    with ExitStack() as cleanup:
        _write_pid_file(config, log, cleanup)
        await runtime.run(on_ready)
        _tell_systemd(config, "STOPPING=1")
    log.write("warning", "respstore is now ready to exit, bye bye...")
    # Freeing every key one by one would only delay the exit.
    os._exit(0)


def _new_loop() -> asyncio.AbstractEventLoop:
    if sys.platform == "win32":
        return asyncio.SelectorEventLoop()
    import uvloop

    return uvloop.new_event_loop()


def _enter_folder(config: Config) -> None:
    try:
        os.chdir(config.dir)
        config.dir = os.getcwd()
    except OSError as error:
        raise ConfigError(f"dir: can't use {config.dir!r}: {error.strerror}") from None


def _handle_signals(runtime: Runtime) -> None:
    # The loop's own signal handling would have to wait for a running script to end.
    def handle(number: int, frame: object) -> None:
        name = signal.Signals(number).name
        runtime.log("warning", f"Received {name} scheduling shutdown...")
        runtime.request_shutdown(getattr(runtime.config, f"shutdown_on_{name.lower()}"))

    signal.signal(signal.SIGTERM, handle)
    signal.signal(signal.SIGINT, handle)
    if sys.platform != "win32":
        signal.signal(signal.SIGHUP, signal.SIG_IGN)


def _daemonize() -> Callable[[], None]:
    """Fork. The parent exits when the child calls the result, or fails if the child does first."""
    if sys.platform == "win32":
        raise ConfigError("daemonize is not supported on Windows")
    reader, writer = os.pipe()
    if os.fork():
        os.close(writer)
        os._exit(0 if os.read(reader, 1) else 1)
    os.close(reader)
    os.setsid()
    nowhere = os.open(os.devnull, os.O_RDWR)
    os.dup2(nowhere, 0)
    os.dup2(nowhere, 1)

    def detach() -> None:
        os.dup2(nowhere, 2)
        with suppress(BrokenPipeError):
            os.write(writer, b"+")
        os.close(writer)
        os.close(nowhere)

    return detach


def _write_pid_file(config: Config, log: Log, cleanup: ExitStack) -> None:
    if not config.pidfile:
        return
    path = Path(config.pidfile)
    try:
        path.write_text(f"{os.getpid()}\n")
    except OSError as error:
        log.write("warning", f"Failed to write PID file {path}: {error.strerror}")
    else:
        cleanup.callback(path.unlink, missing_ok=True)


def _tell_systemd(config: Config, state: str) -> None:
    if is_supervised(config.supervised):
        path = os.environ["NOTIFY_SOCKET"]
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as channel, suppress(OSError):
            channel.sendto(state.encode(), "\0" + path[1:] if path.startswith("@") else path)

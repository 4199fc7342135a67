"""An in-process connection: the client's own thread runs the engine."""

import errno
import os
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from functools import partial
from threading import get_ident
from weakref import WeakSet

from respstore.server.runtime import Runtime
from respstore.session.host import Link
from respstore.testing.loop import SharedLoop

_READ_BYTES = 256 * 1024

# This process's embedded servers, by port.
LOCAL_SERVERS: dict[int, Runtime] = {}
_channels: "WeakSet[Channel]" = WeakSet()


def _leave_parent() -> None:
    """A forked child has only copies of the servers, so it must connect again, by TCP."""
    LOCAL_SERVERS.clear()
    for channel in _channels:
        channel.ended = True


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_leave_parent)


def local_server(host: str, port: int) -> Runtime | None:
    return LOCAL_SERVERS.get(port) if host in ("127.0.0.1", "localhost") else None


class Channel(Link):
    """`on_news` is called, in any thread, when `replies` grows or `ended` turns true."""

    def __init__(self, runtime: Runtime, on_news: Callable[[], None]) -> None:
        assert isinstance(runtime.loop, SharedLoop)
        self.replies: deque[bytes] = deque()
        self.ended = False
        # Two counts, because each end's thread may change only its own.
        self.taken_bytes = 0
        self._sent_bytes = 0
        self._on_news = on_news
        self._runtime = runtime
        self._engine = runtime.engine
        self._loop = runtime.loop
        _channels.add(self)
        self._in_turn(self._connect)

    # The client's end

    def request(self, data: bytes) -> None:
        if self.ended:
            raise BrokenPipeError(errno.EPIPE, os.strerror(errno.EPIPE))
        loop = self._loop
        if len(data) > _READ_BYTES:
            # As over a socket: the limit on input applies, and other clients get their turns.
            for start in range(0, len(data), _READ_BYTES):
                self.request(data[start : start + _READ_BYTES])
            return
        if loop.deferred or not loop.lock.acquire(False):
            self._in_turn(partial(self._engine.receive, self._session, data))
            return
        try:
            loop.holder = get_ident()
            self._engine.receive(self._session, data)
        finally:
            loop.holder = 0
            loop.lock.release()

    def is_idle(self) -> bool:
        """Whether it is open, with nothing to read."""
        return not (self.ended or self.replies)

    def is_blocked(self) -> bool:
        return self._session.waiter is not None

    def hang_up(self) -> None:
        """It never waits, as a finalizer may call it in any thread at any moment.

        Yet no later request overtakes it, and so feeds a BLPOP that has been given up.
        """
        if self.ended:
            return
        self.close()
        loop = self._loop
        loop.deferred.append(partial(self._engine.disconnect, self._session))
        if loop.acquire(0):
            try:
                loop.run_deferred()
            finally:
                loop.release()
        else:
            with suppress(RuntimeError):  # The server has stopped meanwhile.
                self._runtime.submit(loop.run_deferred)

    # The server's end

    def send(self, data: bytes) -> None:
        if not self.ended:
            self._sent_bytes += len(data)
            self.replies.append(data)
            self._on_news()

    def buffered_bytes(self) -> int:
        return self._sent_bytes - self.taken_bytes

    def close(self) -> None:
        self.ended = True
        self._on_news()

    def abort(self) -> None:
        self.close()

    def _connect(self) -> None:
        runtime = self._runtime
        if not runtime.listeners.is_open:
            raise ConnectionRefusedError(errno.ECONNREFUSED, os.strerror(errno.ECONNREFUSED))
        refusal = runtime.clients.refusal(is_local=True)
        if refusal is not None:
            raise ConnectionRefusedError(errno.ECONNREFUSED, refusal[1:].decode().strip())
        session = self._session = self._engine.connect(self)
        # There is no port, but CLIENT KILL needs an address that tells clients apart.
        session.address = f"127.0.0.1:{session.id}"
        session.local_address = f"127.0.0.1:{runtime.config.port}"

    def _in_turn(self, work: Callable[[], None]) -> None:
        loop = self._loop
        if loop.holder == get_ident():
            raise OSError(errno.EDEADLK, "a finalizer used a connection in the midst of a command")
        if not loop.acquire_unless(self._runtime.is_running_script):
            done: Future[None] = Future()
            self._runtime.submit(partial(_settle, done, work))
            return done.result()
        try:
            loop.run_deferred()
            work()
        finally:
            loop.release()


def _settle(done: Future[None], work: Callable[[], None]) -> None:
    try:
        work()
        done.set_result(None)
    except Exception as error:
        done.set_exception(error)

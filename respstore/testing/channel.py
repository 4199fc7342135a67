"""An in-process connection: the client's own thread runs the engine."""

import errno
import os
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from functools import partial
from typing import Any, Final, final

from respstore.core.host import Link
from respstore.testing.backlog import Backlog
from respstore.testing.runtime import EmbeddedRuntime
from respstore.testing.turns import PATIENCE_SECONDS

_READ_BYTES: Final = 256 * 1024
_Work = Callable[[Any], None]


@final
class Channel(Link):
    """`on_news` is called, in any thread, when `replies` grows or `ended` turns true.

    A client that `waits_elsewhere`, as an asyncio client does, cannot run the server's timers.
    """

    def __init__(
        self, runtime: EmbeddedRuntime, on_news: Callable[[], None], waits_elsewhere: bool = False
    ) -> None:
        self.runtime = runtime
        self.replies: deque[bytes] = deque()
        self.ended = False
        # Two counts, because each end's thread may change only its own.
        self.taken_bytes = 0
        self._sent_bytes = 0
        # What `taken_bytes` was when `Direct` last took replies that need no second look.
        self.plain_bytes = -1
        self._is_exchanging = False
        self._on_news = on_news
        self._waits_elsewhere = waits_elsewhere
        self._engine = runtime.engine
        self._loop = runtime.loop
        self._turns = runtime.loop.turns
        self._backlog = runtime.loop.backlog
        self._in_turn(self._connect_in_turn, self._connect, None)

    # The client's end

    def request(self, data: bytes) -> None:
        if self.ended or self.runtime.outage:
            raise BrokenPipeError(errno.EPIPE, self.runtime.outage or os.strerror(errno.EPIPE))
        if len(data) > _READ_BYTES:
            # As over a socket: the limit on input applies, and other clients get their turns.
            for start in range(0, len(data), _READ_BYTES):
                self.request(data[start : start + _READ_BYTES])
        elif not self._turns.run(self._receive_in_turn, data, 0):
            self._in_turn(self._receive_in_turn, self._receive, data)

    def exchange(self, data: bytes) -> bytes:
        """As `request`, but with no call of `on_news`. Returns what came back, if in one piece.

        That stays in `replies` until it is taken.
        """
        try:
            self._is_exchanging = True
            self.request(data)
        finally:
            self._is_exchanging = False
        return self.replies[0] if len(self.replies) == 1 and not self.ended else b""

    def vouch_for(self, data: bytes, ends: list[int]) -> None:
        """As `Framer.vouch_for`, of data that is about to be sent."""
        self._session.framer.vouch_for(data, ends)

    def take(self) -> bytes:
        data = self.replies.popleft()
        self.taken_bytes += len(data)
        return data

    def is_idle(self) -> bool:
        """Whether it is open, with nothing to read."""
        return not (self.ended or self.replies)

    def is_blocked(self) -> bool:
        return self._session.waiter is not None

    def expects_news(self) -> bool:
        """Whether something may come later, and not in answer to the next request."""
        session = self._session
        # A fault that delays replies puts a link of its own between the session and this one.
        is_delayed = session.output.link is not self
        return not self.ended and bool(session.waiter or session.subscribed or is_delayed)

    def wait_elsewhere(self, on_news: Callable[[], None]) -> None:
        """The client has turned out to be one that cannot run the server's timers."""
        self._on_news = on_news
        self._waits_elsewhere = True
        if not self.ended:
            self._in_turn(self._keep_time, self._keep_time, None)

    def hang_up(self) -> None:
        """It never waits, as a finalizer may call it in any thread at any moment.

        Yet no later request overtakes it, and so feeds a BLPOP that has been given up.
        """
        if self.ended:
            return
        backlog = self._backlog
        backlog.deferred.append(partial(self._engine.disconnect, self._session))
        self.close()
        if self._turns.is_mine() or not self._turns.run(Backlog.run_deferred, backlog, 0):
            with suppress(RuntimeError):  # The server has stopped meanwhile.
                self.runtime.submit(backlog.run_deferred)

    # The server's end

    def send(self, data: bytes) -> None:
        if not self.ended:
            self._sent_bytes += len(data)
            self.replies.append(data)
            if not self._is_exchanging:
                self._on_news()

    def buffered_bytes(self) -> int:
        return self._sent_bytes - self.taken_bytes

    def close(self) -> None:
        self.ended = True
        self.runtime.channels.discard(self)
        self._on_news()

    def abort(self) -> None:
        self.close()

    # With the turn

    def _connect_in_turn(self, _: object) -> None:
        self._backlog.clear()
        self._connect(None)

    def _connect(self, _: object) -> None:
        runtime = self.runtime
        if runtime.outage:
            raise refused(runtime.outage)
        if not runtime.listeners.is_open:
            raise refused()
        refusal = runtime.clients.refusal(is_local=True)
        if refusal is not None:
            raise refused(refusal[1:].decode().strip())
        session = self._session = self._engine.connect(self)
        runtime.channels.add(self)
        # There is no port, but CLIENT KILL needs an address that tells clients apart.
        session.address = f"127.0.0.1:{session.id}"
        session.local_address = f"127.0.0.1:{runtime.config.port}"

    def _receive_in_turn(self, data: bytes) -> None:
        runtime = self.runtime
        self._backlog.clear()
        try:
            self._receive(data)
        except BaseException:
            self._recover()
            raise
        if not self._backlog.due_at:
            self._loop.run_due()
        if runtime.interruption is not None:
            interruption, runtime.interruption = runtime.interruption, None
            raise interruption

    def _receive(self, data: bytes) -> None:
        self._engine.receive(self._session, data)
        if self._waits_elsewhere:
            self._keep_time(None)

    def _keep_time(self, _: object) -> None:
        if self.expects_news() and not self._loop.has_thread:
            self._loop.keep_time_while(self.expects_news)

    def _recover(self) -> None:
        """After an exception that no hold can put off, such as one set by another thread."""
        instance = self.runtime.instance
        for session in filter(None, (instance.current, self._session)):
            session.executing = False
            session.kill()
        instance.current = None
        self._engine.finish()

    def _in_turn(self, work: _Work, work_during_a_script: _Work, argument: object) -> None:
        while not self._turns.run(work, argument, PATIENCE_SECONDS):
            if self.runtime.is_running_script():
                done: Future[None] = Future()
                self.runtime.submit(partial(_settle, done, partial(work_during_a_script, argument)))
                return self._loop.result_of(done)


def refused(reason: str = os.strerror(errno.ECONNREFUSED)) -> ConnectionRefusedError:
    return ConnectionRefusedError(errno.ECONNREFUSED, reason)


def _settle(done: Future[None], work: Callable[[], None]) -> None:
    try:
        work()
        done.set_result(None)
    except Exception as error:
        done.set_exception(error)

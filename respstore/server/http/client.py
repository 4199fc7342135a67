"""The session on which one HTTP connection's requests run their commands.

The engine takes it for any other client: it is fed RESP and sends RESP back. So its commands pass
every gate, wait for locks, and are answered only once the disk holds what they wrote.
"""

import asyncio
from collections.abc import Callable
from typing import Any, Final

import hiredis

from respstore.base.errors import ReplyError
from respstore.core.host import Link
from respstore.engine import Engine
from respstore.resp.writer import encode_request
from respstore.server.http.turns import Turns

_INCOMPLETE: Final = object()


class Client(Link):
    def __init__(self, engine: Engine, turns: Turns, hang_up: Callable[[], None]) -> None:
        self._engine = engine
        self._turns = turns
        self._hang_up = hang_up
        self._reader = hiredis.Reader(replyError=ReplyError, notEnoughData=_INCOMPLETE)
        self._replies: list[Any] = []
        self._expected = 0
        self._arrival: asyncio.Future[None] | None = None
        self._is_behind = False
        self.session = engine.connect(self)

    async def exchange(self, requests: list[list[bytes]]) -> list[Any]:
        """The replies to a pipeline. An error is among them as a ReplyError."""
        await self._turns.take()
        if self.session.closing:
            raise ConnectionResetError("the session has been closed")
        assert not self._expected, "a session runs one exchange at a time"
        self._expected = len(requests)
        self._engine.receive(self.session, b"".join(map(encode_request, requests)))
        while len(self._replies) < self._expected:
            if self.session.closed:
                raise ConnectionResetError("the session has been closed")
            if not self._is_behind:
                self._arrival = asyncio.get_running_loop().create_future()
                await self._arrival
            await self._turns.take()
            if self._is_behind and not self.session.closing:
                self._is_behind = False
                self._engine.resume(self.session)
        replies, self._replies, self._expected = self._replies, [], 0
        return replies

    def reset(self) -> None:
        """Leave nothing of one request, such as its login, to the next on the connection."""
        session = self.session
        if session.closed:
            return
        if self._expected or self._replies:
            # The next request would be given this one's replies.
            self.end()
        else:
            session.instance.reset_session(session)

    def end(self) -> None:
        self._hang_up()
        self._engine.disconnect(self.session)
        # The collector may have frozen the two, and would then never free a cycle between them.
        self.session.output.link = Link()

    # Link

    def send(self, data: bytes) -> None:
        self._reader.feed(data)
        while (reply := self._reader.gets()) is not _INCOMPLETE:
            self._replies.append(reply)
        self._wake()

    def wait_for_turn(self) -> bool:
        self._is_behind = True
        self._wake()
        return True

    def close(self) -> None:
        self.abort()

    def abort(self) -> None:
        self._is_behind = False
        self._hang_up()
        self._wake()

    def _wake(self) -> None:
        if self._arrival is not None and not self._arrival.done():
            self._arrival.set_result(None)

"""One HTTP client's socket. aiohttp speaks the protocol, and this adds a session and time limits.

The session lasts as long as the socket, so an HTTP client counts toward `maxclients`, shows in
CLIENT LIST and can be killed like any other.
"""

import asyncio
from typing import Final

from aiohttp import StreamReader, web
from aiohttp.http import RawRequestMessage
from aiohttp.http_exceptions import LineTooLong

from respstore.config import Config
from respstore.server.http import limits
from respstore.server.http.answers import error_answer, raw_error_answer
from respstore.server.http.client import Client
from respstore.server.http.errors import HttpError

_CHECK_SECONDS: Final = 0.5
# How long the rest of a refused body is read and dropped. Closing with it unread would reset the
# connection, and the client might never see why it was refused.
_LINGER_SECONDS: Final = 2
_TOO_SLOW: Final = raw_error_answer(
    HttpError(408, "the request's headers arrived too slowly: see http-timeout")
)


class HttpConnection(web.RequestHandler):
    def __init__(
        self, server: web.Server, loop: asyncio.AbstractEventLoop, config: Config, is_local: bool
    ) -> None:
        super().__init__(
            server,
            loop=loop,
            access_log=None,  # type: ignore[arg-type]
            tcp_keepalive=False,
            auto_decompress=False,
            lingering_time=_LINGER_SECONDS,
            max_line_size=limits.LINE_BYTES,
            max_field_size=limits.LINE_BYTES,
            max_headers=limits.HEADERS,
            read_bufsize=limits.SLICE_BYTES,
        )
        # Set by whoever accepts it: the session, or why there is none.
        self.client: Client | HttpError = HttpError(503, "the connection is closed")
        self.is_local = is_local
        self.is_in_request = False
        self.opening: asyncio.Task[object] | None = None
        self.ended: asyncio.Future[None] = loop.create_future()
        self._config = config
        # aiohttp forgets a transport on closing it, but a client that never reads keeps it open.
        self._wire: asyncio.Transport | None = None
        self._timer: asyncio.TimerHandle | None = None
        self._progress_at = loop.time()
        self._unsent_bytes = 0
        # It has had an answer, and has sent nothing since.
        self._is_idle = False
        self._newest_body: StreamReader | None = None

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        super().connection_made(transport)
        self._wire = self.transport
        self._timer = self._loop.call_later(_CHECK_SECONDS, self._check_progress)

    def connection_lost(self, exc: BaseException | None) -> None:
        super().connection_lost(exc)
        self._wire = None
        self.end()

    def end(self) -> None:
        """Drop the socket and the session. A second call does nothing."""
        if self.ended.done():
            return
        self.ended.set_result(None)
        if self._timer is not None:
            self._timer.cancel()
        self.hang_up()
        client, self.client = self.client, HttpError(503, "the connection is closed")
        if isinstance(client, Client):
            client.end()

    def hang_up(self) -> None:
        if self._wire is not None:
            self._wire.abort()
        elif self.opening is not None:
            self.opening.cancel()

    def request_ended(self) -> None:
        self.is_in_request = False
        self._is_idle = True
        self._progress_at = self._loop.time()

    def data_received(self, data: bytes) -> None:
        # The time for a request's headers runs from their first byte, however the rest trickle in.
        if self._is_idle and data:
            self._is_idle = False
            self._progress_at = self._loop.time()
        super().data_received(data)
        if self._messages:
            self._notice_broken_body()

    def _notice_broken_body(self) -> None:
        """aiohttp queues a bad chunk as a request of its own, while the route waits for more."""
        for message, body in self._messages:
            if isinstance(message, RawRequestMessage):
                self._newest_body = body
            elif self._newest_body is not None and not self._newest_body.is_eof():
                self._newest_body.set_exception(web.RequestPayloadError(message.message))

    def resume_writing(self) -> None:
        super().resume_writing()
        self._progress_at = self._loop.time()

    def _check_progress(self) -> None:
        """Drop a client that is slow to send a request's headers, or to read an answer."""
        if self._wire is None:
            return
        now = self._loop.time()
        unsent_bytes = self._wire.get_write_buffer_size()
        if unsent_bytes != self._unsent_bytes or (self.is_in_request and not unsent_bytes):
            self._progress_at = now
        self._unsent_bytes = unsent_bytes
        is_idle = self._is_idle and not unsent_bytes
        if now - self._progress_at <= (
            limits.IDLE_SECONDS if is_idle else self._config.http_timeout
        ):
            self._timer = self._loop.call_later(_CHECK_SECONDS, self._check_progress)
            return
        if not (is_idle or unsent_bytes):
            self._wire.write(_TOO_SLOW)
        self.end()

    def log_exception(self, *args: object, **options: object) -> None:
        """Routes' failures are logged by `site.py`. What is left is a client's broken request."""

    def handle_error(
        self,
        request: web.BaseRequest,
        status: int = 500,
        exc: BaseException | None = None,
        message: str | None = None,
    ) -> web.StreamResponse:
        """aiohttp calls this for what it cannot parse. Its own answer would not be JSON."""
        if isinstance(exc, LineTooLong):
            error = HttpError(431, f"a line of the request is over {limits.LINE_BYTES} bytes")
        elif "Too many headers" in (message or ""):
            error = HttpError(431, f"the request has more than {limits.HEADERS} headers")
        else:
            reason = (message or "").partition("\n")[0].rstrip(":")
            error = HttpError(status, f"the request is not valid HTTP: {reason}")
        response = error_answer(error)
        response.force_close()
        return response

"""Accepts HTTP connections, and takes each request through the checks that all routes share."""

import asyncio
import socket
import ssl
import traceback
from typing import Final, cast

from aiohttp import web

from respstore.base.errors import ReplyError
from respstore.server.http import console, limits, login, monitoring, origins, rest
from respstore.server.http.answers import error_answer
from respstore.server.http.call import Call
from respstore.server.http.client import Client
from respstore.server.http.connection import HttpConnection
from respstore.server.http.errors import HttpError, from_reply
from respstore.server.http.routing import Router
from respstore.server.http.turns import Turns
from respstore.server.net.clients import TOO_MANY_CLIENTS, Clients, is_loopback
from respstore.server.net.sockets import address_text
from respstore.transfer.conversation import TransferError

ROUTES: Final = [*login.routes, *rest.routes, *monitoring.routes, *console.routes]
_ROUTER: Final = Router(ROUTES, partly_served=("/api/", "/accounts/"))


class Site:
    def __init__(self, loop: asyncio.AbstractEventLoop, clients: Clients) -> None:
        self._engine = clients.engine
        self._instance = clients.instance
        self._loop = loop
        self._clients = clients
        self._turns = Turns(loop)
        # Cancelling the route of a client that has left ends its wait for a lock.
        self._server = web.Server(self._handle, handler_cancellation=True, loop=loop)
        self._refused: set[HttpConnection] = set()

    # Connections

    def welcome(self, peer: socket.socket, tls_context: ssl.SSLContext | None) -> None:
        try:
            peer.setblocking(False)
            peer.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            address, local_address = map(address_text, (peer.getpeername(), peer.getsockname()))
        except OSError:
            peer.close()  # It has left already.
            return
        is_local = is_loopback(address)
        refusal = self._clients.refusal(is_local)
        if refusal is not None and len(self._refused) >= limits.REFUSED_CONNECTIONS:
            peer.close()
            return
        connection = HttpConnection(self._server, self._loop, self._instance.config, is_local)
        if refusal is None:
            client = connection.client = Client(self._engine, self._turns, connection.hang_up)
            # The prefix keeps it from passing for a local client, as for `enable-debug-command`.
            client.session.address = f"http:{address}"
            client.session.local_address = local_address
            client.session.descriptor = peer.fileno()
        else:
            is_full = refusal == TOO_MANY_CLIENTS
            connection.client = _too_many_clients() if is_full else _protected()
            self._refused.add(connection)
        self._clients.http_connections.add(connection)
        connection.ended.add_done_callback(lambda _: self._forget(connection))
        self._open(connection, peer, tls_context)

    def _open(
        self, connection: HttpConnection, peer: socket.socket, tls_context: ssl.SSLContext | None
    ) -> None:
        def end_if_failed(opening: asyncio.Task[object]) -> None:
            connection.opening = None
            if opening.cancelled() or opening.exception() is not None:
                peer.close()
                connection.end()

        seconds = None if tls_context is None else self._instance.config.http_timeout
        connection.opening = self._loop.create_task(
            self._loop.connect_accepted_socket(
                lambda: connection, peer, ssl=tls_context, ssl_handshake_timeout=seconds
            )
        )
        connection.opening.add_done_callback(end_if_failed)

    def _forget(self, connection: HttpConnection) -> None:
        self._clients.http_connections.discard(connection)
        self._refused.discard(connection)

    # Requests

    async def _handle(self, request: web.BaseRequest) -> web.StreamResponse:
        connection = cast(HttpConnection, request.protocol)
        client = connection.client
        if isinstance(client, HttpError):
            response = error_answer(client)
            response.force_close()
            return response
        connection.is_in_request = True
        try:
            await self._turns.take()
            return await self._route(request, client, connection.is_local)
        except Exception as failure:
            error = self._explain(failure)
            if request.writer.output_size:
                # An answer has begun. Only cutting it short shows that it is not whole.
                connection.end()
            response = error_answer(error)
            if not request.content.is_eof():
                response.force_close()
            return response
        finally:
            connection.request_ended()
            client.reset()

    async def _route(
        self, request: web.BaseRequest, client: Client, is_local: bool
    ) -> web.StreamResponse:
        instance = self._instance
        needs_login = instance.permissions.needs_login()
        is_protected = instance.config.protected_mode and not needs_login
        if is_protected and (not is_local or origins.came_through_proxy(request)):
            raise _protected()
        origins.check_host(request, instance.config.http_hosts)
        route, path = _ROUTER.find(request.method, request.rel_url.raw_path)
        origins.check_origin(request, may_be_linked=route.is_public)
        # A password may have been set since the connection's last request.
        client.session.set_authenticated(not needs_login)
        call = Call(request, path, client, self._turns)
        if not route.is_public:
            await login.log_in(call)
        return await route.handler(call)

    def _explain(self, failure: Exception) -> HttpError:
        if isinstance(failure, HttpError):
            return failure
        if isinstance(failure, ReplyError):
            return from_reply(failure)
        if isinstance(failure, TransferError):
            return HttpError(400, str(failure))
        if isinstance(failure, ConnectionError):
            return HttpError(503, "the connection is closed")
        self._instance.internal_errors += 1
        # The exception's own text is left out, since it may quote a key, a value or a password.
        frames = "".join(traceback.format_tb(failure.__traceback__))
        kind = type(failure).__name__
        self._instance.host.log("warning", f"Internal error in an HTTP request: {kind}\n{frames}")
        return HttpError(500, "internal error: the server's log has the details")


def _too_many_clients() -> HttpError:
    return HttpError(503, "max number of clients reached", "TOO_MANY_CLIENTS")


def _protected() -> HttpError:
    message = (
        "the server is in protected mode: the default user has no password, so only clients on "
        "the loopback interface are served. Set a password with 'requirepass' or an ACL rule or, "
        "if the network is trusted, set 'protected-mode no'."
    )
    return HttpError(403, message, "DENIED")

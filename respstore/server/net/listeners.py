"""The listening sockets, kept in line with the configuration."""

import asyncio
import os
import socket
from contextlib import suppress
from importlib.util import find_spec
from typing import TYPE_CHECKING

from respstore.config import ConfigError
from respstore.config.directive import LISTENERS
from respstore.core.hooks import Service
from respstore.core.instance import Instance
from respstore.server.net.clients import Clients
from respstore.server.net.sockets import listen_tcp, listen_unix, unused_port

if TYPE_CHECKING:
    from ssl import SSLContext

    from respstore.server.http.site import Site

_ACCEPTS_PER_TURN = 100
# An HTTP connection takes far longer to set up, above all with TLS.
_HTTP_ACCEPTS_PER_TURN = 2


class Listeners(Service):
    """`open` and `configure` may raise ConfigError."""

    def __init__(
        self, instance: Instance, loop: asyncio.AbstractEventLoop, clients: Clients
    ) -> None:
        super().__init__(instance)
        self.info_sections = ("server",)
        self.follows = LISTENERS
        self.is_open = False
        # An embedded server has clients that need no socket.
        self.may_be_none = False
        self._loop = loop
        self._clients = clients
        # By kind: tcp, tls, unix or http.
        self._sockets: dict[str, list[socket.socket]] = {}
        self._bound_to: dict[str, tuple[list[str], int]] = {}
        # Those that could not accept, for want of descriptors, and rest until the next tick.
        self._resting: list[socket.socket] = []
        self._is_starved = False
        self._tls_context: SSLContext | None = None
        self._tls_settings: list[object] = []
        self._site: Site | None = None
        instance.provide(Listeners, self)

    def open(self, any_port: bool = False) -> None:
        """With `any_port`, a free port is taken and becomes the `port` setting."""
        config = self.instance.config
        self.is_open = True
        if any_port and (chosen := listen_tcp(config.bind, 0, config.tcp_backlog)):
            config.port = chosen[0].getsockname()[1]
            self._bound_to["tcp"] = (config.bind, config.port)
            self._serve("tcp", chosen)
        self._load_tls()
        self._bind()
        if config.unixsocket:
            path = os.path.normpath(os.path.join(config.dir, config.unixsocket))
            if not os.path.isabs(config.unixsocket) and os.path.samefile(config.dir, "."):
                path = config.unixsocket  # A socket's path is limited to about 100 bytes.
            self._serve("unix", [listen_unix(path, config.unixsocketperm, config.tcp_backlog)])
        if not (self.all() or self.may_be_none):
            raise ConfigError("Configured to not listen anywhere: set port, tls-port or unixsocket")

    def open_http(self) -> None:
        """Serve HTTP on a free port, which becomes the `http-port` setting."""
        config = self.instance.config
        self._http_site()
        if not self.is_open:
            config.http_port = unused_port(config.bind)
        elif chosen := listen_tcp(config.bind, 0, config.tcp_backlog):
            config.http_port = chosen[0].getsockname()[1]
            self._bound_to["http"] = (config.bind, config.http_port)
            self._serve("http", chosen)

    def close(self) -> None:
        self.is_open = False
        for kind in list(self._sockets):
            self._close(kind)

    def kinds(self) -> list[str]:
        return [kind for kind, listeners in self._sockets.items() if listeners]

    def all(self) -> list[tuple[socket.socket, str]]:
        return [(each, kind) for kind, listeners in self._sockets.items() for each in listeners]

    def accept(self, listener: socket.socket, kind: str) -> None:
        for _ in range(_HTTP_ACCEPTS_PER_TURN if kind == "http" else _ACCEPTS_PER_TURN):
            try:
                client, _address = listener.accept()
            except (BlockingIOError, ConnectionError):
                return
            except OSError as error:
                self._rest(listener, error)
                return
            self._is_starved = False
            if kind == "http":
                is_secure = bool(self.instance.config.tls_port)
                self._http_site().welcome(client, self._tls_context if is_secure else None)
            else:
                self._clients.welcome(client, self._tls_context if kind == "tls" else None)

    def configure(self) -> None:
        if not self.is_open:
            return
        config = self.instance.config
        # CONFIG SET has Redis's words for each kind of failure, and the log has the cause.
        refusal = "Unable to update TLS configuration. Check server logs."
        try:
            self._load_tls()
            refusal = "Unable to listen on this port. Check server logs."
            if any(addresses != config.bind for addresses, _ in self._bound_to.values()):
                refusal = "Failed to bind to specified addresses."
            self._bind()
        except ConfigError as error:
            self.instance.host.log("warning", str(error))
            raise ConfigError(refusal) from None

    def tick(self) -> bool:
        if self._resting:
            for listener, kind in self.all():
                if listener in self._resting:
                    self._loop.add_reader(listener.fileno(), self.accept, listener, kind)
            self._resting = []
        return False

    def info(self, section: str) -> dict[str, object]:
        if section != "server":
            return {}
        fields: dict[str, object] = {}
        for number, kind in enumerate(self.kinds()):
            if kind == "unix":
                parts = [f"bind={self.instance.config.unixsocket}"]
            else:
                addresses, port = self._bound_to[kind]
                parts = [f"bind={address}" for address in addresses] + [f"port={port}"]
            fields[f"listener{number}"] = ",".join([f"name={kind}", *parts])
        return fields

    def _bind(self) -> None:
        config = self.instance.config
        wanted = {"tcp": (config.bind, config.port), "tls": (config.bind, config.tls_port)}
        wanted["http"] = (config.bind, config.http_port)
        if config.http_port:
            self._http_site()
        changed = [kind for kind in wanted if wanted[kind] != self._bound_to.get(kind)]
        for kind in changed:
            self._close(kind)
        for kind in changed:
            addresses, port = wanted[kind]
            self._serve(kind, listen_tcp(addresses, port, config.tcp_backlog) if port else [])
            self._bound_to[kind] = wanted[kind]

    def _http_site(self) -> "Site":
        if self._site is None:
            if find_spec("aiohttp") is None:
                raise ConfigError("http-port needs the http extra: pip install 'respstore[http]'")
            from respstore.server.http.site import Site

            self._site = Site(self._loop, self._clients)
        return self._site

    def _serve(self, kind: str, listeners: list[socket.socket]) -> None:
        self._sockets[kind] = listeners
        for listener in listeners:
            listener.setblocking(False)
            if mark := self.instance.config.socket_mark_id:
                try:
                    listener.setsockopt(socket.SOL_SOCKET, socket.SO_MARK, mark)
                except (OSError, AttributeError) as error:
                    raise ConfigError(f"socket-mark-id: {error}") from None
            self._loop.add_reader(listener.fileno(), self.accept, listener, kind)

    def _close(self, kind: str) -> None:
        self._bound_to.pop(kind, None)
        for listener in self._sockets.pop(kind, []):
            self._loop.remove_reader(listener.fileno())
            with suppress(OSError):
                if kind == "unix":
                    os.unlink(listener.getsockname())
                # This frees the port even if a forked child holds a copy of the socket.
                listener.shutdown(socket.SHUT_RDWR)
            listener.close()

    def _rest(self, listener: socket.socket, error: OSError) -> None:
        if not self._is_starved:
            self._is_starved = True
            self.instance.host.log("warning", f"Cannot accept connections: {error.strerror}")
        if listener not in self._resting:
            self._loop.remove_reader(listener.fileno())
            self._resting.append(listener)

    def _load_tls(self) -> None:
        """Again whenever a setting or a file has changed, which is how certificates are renewed."""
        config = self.instance.config
        if not config.tls_port:
            return
        from respstore.server.net.tls import server_context

        settings: list[object] = []
        for name, value in vars(config).items():
            if name.startswith("tls_"):
                settings.append(value)
                if value and name.endswith("_file"):
                    with suppress(OSError):
                        settings.append(os.stat(os.path.join(config.dir, value)).st_ctime_ns)
        if settings != self._tls_settings:
            self._tls_context = server_context(config)
            self._tls_settings = settings

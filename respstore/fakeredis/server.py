"""`FakeServer`, `TcpFakeServer`, and which clients share a server."""

import errno
import os
import threading
from collections.abc import Mapping
from functools import cache
from typing import Any, ClassVar, Self

from respstore.base.releases import LAST_SERIES
from respstore.config import ConfigError
from respstore.fakeredis.spares import Loan
from respstore.testing.embedded import Embedded
from respstore.testing.server import Server

Version = tuple[int, ...] | int | float | str
DEFAULT_VERSION = (8,)

_SERVER_TYPES = ("redis", "valkey", "dragonfly", "kividb")
_OUTAGE = "FakeRedis is emulating a connection error"
_starting = threading.Lock()


class FakeServer:
    """Data for several clients to share. `config` holds directives, as `{b"requirepass": b"x"}`."""

    # The servers of clients that gave an address. Suites clear it, by this name, between tests.
    _servers_map: ClassVar[dict[object, "FakeServer"]] = {}

    def __init__(
        self,
        version: Version = DEFAULT_VERSION,
        server_type: str = "redis",
        config: Mapping[Any, Any] | None = None,
    ) -> None:
        if server_type not in _SERVER_TYPES:
            raise ValueError(f"Unsupported server type: {server_type}")
        self.version = _parse_version(version)
        self.server_type = server_type
        self.config = dict(config or {})
        # A Valkey with no version is the newest, although the default version is Redis's 8.
        wanted = (9,) if version is DEFAULT_VERSION and server_type == "valkey" else self.version
        self._release_setting = _answer_as(server_type, wanted)
        self._connected = True
        self._loan: Loan | None = None

    @classmethod
    def get_server(
        cls, key: object, version: Version = DEFAULT_VERSION, server_type: str = "redis"
    ) -> "FakeServer":
        """The one server of the process that has this key."""
        return cls._servers_map.get(key) or cls._servers_map.setdefault(
            key, FakeServer(version, server_type)
        )

    @property
    def respstore(self) -> Server:
        """The server itself, with its clock, faults and URL. It starts on first use."""
        loan = self._started()
        loan.may_pass_on = False
        return loan.server

    @property
    def _embedded(self) -> Embedded:
        return self._started().server._embedded

    def _started(self) -> Loan:
        if self._loan is None:
            with _starting:
                if self._loan is None:
                    settings = {os.fsdecode(name): value for name, value in self.config.items()}
                    if "answer_as" not in {name.replace("-", "_") for name in settings}:
                        settings |= self._release_setting
                    self._loan = Loan(settings)
        return self._loan

    @property
    def connected(self) -> bool:
        """While it is false every command raises ConnectionError. The data stays."""
        return self._connected

    @connected.setter
    def connected(self, connected: bool) -> None:
        if connected == self._connected:
            return
        self._connected = connected
        with self._embedded.borrowed() as runtime:
            runtime.outage = "" if connected else _OUTAGE
            if connected:
                runtime.controls.come_up()
            elif runtime.config.port:
                runtime.controls.go_down()

    @connected.deleter
    def connected(self) -> None:
        """`mock.patch.object` ends by deleting the attribute."""
        self.connected = True

    def __deepcopy__(self, memo: object) -> Self:
        return self


def server_at(address: object, version: Version, server_type: str) -> FakeServer:
    """Clients share a server if they agree on its address, its type and its major version."""
    key = (address, server_type, _parse_version(version)[0])
    return FakeServer.get_server(key, version, server_type)


@cache
def _answer_as(server_type: str, version: tuple[int, ...]) -> Mapping[str, str]:
    """The directive for the nearest release that the server can answer as.

    A major version alone means its last series, so that no command of that version is refused.
    fakeredis has the modules whatever the version.
    """
    last_series = LAST_SERIES.get(server_type)
    if last_series is None or not version:
        return {}
    major = min(max(version[0], min(last_series)), max(last_series))
    last = (major, last_series[major])
    if len(version) == 1 or version[:2] > last or major != version[0] or major == min(last_series):
        version = last
    elif server_type == "redis" and version[:2] == (8, 1):
        version = (8, 0)  # Redis has no 8.1.
    return {"answer_as": f"{server_type}-{'.'.join(map(str, version[:3]))}-full"}


def _parse_version(version: Version) -> tuple[int, ...]:
    if isinstance(version, tuple):
        return version
    if version == 8.10:
        return (8, 10)  # As a number it would print as 8.1.
    try:
        return tuple(map(int, str(version).partition("-")[0].split(".")))
    except ValueError:
        raise ValueError(f"Unsupported version: {version!r}") from None


class TcpFakeServer:
    """Has the methods of a `socketserver` server, but serves from the moment that it is bound."""

    def __init__(
        self,
        server_address: tuple[str, int],
        bind_and_activate: bool = True,
        server_type: str = "redis",
        server_version: Version = DEFAULT_VERSION,
    ) -> None:
        self.server_address = server_address
        self.fake_server = FakeServer(server_version, server_type)
        self._must_return = threading.Event()
        if bind_and_activate:
            self.server_bind()

    def server_bind(self) -> None:
        host, port = self.server_address
        host = {"": "0.0.0.0", "localhost": "127.0.0.1"}.get(host, host)
        self.fake_server.config |= {"bind": host, "port": port, "protected-mode": False}
        try:
            self.server_address = (host, self.fake_server.respstore.port)
        except ConfigError as error:
            is_taken = os.strerror(errno.EADDRINUSE) in str(error)
            code = errno.EADDRINUSE if is_taken else errno.EADDRNOTAVAIL
            raise OSError(code, str(error)) from None

    def server_activate(self) -> None:
        """Binding has started the server already."""

    def serve_forever(self, poll_interval: float = 0.5) -> None:
        """Return once another thread calls `shutdown`."""
        if not self._must_return.is_set():
            self.fake_server.connected = True
        self._must_return.wait()
        self._must_return.clear()

    def shutdown(self) -> None:
        """Drop all clients and refuse new ones. The data stays for the next `serve_forever`."""
        self._must_return.set()
        if self.fake_server._embedded.is_running():
            self.fake_server.connected = False

    def server_close(self) -> None:
        self.fake_server.respstore.stop()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.server_close()

"""Opening listening sockets, and naming addresses as Redis does."""

import errno
import os
import socket
import stat
from typing import Any
from urllib.parse import quote

from respstore.base.errors import to_bytes
from respstore.config import Config, ConfigError

_WILDCARDS = {"*": "0.0.0.0", "::*": "::"}
_LOOPBACK = {"*": "127.0.0.1", "0.0.0.0": "127.0.0.1", "::*": "::1", "::": "::1"}
# The machine lacks the address or its whole family, which `bind -address` allows.
_UNAVAILABLE = (errno.EADDRNOTAVAIL, errno.EAFNOSUPPORT, errno.EPROTONOSUPPORT, errno.ENOPROTOOPT)
_FREE_PORT_ATTEMPTS = 10


def listen_tcp(addresses: list[str], port: int, backlog: int) -> list[socket.socket]:
    """A socket for each address of `bind`. Port 0 takes one that is free on all of them."""
    for _ in range(0 if port else _FREE_PORT_ATTEMPTS):
        try:
            return _listen_on_all(addresses, 0, backlog)
        except ConfigError:
            pass
    return _listen_on_all(addresses, port, backlog)


def _listen_on_all(addresses: list[str], port: int, backlog: int) -> list[socket.socket]:
    listeners: list[socket.socket] = []
    for address in addresses:
        host = address.removeprefix("-")
        host = _WILDCARDS.get(host, host)
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        try:
            listeners.append(socket.create_server((host, port), family=family, backlog=backlog))
        except (OSError, TypeError) as error:
            code = getattr(error, "errno", None) or 0
            if address.startswith("-") and code in _UNAVAILABLE:
                continue
            for listener in listeners:
                listener.close()
            reason = os.strerror(code) if code > 0 else "no such address"
            raise ConfigError(f"Failed listening on port {port} of {host}: {reason}") from None
        port = listeners[-1].getsockname()[1]
    return listeners


def listen_unix(path: str, permissions: int, backlog: int) -> socket.socket:
    if not hasattr(socket, "AF_UNIX"):
        raise ConfigError("unixsocket: this system has no Unix sockets")
    listener = socket.socket(socket.AF_UNIX)
    try:
        if _is_abandoned(path):
            os.unlink(path)
        listener.bind(path)
        if permissions:
            os.chmod(path, permissions)
        listener.listen(backlog)
    except OSError as error:
        listener.close()
        raise ConfigError(f"Failed opening Unix socket {path}: {error.strerror or error}") from None
    return listener


def _is_abandoned(path: str) -> bool:
    """Whether a dead server left its socket here. A live one's, or any other file, must stay."""
    if not os.path.exists(path) or not stat.S_ISSOCK(os.stat(path).st_mode):
        return False
    with socket.socket(socket.AF_UNIX) as probe:
        probe.setblocking(False)
        return probe.connect_ex(path) == errno.ECONNREFUSED


def keep_alive(client: socket.socket, idle_seconds: int) -> None:
    """Notice a dead peer after about twice `idle_seconds`."""
    client.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
    idle_seconds = min(idle_seconds, 32767)  # The most that Linux takes.
    for name, value in (
        ("TCP_KEEPIDLE", idle_seconds),
        ("TCP_KEEPALIVE", idle_seconds),
        ("TCP_KEEPINTVL", max(idle_seconds // 3, 1)),
        ("TCP_KEEPCNT", 3),
    ):
        if hasattr(socket, name):
            client.setsockopt(socket.IPPROTO_TCP, getattr(socket, name), value)


def address_text(address: Any) -> str:
    """`127.0.0.1:6379`, `[::1]:6379` or `/path/to/socket:0`."""
    if isinstance(address, str):
        return f"{address}:0"
    host, port = address[:2]
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def reachable_host(config: Config) -> str:
    """An address at which a client on this machine finds the server."""
    address = next(iter(config.bind), "*").removeprefix("-")
    return _LOOPBACK.get(address, address)


def console_url(config: Config) -> str:
    scheme = "https" if config.tls_port else "http"
    return f"{scheme}://{address_text((reachable_host(config), config.http_port))}"


def unused_port(addresses: list[str]) -> int:
    placeholders = listen_tcp(addresses, 0, 1)
    port: int = placeholders[0].getsockname()[1]
    for each in placeholders:
        each.close()
    return port


def server_url(host: str, port: int, password: str) -> str:
    login = f"default:{quote(to_bytes(password), safe='')}@" if password else ""
    return f"redis://{login}{address_text((host, port))}"

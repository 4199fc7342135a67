"""A blocking connection to the server at a URL. It needs no redis-py, and reads that one's URLs."""

import os
import socket
import ssl
from contextlib import ExitStack, closing
from typing import Any, Final
from urllib.parse import SplitResult, parse_qsl, unquote, urlsplit

import hiredis

from respstore.base.errors import ReplyError, to_bytes
from respstore.keyspace.keyspace import DEFAULT_STORE
from respstore.resp.reply_reader import INCOMPLETE, ReplyReader
from respstore.resp.writer import encode_request
from respstore.transfer.conversation import Request, TransferError, ask, converse

_DEFAULT_PORT: Final = 6379
_DEFAULT_TIMEOUT_SECONDS: Final = 60
_CHUNK_BYTES: Final = 1 << 16
_REPLY_BYTES: Final = 1 << 32
# Far more than a page of an export has.
_REPLY_ELEMENTS: Final = 1_000_000
_TLS_OPTIONS: Final = (
    "ssl_ca_certs ssl_ca_path ssl_certfile ssl_keyfile ssl_password "
    "ssl_check_hostname ssl_cert_reqs"
).split()


class ServerConnection:
    """Raises TransferError, whose message never holds the password."""

    def __init__(self, url: str) -> None:
        try:
            parts = urlsplit(url)
            options = dict(parse_qsl(parts.query))
            self._place = _place_of(parts)
            self.database = _database_of(parts, options)
            timeout = float(options.get("socket_timeout", _DEFAULT_TIMEOUT_SECONDS))
        except ValueError:
            raise TransferError(
                "the URL must be like redis://user:password@host:6379, rediss://host or "
                "unix:///path, with any / ? # or [ in the password percent-encoded"
            ) from None
        try:
            self._socket = _connect(parts, options, timeout)
        except (OSError, ValueError, OverflowError) as error:
            raise TransferError(f"cannot connect to {self._place}: {error}") from None
        self._reader = ReplyReader(_REPLY_ELEMENTS, _REPLY_BYTES)
        user = unquote(parts.username or "") or options.get("username")
        password = unquote(parts.password or "") or options.get("password")
        password = password or os.environ.get("REDISCLI_AUTH")
        try:
            if user or password:
                login = ask(b"AUTH", to_bytes(user or "default"), to_bytes(password or ""))
                converse(login, self.exchange)
        except TransferError:
            self.close()
            raise

    def exchange(self, requests: list[Request]) -> list[Any]:
        """It stops at an error. Were a store locked, each request would wait to fail alike."""
        replies: list[Any] = []
        try:
            self._send(b"".join([encode_request(request) for request in requests]))
            while len(replies) < len(requests):
                replies.append(self._read())
                if isinstance(replies[-1], ReplyError):
                    break
        except (OSError, hiredis.ProtocolError) as error:
            raise TransferError(f"the connection to {self._place} failed: {error}") from None
        return replies

    def _read(self) -> Any:
        while (reply := self._reader.next_reply()) is INCOMPLETE:
            data = self._socket.recv(_CHUNK_BYTES)
            if not data:
                raise ConnectionError("the server closed it")
            self._reader.feed(data)
        return reply

    def _send(self, data: bytes) -> None:
        view = memoryview(data)
        try:
            # The timeout is for each pause, however long the whole takes.
            for start in range(0, len(view), _CHUNK_BYTES):
                self._socket.sendall(view[start : start + _CHUNK_BYTES])
        except (ConnectionError, ssl.SSLError):
            pass  # Reading finds the failure too, and before it any reason that the server gave.

    def close(self) -> None:
        self._socket.close()


def connect_to_store(url: str, name: bytes) -> ServerConnection:
    """To the server at the URL or, if that is a node of a cluster, to the one with the store."""
    with ExitStack() as unless_kept:
        connection = unless_kept.enter_context(closing(ServerConnection(url)))
        (greeting,) = connection.exchange([[b"HELLO", b"2"]])
        if isinstance(greeting, list) and b"cluster" in greeting:
            if name == DEFAULT_STORE:
                # A cluster of several shards refuses this before anything has been written.
                converse(ask(b"OS.SCAN", name, b"0", b"COUNT", b"1"), connection.exchange)
            (reply,) = connection.exchange([[b"OS.INFO", name]])
            if isinstance(reply, ReplyError) and reply.message.startswith("MOVED "):
                return ServerConnection(_redirected(url, reply.message.split()[-1]))
        unless_kept.pop_all()
    return connection


def _redirected(url: str, place: str) -> str:
    parts = urlsplit(url)
    host, _, port = place.rpartition(":")
    return with_address(parts, host or address_in(parts)[0], port)


def address_in(url: SplitResult) -> tuple[str, int]:
    """Raises ValueError for a port that is not one."""
    return url.hostname or "localhost", url.port or _DEFAULT_PORT


def with_address(url: SplitResult, host: str, port: int | str) -> str:
    """The URL of another server, with this one's login and options."""
    login, at, _ = url.netloc.rpartition("@")
    place = f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
    return url._replace(netloc=login + at + place).geturl()


def _place_of(parts: SplitResult) -> str:
    if parts.scheme == "unix":
        return parts.path
    if parts.scheme not in ("redis", "rediss") or "@" in parts.path + parts.fragment:
        raise ValueError(parts.scheme)
    host, port = address_in(parts)
    return f"{host}:{port}"


def _database_of(parts: SplitResult, options: dict[str, str]) -> int:
    in_path = "" if parts.scheme == "unix" else parts.path.strip("/")
    return int(options.get("db") or in_path or 0)


def _connect(parts: SplitResult, options: dict[str, str], timeout: float) -> socket.socket:
    for name in options:
        if name.startswith("ssl_") and (name not in _TLS_OPTIONS or parts.scheme != "rediss"):
            raise ValueError(f"{name} is not an option of {parts.scheme}:// URLs here")
    if parts.scheme == "unix":
        with socket.socket(socket.AF_UNIX) as local:
            local.settimeout(timeout)
            local.connect(unquote(parts.path))
            return local.dup()
    host, port = address_in(parts)
    context = _tls_context(options) if parts.scheme == "rediss" else None
    plain = socket.create_connection((host, port), timeout)
    plain.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return plain if context is None else context.wrap_socket(plain, server_hostname=host)


def _tls_context(options: dict[str, str]) -> ssl.SSLContext:
    for name in ("ssl_ca_certs", "ssl_certfile", "ssl_keyfile"):
        if name in options:
            os.stat(options[name])  # The ssl module does not say which file is missing.
    context = ssl.create_default_context(
        cafile=options.get("ssl_ca_certs"), capath=options.get("ssl_ca_path")
    )
    if options.get("ssl_check_hostname", "").lower() in ("0", "false", "no"):
        context.check_hostname = False
    if options.get("ssl_cert_reqs", "").lower() == "none":
        context.check_hostname = False
        context.verify_mode = ssl.CERT_NONE
    if "ssl_certfile" in options:
        context.load_cert_chain(
            options["ssl_certfile"], options.get("ssl_keyfile"), options.get("ssl_password")
        )
    return context

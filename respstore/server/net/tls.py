"""TLS, run over memory so that a connection can be served while the loop stands still."""

import os
import ssl
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from respstore.config import Config, ConfigError

_PROTOCOLS = {"tlsv1.2": ssl.TLSVersion.TLSv1_2, "tlsv1.3": ssl.TLSVersion.TLSv1_3}
_CLIENT_CERTIFICATES = {
    "no": ssl.CERT_NONE,
    "optional": ssl.CERT_OPTIONAL,
    "yes": ssl.CERT_REQUIRED,
}
_RECORD_BYTES = 16 * 1024
# How long OpenSSL lets a session be resumed. Python cannot change it.
_SESSION_SECONDS = 7200


class TlsLayer:
    """The server's end of one connection."""

    def __init__(self, context: ssl.SSLContext) -> None:
        self._incoming = ssl.MemoryBIO()
        self._outgoing = ssl.MemoryBIO()
        self._stream = context.wrap_bio(self._incoming, self._outgoing, server_side=True)
        # The client has said goodbye, or has broken the protocol.
        self.ended = False
        self.failure: str | None = None

    def decrypt(self, data: bytes) -> bytes:
        """This also drives the handshake, so send `outgoing()` afterwards."""
        self._incoming.write(data)
        records = []
        try:
            while record := self._stream.read(_RECORD_BYTES):
                records.append(record)
            self.ended = True
        except ssl.SSLWantReadError:
            pass
        except ssl.SSLError as error:
            self.ended = True
            self.failure = error.reason
        return b"".join(records)

    def encrypt(self, data: bytes) -> bytes:
        # A stream that has failed takes no more, and its connection is closing.
        with suppress(ssl.SSLError):
            self._stream.write(data)
        return self.outgoing()

    def farewell(self) -> bytes:
        with suppress(ssl.SSLError):
            self._stream.unwrap()
        return self.outgoing()

    def outgoing(self) -> bytes:
        return self._outgoing.read()


class _ServerContext(ssl.SSLContext):
    """With session tickets turned off, it resumes no session from its cache either."""

    def wrap_bio(self, *args: Any, **options: Any) -> ssl.SSLObject:
        if self.num_tickets:
            return super().wrap_bio(*args, **options)
        stream = _with_empty_session_cache(self).wrap_bio(*args, **options)
        stream.context = self
        return stream


def _with_empty_session_cache(context: ssl.SSLContext) -> ssl.SSLContext:
    """A context to begin one connection with, so that it cannot resume a TLS 1.2 session.

    Python cannot turn OpenSSL's session cache off. A connection keeps the cache and the settings
    below from the context that made it, and takes all else from the one it is then given.
    """
    blank = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    for name in ("options", "verify_mode", "minimum_version", "maximum_version", "num_tickets"):
        setattr(blank, name, getattr(context, name))
    return blank


def server_context(config: Config) -> ssl.SSLContext:
    """For `tls-port`. May raise ConfigError."""
    if not (config.tls_cert_file and config.tls_key_file):
        raise ConfigError("TLS needs tls-cert-file and tls-key-file")
    if config.tls_auth_clients != "no" and not (config.tls_ca_cert_file or config.tls_ca_cert_dir):
        raise ConfigError(
            "TLS needs tls-ca-cert-file or tls-ca-cert-dir to verify clients, "
            "or else tls-auth-clients no"
        )
    context = _configured(_ServerContext(ssl.PROTOCOL_TLS_SERVER), config)
    _load_identity(context, config, "tls")
    context.verify_mode = _CLIENT_CERTIFICATES[config.tls_auth_clients]
    if not config.tls_prefer_server_ciphers:
        context.options &= ~ssl.OP_CIPHER_SERVER_PREFERENCE
    wants_shorter_sessions = (
        "tls-session-cache-timeout" in config.given
        and config.tls_session_cache_timeout < _SESSION_SECONDS
    )
    if not config.tls_session_caching or wants_shorter_sessions:
        context.options |= ssl.OP_NO_TICKET
        context.num_tickets = 0
    if config.tls_dh_params_file:
        with _blaming("tls-dh-params-file"):
            context.load_dh_params(os.path.join(config.dir, config.tls_dh_params_file))
    return context


def client_context(config: Config) -> ssl.SSLContext:
    """For links to other servers, which, as in Redis, are known by their CA and not by name."""
    context = _configured(ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT), config)
    context.check_hostname = False
    if config.tls_client_cert_file:
        _load_identity(context, config, "tls-client")
    elif config.tls_cert_file:
        _load_identity(context, config, "tls")
    return context


@contextmanager
def _blaming(directive: str) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", None) or error.args[0]
        raise ConfigError(f"{directive}: {reason}") from None


def _configured(context: ssl.SSLContext, config: Config) -> ssl.SSLContext:
    context.options |= ssl.OP_NO_RENEGOTIATION
    names = config.tls_protocols.lower().split() or list(_PROTOCOLS)
    if not set(names) <= _PROTOCOLS.keys():
        raise ConfigError("tls-protocols: only TLSv1.2 and TLSv1.3 are supported")
    context.minimum_version = min(_PROTOCOLS[name] for name in names)
    context.maximum_version = max(_PROTOCOLS[name] for name in names)
    if config.tls_ciphersuites:
        raise ConfigError("tls-ciphersuites is not supported: Python cannot choose TLS 1.3 suites")
    if config.tls_ciphers:
        with _blaming("tls-ciphers"):
            context.set_ciphers(config.tls_ciphers)
    if config.tls_ca_cert_file:
        with _blaming("tls-ca-cert-file"):
            context.load_verify_locations(os.path.join(config.dir, config.tls_ca_cert_file))
    if config.tls_ca_cert_dir:
        with _blaming("tls-ca-cert-dir"):
            context.load_verify_locations(capath=os.path.join(config.dir, config.tls_ca_cert_dir))
    return context


def _load_identity(context: ssl.SSLContext, config: Config, prefix: str) -> None:
    certificate, key, password = (
        getattr(config, f"{prefix.replace('-', '_')}_{name}")
        for name in ("cert_file", "key_file", "key_file_pass")
    )
    with _blaming(f"{prefix}-cert-file and {prefix}-key-file"):
        # With no password at all, OpenSSL would ask for one on the terminal.
        context.load_cert_chain(
            os.path.join(config.dir, certificate), os.path.join(config.dir, key), lambda: password
        )

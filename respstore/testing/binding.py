"""Which test server a connection of redis-py's or valkey-py's belongs to."""

from typing import Any

from respstore.testing.channel import Channel
from respstore.testing.client_options import without_transport
from respstore.testing.embedded import Embedded, embedded_at


class BoundConnection:
    """Goes before a library's `Connection` among a class's bases.

    With `server`, it reaches that server whatever address it has. Without, the address must be that
    of a `Server` of this process. Either way it never reaches any other.
    """

    channel: Channel | None = None
    host: str
    port: int

    def __init__(self, *args: Any, server: Any = None, **options: Any) -> None:
        self.server = server
        super().__init__(*args, **without_transport(options))

    def find_server(self) -> Embedded:
        if self.server is None:
            return embedded_at(self.host, self.port)
        embedded: Embedded = self.server._embedded
        return embedded

    def get_resolved_ip(self) -> str:
        """redis-py would ask DNS about the host."""
        return "127.0.0.1"


class Answered:
    """Stands for a connection in `parse_response`, when its reply has been read already."""

    __slots__ = ("__dict__", "_connection", "_reply")
    encoder: Any

    def __init__(self, connection: Any, reply: object) -> None:
        self.__dict__ = connection.__dict__
        self._connection = connection
        self._reply = reply

    def read_response(self, disable_decoding: bool = False, **options: object) -> Any:
        if disable_decoding or not self.encoder.decode_responses:
            return self._reply
        return self.encoder.decode(self._reply)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._connection, name)

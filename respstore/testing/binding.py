"""Which test server a connection of redis-py's or valkey-py's belongs to."""

from typing import Any, ClassVar

from respstore.testing.channel import Channel
from respstore.testing.client_options import (
    ClientLibrary,
    client_arguments,
    options_of_pool,
    parameters,
    without_transport,
)
from respstore.testing.embedded import Embedded, embedded_at


class BoundConnection:
    """Goes before a library's `Connection` among a class's bases.

    With `server`, it reaches that server whatever address it has. Without, the address must be that
    of a `Server` of this process. Either way it never reaches any other.
    """

    channel: Channel | None = None
    # Whether a blocking command is left to its own timeout, however short `socket_timeout` is.
    is_patient = False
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


class BoundClient:
    """Goes before a library's `Redis` among a class's bases, to keep it from real servers.

    Code makes more clients of a client's class, as by `from_url` and `from_pool`. Those reach the
    `Server` of this process that has their address, or none.
    """

    library: ClassVar[ClientLibrary]

    def __init__(self, *args: Any, **options: Any) -> None:
        options = by_name(self.library, args, options)
        pool = options.get("connection_pool")
        if pool is not None and not may_reach_a_real_server(self.library, pool):
            super().__init__(**options)
            return
        if pool is not None:
            options |= options_of_pool(self.library, pool)
        super().__init__(**client_arguments(self.library, options, {}))
        self.auto_close_connection_pool = True


def by_name(
    library: ClientLibrary, args: tuple[Any, ...], options: dict[str, Any]
) -> dict[str, Any]:
    """A client's arguments, with a name for each that was given by position."""
    known = parameters(library.client)
    if len(args) > len(known):
        raise TypeError(f"{library.client.__name__}() got too many positional arguments")
    return options | dict(zip(known, args, strict=False))


def may_reach_a_real_server(library: ClientLibrary, pool: Any) -> bool:
    """False for a pool of bound connections, and for a mock."""
    if not issubclass(type(pool), library.pool):
        return False
    kind = pool.connection_class
    return isinstance(kind, type) and not issubclass(kind, BoundConnection)

"""What the fake clients and connections of both libraries, sync and async, have in common."""

from typing import Any, ClassVar, Self

from respstore.fakeredis.server import DEFAULT_VERSION, FakeServer, Version, server_at
from respstore.testing.binding import BoundConnection, by_name, may_reach_a_real_server
from respstore.testing.client_options import (
    ClientLibrary,
    client_arguments,
    options_of_pool,
    parameters,
    with_driver_info,
)

# fakeredis's own options that mean nothing here. Lua's usual modules are always there.
_IGNORED = ("lua_modules", "client_class", "client_info", "writer")


class FakeConnectionBase(BoundConnection):
    """Goes first among a connection class's bases."""

    library: ClassVar[ClientLibrary]
    default_server_type: ClassVar[str] = "redis"
    is_patient = True

    def __init__(
        self,
        *args: Any,
        server: FakeServer | None = None,
        version: Version = DEFAULT_VERSION,
        server_type: str | None = None,
        connected: bool | None = None,
        **options: Any,
    ) -> None:
        for name in _IGNORED:
            options.pop(name, None)
        if server is None:
            address = _address(dict(zip(("host", "port"), args, strict=False)) | options)
            server = server_at(address, version, server_type or self.default_server_type)
        if connected is not None:
            server.connected = connected
        super().__init__(*args, server=server, **with_driver_info(self.library.client, options))

    def register_connect_callback(self, callback: Any) -> None:
        """A subscriber calls this as it takes the connection.

        fakeredis always sends keyspace notifications. Until someone may listen they would only
        slow every write down.
        """
        super().register_connect_callback(callback)  # type: ignore[misc]
        embedded = self.find_server()
        if isinstance(self.server, FakeServer) and not embedded.is_parents:
            with embedded.borrowed() as runtime:
                runtime.notify_of_keys(runtime.config.notify_keyspace_events or "AKE")


class FakeClientBase:
    """Goes first among a client class's bases."""

    library: ClassVar[ClientLibrary]
    parse_url: ClassVar[Any]

    def __init__(
        self,
        *args: Any,
        server: FakeServer | None = None,
        version: Version = DEFAULT_VERSION,
        server_type: str | None = None,
        connected: bool | None = None,
        connection_class: Any = None,
        connection_pool_class: Any = None,
        **options: Any,
    ) -> None:
        library = self.library
        known = parameters(library.client)
        options = by_name(library, args, options)
        has_address = bool(options.keys() & {"host", "path"} or options.get("unix_socket_path"))
        pool = options.get("connection_pool")
        if pool is not None and not may_reach_a_real_server(library, pool):
            super().__init__(**{name: options[name] for name in options.keys() & known.keys()})
            return
        if pool is not None:
            has_address = True
            options |= options_of_pool(library, pool) | {"path": pool.connection_kwargs.get("path")}
        server_type = server_type or library.connection.default_server_type
        if server is None and has_address:
            server = server_at(_address(options), version, server_type)
        elif server is None:
            server = FakeServer(version, server_type)
        if connected is not None:
            server.connected = connected
        if isinstance(connection_class, type) and issubclass(connection_class, BoundConnection):
            library = library._replace(connection=connection_class)
        if connection_pool_class is not None:
            library = library._replace(pool=connection_pool_class, fast_pool=connection_pool_class)
        given = {name: value for name, value in options.items() if name in known}
        address = {name: given.get(name, known[name]) for name in ("host", "port")}
        arguments = client_arguments(library, given, {"server": server, **address})
        super().__init__(**arguments)
        self.auto_close_connection_pool = True

    @classmethod
    def from_url(cls, url: str, *args: Any, **options: Any) -> Self:
        from_url = dict(cls.parse_url(url))
        from_url.pop("connection_class", None)  # That of the URL's scheme is a real one.
        options.setdefault("host", "localhost")
        return cls(**options | from_url)


def _address(options: dict[str, Any]) -> str:
    path = options.get("path") or options.get("unix_socket_path")
    return str(path or f"{options.get('host', 'localhost')}:{options.get('port', 6379)}")

"""Makes redis-py's options into a client that can reach one test server and nothing else."""

import inspect
from collections.abc import Mapping
from functools import cache
from importlib import import_module
from typing import Any, NamedTuple

from respstore.testing.shortcuts import allows_shortcuts

# These belong to the client. All other options belong to its pool.
_CLIENT_ONLY = ("single_connection_client", "auto_close_connection_pool", "connection_pool")
_SHARED = ("credential_provider", "event_dispatcher")


class ClientLibrary(NamedTuple):
    """The classes of redis-py or valkey-py, sync or async, and ours that stand on them."""

    client: Any
    pool: Any
    connection: Any
    fast_pool: Any


def real_client_class(package: str) -> Any:
    """`Redis`, found by way of its subclass, since the test may have put a mock under its name."""
    return import_module(f"{package}.client").Pipeline.__mro__[1]


def real_pool_class(package: str) -> Any:
    return import_module(f"{package}.connection").BlockingConnectionPool.__mro__[1]


@cache
def parameters(client_class: Any) -> dict[str, Any]:
    """The constructor's arguments, in order, with their defaults."""
    signature = inspect.signature(client_class.__init__)
    return {name: each.default for name, each in list(signature.parameters.items())[1:]}


def checkout_arguments(pool_class: Any) -> tuple[str, ...]:
    """Before 5.3, redis-py's `get_connection` needs a command's name. Later it warns of one."""
    name = inspect.signature(pool_class.get_connection).parameters.get("command_name")
    return ("_",) if name is not None and name.default is name.empty else ()


def without_transport(options: Mapping[str, Any]) -> dict[str, Any]:
    """Less the options for TLS and Unix sockets."""
    return {
        name: value
        for name, value in options.items()
        if not name.startswith("ssl") and name not in ("path", "unix_socket_path")
    }


def options_of_pool(library: ClientLibrary, pool: Any) -> dict[str, Any]:
    """What a pool for some other server says about its connections, as a client's options."""
    known = parameters(library.client).keys() - {"connection_pool", "maint_notifications_config"}
    return {name: value for name, value in pool.connection_kwargs.items() if name in known}


def client_arguments(
    library: ClientLibrary, options: Mapping[str, Any], binding: Mapping[str, Any]
) -> dict[str, Any]:
    """The arguments for the client's class, with a new pool. `binding` goes to its connections."""
    defaults = parameters(library.client)
    given = {
        name: value
        for name, value in without_transport(options).items()
        if name == "retry" or value is not defaults.get(name, inspect.Parameter.empty)
    }
    for_pool = {name: value for name, value in given.items() if name not in _CLIENT_ONLY}
    for_pool = with_driver_info(library.client, for_pool)
    if "maint_notifications_config" in defaults:
        for_pool["maint_notifications_config"] = _no_maintenance()
    pool_class = library.fast_pool if allows_shortcuts(for_pool) else library.pool
    pool = pool_class(connection_class=library.connection, **{"db": 0, **for_pool, **binding})
    for_client = {name: given[name] for name in (_CLIENT_ONLY[0], *_SHARED) if name in given}
    return for_client | {"connection_pool": pool}


def with_driver_info(client_class: Any, options: dict[str, Any]) -> dict[str, Any]:
    """Left to itself, redis-py reads its version from the disk for every connection."""
    if options.keys() & {"lib_name", "lib_version", "driver_info"}:
        return options
    return options | _driver_info(client_class)


@cache
def _driver_info(client_class: Any) -> dict[str, Any]:
    if "driver_info" not in parameters(client_class):
        return {}
    redis = import_module("redis")
    return {"driver_info": redis.DriverInfo(lib_version=redis.__version__)}


@cache
def _no_maintenance() -> Any:
    """These notices come only from Redis's cloud, and asking for them lengthens each handshake."""
    return import_module("redis.maint_notifications").MaintNotificationsConfig(enabled=False)

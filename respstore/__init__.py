"""A Redis-compatible server, with durable object stores and a clock that tests control.

Each name is imported on first use, so that importing the package costs next to nothing.
"""

# Importing `typing` for this would cost more than all the rest.
TYPE_CHECKING = False

if TYPE_CHECKING:
    from respstore.client import (
        AsyncCachedFunction,
        AsyncHeldLock,
        AsyncObjectStore,
        AsyncWatermark,
        CachedFunction,
        CacheInfo,
        Codec,
        Conflict,
        HeldLock,
        InvalidKey,
        JsonCodec,
        KeyAlreadyExists,
        KeyNotFound,
        Locked,
        LockLost,
        NotReplicated,
        NullValue,
        ObjectStore,
        ObjectStoreError,
        OutcomeUnknown,
        PolicyConflictWarning,
        Reconnect,
        StoreExists,
        StoreNotAvailable,
        ValueTooLarge,
        Watermark,
    )
    from respstore.config import ConfigError
    from respstore.server.disk import DiskError
    from respstore.testing.async_client import AsyncInProcessConnection
    from respstore.testing.groups.cluster import Cluster
    from respstore.testing.groups.sentinel_group import SentinelGroup
    from respstore.testing.patching import patch
    from respstore.testing.server import Server
    from respstore.testing.sync_client import InProcessConnection

__all__ = [
    "AsyncCachedFunction",
    "AsyncHeldLock",
    "AsyncInProcessConnection",
    "AsyncObjectStore",
    "AsyncWatermark",
    "CacheInfo",
    "CachedFunction",
    "Cluster",
    "Codec",
    "ConfigError",
    "Conflict",
    "DiskError",
    "HeldLock",
    "InProcessConnection",
    "InvalidKey",
    "JsonCodec",
    "KeyAlreadyExists",
    "KeyNotFound",
    "LockLost",
    "Locked",
    "NotReplicated",
    "NullValue",
    "ObjectStore",
    "ObjectStoreError",
    "OutcomeUnknown",
    "PolicyConflictWarning",
    "Reconnect",
    "SentinelGroup",
    "Server",
    "StoreExists",
    "StoreNotAvailable",
    "ValueTooLarge",
    "Watermark",
    "patch",
]

# All other names come from `respstore.client`.
_HOMES = {
    "AsyncInProcessConnection": "respstore.testing.async_client",
    "Cluster": "respstore.testing.groups.cluster",
    "ConfigError": "respstore.config",
    "DiskError": "respstore.server.disk",
    "InProcessConnection": "respstore.testing.sync_client",
    "SentinelGroup": "respstore.testing.groups.sentinel_group",
    "Server": "respstore.testing.server",
    "patch": "respstore.testing.patching",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        from importlib import import_module

        if name == "__version__":
            return import_module("respstore.base.version").VERSION
        if name == "fakeredis":
            return import_module("respstore.fakeredis")
        if name not in __all__:
            raise AttributeError(f"module 'respstore' has no attribute {name!r}")
        return getattr(import_module(_HOMES.get(name, "respstore.client")), name)

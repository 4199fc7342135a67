"""The Python client for object stores. It needs redis-py, which the `client` extra brings."""

from respstore.client.async_store import AsyncObjectStore
from respstore.client.cache import AsyncCachedFunction, CachedFunction, CacheInfo
from respstore.client.codec import Codec, JsonCodec
from respstore.client.errors import (
    Conflict,
    InvalidKey,
    KeyAlreadyExists,
    KeyNotFound,
    Locked,
    LockLost,
    NotReplicated,
    NullValue,
    ObjectStoreError,
    OutcomeUnknown,
    PolicyConflictWarning,
    StoreExists,
    StoreNotAvailable,
    ValueTooLarge,
)
from respstore.client.locks import AsyncHeldLock
from respstore.client.settings import Reconnect
from respstore.client.sync_store import HeldLock, ObjectStore, Watermark
from respstore.client.watermark import AsyncWatermark

__all__ = [
    "AsyncCachedFunction",
    "AsyncHeldLock",
    "AsyncObjectStore",
    "AsyncWatermark",
    "CacheInfo",
    "CachedFunction",
    "Codec",
    "Conflict",
    "HeldLock",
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
    "StoreExists",
    "StoreNotAvailable",
    "ValueTooLarge",
    "Watermark",
]

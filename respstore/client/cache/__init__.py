"""The cache scope behind `cached`. `scope.py` has the course of a call, and uses the rest."""

from respstore.client.cache.api import (
    AsyncCachedFunction,
    CachedFunction,
    CacheInfo,
    CacheOptions,
    Params,
)
from respstore.client.cache.backend import SHARED_CACHE_FIELDS, SHARED_CACHE_NAME, Cache
from respstore.client.cache.wrappers import cache_async, cache_blocking

__all__ = [
    "SHARED_CACHE_FIELDS",
    "SHARED_CACHE_NAME",
    "AsyncCachedFunction",
    "Cache",
    "CacheInfo",
    "CacheOptions",
    "CachedFunction",
    "Params",
    "cache_async",
    "cache_blocking",
]

"""What `cached` returns. The user's function is called here, outside the logic's coroutines."""

import dataclasses
import functools
import inspect
from collections.abc import Callable
from typing import Any

from respstore.client.cache.api import CacheOptions
from respstore.client.cache.backend import Cache
from respstore.client.cache.keys import Call
from respstore.client.cache.scope import NO_ANSWER, CacheScope, Miss, resolved
from respstore.client.driver import run

_NEVER_AWAITABLE = frozenset({dict, list, str, int, float, bool, bytes, tuple, type(None)})


def cache_blocking(cache: Cache, function: Callable[..., Any], options: CacheOptions) -> Any:
    if isinstance(function, classmethod | staticmethod):
        return type(function)(cache_blocking(cache, function.__func__, options))
    if inspect.iscoroutinefunction(function):
        raise TypeError(f"{function!r} is async: cache it with an AsyncObjectStore")
    scope = CacheScope(cache, function, options)

    def call(*args: Any, **kwargs: Any) -> Any:
        found = scope.look_locally(args, kwargs)
        if type(found) is Call:
            found = run(scope.look_up(found, args, kwargs))
        if type(found) is not Miss:
            return found
        try:
            with found:
                result = function(*args, **kwargs)
        except Exception as error:
            result = run(found.fall_back(error, args, kwargs))
            if result is NO_ANSWER:
                raise
        else:
            run(found.finish(result))
        finally:
            run(found.abandon())
        return result

    def invalidate(*args: Any, **kwargs: Any) -> None:
        run(scope.invalidate(*args, **kwargs))

    return _dress(call, function, scope, invalidate, lambda: run(scope.invalidate_all()))


def cache_async(cache: Cache, function: Callable[..., Any], options: CacheOptions) -> Any:
    if isinstance(function, classmethod | staticmethod):
        return type(function)(cache_async(cache, function.__func__, options))
    scope = CacheScope(cache, function, options)

    async def call(*args: Any, **kwargs: Any) -> Any:
        found = scope.look_locally(args, kwargs)
        if type(found) is Call:
            found = await scope.look_up(found, args, kwargs)
        if type(found) is not Miss:
            # `respond` may be a coroutine function.
            return found if type(found) in _NEVER_AWAITABLE else await resolved(found)
        try:
            with found:
                result = await resolved(function(*args, **kwargs))
        except Exception as error:
            result = await resolved(await found.fall_back(error, args, kwargs))
            if result is NO_ANSWER:
                raise
        else:
            await found.finish(result)
        finally:
            await found.abandon()
        return result

    return _dress(call, function, scope, scope.invalidate, scope.invalidate_all)


def _dress(
    call: Any,
    function: Callable[..., Any],
    scope: CacheScope,
    invalidate: object,
    invalidate_all: object,
) -> Any:
    """Give a caching wrapper the function's name and the methods of a CachedFunction."""

    def bypass(*args: Any, **kwargs: Any) -> Any:
        return function(*args, **kwargs)

    generates = inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function)
    wrapper: Any = functools.update_wrapper(bypass if generates else call, function)
    wrapper.invalidate = invalidate
    wrapper.invalidate_all = invalidate_all
    wrapper.cache_info = lambda: dataclasses.replace(scope.counts)
    scope.keys.identity.mark(wrapper)
    return wrapper

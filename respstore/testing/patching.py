"""`respstore.patch`."""

import inspect
import unittest
from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar, cast

from respstore.testing.redirection import REDIRECTION
from respstore.testing.server import Server, StandIn

_Decorated = TypeVar("_Decorated", bound=Callable[..., Any])


class Patch:
    """A context manager that gives the `Server`, and a decorator of functions and test classes."""

    def __init__(self, server: Server | None, options: dict[str, Any]) -> None:
        self._given = server
        self._options = options
        self._in_use: list[Server] = []

    def start(self) -> Server:
        server = self._given or StandIn(**self._options)
        self._in_use.append(server)
        REDIRECTION.add(server._embedded)
        return server

    def stop(self) -> None:
        server = self._in_use.pop()
        REDIRECTION.remove(server._embedded)
        if server is not self._given:
            server.stop()

    __enter__ = start

    def __exit__(self, *exception: object) -> None:
        self.stop()

    def __call__(self, target: _Decorated) -> _Decorated:
        """Each call of the function, or each test of the class, gets a new server."""
        if not isinstance(target, type):
            return cast(_Decorated, wraps(target)(self._around(target)))
        is_test_case = issubclass(target, unittest.TestCase)
        for name, method in inspect.getmembers(target, inspect.isfunction):
            # A TestCase's `run` takes in its setUp and tearDown as well.
            if name == "run" if is_test_case else name.startswith("test"):
                setattr(target, name, self(method))
        return cast(_Decorated, target)

    def _around(self, function: Callable[..., Any]) -> Callable[..., Any]:
        def fresh() -> Patch:
            return Patch(self._given, self._options)

        def call(*args: Any, **options: Any) -> Any:
            with fresh():
                return function(*args, **options)

        async def call_async(*args: Any, **options: Any) -> Any:
            with fresh():
                return await function(*args, **options)

        def generate(*args: Any, **options: Any) -> Any:
            with fresh():
                return (yield from function(*args, **options))

        async def generate_async(*args: Any, **options: Any) -> Any:
            with fresh():
                async for item in function(*args, **options):
                    yield item

        if inspect.iscoroutinefunction(function):
            return call_async
        if inspect.isasyncgenfunction(function):
            return generate_async
        return generate if inspect.isgeneratorfunction(function) else call


def patch(server: Server | None = None, **options: Any) -> Patch:
    """Lead every redis-py and valkey-py client in the process to one server, while it lasts.

    That is `server`, or else a new one made with these arguments of `Server`'s.
    """
    if server is not None and not isinstance(server, Server):
        raise TypeError("patch takes a respstore.Server. As a decorator, write @respstore.patch()")
    if server is not None and options:
        raise TypeError("give patch either a server or the arguments for a new one")
    return Patch(server, options)

"""`respstore.patch`."""

import inspect
import unittest
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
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
        if issubclass(target, unittest.TestCase):
            self._cover_test_case(target)
        else:
            self._cover_pytest_class(target)
        return cast(_Decorated, target)

    def _fresh(self) -> "Patch":
        return Patch(self._given, self._options)

    def _cover_test_case(self, target: Any) -> None:
        set_up = target.setUpClass.__func__

        def set_up_class(kind: type[unittest.TestCase]) -> None:
            kind.enterClassContext(self._fresh())
            set_up(kind)

        target.setUpClass = classmethod(set_up_class)
        target.run = self(target.run)  # That takes in setUp and tearDown as well.

    def _cover_pytest_class(self, target: Any) -> None:
        """A class's setup often empties the database, so it too must not reach a real one."""
        self._hold_between(target, "setup_class", "teardown_class", classmethod)
        held = self._hold_between(target, "setup_method", "teardown_method", lambda hook: hook)
        for name, method in inspect.getmembers(target, inspect.isfunction):
            is_static = isinstance(inspect.getattr_static(target, name), staticmethod)
            if name.startswith("test"):
                covered = wraps(method)(self._around(method, held))
                setattr(target, name, staticmethod(covered) if is_static else covered)

    def _hold_between(
        self, target: Any, first: str, last: str, bind: Callable[[Any], Any]
    ) -> "Patch":
        """Returns a patch that lasts from one of pytest's setup hooks until its teardown's end."""
        held = self._fresh()
        set_up, tear_down = _hook(target, first), _hook(target, last)

        def begin(owner: object, method: object = None) -> None:
            held.start()
            try:
                set_up(owner, method)
            except BaseException:
                held.stop()  # pytest runs no teardown after this.
                raise

        def end(owner: object, method: object = None) -> None:
            try:
                tear_down(owner, method)
            finally:
                if held._in_use:
                    held.stop()

        setattr(target, first, bind(begin))
        setattr(target, last, bind(end))
        return held

    def _around(
        self, function: Callable[..., Any], held: "Patch | None" = None
    ) -> Callable[..., Any]:
        def fresh() -> AbstractContextManager[object]:
            # A test shares the server of its setup, if that has run.
            return nullcontext() if held is not None and held._in_use else self._fresh()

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


def _hook(target: type, name: str) -> Callable[[object, object], None]:
    """A class's hook, if any. As pytest does, it passes only the arguments that the hook takes."""
    hook = inspect.getattr_static(target, name, None)
    skipped = 1 if isinstance(hook, staticmethod) and name.endswith("_method") else 0
    function = getattr(hook, "__func__", hook)

    def call(*arguments: object) -> None:
        if function is not None:
            function(*arguments[skipped:][: len(inspect.signature(function).parameters)])

    return call


def patch(server: Server | None = None, **options: Any) -> Patch:
    """Lead every redis-py and valkey-py client in the process to one server, while it lasts.

    That is `server`, or else a new one made with these arguments of `Server`'s.
    """
    if server is not None and not isinstance(server, Server):
        raise TypeError("patch takes a respstore.Server. As a decorator, write @respstore.patch()")
    if server is not None and options:
        raise TypeError("give patch either a server or the arguments for a new one")
    return Patch(server, options)

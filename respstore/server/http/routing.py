"""Finds the function for a method and a path.

aiohttp's own router gives the parts of a path as text. Ours are store names and keys, which may be
any bytes, so a path is cut at its slashes first and each part is then decoded to bytes.
"""

from collections.abc import Awaitable, Callable, Iterable
from typing import NamedTuple, TypeAlias
from urllib.parse import unquote_to_bytes

from aiohttp import hdrs, web

from respstore.base.errors import to_bytes
from respstore.server.http.call import Call
from respstore.server.http.errors import HttpError

Handler: TypeAlias = Callable[[Call], Awaitable[web.StreamResponse]]


class Route(NamedTuple):
    method: str
    # As `/stores/{store}`, where a name in braces stands for one whole, non-empty part.
    pattern: str
    handler: Handler
    # Whether it answers without a login. Its session is then not logged in, even with a token.
    is_public: bool


class Routes(list[Route]):
    """The routes that one module declares."""

    def on(self, method: str, *patterns: str, public: bool = False) -> Callable[[Handler], Handler]:
        """A route for GET also answers HEAD, unless that has a route of its own."""

        def declare(handler: Handler) -> Handler:
            self.extend(Route(method, pattern, handler, public) for pattern in patterns)
            return handler

        return declare


def _refusal(status: int, message: str, headers: dict[str, str] | None = None) -> Route:
    async def refuse(call: Call) -> web.StreamResponse:
        raise HttpError(status, message, headers=headers)

    return Route("", "", refuse, is_public=False)


class _Node:
    def __init__(self) -> None:
        self.fixed: dict[str, _Node] = {}
        self.variable: _Node | None = None
        # For each method, the route and the place of each of its names in the path.
        self.routes: dict[str, tuple[Route, dict[str, int]]] = {}


class Router:
    def __init__(self, routes: Iterable[Route], partly_served: tuple[str, ...]) -> None:
        """An unknown path that begins with one of `partly_served` is a 501, and not a 404."""
        self._partly_served = partly_served
        self._root = _Node()
        for route in routes:
            self._add(route)

    def _add(self, route: Route) -> None:
        node = self._root
        places = {}
        for place, part in enumerate(route.pattern.split("/")):
            if part.startswith("{"):
                places[part[1:-1]] = place
                node.variable = node.variable or _Node()
                node = node.variable
            else:
                node = node.fixed.setdefault(part, _Node())
        node.routes[route.method] = (route, places)
        if route.method == hdrs.METH_GET:
            node.routes.setdefault("HEAD", (route, places))

    def find(self, method: str, raw_path: str) -> tuple[Route, dict[str, bytes]]:
        """Where there is no route, this gives one that refuses, after the usual login."""
        parts = raw_path.split("/")
        node: _Node | None = self._root
        for part in parts:
            if node is not None:
                node = node.fixed.get(part) or (node.variable if part else None)
        if node is None or not node.routes:
            if raw_path.startswith(self._partly_served):
                return _refusal(501, "this part of the API is not supported"), {}
            return _refusal(404, "nothing is served at this path"), {}
        if method not in node.routes:
            allowed = ", ".join(sorted(node.routes))
            return _refusal(405, f"this path takes only {allowed}", {"Allow": allowed}), {}
        route, places = node.routes[method]
        return route, {name: unquote_to_bytes(to_bytes(parts[at])) for name, at in places.items()}

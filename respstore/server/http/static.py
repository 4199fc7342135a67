"""Serves files that are shipped in the package."""

import zlib
from pathlib import Path
from typing import Final

from aiohttp import hdrs, web

from respstore.server.http.answers import answer, empty_answer
from respstore.server.http.call import Call
from respstore.server.http.routing import Handler, Route

# The system's own table is not used, because on Windows it may call JavaScript plain text.
_CONTENT_TYPES: Final = {
    ".html": "text/html; charset=utf-8",
    ".js": "text/javascript; charset=utf-8",
    ".css": "text/css; charset=utf-8",
    ".svg": "image/svg+xml",
}


def file_routes(folder: Path, prefix: str) -> list[Route]:
    """A route for each file under the folder, so no request's path ever reaches the file system.

    They need no login, since they hold no data and one of them is the page on which to log in.
    """
    return [
        file_route(path, f"{prefix}/{path.relative_to(folder).as_posix()}")
        for path in folder.rglob("*")
        if path.suffix in _CONTENT_TYPES
    ]


def file_route(path: Path, pattern: str) -> Route:
    return Route(hdrs.METH_GET, pattern, _sender(path), is_public=True)


def _sender(path: Path) -> Handler:
    async def send(call: Call) -> web.Response:
        content = path.read_bytes()
        headers = {"ETag": f'"{zlib.crc32(content):08x}"', "Cache-Control": "no-cache"}
        if call.request.headers.get("If-None-Match") == headers["ETag"]:
            return empty_answer(304, headers)
        return answer(content, _CONTENT_TYPES[path.suffix], headers=headers)

    return send

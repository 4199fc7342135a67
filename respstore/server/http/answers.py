"""Building responses. Each carries the headers that keep other sites' pages from using it."""

import json
from http import HTTPStatus
from typing import Final

from aiohttp import web
from multidict import CIMultiDict

from respstore.server.http.errors import HttpError

JSON: Final = "application/json"

_CONTENT_SECURITY_POLICY: Final = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'; trusted-types 'none'"
)
_ALWAYS: Final = CIMultiDict(
    {
        "Server": "respstore",
        "Content-Security-Policy": _CONTENT_SECURITY_POLICY,
        "X-Content-Type-Options": "nosniff",
        "Cross-Origin-Resource-Policy": "same-origin",
        "Cross-Origin-Opener-Policy": "same-origin",
        "Referrer-Policy": "same-origin",
        "Cache-Control": "no-store",
    }
)
_ENCODER: Final = json.JSONEncoder(separators=(",", ":"), allow_nan=False)


def all_headers(content_type: str | None, headers: dict[str, str] | None) -> CIMultiDict[str]:
    joined = _ALWAYS.copy()
    if content_type is not None:
        joined["Content-Type"] = content_type
    if headers:
        joined.update(headers)
    return joined


def to_json(value: object) -> bytes:
    """It is ASCII, so that any text survives, even text made by `to_text` from other bytes."""
    return _ENCODER.encode(value).encode()


def answer(
    body: bytes, content_type: str, status: int = 200, headers: dict[str, str] | None = None
) -> web.Response:
    return web.Response(body=body, status=status, headers=all_headers(content_type, headers))


def json_answer(
    value: object, status: int = 200, headers: dict[str, str] | None = None
) -> web.Response:
    return answer(to_json(value), JSON, status, headers)


def empty_answer(status: int = 204, headers: dict[str, str] | None = None) -> web.Response:
    return web.Response(status=status, headers=all_headers(None, headers))


def error_answer(error: HttpError) -> web.Response:
    """Clients of Object Store v2 look for the cause in either `statusMessage` or `message`."""
    body = {
        "status": "failure",
        "code": error.code or HTTPStatus(error.status).name,
        "message": error.message,
        "statusMessage": error.message,
    }
    challenge = {"WWW-Authenticate": "Bearer"} if error.status == 401 else {}
    return json_answer(body, error.status, challenge | error.headers)


def raw_error_answer(error: HttpError) -> bytes:
    """For a connection that is being closed before aiohttp has a request to answer."""
    response = error_answer(error)
    assert isinstance(response.body, bytes)
    lines = [f"HTTP/1.1 {response.status} {response.reason}", "Connection: close"]
    lines += [f"{name}: {value}" for name, value in response.headers.items()]
    lines += [f"Content-Length: {len(response.body)}", "", ""]
    return "\r\n".join(lines).encode() + response.body

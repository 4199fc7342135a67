"""Refuses the requests that a page on another site can make a visitor's browser send.

Such a page can address this server directly, and the browser then says so in `Origin` or
`Sec-Fetch-Site`. Or it can point its own DNS name at this server ("DNS rebinding"), and the browser
then takes the two for one site, but sends that name in `Host`. So a name is accepted only if it is
known to be ours. An IP address needs no such check, because nobody can point it elsewhere.
"""

import re
from typing import Final

from aiohttp import hdrs, web

from respstore.server.http.errors import HttpError

_HOST: Final = re.compile(
    r"(?:\[[0-9a-f:.]+\]|\d+\.\d+\.\d+\.\d+|(?P<name>[a-z0-9_.-]+?)\.?)(?::\d{1,5})?", re.ASCII
)
_PROXY_HEADERS: Final = ("Forwarded", "X-Forwarded-For", "X-Real-IP", "Via")


def check_host(request: web.BaseRequest, own_names: list[str]) -> None:
    host = request.headers.get("Host")
    if host is None:
        return  # Browsers always send one.
    match = _HOST.fullmatch(host.lower())
    if match is None:
        raise HttpError(400, "the Host header is not a host name or an address")
    name = match["name"]
    if name not in (None, "localhost") and name not in own_names:
        message = f"this server does not answer to the name '{name}': add it to http-hosts"
        raise HttpError(403, message, "UNKNOWN_HOST")


def check_origin(request: web.BaseRequest, may_be_linked: bool) -> None:
    """With `may_be_linked`, a visitor may follow another site's link to this page."""
    headers = request.headers
    origin = headers.get("Origin")
    if origin is not None:
        host = headers.get("Host", "").lower()
        # A proxy in front of a plain port may be the one that speaks TLS.
        schemes = ("https",) if request.secure else ("http", "https")
        if not any(origin.lower() == f"{scheme}://{host}" for scheme in schemes):
            raise _from_another_site()
    if headers.get("Sec-Fetch-Site", "none") not in ("none", "same-origin"):
        is_visit = request.method == hdrs.METH_GET and headers.get("Sec-Fetch-Dest") == "document"
        if not (may_be_linked and is_visit):
            raise _from_another_site()


def came_through_proxy(request: web.BaseRequest) -> bool:
    """A proxy on this machine connects from loopback, wherever its own client is."""
    return any(name in request.headers for name in _PROXY_HEADERS)


def _from_another_site() -> HttpError:
    return HttpError(403, "requests from a page on another site are refused", "CROSS_SITE")

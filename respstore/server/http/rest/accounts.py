"""The routes with which scripts find their ids. Any id is accepted, so these are only examples."""

from typing import Final

from aiohttp import web

from respstore.server.http.answers import json_answer
from respstore.server.http.call import Call
from respstore.server.http.rest import names
from respstore.server.http.routing import Routes

routes = Routes()

_LOCAL: Final = {"id": "local", "name": "local"}


@routes.on("GET", "/accounts/api/me")
async def me(call: Call) -> web.Response:
    name = names.shown(call.session.user)
    user = {"id": name, "username": name, "organizationId": _LOCAL["id"], "organization": _LOCAL}
    return json_answer({"user": user})


@routes.on("GET", "/accounts/api/organizations/{organization}/environments")
async def environments(call: Call) -> web.Response:
    environment = _LOCAL | {"organizationId": names.shown(call.path["organization"])}
    return json_answer({"data": [environment], "total": 1})


@routes.on("GET", f"{names.ORGANIZATION}/regions")
async def regions(call: Call) -> web.Response:
    host = call.request.headers.get("Host", call.session.local_address)
    return json_answer([_LOCAL | {"url": f"{call.request.scheme}://{host}"}])

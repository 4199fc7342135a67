"""What the pages need to know that no single command gives."""

from itertools import islice
from typing import Final

from aiohttp import web

from respstore.base.numbers import format_int, to_count
from respstore.base.version import VERSION
from respstore.server.http.answers import json_answer
from respstore.server.http.call import Call
from respstore.server.http.console import wire
from respstore.server.http.console.sessions import as_onlooker
from respstore.server.http.routing import Routes
from respstore.values.types.registry import all_types
from respstore.values.types.view import View

routes = Routes()

_CLIENTS_PER_PAGE: Final = 100


@routes.on("GET", "/console/api/about")
async def about(call: Call) -> web.Response:
    """It holds nothing of the data, so any user who has logged in may see it."""
    config = call.instance.config
    return json_answer(
        {
            "version": VERSION,
            "user": wire.spell_word(call.session.user),
            "is_test_server": config.enable_test_commands,
            "views": {each.name: _describe(each.view) for each in all_types()},
        }
    )


def _describe(view: View) -> dict[str, object]:
    return view._asdict() | {
        "document": view.document and view.document._asdict(),
        "table": view.table and view.table._asdict(),
    }


@routes.on("GET", "/console/api/clients")
async def clients(call: Call) -> web.Response:
    """A page of CLIENT LIST, the whole of which would hold a server that has many clients."""
    sessions = call.instance.sessions
    start = min(to_count(call.query.get("start", b"0")), len(sessions) - 1)
    ids = map(format_int, islice(sessions, start, start + _CLIENTS_PER_PAGE))
    async with as_onlooker(call):
        listing = await call.run(b"CLIENT", b"LIST", b"ID", *ids)
    return json_answer({"total": len(sessions), "listing": wire.spell_word(listing)})

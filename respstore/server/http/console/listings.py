"""What the pages need to know that no single command gives."""

from itertools import islice
from time import perf_counter
from typing import Final

from aiohttp import web

from respstore.base.numbers import format_int, to_count
from respstore.base.version import VERSION
from respstore.core.instance import Instance
from respstore.server.http.answers import json_answer
from respstore.server.http.call import Call
from respstore.server.http.console import wire
from respstore.server.http.console.sessions import as_onlooker
from respstore.server.http.routing import Routes
from respstore.services.cluster.move_record import decode_move
from respstore.services.cluster.state import Cluster
from respstore.services.cluster.view import View as ClusterView
from respstore.values.types.registry import all_types
from respstore.values.types.value_type import ValueType
from respstore.values.types.view import View

routes = Routes()

# The modules' types are imported as HTTP starts, so that the first visit holds up no client.
all_types()

_CLIENTS_PER_PAGE: Final = 100
# A search that finds nothing answers this often, so that the page can stop it.
_SEARCH_SECONDS: Final = 0.2


@routes.on("GET", "/console/api/about")
async def about(call: Call) -> web.Response:
    """It holds nothing of the data, so any user who has logged in may see it."""
    config = call.instance.config
    return json_answer(
        {
            "version": VERSION,
            "user": wire.spell_word(call.session.user),
            "is_test_server": config.enable_test_commands,
            "shard": config.cluster_shard,
            "views": {each.name: _describe(_view_of(each, call.instance)) for each in all_types()},
        }
    )


def _view_of(kind: ValueType, instance: Instance) -> View:
    """Its view, as far as the release that the server answers as has the commands for it."""
    for module in instance.table.modules:
        is_its_module = kind.classes[0].__module__.startswith(f"{module.package}.")
        if is_its_module and not instance.release.has(module.since):
            return View()
    table = kind.view.table
    if table is not None and table.old_edit:
        command = instance.table[table.edit.split()[0].lower().encode()]
        if not instance.release.has(command.since):
            return kind.view._replace(table=table._replace(edit=table.old_edit))
    return kind.view


def _describe(view: View) -> dict[str, object]:
    return view._asdict() | {
        "document": view.document and view.document._asdict(),
        "chart": view.chart and view.chart._asdict(),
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


@routes.on("GET", "/console/api/shards")
async def shards(call: Call) -> web.Response:
    """CLUSTER SHARDS, with the shards' names and the move that is under way."""
    async with as_onlooker(call):
        await call.run(b"CLUSTER", b"SHARDS")  # It refuses a user who may not see this.
    cluster = call.instance.service(Cluster)
    view = ClusterView(cluster, call.session.local_address)
    move = decode_move(cluster.ledger.move) if cluster.ledger.move else None
    listed = [
        {
            "name": shard.name,
            "ranges": view.ranges[shard.name],
            "is_served": view.is_served(shard),
            "servers": [
                {
                    "address": f"{member.host}:{member.port}",
                    "is_primary": member is shard.primary,
                    "is_up": member.is_up or member is view.me,
                    "is_this": member is view.me,
                }
                for member in shard.members()
            ],
        }
        for shard in view.shards
    ]
    moving = move and {"from": move.source, "to": move.target, "slots": len(move.slots)}
    return json_answer({"shards": listed, "move": moving})


@routes.on("POST", "/console/api/browse")
async def browse(call: Call) -> web.Response:
    """OS.BROWSE, again until it finds a key, which spares a long search most of its round trips."""
    fields = await call.json(wire.BODY_BYTES)
    store, cursor = wire.read_word(fields.get("store")), wire.read_word(fields.get("cursor"))
    (options,) = wire.read_commands([fields.get("options")])
    ends_at = perf_counter() + _SEARCH_SECONDS
    steps = 0
    async with as_onlooker(call):
        while True:
            cursor, rows = await call.run(b"OS.BROWSE", store, cursor, *options)
            steps += 1
            if rows or cursor == b"0" or perf_counter() > ends_at:
                return json_answer({"reply": wire.Speller().spell([cursor, rows]), "steps": steps})

"""The routes for partitions, and for listing what one holds."""

from aiohttp import web

from respstore.server.http.answers import empty_answer, json_answer, to_json
from respstore.server.http.call import Call
from respstore.server.http.errors import HttpError
from respstore.server.http.rest import items, names, preconditions
from respstore.server.http.rest.names import PARTITION, STORE, paths
from respstore.server.http.rest.paging import page, page_of_entries, page_of_names
from respstore.server.http.routing import Routes

routes = Routes()


@routes.on("GET", *paths(f"{STORE}/partitions"))
async def list_partitions(call: Call) -> web.Response:
    partitions, token = page_of_names(call, await names.partitions_of(call, names.store_id(call)))
    return json_answer(page(map(names.shown, partitions), token))


@routes.on("HEAD", *paths(PARTITION))
async def has_partition(call: Call) -> web.Response:
    await call.run(b"OS.INFO", names.partition_name(call))
    return empty_answer()


@routes.on("GET", *paths(PARTITION))
async def list_items(call: Call) -> web.StreamResponse:
    inclusion = call.query.get("inclusion", b"metadata").lower()
    if inclusion not in (b"all", b"metadata", b"body"):
        raise HttpError(400, "inclusion must be all, metadata or body")
    entries, token = await page_of_entries(call, names.partition_name(call), with_values=True)
    pieces = [b'{"values":[']
    for place, (key, value, label) in enumerate(entries):
        item = await items.from_entry(call, value, label)
        if inclusion == b"body":
            item = item._replace(metadata={})
        fields = items.key_fields(key) | {"index": 0}
        pieces += [b","] if place else []
        pieces += await items.to_pieces(call, item, fields, with_value=inclusion != b"metadata")
    pieces += [b'],"nextPageToken":', to_json(token), b"}"]
    return await call.send_json(pieces)


@routes.on("DELETE", *paths(PARTITION))
async def drop_partition(call: Call) -> web.Response:
    names.refuse_confirmable(call)
    name = names.partition_name(call)
    if not preconditions.are_met(call, preconditions.UNTAGGED):
        await call.run(b"OS.INFO", name)  # One that is missing is a 404, whatever the condition.
        raise preconditions.failed("partition")
    # A numbered database, such as `default`, is always there, so it can only be emptied.
    is_named = name in call.instance.keyspace.named
    await call.run(b"OS.DROP" if is_named else b"OS.CLEAR", name)
    return empty_answer()


@routes.on("GET", *paths(f"{PARTITION}/keys"))
async def list_keys(call: Call) -> web.Response:
    entries, token = await page_of_entries(call, names.partition_name(call), with_values=False)
    return json_answer(page([items.key_fields(key) for (key,) in entries], token))

"""The routes for one key, with HTTP's preconditions.

A conditional write reads the item, compares its ETag, and then writes only if the value and the
label are still those that it read.
"""

from collections.abc import Awaitable, Callable
from typing import Final

from aiohttp import web

from respstore.base.errors import ReplyError
from respstore.keyspace.named import is_blank
from respstore.server.http.answers import empty_answer
from respstore.server.http.call import Call
from respstore.server.http.errors import HttpError, is_missing_store
from respstore.server.http.rest import items, names
from respstore.server.http.rest.items import Item
from respstore.server.http.rest.names import KEY, paths
from respstore.server.http.rest.stores import policy_for_partitions
from respstore.server.http.routing import Routes

routes = Routes()

_NUMBER_OPERATION: Final = "application/vnd.objectstore.v1.numberoperation+json"
# How often a conditional write starts again because another client wrote in between.
_ATTEMPTS: Final = 100
_LOST_RACE: Final = ("OS:CONFLICT", "OS:KEY_ALREADY_EXISTS")


def _place(call: Call) -> tuple[bytes, bytes]:
    names.refuse_confirmable(call)
    if is_blank(call.path["key"]):
        raise HttpError(400, "a key must not be blank", "OS:INVALID_KEY")
    return names.partition_name(call), call.path["key"]


@routes.on("GET", *paths(KEY))
async def get_key(call: Call) -> web.StreamResponse:
    partition, key = _place(call)
    item = await items.from_entry(
        call, *await call.run(b"OS.RETRIEVE", partition, key, b"WITHLABEL")
    )
    headers = {"ETag": item.tag()}
    if _matches(call, "If-Match", item) is False:
        raise _precondition_failed()
    if _matches(call, "If-None-Match", item):
        return empty_answer(304, headers)
    return await call.send_json(await items.to_pieces(call, item, items.key_fields(key)), headers)


@routes.on("HEAD", *paths(KEY))
async def has_key(call: Call) -> web.Response:
    return empty_answer(204 if await call.run(b"OS.CONTAINS", *_place(call)) else 404)


@routes.on("PUT", *paths(KEY))
async def put_key(call: Call) -> web.Response:
    return await _write(call, [])


@routes.on("POST", *paths(KEY))
async def post_key(call: Call) -> web.Response:
    """It only creates, unless a precondition says what may be replaced."""
    if call.request.content_type == _NUMBER_OPERATION:
        raise HttpError(501, "number operations are not supported")
    return await _write(call, [b"FAILIFPRESENT"])


@routes.on("DELETE", *paths(KEY))
async def delete_key(call: Call) -> web.Response:
    partition, key = _place(call)

    async def remove(conditions: list[bytes]) -> None:
        await call.run(b"OS.REMOVE", partition, key, *conditions)

    if _is_conditional(call):
        await _if_allowed(call, remove, must_exist=True)
    else:
        await remove([])
    return empty_answer()


async def _write(call: Call, usual_conditions: list[bytes]) -> web.Response:
    partition, key = _place(call)
    item = await items.from_request(call)

    async def store(conditions: list[bytes]) -> None:
        request = [b"OS.STORE", partition, key, item.value, b"LABEL", item.label, *conditions]
        try:
            await call.run(*request)
        except ReplyError as error:
            if not is_missing_store(error):
                raise
            await _create_partition(call)
            await call.run(*request)

    if _is_conditional(call):
        await _if_allowed(call, store, must_exist=False)
    else:
        await store(usual_conditions)
    return empty_answer(201, {"ETag": item.tag()})


async def _create_partition(call: Call) -> None:
    """As in the hosted service, a partition comes with its first key, but a store does not."""
    store = names.store_id(call)
    await names.partitions_of(call, store)
    policy = await policy_for_partitions(call, store)
    await call.run(b"OS.DEFINE", names.partition_name(call), *policy, b"KEEP")


# Preconditions


def _is_conditional(call: Call) -> bool:
    return "If-Match" in call.request.headers or "If-None-Match" in call.request.headers


async def _if_allowed(
    call: Call, write: Callable[[list[bytes]], Awaitable[None]], must_exist: bool
) -> None:
    headers = call.request.headers
    # This needs no reading, and so no right to read.
    only_creates = headers.get("If-None-Match") == "*" and "If-Match" not in headers
    only_creates &= not must_exist
    for _ in range(1 if only_creates else _ATTEMPTS):
        old = None if only_creates else await _current_item(call, must_exist)
        if _matches(call, "If-Match", old) is False or _matches(call, "If-None-Match", old):
            break
        try:
            await write([b"IFEQ", old.value, b"IFLABEL", old.label] if old else [b"FAILIFPRESENT"])
            return
        except ReplyError as error:
            if not error.message.startswith(_LOST_RACE):
                raise
    raise _precondition_failed()


async def _current_item(call: Call, must_exist: bool) -> Item | None:
    options = [b"WITHLABEL"] if must_exist else [b"WITHLABEL", b"ORNIL"]
    try:
        entry = await call.run(b"OS.RETRIEVE", *_place(call), *options)
    except ReplyError as error:
        if must_exist or not is_missing_store(error):
            raise
        await names.partitions_of(call, names.store_id(call))
        return None
    return None if entry is None else await items.from_entry(call, *entry)


def _matches(call: Call, header: str, item: Item | None) -> bool | None:
    """Whether the header names the item, or None if there is no such header."""
    if header not in call.request.headers:
        return None
    tags = [tag.strip() for tag in ",".join(call.request.headers.getall(header)).split(",")]
    if header == "If-None-Match":
        tags = [tag.removeprefix("W/") for tag in tags]
    # Some clients drop a tag's quotes.
    return item is not None and not {"*", item.tag(), item.tag().strip('"')}.isdisjoint(tags)


def _precondition_failed() -> HttpError:
    return HttpError(412, "the key is not as If-Match or If-None-Match requires")

"""The routes for one key, with HTTP's preconditions.

A conditional write reads the item, compares its ETag, and then writes only if the value and the
label are still those that it read.
"""

from collections.abc import Awaitable, Callable
from typing import Final

from aiohttp import web

from respstore.base.errors import ReplyError
from respstore.keyspace.named import check_new_key, check_value_size, is_blank
from respstore.keyspace.policy import Policy
from respstore.server.http.answers import empty_answer
from respstore.server.http.call import Call
from respstore.server.http.errors import HttpError, is_missing_store
from respstore.server.http.rest import items, names, preconditions
from respstore.server.http.rest.items import Item
from respstore.server.http.rest.names import KEY, paths
from respstore.server.http.rest.stores import policy_for_partitions
from respstore.server.http.routing import Routes

routes = Routes()

_NUMBER_OPERATION: Final = "application/vnd.objectstore.v1.numberoperation+json"
# How often a conditional write starts again because another client wrote in between.
_ATTEMPTS: Final = 100
_LOST_RACE: Final = ("OS:CONFLICT", "OS:KEY_ALREADY_EXISTS")
_LABELLED_WATERMARK: Final = "ERR a watermark cannot have a label"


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
    if not preconditions.meets_if_match(call, item.tag()):
        raise preconditions.failed("key")
    if not preconditions.meets_if_none_match(call, item.tag()):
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

    if preconditions.are_given(call):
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
            if error.message == _LABELLED_WATERMARK:
                message = "a watermark keeps no type and no metadata: send only a stringValue"
                raise HttpError(409, message, "WRONGTYPE") from None
            if not is_missing_store(error):
                raise
            await _create_partition(call, key, item)
            await call.run(*request)

    if preconditions.are_given(call):
        await _if_allowed(call, store, must_exist=False)
    else:
        await store(usual_conditions)
    return empty_answer(201, {"ETag": item.tag()})


async def _create_partition(call: Call, key: bytes, item: Item) -> None:
    """As in the hosted service, a partition comes with its first key, but a store does not."""
    store = names.store_id(call)
    await names.partitions_of(call, store)
    fields = await policy_for_partitions(call, store)
    partition, policy = names.partition_name(call), Policy(fields)
    # A refused write must leave no empty partition, which only an admin could drop.
    check_new_key(partition, policy, key)
    check_value_size(partition, policy, len(item.value))
    await call.run(b"OS.DEFINE", partition, *fields, b"KEEP")


async def _if_allowed(
    call: Call, write: Callable[[list[bytes]], Awaitable[None]], must_exist: bool
) -> None:
    headers = call.request.headers
    # This needs no reading, and so no right to read.
    only_creates = headers.get("If-None-Match") == "*" and "If-Match" not in headers
    only_creates &= not must_exist
    for _ in range(1 if only_creates else _ATTEMPTS):
        old = None if only_creates else await _current_item(call, must_exist)
        if not preconditions.are_met(call, old.tag() if old else None):
            break
        try:
            await write([b"IFEQ", old.value, b"IFLABEL", old.label] if old else [b"FAILIFPRESENT"])
            return
        except ReplyError as error:
            if not error.message.startswith(_LOST_RACE):
                raise
    raise preconditions.failed("key")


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

"""The routes for v2 stores. A v2 store's settings are the policy that its new partitions get."""

from typing import Any, Final

from aiohttp import web

from respstore.base.errors import ReplyError
from respstore.keyspace.keyspace import DEFAULT_STORE
from respstore.keyspace.policy import V2_LONGEST_TTL_MS, Policy
from respstore.server.http import limits
from respstore.server.http.answers import empty_answer, json_answer
from respstore.server.http.call import Call, json_object
from respstore.server.http.errors import HttpError, is_missing_store
from respstore.server.http.rest import names, preconditions
from respstore.server.http.rest.fields import refuse_lookalikes
from respstore.server.http.rest.names import STORE, paths
from respstore.server.http.rest.paging import page, page_of_names
from respstore.server.http.routing import Routes

routes = Routes()

_V2: Final = [b"mode", b"v2"]
_LONGEST_TTL_SECONDS: Final = V2_LONGEST_TTL_MS // 1000
# Clients expect this field. It has no effect, since there are no confirmations.
_CONFIRMATION_TTL_SECONDS: Final = 600
# The fields of a v2 store's policy that its new partitions get. The quotas have no setting in the
# API, but an admin may give them with OS.ALTER, and a new partition must not be a way round them.
_INHERITED: Final = b"mode persistent entry-ttl entry-ttl-unit rate-limit max-value-size".split()
_SETTINGS: Final = (
    "persistent",
    "maximumEntries",
    "isFixedTtl",
    "defaultTtlSeconds",
    "defaultTtlMillis",
    "defaultConfirmationTtlSeconds",
    "defaultConfirmationTtlMillis",
)


@routes.on("GET", *paths("/stores"))
async def list_stores(call: Call) -> web.Response:
    stores, token = page_of_names(call, await names.layout(call))
    return json_answer(page([await _describe(call, store) for store in stores], token))


@routes.on("GET", *paths(STORE))
async def get_store(call: Call) -> web.Response:
    store = names.store_id(call)
    await names.partitions_of(call, store)
    return json_answer(await _describe(call, store))


@routes.on("PUT", *paths(STORE))
async def create_store(call: Call) -> web.Response:
    store = names.store_id(call)
    fields = await _policy_fields(call, store)
    if store in await names.layout(call):
        raise HttpError(409, f"the store '{names.shown(store)}' exists", "OS:STORE_EXISTS")
    preconditions.require(call, None, "store")
    await call.run(b"OS.DEFINE", names.settings_name(store), *_V2, *fields)
    return json_answer(await _describe(call, store), 201)


@routes.on("PATCH", *paths(STORE))
async def alter_store(call: Call) -> web.Response:
    store = _changeable_store_id(call)
    fields = await _policy_fields(call, store)
    partitions = await names.partitions_of(call, store)
    preconditions.require(call, preconditions.UNTAGGED, "store")
    if fields:
        settings = names.settings_name(store)
        await call.run(b"OS.DEFINE", settings, *_V2, b"KEEP")
        await call.run(b"OS.ALTER", settings, *fields)
        for name in [settings + partition for partition in partitions]:
            # One in another mode was defined by hand, and keeps the policy that it was given.
            if (await _policy_of(call, name) or {}).get(b"mode") == b"v2":
                await call.run(b"OS.ALTER", name, *fields)
    return json_answer(await _describe(call, store))


@routes.on("DELETE", *paths(STORE))
async def drop_store(call: Call) -> web.Response:
    store = _changeable_store_id(call)
    settings = names.settings_name(store)
    partitions = await names.partitions_of(call, store)
    preconditions.require(call, preconditions.UNTAGGED, "store")
    for partition in [*partitions, b""]:
        if await _policy_of(call, settings + partition) is not None:
            await call.run(b"OS.DROP", settings + partition)
    return empty_answer()


async def policy_for_partitions(call: Call, store: bytes) -> list[bytes]:
    """The fields with which to define a new partition of this v2 store, if the store exists."""
    if store == DEFAULT_STORE:
        return []
    info = await _policy_of(call, names.settings_name(store))
    if info is None:
        return _V2
    # Saying `persistent yes` in so many words would make a server that keeps no files start to.
    given = [field for field in _INHERITED if info[field] not in (None, b"yes")]
    return [word for field in given for word in (field, _word(info[field]))]


def _word(value: bytes | int) -> bytes:
    return value if isinstance(value, bytes) else b"%d" % value


async def _policy_of(call: Call, name: bytes) -> dict[bytes, Any] | None:
    try:
        flat = await call.run(b"OS.INFO", name)
    except ReplyError as error:
        if is_missing_store(error):
            return None
        raise
    return dict(zip(flat[::2], flat[1::2], strict=True))


async def _describe(call: Call, store: bytes) -> dict[str, object]:
    # A user may reach a partition without reaching its store's settings, and is shown the defaults.
    is_hidden = store != DEFAULT_STORE and not call.session.reaches(names.settings_name(store))
    policy = Policy(_V2 if is_hidden else await policy_for_partitions(call, store))
    return {
        "storeId": names.shown(store),
        "encrypted": False,
        "permanentOsFlag": False,
        "persistent": policy.persistent,
        "defaultTtlSeconds": policy.ttl_ms // 1000,
        "defaultConfirmationTtlSeconds": _CONFIRMATION_TTL_SECONDS,
        "isFixedTtl": not policy.rolling_window_ms if policy.ttl_ms else None,
    }


def _changeable_store_id(call: Call) -> bytes:
    store = names.store_id(call)
    if store == DEFAULT_STORE:
        raise HttpError(409, "the store 'default' cannot be changed or deleted")
    return store


async def _policy_fields(call: Call, store: bytes) -> list[bytes]:
    """The settings that the request's body gives, as the fields of a policy."""
    body = await call.body(limits.SMALL_BODY_BYTES)
    settings = json_object(body) if body.strip() else {}
    if settings.get("storeId") not in (None, names.shown(store)):
        raise HttpError(400, "storeId is not the store in the path")
    refuse_lookalikes(
        settings, _SETTINGS, "a store takes persistent, defaultTtlSeconds and isFixedTtl"
    )
    if (_setting(settings, "maximumEntries", int) or 0) > 0:
        raise HttpError(400, "maximumEntries is not supported: a v2 store has no limit on keys")
    persistent = _setting(settings, "persistent", bool)
    fields = [] if persistent is None else [b"persistent", b"none" if persistent else b"no"]
    seconds = _ttl_seconds(settings)
    is_fixed = _setting(settings, "isFixedTtl", bool)
    if seconds is not None and not 0 < seconds < _LONGEST_TTL_SECONDS:
        seconds = _LONGEST_TTL_SECONDS
    if is_fixed is False:
        if seconds not in (None, _LONGEST_TTL_SECONDS):
            raise HttpError(400, "a TTL that is not fixed is always 30 days")
        return [*fields, b"entry-ttl", b"none"]
    if is_fixed and seconds is None:
        policy = Policy(await policy_for_partitions(call, store))
        seconds = policy.ttl_ms // 1000 or _LONGEST_TTL_SECONDS
    if seconds is not None:
        fields += [b"entry-ttl", b"%d" % seconds, b"entry-ttl-unit", b"seconds"]
    return fields


def _ttl_seconds(settings: dict[str, Any]) -> int | None:
    """The vendor's guide counts in seconds, and its API description in milliseconds."""
    seconds: int | None = _setting(settings, "defaultTtlSeconds", int)
    milliseconds: int | None = _setting(settings, "defaultTtlMillis", int)
    if milliseconds is None:
        return seconds
    rounded_up = -(-milliseconds // 1000)
    if seconds not in (None, rounded_up):
        raise HttpError(400, "defaultTtlSeconds and defaultTtlMillis differ")
    return rounded_up


def _setting(settings: dict[str, Any], name: str, kind: type) -> Any:
    value = settings.get(name)
    if value is not None and type(value) is not kind:
        wanted = "true or false" if kind is bool else "a whole number"
        raise HttpError(400, f"{name} must be {wanted}")
    return value

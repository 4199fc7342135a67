"""The API's paths, and how its names correspond to those of our stores.

The partition `P` of the v2 store `default` is our store `P`, and that of any other v2 store `S` is
our store `S/P`. A v2 store's own settings are the policy of our store `S/`, which holds no keys.
"""

from typing import Final

from respstore.keyspace.keyspace import DEFAULT_STORE
from respstore.server.http.call import Call
from respstore.server.http.errors import HttpError

API: Final = "/api/v1"
ORGANIZATION: Final = f"{API}/organizations/{{organization}}"
ENVIRONMENT: Final = f"{ORGANIZATION}/environments/{{environment}}"

STORE: Final = "/stores/{store}"
PARTITION: Final = f"{STORE}/partitions/{{partition}}"
KEY: Final = f"{PARTITION}/keys/{{key}}"


def paths(ending: str) -> list[str]:
    """The hosted service's path, and Flex Gateway's, which names no organization."""
    return [ENVIRONMENT + ending, API + ending]


def shown(name: bytes) -> str:
    return name.decode(errors="replace")


def store_id(call: Call) -> bytes:
    if b"/" in call.path["store"]:
        raise HttpError(400, "a store's id cannot hold a '/'")
    return call.path["store"]


def settings_name(store: bytes) -> bytes:
    return store + b"/"


def partition_name(call: Call) -> bytes:
    store = store_id(call)
    partition = call.path["partition"]
    return partition if store == DEFAULT_STORE else settings_name(store) + partition


def split(name: bytes) -> tuple[bytes, bytes]:
    """The v2 store and the partition that one of our stores is."""
    store, slash, partition = name.partition(b"/")
    return (
        (store, partition) if store and slash and store != DEFAULT_STORE else (DEFAULT_STORE, name)
    )


async def layout(call: Call) -> dict[bytes, set[bytes]]:
    """The v2 stores that the user can see, each with its partitions."""
    if call.instance.config.cluster_shard:
        raise HttpError(
            501, "a v2 store's partitions lie on several shards, which this route cannot span"
        )
    found: dict[bytes, set[bytes]] = {DEFAULT_STORE: set()}
    for name in await call.run(b"OS.LIST"):
        await call.give_way()
        if is_public(call, name):
            store, partition = split(name)
            found.setdefault(store, set()).update([partition] if partition else [])
    return found


def is_public(call: Call, name: bytes) -> bool:
    """OS.LIST shows admins a private store by its secret name, or by an alias that opens none."""
    db = call.instance.keyspace.named.get(name)
    return name == DEFAULT_STORE or (db is not None and not (db.store and db.store.private))


async def partitions_of(call: Call, store: bytes) -> set[bytes]:
    partitions = (await layout(call)).get(store)
    if partitions is None:
        raise HttpError(404, f"there is no store '{shown(store)}'", "STORE_NOT_FOUND")
    return partitions


def refuse_confirmable(call: Call) -> None:
    if call.query.get("confirmable", b"false").lower() != b"false":
        raise HttpError(501, "confirmable requests are not supported")

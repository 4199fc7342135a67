"""Which store a client reaches: database numbers, and the lives of private stores."""

import asyncio

import pytest
import redis

from respstore import (
    AsyncObjectStore,
    ObjectStore,
    PolicyConflictWarning,
    Server,
    StoreNotAvailable,
)
from tests.support.processes import wait_until
from tests.support.stores import Cli


@pytest.mark.parametrize("name", [None, "default"])
def test_with_no_name_a_store_is_the_clients_database(server, name):
    def cached_number(store, number):
        return store.cached(lambda: number, name="number")()

    stores = [ObjectStore(f"{server.url}/{number}", name) for number in (0, 1)]
    stores.append(ObjectStore(server.client(db=2), name))
    for number, store in enumerate(stores):
        with store.lock("k", wait=0) as held:
            held.store("k", number)
        assert cached_number(store, number) == number
    stores[1].clear()
    assert [server.client(db=number).get("k") for number in range(3)] == [b"0", None, b"2"]
    with stores[1].lock("k", wait=0), stores[2].lock("k", wait=0):
        assert stores[1].info()["locks"] == 1


def test_a_number_leads_to_the_store_bound_to_it_and_obeys_its_acl(server, cli):
    cli("OS.DEFINE Secret db 3 max-entries 1")
    ObjectStore(f"{server.url}/3").store_many({"a": 1, "b": 2})
    assert ObjectStore(f"{server.url}/4", "Secret").retrieve_all() == {"b": 2}
    cli.play("""
        OS.DROP db:1                                          -ERR
        OS.CONTAINS db:16 k                                   -OS:STORE_NOT_AVAILABLE
        ACL SETUSER app on nopass ~* +@all store:db:* store:1    OK
        AUTH app any                                          OK
        OS.RETRIEVE db:3 b                                    -NOPERM
        OS.ALTER db:3 max-entries 5                           -NOPERM
        OS.STORE db:2 k v                                     -NOPERM
        OS.STORE db:1 k v                                     OK
    """)


@pytest.mark.parametrize("policy", [{"persistent": False}, {"alias": "Mine"}])
def test_a_private_store_is_defined_again_after_an_empty_restart(server, policy):
    store = ObjectStore(server.url, "*", max_entries=5, **policy)
    server.restart()
    with store.lock("k") as held:
        held.store("k", 1)
    assert store.info().items() >= {"entries": 1, "max-entries": 5}.items()
    with Cli(server) as cli:
        assert "store0" not in cli("INFO all") and len(cli("OS.LIST")) == 2


@pytest.mark.parametrize("name", ["Prices", "*"])
def test_a_store_is_defined_again_after_a_reset_that_keeps_connections(server, cli, name):
    store = ObjectStore(server.url, name, persistent=False, max_entries=5)
    runs = []
    price = store.cached(lambda: runs.append(1), name="price", version=1)
    cli("TEST.RESET")
    price(), price()
    assert len(runs) == 1
    cli("TEST.RESET")
    with store.lock("k") as held:
        held.store("k", 1, fail_if_present=True)
    assert store.info().items() >= {"entries": 1, "max-entries": 5}.items()


def test_a_client_that_gave_no_policy_does_not_bring_back_a_dropped_store(server, cli):
    cli("OS.DEFINE Prices")
    store = ObjectStore(server.url, "Prices")
    store.store("k", 1)
    cli("OS.DROP Prices")
    with pytest.raises(StoreNotAvailable, match="is not defined"):
        store.store("k", 1)


def test_tasks_that_start_together_share_one_private_store(url):
    async def main():
        store = AsyncObjectStore(url, "*", persistent=False)
        await asyncio.gather(*(store.store(number, 1) for number in range(5)))
        return await store.retrieve_all_keys()

    assert len(asyncio.run(main())) == 5


def test_on_conflict_for_a_private_store(server):
    ObjectStore(server.url, "*", alias="Mine", max_entries=1).store("k", 1)
    with pytest.warns(PolicyConflictWarning):
        assert ObjectStore(server.url, "*", alias="Mine").retrieve("k") == 1
    altered = ObjectStore(server.url, "*", alias="Mine", max_entries=2, on_conflict="alter")
    assert altered.info()["max-entries"] == 2
    with pytest.raises(redis.ResponseError, match="needs an alias"):
        ObjectStore(server.url, "*")


def test_abandoned_private_stores_make_room_and_owned_ones_do_not():
    with Server(max_stores=3) as server, Cli(server) as cli:
        owned = ObjectStore(server.url, "*", persistent=False)
        owned.store("k", 1)
        for _ in range(8):
            with ObjectStore(server.url, "*", persistent=False) as store:
                store.store("k", 2)
            wait_until(lambda: "connected_clients:2\r" in cli("INFO clients"))
        assert [cli(f"OS.DEFINE {name}") for name in "abc"] == ["a", "b", "-ERR"]
        assert owned.retrieve("k") == 1


def test_a_private_store_with_no_owner_lasts_while_it_is_used(rig):
    owner, other = rig.connect(), rig.connect()
    names = [owner("OS.DEFINE * persistent no") for _ in range(3)]
    owner("OS.DEFINE * persistent no alias Found")
    rig.advance(3_600_000)
    owner.disconnect()
    rig.connect()("OS.USE", names[2])
    for _ in range(4):
        assert other("OS.CONTAINS", names[0], "k") == 0
        rig.advance(300_000)
    assert other("OS.LIST") == [b"default", names[0], names[2], b"Found"]

import asyncio
import subprocess
import sys
import threading

import pytest
import redis

import respstore
from respstore.services.cluster.state import Cluster as ClusterState
from tests.support.processes import CHILD_ENVIRONMENT, RESPSTORE, wait_until


@pytest.fixture
def cluster():
    with respstore.Cluster(shards=3, replicas=1) as cluster:
        yield cluster


@pytest.fixture
def client(cluster):
    with cluster.client() as client:
        yield client


def another_shard(cluster, key):
    return next(shard for shard in cluster.shards if shard is not cluster.shard_of(key))


def test_keys_spread_over_the_shards_and_reach_the_replicas(cluster, client):
    for number in range(60):
        client.set(f"key:{number}", number)
    cluster.wait_for_replicas()
    sizes = [[node.client().dbsize() for node in shard.nodes] for shard in cluster.shards]
    assert all(primary == replica > 0 for primary, replica in sizes)
    assert sum(primary for primary, _ in sizes) == 60
    assert len(client.get_nodes()) == len(cluster.nodes) == 6
    assert cluster.shard_of("key:1").primary.client().get("key:1") == b"1"
    with pytest.raises(redis.exceptions.MovedError):
        another_shard(cluster, "key:1").primary.client().get("key:1")


def test_one_clock_moves_every_node(cluster, client):
    for number in range(20):
        client.set(f"key:{number}", number, ex=60)
    cluster.clock.advance(61)
    cluster.wait_for_replicas()
    assert [node.client().dbsize() for node in cluster.nodes] == [0] * 6
    assert all(node.clock is cluster.clock for node in cluster.nodes)


@pytest.mark.parametrize("crashes", [False, True])
def test_clients_carry_on_after_a_failover(cluster, client, crashes):
    client.set("key", 1)
    shard = cluster.shard_of("key")
    old = shard.primary
    if crashes:
        cluster.wait_for_replicas()
        old.stop()
    assert cluster.fail_over(shard) is shard.primary is not old
    assert client.incr("key") == 2
    old.start()
    cluster.wait_for_replicas()
    cluster.fail_over(shard.name)
    assert shard.primary is old
    assert client.incr("key") == 3


def test_the_async_client(cluster):
    async def count():
        async with cluster.async_client() as client:
            return [await client.incr(f"key:{number}") for number in range(10)]

    assert asyncio.run(count()) == [1] * 10


def test_a_password_holds_between_nodes_too():
    with respstore.Cluster(2, requirepass="secret") as cluster, cluster.client() as client:
        client.set("key", 1)
        cluster.fail_over(cluster.shard_of("key"))
        assert client.incr("key") == 2


def test_nodes_with_folders_keep_their_data(tmp_path):
    for expected in (1, 2):
        with respstore.Cluster(2, dir=tmp_path) as cluster, cluster.client() as client:
            assert [client.incr(key) for key in "abcd"] == [expected] * 4


def test_what_is_not_there_is_named(cluster):
    with pytest.raises(ValueError, match="no shard 3"):
        cluster.fail_over(3)
    with pytest.raises(ValueError, match="no slot 16384"):
        cluster.shard_of(16384)
    cluster.shards[0].replicas[0].stop()
    with pytest.raises(RuntimeError, match="no replica"):
        cluster.fail_over(0)


@pytest.mark.parametrize("way", ["url", "client", "node"])
def test_a_store_is_found_from_any_node_and_after_a_crash(cluster, client, way):
    elsewhere = another_shard(cluster, "orders").replicas[0]
    server = {"url": elsewhere.url, "client": client, "node": elsewhere.client()}[way]
    with respstore.ObjectStore(server, "orders", max_entries=2, replicas="all") as store:
        with pytest.raises(respstore.KeyNotFound):
            store.retrieve("a")
        for key in "abc":
            store.store(key, key)
        shard = cluster.shard_of("orders")
        shard.primary.stop()
        with pytest.raises(respstore.StoreNotAvailable):
            store.retrieve("c")
        cluster.fail_over(shard)
        assert store.retrieve_all() == {"b": "b", "c": "c"}


def test_a_store_works_for_a_user_who_may_not_list_the_nodes(cluster):
    for node in cluster.nodes:
        node.client().execute_command("ACL SETUSER app on >secret ~* store:* +@all -cluster")
    entrance = another_shard(cluster, "orders").primary
    url = f"redis://app:secret@{entrance.host}:{entrance.port}"
    with respstore.ObjectStore(url, "orders", max_entries=2) as store:
        with store.lock("order") as held:
            held.store("order", 1)
        cluster.wait_for_replicas()
        shard = cluster.shard_of("orders")
        shard.primary.stop()
        cluster.fail_over(shard)
        assert store.retrieve("order") == 1


def test_a_store_goes_back_to_its_url_when_every_node_that_it_knew_is_gone():
    with respstore.Cluster(shards=2, replicas=0) as cluster:
        entrance = another_shard(cluster, "orders").primary
        with respstore.ObjectStore(entrance.url, "orders", max_entries=2) as store:
            store.store("order", 1)
            whereabouts = store._store._courier.driver.whereabouts
            former = cluster.shard_of("orders").primary
            whereabouts.nodes = [former.address]
            cluster.move_slot("orders", to=entrance)
            former.stop()
            assert store.retrieve("order") == 1


def test_an_async_store_takes_a_cluster_client(cluster):
    async def use():
        async with (
            cluster.async_client() as client,
            respstore.AsyncObjectStore(client, "orders", max_entries=2) as store,
        ):
            await store.store("a", 1)
            cluster.fail_over(cluster.shard_of("orders"))
            return await store.retrieve("a")

    assert asyncio.run(use()) == 1


def test_a_slot_moves_with_its_keys_and_their_ttls(cluster, client):
    client.set("{cart}:a", 1, ex=100)
    client.rpush("{cart}:b", 1, 2)
    old, new = cluster.shard_of("cart"), another_shard(cluster, "cart")
    cluster.move_slot(cluster.slot_of("cart"), to=new)
    assert cluster.shard_of("cart") is new
    assert [node.client().dbsize() for node in old.nodes + new.nodes] == [0, 0, 2, 2]
    assert 0 < client.ttl("{cart}:a") <= 100
    old.primary.restart()
    with pytest.raises(redis.exceptions.MovedError):
        old.primary.client().get("{cart}:a")


@pytest.mark.parametrize("fails_over", [False, True])
def test_a_move_left_half_done_answers_ask_until_it_is_finished(cluster, client, fails_over):
    client.set("cart", 1)
    old, new = cluster.shard_of("cart"), another_shard(cluster, "cart")
    cluster.move_slot("cart", to=new, finish=False)
    cluster.move_slot("cart", to=new, finish=False)
    if fails_over:
        cluster.fail_over(old)
        cluster.fail_over(new)
    with pytest.raises(redis.exceptions.AskError) as refusal:
        old.primary.client().get("cart")
    assert type(refusal.value) is redis.exceptions.AskError
    assert client.incr("cart") == 2
    cluster.move_slot("cart", to=new)
    assert new.primary.client().get("cart") == b"2"


@pytest.mark.parametrize("finish", [True, False])
def test_a_lock_is_held_across_a_move_of_its_store(cluster, finish):
    with respstore.ObjectStore(cluster.url, "orders", max_entries=9) as store:
        with store.lock("order") as held:
            held.store("order", 1)
            cluster.move_slot("orders", to=another_shard(cluster, "orders"), finish=finish)
            held.store("order", 2, fail_if_present=False)
        with store.lock("order", wait=0) as later:
            assert later.retrieve("order") == 2
    assert int(later.token) > int(held.token)


def end_the_lease(cluster):
    with cluster.shard_of("prices").primary.embedded.working() as instance:
        instance.service(ClusterState).confirm(0)


@pytest.mark.parametrize("event", ["move", "half a move", "end of the lease"])
def test_answers_kept_locally_do_not_outlive_their_node(cluster, event):
    source = {"price": 1}
    with respstore.ObjectStore(cluster.url, "prices", max_entries=9) as store:
        price = store.cached(lambda: source["price"], name="price", version="1", local=True)
        assert wait_until(lambda: price() and price.cache_info().local_hits)
        if event == "end of the lease":
            end_the_lease(cluster)
        else:
            cluster.move_slot("prices", to=another_shard(cluster, "prices"), finish=event == "move")
            with respstore.ObjectStore(cluster.url, "prices") as other:
                other.clear()
        source["price"] = 2
        assert wait_until(lambda: price() == 2)


def test_answers_kept_locally_are_dropped_when_one_name_leads_to_several_nodes(cluster):
    owner, bystander = cluster.shard_of("prices").primary, another_shard(cluster, "prices").primary
    caller = threading.current_thread()

    class Balanced(redis.Connection):
        def __init__(self, host, port, **options):
            if port == 0:
                port = (owner if threading.current_thread() is caller else bystander).port
            super().__init__(host=host, port=port, **options)

    pool = redis.ConnectionPool(connection_class=Balanced, host=owner.host, port=0)
    source = {"price": 1}
    with respstore.ObjectStore(redis.Redis.from_pool(pool), "prices", max_entries=9) as store:
        price = store.cached(lambda: source["price"], name="price", version="1", local=True)
        assert wait_until(lambda: price() and price.cache_info().local_hits)
        source["price"] = 2
        owner.client().execute_command("OS.CLEAR", "prices")
        assert wait_until(lambda: price() == 2)


@pytest.mark.parametrize("key", ["invoices", "{job}:invoices", "odd}name"])
def test_a_watermark_in_the_default_store_stays_with_its_lock(cluster, key):
    if cluster.slot_of(f"{key}:turn") != cluster.slot_of(key):
        cluster.move_slot(f"{key}:turn", to=another_shard(cluster, key))
    with respstore.ObjectStore(cluster.url) as store:
        with store.watermark(key, default=0) as mark:
            mark.advance(7)
            cluster.move_slot(key, to=another_shard(cluster, key))
            with respstore.ObjectStore(cluster.url) as rival, pytest.raises(respstore.Locked):
                rival.watermark(key, default=0, wait=0).__enter__()
        assert store.read_watermark(key, default=0) == 7


def test_a_store_that_is_stuck_in_a_handover_is_not_available(cluster):
    faults = cluster.shard_of("orders").primary.faults
    faults.fail("OS.STORE", error="TRYAGAIN The slot is being moved")
    with (
        respstore.ObjectStore(cluster.url, "orders", max_entries=9) as store,
        pytest.raises(respstore.StoreNotAvailable) as refusal,
    ):
        store.store("order", 1, fail_if_present=True)
    assert type(refusal.value) is respstore.StoreNotAvailable


@pytest.mark.parametrize("way", ["TEST.RESET", "restore", "reset"])
@pytest.mark.parametrize("has_folder", [False, True])
def test_emptying_nodes_leaves_a_moved_slot_with_its_new_owner(way, has_folder, tmp_path):
    with respstore.Cluster(shards=2, dir=tmp_path if has_folder else None) as cluster:
        old, new = cluster.shard_of("cart"), another_shard(cluster, "cart")
        snapshot = old.primary.snapshot()
        cluster.move_slot("cart", to=new)
        for node in (old.primary, new.primary):
            if way == "restore":
                node.restore(snapshot)
            elif way == "reset":
                node.reset()
            else:
                node.client().execute_command(way)
        assert new.primary.client().set("cart", 1)
        with pytest.raises(redis.exceptions.MovedError):
            old.primary.client().set("cart", 2)
        assert cluster.fail_over(new).client().get("cart") == b"1"


def test_what_servers_send_each_other_meets_no_fault_and_is_not_recorded(cluster):
    shard = cluster.shard_of("cart")
    node = shard.primary
    node.client().set("cart", 1)
    cluster.wait_for_replicas()
    assert [command.name for command in node.commands] == ["SET"]
    with node.faults.fail() as fault:
        cluster.move_slot("cart", to=another_shard(cluster, "cart"))
        cluster.fail_over(shard)
        assert fault.hits == 0
    assert [command.name for command in node.commands] == ["SET"]


def test_a_group_stops_without_a_warning(caplog):
    with respstore.Cluster() as cluster:
        for shard in cluster.shards:
            cluster.fail_over(shard)
        cluster.nodes[0].client().publish("news", "hello")
        caplog.clear()
    assert caplog.messages == []


def test_patched_clients_reach_the_group_whose_address_they_have():
    async def count(group):
        async with group.async_client() as client:
            return await client.incr("visits")

    with respstore.patch() as stand_in:
        with respstore.Cluster() as cluster, cluster.client() as client:
            client.set("cart", 1)
            assert cluster.fail_over(cluster.shard_of("cart")).client().get("cart") == b"1"
            assert client.incr("cart") == 2
        with respstore.SentinelGroup() as group, group.client() as client:
            client.incr("visits")
            group.fail_over()
            assert (asyncio.run(count(group)), client.incr("visits")) == (2, 3)
            assert group.primary.client().get("visits") == b"3"
            redis.Redis(host="cache.example.com").set("other", 1)
        assert stand_in.client().keys() == [b"other"]


def test_a_server_of_its_own_beside_a_node_is_a_whole_cluster(cluster):
    with cluster.nodes[0].client() as owner:
        url = owner.execute_command("TEST.SERVER").decode()
        with redis.RedisCluster.from_url(url) as client:
            assert all(client.set(key, 1) for key in "abc")
            assert len(client.get_nodes()) == 1


def test_a_folder_of_a_larger_cluster_is_refused(tmp_path):
    respstore.Cluster(shards=3, replicas=0, dir=tmp_path).stop()
    with pytest.raises(respstore.ConfigError, match="shard-2"):
        respstore.Cluster(shards=2, replicas=0, dir=tmp_path)


def test_a_move_that_makes_no_sense_is_refused(cluster):
    with pytest.raises(TypeError, match="one slot"):
        cluster.move_slot(range(5), to=1)
    with pytest.raises(ValueError, match="already"):
        cluster.move_slot(0, to=0, finish=False)


def test_the_default_store_is_spread_by_key(cluster):
    with respstore.ObjectStore(cluster.url) as store:
        for key in "abcdef":
            with store.lock(key) as held:
                held.store(key, key)
        assert [store.retrieve(key) for key in "abcdef"] == list("abcdef")
        with pytest.raises(redis.ResponseError, match="shard"):
            store.retrieve_all()


def test_a_message_reaches_subscribers_on_other_nodes(cluster):
    with cluster.nodes[-1].client().pubsub(ignore_subscribe_messages=True) as subscriber:
        subscriber.subscribe("news")
        subscriber.get_message(timeout=10)
        cluster.nodes[0].client().publish("news", "hello")
        assert subscriber.get_message(timeout=30)["data"] == b"hello"


def run_beside(*arguments):
    code = """
import os, redis
def addresses(name): return [each.split(":") for each in os.environ[name].split(",")]
if "REDIS_CLUSTER_NODES" in os.environ:
    client, name = redis.RedisCluster.from_url(os.environ["REDIS_URL"]), "shard-0"
    print(len(addresses("REDIS_CLUSTER_NODES")))
else:
    name = os.environ["REDIS_SENTINEL_NAME"]
    client = redis.Sentinel(addresses("REDIS_SENTINELS")).master_for(name)
client.set("b", 1)
redis.Redis(*addresses("REDIS_SENTINELS")[0]).execute_command("SENTINEL FAILOVER", name)
print(name, client.incr("b"))
"""
    command = [*RESPSTORE, "run", *arguments, "--", sys.executable, "-c", code]
    return subprocess.run(command, env=CHILD_ENVIRONMENT, capture_output=True, text=True)


def test_a_command_can_be_run_beside_a_group():
    assert run_beside("--cluster", "2", "--hz", "20", "--replicas", "2").stdout == "6\nshard-0 2\n"
    assert run_beside("--sentinel", "main").stdout == "main 2\n"
    refused = run_beside("--cluster", "many")
    assert (refused.returncode, refused.stderr) == (125, "respstore: --cluster takes a number\n")

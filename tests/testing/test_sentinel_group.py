import asyncio

import pytest
import redis
from redis.sentinel import MasterNotFoundError

import respstore


@pytest.fixture
def group():
    with respstore.SentinelGroup(replicas=2) as group:
        yield group


def roles(group):
    return [node.client().role()[0] for node in group.nodes]


@pytest.mark.parametrize("protocol", [2, 3])
def test_sentinel_clients_find_the_primary_and_the_replicas(group, protocol):
    finder = redis.Sentinel(group.sentinels, 2, sentinel_kwargs={"protocol": protocol})
    assert finder.discover_master(group.name) == group.primary.address
    assert set(finder.discover_slaves(group.name)) == {each.address for each in group.replicas}
    finder.master_for(group.name).set("key", "value")
    group.wait_for_replicas()
    assert finder.slave_for(group.name).get("key") == b"value"
    with pytest.raises(MasterNotFoundError):
        finder.discover_master("another")


def test_a_sentinel_says_what_it_is_and_holds_no_data(group):
    with redis.Redis(*group.sentinels[0]) as sentinel:
        assert sentinel.role() == [b"sentinel", [b"mymaster"]]
        assert sentinel.info()["redis_mode"] == "sentinel"
        assert sentinel.info("sentinel")["master0"]["slaves"] == 2
        others = {(each["ip"], each["port"]) for each in sentinel.sentinel_sentinels(group.name)}
        assert others == set(group.sentinels[1:])
        with pytest.raises(redis.ResponseError, match="unknown command"):
            sentinel.get("key")
        for other in group.sentinel_servers[1:]:
            other.stop()
        with pytest.raises(redis.ResponseError, match="NOQUORUM"):
            sentinel.execute_command("SENTINEL CKQUORUM", group.name)


def test_a_planned_failover_loses_no_write_and_is_announced(group):
    old = group.primary
    with redis.Redis(*group.sentinels[1]).pubsub(ignore_subscribe_messages=True) as events:
        events.subscribe("+switch-master")
        events.get_message(timeout=10)
        client = group.client()
        for _ in range(200):
            client.incr("count")
        new = group.fail_over()
        words = next(events.listen())["data"].decode().split()
    assert words == [group.name, old.host, str(old.port), new.host, str(new.port)]
    assert client.incr("count") == 201
    assert roles(group) == [b"slave", b"master", b"slave"]


@pytest.mark.parametrize("crashes", [True, False])
def test_a_lost_primary_is_not_replaced_until_told_and_returns_as_a_replica(group, crashes):
    old = group.primary
    old.client().set("key", "before")
    group.wait_for_replicas()
    old.stop() if crashes else old.faults.down()
    with pytest.raises(MasterNotFoundError):
        redis.Sentinel(group.sentinels).discover_master(group.name)
    group.fail_over()
    assert group.client().getset("key", "after") == b"before"
    old.start() if crashes else old.faults.up()
    group.wait_for_replicas()
    assert old.client().get("key") == b"after"
    assert roles(group).count(b"master") == 1


def test_another_process_can_ask_for_a_failover(group):
    old = group.primary
    with redis.Redis(*group.sentinels[0]) as sentinel:
        sentinel.execute_command("SENTINEL", "FAILOVER", group.name)
        assert group.primary is not old
        for replica in group.replicas:
            replica.stop()
        with pytest.raises(redis.ResponseError, match="NOGOODSLAVE"):
            sentinel.execute_command("SENTINEL", "FAILOVER", group.name)


def test_passwords_and_the_async_client():
    async def visit(group):
        async with group.async_client() as client:
            return await client.incr("visits")

    with respstore.SentinelGroup(requirepass="one", sentinel_password="two") as group:
        assert asyncio.run(visit(group)) == 1
        group.fail_over()
        assert asyncio.run(visit(group)) == 2
        with pytest.raises(redis.AuthenticationError):
            redis.Redis(*group.sentinels[0], retry=None).ping()


def test_a_store_keeps_its_entries_and_its_tokens_rise(group):
    with respstore.ObjectStore(group.client(), "orders", max_entries=5, replicas="all") as store:
        with store.lock("order") as held:
            held.store("order", 1)
        group.fail_over()
        with store.lock("order") as later:
            assert later.retrieve("order") == 1
    assert int(later.token) > int(held.token)


@pytest.mark.parametrize(
    ("arguments", "error"),
    [
        ({"replicas": -1}, ValueError),
        ({"name": "two words"}, ValueError),
        ({"replicaof": "127.0.0.1 1"}, respstore.ConfigError),
        ({"maxmemroy": 1}, respstore.ConfigError),
    ],
)
def test_bad_arguments_are_refused(arguments, error):
    with pytest.raises(error):
        respstore.SentinelGroup(**arguments)

"""What takes several nodes, with stock clients."""

import asyncio
import subprocess

import pytest

import respstore
from tests.support.processes import CHILD_ENVIRONMENT, RESPSTORE
from tests.support.wire import Connection


@pytest.fixture(scope="module")
def cluster():
    with respstore.Cluster(3, 1, answer_as="valkey-9.1") as cluster:
        yield cluster


def test_a_message_reaches_each_node_once(cluster):
    listeners = [Connection(node.port) for node in cluster.nodes]
    for listener in listeners:
        listener("SUBSCRIBE news")
    for node in cluster.nodes:
        with Connection(node.port) as publisher:
            assert publisher("PUBLISH", "news", node.port) == 1
        for listener in listeners:
            assert listener.read() == [b"message", b"news", b"%d" % node.port]
    for listener in listeners:
        assert listener("PING") == [b"pong", b""]
        listener.close()


def test_a_shard_message_reaches_the_shards_replica(cluster):
    shard = cluster.shard_of("news")
    with Connection(shard.replicas[0].port) as listener, cluster.client() as client:
        assert listener("SSUBSCRIBE news") == [b"ssubscribe", b"news", 1]
        client.spublish("news", "hello")
        assert listener.read() == [b"smessage", b"news", b"hello"]


def test_redis_py_routes_store_commands_by_itself(cluster):
    with cluster.client() as client:
        for store in ("one", "two", "three", "four"):
            client.execute_command("OS.DEFINE", store)
            client.execute_command("OS.MSTORE", store, 2, "a", "b", 1, 2)
            token = client.execute_command("OS.LOCK", store, "a")
            client.execute_command("OS.UNLOCK", token, store)
            assert client.execute_command("OS.MRETRIEVE", store, 2, "a", "b") == [b"1", b"2"]

    async def retrieve():
        async with cluster.async_client() as client:
            return await client.execute_command("OS.RETRIEVE", "three", "b")

    assert asyncio.run(retrieve()) == b"2"
    for node in cluster.nodes:
        with Connection(node.port) as connection:
            assert b"MOVED" not in connection("INFO errorstats")


def test_clusterscan_walks_every_shard(cluster):
    keys = sorted(b"key:%d" % number for number in range(200))
    cursor, found = b"0", []
    with cluster.client() as client:
        client.mset_nonatomic(dict.fromkeys(keys, 1))
    while True:
        with Connection(cluster.shard_of(cursor).primary.port) as connection:
            cursor, page = connection("CLUSTERSCAN", cursor, "MATCH", "key:*", "COUNT", 20)
        found += page
        if cursor == b"0":
            break
    assert sorted(found) == keys


def test_export_and_import_find_the_stores_shard(cluster):
    def run(*arguments, given=b""):
        command = [*RESPSTORE, *arguments]
        return subprocess.run(command, env=CHILD_ENVIRONMENT, input=given, capture_output=True)

    with cluster.client() as client:
        client.execute_command("OS.DEFINE", "foo")
        client.execute_command("OS.STORE", "foo", "key", "value")
        url = cluster.shard_of("c").primary.url
        exported = run("export", url, "foo").stdout
        assert run("import", url, "--store", "bar", given=exported).returncode == 0
        assert client.execute_command("OS.RETRIEVE", "bar", "key") == b"value"
    refusal = run("import", url, "--store", "default", given=exported).stderr
    assert b"spread over the shards" in refusal


def test_each_node_knows_the_others_by_the_ids_that_they_give(cluster):
    shard = cluster.shard_of("a")
    with Connection(shard.primary.port) as primary, Connection(shard.replicas[0].port) as replica:
        primary_id, replica_id = primary("CLUSTER MYID"), replica("CLUSTER MYID")
        (line,) = primary("CLUSTER", "REPLICAS", primary_id)
        assert line.split()[:3:2] == [replica_id, b"slave"]
        (line,) = replica("CLUSTER", "REPLICAS", primary_id)
        assert line.split()[:3:2] == [replica_id, b"myself,slave"]
        assert "not a master" in primary("CLUSTER", "REPLICAS", replica_id)
        assert primary("CLUSTER", "COUNT-FAILURE-REPORTS", replica_id) == 0
        assert primary("CLUSTER MYSHARDID") == replica("CLUSTER MYSHARDID")

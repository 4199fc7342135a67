import random
import re

import pytest
import redis

import respstore
from tests.support.processes import free_port, needs_reference, redis_process, wait_until
from tests.support.rig import Rig
from tests.support.wire import Connection

REQUESTS = r"""
CLUSTER KEYSLOT a
CLUSTER KEYSLOT {}a
CLUSTER KEYSLOT x{a}{b}
CLUSTER KEYSLOT }{{a}}
MSET {a}1 1 {a}2 2
CLUSTER COUNTKEYSINSLOT 15495
CLUSTER COUNTKEYSINSLOT 16384
CLUSTER GETKEYSINSLOT 1 -1
CLUSTER REPLICAS nobody
MGET a b
WATCH a b
SSUBSCRIBE a b
SELECT 1
READONLY
SORT a BY w*
SORT a BY {a}w* GET # GET {a}*
SORT a LIMIT 0 1 GET *{a}
MULTI
SET a 1
SET b 1
EXEC
MULTI
MGET a b
EXEC
EVAL "redis.call('GET','a') return redis.call('GET','b')" 0
EVAL "#!lua\nredis.call('GET','a') return redis.call('GET','b')" 0
EVAL "#!lua\nreturn redis.call('GET','b')" 1 a
EVAL "#!lua flags=allow-cross-slot-keys\nreturn redis.call('GET','b')" 1 a
EVAL "return redis.call('MGET','a','b')" 0
""".strip().splitlines()


@pytest.fixture
def cluster():
    with respstore.Server(cluster_enabled=True) as server:
        yield server


@pytest.mark.parametrize("protocol", [2, 3])
def test_a_cluster_client_works(cluster, protocol):
    with redis.RedisCluster.from_url(cluster.url, protocol=protocol) as client:
        assert client.mset_nonatomic({"a": 1, "b": 2})
        assert client.pipeline().incr("a").incr("b").execute() == [2, 3]
        assert sorted(client.scan_iter()) == [b"a", b"b"]
        assert client.cluster_get_keys_in_slot(client.keyslot("a"), 5) in (["a"], [b"a"])
        assert list(client.cluster_nodes()) == [f"127.0.0.1:{cluster.port}"]
    with Connection(cluster.port) as connection:
        assert connection("MGET a b").startswith("CROSSSLOT")


@needs_reference
def test_it_refuses_what_a_redis_cluster_refuses(cluster, tmp_path):
    # Redis would add 10000 to its port for the cluster bus, which may not be a port.
    options = ("--cluster-enabled", "yes", "--cluster-port", free_port(), "--bind", "127.0.0.1")
    with redis_process(tmp_path, *options) as reference, reference.connect() as theirs:
        theirs("CLUSTER ADDSLOTSRANGE 0 16383")
        wait_until(lambda: b"cluster_state:ok" in theirs("CLUSTER INFO"))
        with Connection(cluster.port) as ours:
            assert [ours(each) for each in REQUESTS] == [theirs(each) for each in REQUESTS]


def test_a_node_that_is_alone_knows_its_own_id(cluster):
    with Connection(cluster.port) as client:
        own_id = client("CLUSTER MYID")
        assert client("CLUSTER NODES").startswith(own_id)
        assert client("CLUSTER", "REPLICAS", own_id) == []
        assert client("CLUSTER", "COUNT-FAILURE-REPORTS", own_id) == 0


def test_without_a_cluster(same_as_redis):
    same_as_redis("""
        CLUSTER INFO
        CLUSTER KEYSLOT a
        CLUSTER KEYSLOT
        CLUSTER ADDSLOTS 1
        READONLY
        READWRITE
        ASKING
        TEST.RESET
        SHUTDOWN ABORT
        SHUTDOWN SAVE NOSAVE
        SHUTDOWN ABORT NOW
    """)


def test_the_keys_of_a_slot_follow_every_kind_of_change():
    rig = Rig(cluster_enabled=True, enable_debug_command="yes")
    client = rig.connect()
    chance = random.Random(0)
    requests = ["SET # v", "SET # v PX 150", "DEL #", "RENAME # #", "RPUSH # v", "LPOP #"]
    for _ in range(500):
        request = chance.choice(requests * 10 + ["FLUSHALL", "DEBUG RELOAD"])
        client(re.sub("#", lambda _: f"{{a}}{chance.randrange(8)}", request))
        rig.advance(20)
        keys = sorted(client("KEYS *"))
        assert sorted(client("CLUSTER GETKEYSINSLOT 15495 100")) == keys
        assert client("CLUSTER COUNTKEYSINSLOT 15495") == len(keys)

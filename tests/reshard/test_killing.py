"""A reshard of real processes under real Sentinel, in which one party after another is killed."""

import subprocess
import threading
from contextlib import contextmanager, suppress
from functools import partial

import pytest
import redis

from tests.support.processes import (
    CHILD_ENVIRONMENT,
    RESPSTORE,
    needs_reference,
    reference_tool,
    wait_until,
)
from tests.support.real_cluster import ask, kill, real_cluster

pytestmark = [pytest.mark.slow, needs_reference]

KEYS = 30_000


@contextmanager
def writing(url):
    """Gives the keys whose writes have been confirmed on the shard's replica."""
    confirmed, stop = [], threading.Event()

    def write():
        number = 0
        while not stop.is_set():
            with (
                suppress(redis.RedisError, redis.exceptions.RedisClusterException),
                redis.RedisCluster.from_url(url, socket_timeout=10) as client,
            ):
                for _ in range(50):
                    key = f"live{(number := number + 1)}"
                    node = client.get_node_from_key(key).redis_connection
                    replies = node.pipeline(transaction=False).set(key, 1).wait(1, 200).execute()
                    confirmed.extend([key] * replies[1])
            stop.wait(0.05)

    writer = threading.Thread(target=write)
    writer.start()
    try:
        yield confirmed
    finally:
        stop.set()
        writer.join()


def test_a_drain_outlives_its_own_death_and_a_failover_on_either_side(tmp_path):
    with real_cluster(tmp_path, shards=2) as cluster:
        cluster.wait_until_whole()
        url = f"redis://127.0.0.1:{cluster.nodes[-1].port}"
        drain = [*RESPSTORE, "cluster", "drain", url, "shard-0", "--patience", "200"]
        with redis.RedisCluster.from_url(url) as client:
            for start in range(0, KEYS, 1000):
                client.mset_nonatomic({f"{{{n % 500}}}{n}": n for n in range(start, start + 1000)})
        cluster.wait_until_whole()

        def wait_for_keys_to_arrive():
            target = partial(cluster.primary, "shard-1")
            wait_until(lambda: " filling " in str(ask(target(), "OS.MOVE STATE")), 120)

        with writing(url) as confirmed:
            with subprocess.Popen(drain, env=CHILD_ENVIRONMENT) as mover:
                try:
                    wait_for_keys_to_arrive()
                finally:
                    mover.kill()
            with subprocess.Popen(drain, env=CHILD_ENVIRONMENT) as mover:
                try:
                    for shard in ("shard-0", "shard-1"):
                        wait_for_keys_to_arrive()
                        victim = cluster.primary(shard)
                        kill(victim)
                        wait_until(lambda s=shard, v=victim: cluster.primary(s) is not v, 90)
                        victim.start()
                    assert mover.wait(300) == 0
                finally:
                    mover.kill()
        with redis.RedisCluster.from_url(url) as client:
            values = client.mget_nonatomic([f"{{{n % 500}}}{n}" for n in range(KEYS)])
            assert values == [b"%d" % n for n in range(KEYS)]
            assert confirmed and all(client.mget_nonatomic(confirmed))
        assert ask(cluster.primary("shard-0"), "DBSIZE") == 0
        check = [reference_tool("redis-cli"), "--cluster", "check", url.removeprefix("redis://")]
        assert "All 16384 slots covered" in subprocess.check_output(check, text=True)

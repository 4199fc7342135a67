"""Real processes and real Sentinel. The key "bar" is in shard-0, and "foo" in the last shard."""

import shutil
import signal
import subprocess
import threading

import pytest
import redis

from tests.support.certificates import make_identity, needs_openssl
from tests.support.processes import (
    CHILD_ENVIRONMENT,
    RESPSTORE,
    ServerProcess,
    free_port,
    needs_reference,
    reference_tool,
    wait_until,
)
from tests.support.real_cluster import RealCluster, ask, kill, real_cluster
from tests.support.wire import Connection

pytestmark = [pytest.mark.slow, needs_reference]


@pytest.fixture
def cluster(tmp_path):
    with real_cluster(tmp_path, shards=2) as cluster:
        cluster.wait_until_whole()
        yield cluster


def moved_to(node):
    return f"MOVED 5061 127.0.0.1:{node.port}"


def test_a_killed_primary_is_replaced_and_takes_no_write_when_it_returns(cluster):
    old, new, other, _ = cluster.nodes
    with Connection(old.port) as client:
        assert [client("SET bar 1"), client("WAIT 1 0")] == ["OK", 1]
    kill(old)
    wait_until(lambda: ask(new, "INCR bar") == 2, 60)
    wait_until(lambda: ask(other, "GET bar") == moved_to(new))
    old.start()
    replies = set()
    while b"role:slave" not in (ask(old, "INFO replication") or b""):
        replies.add(str(ask(old, "SET bar stale")).partition(" ")[0])
    assert "MOVED" in replies
    assert replies <= {"", "LOADING", "CLUSTERDOWN", "MOVED"}
    cluster.wait_until_whole()
    check = [reference_tool("redis-cli"), "--cluster", "check", f"127.0.0.1:{old.port}"]
    assert "All 16384 slots covered" in subprocess.check_output(check, text=True)

    cluster.stop()
    again = RealCluster(cluster.folder)
    try:
        again.start()
        assert [ask(new, "GET bar"), ask(old, "GET bar")] == [b"2", moved_to(new)]
    finally:
        again.stop()


def test_a_primary_that_stood_still_refuses_the_writes_that_waited_for_it(cluster):
    old, new, *_ = cluster.nodes
    with Connection(old.port) as client:
        assert client("SET bar 1") == "OK"
        old.popen.send_signal(signal.SIGSTOP)
        try:
            client.send("SET bar stale")
            wait_until(lambda: ask(new, "SET bar 2") == "OK", 60)
        finally:
            old.popen.send_signal(signal.SIGCONT)
        assert client.read().startswith(("CLUSTERDOWN", "MOVED"))


def test_a_planned_failover_loses_no_write(cluster):
    old, new, *_ = cluster.nodes
    counts = []

    def count():
        with Connection(old.port) as client:
            while isinstance(reply := client("INCR bar"), int):
                counts.append(reply)

    counter = threading.Thread(target=count)
    counter.start()
    wait_until(lambda: counts)
    assert ask(cluster.sentinels[0], "SENTINEL FAILOVER shard-0") == "OK"
    counter.join(60)
    wait_until(lambda: isinstance(ask(new, "GET bar"), bytes))
    assert int(ask(new, "GET bar")) == counts[-1]


def test_a_primary_needs_a_majority_of_the_sentinels(cluster):
    primary = cluster.nodes[0]
    kill(cluster.sentinels[0])
    kill(cluster.sentinels[1])
    wait_until(lambda: ask(primary, "SET bar 1").startswith("CLUSTERDOWN"))
    cluster.sentinels[1].start()
    wait_until(lambda: ask(primary, "SET bar 1") == "OK")


def test_a_shard_that_lost_its_data_does_not_take_back_a_slot(tmp_path):
    with real_cluster(tmp_path, shards=3, replicas=0) as cluster:
        first, second, third = cluster.nodes
        move = [*RESPSTORE, "cluster", "move", cluster.url, "--slot-of", "bar", "--to", "shard-1"]
        subprocess.run(move, env=CHILD_ENVIRONMENT, check=True)
        wait_until(lambda: ask(third, "GET bar") == moved_to(second))
        kill(first)
        shutil.rmtree(first.folder / "respstore-data")
        first.start()
        while (reply := ask(first, "SET bar 1")) != moved_to(second):
            assert reply != "OK"


def test_one_command_runs_a_cluster_with_a_password_and_runs_it_again(tmp_path):
    port = min(free_port() for _ in range(5))
    options = ["--shards", 2, "--replicas", 0, "--port", port, "--requirepass", "p@ss#word"]
    options += ["--sentinel", reference_tool("redis-server")]
    for run in (1, 2):
        with subprocess.Popen(
            [*RESPSTORE, "cluster", "start", *map(str, options)],
            cwd=tmp_path,
            env=CHILD_ENVIRONMENT,
            stdout=subprocess.PIPE,
            text=True,
        ) as command:
            try:
                assert f"Ready: redis://127.0.0.1:{port + 3}\n" in command.stdout
                with Connection(port + 3) as listener, Connection(port + 4) as client:
                    assert client("GET foo").startswith("NOAUTH")
                    assert listener("AUTH p@ss#word") == client("AUTH p@ss#word") == "OK"
                    assert client("INCR foo") == run
                    listener("SUBSCRIBE news")
                    client("PUBLISH news hello")
                    assert listener.read() == [b"message", b"news", b"hello"]
            finally:
                command.terminate()
            assert command.wait() == 0
        with pytest.raises(ConnectionError):
            Connection(port + 3)


def test_a_shard_is_added_and_another_is_drained(tmp_path):
    def reshard(verb, shard):
        command = [*RESPSTORE, "cluster", verb, cluster.url, shard]
        subprocess.run(command, env=CHILD_ENVIRONMENT, check=True)

    values = {f"key:{number}": b"%d" % number for number in range(300)}
    with real_cluster(tmp_path, shards=2, replicas=0) as cluster:
        client = redis.RedisCluster.from_url(cluster.url)
        client.mset_nonatomic(values)
        settings = [cluster.nodes[0].config, "--cluster-shard", "late"]
        with ServerProcess(tmp_path / "late", *settings) as late, client:
            for sentinel in cluster.sentinels:
                assert (
                    ask(sentinel, "SENTINEL", "MONITOR", "late", "127.0.0.1", late.port, 2) == "OK"
                )
            reshard("add-shard", "late")
            reshard("drain", "shard-0")
            assert client.mget_nonatomic(list(values)) == list(values.values())
            assert ask(cluster.nodes[0], "DBSIZE") == 0 < ask(late, "DBSIZE")
            kill(cluster.nodes[0])
            rest = (late, cluster.nodes[1])
            wait_until(lambda: all(b"known_nodes:2" in ask(each, "CLUSTER INFO") for each in rest))
            assert all(b"cluster_state:ok" in ask(each, "CLUSTER INFO") for each in rest)


@needs_openssl
def test_nodes_reach_sentinel_and_each_other_with_tls_and_logins(tmp_path):
    identity = make_identity(tmp_path, "cluster")
    tls = [
        word for name, path in identity.items() for word in (f"--{name.replace('_', '-')}", path)
    ]
    tls += ["--tls-replication", "yes"]
    ports = {name: free_port() for name in ("sentinel", "a", "b")}
    lines = [f"sentinel monitor {shard} 127.0.0.1 {ports[shard]} 1\n" for shard in "ab"]
    (tmp_path / "sentinel.conf").write_text("".join(lines) + "bind 127.0.0.1\nrequirepass one\n")
    watching = [tmp_path / "sentinel.conf", *tls, "--tls-port", ports["sentinel"]]

    def node(shard):
        return ServerProcess(
            tmp_path / shard,
            *tls,
            *f"--tls-port {ports[shard]} --tls-cluster yes --cluster-enabled yes".split(),
            *f"--cluster-shard {shard} --cluster-shards a b --cluster-sentinel-pass one".split(),
            *f"--cluster-sentinels 127.0.0.1:{ports['sentinel']}".split(),
            *"--masteruser node --masterauth two --user node on >two allchannels".split(),
            *"+psync +replconf +ping +cluster|ledger +cluster|relay".split(),
        )

    sentinel = ServerProcess(tmp_path, *watching, command=[reference_tool("redis-sentinel")])
    with node("a") as a, node("b") as b, sentinel, a.connect() as listener:
        wait_until(lambda: ask(a, "SET bar 1") == ask(b, "SET foo 1") == "OK")
        assert ask(a, "GET foo") == f"MOVED 12182 127.0.0.1:{ports['b']}"
        listener("SUBSCRIBE news")
        ask(b, "PUBLISH news hello")
        assert listener.read() == [b"message", b"news", b"hello"]

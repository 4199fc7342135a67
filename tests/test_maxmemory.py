import random
import tracemalloc

import pytest

from respstore.session.memory_limit import MemoryLimit
from respstore.store.memory import entry_bytes
from tests.support.processes import ServerProcess, wait_until
from tests.support.rig import Rig
from tests.support.wire import Error

VALUE = "v" * 1000
POLICIES = [
    *(f"allkeys-{order}" for order in ("lru", "lfu", "random")),
    *(f"volatile-{order}" for order in ("lru", "lfu", "random", "ttl")),
]


def limited(policy, maxmemory=200_000, **directives):
    rig = Rig(maxmemory=maxmemory, maxmemory_policy=policy, **directives)
    return rig, rig.connect()


def used(rig):
    return rig.engine.instance.service(MemoryLimit).used_bytes()


def measured_afresh(keyspace):
    tables = [db.data for db in keyspace.partitions()]
    return sum(8 + entry_bytes(table, table.row_of(key)) for table in tables for key in table)


def fill(client, prefix, count, *options):
    return [client("SET", f"{prefix}{n}", VALUE, *options) for n in range(count)]


def survivors(client, prefix):
    return len(client(f"KEYS {prefix}*"))


def test_at_the_limit_only_growth_is_refused(same_as_redis):
    same_as_redis("""
        SET a 1
        CONFIG SET maxmemory 1
        SET b 1
        GET a
        MULTI
        GET a
        EXEC
        MULTI
        SET b 1
        EXEC
        EVAL "return redis.call('get', 'a')" 0
        EVAL "return redis.pcall('set', 'b', 1)" 0
        EVAL "#!lua\\nreturn 1" 0
        DEL a
        CONFIG SET maxmemory 0
        SET b 1
    """)


def test_no_limit_means_no_hooks(rig):
    client = rig.connect()
    before = (len(rig.engine.instance.gates), len(rig.engine.keyspace.observers))
    client("CONFIG SET maxmemory 1mb")
    client("CONFIG SET maxmemory 0")
    assert (len(rig.engine.instance.gates), len(rig.engine.keyspace.observers)) == before


@pytest.mark.parametrize("policy", POLICIES)
def test_each_policy_holds_the_limit(policy):
    rig, client = limited(policy)
    fill(client, "lasting", 50)
    assert set(fill(client, "volatile", 400, "EX", 100)) == {"OK"}
    client("PING")
    assert 195_000 < used(rig) <= 200_000
    assert (survivors(client, "lasting") == 50) == policy.startswith("volatile")


@pytest.mark.parametrize("policy", ["allkeys-lru", "allkeys-lfu"])
def test_keys_in_use_outlast_the_rest(policy):
    rig, client = limited(policy)
    fill(client, "hot", 20)
    for number in range(500):
        rig.clock.advance(10)
        client("GET", f"hot{number % 20}")
        client("SET", f"cold{number}", VALUE)
    assert survivors(client, "hot") >= 18


def test_the_nearest_deadlines_go_first():
    _, client = limited("volatile-ttl")
    fill(client, "late", 20, "EX", 1000)
    fill(client, "soon", 400, "EX", 10)
    assert survivors(client, "late") >= 18


def test_persistent_stores_and_locked_keys_are_never_evicted():
    rig, client = limited("allkeys-random", store=["kept db 1", "cache persistent no", "held db 2"])
    client("OS.ALTER held persistent no")
    for store in ("kept", "cache", "held", "default"):
        for key in ("a", "b"):
            client("OS.STORE", store, key, VALUE)
    locker = rig.connect()
    token = locker("OS.LOCK default a")
    locker("OS.LOCKSTORE held")
    client("CONFIG SET maxmemory 1")
    assert client("OS.STORE kept c v").startswith("OOM")
    remaining = {db.name: sorted(db.data) for db in rig.engine.keyspace.partitions()}
    assert remaining == {
        b"default": [b"a"],
        b"kept": [b"a", b"b"],
        b"cache": [],
        b"held": [b"a", b"b"],
    }
    locker("OS.UNLOCK", token)
    assert client("DBSIZE") == 0


def test_a_lowered_limit_is_reached_in_steps_while_writes_go_on():
    rig, client = limited("allkeys-lru", maxmemory=0)
    fill(client, "k", 1000)
    client("CONFIG SET maxmemory 100000")
    assert client("SET new v") == "OK"
    assert used(rig) > 100_000
    rig.advance(100)
    assert used(rig) <= 100_000


def test_a_large_write_is_paid_for_before_the_next_command():
    rig, client = limited("allkeys-random")
    for number in range(1000):
        client("SET", number, "v")
    client("SET", "large", "v" * 150_000)
    client("PING")
    assert used(rig) <= 200_000


@pytest.mark.parametrize("seed", range(3))
def test_the_ledger_agrees_with_a_fresh_count(seed):
    rig, client = limited("volatile-lru", maxmemory="1gb", enable_debug_command="yes")
    chance = random.Random(seed)
    requests = [
        *("SET {k} {v}", "SET {k} {v} PX 50", "APPEND {k} {v}", "RPUSH {k} {v}", "LPOP {k}"),
        *("HSET {k} {v} 1", "HPEXPIRE {k} 50 FIELDS 1 {v}", "SADD {k} {v}", "SPOP {k}"),
        *("DEL {k}", "RENAME {k} a", "MOVE {k} 1", "PERSIST {k}", "FLUSHDB", "DEBUG RELOAD"),
        *("SELECT 0", "SELECT 1", "SELECT 2", "SWAPDB 0 1"),
        *("OS.DEFINE s max-entries 2", "OS.STORE s {k} {v}", "OS.DROP s"),
    ]
    for _ in range(400):
        client("MULTI")
        for request in chance.choices(requests, k=4):
            client(request.format(k=chance.choice("abcde"), v="v" * chance.randint(1, 3)))
        assert not isinstance(client("EXEC"), Error)
        rig.advance(chance.randint(0, 20))
        counted = rig.engine.instance.service(MemoryLimit).dataset_bytes()
        assert counted == measured_afresh(rig.engine.keyspace)


@pytest.mark.parametrize(
    "request_",
    [
        "SET key:{0} value:{0}",
        "SET key:{0} value:{0} EX 100",
        "RPUSH k item:{0}",
        "HSET k field:{0} value:{0}",
        "HSET key:{0} field value",
        "SADD k member:{0}",
        "ZADD k {0} member:{0}",
        "XADD k * field value:{0}",
    ],
)
def test_estimates_are_near_what_python_allocates(request_):
    rig, client = limited("allkeys-lru", maxmemory="1gb")
    client(request_.format(0))
    before = used(rig)
    tracemalloc.start()
    try:
        for number in range(1000, 2000):
            client(request_.format(number))
        allocated = tracemalloc.get_traced_memory()[0]
    finally:
        tracemalloc.stop()
    assert 0.6 < (used(rig) - before) / allocated < 1.8


def test_clients_with_the_largest_buffers_are_dropped():
    rig = Rig(maxmemory="10mb", maxmemory_clients="10%")
    small, large, protected = rig.connect(), rig.connect(), rig.connect()
    protected("CLIENT NO-EVICT on")
    for client, size in ((small, 100_000), (large, 500_000), (protected, 600_000)):
        client.write(b"*2\r\n$4\r\nECHO\r\n$999999\r\n" + b"x" * size)
    rig.advance(100)
    assert (small.closed, large.closed, protected.closed) == (False, True, False)
    assert b"evicted_clients:1\r\n" in rig.connect()("INFO stats")


def test_a_clients_backlog_takes_room_from_the_data_only_while_it_lasts():
    rig, client = limited("allkeys-random")
    fill(client, "key", 100)
    slow = rig.connect()
    slow.buffered_bytes = lambda: 120_000
    rig.advance(100)
    kept = client("DBSIZE")
    assert 40 < kept < 70
    assert b"used_memory_overhead:124096\r\n" in client("INFO memory")
    slow.buffered_bytes = lambda: 0
    fill(client, "more", 50)
    assert client("DBSIZE") == kept + 50


def test_the_peak_is_noticed_though_nobody_asks():
    rig = Rig()
    client = rig.connect()
    fill(client, "key", 100)
    rig.advance(100)
    client("FLUSHALL")
    stats = client("MEMORY STATS")
    assert stats[stats.index(b"peak.allocated") + 1] > 100 * len(VALUE)


def test_evictions_are_durable_and_loaded_keys_are_counted(tmp_path):
    options = ("--maxmemory", "100kb", "--maxmemory-policy", "allkeys-random")
    with ServerProcess(tmp_path, *options) as server, server.connect() as connection:
        fill(connection, "old", 100)
        assert connection("SAVE") == "OK"
        fill(connection, "new", 20)
        kept = sorted(connection("KEYS *"))
    assert len(kept) < 100
    with ServerProcess(tmp_path, *options) as server, server.connect() as connection:
        assert sorted(connection("KEYS *")) == kept
        connection("CONFIG SET maxmemory 50kb")
        wait_until(lambda: connection("DBSIZE") < 50)

import random
import tracemalloc

import pytest

from respstore.keyspace.lottery import Lottery
from respstore.keyspace.memory import FIRST_READ_ROWS, ROWS_PER_READ
from respstore.services.memory.memory_limit import MemoryLimit
from tests.support.processes import ServerProcess, wait_until
from tests.support.recount import measured_afresh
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


@pytest.mark.parametrize("policy", ["allkeys-lru", "allkeys-lfu", "allkeys-random"])
def test_evicting_in_batches_holds_the_limit_and_spares_keys_in_use(policy):
    rig, client = limited(policy, maxmemory=700_000, lfu_log_factor=0)
    hot = [f"hot{number}" for number in range(100)]
    client("MSET", *[word for key in hot for word in (key, "v")])
    for step in range(100):
        rig.clock.advance(10)
        client("SELECT", 0)
        client("MGET", *hot)
        client("SELECT", step % 2)
        client("MSET", *[word for number in range(100) for word in (f"{step}:{number}", "v")])
    client("SELECT", 0)
    assert rig.engine.keyspace.key_count() > 5000
    assert 699_000 < used(rig) <= 700_000
    assert (survivors(client, "hot") >= 98) == (policy != "allkeys-random")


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
        "HSETEX k EX 100 FIELDS 1 field:{0} value",
        "HSETEX key:{0} EX 100 FIELDS 1 field value",
        "XGROUP CREATE k group:{0} 0 MKSTREAM",
        "VADD k VALUES 2 1 {0} name:{0} SETATTR {0}",
        "OS.LOCK default key:{0}",
        "OS.DEFINE store:{0}",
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


@pytest.mark.parametrize("add", ["RPUSH k", "LPUSH k", "SADD k", "HSET k {}", "XADD k * f"])
def test_every_element_counts_wherever_it_stands(add):
    rig, client = limited("noeviction", maxmemory="1gb")
    for number in range(300):
        before = used(rig)
        client(*add.format(number).split(), str(number) * (100_000 if number in (0, 200) else 1))
        if number == 200:
            assert 300_000 < used(rig) - before < 310_000
    assert 400_000 < client("MEMORY USAGE k SAMPLES 1") < 480_000


def test_waiters_count_while_they_wait():
    rig, _ = limited("noeviction", maxmemory="1gb")
    waiter = rig.connect()
    before = used(rig)
    waiter("BLPOP", "k" * 50_000, 1)
    assert used(rig) > before + 50_000
    rig.advance(1100)
    assert used(rig) == before


@pytest.mark.parametrize("grow", ["OS.LOCK default {}", "OS.CACHEGET default {}"])
def test_locks_are_allowed_past_the_limit_within_a_margin(grow):
    rig, client = limited("noeviction")
    assert fill(client, "k", 300)[-1].startswith("OOM")
    replies = [client(grow.format(str(n).ljust(50_000, "k"))) for n in range(100)]
    assert not isinstance(replies[0], Error) and replies[-1].startswith("OOM")
    assert used(rig) < 200_000 + 1_200_000
    assert client("OS.CACHEGET default k0")[0] == b"hit"
    assert client("DEL k0") == 1


def test_what_redis_allows_on_a_full_server_is_allowed_however_full_it_gets():
    rig, client = limited("noeviction")
    for request in ("XADD s * f v", "XGROUP CREATE s g 0", "HSET h f v", "SADD a m", "SET old v"):
        client(request)
    assert fill(client, "k", 300)[-1].startswith("OOM")
    assert client("RENAME", "old", "long" * 500_000) == "OK"
    assert used(rig) > 2_000_000
    for request in (
        *("EXPIRE k0 100", "GETEX k1 EX 100", "RENAME k2 new", "HEXPIRE h 100 FIELDS 1 f"),
        *("SMOVE a b m", "XREADGROUP GROUP g c STREAMS s >", "XAUTOCLAIM s g d 0 0"),
        "OS.LOCK default k3",
    ):
        assert not isinstance(client(request), Error), request


def with_many_keys():
    rig = Rig()
    client = rig.connect()
    table = rig.engine.keyspace.database(0).data
    for number in range(FIRST_READ_ROWS + 3 * ROWS_PER_READ):
        table.add(b"%d" % number, b"v", rig.engine.keyspace.now_ms)
    return rig, client, table


def test_a_new_limit_reads_the_keys_in_slices_while_they_change():
    rig, client, table = with_many_keys()
    client("CONFIG SET maxmemory 1gb maxmemory-policy allkeys-lru")
    assert table.sizes.candidate_count == FIRST_READ_ROWS
    assert used(rig) == pytest.approx(measured_afresh(rig.engine.keyspace), rel=0.2)
    for request in ("DEL 1 129999", "APPEND 2 more", "SET new v", "SWAPDB 0 1", "SET other v"):
        client(request)
    rig.engine.tick()
    assert table.sizes.unread_rows == 2 * ROWS_PER_READ
    rig.advance(1)
    limit = rig.engine.instance.service(MemoryLimit)
    assert limit.dataset_bytes() == measured_afresh(rig.engine.keyspace)
    assert table.sizes.candidate_count == len(table)


def test_a_new_limit_refuses_writes_before_every_key_is_read_and_until_there_is_room():
    _, client, _ = with_many_keys()
    client("CONFIG SET maxmemory 1mb")
    assert client("SET k v").startswith("OOM")
    client("FLUSHALL")
    assert client("SET k v") == "OK"


def test_a_lottery_gives_each_ticket_to_its_holder():
    chance, lottery, held = random.Random(0), Lottery(), [0] * 40
    for step in range(200):
        holder, tickets = chance.randrange(min(step + 1, 40)), chance.randrange(4)
        lottery.add(holder, tickets - held[holder])
        held[holder] = tickets
        expected = [(each, nth) for each, count in enumerate(held) for nth in range(count)]
        assert [lottery.find(ticket) for ticket in range(lottery.total)] == expected


@pytest.mark.parametrize("policy", ["allkeys-lru", "volatile-ttl"])
@pytest.mark.parametrize("seed", range(3))
def test_exactly_the_keys_that_may_go_are_evicted(policy, seed):
    rig, client = limited("volatile-lru", maxmemory="1gb")
    chance, tokens = random.Random(seed), []
    stores = ["default", *(f"s{number}" for number in range(5))]
    for store in stores[1:]:
        client("OS.DEFINE", store)
    client("CONFIG", "SET", "maxmemory-policy", policy)
    # So many come and go that the table is compacted.
    client("MSET", *[word for number in range(1500) for word in (f"brief{number}", "v")])
    for step in range(400):
        store, key = chance.choice(stores), chance.randrange(20)
        client("OS.USE", store)
        if step % 5 == 0:
            tokens.append(client("OS.LOCK", store, key, "WAIT", 0))
        elif step % 9 == 0:
            client("OS.UNLOCK", tokens.pop(chance.randrange(len(tokens))))
        elif step % 13 == 0:
            client("OS.ALTER", store, "persistent", chance.choice(["yes", "no", "no"]))
        elif str(key).encode() not in rig.engine.keyspace.store(store.encode()).locks:
            client(chance.choice(["SET {} v", "SET {} v EX 99", "PERSIST {}"]).format(key))
    client("OS.USE default")
    client("DEL", *[f"brief{number}" for number in range(1500)])
    partitions = rig.engine.keyspace.partitions()
    staying = [
        {
            key
            for key in db.data
            if key in db.locks
            or (db.store and db.persistent)
            or (policy.startswith("volatile") and db.deadline_ms(key) < 0)
        }
        for db in partitions
    ]
    client("CONFIG SET maxmemory 1")
    rig.advance(100)
    assert [set(db.data) for db in partitions] == staying


@pytest.mark.parametrize("seed", range(5))
def test_a_bounded_store_drops_the_oldest_entry_that_is_not_locked(rig, seed):
    chance, client = random.Random(seed), rig.connect()
    client("OS.DEFINE s max-entries 8")
    client("OS.USE s")
    order, tokens = [], {}
    for _ in range(600):
        key, action = b"%d" % chance.randrange(16), chance.random()
        if key in tokens:
            if action < 0.4:
                client("OS.UNLOCK", tokens.pop(key))
        elif action < 0.35:
            tokens[key] = client("OS.LOCK", "s", key)
        else:
            client("DEL", key) if action < 0.45 else client("SET", key, "v")
            order = [each for each in order if each != key] + [key] * (action >= 0.45)
        for oldest in order[:-1]:
            if len(order) > 8 and oldest not in tokens:
                order.remove(oldest)
        assert rig.engine.keyspace.store(b"s").store.oldest_first() == order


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

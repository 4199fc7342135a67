"""One node of the shards a and b, which own the slots below and from 8192."""

import random

import pytest

from respstore.config import ConfigError
from respstore.keyspace.journal import Feed
from respstore.keyspace.slot_ledger import IMPORTING, MIGRATING, SLOTS, Claim, SlotMap
from respstore.services.cluster.layouts import first_layout, merge
from respstore.services.cluster.servers import Member
from respstore.services.cluster.state import Cluster
from respstore.services.persistence.snapshots import restore_snapshot, take_snapshot
from tests.support.rig import WAITING, Rig, effects_in

# The key "bar" is in a slot of the shard a, and "foo" in one of b.
BAR, FOO = 5061, 12182
DOWN = "CLUSTERDOWN The cluster is down"
ME, MY_REPLICA, OTHER = (Member("127.0.0.1", port) for port in (7000, 7001, 7002))


class Node(Rig):
    def __init__(self, is_named=True, **directives):
        place = {"cluster_enabled": True, "cluster_shard": "a", "cluster_shards": ["a", "b"]}
        super().__init__(**{"port": 7000, **place, **directives})
        self.cluster = self.engine.instance.service(Cluster)
        self.do(self.cluster.set_servers, "b", OTHER, [])
        if is_named:
            self.do(self.cluster.set_servers, "a", ME, [MY_REPLICA])

    def do(self, method, *arguments):
        self.engine.begin()
        method(*arguments)
        self.engine.finish()

    def assign(self, slot, *claim):
        self.do(self.cluster.ledger.assign, slot, slot, Claim(*claim))


@pytest.fixture
def node():
    return Node()


def test_a_key_of_another_shard_is_redirected(node):
    client = node.connect()
    assert client("SET bar 1") == "OK"
    assert client("GET foo") == f"MOVED {FOO} 127.0.0.1:7002"
    assert client("MGET foo bar").startswith("CROSSSLOT")
    node.do(node.cluster.set_servers, "b", Member("127.0.0.1", 7002, is_up=False), [])
    assert client("GET foo") == DOWN
    assert b"cluster_state:fail" in client("CLUSTER INFO")
    assert client("GET bar") == b"1"


def test_a_primary_serves_only_while_it_has_leave():
    node = Node(is_named=False)
    client = node.connect()
    assert [client("SET bar 1"), client("GET bar"), client("FLUSHALL")] == [DOWN] * 3
    node.do(node.cluster.set_servers, "a", ME, [MY_REPLICA], False)
    assert client("SET bar 1") == DOWN
    node.do(node.cluster.confirm, node.engine.keyspace.now_ms + 1000)
    assert client("SET bar 1") == "OK"
    # No timer has run, as when the process was stopped and requests were waiting for it.
    node.clock.advance(1000)
    assert client("SET bar 2") == DOWN
    client("CONFIG SET cluster-allow-reads-when-down yes")
    assert [client("GET bar"), client("SET bar 2")] == [b"1", DOWN]
    node.do(node.cluster.set_servers, "a", MY_REPLICA, [ME])
    assert client("SET bar 2") == f"MOVED {BAR} 127.0.0.1:7001"


def test_a_replica_serves_reads_after_readonly(node):
    client = node.connect()
    client("SET bar 1")
    node.engine.instance.config.replicaof = MY_REPLICA.address
    moved = f"MOVED {BAR} 127.0.0.1:7001"
    assert client("GET bar") == moved
    client("READONLY")
    assert b" flags=r " in client("CLIENT INFO")
    assert [client("GET bar"), client("SET bar 2"), client("SPUBLISH bar x")] == [
        b"1",
        moved,
        moved,
    ]
    assert client("GET foo") == f"MOVED {FOO} 127.0.0.1:7002"
    client("READWRITE")
    assert client("GET bar") == moved


def test_asking_holds_for_one_command_or_one_transaction(node):
    node.assign(BAR, "a", 1, MIGRATING, "b")
    node.assign(FOO, "b", 1, IMPORTING, "b")
    client = node.connect()
    moved = f"MOVED {FOO} 127.0.0.1:7002"
    assert client("GET bar") == f"ASK {BAR} 127.0.0.1:7002"
    script = ["ASKING", "SET foo 1", "GET foo", "ASKING", "PING", "GET foo"]
    assert list(map(client, script)) == ["OK", "OK", moved, "OK", "PONG", moved]
    script = ["ASKING", "MULTI", "INCR foo", "INCR foo", "EXEC", "GET foo"]
    assert list(map(client, script))[-2:] == [[2, 3], moved]
    client("ASKING")
    assert client("EVAL", "return redis.call('GET', KEYS[1])", 1, "foo") == b"3"


def test_exec_is_redirected_if_the_slot_went_meanwhile(node):
    client = node.connect()
    assert [client("MULTI"), client("SET bar 1")] == ["OK", "QUEUED"]
    node.assign(BAR, "b", 2)
    assert client("EXEC") == f"MOVED {BAR} 127.0.0.1:7002"
    assert client("DBSIZE") == 0


def test_a_script_cannot_touch_a_key_of_another_shard(node):
    client = node.connect()
    assert "non local key" in client("EVAL", "return redis.call('SET', 'foo', 1)", 0)
    script = "#!lua\nreturn redis.call('SET', ARGV[1], 1)"
    assert "same slot" in client("EVAL", script, 1, "bar", "b")
    assert client("EVAL", script, 1, "bar", "{bar}2") == "OK"


def test_those_who_wait_are_redirected_when_their_slot_goes(node):
    popper, other, locker, holder, listener = (node.connect() for _ in range(5))
    holder("OS.DEFINE bar")
    holder("OS.LOCK bar key")
    assert popper("BLPOP bar 0") is other("BLPOP b 0") is locker("OS.LOCK bar key") is WAITING
    listener("SSUBSCRIBE bar")
    node.assign(BAR, "b", 2)
    assert popper.read() == locker.read() == f"MOVED {BAR} 127.0.0.1:7002"
    assert listener.read() == [b"sunsubscribe", b"bar", 0]
    assert listener("PING") == "PONG"
    assert other.read() is WAITING
    node.do(node.cluster.set_servers, "a", MY_REPLICA, [])
    assert other.read() == "MOVED 3300 127.0.0.1:7001"


def test_a_store_lives_in_the_slot_of_its_name():
    node = Node(store=[["foo"], ["bar"]])
    client = node.connect()
    moved = f"MOVED {FOO} 127.0.0.1:7002"
    assert client("OS.MSTORE bar 2 foo other 1 2") != moved
    assert client("OS.RETRIEVE bar foo") == b"1"
    assert client("OS.RETRIEVE foo bar") == client("OS.USE foo") == client("OS.LOCKS foo") == moved
    assert client("OS.LIST") == [b"default", b"bar"]
    assert client("COMMAND GETKEYS OS.MRETRIEVE bar 2 x y") == [b"bar"]
    assert client("COMMAND INFO OS.STORE")[0][3:6] == [1, 1, 1]
    client("OS.USE bar")
    assert client("MGET foo other") == [b"1", b"2"]
    node.assign(BAR, "b", 2)
    assert client("GET b") == client("DBSIZE") == f"MOVED {BAR} 127.0.0.1:7002"


def test_a_generated_name_is_in_the_slot_that_defined_it():
    client = Node(cluster_shards=["a"]).connect()
    name = client("OS.DEFINE * persistent no")
    assert client("CLUSTER", "KEYSLOT", name) == client("CLUSTER KEYSLOT *")


def test_the_default_store_goes_by_key_and_never_answers_in_part(node):
    client = node.connect()
    client("OS.STORE default bar 1")
    assert client("GET bar") == b"1"
    assert client("OS.STORE default foo 1").startswith("MOVED")
    for request in ("RETRIEVEALL", "RETRIEVEALLKEYS", "CLEAR", "LOCKSTORE"):
        assert "spread over the shards" in client(f"OS.{request} default")
    assert "no numbered database" in client("OS.STORE db:1 bar 1")


def test_what_would_see_only_one_shards_keys_is_refused(node):
    client = node.connect()
    searches = [
        "FT.CREATE i SCHEMA t TEXT",
        "FT.SEARCH i *",
        "FT.AGGREGATE i *",
        "FT.SPELLCHECK i x",
    ]
    for request in [*searches, "TS.MGET FILTER a=b", "TS.MRANGE - + FILTER a=b"]:
        assert "only this shard's keys" in client(request)
    for request in ("OS.DEFINE bar", "OS.USE bar", "TS.CREATE foo LABELS a b"):
        client(request)
    assert client("TS.QUERYINDEX a=b") == [b"foo"]
    assert all("only this shard's keys" in client(request) for request in searches)


def test_a_lock_is_released_under_the_name_of_its_store(node):
    client = node.connect()
    client("OS.DEFINE bar")
    token = client("OS.LOCK bar key")
    assert "needs the name" in client("OS.UNLOCK", token)
    assert client("OS.UNLOCK", token, "foo").startswith("MOVED")
    assert client("OS.UNLOCK", token, "b").startswith("OS:LOCK_LOST")
    assert client("OS.EXTEND", token, 5000, "bar") == client("OS.UNLOCK", token, "bar") == "OK"
    assert client("OS.UNLOCK", client("OS.LOCK default bar"), "bar") == "OK"


def test_a_slot_that_was_given_away_stays_away():
    node, replayed, restored = Node(is_named=False), Node(is_named=False), Node()
    feed = Feed(for_replicas=False)
    node.engine.keyspace.journal.connect_disk(feed)
    node.do(node.cluster.set_servers, "a", ME, [])
    node.assign(BAR, "b", 2)
    node.connect()("FLUSHALL")
    replayer = replayed.engine.replayer()
    for effect in effects_in(feed):
        assert replayer.apply(effect) is None
    replayed.do(replayed.cluster.set_servers, "a", ME, [])
    restored.do(restore_snapshot, restored.engine.instance, take_snapshot(node.engine.instance))
    for each in (node, replayed, restored):
        each.do(each.cluster.learn, first_layout(["a", "b"]))
        assert each.connect()("SET bar 1") == f"MOVED {BAR} 127.0.0.1:7002"


def test_a_shard_hears_of_a_slot_that_it_forgot_but_not_during_a_move(node):
    theirs = first_layout(["a", "b"])
    theirs.assign(FOO, FOO, Claim("a", 5))
    node.do(node.cluster.ledger.set_move, b"1 filling b a 5 %d" % FOO)
    node.do(node.cluster.learn, theirs)
    assert node.connect()("GET foo").startswith("MOVED")
    node.do(node.cluster.ledger.set_move, b"")
    node.do(node.cluster.learn, theirs)
    assert node.connect()("GET foo") is None


def test_a_single_servers_data_is_not_split_silently():
    single = Rig()
    single.connect()("MSET bar 1 foo 2")
    snapshot = take_snapshot(single.engine.instance)
    whole, half = Node(False, cluster_shards=["a"]), Node(False)
    for node in (whole, half):
        node.do(restore_snapshot, node.engine.instance, snapshot)
    whole.cluster.check_data()
    with pytest.raises(ConfigError, match="'foo', which is in a slot of another shard"):
        half.cluster.check_data()


def test_maps_merge_to_the_same_in_any_order():
    chance = random.Random(1)
    maps = [first_layout(["a", "b", "c"]) for _ in range(4)]
    for version in range(2, 40):
        first, last = sorted(chance.choices(range(SLOTS), k=2))
        chance.choice(maps).assign(first, last, Claim(chance.choice("abc"), version))
    results = set()
    for _ in range(3):
        merged = first_layout(["a", "b", "c"])
        for each in chance.sample(maps, 4):
            copy = SlotMap()
            copy.load(each.encode())
            merge(merged, copy)
        results.add(merged.encode())
    assert len(results) == 1
    assert [claim.version for claim in merged.claims] == [
        max(each.claims[slot].version for each in maps) for slot in range(SLOTS)
    ]


def test_the_node_describes_the_cluster(node):
    node.assign(BAR, "a", 1, MIGRATING, "b")
    client = node.connect()
    assert client("CLUSTER NODES").decode().splitlines() == [
        f"{ME.id} 127.0.0.1:7000@17000 myself,master - 0 0 1 connected 0-8191 [{BAR}->-{OTHER.id}]",
        f"{MY_REPLICA.id} 127.0.0.1:7001@17001 slave {ME.id} 0 0 1 connected",
        f"{OTHER.id} 127.0.0.1:7002@17002 master - 0 0 1 connected 8192-16383",
    ]
    ports = [[*run[:2], *(each[1] for each in run[2:])] for run in client("CLUSTER SLOTS")]
    assert ports == [[0, 8191, 7000, 7001], [8192, 16383, 7002]]


@pytest.mark.parametrize(
    "mistake",
    [
        {"cluster_enabled": False},
        {"cluster_shard": ""},
        {"cluster_shard": "two words"},
        {"cluster_shards": ["a", "a"]},
        {"cluster_sentinels": "localhost"},
    ],
)
def test_half_a_clusters_settings_are_refused(mistake):
    with pytest.raises(ConfigError):
        Node(**mistake)


def test_slot_stats_count_keys_and_entries(node):
    client = node.connect()
    for request in ("SET b 1", "SET bar 1", "OS.DEFINE bar", "OS.STORE bar key 1"):
        client(request)
    fullest = [[BAR, [b"key-count", 2]], [3300, [b"key-count", 1]], [0, [b"key-count", 0]]]
    assert client("CLUSTER SLOT-STATS ORDERBY key-count LIMIT 3") == fullest
    assert client("CLUSTER SLOT-STATS SLOTSRANGE 8191 9000") == [[8191, [b"key-count", 0]]]
    assert "SENTINEL FAILOVER a" in client("CLUSTER FAILOVER")

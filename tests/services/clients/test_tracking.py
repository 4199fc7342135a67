"""Client-side caching."""

import random
import re

import pytest
import redis
from redis.cache import CacheConfig

from tests.support.processes import ServerProcess, wait_until
from tests.support.rig import WAITING, Rig


def tracking_client(rig, options=""):
    client = rig.connect()
    client("HELLO 3")
    assert client(f"CLIENT TRACKING ON {options}") == "OK"
    return client


def invalidated(client):
    """The keys of each message so far."""
    messages = []
    while (push := client.read()) is not WAITING:
        assert push[0] == b"invalidate"
        messages.append(push[1])
    return messages


@pytest.mark.parametrize(
    "between",
    [
        "NOSUCH",
        "GET",
        "CLIENT",
        "CLIENT NOSUCH",
        "CLIENT GETNAME",
        "CLIENT ID 1",
        "CLIENT SETINFO a b",
    ],
)
def test_which_requests_use_up_client_caching(same_as_redis, between):
    same_as_redis(f"""
        CLIENT TRACKING on OPTIN
        CLIENT CACHING yes
        {between}
        CLIENT TRACKINGINFO
    """)


def test_readers_that_have_left_do_not_pile_up():
    rig = Rig()
    staying = tracking_client(rig)
    staying("GET hot")
    for _ in range(200):
        passing = tracking_client(rig)
        passing("GET hot")
        passing.disconnect()
    writer = rig.connect()
    assert int(re.search(rb"tracking_total_items:(\d+)", writer("INFO stats"))[1]) < 30
    writer("SET hot 1")
    assert invalidated(staying) == [[b"hot"]]
    assert b"tracking_total_items:0\r\n" in writer("INFO stats")


def test_options(same_as_redis):
    same_as_redis("""
        CLIENT TRACKINGINFO
        CLIENT GETREDIR
        CLIENT CACHING yes
        CLIENT TRACKING maybe
        CLIENT TRACKING on REDIRECT
        CLIENT TRACKING on REDIRECT x
        CLIENT TRACKING on REDIRECT 999999
        CLIENT TRACKING on PREFIX a
        CLIENT TRACKING on OPTIN OPTOUT
        CLIENT TRACKING on BCAST OPTIN
        CLIENT TRACKING on BCAST PREFIX ab PREFIX b PREFIX a
        CLIENT TRACKING on BCAST PREFIX a PREFIX a
        CLIENT TRACKING on BCAST PREFIX b PREFIX a NOLOOP
        CLIENT TRACKING on BCAST PREFIX ab
        CLIENT TRACKING on BCAST
        CLIENT TRACKINGINFO
        CLIENT TRACKING on
        CLIENT TRACKING off
        CLIENT TRACKING on OPTIN
        CLIENT TRACKING on OPTOUT
        CLIENT CACHING no
        CLIENT CACHING maybe
        CLIENT CACHING yes
        CLIENT GETREDIR
        CLIENT TRACKINGINFO
        PING
        CLIENT TRACKINGINFO
        RESET
        CLIENT TRACKINGINFO
    """)


@pytest.mark.parametrize(
    "read", ["GET k", "EXISTS k", "OS.RETRIEVE default k", "EVAL \"redis.call('get','k')\" 1 other"]
)
@pytest.mark.parametrize("write", ["SET k 2", "DEL k", "OS.STORE default k 2", "PEXPIRE k 5"])
def test_a_reader_is_told_once(rig, read, write):
    reader, writer = tracking_client(rig), rig.connect()
    writer("SET k 1")
    reader(read)
    writer(write)
    writer("MSET k 3 other 3")
    assert invalidated(reader) == [[b"k"]]


def test_noloop_still_tells_of_expiry_and_eviction(rig):
    client = tracking_client(rig, "NOLOOP")
    for request in ("OS.DEFINE s max-entries 1", "OS.USE s", "GET a", "SET a 1", "GET a"):
        client(request)
    assert invalidated(client) == []
    client("SET b 1 PX 10")
    assert invalidated(client) == [[b"a"]]
    client("GET b")
    rig.advance(10)
    assert invalidated(client) == [[b"b"]]


@pytest.mark.parametrize(
    "request_", ["FLUSHALL", "FLUSHDB", "SWAPDB 0 1", "OS.CLEAR s", "OS.DROP s"]
)
def test_a_whole_partition_is_one_message(rig, request_):
    reader, writer = tracking_client(rig), rig.connect()
    writer("OS.DEFINE s")
    writer(request_)
    assert invalidated(reader) == [None]


@pytest.mark.parametrize(
    ("mode", "answer", "keys"), [("OPTIN", "yes", "bc"), ("OPTOUT", "no", "ad")]
)
def test_caching_covers_the_next_transaction(rig, mode, answer, keys):
    reader = tracking_client(rig, mode)
    for request in (
        "GET a",
        f"CLIENT CACHING {answer}",
        "MULTI",
        "GET b",
        "GET c",
        "EXEC",
        "GET d",
    ):
        reader(request)
    rig.connect()("MSET a 1 b 1 c 1 d 1")
    assert invalidated(reader) == [[key.encode()] for key in keys]


def test_broadcast_sends_a_message_for_each_prefix(rig):
    reader = tracking_client(rig, "BCAST PREFIX user: PREFIX a")
    rig.connect()("MSET user:2 x other x a x user:1 x use x")
    assert invalidated(reader) == [[b"a"], [b"user:1", b"user:2"]]


def test_redirection(rig):
    listener, writer = rig.connect(), rig.connect()
    listener("SUBSCRIBE __redis__:invalidate")
    reader = tracking_client(rig, f"REDIRECT {listener.session.id}")
    reader("MGET a b")
    writer("SET a 1")
    assert listener.read() == [b"message", b"__redis__:invalidate", [b"a"]]
    listener.disconnect()
    writer("SET b 1")
    assert reader.read() == [b"tracking-redir-broken", listener.session.id]


def test_nothing_is_left_once_the_last_tracker_goes(rig):
    reader = tracking_client(rig, "BCAST PREFIX a")
    reader.write(b"SET a 1\r\nQUIT\r\n")
    instance = rig.engine.instance
    assert (instance.taps, instance.drains, instance.keyspace.observers) == ([], [], [])


def test_a_cache_that_follows_the_messages_is_never_stale():
    rig = Rig(tracking_table_max_keys=5, store="s max-entries 6 entry-ttl 1 db 1")
    reader, writer = tracking_client(rig), rig.connect()
    reader("SELECT 1")
    writer("SELECT 1")
    writes = ["INCR {}", "INCR {}", "DEL {}", "RENAME {} 0", "PEXPIRE {} 90", "MOVE {} 2"]
    chance = random.Random(1)
    cache = {}
    for _ in range(2000):
        key = b"%d" % chance.randrange(12)
        cache[key] = reader("GET", key)
        writer(chance.choice(writes * 20 + ["FLUSHALL"]).format(chance.randrange(12)))
        rig.advance(20)
        for keys in invalidated(reader):
            cache = {key: cache[key] for key in cache if keys is not None and key not in keys}
        assert len(cache) <= 5
        assert cache == {key: writer("GET", key) for key in cache}


def test_the_client_side_cache_of_redis_py(tmp_path):
    with (
        ServerProcess(tmp_path, "--save", "") as server,
        server.connect() as writer,
        redis.Redis.from_url(server.url, protocol=3, cache_config=CacheConfig()) as client,
    ):
        writer("SET k old")
        assert [client.get("k") for _ in range(5)] == [b"old"] * 5
        assert b"cmdstat_get:calls=1," in writer("INFO commandstats")
        writer("SET k new")
        wait_until(lambda: client.get("k") == b"new")
        writer("FLUSHALL")
        wait_until(lambda: client.get("k") is None)

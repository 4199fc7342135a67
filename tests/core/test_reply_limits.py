"""One request cannot make the server allocate far past the limits on clients' output."""

import contextlib
import tracemalloc

import pytest

from tests.support.rig import Rig
from tests.support.wire import info, stream_of

LIMIT = 1 << 20
LARGE = b"x" * 100_000
BY_CLIENT = {"client_output_buffer_limit": f"normal {LIMIT} 0 0 pubsub {LIMIT} 0 0"}
FOR_ALL = {"maxmemory_clients": LIMIT}

HUGE_REPLIES = {
    "MGET": [["MGET", *["string"] * 500]],
    "HMGET": [["HMGET", "hash", *["f"] * 500]],
    "EXEC": ["MULTI", *["GETRANGE string 1 -1"] * 500, "EXEC"],
    "SRANDMEMBER": ["SRANDMEMBER set -9000000"],
    "HRANDFIELD": ["HRANDFIELD hash -500 WITHVALUES"],
    "ZRANDMEMBER": ["ZRANDMEMBER zset -9000000 WITHSCORES"],
    "XREAD": [["XREAD", "STREAMS", *["stream"] * 500, *["0"] * 500]],
    "XREADGROUP": [["XREADGROUP", "GROUP", "g", "c", "STREAMS", *["stream"] * 500, *["0"] * 500]],
    "SORT": [["SORT", "set", "BY", "nosort", *["GET", "edited*"] * 500]],
    "EVAL": [
        ["EVAL", "local t = {} for i = 1, 500 do t[i] = ARGV[1] end return t", 0, LARGE],
    ],
    "publishing to itself": [
        "HELLO 3",
        "SUBSCRIBE news",
        ["EVAL", "for i = 1, 500 do redis.call('PUBLISH', 'news', ARGV[1]) end", 0, LARGE],
    ],
}


def filled(**directives):
    rig = Rig(**directives)
    client = rig.connect()
    client("SET", "string", LARGE)
    client("SETRANGE", "editeda", 0, LARGE)
    client("HSET", "hash", "f", LARGE)
    client("SADD set a")
    client("ZADD zset 1 a")
    client("XADD", "stream", "*", "f", LARGE)
    client("XGROUP CREATE stream g 0")
    client("XREADGROUP GROUP g c STREAMS stream >")
    client("EVAL", "return 1", 0)
    return rig


@contextlib.contextmanager
def allocating_at_most(limit):
    tracemalloc.start()
    try:
        yield
        assert tracemalloc.get_traced_memory()[1] < limit
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("directives", [BY_CLIENT, FOR_ALL], ids=["by client", "for all"])
@pytest.mark.parametrize("name", HUGE_REPLIES)
def test_a_huge_reply_is_given_up_at_the_limit(name, directives):
    rig = filled(**directives)
    client = rig.connect()
    with allocating_at_most(6 * LIMIT):
        client.write(stream_of(*HUGE_REPLIES[name]))
    assert client.closed and len(client.received) < LIMIT
    stats = info(rig.connect())
    assert int(stats["client_output_buffer_limit_disconnections"]) == (directives is BY_CLIENT)
    assert int(stats["evicted_clients"]) == (directives is FOR_ALL)


def test_a_reply_within_the_limit_arrives():
    assert filled(**BY_CLIENT, **FOR_ALL).connect()("MGET", *["string"] * 10) == [LARGE] * 10


def test_a_client_that_may_not_be_evicted_gets_its_reply():
    client = filled(**FOR_ALL).connect()
    client("CLIENT NO-EVICT on")
    assert len(client("MGET", *["string"] * 30)) == 30


def test_a_script_may_read_more_than_its_client_may():
    script = "return #redis.call('HRANDFIELD', 'hash', -30, 'WITHVALUES')"
    assert filled(**BY_CLIENT).connect()("EVAL", script, 0) == 60


def test_a_reply_that_nobody_wants_breaks_no_limit():
    client = filled(**BY_CLIENT).connect()
    client.write(stream_of("CLIENT REPLY OFF", *HUGE_REPLIES["EXEC"], "CLIENT REPLY ON"))
    assert not client.closed and client.read() == "OK"


@pytest.mark.parametrize(
    ("first", "then"),
    [
        ("SUBSCRIBE news", ["PUBLISH", "news", LARGE]),
        ("MONITOR", ["SET", "k", LARGE]),
        ("XREAD BLOCK 0 STREAMS stream $", ["XADD", "stream", "*", "f", LARGE]),
    ],
    ids=["subscribers", "monitors", "readers"],
)
def test_one_command_to_many_clients_keeps_to_the_limit_for_all(first, then):
    rig = filled(**FOR_ALL)
    listeners = [rig.connect() for _ in range(200)]
    for listener in listeners:
        listener(first)
    with allocating_at_most(6 * LIMIT):
        rig.connect()(*then)
    assert 0 < sum(not listener.closed for listener in listeners) < 20


def test_each_reply_in_a_transaction_is_in_the_protocol_of_its_moment(rig):
    client = rig.connect()
    client.write(stream_of("MULTI", "GET k", "HELLO 3", "GET k", "EXEC"))
    assert b"*3\r\n$-1\r\n%" in client.received and client.received.endswith(b"\r\n_\r\n")

import pytest


def test_queueing_and_errors(same_as_redis):
    same_as_redis("""
        EXEC
        DISCARD
        MULTI
        EXEC
        MULTI
        MULTI
        WATCH k
        SET k v
        INCR k
        SELECT 1
        GET k
        EXEC
        MULTI
        SET k lost
        GET
        NOSUCH
        SET k lost
        EXEC
        MULTI
        SET k lost
        EXEC now
        EXEC
        MULTI
        SAVE
        DISCARD
        GET k
    """)


@pytest.mark.parametrize(
    "change",
    ["SET k w", "DEL k", "DEL none", "EXPIRE k 100", "PERSIST k", "RENAME k j", "SETNX k w"]
    + ["FLUSHDB", "FLUSHALL", "SWAPDB 0 1", "SWAPDB 1 2", "MOVE k 1", "COPY k none", "UNWATCH"],
)
def test_what_breaks_a_watch(same_as_redis, change):
    same_as_redis(["SET k v", "WATCH k none", change, "MULTI", "PING", "EXEC", "MULTI", "EXEC"])


def test_expiry_breaks_a_watch_unless_it_came_first(rig):
    client = rig.connect()
    client("SET k v PX 10")
    client("WATCH k")
    rig.clock.advance(10)
    assert [client("MULTI"), client("EXEC")] == ["OK", None]
    client("SET k v PX 10")
    rig.clock.advance(10)
    assert [client("WATCH k"), client("MULTI"), client("EXEC")] == ["OK", "OK", []]


def test_a_disconnection_leaves_no_watch(rig):
    client = rig.connect()
    client("WATCH a b a")
    client.disconnect()
    assert not rig.engine.keyspace.database(0).watches


def test_which_requests_end_a_watch(same_as_redis):
    """https://github.com/apache/kvrocks/pull/1562"""
    for between in [
        ["EXEC", "DISCARD"],
        ["UNWATCH"],
        ["MULTI", "DISCARD"],
        ["MULTI", "EXEC"],
        ["MULTI", "NO-SUCH-COMMAND", "EXEC"],
        ["WATCH seat"],
    ]:
        last = ["MULTI", "SET seat mine", "EXEC", "GET seat"]
        same_as_redis(["WATCH seat", "SET seat taken", *between, *last])


def test_a_reply_keeps_its_shape_inside_a_transaction(same_as_redis):
    """https://github.com/dragonflydb/dragonfly/issues/4389"""
    reads = [
        "ZRANGE laps 0 -1 WITHSCORES",
        "ZUNION 1 laps WITHSCORES",
        "ZRANK laps lee WITHSCORE",
        "ZMSCORE laps kim nobody",
        "HGETALL car",
        "HRANDFIELD car 1 WITHVALUES",
        "SMEMBERS teams",
        "XREAD STREAMS pits 0",
        "LPOP absent 1",
    ]
    data = ["ZADD laps 61.5 kim 64 lee", "HSET car a 1", "SADD teams a", "XADD pits 1-1 a 1"]
    same_as_redis([*data, *reads, "MULTI", *reads, "ZPOPMIN laps", "ZPOPMIN laps 1", "EXEC"])

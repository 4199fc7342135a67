"""Bounds, lifetimes and quotas, as OS.* and plain commands meet them."""

import pytest
import redis

import respstore
from tests.support.stores import Cli

DAY_MS = 86_400_000


@pytest.fixture
def define(server, cli):
    """Defines the store `t` and selects it, with time standing still."""
    server.clock.freeze()

    def define(fields):
        assert (cli(f"OS.DEFINE t {fields}"), cli("OS.USE t")) == ("t", "OK")

    return define


def test_the_oldest_write_goes_first(define, play):
    define("max-entries 2")
    play("""
        OS.STORE t a 1    OK
        RPUSH b 1         1
        OS.STORE t a 2    OK
        LLEN b            1
        HSET c f 1        1
        EXISTS b          0
        OS.RETRIEVE t a   '2'
        SET d 1           OK
        EXISTS a          0
        HSET c g 1        1
        SADD e 1          1
        EXISTS c e        2
        DBSIZE            2
        OS.ALTER t max-entries 1   OK
        KEYS *            ['e']
    """)


def test_with_an_interval_the_bound_is_applied_at_each_sweep_but_the_ttl_at_once(define, play):
    define("max-entries 1 entry-ttl 70 expiration-interval 1")
    play("""
        MSET a 1 b 1 c 1   OK
        advance 59000
        DBSIZE             3
        advance 1000
        KEYS *             ['c']
        advance 10001
        OS.CONTAINS t c    False
        OS.RETRIEVEALL t   {}
    """)


@pytest.mark.parametrize(
    "fields",
    [
        "max-entries 0 entry-ttl 0",
        "max-entries 1 entry-ttl 1 expiration-interval 0",
        "max-entries 1 entry-ttl 1 expiration-interval -1",
    ],
)
def test_ways_to_have_no_limits(define, play, fields):
    define(fields)
    play(f"""
        MSET a 1 b 1   OK
        advance {DAY_MS}
        EXISTS a b     2
    """)


@pytest.mark.parametrize(
    ("fields", "ttl_ms"),
    [
        ("entry-ttl 2", 2000),
        ("entry-ttl 1 entry-ttl-unit nanoseconds", 1),
        ("entry-ttl 1001 entry-ttl-unit microseconds", 2),
        ("entry-ttl 2 entry-ttl-unit milliseconds", 2),
        ("entry-ttl 2 entry-ttl-unit minutes", 120_000),
        ("entry-ttl 2 entry-ttl-unit hours", 7_200_000),
        ("entry-ttl 40 entry-ttl-unit days", 40 * DAY_MS),
        ("mode v2", 30 * DAY_MS),
        ("mode v2 entry-ttl 1", 1000),
        ("mode v2 entry-ttl 999 entry-ttl-unit milliseconds", 30 * DAY_MS),
        ("mode v2 entry-ttl 31 entry-ttl-unit days", 30 * DAY_MS),
        ("mode v2 entry-ttl -1", 30 * DAY_MS),
        ("mode v2 entry-ttl 5 expiration-interval 0", 30 * DAY_MS),
    ],
)
def test_the_ttl_that_fields_come_to(define, cli, fields, ttl_ms):
    define(fields)
    cli("OS.STORE t k v")
    assert cli("PTTL k") == ttl_ms


@pytest.mark.parametrize(
    "write",
    [
        "SET k 1",
        "INCR k",
        "APPEND k 1",
        "RPUSH k 1",
        "ZINCRBY k 1 m",
        "HINCRBY k f 1",
        "XADD k * f v",
        "OS.MSTORE t 1 k 1",
    ],
)
def test_every_write_restarts_the_stores_ttl(define, play, write):
    define("entry-ttl 10")
    play(f"""
        {write}   ...
        advance 6000
        PTTL k    4000
        {write}   ...
        PTTL k    10000
        advance 10001
        EXISTS k  0
    """)


def test_a_keys_own_ttl_wins_and_neither_restarts_nor_rolls(define, play):
    define("entry-ttl 10 rolling-window 10")
    play("""
        OS.STORE t k 1 PX 60000   OK
        advance 55000
        INCR k            2
        GET k             '2'
        PTTL k            5000
        SET k 3 KEEPTTL   OK
        PTTL k            5000
        PERSIST k         1
        PTTL k            10000
        advance 1000
        SET k 4 KEEPTTL   OK
        PTTL k            9000
        EXPIRE k 100      1
        OS.STORE t k 5    OK
        PTTL k            10000
    """)


@pytest.mark.parametrize(("options", "ttl_ms"), [("", 20_000), ("PX 5000", 4000)])
@pytest.mark.parametrize("move", ["MOVE k 4", "COPY k k DB 4"])
def test_a_moved_key_keeps_its_own_ttl_or_takes_the_destinations(
    define, play, move, options, ttl_ms
):
    define("entry-ttl 10")
    play(f"""
        OS.DEFINE u db 4 entry-ttl 20 max-entries 1   u
        OS.STORE u old v    OK
        SET k v {options}   OK
        advance 1000
        {move}              1
        SELECT 4            OK
        KEYS *              ['k']
        PTTL k              {ttl_ms}
    """)


def test_the_stores_ttl_does_not_follow_a_key_out(define, play):
    define("entry-ttl 10")
    play("""
        SET a v      OK
        advance 1000
        RENAME a b   OK
        PTTL b       10000
        MOVE b 0     1
        SELECT 0     OK
        PTTL b       -1
    """)


def test_restore_takes_the_stores_ttl_unless_it_gives_one(define, server, cli):
    define("entry-ttl 10 db 3")
    with server.client(db=3) as client:
        client.set("k", "v")
        client.restore("a", 0, client.dump("k"))
        client.restore("b", 50_000, client.dump("k"))
    assert (cli("PTTL a"), cli("PTTL b")) == (10_000, 50_000)


def test_a_new_ttl_applies_from_the_next_write(define, play):
    define("entry-ttl 10")
    play("""
        MSET a 1 b 1                OK
        OS.ALTER t entry-ttl 20     OK
        INCR a                      2
        PTTL a                      20000
        PTTL b                      10000
        OS.ALTER t entry-ttl none   OK
        INCR a                      3
        PTTL a                      -1
    """)


@pytest.mark.parametrize(
    ("read", "rolls"),
    [
        ("OS.RETRIEVE t k", True),
        ("OS.RETRIEVEALL t", True),
        ("OS.RETRIEVEALLKEYS t", True),
        ("OS.CACHEGET t k", True),
        ("GET k", True),
        ("OS.CONTAINS t k", False),
        ("EXISTS k", False),
    ],
)
@pytest.mark.parametrize("fields", ["mode v2", "entry-ttl 30 entry-ttl-unit days rolling-window 7"])
def test_a_read_in_the_window_renews_the_ttl(define, play, fields, read, rolls):
    define(fields)
    play(f"""
        SET k v   OK
        advance {22 * DAY_MS}
        {read}    ...
        PTTL k    {8 * DAY_MS}
        advance {2 * DAY_MS}
        {read}    ...
        PTTL k    {(30 if rolls else 6) * DAY_MS}
    """)


def test_v2_with_a_ttl_is_static_and_limits_keys(define, play):
    define("mode v2 entry-ttl 10")
    play(f"""
        OS.STORE t k v              OK
        advance 9000
        OS.RETRIEVE t k             v
        PTTL k                      1000
        OS.STORE t {"k" * 1024} v   OK
        OS.STORE t {"k" * 1025} v   -OS:INVALID_KEY
        SET {"k" * 1025} v          -OS:INVALID_KEY
    """)


def test_max_value_size(define, play):
    define("max-value-size 3")
    play("""
        OS.STORE t k 999       OK
        OS.STORE t k 1234      -OS:VALUE_TOO_LARGE
        OS.ADVANCE t k 1234    -OS:VALUE_TOO_LARGE
        SET k 1234             -OS:VALUE_TOO_LARGE
        MSET a 1 k 1234        -OS:VALUE_TOO_LARGE
        APPEND k 4             -OS:VALUE_TOO_LARGE
        INCR k                 -OS:VALUE_TOO_LARGE
        SETRANGE k 3 4         -OS:VALUE_TOO_LARGE
        SETBIT k 24 1          -OS:VALUE_TOO_LARGE
        RPUSH list 1234        -OS:VALUE_TOO_LARGE
        SADD s 12              1
        SUNIONSTORE d s s      1
        DEL s d                2
        OS.RETRIEVEALLKEYS t   ['k']
        GET k                  '999'
    """)


def test_rate_limit(define, play):
    define("rate-limit 2")
    play("""
        advance 1000
        OS.STORE t k v         OK
        GET k                  v
        OS.STORE t k w         -OS:STORE_NOT_AVAILABLE
        GET k                  -OS:STORE_NOT_AVAILABLE
        OS.STORE default k v   OK
        advance 1000
        GET k                  v
    """)


def test_a_mistaken_field_is_told_what_to_write(server):
    with pytest.raises(redis.ResponseError, match=r"'entry_ttl'\. The fields are .*entry-ttl,"):
        server.client().execute_command("OS.DEFINE t entry_ttl 50")
    with pytest.raises(redis.ResponseError, match="unit in entry-ttl-unit"):
        server.client().execute_command("OS.DEFINE t entry-ttl 50m")


def test_database_numbers(play):
    play("""
        SELECT 4              OK
        SET k v               OK
        OS.DEFINE t db 4      -ERR
        OS.DEFINE t db 3      t
        OS.DEFINE u db 3      -ERR
        SWAPDB 3 4            -ERR
        SELECT 3              OK
        SET k w               OK
        OS.RETRIEVE t k       w
        OS.ALTER t db 5       OK
        SELECT 5              OK
        GET k                 w
        SELECT 3              OK
        GET k                 None
        FLUSHALL              OK
        OS.RETRIEVEALL t      {}
    """)


def test_maxmemory_never_evicts_from_a_persistent_store(play):
    play("""
        OS.DEFINE kept                   kept
        OS.DEFINE cache persistent no    cache
        OS.STORE kept k v                OK
        OS.STORE cache k v               OK
        CONFIG SET maxmemory-policy allkeys-random maxmemory 1   OK
        OS.STORE kept other v            -OOM
        OS.CONTAINS cache k              False
        OS.CONTAINS kept k               True
    """)


def test_what_survives_a_restart(tmp_path):
    with respstore.Server(dir=tmp_path) as server, Cli(server) as cli:
        server.clock.freeze()
        private = cli("OS.DEFINE * alias Mine")
        cli.play(f"""
            OS.DEFINE t max-entries 3 entry-ttl 100 rolling-window 100   t
            OS.DEFINE gone                  gone
            OS.DROP gone                    OK
            OS.DEFINE cache persistent no   cache
            OS.STORE cache k off-the-disk   OK
            OS.STORE {private} k v          OK
            OS.STORE t a 1                  OK
            OS.STORE t own 1 PX 500000      OK
            OS.STORE t a 2                  OK
            advance 60000
            OS.RETRIEVE t a                 '2'
            OS.LOCK t a                     $old
        """)
        assert (cli("OS.INFO t")["durable"], cli("OS.INFO cache")["durable"]) == (True, False)
        server.restart()
        cli.reconnect()
        cli.play(f"""
            OS.DEFINE * alias Mine     {private}
            OS.RETRIEVE {private} k    v
            OS.RETRIEVEALL cache       {{}}
            OS.RETRIEVEALL gone        -OS:STORE_NOT_AVAILABLE
            OS.UNLOCK $old             -OS:LOCK_LOST
            OS.USE t                   OK
            TTL a                      100
            TTL own                    440
            MSET b 1 c 1               OK
            EXISTS own                 0
            EXISTS a                   1
            OS.LOCK t a                $new
        """)
        assert int(cli.remembered["$new"]) > int(cli.remembered["$old"])
    files = [path for path in tmp_path.rglob("*") if path.is_file()]
    assert files and not any(b"off-the-disk" in path.read_bytes() for path in files)


def test_a_declared_store_takes_the_files_policy_and_outlives_its_line(tmp_path, caplog):
    with (
        respstore.Server(dir=tmp_path, store=["a max-entries 5", "b"]) as server,
        Cli(server) as cli,
    ):
        assert (cli("OS.STORE a k v"), cli("OS.STORE b k v")) == ("OK", "OK")
    with respstore.Server(dir=tmp_path, store=["a entry-ttl 9"]) as server, Cli(server) as cli:
        assert (
            cli("OS.INFO a").items() >= {"entries": 1, "entry-ttl": 9, "max-entries": None}.items()
        )
        assert cli("OS.RETRIEVE b k") == "v"
    assert caplog.messages == [
        "store 'a': the config's policy (entry-ttl 9) replaces the saved one (max-entries 5)"
    ]

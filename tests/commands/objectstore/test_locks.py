"""The lock manager and the cache scope."""

import pytest

from tests.support.stores import wait_for_blocked


@pytest.fixture(autouse=True)
def standing_still(server, play):
    server.clock.freeze()
    play("""
        OS.DEFINE s db 3   s
        SELECT 3           OK
    """)


@pytest.fixture
def other(connect):
    client = connect()
    assert client("SELECT 3") == "OK"
    return client


@pytest.fixture
def waiting(connect, plain):
    """Sends commands on a new connection, and returns it once the last is being held up."""

    def waiting(*commands):
        before = plain.info("clients")["blocked_clients"]
        client = connect()
        for command in ("SELECT 3", *commands[:-1]):
            client(command)
        client.send(commands[-1])
        wait_for_blocked(plain, before + 1)
        return client

    return waiting


def test_a_lock_belongs_to_its_token(play, cli, other):
    token = other("OS.LOCK s k")
    other.close()
    play(f"""
        OS.LOCK s k WAIT 0                    -OS:LOCKED
        OS.STORE s k 1 TOKEN {token}          OK
        OS.ADVANCE s k 2 TOKEN {token}        '2'
        OS.RETRIEVE s k TOKEN {token}         '2'
        OS.CACHEGET s k TOKEN {token}         ['hit', '2']
        OS.CLEAR s TOKEN {token}              OK
        OS.UNLOCK {token}                     OK
        OS.UNLOCK {token}                     -OS:LOCK_LOST
        OS.EXTEND {token} 5                   -OS:LOCK_LOST
    """)
    for command in [
        "STORE s k 1",
        "RETRIEVE s k",
        "CONTAINS s k",
        "REMOVE s k",
        "CLEAR s",
        "RETRIEVEALL s",
        "RETRIEVEALLKEYS s",
        "ADVANCE s k 1",
        "CACHEGET s k",
    ]:
        assert cli(f"OS.{command} TOKEN {token}") == "-OS:LOCK_LOST", command


def test_a_token_is_no_use_to_another_user(play):
    play("""
        OS.LOCK s k                           $t
        ACL SETUSER app on nopass ~* +@all    OK
        AUTH app x                            OK
        OS.STORE s k v TOKEN $t               -OS:LOCK_LOST
        OS.UNLOCK $t                          -OS:LOCK_LOST
    """)


def test_leases(play):
    play("""
        OS.LOCK s k                  $t
        advance 29999
        OS.CONTAINS s k TOKEN $t     False
        advance 2
        OS.STORE s k v TOKEN $t      -OS:LOCK_LOST
        OS.LOCK s k LEASE 100        $t
        advance 99
        OS.EXTEND $t 500             OK
        advance 499
        OS.CONTAINS s k TOKEN $t     False
        advance 2
        OS.UNLOCK $t                 -OS:LOCK_LOST
    """)


@pytest.mark.parametrize(
    ("commands", "reply"),
    [
        (["GET k"], "held"),
        (["APPEND k !"], 5),
        (["MGET free k"], [None, "held"]),
        (["OS.RETRIEVE s k"], "held"),
        (["OS.CACHEGET s k"], ["hit", "held"]),
        (["MULTI", "GET free", "GET k", "EXEC"], [None, "held"]),
        (["SELECT 0", "MULTI", "SELECT 3", "GET k", "EXEC"], ["OK", "held"]),
        (["SELECT 0", "MULTI", "OS.RETRIEVE s k", "EXEC"], ["held"]),
        (["SELECT 0", "SET k v", "MOVE k 3"], 0),
        (["SELECT 0", "SET a v", "COPY a k DB 3"], 0),
        (["EVAL \"return redis.call('GET', KEYS[1])\" 1 k"], "held"),
        (["FLUSHDB"], "OK"),
        (["FLUSHALL"], "OK"),
        (["OS.CLEAR s"], "OK"),
        (["OS.DROP s"], "OK"),
    ],
    ids=lambda value: " ".join(map(str, value)) if isinstance(value, list) else "",
)
def test_whatever_names_a_locked_key_waits(cli, waiting, commands, reply):
    token = cli("OS.LOCK s k")
    waiter = waiting(*commands)
    assert cli("GET free") is None
    assert cli(f"OS.STORE s k held TOKEN {token}") == cli(f"OS.UNLOCK {token}") == "OK"
    assert waiter.read() == reply


def test_waiters_of_every_kind_go_in_order(cli, waiting):
    token = cli("OS.LOCK s k")
    first, locker, last = (
        waiting("RPUSH k 1"),
        waiting("OS.LOCK s k"),
        waiting("MULTI", "RPUSH k 2", "EXEC"),
    )
    cli(f"OS.UNLOCK {token}")
    assert first.read() == 1
    next_token = locker.read()
    assert int(next_token) > int(token)
    assert cli(f"OS.REMOVE s k TOKEN {next_token}") == cli(f"OS.UNLOCK {next_token}") == "OK"
    assert last.read() == [1]


def test_what_does_not_wait(play, other):
    other("SET k v")
    other("OS.LOCK s k")
    play("""
        KEYS *                 ['k']
        SCAN 0                 ['0', ['k']]
        OS.RETRIEVEALLKEYS s   ['k']
        OS.RETRIEVEALL s       {'k': 'v'}
        OS.STORE default k v   OK
        MULTI                  OK
        OS.LOCK s free         QUEUED
        EXEC                   ...
        EVAL "return redis.call('GET', 'k')" 0             -OS:LOCKED
        EVAL "return redis.call('OS.LOCK', 's', 'k')" 0    -OS:LOCKED
    """)


def test_nothing_waits_for_a_lock_bound_to_its_own_connection(play):
    play("""
        OS.LOCK s k BOUND  $t
        GET k              -OS:LOCKED
        OS.LOCK s k        -OS:LOCKED
        OS.LOCKSTORE s     -OS:LOCKED
        FLUSHALL           -OS:LOCKED
        OS.CACHEGET s k    ['busy', 30000]
        OS.CACHEGET s f BOUND    ...
        OS.CACHEGET s f    ['busy', 30000]
    """)


def test_waits_run_out(server, cli, waiting):
    cli("OS.LOCK s k")
    short, *usual = waiting("OS.LOCK s k WAIT 100"), waiting("OS.LOCK s k"), waiting("GET k")
    server.clock.advance(0.101)
    assert short.read() == "-OS:LOCKED"
    server.clock.advance(3.8)
    assert "blocked_clients:2" in cli("INFO clients")
    server.clock.advance(0.1)
    assert [waiter.read() for waiter in usual] == ["-OS:LOCKED"] * 2


def test_disconnecting_ends_a_bound_lock_and_cancels_a_wait(other, waiting, plain):
    other("OS.LOCK s k BOUND")
    leaver, stayer = waiting("SET k v"), waiting("GET k")
    leaver.close()
    wait_for_blocked(plain, 1)
    other.close()
    assert stayer.read() is None


def test_a_store_lock_waits_for_key_locks_and_covers_every_key(cli, waiting):
    token = cli("OS.LOCK s a")
    whole = waiting("OS.LOCKSTORE s")
    cli(f"OS.UNLOCK {token}")
    store_token = whole.read()
    reader = waiting("GET b")
    assert cli("OS.LOCK s c WAIT 0") == "-OS:LOCKED"
    assert cli(f"OS.STORE s b v TOKEN {store_token}") == cli(f"OS.UNLOCK {store_token}") == "OK"
    assert reader.read() == "v"


def test_a_store_lock_is_not_overtaken_by_later_key_locks(cli, waiting):
    token = cli("OS.LOCK s a")
    whole, _ = waiting("OS.LOCKSTORE s"), waiting("OS.LOCK s a")
    cli(f"OS.UNLOCK {token}")
    assert whole.read().isdecimal()


def test_eviction_skips_locked_keys_and_expiry_does_not(play):
    play("""
        OS.ALTER s max-entries 2   OK
        SET a 1 PX 1000            OK
        OS.LOCK s a                $t
        MSET b 1 c 1               OK
        EXISTS b                   0
        OS.CONTAINS s a TOKEN $t   True
        advance 1001
        OS.CONTAINS s a TOKEN $t   False
    """)


def test_one_caller_gets_the_miss_and_the_rest_its_answer(cli, other, waiting):
    outcome, token = cli("OS.CACHEGET s k LEASE 500")
    assert (outcome, other("OS.CACHEGET s k WAIT 0")) == ("miss", ["busy", 500])
    waiters = [waiting("OS.CACHEGET s k") for _ in range(3)]
    assert other("GET k") is None
    assert cli(f"OS.CACHEPUT s k {token} v PX 700") == 1
    assert [waiter.read() for waiter in waiters] == [["hit", "v"]] * 3
    assert (cli("PTTL k"), cli(f"OS.CACHEPUT s k {token} again")) == (700, 0)


@pytest.mark.parametrize("ending", ["gives up", "lease ends", "disconnects"])
def test_the_next_caller_gets_an_abandoned_miss(server, cli, other, waiting, ending):
    _, token = other("OS.CACHEGET s k LEASE 100 BOUND")
    assert other(f"OS.EXTEND {token} 1000") == "OK"
    second, third = waiting("OS.CACHEGET s k"), waiting("OS.CACHEGET s k")
    {
        "gives up": lambda: other(f"OS.UNLOCK {token}"),
        "lease ends": lambda: server.clock.advance(1.001),
        "disconnects": other.close,
    }[ending]()
    outcome, next_token = second.read()
    assert (outcome, cli(f"OS.CACHEPUT s k {token} old")) == ("miss", 0)
    assert cli(f"OS.CACHEPUT s k {next_token} new") == 1
    assert third.read() == ["hit", "new"]


def test_a_wait_for_a_fill_runs_out(server, cli, waiting):
    cli("OS.CACHEGET s k")
    waiter = waiting("OS.CACHEGET s k")
    server.clock.advance(5)
    outcome, left_ms = waiter.read()
    assert outcome == "busy" and 25_000 <= left_ms <= 26_000


@pytest.mark.parametrize(
    "command",
    [
        "DEL k",
        "UNLINK k",
        "OS.REMOVE s k",
        "OS.CLEAR s",
        "OS.CLEAR s PREFIX k",
        "FLUSHDB",
        "FLUSHALL",
        "SET k new",
        "RPUSH k new",
    ],
)
def test_a_write_or_an_invalidation_cancels_a_fill_without_waiting(cli, other, command):
    _, token = cli("OS.CACHEGET s k")
    other(command)
    assert cli(f"OS.CACHEPUT s k {token} stale") == 0
    assert cli("GET k") != "stale"


def test_a_fills_token_is_good_for_its_own_key_only(cli):
    _, token = cli("OS.CACHEGET s k")
    assert cli(f"OS.CACHEPUT s other {token} v") == cli(f"OS.CACHEPUT default k {token} v") == 0
    assert cli("OS.CLEAR s PREFIX other") == "OK"
    assert cli(f"OS.CACHEPUT s k {token} v") == 1


def test_clearing_a_prefix_waits_only_for_locks_under_it(play):
    play("""
        OS.LOCK s ab BOUND     $t
        OS.CLEAR s PREFIX b    OK
        OS.CLEAR s PREFIX a    -OS:LOCKED
    """)

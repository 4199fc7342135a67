"""Locks inside transactions and scripts, on pooled connections, and behind OS.LOCKSTORE."""

import pytest

from respstore.core.hooks import Service
from tests.support.rig import WAITING, Rig


@pytest.fixture
def rig():
    return Rig(store=["s db 1"])


@pytest.fixture
def connect(rig):
    def connect():
        client = rig.connect()
        client("SELECT 1")
        return client

    return connect


def transact(client, *commands):
    client("MULTI")
    for command in commands:
        assert client(command) == "QUEUED"
    return client("EXEC")


@pytest.mark.parametrize("others_hold_locks", [False, True])
@pytest.mark.parametrize(
    "fenced",
    ["OS.STORE s k v TOKEN {}", "OS.CACHEGET s k TOKEN {}", "OS.EXTEND {} 5", "OS.UNLOCK {}"],
)
def test_a_lost_token_aborts_the_whole_transaction(rig, connect, fenced, others_hold_locks):
    client = connect()
    token = int(client("OS.LOCK s k LEASE 10"))
    rig.advance(200)
    if others_hold_locks:
        connect()("OS.LOCK s k")
    reply = transact(client, "INCR n", fenced.format(token), "INCR n", "GET k")
    assert reply.startswith("OS:LOCK_LOST")
    assert client("GET n") is None


def test_a_token_that_is_used_after_its_unlock_aborts_the_transaction(connect):
    client = connect()
    token = int(client("OS.LOCK s k"))
    reply = transact(client, f"OS.UNLOCK {token}", f"OS.STORE s k v TOKEN {token}", "INCR n")
    assert reply.startswith("OS:LOCK_LOST")
    assert (client("GET n"), client(f"OS.UNLOCK {token}")) == (None, "OK")


@pytest.mark.parametrize("claim", ["OS.LOCK s k", "OS.LOCK s k BOUND", "OS.LOCKSTORE s"])
@pytest.mark.parametrize("write", ["SET k v", "FLUSHDB"])
def test_a_transaction_is_not_refused_by_the_lock_that_it_releases(connect, claim, write):
    client = connect()
    token = int(client(claim))
    assert transact(client, write, f"OS.UNLOCK {token}").startswith("OS:LOCKED")
    assert transact(client, f"OS.UNLOCK {token}", write) == ["OK", "OK"]


def test_a_transaction_that_releases_one_lock_waits_for_another(connect):
    client, other = connect(), connect()
    token, other_token = int(client("OS.LOCK s a")), int(other("OS.LOCK s b"))
    assert transact(client, f"OS.UNLOCK {token}", "FLUSHDB") is WAITING
    other(f"OS.UNLOCK {other_token}")
    assert client.read() == ["OK", "OK"]


def test_a_script_can_use_and_release_the_lock_of_a_key_that_it_declares(connect):
    client = connect()
    script = """
        redis.call('OS.STORE', 's', KEYS[1], 1, 'TOKEN', ARGV[1])
        redis.call('OS.UNLOCK', ARGV[1])
        return redis.call('INCR', KEYS[1])"""
    token = client("OS.LOCK s k")
    assert client("EVAL", script, 1, "k", token) == 2
    assert client("EVAL", script, 1, "k", token).startswith("OS:LOCK_LOST")
    assert client("GET k") == b"2"


@pytest.mark.parametrize("in_script", [False, True])
@pytest.mark.parametrize("wanted", ["OS.LOCK s k", "OS.LOCKSTORE s"])
@pytest.mark.parametrize("retaken", ["OS.LOCK s k", "OS.LOCKSTORE s"])
@pytest.mark.parametrize("held", ["OS.LOCK s k", "OS.LOCKSTORE s"])
def test_unlocking_and_locking_at_once_jumps_no_queue(connect, held, retaken, wanted, in_script):
    holder, waiter = connect(), connect()

    def retake(client, token):
        if not in_script:
            return transact(client, f"OS.UNLOCK {int(token)}", retaken)[1]
        script = "redis.call('OS.UNLOCK', ARGV[1]) return redis.pcall(unpack(ARGV, 2))"
        return client("EVAL", script, 0, token, *retaken.split())

    token = holder(held)
    assert waiter(wanted) is WAITING
    assert retake(holder, token).startswith("OS:LOCKED")
    assert retake(waiter, waiter.read()).isdigit()


def test_giving_a_fill_up_and_asking_again_jumps_no_queue(connect):
    holder, waiter = connect(), connect()
    _, token = holder("OS.CACHEGET s k")
    assert waiter("OS.CACHEGET s k") is WAITING
    assert transact(holder, f"OS.UNLOCK {int(token)}", "OS.CACHEGET s k")[1][0] == b"busy"
    assert waiter.read()[0] == b"miss"


@pytest.mark.parametrize("request_", ["OS.LOCK s k", "OS.LOCKSTORE s", "SET k v", "FLUSHDB"])
def test_a_pooled_connection_waits_for_a_lock_that_was_taken_on_it(connect, request_):
    pooled = connect()
    token = pooled("OS.LOCK s k")
    assert pooled(request_) is WAITING
    connect()("OS.UNLOCK", token)
    reply = pooled.read()
    assert reply == "OK" or reply.isdigit()


class Attempts(Service):
    count = 0

    def starting(self, session, command, args):
        self.count += 1


def test_an_unlock_does_not_wake_those_behind_a_request_for_the_store(rig, connect):
    holder, whole = connect(), connect()
    tokens = [holder(f"OS.LOCK s held{number}") for number in range(50)]
    assert whole("OS.LOCKSTORE s") is WAITING
    waiters = [connect() for _ in range(50)]
    for number, waiter in enumerate(waiters):
        assert waiter(f"OS.LOCK s free{number}") is WAITING
    attempts = Attempts(rig.engine.instance)
    rig.engine.instance.set_tap(attempts, True)
    for token in tokens:
        holder("OS.UNLOCK", token)
    assert attempts.count <= len(tokens) + 2
    whole("OS.UNLOCK", whole.read())
    assert all(waiter.read().isdigit() for waiter in waiters)


def test_a_queue_of_key_and_store_requests_is_served_in_order_at_a_cost_for_each(rig, connect):
    holder, reader = connect(), connect()
    token = holder("OS.LOCKSTORE s")
    waiters = [connect() for _ in range(60)]
    for number, waiter in enumerate(waiters):
        assert waiter("OS.LOCKSTORE s" if number % 2 else f"OS.LOCK s k{number}") is WAITING
    assert reader("GET free") is WAITING
    attempts = Attempts(rig.engine.instance)
    rig.engine.instance.set_tap(attempts, True)
    holder("OS.UNLOCK", token)
    assert reader.read() is None
    for waiter in waiters:
        assert waiter("OS.UNLOCK", waiter.read()) == "OK"
    assert attempts.count <= 4 * len(waiters)


def test_the_last_holder_can_clear_the_store_under_its_token(connect):
    holder, other = connect(), connect()
    token, other_token = holder("OS.LOCK s a"), other("OS.LOCK s b")
    assert holder("OS.CLEAR", "s", "TOKEN", token) is WAITING
    other("OS.UNLOCK", other_token)
    assert holder.read() == "OK"

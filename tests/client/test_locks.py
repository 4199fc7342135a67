"""The `lock`, `once` and `watermark` blocks."""

from datetime import UTC, date, datetime, timedelta, timezone
from decimal import Decimal

import pytest
import redis
from freezegun import freeze_time

from respstore import Server
from respstore.client import AsyncObjectStore, Locked, LockLost, ObjectStore
from tests.support.stores import wait_for_blocked, wait_for_renewal


def test_once_cannot_be_mistaken_for_a_condition(store, url):
    for each in (store, AsyncObjectStore(url)):
        with pytest.raises(TypeError, match="is a block"):
            bool(each.once("m1"))


def test_a_time_given_as_text_is_refused_by_name(store):
    for mistake in (lambda: store.lock("k", lease="60"), lambda: store.cached(max, ttl="60")):
        with pytest.raises(TypeError, match="number of seconds, not '60'"):
            mistake()
    with pytest.raises(TypeError, match="ttl=60"):
        store.cached(60)


def test_a_lock_ends_with_its_block_and_tokens_rise(store):
    with pytest.raises(ZeroDivisionError), store.lock("k") as first:
        assert store.info()["locks"] == 1
        first.store("k", 1 / 0)
    with store.lock("k", wait=0) as second:
        assert int(second.token) > int(first.token)
        with pytest.raises(LockLost):
            first.store("k", 1)
    assert store.info()["locks"] == 0


def test_every_operation_carries_the_token(store):
    with store.lock_store() as held:
        held.store("a", 1)
        held.store("b", 2)
        held.remove("b")
        assert (held.retrieve("a"), held.retrieve("b", None), held.contains("a")) == (1, None, True)
        assert (held.retrieve_all(), held.retrieve_all_keys()) == ({"a": 1}, ["a"])
        held.clear()
    assert store.retrieve_all() == {}


def test_waiters_go_in_order(server, store, plain, threads):
    server.clock.freeze()
    order = []

    def take_turn(number):
        with store.lock("k"):
            order.append(number)

    with store.lock("k"):
        turns = []
        for number in range(6):
            turns.append(threads.submit(take_turn, number))
            wait_for_blocked(plain, number + 1)
    for turn in turns:
        turn.result()
    assert order == list(range(6))


def test_a_lock_of_the_same_name_on_another_server_is_waited_for(store, connect, plain, threads):
    holder = connect()
    token = holder("OS.LOCK s k")

    def nest():
        with (
            Server() as second,
            ObjectStore(second.url, "s", persistent=True) as other,
            other.lock("k"),
            store.lock("k") as held,
        ):
            return held.token

    nested = threads.submit(nest)
    wait_for_blocked(plain, 1)
    plain.execute_command("OS.UNLOCK", token)
    assert int(nested.result()) > int(token)


def test_a_long_wait_is_a_loop_of_short_ones(server, store, plain, threads):
    def enter():
        with store.lock("k") as held:
            return held.retrieve("k")

    server.clock.freeze()
    with store.lock("k", lease=3600) as held:
        waiter = threads.submit(enter)
        for _ in range(3):
            wait_for_blocked(plain, 1)
            server.clock.advance(5)
        held.store("k", 1)
    assert waiter.result() == 1


def test_a_wait_runs_out(store, plain):
    plain.execute_command("OS.LOCK s k")
    with pytest.raises(Locked), store.lock("k", wait=0.02):
        pytest.fail("entered")


def test_a_wait_runs_out_while_the_callers_clock_is_frozen(store, plain):
    plain.execute_command("OS.LOCK s k")
    with freeze_time(), pytest.raises(Locked), store.lock("k", wait=0.02):
        pytest.fail("entered")


def test_holders_are_not_limited_by_the_clients_pool(server, store):
    limited = ObjectStore(redis.Redis(port=server.port, max_connections=1), "s")
    with limited.lock("a"), limited.lock("b") as held:
        held.store("b", 1)
    assert store.retrieve("b") == 1


def test_asking_for_ones_own_lock_fails_at_once(server, store):
    server.clock.freeze()
    with store.lock("k"):
        for again in (store.lock("k"), store.lock_store(), ObjectStore(server.url, "s").once("k")):
            with pytest.raises(Locked), again:
                pytest.fail("entered")


def test_the_lease_is_renewed(server, store, plain):
    server.clock.freeze()
    with store.lock("k", lease=0.06) as held:
        for _ in range(3):
            server.clock.advance(0.04)
            wait_for_renewal(plain)
        held.store("k", 1)
    assert store.retrieve("k") == 1


def test_a_refused_renewal_does_not_end_the_lock(server, store, plain):
    server.clock.freeze()
    server.faults.fail("OS.EXTEND", times=1, error="BUSY running a script")
    with store.lock("k", lease=0.06) as held:
        wait_for_renewal(plain)
        held.store("k", 1)


def test_a_refused_unlock_still_ends_the_lock(server, store):
    server.faults.fail("OS.UNLOCK", times=1)
    with pytest.raises(LockLost), store.lock("k", lease=3600):
        pass
    with store.lock("k", wait=30):
        pass


def test_a_lost_lock_is_reported_once(server, store):
    with pytest.raises(LockLost, match="ended before its block"), store.lock("k"):
        server.clock.advance(31)
    with store.lock("k") as held:
        server.clock.advance(31)
        with pytest.raises(LockLost):
            held.store("k", 1)
    assert not store.contains("k")


def is_first(store, key, **options):
    with store.once(key, **options) as first:
        return first


def test_once_gives_the_id_back_on_an_exception(store):
    with pytest.raises(RuntimeError), store.once("m"):
        raise RuntimeError
    assert [is_first(store, "m"), is_first(store, "m")] == [True, False]
    with pytest.raises(RuntimeError), store.once("m"):
        raise RuntimeError
    assert not is_first(store, "m")


def test_once_forgets_after_its_ttl(server, store):
    assert is_first(store, "m", ttl=60)
    server.clock.advance(61)
    assert is_first(store, "m")


@pytest.mark.parametrize("cause", ["lease", "restart"])
def test_once_reports_a_lost_claim_and_still_records_the_success(server, store, cause):
    with pytest.raises(LockLost, match="the id is recorded"), store.once("m"):
        server.restart() if cause == "restart" else server.clock.advance(31)
    assert not is_first(store, "m")


NOON = datetime(2026, 3, 1, 12, tzinfo=UTC)
PARIS = timezone(timedelta(hours=1))


@pytest.mark.parametrize(
    ("default", "latest", "earlier", "text"),
    [
        (0, 10, 9, "10"),
        (0, 2**70 + 1, 2**70, str(2**70 + 1)),
        (0, Decimal("1.5"), 1, "1.5"),
        (0.0, 1e22, 0.1, "1e+22"),
        (Decimal(0), Decimal("0.30"), Decimal("0.29"), "0.30"),
        ("", "9", "10", "9"),
        (b"", b"b", b"a", "b"),
        (date(2000, 1, 1), date(2026, 3, 1), date(2026, 2, 1), "2026-03-01"),
        (NOON.replace(year=2000), NOON, NOON.replace(minute=30, tzinfo=PARIS), NOON.isoformat()),
        (datetime(2000, 1, 1), datetime(2026, 3, 1, 13), NOON, "2026-03-01T13:00:00"),
    ],
)
def test_a_watermark_is_bare_text_that_only_moves_forward(
    store, plain, default, latest, earlier, text
):
    with store.watermark("w", default=default) as mark:
        assert mark.value == default
        mark.advance(latest)
        mark.advance(earlier)
    assert plain.execute_command("OS.RETRIEVE s w") == text.encode()
    with store.watermark("w", default=default) as mark:
        assert repr(mark.value) == repr(latest)
    assert store.retrieve_all_keys() == ["w"]


def test_an_exception_keeps_only_what_was_committed(store):
    with pytest.raises(RuntimeError), store.watermark("w", default=0) as mark:
        mark.advance(1)
        mark.commit()
        mark.advance(2)
        raise RuntimeError
    assert store.read_watermark("w", default=0) == 1


def test_a_run_that_finds_nothing_keeps_its_place(server):
    store = ObjectStore(server.url, "s", entry_ttl=100)
    for default in (5, 6, 7):
        with store.watermark("w", default=default) as mark:
            assert mark.value == 5
        server.clock.advance(70)


def test_a_run_that_lost_its_turn_cannot_move_the_mark(server, store):
    with pytest.raises(LockLost), store.watermark("w", default=0) as mark:
        mark.advance(5)
        server.clock.advance(31)
    assert not store.contains("w")


def test_marks_of_the_wrong_kind_are_refused(store):
    with store.watermark("w", default="abc") as mark, pytest.raises(TypeError):
        mark.advance(1)
    with pytest.raises(ValueError, match="'abc' is not"), store.watermark("w", default=NOON):
        pytest.fail("entered")
    with pytest.raises(TypeError, match="a watermark is"):
        store.watermark("w", default=None)
    assert store.info()["locks"] == 0

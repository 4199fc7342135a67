"""Scans, TTLs, bulk calls, compare-and-set and request ids."""

import asyncio
import random
from datetime import timedelta

import pytest

from respstore import (
    AsyncObjectStore,
    InvalidKey,
    KeyAlreadyExists,
    KeyNotFound,
    LockLost,
    NullValue,
    ObjectStore,
    Server,
    ValueTooLarge,
)
from tests.support.processes import wait_until
from tests.support.rig import WAITING

NUMBERS = {f"k{number}": number for number in range(1200)}


def calls(plain, command):
    return plain.info("commandstats").get(f"cmdstat_{command}", {"calls": 0})["calls"]


def test_whole_stores_are_read_in_pages_and_in_order(server, plain):
    server.clock.freeze()
    store = ObjectStore(server.url, "s", rate_limit=3)
    store.store_many(NUMBERS)
    assert list(store.retrieve_all().items()) == list(NUMBERS.items())
    assert store.retrieve_all_keys() == list(NUMBERS)
    assert calls(plain, "os.scan") == 6


def test_a_scan_filters_and_skips_the_values_of_collections(store, cli):
    store.store_many({"a1": 1, "a2": 2, "b": 3})
    cli("OS.USE s")
    cli("RPUSH a3 x")
    assert dict(store.scan("a*", page_size=1)) == {"a1": 1, "a2": 2}
    assert sorted(store.scan_keys("a*")) == ["a1", "a2", "a3"]
    assert cli("OS.SCAN s 0 MATCH b") == ["0", ["b", "3"]]
    for bad in ("x", "-1", "0 COUNT 0", "0 TYPE string"):
        assert cli(f"OS.SCAN s {bad}") == "-ERR"


def test_a_page_is_bounded_in_bytes(store, cli):
    store.store_many(dict.fromkeys("abcde", "x" * 600_000))
    cursor, page = cli("OS.SCAN s 0 COUNT 100")
    assert cursor != "0" and len(page) == 4
    assert len(store.retrieve_all()) == 5


def test_a_scan_misses_nothing_while_most_of_the_store_is_removed(store):
    store.store_many(NUMBERS | {f"more{number}": 1 for number in range(1200)})
    doomed = store.retrieve_all_keys()
    random.Random(1).shuffle(doomed)
    kept, seen = set(doomed[:200]), set()
    del doomed[:200]
    for key in store.scan_keys(page_size=20):
        seen.add(key)
        store.remove_many(doomed[-20:])
        del doomed[-20:]
    assert kept <= seen


def test_a_scan_misses_nothing_when_a_restart_reorders_the_store(tmp_path):
    with Server(dir=tmp_path) as server, ObjectStore(server.url, "s", persistent=True) as store:
        store.store_many(dict.fromkeys("abcdef", 1))
        store.store("a", 2)
        keys = store.scan_keys(page_size=2)
        seen = {next(keys)}
        with server.client() as plain:
            plain.bgrewriteaof()
            wait_until(lambda: not plain.info("persistence")["aof_rewrite_in_progress"])
        server.restart()
        assert seen | set(keys) == set("abcdef")


def test_ttl_and_touch(server, store):
    server.clock.freeze()
    timed = ObjectStore(server.url, "t", entry_ttl=100)
    timed.store("a", 1)
    timed.store("own", 1, ttl=50)
    store.store("a", 1)
    server.clock.advance(40)
    assert (timed.ttl("a"), store.ttl("a")) == (timedelta(seconds=60), None)
    timed.touch("a")
    timed.touch("own")
    store.touch("a", ttl=5)
    left = [timed.ttl("a"), timed.ttl("own"), store.ttl("a")]
    assert [each.total_seconds() for each in left] == [100, 10, 5]
    for call in (store.ttl, store.touch):
        with pytest.raises(KeyNotFound):
            call("missing")


def test_bulk_calls_do_all_or_nothing(server):
    store = ObjectStore(server.url, "s", max_value_size=5)
    for error, bad in [
        (ValueTooLarge, {"b": "123456"}),
        (InvalidKey, {" ": 1}),
        (NullValue, {1: None}),
    ]:
        with pytest.raises(error):
            store.store_many({"a": 1} | bad)
    assert store.retrieve_all() == {}
    store.store_many({"a": 1, 2: [2]}, ttl=60)
    assert store.retrieve_many(["a", 2, "missing"]) == {"a": 1, 2: [2]}
    assert store.ttl(2) is not None
    assert store.remove_many(iter(["a", "a", "missing"])) == 1
    assert (store.store_many({}), store.retrieve_many([]), store.remove_many([])) == (None, {}, 0)
    with pytest.raises(TypeError, match="collection of keys"):
        store.remove_many("abc")


def test_the_token_is_found_among_words_that_look_like_options(server, store):
    with pytest.raises(LockLost), store.lock_store() as held:
        held.store_many({"PX": 1, "TOKEN": 2, "ID": 3})
        assert held.retrieve_many(["TOKEN", "PX"]) == {"TOKEN": 2, "PX": 1}
        assert dict(held.scan("TOKEN")) == {"TOKEN": 2}
        held.store("new", 1, fail_if_present=True, request_id="TOKEN")
        assert (held.update("PX", lambda n: n + 1), held.touch("PX"), held.ttl("PX")) == (
            2,
            None,
            None,
        )
        assert held.remove_many(["PX"]) == 1
        server.clock.advance(31)
        held.remove_many(["ID"])
    assert store.retrieve_all_keys() == ["TOKEN", "ID", "new"]


def test_updates_from_many_threads_all_count_and_take_no_lock(store, plain, threads):
    list(threads.map(lambda _: store.update("n", lambda n: n + 1, default=0), range(200)))
    assert (store.retrieve("n"), calls(plain, "os.lock")) == (200, 0)


def test_update_starts_again_from_what_came_between(server, store):
    server.clock.freeze()
    interruptions = [lambda: store.store("k", [1], ttl=9), lambda: store.store("k", [2], ttl=9)]
    default = []

    def add(items):
        if interruptions:
            interruptions.pop()()
        items.append("x")
        return items

    assert store.update("k", add, default) == store.retrieve("k") == [1, "x"]
    assert (default, store.ttl("k")) == ([], timedelta(seconds=9))
    with pytest.raises(KeyNotFound):
        store.update("missing", add)
    with pytest.raises(NullValue):
        store.update("k", lambda _: None)


def test_the_async_face_has_the_same_calls(url):
    async def double(number):
        return 2 * number

    async def main():
        async with AsyncObjectStore(url) as store:
            await store.store_many({"a": 1, "b": 2})
            await asyncio.gather(*(store.update("a", double) for _ in range(5)))
            await store.reset_watermark("b", 7)
            return sorted([entry async for entry in store.scan(page_size=1)])

    assert asyncio.run(main()) == [("a", 32), ("b", 7)]


def test_a_request_id_tells_a_retry_from_a_duplicate(store, play):
    for value in (1, 2):
        store.store("m", value, fail_if_present=True, request_id="mine")
    with pytest.raises(KeyAlreadyExists):
        store.store("m", 3, fail_if_present=True, request_id="theirs")
    play(f"""
        OS.RETRIEVE s m                               '1'
        OS.REMOVE s m                                 OK
        OS.STORE s m 4                                OK
        OS.STORE s m 5 FAILIFPRESENT ID mine          -OS:KEY_ALREADY_EXISTS
        OS.STORE s n 5 ID mine                        -ERR
        OS.STORE s n 5 FAILIFPRESENT ID {"x" * 129}   -ERR
        OS.STORE s m 5 FAILIFPRESENT IFEQ 4           -ERR
        OS.STORE s m 5 PX 1 KEEPTTL                   -ERR
        OS.STORE s m 5 IFEQ 3                         -OS:CONFLICT
        OS.STORE s n 5 IFEQ 4                         -OS:CONFLICT
        OS.STORE s m 5 IFEQ 4                         OK
    """)


def test_mode_v2_has_the_hosted_limits_and_keeps_older_entries_in_reach(server, cli):
    cli("OS.DEFINE v db 3")
    cli("OS.STORE v a|b 1")
    cli("OS.ALTER v mode v2")
    largest = 10 * 2**20 * 3 // 4
    assert cli("OS.STORE", "v", "k", b"x" * largest) == "OK"
    assert cli("OS.STORE", "v", "k", b"x" * (largest + 1)) == "-OS:VALUE_TOO_LARGE"
    cli.play("""
        OS.STORE v c|d 1      -OS:INVALID_KEY
        SELECT 3              OK
        SET c|d 1             -OS:INVALID_KEY
        APPEND k x            -OS:VALUE_TOO_LARGE
        OS.RETRIEVE v a|b     '1'
        OS.REMOVE v a|b       OK
    """)


@pytest.mark.parametrize("claim", ["OS.LOCK default k", "OS.LOCKSTORE default"])
def test_a_claim_that_is_sent_again_gets_its_own_token(rig, claim):
    holder, first, second, third, stranger = (rig.connect() for _ in range(5))
    earlier = holder(claim)
    assert first(f"{claim} BOUND ID a") is second(f"{claim} BOUND ID a") is WAITING
    holder("OS.UNLOCK", earlier)
    rig.advance(1)
    granted = first.read()
    assert granted == second.read() == third(f"{claim} BOUND ID a")
    stranger("ACL SETUSER other on nopass ~* +@all")
    stranger("AUTH other any")
    assert stranger(f"{claim} ID a") is holder(f"{claim} ID b") is WAITING
    first.disconnect()
    second.disconnect()
    assert third("OS.EXTEND", granted, 1000) == "OK"
    third.disconnect()
    assert int(stranger.read()) > int(granted)

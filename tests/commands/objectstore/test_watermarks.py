"""Watermarks last, can be set by an operator, and may be tuples."""

import contextlib
import pickle
import random
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from uuid import UUID

import pytest

from respstore import LockLost, ObjectStore, Server
from respstore.base.errors import ReplyError
from respstore.client import marks
from respstore.client.codec import JSON
from respstore.values.watermark import ORDERS, is_later
from tests.support.processes import wait_until
from tests.support.stores import Cli

EPOCH = datetime(2000, 1, 1, tzinfo=UTC)
NOON = datetime(2026, 3, 1, 12, tzinfo=UTC)


def save(store, value, default=0):
    with store.watermark("w", default=default) as mark:
        mark.advance(value)


def start_of_run(store, default=0, **options):
    with store.watermark("w", default=default, **options) as mark:
        return mark.value


def test_a_mark_outlives_the_stores_ttl_and_bound_until_it_is_removed(server):
    store = ObjectStore(server.url, "s", entry_ttl=100, max_entries=2)
    save(store, 7)
    store.store("w", 5)
    store.touch("w")
    store.store_many(dict.fromkeys("abcde", 1))
    assert sorted(store.retrieve_all_keys()) == ["d", "e", "w"]
    server.clock.advance(1000)
    assert store.retrieve_all() == {"w": 5}
    store.remove("w")
    store.store("w", 1)
    server.clock.advance(1000)
    assert store.retrieve_all() == {}


def test_a_bounded_store_keeps_its_newest_entries_among_marks(cli):
    chance = random.Random(1)
    cli("OS.DEFINE s max-entries 3")
    entries, kept_marks = [], set()
    for _ in range(600):
        key, verb = (
            chance.choice("abcdefghij"),
            chance.choice(["STORE"] * 4 + ["ADVANCE", "REMOVE"]),
        )
        cli(f"OS.{verb} s {key} {'' if verb == 'REMOVE' else 1}")
        entries = [each for each in entries if each != key]
        if verb == "ADVANCE":
            kept_marks.add(key)
        elif verb == "REMOVE":
            kept_marks.discard(key)
        elif key not in kept_marks:
            entries = [*entries, key][-3:]
        assert set(cli("OS.RETRIEVEALLKEYS s")) == {*entries, *kept_marks}


@pytest.mark.parametrize("policy", ["allkeys-lru", "allkeys-random"])
def test_maxmemory_never_evicts_a_mark(server, plain, policy):
    store = ObjectStore(server.url)
    save(store, 7)
    plain.config_set("maxmemory-policy", policy)
    plain.config_set("maxmemory", plain.info("memory")["used_memory"] + 200_000)
    for number in range(400):
        plain.set(number, b"x" * 10_000)
    assert plain.info("stats")["evicted_keys"] > 100
    assert store.read_watermark("w", 0) == 7


@pytest.mark.parametrize("route", ["log", "snapshot", "stream", "full sync", "made persistent"])
def test_marks_and_request_ids_survive(tmp_path, route):
    def follow():
        replica("REPLICAOF", "127.0.0.1", server.port)
        wait_until(lambda: "master_link_status:up" in replica("INFO replication"))

    with (
        Server(dir=tmp_path) as server,
        Server() as second,
        Cli(server) as cli,
        Cli(second) as replica,
    ):
        if route == "stream":
            follow()
        cli(f"OS.DEFINE s entry-ttl 10 persistent {'no' if route == 'made persistent' else 'yes'}")
        for name in ("s", "default", "db:2"):
            assert cli(f"OS.ADVANCE {name} w 7") == "7"
            assert cli(f"OS.STORE {name} m 1 FAILIFPRESENT ID first PX 1000000") == "OK"
        if route in ("stream", "full sync"):
            follow()
            assert cli("OS.CONFIRM 1 30000") == [1, 1]
            replica("REPLICAOF NO ONE")
            heir = replica
        else:
            cli("OS.ALTER s persistent yes")
            if route == "snapshot":
                cli("BGREWRITEAOF")
                wait_until(lambda: "aof_rewrite_in_progress:0" in cli("INFO persistence"))
            server.restart()
            cli.reconnect()
            heir = cli
        for name in ("s", "default", "db:2"):
            assert heir(f"OS.STORE {name} m 1 FAILIFPRESENT ID first") == "OK"
            assert heir(f"OS.STORE {name} m 1 FAILIFPRESENT ID other") == "-OS:KEY_ALREADY_EXISTS"
            heir(f"OS.STORE {name} w 8")
        assert heir("OS.TTL s w") == -1
        heir("CONFIG SET maxmemory-policy allkeys-lru maxmemory 1")
        heir("SET pressure 1")
        assert (heir("GET m"), heir("GET w"), heir("OS.RETRIEVE db:2 w")) == (None, "8", "8")


def test_a_plain_entry_becomes_a_mark_when_a_run_starts_even_if_that_fails(server, cli):
    store = ObjectStore(server.url, "s", entry_ttl=100)
    cli(f"OS.STORE s w {NOON.isoformat()}")
    with pytest.raises(RuntimeError), store.watermark("w", default=EPOCH):
        raise RuntimeError
    server.clock.advance(1000)
    assert start_of_run(store, EPOCH) == NOON


MARKS = [
    (0, 5, 6),
    (0.0, 0.5, 0.75),
    (Decimal(0), Decimal("1.10"), Decimal(2)),
    ("", "abc", "abd"),
    ("", '"quoted"', "[1]"),
    ("", "é", "\udcff"),
    (b"", b"\x00a", b"\xff"),
    (date(2000, 1, 1), date(2026, 3, 1), date(2026, 3, 2)),
    (EPOCH, NOON, NOON + timedelta(microseconds=1)),
    (UUID(int=0), UUID(int=9), UUID(int=10)),
    ((EPOCH, 0), (NOON, 9), (NOON, 10)),
    (("", UUID(int=0), b""), ("a", UUID(int=1), b"\xff"), ("b", UUID(int=0), b"")),
]


@pytest.mark.parametrize(("default", "earlier", "later"), MARKS)
@pytest.mark.parametrize("way", ["store", "reset_watermark"])
def test_an_operator_can_set_any_kind_of_mark(store, way, default, earlier, later):
    for _ in range(2):
        getattr(store, way)("w", earlier)
        assert repr(store.read_watermark("w", default)) == repr(earlier)
        assert repr(start_of_run(store, default)) == repr(earlier)
        save(store, later, default)
        assert repr(start_of_run(store, default)) == repr(later)


@pytest.mark.parametrize(("default", "value"), [(0, 5), ("", "a"), ((EPOCH, 0), (NOON, 1))])
def test_a_mark_set_through_another_codec_is_read(server, default, value):
    store = ObjectStore(server.url, codec=pickle)
    store.store("w", value)
    assert start_of_run(store, default) == value


CHANGES = {
    "reset": (lambda store: store.reset_watermark("w", 3), 3),
    "store": (lambda store: store.store("w", 15), 15),
    "remove": (lambda store: store.remove("w"), 0),
}


@pytest.mark.parametrize("name", CHANGES)
def test_a_run_under_way_leaves_an_operators_change_alone(store, name):
    change, expected = CHANGES[name]
    store.reset_watermark("w", 10)
    with store.watermark("w", default=0):
        change(store)
    assert store.read_watermark("w", 0) == expected
    store.reset_watermark("w", 10)
    with pytest.raises(LockLost, match="was changed"), store.watermark("w", default=0) as mark:
        mark.advance(20)
        change(store)
    assert store.read_watermark("w", 0) == expected


def test_a_run_goes_on_from_a_mark_that_was_moved_past_it(store):
    with store.watermark("w", default=0) as mark:
        mark.advance(5)
        store.reset_watermark("w", 50)
        mark.commit()
        assert mark.value == 50
    assert store.read_watermark("w", 0) == 50


def test_a_job_can_change_to_a_tuple_and_keep_its_place(store):
    save(store, NOON, EPOCH)
    with store.watermark("w", default=(EPOCH, 0)) as mark:
        assert mark.value == (NOON, 0)
        mark.advance((NOON, 1))
        for wrong in (NOON, (NOON,), (NOON, "1"), (NOON, None)):
            with pytest.raises(TypeError):
                mark.advance(wrong)
    with pytest.raises(ValueError, match="is not a datetime"):
        start_of_run(store, EPOCH)


@pytest.mark.parametrize(
    ("default", "saved", "look_back", "start"),
    [
        (0, 100, 30, 70),
        (90, 100, 30, 90),
        (90, 50, 30, 50),
        (0.0, 1.5, 0.25, 1.25),
        (datetime.min, datetime(2026, 1, 2), 86400, datetime(2026, 1, 1)),
        (date.min, date(2026, 1, 2), timedelta(hours=1), date(2026, 1, 1)),
        ((EPOCH, 0), (NOON, 9), timedelta(hours=1), (NOON.replace(hour=11), 0)),
    ],
)
def test_a_look_back_moves_the_start_and_not_the_mark(store, default, saved, look_back, start):
    store.reset_watermark("w", saved)
    for _ in range(2):
        assert start_of_run(store, default, look_back=look_back) == start
    assert store.read_watermark("w", default) == saved


@pytest.mark.parametrize(
    ("default", "look_back", "error"),
    [("", 1, TypeError), (0, timedelta(1), TypeError), (0, -1, ValueError)],
)
def test_a_look_back_that_does_not_fit_is_refused(store, default, look_back, error):
    with pytest.raises(error, match="look_back"):
        store.watermark("w", default, look_back=look_back)


def test_advance_by_other_rules(store, play):
    store.store("time", NOON)
    play("""
        OS.ADVANCE s k 5 FROM 1           None
        OS.ADVANCE s k 5 FIRST            '5'
        OS.ADVANCE s k 6 FIRST            '5'
        OS.ADVANCE s k 4 FROM 3           '5'
        OS.ADVANCE s k 4 FROM 5           '4'
        OS.ADVANCE s k 1 RESET TIME       -ERR
        OS.ADVANCE s k [2,9] RESET        '[2,9]'
        OS.ADVANCE s k [2,10] TUPLE       '[2,10]'
        OS.ADVANCE s k [1,11] TUPLE       '[2,10]'
        OS.ADVANCE s k [3] TUPLE          -ERR
        OS.ADVANCE s k [3,[1]] TUPLE      -ERR
        OS.ADVANCE s time 2027-01-01 TIME    '2027-01-01'
    """)


def test_the_server_orders_tuples_as_the_client_does():
    chance = random.Random(2)
    columns = [values for values in MARKS if not isinstance(values[0], tuple)]
    for _ in range(500):
        chosen = chance.sample(columns, chance.randint(1, 3))
        first, second = (tuple(map(chance.choice, chosen)) for _ in range(2))
        texts = marks.as_text(first), marks.as_text(second)
        assert is_later(*texts, b"TUPLE") == marks.is_later(first, second), texts


def test_any_text_is_a_mark_or_a_clear_error():
    chance = random.Random(3)
    pieces = [*b'[ ] { } , : " 1 1e999999999999999999999 NaN null true \xff \\ud800'.split()]
    pieces += [b'"$type":"bytes"', b'"$type":[]', b'"value":"x"', b'"a"', b"[" * 2000]
    accepted = 0
    for _ in range(3000):
        text = b"".join(chance.choices(pieces, k=chance.randint(0, 4)))
        text = chance.choice([b"%s", b"[%s]", b"[{%s}]", b"{%s}"]) % text
        for value, stored in ((b"1", text), (text, None), (text, b"[1]")):
            with contextlib.suppress(ReplyError):
                accepted += is_later(value, stored, chance.choice(ORDERS))
        with contextlib.suppress(ValueError):
            marks.kind_of(marks.parse(text, chance.choice(MARKS)[0], JSON))
        for mark in (text, text.decode(errors="surrogateescape")):
            assert marks.parse(marks.as_text(mark), mark[:0], JSON) == mark
    assert accepted

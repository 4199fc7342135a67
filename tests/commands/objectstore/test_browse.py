"""OS.BROWSE, and the options with which OS.LIST and OS.LOCKS stay short."""

import pytest

import respstore


@pytest.fixture
def server():
    with respstore.Server() as server:
        server.clock.freeze()
        yield server


@pytest.fixture
def run(server):
    return server.client(protocol=2).execute_command


def browse(run, store, *options):
    cursor, rows = None, []
    while cursor != b"0":
        cursor, page = run("OS.BROWSE", store, cursor or 0, "COUNT", 1000, *options)
        assert len(page) <= 120
        rows += page
    return rows


def test_a_row_describes_its_key(run):
    run("SET", "text", "x" * 200, "PXAT", 4102444800000)
    run("HSET", "hash", "a", "bc")
    run("OS.ADVANCE", "default", "mark", 7)
    run("OS.LOCK", "default", "mark")
    assert sorted(browse(run, "default")) == [
        [b"hash", b"hash", 1, 3, None, 0, 0, None],
        [b"mark", b"string", None, 1, None, 1, 1, b"7"],
        [b"text", b"string", None, 200, 4102444800000, 0, 0, b"x" * 128],
    ]


def test_filters_find_each_key_once(run):
    run("MSET", *[word for number in range(2500) for word in (f"k{number}", "v")])
    run("SADD", "k*", "member")
    for number in range(150):
        run("OS.ADVANCE", "default", f"mark{number}", 1)
    assert len({row[0] for row in browse(run, "default")}) == 2651
    assert len(browse(run, "default", "MATCH", "k1?")) == 10
    assert len(browse(run, "default", "WATERMARKS")) == 150
    assert [row[0] for row in browse(run, "default", "TYPE", "SET")] == [b"k*"]
    assert [row[0] for row in browse(run, "default", "KEY", "k*")] == [b"k*"]
    assert browse(run, "default", "KEY", "absent") == []


def test_it_is_no_use_of_the_store(server, run):
    run("OS.DEFINE", "S", "entry-ttl", 100, "rolling-window", 100, "rate-limit", 1)
    run("OS.STORE", "S", "k", "v")
    server.clock.advance(40)
    before = run("OS.INFO", "S")
    for options in [(), ("KEY", "k"), ("KEY", "absent")]:
        browse(run, "S", *options)
    assert run("OS.INFO", "S") == before
    assert run("OS.TTL", "S", "k") == 60_000
    server.clock.advance(61)
    assert browse(run, "S") == []


def test_it_shows_only_the_keys_that_the_user_may_read(run):
    run("MSET", "mine:1", "a", "written:1", "b", "other", "c")
    run("ACL", "SETUSER", "u", "on", ">p", "~mine:*", "%W~written:*", "+@all")
    run("AUTH", "u", "p")
    assert [row[0] for row in browse(run, "default")] == [b"mine:1"]
    assert browse(run, "default", "KEY", "other") == []


def test_lists_of_stores_and_locks_can_be_cut_short(run):
    private = run("OS.DEFINE", "*", "alias", "billing")
    for name in ("a1", "a2"):
        run("OS.DEFINE", name)
        run("OS.LOCK", name, "k")
    assert run("OS.LIST", "MATCH", "a?", "COUNT", 1) == [b"a1"]
    assert run("OS.LIST", "MATCH", "b*", "WITHNAMES") == [[b"billing", private]]
    assert [lock[1] for lock in run("OS.LOCKS", "COUNT", 1)] == [b"a1"]
    assert [lock[1] for lock in run("OS.LOCKS", "a2", "COUNT", 5)] == [b"a2"]

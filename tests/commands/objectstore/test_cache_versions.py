"""OS.CACHEGET and OS.CACHEPUT with versions, stale answers and renewal."""

import zlib

import pytest

from tests.support.processes import wait_until


@pytest.fixture(autouse=True)
def frozen_store(server, cli):
    server.clock.freeze()
    cli("OS.DEFINE s max-value-size 200")


def put(cli, version, value, options=""):
    outcome, token, *_ = cli(f"OS.CACHEGET s k VERSION {version}")
    assert outcome == "miss"
    assert cli(f"OS.CACHEPUT s k {token} {value} VERSION {version} {options}") == 1


def peek(cli, version, options=""):
    outcome, _, value, fresh_ms, _ = cli(f"OS.CACHEGET s k VERSION {version} PEEK {options}")
    return outcome, value, fresh_ms


def test_a_key_holds_four_versions_and_is_removed_whole(cli):
    for version in "abcde":
        put(cli, version, version.upper())
    assert [peek(cli, version)[1] for version in "abcde"] == [None, *"BCDE"]
    cli("OS.REMOVE s k")
    assert [peek(cli, version)[1] for version in "abcde"] == [None] * 5


def test_older_versions_make_room_under_the_size_limit(cli):
    put(cli, "a", "x" * 100)
    put(cli, "b", "y" * 100)
    assert [peek(cli, version)[0] for version in "ab"] == ["miss", "hit"]


def test_a_newer_version_does_not_prolong_an_older_one(server, cli):
    put(cli, "a", "A", "PX 1000")
    put(cli, "b", "B")
    assert [peek(cli, version) for version in "ab"] == [("hit", "A", 1000), ("hit", "B", -1)]
    server.clock.advance(1)
    assert peek(cli, "a") == ("miss", None, 0)


def test_a_caller_with_no_version_never_sees_a_packed_entry(cli):
    put(cli, "w/1", "new")
    outcome, token = cli("OS.CACHEGET s k")
    assert (outcome, cli(f"OS.CACHEPUT s k {token} old")) == ("miss", 1)
    assert cli("OS.CACHEGET s k") == ["hit", "old"]
    assert [peek(cli, each)[1] for each in ("w/1", "w/2", "x/1", "x")] == ["new", None, "old", None]


def test_an_unversioned_answer_keeps_its_ttl_when_it_takes_a_version(cli):
    cli("OS.STORE s k old PX 500")
    assert cli("OS.CACHEGET s k VERSION w/1") == ["hit", None, "old", 500, 0]
    assert [peek(cli, each) for each in ("w/1", "w/2")] == [("hit", "old", 500), ("miss", None, 0)]


def test_a_stale_answer_is_shown_but_is_no_hit(server, cli):
    put(cli, "a", "A", "PX 1000 STALE 2000")
    assert peek(cli, "a") == ("hit", "A", 1000)
    server.clock.advance(1)
    assert peek(cli, "a") == ("miss", "A", 0)
    server.clock.advance(2.001)
    assert peek(cli, "a") == ("miss", None, 0)


def test_one_hit_gets_the_token_to_renew_an_answer(cli):
    put(cli, "a", "A", "PX 1000")
    replies = [cli(f"OS.CACHEGET s k VERSION a AHEAD {ms}") for ms in (999, 1000, 1000)]
    assert [(reply[0], reply[1] is not None) for reply in replies] == [
        ("hit", False),
        ("hit", True),
        ("hit", False),
    ]


def test_only_the_rejected_answer_is_passed_over(cli):
    put(cli, "a", "A")
    outcomes = [peek(cli, "a", f"REJECT {zlib.crc32(value)}")[0] for value in (b"A", b"B")]
    assert outcomes == ["miss", "hit"]


def test_a_waiter_behind_a_fill_hears_of_the_next_one(cli, connect, plain):
    _, token, _, _, fill = cli("OS.CACHEGET s k VERSION a")
    waiters = [connect() for _ in range(3)]
    for count, waiter in enumerate(waiters, 1):
        waiter.send(f"OS.CACHEGET s k VERSION a BEHIND {fill}")
        wait_until(lambda count=count: plain.info("clients")["blocked_clients"] == count)
    cli(f"OS.UNLOCK {token}")
    replies = [waiter.read() for waiter in waiters]
    assert [reply[0] for reply in replies] == ["miss", "busy", "busy"]
    assert len({reply[4] for reply in replies} - {fill, 0}) == 1
    assert cli(f"OS.CACHEGET s k VERSION a BEHIND {fill}")[0] == "busy"


@pytest.mark.parametrize(
    "command",
    [
        f"OS.CACHEGET s k VERSION {'v' * 256}",
        "OS.CACHEGET s k AHEAD -1",
        "OS.CACHEGET s k BEHIND x",
        "OS.CACHEPUT s k 1 v STALE -1",
    ],
)
def test_bad_options_are_refused(cli, command):
    assert cli(command) == "-ERR"

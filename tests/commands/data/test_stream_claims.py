"""XREADGROUP's CLAIM, and XNACK, which releases entries for it."""

import pytest

from tests.support.rig import WAITING

DELIVERED = """
    XADD s 1 f v
    XADD s 2 f v
    XADD s 3 f v
    XADD s 4 f v
    XGROUP CREATE s g 0
    XREADGROUP GROUP g ann COUNT 3 STREAMS s >
"""


@pytest.fixture
def client(rig):
    client = rig.connect()
    for request in DELIVERED.strip().splitlines():
        client(request)
    return client


def rows(reply):
    """Each entry's id, idle time and count of earlier deliveries."""
    return [(entry_id, *numbers) for entry_id, _, *numbers in reply[0][1]]


def test_the_idlest_come_first_and_new_entries_last(rig, client):
    rig.advance(50)
    client("XCLAIM s g ann 0 1")
    rig.advance(100)
    client("XDEL s 2")
    assert rows(client("XREADGROUP GROUP g bob CLAIM 100 STREAMS s >")) == [
        (b"3-0", 150, 1),
        (b"1-0", 100, 2),
        (b"4-0", 0, 0),
    ]
    assert client("XPENDING s g")[3] == [[b"ann", b"1"], [b"bob", b"3"]]
    assert client("XREADGROUP GROUP g bob CLAIM 1 STREAMS s >") is None


def test_entries_take_turns_while_the_clock_stands_still(client):
    request = "XREADGROUP GROUP g bob COUNT 1 CLAIM 0 STREAMS s >"
    assert [rows(client(request))[0][0] for _ in range(4)] == [b"1-0", b"2-0", b"3-0", b"1-0"]


def test_a_waiting_reader_wakes_when_an_entry_has_been_idle_enough(rig, client):
    client("XDEL s 4")
    first, second, hasty = rig.connect(), rig.connect(), rig.connect()
    for reader, timeout in (first, 0), (second, 5000), (hasty, 300):
        assert reader(f"XREADGROUP GROUP g c BLOCK {timeout} CLAIM 1000 STREAMS s >") is WAITING
    rig.advance(999)
    assert [first.read(), second.read(), hasty.read()] == [WAITING, WAITING, None]
    rig.advance(1)
    assert rows(first.read())[0] == (b"1-0", 1000, 1)
    assert second.read() is WAITING
    client("XACK s g 1 2 3")
    rig.advance(3999)
    assert second.read() is WAITING
    rig.advance(1)
    assert second.read() is None


@pytest.mark.parametrize("request_line", ["XNACK s g FAIL IDS 1 2", "XCLAIM s g ann 0 2 IDLE 5000"])
def test_a_waiting_reader_wakes_when_an_entry_is_made_claimable(rig, client, request_line):
    client("XDEL s 4")
    reader = rig.connect()
    assert reader("XREADGROUP GROUP g bob BLOCK 0 CLAIM 1000 STREAMS s >") is WAITING
    client(request_line)
    assert [row[0] for row in rows(reader.read())] == [b"2-0"]


def test_a_transaction_does_not_wait(client):
    client("XDEL s 4")
    client("MULTI")
    client("XREADGROUP GROUP g bob BLOCK 0 CLAIM 1000 STREAMS s >")
    assert client("EXEC") == [None]


@pytest.mark.parametrize("source", ["s", "copied", "restored"])
def test_released_entries_are_claimed_in_order_of_release(client, source):
    client("XNACK s g FAIL IDS 3 2 3 1")
    client("XNACK s g SILENT IDS 1 2")
    client("COPY s copied")
    client("RESTORE", "restored", 0, client("DUMP s"))
    reply = client(f"XREADGROUP GROUP g bob COUNT 3 CLAIM 60000 STREAMS {source} >")
    assert [(row[0], row[2]) for row in rows(reply)] == [(b"3-0", 1), (b"1-0", 1), (b"2-0", 0)]


def test_releasing(same_as):
    same_as(
        "8.8",
        DELIVERED
        + """
        XNACK s none FAIL IDS 1 1
        XNACK s g LOUD IDS 1 1
        XNACK s g FAIL IDS 0 1
        XNACK s g FAIL IDS 2 1
        XNACK s g FAIL IDS 1 1 2
        XNACK s g FAIL IDS 2 1 x
        XNACK s g FAIL IDS 1 1 RETRYCOUNT -1
        XNACK s g FAIL FORCE FORCE FORCE
        XNACK s g SILENT IDS 3 1 1 4
        XNACK s g FATAL IDS 1 2
        XNACK s g FAIL FORCE RETRYCOUNT 7 IDS 2 4 5
        XPENDING s g
        XPENDING s g IDLE 3600000 - + 9
        XREADGROUP GROUP g ann STREAMS s 0
        XGROUP DELCONSUMER s g ann
        XINFO STREAM s FULL
        XCLAIM s g bob 3600000 1 JUSTID
        XAUTOCLAIM s g bob 3600000 0 COUNT 1
        XACK s g 4
        XPENDING s g
        """,
    )


def test_bad_claims(same_as):
    same_as(
        "8.6 8.0 valkey-9.1",
        DELIVERED
        + """
        XREAD CLAIM 1 STREAMS s 0
        XREADGROUP GROUP g ann CLAIM -1 STREAMS s >
        XREADGROUP GROUP g ann CLAIM soon STREAMS s >
        XREADGROUP GROUP g ann CLAIM 0 STREAMS s 0
        XREADGROUP GROUP g ann CLAIM 3600000 STREAMS s >
        """,
    )

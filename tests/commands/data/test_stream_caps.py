"""MAXCOUNT and MAXSIZE, which cap a whole reply of XREAD or XREADGROUP. They are Redis 8.10's."""

import pytest

from tests.support.rig import Rig

# In RESP2, what opens the stream `a` or `b`, what an entry takes, and what counts the entries.
OPENING, ENTRY, NUMBER = 11, 31, 4
readers = pytest.mark.parametrize(
    "request_line",
    [
        "XREAD {} STREAMS a b 0 0",
        "XREADGROUP GROUP fresh c {} STREAMS a b > >",
        "XREADGROUP GROUP read c {} STREAMS a b 0 0",
    ],
)


@pytest.fixture
def client(rig):
    client = rig.connect()
    for key in "ab":
        for number in 1, 2, 3:
            client(f"XADD {key} {number} f v")
        client(f"XGROUP CREATE {key} fresh 0")
        client(f"XGROUP CREATE {key} read 0")
    client("XREADGROUP GROUP read c STREAMS a b > >")
    return client


def lengths(reply):
    return [len(entries) for _, entries in reply]


@readers
@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ("MAXCOUNT 3", [3]),
        ("MAXCOUNT 4", [3, 1]),
        ("COUNT 2 MAXCOUNT 3", [2, 1]),
        ("MAXSIZE 1", [1]),
        (f"MAXSIZE {OPENING + ENTRY}", [1]),
        (f"MAXSIZE {OPENING + ENTRY + 1}", [2]),
        (f"MAXSIZE {OPENING + 3 * ENTRY + NUMBER}", [3]),
        (f"MAXSIZE {OPENING + 3 * ENTRY + NUMBER + 1}", [3, 0]),
        ("MAXSIZE 1000 MAXCOUNT 5", [3, 2]),
    ],
)
def test_the_caps_span_all_streams(client, request_line, options, expected):
    assert lengths(client(request_line.format(options))) == expected


def test_only_what_is_sent_is_delivered(client):
    client("XREADGROUP GROUP fresh c MAXSIZE 50 STREAMS a b > >")
    assert [client(f"XPENDING {key} fresh")[0] for key in "ab"] == [2, 0]
    assert lengths(client("XREADGROUP GROUP fresh d CLAIM 0 MAXCOUNT 4 STREAMS a b > >")) == [3, 1]
    assert lengths(client("XREADGROUP GROUP read d CLAIM 0 MAXSIZE 1 STREAMS a b > >")) == [1]
    assert client("XPENDING a read")[3] == [[b"c", b"2"], [b"d", b"1"]]


@readers
@pytest.mark.parametrize(
    ("options", "error"),
    [
        ("MAXCOUNT 0", "ERR MAXCOUNT must be a positive integer"),
        ("MAXSIZE -1", "ERR MAXSIZE must be a positive integer"),
        ("MAXCOUNT 1 COUNT 2", "ERR MAXCOUNT must be greater than or equal to COUNT"),
    ],
)
def test_bad_caps(client, request_line, options, error):
    assert client(request_line.format(options)) == error


def test_keys_are_found_behind_the_options(client):
    request = "XREADGROUP GROUP g c MAXCOUNT 1 MAXSIZE 1 CLAIM 1 STREAMS a >"
    assert client(f"COMMAND GETKEYS {request}") == [b"a"]


def test_earlier_releases_refuse_them():
    assert Rig(answer_as="8.8").connect()("XREAD MAXCOUNT 1 STREAMS a 0") == "ERR syntax error"

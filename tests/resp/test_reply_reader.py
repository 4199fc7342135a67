"""Replies from a server that is broken, or is no Redis at all."""

import random
from contextlib import suppress

import hiredis
import pytest

from respstore.base.errors import ReplyError
from respstore.resp.reply_reader import INCOMPLETE, ReplyReader

MIXED = b"*6\r\n$4\r\n*9\r\n\r\n$-1\r\n*2\r\n:-7\r\n*0\r\n*-1\r\n$0\r\n\r\n+OK\r\n"


def replies_in(data, piece_bytes=1 << 16):
    reader = ReplyReader(1_000_000, 1 << 32)
    replies = []
    for start in range(0, len(data), piece_bytes):
        reader.feed(data[start : start + piece_bytes])
        replies += iter(reader.next_reply, INCOMPLETE)
    return replies


@pytest.mark.parametrize("piece_bytes", [1, 7, 1 << 20])
def test_replies_are_read_one_at_a_time(piece_bytes):
    long = b"x" * 70_000
    mixed, string, error = replies_in(MIXED + b"$70000\r\n%b\r\n-ERR no\r\n" % long, piece_bytes)
    assert mixed == [b"*9\r\n", None, [-7, []], None, b"", b"OK"]
    assert string == long
    assert isinstance(error, ReplyError)


@pytest.mark.parametrize("data", [b"*3\r\n:1\r\n", b"$1000000000\r\nshort", b"+OK\r"])
def test_part_of_a_reply_is_not_given(data):
    assert replies_in(data) == []


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"*2000000000\r\n", "limit"),
        (b"*600000\r\n*600000\r\n", "limit"),
        (b"$99999999999\r\n", "limit"),
        (b"%2000000000\r\n", "protocol"),
        (b"*-5\r\n", "protocol"),
        (b"+" + b"x" * 100_000, "protocol"),
        (b"HTTP/1.1 400 Bad Request\r\n", "protocol"),
        (b"*1\r\n" * 17, "limit"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_reply_that_claims_too_much_is_refused(data, cause):
    with pytest.raises(hiredis.ProtocolError, match=cause):
        replies_in(data)


def test_a_damaged_reply_is_read_whole_or_refused():
    chance = random.Random(1)
    for _ in range(3000):
        data = bytearray(MIXED)
        for _ in range(chance.randint(1, 3)):
            at = chance.randrange(len(data))
            data[at : at + chance.randint(0, 2)] = [chance.choice(b"*$:+-019\r\n")]
        with suppress(hiredis.ProtocolError):
            assert repr(replies_in(bytes(data), 3)) == repr(replies_in(bytes(data)))

"""Replies from a server that is broken, or is no Redis at all."""

import io
import random
from contextlib import suppress

import hiredis
import pytest

from respstore.base.errors import ReplyError
from respstore.transfer.replies import ReplyReader

MIXED = b"*6\r\n$4\r\n*9\r\n\r\n$-1\r\n*2\r\n:-7\r\n*0\r\n*-1\r\n$0\r\n\r\n+OK\r\n"


def test_replies_are_read_one_at_a_time():
    long = b"x" * 200_000
    reader = ReplyReader(io.BytesIO(MIXED + b"$200000\r\n%b\r\n-ERR no\r\n" % long))
    assert reader.read() == [b"*9\r\n", None, [-7, []], None, b"", b"OK"]
    assert reader.read() == long
    assert isinstance(reader.read(), ReplyError)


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
        (b"*3\r\n:1\r\n", "closed"),
        (b"$1000000000\r\nshort", "closed"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_reply_that_claims_too_much_is_refused(data, cause):
    with pytest.raises((hiredis.ProtocolError, ConnectionError), match=cause):
        ReplyReader(io.BytesIO(data)).read()


def test_a_damaged_reply_is_read_whole_or_refused():
    chance = random.Random(1)
    for _ in range(3000):
        data = bytearray(MIXED)
        for _ in range(chance.randint(1, 3)):
            at = chance.randrange(len(data))
            data[at : at + chance.randint(0, 2)] = [chance.choice(b"*$:+-019\r\n")]
        with suppress(hiredis.ProtocolError, ConnectionError):
            # False is how hiredis says that it wants more.
            assert ReplyReader(io.BytesIO(data)).read() is not False

"""Another server's one-line replies, of which hiredis must see nothing else."""

import random

import pytest

from respstore.base.errors import ReplyError, to_bytes
from respstore.resp.line_replies import parse_line_reply


def spelled(reply):
    return b"-%b\r\n" % to_bytes(reply.message) if isinstance(reply, ReplyError) else reply.wire


@pytest.mark.parametrize("line", [b"+OK\r\n", b"+\r\n", b"-ERR no\r\n", b"-ERR \xff\x00\r\n"])
def test_a_status_or_an_error_keeps_its_bytes(line):
    assert spelled(parse_line_reply(line)) == line


@pytest.mark.parametrize(
    "line",
    [b"", b"+", b"+OK", b"+OK\n", b":1\r\n", b">100000000\r\n", b"+OK\r\n*100000000\r\n"],
)
def test_anything_else_is_no_reply(line):
    assert parse_line_reply(line) is None


def test_random_lines_are_read_exactly_or_not_at_all():
    chance = random.Random(0)
    pieces = [b"+", b"-", b"\r", b"\n", b"\r\n", b"*9", b"$9", b"OK", b"\xff", b"\0"]
    lines = [b"".join(chance.choices(pieces, k=chance.randrange(6))) for _ in range(20_000)]
    read = {line: reply for line in lines if (reply := parse_line_reply(line)) is not None}
    assert len(read) > 50
    assert all(spelled(reply) == line for line, reply in read.items())

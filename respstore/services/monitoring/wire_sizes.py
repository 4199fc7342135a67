"""How many bytes a request or a reply takes on a connection, for the services that watch that."""

from typing import Final

from librt.strings import BytesWriter

from respstore.base.errors import ReplyError
from respstore.resp.replies import Reply
from respstore.resp.writer import write_reply_within

_LARGEST_MEASURED_REPLY_BYTES: Final = 16 << 20


def request_bytes(args: list[bytes]) -> int:
    """As clients send it: a header for the list, and a header and a line end for each word."""
    total = len(str(len(args))) + 3
    for word in args:
        total += _word_bytes(word)
    return total


def reply_bytes(reply: Reply, resp3: bool) -> int:
    """Anything but a string has to be encoded to be measured, so it counts for at most 16 MB."""
    if isinstance(reply, bytes):
        return _word_bytes(reply)
    out = BytesWriter()
    try:
        write_reply_within(out, reply, resp3, _LARGEST_MEASURED_REPLY_BYTES)
    except ReplyError:
        return _LARGEST_MEASURED_REPLY_BYTES
    return len(out)


def _word_bytes(word: bytes) -> int:
    return len(str(len(word))) + len(word) + 5

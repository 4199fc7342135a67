"""Has hiredis read another server's one-line replies, for MIGRATE and a replica's handshake.

hiredis allocates whatever the header of an array or a bulk string asks for, and the other server
may be anything at all. So it is given only a whole line that is a status or an error. Reading by
the line also leaves what follows, such as a snapshot, unread.
"""

from typing import TypeAlias

import hiredis

from respstore.base.errors import ReplyError, to_text
from respstore.resp.replies import Status

LineReply: TypeAlias = Status | ReplyError


def parse_line_reply(line: bytes) -> LineReply | None:
    """The reply in a line, which the caller has bounded in length. None if it is anything else."""
    if not line.startswith((b"+", b"-")) or line.find(b"\r\n") != len(line) - 2:
        return None
    reader = hiredis.Reader()
    # An error is read as a status too, because hiredis would replace its bytes that are not UTF-8.
    reader.feed(b"+" + line[1:])
    try:
        text = reader.gets()
    except hiredis.ProtocolError:
        return None
    if not isinstance(text, bytes):
        return None
    return Status(to_text(text)) if line.startswith(b"+") else ReplyError(to_text(text))

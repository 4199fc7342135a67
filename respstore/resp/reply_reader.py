"""Reads the RESP2 replies of another server, which may be anything at all.

hiredis allocates whatever an array's header asks for. So it is asked for a reply only when all of
that has arrived, and memory then grows with what was sent rather than with what was claimed.
"""

from typing import Any, Final

import hiredis

from respstore.base.errors import ReplyError

INCOMPLETE: Final = object()

_LINE_BYTES: Final = 1 << 16
_DEEPEST_NESTING: Final = 16


class ReplyReader:
    """It raises hiredis.ProtocolError, after which it is of no more use."""

    def __init__(self, most_elements: int, most_bytes: int) -> None:
        """The limits are for each reply."""
        self._most_elements = most_elements
        self._most_bytes = most_bytes
        self._parser = hiredis.Reader(replyError=ReplyError)
        self._data = b""
        self._position = 0
        self._begin_reply()

    def feed(self, data: bytes) -> None:
        self._data = self._data[self._position :] + data
        self._position = 0

    def next_reply(self) -> Any:
        """INCOMPLETE until more has been fed."""
        while self._unread_string_bytes or self._unread_elements:
            if self._unread_string_bytes:
                piece = self._pass_on(self._position + self._unread_string_bytes)
                self._unread_string_bytes -= len(piece)
                if self._unread_string_bytes:
                    return INCOMPLETE
                continue
            end = self._data.find(b"\n", self._position, self._position + _LINE_BYTES)
            if end >= 0:
                self._count_line(self._pass_on(end + 1))
            elif len(self._data) - self._position < _LINE_BYTES:
                return INCOMPLETE
            else:
                raise _not_resp()
        self._begin_reply()
        reply = self._parser.gets()
        if reply is False:
            raise _not_resp()
        return reply

    def _begin_reply(self) -> None:
        # For the reply as a whole, and then for each array that is open.
        self._unread_elements = [1]
        self._unread_string_bytes = 0
        self._elements = 1
        self._bytes = 0

    def _pass_on(self, end: int) -> bytes:
        piece = self._data[self._position : end]
        self._position += len(piece)
        self._parser.feed(piece)
        return piece

    def _count_line(self, line: bytes) -> None:
        if not (line.startswith((b"$", b"*", b":", b"+", b"-")) and line.endswith(b"\r\n")):
            raise _not_resp()
        length = _length_in(line)
        unread = self._unread_elements
        unread[-1] -= 1
        if line.startswith(b"*") and length > 0:
            self._elements += length
            unread.append(length)
        elif line.startswith(b"$") and length >= 0:
            self._unread_string_bytes = length + 2
        self._bytes += len(line) + self._unread_string_bytes
        is_too_large = self._elements > self._most_elements or self._bytes > self._most_bytes
        if is_too_large or len(unread) > _DEEPEST_NESTING + 1:
            raise hiredis.ProtocolError(
                f"a reply is over the limit of {self._most_elements:,} elements, "
                f"{self._most_bytes >> 20:,} MB or {_DEEPEST_NESTING} levels"
            )
        while unread and not unread[-1]:
            unread.pop()


def _length_in(line: bytes) -> int:
    """What the header of a string or an array gives, and -1 for any other line."""
    digits = line[1:-2]
    if not line.startswith((b"$", b"*")) or digits == b"-1":
        return -1
    if not digits.isdigit() or len(digits) > 20:
        raise _not_resp()
    return int(digits)


def _not_resp() -> Exception:
    return hiredis.ProtocolError("the answer is not in Redis's protocol")

"""Reads the RESP2 replies of a server that may be anything at all.

hiredis allocates whatever an array's header asks for. So it is asked for a reply only when all of
that has arrived, and memory then grows with what was sent rather than with what was claimed.
"""

from typing import IO, Any, Final

import hiredis

from respstore.base.errors import ReplyError

_LINE_BYTES: Final = 1 << 16
_CHUNK_BYTES: Final = 1 << 16
_REPLY_BYTES: Final = 1 << 32
# Far more than a page of an export has.
_REPLY_ELEMENTS: Final = 1_000_000


class ReplyReader:
    """Raises ConnectionError or hiredis.ProtocolError, after which it is of no more use."""

    def __init__(self, stream: IO[bytes]) -> None:
        self._stream = stream
        self._parser = hiredis.Reader(replyError=ReplyError)

    def read(self) -> Any:
        elements, unread_elements, size = 1, 1, 0
        while unread_elements:
            unread_elements -= 1
            line = self._line()
            length = _length_in(line)
            size += len(line)
            if line.startswith(b"*") and length > 0:
                elements += length
                unread_elements += length
            string_bytes = length + 2 if line.startswith(b"$") and length >= 0 else 0
            size += string_bytes
            if elements > _REPLY_ELEMENTS or size > _REPLY_BYTES:
                limits = f"{_REPLY_ELEMENTS:,} elements or {_REPLY_BYTES >> 30} GB"
                raise hiredis.ProtocolError(f"a reply is over the limit of {limits}")
            self._parser.feed(line)
            self._feed(string_bytes)
        return self._parser.gets()

    def _line(self) -> bytes:
        line = self._stream.readline(_LINE_BYTES)
        if not line.endswith(b"\n") and len(line) < _LINE_BYTES:
            raise _closed()
        if not (line.startswith((b"$", b"*", b":", b"+", b"-")) and line.endswith(b"\r\n")):
            raise _not_resp()
        return line

    def _feed(self, count: int) -> None:
        while count:
            data = self._stream.read(min(count, _CHUNK_BYTES))
            if not data:
                raise _closed()
            self._parser.feed(data)
            count -= len(data)


def _length_in(line: bytes) -> int:
    """What the header of a string or an array gives, and -1 for any other line."""
    digits = line[1:-2]
    if not line.startswith((b"$", b"*")) or digits == b"-1":
        return -1
    if not digits.isdigit() or len(digits) > 20:
        raise _not_resp()
    return int(digits)


def _closed() -> ConnectionError:
    return ConnectionError("the server closed it")


def _not_resp() -> Exception:
    return hiredis.ProtocolError("the answer is not in Redis's protocol")

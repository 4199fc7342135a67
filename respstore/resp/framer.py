"""Cuts a client's bytes into requests, with Redis's limits and error texts.

hiredis parses ordinary requests (see `ordinary.py`). The code here reads the rest: those that are
inline, malformed, very large, cut in two by a read, or sent before a login.

Nothing is allocated on the word of a header: memory follows the bytes that really arrived. A
request that comes in pieces is resumed where it stopped, and the pieces of a long argument are
joined once, when the last is in.
"""

from typing import Final, final

from librt.vecs import vec
from mypy_extensions import i64

from respstore.base.errors import to_text
from respstore.base.limits import (
    INLINE_REQUEST_BYTES,
    UNAUTHENTICATED_ARGUMENT_BYTES,
    UNAUTHENTICATED_ARGUMENTS,
)
from respstore.base.numbers import INT32_MAX, parse_int
from respstore.base.words import split_words
from respstore.resp.ordinary import RUN_BYTES, RUN_REQUESTS, find_run, parse_run

NO_BULK_LIMIT: Final = 1 << 60

_NO_REQUESTS: Final[list[list[bytes]]] = []
_NO_ENDS: Final[list[int]] = []

_INCOMPLETE: Final = -1
_NEGATIVE: Final = -2
_MALFORMED: Final = -3


class ProtocolError(Exception):
    """The stream cannot be read further. The message follows "Protocol error: " in the reply."""


@final
class Framer:
    def __init__(self) -> None:
        self.max_bulk_bytes: i64 = NO_BULK_LIMIT
        # Until a client has logged in, it gets Redis's much smaller limits.
        self.trusted = True
        self.received_bytes: i64 = 0
        self._data = b""
        self._position: i64 = 0
        self._later: list[bytes] = []
        self._later_bytes: i64 = 0
        # The request in progress, and how many unread bytes it takes to get any further with it.
        self._args: list[bytes] | None = None
        self._args_left: i64 = 0
        self._args_bytes: i64 = 0
        self._needed_bytes: i64 = 0
        # The requests that hiredis has parsed ahead, where each ends, and how many were given out.
        self._run = _NO_REQUESTS
        self._run_ends = vec[i64]([0] * RUN_REQUESTS)
        self._run_given: i64 = 0
        self._vouched = b""
        self._vouched_ends = _NO_ENDS

    def vouch_for(self, data: bytes, ends: list[int]) -> None:
        """Promise that this very object is whole requests, packed by hiredis, which end at `ends`.

        If it is fed, its headers need no check. That saves the pure build 5% of a call.
        """
        if len(data) <= RUN_BYTES and len(ends) <= RUN_REQUESTS:
            self._vouched = data
            self._vouched_ends = ends

    def feed(self, data: bytes) -> None:
        self.received_bytes += len(data)
        if self._position == len(self._data) and self._later_bytes == 0:
            self._data = data
            self._position = 0
        else:
            self._later.append(data)
            self._later_bytes += len(data)

    def unread_bytes(self) -> int:
        return len(self._data) - self._position + self._later_bytes

    def buffer_bytes(self) -> int:
        """All input that is kept, read or not."""
        return len(self._data) + self._later_bytes

    def held_bytes(self) -> int:
        """Input that has not yet left as a request."""
        return self.unread_bytes() + self._args_bytes

    def next_request(self) -> list[bytes] | None:
        """The next whole request, never empty, or None until more is fed."""
        if self._run and self.trusted:
            return self._next_of_run()
        while True:
            if self._position < len(self._data) and self._needed_bytes == 0:
                if self._start_run():
                    return self._next_of_run()
                if self._args is not None or self._data[self._position] == ord("*"):
                    args = self._read_array()
                else:
                    args = self._read_inline()
                if args:
                    return args
            elif self._later_bytes > 0 and self.unread_bytes() >= self._needed_bytes:
                self._later.insert(0, self._data[self._position :])
                self._data = b"".join(self._later)
                self._later = []
                self._position = self._later_bytes = self._needed_bytes = 0
            else:
                if self._position == len(self._data):
                    self._data = b""
                    self._position = 0
                return None

    def began_run(self) -> bool:
        """Whether the last request given was parsed alone, or first of several parsed together."""
        return self._run_given <= 1

    def run(self) -> list[list[bytes]]:
        """The requests that were parsed together, while some of them have yet to be given."""
        return self._run

    def _start_run(self) -> bool:
        self._run = _NO_REQUESTS
        self._run_given = 0
        if self._args is not None or not self.trusted:
            return False
        count: i64 = 0
        if self._data is self._vouched and self._position == 0:
            for end in self._vouched_ends:
                self._run_ends[count] = end
                count += 1
        else:
            count = find_run(self._data, self._position, self._run_ends)
        if count:
            self._run = parse_run(self._data, self._position, self._run_ends[count - 1], count)
        return count > 0

    def _next_of_run(self) -> list[bytes]:
        given = self._run_given
        args = self._run[given]
        self._position = self._run_ends[given]
        self._run_given = given + 1
        if given + 1 == len(self._run):
            self._run = _NO_REQUESTS
        return args

    def _read_array(self) -> list[bytes] | None:
        data = self._data
        size: i64 = len(data)
        args = self._args
        left = self._args_left
        if args is None:
            left = self._read_length("too big mbulk count string")
            if left == _INCOMPLETE or left == _NEGATIVE:
                return None
            if left == _MALFORMED or left > INT32_MAX:
                raise ProtocolError("invalid multibulk length")
            if not self.trusted and left > UNAUTHENTICATED_ARGUMENTS:
                raise ProtocolError("unauthenticated multibulk length")
            args = []
        first = self._position
        while left > 0 and self._position < size:
            header = self._position
            length = self._read_length("too big bulk count string")
            if length == _INCOMPLETE:
                break
            if data[header] != ord("$"):
                raise ProtocolError(f"expected '$', got '{to_text(data[header : header + 1])}'")
            if length < 0 or length > self.max_bulk_bytes:
                raise ProtocolError("invalid bulk length")
            if not self.trusted and length > UNAUTHENTICATED_ARGUMENT_BYTES:
                raise ProtocolError("unauthenticated bulk length")
            start = self._position
            if start + length + 2 > size:
                self._position = header
                self._needed_bytes = start + length + 2 - header
                break
            args.append(data[start : start + length])
            self._position = start + length + 2
            left -= 1
        if left > 0:
            self._args = args
            self._args_left = left
            self._args_bytes += self._position - first
            return None
        self._args = None
        self._args_bytes = 0
        return args

    def _read_length(self, too_long: str) -> i64:
        """Pass over a header line such as `$12` and return its number, or why there is none."""
        data = self._data
        size: i64 = len(data)
        start = self._position + 1
        end = start
        value: i64 = 0
        while end < size and end - start < 10:
            byte: i64 = data[end]
            if byte < 48 or byte > 57:
                break
            value = value * 10 + byte - 48
            end += 1
        if start < end < size - 1 and data[end] == 13 and (end - start == 1 or data[start] != 48):
            self._position = end + 2
            return value
        return self._read_unusual_length(too_long)

    def _read_unusual_length(self, too_long: str) -> i64:
        end = self._find_line_end(b"\r", 1, too_long)
        if end < 0:
            return _INCOMPLETE
        value = parse_int(self._data[self._position + 1 : end])
        self._position = end + 2
        if value is None:
            return _MALFORMED
        return _NEGATIVE if value < 0 else value

    def _read_inline(self) -> list[bytes] | None:
        end = self._find_line_end(b"\n", 0, "too big inline request")
        if end < 0:
            return None
        words = split_words(self._data[self._position : end].partition(b"\0")[0])
        if words is None:
            raise ProtocolError("unbalanced quotes in request")
        self._position = end + 1
        return words

    def _find_line_end(self, mark: bytes, bytes_after: i64, too_long: str) -> i64:
        end: i64 = self._data.find(mark, self._position)
        if end >= 0 and end + bytes_after < len(self._data):
            return end
        unread: i64 = len(self._data) - self._position
        if end < 0 and unread > INLINE_REQUEST_BYTES:
            raise ProtocolError(too_long)
        self._needed_bytes = unread + 1
        return -1

"""Has hiredis build the argument lists of ordinary requests, several at a time.

A request is ordinary if it has arrived whole, is small, and is an array of bulk strings with
headers spelled as client libraries spell them. hiredis was written to read a trusted server's
replies: it allocates whatever a header asks for, accepts nested and non-string elements, and tells
no byte offsets. So the headers are walked here first, and it sees only what that walk has passed.
"""

from typing import Any, Final, final

import hiredis
from librt.vecs import vec
from mypy_extensions import i64

# A run is the requests that hiredis parses in one call.
RUN_REQUESTS: Final = 32
RUN_BYTES: Final = 64 * 1024

_STAR: Final = 42
_DOLLAR: Final = 36
_ZERO: Final = 48
_NINE: Final = 57
_CARRIAGE_RETURN: Final = 13
_LINE_FEED: Final = 10

# Behind one of these a run reads as one array of arrays, which takes one call instead of many.
_RUN_HEADERS: Final = [b"*%d\r\n" % count for count in range(RUN_REQUESTS + 1)]


@final
class _Reader:
    def __init__(self) -> None:
        reader = hiredis.Reader()
        # It would otherwise free and allocate its buffer around each run of over 16 KB.
        reader.setmaxbuf(0)
        self.feed: Any = reader.feed
        self.gets: Any = reader.gets


# All connections share these, so that none keeps a buffer of its own. A reader is taken out while
# it works, so no two threads meet in one, and one that an exception left half fed is not reused.
_idle_readers: Final[list[_Reader]] = []


def find_run(data: bytes, start: i64, ends: vec[i64]) -> i64:
    """Count the ordinary requests in a row from `start`, and put where each ends in `ends`."""
    limit: i64 = len(data)
    if limit > start + RUN_BYTES:
        limit = start + RUN_BYTES
    position = start
    count: i64 = 0
    arguments_left: i64 = 0
    while position + 4 <= limit:
        byte: i64 = data[position]
        number: i64 = data[position + 1]
        if byte != (_DOLLAR if arguments_left else _STAR) or number < _ZERO or number > _NINE:
            break
        number -= _ZERO
        position += 2
        byte = data[position]
        while byte != _CARRIAGE_RETURN:
            position += 1
            if byte < _ZERO or byte > _NINE or not 0 < number < RUN_BYTES or position + 2 > limit:
                return count
            number = number * 10 + byte - _ZERO
            byte = data[position]
        if data[position + 1] != _LINE_FEED:
            break
        if arguments_left:
            position += number + 4
            arguments_left -= 1
            if not arguments_left and position <= limit:
                ends[count] = position
                count += 1
                if count == RUN_REQUESTS:
                    break
        elif number:
            position += 2
            arguments_left = number
        else:
            break
    return count


def parse_run(data: bytes, start: i64, end: i64, count: i64) -> list[list[bytes]]:
    """The requests that `find_run` found."""
    try:
        reader = _idle_readers.pop()
    except IndexError:
        reader = _Reader()
    feed, gets = reader.feed, reader.gets
    if count > 1:
        feed(_RUN_HEADERS[count])
    feed(data if end - start == len(data) else data[start:end])
    requests: list[list[bytes]] = gets() if count > 1 else [gets()]
    _idle_readers.append(reader)
    return requests

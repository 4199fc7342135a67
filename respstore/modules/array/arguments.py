"""What the commands on arrays share: indexes, as they are sent and answered, and the lookup."""

import re
from typing import Final

from respstore.base.errors import WRONG_TYPE, ReplyError
from respstore.base.numbers import INT64_MAX, parse_int, to_int
from respstore.modules.array.value import LAST_INDEX, ArrayValue
from respstore.resp.replies import BigNumber, Reply

# Redis reads an index as C's strtoull does, which is more lenient than it is with other integers.
_LENIENT_INDEX: Final = re.compile(rb"\s*\+?0*(\d{1,20})")
_LONGEST_INDEX_BYTES: Final = 128


def as_array(value: object) -> ArrayValue | None:
    if value is None or isinstance(value, ArrayValue):
        return value
    raise ReplyError(WRONG_TYPE)


def to_index(word: bytes, highest: int = LAST_INDEX) -> int:
    index = parse_int(word)
    if index is None and len(word) <= _LONGEST_INDEX_BYTES:
        match = _LENIENT_INDEX.fullmatch(word)
        index = None if match is None else int(match[1])
    if index is None or not 0 <= index <= highest:
        raise ReplyError("ERR invalid array index")
    return index


def to_limit(word: bytes) -> int:
    limit = to_int(word)
    if limit <= 0:
        raise ReplyError("ERR LIMIT must be positive")
    return limit


def index_reply(index: int) -> Reply:
    """The protocol's integers are signed, so the upper half of the indexes does not fit them."""
    return index if index <= INT64_MAX else BigNumber(b"%d" % index)

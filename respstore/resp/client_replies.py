"""Takes a plain reply straight from the hiredis reader of a redis-py connection.

redis-py's own way to the reader costs more than the reading. It is still needed for errors, pushed
messages and replies that come in pieces, and carries on from whatever the reader has been fed.
"""

from inspect import unwrap
from typing import Any, Final

import hiredis

# Stands for a reply that is left to redis-py.
NOT_READ: Final = object()

_UNKNOWN: Final = object()
_READER: Final[object] = hiredis.Reader
# How replies begin that are neither errors nor pushed messages.
_PLAIN_KINDS: Final = b"+:$_*%~,"


def as_shipped(method: Any) -> object:
    """A method of redis-py's, less what a test or a tracer had wrapped it in before our import."""
    original = unwrap(method)
    module = getattr(original, "__globals__", {}).get("__name__", "")
    return original if module.startswith("redis.") else _UNKNOWN


def reader_of(connection: Any) -> Any:
    """Its hiredis reader, or None if it has another kind of parser."""
    reader = getattr(connection._parser, "_reader", None)
    return reader if type(reader) is _READER else None


def begins_plainly(data: bytes) -> bool:
    """Whether redis-py would hand out the first reply as it is.

    It raises some errors even as an array's first item, which is within the first 24 bytes.
    """
    return len(data) > 0 and data[0] in _PLAIN_KINDS and data.find(b"\n-", 0, 24) < 0


def next_reply(reader: Any, decodes: bool = True) -> object:
    """One that begins plainly, or NOT_READ."""
    reply: object = reader.gets(decodes)
    # Either means that the reply is not all there. redis-py's parser then waits for the rest.
    return NOT_READ if reply is False or type(reply) is object else reply

"""Reads a JSON object that may hold a string of megabytes, without holding up other clients.

Python's parser cannot be paused. So each long string is cut out and decoded in slices, and the
parser is given what is left, which is short.
"""

import codecs
import json
import re
import secrets
from typing import Any, Final

from respstore.server.http.call import Call, json_object
from respstore.server.http.errors import HttpError

# A string of this length is long. It is also the size of a slice, and half of what may be left.
SHORT_BYTES: Final = 16 * 1024

# A stretch of a string's inside that ends neither within an escape nor within a surrogate pair.
_STRETCH: Final = re.compile(
    rb'[^"\\]*+(?:\\(?:[^u]|u(?![dD][89abAB])....|u....\\u....)[^"\\]*+)*+', re.DOTALL
)
_Decoder: Final = codecs.getincrementaldecoder("utf-8")


async def parse_with_long_strings(call: Call, most_bytes: int) -> dict[str, Any]:
    """The request's body. A long string must be a member of the object, and is given as UTF-8."""
    body = await call.body(most_bytes)
    if len(body) <= SHORT_BYTES:
        return json_object(body)
    rest = bytearray()
    long_strings: dict[str, bytes] = {}
    position = 0
    while len(rest) <= 2 * SHORT_BYTES and (start := body.find(b'"', position) + 1):
        rest += body[position:start]
        await call.give_way()
        end = _stretch_end(body, start)
        if body[end : end + 1] == b'"':
            rest += body[start:end]
        else:
            stand_in = secrets.token_hex(16)
            long_strings[stand_in], end = await _read_long_string(call, body, start, end)
            rest += stand_in.encode()
        rest += b'"'
        position = end + 1
    if len(rest) + len(body) - position > 2 * SHORT_BYTES:
        raise _too_large()
    fields = json_object(bytes(rest) + body[position:])
    for name, value in fields.items():
        if isinstance(value, str) and value in long_strings:
            fields[name] = long_strings.pop(value)
    if long_strings:
        raise _too_large()
    return fields


def _stretch_end(body: bytes, start: int) -> int:
    match = _STRETCH.match(body, start, start + SHORT_BYTES)
    assert match is not None
    return match.end()


async def _read_long_string(call: Call, body: bytes, start: int, end: int) -> tuple[bytes, int]:
    """The string as UTF-8, and the place of its closing quote. Its first stretch ends at `end`."""
    decoder = _Decoder()
    pieces = []
    try:
        while body[start : start + 1] != b'"':
            await call.give_way()
            if end == start:
                raise ValueError("the string does not end, or has a bad escape")
            # Only the end of a slice may cut a character in two.
            text = decoder.decode(body[start:end], final=body[end : end + 1] in (b'"', b"\\"))
            pieces.append(json.loads(f'"{text}"').encode())
            start, end = end, _stretch_end(body, end)
    except ValueError:
        raise HttpError(400, "the body is not valid JSON: a long string is malformed") from None
    return b"".join(pieces), start


def _too_large() -> HttpError:
    message = f"apart from its value, the body is over the limit of {2 * SHORT_BYTES} bytes"
    return HttpError(413, message, "BODY_TOO_LARGE")

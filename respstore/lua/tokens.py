"""Nested values as flat runs of tokens, which is how they cross between Python and Lua.

lupa passes strings, numbers and booleans cheaply, and tables slowly and unsafely. So a token is a
string, a number or false, standing for itself, or it is true, followed by a kind and an operand.
A container's operand is its length, and its contents follow. prelude/tokens.lua is the other half.

Towards Lua, nil is a token too. A callback returns the tokens of its value, or, if they are more
than a chunk, an escape that says how many Lua has to fetch.
"""

import math
from typing import Any, Final, final

from mypy_extensions import i64, mypyc_attr

from respstore.base.errors import ReplyError, to_bytes, to_text
from respstore.base.numbers import INT64_MAX, INT64_MIN, format_float, format_int
from respstore.resp.encoded import Encoded
from respstore.resp.replies import (
    FALSE,
    OK,
    TRUE,
    BigNumber,
    Constant,
    Decimals,
    MapReply,
    NestedMap,
    Pairs,
    Push,
    Reply,
    Scores,
    SetReply,
    Status,
    Verbatim,
    decoded,
)

ARRAY: Final = 1
BOOLEAN: Final = 2
TABLE: Final = 3
NULL: Final = 4  # cjson.null
STATUS: Final = 5
ERROR: Final = 6
COUNTED: Final = 7  # an error that the statistics have already seen
FAILURE: Final = 8
FLAT: Final = 9  # an array with no escape in it
# Towards Lua
VALUES: Final = 10  # like an array, for a function that returns several values
LONG: Final = 11
NO_ROOM: Final = 12
LONG_FLAT: Final = 20  # what is fetched is the array itself
# Towards Python
MAP: Final = 13
SET: Final = 14
DOUBLE: Final = 15
BIG_NUMBER: Final = 16
VERBATIM: Final = 17
ZERO: Final = 18  # the negative one, whose sign lupa would lose
FOREIGN: Final = 19  # what no format can hold

KINDS: Final = {
    b"array": ARRAY,
    b"boolean": BOOLEAN,
    b"table": TABLE,
    b"null": NULL,
    b"status": STATUS,
    b"error": ERROR,
    b"counted": COUNTED,
    b"failure": FAILURE,
    b"flat": FLAT,
    b"values": VALUES,
    b"long": LONG,
    b"long_flat": LONG_FLAT,
    b"no_room": NO_ROOM,
    b"map": MAP,
    b"set": SET,
    b"double": DOUBLE,
    b"big_number": BIG_NUMBER,
    b"verbatim": VERBATIM,
    b"zero": ZERO,
    b"foreign": FOREIGN,
}

# Lua passes at most 8,000 values in one call.
CHUNK_TOKENS: Final = 4000
# What a token may cost in either heap, beyond the bytes of its string.
BYTES_PER_TOKEN: Final = 64
_EXACT_INTEGERS: Final = 1 << 53


class CodecError(Exception):
    """What cjson or cmsgpack tells a script."""

    def __init__(self, message: str, has_position: bool = True) -> None:
        super().__init__(message)
        self.has_position = has_position


class TooLargeError(Exception):
    """A value that is being made for Lua has outgrown the room that it could get there."""


@final
@mypyc_attr(acyclic=True)
class TokenWriter:
    """Makes the tokens of a value that a script gets, such as a command's reply."""

    def __init__(self, resp3: bool, most_bytes: i64) -> None:
        self.tokens: list[object] = []
        self.string_bytes: i64 = 0
        self._resp3 = resp3
        self._most_tokens = most_bytes // BYTES_PER_TOKEN
        self._after_last_escape: i64 = 0
        self._has_nil = False

    def write(self, reply: Reply) -> None:
        if isinstance(reply, bytes):
            self.string(reply)
        elif isinstance(reply, int):
            self.number(float(reply))
        elif isinstance(reply, list):
            self._array(reply)
        elif isinstance(reply, Encoded):
            self.write(decoded(reply))
        elif isinstance(reply, Scores):
            self.write(reply.as_pairs())
        elif isinstance(reply, str):
            self.string(to_bytes(reply))
        elif isinstance(reply, bytearray):
            self.string(bytes(reply))
        elif isinstance(reply, tuple):
            self._array(list(reply))
        elif isinstance(reply, dict):
            self.write(MapReply([item for pair in reply.items() for item in pair]))
        elif isinstance(reply, Status):
            self._field(b"ok")
            self.string(to_bytes(reply.text))
        elif isinstance(reply, ReplyError):
            self._field(b"err")
            self.string(error_line(reply))
        elif isinstance(reply, Push):
            self._array(reply.items)
        elif self._resp3:
            self._write_resp3(reply)
        else:
            self._write_resp2(reply)

    def _write_resp2(self, reply: Reply) -> None:
        if reply is TRUE or reply is FALSE:
            self.tokens.append(1 if reply is TRUE else 0)
        elif reply is None or isinstance(reply, Constant):
            self.tokens.append(False)
        elif isinstance(reply, float):
            self.string(format_float(reply))
        elif isinstance(reply, MapReply | Pairs):
            self._array(reply.flat)
        elif isinstance(reply, SetReply):
            self._array(reply.items)
        elif isinstance(reply, NestedMap):
            self._pairs(reply.flat)
        elif isinstance(reply, Verbatim):
            self.string(reply.text)
        elif isinstance(reply, BigNumber | Decimals):
            self.string(reply.digits)
        else:
            raise TypeError(f"not a reply: {reply!r}")

    def _write_resp3(self, reply: Reply) -> None:
        if reply is TRUE or reply is FALSE:
            self.boolean(reply is TRUE)
        elif reply is None or isinstance(reply, Constant):
            self.nil()
        elif isinstance(reply, float | Decimals):
            self._field(b"double")
            self.tokens.append(reply if isinstance(reply, float) else float(reply.digits))
        elif isinstance(reply, MapReply | NestedMap):
            self._field(b"map")
            self.escape(TABLE, len(reply.flat) // 2)
            for item in reply.flat:
                self.write(item)
        elif isinstance(reply, SetReply):
            self._field(b"set")
            self.escape(TABLE, len(reply.items))
            for item in reply.items:
                self.write(item)
                self.boolean(True)
        elif isinstance(reply, Pairs):
            self._pairs(reply.flat)
        elif isinstance(reply, Verbatim):
            self._field(b"verbatim_string")
            self.escape(TABLE, 2)
            for text in (b"string", reply.text, b"format", reply.kind):
                self.string(text)
        elif isinstance(reply, BigNumber):
            self._field(b"big_number")
            self.string(reply.digits)
        else:
            raise TypeError(f"not a reply: {reply!r}")

    def string(self, text: bytes) -> None:
        self.string_bytes += len(text)
        self._append(text)

    def number(self, value: float) -> None:
        self._append(value)

    def nil(self) -> None:
        self._has_nil = True
        self._append(None)

    def boolean(self, value: bool) -> None:
        if value:
            self.escape(BOOLEAN, True)
        else:
            self._append(False)

    def escape(self, kind: int, operand: object) -> None:
        self._append(True)
        self.tokens.append(kind)
        self.tokens.append(operand)
        self._after_last_escape = len(self.tokens)

    def open(self, kind: int) -> i64:
        """Begins a container, and returns what `close` takes: the position of its first item."""
        self.escape(kind, 0)
        return self._after_last_escape

    def close(self, header: i64, length: i64) -> None:
        self.tokens[header - 1] = length
        if (
            header == self._after_last_escape
            and len(self.tokens) - header == length
            # An empty object must not become an array, as cjson can be told to mark those.
            and (length > 0 or self.tokens[header - 2] == ARRAY)
            and not (self._has_nil and self._has_hole(header))
        ):
            self.tokens[header - 2] = FLAT

    def gather(self, leading: list[object], count: i64) -> None:
        """Makes the `count` values that were written, after these plain ones, a call's results."""
        self.tokens[:0] = [True, VALUES, len(leading) + count, *leading]

    def _has_hole(self, start: i64) -> bool:
        """The length of an array with a nil before an item depends on how the array was built."""
        for index in range(start + 1, len(self.tokens)):
            if self.tokens[index - 1] is None and self.tokens[index] is not None:
                return True
        return False

    def _append(self, token: object) -> None:
        if len(self.tokens) > self._most_tokens:
            raise TooLargeError
        self.tokens.append(token)

    def _field(self, name: bytes) -> None:
        """Opens a table of one field, whose value comes next."""
        self.escape(TABLE, 1)
        self.tokens.append(name)

    def _array(self, items: list[Reply]) -> None:
        header = self.open(ARRAY)
        for item in items:
            if isinstance(item, bytes):
                self.string(item)
            else:
                self.write(item)
        self.close(header, len(items))

    def _pairs(self, flat: list[Reply]) -> None:
        self.escape(ARRAY, len(flat) // 2)
        for index in range(0, len(flat), 2):
            self._array(flat[index : index + 2])


@final
@mypyc_attr(acyclic=True)
class TokenReader:
    """Turns the tokens of what a script returned into a reply."""

    def __init__(self, tokens: list[object], resp3: bool) -> None:
        self._tokens = tokens
        self._position: i64 = 0
        self._resp3 = resp3

    def read(self) -> Reply:
        position = self._position
        token = self._tokens[position]
        if token is not True:
            self._position = position + 1
            return scalar_reply(token)
        kind, operand = escape_at(self._tokens, position)
        self._position = position + 3
        if isinstance(operand, bytes):
            return self._text_reply(kind, operand)
        if kind == DOUBLE:
            return as_float(operand)
        assert isinstance(operand, int)
        if kind == BOOLEAN:
            if self._resp3:
                return TRUE if operand else FALSE
            return 1 if operand else None
        items = [self.read() for _ in range(operand * 2 if kind == MAP else operand)]
        if kind == ARRAY:
            return items
        return MapReply(items) if kind == MAP else SetReply(items)

    def _text_reply(self, kind: i64, text: bytes) -> Reply:
        if kind == STATUS:
            return OK if text == b"OK" else Status(to_text(_one_line(_before_zero(text))))
        if kind == BIG_NUMBER:
            return BigNumber(_one_line(text))
        if kind == VERBATIM:
            body = self.read()
            assert isinstance(body, bytes)
            return Verbatim(body, _before_zero(text)[:3].ljust(3))
        return script_error(_before_zero(text).rstrip(b"\r\n"), kind == COUNTED)


def escape_at(stream: list[object], position: i64) -> tuple[i64, object]:
    """Its kind and its operand."""
    kind = stream[position + 1]
    assert isinstance(kind, int)
    return kind, stream[position + 2]


def as_float(token: object) -> float:
    """lupa makes an int of a whole number."""
    if isinstance(token, int):
        return float(token)
    assert isinstance(token, float)
    return token


def scalar_reply(token: Any) -> Reply:
    """Numbers lose their fraction, as in Redis."""
    if isinstance(token, float):
        if math.isnan(token):
            return 0
        if abs(token) >= 9.223372036854775808e18:
            return INT64_MAX if token > 0 else INT64_MIN
        return int(token)
    reply: Reply = None if token is False else token
    return reply


def command_word(value: object) -> bytes | None:
    """An argument of a `redis.call`, or None if it is neither a string nor a number."""
    if isinstance(value, bytes):
        return value
    if isinstance(value, float):
        return format_float(value) if value else b"0"  # also for the negative zero
    if isinstance(value, bool) or not isinstance(value, int):
        return None
    if -_EXACT_INTEGERS < value < _EXACT_INTEGERS:
        return format_int(value)
    return format_float(float(value))


def script_error(text: bytes, counted: bool) -> ReplyError:
    error = ReplyError(to_text(_one_line(text)))
    error.counted = counted
    return error


def error_line(error: ReplyError) -> bytes:
    return _one_line(to_bytes(error.message))


def _one_line(text: bytes) -> bytes:
    return text.replace(b"\r", b" ").replace(b"\n", b" ")


def _before_zero(text: bytes) -> bytes:
    return text.partition(b"\0")[0]

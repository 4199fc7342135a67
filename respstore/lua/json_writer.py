"""cjson.encode: the tokens of prelude/flatten.lua to JSON. Nothing recurses."""

import math
from typing import Final, final

from librt.strings import BytesWriter
from mypy_extensions import i64, mypyc_attr, u8

from respstore.base.errors import to_text
from respstore.base.numbers import write_int
from respstore.lua import tokens
from respstore.lua.tokens import CodecError, TooLargeError

_WORDS: Final = {tokens.BOOLEAN: b"true", tokens.ZERO: b"-0", tokens.NULL: b"null"}
_NAMED: Final = dict(zip(b'"\\/\b\f\n\r\t', b'"\\/bfnrt', strict=True))
# By byte. Empty for one that stands for itself.
_ESCAPES: Final = [
    b"\\%c" % _NAMED[byte] if byte in _NAMED else b"\\u%04x" % byte if byte < 32 else b""
    for byte in range(127)
] + [b"\\u007f"]
_HAS_ESCAPE: Final = bytes([escape != b"" for escape in _ESCAPES]).ljust(256, b"\0")


@final
@mypyc_attr(acyclic=True)
class JsonWriter:
    def __init__(self, precision: int, not_finite: object, most_bytes: i64) -> None:
        """`not_finite` is the setting of `cjson.encode_invalid_numbers`."""
        self._out = BytesWriter()
        self._precision = precision
        self._not_finite = not_finite
        self._most_bytes = most_bytes

    def write(self, stream: list[object]) -> bytes:
        out = self._out
        # Of the innermost open container: the items still to come, and whether they have keys.
        left: i64 = 1
        has_keys = False
        outer: list[int] = []
        position: i64 = 0
        while True:
            if has_keys:
                position = self._key(stream, position)
            left -= 1
            token = stream[position]
            position += 1
            if isinstance(token, bytes):
                self._string(token)
            elif token is False:
                out.write(b"false")
            elif token is not True:
                self._number(token)
            else:
                kind, operand = tokens.escape_at(stream, position - 1)
                position += 2
                if isinstance(operand, int):
                    outer.append(2 * left + has_keys)
                    left, has_keys = operand, kind == tokens.TABLE
                    out.append(ord("{") if has_keys else ord("["))
                    if left > 0:
                        continue
                elif kind == tokens.FOREIGN:
                    raise _cannot(_type_name(operand), "type not supported")
                else:
                    out.write(_WORDS[kind])
            while left == 0:
                if not outer:
                    return out.getvalue()
                out.append(ord("}") if has_keys else ord("]"))
                state: i64 = outer.pop()
                left, has_keys = state >> 1, state & 1 == 1
            out.append(ord(","))

    def _key(self, stream: list[object], position: i64) -> i64:
        out, key = self._out, stream[position]
        if isinstance(key, bytes):
            self._string(key)
        elif key is True and stream[position + 1] == tokens.ZERO:
            out.write(b'"-0"')
            position += 2
        elif key is True or key is False:
            type_name = _type_name(stream[position + 2]) if key else "boolean"
            raise _cannot(type_name, "table key must be a number or string")
        else:
            out.append(ord('"'))
            self._number(key)
            out.append(ord('"'))
        out.append(ord(":"))
        return position + 1

    def _string(self, text: bytes) -> None:
        out, has_escape = self._out, _HAS_ESCAPE
        out.append(ord('"'))
        size: i64 = len(text)
        plain: i64 = 0
        while plain < size and not has_escape[i64(text[plain])]:
            plain += 1
        out.write(text if plain == size else text[:plain])
        for index in range(plain, size):
            byte: i64 = text[index]
            if not has_escape[byte]:
                out.append(u8(byte))
            elif len(out) < self._most_bytes:
                out.write(_ESCAPES[byte])
            else:
                raise TooLargeError
        out.append(ord('"'))

    def _number(self, token: object) -> None:
        if isinstance(token, int) and self._precision == 14 and abs(token) < 100_000_000_000_000:
            write_int(self._out, token)
            return
        number = tokens.as_float(token)
        if math.isfinite(number) or self._not_finite is True:
            self._out.write(b"%.*g" % (self._precision, number))
        elif self._not_finite:
            self._out.write(b"null")
        else:
            raise _cannot("number", "must not be NaN or Inf")


def _type_name(operand: object) -> str:
    return to_text(operand) if isinstance(operand, bytes) else "table"


def _cannot(type_name: str, reason: str) -> CodecError:
    return CodecError(f"Cannot serialise {type_name}: {reason}")

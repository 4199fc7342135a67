"""cjson.decode: JSON to tokens, with cjson's leniencies and its words for what is wrong.

As in C, a zero byte ends the text, so one is put after it and no read needs a check of its own.
Nothing recurses, because a script may allow any depth.
"""

import math
import re
from typing import Final, final

from librt.strings import BytesWriter
from mypy_extensions import i64, mypyc_attr, u8

from respstore.lua import tokens
from respstore.lua.tokens import CodecError, TokenWriter

_PUNCTUATION: Final = {
    0: "T_END",
    ord(","): "T_COMMA",
    ord(":"): "T_COLON",
    ord("["): "T_ARR_BEGIN",
    ord("]"): "T_ARR_END",
    ord("{"): "T_OBJ_BEGIN",
    ord("}"): "T_OBJ_END",
}
_ESCAPED: Final = dict(zip(b'"\\/bfnrt', b'"\\/\b\f\n\r\t', strict=True))
_CODE_UNIT: Final = re.compile(rb"\\u([0-9a-fA-F]{4})")
# What C's strtod reads, which is more than JSON allows.
_C_NUMBER: Final = re.compile(
    rb"[-+]?(?:(0x(?:[\da-f]+\.?[\da-f]*|\.[\da-f]+)(?:p[-+]?\d+)?)"
    rb"|(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?|inf(?:inity)?|nan)",
    re.IGNORECASE,
)
_NOT_JSON_NUMBER: Final = re.compile(rb"\+|-?(?:0[x\d]|inf|nan)", re.IGNORECASE)
_EXACT_DIGITS: Final = 15


def read_json(text: bytes, deepest: int, allows_c_numbers: bool, out: TokenWriter) -> None:
    if len(text) >= 2 and (text[0] == 0 or text[1] == 0):
        raise CodecError("JSON parser does not support UTF-16 or UTF-32")
    _Reader(text + b"\0", deepest, allows_c_numbers, out).read()


@final
@mypyc_attr(acyclic=True)
class _Reader:
    def __init__(self, text: bytes, deepest: i64, allows_c_numbers: bool, out: TokenWriter) -> None:
        self._text = text
        self._position: i64 = 0
        self._deepest = deepest
        self._allows_c_numbers = allows_c_numbers
        self._out = out

    def read(self) -> None:
        out = self._out
        # Of the innermost open container: its header, its items so far, and the byte that ends it.
        header: i64 = 0
        count: i64 = 0
        closer: i64 = 0
        outer: list[int] = []
        while True:
            if closer == ord("}"):
                self._key()
            count += 1
            first = self._peek()
            if first == ord("{") or first == ord("["):
                self._position += 1
                if len(outer) == 3 * self._deepest:
                    raise CodecError(
                        f"Found too many nested data structures ({self._deepest + 1}) "
                        f"at character {self._position}"
                    )
                outer.append(header)
                outer.append(count)
                outer.append(closer)
                header = out.open(tokens.TABLE if first == ord("{") else tokens.ARRAY)
                count = 0
                closer = ord("}") if first == ord("{") else ord("]")
                if self._peek() != closer:
                    continue
            elif first == ord('"'):
                self._string("value")
            else:
                self._word("value")
            while self._peek() == closer:
                if closer == 0:
                    return
                self._position += 1
                out.close(header, count)
                closer, count, header = outer.pop(), outer.pop(), outer.pop()
            if closer == 0:
                raise self._unexpected("the end")
            if self._peek() != ord(","):
                container = "object" if closer == ord("}") else "array"
                raise self._unexpected(f"comma or {container} end")
            self._position += 1

    def _peek(self) -> i64:
        """The next byte that is not white space."""
        while True:
            byte: i64 = self._text[self._position]
            if byte > 32 or not (byte == 32 or byte == 10 or byte == 13 or byte == 9):
                return byte
            self._position += 1

    def _key(self) -> None:
        if self._peek() != ord('"'):
            raise self._unexpected("object key string")
        self._string("object key string")
        if self._peek() != ord(":"):
            raise self._unexpected("colon")
        self._position += 1

    def _string(self, wanted: str) -> None:
        text = self._text
        start = self._position + 1
        end = start
        byte: i64 = text[end]
        while byte != ord('"') and byte != ord("\\") and byte != 0:
            end += 1
            byte = text[end]
        if byte == ord('"'):
            self._out.string(text[start:end])
            self._position = end + 1
            return
        unescaped = BytesWriter()
        unescaped.write(text[start:end])
        while byte != ord('"'):
            if byte == 0:
                raise _expected(wanted, "unexpected end of string", end)
            if byte == ord("\\"):
                end = self._unescape(end, unescaped, wanted)
            else:
                unescaped.append(u8(byte))
                end += 1
            byte = text[end]
        self._out.string(unescaped.getvalue())
        self._position = end + 1

    def _unescape(self, start: i64, out: BytesWriter, wanted: str) -> i64:
        """Returns where the escape ends."""
        letter = self._text[start + 1]
        if letter != ord("u"):
            byte = _ESCAPED.get(letter)
            if byte is None:
                raise _expected(wanted, "invalid escape code", start)
            out.append(byte)
            return start + 2
        code, end = self._code_unit(start), start + 6
        if 0xD800 <= code < 0xDC00:
            low = self._code_unit(end) - 0xDC00
            code = 0x10000 + (code - 0xD800 << 10) + low if 0 <= low < 0x400 else -1
            end += 6
        if code < 0 or 0xDC00 <= code < 0xE000:
            raise _expected(wanted, "invalid unicode escape code", start)
        out.write(chr(code).encode())
        return end

    def _code_unit(self, start: i64) -> int:
        match = _CODE_UNIT.match(self._text, start)
        return -1 if match is None else int(match[1], 16)

    def _word(self, wanted: str) -> str:
        """Reads a number, a boolean or null, and returns cjson's name for it."""
        first = self._peek()
        if first == ord("t") and self._skip(b"true"):
            self._out.boolean(True)
            return "T_BOOLEAN"
        if first == ord("f") and self._skip(b"false"):
            self._out.boolean(False)
            return "T_BOOLEAN"
        if first == ord("n") and self._skip(b"null"):
            self._out.escape(tokens.NULL, 0)
            return "T_NULL"
        if not self._plain_number():
            self._c_number(wanted)
        return "T_NUMBER"

    def _skip(self, word: bytes) -> bool:
        end = self._position + len(word)
        if self._text[self._position : end] != word:
            return False
        self._position = end
        return True

    def _plain_number(self) -> bool:
        """Reads a number that has no exponent and no oddity, if one comes next."""
        text, start = self._text, self._position
        first_digit = start + 1 if text[start] == ord("-") else start
        end = _after_digits(text, first_digit)
        if end == first_digit or (text[first_digit] == ord("0") and end > first_digit + 1):
            return False
        is_whole = text[end] != ord(".")
        if not is_whole:
            end = _after_digits(text, end + 1)
        following: i64 = text[end]
        if following | 32 == ord("e") or following | 32 == ord("x"):
            return False
        if is_whole and end - first_digit <= _EXACT_DIGITS:
            whole: i64 = 0
            for index in range(first_digit, end):
                whole = whole * 10 + text[index] - ord("0")
            self._out.number(float(whole) if start == first_digit else -float(whole))
        else:
            self._out.number(float(text[start:end]))
        self._position = end
        return True

    def _c_number(self, wanted: str) -> None:
        text, start = self._text, self._position
        if text[start] in _PUNCTUATION:
            raise _expected(wanted, _PUNCTUATION[text[start]], start)
        is_odd = _NOT_JSON_NUMBER.match(text, start) is not None
        if text[start] not in b"-0123456789" and not (is_odd and self._allows_c_numbers):
            raise _expected(wanted, "invalid token", start)
        match = _C_NUMBER.match(text, start)
        if match is None or (is_odd and not self._allows_c_numbers):
            raise _expected(wanted, "invalid number", start)
        try:
            self._out.number(float.fromhex(match[0].decode()) if match[1] else float(match[0]))
        except OverflowError:
            self._out.number(-math.inf if text[start] == ord("-") else math.inf)
        self._position = match.end()

    def _unexpected(self, wanted: str) -> CodecError:
        """A token that is itself damaged raises its own error."""
        start = self._position
        if self._text[start] != ord('"'):
            return _expected(wanted, self._word(wanted), start)
        self._string(wanted)
        return _expected(wanted, "T_STRING", start)


def _after_digits(text: bytes, position: i64) -> i64:
    while ord("0") <= i64(text[position]) <= ord("9"):
        position += 1
    return position


def _expected(wanted: str, found: str, position: i64) -> CodecError:
    return CodecError(f"Expected {wanted} but found {found} at character {position + 1}")

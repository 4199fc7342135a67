"""Cuts a query into tokens. Dialect 1 has its own rules, and dialects 2 to 4 share theirs."""

import re
from typing import Final, final

from mypy_extensions import mypyc_attr

from respstore.base.errors import ReplyError, to_text
from respstore.modules.search.query.limits import MOST_TOKENS, check_size

# The kinds of token. A mark of punctuation is its own kind, named by itself.
END: Final = "end"
TERM: Final = "term"
STOP_WORD: Final = "stop word"
NUMBER: Final = "number"
QUOTED: Final = "quoted"
FIELD: Final = "field"
PARAMETER: Final = "parameter"
AFFIX: Final = "affix"
WILDCARD: Final = "wildcard"
COMPARISON: Final = "comparison"
ARROW: Final = "=>"

_MARKS: Final = {ord(mark): mark for mark in '"|(){}:;-~*%[]'}
_PUNCTUATION_OR_SPACE: Final = rb"[\t-\r -/:-@\[-`{-~]"
_TERM: Final = rb"(?:[\w\x80-\xff]++|\\%s)++" % _PUNCTUATION_OR_SPACE
# Where every later quote is escaped, the last of them ends the text. One plain repeat would say all
# of that, but would keep over 100 bytes for each byte that it passed.
_DOUBLE_QUOTED: Final = rb'"(?:\\"|[^"])++"|"[^"](?s:.*)"'
_QUOTED: Final = _DOUBLE_QUOTED + b"|" + _DOUBLE_QUOTED.replace(b'"', b"'")
_NUMBER: Final = rb"[-+]?(?:\d+\.\d*|\.\d+|\d+)(?:[eE][-+]?\d+)?"
# Redis would read "-info" as minus infinity and then "o", and so fail to exclude the word.
_INFINITY: Final = rb"[-+]?%s(?![\w\x80-\xff*])"

_TERM_PATTERN: Final = re.compile(_TERM)
_QUOTED_PATTERN: Final = re.compile(_QUOTED)
_NUMBER_PATTERN: Final = re.compile(_NUMBER + b"|" + _INFINITY % b"(?i:inf)")
_OLD_NUMBER_PATTERN: Final = re.compile(rb"-?\d+(?:\.\d+)?(?:[eE]-?\d+)?|" + _INFINITY % b"inf")
_WILDCARD_PATTERN: Final = re.compile(rb"""w(?:"(?:[^"\\]|\\.)++"|'(?:[^'\\]|\\.)++')""", re.DOTALL)
_COMPARISON_PATTERN: Final = re.compile(
    rb"\s*+([=!<>]=|[<>])\s*+(?:(%s|[-+]?(?i:inf))|([-+]?)\$(%s))" % (_NUMBER, _TERM)
)
_ESCAPE: Final = re.compile(rb"\\(%s)" % _PUNCTUATION_OR_SPACE)


def unescape(text: bytes) -> bytes:
    return _ESCAPE.sub(rb"\1", text) if b"\\" in text else text


@final
@mypyc_attr(acyclic=True)
class Token:
    def __init__(self, kind: str, offset: int, text: bytes) -> None:
        self.kind = kind
        self.offset = offset
        # Without quotes, stars or a leading @ or $. Punctuation and the end have the text of the
        # token before them, because that is what Redis's errors say they are near.
        self.text = text
        # For an affix or a wildcard: whether the text is the name of a parameter.
        self.is_parameter = False
        # For an affix: where its stars are.
        self.any_start = False
        self.any_end = False

    def error(self, message: str = "Syntax error") -> ReplyError:
        return ReplyError(f"{message} at offset {self.offset} near {to_text(self.text)}")


@final
class Lexer:
    """At each place the longest token wins. A byte that starts none is skipped."""

    def __init__(self, query: bytes, dialect: int) -> None:
        check_size(len(query))
        self._query = query
        self._is_old = dialect == 1
        self._tokens: list[Token] = []

    def tokens(self) -> list[Token]:
        tokens = self._tokens
        offset = 0
        while offset < len(self._query):
            offset = offset + 1 if self._query[offset] <= ord(" ") else self._read(offset)
            if len(tokens) > MOST_TOKENS:
                raise ReplyError(f"The query has more than {MOST_TOKENS} tokens")
        self._add_mark(END, tokens[-1].offset if tokens else 0)
        return tokens

    def _read(self, offset: int) -> int:
        """Add what begins here, and return where it ends."""
        query = self._query
        first = query[offset]
        if first == ord("@"):
            return self._read_field(offset)
        if first == ord("=") and query[offset + 1 : offset + 2] == b">":
            self._tokens.append(Token(ARROW, offset, query[offset + 1 : offset + 3]))
            return offset + 2
        if not self._is_old and first in (ord("w"), ord('"'), ord("'")):
            if query[offset : offset + 2] in (b'""', b"''"):
                self._tokens.append(Token(TERM, offset, b""))
                return offset + 2
            wildcard = _WILDCARD_PATTERN.match(query, offset)
            if wildcard is not None:
                pattern = wildcard.group()[2:-1]
                token = Token(WILDCARD, offset + 2, pattern.removeprefix(b"$"))
                token.is_parameter = pattern.startswith(b"$")
                self._tokens.append(token)
                return wildcard.end()
        end = self._read_operand(offset, first == ord("*"))
        if end > offset:
            return end
        mark = _MARKS.get(first)
        if mark is not None:
            self._add_mark(mark, offset)
        return offset + 1

    def _add_mark(self, kind: str, offset: int) -> None:
        self._tokens.append(Token(kind, offset, self._tokens[-1].text if self._tokens else b""))

    def _read_field(self, offset: int) -> int:
        name = _TERM_PATTERN.match(self._query, offset + 1)
        if name is None:
            return offset + 1
        self._tokens.append(Token(FIELD, offset, name.group()))
        comparison = None if self._is_old else _COMPARISON_PATTERN.match(self._query, name.end())
        if comparison is None:
            return name.end()
        operator, number, sign, parameter = comparison.groups()
        self._tokens.append(Token(COMPARISON, offset, operator))
        if number is not None:
            self._tokens.append(Token(NUMBER, offset, number))
        else:
            if sign == b"-":
                self._add_mark("-", offset)
            self._tokens.append(Token(PARAMETER, offset, parameter))
        return comparison.end()

    def _read_operand(self, offset: int, any_start: bool) -> int:
        """Add a term, number, parameter or quoted text, with the stars that touch it."""
        query = self._query
        start = offset + int(any_start)
        if start == len(query):
            return offset
        first = query[start]
        if first == ord("$"):
            end = _end_of(_TERM_PATTERN, query, start + 1)
            if end == start + 1 or (self._is_old and any_start):
                return offset
            token = Token(PARAMETER, offset, query[start + 1 : end])
        elif first == ord('"') or first == ord("'"):
            end = start if self._is_old else _end_of(_QUOTED_PATTERN, query, start)
            token = Token(QUOTED, offset, query[start + 1 : end - 1])
        elif first in _MARKS and first != ord("-"):
            return offset
        else:
            end = _end_of(_TERM_PATTERN, query, start)
            kind = TERM
            if first <= ord("9") or first | 32 == ord("i"):
                pattern = _OLD_NUMBER_PATTERN if self._is_old else _NUMBER_PATTERN
                number_end = _end_of(pattern, query, start)
                if number_end >= end:
                    end, kind = number_end, NUMBER
            token = Token(kind, offset, query[start:end])
        if end == start:
            return offset
        token.is_parameter = token.kind == PARAMETER
        token.any_start = any_start
        token.any_end = (
            end < len(query)
            and query[end] == ord("*")
            and not (self._is_old and token.is_parameter)
        )
        if token.any_start or token.any_end:
            token.kind = AFFIX
        self._tokens.append(token)
        return end + int(token.any_end)


def _end_of(pattern: re.Pattern[bytes], query: bytes, start: int) -> int:
    found = pattern.match(query, start)
    return start if found is None else found.end()

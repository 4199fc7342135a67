"""Reads a path. Its errors have the positions and the wording of RedisJSON's.

path       $ step*
step       .name  .*  [selector]  .[selector]  ..name  ..*  ..[selector]
selector   *  "name",...  index,...  start:end:step  ?condition
condition  comparisons joined by && and ||, with parentheses
comparison term, or term (== != < <= > >= =~) term
term       number  "string"  true  false  null  @ step*  $ step*
"""

import re
from typing import Final, final

from respstore.base.errors import ReplyError
from respstore.modules.json.path import (
    CHILDREN,
    DESCENT,
    FILTER,
    INDEXES,
    NAMES,
    SLICE,
    Condition,
    Path,
    Step,
    Term,
)
from respstore.modules.json.text import decoded

MOST_PATH_BYTES: Final = 64 * 1024
MOST_NESTING: Final = 64

_SPACES: Final = re.compile(r"[ \t\r\n]*")
_NAME: Final = re.compile(r"""[^][\x00-\x20.()<>=!&|,*?'"\\]+""")
_QUOTED: Final = re.compile(r""""[^"\\]*(?:\\.[^"\\]*)*"|'[^'\\]*(?:\\.[^'\\]*)*'""", re.DOTALL)
_ESCAPE: Final = re.compile(r"""\\([\\'"])""")
_INDEX: Final = re.compile(r"-?(?:0|[1-9][0-9]*)")
_STRIDE: Final = re.compile(r"[1-9][0-9]*")
_NUMBER: Final = re.compile(r"-?[0-9]+(?:\.[0-9]+)?")
_OPERATOR: Final = re.compile(r"==|!=|<=|>=|=~|<|>")
_CONSTANTS: Final = {"true": True, "false": False, "null": None}
_LONGEST_INTEGER: Final = 20

# What an error says was expected.
_A_NAME: Final = "<string>, '*'"
_A_SELECTOR: Final = "'<string>[,<string>,...]', '<number>', ['start:end:steps'], '*'"
_A_STEP: Final = "EOI, '..'"
_A_TERM: Final = "decimal, from_current, from_root, boolean_true, boolean_false, null"
_AN_OPERATOR: Final = "ge, gt, le, lt, eq, ne, re, and, or"


def is_legacy(word: bytes) -> bool:
    return word != b"$" and not word.startswith((b"$.", b"$["))


def parse_path(word: bytes) -> Path:
    if len(word) > MOST_PATH_BYTES:
        raise ReplyError(f"ERR a JSON path may have at most {MOST_PATH_BYTES} bytes")
    text = decoded(word)
    if is_legacy(word):
        # An error's position counts from the start of this form, too.
        text = "$" if text == "." else "$." + text.removeprefix(".")
    return Path(_Parser(text).whole_path(), is_legacy(word))


def _integer(digits: str) -> int:
    """Any index that is this long is past the end, so its further digits make no difference."""
    return int(digits[:_LONGEST_INTEGER])


def _unquoted(quoted: str) -> str:
    return _ESCAPE.sub(r"\1", quoted[1:-1])


@final
class _Parser:
    def __init__(self, text: str) -> None:
        self._text = text
        self._position = 1
        self._nesting = 0

    def whole_path(self) -> list[Step]:
        steps = self._steps()
        if self._position < len(self._text):
            raise self._expected(_A_STEP)
        return steps

    def _expected(self, what: str, position: int | None = None) -> ReplyError:
        offset = len(self._text[: position or self._position].encode())
        return ReplyError(
            f"Error occurred at position {offset}, "
            f"Error at position {offset}: expected one of the following: {what}"
        )

    def _advance(self, length: int) -> None:
        spaces = _SPACES.match(self._text, self._position + length)
        assert spaces is not None
        self._position = spaces.end()

    def _accept(self, mark: str) -> bool:
        is_there = self._text.startswith(mark, self._position)
        if is_there:
            self._advance(len(mark))
        return is_there

    def _take(self, pattern: re.Pattern[str]) -> str:
        """What the pattern matches here, or the empty string."""
        found = pattern.match(self._text, self._position)
        word = "" if found is None else found[0]
        self._advance(len(word))
        return word

    def _require(self, pattern: re.Pattern[str], what: str) -> str:
        if word := self._take(pattern):
            return word
        raise self._expected(what)

    def _steps(self) -> list[Step]:
        steps: list[Step] = []
        while True:
            is_dotted = self._accept("..")
            if is_dotted:
                steps.append(Step(DESCENT))
            is_dotted = is_dotted or self._accept(".")
            start = self._position
            if self._accept("["):
                steps.append(self._selector(start))
            elif not is_dotted:
                return steps
            elif self._accept("*"):
                steps.append(Step(CHILDREN))
            else:
                steps.append(Step(NAMES))
                steps[-1].names = [self._require(_NAME, _A_NAME)]

    def _selector(self, bracket: int) -> Step:
        """What follows the opening bracket, which stands at `bracket`."""
        start = self._position
        if self._accept("*"):
            step = Step(CHILDREN)
        elif self._accept("?"):
            step = Step(FILTER)
            step.condition = self._condition("]")
            return step
        elif quoted := self._take(_QUOTED):
            step = Step(NAMES)
            step.names = [_unquoted(quoted)]
            while self._accept(","):
                step.names.append(_unquoted(self._require(_QUOTED, "<string>")))
        else:
            step = self._indexes_or_slice()
        if self._accept("]"):
            return step
        if len(step.indexes) == 1:
            raise self._expected("['start:end:steps']", start)
        raise self._expected(_A_STEP, bracket)

    def _indexes_or_slice(self) -> Step:
        first = self._take(_INDEX)
        if self._accept(":"):
            end = self._take(_INDEX)
            stride = ""
            if self._accept(":") and not self._text.startswith("]", self._position):
                stride = self._require(_STRIDE, "pos_number")
            step = Step(SLICE)
            step.span = slice(*[_integer(each) if each else None for each in (first, end, stride)])
            return step
        if not first:
            raise self._expected(_A_SELECTOR)
        step = Step(INDEXES)
        step.indexes = [_integer(first)]
        while self._accept(","):
            step.indexes.append(_integer(self._require(_INDEX, "'<number>'")))
        return step

    def _condition(self, closer: str) -> Condition:
        self._nesting += 1
        if self._nesting > MOST_NESTING:
            raise ReplyError(f"ERR filters may be nested at most {MOST_NESTING} deep")
        choices = [[self._comparison()]]
        while not self._accept(closer):
            if self._accept("||"):
                choices.append([])
            elif not self._accept("&&"):
                raise self._expected(_what_may_follow(choices[-1][-1]))
            choices[-1].append(self._comparison())
        self._nesting -= 1
        return _joined("||", [_joined("&&", parts) for parts in choices])

    def _comparison(self) -> Condition:
        if self._accept("("):
            return self._condition(")")
        terms = [self._term("single_filter", False)]
        operator = self._take(_OPERATOR)
        if operator:
            terms.append(self._term(_A_TERM, operator == "=~"))
        return Condition(operator, terms, [])

    def _term(self, what: str, is_pattern: bool) -> Term:
        for mark in "@$":
            if self._accept(mark):
                return Term(None, self._steps(), mark == "$")
        for word, constant in _CONSTANTS.items():
            if self._accept(word):
                return Term(constant, None, False)
        if quoted := self._take(_QUOTED):
            # A regular expression reads its backslashes itself.
            return Term(quoted[1:-1] if is_pattern else _unquoted(quoted), None, False)
        digits = self._require(_NUMBER, what)
        is_integer = "." not in digits and len(digits) <= _LONGEST_INTEGER
        return Term(int(digits) if is_integer else float(digits), None, False)


def _joined(operator: str, parts: list[Condition]) -> Condition:
    return parts[0] if len(parts) == 1 else Condition(operator, [], parts)


def _what_may_follow(condition: Condition) -> str:
    expected = "and, or" if condition.operator else _AN_OPERATOR
    steps = condition.terms[-1].steps if condition.terms else None
    if steps is None:
        return expected
    return f"{expected}, '..'" if steps else f"{expected}, root"

"""Reads a path. Its errors have the positions and the wording of RedisJSON's.

path       $ step*
step       .name  .*  [selector]  .[selector]  ..name  ..*  ..[selector]
selector   *  "name",...  index,...  start:end:step  ?condition
condition  comparisons joined by && and ||, with parentheses
comparison term, or term (== != < <= > >= =~) term
term       number  "string"  true  false  null  @ step*  $ step*

The first step after `@` or `$` in a term may leave out its dot. Spaces may stand between any two
parts. An error names the furthest place at which a part was looked for in vain, and all the parts
that were looked for there.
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

_SPACES: Final = re.compile(r" *")
_NAME: Final = re.compile(r"[-\w`~+#%$^/:]+", re.ASCII)
_QUOTED: Final = re.compile(r""""[^"\\]*(?:\\["\\][^"\\]*)*"|'[^'\\]*(?:\\['\\][^'\\]*)*'""")
_ESCAPE: Final = re.compile(r"\\(.)")
_INDEX: Final = re.compile(r"-?(?:0|[1-9][0-9]*)")
_STRIDE: Final = re.compile(r"[1-9][0-9]*")
_NUMBER: Final = re.compile(r"-?(?:0|[1-9][0-9]*)(?:\.[0-9]+)?")
_OPERATOR: Final = re.compile(r"==|!=|<=|>=|=~|<|>")
_CONSTANTS: Final = {"true": True, "false": False, "null": None}
_LONGEST_INTEGER: Final = 20

# What an error calls the parts of a path, in the order in which it lists them.
_THE_END: Final = "EOI"
_A_NAME: Final = "<string>"
_QUOTED_NAMES: Final = "'<string>[,<string>,...]'"
_A_STRIDE: Final = "pos_number"
_AN_INDEX: Final = "'<number>'"
_A_SLICE: Final = "['start:end:steps']"
_A_TERM: Final = "decimal, from_current, from_root, boolean_true, boolean_false, null"
_AN_OPERATOR: Final = "ge, gt, le, lt, eq, ne, re"
_A_COMPARISON: Final = "single_filter"
_A_JOINER: Final = "and, or"
_A_STAR: Final = "'*'"
_A_STEP: Final = "'..'"
_A_FIRST_STEP: Final = "root"
_PARTS: Final = (
    _THE_END,
    _A_NAME,
    _QUOTED_NAMES,
    _A_STRIDE,
    _AN_INDEX,
    _A_SLICE,
    _A_TERM,
    _AN_OPERATOR,
    _A_COMPARISON,
    _A_JOINER,
    _A_STAR,
    _A_STEP,
    _A_FIRST_STEP,
)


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


class _MalformedStepError(Exception):
    """The parser knows where, and what it missed there."""


@final
class _Parser:
    def __init__(self, text: str) -> None:
        self._text = text
        self._position = 1
        self._nesting = 0
        self._furthest_miss = 0
        self._missed: list[str] = []

    def whole_path(self) -> list[Step]:
        steps = self._steps()
        if self._position == len(self._text):
            return steps
        self._miss(_THE_END)
        offset = len(self._text[: self._furthest_miss].encode())
        parts = ", ".join([part for part in _PARTS if part in self._missed])
        raise ReplyError(
            f"Error occurred at position {offset}, "
            f"Error at position {offset}: expected one of the following: {parts}"
        )

    def _miss(self, part: str, position: int | None = None) -> None:
        """Remember that a part could have stood here, or at an earlier position."""
        position = position or self._position
        if position > self._furthest_miss:
            self._furthest_miss, self._missed = position, [part]
        elif position == self._furthest_miss:
            self._missed.append(part)

    def _advance(self, length: int) -> None:
        spaces = _SPACES.match(self._text, self._position + length)
        assert spaces is not None
        self._position = spaces.end()

    def _accept(self, mark: str) -> bool:
        is_there = self._text.startswith(mark, self._position)
        if is_there:
            self._advance(len(mark))
        return is_there

    def _take(self, pattern: re.Pattern[str], part: str = "") -> str:
        """What the pattern matches here, or else the empty string, and `part` is missed."""
        found = pattern.match(self._text, self._position)
        if found is None:
            if part:
                self._miss(part)
            return ""
        self._advance(len(found[0]))
        return found[0]

    def _require(self, pattern: re.Pattern[str], part: str = "") -> str:
        if word := self._take(pattern, part):
            return word
        raise _MalformedStepError

    def _steps(self) -> list[Step]:
        """Stops before the first that is malformed, where nothing else can follow either."""
        steps: list[Step] = []
        while True:
            start, nesting = self._position, self._nesting
            try:
                added = self._step(not steps)
            except _MalformedStepError:
                added = []
            if not added:
                self._position, self._nesting = start, nesting
                self._miss(_A_STEP if steps else _A_FIRST_STEP)
                return steps
            steps += added

    def _step(self, is_first: bool) -> list[Step]:
        """No step, one, or a descent and the one that it applies."""
        descent = [Step(DESCENT)] if self._accept("..") else []
        is_dotted = len(descent) > 0 or self._accept(".")
        if is_dotted or is_first:
            if name := self._take(_NAME, _A_NAME if is_dotted else ""):
                step = Step(NAMES)
                step.names = [name]
                return [*descent, step]
            if self._accept("*"):
                return [*descent, Step(CHILDREN)]
            if is_dotted:
                self._miss(_A_STAR)
        if not self._accept("["):
            return []
        step = self._selector()
        return [*descent, step] if self._accept("]") else []

    def _selector(self) -> Step:
        start = self._position
        first = self._take(_INDEX, _AN_INDEX)
        if self._accept(":"):
            end = self._take(_INDEX, _AN_INDEX)
            stride = self._take(_STRIDE, _A_STRIDE) if self._accept(":") else ""
            step = Step(SLICE)
            step.span = slice(*[_integer(each) if each else None for each in (first, end, stride)])
            return step
        self._miss(_A_SLICE, start)
        if first:
            step = Step(INDEXES)
            step.indexes = [_integer(first)]
            while self._accept(","):
                step.indexes.append(_integer(self._require(_INDEX, _AN_INDEX)))
            return step
        if quoted := self._take(_QUOTED, _QUOTED_NAMES):
            step = Step(NAMES)
            step.names = [_unquoted(quoted)]
            while self._accept(","):
                step.names.append(_unquoted(self._require(_QUOTED)))
            return step
        if self._accept("*"):
            return Step(CHILDREN)
        self._miss(_A_STAR)
        if not self._accept("?"):
            raise _MalformedStepError
        step = Step(FILTER)
        step.condition = self._condition()
        return step

    def _condition(self) -> Condition:
        self._nesting += 1
        if self._nesting > MOST_NESTING:
            raise ReplyError(f"ERR filters may be nested at most {MOST_NESTING} deep")
        choices = [[self._comparison()]]
        while True:
            if self._accept("||"):
                choices.append([])
            elif not self._accept("&&"):
                break
            choices[-1].append(self._comparison())
        self._miss(_A_JOINER)
        self._nesting -= 1
        return _joined("||", [_joined("&&", parts) for parts in choices])

    def _comparison(self) -> Condition:
        if self._accept("("):
            inner = self._condition()
            if not self._accept(")"):
                raise _MalformedStepError
            return inner
        terms = [self._term(_A_COMPARISON, False)]
        operator = self._take(_OPERATOR, _AN_OPERATOR)
        if operator:
            terms.append(self._term(_A_TERM, operator == "=~"))
        return Condition(operator, terms, [])

    def _term(self, part: str, is_pattern: bool) -> Term:
        for mark in "@$":
            if self._accept(mark):
                return Term(None, self._steps(), mark == "$")
        for word, constant in _CONSTANTS.items():
            if self._accept(word):
                return Term(constant, None, False)
        if quoted := self._take(_QUOTED):
            # A regular expression reads its backslashes itself.
            return Term(quoted[1:-1] if is_pattern else _unquoted(quoted), None, False)
        digits = self._require(_NUMBER, part)
        is_integer = "." not in digits and len(digits) <= _LONGEST_INTEGER
        return Term(int(digits) if is_integer else float(digits), None, False)


def _joined(operator: str, parts: list[Condition]) -> Condition:
    return parts[0] if len(parts) == 1 else Condition(operator, [], parts)

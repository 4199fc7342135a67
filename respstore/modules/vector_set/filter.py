"""VSIM's FILTER language: an expression over the top-level fields of an element's JSON attributes.

An expression is turned into postfix steps and run on a stack, so nothing here recurses. A value is
a float, a bool, a str, None (JSON's null) or `_Items`. An element that lacks a field which the
expression names, or has an object there, is left out whatever the rest says.
"""

import json
import math
import re
import sys
from typing import Final, final

from mypy_extensions import i64

from respstore.base.errors import ReplyError, to_bytes, to_text
from respstore.base.numbers import parse_float

# Values, operators and parentheses, a list counting as one. This bounds nesting too.
MOST_TERMS: Final = 2048

_PRECEDENCE: Final = {
    operator: level
    for level, operators in enumerate(
        ["(", "or", "and", "== != < <= > >= in", "+ -", "* / %", "**", "not"]
    )
    for operator in operators.split()
}
_OR: Final = 0
_AND: Final = 1
_NOT: Final = 2
_EQUAL: Final = 3
_UNEQUAL: Final = 4
_IN: Final = 5
_LESS: Final = 6
_AT_MOST: Final = 7
_GREATER: Final = 8
_AT_LEAST: Final = 9
_PLUS: Final = 10
_MINUS: Final = 11
_TIMES: Final = 12
_OVER: Final = 13
_MODULO: Final = 14
# In the order of the numbers above, which are quicker to tell apart than names.
_CODES: Final = {
    name: code for code, name in enumerate("or and not == != in < <= > >= + - * / % **".split())
}
_SYNONYMS: Final = {"||": "or", "&&": "and", "!": "not"}
# So that a long string in a filter is not read again for each element.
_LONGEST_SPELLED_NUMBER: Final = 255

_SPACE: Final = re.compile(r"\s*", re.ASCII)
_NUMBER: Final = re.compile(r"[-0-9][0-9.eE]{0,254}")
_MORE_DIGITS: Final = re.compile(r"[0-9.eE]")
_NEGATIVE: Final = re.compile(r"-[0-9]")
_STRING: Final = re.compile(r""""(?:[^"\\]|\\.)*+"|'(?:[^'\\]|\\.)*+'""", re.DOTALL)
_NULL: Final = re.compile(r"null\b")
_FIELD: Final = re.compile(r"\.[-\w]*", re.ASCII)
_OPERATOR: Final = re.compile(r"and|or|not|in|&&|\|\||\*\*|[=!<>]=|[-+*/%<>!()]")
# How far Redis reads before it finds that it has no operator.
_UNKNOWN_WORD: Final = re.compile(r"[-+*/%!()<>=|&a-zA-Z]*")


@final
class _Items:
    """A list, kept so that `in` takes constant time and agrees with `_equal`."""

    def __init__(self, items: list[object]) -> None:
        # The number that a string spells is in a tuple, because only a number may match it.
        self._keys: set[object] = set()
        for item in items:
            if isinstance(item, str):
                self._keys.add(item)
                self._keys.add((_to_number(item),))
            else:
                self._keys.add(None if item is None else _to_number(item))

    def __sizeof__(self) -> int:
        return sys.getsizeof(self._keys) + sum([sys.getsizeof(key) + 16 for key in self._keys])

    def has(self, value: object) -> bool:
        if value is None:
            return None in self._keys
        if isinstance(value, str):
            return value in self._keys or _to_number(value) in self._keys
        number = _to_number(value)
        return number in self._keys or (number,) in self._keys


@final
class _Field:
    def __init__(self, name: str) -> None:
        self.name = name
        # Among its filter's `field_names`.
        self.position = 0


@final
class _Operator:
    def __init__(self, name: str) -> None:
        self.name = name
        self.code = _CODES.get(name, -1)


@final
class _Scanner:
    def __init__(self, text: str, knows_null: bool) -> None:
        self._text = text
        self._knows_null = knows_null
        self._position = 0

    def terms(self) -> list[object]:
        terms: list[object] = []
        while first := self._peek():
            if len(terms) == MOST_TERMS:
                raise ReplyError(f"ERR FILTER expression has more than {MOST_TERMS} terms")
            last = terms[-1] if terms else _Operator("(")
            awaits_value = isinstance(last, _Operator) and last.name != ")"
            if first == "[":
                terms.append(self._list())
            elif first == ".":
                terms.append(_Field(self._take(_FIELD)[1:]))
            elif first in "0123456789\"'" or (awaits_value and self._is_at(_NEGATIVE)):
                terms.append(self._literal())
            elif self._knows_null and self._take(_NULL):
                terms.append(None)
            else:
                name = self._take(_OPERATOR)
                if not name:
                    self._take(_UNKNOWN_WORD)
                    raise self._error()
                terms.append(_Operator(_SYNONYMS.get(name, name)))
        return terms

    def _list(self) -> _Items:
        items: list[object] = []
        self._position += 1
        while self._peek() != "]":
            items.append(self._literal())
            if self._peek() == ",":
                self._position += 1
            elif self._peek() != "]":
                raise self._error()
        self._position += 1
        return _Items(items)

    def _literal(self) -> object:
        if self._peek() in ("'", '"'):
            quoted = self._take(_STRING)
            if not quoted:
                raise _syntax_error(self._text)
            # Redis lets a backslash hide a quote, and then leaves it in the string.
            return quoted[1:-1]
        digits = self._take(_NUMBER)
        if self._is_at(_MORE_DIGITS):
            raise self._error()
        try:
            return float(digits)
        except ValueError:
            raise self._error() from None

    def _peek(self) -> str:
        self._take(_SPACE)
        return self._text[self._position : self._position + 1]

    def _is_at(self, pattern: re.Pattern[str]) -> bool:
        return pattern.match(self._text, self._position) is not None

    def _take(self, pattern: re.Pattern[str]) -> str:
        match = pattern.match(self._text, self._position)
        if match is None:
            return ""
        self._position = match.end()
        return match.group()

    def _error(self) -> ReplyError:
        return _syntax_error(self._text[self._position :] or self._text)


def _syntax_error(near: str) -> ReplyError:
    return ReplyError(f"ERR syntax error in FILTER expression near: {near}")


def _to_postfix(terms: list[object]) -> list[object] | None:
    """None if the parentheses do not pair."""
    steps: list[object] = []
    held: list[_Operator] = []
    for term in terms:
        if not isinstance(term, _Operator):
            steps.append(term)
        elif term.name == "(":
            held.append(term)
        elif term.name == ")":
            while held and held[-1].name != "(":
                steps.append(held.pop())
            if not held:
                return None
            held.pop()
        else:
            # Only a power groups to the right.
            level = _PRECEDENCE[term.name] + (1 if term.name == "**" else 0)
            while held and _PRECEDENCE[held[-1].name] >= level:
                steps.append(held.pop())
            held.append(term)
    while held and held[-1].name != "(":
        steps.append(held.pop())
    return None if held else steps


def _leaves_one_value(steps: list[object]) -> bool:
    depth = 0
    for step in steps:
        if not isinstance(step, _Operator):
            depth += 1
        elif step.name != "not":
            depth -= 1
        if depth < 1:
            return False
    return depth == 1


@final
class Filter:
    def __init__(self, expression: bytes, has_later_syntax: bool = True) -> None:
        """Raises ReplyError. The later syntax is `null`, and `in` for a part of a string."""
        self._finds_substrings = has_later_syntax
        text = to_text(expression)
        steps = _to_postfix(_Scanner(text, has_later_syntax).terms())
        if steps is None or not _leaves_one_value(steps):
            raise _syntax_error(text)
        self._steps = steps
        fields = [step for step in steps if isinstance(step, _Field)]
        self.field_names = sorted({field.name for field in fields})
        self._positions = {name: position for position, name in enumerate(self.field_names)}
        for field in fields:
            field.position = self._positions[field.name]
        self._stack = steps.copy()

    def read(self, attributes: bytes) -> tuple[object, ...] | None:
        """The first value of each of `field_names`, or None if one has none that can be used."""
        fields: dict[str, object] = {}
        for name, value in _read_object(attributes) if self.field_names else ():
            if name in self._positions and name not in fields:
                if _holds_object(value):
                    return None
                fields[name] = _Items(value) if isinstance(value, list) else value
        if len(fields) < len(self.field_names):
            return None
        return tuple([fields[name] for name in self.field_names])

    def accepts(self, values: tuple[object, ...]) -> bool:
        """Takes what `read` gave."""
        stack = self._stack
        top: i64 = -1
        for step in self._steps:
            if not isinstance(step, _Operator):
                top += 1
                stack[top] = values[step.position] if isinstance(step, _Field) else step
            elif step.code == _NOT:
                stack[top] = not stack[top]
            elif step.code == _IN:
                top -= 1
                stack[top] = self._contains(stack[top + 1], stack[top])
            else:
                top -= 1
                stack[top] = _apply(step.code, stack[top], stack[top + 1])
        return bool(stack[0])

    def _contains(self, whole: object, part: object) -> bool:
        if isinstance(whole, str):
            return self._finds_substrings and isinstance(part, str) and part in whole
        return isinstance(whole, _Items) and whole.has(part)


def _refuse_constant(name: str) -> object:
    raise ValueError(f"{name} is not JSON")


# An object is read as a tuple of pairs, which tells it from a list and keeps repeated names.
_DECODER: Final = json.JSONDecoder(
    object_pairs_hook=tuple, parse_int=float, parse_constant=_refuse_constant, strict=False
)


def _read_object(attributes: bytes) -> tuple[tuple[str, object], ...]:
    """No pairs, if this is no JSON object."""
    try:
        document = _DECODER.raw_decode(to_text(attributes.lstrip()))[0]
    except (ValueError, RecursionError):
        return ()
    return document if isinstance(document, tuple) else ()


def _holds_object(value: object) -> bool:
    unseen = [value]
    while unseen:
        item = unseen.pop()
        if isinstance(item, tuple):
            return True
        if isinstance(item, list):
            unseen += item
    return False


def _to_number(value: object) -> float:
    """0 for whatever does not stand for a number."""
    if isinstance(value, float):
        return value
    if isinstance(value, str) and len(value) <= _LONGEST_SPELLED_NUMBER:
        return parse_float(to_bytes(value).lstrip()) or 0.0
    return 1.0 if value is True else 0.0


def _equal(left: object, right: object) -> bool:
    if left is None or right is None:
        return left is right
    if isinstance(left, str) and isinstance(right, str):
        return left == right
    return _to_number(left) == _to_number(right)


def _apply(code: i64, left: object, right: object) -> object:
    if code == _AND:
        return bool(left) and bool(right)
    if code == _OR:
        return bool(left) or bool(right)
    if code == _EQUAL or code == _UNEQUAL:
        return _equal(left, right) == (code == _EQUAL)
    first, second = _to_number(left), _to_number(right)
    if code == _LESS:
        return first < second
    if code == _AT_MOST:
        return first <= second
    if code == _GREATER:
        return first > second
    if code == _AT_LEAST:
        return first >= second
    return _calculate(code, first, second)


def _calculate(code: i64, left: float, right: float) -> float:
    """As IEEE 754 has it: an infinity or NaN where Python would raise."""
    if code == _PLUS:
        return left + right
    if code == _MINUS:
        return left - right
    if code == _TIMES:
        return left * right
    if code == _OVER:
        return left / right if right else left * math.copysign(math.inf, right)
    if code == _MODULO:
        return math.fmod(left, right) if right and math.isfinite(left) else math.nan
    try:
        return math.pow(left, right)
    except (ValueError, OverflowError):
        if left < 0 and right % 1:
            return math.nan
        return math.copysign(math.inf, left) if right % 2 == 1 else math.inf

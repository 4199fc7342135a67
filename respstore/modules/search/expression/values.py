"""The values that expressions compute with, and how they convert and compare.

A value is a float, bytes, a list of values, a `JsonMatches`, or None for null. A property that a
row does not have is missing, which is not the same as null.
"""

import math
from typing import Final, final

from mypy_extensions import mypyc_attr

from respstore.base.errors import ReplyError, to_text
from respstore.base.numbers import parse_float

_INT64_END: Final = 2.0**63


@final
class JsonMatches:
    """All that a JSON path found, in dialect 3 and later. It computes as its first match."""

    def __init__(self, first: object, shown: object) -> None:
        self.first = first
        self.shown = shown


@mypyc_attr(acyclic=True)
class Row:
    """The named values that an expression reads as `@name`."""

    def __init__(self, values: dict[bytes, object]) -> None:
        self._values = values

    @property
    def values(self) -> dict[bytes, object]:
        return self._values

    def get(self, name: bytes) -> object:
        """None if the value is missing or null."""
        return self._values.get(name)

    def matched_terms(self) -> list[bytes]:
        """The terms of the query that the row's document has."""
        return []

    def spend_on(self, value: object) -> None:
        """Hears of each value that an expression reads or makes, to end one that takes too long."""


def plain(value: object) -> object:
    return value.first if isinstance(value, JsonMatches) else value


def as_number(value: object) -> float | None:
    if isinstance(value, float):
        return value
    if isinstance(value, bytes):
        return parse_float(value)
    return as_number(value.first) if isinstance(value, JsonMatches) else None


def number_text(number: float) -> bytes:
    if -_INT64_END <= number < _INT64_END and number == math.floor(number):
        return b"%d" % int(number)
    return b"%.12g" % number


def as_text(value: object) -> bytes:
    """A string as it is, a number spelled out, and anything else as the empty string."""
    value = plain(value)
    if isinstance(value, bytes):
        return value
    return number_text(value) if isinstance(value, float) else b""


def is_true(value: object) -> bool:
    return value != 0 if isinstance(value, float) else bool(plain(value))


def compare(left: object, right: object, strict: bool) -> int:
    """Below, at or above zero. Null is the least value, and lists go by their first items.

    A number meets a string as a number. If the string is none, that is an error when `strict`, and
    otherwise the two are compared as text.
    """
    if isinstance(left, float) and isinstance(right, float):
        return int(left > right) - int(left < right)
    left, right = plain(left), plain(right)
    if left is None or right is None:
        return int(left is not None) - int(right is not None)
    if isinstance(left, list) and isinstance(right, list):
        return compare(left[0], right[0], strict) if left and right else len(left) - len(right)
    if isinstance(left, float) or isinstance(right, float):
        left_number, right_number = as_number(left), as_number(right)
        if left_number is not None and right_number is not None:
            return compare(left_number, right_number, strict)
        if strict:
            culprit = as_text(left if left_number is None else right)
            raise ReplyError(f"Error converting string '{to_text(culprit)}' to number")
    left_text, right_text = as_text(left), as_text(right)
    return int(left_text > right_text) - int(left_text < right_text)


def are_equal(left: object, right: object) -> bool:
    left, right = plain(left), plain(right)
    if isinstance(left, float) or isinstance(right, float):
        left_number, right_number = as_number(left), as_number(right)
        if left_number is None or right_number is None:
            return False
    return compare(left, right, False) == 0

"""A parsed expression, as a tree that evaluates itself on a row."""

import math
from collections.abc import Callable
from typing import Final, final

from respstore.base.errors import ReplyError, to_text
from respstore.modules.search.expression.values import Row, are_equal, as_number, compare, is_true

_MISSING: Final = (
    "Could not find the value for a parameter name, consider using EXISTS if applicable"
)


class Node:
    def evaluate(self, row: Row) -> object:
        raise NotImplementedError


@final
class Expression:
    def __init__(self, root: Node, properties: list[bytes], token_count: int) -> None:
        self.root = root
        self.token_count = token_count
        # The names that it reads, without their `@`, in the order in which they first appear.
        self.properties = properties

    def accepts(self, values: dict[bytes, object]) -> bool:
        """Whether it is true of these values. As an index's filter, it is false if it fails."""
        try:
            return is_true(self.root.evaluate(Row(values)))
        except ReplyError:
            return False


@final
class Literal(Node):
    def __init__(self, value: object) -> None:
        self.value = value

    def evaluate(self, row: Row) -> object:
        return self.value


@final
class Property(Node):
    def __init__(self, name: bytes) -> None:
        self.name = name

    def evaluate(self, row: Row) -> object:
        value = row.get(self.name)
        if value is None and self.name not in row.values:
            raise ReplyError(f"{_MISSING} for {to_text(self.name)}")
        row.spend_on(value)
        return value


@final
class Not(Node):
    def __init__(self, operand: Node) -> None:
        self.operand = operand

    def evaluate(self, row: Row) -> object:
        return 0.0 if is_true(self.operand.evaluate(row)) else 1.0


@final
class Logical(Node):
    """A run of `||` or of `&&`. It is kept flat, so that a long run is not a deep tree."""

    def __init__(self, is_or: bool, operands: list[Node]) -> None:
        self.is_or = is_or
        self.operands = operands

    def evaluate(self, row: Row) -> object:
        for operand in self.operands:
            if is_true(operand.evaluate(row)) == self.is_or:
                return 1.0 if self.is_or else 0.0
        return 0.0 if self.is_or else 1.0


@final
class Comparison(Node):
    def __init__(self, operator: bytes, left: Node, right: Node) -> None:
        self.left = left
        self.right = right
        self.is_ordering = operator not in (b"==", b"!=")
        self.if_less = b"<" in operator or operator == b"!="
        self.if_equal = operator in (b"==", b"<=", b">=")
        self.if_greater = b">" in operator or operator == b"!="

    def evaluate(self, row: Row) -> object:
        left, right = self.left.evaluate(row), self.right.evaluate(row)
        order = compare(left, right, True) if self.is_ordering else int(not are_equal(left, right))
        holds = self.if_less if order < 0 else self.if_greater if order else self.if_equal
        return 1.0 if holds else 0.0


@final
class Arithmetic(Node):
    """Operators that apply from left to right, kept flat as `Logical` is."""

    def __init__(self, first: Node) -> None:
        self.first = first
        self.rest: list[tuple[int, Node]] = []

    def evaluate(self, row: Row) -> object:
        result = self.first.evaluate(row)
        for operator, operand in self.rest:
            left, right = as_number(result), as_number(operand.evaluate(row))
            if left is None or right is None:
                raise ReplyError("Could not convert value to a number")
            result = _calculate(operator, left, right)
        return result


@final
class Call(Node):
    def __init__(self, function: Callable[[list[object]], object], arguments: list[Node]) -> None:
        self.function = function
        self.arguments = arguments

    def evaluate(self, row: Row) -> object:
        value = self.function([argument.evaluate(row) for argument in self.arguments])
        row.spend_on(value)
        return value


@final
class Exists(Node):
    def __init__(self, arguments: list[Node]) -> None:
        self.operand = arguments[0]

    def evaluate(self, row: Row) -> object:
        operand = self.operand
        if isinstance(operand, Property):
            return 1.0 if operand.name in row.values else 0.0
        operand.evaluate(row)
        return 1.0


@final
class Case(Node):
    """Only the branch that is chosen is evaluated, so the other may name a missing property."""

    def __init__(self, arguments: list[Node]) -> None:
        self.arguments = arguments

    def evaluate(self, row: Row) -> object:
        return self.arguments[1 if is_true(self.arguments[0].evaluate(row)) else 2].evaluate(row)


@final
class MatchedTerms(Node):
    def __init__(self, arguments: list[Node]) -> None:
        self.arguments = arguments

    def evaluate(self, row: Row) -> object:
        most = as_number(self.arguments[0].evaluate(row)) if self.arguments else None
        count = int(most) if most is not None and 1 <= most <= 100 else 100
        return row.matched_terms()[:count] or None


def _calculate(operator: int, left: float, right: float) -> float:
    """As C does it: where Python would raise, the result is infinite or not a number."""
    if operator == ord("+"):
        return left + right
    if operator == ord("-"):
        return left - right
    if operator == ord("*"):
        return left * right
    if operator == ord("/"):
        return left / right if right != 0 else left * math.copysign(math.inf, right)
    if operator == ord("%"):
        return math.nan if right == 0 or math.isinf(left) else math.fmod(left, right)
    if left < 0 and not math.isinf(left) and not math.isinf(right) and right % 1 != 0:
        return math.nan
    try:
        return math.pow(left, right)
    except (OverflowError, ValueError):
        return math.copysign(math.inf, left) if right % 2 == 1 else math.inf

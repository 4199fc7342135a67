"""Reads an expression.

From the loosest to the tightest, the operators are `||`, `&&`, `!`, the comparisons, `+ -`,
`* / %` and `^`. A sign directly before a digit belongs to the number, so `@n -1` is a mistake.
"""

import re
from typing import Final, final

from respstore.base.errors import ReplyError, to_text
from respstore.modules.search.expression.functions import FUNCTIONS
from respstore.modules.search.expression.nodes import (
    Arithmetic,
    Comparison,
    Expression,
    Literal,
    Logical,
    Node,
    Not,
    Property,
)

LONGEST_EXPRESSION_BYTES: Final = 65536
DEEPEST_NESTING: Final = 100

_ESCAPABLE: Final = rb"[\s!-/:-@\[-`{-~]"
_ESCAPE: Final = re.compile(rb"\\(?=%s)" % _ESCAPABLE)
# Punctuation that means nothing is passed over, as it is by the module.
_TOKEN: Final = re.compile(
    rb"""(?P<number>[-+]?[0-9]+(?:\.[0-9]+)?(?:[eE][-+]?[0-9]+)?|[-+]inf)
    |(?P<property>@(?:[\w\x80-\xff]|\\%s)+)
    |(?P<symbol>[A-Za-z]\w*)
    |(?P<string>"(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*')
    |(?P<operator>[=!<>]=|&&|\|\||[-+*/%%^(),!<>])
    |(?P<stray>["'\x80-\xff])"""
    % _ESCAPABLE,
    re.VERBOSE | re.DOTALL,
)
_OR: Final = 1
_AND: Final = 2
_COMPARISON: Final = 3
_POWER: Final = 6
_STRENGTHS: Final = {
    b"||": _OR,
    b"&&": _AND,
    **dict.fromkeys([b"==", b"!=", b"<", b"<=", b">", b">="], _COMPARISON),
    **dict.fromkeys([b"+", b"-"], 4),
    **dict.fromkeys([b"*", b"/", b"%"], 5),
    b"^": _POWER,
}


def parse_expression(text: bytes) -> Expression:
    if len(text) > LONGEST_EXPRESSION_BYTES:
        raise ReplyError(f"Expression is longer than {LONGEST_EXPRESSION_BYTES} bytes")
    parser = _Parser(text)
    root = parser.expression(_OR, 0)
    if parser.kind != "end":
        raise parser.syntax_error()
    return Expression(root, list(parser.properties), parser.token_count)


@final
class _Parser:
    def __init__(self, text: bytes) -> None:
        self.text = text
        self.properties: dict[bytes, None] = {}
        self.token_count = 0
        self.kind = ""
        self.token = b""
        self.start = 0
        self.end = 0
        # A syntax error quotes the last token that was not an operator.
        self.near = b""
        self.advance()

    def advance(self) -> None:
        match = _TOKEN.search(self.text, self.end)
        if match is None:
            self.kind, self.token = "end", b""
            return
        self.kind, self.token = match.lastgroup or "", match[0]
        self.start, self.end = match.span()
        self.token_count += 1
        if self.kind != "operator":
            self.near = self.token.removeprefix(b"@")

    def take(self, operator: bytes) -> bool:
        found = self.token == operator
        if found:
            self.advance()
        return found

    def syntax_error(self) -> ReplyError:
        return ReplyError(f"Syntax error at offset {self.start} near '{to_text(self.near)}'")

    def expression(self, weakest: int, depth: int) -> Node:
        """An operand, with all the operators after it that are at least as strong as `weakest`."""
        if depth > DEEPEST_NESTING:
            raise ReplyError(f"Expression is nested more than {DEEPEST_NESTING} deep")
        left = self.operand(depth)
        while (strength := _STRENGTHS.get(self.token, 0)) >= weakest:
            operator = self.token
            self.advance()
            right = self.expression(strength if strength == _POWER else strength + 1, depth + 1)
            if strength == _COMPARISON and _STRENGTHS.get(self.token) == _COMPARISON:
                raise self.syntax_error()
            left = _join(left, operator, right)
        return left

    def operand(self, depth: int) -> Node:
        kind, token = self.kind, self.token
        if self.take(b"!"):
            negated = self.expression(_COMPARISON, depth + 1)
            return negated.operand if isinstance(negated, Not) else Not(negated)
        if self.take(b"("):
            inner = self.expression(_OR, depth + 1)
            if not self.take(b")"):
                raise self.syntax_error()
            return inner
        if kind in ("operator", "stray", "end"):
            raise self.syntax_error()
        self.advance()
        if kind == "number" or token == b"inf":
            return Literal(float(token))
        if kind == "string":
            return Literal(_ESCAPE.sub(b"", token[1:-1]))
        if kind == "property":
            self.properties[token[1:]] = None
            return Property(token[1:])
        if self.take(b"("):
            return self.call(to_text(token), depth)
        if token == b"NULL":
            return Literal(None)
        raise ReplyError(f"Unknown symbol '{to_text(token)}'")

    def call(self, name: str, depth: int) -> Node:
        arguments: list[Node] = []
        while not self.take(b")"):
            if arguments and not self.take(b","):
                raise self.syntax_error()
            arguments.append(self.expression(_OR, depth + 1))
        function = FUNCTIONS.get(name.lower())
        if function is None:
            raise ReplyError(f"Unknown function name '{name}'")
        fewest, most = function.fewest, function.most
        if not fewest <= len(arguments) <= most:
            wanted = str(most) if fewest == most else f"between {fewest} and {most}"
            raise ReplyError(
                f"Function '{name}' expects {wanted} arguments, but got {len(arguments)}"
            )
        return function.node(arguments)


def _join(left: Node, operator: bytes, right: Node) -> Node:
    strength = _STRENGTHS[operator]
    if strength == _COMPARISON:
        return Comparison(operator, left, right)
    if strength > _COMPARISON:
        arithmetic = left if isinstance(left, Arithmetic) else Arithmetic(left)
        arithmetic.rest.append((operator[0], right))
        return arithmetic
    if isinstance(left, Logical) and left.is_or == (strength == _OR):
        left.operands.append(right)
        return left
    return Logical(strength == _OR, [left, right])

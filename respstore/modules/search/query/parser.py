"""What the parsers of all dialects share: operators by precedence, fuzzy terms and attributes."""

from typing import Final

from respstore.base.errors import ReplyError, to_text
from respstore.base.numbers import parse_float, parse_int
from respstore.modules.search.indexing.schema import Definition
from respstore.modules.search.query.lexer import (
    END,
    NUMBER,
    PARAMETER,
    TERM,
    Token,
    unescape,
)
from respstore.modules.search.query.limits import MOST_DEPTH
from respstore.modules.search.query.nodes import Fuzzy, Node, Vector
from respstore.modules.search.text.words import lower

_BOOLEANS: Final = {b"true": True, b"1": True, b"false": False, b"0": False}
_VECTOR_TUNING: Final = (b"ef_runtime", b"epsilon", b"hybrid_policy", b"batch_size")
_MOST_EDITS: Final = 3


def normalize(text: bytes) -> bytes:
    return lower(unescape(text))


class Parser:
    """Where a method returns None for a node, that part of the query had only stop words."""

    def __init__(
        self, tokens: list[Token], definition: Definition, stop_words: frozenset[bytes]
    ) -> None:
        self.tokens = tokens
        self.definition = definition
        self.stop_words = stop_words
        self.position = 0
        # The next token to be read.
        self.token = tokens[0]
        self._depth = 0

    def parse(self) -> Node | None:
        raise NotImplementedError

    def take(self) -> Token:
        token = self.token
        if token.kind != END:
            self.position += 1
            self.token = self.tokens[self.position]
        return token

    def accept(self, kind: str) -> bool:
        if self.token.kind != kind:
            return False
        self.take()
        return True

    def expect(self, kind: str) -> Token:
        if self.token.kind != kind:
            raise self.token.error()
        return self.take()

    def kind_ahead(self, distance: int) -> str:
        return self.tokens[min(self.position + distance, len(self.tokens) - 1)].kind

    def descend(self) -> None:
        self._depth += 1
        if self._depth > MOST_DEPTH:
            raise ReplyError(f"Parser stack overflow. A query may be nested {MOST_DEPTH} deep")

    def ascend(self) -> None:
        self._depth -= 1

    def at_term(self) -> bool:
        return self.token.kind == TERM or self.token.kind == NUMBER

    def term(self) -> Token:
        if not self.at_term():
            raise self.token.error()
        return self.take()

    def value(self) -> bytes:
        """Read a term or, where the dialect has them, a parameter."""
        return self.term().text

    def fuzzy_text(self) -> bytes:
        return self.value()

    def fuzzy(self) -> Node:
        edits = 0
        while edits < _MOST_EDITS and self.accept("%"):
            edits += 1
        node = Fuzzy(normalize(self.fuzzy_text()), edits)
        for _ in range(edits):
            self.expect("%")
        return node

    def number(self) -> float:
        sign = 1.0
        while self.accept("-"):
            sign = -sign
        return sign * float(self.expect(NUMBER).text)

    def attributes(self, node: Node | None) -> None:
        """Read `{$name: value; ...}`, which follows an arrow."""
        self.expect("{")
        pairs: list[tuple[bytes, bytes]] = []
        while not self.accept("}"):
            if self.accept(";"):
                continue
            name = self.expect(PARAMETER).text
            self.expect(":")
            pairs.append((name, self.value()))
            if self.token.kind != "}":
                self.expect(";")
        if node is not None:
            for name, value in pairs:
                if not value or not _set_attribute(node, name, value):
                    raise ReplyError(f"Invalid value ({to_text(value)}) for `{to_text(name)}`")


def _set_attribute(node: Node, name: bytes, value: bytes) -> bool:
    """Returns whether the value is one that the attribute can have."""
    attribute = name.lower()
    if attribute == b"weight":
        weight = parse_float(value)
        node.weight = -1.0 if weight is None else weight
        return node.weight >= 0
    if attribute == b"slop":
        slop = parse_int(value)
        node.slop = -2 if slop is None else slop
        return node.slop >= -1
    if attribute == b"inorder":
        node.in_order = _BOOLEANS.get(value.lower())
        return node.in_order is not None
    if attribute == b"phonetic":
        node.phonetic = _BOOLEANS.get(value.lower())
        return node.phonetic is not None
    if isinstance(node, Vector) and attribute == b"yield_distance_as":
        node.yielded_as = value
    elif isinstance(node, Vector) and attribute == b"shard_k_ratio":
        # It only says how Redis shares a KNN out among the shards of a cluster.
        return 0 < (parse_float(value) or 0.0) <= 1
    elif isinstance(node, Vector) and attribute in _VECTOR_TUNING:
        node.tuning.append((name, value))
    else:
        raise ReplyError(f"Invalid attribute {to_text(name)}")
    return True

"""The grammar of dialect 1, in which `|` binds more tightly than the space between two clauses."""

from typing import Final, final

from respstore.modules.search.query.lexer import (
    AFFIX,
    ARROW,
    END,
    FIELD,
    NUMBER,
    STOP_WORD,
    TERM,
    unescape,
)
from respstore.modules.search.query.nodes import (
    Affix,
    AllOf,
    AnyOf,
    Bound,
    Circle,
    Everything,
    Node,
    Not,
    Optional,
    Range,
    Tags,
    Word,
    can_grow,
    mask_of,
)
from respstore.modules.search.query.parser import Parser, normalize
from respstore.modules.search.text.words import lower

# An operator's operand runs on for as long as the next token ranks above the operator. So the
# minus of `-a b` covers both words, and that of `-a "b"` only the first.
_OPTIONAL: Final = 1
_NOT: Final = 3
_FIELD: Final = 5
_AND: Final = 6
_OR: Final = 7
_RANKS: Final = {
    "~": _OPTIONAL,
    '"': 2,
    "-": _NOT,
    **dict.fromkeys([NUMBER, STOP_WORD, TERM, AFFIX, "%", "("], 4),
    FIELD: _FIELD,
    "|": _OR,
    ARROW: 8,
}


@final
class Dialect1Parser(Parser):
    def parse(self) -> Node | None:
        for token in self.tokens:
            if token.kind == TERM and lower(token.text) in self.stop_words:
                token.kind = STOP_WORD
        if self.token.kind == END:
            return None
        root = Everything() if self.accept("*") else self._expression(0)
        self.expect(END)
        return root

    def _expression(self, rank: int) -> Node | None:
        self.descend()
        node = self._operand()
        while _RANKS.get(self.token.kind, 0) > rank:
            if self.accept(ARROW):
                self.attributes(node)
            elif self.accept("|"):
                node = _join(node, self._expression(_OR), True)
            else:
                node = _join(node, self._expression(_AND), False)
        self.ascend()
        return node

    def _operand(self) -> Node | None:
        kind = self.token.kind
        if kind == FIELD:
            return self._field_clause()
        if kind == "%":
            return self.fuzzy()
        if kind == AFFIX:
            return self._affix()
        if self.accept(STOP_WORD):
            return None
        if self.accept("("):
            node = self._expression(0)
            self.expect(")")
            return node
        if self.accept("-"):
            node = self._expression(_NOT)
            return None if node is None else Not().holding(node)
        if self.accept("~"):
            node = self._expression(_OPTIONAL)
            return None if node is None else Optional().holding(node)
        if self.accept('"'):
            node = self._words(True)
            self.expect('"')
            node.verbatim = True
            if isinstance(node, AllOf):
                node.is_exact = True
            return node
        return self._words(False)

    def _words(self, is_enclosed: bool) -> Node:
        """One word or several. Only in quotes or braces may stop words and numbers follow two."""
        first = Word(normalize(self.term().text))
        if not self.at_term():
            return first
        words = AllOf().holding(first, Word(normalize(self.take().text)))
        while True:
            if self.token.kind == TERM or (is_enclosed and self.token.kind == NUMBER):
                words.children.append(Word(normalize(self.take().text)))
            elif not (is_enclosed and self.accept(STOP_WORD)):
                return words

    def _affix(self) -> Node:
        token = self.take()
        return Affix(unescape(token.text), token.any_start, token.any_end)

    def fuzzy_text(self) -> bytes:
        return self.take().text if self.token.kind == STOP_WORD else self.value()

    def _field_clause(self) -> Node | None:
        names = [unescape(self.take().text)]
        while self.accept("|"):
            names.append(self.term().text)
        self.expect(":")
        if len(names) == 1 and self.accept("{"):
            return self._tags(names[0])
        if len(names) == 1 and self.accept("["):
            return self._range_or_circle(names[0])
        node = self._expression(_FIELD)
        if node is not None:
            node.restrict(mask_of(self.definition, names))
        return node

    def _tags(self, name: bytes) -> Node | None:
        """The closing brace may be left out or repeated, and a `|` after it adds a tag."""
        tags = [self._tag()]
        while True:
            if self.accept("|"):
                tags.append(self._tag())
            elif not self.accept("}"):
                break
        field = self.definition.field(name)
        return None if field is None else Tags(field).holding(*tags)

    def _tag(self) -> Node:
        if self.token.kind == AFFIX:
            return self._affix()
        if self.token.kind == STOP_WORD:
            return Word(self.take().text)
        if self.kind_ahead(1) in (TERM, NUMBER):
            return self._words(True)
        return Word(self.term().text)

    def _range_or_circle(self, name: bytes) -> Node | None:
        field = self.definition.field(name)
        first, second = self._bound(), self._bound()
        if self.accept("]"):
            return None if field is None else Range(field, first, second)
        radius = self._bound().value
        unit = self.expect(TERM).text
        self.expect("]")
        return None if field is None else Circle(field, first.value, second.value, radius, unit)

    def _bound(self) -> Bound:
        sign = 1.0
        is_included = True
        while self.token.kind in ("(", "-"):
            if self.take().kind == "-":
                sign = -sign
            else:
                is_included = False
        return Bound(sign * self.number(), is_included)


def _join(left: Node | None, right: Node | None, is_union: bool) -> Node | None:
    if left is None or right is None:
        return right if left is None else left
    if not can_grow(left, is_union):
        left = (AnyOf() if is_union else AllOf()).holding(left)
    return left.holding(right)

"""The grammar of dialects 2 to 4, which have parameters and vectors and check fields' kinds."""

import math
import re
from typing import Final, final

from respstore.base.errors import ReplyError, to_text
from respstore.base.numbers import parse_float, parse_int
from respstore.modules.search.indexing import schema
from respstore.modules.search.indexing.schema import Definition, Field
from respstore.modules.search.query.lexer import (
    AFFIX,
    ARROW,
    COMPARISON,
    END,
    FIELD,
    NUMBER,
    PARAMETER,
    QUOTED,
    TERM,
    WILDCARD,
    Token,
    unescape,
)
from respstore.modules.search.query.limits import check_size
from respstore.modules.search.query.nodes import (
    Affix,
    AllOf,
    AnyOf,
    Bound,
    Circle,
    Everything,
    Missing,
    Node,
    Not,
    Optional,
    Range,
    Shape,
    Tags,
    Vector,
    Wildcard,
    Word,
    can_grow,
)
from respstore.modules.search.query.parser import Parser, normalize
from respstore.modules.search.text.words import SEPARATORS, lower

# An operator's operand runs on for as long as the next token ranks above the operator. So the
# minus of `-a b` covers the first word, and that of `-a b*` covers both.
_OR: Final = 1
_SIGN: Final = 3
_AND: Final = 4
_FIELD: Final = 6
_RANKS: Final = {
    "|": _OR,
    **dict.fromkeys([FIELD, QUOTED, TERM, '"', "("], 2),
    "-": _SIGN,
    "~": _SIGN,
    ARROW: 5,
    **dict.fromkeys([NUMBER, AFFIX, "%", PARAMETER, WILDCARD], 7),
}
SHAPE_RELATIONS: Final = (b"CONTAINS", b"WITHIN", b"DISJOINT", b"INTERSECTS")
# In quotes a dollar sign is part of a word.
_QUOTED_WORD: Final = re.compile(
    rb"(?:[^\\%s]|\\.?)++" % re.escape(SEPARATORS.replace(b"$", b"")), re.DOTALL
)


@final
class Dialect2Parser(Parser):
    def __init__(
        self,
        tokens: list[Token],
        definition: Definition,
        stop_words: frozenset[bytes],
        parameters: dict[bytes, bytes],
    ) -> None:
        super().__init__(tokens, definition, stop_words)
        self._parameters = parameters
        self._parameter_bytes = 0
        # A fault in a parameter is reported only if the whole query is well formed.
        self._parameter_fault = ""
        # How many clauses have been read that name a field, and so cannot follow `@field:`.
        self._field_clauses = 0

    def parse(self) -> Node | None:
        if self.token.kind == END:
            return None
        root = Everything() if self._accept_star() else self._expression(0, False, is_root=True)
        if self.accept(ARROW):
            nearest = self._nearest()
            if root is not None and not isinstance(root, Everything):
                nearest.children.append(root)
            if self.accept(ARROW):
                self.attributes(nearest)
            root = nearest
        self.expect(END)
        if self._parameter_fault:
            raise ReplyError(self._parameter_fault)
        return root

    def _accept_star(self) -> bool:
        depth = 0
        while self.kind_ahead(depth) == "(":
            depth += 1
        if self.kind_ahead(depth) != "*":
            return False
        for _ in range(depth + 1):
            self.take()
        for _ in range(depth):
            self.expect(")")
        return True

    def _expression(
        self, rank: int, text_only: bool, is_root: bool = False, ends_at_field: bool = False
    ) -> Node | None:
        self.descend()
        field_clauses = self._field_clauses
        node = self._operand(text_only)
        in_text_union = False
        while _RANKS.get(self.token.kind, 0) > rank:
            kind = self.token.kind
            is_text = field_clauses == self._field_clauses
            if kind == FIELD and (text_only or (ends_at_field and is_text)):
                break
            if kind == ARROW:
                if is_root and self.kind_ahead(1) == "[":
                    break
                self.take()
                self.attributes(node)
            elif self.accept("|"):
                # In Redis the range of `a | b | c @n:[1 2]` filters all three words.
                other = self._expression(_OR, text_only, ends_at_field=in_text_union)
                node = _join(node, other, True)
            else:
                node = _join(node, self._expression(_AND, text_only), False)
            in_text_union = kind == "|" and field_clauses == self._field_clauses
        self.ascend()
        return node

    def _operand(self, text_only: bool) -> Node | None:
        token = self.token
        kind = token.kind
        if not text_only and (kind == FIELD or self._is_keyword(b"ismissing")):
            self._field_clauses += 1
            return self._field_clause() if kind == FIELD else self._missing()
        if kind == AFFIX or kind == WILDCARD:
            return self._pattern()
        if kind == "%":
            return self.fuzzy()
        if self.accept(QUOTED):
            phrase = AllOf(is_exact=True)
            phrase.verbatim = True
            return phrase.holding(*[Word(normalize(w)) for w in _QUOTED_WORD.findall(token.text)])
        if self.accept('"'):
            self.accept(PARAMETER)
            raise self.token.error()
        if self.accept("("):
            node = self._expression(0, text_only)
            self.expect(")")
            return node
        if self.accept("-") or self.accept("~"):
            node = self._expression(_SIGN, text_only)
            return None if node is None else (Not() if kind == "-" else Optional()).holding(node)
        word = self._word()
        return None if kind == TERM and lower(token.text) in self.stop_words else word

    def _is_keyword(self, name: bytes) -> bool:
        return self.token.kind == TERM and self.token.text.lower() == name

    def at_term(self) -> bool:
        return self.token.kind in (TERM, NUMBER, QUOTED)

    def _at_value(self) -> bool:
        return self.at_term() or self.token.kind == PARAMETER

    def value(self) -> bytes:
        return self._resolved(self.take() if self.token.kind == PARAMETER else self.term())

    def _resolved(self, token: Token) -> bytes:
        if token.kind != PARAMETER and not token.is_parameter:
            return token.text
        value = self._parameters.get(token.text)
        if value is None:
            self._note_fault(f"No such parameter `{to_text(token.text)}`")
            return b"0"
        self._parameter_bytes += len(value)
        check_size(self._parameter_bytes)
        return value

    def _note_fault(self, message: str) -> None:
        self._parameter_fault = self._parameter_fault or message

    def _note_bad_number(self, token: Token, value: bytes) -> None:
        self._note_fault(
            f"Invalid numeric value ({to_text(value)}) for parameter `{to_text(token.text)}`"
        )

    def _word(self) -> Word:
        kind = self.token.kind
        word = Word(normalize(self.value()))
        word.verbatim = kind == NUMBER or (kind == PARAMETER and parse_float(word.text) is not None)
        return word

    def _pattern(self, in_tags: bool = False) -> Node:
        token = self.take()
        text = self._resolved(token)
        if token.kind == WILDCARD:
            return Wildcard(text)
        if token.is_parameter and not in_tags:
            text = lower(text)
        return Affix(unescape(text), token.any_start, token.any_end)

    def _field(self, token: Token) -> Field:
        token.text = unescape(token.text)
        field = self.definition.field(token.text)
        if field is None:
            raise token.error("Unknown field")
        return field

    def _field_of_kind(self, token: Token, kind: str) -> Field:
        field = self._field(token)
        if field.kind != kind:
            raise token.error(f"Expected a {kind} field")
        return field

    def _missing(self) -> Node:
        self.take()
        self.expect("(")
        name = self.expect(FIELD)
        field = self._field(name)
        self.expect(")")
        if not field.indexes_missing:
            raise name.error("'ismissing' requires defining the field with 'INDEXMISSING'")
        return Missing(field)

    def _field_clause(self) -> Node | None:
        name = self.take()
        mask = self._field(name).mask
        if self.token.kind == COMPARISON:
            return self._comparison(name)
        is_list = self.token.kind == "|"
        while self.accept("|"):
            other = self.term()
            self._field_of_kind(name, schema.TEXT)
            mask |= self._field_of_kind(other, schema.TEXT).mask
        self.expect(":")
        if not is_list and self.accept("{"):
            return self._tags(name)
        if not is_list and self.accept("["):
            return self._named_condition(name) if self._at_name() else self._range_or_circle(name)
        node = self._expression(_FIELD, True)
        self._field_of_kind(name, schema.TEXT)
        if node is not None:
            node.restrict(mask)
        return node

    def _at_name(self) -> bool:
        return self.token.kind == TERM or self.token.kind == QUOTED

    def _tags(self, name: Token) -> Node:
        tags = [self._tag()]
        while self.accept("|"):
            tags.append(self._tag())
        self.expect("}")
        node = Tags(self._field_of_kind(name, schema.TAG))
        node.children = tags
        return node

    def _tag(self) -> Node:
        if self.token.kind == AFFIX or self.token.kind == WILDCARD:
            return self._pattern(in_tags=True)
        first = self.value()
        if not self._at_value():
            return Word(first)
        words = AllOf().holding(Word(normalize(first)))
        while self._at_value():
            words.children.append(self._word())
        return words

    def _comparison(self, name: Token) -> Node:
        operator = self.take().text
        bound = Bound(self._number_or_parameter(), operator.endswith(b"="))
        field = self._field_of_kind(name, schema.NUMERIC)
        low = Bound(-math.inf) if operator.startswith(b"<") else bound
        high = Bound(math.inf) if operator.startswith(b">") else bound
        node = Range(field, low, high)
        return Not().holding(node) if operator == b"!=" else node

    def _number_or_parameter(self, bound: Bound | None = None, side: str = "") -> float:
        """A parameter that is one `side` of a range may begin with `(` to exclude its `bound`."""
        is_negated = self.token.kind == "-" and self.kind_ahead(1) == PARAMETER
        if is_negated:
            self.take()
        if self.token.kind != PARAMETER:
            return self.number()
        token = self.take()
        text = self._resolved(token)
        if bound is not None and text.startswith(b"("):
            bound.is_included = False
            text = text[1:]
        value = parse_float(text)
        if value is None:
            if side:
                self._note_fault(f"Bad {side} range: {to_text(text)}")
            self._note_bad_number(token, text)
            return 0.0
        return -value if is_negated else value

    def _bound(self, side: str) -> Bound:
        bound = Bound(0.0, not self.accept("("))
        after = 2 if self.token.kind == "-" else 1
        # Redis words the error one way for a range's ends, and another for any other number.
        is_range = self.kind_ahead(after) == "]" if side == "upper" else self._is_range_ahead()
        bound.value = self._number_or_parameter(bound, side if is_range else "")
        return bound

    def _is_range_ahead(self) -> bool:
        numbers = distance = 0
        while numbers < 3 and self.kind_ahead(distance) not in ("]", END):
            numbers += int(self.kind_ahead(distance) in (NUMBER, PARAMETER))
            distance += 1
        return numbers == 2

    def _range_or_circle(self, name: Token) -> Node:
        low = self._bound("lower")
        high = low if low.is_included and self.token.kind == "]" else self._bound("upper")
        if self.token.kind == "]" or not (low.is_included and high.is_included):
            self.expect("]")
            return Range(self._field_of_kind(name, schema.NUMERIC), low, high)
        radius = self._number_or_parameter()
        unit = self.value()
        self.expect("]")
        return Circle(self._field_of_kind(name, schema.GEO), low.value, high.value, radius, unit)

    def _named_condition(self, name: Token) -> Node:
        """`[WITHIN $shape]` and its like, or `[VECTOR_RANGE radius $vector]`."""
        keyword = self.take()
        if self.token.kind == PARAMETER and self.kind_ahead(1) == "]":
            shape = self.take()
            self.take()
            relation = keyword.text.upper()
            if relation not in SHAPE_RELATIONS:
                raise ReplyError(
                    f"Syntax error: Expecting a geoshape predicate at offset {shape.offset}"
                )
            field = self._field_of_kind(name, schema.GEOSHAPE)
            return Shape(field, relation, self._resolved(shape))
        radius = self._number_or_parameter()
        vector = self.expect(PARAMETER)
        if keyword.text.upper() != b"VECTOR_RANGE":
            raise keyword.error("Syntax error: expecting vector similarity range command")
        self.expect("]")
        node = Vector(self._field_of_kind(name, schema.VECTOR), vector.text, self._resolved(vector))
        node.radius = radius
        return node

    def _nearest(self) -> Vector:
        """`[KNN count @field $vector name value ... AS alias]`."""
        self.expect("[")
        if not self._at_name():
            raise self.token.error()
        keyword = self.take()
        count = self.token
        if count.kind != PARAMETER and not (count.kind == NUMBER and count.text.isdigit()):
            raise count.error()
        self.take()
        name = self.expect(FIELD)
        self._field(name)
        vector = self.expect(PARAMETER)
        field = self._field_of_kind(name, schema.VECTOR)
        if keyword.text.upper() != b"KNN":
            raise keyword.error("Syntax error: Expecting Vector Similarity command")
        node = Vector(field, vector.text, self._resolved(vector))
        node.count = self._count(count)
        while self._at_name() and not self._is_keyword(b"as"):
            node.tuning.append((self.take().text, self.value()))
        if self._is_keyword(b"as"):
            self.take()
            node.alias = self.value()
        self.expect("]")
        return node

    def _count(self, token: Token) -> int:
        if token.kind == NUMBER:
            return int(min(float(token.text), 2.0**63))
        text = self._resolved(token)
        count = parse_int(text)
        if count is None or count < 0:
            self._note_bad_number(token, text)
            return 0
        return count


def _join(left: Node | None, right: Node | None, is_union: bool) -> Node | None:
    """As in Redis, `a (b c)` is `b c a`, which shows in scores and with INORDER."""
    if left is None or right is None:
        return right if left is None else left
    if can_grow(left, is_union):
        return left.holding(right)
    if can_grow(right, is_union):
        return right.holding(left)
    return (AnyOf() if is_union else AllOf()).holding(left, right)

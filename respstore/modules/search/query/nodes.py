"""A parsed query: a tree of nodes, which says what is asked and knows nothing of documents."""

from typing import Final, final

from respstore.modules.search.indexing.schema import Definition, Field

# The mask of a node that no `@field:` restricts.
ALL_FIELDS: Final = -1
ANY_SLOP: Final = -1


class Node:
    def __init__(self) -> None:
        self.children: list[Node] = []
        # The `Field.mask` of each TEXT field in which its terms may be.
        self.mask = ALL_FIELDS
        # Whether its words stand for themselves alone, without stems, synonyms or sounds.
        self.verbatim = False
        # The attributes that `=>{...}` sets. None leaves the choice to the query or the field.
        self.weight = 1.0
        self.slop = ANY_SLOP
        self.in_order: bool | None = None
        self.phonetic: bool | None = None

    def restrict(self, mask: int) -> None:
        self.mask &= mask
        for child in self.children:
            child.restrict(mask)

    def holding(self, *children: "Node") -> "Node":
        self.children.extend(children)
        return self


@final
class Nothing(Node):
    """A query that is empty, or has only stop words."""


@final
class Everything(Node):
    """`*`."""


@final
class AllOf(Node):
    def __init__(self, is_exact: bool = False) -> None:
        super().__init__()
        # A quoted phrase, whose words are next to each other and in order.
        self.is_exact = is_exact


@final
class AnyOf(Node):
    """`a | b`, or a word and its expansions."""


@final
class Not(Node):
    """`-a`."""


@final
class Optional(Node):
    """`~a`, which adds to the score and excludes nothing."""


@final
class Word(Node):
    def __init__(self, text: bytes, is_expansion: bool = False) -> None:
        super().__init__()
        self.text = text
        self.is_expansion = is_expansion


@final
class Affix(Node):
    """`text*`, `*text` or `*text*`."""

    def __init__(self, text: bytes, any_start: bool, any_end: bool) -> None:
        super().__init__()
        self.text = text
        self.any_start = any_start
        self.any_end = any_end

    def name(self) -> str:
        if self.any_start:
            return "INFIX" if self.any_end else "SUFFIX"
        return "PREFIX"


@final
class Wildcard(Node):
    """`w'a?b*'`."""

    def __init__(self, pattern: bytes) -> None:
        super().__init__()
        self.pattern = pattern


@final
class Fuzzy(Node):
    def __init__(self, text: bytes, edits: int) -> None:
        super().__init__()
        self.text = text
        self.edits = edits


@final
class Keys(Node):
    """INKEYS, as the ids of those documents."""

    def __init__(self, ids: list[int]) -> None:
        super().__init__()
        self.ids = ids


class FieldNode(Node):
    """A condition on one field. In dialect 1 the field may be of the wrong kind."""

    def __init__(self, field: Field) -> None:
        super().__init__()
        self.field = field


@final
class Tags(FieldNode):
    """Its children are the alternatives. An `AllOf` among them is one tag with spaces."""


@final
class Missing(FieldNode):
    """`ismissing(@field)`."""


@final
class Bound:
    def __init__(self, value: float, is_included: bool = True) -> None:
        self.value = value
        self.is_included = is_included


@final
class Range(FieldNode):
    def __init__(self, field: Field, low: Bound, high: Bound) -> None:
        super().__init__(field)
        self.low = low
        self.high = high


@final
class Circle(FieldNode):
    def __init__(
        self, field: Field, longitude: float, latitude: float, radius: float, unit: bytes
    ) -> None:
        super().__init__(field)
        self.longitude = longitude
        self.latitude = latitude
        self.radius = radius
        self.unit = unit.lower()


@final
class Shape(FieldNode):
    def __init__(self, field: Field, relation: bytes, text: bytes) -> None:
        super().__init__(field)
        self.relation = relation
        # In the format called well-known text.
        self.text = text


@final
class Vector(FieldNode):
    """A KNN, whose child if it has one is its filter, or a VECTOR_RANGE."""

    def __init__(self, field: Field, parameter: bytes, blob: bytes) -> None:
        super().__init__(field)
        self.parameter = parameter
        self.blob = blob
        # A KNN has a count, and a range has none.
        self.count: int | None = None
        self.radius = 0.0
        # The name under which its distances are returned, from AS and from $YIELD_DISTANCE_AS.
        self.alias: bytes | None = None
        self.yielded_as: bytes | None = None
        # Names and values, such as EF_RUNTIME.
        self.tuning: list[tuple[bytes, bytes]] = []

    def default_name(self) -> bytes | None:
        return None if self.count is None else b"__%s_score" % self.field.name

    def distance_name(self) -> bytes | None:
        return self.yielded_as or self.alias or self.default_name()


def can_grow(node: Node, is_union: bool) -> bool:
    """Whether a further operand of `|`, or of a space, becomes one more child of this node."""
    if node.mask != ALL_FIELDS:
        return False
    return isinstance(node, AnyOf) if is_union else isinstance(node, AllOf) and not node.is_exact


def mask_of(definition: Definition, names: list[bytes]) -> int:
    """The bits of those names that are TEXT fields."""
    mask = 0
    for name in names:
        field = definition.field(name)
        if field is not None:
            mask |= field.mask
    return mask

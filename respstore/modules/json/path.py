"""A parsed path: the steps that lead from a node to the nodes that the path matches."""

from typing import Final, final

# The kinds of step.
NAMES: Final = 0
INDEXES: Final = 1
SLICE: Final = 2
CHILDREN: Final = 3
# The node itself and every container inside it. Another step always follows.
DESCENT: Final = 4
FILTER: Final = 5


@final
class Step:
    """Only the attribute that goes with its kind is used."""

    def __init__(self, kind: int) -> None:
        self.kind = kind
        self.names: list[str] = []
        self.indexes: list[int] = []
        self.span = slice(None)
        self.condition: Condition | None = None


@final
class Term:
    """One side of a comparison: a constant if `steps` is None, or else a path from `@` or `$`."""

    def __init__(self, constant: object, steps: list[Step] | None, is_from_root: bool) -> None:
        self.constants = [constant]
        self.steps = steps
        self.is_from_root = is_from_root


@final
class Condition:
    """`&&` or `||` over `parts`, a comparison of two `terms`, or "" for whether one term exists."""

    def __init__(self, operator: str, terms: list[Term], parts: "list[Condition]") -> None:
        self.operator = operator
        self.terms = terms
        self.parts = parts


@final
class Path:
    """A legacy path is one that does not start with `$`. Commands answer it with one value."""

    def __init__(self, steps: list[Step], is_legacy: bool) -> None:
        self.steps = steps
        self.is_legacy = is_legacy
        self.is_root = not steps
        # Whether each step is one name or one index, so that it matches at most one node.
        self.is_static = all([len(step.names) + len(step.indexes) == 1 for step in steps])

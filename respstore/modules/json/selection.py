"""Finds the nodes that a path matches, within a budget of work.

The budget counts steps, not time, and depends only on the document. So a write that was within it
once is within it again on a replica and when the log is replayed.
"""

from collections.abc import Callable
from typing import Any, Final, final

from mypy_extensions import i64, mypyc_attr

from respstore.base.errors import ReplyError
from respstore.modules.json.path import (
    DESCENT,
    INDEXES,
    NAMES,
    SLICE,
    Condition,
    Path,
    Step,
    Term,
)
from respstore.modules.json.patterns import passes_to_search, searcher, steps_to_compile
from respstore.modules.json.tree import Size, are_same, is_number, size_of

BASE_STEPS: Final = 500_000
STEPS_PER_NODE: Final = 12
# Comparing or searching this many characters counts as one step.
_CHARACTERS_PER_STEP: Final = 16


@final
@mypyc_attr(acyclic=True)
class Match:
    """A node and its place: `key` is its name or index in `parent`, which the root has not."""

    def __init__(self, node: object, parent: "Match | None", key: object) -> None:
        self.node = node
        self.parent = parent
        self.key = key
        # How many containers enclose it.
        self.depth: i64 = 0 if parent is None else parent.depth + 1

    def route(self) -> list[object]:
        """The names and indexes that lead to it from the root."""
        return [] if self.parent is None else [*self.parent.route(), self.key]

    def is_inside(self, containers: set[int]) -> bool:
        """Whether it lies within one of the containers with these identities."""
        parent = self.parent
        return parent is not None and (
            id(parent.node) in containers or parent.is_inside(containers)
        )


def select(root: object, size: Size, path: Path) -> list[Match]:
    if not path.is_static:
        return Search(root, size).matches(path)
    found = [Match(root, None, None)]
    for step in path.steps:
        match = found.pop()
        _add_listed(match, step, found)
        if not found:
            break
    return found


def _add_listed(match: Match, step: Step, found: list[Match]) -> None:
    node = match.node
    if isinstance(node, dict):
        for name in step.names:
            if name in node:
                found.append(Match(node[name], match, name))
    elif isinstance(node, list):
        for index in step.indexes:
            # In RedisJSON an index before the start means the first element.
            position = max(index + len(node), 0) if index < 0 else index
            if position < len(node):
                found.append(Match(node[position], match, position))


@final
class Search:
    """One budget, which all the paths that are followed with it share."""

    def __init__(self, root: object, size: Size) -> None:
        self._root = root
        self._steps_left: i64 = (
            BASE_STEPS + STEPS_PER_NODE * size.nodes + size.payload // _CHARACTERS_PER_STEP * 4
        )
        # A term that starts at the root has the same value for every candidate.
        self._from_root: dict[Term, list[object]] = {}
        self._searchers: dict[str, Callable[[str], bool]] = {}
        self._passes: dict[str, int] = {}

    def matches(self, path: Path) -> list[Match]:
        found = self._follow(Match(self._root, None, None), path.steps)
        for match in found:
            # A command may have to measure or copy a string each time that it is matched.
            if isinstance(match.node, str):
                self._spend(len(match.node) // _CHARACTERS_PER_STEP)
        return found

    def _follow(self, start: Match, steps: list[Step]) -> list[Match]:
        matches = [start]
        for step in steps:
            found: list[Match] = []
            for match in matches:
                self._take_step(match, step, found)
            matches = found
            if not matches:
                break
        return matches

    def _spend(self, steps: i64) -> None:
        self._steps_left -= steps
        if self._steps_left < 0:
            raise ReplyError("ERR the JSON path takes too many steps for this document")

    def _take_step(self, match: Match, step: Step, found: list[Match]) -> None:
        self._spend(1 + len(step.names) + len(step.indexes))
        node = match.node
        if step.kind in (NAMES, INDEXES):
            _add_listed(match, step, found)
        elif step.kind == DESCENT:
            self._descend(match, found)
        elif isinstance(node, list):
            indexes = range(len(node))[step.span]
            self._spend(len(indexes))
            for index in indexes:
                self._offer(Match(node[index], match, index), step, found)
        elif isinstance(node, dict) and step.kind != SLICE:
            self._spend(len(node))
            for name, member in node.items():
                self._offer(Match(member, match, name), step, found)

    def _offer(self, child: Match, step: Step, found: list[Match]) -> None:
        if step.condition is None or self._holds(step.condition, child):
            found.append(child)

    def _descend(self, match: Match, found: list[Match]) -> None:
        found.append(match)
        node = match.node
        if isinstance(node, list):
            self._spend(len(node))
            for index, element in enumerate(node):
                if isinstance(element, (dict, list)):
                    self._descend(Match(element, match, index), found)
        elif isinstance(node, dict):
            self._spend(len(node))
            for name, member in node.items():
                if isinstance(member, (dict, list)):
                    self._descend(Match(member, match, name), found)

    def _holds(self, condition: Condition, candidate: Match) -> bool:
        self._spend(1)
        operator = condition.operator
        if condition.parts:
            deciding = operator == "||"
            for part in condition.parts:
                if self._holds(part, candidate) == deciding:
                    return deciding
            return not deciding
        lefts = self._nodes_of(condition.terms[0], candidate)
        if not operator:
            return len(lefts) > 0
        if operator == "=~" and condition.terms[0].steps is None:
            # RedisJSON searches only strings of the document.
            return False
        rights = self._nodes_of(condition.terms[1], candidate)
        is_negated = operator == "!="
        for left in lefts if len(rights) > 0 else []:
            for right in rights:
                if self._compare("==" if is_negated else operator, left, right):
                    return not is_negated
        return is_negated

    def _nodes_of(self, term: Term, candidate: Match) -> list[object]:
        if term.steps is None:
            return term.constants
        if not term.is_from_root:
            return [match.node for match in self._follow(candidate, term.steps)]
        if term not in self._from_root:
            matches = self._follow(Match(self._root, None, None), term.steps)
            self._from_root[term] = [match.node for match in matches]
        return self._from_root[term]

    def _compare(self, operator: str, left: Any, right: Any) -> bool:
        self._spend(1)
        if type(left) is not type(right) and not (is_number(left) and is_number(right)):
            return False
        if operator == "=~":
            return isinstance(left, str) and self._has_pattern(left, right)
        if isinstance(left, (dict, list)):
            if operator != "==" or len(left) != len(right):
                return False
            size = size_of(left)
            self._spend(size.nodes + size.payload // _CHARACTERS_PER_STEP)
            return are_same(left, right)
        if isinstance(left, str):
            self._spend(min(len(left), len(right)) // _CHARACTERS_PER_STEP)
        if left == right:
            return "=" in operator
        return operator != "==" and bool(left < right) == operator.startswith("<")

    def _has_pattern(self, text: str, pattern: str) -> bool:
        if pattern not in self._searchers:
            self._spend(steps_to_compile(pattern))
            self._passes[pattern] = passes_to_search(pattern)
            self._searchers[pattern] = searcher(pattern)
        self._spend(len(text) // _CHARACTERS_PER_STEP * self._passes[pattern])
        return self._searchers[pattern](text)

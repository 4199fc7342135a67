"""Tells whether a regular expression occurs in a string, in time proportional to the string.

Python's `re` backtracks, so with it a short pattern could hold up the server for hours. Here the
pattern becomes steps, and all the ways of matching advance together. Each set of steps that is
reached becomes a state that remembers where each byte leads, so most bytes cost one lookup.
"""

from typing import Final, final

from respstore.base.errors import ReplyError
from respstore.modules.array.regex_syntax import (
    ASSERTION,
    CHOICE,
    ONE_OF,
    SEQUENCE,
    UNBOUNDED,
    WORD_BYTES,
    Node,
    Parser,
    invalid,
)

_MOST_STEPS: Final = 10_000
# Counted in the steps and transitions that the states hold.
_MOST_REMEMBERED: Final = 100_000
_DEEPEST_NODE: Final = 200

# The step at which a match is complete, and the transitions that lead to no state.
_ACCEPT: Final = 0
_UNKNOWN: Final = -1
_MATCHED: Final = -2
_FAILED: Final = -3
# What lies on one side of a position. The end of the string also counts as a 257th byte.
_EDGE: Final = 0
_WORD: Final = 1
_OTHER: Final = 2
_END: Final = 256
_SYMBOLS: Final = 257


def _holds(assertion: int, before: int, after: int) -> bool:
    if assertion == ord("^") or assertion == ord("$"):
        return (before if assertion == ord("^") else after) == _EDGE
    is_boundary = (before == _WORD) != (after == _WORD)
    if assertion == ord("b") or assertion == ord("B"):
        # Redis counts both ends of the string as boundaries, whatever stands there.
        return (is_boundary or _EDGE in (before, after)) == (assertion == ord("b"))
    return is_boundary and (after == _WORD) == (assertion == ord("<"))


@final
class _Step:
    """ONE_OF takes a byte, an ASSERTION takes none, and a CHOICE only leads on."""

    def __init__(self, kind: int, operand: int, following: list[int]) -> None:
        self.kind = kind
        self.operand = operand
        self.following = following


@final
class Regex:
    def __init__(self, tree: Node) -> None:
        self._steps = [_Step(CHOICE, 0, [])]
        self._budget = 4 * _MOST_STEPS
        self._start = self._add(tree, _ACCEPT, 0)
        # A state is the steps that wait for the next byte, and what the last byte was.
        self._states: list[tuple[frozenset[int], int]] = []
        self._numbers: dict[tuple[frozenset[int], int], int] = {}
        self._transitions: list[int] = []
        self._remembered = 0
        self._forget_states()

    def _add_step(self, kind: int, operand: int, following: list[int]) -> int:
        self._steps.append(_Step(kind, operand, following))
        return len(self._steps) - 1

    def _add(self, node: Node, then: int, depth: int) -> int:
        """Add the steps that match a node and go on to `then`. Returns the first of them."""
        self._budget -= 1
        if len(self._steps) > _MOST_STEPS or self._budget < 0 or depth > _DEEPEST_NODE:
            raise invalid("Too complex")
        if node.kind == ONE_OF or node.kind == ASSERTION:
            return self._add_step(node.kind, node.operand, [then])
        if node.kind == CHOICE:
            return self._add_step(
                CHOICE, 0, [self._add(part, then, depth + 1) for part in node.parts]
            )
        first = then
        if node.kind == SEQUENCE:
            for part in reversed(node.parts):
                first = self._add(part, first, depth + 1)
            return first
        if node.most == UNBOUNDED:
            first = self._add_step(CHOICE, 0, [then])
            self._steps[first].following.append(self._add(node.parts[0], first, depth + 1))
        for _ in range(node.most - node.least):
            first = self._add_step(CHOICE, 0, [then, self._add(node.parts[0], first, depth + 1)])
        for _ in range(node.least):
            first = self._add(node.parts[0], first, depth + 1)
        return first

    def occurs_in(self, subject: bytes) -> bool:
        state = 0
        for position in range(len(subject) + 1):
            symbol = subject[position] if position < len(subject) else _END
            following = self._transitions[state * _SYMBOLS + symbol]
            state = self._work_out(state, symbol) if following == _UNKNOWN else following
            if state < 0:
                break
        return state == _MATCHED

    def _work_out(self, state: int, symbol: int) -> int:
        waiting, before = self._states[state]
        if self._remembered > _MOST_REMEMBERED:
            self._forget_states()
            state = self._state_for(waiting, before)
        following = self._advance(waiting, before, symbol)
        self._transitions[state * _SYMBOLS + symbol] = following
        return following

    def _advance(self, waiting: frozenset[int], before: int, symbol: int) -> int:
        after = _EDGE if symbol == _END else _WORD if WORD_BYTES >> symbol & 1 else _OTHER
        # A match may begin at any position.
        pending = [self._start, *waiting]
        seen: set[int] = set()
        advanced: list[int] = []
        while pending:
            number = pending.pop()
            if number == _ACCEPT:
                return _MATCHED
            if number in seen:
                continue
            seen.add(number)
            step = self._steps[number]
            if step.kind == ONE_OF:
                if step.operand >> symbol & 1:
                    advanced.extend(step.following)
            elif step.kind == CHOICE or _holds(step.operand, before, after):
                pending.extend(step.following)
        return _FAILED if symbol == _END else self._state_for(frozenset(advanced), after)

    def _state_for(self, waiting: frozenset[int], before: int) -> int:
        number = self._numbers.setdefault((waiting, before), len(self._states))
        if number == len(self._states):
            self._states.append((waiting, before))
            self._transitions.extend([_UNKNOWN] * _SYMBOLS)
            self._remembered += _SYMBOLS + len(waiting)
        return number

    def _forget_states(self) -> None:
        self._states.clear()
        self._numbers.clear()
        self._transitions.clear()
        self._remembered = 0
        self._state_for(frozenset(), _EDGE)


def compile_regex(pattern: bytes, ignores_case: bool) -> Regex:
    if not pattern:
        raise ReplyError("ERR regular expression is empty")
    return Regex(Parser(pattern, ignores_case).choice())

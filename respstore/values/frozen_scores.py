"""A large sorted set as it was at one instant."""

import math
from collections.abc import Callable, Iterator
from typing import Final, final

from mypy_extensions import i64

from respstore.base.sharded_dict import FrozenDict, ShardedDict
from respstore.values.score_tree import ScoreTree
from respstore.values.scored import Scored, no_members

_RUN_MEMBERS: Final = 1024


@final
class FrozenScores(FrozenDict[bytes, float]):
    """It walks up the set as that now is, and skips the members that have changed.

    A member that changed before the walk reached it is given at the end, with the score that it
    had. So nearly all come in order, which is much the quickest for a server to load.
    """

    def __init__(self, by_member: ShardedDict[bytes, float], tree: Callable[[], ScoreTree]) -> None:
        super().__init__(by_member)
        self._tree = tree
        # How many members are unchanged and have yet to be given.
        self._ahead: i64 = len(by_member)
        self._last_score = -math.inf
        self._last_member: bytes | None = None
        self._missed: list[Scored] = []

    def will_change(self, key: bytes) -> None:
        score = None if self.has_changed(key) else self.get(key)
        if score is not None and self._is_ahead(key, score):
            if not self._missed or len(self._missed[-1].members) == _RUN_MEMBERS:
                self._missed.append(no_members())
            self._missed[-1].append(key, score)
            self._ahead -= 1
        super().will_change(key)

    def runs(self) -> Iterator[Scored]:
        """Some may be empty."""
        while self._ahead:
            yield self._next_run()
        self._missed.reverse()
        while self._missed:
            yield self._missed.pop()

    def _is_ahead(self, member: bytes, score: float) -> bool:
        last_member = self._last_member
        if last_member is None or score > self._last_score:
            return True
        return score == self._last_score and member > last_member

    def _next_run(self) -> Scored:
        tree = self._tree()
        start: i64 = 0
        if self._last_member is not None:
            start = tree.count_up_to(self._last_score, self._last_member, True)
        run = no_members(_RUN_MEMBERS)
        tree.collect(start, min(start + _RUN_MEMBERS, tree.size), run)
        self._last_member = run.members[-1]
        self._last_score = run.scores[len(run.scores) - 1]
        if self.has_any_changed():
            run = self._unchanged(run)
        self._ahead -= len(run.members)
        return run

    def _unchanged(self, run: Scored) -> Scored:
        unchanged = no_members(len(run.scores))
        for index in range(len(run.scores)):
            if not self.has_changed(run.members[index]):
                unchanged.append(run.members[index], run.scores[index])
        return unchanged

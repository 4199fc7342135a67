"""Puts rows in order."""

import math
from functools import cmp_to_key
from typing import Any, Final, TypeAlias, final

from respstore.modules.search.aggregation.rows import ResultRow, Run, Stage
from respstore.modules.search.expression.values import compare, plain

# A property's name, and whether it is descending.
SortKey: TypeAlias = tuple[bytes, bool]

# How many rows beyond those wanted may gather before the worst are dropped.
_SLACK_ROWS: Final = 256


def _document_id(row: ResultRow) -> int:
    document = row.document
    return 0 if document is None else document.id


def _score(row: ResultRow) -> float:
    return row.score


def sorted_rows(rows: list[ResultRow], keys: list[SortKey], run: Run) -> list[ResultRow]:
    """With no keys, the highest score comes first. Ties go by the order of indexing."""
    rows = sorted(rows, key=_document_id, reverse=len(keys) > 0 and keys[-1][1])
    if not keys:
        rows.sort(key=_score, reverse=True)
    # Python's sort is stable, so sorting by each key from the last to the first sorts by all.
    for name, descending in reversed(keys):
        run.timer.spend(len(rows))
        rows = _by_property(rows, name, descending, run)
    return rows


def _by_property(rows: list[ResultRow], name: bytes, descending: bool, run: Run) -> list[ResultRow]:
    """Rows with no such property, or with one that is not a number, come last either way."""
    present: list[ResultRow] = []
    absent: list[ResultRow] = []
    values: list[Any] = []
    for row in rows:
        value = plain(row.values.get(name, math.nan))
        if isinstance(value, float) and math.isnan(value):
            absent.append(row)
        else:
            present.append(row)
            values.append(value)
    kinds = {type(value) for value in values}
    if kinds != {float} and kinds != {bytes}:

        def order(left: object, right: object) -> int:
            run.timer.spend(1)
            return compare(left, right, True)

        values = list(map(cmp_to_key(order), values))
    places = sorted(range(len(values)), key=values.__getitem__, reverse=descending)
    return [present[place] for place in places] + absent


def _falls_short(value: object, cutoff: object, descending: bool) -> bool:
    if isinstance(value, float) and isinstance(cutoff, float):
        return value < cutoff if descending else value > cutoff
    if isinstance(value, bytes) and isinstance(cutoff, bytes):
        return value < cutoff if descending else value > cutoff
    return False


class Gather(Stage):
    """A stage that must see all of its input before it gives its first row."""

    def __init__(self, upstream: Stage, run: Run) -> None:
        self.upstream = upstream
        self.run = run
        self.is_gathered = False
        # The next row is the last, so that each is let go of as it leaves.
        self.waiting: list[ResultRow] = []

    def gather(self) -> list[ResultRow]:
        """The rows to give, each of them counted in `run.held_bytes`."""
        rows: list[ResultRow] = []
        while (row := self.upstream.next()) is not None:
            self.run.hold(row.memory_bytes())
            rows.append(row)
        return rows

    def next(self) -> ResultRow | None:
        if not self.is_gathered:
            self.waiting = self.gather()[::-1]
            self.is_gathered = True
        if not self.waiting:
            return None
        row = self.waiting.pop()
        self.run.held_bytes -= row.memory_bytes()
        return row


@final
class Sort(Gather):
    def __init__(self, upstream: Stage, run: Run, keys: list[SortKey], wanted: int) -> None:
        super().__init__(upstream, run)
        self.keys = keys
        self.wanted = wanted

    def gather(self) -> list[ResultRow]:
        rows: list[ResultRow] = []
        # The first key's value in the worst row that is still wanted. Most rows fall short of it.
        cutoff: object = None
        name, descending = self.keys[0] if self.keys else (b"", False)
        while (row := self.upstream.next()) is not None:
            if cutoff is not None and _falls_short(row.get(name), cutoff, descending):
                continue
            self.run.hold(row.memory_bytes())
            rows.append(row)
            if len(rows) >= 2 * self.wanted + _SLACK_ROWS:
                rows = self._best(rows)
                cutoff = rows[-1].values.get(name) if self.keys else None
        return self._best(rows)

    def _best(self, rows: list[ResultRow]) -> list[ResultRow]:
        rows = sorted_rows(rows, self.keys, self.run)
        for row in rows[self.wanted :]:
            self.run.held_bytes -= row.memory_bytes()
        return rows[: self.wanted]

"""The stages that pass rows on one at a time."""

from collections.abc import Callable
from typing import final

from respstore.modules.search.aggregation.loading import SCORE
from respstore.modules.search.aggregation.rows import ResultRow, Run, Stage
from respstore.modules.search.expression.nodes import Expression
from respstore.modules.search.expression.values import is_true
from respstore.modules.search.indexing.document import Document
from respstore.modules.search.indexing.schema import Field
from respstore.modules.search.query.limits import QueryTimeoutError
from respstore.values.footprint import FLOAT, SLOT


class Source(Stage):
    """The first stage, which makes a row for each document."""

    def __init__(self, run: Run) -> None:
        self.run = run
        # The SORTABLE fields that later stages read, by the names that they use. The index has
        # their values, so they need no LOAD.
        self.sortables: list[tuple[bytes, Field]] = []

    def row_of(self, document: Document, values: dict[bytes, object]) -> ResultRow:
        for name, field in self.sortables:
            value = document.sort_value(field)
            if value is not None:
                values[name] = value
        self.run.timer.spend(1)
        return ResultRow(values, document, self.run)


@final
class Matches(Source):
    """The documents that a query matches.

    Between a cursor's reads, a document that is still to come may be written. It then comes last,
    if it still matches, so that a cursor neither loses a key nor gives one twice.
    """

    def __init__(self, run: Run, is_scored: bool, adds_scores: bool, has_cursor: bool) -> None:
        super().__init__(run)
        self.is_scored = is_scored or adds_scores
        self.adds_scores = adds_scores
        self.has_cursor = has_cursor
        self.ids: list[int] = []
        # Only for a cursor, during whose pauses the index may forget an id.
        self.documents: list[Document] = []
        self.scores: list[float] = []
        self.position = 0
        self.rewritten: set[bytes] = set()
        # Makes `run.query` afresh. A cursor sets it for each read.
        self.renew_query: Callable[[], None] | None = None
        try:
            self._take(run.query.matches())
        except QueryTimeoutError:
            if has_cursor:
                raise
            run.timer.cut_short()
            self.ids = []

    def _take(self, ids: list[int]) -> None:
        documents = self.run.index.documents
        self.run.hold((len(ids) - len(self.ids)) * (2 * SLOT + self.is_scored * FLOAT))
        self.ids = ids.copy() if self.has_cursor else ids
        self.documents = [documents[number] for number in ids] if self.has_cursor else []
        self.scores = self.run.query.scores(ids) if self.is_scored else []
        self.position = 0

    def next(self) -> ResultRow | None:
        index = self.run.index
        while self.position < len(self.ids) or self._take_rewritten():
            place = self.position
            self.position += 1
            document = index.documents.get(self.ids[place])
            if document is not None and (not self.has_cursor or document is self.documents[place]):
                self.run.total += 1
                return self._row(document)
            key = self.documents[place].key
            if index.by_key.get(key) is not None:
                self.rewritten.add(key)
        return None

    def _take_rewritten(self) -> bool:
        if not self.rewritten or self.renew_query is None:
            return False
        self.renew_query()
        documents = self.run.index.documents
        self._take(
            [each for each in self.run.query.matches() if documents[each].key in self.rewritten]
        )
        self.rewritten.clear()
        return len(self.ids) > 0

    def _row(self, document: Document) -> ResultRow:
        values: dict[bytes, object] = {}
        if self.run.query.distances:
            for name, distances in self.run.query.distances.items():
                if document.id in distances:
                    values[name] = distances[document.id]
        row = self.row_of(document, values)
        if self.is_scored:
            row.score = self.scores[self.position - 1]
        if self.adds_scores:
            values[SCORE] = row.score
        return row


@final
class Apply(Stage):
    def __init__(self, upstream: Stage, run: Run, expression: Expression, name: bytes) -> None:
        self.upstream = upstream
        self.run = run
        self.expression = expression
        self.name = name

    def next(self) -> ResultRow | None:
        row = self.upstream.next()
        if row is not None:
            self.run.timer.spend(self.expression.token_count)
            row.values[self.name] = self.expression.root.evaluate(row)
        return row


@final
class Filter(Stage):
    def __init__(self, upstream: Stage, run: Run, expression: Expression) -> None:
        self.upstream = upstream
        self.run = run
        self.expression = expression

    def next(self) -> ResultRow | None:
        while (row := self.upstream.next()) is not None:
            self.run.timer.spend(self.expression.token_count)
            if is_true(self.expression.root.evaluate(row)):
                return row
            if self.run.discounts_filtered:
                self.run.total -= 1
        return None


@final
class Page(Stage):
    def __init__(self, upstream: Stage, offset: int, count: int) -> None:
        self.upstream = upstream
        self.to_skip = offset
        self.left = count

    def next(self) -> ResultRow | None:
        while self.to_skip > 0 and self.upstream.next() is not None:
            self.to_skip -= 1
        if self.left == 0:
            return None
        self.left -= 1
        return self.upstream.next()


@final
class Discard(Stage):
    """For `LIMIT 0 0`, which asks only for the count."""

    def __init__(self, upstream: Stage) -> None:
        self.upstream = upstream

    def next(self) -> ResultRow | None:
        while self.upstream.next() is not None:
            pass
        return None

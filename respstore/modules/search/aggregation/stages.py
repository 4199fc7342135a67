"""The stages that pass rows on one at a time."""

from collections.abc import Callable
from typing import final

from respstore.modules.search.aggregation.loading import SCORE
from respstore.modules.search.aggregation.rows import UNCOPIED, ResultRow, Run, Stage
from respstore.modules.search.aggregation.sorting import SortKey
from respstore.modules.search.expression.nodes import Expression
from respstore.modules.search.expression.values import is_true
from respstore.modules.search.indexing.document import Document
from respstore.modules.search.query.limits import QueryTimeoutError
from respstore.modules.search.query.matchers import Id, Nearest
from respstore.modules.search.results import ranking
from respstore.values.footprint import FLOAT, SLOT


class Source(Stage):
    """The first stage, which makes a row for each document."""

    def __init__(self, run: Run) -> None:
        self.run = run
        # If the next stages keep only so many rows: the first ones, or the best by one key.
        self.most_kept: int | None = None
        self.kept_by: SortKey | None = None

    def row_of(self, document: Document) -> ResultRow:
        self.run.timer.spend(1)
        return ResultRow(UNCOPIED, document, self.run)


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
        self.documents: list[Document] = []
        self.scores: list[float] = []
        self.position = 0
        self.rewritten: set[bytes] = set()
        # Makes `run.query` afresh. A cursor sets it for each read.
        self.renew_query: Callable[[], None] | None = None
        self._is_cut_short = False
        try:
            run.query.matcher()
        except QueryTimeoutError:
            self._cut_short()

    def start(self) -> None:
        """Find the documents, once the other stages are known."""
        try:
            if not self._is_cut_short:
                self._take_wanted()
        except QueryTimeoutError:
            self._cut_short()

    def _cut_short(self) -> None:
        # A cursor would lose the rest.
        if self.has_cursor:
            raise QueryTimeoutError
        self.run.timer.cut_short()
        self._is_cut_short = True

    def _take_wanted(self) -> None:
        query, most, key = self.run.query, self.most_kept, self.kept_by
        field = None if key is None else self.run.sortable_field(key[0])
        if most is not None and not self.has_cursor:
            if key is None:
                self._take(self._documents_of(query.matcher().first_ids(most)))
                return
            if field is not None:
                ids = query.matches()
                ids = sorted(ids) if isinstance(query.matcher(), Nearest) else ids
                best = ranking.SortKey(query, field.name).first(ids, most, key[1])
                self.run.total += len(ids) - len(best)
                self._take(self._documents_of(best))
                return
        if query.matcher().is_everything:
            self._take(list(query.index.documents.values()))
        else:
            self._take(self._documents_of(query.matches()))

    def _documents_of(self, ids: list[Id]) -> list[Document]:
        documents: dict[Id, Document] = self.run.index.documents
        return [documents[each] for each in ids]

    def _take(self, documents: list[Document]) -> None:
        added = len(documents) - len(self.documents)
        self.run.hold(added * (2 * SLOT + self.is_scored * FLOAT))
        if self.is_scored:
            self.scores = self.run.query.scores([each.id for each in documents])
        self.documents = documents
        self.position = 0

    def next(self) -> ResultRow | None:
        while self.position < len(self.documents) or self._take_rewritten():
            document = self.documents[self.position]
            self.position += 1
            if not self.has_cursor or self.run.index.documents.get(document.id) is document:
                self.run.total += 1
                return self._row(document)
            if self.run.index.by_key.get(document.key) is not None:
                self.rewritten.add(document.key)
        return None

    def _take_rewritten(self) -> bool:
        if not self.rewritten or self.renew_query is None:
            return False
        self.renew_query()
        matches = self._documents_of(self.run.query.matches())
        self._take([each for each in matches if each.key in self.rewritten])
        self.rewritten.clear()
        return len(self.documents) > 0

    def _row(self, document: Document) -> ResultRow:
        row = self.row_of(document)
        if self.run.query.distances:
            for name, distances in self.run.query.distances.items():
                if document.id in distances:
                    row.values[name] = distances[document.id]
        if self.is_scored:
            row.score = self.scores[self.position - 1]
        if self.adds_scores:
            row.values[SCORE] = row.score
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

"""One FT.AGGREGATE request: its options, its pipeline, and the shape of its replies."""

from functools import partial
from typing import Any, Final, final

from respstore.base.errors import ReplyError, to_text
from respstore.commands.arguments.options import OptionCursor
from respstore.core.session import Session
from respstore.modules.search.aggregation.loading import SCORE
from respstore.modules.search.aggregation.pipeline import DEFAULT_COUNT, Pipeline
from respstore.modules.search.aggregation.plan import Plan
from respstore.modules.search.aggregation.rows import ResultRow, Run
from respstore.modules.search.aggregation.sorting import Gather
from respstore.modules.search.aggregation.stages import Matches
from respstore.modules.search.arguments import (
    unknown_argument,
)
from respstore.modules.search.indexing.index import Index
from respstore.modules.search.query.execution import Query
from respstore.modules.search.query.limits import QueryTimeoutError
from respstore.modules.search.query.options import QueryOptions
from respstore.modules.search.replies import FIELDS_LABEL, SCORE_LABEL, VALUES_LABEL, results_map
from respstore.resp.replies import MapReply, Reply

_ONLY_FOR_SEARCH: Final = (b"RETURN", b"SUMMARIZE", b"HIGHLIGHT")
_UNSUPPORTED: Final = (b"WITHSORTKEYS", b"WITHPAYLOADS", b"EXPLAINSCORE", b"WITHRAWIDS")


@final
class Request:
    def __init__(self, text: bytes, plan: Plan, options: QueryOptions) -> None:
        self.text = text
        self.plan = plan
        self.options = options
        self.adds_scores = False
        self.with_scores = False
        self.with_fields = True
        self.counts_all = False


def read_request(session: Session, arguments: list[bytes]) -> Request:
    """`arguments` begin with the query. Its own options must come before the first step."""
    config = session.instance.config
    words = OptionCursor(arguments)
    plan, options = Plan(config), QueryOptions(config)
    request = Request(words.word(), plan, options)
    while words.more():
        word = words.peek()
        if word in _ONLY_FOR_SEARCH:
            raise ReplyError(f"{to_text(word)} is not supported on FT.AGGREGATE")
        if word in _UNSUPPORTED:
            raise ReplyError(f"{to_text(word)} is unsupported on FT.AGGREGATE")
        if word in (b"WITHCOUNT", b"WITHOUTCOUNT"):
            request.counts_all = word == b"WITHCOUNT"
        if words.accept(b"ADDSCORES"):
            request.adds_scores = True
        elif words.accept(b"WITHSCORES"):
            request.with_scores = True
        elif words.accept(b"NOCONTENT"):
            request.with_fields = False
        elif not (options.read(words) or plan.read_paging(words)):
            break
    while words.more():
        if not (options.read_common(words) or plan.read(words)):
            raise unknown_argument(words, "<main>")
    return request


@final
class Aggregation:
    """`room_bytes` is how much memory its stages may hold."""

    def __init__(self, session: Session, index: Index, request: Request, room_bytes: int) -> None:
        self.request = request
        self.run = Run(index, Query(session, index, request.text, request.options))
        self.run.room_bytes = room_bytes
        self.run.discounts_filtered = request.counts_all
        self.matches = Matches(
            self.run, request.with_scores, request.adds_scores, request.plan.has_cursor
        )
        self.pipeline = pipeline = Pipeline(self.matches, request.plan, request.options)
        pipeline.counts_all = request.counts_all
        for name in self.run.query.distances:
            pipeline.columns.compute(name)
        if request.adds_scores:
            pipeline.columns.compute(SCORE)
        for step in request.plan.steps:
            pipeline.add(step)
        if request.counts_all:
            pipeline.last = Gather(pipeline.last, self.run)
        self.matches.start()

    def resume(self, session: Session) -> None:
        """Before a cursor's next read, which has a time limit and a count of its own."""
        self.run.timer.restart()
        self.matches.renew_query = partial(self._renew_query, session)
        if not self.request.counts_all:
            self.run.total = 0

    def discard(self) -> None:
        """It will not be read again. Later ticks free what it still holds."""
        lists: list[list[Any]] = [self.matches.documents, self.matches.scores]
        stage: object = self.pipeline.last
        while stage is not None:
            if isinstance(stage, Gather):
                lists.append(stage.waiting)
            stage = getattr(stage, "upstream", None)
        garbage = self.run.index.db.keyspace.garbage
        garbage.take_containers(list(lists), sum([len(each) for each in lists]))

    def _renew_query(self, session: Session) -> None:
        self.run.query = Query(session, self.run.index, self.request.text, self.request.options)

    def reply(self, session: Session, most: int) -> Reply:
        rows: list[ResultRow] = []
        try:
            self.pipeline.take(most, rows)
        except QueryTimeoutError:
            # A pipeline cannot resume in the middle of a row, so a cursor would lose the rest.
            if self.request.plan.has_cursor:
                raise
            self.run.timer.cut_short()
        self.matches.renew_query = None
        if not session.reads_resp3():
            # Redis sends the count before it has read past the first row.
            flat: list[Reply] = [self._count(self.pipeline.early_total)]
            for row in rows:
                if self.request.with_scores:
                    flat.append(row.score)
                if self.request.with_fields:
                    flat.append(self.pipeline.fields(row))
            return flat
        results = [self._result(row) for row in rows]
        total = self._count(self.run.total)
        return results_map(results, total, self.request.options.expand, self.run.timer.warnings())

    def _count(self, total: int) -> int:
        if self.request.options.counts:
            return total
        step = self.request.plan.last_arrangement
        if step is None:
            return min(total, DEFAULT_COUNT)
        most = 0 if self.request.plan.only_counts else step.count or DEFAULT_COUNT
        return max(0, min(total - step.offset, most))

    def _result(self, row: ResultRow) -> Reply:
        flat: list[Reply] = [SCORE_LABEL, row.score] if self.request.with_scores else []
        if self.request.with_fields:
            flat += [FIELDS_LABEL, MapReply(self.pipeline.fields(row))]
        flat += [VALUES_LABEL, []]
        return MapReply(flat)

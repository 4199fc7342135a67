"""FT.HYBRID, which ranks documents by a text search and a vector search together."""

from typing import Final

from respstore.base.errors import ReplyError, to_text
from respstore.core.session import Session
from respstore.core.spec.command import Family
from respstore.core.spec.flags import NEEDS_ALL_KEYS, READ
from respstore.modules.search.aggregation import fusion
from respstore.modules.search.aggregation.aggregate import Aggregation, Request
from respstore.modules.search.aggregation.cursors import Cursors
from respstore.modules.search.aggregation.hybrid_request import HybridRequest, read_hybrid_request
from respstore.modules.search.aggregation.loading import KEY, SCORE
from respstore.modules.search.aggregation.pipeline import Pipeline
from respstore.modules.search.aggregation.plan import LoadStep, Plan, Step
from respstore.modules.search.aggregation.rows import ResultRow, Run
from respstore.modules.search.indexing.catalog import find_index
from respstore.modules.search.indexing.index import Index
from respstore.modules.search.query.execution import Query
from respstore.modules.search.query.limits import TIMED_OUT, QueryTimeoutError
from respstore.resp.replies import MapReply, Reply, Status

hybrids: Final = Family("search", since="8.4-full")


@hybrids.command(
    "FT.HYBRID index SEARCH query [option]...",
    READ | NEEDS_ALL_KEYS,
    "Rank documents by a text search and a vector search together.",
    arity=-2,
)
def hybrid(session: Session, name: bytes, words: list[bytes]) -> Reply:
    started = session.instance.clock.stopwatch()
    index = find_index(session, name)
    request = read_hybrid_request(session.instance.config, words)
    text_query = Query(session, index, request.text, request.options)
    if fusion.searches_vectors(text_query.root):
        raise ReplyError("Vector expressions are not allowed in FT.HYBRID SEARCH")
    if request.plan.has_cursor:
        return _open_cursors(session, index, request)
    vector_query = Query(session, index, *fusion.vector_query(session, index, request))
    source = fusion.Fusion(Run(index, text_query), request)
    source.run.room_bytes = session.instance.service(Cursors).room_bytes()
    pipeline = _pipeline(source, request)
    rows: list[ResultRow] = []
    warnings: list[Reply] = []
    part = "SEARCH"
    try:
        source.by_text = fusion.rank_by_text(text_query, request)
        part = "VSIM"
        source.by_vector = fusion.rank_by_vector(vector_query, index, request)
        text_query.timer.check()
        part = "POST PROCESSING"
        source.start()
        pipeline.take(session.instance.config.search_max_search_results, rows)
    except QueryTimeoutError:
        text_query.timer.cut_short()
        warnings.append(Status(f"{TIMED_OUT} ({part})"))
    return {
        Status("total_results"): source.run.total,
        Status("results"): [_result(row, source, pipeline) for row in rows],
        Status("warnings"): warnings,
        Status("execution_time"): (session.instance.clock.stopwatch() - started) * 1000,
    }


def _loads(plan: Plan) -> list[Step]:
    return [step for step in plan.steps if isinstance(step, LoadStep)] or [LoadStep([KEY, SCORE])]


def _pipeline(source: fusion.Fusion, request: HybridRequest) -> Pipeline:
    """Every LOAD acts first, wherever it was written."""
    plan = request.plan
    pipeline = Pipeline(source, plan, request.options)
    pipeline.sorts_by_score = request.is_sorted
    source.run.discounts_filtered = True
    columns = pipeline.columns
    if request.text_score_name is not None:
        columns.compute_new(request.text_score_name)
    for step in _loads(plan):
        pipeline.add(step)
    if request.vector_score_name is not None:
        columns.compute_new(request.vector_score_name)
    source.score_name = SCORE if request.score_name is None else request.score_name
    if request.score_name is None:
        columns.shown.setdefault(SCORE, False)
    elif request.score_name in columns.computed:
        alias = f"score alias: {to_text(request.score_name)}"
        raise ReplyError(f"Could not create score alias, name already exists in query, {alias}")
    else:
        columns.compute(request.score_name)
    if request.is_sorted:
        plan.arrangement()
    for step in plan.steps:
        if not isinstance(step, LoadStep):
            pipeline.add(step)
    return pipeline


def _result(row: ResultRow, source: fusion.Fusion, pipeline: Pipeline) -> Reply:
    flat = pipeline.fields(row)
    if source.request.explains and row.document is not None:
        flat = [Status("score"), [row.score, source.explanation(row.document.id)], *flat]
    return MapReply(flat)


def _open_cursors(session: Session, index: Index, request: HybridRequest) -> Reply:
    """WITHCURSOR gives a cursor on each of the two searches, and does not join them."""
    cursors = session.instance.service(Cursors)
    reply: dict[Status, Reply] = {}
    for part, (text, options), key in (
        ("SEARCH", (request.text, request.options), (SCORE, True)),
        ("VSIM", fusion.vector_query(session, index, request), (fusion.DISTANCE, False)),
    ):
        plan = Plan(session.instance.config)
        plan.has_cursor = True
        plan.rows_per_read, plan.idle_limit_ms = (
            request.plan.rows_per_read,
            request.plan.idle_limit_ms,
        )
        plan.arrangement().keys, plan.arrangement().count = [key], request.window
        plan.steps += _loads(request.plan)
        search = Request(text, plan, options)
        search.adds_scores = part == "SEARCH"
        aggregation = Aggregation(session, index, search, cursors.room_bytes())
        reply[Status(part)] = cursors.add(session, aggregation).number
    reply[Status("warnings")] = []
    return reply

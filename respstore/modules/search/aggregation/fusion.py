"""Runs the text search and the vector search of FT.HYBRID, and joins their rankings."""

import heapq
import re
from typing import Final, TypeAlias, final

from respstore.base.errors import ReplyError, to_text
from respstore.core.session import Session
from respstore.modules.search.aggregation.hybrid_request import HybridRequest
from respstore.modules.search.aggregation.rows import ResultRow, Run
from respstore.modules.search.aggregation.stages import Source
from respstore.modules.search.indexing.index import Index
from respstore.modules.search.query.execution import Query
from respstore.modules.search.query.nodes import Node, Tags, Vector
from respstore.modules.search.query.options import QueryOptions
from respstore.resp.replies import Reply, Status

# For each document of one search, best first: its rank, counted from 1, and its score.
Ranking: TypeAlias = dict[int, tuple[int, float]]

DISTANCE: Final = b"__hybrid_distance"
_VECTOR: Final = b"__hybrid_vector"
_PUNCTUATION: Final = re.compile(rb"[^\w\x80-\xff]")


def searches_vectors(node: Node) -> bool:
    return isinstance(node, Vector) or any(searches_vectors(child) for child in node.children)


def vector_query(
    session: Session, index: Index, request: HybridRequest
) -> tuple[bytes, QueryOptions]:
    """The vector search as a query that yields `DISTANCE`."""
    field = index.definition.field(request.field)
    if field is None or field.vector is None:
        kind = "Unknown field" if field is None else "Expected a VECTOR field"
        raise ReplyError(f"{kind} `{to_text(request.field)}`")
    options = QueryOptions(session.instance.config)
    options.dialect, options.timeout_ms = request.options.dialect, request.options.timeout_ms
    options.params = dict(request.options.params)
    vector = options.params.get(request.vector[1:]) if request.vector[:1] == b"$" else None
    if vector is None and len(request.vector) != field.vector.blob_bytes:
        if request.vector[:1] == b"$":
            raise ReplyError(f"No such parameter `{to_text(request.vector[1:])}`")
        raise ReplyError("Invalid vector argument, expected a parameter name starting with $")
    options.params[_VECTOR] = request.vector if vector is None else vector
    is_filtered = request.filter.strip() != b"*"
    # A filter that is a whole query by itself cannot reach outside the brackets put around it.
    if is_filtered and searches_vectors(Query(session, index, request.filter, options).root):
        raise ReplyError("Vector expressions are not allowed in FT.HYBRID VSIM FILTER")
    name = _PUNCTUATION.sub(rb"\\\g<0>", request.field)
    if request.radius is None:
        among = b"(%s)" % request.filter if is_filtered else b"*"
        count = min(request.nearest, request.window)
        return b"%s=>[KNN %d @%s $%s AS %s]" % (among, count, name, _VECTOR, DISTANCE), options
    text = b"@%s:[VECTOR_RANGE %r $%s]" % (name, request.radius, _VECTOR)
    text += b"=>{$YIELD_DISTANCE_AS: %s}" % DISTANCE
    return (b"%s (%s)" % (text, request.filter) if is_filtered else text), options


def _best(ids: list[int], scores: list[float], count: int) -> Ranking:
    places = heapq.nlargest(count, range(len(ids)), key=scores.__getitem__)
    return {ids[place]: (rank + 1, scores[place]) for rank, place in enumerate(places)}


def _mute_tags(node: Node) -> None:
    """In a hybrid search, a tag narrows the matches and adds nothing to their scores."""
    if isinstance(node, Tags):
        node.weight = 0.0
    for child in node.children:
        _mute_tags(child)


def rank_by_text(query: Query, request: HybridRequest) -> Ranking:
    _mute_tags(query.root)
    ids = query.matches()
    return _best(ids, query.scores(ids), request.window)


def rank_by_vector(query: Query, index: Index, request: HybridRequest) -> Ranking:
    """The score is a similarity: it is 1 at no distance, and falls as the distance grows."""
    ids = query.matches()
    options = index.definition.by_name[request.field].vector
    distances = [query.distances[DISTANCE][number] for number in ids]
    if options is not None and options.metric == "L2":
        return _best(ids, [1 / (1 + distance) for distance in distances], request.window)
    return _best(ids, [(2 - distance) / 2 for distance in distances], request.window)


@final
class Fusion(Source):
    """A row for each document that either search ranked."""

    def __init__(self, run: Run, request: HybridRequest) -> None:
        super().__init__(run)
        self.request = request
        self.by_text: Ranking = {}
        self.by_vector: Ranking = {}
        # The column for the joint score, if there is one.
        self.score_name: bytes | None = None
        self._waiting: list[int] = []

    def start(self) -> None:
        self._waiting = sorted({*self.by_text, *self.by_vector}, reverse=True)
        self.run.total = len(self._waiting)

    def _share(self, ranking: Ranking, number: int, weight: float) -> float:
        if number not in ranking:
            return 0.0
        rank, score = ranking[number]
        return weight * score if self.request.is_linear else 1 / (self.request.constant + rank)

    def _shares(self, number: int) -> tuple[float, float]:
        return (
            self._share(self.by_text, number, self.request.text_weight),
            self._share(self.by_vector, number, self.request.vector_weight),
        )

    def next(self) -> ResultRow | None:
        if not self._waiting:
            return None
        number, request = self._waiting.pop(), self.request
        row = self.row_of(self.run.index.documents[number])
        text_share, vector_share = self._shares(number)
        row.score = text_share + vector_share
        if request.text_score_name is not None and number in self.by_text:
            row.values[request.text_score_name] = self.by_text[number][1]
        if request.vector_score_name is not None and number in self.by_vector:
            row.values[request.vector_score_name] = self.by_vector[number][1]
        if self.score_name is not None:
            row.values[self.score_name] = row.score
        return row

    def explanation(self, number: int) -> Reply:
        """A tree in which a branch is its heading and a list of what is under it."""
        request = self.request
        if request.is_linear:
            weights = f"alpha={request.text_weight:.4f}, beta={request.vector_weight:.4f}"
            method = f"LINEAR: {weights}, window={request.window}"
        else:
            method = f"RRF: window={request.window}, constant={request.constant:.2f}"
        search = "KNN" if request.radius is None else f"RANGE: radius={request.radius:.4f}"
        text_share, vector_share = self._shares(number)
        text = self._account("text", self.by_text.get(number), text_share)
        vector = self._account("vector", self.by_vector.get(number), vector_share)
        branches: list[Reply] = [
            [Status(f"Text scorer: {to_text(request.options.scorer)}"), text],
            [Status(f"vector branch ({search})"), vector],
        ]
        total = f"final score: {text_share!r} + {vector_share!r} = {text_share + vector_share!r}"
        return [Status(total), [[Status(f"Hybrid score ({method})"), branches]]]

    def _account(self, side: str, place: tuple[int, float] | None, share: float) -> Reply:
        measure = "contribution" if self.request.is_linear else "rank"
        if place is None:
            return [Status(f"{side} {measure} = <no match>")]
        rank, score = place
        amount = f"{share:.4f}" if self.request.is_linear else str(rank)
        return [Status(f"{side} {measure} = {amount}"), Status(f"{side} score = {score:.4f}")]

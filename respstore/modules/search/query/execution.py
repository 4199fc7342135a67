"""One query on one index: the way in for FT.SEARCH, FT.AGGREGATE and the others."""

from typing import final

from respstore.base.errors import ReplyError, to_text
from respstore.core.session import Session
from respstore.modules.search.indexing import schema
from respstore.modules.search.indexing.document import Document
from respstore.modules.search.indexing.index import Index
from respstore.modules.search.query import nodes
from respstore.modules.search.query.binding import Binder, nothing
from respstore.modules.search.query.dialect1 import Dialect1Parser
from respstore.modules.search.query.dialect2 import Dialect2Parser
from respstore.modules.search.query.expansion import Expander, as_chinese_phrases
from respstore.modules.search.query.explain import explain
from respstore.modules.search.query.lexer import Lexer
from respstore.modules.search.query.limits import QueryTimeoutError
from respstore.modules.search.query.matchers import (
    Id,
    Matcher,
    Negation,
    TermMatcher,
    check_showable,
)
from respstore.modules.search.query.nodes import Node
from respstore.modules.search.query.options import QueryOptions
from respstore.modules.search.query.scorers import NORMALIZED, find_scorer
from respstore.modules.search.query.validation import validate
from respstore.modules.search.text.stems import CHINESE, find_language
from respstore.resp.replies import Reply


@final
class Query:
    """It reads the index's own structures, so it is only good until the next write.

    The user may read all of the index's documents, because `find_index` gives it no other index.
    """

    def __init__(
        self,
        session: Session,
        index: Index,
        text: bytes,
        options: QueryOptions,
        is_scored: bool = False,
    ) -> None:
        self.index = index
        self.options = options
        self.timer = options.start_timer()
        language = self._language()
        self._scorer = find_scorer(index, options)
        if options.expand and not session.reads_resp3():
            raise ReplyError("EXPAND format is only supported with RESP3")
        if options.expand and not index.definition.on_json:
            raise ReplyError("EXPAND format is only supported with JSON")
        self.root = self._filtered(self._parse(text) or nodes.Nothing())
        validate(self.root, index.definition, is_scored)
        if language == CHINESE:
            self.root = as_chinese_phrases(self.root)
        if not options.verbatim:
            self.root = Expander(index, language, options.expander).expand(self.root)
        self._binder = Binder(index, options, self.timer)
        # For each name that a vector clause yields, the distances by document id. It is filled
        # by `matcher` or `matches`.
        self.distances = self._binder.distances
        self._matcher: Matcher | None = None
        self._matches: list[int] | None = None
        self._highest_score: float | None = None
        index.dialect_uses[options.dialect] += 1

    def _language(self) -> str:
        name = self.options.language
        language = self.index.definition.language if name is None else find_language(name)
        if language is None:
            raise ReplyError("No such language")
        return language

    def _parse(self, text: bytes) -> Node | None:
        options, definition = self.options, self.index.definition
        stop_words: frozenset[bytes] = frozenset()
        if options.drops_stop_words:
            stop_words = definition.stop_words_in_force()
        tokens = Lexer(text, options.dialect).tokens()
        if options.dialect == 1:
            return Dialect1Parser(tokens, definition, stop_words).parse()
        return Dialect2Parser(tokens, definition, stop_words, options.params).parse()

    def _filtered(self, root: Node) -> Node:
        """The query, narrowed by FILTER, GEOFILTER and INKEYS."""
        options = self.options
        for name, low, high in options.ranges:
            field = self._filter_field(name, schema.NUMERIC, f" '{to_text(name)}'")
            root = _narrowed(root, None if field is None else nodes.Range(field, low, high))
        for name, longitude, latitude, radius, unit in options.circles:
            field = self._filter_field(name, schema.GEO, f", field: {to_text(name)}")
            circle = field and nodes.Circle(field, longitude, latitude, radius, unit)
            root = _narrowed(root, circle)
        if options.in_keys is not None:
            documents = [self.index.by_key.get(key) for key in options.in_keys]
            root = _narrowed(root, nodes.Keys([each.id for each in documents if each is not None]))
        return root

    def _filter_field(self, name: bytes, kind: str, unknown: str) -> schema.Field | None:
        field = self.index.definition.field(name)
        if field is not None and field.kind == kind:
            return field
        if self.options.dialect == 1:
            return None
        if field is None:
            raise ReplyError("Unknown Field" + unknown)
        raise ReplyError(f"Field is not a {kind.lower()} field, field: {to_text(name)}")

    def matcher(self) -> Matcher:
        if self._matcher is None:
            self._matcher = self._binder.bind(self.root) or nothing()
        return self._matcher

    def matches(self) -> list[int]:
        """Document ids in ascending order, or for a KNN the nearest first."""
        if self._matches is None:
            self._matches = self.matcher().ids()
        return self._matches

    def matches_in_time(self) -> list[int]:
        """The same, or none if time runs out and the caller accepts a partial answer."""
        try:
            return self.matches()
        except QueryTimeoutError:
            self.timer.cut_short()
            self._matcher, self._matches = nothing(), []
            return []

    def scores(self, ids: list[int]) -> list[float]:
        """Of some of the matches."""
        scores = [self.raw_score(document_id) for document_id in ids]
        if self.options.scorer != NORMALIZED:
            return scores
        if self._highest_score is None:
            self._highest_score = max(map(self.raw_score, self.matches()), default=0.0)
        highest = self._highest_score
        return [score / highest for score in scores] if highest else scores

    def raw_score(self, document_id: Id) -> float:
        """It ranks as `scores` does, but is not divided by the highest for BM25STD.NORM."""
        self.timer.spend(1)
        root = self.matcher()
        root.seek(document_id)
        documents: dict[Id, Document] = self.index.documents
        return self._scorer.score(root, documents[document_id])

    def raw_score_of_any(self, document: Document) -> float:
        """The same for the query `*`, which need not be asked about the document."""
        self.timer.spend(1)
        return self._scorer.score(self.matcher(), document)

    def scores_are_equal(self) -> bool:
        """Whether it is known without scoring that all matches score the same."""
        return self.options.scorer.startswith(b"BM25STD") and not _has_terms(self.matcher())

    def explain_score(self, document_id: int) -> Reply:
        check_showable(self.matcher())
        notes: list[Reply] = []
        self._scorer.notes = notes
        score = self.raw_score(document_id)
        highest = self._highest_score
        if highest:
            self._scorer.note(
                f"Final BM25STD.NORM: {score / highest:.2f} = "
                f"Original Score: {score:.2f} / Max Score: {highest:.2f}",
                1,
            )
        self._scorer.notes = None
        return notes[0]

    def found_terms(self, document_id: int) -> list[TermMatcher]:
        """The words, stems and tags by which a match matched. Each one's `hit` says where."""
        terms: list[TermMatcher] = []
        root = self.matcher()
        root.seek(document_id)
        root.add_terms(terms)
        return terms

    def matched_terms(self, document_id: int) -> list[bytes]:
        """The same as text. This alone may be asked after a write, as by a cursor."""
        if document_id not in self.index.documents:
            return []
        return [matcher.term for matcher in self.found_terms(document_id)]

    def explain(self) -> bytes:
        self.matcher()
        return explain(self.root, self.index.definition)

    def words(self) -> list[tuple[bytes, int]]:
        """The query's own words that are not tags, each with its mask of fields."""
        found: list[tuple[bytes, int]] = []
        pending = [self.root]
        while pending:
            node = pending.pop()
            if isinstance(node, nodes.Word) and not node.is_expansion:
                found.append((node.text, node.mask))
            elif not isinstance(node, nodes.Tags):
                pending.extend(reversed(node.children))
        return found


def _has_terms(matcher: Matcher) -> bool:
    if isinstance(matcher, TermMatcher) or matcher.is_everything:
        return True
    return not isinstance(matcher, Negation) and any([_has_terms(c) for c in matcher.children])


def _narrowed(root: Node, condition: Node | None) -> Node:
    """A KNN stays the root, and the condition joins its filter."""
    condition = condition or nodes.Nothing()
    if isinstance(root, nodes.AllOf):
        root.children.insert(0, condition)
    elif isinstance(root, nodes.Vector) and root.count is not None:
        if root.children:
            condition = nodes.AllOf().holding(condition, root.children[0])
        root.children = [condition]
    else:
        return nodes.AllOf().holding(condition, root)
    return root

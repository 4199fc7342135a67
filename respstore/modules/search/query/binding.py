"""Binds a parsed query to an index, by making a matcher for each node."""

import math
from typing import Final, final

from respstore.base.errors import ReplyError, to_text
from respstore.modules.search.indexing import schema
from respstore.modules.search.indexing.index import Index
from respstore.modules.search.indexing.terms import Hit, TermIndex
from respstore.modules.search.query import nodes, patterns
from respstore.modules.search.query.lexer import unescape
from respstore.modules.search.query.limits import QueryTimer
from respstore.modules.search.query.matchers import (
    Bonus,
    Intersection,
    Matcher,
    Nearest,
    Negation,
    RangeMatcher,
    SetMatcher,
    TermMatcher,
    Union,
)
from respstore.modules.search.query.nodes import ALL_FIELDS, ANY_SLOP, Node
from respstore.modules.search.query.options import QueryOptions
from respstore.modules.search.query.vector_clauses import check_clause, check_name
from respstore.modules.search.text.words import lower
from respstore.values.geohash import AROUND_THE_EARTH_M, MAX_LATITUDE, METRES_PER_UNIT

# A word with no more documents than this is dropped at once if none has it in the right field.
_FEW_DOCUMENTS: Final = 64


def nothing() -> Matcher:
    return Matcher("EMPTY", 0)


@final
class Binder:
    """Its methods return None for a clause that is known to match nothing."""

    def __init__(self, index: Index, options: QueryOptions, timer: QueryTimer) -> None:
        self._index = index
        self._options = options
        self._timer = timer
        self._in_fields = ALL_FIELDS
        if options.in_fields:
            self._in_fields = nodes.mask_of(index.definition, options.in_fields)
        # For each name that a vector clause yields, the distances by document id.
        self.distances: dict[bytes, dict[int, float]] = {}

    def bind(self, node: Node) -> Matcher | None:
        self._timer.spend(1)
        if isinstance(node, nodes.Word):
            return self._term(self._index.terms, node.text, self._mask(node), node.weight)
        if isinstance(node, nodes.AnyOf):
            return self._any_of(node)
        if isinstance(node, nodes.AllOf):
            return self._all_of(node)
        if isinstance(node, nodes.FieldNode):
            return self._field_clause(node)
        if isinstance(node, nodes.Everything):
            everything = SetMatcher("WILDCARD", self._index.documents)
            everything.frequency = 1
            everything.is_everything = True
            return everything
        if isinstance(node, nodes.Not):
            negation = Negation(self.bind(node.children[0]) or nothing(), self._index, self._timer)
            return _weighted(negation, node.weight)
        if isinstance(node, nodes.Optional):
            # As in Redis, the clause's own weight gives way to that of the `~`.
            child = self.bind(node.children[0]) or nothing()
            return Bonus(_weighted(child, node.weight), self._index)
        if isinstance(node, nodes.Keys):
            return _set_of("ID-LIST", node.ids)
        if isinstance(node, nodes.Nothing):
            return nothing()
        return self._pattern(self._index.terms, node, self._mask(node), node.weight, True)

    def _mask(self, node: Node) -> int:
        definition = self._index.definition
        mask = node.mask & self._in_fields
        is_all = mask & definition.text_mask == definition.text_mask
        return ALL_FIELDS if is_all or not definition.keeps_fields else mask

    def _term(self, terms: TermIndex, term: bytes, mask: int, weight: float) -> Matcher | None:
        hits = terms.hits(term)
        if not hits or (len(hits) <= _FEW_DOCUMENTS and not is_in_fields(hits, mask)):
            return None
        label = "TEXT" if terms is self._index.terms else "TAG"
        return _weighted(TermMatcher(label, term, hits, mask), weight)

    def _any_of(self, node: Node) -> Matcher | None:
        children: list[Matcher] = []
        for child in node.children:
            matcher = self.bind(child)
            if matcher is not None:
                children.append(matcher)
        if len(children) < 2:
            return children[0] if children else None
        return _weighted(Union(children, b"UNION", False, self._timer), node.weight)

    def _all_of(self, node: nodes.AllOf) -> Matcher | None:
        if len(node.children) < 2:
            return self.bind(node.children[0]) if node.children else None
        children: list[Matcher] = []
        for child in node.children:
            children.append(self.bind(child) or nothing())
        slop = 0 if node.is_exact else self._options.slop if node.slop == ANY_SLOP else node.slop
        in_order = node.is_exact or self._options.in_order or node.in_order is True
        intersection = Intersection(children, slop, in_order, self._timer)
        intersection.is_phrase = node.is_exact
        return _weighted(intersection, node.weight)

    def _pattern(
        self, terms: TermIndex, node: Node, mask: int, weight: float, folds_case: bool
    ) -> Matcher | None:
        most: int = self._options.config.search_max_prefix_expansions
        description, words = self._expansions(terms, node, mask, folds_case)
        if len(words) > most and mask != ALL_FIELDS:
            words = self._words_in_fields(terms, words, mask)
        if len(words) > most:
            raise ReplyError(
                f"Max prefix expansions limit was reached: {to_text(description)} stands for more "
                f"than {most} terms, which is the value of search-max-prefix-expansions"
            )
        children: list[Matcher] = []
        for word in words:
            self._timer.spend(1)
            matcher = self._term(terms, word, mask, 1.0)
            if matcher is not None:
                children.append(matcher)
        if not children or (len(children) == 1 and terms is not self._index.terms):
            return children[0] if children else None
        return _weighted(Union(children, description, True, self._timer), weight)

    def _words_in_fields(self, terms: TermIndex, words: list[bytes], mask: int) -> list[bytes]:
        """Up to one more than the limit of expansions."""
        found: list[bytes] = []
        for word in words:
            hits = terms.hits(word)
            self._timer.spend(len(hits))
            if is_in_fields(hits, mask):
                found.append(word)
                if len(found) > self._options.config.search_max_prefix_expansions:
                    break
        return found

    def _expansions(
        self, terms: TermIndex, node: Node, mask: int, folds_case: bool
    ) -> tuple[bytes, list[bytes]]:
        """How FT.PROFILE names a pattern, and the terms that it stands for."""
        timer, config = self._timer, self._options.config
        # In Redis a pattern finds stems too, unless it is looked up in a suffix trie.
        fields = self._index.definition.fields
        has_trie = any([field.has_suffix_trie and field.mask != 0 for field in fields])
        sources = [terms.words] if has_trie else [terms.stems, terms.words]
        found: list[bytes] = []
        if isinstance(node, nodes.Fuzzy):
            patterns.check_length("FUZZY", node.text)
            for words in (terms.stems, terms.words):
                found += patterns.resembling(words, node.text, node.edits, timer)
            if len(node.text) <= node.edits and self._options.dialect > 1:
                found.append(b"")
            return b"FUZZY - " + node.text, found
        if isinstance(node, nodes.Wildcard):
            patterns.check_length("Wildcard", node.pattern)
            pattern = lower(node.pattern) if folds_case else node.pattern
            for words in sources:
                found += patterns.fitting(words, pattern, timer)
            return b"WILDCARD - " + pattern, found
        assert isinstance(node, nodes.Affix)
        patterns.check_length(node.name(), node.text)
        text = lower(node.text) if folds_case else node.text
        if len(text) < config.search_min_prefix:
            return text, found
        if node.any_start:
            find = patterns.containing if node.any_end else patterns.ending_with
            for words in sources:
                found += find(words, text, timer)
        else:
            most = config.search_max_prefix_expansions + 1 if mask == ALL_FIELDS else 1 << 62
            found = terms.words.with_prefix(text, most)
            timer.spend(len(found))
        return b"PREFIX - " + text, found

    def _field_clause(self, node: nodes.FieldNode) -> Matcher | None:
        field = node.field
        if isinstance(node, nodes.Tags):
            return self._tags(node) if field.kind == schema.TAG else None
        if isinstance(node, nodes.Range):
            return self._range(node) if field.kind == schema.NUMERIC and field.indexed else None
        if isinstance(node, nodes.Vector):
            return self._vector(node)
        if isinstance(node, nodes.Circle):
            return self._circle(node)
        if isinstance(node, nodes.Missing):
            missing = SetMatcher("MISSING", self._index.missing[field.name])
            missing.frequency = 1
            return _weighted(missing, 0.0)
        assert isinstance(node, nodes.Shape)
        self._timer.check()
        ids = self._index.shapes[field.name].matching(node.relation, node.text)
        return _weighted(_set_of("GEO-SHAPE", ids), 0.0)

    def _tags(self, node: nodes.Tags) -> Matcher | None:
        terms = self._index.tags[node.field.name]
        folds_case = not node.field.case_sensitive
        children: list[Matcher] = []
        for child in node.children:
            if isinstance(child, (nodes.Word, nodes.AllOf)):
                tag = _spelled_tag(child, folds_case)
                matcher = self._term(terms, tag, ALL_FIELDS, node.weight)
            else:
                matcher = self._pattern(terms, child, ALL_FIELDS, node.weight, folds_case)
            if matcher is not None:
                children.append(matcher)
        if not children or len(node.children) == 1:
            return children[0] if children else None
        return _weighted(Union(children, b"TAG", False, self._timer), node.weight)

    def _range(self, node: nodes.Range) -> Matcher | None:
        low, high = node.low.value, node.high.value
        if not node.low.is_included:
            if low == math.inf:
                return None
            low = math.nextafter(low, math.inf)
        if not node.high.is_included:
            if high == -math.inf:
                return None
            high = math.nextafter(high, -math.inf)
        self._timer.spend(len(self._index.documents) >> 8)
        return RangeMatcher(self._index, node.field, low, high) if low <= high else None

    def _circle(self, node: nodes.Circle) -> Matcher | None:
        unit_m = METRES_PER_UNIT.get(node.unit.upper())
        if unit_m is None:
            raise ReplyError("Invalid GeoFilter unit")
        if abs(node.latitude) > 90 or abs(node.longitude) > 180:
            raise ReplyError("Invalid GeoFilter lat/lon")
        if node.radius <= 0:
            raise ReplyError("Invalid GeoFilter radius")
        # Geohashes do not reach the poles.
        if node.field.kind != schema.GEO or abs(node.latitude) > MAX_LATITUDE:
            return None
        radius_m = min(node.radius * unit_m, AROUND_THE_EARTH_M)
        ids = self._index.numbers[node.field.name].within(node.longitude, node.latitude, radius_m)
        self._timer.spend(len(ids))
        circle = _set_of("GEO", ids)
        circle.frequency = 1
        return circle

    def _vector(self, node: nodes.Vector) -> Matcher | None:
        check_name(node)
        distances: dict[int, float] = {}
        self._yield_distances(node.distance_name(), distances)
        only = self.bind(node.children[0]) if node.children else None
        if not self._index.documents or (node.children and only is None):
            # Redis does not look at the vector of a search that can find nothing.
            return None
        check_clause(node)
        self._timer.check()
        vectors = self._index.vectors[node.field.name]
        if node.count is None:
            found = vectors.within(node.blob, node.radius)
        else:
            found = vectors.nearest(node.blob, node.count, None if only is None else only.ids())
        for distance, document_id in found:
            distances[document_id] = distance
        if node.count is not None:
            return Nearest(distances, only)
        return _set_of("METRIC - VECTOR DISTANCE", list(distances)) if distances else None

    def _yield_distances(self, name: bytes | None, distances: dict[int, float]) -> None:
        if name is None:
            return
        if self._index.definition.field(name) is not None:
            raise ReplyError(f"Property `{to_text(name)}` already exists in schema")
        if name in self.distances:
            raise ReplyError(f"Property `{to_text(name)}` specified more than once")
        self.distances[name] = distances


def _spelled_tag(node: Node, folds_case: bool) -> bytes:
    """It is also left in the node, where FT.EXPLAIN shows it."""
    if not isinstance(node, nodes.Word):
        return b" ".join([_spelled_tag(word, folds_case) for word in node.children])
    text = unescape(node.text)
    node.text = lower(text) if folds_case else text
    return node.text


def _weighted(matcher: Matcher, weight: float) -> Matcher:
    matcher.weight = weight
    return matcher


def _set_of(label: str, ids: list[int]) -> Matcher:
    members: dict[int, None] = dict.fromkeys(sorted(ids))
    return SetMatcher(label, members)


def is_in_fields(hits: dict[int, Hit], mask: int) -> bool:
    if mask == ALL_FIELDS:
        return True
    for hit in hits.values():
        if hit.fields & mask:
            return True
    return False

"""A query bound to an index: a tree of matchers, each of which knows a set of documents.

A matcher can list its documents, or be asked about one. An intersection lists only its smallest
child and asks the others, so that a query costs what its most selective clause matches.
"""

from itertools import islice
from typing import Any, Final, TypeAlias, final

from librt.vecs import vec
from mypy_extensions import i64, mypyc_attr

from respstore.base.errors import ReplyError
from respstore.base.numbers import IS_INTERPRETED
from respstore.modules.search.indexing.document import Document
from respstore.modules.search.indexing.index import Index
from respstore.modules.search.indexing.schema import Field
from respstore.modules.search.indexing.terms import Hit
from respstore.modules.search.query.limits import MOST_DEPTH_SHOWN, QueryTimer
from respstore.modules.search.query.nodes import ALL_FIELDS, ANY_SLOP
from respstore.modules.search.query.positions import are_in_order, are_near

# A document's id. Were it typed as an int, compiled code would make a new object for each look-up.
Id: TypeAlias = Any

_NO_HIT: Final = Hit(0, 0, [])
_NO_POSITIONS: Final[list[int]] = []
# A union of more children than this may build a table of which of them each document has.
_FEW_CHILDREN: Final = 4
# With more children than this, that table is quicker than following each child's list.
# Interpreted, looking a document up always is.
_MOST_FOLLOWED: Final[int] = 0 if IS_INTERPRETED else 8
_NO_MATCHERS: Final[list["Matcher"]] = []
_MOST_UNMERGED: Final = 100_000
_PAST_ALL_IDS: Final = 1 << 61


@mypyc_attr(acyclic=True)
class Matcher:
    """As it stands, it matches nothing. `label` is its type in FT.PROFILE."""

    def __init__(self, label: str, estimate: int) -> None:
        self.label = label
        # It matches no more documents than this.
        self.estimate = estimate
        self.weight = 1.0
        # What the older scorers count for a match that has no term.
        self.frequency = 0
        self.is_everything = False
        self.children: list[Matcher] = _NO_MATCHERS

    def ids(self) -> list[Id]:
        """All of its documents, in ascending order."""
        return []

    def first_ids(self, most: int) -> list[Id]:
        return self.ids()[:most]

    def seek(self, document_id: Id) -> bool:
        """Whether it matches. If so, its other methods and `hit` or `found` then say how."""
        return False

    def keep(self, ids: list[Id]) -> list[Id]:
        return [document_id for document_id in ids if self.seek(document_id)]

    def positions(self) -> list[int]:
        """Where its words are, in ascending order."""
        return _NO_POSITIONS

    def add_terms(self, terms: list["TermMatcher"]) -> None:
        """List the terms that count for the match."""


@final
@mypyc_attr(acyclic=True)
class TermMatcher(Matcher):
    """One word, stem or tag."""

    def __init__(self, label: str, term: bytes, hits: dict[Id, Hit], mask: int) -> None:
        super().__init__(label, len(hits))
        self.term = term
        self.hits = hits
        self._mask = mask
        self.hit = _NO_HIT
        # How rare the term is, which a scorer works out when it first needs it.
        self.rarity = -1.0

    def ids(self) -> list[Id]:
        if self._mask == ALL_FIELDS:
            return list(self.hits)
        return [document_id for document_id, hit in self.hits.items() if hit.fields & self._mask]

    def seek(self, document_id: Id) -> bool:
        hit = self.hits.get(document_id)
        if hit is None:
            return False
        self.hit = hit
        return self._mask == ALL_FIELDS or hit.fields & self._mask != 0

    def keep(self, ids: list[Id]) -> list[Id]:
        if self._mask == ALL_FIELDS:
            return list(filter(self.hits.__contains__, ids))
        return super().keep(ids)

    def positions(self) -> list[int]:
        return self.hit.positions

    def add_terms(self, terms: list["TermMatcher"]) -> None:
        terms.append(self)


@final
class SetMatcher(Matcher):
    """Documents that were found beforehand. They are the keys of `members`, in ascending order."""

    def __init__(self, label: str, members: dict[Id, Any]) -> None:
        super().__init__(label, len(members))
        self._members = members

    def ids(self) -> list[Id]:
        return list(self._members)

    def first_ids(self, most: int) -> list[Id]:
        return list(islice(self._members, min(most, self.estimate)))

    def seek(self, document_id: Id) -> bool:
        return document_id in self._members


@final
class RangeMatcher(Matcher):
    """Both ends are included."""

    def __init__(self, index: Index, field: Field, low: float, high: float) -> None:
        self._numbers = index.numbers[field.name]
        super().__init__("NUMERIC", self._numbers.count_between(low, high))
        self.frequency = 1
        self.low = low
        self.high = high
        self._field = field
        self._documents: dict[Id, Document] = index.documents
        self._may_repeat = index.definition.on_json

    def ids(self) -> list[Id]:
        found = self._numbers.between(self.low, self.high)
        return sorted(set(found) if self._may_repeat else found)

    def seek(self, document_id: Id) -> bool:
        for number in self._documents[document_id].numbers(self._field):
            if self.low <= number <= self.high:
                return True
        return False


class Group(Matcher):
    """A matcher whose score is made of those of its children."""

    def __init__(self, label: str, estimate: int, children: list[Matcher]) -> None:
        super().__init__(label, estimate)
        self.children = children
        # The children that count for the last document sought.
        self.found = children

    def positions(self) -> list[int]:
        return _merged_positions(self.found)

    def add_terms(self, terms: list[TermMatcher]) -> None:
        for child in self.found:
            child.add_terms(terms)


@final
class Intersection(Group):
    def __init__(
        self, children: list[Matcher], slop: int, in_order: bool, timer: QueryTimer
    ) -> None:
        self._smallest_first = sorted(children, key=_estimate)
        # Scores are added up in Redis's order, which shows in their last digit.
        scored = children if in_order else sorted(children, key=_order_in_redis)
        super().__init__("INTERSECT", self._smallest_first[0].estimate, scored)
        self._checks_positions = in_order or slop != ANY_SLOP
        self._slop: i64 = 1 << 62 if slop == ANY_SLOP else min(slop, 1 << 62)
        self._in_order = in_order
        self.is_phrase = False
        self._timer = timer

    def ids(self) -> list[Id]:
        if not self.estimate:
            return []
        ids = self._smallest_first[0].ids()
        for child in self._smallest_first[1:]:
            self._timer.spend(len(ids))
            ids = child.keep(ids)
        return self.keep(ids) if self._checks_positions else ids

    def seek(self, document_id: Id) -> bool:
        self._timer.spend(len(self.children))
        for child in self._smallest_first:
            if not child.seek(document_id):
                return False
        if not self._checks_positions:
            return True
        clauses = positions_of_each(self.children)
        if len(clauses) < 2:
            return True
        for positions in clauses:
            self._timer.spend(len(positions))
        return (
            are_in_order(clauses, self._slop, self.is_phrase)
            if self._in_order
            else are_near(clauses, self._slop)
        )


@final
class _Follower:
    """Follows several lists of ids as ascending ids are asked about, which needs no look-ups."""

    def __init__(self, lists: list[list[Id]]) -> None:
        self._lists = lists
        self._places = vec[i64]([0] * len(lists))
        # Of each list, the id at its place.
        self._heads = vec[i64]([ids[0] if ids else _PAST_ALL_IDS for ids in lists])
        self.latest_id: i64 = 0

    def having(self, document_id: i64) -> i64:
        """A bit for each list that has the id, which must be no lower than `latest_id`."""
        self.latest_id = document_id
        heads, places = self._heads, self._places
        bits: i64 = 0
        for which in range(len(heads)):
            while heads[which] < document_id:
                ids = self._lists[which]
                place = places[which] + 1
                places[which] = place
                heads[which] = ids[place] if place < len(ids) else _PAST_ALL_IDS
            bits |= i64(heads[which] == document_id) << which
        return bits


@final
class Union(Group):
    """With `counts_one`, as for a prefix, only the first child that matches adds to the score."""

    def __init__(
        self, children: list[Matcher], description: bytes, counts_one: bool, timer: QueryTimer
    ) -> None:
        estimate = 0
        for child in children:
            estimate += child.estimate
        super().__init__("UNION", estimate, children)
        self.description = description
        self.found = []
        self._counts_one = counts_one
        self._timer = timer
        self._sought: Id = 0
        self._questions = 0
        self._children_by_id: dict[Id, list[Matcher]] | None = None
        # These come with `ids`: a follower of few children, or else the lists of many.
        self._follower: _Follower | None = None
        self._lists: list[list[Id]] = []
        # The children for each result that the follower has given. The lists never change.
        self._children_by_bits: list[list[Matcher] | None] = []

    def ids(self) -> list[Id]:
        is_few = len(self.children) <= _MOST_FOLLOWED
        lists: list[list[Id]] = []
        merged: list[Id] = []
        distinct_count = 0
        for child in self.children:
            ids = child.ids()
            self._timer.spend(len(ids))
            merged.extend(ids)
            if is_few or self.estimate <= _MOST_UNMERGED:
                lists.append(ids)
            # Many children may have the same documents.
            if len(merged) > 2 * distinct_count + _MOST_UNMERGED:
                merged = _distinct(merged)
                distinct_count = len(merged)
        if is_few:
            self._follower = _Follower(lists)
            self._children_by_bits = [None] * (1 << len(lists))
        else:
            self._lists = lists
        return _distinct(merged)

    def seek(self, document_id: Id) -> bool:
        self._sought = document_id
        follower = self._follower
        number: i64 = document_id
        if follower is not None and number >= follower.latest_id:
            candidates = self._children_in(follower.having(number))
        else:
            candidates = self._candidates(document_id)
        # Most often all the candidates match, and their list can serve as it is.
        found = candidates
        place = 0
        for child in candidates:
            if child.seek(document_id):
                if self._counts_one:
                    found = candidates if len(candidates) == 1 else [child]
                    break
                if found is not candidates:
                    found.append(child)
                place += 1
            elif found is candidates:
                found = candidates[:place]
        self.found = found
        return len(found) > 0

    def _children_in(self, bits: i64) -> list[Matcher]:
        children = self._children_by_bits[bits]
        if children is None:
            children = [each for place, each in enumerate(self.children) if bits >> place & 1]
            self._children_by_bits[bits] = children
        self._timer.spend(len(children))
        return children

    def _candidates(self, document_id: Id) -> list[Matcher]:
        """Every child is asked until that has cost as much as listing them all would."""
        if self._children_by_id is None:
            self._timer.spend(len(self.children))
            self._questions += len(self.children)
            is_cheaper = len(self.children) <= _FEW_CHILDREN or self._questions <= self.estimate
            if is_cheaper and not self._lists:
                return self.children
            self._children_by_id = self._list_children()
        return self._children_by_id.get(document_id) or _NO_MATCHERS

    def _list_children(self) -> dict[Id, list[Matcher]]:
        table: dict[Id, list[Matcher]] = {}
        for place, child in enumerate(self.children):
            alone = [child]
            for document_id in self._lists[place] if self._lists else child.ids():
                others = table.get(document_id)
                table[document_id] = alone if others is None else others + alone
                self._timer.spend(1 if others is None else len(others))
        return table

    def positions(self) -> list[int]:
        if not self._counts_one:
            return _merged_positions(self.found)
        sought = self._sought
        return _merged_positions([each for each in self._candidates(sought) if each.seek(sought)])


@final
class Negation(Matcher):
    def __init__(self, child: Matcher, index: Index, timer: QueryTimer) -> None:
        super().__init__("NOT", len(index.documents))
        self._timer = timer
        self.children = [child]
        self._child = child
        self._documents: dict[Id, Document] = index.documents

    def ids(self) -> list[Id]:
        excluded = set(self._child.ids())
        self._timer.spend(self.estimate)
        return [document_id for document_id in self._documents if document_id not in excluded]

    def seek(self, document_id: Id) -> bool:
        return not self._child.seek(document_id)


@final
class Bonus(Matcher):
    """An optional clause. It matches every document, and scores as its child where that does."""

    def __init__(self, child: Matcher, index: Index) -> None:
        super().__init__("OPTIONAL", len(index.documents))
        self.children = [child]
        self.weight = 0.0
        self.frequency = 1
        self.found: Matcher | None = None
        self._documents: dict[Id, Document] = index.documents

    def ids(self) -> list[Id]:
        return list(self._documents)

    def seek(self, document_id: Id) -> bool:
        child = self.children[0]
        self.found = child if child.seek(document_id) else None
        return True

    def keep(self, ids: list[Id]) -> list[Id]:
        return ids

    def positions(self) -> list[int]:
        return _NO_POSITIONS if self.found is None else self.found.positions()

    def add_terms(self, terms: list[TermMatcher]) -> None:
        if self.found is not None:
            self.found.add_terms(terms)


@final
class Nearest(Group):
    """A KNN, whose documents are already found. With a filter, it scores as the filter does."""

    def __init__(self, distances: dict[int, float], only: Matcher | None) -> None:
        children = [] if only is None else [SetMatcher("VECTOR", dict.fromkeys(distances)), only]
        super().__init__("VECTOR", len(distances), children)
        self._distances = distances

    def ids(self) -> list[Id]:
        """Nearest first, which it may be as it is always the root."""
        return list(self._distances)

    def seek(self, document_id: Id) -> bool:
        return not self.children or self.children[1].seek(document_id)


def _distinct(ids: list[Id]) -> list[Id]:
    """In ascending order. Python's sort merges the ascending runs that the list is made of."""
    if IS_INTERPRETED:
        return sorted(set(ids))
    ids.sort()
    distinct: list[Id] = []
    previous: i64 = -1
    for each in ids:
        number: i64 = each
        if number != previous:
            distinct.append(each)
            previous = number
    return distinct


def check_showable(matcher: Matcher, depth: int = 1) -> None:
    if depth > MOST_DEPTH_SHOWN:
        raise ReplyError(f"A query whose clauses are shown may be nested {MOST_DEPTH_SHOWN} deep")
    for child in matcher.children:
        check_showable(child, depth + 1)


def positions_of_each(matchers: list[Matcher]) -> list[list[int]]:
    """Those that have no positions, such as tags and ranges, are left out."""
    clauses: list[list[int]] = []
    for matcher in matchers:
        positions = matcher.positions()
        if positions:
            clauses.append(positions)
    return clauses


def _merged_positions(matchers: list[Matcher]) -> list[int]:
    if len(matchers) == 1:
        return matchers[0].positions()
    merged: set[int] = set()
    for matcher in matchers:
        merged.update(matcher.positions())
    return sorted(merged)


def _estimate(matcher: Matcher) -> int:
    return matcher.estimate


def _order_in_redis(matcher: Matcher) -> int:
    return 0 if isinstance(matcher, Intersection) else matcher.estimate

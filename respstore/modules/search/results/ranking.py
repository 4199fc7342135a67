"""Picks the first matches by score or by a field, without sorting those that no page needs."""

from heapq import nlargest, nsmallest
from typing import final

from respstore.base.errors import ReplyError, to_text
from respstore.modules.search.aggregation.loading import Loader
from respstore.modules.search.expression.values import plain
from respstore.modules.search.indexing.document import Document
from respstore.modules.search.indexing.schema import NUMERIC, Field
from respstore.modules.search.indexing.stored import stored_value
from respstore.modules.search.lowest import Lowest
from respstore.modules.search.query.execution import Query
from respstore.modules.search.query.limits import QueryTimeoutError
from respstore.modules.search.query.matchers import Id
from respstore.values.hash import HashValue


def by_score(query: Query, ids: list[Id], most: int) -> list[int]:
    """Of equal scores, the document that was written first comes first. `ids` are ascending."""
    if query.scores_are_equal():
        return ids[:most]
    lowest = Lowest(most)
    documents = query.index.documents
    try:
        if query.matcher().is_everything and len(ids) == len(documents):
            for place, document in enumerate(documents.values()):
                lowest.offer(-query.raw_score_of_any(document), place)
        else:
            for place in range(len(ids)):
                lowest.offer(-query.raw_score(ids[place]), place)
    except QueryTimeoutError:
        query.timer.cut_short()
    return [ids[place] for place in lowest.places()]


@final
class SortKey:
    """SORTBY's field or distance."""

    def __init__(self, query: Query, name: bytes) -> None:
        self.name = name
        self._query = query
        self._distances = query.distances.get(name)
        self._field: Field | None = query.index.definition.field(name)
        if self._distances is None and self._field is None:
            raise ReplyError(f"Property `{to_text(name)}` not loaded nor in schema")
        self._loader = Loader(name, name, query.index.definition, query.options)

    def value(self, document: Document) -> object:
        """A float, bytes, or None if the document has none."""
        field = self._field
        if field is None:
            return None if self._distances is None else self._distances.get(document.id)
        if field.sortable:
            return document.sort_value(field)
        if field.kind == NUMERIC:
            numbers = document.numbers(field)
            if numbers:
                return numbers[0]
        stored = stored_value(self._query.index, document.key)
        values: dict[bytes, object] = {}
        if stored is not None:
            self._loader.load(document.key, stored, values)
        return plain(values.get(self.name))

    def text(self, document: Document) -> bytes | None:
        """What the hash holds under the name of a field that is not SORTABLE."""
        stored = stored_value(self._query.index, document.key)
        if self._field is None or self._field.sortable or not isinstance(stored, HashValue):
            return None
        return stored.get(self.name)

    def _walk_numbers(self, ids: list[int], most: int, descending: bool) -> list[int] | None:
        """Where most documents match, the field's own order soon gives a page of them.

        It gives up, with None, when that has cost as much as reading every match would.
        """
        query, field = self._query, self._field
        # A JSON field may have several numbers, of which only the first counts.
        if field is None or field.kind != NUMERIC or query.index.definition.on_json:
            return None
        if ids is not query.matches() or most * len(query.index.documents) > len(ids) ** 2:
            return None
        root = query.matcher()
        runs = query.index.numbers[field.name].id_runs()
        found: list[int] = []
        steps_left = len(ids)
        for run in runs[::-1] if descending else runs:
            query.timer.spend(len(run))
            for document_id in run[::-1] if descending else run:
                if root.seek(document_id):
                    found.append(document_id)
                    if len(found) == most:
                        return found
            steps_left -= len(run)
            if steps_left <= 0:
                break
        return None

    def first(self, ids: list[Id], most: int, descending: bool) -> list[int]:
        """Documents without a value come last either way. Equals go by id, in the same direction.

        `ids` are ascending.
        """
        timer = self._query.timer
        try:
            walked = self._walk_numbers(ids, most, descending)
        except QueryTimeoutError:
            timer.cut_short()
            return []
        if walked is not None:
            return walked
        documents: dict[Id, Document] = self._query.index.documents
        if descending:
            ids = ids[::-1]
        sign = -1.0 if descending else 1.0
        numbers = Lowest(most)
        texts: list[bytes] = []
        with_text: list[int] = []
        without: list[int] = []
        try:
            for place in range(len(ids)):
                timer.spend(1)
                value = self.value(documents[ids[place]])
                if isinstance(value, float):
                    numbers.offer(sign * value, place)
                elif isinstance(value, bytes):
                    texts.append(value)
                    with_text.append(place)
                elif len(without) < most:
                    without.append(place)
        except QueryTimeoutError:
            timer.cut_short()
        places = numbers.places()
        if texts:
            pick = nlargest if descending else nsmallest
            places += [with_text[each] for each in pick(most, range(len(texts)), texts.__getitem__)]
        return [ids[place] for place in (places + without)[:most]]

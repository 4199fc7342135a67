"""One FT.SEARCH: finds the page of documents, and builds the reply in either protocol."""

from typing import Final, final

from respstore.core.session import Session
from respstore.modules.json.value import JsonValue
from respstore.modules.search.aggregation.loading import Loader
from respstore.modules.search.aggregation.pipeline import as_reply
from respstore.modules.search.expression.values import plain
from respstore.modules.search.indexing.document import Document
from respstore.modules.search.indexing.index import Index
from respstore.modules.search.indexing.reading import json_nodes
from respstore.modules.search.indexing.schema import Field
from respstore.modules.search.indexing.stored import stored_value
from respstore.modules.search.query import nodes
from respstore.modules.search.query.execution import Query
from respstore.modules.search.query.limits import QueryTimeoutError
from respstore.modules.search.replies import FIELDS_LABEL, SCORE_LABEL, VALUES_LABEL, results_map
from respstore.modules.search.results.highlighting import Highlighter, check_highlights
from respstore.modules.search.results.ranking import SortKey, by_score
from respstore.modules.search.results.request import SearchRequest
from respstore.resp.replies import MapReply, Reply, Status
from respstore.values.hash import HashValue

_ID: Final = Status("id")
_PAYLOAD: Final = Status("payload")
_SORT_KEY: Final = Status("sortkey")


@final
class Search:
    def __init__(self, session: Session, index: Index, request: SearchRequest) -> None:
        self._session = session
        self._index = index
        self._request = request
        self._has_excerpts = bool(request.markups or request.summaries)
        if self._has_excerpts:
            check_highlights(index.definition)
        is_scored = request.sort_by is None or request.with_scores or self._has_excerpts
        self.query = Query(session, index, request.text, request.options, is_scored)
        self._sort_key: SortKey | None = None
        self._highlighter: Highlighter | None = None
        self._loaders: list[Loader] = []
        self._sortable_fields: list[Field] = []
        self._sortable_loaders: list[Loader] = []
        # The names of the reply's fields, in the order in which the page first had them.
        self._columns: dict[bytes, None] = {}
        self._reply_bytes = 0

    def reply(self) -> Reply:
        return self.reply_with(self.query.matches_in_time())

    def reply_with(self, ids: list[int]) -> Reply:
        page = self._page(ids)
        rows: list[Reply] = []
        try:
            self._add_rows(rows, page)
        except QueryTimeoutError:
            self.query.timer.cut_short()
        return self._shaped(len(ids) if self._request.options.counts else len(page), rows)

    def _page(self, ids: list[int]) -> list[int]:
        request, query = self._request, self.query
        most = min(request.offset + request.count, request.options.config.search_max_search_results)
        if not most:
            return []
        is_nearest = isinstance(query.root, nodes.Vector) and query.root.count is not None
        if is_nearest:
            ids = sorted(ids)
        if request.sort_by is not None:
            self._sort_key = SortKey(query, request.sort_by)
            ranked = self._sort_key.first(ids, most, request.descending)
        elif request.options.counts or is_nearest or _has_text(query.root):
            ranked = by_score(query, ids, most)
        else:
            ranked = ids[:most]
        return ranked[request.offset :]

    def _shaped(self, total: int, rows: list[Reply]) -> Reply:
        if not self._session.reads_resp3():
            rows.insert(0, total)
            return rows
        return results_map(rows, total, self._request.options.expand, self.query.timer.warnings())

    def _add_rows(self, rows: list[Reply], page: list[int]) -> None:
        """In RESP3 a map for each document, and in RESP2 the maps' values one after another."""
        request = self._request
        if request.with_fields and request.count:
            self._prepare_fields()
        scores = self.query.scores(page) if request.with_scores else []
        is_map = self._session.reads_resp3()
        for place in range(len(page)):
            document = self._index.documents[page[place]]
            row: list[Reply] = []
            _add(row, is_map, _ID, document.key)
            if request.explains_scores:
                _add(
                    row, is_map, SCORE_LABEL, [scores[place], self.query.explain_score(document.id)]
                )
            elif request.with_scores:
                _add(row, is_map, SCORE_LABEL, scores[place])
            if request.with_payloads:
                _add(row, is_map, _PAYLOAD, document.payload)
            if request.with_sort_keys:
                _add(row, is_map, _SORT_KEY, self._spelled_sort_key(document))
            if request.with_fields:
                _add(row, is_map, FIELDS_LABEL, MapReply(self._fields(document)))
            if is_map:
                _add(row, is_map, VALUES_LABEL, [])
                rows.append(MapReply(row))
            else:
                rows.extend(row)

    def _spelled_sort_key(self, document: Document) -> Reply:
        value = None if self._sort_key is None else self._sort_key.value(document)
        if isinstance(value, float) and self._sort_key is not None:
            # Loading the whole hash puts its text in the place of a number that is not SORTABLE.
            request = self._request
            if request.with_fields and request.returned is None:
                value = self._sort_key.text(document) or value
        if isinstance(value, float):
            return b"#%.17g" % value
        return b"$" + value if isinstance(value, bytes) else None

    def _prepare_fields(self) -> None:
        """Distances come first, then the fields that options name, and then the rest."""
        request, definition = self._request, self._index.definition
        names = list(self.query.distances)
        if request.sort_by is not None:
            names.append(request.sort_by)
        names += request.excerpted
        sources = request.returned
        if sources is not None:
            names = [name for name in names if name in sources]
        else:
            sources = {}
            for name in names:
                field = definition.field(name)
                if field is not None and field.sortable:
                    self._sortable_fields.append(field)
                elif name == request.sort_by:
                    sources[name] = name
            if definition.on_json:
                sources[b"$"] = b"$"
        for name, source in sources.items():
            names.append(name)
            if name not in self.query.distances:
                loader = Loader(name, source, definition, request.options)
                self._loaders.append(loader)
                field = definition.field(source)
                if definition.on_json and field is not None and field.sortable:
                    self._sortable_loaders.append(loader)
        self._columns = dict.fromkeys(names)
        if self._has_excerpts:
            self._highlighter = Highlighter(self._session, self.query, request)

    def _fields(self, document: Document) -> list[Reply]:
        values = self._values(document)
        if self._highlighter is not None:
            self._highlighter.apply(document, values)
        for hidden in self._index.definition.hidden_fields():
            if hidden is not None:
                values.pop(hidden, None)
        flat: list[Reply] = []
        size = 0
        for name in self._columns:
            if name in values:
                value = values[name]
                flat.append(name)
                shown = as_reply(value, self._request.options.expand)
                flat.append(shown)
                size += len(shown) if isinstance(shown, bytes) else 0
        self.query.timer.spend(len(self._columns) + (size >> 10))
        self._reply_bytes += size
        self._session.check_reply_size(self._reply_bytes)
        return flat

    def _values(self, document: Document) -> dict[bytes, object]:
        values: dict[bytes, object] = {}
        stored = stored_value(self._index, document.key)
        if stored is None:
            return values
        for loader in self._loaders:
            loader.load(document.key, stored, values)
        for loader in self._sortable_loaders:
            # Redis has a SORTABLE field's lone value at hand, and returns it without an array.
            found = json_nodes(stored, loader.path) if isinstance(stored, JsonValue) else []
            if len(found) == 1 and not isinstance(found[0], list):
                values[loader.name] = plain(values[loader.name])
        if self._request.returned is None:
            # These are shown as they are sorted, unless the hash has a field of the same name.
            for field in self._sortable_fields:
                value = document.sort_value(field)
                if value is not None:
                    values[field.name] = value
            if isinstance(stored, HashValue):
                flat = stored.flat()
                for place in range(0, len(flat), 2):
                    values[flat[place]] = flat[place + 1]
                    self._columns[flat[place]] = None
        for name, distances in self.query.distances.items():
            distance = distances.get(document.id)
            if distance is not None:
                values[name] = distance
        return values


def _add(row: list[Reply], is_map: bool, label: Status, value: Reply) -> None:
    if is_map:
        row.append(label)
    row.append(value)


def _has_text(node: nodes.Node) -> bool:
    """WITHOUTCOUNT ranks by score only a query that has a term of a TEXT field."""
    if isinstance(node, (nodes.Word, nodes.Affix, nodes.Wildcard, nodes.Fuzzy)):
        return True
    return not isinstance(node, nodes.Tags) and any([_has_text(child) for child in node.children])

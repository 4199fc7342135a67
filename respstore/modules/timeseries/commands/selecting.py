"""Commands that find their series by label, and so name no key."""

from collections.abc import Iterable
from typing import Final, final

from respstore.base.errors import ReplyError
from respstore.base.releases import Since
from respstore.core.hooks import Target
from respstore.core.session import Session
from respstore.core.spec.flags import NEEDS_ALL_KEYS, READ
from respstore.keyspace.partition import NO_DEADLINE, Partition
from respstore.modules.timeseries.aggregators import FIRST, LAST, NAMES, WEIGHTED
from respstore.modules.timeseries.commands.access import (
    ABSENT,
    NEWEST,
    NOT_IN_FAST,
    Options,
    arity_error,
    family,
    refusal,
)
from respstore.modules.timeseries.commands.ranges import RANGE_USAGE, aggregator_named, read_query
from respstore.modules.timeseries.commands.replies import (
    labels_reply,
    last_sample_reply,
    rows_of,
    rows_reply,
)
from respstore.modules.timeseries.labels import Filter, Labels, index_in, parse_filters
from respstore.modules.timeseries.query import Query, reduce_rows
from respstore.modules.timeseries.value import Series
from respstore.resp.replies import MapReply, NestedMap, Reply, SetReply

series_by_label: Final = family()

_WITH_EXCLUDE_EMPTY: Final = Since(NEWEST)
_LABELS_USAGE: Final = "[WITHLABELS|SELECTED_LABELS label...]"
_RANGES_USAGE: Final = (
    f"{RANGE_USAGE} {_LABELS_USAGE} [EXCLUDEEMPTY] FILTER label-filter..."
    " [GROUPBY label REDUCE reducer]"
)
_MOST_SELECTED_LABELS: Final = 50
_AFTER_SELECTED_LABELS: Final = frozenset(
    b"WITHLABELS AGGREGATION LIMIT GROUPBY REDUCE FILTER FILTER_BY_VALUE FILTER_BY_TS COUNT"
    b" EXCLUDEEMPTY".split()
)


def _passing(db: Partition, filters: list[Filter]) -> list[Series]:
    """In order of key, and with those that have expired but are not yet removed."""
    passing: list[Series] = []
    for key in sorted(index_in(db.data.indexes).candidates(filters)):
        series = db.data.get(key)
        assert isinstance(series, Series)
        if all(each.passes(series.labels) for each in filters):
            passing.append(series)
    return passing


def _filter_words(options: Options) -> list[bytes]:
    end = options.place(b"GROUPBY")
    return options.words[
        options.place(b"FILTER") + 1 : len(options.words) if end == ABSENT else end
    ]


def _selected(db: Partition, args: list[bytes]) -> list[Target]:
    """The keys whose locks a request must wait for."""
    try:
        filters = parse_filters(_filter_words(Options(args)))
    except ReplyError:
        return []
    return [(db, series.key) for series in _passing(db, filters)]


def _may_read(session: Session, key: bytes) -> bool:
    return session.instance.permissions.may_read(session, session.db.acl_name(), key)


def _is_visible(session: Session, key: bytes) -> bool:
    return _may_read(session, key) and session.db.find(key) is not None


def _listed(session: Session, filters: list[Filter]) -> list[Series]:
    """For a listing, which leaves out what the user may not read."""
    session.db.keyspace.durability.saw_everything()
    return [each for each in _passing(session.db, filters) if _is_visible(session, each.key)]


def _read_all(session: Session, filters: list[Filter]) -> list[Series]:
    """For a read of samples, which is refused rather than answered in part."""
    db = session.db
    db.keyspace.durability.saw_everything()
    found = [each for each in _passing(db, filters) if db.read(each.key) is not None]
    if not all(_may_read(session, each.key) for each in found):
        raise ReplyError(
            "NOPERM TSDB: current user doesn't have read permission to one or more keys that match"
            " the specified filter"
        )
    return found


@final
class _Listing:
    """A reply with an entry for each series: its name, the labels asked for, and more."""

    def __init__(self, session: Session, options: Options) -> None:
        self.is_map = session.reads_resp3()
        self._entries: list[Reply] = []
        self._shows_all = options.has(b"WITHLABELS")
        self._shown: list[bytes] = []
        if not options.has(b"SELECTED_LABELS"):
            return
        if self._shows_all:
            raise refusal("cannot accept WITHLABELS and SELECT_LABELS together")
        for word in options.words[options.place(b"SELECTED_LABELS") + 1 :]:
            if word.upper() in _AFTER_SELECTED_LABELS:
                break
            self._shown.append(word)
        if len(self._shown) > _MOST_SELECTED_LABELS:
            raise refusal("reached max size for SELECT_LABELS")
        if not self._shown:
            raise refusal("SELECT_LABELS should have at least 1 parameter")

    def add(
        self, name: bytes, labels: Labels, facts: list[Reply], samples: Reply, derived: Labels
    ) -> None:
        """RESP3 has the `facts`, and RESP2 has `derived` labels in their place."""
        if self._shows_all:
            shown = labels_reply(labels if self.is_map else labels + derived)
        else:
            shown = self._chosen(labels + derived)
        if self.is_map:
            self._entries += [name, [shown, *facts, samples]]
        else:
            self._entries.append([name, shown, samples])

    def reply(self) -> Reply:
        return MapReply(self._entries) if self.is_map else self._entries

    def _chosen(self, labels: Labels) -> Reply:
        flat: list[Reply] = []
        for wanted in self._shown:
            matches = [label for label in labels if label[0].lower() == wanted.lower()]
            flat += [matches[0][0], matches[0][1]] if matches else [wanted, None]
        return NestedMap(flat)


@series_by_label.command(
    "TS.QUERYINDEX label-filter...",
    READ | NEEDS_ALL_KEYS,
    "List the time series whose labels pass the filters.",
    categories=NOT_IN_FAST,
)
def query_index(session: Session, words: list[bytes]) -> Reply:
    return SetReply([series.key for series in _listed(session, parse_filters(words))])


def _has_visible(session: Session, key_sets: Iterable[set[bytes]]) -> bool:
    # Looking a key up could remove it from the set that is being walked, if it has expired.
    db = session.db
    for keys in key_sets:
        for key in keys:
            deadline_ms = db.deadline_ms(key)
            is_live = deadline_ms == NO_DEADLINE or not db.is_past(deadline_ms)
            if is_live and _may_read(session, key):
                return True
    return False


@series_by_label.command(
    "TS.QUERYLABELS (LABELS|VALUES label) [FILTER label-filter...]",
    READ | NEEDS_ALL_KEYS,
    "List the names of time series' labels, or the values of one label.",
    categories=NOT_IN_FAST,
    since=NEWEST,
)
def query_labels(session: Session, _: list[bytes]) -> Reply:
    kind, words = session.request[1].upper(), session.request[2:]
    if kind not in (b"LABELS", b"VALUES"):
        raise refusal("unknown subtype, must be one of LABELS|VALUES")
    if kind == b"VALUES" and not words:
        raise arity_error(session)
    wanted = words.pop(0) if kind == b"VALUES" else None
    if words and words[0].upper() != b"FILTER":
        raise refusal("unknown argument, expected FILTER")
    if len(words) == 1:
        raise refusal("FILTER given with no filter expressions")
    if words:
        labels = [
            label for each in _listed(session, parse_filters(words[1:])) for label in each.labels
        ]
        if wanted is None:
            return SetReply(sorted({name for name, _value in labels}))
        return SetReply(sorted({value for name, value in labels if name == wanted}))
    session.db.keyspace.durability.saw_everything()
    index = index_in(session.db.data.indexes).keys
    if wanted is None:
        return SetReply(
            [name for name in sorted(index) if _has_visible(session, index[name].values())]
        )
    by_value = index.get(wanted, {})
    return SetReply([each for each in sorted(by_value) if _has_visible(session, [by_value[each]])])


@series_by_label.command(
    f"TS.MGET [LATEST] {_LABELS_USAGE} FILTER label-filter...",
    READ | NEEDS_ALL_KEYS,
    "Get the last sample of each time series whose labels pass the filters.",
    categories=NOT_IN_FAST,
    reaches=_selected,
)
def get_many(session: Session, words: list[bytes]) -> Reply:
    options = Options(words)
    if not options.has(b"FILTER"):
        raise arity_error(session)
    listing = _Listing(session, options)
    wants_latest = options.has(b"LATEST")
    for series in _read_all(session, parse_filters(words[options.place(b"FILTER") + 1 :])):
        sample = last_sample_reply(session, series, wants_latest)
        listing.add(series.key, series.labels, [], sample, [])
    return listing.reply()


def _ranges(session: Session, first: bytes, last: bytes, words: list[bytes], back: bool) -> Reply:
    options = Options(words)
    query = read_query(session, first, last, options, back)
    if not options.has(b"FILTER"):
        raise refusal("missing FILTER argument")
    listing = _Listing(session, options)
    grouping = options.place(b"GROUPBY")
    if ABSENT < grouping < options.place(b"FILTER"):
        raise refusal("GROUPBY should always come after filter")
    if not _filter_words(options):
        raise refusal("missing labels for filter argument")
    filters = parse_filters(_filter_words(options))
    exclusion = options.place(b"EXCLUDEEMPTY") if session.has(_WITH_EXCLUDE_EMPTY) else ABSENT
    if grouping != ABSENT:
        if exclusion not in (ABSENT, grouping + 1):
            raise refusal("EXCLUDEEMPTY is not allowed with GROUPBY")
        reducer = _read_reducer(session, words[grouping:], query)
        _add_groups(session, listing, _read_all(session, filters), query, words[-3], reducer)
        return listing.reply()
    facts: list[Reply] = [{"aggregators": [NAMES[kind] for kind in query.kinds]}]
    for series in _read_all(session, filters):
        rows = rows_of(session, series, query)
        if rows.stamps or exclusion == ABSENT:
            listing.add(series.key, series.labels, facts, rows_reply(session, rows), [])
    return listing.reply()


def _read_reducer(session: Session, clause: list[bytes], query: Query) -> int:
    if len(clause) != 4 or clause[2].upper() != b"REDUCE":
        raise arity_error(session)
    kind = aggregator_named(session, clause[3])
    if kind is None or kind in (FIRST, LAST, WEIGHTED):
        raise refusal("Invalid reducer type")
    if len(query.kinds) > 1:
        raise refusal("GROUPBY is not allowed when multiple aggregators are specified")
    return kind


def _add_groups(
    session: Session, listing: _Listing, found: list[Series], query: Query, label: bytes, kind: int
) -> None:
    groups: dict[bytes, list[Series]] = {}
    for series in found:
        for value in [value for name, value in series.labels if name == label][:1]:
            groups.setdefault(value, []).append(series)
    backward = query.backward
    # RedisTimeSeries aggregates each series forward, and sums round by their order. With a COUNT,
    # reading only the newest rows matters more.
    query.backward = backward and query.count > 0
    for value in sorted(groups):
        tables = [rows_of(session, series, query) for series in groups[value]]
        rows = reduce_rows(tables, kind, backward, query.count)
        keys = [series.key for series in groups[value]]
        listing.add(
            label + b"=" + value,
            [(label, value)],
            [{"reducers": [NAMES[kind]]}, {"sources": keys}],
            rows_reply(session, rows),
            [(b"__reducer__", NAMES[kind]), (b"__source__", b",".join(keys))],
        )


@series_by_label.command(
    f"TS.MRANGE {_RANGES_USAGE}",
    READ | NEEDS_ALL_KEYS,
    "Get a range of each time series whose labels pass the filters, or of groups of them.",
    categories=NOT_IN_FAST,
    reaches=_selected,
    arity=-4,
)
def ranges(session: Session, first: bytes, last: bytes, words: list[bytes]) -> Reply:
    return _ranges(session, first, last, words, False)


@series_by_label.command(
    f"TS.MREVRANGE {_RANGES_USAGE}",
    READ | NEEDS_ALL_KEYS,
    "As TS.MRANGE, newest first.",
    categories=NOT_IN_FAST,
    reaches=_selected,
    arity=-4,
)
def reverse_ranges(session: Session, first: bytes, last: bytes, words: list[bytes]) -> Reply:
    return _ranges(session, first, last, words, True)

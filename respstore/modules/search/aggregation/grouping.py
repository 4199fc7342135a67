"""GROUPBY, and the arguments of its reducers."""

from collections.abc import Callable
from functools import partial
from itertools import product
from typing import Final, TypeAlias, final

from respstore.base.errors import ReplyError, to_text
from respstore.base.numbers import parse_float, parse_int
from respstore.commands.arguments.options import OptionCursor
from respstore.modules.search.aggregation import reducers
from respstore.modules.search.aggregation.columns import Columns
from respstore.modules.search.aggregation.plan import Reduction, sort_keys
from respstore.modules.search.aggregation.reducers import Accumulator, identity
from respstore.modules.search.aggregation.rows import ResultRow, Run, Stage
from respstore.modules.search.aggregation.sorting import Gather
from respstore.modules.search.arguments import (
    bad_arguments,
    read_count,
    read_list,
    read_word,
    unknown_argument,
)
from respstore.values.footprint import OBJECT

Reducer: TypeAlias = Callable[[], Accumulator]

_LARGEST_SAMPLE: Final = 1000
# The reducers whose only argument is a property.
_SIMPLE: Final[dict[bytes, Callable[[bytes], Accumulator]]] = {
    b"SUM": lambda name: reducers.Sum(name, False),
    b"AVG": lambda name: reducers.Sum(name, True),
    b"MIN": lambda name: reducers.Extreme(name, False),
    b"MAX": lambda name: reducers.Extreme(name, True),
    b"STDDEV": reducers.Deviation,
    b"TOLIST": lambda name: reducers.Distinct(name, False),
    b"COUNT_DISTINCT": lambda name: reducers.Distinct(name, True),
    b"COUNT_DISTINCTISH": lambda name: reducers.Distinct(name, True),
}


@final
class Group(Gather):
    def __init__(
        self, upstream: Stage, run: Run, names: list[bytes], named_reducers: dict[bytes, Reducer]
    ) -> None:
        super().__init__(upstream, run)
        self.names = names
        self.reducers = named_reducers
        self.rows: list[ResultRow] = []
        self.groups: dict[object, list[Accumulator]] = {}
        self._latest: list[Accumulator] | None = None

    def gather(self) -> list[ResultRow]:
        while (row := self.upstream.next()) is not None:
            known = self._known_group(row)
            if known is not None:
                self._accumulate(row, known)
                continue
            values: list[object] = []
            has_list = False
            for name in self.names:
                value = row.get(name)
                has_list = has_list or isinstance(value, list)
                values.append(value)
            if not has_list:
                self._add(row, values)
                continue
            # A row with a list belongs to the group of each of its items.
            choices = [each or [None] if isinstance(each, list) else [each] for each in values]
            for choice in product(*choices):
                self._add(row, list(choice))
        rows, self.rows = self.rows, []
        for group_row, accumulators in zip(rows, self.groups.values(), strict=True):
            self.run.timer.spend(1 + len(accumulators))
            self.run.held_bytes -= group_row.memory_bytes()
            for name, accumulator in zip(self.reducers, accumulators, strict=True):
                group_row.values[name] = accumulator.result()
            self.run.hold(group_row.memory_bytes())
        self.groups, self._latest = {}, None
        self.run.total = len(rows)
        return rows

    def _known_group(self, row: ResultRow) -> list[Accumulator] | None:
        """Most often there is at most one name, and a group for its value already."""
        if len(self.names) != 1:
            return None if self.names else self._latest
        only = row.get(self.names[0])
        return self.groups.get(only) if isinstance(only, (bytes, float)) else None

    def _add(self, row: ResultRow, values: list[object]) -> None:
        key = identity(values[0] if len(values) == 1 else values)
        accumulators = self.groups.get(key)
        if accumulators is None:
            accumulators = self.groups[key] = [make() for make in self.reducers.values()]
            group_row = ResultRow(dict(zip(self.names, values, strict=True)), None, self.run)
            self.run.hold(group_row.memory_bytes() + 2 * OBJECT * (1 + len(accumulators)))
            self.rows.append(group_row)
            self._latest = accumulators
        self._accumulate(row, accumulators)

    def _accumulate(self, row: ResultRow, accumulators: list[Accumulator]) -> None:
        self.run.timer.spend(1 + len(accumulators))
        for accumulator in accumulators:
            accumulator.add(row)


def make_reducer(reduction: Reduction, columns: Columns) -> Reducer:
    function, clause = reduction.function.upper(), to_text(reduction.function)
    words = OptionCursor(reduction.arguments)
    if function in _SIMPLE:
        return partial(_SIMPLE[function], _read_property(words, clause, columns))
    if function == b"COUNT":
        if words.more():
            raise ReplyError("Count accepts 0 values only")
        return reducers.Count
    if function == b"RANDOM_SAMPLE":
        name, size = _read_property(words, clause, columns), read_count(words, "<sample size>")
        if size > _LARGEST_SAMPLE:
            raise ReplyError("Sample size too large")
        return partial(reducers.RandomSample, name, size)
    if function == b"QUANTILE":
        reducer = _read_quantile(words, clause, columns)
    elif function == b"FIRST_VALUE":
        name = _read_property(words, clause, columns)
        by = _read_property(words, clause, columns) if words.accept(b"BY") else None
        descending = by is not None and not words.accept(b"ASC") and words.accept(b"DESC")
        reducer = partial(reducers.FirstValue, name, by, descending)
    elif function == b"COLLECT":
        reducer = partial(reducers.Collect, _read_collection(words, columns))
    elif function in (b"HLL", b"HLL_SUM"):
        raise ReplyError(f"The reducer {clause}, which joins a cluster's results, is unsupported")
    else:
        raise ReplyError(f"No such reducer: {clause}")
    if words.more():
        raise unknown_argument(words, clause)
    return reducer


def _read_property(words: OptionCursor, clause: str, columns: Columns) -> bytes:
    if not words.more():
        raise ReplyError(f"Missing arguments for {clause}")
    return _required(words.word().removeprefix(b"@"), columns)


def _required(name: bytes, columns: Columns) -> bytes:
    if not columns.read_or_load(name):
        raise ReplyError(f"Property is not present in document or pipeline: `{to_text(name)}`")
    return name


def _read_quantile(words: OptionCursor, clause: str, columns: Columns) -> Reducer:
    name = _read_property(words, clause, columns)
    share = parse_float(read_word(words, clause))
    if share is None:
        raise bad_arguments(clause)
    if not 0 <= share <= 1:
        raise ReplyError("Percentage must be between 0.0 and 1.0")
    # The resolution says how well Redis estimates. The quantile here is exact.
    if words.more() and not 1 <= read_count(words, "<resolution>") <= _LARGEST_SAMPLE:
        raise ReplyError("Invalid resolution")
    return partial(reducers.Quantile, name, share)


def _read_collection(words: OptionCursor, columns: Columns) -> reducers.Collection:
    collection = reducers.Collection()
    if not words.accept(b"FIELDS"):
        raise bad_arguments(
            "COLLECT", "FIELDS: Required positional argument missing or out of order"
        )
    if words.accept(b"*"):
        collection.shown = columns.shown
    else:
        for name in read_list(words, "FIELDS"):
            collection.shown[_required(name.removeprefix(b"@"), columns)] = True
        if not collection.shown:
            raise ReplyError("Expected number of fields or `*` after FIELDS")
    while True:
        if words.accept(b"DISTINCT"):
            collection.is_distinct = True
        elif words.accept(b"SORTBY"):
            keys = sort_keys(read_list(words, "SORTBY"))
            collection.keys = [(_required(name, columns), descending) for name, descending in keys]
        elif words.accept(b"LIMIT", 2):
            offset, count = parse_int(words.word()), parse_int(words.word())
            if offset is None or offset < 0:
                raise ReplyError("LIMIT offset must be a non-negative integer")
            if count is None or count < 1:
                raise ReplyError("LIMIT count must be a positive integer")
            collection.offset, collection.count = offset, count
        else:
            return collection

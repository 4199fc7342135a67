"""What REDUCE computes. Each group has an accumulator for each reducer, which is shown its rows."""

import math
import random
from typing import Final, final

from respstore.modules.search.aggregation.rows import ResultRow, value_bytes
from respstore.modules.search.aggregation.sorting import SortKey, sorted_rows
from respstore.modules.search.expression.values import as_number, compare, plain
from respstore.values.footprint import DICT_ENTRY, FLOAT

# Our own, so that sampling leaves alone the sequence of a program that embeds the server.
_CHANCE: Final = random.Random()


def identity(value: object) -> object:
    """What stands for a value in a dict. It is the same for equal values, and for every NaN."""
    value = plain(value)
    if isinstance(value, list):
        return tuple([identity(item) for item in value])
    if isinstance(value, dict):
        return tuple([(name, identity(item)) for name, item in value.items()])
    return "nan" if isinstance(value, float) and math.isnan(value) else value


def _items(value: object) -> list[object]:
    return value if isinstance(value, list) else [value]


class Accumulator:
    def add(self, row: ResultRow) -> None:
        raise NotImplementedError

    def result(self) -> object:
        raise NotImplementedError


@final
class Count(Accumulator):
    def __init__(self) -> None:
        self.count = 0

    def add(self, row: ResultRow) -> None:
        self.count += 1

    def result(self) -> object:
        return float(self.count)


@final
class Sum(Accumulator):
    def __init__(self, name: bytes, averages: bool) -> None:
        self.name = name
        self.averages = averages
        self.count = 0
        self.total = 0.0

    def add(self, row: ResultRow) -> None:
        number = as_number(row.get(self.name))
        if number is not None:
            self.count += 1
            self.total += number

    def result(self) -> object:
        if self.count == 0:
            return math.nan
        return self.total / self.count if self.averages else self.total


@final
class Extreme(Accumulator):
    def __init__(self, name: bytes, is_greatest: bool) -> None:
        self.name = name
        self.is_greatest = is_greatest
        self.best = -math.inf if is_greatest else math.inf

    def add(self, row: ResultRow) -> None:
        number = as_number(row.get(self.name))
        if number is not None and (number > self.best if self.is_greatest else number < self.best):
            self.best = number

    def result(self) -> object:
        return self.best


@final
class Deviation(Accumulator):
    """The standard deviation of a sample, by Welford's method."""

    def __init__(self, name: bytes) -> None:
        self.name = name
        self.count = 0
        self.mean = 0.0
        self.squares = 0.0

    def add(self, row: ResultRow) -> None:
        for item in _items(row.get(self.name)):
            number = as_number(item)
            if number is not None:
                self.count += 1
                step = number - self.mean
                self.mean += step / self.count
                self.squares += step * (number - self.mean)

    def result(self) -> object:
        if self.count < 2:
            return 0.0
        return math.sqrt(self.squares / (self.count - 1)) if self.squares >= 0 else math.nan


@final
class Quantile(Accumulator):
    """The least number that this share of the numbers do not exceed."""

    def __init__(self, name: bytes, share: float) -> None:
        self.name = name
        self.share = share
        self.numbers: list[float] = []

    def add(self, row: ResultRow) -> None:
        for item in _items(row.get(self.name)):
            number = as_number(item)
            if number is not None and not math.isnan(number):
                row.run.hold(FLOAT)
                self.numbers.append(number)

    def result(self) -> object:
        rank = math.ceil(self.share * len(self.numbers))
        return sorted(self.numbers)[max(rank, 1) - 1] if self.numbers else math.nan


@final
class Distinct(Accumulator):
    """TOLIST takes a list's items one by one. COUNT_DISTINCT takes it whole, and skips null."""

    def __init__(self, name: bytes, counts: bool) -> None:
        self.name = name
        self.counts = counts
        self.seen: dict[object, object] = {}

    def add(self, row: ResultRow) -> None:
        value = row.get(self.name)
        if value is None and (self.counts or self.name not in row.values):
            return
        for item in [value] if self.counts else _items(value):
            key = identity(item)
            if key not in self.seen:
                row.run.hold(DICT_ENTRY + value_bytes(item))
                self.seen[key] = item

    def result(self) -> object:
        return float(len(self.seen)) if self.counts else list(self.seen.values())


@final
class FirstValue(Accumulator):
    def __init__(self, name: bytes, by: bytes | None, descending: bool) -> None:
        self.name = name
        self.by = by
        self.direction = -1 if descending else 1
        self.has_value = False
        self.value: object = None
        self.rank: object = None

    def add(self, row: ResultRow) -> None:
        rank = None if self.by is None else plain(row.get(self.by))
        is_better = rank is not None and (
            self.rank is None or self.direction * compare(rank, self.rank, False) < 0
        )
        if is_better or not self.has_value:
            value = row.get(self.name)
            gained = value_bytes(value) + value_bytes(rank)
            row.run.hold(gained - value_bytes(self.value) - value_bytes(self.rank))
            self.has_value, self.value, self.rank = True, value, rank

    def result(self) -> object:
        return self.value


@final
class RandomSample(Accumulator):
    def __init__(self, name: bytes, size: int) -> None:
        self.name = name
        self.size = size
        self.count = 0
        self.sample: list[object] = []

    def add(self, row: ResultRow) -> None:
        if self.name not in row.values:
            return
        value = row.values[self.name]
        self.count += 1
        if self.count <= self.size:
            row.run.hold(value_bytes(value))
            self.sample.append(value)
        elif (place := _CHANCE.randrange(self.count)) < self.size:
            row.run.hold(value_bytes(value) - value_bytes(self.sample[place]))
            self.sample[place] = value

    def result(self) -> object:
        return self.sample


@final
class Collection:
    """What COLLECT asks for."""

    def __init__(self) -> None:
        # The names to give. For `FIELDS *` it is the pipeline's own dict, to which `LOAD *` adds.
        self.shown: dict[bytes, bool] = {}
        self.keys: list[SortKey] = []
        self.is_distinct = False
        self.offset = 0
        self.count: int | None = None


@final
class Collect(Accumulator):
    """A list with a map for each row of the group."""

    def __init__(self, collection: Collection) -> None:
        self.collection = collection
        self.rows: list[ResultRow] = []

    def add(self, row: ResultRow) -> None:
        row.run.hold(row.memory_bytes())
        self.rows.append(row)

    def result(self) -> object:
        collection, run = self.collection, self.rows[0].run
        entries: list[object] = []
        for row in sorted_rows(self.rows, collection.keys, run) if collection.keys else self.rows:
            run.timer.spend(len(collection.shown))
            names = [
                name for name, shown in collection.shown.items() if shown and name in row.values
            ]
            entries.append({name: row.values[name] for name in names})
        if collection.is_distinct:
            entries = list({identity(entry): entry for entry in entries}.values())
        return entries[collection.offset :][: collection.count]

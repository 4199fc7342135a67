"""Makes the chain of stages for a plan, and gives its rows as replies."""

import math
from typing import Final, final

from respstore.base.errors import ReplyError, to_text
from respstore.commands.arguments.options import OptionCursor
from respstore.modules.search.aggregation.columns import Columns
from respstore.modules.search.aggregation.grouping import Group, Reducer, make_reducer
from respstore.modules.search.aggregation.loading import Load, LoadWholeHash
from respstore.modules.search.aggregation.plan import (
    ArrangeStep,
    ExpressionStep,
    GroupStep,
    LoadStep,
    Plan,
    Step,
)
from respstore.modules.search.aggregation.rows import ResultRow, Stage
from respstore.modules.search.aggregation.sorting import Gather, Sort
from respstore.modules.search.aggregation.stages import Apply, Discard, Filter, Page, Source
from respstore.modules.search.expression.parser import parse_expression
from respstore.modules.search.expression.values import JsonMatches, number_text
from respstore.modules.search.query.options import QueryOptions
from respstore.resp.replies import MapReply, Reply

# How many rows a sort gives when neither MAX nor LIMIT says.
DEFAULT_COUNT: Final = 10


@final
class Pipeline:
    def __init__(self, source: Source, plan: Plan, options: QueryOptions) -> None:
        self.source = source
        self.run = source.run
        self.plan = plan
        self.options = options
        self.last: Stage = source
        self.columns = Columns(source, self.run.index.definition, options)
        self.sorts_by_score = False
        # Whether the count must take in the rows that a LIMIT would leave unread.
        self.counts_all = False
        # The count as it stood when the latest batch had its first row.
        self.early_total = 0
        self.is_exhausted = False
        self._places: dict[bytes, int] = {}
        self._has_root_last = False

    def add(self, step: Step) -> None:
        if isinstance(step, LoadStep):
            self._add_load(step.words)
        elif isinstance(step, ExpressionStep):
            self._add_expression(step)
        elif isinstance(step, GroupStep):
            self._add_group(step)
        else:
            assert isinstance(step, ArrangeStep)
            self._add_arrangement(step)

    def _load_pending(self) -> None:
        if self.columns.pending:
            self.last = Load(self.last, self.run, self.columns.pending)
            self.columns.pending = []

    def _add_load(self, names: list[bytes] | None) -> None:
        columns = self.columns
        if columns.source is None:
            raise ReplyError("LOAD cannot be applied after projectors or reducers")
        if names is None and not columns.schema.on_json:
            self.last = LoadWholeHash(self.last, self.run, columns.shown, set(columns.computed))
            columns.has_whole_hash = True
            return
        if names is None and b"$" not in columns.shown:
            # As with a hash, what `LOAD *` finds comes after the columns that any step names.
            self._has_root_last = True
        words = OptionCursor(
            [b"$"] if names is None else names,
            0,
            "LOAD path AS name - must be accompanied with NAME",
        )
        while words.more():
            origin = words.word().removeprefix(b"@")
            name = words.word() if words.accept(b"AS") else origin
            if name is not origin and name.upper() == b"AS":
                raise ReplyError("Alias for LOAD cannot be `AS`")
            columns.load(name, origin)
        self._load_pending()

    def _add_expression(self, step: ExpressionStep) -> None:
        expression = parse_expression(step.text)
        self.run.timer.spend(expression.token_count)
        for name in expression.properties:
            if not self.columns.read(name):
                raise ReplyError(f"Property `{to_text(name)}` not loaded nor in pipeline")
        self._load_pending()
        if step.name is None:
            self.last = Filter(self.last, self.run, expression)
        else:
            self.columns.compute(step.name)
            self.last = Apply(self.last, self.run, expression, step.name)

    def _add_group(self, step: GroupStep) -> None:
        grouped = Columns(None, self.columns.schema, self.options)
        for name in step.names:
            if not self.columns.read_or_load(name):
                raise ReplyError(f"No such property `{to_text(name)}`")
            grouped.compute_new(name)
        reducers: dict[bytes, Reducer] = {}
        for reduction in step.reductions:
            reducers[reduction.name] = make_reducer(reduction, self.columns)
            grouped.compute_new(reduction.name)
        self._load_pending()
        self.last = Group(self.last, self.run, step.names, reducers)
        self.columns = grouped

    def _add_arrangement(self, step: ArrangeStep) -> None:
        if self.plan.only_counts and step is self.plan.last_arrangement:
            self.last = Discard(self.last)
            return
        count = step.count or DEFAULT_COUNT
        needs_all = self.counts_all if step.keys is None else len(step.keys) != 1
        if self._has_only_loaded() and not needs_all:
            self.source.most_kept = step.offset + count
            self.source.kept_by = step.keys[0] if step.keys else None
        if step.keys is not None or self.sorts_by_score:
            keys = step.keys or []
            for name, _ in keys:
                if not self.columns.read_or_load(name):
                    raise ReplyError(f"Property `{to_text(name)}` not loaded nor in schema")
            self._load_pending()
            self.last = Sort(self.last, self.run, keys, step.offset + count)
        elif self.counts_all:
            self.last = Gather(self.last, self.run)
        self.last = Page(self.last, step.offset, count)

    def _has_only_loaded(self) -> bool:
        """Whether the stages so far pass on every row, and could not fail on one."""
        stage = self.last
        while isinstance(stage, Load):
            stage = stage.upstream
        return stage is self.source

    def take(self, most: int, rows: list[ResultRow]) -> None:
        """Put the next rows in an empty list, which keeps those that came before any error."""
        reply_bytes = 0
        while len(rows) < most and not self.is_exhausted:
            row = self.last.next()
            if not rows:
                self.early_total = self.run.total
            if row is None:
                self.is_exhausted = True
            elif not self.plan.only_counts:
                rows.append(row)
                size = row.memory_bytes()
                reply_bytes += size
                self.run.hold(size)
        self.run.held_bytes -= reply_bytes

    def fields(self, row: ResultRow) -> list[Reply]:
        """The row's names and values in turn."""
        shown = self.columns.shown
        if len(self._places) < len(shown):
            self._places = {name: place for place, name in enumerate(shown)}
            if self._has_root_last and b"$" in shown:
                self._places[b"$"] = len(shown)
        hidden = self.columns.schema.hidden_fields()
        flat: list[Reply] = []
        for name in sorted(row.values, key=self._places.__getitem__):
            if shown[name] and name not in hidden:
                flat.append(name)
                flat.append(as_reply(row.values[name], self.options.expand))
        return flat


def as_reply(value: object, expands: bool) -> Reply:
    if isinstance(value, bytes):
        return value
    if isinstance(value, float):
        if not expands:
            return number_text(value)
        return int(value) if abs(value) < 2.0**63 and value == math.floor(value) else value
    if isinstance(value, JsonMatches):
        return as_reply(value.shown, expands)
    if isinstance(value, list):
        return [as_reply(item, expands) for item in value]
    if isinstance(value, dict):
        flat: list[Reply] = []
        for name, item in value.items():
            flat += [name, as_reply(item, expands)]
        return MapReply(flat)
    return None

"""Reads the steps of a pipeline from a request. Whether their names exist is checked later."""

from typing import Final, final

from respstore.base.errors import ReplyError, to_text
from respstore.commands.arguments.options import OptionCursor
from respstore.config.settings import Config
from respstore.modules.search.aggregation.sorting import SortKey
from respstore.modules.search.arguments import (
    read_count,
    read_limit,
    read_list,
    read_word,
    whole_number,
)

MOST_STEPS: Final = 256
_MOST_SORT_KEYS: Final = 8
_ROWS_PER_READ: Final = 1000


class Step:
    pass


@final
class LoadStep(Step):
    """`words` is None for `LOAD *`."""

    def __init__(self, words: list[bytes] | None) -> None:
        self.words = words


@final
class ExpressionStep(Step):
    """An APPLY, or without a name a FILTER."""

    def __init__(self, text: bytes, name: bytes | None) -> None:
        self.text = text
        self.name = name


@final
class Reduction:
    def __init__(self, function: bytes, arguments: list[bytes]) -> None:
        self.function = function
        self.arguments = arguments
        bare = b",".join([argument.lstrip(b"@") for argument in arguments])
        self.name = (b"__generated_alias" + function + bare).lower()


@final
class GroupStep(Step):
    def __init__(self, names: list[bytes]) -> None:
        self.names = names
        self.reductions: list[Reduction] = []


@final
class ArrangeStep(Step):
    """The SORTBY and the LIMIT between two GROUPBYs act together, where the first of them is."""

    def __init__(self) -> None:
        self.keys: list[SortKey] | None = None
        self.offset = 0
        # 0 where none was given.
        self.count = 0


@final
class Plan:
    def __init__(self, config: Config) -> None:
        self.config = config
        self.steps: list[Step] = []
        self.last_arrangement: ArrangeStep | None = None
        # LIMIT 0 0.
        self.only_counts = False
        self.has_cursor = False
        self.rows_per_read = _ROWS_PER_READ
        self.idle_limit_ms: int = config.search_cursor_max_idle

    def read(self, words: OptionCursor) -> bool:
        """Read one clause, if it is one of a pipeline's."""
        if words.accept(b"LOAD"):
            self._read_load(words)
        elif words.accept(b"GROUPBY"):
            self._read_group(words)
        elif words.accept(b"FILTER"):
            self._add(ExpressionStep(read_word(words, "APPLY/FILTER"), None))
        elif words.accept(b"APPLY"):
            text = name = read_word(words, "APPLY/FILTER")
            if words.accept(b"AS"):
                if not words.more():
                    raise ReplyError("AS needs argument")
                name = words.word()
            self._add(ExpressionStep(text, name))
        else:
            return self.read_paging(words)
        return True

    def read_paging(self, words: OptionCursor) -> bool:
        """These clauses may also stand among the options of the query."""
        if words.accept(b"LIMIT"):
            self._read_limit(words)
        elif words.accept(b"SORTBY"):
            step = self.arrangement()
            if step.keys is not None:
                advice = "Sort multiple fields in a single step"
                raise ReplyError(f"Multiple SORTBY steps are not allowed. {advice}")
            step.keys = sort_keys(read_list(words, "SORTBY"))
            if words.accept(b"MAX"):
                step.count = read_count(words, "MAX")
        elif words.accept(b"WITHCURSOR"):
            self._read_cursor(words)
        else:
            return False
        return True

    def arrangement(self) -> ArrangeStep:
        if self.last_arrangement is None:
            self.last_arrangement = ArrangeStep()
            self._add(self.last_arrangement)
        return self.last_arrangement

    def _add(self, step: Step) -> None:
        if len(self.steps) == MOST_STEPS:
            raise ReplyError(f"A pipeline may have at most {MOST_STEPS} steps")
        self.steps.append(step)

    def _read_load(self, words: OptionCursor) -> None:
        if words.accept(b"*"):
            self._add(LoadStep(None))
        elif words.more() and whole_number(words.peek()) is None:
            raise ReplyError("Bad arguments for LOAD: Expected number of fields or `*`")
        else:
            self._add(LoadStep(read_list(words, "LOAD")))

    def _read_group(self, words: OptionCursor) -> None:
        names = read_list(words, "GROUPBY")
        for name in names:
            if not name.startswith(b"@"):
                mistake = f"Unknown property `{to_text(name)}`. Did you mean `@{to_text(name)}`?"
                raise ReplyError(f"Bad arguments for GROUPBY: {mistake}")
        step = GroupStep([name[1:] for name in names])
        self._add(step)
        self.last_arrangement = None
        while words.accept(b"REDUCE"):
            function = read_word(words, "REDUCE")
            reduction = Reduction(function, read_list(words, to_text(function)))
            if words.accept(b"AS"):
                reduction.name = read_word(words, "AS")
            step.reductions.append(reduction)

    def _read_limit(self, words: OptionCursor) -> None:
        config = self.config
        offset, count = read_limit(
            words, config.search_max_search_results, config.search_max_aggregate_results
        )
        step = self.arrangement()
        step.offset, step.count = offset, count
        self.only_counts = self.only_counts or count == 0

    def _read_cursor(self, words: OptionCursor) -> None:
        self.has_cursor = True
        while True:
            if words.accept(b"COUNT"):
                self.rows_per_read = read_count(words, "COUNT", 1)
            elif words.accept(b"MAXIDLE"):
                self.idle_limit_ms = min(
                    read_count(words, "MAXIDLE", 1), self.config.search_cursor_max_idle
                )
            else:
                return


def sort_keys(words: list[bytes]) -> list[SortKey]:
    keys: list[SortKey] = []
    for word in words:
        if word.startswith(b"@"):
            if len(keys) == _MOST_SORT_KEYS:
                raise ReplyError(f"Cannot sort by more than {_MOST_SORT_KEYS} fields")
            keys.append((word[1:], False))
        elif word.upper() not in (b"ASC", b"DESC"):
            raise ReplyError(f"MISSING ASC or DESC after sort field ({to_text(word)})")
        elif keys:
            keys[-1] = (keys[-1][0], word.upper() == b"DESC")
    return keys

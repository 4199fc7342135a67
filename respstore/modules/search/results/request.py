"""Reads FT.SEARCH's options."""

from typing import Final, final

from respstore.base.errors import ReplyError, to_text
from respstore.base.numbers import parse_float
from respstore.commands.arguments.options import OptionCursor
from respstore.config.settings import Config
from respstore.modules.search.arguments import (
    bad_arguments,
    read_count,
    read_limit,
    read_list,
    unknown_argument,
)
from respstore.modules.search.query.nodes import Bound
from respstore.modules.search.query.options import QueryOptions
from respstore.modules.search.results.excerpts import Markup, Summary
from respstore.values.geohash import METRES_PER_UNIT

_UNSUPPORTED: Final = (b"WITHCURSOR", b"WITHRAWIDS", b"LOAD", b"APPLY")


@final
class SearchRequest:
    """`arguments` begin with the query."""

    def __init__(self, config: Config, arguments: list[bytes]) -> None:
        self.text = arguments[0]
        self.options = QueryOptions(config)
        self.offset = 0
        self.count = 10
        self.sort_by: bytes | None = None
        self.descending = False
        self.with_fields = True
        self.with_scores = False
        self.explains_scores = False
        self.with_payloads = False
        self.with_sort_keys = False
        # With RETURN, the field or JSON path that each name in the reply stands for.
        self.returned: dict[bytes, bytes] | None = None
        # HIGHLIGHT and SUMMARIZE by the name of a field. The key None is for those without FIELDS.
        self.markups: dict[bytes | None, Markup] = {}
        self.summaries: dict[bytes | None, Summary] = {}
        self.excerpted: list[bytes] = []
        self._has_empty_filter = False
        self._read(OptionCursor(arguments, 1))

    def _read(self, words: OptionCursor) -> None:
        while words.more():
            if not (self._read_own(words) or self.options.read(words)):
                raise _refusal(words)
        if self.returned is not None and not self.returned:
            self.with_fields = False
        if self._has_empty_filter and self.options.dialect > 1:
            raise ReplyError("Numeric/Geo filter value/s cannot be empty")
        if self.explains_scores and not self.with_scores:
            raise ReplyError("EXPLAINSCORE must be accompanied with WITHSCORES")

    def _read_own(self, words: OptionCursor) -> bool:
        option = words.keyword()
        if option == b"LIMIT":
            most = self.options.config.search_max_search_results
            self.offset, self.count = read_limit(words, most, most)
        elif option == b"NOCONTENT":
            self.with_fields = False
        elif option == b"RETURN":
            self._read_returned(OptionCursor(read_list(words, "RETURN")))
        elif option == b"SORTBY":
            self._read_order(words)
        elif option == b"WITHSCORES":
            self.with_scores = True
        elif option == b"EXPLAINSCORE":
            self.explains_scores = True
        elif option == b"WITHPAYLOADS":
            self.with_payloads = True
        elif option == b"WITHSORTKEYS":
            self.with_sort_keys = True
        elif option == b"FILTER":
            self._read_range(words)
        elif option == b"GEOFILTER":
            self._read_circle(words)
        elif option == b"HIGHLIGHT" or option == b"SUMMARIZE":
            try:
                self._read_excerpts(words, option == b"HIGHLIGHT")
            except ReplyError:
                raise ReplyError(f"Bad arguments for {to_text(option)}") from None
        else:
            words.position -= 1
            return False
        return True

    def _read_order(self, words: OptionCursor) -> None:
        if self.sort_by is not None:
            raise ReplyError("Multiple SORTBY steps are not allowed")
        if not words.more():
            raise ReplyError("Bad SORTBY arguments")
        self.sort_by = words.word()
        self.descending = words.accept(b"DESC")
        if not self.descending:
            words.accept(b"ASC")
        if words.accept(b"MAX"):
            raise ReplyError("SORTBY MAX is not supported by FT.SEARCH")

    def _read_returned(self, words: OptionCursor) -> None:
        returned: dict[bytes, bytes] = {}
        self.returned = returned
        while words.more():
            name = source = words.word()
            if words.accept(b"AS"):
                if not words.more():
                    raise ReplyError("RETURN path AS name - must be accompanied with NAME")
                name = words.word()
                if name.upper() == b"AS":
                    raise ReplyError("Alias for RETURN cannot be `AS`")
            returned.setdefault(name, source)

    def _read_range(self, words: OptionCursor) -> None:
        if not words.more(3):
            raise ReplyError("FILTER requires 3 arguments")
        name, low, high = words.take(3)
        self.options.ranges.append((name, self._bound(low, "lower"), self._bound(high, "upper")))

    def _bound(self, word: bytes, side: str) -> Bound:
        digits = word.removeprefix(b"(")
        number = self._filter_number(digits)
        if number is None:
            raise ReplyError(f"Bad {side} range: {to_text(digits)}")
        return Bound(number, digits == word)

    def _filter_number(self, word: bytes) -> float | None:
        if word:
            return parse_float(word)
        self._has_empty_filter = True
        return 0.0

    def _read_circle(self, words: OptionCursor) -> None:
        if not words.more(5):
            raise ReplyError("GEOFILTER requires 5 arguments")
        name = words.word()
        numbers: list[float] = []
        for label in ("<lon>", "<lat>", "<radius>"):
            number = self._filter_number(words.word())
            if number is None:
                raise bad_arguments(label)
            numbers.append(number)
        unit = words.word()
        if unit.upper() not in METRES_PER_UNIT:
            raise ReplyError(f"Unknown distance unit {to_text(unit)}")
        self.options.circles.append((name, numbers[0], numbers[1], numbers[2], unit))

    def _read_excerpts(self, words: OptionCursor, highlights: bool) -> None:
        names: list[bytes | None] = []
        if words.accept(b"FIELDS"):
            listed = read_list(words, "FIELDS")
            names.extend(listed)
            self.excerpted.extend(listed)
        if highlights:
            markup = Markup()
            while words.accept(b"TAGS"):
                markup.opening, markup.closing = words.take(2)
            self.markups.update(dict.fromkeys(names or [None], markup))
            return
        summary = Summary()
        while True:
            if words.accept(b"LEN"):
                summary.words = read_count(words, "SUMMARIZE")
            elif words.accept(b"FRAGS"):
                summary.fragments = read_count(words, "SUMMARIZE")
            elif words.accept(b"SEPARATOR"):
                summary.separator = words.word()
            else:
                break
        self.summaries.update(dict.fromkeys(names or [None], summary))


def _refusal(words: OptionCursor) -> ReplyError:
    option = words.peek()
    if option == b"ADDSCORES":
        return ReplyError("ADDSCORES is not supported on FT.SEARCH")
    if option == b"GROUPBY":
        return ReplyError(
            "option `GROUPBY` is mutually exclusive with simple (i.e. search) options"
        )
    if option in _UNSUPPORTED:
        return ReplyError(f"{to_text(option)} is unsupported on FT.SEARCH")
    return unknown_argument(words, "<main>")

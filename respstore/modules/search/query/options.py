"""The options that FT.SEARCH and FT.AGGREGATE share, which say how a query is read and scored."""

import math
from typing import Final, final

from respstore.base.errors import ReplyError, to_text
from respstore.base.numbers import parse_float
from respstore.commands.arguments.options import OptionCursor
from respstore.config.settings import Config
from respstore.modules.search.arguments import (
    bad_arguments,
    read_list,
    read_word,
    whole_number,
)
from respstore.modules.search.query.limits import QueryTimer
from respstore.modules.search.query.nodes import ANY_SLOP, Bound

_LAST_DIALECT: Final = 4


def _read_between(cursor: OptionCursor, least: int, most: int, absent: str, wrong: str) -> int:
    if not cursor.more():
        raise ReplyError(absent)
    number = whole_number(cursor.word())
    if number is None or not least <= number <= most:
        raise ReplyError(wrong)
    return number


@final
class QueryOptions:
    def __init__(self, config: Config) -> None:
        self.config = config
        self.dialect: int = config.search_default_dialect
        # The query's own TIMEOUT.
        self.timeout_ms: int | None = None
        self.tanh_factor: int = config.search_bm25std_tanh_factor
        self.params: dict[bytes, bytes] = {}
        # FORMAT EXPAND, which returns JSON as nested replies and not as text.
        self.expand = False
        self.verbatim = False
        self.drops_stop_words = True
        self.scorer = b"BM25STD"
        self.slop = ANY_SLOP
        self.in_order = False
        self.language: bytes | None = None
        self.expander = b"DEFAULT"
        self.payload = b""
        self.in_keys: list[bytes] | None = None
        self.in_fields: list[bytes] = []
        # FT.SEARCH's FILTER and GEOFILTER, each with the name of its field.
        self.ranges: list[tuple[bytes, Bound, Bound]] = []
        self.circles: list[tuple[bytes, float, float, float, bytes]] = []
        self._with_count: bool | None = None

    @property
    def counts(self) -> bool:
        """Whether the reply's total is that of all matches, and not only of the page."""
        return self.dialect < 4 if self._with_count is None else self._with_count

    def start_timer(self) -> QueryTimer:
        """Only a caller who chose a time limit can be expected to look out for a partial answer."""
        if self.timeout_ms is None:
            return QueryTimer(self.config.search_timeout, False)
        return QueryTimer(self.timeout_ms, self.config.search_on_timeout == "return")

    def read(self, cursor: OptionCursor) -> bool:
        """Read the next option if it is one of these, and return whether it was."""
        if self.read_common(cursor):
            return True
        if cursor.accept(b"VERBATIM"):
            self.verbatim = True
        elif cursor.accept(b"SCORER"):
            self.scorer = read_word(cursor, "SCORER")
        elif cursor.accept(b"NOSTOPWORDS"):
            self.drops_stop_words = False
        elif cursor.accept(b"SLOP"):
            slop = parse_float(read_word(cursor, "SLOP"))
            if slop is None or math.isinf(slop):
                raise bad_arguments("SLOP")
            self.slop = max(int(slop), ANY_SLOP)
        elif cursor.accept(b"INORDER"):
            self.in_order = True
        elif cursor.accept(b"LANGUAGE"):
            self.language = read_word(cursor, "LANGUAGE")
        elif cursor.accept(b"EXPANDER"):
            self.expander = read_word(cursor, "EXPANDER")
        elif cursor.accept(b"PAYLOAD"):
            self.payload = read_word(cursor, "PAYLOAD")
        elif cursor.accept(b"INKEYS"):
            self.in_keys = read_list(cursor, "INKEYS")
        elif cursor.accept(b"INFIELDS"):
            self.in_fields = read_list(cursor, "INFIELDS")
        elif cursor.accept(b"WITHCOUNT"):
            self._with_count = True
        elif cursor.accept(b"WITHOUTCOUNT"):
            self._with_count = False
        else:
            return False
        return True

    def read_common(self, cursor: OptionCursor) -> bool:
        """The same, for the options that may also come among FT.AGGREGATE's steps."""
        if cursor.accept(b"DIALECT"):
            self.dialect = _read_between(
                cursor,
                1,
                _LAST_DIALECT,
                "Need an argument for DIALECT",
                f"DIALECT requires a non negative integer >=1 and <= {_LAST_DIALECT}",
            )
            if self.expand and self.dialect < 3:
                raise ReplyError("EXPAND format requires dialect 3 or greater")
        elif cursor.accept(b"PARAMS"):
            self._read_parameters(read_list(cursor, "PARAMS"))
        elif cursor.accept(b"TIMEOUT"):
            self.timeout_ms = _read_between(
                cursor,
                0,
                2**63,
                "Need argument for TIMEOUT",
                "TIMEOUT requires a non negative integer",
            )
        elif cursor.accept(b"FORMAT"):
            if not cursor.more():
                raise ReplyError("Need an argument for FORMAT")
            name = cursor.word()
            if name.upper() not in (b"EXPAND", b"STRING"):
                raise ReplyError(f"FORMAT {to_text(name)} is not supported")
            self.expand = name.upper() == b"EXPAND"
        elif cursor.accept(b"BM25STD_TANH_FACTOR"):
            self.tanh_factor = _read_between(
                cursor,
                1,
                2**63,
                "Need an argument for BM25STD_TANH_FACTOR",
                "BM25STD_TANH_FACTOR must be between 1 and 10000 inclusive",
            )
        else:
            return False
        return True

    def _read_parameters(self, words: list[bytes]) -> None:
        if self.params:
            raise ReplyError("Multiple PARAMS are not allowed. Parameters can be defined only once")
        if not words or len(words) % 2:
            raise ReplyError("Parameters must be specified in PARAM VALUE pairs")
        for place in range(0, len(words), 2):
            if words[place] in self.params:
                raise ReplyError(f"Duplicate parameter `{to_text(words[place])}`")
            self.params[words[place]] = words[place + 1]

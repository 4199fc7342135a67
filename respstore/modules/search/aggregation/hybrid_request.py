"""Reads the arguments of FT.HYBRID."""

from typing import Final, final

from respstore.base.errors import ReplyError, to_text
from respstore.base.numbers import parse_float, parse_int
from respstore.commands.arguments.options import OptionCursor
from respstore.config.settings import Config
from respstore.modules.search.aggregation.plan import GroupStep, Plan
from respstore.modules.search.arguments import (
    read_word,
)
from respstore.modules.search.query.options import QueryOptions

_NO_DIALECT: Final = (
    "DIALECT is not supported in FT.HYBRID or any of its subqueries. "
    "Please check the documentation on search-default-dialect configuration."
)


@final
class HybridRequest:
    def __init__(self, config: Config) -> None:
        self.options = QueryOptions(config)
        self.options.dialect = max(2, self.options.dialect)
        self.plan = Plan(config)
        self.text = b""
        self.field = b""
        # `$name`, or the vector itself.
        self.vector = b""
        self.nearest = 10
        # With RANGE, which takes the place of `nearest`.
        self.radius: float | None = None
        self.filter = b"*"
        # The names under which the reply has the three scores, if it is to have them.
        self.text_score_name: bytes | None = None
        self.vector_score_name: bytes | None = None
        self.score_name: bytes | None = None
        # How many of the best documents of each search take part.
        self.window = 20
        # RRF adds up 1 / (constant + rank), and LINEAR adds up the scores times their weights.
        self.is_linear = False
        self.constant = 60.0
        self.text_weight = 0.3
        self.vector_weight = 0.7
        self.is_sorted = True
        self.explains = False


def read_hybrid_request(config: Config, arguments: list[bytes]) -> HybridRequest:
    request, words = HybridRequest(config), OptionCursor(arguments)
    _read_search(request, words)
    _read_vector_search(request, words)
    if words.accept(b"COMBINE"):
        _read_combination(request, words)
    while words.more():
        if words.peek() == b"DIALECT":
            raise ReplyError(_NO_DIALECT)
        if words.accept(b"NOSORT"):
            request.is_sorted = False
        elif words.accept(b"EXPLAINSCORE"):
            request.explains = True
        elif not (request.options.read_common(words) or request.plan.read(words)):
            raise ReplyError(f"{to_text(words.word())}: Unknown argument")
    arrangement = request.plan.last_arrangement
    if not request.is_sorted and arrangement is not None and arrangement.keys is not None:
        raise ReplyError("NOSORT is not allowed with SORTBY")
    if request.explains and any(isinstance(step, GroupStep) for step in request.plan.steps):
        raise ReplyError("EXPLAINSCORE is not supported with GROUPBY")
    return request


def _word(words: OptionCursor, error: str) -> bytes:
    if not words.more():
        raise ReplyError(error)
    return words.word()


def _read_search(request: HybridRequest, words: OptionCursor) -> None:
    count = parse_int(words.peek())
    if count is not None and words.word() != b"2":
        raise ReplyError("FT.HYBRID currently supports only two subqueries")
    if not words.accept(b"SEARCH"):
        if count is None:
            raise ReplyError("Invalid subqueries count: expected an unsigned integer")
        raise ReplyError("SEARCH keyword is required")
    request.text = _word(words, "No query string provided for SEARCH")
    while not words.accept(b"VSIM"):
        if words.peek() == b"DIALECT":
            raise ReplyError(_NO_DIALECT)
        if words.accept(b"YIELD_SCORE_AS"):
            request.text_score_name = read_word(words, "YIELD_SCORE_AS")
        elif not (words.peek() == b"SCORER" and request.options.read(words)):
            word = _word(words, "VSIM argument is required")
            raise ReplyError(f"Unknown argument `{to_text(word)}` in SEARCH")


def _read_vector_search(request: HybridRequest, words: OptionCursor) -> None:
    """What tunes Redis's approximate search is checked, and has no effect on our exact one."""
    field = _word(words, "Missing vector field name")
    if not field.startswith(b"@"):
        raise ReplyError("Missing @ prefix for vector field name")
    request.field = field[1:]
    request.vector = _word(words, "Missing vector argument")
    if words.accept(b"KNN"):
        pairs = _read_pairs(words, "KNN", b"K EF_RUNTIME SHARD_K_RATIO YIELD_SCORE_AS")
        request.nearest = _positive(pairs, b"K", None)
        _positive(pairs, b"EF_RUNTIME", 1)
        request.vector_score_name = pairs.get(b"YIELD_SCORE_AS")
    elif words.accept(b"RANGE"):
        pairs = _read_pairs(words, "RANGE", b"RADIUS EPSILON YIELD_SCORE_AS")
        request.radius = _number(pairs, b"RADIUS", None)
        _number(pairs, b"EPSILON", 1.0)
        request.vector_score_name = pairs.get(b"YIELD_SCORE_AS")
    if words.accept(b"FILTER"):
        _read_filter(request, words)
    if words.accept(b"YIELD_SCORE_AS"):
        request.vector_score_name = _word(words, "Missing argument value for YIELD_SCORE_AS")


def _read_filter(request: HybridRequest, words: OptionCursor) -> None:
    """The query stands alone, or after a count that takes in its options."""
    request.filter = _word(words, "Missing argument count for FILTER")
    count = parse_int(request.filter)
    if count is None:
        return
    clause = OptionCursor(_take(words, count, "FILTER"))
    request.filter = _word(clause, "Missing filter-expression for FILTER")
    while clause.more():
        if clause.accept(b"POLICY", 1):
            if clause.keyword() not in (b"ADHOC", b"BATCHES"):
                raise ReplyError("POLICY: Invalid value for argument")
        elif clause.accept(b"BATCH_SIZE", 1):
            _positive({b"BATCH_SIZE": clause.word()}, b"BATCH_SIZE", None)
        else:
            raise ReplyError(f"{to_text(clause.word())}: Unknown argument")


def _read_combination(request: HybridRequest, words: OptionCursor) -> None:
    if words.accept(b"RRF"):
        pairs = _read_pairs(words, "RRF", b"CONSTANT WINDOW YIELD_SCORE_AS")
        request.constant = _number(pairs, b"CONSTANT", request.constant)
    elif words.accept(b"LINEAR"):
        request.is_linear = True
        pairs = _read_pairs(words, "LINEAR", b"ALPHA BETA WINDOW YIELD_SCORE_AS")
        if (b"ALPHA" in pairs) != (b"BETA" in pairs):
            raise ReplyError(f"Missing value for {'BETA' if b'ALPHA' in pairs else 'ALPHA'}")
        request.text_weight = _number(pairs, b"ALPHA", request.text_weight, signed=True)
        request.vector_weight = _number(pairs, b"BETA", request.vector_weight, signed=True)
    else:
        raise ReplyError("COMBINE: Invalid value for argument")
    request.window = _positive(pairs, b"WINDOW", request.window)
    request.score_name = pairs.get(b"YIELD_SCORE_AS")
    if words.accept(b"YIELD_SCORE_AS"):
        request.score_name = read_word(words, "YIELD_SCORE_AS")


def _take(words: OptionCursor, count: int, clause: str) -> list[bytes]:
    if count < 0 or not words.more(count):
        given = f"specified {count} but provided only {len(words.rest())}"
        raise ReplyError(f"Not enough arguments in {clause}, {given}")
    return words.take(count)


def _read_pairs(words: OptionCursor, clause: str, known: bytes) -> dict[bytes, bytes]:
    """A count, and then that many words: names and their values in turn."""
    count = parse_int(_word(words, "Missing argument count"))
    if count is None or count < 0:
        raise ReplyError("Invalid argument count: expected an unsigned integer")
    if count % 2 or (count == 0 and clause in ("KNN", "RANGE")):
        reason = "must be a positive even number for key/value pairs"
        raise ReplyError(f"Invalid argument count: {count} ({reason})")
    given = _take(words, count, clause)
    pairs: dict[bytes, bytes] = {}
    for place in range(0, count, 2):
        name = given[place].upper()
        if name not in known.split():
            raise ReplyError(f"Unknown argument `{to_text(given[place])}` in {clause}")
        if name in pairs:
            raise ReplyError(f"Duplicate {to_text(name)} argument")
        pairs[name] = given[place + 1]
    return pairs


def _refusal(pairs: dict[bytes, bytes], name: bytes) -> ReplyError:
    text = to_text(name)
    return ReplyError(
        f"Invalid {text} value" if name in pairs else f"Missing required argument {text}"
    )


def _positive(pairs: dict[bytes, bytes], name: bytes, default: int | None) -> int:
    number = parse_int(pairs[name]) if name in pairs else default
    if number is None or number < 1:
        raise _refusal(pairs, name)
    return number


def _number(
    pairs: dict[bytes, bytes], name: bytes, default: float | None, signed: bool = False
) -> float:
    number = parse_float(pairs[name]) if name in pairs else default
    if number is None or (number < 0 and not signed):
        raise _refusal(pairs, name)
    return number

"""The commands that go through a range of an array: ARSCAN, ARGREP and AROP."""

import decimal
from collections.abc import Iterator
from typing import Final, final

from respstore.base.errors import SYNTAX, ReplyError, wrong_arity
from respstore.base.glob import Glob
from respstore.base.numbers import INT64_MAX, INT64_MIN, WIDE, parse_int, parse_wide_float
from respstore.base.words import keyword
from respstore.commands.arguments.options import OptionCursor
from respstore.core.session import Session
from respstore.core.spec.command import Family
from respstore.core.spec.flags import READ
from respstore.modules.array.arguments import as_array, index_reply, to_index, to_limit
from respstore.modules.array.regex import Regex, compile_regex
from respstore.modules.array.value import LAST_INDEX, ArrayValue
from respstore.resp.replies import Reply

family: Final = Family("array")

_RUN_ELEMENTS: Final = 512
_MOST_PREDICATES: Final = 250
_LONGEST_REGEX_BYTES: Final = 2048
_SHOWN: Final = decimal.Context(prec=17, traps=[])

_EXACT: Final = 0
_MATCH: Final = 1
_GLOB: Final = 2
_REGEX: Final = 3
_PREDICATES: Final = {b"EXACT": _EXACT, b"MATCH": _MATCH, b"GLOB": _GLOB, b"RE": _REGEX}


@family.command(
    "ARSCAN key:read start:int end:int [LIMIT limit:int]",
    READ,
    "List the elements in a range of an array, with their indexes.",
    since="8.8",
)
def arscan(session: Session, key: bytes, start: bytes, end: bytes, words: list[bytes]) -> Reply:
    first, last = to_index(start), to_index(end)
    limit = INT64_MAX
    if words:
        if len(words) != 2:
            raise wrong_arity("arscan")
        if keyword(words[0]) != b"LIMIT":
            raise ReplyError(SYNTAX)
        limit = to_limit(words[1])
    value = as_array(session.db.read(key)) or ArrayValue()
    found: list[Reply] = []
    for indexes, elements in value.runs(first, last, min(limit, _RUN_ELEMENTS)):
        for position, index in enumerate(indexes):
            found.append([index_reply(index), elements[position]])
            if len(found) == limit:
                return found
    return found


@final
class _Predicate:
    """When case is ignored, it is given elements in lower case."""

    def __init__(self, kind: int, text: bytes, ignores_case: bool) -> None:
        self._kind = kind
        self._text = text.lower() if ignores_case else text
        self._glob = Glob(text, ignores_case) if kind == _GLOB else None
        self._regex: Regex | None = compile_regex(text, ignores_case) if kind == _REGEX else None

    def accepts(self, element: bytes) -> bool:
        if self._glob is not None:
            return self._glob.matches(element)
        if self._regex is not None:
            return self._regex.occurs_in(element)
        return element == self._text if self._kind == _EXACT else self._text in element


@final
class _Search:
    """The arguments of ARGREP after its range."""

    def __init__(self, words: list[bytes]) -> None:
        self.limit = INT64_MAX
        self.with_values = False
        self._needs_all = False
        self._ignores_case = False
        given: list[tuple[int, bytes]] = []
        options = OptionCursor(words)
        while options.more():
            option = options.keyword()
            if option in _PREDICATES:
                given.append((_PREDICATES[option], options.word()))
                _check_limits(given)
            elif option == b"AND" or option == b"OR":
                self._needs_all = option == b"AND"
            elif option == b"LIMIT":
                self.limit = to_limit(options.word())
            elif option == b"WITHVALUES":
                self.with_values = True
            elif option == b"NOCASE":
                self._ignores_case = True
            else:
                raise ReplyError(SYNTAX)
        if not given:
            raise ReplyError(SYNTAX)
        self._predicates = [_Predicate(kind, text, self._ignores_case) for kind, text in given]

    def accepts(self, element: bytes) -> bool:
        if self._ignores_case:
            element = element.lower()
        for predicate in self._predicates:
            if predicate.accepts(element) != self._needs_all:
                return not self._needs_all
        return self._needs_all


def _check_limits(given: list[tuple[int, bytes]]) -> None:
    if len(given) > _MOST_PREDICATES:
        raise ReplyError(f"ERR too many predicates, maximum is {_MOST_PREDICATES}")
    kind, text = given[-1]
    if kind == _REGEX and len(text) > _LONGEST_REGEX_BYTES:
        raise ReplyError(
            f"ERR regular expression is too long, maximum is {_LONGEST_REGEX_BYTES} bytes"
        )


@family.command(
    "ARGREP key:read start end (EXACT string|MATCH string|GLOB pattern:pattern|RE regex)... "
    "[AND|OR] [LIMIT limit:int] [WITHVALUES] [NOCASE]",
    READ,
    "Find the elements of an array that match some patterns.",
    since="8.8",
)
def argrep(session: Session, key: bytes, start: bytes, end: bytes, words: list[bytes]) -> Reply:
    first, last = _to_bound(start), _to_bound(end)
    search = _Search(words)
    value = as_array(session.db.read(key))
    if value is None:
        return []
    first, last = [value.length() - 1 if each > LAST_INDEX else each for each in (first, last)]
    found: list[Reply] = []
    for indexes, elements in value.runs(first, last, _RUN_ELEMENTS):
        for position, element in enumerate(elements):
            if search.accepts(element):
                index = index_reply(indexes[position])
                found.append([index, element] if search.with_values else index)
                if len(found) == search.limit:
                    return found
    return found


def _to_bound(word: bytes) -> int:
    """`+` stands for the highest index in use, and is given as one that no array has."""
    return 0 if word == b"-" else LAST_INDEX + 1 if word == b"+" else to_index(word)


def _as_decimal(element: bytes) -> decimal.Decimal | None:
    number = parse_wide_float(element)
    return None if number is None else number.as_decimal()


def _format_number(number: decimal.Decimal) -> bytes:
    """As C's `%.17Lg`."""
    if not number.is_finite():
        return b"nan" if number.is_nan() else b"-inf" if number < 0 else b"inf"
    number = _SHOWN.normalize(number)
    if -4 <= number.adjusted() < _SHOWN.prec:
        return format(number, "f").encode()
    return f"{format(number, 'e').partition('e')[0]}e{number.adjusted():+03d}".encode()


def _arithmetic(operation: bytes, runs: Iterator[tuple[list[int], list[bytes]]]) -> bytes | None:
    """SUM, MIN or MAX of the elements that are numbers. Integers are the quicker kind."""
    is_sum = operation == b"SUM"
    extreme = min if operation == b"MIN" else max
    results: list[decimal.Decimal] = []
    for _, elements in runs:
        integers: list[int] = []
        for element in elements:
            integer = parse_int(element)
            if integer is not None:
                integers.append(integer)
            elif (number := _as_decimal(element)) is not None:
                results.append(number)
        if integers:
            results.append(decimal.Decimal(sum(integers) if is_sum else extreme(integers)))
        if results:
            with decimal.localcontext(WIDE):
                results = [sum(results, decimal.Decimal()) if is_sum else extreme(results)]
    return _format_number(results[0]) if results else None


def _bitwise(operation: bytes, runs: Iterator[tuple[list[int], list[bytes]]]) -> int | None:
    """AND, OR or XOR of the whole parts of the elements that are numbers of up to 64 bits."""
    is_and, is_or = operation == b"AND", operation == b"OR"
    result = -1 if is_and else 0
    has_any = False
    for _, elements in runs:
        for element in elements:
            integer = parse_int(element)
            if integer is None:
                number = _as_decimal(element)
                if number is None or number < INT64_MIN or number > INT64_MAX:
                    continue
                integer = int(number)
            result = result & integer if is_and else result | integer if is_or else result ^ integer
            has_any = True
    return result if has_any else None


@family.command(
    "AROP key:read start:int end:int (SUM|MIN|MAX|AND|OR|XOR|MATCH value|USED)",
    READ,
    "Add up, combine or count the elements in a range of an array.",
    since="8.8",
)
def arop(session: Session, key: bytes, start: bytes, end: bytes, words: list[bytes]) -> Reply:
    first, last = to_index(start), to_index(end)
    operation = keyword(words[0])
    if operation not in (b"SUM", b"MIN", b"MAX", b"AND", b"OR", b"XOR", b"MATCH", b"USED"):
        raise ReplyError("ERR unknown operation")
    if operation == b"MATCH":
        if len(words) != 2:
            raise ReplyError("ERR MATCH requires a value argument")
    elif len(words) > 1:
        raise wrong_arity("arop")
    value = as_array(session.db.read(key)) or ArrayValue()
    runs = value.runs(min(first, last), max(first, last), _RUN_ELEMENTS)
    if operation == b"MATCH":
        return sum([elements.count(words[1]) for _, elements in runs])
    if operation == b"USED":
        return sum([len(elements) for _, elements in runs])
    if operation in (b"SUM", b"MIN", b"MAX"):
        return _arithmetic(operation, runs)
    return _bitwise(operation, runs)

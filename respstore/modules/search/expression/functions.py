"""The functions that expressions may call. Each takes the list of its arguments' values."""

import math
import re
from collections.abc import Callable
from functools import partial
from typing import Final, final

from respstore.base.errors import ReplyError, to_text
from respstore.modules.search.expression import times
from respstore.modules.search.expression.nodes import Call, Case, Exists, MatchedTerms, Node
from respstore.modules.search.expression.values import as_number, as_text, plain
from respstore.values.geohash import distance_m, to_position

# `format` is the only function whose result can be larger than its arguments.
LONGEST_STRING_BYTES: Final = 16 * 1024 * 1024
_MOST_PIECES: Final = 1024
_PLACEHOLDER: Final = re.compile(rb"%(.?)", re.DOTALL)
_GEO_SEPARATOR: Final = re.compile(rb"[ ,]")


@final
class Function:
    def __init__(self, fewest: int, most: int, node: Callable[[list[Node]], Node]) -> None:
        self.fewest = fewest
        self.most = most
        self.node = node


def _wrong_type(value: object, position: int, function: str, check: str) -> ReplyError:
    """The module's message shows its own numbers for the types, and the check that failed."""
    code = {float: 1, bytes: 3, list: 6}.get(type(value), 4)
    place = f"argument {position} in function '{function}'"
    return ReplyError(f"Invalid type ({code}) for {place}. {check} was false.")


def _string(arguments: list[object], position: int, function: str) -> bytes:
    value = plain(arguments[position])
    if isinstance(value, bytes):
        return value
    raise _wrong_type(value, position, function, "VALIDATE_ARG__STRING(v, 0)")


def _mathematical(function: Callable[[float], float], arguments: list[object]) -> object:
    number = as_number(arguments[0])
    if number is None or math.isnan(number):
        return math.nan
    try:
        return float(function(number))
    except OverflowError:
        return math.copysign(math.inf, number)
    except ValueError:
        return -math.inf if number == 0 else math.nan


def _lower(arguments: list[object]) -> object:
    text = plain(arguments[0])
    return text.lower() if isinstance(text, bytes) else None


def _upper(arguments: list[object]) -> object:
    text = plain(arguments[0])
    return text.upper() if isinstance(text, bytes) else None


def _substr_bound(arguments: list[object], position: int) -> int:
    value = plain(arguments[position])
    if not isinstance(value, float):
        raise _wrong_type(value, position, "substr", "VALIDATE_ARG__TYPE(v, RSValue_Number)")
    return 0 if math.isnan(value) else int(max(-1e15, min(value, 1e15)))


def _substr(arguments: list[object]) -> object:
    start, length = _substr_bound(arguments, 1), _substr_bound(arguments, 2)
    text = plain(arguments[0])
    if not isinstance(text, bytes):
        raise ReplyError("Invalid type for substr. Expected string")
    return text[start:][:length]


def _format(arguments: list[object]) -> object:
    # Splitting leaves the literal text at the even places, and the specifiers at the odd ones.
    pieces: list[bytes] = _PLACEHOLDER.split(_string(arguments, 0, "format"))
    used = 1
    for place in range(1, len(pieces), 2):
        specifier = pieces[place]
        if not specifier:
            raise ReplyError("Bad format string!")
        if specifier == b"%":
            continue
        if used == len(arguments):
            raise ReplyError("Not enough arguments for format")
        if specifier != b"s":
            raise ReplyError("Unknown format specifier passed")
        pieces[place] = b"(null)" if arguments[used] is None else as_text(arguments[used])
        used += 1
    if sum([len(piece) for piece in pieces]) > LONGEST_STRING_BYTES:
        raise ReplyError(f"The result of format is longer than {LONGEST_STRING_BYTES} bytes")
    return b"".join(pieces)


def _split(arguments: list[object]) -> object:
    text = _string(arguments, 0, "split")
    separators = _string(arguments, 1, "split") if len(arguments) > 1 else b","
    padding = _string(arguments, 2, "split") if len(arguments) > 2 else b" "
    if len(separators) > 1:
        text = text.translate(bytes.maketrans(separators, separators[:1] * len(separators)))
    pieces = (
        [piece.strip(padding) for piece in text.split(separators[:1])]
        if separators
        else [text.strip(padding)]
    )
    return [piece for piece in pieces if piece][:_MOST_PIECES]


def _to_number(arguments: list[object]) -> object:
    number = as_number(arguments[0])
    if number is None:
        text = plain(arguments[0])
        shown = to_text(text) if isinstance(text, bytes) else "(null)"
        raise ReplyError(f"to_number: cannot convert string '{shown}'")
    return number


def _to_str(arguments: list[object]) -> object:
    return as_text(arguments[0])


def _startswith(arguments: list[object]) -> object:
    text, prefix = _string(arguments, 0, "startswith"), _string(arguments, 1, "startswith")
    return 1.0 if text.startswith(prefix) else 0.0


def _contains(arguments: list[object]) -> object:
    """How often the part occurs, counting occurrences that overlap."""
    text, part = _string(arguments, 0, "contains"), _string(arguments, 1, "contains")
    if len(part) < 2:
        return float(text.count(part))
    count = 0
    found = text.find(part)
    while found >= 0:
        count += 1
        if count * len(part) > 4 * LONGEST_STRING_BYTES:
            raise ReplyError("The occurrences that contains would count are too many")
        found = text.find(part, found + 1)
    return float(count)


def _strlen(arguments: list[object]) -> object:
    return float(len(_string(arguments, 0, "strlen")))


def _timefmt(arguments: list[object]) -> object:
    layout = plain(arguments[1]) if len(arguments) > 1 else b"%FT%TZ"
    if not isinstance(layout, bytes):
        raise _wrong_type(layout, 1, "time", "VALIDATE_ARG__TYPE(v, RSValue_String)")
    seconds = as_number(arguments[0])
    return None if seconds is None else times.format_time(seconds, layout)


def _parsetime(arguments: list[object]) -> object:
    return times.parse_time(_string(arguments, 0, "parsetime"), _string(arguments, 1, "parsetime"))


def _time_part(name: str, arguments: list[object]) -> object:
    seconds = as_number(arguments[0])
    return None if seconds is None else times.part_of_time(name, seconds)


def _coordinates(place: object) -> list[object]:
    """The longitude and latitude in a "longitude,latitude" string or in a geohash."""
    place = plain(place)
    if isinstance(place, float) and 0 <= place < 2.0**52:
        return list(to_position(place))
    if not isinstance(place, bytes):
        return []
    degrees: list[object] = [as_number(part.strip()) for part in _GEO_SEPARATOR.split(place, 1)]
    if len(degrees) != 2 or None in degrees:
        raise ReplyError("Invalid geo string")
    return degrees


def _geodistance(arguments: list[object]) -> object:
    """Each of the two places is one argument or two."""
    if len(arguments) == 2:
        arguments = _coordinates(arguments[0]) + _coordinates(arguments[1])
    elif len(arguments) == 3 and as_number(arguments[0]) is None:
        arguments = _coordinates(arguments[0]) + arguments[1:]
    elif len(arguments) == 3:
        arguments = arguments[:2] + _coordinates(arguments[2])
    degrees: list[float] = []
    for argument in arguments:
        number = as_number(argument)
        if number is not None and abs(number) < 1e9:
            degrees.append(number)
    if len(degrees) != 4:
        return math.nan
    try:
        metres = distance_m(degrees[0], degrees[1], degrees[2], degrees[3])
    except ValueError:
        return math.nan
    return math.floor(metres * 100 + 0.5) / 100


def _eager(fewest: int, most: int, function: Callable[[list[object]], object]) -> Function:
    return Function(fewest, most, partial(Call, function))


_MATHEMATICAL: Final[dict[str, Callable[[float], float]]] = {
    "abs": math.fabs,
    "ceil": math.ceil,
    "exp": math.exp,
    "floor": math.floor,
    "log": math.log,
    "log2": math.log2,
    "sqrt": math.sqrt,
}
FUNCTIONS: Final[dict[str, Function]] = {
    **{name: _eager(1, 1, partial(_mathematical, call)) for name, call in _MATHEMATICAL.items()},
    **{name: _eager(1, 1, partial(_time_part, name)) for name in times.PARTS},
    "case": Function(3, 3, Case),
    "contains": _eager(2, 2, _contains),
    "exists": Function(1, 1, Exists),
    "format": _eager(1, 65535, _format),
    "geodistance": _eager(2, 4, _geodistance),
    "lower": _eager(1, 1, _lower),
    "matched_terms": Function(0, 1, MatchedTerms),
    "parsetime": _eager(2, 2, _parsetime),
    "split": _eager(1, 3, _split),
    "startswith": _eager(2, 2, _startswith),
    "strlen": _eager(1, 1, _strlen),
    "substr": _eager(3, 3, _substr),
    "timefmt": _eager(1, 2, _timefmt),
    "to_number": _eager(1, 1, _to_number),
    "to_str": _eager(1, 1, _to_str),
    "upper": _eager(1, 1, _upper),
}

"""The values that a watermark can have: their order, and the text that they are stored as.

A single value is stored as bare text, so that OS.ADVANCE and other languages can compare it. A
tuple is a JSON array. A mark that was set with `store()` is in the codec's form, and reads as the
value that was given.
"""

import math
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from typing import Any, Final, TypeAlias, TypeVar
from uuid import UUID

from respstore.base.errors import is_utf8, to_bytes, to_text
from respstore.client.codec import JSON, Codec

Single: TypeAlias = date | int | float | Decimal | str | bytes | UUID
Mark = TypeVar("Mark", bound=Single | tuple[Any, ...])
LookBack: TypeAlias = timedelta | float | Decimal

_TIME: Final = "time"
_NUMBER: Final = "number"
_TEXT: Final = "text"
_DAY: Final = timedelta(days=1)


def kind_of(mark: object) -> str | tuple[str, ...]:
    """Marks of one kind can be compared. Raises for what is no mark."""
    if isinstance(mark, tuple) and mark:
        return tuple(_kind_of_single(item) for item in mark)
    return _kind_of_single(mark)


def is_later(mark: object, other: object) -> bool:
    return bool(_comparable(mark) > _comparable(other))


def as_text(mark: Mark) -> bytes:
    if isinstance(mark, tuple):
        return JSON.dumps(list(mark))
    text = _bare(mark)
    # Text that would be taken for a codec's work is written as JSON, and so reads back unchanged.
    is_misread = _from_json(text) is not None or (isinstance(mark, str) and not is_utf8(text))
    return JSON.dumps(mark) if is_misread else text


def parse(data: bytes, like: Mark, codec: Codec) -> Any:
    """Read a mark as the type of `like`, or as a wider one where that type would lose something.

    Items that a stored mark lacks are those of `like`, so a job can change to a longer tuple.
    """
    first = like[0] if isinstance(like, tuple) else like
    stored = _from_json(data)
    if stored is None:
        stored = data if _is_bare(data, first) else codec.loads(data)
    if not isinstance(like, tuple):
        if isinstance(stored, list | tuple) and _kind_of_single(like) == _TEXT:
            stored = data
        return _converted(stored, like)
    items = stored if isinstance(stored, list | tuple) else [stored]
    if len(items) > len(like):
        raise ValueError(f"the stored watermark {to_text(data)!r} has more items than {like!r}")
    return (*map(_converted_item, items, like), *like[len(items) :])


def moved_back(mark: Mark, distance: LookBack, default: Mark) -> Any:
    """The place that lies this far before a mark. A tuple's other items are the default's."""
    if isinstance(mark, tuple) and isinstance(default, tuple):
        return (moved_back(mark[0], distance, default[0]), *default[1:])
    if isinstance(mark, date):
        span = distance if isinstance(distance, timedelta) else timedelta(seconds=float(distance))
        if not isinstance(mark, datetime):
            span = math.ceil(span / _DAY) * _DAY
        try:
            return mark - span
        except OverflowError:
            return default
    if isinstance(distance, timedelta) or not isinstance(mark, int | float | Decimal):
        raise TypeError(f"a look_back of {distance!r} cannot be taken from the watermark {mark!r}")
    if isinstance(mark, int):
        return mark - math.ceil(distance)
    return mark - type(mark)(str(distance))  # type: ignore[operator]


def _kind_of_single(value: object) -> str:
    if isinstance(value, date):
        return _TIME
    if isinstance(value, str | bytes | UUID):
        return _TEXT
    if isinstance(value, int | float | Decimal) and not isinstance(value, bool):
        if not Decimal(value).is_finite():
            raise ValueError(f"a watermark must be finite, not {value!r}")
        return _NUMBER
    raise TypeError(
        "a watermark is a datetime, date, number, str, bytes or UUID, or a tuple of these,"
        f" not {value!r}"
    )


def _bare(value: object) -> bytes:
    if isinstance(value, bytes):
        return value
    return to_bytes(value.isoformat() if isinstance(value, date) else str(value))


def _from_json(data: bytes) -> Any:
    """The string, tagged value or list that this is the JSON of, or else None."""
    if data[:1] not in (b'"', b"{", b"["):
        return None
    value = JSON.loads(data)
    return value if value != data and isinstance(value, Single | list) else None


def _is_bare(data: bytes, like: object) -> bool:
    """Text that may have come from a job's source must never reach a codec such as pickle."""
    if isinstance(like, bytes):
        return True
    return is_utf8(data) and (_kind_of_single(like) == _TEXT or to_text(data).isprintable())


def _converted_item(stored: object, like: object) -> Any:
    """A tuple's JSON tells a float from a Decimal, and some drivers cannot bind the latter."""
    return stored if type(stored) is float and type(like) is int else _converted(stored, like)


def _converted(stored: object, like: object) -> Any:
    data = _bare(stored)
    text = to_text(data)
    if isinstance(like, str | bytes):
        return data if isinstance(like, bytes) else text
    try:
        if isinstance(like, UUID):
            return UUID(text)
        if isinstance(like, date):
            return _parse_time(text, like)
        number = Decimal(text)
        _kind_of_single(number)
    except (ValueError, ArithmeticError):
        raise ValueError(f"the stored watermark {text!r} is not a {type(like).__name__}") from None
    if isinstance(like, int) and text.lstrip("+-").isdecimal():
        return int(number)
    return float(number) if isinstance(like, float) else number


def _parse_time(text: str, like: date) -> date:
    moment = datetime.fromisoformat(text.upper())
    if not isinstance(like, datetime):
        return moment.date() if moment.time() == time.min and not moment.tzinfo else moment
    return _in_utc_if_naive(moment) if like.tzinfo else moment


def _comparable(mark: object) -> Any:
    """Orders marks as the server orders their text."""
    if isinstance(mark, tuple):
        return tuple(map(_comparable, mark))
    if isinstance(mark, date):
        moment = mark if isinstance(mark, datetime) else datetime.combine(mark, time.min)
        # A distance, because Python compares two times of one zone by the wall clock alone.
        return _in_utc_if_naive(moment) - datetime(1970, 1, 1, tzinfo=UTC)
    return _bare(mark) if isinstance(mark, str | bytes | UUID) else Decimal(str(mark))


def _in_utc_if_naive(moment: datetime) -> datetime:
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)

"""Dates and times in expressions. A time is seconds since 1970, and the zone is always UTC."""

import calendar
import re
import time
from collections.abc import Callable
from typing import Final

from respstore.base.errors import to_bytes, to_text

_DAY_SECONDS: Final = 86400
_LONGEST_TEXT_BYTES: Final = 1023

PARTS: Final[dict[str, Callable[[int, time.struct_time], int]]] = {
    "minute": lambda seconds, _: seconds - seconds % 60,
    "hour": lambda seconds, _: seconds - seconds % 3600,
    "day": lambda seconds, _: seconds - seconds % _DAY_SECONDS,
    "month": lambda seconds, date: (seconds // _DAY_SECONDS - date.tm_mday + 1) * _DAY_SECONDS,
    "dayofweek": lambda _, date: (date.tm_wday + 1) % 7,
    "dayofmonth": lambda _, date: date.tm_mday,
    "dayofyear": lambda _, date: date.tm_yday - 1,
    "monthofyear": lambda _, date: date.tm_mon - 1,
    "year": lambda _, date: date.tm_year,
}

_DIRECTIVE: Final = re.compile(r"%[-_0^#]?([0-9]*)[EO]?(.?)|\s+|.", re.DOTALL)
_SHORTHANDS: Final = {
    "F": "%Y-%m-%d",
    "T": "%H:%M:%S",
    "X": "%H:%M:%S",
    "R": "%H:%M",
    "D": "%m/%d/%y",
    "x": "%m/%d/%y",
    "r": "%I:%M:%S %p",
    "c": "%a %b %e %H:%M:%S %Y",
    "n": " ",
    "t": " ",
}
_SYNONYMS: Final = {"e": "d", "k": "H", "l": "I", "B": "b", "h": "b", "A": "a"}
# The least and the greatest value of each directive that reads a number.
_RANGES: Final = {
    "Y": (0, 9999),
    "y": (0, 99),
    "C": (0, 99),
    "m": (1, 12),
    "d": (1, 31),
    "j": (1, 366),
    "H": (0, 23),
    "I": (1, 12),
    "M": (0, 59),
    "S": (0, 61),
    "u": (1, 7),
    "w": (0, 6),
    "s": (0, 10**16 - 1),
}
_MONTHS: Final = (
    "january february march april may june july august september october november december".split()
)
_DAYS: Final = "sunday monday tuesday wednesday thursday friday saturday".split()
_NAMES: Final = {"b": _MONTHS, "a": _DAYS, "p": ["am", "pm"]}
# The module reads a zone and then takes no account of it.
_ZONES: Final = {"z": re.compile(r"\s*(z|[-+][0-9]{2}(:?[0-9]{2})?)"), "Z": re.compile(r"\s*\S*")}


def _date(seconds: float) -> time.struct_time | None:
    try:
        return time.gmtime(int(seconds))
    except (OverflowError, OSError, ValueError):
        return None


def part_of_time(name: str, seconds: float) -> float | None:
    date = _date(seconds) if seconds >= 0 else None
    return None if date is None else float(PARTS[name](int(seconds), date))


def format_time(seconds: float, layout: bytes) -> bytes | None:
    date = _date(seconds)
    if date is None or len(layout) > _LONGEST_TEXT_BYTES:
        return None
    try:
        text = to_bytes(time.strftime(to_text(layout), date))
    except (OverflowError, ValueError):
        return None
    return text if 0 < len(text) <= _LONGEST_TEXT_BYTES else None


def parse_time(text: bytes, layout: bytes) -> float | None:
    """As C's strptime. Python's knows fewer directives, and refuses text after the time."""
    found: dict[str, int] = {}
    if len(layout) > _LONGEST_TEXT_BYTES:
        return None
    if _read(to_text(text[:_LONGEST_TEXT_BYTES].lower()), to_text(layout), found) is None:
        return None
    if "s" in found:
        return float(found["s"])
    year = found.get("Y", 1900)
    if "C" in found:
        year = found["C"] * 100 + found.get("y", 0)
    elif "y" in found:
        year = found["y"] + (1900 if found["y"] >= 69 else 2000)
    month = found["b"] + 1 if "b" in found else found.get("m", 1)
    hour = found["I"] % 12 + 12 * found.get("p", 0) if "I" in found else found.get("H", 0)
    # As in C, a date with no day is the day before the first of its month.
    day = found.get("d", found.get("j", 0))
    if year == 0:
        return None
    return float(calendar.timegm((year, month, day, hour, found.get("M", 0), found.get("S", 0))))


def _read(text: str, layout: str, found: dict[str, int]) -> str | None:
    """Put what the layout's directives read in `found`, and return the rest of the text."""
    for item in _DIRECTIVE.finditer(layout):
        letter = item[2]
        rest: str | None
        if item[0].isspace():
            rest = text.lstrip()
        elif letter is None or letter == "%":
            rest = text[1:] if text[:1] == item[0][-1].lower() else None
        elif letter in _SHORTHANDS:
            rest = _read(text, _SHORTHANDS[letter], found)
        else:
            rest = _read_directive(text, _SYNONYMS.get(letter, letter), found)
        if rest is None:
            return None
        text = rest
    return text


def _read_directive(text: str, letter: str, found: dict[str, int]) -> str | None:
    if letter in _RANGES:
        least, greatest = _RANGES[letter]
        digits = re.match(rf"\s*[0-9]{{1,{len(str(greatest))}}}", text, re.ASCII)
        if digits is None or not least <= int(digits[0]) <= greatest:
            return None
        found[letter] = int(digits[0])
        return text[digits.end() :]
    for number, name in enumerate(_NAMES.get(letter, [])):
        if text.startswith(name[:3]):
            found[letter] = number
            return text[len(name) if text.startswith(name) else 3 :]
    zone = _ZONES[letter].match(text) if letter in _ZONES else None
    return None if zone is None else text[zone.end() :]

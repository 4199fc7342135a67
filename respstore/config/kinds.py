"""The kinds of value that a directive takes. Each parses words and prints them back.

For every kind, parsing what `words` returned gives the same value. A parser raises ValueError with
Redis's wording and never changes `current`, so configurations can share their values.
"""

import os
import re
from typing import Final, Generic, TypeVar

from respstore.base.errors import to_bytes
from respstore.base.numbers import INT32_MAX, INT64_MAX, UINT64_MAX, parse_float, parse_int
from respstore.base.releases import Release, Since
from respstore.config.compaction import parse_compaction_policy

T = TypeVar("T")

_UNIT_BYTES: Final = {
    "": 1,
    "b": 1,
    "k": 1000,
    "kb": 1 << 10,
    "m": 1000**2,
    "mb": 1 << 20,
    "g": 1000**3,
    "gb": 1 << 30,
}
WRONG_COUNT: Final = "wrong number of arguments"


class Kind(Generic[T]):
    takes_many_words = False

    def parse(self, words: list[str], current: T) -> T:
        if len(words) != 1:
            raise ValueError(WRONG_COUNT)
        return self.parse_word(words[0])

    def parse_word(self, word: str) -> T:
        raise NotImplementedError

    def words(self, value: T) -> list[str]:
        return [str(value)]

    def show(self, value: T) -> str:
        """The value as CONFIG GET gives it."""
        return " ".join(self.words(value))

    def in_release(self, release: Release) -> "Kind[T]":
        """The same kind, without the values that came after this release."""
        return self


class YesNo(Kind[bool]):
    def parse_word(self, word: str) -> bool:
        if word.lower() not in ("yes", "no"):
            raise ValueError("argument must be 'yes' or 'no'")
        return word.lower() == "yes"

    def words(self, value: bool) -> list[str]:
        return ["yes" if value else "no"]


class Only(YesNo):
    """A switch whose other position this server cannot honour."""

    def __init__(self, supported: bool) -> None:
        self.supported = supported

    def parse_word(self, word: str) -> bool:
        if super().parse_word(word) != self.supported:
            raise ValueError(f"{word.lower()!r} is not supported")
        return self.supported


class OnlyWord(Kind[str]):
    """A directive whose other values this server cannot honour."""

    def __init__(self, supported: str) -> None:
        self.supported = supported

    def parse_word(self, word: str) -> str:
        if word.lower() != self.supported:
            raise ValueError(f"only {self.supported!r} is supported")
        return self.supported


class ReleaseName(Kind[str]):
    def parse_word(self, word: str) -> str:
        Release(word)
        return word.lower()


class Integer(Kind[int]):
    def __init__(self, low: int = 0, high: int = INT64_MAX) -> None:
        self.low = low
        self.high = high

    def parse_word(self, word: str) -> int:
        value = self.read(word)
        if not self.low <= value <= self.high:
            raise ValueError(f"argument must be between {self.low} and {self.high} inclusive")
        return value

    def read(self, word: str) -> int:
        value = parse_int(to_bytes(word))
        if value is None:
            raise ValueError("argument couldn't be parsed into an integer")
        return value


class Fraction(Kind[float]):
    def parse_word(self, word: str) -> float:
        value = parse_float(to_bytes(word))
        if value is None or not 0.0 < value < 1.0:
            raise ValueError("argument must be a number between 0 and 1 exclusive")
        return value


class Tolerance(Kind[float]):
    def parse_word(self, word: str) -> float:
        value = parse_float(to_bytes(word))
        if value is None or value < 0.0:
            raise ValueError("argument must be a number that is not negative")
        return value

    def show(self, value: float) -> str:
        return f"{value:f}"


class ChunkSize(Integer):
    def read(self, word: str) -> int:
        size = super().read(word)
        if size % 8:
            raise ValueError("argument must be a multiple of 8")
        return size


class CompactionPolicy(Kind[str]):
    def parse_word(self, word: str) -> str:
        parse_compaction_policy(word)
        return word


class Clamped(Integer):
    """A count that is moved into its range, not refused."""

    def read(self, word: str) -> int:
        return max(self.low, min(SMALL_COUNT.parse_word(word), self.high))


class Size(Integer):
    def read(self, word: str) -> int:
        value = _parse_size(word)
        if value is None:
            raise ValueError("argument must be a memory value")
        return value


class SizeOrPercent(Kind[int]):
    """Bytes, or a percentage, which is held as a negative number."""

    def parse_word(self, word: str) -> int:
        is_percent = word.endswith("%")
        value = _parse_count(word[:-1]) if is_percent else _parse_size(word)
        if value is None:
            raise ValueError("argument must be a memory or percent value")
        if is_percent and value > 100:
            raise ValueError("percentage argument must be less or equal to 100")
        return -value if is_percent else value

    def words(self, value: int) -> list[str]:
        return [f"{-value}%" if value < 0 else str(value)]


class FileMode(Integer):
    def read(self, word: str) -> int:
        if not word or word.strip("01234567"):
            raise ValueError("argument couldn't be parsed as an octal number")
        return int(word, 8)

    def words(self, value: int) -> list[str]:
        return [f"{value:o}"]


class Text(Kind[str]):
    def parse_word(self, word: str) -> str:
        return word


class Hostname(Kind[str]):
    def parse_word(self, word: str) -> str:
        if len(word) >= 256:
            raise ValueError("Hostnames must be less than 256 characters")
        if not all([each in ".-" or (each.isascii() and each.isalnum()) for each in word]):
            raise ValueError("Hostnames may only contain alphanumeric characters, hyphens or dots")
        return word


class Path(Kind[str]):
    def parse_word(self, word: str) -> str:
        if "\0" in word:
            raise ValueError("argument can't contain a NUL byte")
        return word


class FolderPath(Path):
    def show(self, value: str) -> str:
        return os.path.abspath(value)


class FileName(Path):
    def parse_word(self, word: str) -> str:
        if word in ("", ".", "..") or "/" in word or "\\" in word:
            raise ValueError("argument can't be a path, just a filename")
        return super().parse_word(word)


class OptionalFileName(FileName):
    def parse_word(self, word: str) -> str:
        return word and super().parse_word(word)


class Choice(Kind[str]):
    def __init__(self, choices: str, later: str = "", since: str = "") -> None:
        """Those of the choices that are also in `later` came with the releases in `since`."""
        self.choices = choices.split()
        self._later = later.split()
        self._since = Since(since)

    def in_release(self, release: Release) -> "Choice":
        if release.has(self._since):
            return self
        return Choice(" ".join(choice for choice in self.choices if choice not in self._later))

    def parse_word(self, word: str) -> str:
        if word.lower() not in self.choices:
            raise ValueError(f"argument(s) must be one of the following: {', '.join(self.choices)}")
        return word.lower()


class ShutdownOptions(Choice):
    """Options of SHUTDOWN, held as one string with spaces between them."""

    takes_many_words = True

    def __init__(self) -> None:
        super().__init__("default save nosave now force")

    def parse(self, words: list[str], current: str) -> str:
        chosen = {self.parse_word(word) for word in words or [""]}
        if {"save", "nosave"} <= chosen:
            raise ValueError("shutdown options SAVE and NOSAVE can't be used simultaneously")
        return " ".join(option for option in self.choices[1:] if option in chosen) or "default"

    def words(self, value: str) -> list[str]:
        return value.split()


class EventClasses(Kind[str]):
    """The letters of notify-keyspace-events, in Redis's order. `A` stands for all of `IN_ALL`."""

    IN_ALL: Final = "g$lshzxetd"
    LETTERS: Final = IN_ALL + "anocKEmSTIV"
    LATER: Final = {"n": Since("7.0"), "oc": Since("8.2"), "aSTIV": Since("8.8")}

    def __init__(self, later_letters: str = "nocaSTIV") -> None:
        self._allowed = "Ag$lshzxeKEtmd" + later_letters

    def in_release(self, release: Release) -> "EventClasses":
        return EventClasses("".join(new for new, since in self.LATER.items() if release.has(since)))

    def parse_word(self, word: str) -> str:
        if not set(word).issubset(self._allowed):
            raise ValueError(f"Invalid event class character. Use '{self._allowed}'.")
        letters = set(word.replace("A", self.IN_ALL))
        canonical = "".join(letter for letter in self.LETTERS if letter in letters)
        # `A` includes arrays too, but a list from before they existed still means all classes.
        return canonical.replace(self.IN_ALL, "A").replace("Aa", "A")

    def show(self, value: str) -> str:
        # Redis leaves these out beside `A`, though they are not part of it and stay in force.
        return "A" + value[1:].lstrip("noc") if value.startswith("A") else value


class Addresses(Kind[list[str]]):
    takes_many_words = True

    def parse(self, words: list[str], current: list[str]) -> list[str]:
        if len(words) > 16:
            raise ValueError("Too many bind addresses specified.")
        return [word for word in words if word]

    def words(self, value: list[str]) -> list[str]:
        return value


class Hostnames(Kind[list[str]]):
    takes_many_words = True

    def parse(self, words: list[str], current: list[str]) -> list[str]:
        names = " ".join(words).lower().split()
        for name in names:
            # Containers' names may have underscores, though DNS's rules for hosts forbid them.
            Hostname().parse_word(name.replace("_", "-"))
        return [name.removesuffix(".") for name in names]

    def words(self, value: list[str]) -> list[str]:
        return value


class Primary(Kind[tuple[str, int] | None]):
    takes_many_words = True

    def parse(self, words: list[str], current: tuple[str, int] | None) -> tuple[str, int] | None:
        if not words or [word.lower() for word in words] == ["no", "one"]:
            return None
        if len(words) != 2:
            raise ValueError(WRONG_COUNT)
        port = _parse_count(words[1])
        if port is None or port > 65535:
            raise ValueError("Invalid master port")
        return words[0], port

    def words(self, value: tuple[str, int] | None) -> list[str]:
        return [] if value is None else [value[0], str(value[1])]


class ShardName(Kind[str]):
    """The name under which Sentinel watches a shard."""

    def parse_word(self, word: str) -> str:
        if not re.fullmatch(r"[\w.:-]{0,100}", word, re.ASCII):
            raise ValueError("a shard's name has at most 100 letters, digits and any of _ . : -")
        return word


class ShardNames(Kind[list[str]]):
    takes_many_words = True

    def parse(self, words: list[str], current: list[str]) -> list[str]:
        names = [ShardName().parse_word(word) for word in words if word]
        if len(set(names)) != len(names) or len(names) > 1000:
            raise ValueError("give at most 1000 shards, and each only once")
        return names

    def words(self, value: list[str]) -> list[str]:
        return value


class Endpoints(Kind[list[tuple[str, int]]]):
    """Words of the form host:port."""

    takes_many_words = True

    def parse(self, words: list[str], current: list[tuple[str, int]]) -> list[tuple[str, int]]:
        endpoints = []
        for word in filter(None, words):
            host, _, digits = word.rpartition(":")
            port = _parse_count(digits)
            if not host or not port or port > 65535:
                raise ValueError(f"{word!r} is not of the form host:port")
            endpoints.append((host.strip("[]"), port))
        return list(dict.fromkeys(endpoints))

    def words(self, value: list[tuple[str, int]]) -> list[str]:
        return [f"{host}:{port}" for host, port in value]


class SavePoints(Kind[list[tuple[int, int]]]):
    """Pairs of seconds and changes."""

    takes_many_words = True

    def parse(self, words: list[str], current: list[tuple[int, int]]) -> list[tuple[int, int]]:
        numbers = [number for number in map(_parse_count, words) if number is not None]
        if len(numbers) != len(words) or len(words) % 2 or 0 in numbers[::2]:
            raise ValueError("Invalid save parameters")
        return list(zip(numbers[::2], numbers[1::2], strict=True))

    def words(self, value: list[tuple[int, int]]) -> list[str]:
        return [str(number) for point in value for number in point]


class BufferLimits(Kind[dict[str, tuple[int, int, int]]]):
    """Hard bytes, soft bytes and soft seconds for each class of client that is named."""

    takes_many_words = True

    def parse(
        self, words: list[str], current: dict[str, tuple[int, int, int]]
    ) -> dict[str, tuple[int, int, int]]:
        if len(words) % 4:
            raise ValueError("Wrong number of arguments in buffer limit configuration.")
        limits = dict(current)
        for start in range(0, len(words), 4):
            name = words[start].lower().replace("slave", "replica")
            if name not in limits:
                raise ValueError("Invalid client class specified in buffer limit configuration.")
            hard, soft = _parse_size(words[start + 1]), _parse_size(words[start + 2])
            seconds = _parse_count(words[start + 3])
            if hard is None or soft is None or seconds is None:
                raise ValueError(
                    "Error in hard, soft or soft_seconds setting in buffer limit configuration."
                )
            limits[name] = (hard, soft, seconds)
        return limits

    def words(self, value: dict[str, tuple[int, int, int]]) -> list[str]:
        return [
            str(word)
            for name, limit in value.items()
            for word in (name.replace("replica", "slave"), *limit)
        ]


class Percentiles(Kind[list[float]]):
    takes_many_words = True

    def parse(self, words: list[str], current: list[float]) -> list[float]:
        percentiles = []
        for word in words:
            value = parse_float(to_bytes(word))
            if value is None:
                raise ValueError("Invalid latency-tracking-info-percentiles parameters")
            if not 0 <= value <= 100:
                raise ValueError(
                    "latency-tracking-info-percentiles parameters should sit between [0.0,100.0]"
                )
            percentiles.append(round(value, 6))
        return percentiles

    def words(self, value: list[float]) -> list[str]:
        return [f"{percentile:f}".rstrip("0").removesuffix(".") for percentile in value]


class OomScores(Kind[list[int]]):
    takes_many_words = True

    def parse(self, words: list[str], current: list[int]) -> list[int]:
        if len(words) != 3:
            raise ValueError(WRONG_COUNT)
        return [Integer(-2000, 2000).parse_word(word) for word in words]

    def words(self, value: list[int]) -> list[str]:
        return [str(score) for score in value]


def _parse_count(word: str) -> int | None:
    return int(word) if word.isascii() and word.isdigit() and len(word) < 20 else None


def _parse_size(word: str) -> int | None:
    unit = word.lstrip("0123456789")
    digits = word.removesuffix(unit)
    if not 0 < len(digits) <= 20 or unit.lower() not in _UNIT_BYTES:
        return None
    size = int(digits) * _UNIT_BYTES[unit.lower()]
    return size if size <= UINT64_MAX else None


YES_NO: Final = YesNo()
TEXT: Final = Text()
PATH: Final = Path()
FILE_NAME: Final = FileName()
COUNT: Final = Integer()
SMALL_COUNT: Final = Integer(0, INT32_MAX)
POSITIVE: Final = Integer(1, INT32_MAX)
PORT: Final = Integer(0, 65535)
SIZE: Final = Size()

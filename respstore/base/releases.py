"""Releases of Redis and Valkey: the one that the server answers as, and when a feature came.

A version is held as one number, 0x080402 for 8.4.2, so that comparing two is cheap.
"""

import re
from typing import Final, final

_NEVER: Final = 1 << 24
_VERSION: Final = re.compile(r"(?:(redis|valkey)-)?(\d{1,2})(?:\.(\d{1,2}))?(?:\.(\d{1,2}))?", re.A)
# Redis's own packages and images add modules such as JSON. Linux distributions build it without.
_CORE: Final = "-core"
_FULL: Final = "-full"
# An older Redis or a Valkey that is named like "7.2-full" has the modules of this release.
_FIRST_WITH_MODULES: Final = 0x080000
# Valkey began as a copy of Redis 7.2.4. It has all that Redis had then, and gives that number to
# clients that ask for Redis's version.
_FORK: Final = 0x070204
# For each major version that the server can answer as, its last minor version.
LAST_SERIES: Final = {"redis": {6: 2, 7: 4, 8: 10}, "valkey": {7: 2, 8: 1, 9: 1}}
# The first and last series that the server can answer as.
_RANGES: Final = {"redis": (0x0602, 0x080A), "valkey": (0x0702, 0x0901)}
# The patch level of a series that is named without one, where it is not 0.
_USUAL_PATCH: Final = {("redis", 0x0800): 2, ("valkey", 0x0702): 5}


def _parse(text: str) -> tuple[str, int]:
    match = _VERSION.fullmatch(text.lower())
    if match is None:
        raise ValueError("argument must be a version such as 7.2 or valkey-9.1")
    number = int(match[2]) << 16 | int(match[3] or 0) << 8 | int(match[4] or 0)
    return match[1] or "redis", number


def dotted(number: int) -> str:
    return f"{number >> 16}.{number >> 8 & 255}.{number & 255}"


def _series(number: int) -> str:
    return f"{number >> 8}.{number & 255}"


@final
class Since:
    """The first releases that have a command, an option or a behaviour.

    "8.4 valkey-8.1" names both. "8.4" alone is not in Valkey, and "valkey-9.0" is not in Redis.
    What Redis had by 7.2 is in every Valkey. The empty text is in every release of both.
    "8.0-full" is in Redis from 8.0, but not in one that is named like "8.0-core".
    """

    def __init__(self, text: str) -> None:
        firsts = dict([_parse(word.removesuffix(_FULL)) for word in text.split()])
        first = firsts.get("redis", _NEVER) if firsts else 0
        self.redis = _NEVER if _FULL in text else first
        self.full = first if _FULL in text else _NEVER
        self.valkey = firsts.get("valkey", _NEVER)


ALWAYS: Final = Since("")


@final
class Release:
    """A value of `answer-as`. Raises ValueError for one that the server cannot answer as."""

    def __init__(self, text: str) -> None:
        text = text.lower()
        product, number = _parse(text.removesuffix(_CORE if text.endswith(_CORE) else _FULL))
        if "." not in text:
            # As in the tag of a container image, a major version alone means its last series.
            number |= LAST_SERIES[product].get(number >> 16, 0) << 8
        if product == "redis" and number >> 8 == 0x0801:
            # Python and YAML read an unquoted 8.10 as the number 8.1.
            raise ValueError(
                "there is no Redis version 8.1: write '8.10' in quotes, or valkey-8.1 for Valkey"
            )
        first, last = _RANGES[product]
        if not first <= number >> 8 <= last:
            raise ValueError(
                f"the version of {product.title()} must be from {_series(first)} to {_series(last)}"
            )
        if text.count(".") < 2:
            number |= _USUAL_PATCH.get((product, number >> 8), 0)
        self.product = product
        self.is_valkey = product == "valkey"
        self.version = dotted(number)
        self.redis = _FORK if self.is_valkey else number
        # 0 for a Redis.
        self.valkey = number if self.is_valkey else 0
        # 0 for a server that comes without Redis's modules.
        self.full = 0 if self.is_valkey or text.endswith(_CORE) else number
        if text.endswith(_FULL):
            self.full = max(self.redis, _FIRST_WITH_MODULES)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Release) and (self.redis, self.full, self.valkey) == (
            other.redis,
            other.full,
            other.valkey,
        )

    def __hash__(self) -> int:
        return hash((self.redis, self.full, self.valkey))

    def has(self, feature: Since) -> bool:
        return (
            self.redis >= feature.redis
            or self.valkey >= feature.valkey
            or self.full >= feature.full
        )

    def title(self) -> str:
        return f"{self.product.title()} {self.version}"

    def has_own_name(self) -> bool:
        """Valkey calls itself Valkey from 8.0 on. Its 7.2 goes by Redis's name and number."""
        return self.valkey >= 0x080000

    def introduction(self) -> tuple[str, str]:
        """The product and the version, as HELLO gives them."""
        return ("valkey", self.version) if self.has_own_name() else ("redis", dotted(self.redis))

    def first_with(self, feature: Since) -> str:
        """The version in which this product got a feature that it has, or "" if none is known."""
        in_redis = min(feature.redis, feature.full)
        first = in_redis if max(self.redis, self.full) >= in_redis else feature.valkey
        return dotted(first) if first else ""

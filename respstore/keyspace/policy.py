"""A named store's policy: the fields as given, and what they come to."""

from typing import Final, final

from respstore.base.errors import ReplyError, to_text
from respstore.base.limits import STORE_NAME_BYTES, V2_VALUE_BYTES
from respstore.base.numbers import INT64_MAX, format_int, parse_int
from respstore.config.kinds import Size
from respstore.resp.replies import Reply

_DAY_MS: Final = 86_400_000
V2_LONGEST_TTL_MS: Final = 30 * _DAY_MS
V2_SHORTEST_TTL_NS: Final = 1_000_000_000
V2_ROLLING_WINDOW_MS: Final = 7 * _DAY_MS
# Keeps every deadline well inside 64 bits.
_LONGEST_TIME_MS: Final = 1000 * 365 * _DAY_MS

UNIT_NS: Final = {
    b"nanoseconds": 1,
    b"microseconds": 1000,
    b"milliseconds": 1_000_000,
    b"seconds": 1_000_000_000,
    b"minutes": 60_000_000_000,
    b"hours": 3_600_000_000_000,
    b"days": 86_400_000_000_000,
}
# Every field in the order shown, with its default. Those with choices list them.
_DEFAULTS: Final[dict[str, bytes | None]] = {
    "persistent": b"yes",
    "max-entries": None,
    "entry-ttl": None,
    "entry-ttl-unit": b"seconds",
    "expiration-interval": None,
    "expiration-interval-unit": b"minutes",
    "rolling-window": None,
    "mode": b"classic",
    "db": None,
    "alias": None,
    "rate-limit": None,
    "max-value-size": None,
}
_CHOICES: Final = {
    "persistent": [b"yes", b"no"],
    "entry-ttl-unit": list(UNIT_NS),
    "expiration-interval-unit": list(UNIT_NS),
    "mode": [b"classic", b"v2"],
}


@final
class Policy:
    """Immutable. In the derived numbers, 0 means none."""

    def __init__(self, words: list[bytes]) -> None:
        """Read `field value ...`, where a later field wins. Raises ReplyError."""
        self._given = _read_fields(words)
        self.persistent = self._word("persistent") == b"yes"
        # Saying `persistent yes` in so many words asks for the disk on a server that uses none.
        self.insists = self._given.get("persistent") == b"yes"
        self.is_v2 = self._word("mode") == b"v2"
        self.alias = self._given.get("alias")
        self.db = self._amount("db")
        self.rate_limit = self._amount("rate-limit")
        self.max_value_bytes = self._amount("max-value-size")
        self.max_entries = self._amount("max-entries")
        self.sweep_interval_ms = max(
            self._time_ms("expiration-interval", "expiration-interval-unit"), 0
        )
        self.ttl_ms = self._time_ms("entry-ttl", "entry-ttl-unit")
        self.rolling_window_ms = self._time_ms("rolling-window", "entry-ttl-unit")
        if "db" in self._given and self.db == 0:
            raise ReplyError("ERR db 0 is the default store and cannot be bound")
        expiry_is_off = "expiration-interval" in self._given and self.sweep_interval_ms == 0
        if self.is_v2:
            self._follow_v2("entry-ttl" in self._given and not expiry_is_off)
            return
        self._amount("entry-ttl")
        self._amount("rolling-window")
        if expiry_is_off:
            self.ttl_ms = self.max_entries = 0

    def words(self) -> list[bytes]:
        """The given fields, as `Policy` reads them."""
        return [word for name, value in self._given.items() for word in (name.encode(), value)]

    def describe(self) -> dict[str, Reply]:
        """Every field, with None for one that is not set."""
        fields: dict[str, Reply] = {}
        for name in _DEFAULTS:
            word = self._word(name)
            is_text = word is None or name in _CHOICES or name == "alias"
            fields[name] = word if is_text else self._number(name)
        return fields

    def same_as(self, other: "Policy") -> bool:
        """Whether both behave alike, however they were spelled."""
        return self._meaning() == other._meaning()

    def _meaning(self) -> list[object]:
        return [
            self.persistent,
            self.is_v2,
            self.alias,
            self.db,
            self.rate_limit,
            self.max_value_bytes,
            self.max_entries,
            self.sweep_interval_ms,
            self.ttl_ms,
            self.rolling_window_ms,
        ]

    def _follow_v2(self, is_static: bool) -> None:
        for name in ("max-entries", "rolling-window"):
            if self._number(name):
                raise ReplyError(f"ERR {name} is not supported in mode v2")
        self.max_value_bytes = min(self.max_value_bytes or V2_VALUE_BYTES, V2_VALUE_BYTES)
        if not is_static:
            self.ttl_ms = V2_LONGEST_TTL_MS
            self.rolling_window_ms = V2_ROLLING_WINDOW_MS
        elif (
            self._time_ns("entry-ttl", "entry-ttl-unit") < V2_SHORTEST_TTL_NS
            or self.ttl_ms > V2_LONGEST_TTL_MS
        ):
            self.ttl_ms = V2_LONGEST_TTL_MS

    def _word(self, name: str) -> bytes | None:
        return self._given.get(name, _DEFAULTS[name])

    def _number(self, name: str) -> int:
        return int(self._given.get(name, b"0"))

    def _amount(self, name: str) -> int:
        if self._number(name) < 0:
            raise ReplyError(f"ERR {name} must not be negative")
        return self._number(name)

    def _time_ns(self, name: str, unit_name: str) -> int:
        return self._number(name) * UNIT_NS[self._word(unit_name) or b""]

    def _time_ms(self, name: str, unit_name: str) -> int:
        return min(-(-self._time_ns(name, unit_name) // 1_000_000), _LONGEST_TIME_MS)


def _read_fields(words: list[bytes]) -> dict[str, bytes]:
    given: dict[str, bytes] = {}
    for index in range(0, len(words), 2):
        name = to_text(words[index][:128]).lower()
        if name not in _DEFAULTS:
            fields = ", ".join(_DEFAULTS)
            raise ReplyError(f"ERR unknown store field '{name}'. The fields are {fields}")
        if index + 1 == len(words):
            raise ReplyError(f"ERR store field '{name}' needs a value")
        value = words[index + 1]
        if value.lower() == b"none":
            given.pop(name, None)
        else:
            given[name] = _read_value(name, value)
    return given


def _read_value(name: str, value: bytes) -> bytes:
    if name == "alias":
        if not 0 < len(value) <= STORE_NAME_BYTES:
            raise ReplyError(f"ERR alias must have 1 to {STORE_NAME_BYTES} bytes")
        return value
    if name in _CHOICES:
        if value.lower() not in _CHOICES[name]:
            raise ReplyError(f"ERR {name} must be one of: {b', '.join(_CHOICES[name]).decode()}")
        return value.lower()
    number = parse_int(value)
    if name == "max-value-size" and number is None:
        try:
            number = Size(0, INT64_MAX).parse_word(to_text(value))
        except ValueError:
            complaint = "must be an integer, a size such as 10mb, or none"
            raise ReplyError(f"ERR {name} {complaint}") from None
    if number is None:
        unit_name = "entry-ttl-unit" if name == "rolling-window" else f"{name}-unit"
        hint = f". Give its unit in {unit_name}" if unit_name in _DEFAULTS else ""
        raise ReplyError(f"ERR {name} must be an integer or none{hint}")
    return format_int(number)

"""What a user tells the client: times, keys, a store's policy and a reconnection strategy."""

from dataclasses import dataclass
from datetime import timedelta
from numbers import Number
from typing import Final, Literal, TypeAlias, TypedDict, cast
from uuid import UUID

from respstore.base.errors import to_bytes
from respstore.client.errors import InvalidKey

Duration: TypeAlias = timedelta | float
"""A timedelta, or a number of seconds."""

Key: TypeAlias = str | bytes | int | UUID
OnConflict: TypeAlias = Literal["keep", "alter", "raise"]
Replicas: TypeAlias = int | Literal["all"]

_MILLISECOND: Final = timedelta(milliseconds=1)
# The last takes in the others, but is far slower to test for.
_NUMBERS: Final = (float, int, Number)
_UNITS_MS: Final = {
    "days": 86_400_000,
    "hours": 3_600_000,
    "minutes": 60_000,
    "seconds": 1000,
    "milliseconds": 1,
}
# Each unit field of a definition, with the times that it measures.
_TIMED_FIELDS: Final = {
    "entry-ttl-unit": ("entry-ttl", "rolling-window"),
    "expiration-interval-unit": ("expiration-interval",),
}


class PolicyFields(TypedDict, total=False):
    """The fields of OS.DEFINE. One that is left out or None has the server's default."""

    persistent: bool | None
    max_entries: int | None
    entry_ttl: Duration | None
    expiration_interval: Duration | None
    rolling_window: Duration | None
    mode: Literal["classic", "v2"] | None
    db: int | None
    alias: str | None
    rate_limit: int | None
    max_value_size: int | str | None


@dataclass(frozen=True)
class Reconnect:
    """What to do while the server is away.

    Try again every `frequency`, `count` times, or for ever if there is no count. If `blocking`,
    the call waits for that. If not, it happens in the background while calls raise
    StoreNotAvailable. `fails_deployment` makes the constructor test the connection and raise.
    """

    frequency: Duration = 2.0
    count: int | None = None
    blocking: bool = True
    fails_deployment: bool = False

    def __post_init__(self) -> None:
        positive_ms("frequency", self.frequency)
        if self.count is not None and self.count < 0:
            raise ValueError(f"count must be 0 or more, or None for ever, not {self.count}")


def to_ms(duration: Duration, name: str = "a time") -> int:
    """Whole milliseconds, rounded away from zero so that no time turns into 0, which means none."""
    if isinstance(duration, timedelta):
        span, sign = abs(duration), duration.total_seconds()
    elif not isinstance(duration, _NUMBERS):
        raise TypeError(f"{name} is a timedelta or a number of seconds, not {duration!r}")
    elif duration % 1 == 0:
        return int(duration) * 1000
    else:
        span, sign = timedelta(seconds=abs(duration)), duration
    if not sign:
        return 0
    ms = max(1, -(-span // _MILLISECOND))
    return ms if sign > 0 else -ms


def positive_ms(name: str, duration: Duration) -> int:
    ms = to_ms(duration, name)
    if ms <= 0:
        raise ValueError(f"{name} must be a positive time, not {duration!r}")
    return ms


def key_bytes(key: Key) -> bytes:
    if isinstance(key, str):
        return to_bytes(key)
    if isinstance(key, bytes):
        return key
    if isinstance(key, int | UUID) and not isinstance(key, bool):
        return str(key).encode()
    raise InvalidKey(f"a key is a str, bytes, int or UUID, not {type(key).__qualname__}")


def policy_fields(policy: PolicyFields) -> dict[str, str]:
    """The policy as OS.DEFINE spells it, each time in the largest unit that is exact."""
    for name in policy:
        if name not in PolicyFields.__annotations__:
            known = ", ".join(PolicyFields.__annotations__)
            raise TypeError(f"unexpected keyword argument {name!r}; the policy fields are {known}")
    given = {name.replace("_", "-"): value for name, value in policy.items() if value is not None}
    if isinstance(given.get("persistent"), bool):
        given["persistent"] = "yes" if given["persistent"] else "no"
    for unit_field, timed in _TIMED_FIELDS.items():
        times_ms = {
            name: to_ms(cast(Duration, given[name]), name) for name in timed if name in given
        }
        if times_ms:
            unit = next(
                unit
                for unit, unit_ms in _UNITS_MS.items()
                if all(ms % unit_ms == 0 for ms in times_ms.values())
            )
            given |= {name: ms // _UNITS_MS[unit] for name, ms in times_ms.items()}
            given[unit_field] = unit
    return {name: str(value) for name, value in given.items()}


def with_the_rest_cleared(fields: dict[str, str]) -> dict[str, str]:
    """What OS.ALTER needs to make a store's policy exactly `fields`."""
    names = [name.replace("_", "-") for name in PolicyFields.__annotations__]
    return dict.fromkeys([*names, *_TIMED_FIELDS], "none") | fields

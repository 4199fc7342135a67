"""Expiry times, in the four ways that commands take them, and the conditions on setting one."""

from typing import Final

from respstore.base.errors import ReplyError, to_text
from respstore.base.numbers import fits_int64, to_int
from respstore.base.releases import Since

EXPIRY_USAGE: Final = (
    "EX seconds:int|PX milliseconds:int|EXAT unix-time-seconds:time"
    "|PXAT unix-time-milliseconds:time"
)
CONDITIONS: Final = (b"NX", b"XX", b"GT", b"LT")
# Valkey reports a key that is given a deadline in the past as expired, and Redis as deleted.
PAST_IS_EXPIRY: Final = Since("valkey-8.0")


def invalid_expiry(command_name: str) -> ReplyError:
    return ReplyError(f"ERR invalid expire time in '{command_name}' command")


def to_deadline_ms(amount: int, unit: bytes, now_ms: int, command_name: str) -> int:
    """`unit` is EX, PX, EXAT or PXAT."""
    deadline_ms = amount * 1000 if unit[0] == ord("E") else amount
    if fits_int64(deadline_ms):
        if len(unit) == 2:
            deadline_ms += now_ms
        if fits_int64(deadline_ms):
            return deadline_ms
    raise invalid_expiry(command_name)


def to_positive_deadline_ms(word: bytes, unit: bytes, now_ms: int, command_name: str) -> int:
    amount = to_int(word)
    if amount <= 0:
        raise invalid_expiry(command_name)
    return to_deadline_ms(amount, unit, now_ms, command_name)


def condition_holds(condition: bytes, has_deadline: bool, present_ms: int, wanted_ms: int) -> bool:
    """Whether one of the CONDITIONS allows a new deadline. Having none counts as the latest.

    `LT XX` stands for both together.
    """
    if not has_deadline:
        return condition == b"NX" or condition == b"LT"
    if condition == b"GT":
        return wanted_ms > present_ms
    if condition == b"LT" or condition == b"LT XX":
        return wanted_ms < present_ms
    return condition == b"XX"


def to_conditions(words: list[bytes]) -> list[bytes]:
    for word in words:
        if word.upper() not in CONDITIONS:
            raise ReplyError(f"ERR Unsupported option {to_text(word)}")
    conditions = {word.upper() for word in words}
    if b"NX" in conditions and len(conditions) > 1:
        raise ReplyError("ERR NX and XX, GT or LT options at the same time are not compatible")
    if b"GT" in conditions and b"LT" in conditions:
        raise ReplyError("ERR GT and LT options at the same time are not compatible")
    return list(conditions)

"""JSON that is read only where nothing of it would be lost."""

import json
from decimal import Decimal
from typing import Any, Final, NoReturn

# Far below the depth at which Python's parser gives up, which varies with its version and caller.
DEEPEST: Final = 100
_TOO_DEEP: Final = f"it is nested more than {DEEPEST} deep"


def parse(text: str) -> Any:
    """Raises ValueError, with a reason that can follow "not valid JSON"."""
    try:
        return _DECODER.decode(text)
    except json.JSONDecodeError as error:
        raise ValueError(f"{error.msg.removesuffix(' at')} at column {error.colno}") from None
    except RecursionError:
        raise ValueError(_TOO_DEEP) from None


def spell(value: object) -> str:
    """With no spaces, as the Python client and JavaScript's `JSON.stringify` write it."""
    return _ENCODER.encode(value)


def check_depth(value: object) -> None:
    level = [value]
    for _ in range(DEEPEST + 1):
        containers = [each for each in level if isinstance(each, dict | list)]
        if not containers:
            return
        level = [
            item
            for each in containers
            for item in (each.values() if isinstance(each, dict) else each)
        ]
    raise ValueError(_TOO_DEEP)


def _members(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    members = dict(pairs)
    if len(members) < len(pairs):
        raise ValueError("an object has the same name twice")
    return members


def _exact_float(text: str) -> float:
    number = float(text)
    try:
        if repr(number) == text or Decimal(repr(number)) == Decimal(text):
            return number
    except ArithmeticError:
        pass
    raise ValueError(f'the number {text[:40]} would be rounded, so give the value as "text"')


def _refuse_constant(name: str) -> NoReturn:
    raise ValueError(f"JSON has no {name}")


_DECODER: Final = json.JSONDecoder(
    object_pairs_hook=_members, parse_float=_exact_float, parse_constant=_refuse_constant
)
_ENCODER: Final = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), check_circular=False)

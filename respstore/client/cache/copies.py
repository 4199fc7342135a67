"""Makes fresh copies of an answer for local hits, several times faster than decoding it again."""

import functools
import marshal
from collections.abc import Callable
from typing import Any

from respstore.client.cache.models import follows_from_state, from_state, state_of
from respstore.client.cache.spelling import is_constant


def copier_of_json(value: Any) -> Callable[[], Any]:
    """For a value made of JSON's types alone."""
    if type(value) in (dict, list) and not _is_flat(value):
        # These bytes are made here and never leave the process.
        return functools.partial(marshal.loads, marshal.dumps(value))
    return copier_of(value)


def copier_of(value: Any) -> Callable[[], Any]:
    """Raises TypeError if there is no quick way. Later changes to `value` have no effect on it."""
    kind = type(value)
    if is_constant(value):
        return lambda: value
    if kind in (dict, list, set) and _is_flat(value):
        return value.copy().copy  # type: ignore[no-any-return]
    if kind in (list, tuple, set):
        copiers = [copier_of(item) for item in value]
        return lambda: kind([copy() for copy in copiers])
    if kind is dict and all(map(is_constant, value)):
        return _dict_copier(value)
    if follows_from_state(value):
        copy_state = copier_of(state_of(value))
        return lambda: from_state(kind, copy_state())
    raise TypeError(f"a {kind.__qualname__} has no quick copy")


def _dict_copier(value: dict[Any, Any]) -> Callable[[], Any]:
    mutable = {key: copier_of(item) for key, item in value.items() if not is_constant(item)}
    template = value | dict.fromkeys(mutable)

    def copy() -> dict[Any, Any]:
        made = template.copy()
        for key, copy_item in mutable.items():
            made[key] = copy_item()
        return made

    return copy


def _is_flat(value: Any) -> bool:
    return all(map(is_constant, value.items() if type(value) is dict else value))

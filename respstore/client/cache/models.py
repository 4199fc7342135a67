"""Pydantic models, dataclasses and their like, taken apart and rebuilt by Pydantic.

Pydantic is slow to import, so that waits until a cached function returns such a value.
"""

import dataclasses
import sys
from collections import deque
from collections.abc import Iterator
from typing import Any, get_args, get_origin, get_type_hints, is_typeddict


class Shape:
    """Converts the instances of one class to plain containers and back."""

    def __init__(self, annotation: Any) -> None:
        from pydantic import TypeAdapter

        self._adapter = TypeAdapter(annotation)

    def take_apart(self, value: object) -> list[object]:
        parts = self._adapter.dump_python(value, by_alias=True, round_trip=True, warnings=False)
        # Validation marks every field as set, which would change what `exclude_unset` gives.
        return [parts, [sorted(each.model_fields_set) for each in _models_in(value)]]

    def rebuild(self, parts: object, fields_set: list[list[str]]) -> Any:
        value = self._adapter.validate_python(parts, strict=False)
        for model, names in zip(_models_in(value), fields_set, strict=True):
            object.__setattr__(model, "__pydantic_fields_set__", set(names))
        return value


def plain_form(value: object) -> object:
    """A field that Pydantic leaves as it is, such as an enum or a URL, in a form that it reads."""
    from pydantic_core import to_jsonable_python

    return to_jsonable_python(value)


def is_model(kind: type) -> bool:
    pydantic = sys.modules.get("pydantic")
    return pydantic is not None and issubclass(kind, pydantic.BaseModel)


def is_pydantic_text(kind: type) -> bool:
    """Whether it is one of Pydantic's URLs or secrets."""
    pydantic = sys.modules.get("pydantic")
    return pydantic is not None and issubclass(
        kind, pydantic.AnyUrl | pydantic.SecretStr | pydantic.SecretBytes
    )


def classes_in(annotation: Any, seen: list[object]) -> Iterator[tuple[type, Any]]:
    """Each class in an annotation, with the form that it has there, such as `Page[Item]`."""
    if annotation in seen:
        return
    seen.append(annotation)
    kind = get_origin(annotation) or annotation
    inner = list(get_args(annotation))
    if is_typeddict(kind):
        inner += get_type_hints(kind).values()
    elif isinstance(kind, type):
        yield kind, annotation
    elif type(kind).__name__ == "TypeAliasType":
        inner.append(kind.__value__)
    for each in inner:
        yield from classes_in(each, seen)


def is_same(one: Any, other: Any, trusts_objects: bool) -> bool:
    """Whether two values are equal and of the same types throughout.

    An object that cannot be looked into is compared with `==`, or only by type if `trusts_objects`.
    """
    if type(one) is not type(other):
        return False
    ours, theirs = _contents(one), _contents(other)
    if ours is not None and theirs is not None:
        pairs = zip(ours, theirs, strict=False)
        return len(ours) == len(theirs) and all(is_same(*pair, trusts_objects) for pair in pairs)
    if trusts_objects and type(one).__module__ not in ("builtins", "datetime", "decimal"):
        return True
    return bool(one == other) or (one != one and other != other)  # NaN is unequal to itself


def _contents(value: Any) -> list[object] | None:
    if isinstance(value, dict):
        return [part for pair in value.items() for part in pair]
    if isinstance(value, list | tuple | deque):
        return list(value)
    if is_model(type(value)):
        fields = [getattr(value, name) for name in type(value).model_fields]
        return [*fields, value.model_extra, value.__pydantic_private__]
    if dataclasses.is_dataclass(type(value)):
        names = [field.name for field in dataclasses.fields(value)]
        others = [
            name
            for name in sorted(getattr(value, "__dict__", ()))
            if name not in names and name != "__orig_class__" and not hasattr(type(value), name)
        ]
        return [getattr(value, name) for name in names + others]
    return None


def _models_in(value: object) -> Iterator[Any]:
    if is_model(type(value)):
        yield value
    for part in _contents(value) or ():
        yield from _models_in(part)

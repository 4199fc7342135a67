"""Pydantic models, dataclasses and their like, taken apart and rebuilt by Pydantic.

Validation sometimes changes a value: a `float` field that holds 0 comes back as 0.0, and a subclass
as its base. Such an instance is kept by its state instead, which is its fields as they are.

Pydantic is slow to import, so that waits until a cached function returns such a value.
"""

import dataclasses
import functools
import io
import re
import sys
import zlib
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, get_args, get_origin, get_type_hints, is_typeddict


class Shape:
    """Converts the instances of one class to plain containers and back."""

    def __init__(self, annotation: Any) -> None:
        from pydantic import PydanticSchemaGenerationError, TypeAdapter

        try:
            self._adapter = TypeAdapter(annotation)
        except PydanticSchemaGenerationError:
            # Pydantic's own advice is about its models, and would not help here.
            raise TypeError(
                f"{annotation!r} cannot be rebuilt: return a dataclass, a model or plain data"
            ) from None
        kinds = [kind for kind, _ in classes_in(annotation, []) if has_fields(kind)]
        self._layout = sum(map(layout_of, kinds))

    def take_apart(self, value: object) -> list[object]:
        parts = self._adapter.dump_python(value, by_alias=True, round_trip=True, warnings=False)
        # Validation marks every field as set, which would change what `exclude_unset` gives.
        return [self._layout, parts, [sorted(each.model_fields_set) for each in _models_in(value)]]

    def rebuild(self, layout: int, parts: object, fields_set: list[list[str]]) -> Any:
        if layout != self._layout:  # Validation would give a new field its default.
            raise TypeError("the fields have changed")
        value = self._adapter.validate_python(parts, strict=False)
        for model, names in zip(_models_in(value), fields_set, strict=True):
            object.__setattr__(model, "__pydantic_fields_set__", set(names))
        return value


def has_fields(kind: type) -> bool:
    return is_model(kind) or dataclasses.is_dataclass(kind) or _is_named_tuple(kind)


def state_of(value: Any) -> dict[str, Any]:
    """All that an instance of a class with fields holds."""
    kind = type(value)
    if is_model(kind):
        state: dict[str, Any] = value.__getstate__()
        return state | {"__dict__": {name: getattr(value, name) for name in kind.model_fields}}
    if _is_named_tuple(kind):
        return dict(value._asdict())
    names = [field.name for field in dataclasses.fields(value)]
    # A name that the class has too is a cached property, which follows from the rest.
    others = [name for name in getattr(value, "__dict__", ()) if not hasattr(kind, name)]
    return {name: getattr(value, name) for name in names + others if name != "__orig_class__"}


def from_state(kind: Any, state: dict[str, Any]) -> object:
    """An instance, made without running its constructor or validators."""
    if issubclass(kind, tuple):
        return tuple.__new__(kind, state.values())
    value = object.__new__(kind)
    for name, item in state.items():
        object.__setattr__(value, name, item)
    return value


@functools.lru_cache(maxsize=1024)
def layout_of(kind: Any) -> int:
    """A checksum of a class's typed fields. An entry fits only the one it was made for."""
    fields = {name: str(annotation) for name, annotation in _field_types(kind).items()}
    # Addresses differ from one process to the next, and so may a script's module name.
    return zlib.crc32(re.sub(r"0x[0-9a-f]+|\w+\.", "", ascii(fields)).encode())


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
        if has_fields(kind):
            inner += _field_types(kind).values()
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
    if isinstance(one, io.IOBase):
        return True
    if trusts_objects and type(one).__module__ not in ("builtins", "datetime", "decimal"):
        return True
    return bool(one == other) or (one != one and other != other)  # NaN is unequal to itself


def _is_named_tuple(kind: type) -> bool:
    return issubclass(kind, tuple) and hasattr(kind, "_fields")


def _field_types(kind: Any) -> dict[str, Any]:
    if is_model(kind):
        kind.model_rebuild(raise_errors=False)  # in case it refers to a class defined after it
        return {name: field.annotation for name, field in kind.model_fields.items()}
    names = kind._fields if _is_named_tuple(kind) else [f.name for f in dataclasses.fields(kind)]
    hints = {}
    with suppress(NameError):
        hints = get_type_hints(kind)
    return {name: hints.get(name) for name in names}


def _contents(value: Any) -> list[object] | None:
    if isinstance(value, dict):
        return [part for pair in value.items() for part in pair]
    if isinstance(value, list | tuple | deque):
        return list(value)
    if isinstance(value, set | frozenset):
        return sorted(value, key=repr)
    return [state_of(value)] if has_fields(type(value)) else None


def _models_in(value: object) -> Iterator[Any]:
    if is_model(type(value)):
        yield value
    for part in _contents(value) or ():
        yield from _models_in(part)

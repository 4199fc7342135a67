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
from types import BuiltinFunctionType, MemberDescriptorType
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
    return is_model(kind) or is_plain_dataclass(kind) or is_named_tuple(kind)


def is_plain_dataclass(kind: type) -> bool:
    """One that is also a dict or an exception, say, holds more than its attributes show."""
    return dataclasses.is_dataclass(kind) and not any(
        isinstance(vars(base).get("__new__"), BuiltinFunctionType) for base in kind.__mro__[:-1]
    )


def is_named_tuple(kind: type) -> bool:
    return issubclass(kind, tuple) and hasattr(kind, "_fields")


def fields_of(value: Any) -> dict[str, Any]:
    """The declared fields of an instance of a class with fields."""
    kind: type = type(value)
    if isinstance(value, tuple):
        return dict(zip(_field_names(kind), value, strict=True))
    return {name: getattr(value, name) for name in _field_names(kind)}


def other_attributes(value: object) -> dict[str, Any]:
    """What an instance has been given besides its fields, by name.

    A cached property is left out: it follows from the rest, and comes and goes.
    """
    kind: type = type(value)
    fields, slots = _field_names(kind), () if is_model(kind) else _slot_names(kind)
    attributes = {name: getattr(value, name) for name in slots if hasattr(value, name)}
    return {
        name: item
        for name, item in sorted((attributes | getattr(value, "__dict__", {})).items())
        if name not in fields
        and name != "__orig_class__"
        and not isinstance(getattr(kind, name, None), functools.cached_property)
    }


def state_of(value: Any) -> dict[str, Any]:
    """All that makes up the value of an instance of a class with fields."""
    if is_model(type(value)):
        state: dict[str, Any] = value.__getstate__()
        return state | {"__dict__": fields_of(value)}
    return fields_of(value) | other_attributes(value)


def follows_from_state(value: object) -> bool:
    """Whether `from_state` can copy it. An ORM's model has more, which only its class can make."""
    return has_fields(type(value)) and not (is_model(type(value)) and other_attributes(value))


def from_state(kind: Any, state: dict[str, Any]) -> object:
    """An instance, made without running its constructor or validators."""
    items = _field_names(kind) if issubclass(kind, tuple) else None
    value = object.__new__(kind) if items is None else tuple.__new__(kind, map(state.get, items))
    for name, item in state.items():
        if items is None or name not in items:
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
    if dataclasses.is_dataclass(one) and not (trusts_objects or has_fields(type(one))):
        return False  # Its `==` and its contents each show only a part of it.
    ours, theirs = _contents(one), _contents(other)
    if ours is not None and theirs is not None:
        pairs = zip(ours, theirs, strict=False)
        return len(ours) == len(theirs) and all(is_same(*pair, trusts_objects) for pair in pairs)
    if isinstance(one, io.IOBase):
        return True
    if trusts_objects and type(one).__module__ not in ("builtins", "datetime", "decimal"):
        return True
    return bool(one == other) or (one != one and other != other)  # NaN is unequal to itself


@functools.lru_cache(maxsize=1024)
def _field_names(kind: Any) -> tuple[str, ...]:
    if is_model(kind):
        return tuple(kind.model_fields)
    if dataclasses.is_dataclass(kind):
        return tuple(field.name for field in dataclasses.fields(kind))
    return tuple(getattr(kind, "_fields", ()))


@functools.lru_cache(maxsize=1024)
def _slot_names(kind: Any) -> tuple[str, ...]:
    return tuple(
        name
        for base in kind.__mro__
        for name, member in vars(base).items()
        if isinstance(member, MemberDescriptorType) and name != "__dict__"
    )


def _field_types(kind: Any) -> dict[str, Any]:
    if is_model(kind):
        kind.model_rebuild(raise_errors=False)  # in case it refers to a class defined after it
        return {name: field.annotation for name, field in kind.model_fields.items()}
    hints = {}
    with suppress(NameError):
        hints = get_type_hints(kind)
    return {name: hints.get(name) for name in _field_names(kind)}


def _contents(value: Any) -> list[object] | None:
    if has_fields(type(value)):
        return [state_of(value)]
    if isinstance(value, dict):
        return [part for pair in value.items() for part in pair]
    if isinstance(value, list | tuple | deque):
        return list(value)
    if isinstance(value, set | frozenset):
        return sorted(value, key=repr)
    return None


def _models_in(value: object) -> Iterator[Any]:
    if is_model(type(value)):
        yield value
    for part in _contents(value) or ():
        yield from _models_in(part)

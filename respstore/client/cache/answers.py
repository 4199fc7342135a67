"""A cached function's answers to bytes and back, such that a hit equals the miss in value and type.

The default form is the JSON of `codec.py` with more tags. Bytes and streams are not put into it:
they follow it after a NUL, which JSON never contains, and their tags say where to find them.

An entry never decides what code runs. It names a class, and that is looked up only among those
that the function's annotation mentions or that the function has returned in this process.
"""

import enum
import functools
import inspect
import io
import json
import math
from collections import Counter, OrderedDict, defaultdict, deque
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import suppress
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from fractions import Fraction
from pathlib import Path, PurePosixPath, PureWindowsPath
from typing import Any, Final, get_type_hints
from uuid import UUID
from zoneinfo import ZoneInfo

from respstore.client.cache.copies import copier_of, copier_of_json
from respstore.client.cache.models import (
    Shape,
    classes_in,
    follows_from_state,
    from_state,
    has_fields,
    is_same,
    layout_of,
    plain_form,
    state_of,
)
from respstore.client.cache.spelling import qualified_name
from respstore.client.codec import (
    QUOTED_TAG,
    READERS,
    TAG,
    Codec,
    JsonCodec,
    json_bytes,
    read_json,
    tagged,
)

# The server's default limit on a string. A longer stream is not even read.
_LONGEST_STREAM: Final = 512 << 20
_FACTORIES: Final = {kind.__name__: kind for kind in (int, float, str, list, set, dict, Counter)}

# The tag of each type that is written as its text, as a list of its items, or as a list of pairs.
_TEXTS: Final[dict[type, str]] = {
    **{Decimal: "decimal", UUID: "uuid", date: "date", complex: "complex", Fraction: "fraction"},
    **{type(Path()): "path", PurePosixPath: "posix-path", PureWindowsPath: "windows-path"},
}
_COLLECTIONS: Final[dict[type, str]] = {tuple: "tuple", set: "set", frozenset: "frozenset"}
_MAPPINGS: Final[dict[type, str]] = {dict: "dict", OrderedDict: "ordered", Counter: "counter"}


def _zoned(kind: Any, text: str, zone: str | None, fold: int) -> object:
    moment = kind.fromisoformat(text)
    return moment.replace(tzinfo=ZoneInfo(zone) if zone else moment.tzinfo, fold=fold)


_READERS: Final[dict[str, Callable[[Any], object]]] = {
    **{tag: kind for kind, tag in (_TEXTS | _COLLECTIONS).items()},
    **{tag: read for tag, (_, read) in READERS.items()},
    "ordered": OrderedDict,
    "counter": lambda pairs: Counter(dict(pairs)),
    "defaultdict": lambda parts: defaultdict(_FACTORIES[parts[0]], parts[1]),
    "deque": lambda parts: deque(*parts),
    "timedelta": lambda parts: timedelta(*parts),
    "range": lambda parts: range(*parts),
    "bytearray": bytearray,
    "zoned-datetime": lambda parts: _zoned(datetime, *parts),
    "zoned-time": lambda parts: _zoned(time, *parts),
}


class OneShotError(Exception):
    """An answer can be used only once, so there is nothing to store, and nothing amiss."""


class Answers:
    """The codec of one function. Any exception means that an answer cannot be stored or read."""

    def __init__(self, function: Callable[..., Any], codec: Codec | None) -> None:
        self._function = function
        self._codec = None if type(codec) is JsonCodec else codec
        self._returned: dict[str, tuple[type, Any]] = {}

    def dumps(self, answer: object) -> bytes:
        if self._codec is not None:
            if _is_one_shot(answer):
                raise OneShotError
            data = self._codec.dumps(answer)
            _check_same(answer, self._codec.loads(data), trusts_objects=True)
            return data
        try:
            return self._write(answer, by_state=False)
        except OneShotError:
            raise
        except Exception:
            return self._write(answer, by_state=True)

    def _write(self, answer: object, by_state: bool) -> bytes:
        writer = _Writer(self, by_state)
        text = json_bytes(writer.to_json(answer))
        attached = [b"\0", *writer.attachments] if writer.attachments else []
        if writer.objects:
            copies = self.loads(b"".join([json_bytes(writer.object_trees), *attached]))
            _check_same(writer.objects, copies, trusts_objects=False)
        return b"".join([text, *attached])

    def loads(self, data: bytes) -> Any:
        if self._codec is not None:
            return self._codec.loads(data)
        text, _, attached = data.partition(b"\0")
        return read_json(text, lambda tagged_text: self._read_with_tags(tagged_text, attached))

    def _read_with_tags(self, text: str, attached: bytes) -> Any:
        return json.loads(text, object_hook=functools.partial(self._untagged, attached))

    def copier(self, data: bytes, answer: Any) -> Callable[[], Any]:
        """The quickest way to get a fresh copy of the answer that `data` was just read as."""
        if self._codec is None:
            with suppress(TypeError, ValueError, RecursionError):
                return copier_of(answer) if QUOTED_TAG in data else copier_of_json(answer)
        return functools.partial(self.loads, data)

    def learn(self, kind: type) -> str:
        """Allow a class that the function has returned, and give the name that entries use."""
        name = qualified_name(kind)
        annotated = self._annotated.get(name)
        self._returned[name] = annotated if annotated and annotated[0] is kind else (kind, kind)
        return name

    def class_named(self, name: str) -> tuple[type, Any]:
        return self._returned.get(name) or self._annotated[name]

    @functools.cached_property
    def _annotated(self) -> dict[str, tuple[type, Any]]:
        function: Any = self._function
        while isinstance(function, functools.partial):
            function = function.func
        function = inspect.unwrap(function if inspect.isroutine(function) else function.__call__)
        # Only the result's annotation is evaluated, as another may name what is never imported.
        with suppress(Exception):
            holder = type(
                "Holder", (), {"__annotations__": {"it": function.__annotations__["return"]}}
            )
            annotation = get_type_hints(holder, function.__globals__)["it"]
            return {qualified_name(kind): (kind, form) for kind, form in classes_in(annotation, [])}
        return {}

    def _untagged(self, attached: bytes, members: dict[str, Any]) -> object:
        if TAG not in members:
            return members
        tag, value = members[TAG], members["value"]
        if tag == "attached":
            start, end = value
            if not 0 <= start <= end <= len(attached):
                raise ValueError("the entry is cut short")
            return attached[start:end]
        if tag == "stream":
            stream = io.StringIO(value[0]) if type(value[0]) is str else io.BytesIO(value[0])
            stream.seek(value[1])
            return stream
        if tag == "enum":
            kind = self.class_named(value[0])[0]
            if not issubclass(kind, enum.Enum):
                raise TypeError(f"{value[0]} is not an enum")
            return kind(value[1])
        if tag == "object":
            return _shape_of(self.class_named(value[0])[1]).rebuild(*value[1])
        if tag == "state":
            kind = self.class_named(value[0])[0]
            if not has_fields(kind) or layout_of(kind) != value[1]:
                raise TypeError(f"the fields of {value[0]} have changed")
            return from_state(kind, value[2])
        return _READERS[tag](value)


class _Writer:
    """Turns one answer into JSON's types. It goes by exact types, so no subclass loses its own."""

    def __init__(self, answers: Answers, by_state: bool) -> None:
        self.attachments: list[bytes] = []
        # The instances that must be checked to read back as they are, and what they became.
        self.objects: list[object] = []
        self.object_trees: list[object] = []
        self._by_state = by_state
        self._answers = answers
        self._attached_bytes = 0
        self._is_inside_object = False

    def to_json(self, value: Any) -> object:
        kind = type(value)
        if value is None or kind is str or kind is int or kind is bool:
            return value
        if kind is float:
            return value if math.isfinite(value) else tagged("float", str(value))
        if kind is list:
            return self._each(value)
        if kind is dict and TAG not in value and all(type(key) is str for key in value):
            return {key: self.to_json(item) for key, item in value.items()}
        if kind in _TEXTS:
            return tagged(_TEXTS[kind], str(value))
        if kind in _COLLECTIONS:
            return tagged(_COLLECTIONS[kind], self._each(value))
        if kind in _MAPPINGS:
            return tagged(_MAPPINGS[kind], [self._each(pair) for pair in value.items()])
        if kind is bytes:
            self.attachments.append(value)
            self._attached_bytes += len(value)
            return tagged("attached", [self._attached_bytes - len(value), self._attached_bytes])
        if kind is datetime or kind is time:
            return self._moment(value)
        return self._rarer(kind, value)

    def _rarer(self, kind: type, value: Any) -> object:
        if kind is timedelta:
            return tagged("timedelta", [value.days, value.seconds, value.microseconds])
        if kind is range:
            return tagged("range", [value.start, value.stop, value.step])
        if kind is bytearray:
            return tagged("bytearray", self.to_json(bytes(value)))
        if kind is deque:
            return tagged("deque", [self._each(value), value.maxlen])
        if kind is defaultdict and value.default_factory in _FACTORIES.values():
            return tagged("defaultdict", self._each([value.default_factory.__name__, dict(value)]))
        if _is_seekable(value):
            return tagged("stream", self._each(_read_stream(value)))
        if _is_one_shot(value):
            raise OneShotError
        if self._is_inside_object:
            if isinstance(value, enum.Enum):
                return self.to_json(value.value)
            return self._each(value) if isinstance(value, tuple) else plain_form(value)
        name = self._answers.learn(kind)
        if isinstance(value, enum.Enum):
            return tagged("enum", [name, self.to_json(value.value)])
        if self._by_state and follows_from_state(value):
            already = len(self.objects)
            tree = tagged("state", [name, layout_of(kind), self.to_json(state_of(value))])
            del self.objects[already:], self.object_trees[already:]  # They are checked with it.
        else:
            self._is_inside_object = True
            parts = _shape_of(self._answers.class_named(name)[1]).take_apart(value)
            tree = tagged("object", [name, self._each(parts)])
            self._is_inside_object = False
        self.objects.append(value)
        self.object_trees.append(tree)
        return tree

    def _each(self, items: Any) -> list[object]:
        return [self.to_json(item) for item in items]

    def _moment(self, value: datetime | time) -> object:
        zone = value.tzinfo.key if isinstance(value.tzinfo, ZoneInfo) else None
        if zone is None and not value.fold and isinstance(value, datetime):
            return tagged("datetime", value.isoformat())
        return tagged(f"zoned-{type(value).__name__}", [value.isoformat(), zone, value.fold])


_shape_of: Final[Callable[[Any], Shape]] = functools.lru_cache(maxsize=1024)(Shape)


def _check_same(answer: object, copy: object, trusts_objects: bool) -> None:
    if not is_same(answer, copy, trusts_objects):
        raise TypeError("it would not read back as it is")


def _is_one_shot(value: object) -> bool:
    return isinstance(value, Iterator | AsyncIterator | Awaitable) or callable(
        getattr(value, "read", None)
    )


def _is_seekable(value: Any) -> bool:
    seekable = getattr(value, "seekable", None)
    return callable(seekable) and not inspect.iscoroutinefunction(seekable) and seekable() is True


def _read_stream(stream: Any) -> tuple[bytes | str, int]:
    """All that a stream holds, and its position in that. The stream is left where it was."""
    position = stream.tell()
    try:
        stream.seek(0, io.SEEK_END)
        if stream.tell() > _LONGEST_STREAM:
            raise ValueError(f"the stream is longer than {_LONGEST_STREAM} bytes")
        stream.seek(0)
        content = stream.read()
        if not isinstance(content, str) or not position:
            return content, position
        stream.seek(position)  # A text file's position is not a count of characters.
        return content, len(content) - len(stream.read())
    finally:
        stream.seek(position)

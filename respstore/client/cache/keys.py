"""Where a call's answer is kept: under which key, and as which of that key's versions.

A key is a function's name and then what tells one call of it from another. It stays the same when
the function's code changes, so that an invalidation by one release reaches the others.
"""

import inspect
from collections.abc import Callable
from datetime import date
from typing import Any, Final, NamedTuple
from uuid import UUID

from respstore.base.errors import to_bytes
from respstore.client.cache.api import CacheOptions
from respstore.client.cache.identity import Identity, Label
from respstore.client.cache.spelling import Speller, UnspellableError, digest, is_constant
from respstore.client.codec import Codec

# Two values of these types are equal only if they are spelled alike, which 1, 1.0 and True are not.
_SIMPLE: Final = frozenset({str, int, type(None), UUID, date})
_MOST_REMEMBERED: Final = 500
_MOST_REMEMBERED_IF_LOCAL: Final = 10_000
_LONGEST_REMEMBERED_TEXT: Final = 500


class Call(NamedTuple):
    key: bytes
    version: bytes
    label: Label | None = None
    """What the function carried when the call was made."""


class KeyMaker:
    def __init__(
        self,
        function: Callable[..., Any],
        options: CacheOptions,
        codec: Codec | None,
        database: int,
    ) -> None:
        self._key = options.get("key")
        self.identity = Identity(function, options.get("name"), self._key)
        self.name = self.identity.given_name or self.identity.own_name
        version = options.get("version")
        if version is not None and type(version) not in (str, int):
            raise TypeError(f"version is a str or an int, not {version!r}")
        self._version = None if version is None else str(version)
        # Functions that are given one name share answers, though each has its own editions.
        self._writer = digest(self.identity.own_name)[:8]
        # One codec may read another's bytes as a different value.
        codec_name = "" if codec is None else getattr(codec, "__name__", type(codec).__name__)
        # Applications and environments are often kept apart by database number alone, though a
        # named store is the same from all of them.
        self._setting = codec_name[:64] + (f"@{database}" if database else "")
        self._signature = _signature_of(function) if self._key is None else None
        parameters = self._signature.parameters.values() if self._signature else None
        is_simple = parameters and all(p.kind <= p.POSITIONAL_OR_KEYWORD for p in parameters)
        self._positional_count = len(parameters) if parameters and is_simple else -1
        self._remembers = all(is_constant(each.default) for each in parameters or ())
        self._room = _MOST_REMEMBERED_IF_LOCAL if options.get("local") else _MOST_REMEMBERED
        self._remembered: tuple[Label | None, dict[object, Call]] = (None, {})

    def prefix(self) -> bytes:
        """What the keys of all calls begin with."""
        return to_bytes(self.identity.label().name) + b":"

    def call_for(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Call:
        label = self.identity.label()
        if self._key is not None:
            args, kwargs = (self._key(*args, **kwargs),), {}
        if not self._remembers:
            return self._make(label, args, kwargs)
        # Making a key takes several times as long as all the rest of a local hit.
        values = (*args, *kwargs.values()) if kwargs else args
        for value in values:
            if type(value) not in _SIMPLE:
                return self._make(label, args, kwargs)
        remembered_for, calls = self._remembered
        if remembered_for is not label or len(calls) >= self._room:
            calls = {}
            self._remembered = (label, calls)
        arguments = (values, tuple(kwargs)) if kwargs else values
        call = calls.get(arguments)
        if call is None:
            call = self._make(label, args, kwargs)
            if all(len(each) <= _LONGEST_REMEMBERED_TEXT for each in values if type(each) is str):
                calls[arguments] = call
        return call

    def still_fits(self, call: Call, args: tuple[Any, ...], kwargs: dict[str, Any]) -> bool:
        """Whether the arguments are as they were. A user's key function is asked only once."""
        return self._key is not None or self.call_for(args, kwargs) == call

    def key_to_invalidate(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> bytes:
        """Arguments that no call could have had are refused, since they would remove nothing."""
        if self._signature is not None and not _may_change_arguments(self.identity.function):
            try:
                self._signature.bind(*args, **kwargs)
            except TypeError as error:
                raise TypeError(
                    f"invalidate takes the arguments of {self.name}, a method's self too: {error}"
                ) from None
        return self.call_for(args, kwargs).key

    def _make(self, label: Label, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Call:
        speller = Speller()
        if self._key is None:
            tail = digest(self._spell(speller, self._bound(speller, args, kwargs)) + label.state)
        elif type(args[0]) is not str:
            tail = "#" + digest(self._spell(speller, args[0]))
            speller.details.clear()  # To its author, equal keys stand for the same answer.
        else:
            # The doubled mark keeps text apart from the digests above.
            tail = "#" + args[0] if args[0].startswith("#") else args[0]
        speller.details += label.glimpses
        edition = label.edition + self._setting if self._version is None else self._version
        if speller.details:
            version = digest(ascii((edition, speller.details)))[:24]
        elif self._version is None:
            version = f"{self._writer}/{edition}"
        else:
            version = edition and digest(edition)[:24]
        return Call(to_bytes(f"{label.name}:{tail}"), version.encode(), label)

    def _bound(self, speller: Speller, args: tuple[Any, ...], kwargs: dict[str, Any]) -> object:
        """The arguments in one form, however they were passed."""
        if not kwargs and len(args) == self._positional_count:
            return args
        try:
            bound = self._signature.bind(*args, **kwargs) if self._signature else None
        except TypeError:
            bound = None  # A wrapper may add or take arguments. If not, the call itself will fail.
        if bound is None:
            return [args, kwargs]
        passed = list(bound.arguments)
        bound.apply_defaults()
        if len(passed) < len(bound.arguments) and _may_change_arguments(self.identity.function):
            speller.details += passed or ["no arguments"]
        return tuple(bound.arguments.values())

    def _spell(self, speller: Speller, value: object) -> str:
        try:
            return speller.spell(value)
        except RecursionError:
            problem = "a value that contains itself has no stable encoding"
        except UnspellableError as error:
            problem = str(error)
        raise TypeError(f"cannot make a cache key for {self.name}: {problem}; pass key=")


def _takes_anything(function: Any) -> bool:
    code = getattr(function, "__code__", None)
    return code is None or bool(code.co_flags & (inspect.CO_VARARGS | inspect.CO_VARKEYWORDS))


def _may_change_arguments(function: Any) -> bool:
    """A wrapper that passes its arguments on may add some, or fill in a missing one."""
    return hasattr(function, "__wrapped__") and _takes_anything(function)


def _signature_of(function: Callable[..., Any]) -> inspect.Signature | None:
    try:
        return inspect.signature(function, follow_wrapped=_takes_anything(function))
    except ValueError:
        return None  # Some built-in functions have none.

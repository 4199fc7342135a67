"""Packs the arguments of a redis-py call as redis-py would, in a fraction of its time."""

from collections.abc import Callable, Iterable
from typing import Any

from respstore.resp.writer import encode_request


def pack(args: Iterable[object], encoding: str) -> bytes | None:
    """A request made of the commonest types, or None to leave it to redis-py."""
    if encoding != "utf-8":
        return None
    words: list[bytes] = []
    for arg in args:
        if type(arg) is str:
            try:
                words.append(arg.encode())
            except UnicodeEncodeError:
                return None
        elif type(arg) is bytes:
            words.append(arg)
        elif type(arg) is int or type(arg) is float:
            words.append(repr(arg).encode())
        else:
            return None
    # A name such as "CONFIG GET" is two words.
    return None if ord(" ") in words[0] else encode_request(words)


def pack_all(
    commands: Iterable[Iterable[object]], encoding: str, pack_slowly: Callable[..., Any]
) -> list[bytes]:
    """A pipeline in one piece."""
    pieces: list[Any] = []
    for args in commands:
        request = pack(args, encoding)
        if request is None:
            pieces += pack_slowly(*args)
        else:
            pieces.append(request)
    return [b"".join(pieces)]

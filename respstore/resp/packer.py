"""Packs the arguments of a redis-py call as redis-py would, in a fraction of its time."""

from typing import Any, Final

import hiredis

_pack_command: Final[Any] = hiredis.pack_command


def pack(args: tuple[object, ...], encoding: str) -> bytes | None:
    """A request made of the commonest types, or None to leave it to redis-py."""
    if encoding != "utf-8":
        return None
    for arg in args:
        kind = type(arg)
        if kind is not str and kind is not bytes and kind is not int and kind is not float:
            return None
    # A name such as "CONFIG GET" is two words.
    name = args[0]
    if (isinstance(name, str) and " " in name) or (isinstance(name, bytes) and ord(" ") in name):
        return None
    try:
        request: bytes = _pack_command(args)
    except UnicodeEncodeError:
        return None
    return request

"""The `#!lua ...` line that opens a library and may open a script, and the flags of both."""

import re
from typing import Final

from respstore.base.errors import ReplyError, to_text
from respstore.base.words import split_words

NO_WRITES: Final = 1
ALLOW_OOM: Final = 2
ALLOW_STALE: Final = 4
NO_CLUSTER: Final = 8
ALLOW_CROSS_SLOT_KEYS: Final = 16
# A script with no shebang has declared nothing, so each command it calls is judged by itself.
UNDECLARED: Final = 32

FLAGS: Final = {
    b"no-writes": NO_WRITES,
    b"allow-oom": ALLOW_OOM,
    b"allow-stale": ALLOW_STALE,
    b"no-cluster": NO_CLUSTER,
    b"allow-cross-slot-keys": ALLOW_CROSS_SLOT_KEYS,
}

BAD_NAME: Final = (
    "Library names can only contain letters, numbers, or underscores(_) "
    "and must be at least one character long"
)


def without_shebang(source: bytes) -> bytes:
    """The Lua in a source whose shebang was found valid. Line numbers stay as they were."""
    return source[source.index(b"\n") :] if source.startswith(b"#!") else source


def script_flags(source: bytes) -> int:
    if not source.startswith(b"#!"):
        return UNDECLARED
    words = _first_line(
        source, "ERR Invalid script shebang", "ERR Invalid engine in script shebang"
    )
    if words[0] != b"#!lua":
        raise ReplyError(f"ERR Unexpected engine in script shebang: {to_text(words[0])}")
    flags = 0
    for word in words[1:]:
        if not word.startswith(b"flags="):
            raise ReplyError(f"ERR Unknown lua shebang option: {to_text(word)}")
        names = word.removeprefix(b"flags=")
        for name in names.split(b",") if names else []:
            if name not in FLAGS:
                raise ReplyError(f"ERR Unexpected flag in script shebang: {to_text(name)}")
            flags |= FLAGS[name]
    return flags


def library_name(source: bytes) -> bytes:
    if not source.startswith(b"#!"):
        raise ReplyError("ERR Missing library metadata")
    words = _first_line(source, "ERR Invalid library metadata", "ERR Invalid library metadata")
    name = None
    for word in words[1:]:
        if not word.lower().startswith(b"name="):
            raise ReplyError(f"ERR Invalid metadata value given: {to_text(word)}")
        if name is not None:
            raise ReplyError("ERR Invalid metadata value, name argument was given multiple times")
        name = word[len(b"name=") :]
    if name is None:
        raise ReplyError("ERR Library name was not given")
    if not re.fullmatch(rb"\w+", name):
        raise ReplyError(f"ERR {BAD_NAME}")
    if words[0].lower() != b"#!lua":
        raise ReplyError(f"ERR Engine '{to_text(words[0][2:])}' not found")
    return name


def _first_line(source: bytes, unended_error: str, unbalanced_error: str) -> list[bytes]:
    end = source.find(b"\n")
    if end < 0:
        raise ReplyError(unended_error)
    words = split_words(source[:end])
    if not words:
        raise ReplyError(unbalanced_error)
    return words

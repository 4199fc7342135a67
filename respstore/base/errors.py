"""Errors that become replies."""

from typing import Final

SYNTAX: Final = "ERR syntax error"
WRONG_TYPE: Final = "WRONGTYPE Operation against a key holding the wrong kind of value"
NOT_INTEGER: Final = "ERR value is not an integer or out of range"
NOT_FLOAT: Final = "ERR value is not a valid float"
NOT_POSITIVE: Final = "ERR value is out of range, must be positive"
NO_SUCH_KEY: Final = "ERR no such key"
NO_SUCH_DATABASE: Final = "ERR DB index is out of range"
OVERFLOW: Final = "ERR increment or decrement would overflow"
STRING_TOO_LONG: Final = "ERR string exceeds maximum allowed size (proto-max-bulk-len)"
OUT_OF_MEMORY: Final = "OOM command not allowed when used memory > 'maxmemory'."
MORE_KEYS_THAN_WORDS: Final = "ERR Number of keys can't be greater than number of args"
NO_MEMORY: Final = "OOM the server could not allocate memory for this command"
SHUTDOWN_FAILED: Final = "ERR Errors trying to SHUTDOWN. Check logs."
REPLY_TOO_LARGE: Final = "ERR reply would exceed the maximum allowed size"


class ReplyError(Exception):
    """An error reply. The message's first word is its code.

    Handlers raise it. It is also a reply value, as inside EXEC's array.
    """

    def __init__(self, message: str) -> None:
        # BaseException has kept the argument already, so its initialiser is not called.
        self.message = message
        # Set once INFO has counted it, so that a script passing it on does not count it twice.
        self.counted = False


def wrong_arity(command_name: str) -> ReplyError:
    return ReplyError(f"ERR wrong number of arguments for '{command_name}' command")


def to_text(data: bytes) -> str:
    """Decode a client's bytes so that `to_bytes` gives the same bytes back."""
    return data.decode("utf-8", "surrogateescape")


def is_utf8(data: bytes) -> bool:
    return data.isascii() or data.decode(errors="ignore").encode() == data


def to_bytes(text: str) -> bytes:
    return text.encode("utf-8", "surrogateescape")

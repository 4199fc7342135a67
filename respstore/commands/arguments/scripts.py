"""What EVAL and FCALL, and SCRIPT and FUNCTION, have in common."""

from typing import Final

from respstore.base.errors import MORE_KEYS_THAN_WORDS, ReplyError
from respstore.base.numbers import to_int
from respstore.core.session import Session
from respstore.core.spec.flags import (
    GROWS,
    KEYS_OPTIONAL,
    MAY_REPLICATE,
    NO_SCRIPT,
    READ,
    SKIP_MONITOR,
    WHILE_STALE,
    WRITE,
)
from respstore.lua.shebang import ALLOW_OOM, ALLOW_STALE, NO_WRITES, UNDECLARED

_RUNS_A_SCRIPT: Final = NO_SCRIPT | WHILE_STALE | SKIP_MONITOR | KEYS_OPTIONAL
MAY_WRITE: Final = _RUNS_A_SCRIPT | MAY_REPLICATE
ONLY_READS: Final = _RUNS_A_SCRIPT | READ


def request_flags(session: Session, args: list[bytes], script_flags: int | None) -> int:
    """The flags by which gates judge a request to run a script. None: there is no such script."""
    command = session.instance.caller.find(args)
    assert command is not None
    if script_flags is None:
        return command.flags
    flags = command.flags if script_flags & ALLOW_STALE else command.flags & ~WHILE_STALE
    if script_flags & UNDECLARED:
        return flags
    flags &= ~MAY_REPLICATE
    if script_flags & NO_WRITES:
        return flags
    return flags | WRITE if script_flags & ALLOW_OOM else flags | WRITE | GROWS


def to_key_count(word: bytes, args: list[bytes], not_a_number: str) -> int:
    count = to_int(word, not_a_number)
    if count > len(args):
        raise ReplyError(MORE_KEYS_THAN_WORDS)
    if count < 0:
        raise ReplyError("ERR Number of keys can't be negative")
    return count


def is_flush_mode(words: list[bytes]) -> bool:
    return not words or (len(words) == 1 and words[0].upper() in (b"SYNC", b"ASYNC"))

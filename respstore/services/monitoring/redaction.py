"""Keeps passwords out of what MONITOR and SLOWLOG show."""

from typing import Final

from respstore.base.errors import to_text
from respstore.config.changes import SECRETS
from respstore.core.spec.command import Command
from respstore.core.spec.options import MIGRATE_LOGIN_WORDS

_HIDDEN: Final = b"(redacted)"
# How many words stay in sight, for commands in which all the rest may be secret.
_SHOWN_WORDS: Final = {
    "auth": 1,
    "acl|setuser": 2,
    "acl|getuser": 2,
    "acl|deluser": 2,
    "acl|dryrun": 4,
}


def redacted(command: Command, args: list[bytes]) -> list[bytes]:
    """The request with its secrets replaced, whether or not it is well formed."""
    hidden = set(_secret_positions(command.name, args))
    if not hidden:
        return args
    return [_HIDDEN if position in hidden else word for position, word in enumerate(args)]


def _secret_positions(name: str, args: list[bytes]) -> list[int]:
    if name in _SHOWN_WORDS:
        return list(range(_SHOWN_WORDS[name], len(args)))
    if name == "config|set":
        return [at + 1 for at in range(2, len(args)) if to_text(args[at]).lower() in SECRETS]
    if name == "hello":
        return _hello_secrets(args)
    if name == "migrate":
        # Before its place, too, in case an argument was left out. The fourth word is a key.
        return [
            at + 1 + offset
            for at in range(4, len(args))
            for offset in range(MIGRATE_LOGIN_WORDS.get(args[at].upper(), 0))
        ]
    return []


def _hello_secrets(args: list[bytes]) -> list[int]:
    """All but the version, the names of options and the client's name."""
    positions: list[int] = []
    at = 2 if args[1:] and args[1].isdigit() else 1
    while at < len(args):
        option = args[at].upper()
        if option == b"AUTH":
            positions += [at + 1, at + 2]
            at += 3
        elif option == b"SETNAME":
            at += 2
        else:
            positions.append(at)
            at += 1
    return positions

"""Keeps passwords that were given as arguments from the machine's other users."""

import sys
from contextlib import suppress
from pathlib import Path

from respstore.config.loader import directive_name
from respstore.config.settings import BY_NAME

# In /proc/self/stat, counted from the field that follows the program's name.
_ARGUMENTS_START_FIELD = 45


def hide_secret_arguments() -> None:
    """On Linux, overwrite with stars the values of secret directives as `ps` shows them.

    Redis gets the same result by replacing its whole command line with a title.
    """
    if sys.platform != "linux":
        return
    with suppress(OSError):
        shown = Path("/proc/self/cmdline").read_bytes()
        masked = b"\0".join(_masked(shown.split(b"\0")))
        if masked != shown:
            import ctypes

            fields = Path("/proc/self/stat").read_bytes().rpartition(b")")[2].split()
            start, end = map(int, fields[_ARGUMENTS_START_FIELD:][:2])
            if end - start == len(masked):
                ctypes.memmove(start, masked, len(masked))


def _masked(arguments: list[bytes]) -> list[bytes]:
    masked = []
    is_secret = awaits_value = False
    for argument in arguments:
        name = b""
        # The word after a bare directive is its value even if it starts with dashes.
        if argument.startswith(b"--") and not (is_secret and awaits_value):
            name = argument.partition(b" ")[0]
            spelling = directive_name(name[2:])
            # A `user` line is no setting, but its rules may hold passwords.
            is_secret = spelling == "user" or (spelling in BY_NAME and BY_NAME[spelling].secret)
        awaits_value = name == argument
        masked.append(name.ljust(len(argument), b"*") if is_secret else argument)
    return masked

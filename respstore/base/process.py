"""Facts about this process, for INFO."""

import os
import sys
from collections.abc import Callable
from functools import cache, lru_cache
from io import FileIO

from librt.strings import BytesWriter

from respstore.base.numbers import IS_INTERPRETED, write_int


def build() -> str:
    return "pure" if IS_INTERPRETED else "compiled"


def is_supervised(supervised: str) -> bool:
    """Whether systemd waits to hear from this process, given the directive `supervised`."""
    return supervised != "no" and "NOTIFY_SOCKET" in os.environ


def resident_bytes() -> int:
    """The present figure on Linux, the highest so far on other Unixes, and 0 on Windows."""
    if sys.platform == "win32":
        return 0
    if sys.platform == "linux":
        # Tests that embed a server may have mocked `open`.
        with FileIO("/proc/self/statm") as figures:
            return int(figures.read().split()[1]) * os.sysconf("SC_PAGE_SIZE")
    else:
        from resource import RUSAGE_SELF, getrusage

        unit_bytes = 1 if sys.platform == "darwin" else 1024
        return getrusage(RUSAGE_SELF).ru_maxrss * unit_bytes


def release_free_pages() -> None:
    """Have the C library give its free pages back to the system. Only glibc needs telling."""
    trim = _malloc_trim()
    if trim is not None:
        trim(0)


@cache
def _malloc_trim() -> Callable[[int], int] | None:
    from ctypes import CDLL

    return getattr(CDLL(None), "malloc_trim", None) if sys.platform == "linux" else None


@cache
def system_bytes() -> int:
    if sys.platform == "win32":
        return 0
    return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")


def two_decimals(numerator: int, denominator: int) -> bytes:
    """A ratio of counts. Formatting a float takes several times as long."""
    hundredths = (numerator * 200 // max(denominator, 1) + 1) // 2
    out = BytesWriter()
    write_int(out, hundredths // 100)
    out.append(ord("."))
    out.append(ord("0") + hundredths // 10 % 10)
    out.append(ord("0") + hundredths % 10)
    return out.getvalue()


@lru_cache(maxsize=32)
def human_size(size: int) -> str:
    power = min(max(size.bit_length() - 1, 0) // 10, 5)
    return f"{size / 1024**power:.2f}{'KMGTP'[power - 1]}" if power else f"{size}B"


def with_human(name: str, size: int) -> dict[str, object]:
    """A size as INFO gives it: once in bytes and once for people."""
    return {name: size, f"{name}_human": human_size(size)}

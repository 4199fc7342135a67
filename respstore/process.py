"""Facts about this process, for INFO."""

import os
import sys
from functools import cache

from respstore import numbers


@cache
def build() -> str:
    return "pure" if str(numbers.__file__).endswith(".py") else "compiled"


@cache
def platform_names() -> tuple[str, str]:
    """The operating system's and Python's version."""
    import platform

    system = f"{platform.system()} {platform.release()} {platform.machine()}"
    return system, platform.python_version()


def resident_bytes() -> int:
    """The present figure on Linux, the highest so far on other Unixes, and 0 on Windows."""
    if sys.platform == "win32":
        return 0
    if sys.platform == "linux":
        with open("/proc/self/statm") as figures:
            return int(figures.read().split()[1]) * os.sysconf("SC_PAGE_SIZE")
    import resource

    unit_bytes = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit_bytes


@cache
def system_bytes() -> int:
    if sys.platform == "win32":
        return 0
    return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")


def two_decimals(numerator: int, denominator: int) -> str:
    """A ratio of counts. This takes a third of the time that formatting a float does."""
    hundredths = (numerator * 200 // max(denominator, 1) + 1) // 2
    return f"{hundredths // 100}.{hundredths // 10 % 10}{hundredths % 10}"


def human_size(size: int) -> str:
    power = min(max(size.bit_length() - 1, 0) // 10, 5)
    return two_decimals(size, 1 << 10 * power) + "KMGTP"[power - 1] if power else f"{size}B"


def with_human(name: str, size: int) -> dict[str, object]:
    """A size as INFO gives it: once in bytes and once for people."""
    return {name: size, f"{name}_human": human_size(size)}

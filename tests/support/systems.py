"""Marks for tests that only some operating systems can run."""

import sys

import pytest

IS_UNIX = sys.platform != "win32"

needs_unix = pytest.mark.skipif(
    not IS_UNIX, reason="needs Unix's signals, sockets, file modes or fork"
)
needs_linux = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's /proc or prlimit")

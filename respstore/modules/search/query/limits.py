"""How deep, large and long a query may be."""

from time import thread_time
from typing import Final, final

from mypy_extensions import i64

from respstore.base.errors import ReplyError
from respstore.resp.replies import Reply, Status

MOST_DEPTH: Final = 128
# EXPLAINSCORE and FT.PROFILE nest their replies twice as deep as the query.
MOST_DEPTH_SHOWN: Final = 64
MOST_TOKENS: Final = 100_000
# Of the text, and apart from that of the parameters, each counted as often as it is used.
MOST_BYTES: Final = 4 << 20
# Of a prefix, suffix, infix or wildcard term, in characters.
LONGEST_PATTERN: Final = 1024

TIMED_OUT: Final = "Timeout limit was reached"
_STEPS_BETWEEN_CHECKS: Final = 4096


def check_size(size: int) -> None:
    if size > MOST_BYTES:
        raise ReplyError(f"The query is longer than {MOST_BYTES} bytes")


class QueryTimeoutError(ReplyError):
    def __init__(self) -> None:
        super().__init__(TIMED_OUT)


@final
class QueryTimer:
    """Ends a query that has run for too long. Zero milliseconds is no limit.

    It counts the processor's time, so that a busy machine does not make a query fail. With
    `allows_part`, running out of time gives what has been found so far, in place of an error.
    """

    def __init__(self, timeout_ms: int, allows_part: bool) -> None:
        self._seconds = timeout_ms / 1000
        self._steps: i64 = 0
        self._started = thread_time()
        self._allows_part = allows_part
        self._is_cut_short = False

    def restart(self) -> None:
        self._started = thread_time()

    def cut_short(self) -> None:
        """Time has run out: raise, or allow as long again to reply with what has been found."""
        if not self._allows_part:
            raise QueryTimeoutError
        self._is_cut_short = True
        self.restart()

    def warnings(self) -> list[Reply]:
        return [Status(TIMED_OUT)] if self._is_cut_short else []

    def spend(self, steps: i64) -> None:
        """Count work, in steps of about one document or word each."""
        self._steps += steps
        if self._steps >= _STEPS_BETWEEN_CHECKS:
            self.check()

    def check(self) -> None:
        self._steps = 0
        if self._seconds and thread_time() - self._started > self._seconds:
            raise QueryTimeoutError

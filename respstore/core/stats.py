"""The counters behind INFO."""

from typing import Final, final

from librt.vecs import vec
from mypy_extensions import i64

from respstore.base.errors import ReplyError
from respstore.base.limits import ERROR_KINDS

# One count for each bit length that a duration can have.
_NO_CALLS: Final = vec[i64]([0] * 64)


@final
class CommandStats:
    def __init__(self) -> None:
        self.calls = 0
        self.seconds = 0.0
        self.rejected_calls = 0
        self.failed_calls = 0
        # How many calls took 2 µs or more, by the bit length of their duration in microseconds.
        self.slower_calls = _NO_CALLS[:]

    def reset(self) -> None:
        if self.calls:
            self.slower_calls = _NO_CALLS[:]
        self.calls = self.rejected_calls = self.failed_calls = 0
        self.seconds = 0.0


@final
class ServerStats:
    def __init__(self) -> None:
        self.connections = 0
        self.rejected_connections = 0
        self.reads = 0
        self.writes = 0
        self.input_bytes = 0
        self.output_bytes = 0
        self.input_limit_disconnections = 0
        self.output_limit_disconnections = 0
        self.error_replies = 0
        self.errors_by_code: dict[str, int] = {}

    def count_error(self, error: ReplyError) -> None:
        if error.counted:
            return
        error.counted = True
        self.error_replies += 1
        message = error.message
        end = -1 if message.startswith("ERR ") else message.find(" ", 0, 32)
        code = "ERR" if end < 0 else message[:end]
        count = self.errors_by_code.get(code, 0)
        if count or len(self.errors_by_code) < ERROR_KINDS:
            self.errors_by_code[code] = count + 1

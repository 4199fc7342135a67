"""Shows how far a long command has got, on standard error."""

import sys
import time


class ProgressLine:
    """Redraws one line on a terminal. Elsewhere, as in a log, it adds a line now and then."""

    def __init__(self) -> None:
        self._is_terminal = sys.stderr.isatty()
        self._interval_seconds = 0.1 if self._is_terminal else 1.0
        self._shown_at = time.monotonic()

    def __call__(self, stage: str, count: int, fraction: float) -> None:
        self.show(f"{stage}: {count:,} entries, {fraction:.0%}")

    def show(self, text: str) -> None:
        if time.monotonic() - self._shown_at >= self._interval_seconds:
            self._shown_at = time.monotonic()
            self.say(text, is_last=False)

    def say(self, text: str, is_last: bool = True) -> None:
        start, end = ("\r\x1b[K", "\n" * is_last) if self._is_terminal else ("", "\n")
        # The text may quote a file or a server, and neither may send the terminal commands.
        text = "".join([each if each.isprintable() else ascii(each)[1:-1] for each in text])
        print(start + text, end=end, file=sys.stderr, flush=True)

"""The lock that lets one thread at a time run an embedded server."""

import errno
import threading
from collections.abc import Callable
from typing import Any, Final, final

from respstore.testing.signals import SIGNALS

# Signals are held while a thread waits for its turn, so it waits in steps this short.
PATIENCE_SECONDS: Final = 0.01


@final
class Turns:
    """Whatever exception arrives, and wherever, `leave` frees just what `enter` took."""

    def __init__(self) -> None:
        # A reentrant lock knows its owner, even if that was interrupted before it could say so.
        self._lock = threading.RLock()
        # The identity of the thread whose turn it is, or 0.
        self.holder = 0

    def run(self, work: Callable[[Any], object], argument: object, wait_seconds: float) -> bool:
        """False if the turn did not come in time, and the work was not done."""
        self.refuse_nesting()
        try:
            is_mine = self.enter(wait_seconds)
            if is_mine:
                work(argument)
            self.leave()
        except BaseException:
            self.leave()
            raise
        return is_mine

    def is_mine(self) -> bool:
        return self.holder != 0 and self.holder == threading.get_ident()

    def refuse_nesting(self) -> None:
        if self.is_mine():
            raise OSError(errno.EDEADLK, "a finalizer used the server in the midst of a command")

    def enter(self, wait_seconds: float) -> bool:
        """Call `leave` afterwards, whether it succeeds, fails or raises."""
        SIGNALS.begin(self)
        return self.take(wait_seconds)

    def leave(self) -> None:
        """A signal's handler may raise from here."""
        self.give_up()
        SIGNALS.end(self)

    def take(self, wait_seconds: float) -> bool:
        """The lock alone, for the loop's own thread. -1 waits for ever."""
        lock = self._lock
        if not (lock.acquire(True, wait_seconds) if wait_seconds else lock.acquire(False)):
            return False
        self.holder = threading.get_ident()
        return True

    def give_up(self) -> None:
        if self.is_mine():
            self.holder = 0
        try:
            self._lock.release()
        except RuntimeError:
            pass  # This thread did not have it.

    def renew(self) -> None:
        """In a forked child, where the thread that held the lock does not exist."""
        self._lock = threading.RLock()
        self.holder = 0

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
        self.renew()

    def run(self, work: Callable[[Any], object], argument: object, wait_seconds: float) -> bool:
        """False if the turn did not come in time, and the work was not done."""
        if self.holder:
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
        if not (self._acquire(True, wait_seconds) if wait_seconds else self._acquire(False)):
            return False
        self.holder = threading.get_ident()
        return True

    def give_up(self) -> None:
        if self.holder == threading.get_ident():
            self.holder = 0
        try:
            self._release()
        except RuntimeError:
            pass  # This thread did not have it.

    def renew(self) -> None:
        """Also for a forked child, where the thread that held the lock does not exist."""
        # A reentrant lock knows its owner, even if that was interrupted before it could say so.
        lock = threading.RLock()
        self._acquire: Any = lock.acquire
        self._release: Any = lock.release
        # The identity of the thread whose turn it is, or 0.
        self.holder = 0

"""A descriptor that stands for a channel in `select` and `poll`."""

import socket
import threading
from collections.abc import Callable


class Beacon:
    """It is readable exactly while `is_readable` holds, provided that each change calls `update`.

    A false alarm would not be harmless: its caller would go on to a read that blocks.
    """

    def __init__(self, is_readable: Callable[[], bool]) -> None:
        self._is_readable = is_readable
        self._watched, self._signalling = socket.socketpair()
        self._is_lit = False
        self._lock = threading.RLock()

    def fileno(self) -> int:
        return self._watched.fileno()

    def update(self) -> None:
        with self._lock:
            if self.fileno() < 0 or self._is_lit == self._is_readable():
                return
            self._is_lit = not self._is_lit
            if self._is_lit:
                self._signalling.send(b"!")
            else:
                self._watched.recv(1)

    def close(self) -> None:
        with self._lock:
            self._watched.close()
            self._signalling.close()

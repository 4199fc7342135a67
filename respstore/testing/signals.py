"""Puts off signal handlers while the main thread runs the engine.

An in-process command runs in its caller's thread. A handler that raises there, as Ctrl-C's and
pytest-timeout's do, would leave a transaction half done or a sorted set half updated. So for the
length of a command each handler is swapped for one that only takes a note.
"""

from _thread import get_ident
from importlib import import_module
from typing import Any, Final, final

# The functions of `signal` convert to and from enums, which costs more than a command does.
_signal: Final[Any] = import_module("_signal")
_get_handler: Final[Any] = _signal.getsignal
_set_handler: Final[Any] = _signal.signal

# Those that programs use to interrupt work. Asking about all 64 would be slow.
_NAMES: Final = "SIGINT SIGALRM SIGTERM SIGHUP SIGUSR1 SIGVTALRM SIGPROF SIGBREAK"
_NUMBERS: Final[list[object]] = [
    getattr(_signal, name) for name in _NAMES.split() if hasattr(_signal, name)
]


@final
class SignalHold:
    def __init__(self) -> None:
        self._owner: object = None
        self._thread = 0
        # By signal: the handler that the stand-in last took the place of.
        self._handlers: dict[object, Any] = {}
        # What each of the signals had at the last look, and which of those are Python's to run.
        self._seen: list[object] = []
        self._handled: list[object] = []
        self._arrived: list[tuple[object, object]] = []
        self._stand_in: object = self._note

    def begin(self, owner: object) -> None:
        """It does nothing inside another hold, or in a thread where handlers never run."""
        if self._owner is not None:
            return
        handlers = [*map(_get_handler, _NUMBERS)]
        if handlers != self._seen:
            self._learn(handlers)
        for number in self._handled:
            try:
                _set_handler(number, self._stand_in)
            except ValueError:
                return  # Only the main thread may set a handler.
            self._thread = get_ident()
            self._owner = owner

    def end(self, owner: object) -> None:
        """Put the handlers back, and run those whose signals came meanwhile."""
        if self._owner is not owner or self._thread != get_ident():
            return
        for number in self._handled:
            if _get_handler(number) is self._stand_in:
                _set_handler(number, self._handlers[number])
        self._owner = None
        if self._arrived:
            self._run_handlers()

    def deliver(self) -> None:
        """Run the handlers that are waiting, if this thread holds any, and go on holding."""
        if self._owner is not None and self._thread == get_ident():
            self._run_handlers()

    def after_fork(self) -> None:
        """Another thread may have forked during a hold, which nobody in the child would end."""
        self._arrived = []
        self._thread = get_ident()
        self.end(self._owner)

    def _learn(self, handlers: list[object]) -> None:
        handled: list[object] = []
        for number, handler in zip(_NUMBERS, handlers, strict=True):
            if callable(handler):
                handled.append(number)
                if handler is not self._stand_in:
                    self._handlers[number] = handler
        self._handled = handled
        self._seen = handlers

    def _run_handlers(self) -> None:
        if self._arrived:
            number, frame = self._arrived.pop(0)
            try:
                self._handlers[number](number, frame)
            finally:
                self._run_handlers()

    def _note(self, number: object, frame: object) -> None:
        if self._owner is None:
            # An exception came between the swap and its record, and left the stand-in in place.
            _set_handler(number, self._handlers[number])
            self._handlers[number](number, frame)
        elif all(number != each for each, _ in self._arrived):
            self._arrived.append((number, frame))


SIGNALS: Final = SignalHold()

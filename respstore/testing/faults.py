"""`Server.faults`."""

from collections.abc import Callable
from datetime import timedelta
from typing import Literal, Self

from respstore.base.errors import to_bytes
from respstore.services.faults.faults import DELAY, DROP_AFTER, DROP_BEFORE, FAIL, Fault, FaultGate
from respstore.testing.clock import to_ms
from respstore.testing.embedded import Embedded


class Injected:
    """A fault that is in force. It ends with `remove`, or with its `with` block."""

    def __init__(self, remove: Callable[[], None], fault: Fault | None = None) -> None:
        self.remove = remove
        self._fault = fault

    @property
    def hits(self) -> int:
        """How many commands it has struck."""
        return 0 if self._fault is None else self._fault.hits

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.remove()


class Faults:
    """A fault strikes the commands named `command` that have a key matching the glob `key`.

    Leave either out to match all. With `times` it ends by itself after that many.
    """

    def __init__(self, embedded: Embedded) -> None:
        self._embedded = embedded

    def fail(
        self,
        command: str | None = None,
        *,
        key: str | bytes | None = None,
        times: int | None = None,
        error: str = "ERR injected fault",
    ) -> Injected:
        """Refuse commands with this error, whose first word is its code. They have no effect."""
        return self._add(FAIL, command, key, times, error=error)

    def delay(
        self,
        command: str | None = None,
        *,
        seconds: float | timedelta,
        key: str | bytes | None = None,
        times: int | None = None,
    ) -> Injected:
        """Run commands at once, but answer this much later by the server's clock."""
        if to_ms(seconds) < 0:
            raise ValueError("a delay cannot be negative")
        return self._add(DELAY, command, key, times, delay_ms=to_ms(seconds))

    def disconnect(
        self,
        command: str | None = None,
        *,
        key: str | bytes | None = None,
        times: int | None = None,
        when: Literal["before", "after"] = "before",
    ) -> Injected:
        """Drop the connection with no reply, before or after the command takes effect."""
        if when not in ("before", "after"):
            raise ValueError(f"`when` is 'before' or 'after', not {when!r}")
        return self._add(DROP_AFTER if when == "after" else DROP_BEFORE, command, key, times)

    def down(self) -> Injected:
        """Drop all connections and refuse new ones until `up`. The data stays."""
        with self._embedded.borrowed() as runtime:
            runtime.controls.go_down()
        return Injected(self.up)

    def up(self) -> None:
        with self._embedded.borrowed() as runtime:
            runtime.controls.come_up()

    def clear(self) -> None:
        """End every fault, send the replies that are late, and bring the server up."""
        with self._embedded.borrowed() as runtime:
            runtime.instance.service(FaultGate).clear()
            runtime.controls.come_up()

    def _add(
        self,
        effect: str,
        command: str | None,
        key: str | bytes | None,
        times: int | None,
        error: str = "",
        delay_ms: int = 0,
    ) -> Injected:
        if times is not None and times < 1:
            raise ValueError("`times` must be at least 1")
        with self._embedded.borrowed() as runtime:
            gate = runtime.instance.service(FaultGate)
            name = None if command is None else gate.command_name(command)
            if name is None and command is not None:
                raise ValueError(f"there is no command {command!r}")
            pattern = to_bytes(key) if isinstance(key, str) else key
            fault = Fault(effect, name, pattern, times, error, delay_ms)
            gate.add(fault)

        def remove() -> None:
            if self._embedded.is_running():
                with self._embedded.borrowed():
                    gate.remove(fault)

        return Injected(remove, fault)

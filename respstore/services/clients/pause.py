"""Holds clients' commands back, for CLIENT PAUSE and while a primary hands over or shuts down.

Each reason has its own pause, and the strictest applies. While any lasts, nothing expires or is
evicted, so the data stands still. Replicas are never held.
"""

from typing import Final, final

from respstore.base.wheel import NEVER
from respstore.core.hooks import PAUSE_RANK, GateVerdict, Service
from respstore.core.instance import Instance
from respstore.core.requests import flags_of
from respstore.core.session import REPLICA, Session
from respstore.core.spec.command import Command
from respstore.core.spec.flags import MAY_REPLICATE, WRITE
from respstore.keyspace.waiters import FOREVER, Wait

PAUSED: Final = "pause"


@final
class Pause(Service):
    def __init__(self, instance: Instance) -> None:
        super().__init__(instance)
        self._ends_ms: dict[str, int] = {}
        self._reasons_holding_all: set[str] = set()

    def hold(self, reason: str, writes_only: bool, duration_ms: int) -> None:
        """Begin a pause, which may be FOREVER. One under way only gets longer and stricter."""
        self.tick()
        now_ms = self.instance.clock.monotonic_ms()
        end_ms = NEVER if duration_ms == FOREVER else now_ms + duration_ms
        self._ends_ms[reason] = max(end_ms, self._ends_ms.get(reason, end_ms))
        if not writes_only:
            self._reasons_holding_all.add(reason)
        self._switch()

    def release(self, reason: str) -> None:
        self._ends_ms.pop(reason, None)
        self._reasons_holding_all.discard(reason)
        self._switch()
        self.instance.keyspace.waiters.signal(self)

    def tick(self) -> bool:
        if self._ends_ms:
            now_ms = self.instance.clock.monotonic_ms()
            for reason in [each for each, end_ms in self._ends_ms.items() if end_ms <= now_ms]:
                self.release(reason)
        return False

    def admit(self, session: Session, command: Command, args: list[bytes]) -> GateVerdict:
        self.tick()
        if not self._ends_ms or session.role == REPLICA:
            return None
        if self._reasons_holding_all or flags_of(session, command, args) & (WRITE | MAY_REPLICATE):
            return Wait(PAUSED, [self], FOREVER, None)
        return None

    def info_fields(self) -> dict[str, object]:
        """Valkey's account of the strictest pause that is in force."""
        self.tick()
        reason = max(
            self._reasons_holding_all or set(self._ends_ms),
            key=lambda each: self._ends_ms[each],
            default="",
        )
        actions = "all" if self._reasons_holding_all else "write"
        left_ms = self._ends_ms[reason] - self.instance.clock.monotonic_ms() if reason else 0
        return {
            "paused_reason": reason or "none",
            "paused_actions": actions if reason else "none",
            "paused_timeout_milliseconds": left_ms,
        }

    def _switch(self) -> None:
        self.instance.set_gate(self, bool(self._ends_ms), PAUSE_RANK)
        self.instance.hold_expiry(PAUSED, bool(self._ends_ms))

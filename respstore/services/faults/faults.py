"""Faults that tests inject: errors, late replies and lost connections.

A fault strikes a request as the client sent it, so a command inside MULTI is struck as it is queued
and a script's own commands never are. One request meets at most one fault, the oldest that matches.
"""

from collections import deque
from typing import Final, final

from respstore.base.errors import ReplyError
from respstore.base.glob import Glob
from respstore.core.hooks import FAULT_RANK, GateVerdict, Service
from respstore.core.host import Link
from respstore.core.instance import Instance
from respstore.core.session import Session
from respstore.core.spec.command import Command
from respstore.core.spec.flags import HANDSHAKE
from respstore.resp.replies import Reply

FAIL: Final = "fail"
DELAY: Final = "delay"
DROP_BEFORE: Final = "drop-before"
DROP_AFTER: Final = "drop-after"


@final
class Fault:
    """`command` is a name as COMMAND LIST gives it, and `times` None for no end."""

    def __init__(
        self,
        effect: str,
        command: str | None,
        key_pattern: bytes | None,
        times: int | None,
        error: str,
        delay_ms: int,
    ) -> None:
        self.effect = effect
        self.error = error
        self.delay_ms = delay_ms
        # It is given when the fault is added.
        self.id = 0
        self.hits = 0
        self.times = times
        self.command = command
        self.key_pattern = key_pattern
        self._keys = None if key_pattern is None else Glob(key_pattern)

    def matches(self, command: Command, args: list[bytes]) -> bool:
        if self.command is None:
            if command.flags & HANDSHAKE:
                return False
        elif self.command not in (command.name, command.top_name):
            return False
        if self._keys is None:
            return True
        return any(self._keys.matches(args[position]) for position, _ in command.key_uses(args))


@final
class _SlowLink(Link):
    """Stands in for a session's link while replies are late, and keeps them in order."""

    def __init__(self, link: Link) -> None:
        self.link = link
        self.due_ms = 0
        self.waiting: deque[tuple[int, bytes]] = deque()
        self._waiting_bytes = 0
        self._closed = False

    def send(self, data: bytes) -> None:
        self.waiting.append((self.due_ms, data))
        self._waiting_bytes += len(data)

    def buffered_bytes(self) -> int:
        return self._waiting_bytes + self.link.buffered_bytes()

    def close(self) -> None:
        self._closed = True

    def abort(self) -> None:
        self.waiting.clear()
        self.link.abort()

    def next_due_ms(self) -> int:
        return self.waiting[0][0] if self.waiting else self.due_ms

    def release(self, now_ms: int) -> None:
        while self.waiting and self.waiting[0][0] <= now_ms:
            data = self.waiting.popleft()[1]
            self._waiting_bytes -= len(data)
            self.link.send(data)
        if self._closed and not self.waiting:
            self.link.close()


@final
class FaultGate(Service):
    def __init__(self, instance: Instance) -> None:
        super().__init__(instance)
        self.faults: list[Fault] = []
        self._last_id = 0
        self._slowed: dict[Session, _SlowLink] = {}
        # The request after which each of these sessions is dropped.
        self._doomed: dict[Session, list[bytes]] = {}

    def command_name(self, text: str) -> str | None:
        """`client|list` for "CLIENT LIST", or None if there is no such command."""
        command = self.instance.table.find_named("|".join(text.split()).encode())
        return None if command is None else command.name

    def add(self, fault: Fault) -> None:
        self._last_id += 1
        fault.id = self._last_id
        self._set_faults([*self.faults, fault])

    def remove(self, fault: Fault) -> None:
        self._set_faults([each for each in self.faults if each is not fault])

    def clear(self) -> None:
        """Remove every fault, and send the replies that are late."""
        self._set_faults([])
        self._doomed.clear()
        self.instance.set_tap(self, False)
        self._release(max([link.due_ms for link in self._slowed.values()], default=0))

    def admit(self, session: Session, command: Command, args: list[bytes]) -> GateVerdict:
        if session.waiter is not None or session.is_onlooker or command.group == "testing":
            return None
        for fault in self.faults:
            if fault.matches(command, args):
                fault.hits += 1
                if fault.hits == fault.times:
                    self.remove(fault)
                return self._strike(fault, session, args)
        return None

    def finished(self, session: Session, command: Command, args: list[bytes], reply: Reply) -> None:
        waiter = session.waiter
        if self._doomed.get(session) is args or (waiter is not None and session in self._doomed):
            self.disconnected(session)
            _drop(session)

    def disconnected(self, session: Session) -> None:
        if self._doomed.pop(session, None) is not None:
            self.instance.set_tap(self, bool(self._doomed))

    def tick(self) -> bool:
        if self._slowed:
            self._release(self.instance.clock.monotonic_ms())
        return False

    def _set_faults(self, faults: list[Fault]) -> None:
        self.faults = faults
        self.instance.set_gate(self, bool(faults), FAULT_RANK)

    def _strike(self, fault: Fault, session: Session, args: list[bytes]) -> ReplyError | None:
        if fault.effect == FAIL:
            return ReplyError(fault.error)
        if fault.effect == DROP_BEFORE:
            _drop(session)
            return ReplyError("ERR connection dropped")
        if fault.effect == DROP_AFTER:
            self._doomed.setdefault(session, args)
            self.instance.set_tap(self, True)
        else:
            self._delay(session, fault.delay_ms)
        return None

    def _delay(self, session: Session, delay_ms: int) -> None:
        session.flush()
        link = self._slowed.get(session)
        if link is None:
            link = session.output.link = self._slowed[session] = _SlowLink(session.output.link)
        link.due_ms = max(link.due_ms, self.instance.clock.monotonic_ms()) + delay_ms
        self.instance.host.wake_in(delay_ms)

    def _release(self, now_ms: int) -> None:
        for session, link in list(self._slowed.items()):
            link.release(now_ms)
            if link.due_ms <= now_ms:
                session.output.link = self._slowed.pop(session).link
            else:
                self.instance.host.wake_in(link.next_due_ms() - now_ms)


def _drop(session: Session) -> None:
    """Earlier replies of the same pipeline still leave."""
    session.flush()
    session.kill()

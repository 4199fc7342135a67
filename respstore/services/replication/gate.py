"""Refuses what a replica, or a primary with too few replicas, must not run."""

from typing import Final, final

from respstore.base.errors import ReplyError
from respstore.core.hooks import REPLICATION_RANK, GateVerdict, Service
from respstore.core.instance import Instance
from respstore.core.requests import all_have, flags_of
from respstore.core.session import Session
from respstore.core.spec.command import Command
from respstore.core.spec.flags import TAKES_LOCKS, WHILE_STALE, WRITE

_READ_ONLY: Final = "READONLY You can't write against a read only replica."
_TOO_FEW_REPLICAS: Final = "NOREPLICAS Not enough good replicas to write."
_STALE: Final = "MASTERDOWN Link with MASTER is down and replica-serve-stale-data is set to 'no'."


@final
class ReplicationGate(Service):
    def __init__(self, instance: Instance) -> None:
        super().__init__(instance)
        self._refused_flags = 0
        self._refusal = _READ_ONLY
        self._is_stale = False

    def guard_primary(self, lacks_replicas: bool) -> None:
        self._set(WRITE if lacks_replicas else 0, _TOO_FEW_REPLICAS, False)

    def guard_replica(self, is_linked: bool) -> None:
        config = self.instance.config
        # A lock taken on a writable replica would exclude nobody.
        flags = WRITE if config.replica_read_only else TAKES_LOCKS
        self._set(flags, _READ_ONLY, not (is_linked or config.replica_serve_stale_data))

    def admit(self, session: Session, command: Command, args: list[bytes]) -> GateVerdict:
        if flags_of(session, command, args) & self._refused_flags:
            return ReplyError(self._refusal)
        if self._is_stale and not all_have(session, command, args, WHILE_STALE):
            return ReplyError(_STALE)
        return None

    def write_refusal(self) -> str | None:
        return self._refusal if self._refused_flags & WRITE else None

    def _set(self, refused_flags: int, refusal: str, is_stale: bool) -> None:
        self._refusal = refusal
        if refused_flags != self._refused_flags or is_stale != self._is_stale:
            self._refused_flags = refused_flags
            self._is_stale = is_stale
            self.instance.set_gate(self, refused_flags != 0, REPLICATION_RANK)

"""While the disk fails, refuses what depends on it, before any of that has run."""

from typing import final

from respstore.core.hooks import DISK_RANK, GateVerdict, Service
from respstore.core.output import disk_error
from respstore.core.requests import flags_of, steps_of, targets_of
from respstore.core.session import TOP_LEVEL, Session
from respstore.core.spec.command import Command
from respstore.core.spec.flags import DEFINES_STORE, HEALTH_CHECK, READ, WRITE
from respstore.keyspace.partition import Partition


@final
class DiskGate(Service):
    def set_failure(self, failure: str | None) -> None:
        self.instance.keyspace.durability.failure = failure
        self.instance.set_gate(self, failure is not None, DISK_RANK, nested=True)

    def admit(self, session: Session, command: Command, args: list[bytes]) -> GateVerdict:
        failure = self.instance.keyspace.durability.failure
        if failure is None:
            return None
        if is_health_check(session, command):
            return disk_error(failure, False)
        for db, step, words in steps_of(session, command, args):
            flags = flags_of(session, step, words)
            if flags & WRITE:
                needs_disk = not _is_transient(db, step, words)
            else:
                needs_disk = flags & READ != 0 and _names_key_in_doubt(db, step, words)
            if needs_disk:
                return disk_error(failure, command.group == "objectstore")
        return None

    def write_refusal(self) -> str | None:
        failure = self.instance.keyspace.durability.failure
        return None if failure is None else disk_error(failure, False).message


def is_health_check(session: Session, command: Command) -> bool:
    """As in Redis, a client's PING gets the error that a write would, so that monitors notice."""
    return command.flags & HEALTH_CHECK != 0 and session.context == TOP_LEVEL


def _names_key_in_doubt(db: Partition, command: Command, args: list[bytes]) -> bool:
    return any(
        key is not None and target.logged and db.keyspace.durability.is_in_doubt(key)
        for target, key in targets_of(db, command, args)
    )


def _is_transient(db: Partition, command: Command, args: list[bytes]) -> bool:
    """Whether all that a write changes is entries of transient stores."""
    targets = targets_of(db, command, args)
    if not targets or command.flags & DEFINES_STORE:
        return False
    return not any([target.logged for target, _ in targets])

"""Refuses writes while the disk does."""

from typing import final

from respstore.session.hooks import DISK_RANK, Service
from respstore.session.output import disk_error
from respstore.session.requests import flags_of, steps_of, targets_of
from respstore.session.session import Session
from respstore.spec.command import Command
from respstore.spec.flags import WRITE
from respstore.store.partition import Partition


@final
class DiskGate(Service):
    def set_failure(self, failure: str | None) -> None:
        self.instance.keyspace.durability.failure = failure
        self.instance.set_gate(self, failure is not None, DISK_RANK, nested=True)

    def admit(self, session: Session, command: Command, args: list[bytes]) -> object:
        failure = self.instance.keyspace.durability.failure
        if failure is None or not flags_of(session, command, args) & WRITE:
            return None
        for db, step, words in steps_of(session, command, args):
            if flags_of(session, step, words) & WRITE and not _is_transient(db, step, words):
                return disk_error(failure, command.group == "objectstore")
        return None

    def write_refusal(self) -> str | None:
        failure = self.instance.keyspace.durability.failure
        return None if failure is None else disk_error(failure, False).message


def _is_transient(db: Partition, command: Command, args: list[bytes]) -> bool:
    """Whether all that a write changes is entries of transient stores."""
    targets = targets_of(db, command, args)
    if not targets or command.name == "os.drop":
        return False
    return not any([target.logged for target, _ in targets])

"""What gates ask about a request before it runs."""

from typing import Final, cast

from respstore.base.errors import ReplyError
from respstore.base.releases import Since
from respstore.core.hooks import Target
from respstore.core.session import Session
from respstore.core.spec.command import Command
from respstore.core.spec.flags import RUNS_QUEUE
from respstore.keyspace.partition import Partition

Step = tuple[Partition, Command, list[bytes]]

_NAMES_MISPLACED_COMMAND: Final = Since("valkey-9.0")


def is_exec(session: Session, command: Command) -> bool:
    """Whether this is the EXEC of an open transaction."""
    return session.transaction is not None and command.flags & RUNS_QUEUE != 0


def steps_of(session: Session, command: Command, args: list[bytes]) -> list[Step]:
    """What a request will run, each with the partition then selected: itself, or EXEC's queue."""
    db = session.db
    transaction = session.transaction
    if transaction is None or not is_exec(session, command):
        return [(db, command, args)]
    steps: list[Step] = []
    if not transaction.doomed:
        for queued, words in transaction.queue:
            if queued.selects is not None:
                db = cast(Partition | None, queued.selects(db, words)) or db
            else:
                steps.append((db, queued, words))
    return steps


def flags_of(session: Session, command: Command, args: list[bytes]) -> int:
    """The flags of this request. EXEC has its own and those of all that it queued."""
    flags = command.flags if command.flags_for is None else command.flags_for(session, args)
    if session.transaction is not None and is_exec(session, command):
        for queued, queued_args in session.transaction.queue:
            flags |= flags_of(session, queued, queued_args)
    return flags


def all_have(session: Session, command: Command, args: list[bytes], flag: int) -> bool:
    """Whether the request has a flag and, for EXEC, whether all that it queued has it too."""
    if session.transaction is not None and is_exec(session, command):
        return bool(command.flags & flag) and all(
            [all_have(session, each, words, flag) for each, words in session.transaction.queue]
        )
    return bool(flags_of(session, command, args) & flag)


def partition_of(db: Partition, command: Command, args: list[bytes]) -> Partition | None:
    """Where a command's keys lie when `db` is selected. None if it names an unknown store."""
    position = command.signature().store_position
    return db.keyspace.find_store(args[position]) if position else db


def whole_partition(db: Partition, args: list[bytes]) -> list[Target]:
    """The `reaches` of a command that empties or drops the partition it is aimed at."""
    return [(db, None)]


def targets_of(db: Partition, command: Command, args: list[bytes]) -> list[Target]:
    """Each key that a command names, with its partition, and None for one that it empties."""
    home = partition_of(db, command, args)
    if home is None:
        return []
    targets: list[Target] = [(home, key) for key in command.keys(args)]
    if command.reaches is not None:
        targets += cast(list[Target], command.reaches(home, args))
    return targets


def misplaced_in_transaction(session: Session, name: str) -> ReplyError:
    subject = f"Command '{name}'" if session.has(_NAMES_MISPLACED_COMMAND) else "Command"
    return ReplyError(f"ERR {subject} not allowed inside a transaction")

"""What follows an exception that nobody expects: a failed allocation, or a bug.

The journal must say exactly what happened to the data, because the log and the replicas are made
from it. So a failure is answered with an error only where the two still agree, or can be made to.
Anywhere else the server halts: it stops as in a crash, which loses no acknowledged write.
"""

from typing import Final

from respstore.base.errors import NO_MEMORY, ReplyError
from respstore.base.numbers import format_int
from respstore.core.instance import Instance
from respstore.core.requests import targets_of
from respstore.core.session import TOP_LEVEL, Session
from respstore.core.spec.command import Command
from respstore.core.spec.flags import ADMIN, MAY_REPLICATE, READ, WRITE
from respstore.formats.rdb.dump import dump_value
from respstore.keyspace.events import GENERIC
from respstore.keyspace.partition import Partition
from respstore.values.types.registry import is_hollow

_HALTED: Final = "ERR the server has stopped: see its log"


def halt(instance: Instance, doing: str, error: BaseException) -> None:
    """Stop the server. Nothing more reaches its files, its replicas or its clients."""
    if instance.halted:
        return
    instance.halted = True
    message = "Stopping at once, to keep the data sound"
    try:
        message = f"{message}. A failure while {doing}: {_describe(instance, error)}"
    finally:
        instance.host.halt(message)


def halt_if_unsound(instance: Instance, error: Exception) -> None:
    """For an exception that has escaped from the engine's own code, and is about to go on up."""
    if isinstance(error, MemoryError) or instance.keyspace.journal.is_unit_open:
        halt(instance, "serving clients", error)


def answer_failure(
    session: Session, command: Command, args: list[bytes], error: Exception
) -> ReplyError:
    """The reply to a command whose handler or gate has raised something other than a ReplyError."""
    instance = session.instance
    try:
        if not isinstance(error, MemoryError):
            instance.internal_errors += 1
            report = _describe(instance, error)
            instance.host.log("warning", f"Internal error in '{command.name}': {report}")
            if _reconcile(session, command, args):
                return ReplyError(f"ERR internal error in '{command.name}': see the server's log")
        elif _left_no_trace(session, command, args):
            if command.flags & (READ | WRITE | MAY_REPLICATE):
                return ReplyError(NO_MEMORY)
            # What follows a MULTI or a SELECT in a pipeline must not run as if that had worked.
            if session.context == TOP_LEVEL:
                session.drop_for_lack_of_memory()
                return ReplyError(NO_MEMORY)
    except Exception as second_error:
        error = second_error
    halt(instance, f"running '{command.name}'", error)
    return ReplyError(_HALTED)


def _left_no_trace(session: Session, command: Command, args: list[bytes]) -> bool:
    """An allocation can fail between any two steps, so a change that has begun cannot be mended."""
    keyspace = session.instance.keyspace
    # To skip an effect of the log or of a primary would be to lose a write.
    if keyspace.journal.is_unit_open or keyspace.execution.replaying or command.flags & ADMIN:
        return False
    # The journal opens a unit before a key changes, so a closed unit proves that no key changed.
    # That proves nothing about a write that names no key, such as FUNCTION LOAD.
    return not command.flags & WRITE or len(command.keys(args)) > 0


def _reconcile(session: Session, command: Command, args: list[bytes]) -> bool:
    """Journal a write's keys as they now stand, however far it got. False if that is impossible."""
    keyspace = session.instance.keyspace
    if keyspace.journal.is_torn:
        return False
    if not command.flags & WRITE or not (
        keyspace.journal.is_unit_open or keyspace.execution.changed_data
    ):
        return True
    targets = targets_of(session.db, command, args)
    for db, key in targets:
        if key is None:
            return False
        _journal_as_it_stands(db, key)
    return len(targets) > 0


def _journal_as_it_stands(db: Partition, key: bytes) -> None:
    value = db.write(key)
    if is_hollow(value):
        db.remove(key)
        value = None
    db.changed(key, GENERIC, b"")
    if value is None:
        db.record_instead([b"DEL", key])
    elif db.keyspace.journal.active:
        deadline = format_int(max(db.own_deadline_ms(key), 0))
        db.record_instead([b"RESTORE", key, deadline, dump_value(value), b"REPLACE", b"ABSTTL"])


def _describe(instance: Instance, error: BaseException) -> str:
    from traceback import format_tb

    # The exception's message may quote a key or a value.
    hides_message = instance.config.hide_user_data_from_log
    ending = type(error).__name__ if hides_message else repr(error)
    return f"{ending}\n{''.join(format_tb(error.__traceback__))}".rstrip()

"""MULTI, EXEC and WATCH. The dispatcher does the queueing."""

from typing import Final

from librt.strings import BytesWriter

from respstore.base.errors import NO_MEMORY, ReplyError
from respstore.base.releases import Since
from respstore.core.requests import misplaced_in_transaction
from respstore.core.session import IN_TRANSACTION, TOP_LEVEL, Session, Transaction
from respstore.core.spec.command import Family
from respstore.core.spec.flags import (
    ANY_TIME,
    FAST,
    NO_SCRIPT,
    NOT_QUEUED,
    RUNS_QUEUE,
    SKIP_SLOWLOG,
    WHILE_BUSY,
)
from respstore.keyspace.watch import Watch
from respstore.resp.encoded import ARRAY, Encoded
from respstore.resp.replies import NULL_ARRAY, OK, Reply
from respstore.resp.writer import write_reply_within
from respstore.services.objectstore.lock_gate import check_tokens

transactions = Family("transactions", since="1.2")

_CONTROL: Final = NO_SCRIPT | ANY_TIME | FAST | WHILE_BUSY
_MISPLACED_COMMAND_ABORTS: Final = Since("valkey-8.1")


def _check_outside_transaction(session: Session, name: str, redis_error: str) -> None:
    """In Redis only the misplaced command fails. In Valkey its transaction does too."""
    if session.transaction is None:
        return
    if session.has(_MISPLACED_COMMAND_ABORTS):
        session.transaction.doomed = True
        raise misplaced_in_transaction(session, name)
    raise ReplyError(redis_error)


@transactions.command("MULTI", _CONTROL | NOT_QUEUED, "Start queueing commands.")
def multi(session: Session) -> Reply:
    _check_outside_transaction(session, "multi", "ERR MULTI calls can not be nested")
    session.transaction = Transaction()
    return OK


@transactions.command(
    "EXEC",
    NO_SCRIPT | ANY_TIME | SKIP_SLOWLOG | NOT_QUEUED | RUNS_QUEUE,
    "Run the queued commands as one.",
)
def exec_(session: Session) -> Reply:
    transaction = session.transaction
    if transaction is None:
        raise ReplyError("ERR EXEC without MULTI")
    watch_holds = session.watch is None or session.watch.holds()
    session.end_transaction()
    if transaction.doomed:
        raise ReplyError("EXECABORT Transaction discarded because of previous errors.")
    if not watch_holds:
        return NULL_ARRAY
    check_tokens(session, transaction.queue)
    session.context = IN_TRANSACTION
    try:
        return _run_queue(session, transaction)
    finally:
        session.context = TOP_LEVEL


def _run_queue(session: Session, transaction: Transaction) -> Reply:
    """Each reply is encoded at once, so that the client's limits bound them as they pile up."""
    caller = session.instance.caller
    replies = BytesWriter()
    failure: ReplyError | None = None
    for _, args in transaction.queue:
        reply = caller.call_nested(session, args)
        # The remaining commands still run, as half a transaction must not be left.
        if failure is None:
            try:
                write_reply_within(replies, reply, session.resp3, session.reply_room())
            except ReplyError:
                failure = session.refuse_long_reply()
            except MemoryError:
                session.drop_for_lack_of_memory()
                failure = ReplyError(NO_MEMORY)
            if failure is not None:
                replies = BytesWriter()
    return failure or Encoded(ARRAY, len(transaction.queue), replies.getvalue())


@transactions.command("DISCARD", _CONTROL | NOT_QUEUED, "Drop the queued commands.", since="2.0")
def discard(session: Session) -> Reply:
    if session.transaction is None:
        raise ReplyError("ERR DISCARD without MULTI")
    session.end_transaction()
    return OK


@transactions.command(
    "WATCH key:peek...",
    _CONTROL | NOT_QUEUED,
    "Make the next EXEC fail if these keys change.",
    since="2.2",
)
def watch(session: Session, keys: list[bytes]) -> Reply:
    _check_outside_transaction(session, "watch", "ERR WATCH inside MULTI is not allowed")
    if session.watch is None:
        session.watch = Watch()
    for key in keys:
        session.watch.add(session.db, key)
    return OK


@transactions.command("UNWATCH", _CONTROL, "Stop watching all keys.", since="2.2")
def unwatch(session: Session) -> Reply:
    session.unwatch()
    return OK

"""Applies journal effects, from the log or from a primary.

Nothing expires while an effect is applied, and no policy, lock or quota acts: the effects say all
that happened. What is applied is journalled again, so a replica's own log follows.
"""

from typing import final

from respstore.base.errors import NO_SUCH_DATABASE, ReplyError
from respstore.base.numbers import to_int
from respstore.core.binding import Bindings
from respstore.core.dispatch import Dispatcher
from respstore.core.failures import halt_if_unsound
from respstore.core.requests import Step
from respstore.core.session import PRIMARY, Session
from respstore.core.spec.flags import WRITE
from respstore.core.store_definitions import define_store, drop_store
from respstore.keyspace.field_expiry import replay_lapse
from respstore.keyspace.journal import (
    CARRIER,
    DEADLINE,
    DEFINITION,
    FENCE,
    IN_STORE,
    LAPSED,
    LEDGER,
    NOTE,
    UNDEFINE,
)
from respstore.keyspace.partition import Partition
from respstore.keyspace.policy import Policy
from respstore.resp.replies import Reply


@final
class Replayer:
    """One stream of effects, with its own selected database and open transaction."""

    def __init__(self, dispatcher: Dispatcher, session: Session) -> None:
        self.session = session
        session.role = PRIMARY
        session.set_authenticated(True)
        self._dispatcher = dispatcher
        self._instance = session.instance
        self._bindings = Bindings(session.instance, for_clients=False)
        self._transaction: list[list[bytes]] | None = None
        # The name of the effect that gave the last error which `apply` returned.
        self.failed_name = b""

    def in_transaction(self) -> bool:
        return self._transaction is not None

    def write_in(self, args: list[bytes]) -> Step | None:
        """The write that applying an effect would run, if any."""
        args = _without_carrier(args)
        db: Partition | None = self.session.db
        if len(args) > 2 and args[0] == IN_STORE:
            db = self._instance.keyspace.find_store(args[1])
            args = [b"HDEL", *args[3:]] if args[2] == LAPSED else args[2:]
        binding = self._bindings.find(args)
        if db is None or binding is None or not binding.accepts(len(args)):
            return None
        return (db, binding.command, args) if binding.flags & WRITE else None

    def apply(self, args: list[bytes]) -> ReplyError | None:
        """Apply an effect, or keep it until its EXEC. Returns the first error that it met."""
        name = args[0]
        transaction = self._transaction
        if transaction is None:
            if len(args) == 1 and name.upper() == b"MULTI":
                self._transaction = []
                return None
        elif len(args) > 1 or name.upper() != b"EXEC":
            transaction.append(args)
            return None
        self._transaction = None
        try:
            return self._apply_unit(args, transaction)
        except Exception as failure:
            halt_if_unsound(self._instance, failure)
            raise

    def _apply_unit(
        self, args: list[bytes], transaction: list[list[bytes]] | None
    ) -> ReplyError | None:
        keyspace = self._instance.keyspace
        keyspace.set_replaying(True)
        self._instance.current = self.session
        if transaction is None:
            error = self._apply(args)
            if error is not None:
                self.failed_name = _name_of(args)
        else:
            error = None
            for effect in transaction:
                failure = self._apply(effect)
                if failure is not None and error is None:
                    self.failed_name = _name_of(effect)
                # What follows a failed SELECT would land in the wrong database.
                if failure is not None and failure.message == NO_SUCH_DATABASE:
                    error = failure
                    break
                error = error or failure
        self._instance.current = None
        keyspace.set_replaying(False)
        keyspace.execution.end_work()
        return error

    def _apply(self, args: list[bytes]) -> ReplyError | None:
        args = _without_carrier(args)
        try:
            if len(args) > 2 and args[0] == IN_STORE:
                reply = self._apply_ours(args[1], args[2:])
            else:
                if self.session.db.retired or self.session.db.store is not None:
                    self._instance.reselect(self.session)
                reply = self._dispatcher.replay(self.session, args, self._bindings)
        except ReplyError as error:
            return error
        return reply if isinstance(reply, ReplyError) else None

    def _apply_ours(self, store_name: bytes, args: list[bytes]) -> Reply:
        keyspace = self._instance.keyspace
        verb = args[0]
        if not store_name:
            if verb == DEFINITION and len(args) >= 3:
                define_store(self._instance, args[1], Policy(args[3:]), args[2] == b"private")
            elif verb == UNDEFINE and len(args) == 2:
                drop_store(self._instance, keyspace.store(args[1]))
            elif verb == FENCE and len(args) == 2:
                keyspace.locks.tokens.load(args[1])
            elif verb == LEDGER and len(args) == 2:
                keyspace.ledger.load(args[1])
            else:
                return self._bindings.complaint(None, args)
            keyspace.execution.end()
            return None
        db = keyspace.store(store_name)
        if verb == DEADLINE and len(args) == 3:
            if db.store is not None and args[1] in db.data:
                db.store.set_inherited_deadline(args[1], to_int(args[2]))
            return None
        if verb == NOTE and len(args) == 3:
            if args[1] in db.data:
                db.set_note(args[1], args[2])
            return None
        if verb == LAPSED and len(args) > 2:
            replay_lapse(db, args[1], args[2:])
            return None
        selected = self.session.db
        self.session.db = db
        reply = self._dispatcher.replay(self.session, args, self._bindings)
        self.session.db = selected
        return reply


def _without_carrier(args: list[bytes]) -> list[bytes]:
    return args[1:] if len(args) > 3 and args[0] == CARRIER and args[1] == IN_STORE else args


def _name_of(effect: list[bytes]) -> bytes:
    return effect[3] if len(effect) > 3 and effect[:2] == [CARRIER, IN_STORE] else effect[0]

"""Makes any command that names a locked key wait its turn."""

from typing import Final, final

from respstore.base.errors import ReplyError
from respstore.core.hooks import LOCK_RANK, GateVerdict, Service
from respstore.core.instance import Instance
from respstore.core.requests import partition_of, steps_of, targets_of
from respstore.core.session import Session
from respstore.core.spec.command import Command
from respstore.core.spec.flags import FENCED, NAMES_LOCK, RELEASES_LOCK, TAKES_LOCKS
from respstore.keyspace.locks import LOCK_LOST, Lock, LockWait, obstacle_to
from respstore.keyspace.partition import Partition

_NO_LOCKS: Final[set[Lock]] = set()


@final
class LockGate(Service):
    """On from the first lock until a tick finds none."""

    def __init__(self, instance: Instance) -> None:
        super().__init__(instance)
        self._on = False

    def turn_on(self) -> None:
        if not self._on:
            self._switch(True)

    def tick(self) -> bool:
        if self._on and not self.instance.keyspace.locks.held:
            self._switch(False)
        return False

    def admit(self, session: Session, command: Command, args: list[bytes]) -> GateVerdict:
        if session.transaction is None:
            return self._admit_one(session, session.db, command, args, _NO_LOCKS)
        steps = steps_of(session, command, args)
        locks = self.instance.keyspace.locks
        # The locks whose tokens the transaction has, and those of them that it has released so far.
        own: set[Lock] = set()
        released: set[Lock] = set()
        for _, queued, words in steps:
            token = token_in(queued, words)
            if token is not None:
                lock = locks.find(token, session.user)
                if lock is None:
                    # EXEC says that the lock is lost, which no wait would change.
                    return None
                own.add(lock)
        wait = None
        for db, queued, words in steps:
            verdict = self._admit_one(session, db, queued, words, released)
            if isinstance(verdict, ReplyError):
                return verdict
            if verdict is not None and verdict.obstacle in own:
                return verdict.obstacle.refusal()
            wait = wait or verdict
            ended = locks.find(words[1], session.user) if queued.flags & RELEASES_LOCK else None
            if ended is not None:
                released.add(ended)
        return wait

    def _switch(self, on: bool) -> None:
        self._on = on
        self.instance.set_gate(self, on, LOCK_RANK, queued=False, nested=True)

    def _admit_one(
        self,
        session: Session,
        db: Partition,
        command: Command,
        args: list[bytes],
        released: set[Lock],
    ) -> ReplyError | LockWait | None:
        """A BOUND lock of this connection refuses the request, whatever else it would wait for."""
        if command.flags & TAKES_LOCKS:
            return None
        position = command.only_key_position()
        home = partition_of(db, command, args) if position else None
        if home is not None and obstacle_to(home, args[position], 0) is None:
            return None
        locks = self.instance.keyspace.locks
        passed = released
        token = 0
        given = token_in(command, args) if command.flags & FENCED else None
        if given is not None:
            lock = locks.find(given, session.user)
            if lock is None:
                # The handler says that the lock is lost, which no wait would change.
                return None
            token = lock.token
        elif command.group == "scripting":
            # A script that is given a token may use or release that lock. Its calls are judged one
            # by one as it makes them.
            passed = released | _locks_among(args, session)
        wait = None
        for target, key in targets_of(db, command, args):
            obstacle = obstacle_to(target, key, token)
            if obstacle is not None and key is None:
                obstacle = locks.bound_to(session.id, target, token) or obstacle
            if passed and obstacle in passed:
                obstacle = None if key is not None else _other_key_lock(target, token, passed)
            if obstacle is not None:
                if obstacle.is_bound_to(session.id):
                    return obstacle.refusal()
                if wait is None:
                    wait = LockWait(obstacle, key is None, self.instance.config.lock_timeout)
        return wait


def _other_key_lock(db: Partition, token: int, passed: set[Lock]) -> Lock | None:
    for lock in db.locks.values():
        if lock.token != token and lock not in passed:
            return lock
    return None


def _locks_among(words: list[bytes], session: Session) -> set[Lock]:
    found: set[Lock] = set()
    for word in words:
        lock = session.db.keyspace.locks.find(word, session.user)
        if lock is not None:
            found.add(lock)
    return found


def check_tokens(session: Session, queue: list[tuple[Command, list[bytes]]]) -> None:
    """Raise unless each token in a transaction will be good when its command's turn comes.

    The other commands of the transaction count on the lock just as much, so none of them may run.
    """
    released: set[Lock] | None = None
    for command, args in queue:
        token = token_in(command, args)
        if token is not None:
            lock = session.db.keyspace.locks.find(token, session.user)
            released = released or set()
            if lock is None or lock in released:
                raise ReplyError(LOCK_LOST)
            if command.flags & RELEASES_LOCK:
                released.add(lock)


def token_in(command: Command, args: list[bytes]) -> bytes | None:
    """The token without whose lock this request fails, if it has one."""
    if command.flags & FENCED:
        return command.signature().value_of_option(args, b"TOKEN")
    return args[1] if command.flags & NAMES_LOCK else None

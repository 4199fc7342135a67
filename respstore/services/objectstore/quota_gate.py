"""Applies a store's rate limit, and v2's limits on keys.

`max-value-size` is left to each command, which alone knows how much it is about to write.
"""

from typing import final

from respstore.core.hooks import QUOTA_RANK, GateVerdict, Service
from respstore.core.requests import partition_of
from respstore.core.session import TOP_LEVEL, Session
from respstore.core.spec.command import Command
from respstore.core.spec.flags import (
    DEFINES_STORE,
    MANAGES_STORE,
    READ,
    SCANS_STORE,
    TAKES_LOCKS,
    WRITE,
)


@final
class QuotaGate(Service):
    def stores_changed(self) -> None:
        on = len(self.instance.keyspace.with_quotas) > 0
        self.instance.set_gate(self, on, QUOTA_RANK, queued=False, nested=True)

    def admit(self, session: Session, command: Command, args: list[bytes]) -> GateVerdict:
        if not command.flags & (READ | WRITE) or command.group == "scripting":
            return None
        db = partition_of(session.db, command, args)
        if db is None or db.store is None or not _uses_entries(command):
            return None
        store = db.store
        policy = store.policy
        if policy.rate_limit and not _was_counted(session, command, args):
            store.count_operation(self.instance.clock.monotonic_ms())
        if policy.is_v2 and command.flags & WRITE and command.group != "objectstore":
            for key in command.keys(args):
                store.check_key(key)
        return None


def _was_counted(session: Session, command: Command, args: list[bytes]) -> bool:
    """Whether this request got past here before, and was then made to wait by its handler."""
    if command.flags & SCANS_STORE:
        # A whole scan counts once, as OS.RETRIEVEALL does, or a large store could not be listed.
        return args[2] != b"0"
    if session.waiter is None:
        return False
    reasons = session.waiter.deadlines_ms
    is_claim = command.flags & TAKES_LOCKS != 0 and session.context == TOP_LEVEL
    return "keys" in reasons or (is_claim and "lock" in reasons)


def _uses_entries(command: Command) -> bool:
    """Managing a store, or giving a lock back, is never refused for the rate."""
    return command.group != "objectstore" or bool(
        command.signature().store_position and not command.flags & (MANAGES_STORE | DEFINES_STORE)
    )

"""WAIT and WAITAOF: clients that wait until the writes so far are on replicas or on disks.

They wait for every client's writes, not only their own, so that the answer also holds for a client
whose commands went over several connections. For that reason a Redis replica, which never gets
named stores, does not count while there are any.
"""

from respstore.base.errors import ReplyError
from respstore.core.hooks import Service
from respstore.core.instance import Instance
from respstore.core.session import TOP_LEVEL, Session
from respstore.keyspace.durability import Durability
from respstore.keyspace.waiters import FOREVER, Result, Wait
from respstore.resp.replies import Reply
from respstore.services.persistence.saving import Saving
from respstore.services.replication.state import Replication

# A kind of wait, and its topic.
CONFIRMATION_WAIT = "confirmation"

_NO_LOG = "ERR WAITAOF cannot be used when numlocal is set but appendonly is disabled."


def newest_batch(durability: Durability) -> int:
    """The log's batch that holds the last write."""
    return durability.unsynced_batch or durability.durable_batch


class ConfirmationWait(Wait):
    """`own_disks` is None for WAIT, and 0 or 1 for WAITAOF."""

    def __init__(
        self, instance: Instance, own_disks: int | None, replicas: int, timeout_ms: int
    ) -> None:
        super().__init__(CONFIRMATION_WAIT, [CONFIRMATION_WAIT], timeout_ms or FOREVER, None)
        self._instance = instance
        self.own_disks = own_disks
        self._replicas = replicas
        self._offset = instance.service(Replication).last_write_offset()
        self._batch = newest_batch(instance.keyspace.durability)
        # Whether only replicas that hold the named stores count.
        self.is_about_stores = bool(instance.keyspace.named)

    def lacks_replicas(self) -> bool:
        return self._count_replicas() < self._replicas

    def is_over(self) -> bool:
        if self._lacks_log():
            return True
        return not self.lacks_replicas() and (not self.own_disks or self._is_synced_here())

    def timeout_reply(self) -> Reply:
        if self._lacks_log():
            return ReplyError(_NO_LOG)
        if self.own_disks is None:
            return self._count_replicas()
        return [int(self._is_synced_here()), self._count_replicas()]

    def _lacks_log(self) -> bool:
        return bool(self.own_disks) and not self._instance.config.appendonly

    def _count_replicas(self) -> int:
        return sum(
            (each.applied_offset if self.own_disks is None else each.synced_offset) >= self._offset
            for each in self._instance.service(Replication).online_replicas()
            if each.holds_stores() or not self.is_about_stores
        )

    def _is_synced_here(self) -> bool:
        synced_batch = self._instance.service(Saving).synced_batch()
        return synced_batch is not None and synced_batch >= self._batch


class Confirmations(Service):
    def await_(self, session: Session, wait: ConfirmationWait) -> Result:
        """The reply, or else the wait."""
        if wait.is_over() or session.context != TOP_LEVEL:
            return wait.timeout_reply()
        replication = self.instance.service(Replication)
        if replication.replicas and wait.lacks_replicas():
            replication.links().ask_for_acknowledgements()
        if wait.own_disks:
            self.instance.set_drain(self, True)
        return wait

    def drain(self) -> None:
        """Notice a sync of this server's own log without waiting for the next tick."""
        instance = self.instance
        waiters = instance.keyspace.waiters.queues.get(CONFIRMATION_WAIT)
        if waiters is None:
            instance.set_drain(self, False)
        elif any(_is_over(waiter.wait) for waiter in waiters):
            # A client whose wait ends may have more requests buffered. Drains are called after the
            # dispatcher has finished, which is too late to run those.
            instance.host.wake_in(0)

    def tick(self) -> bool:
        self.release_satisfied()
        return False

    def release_satisfied(self) -> None:
        instance = self.instance
        for waiter in list(instance.keyspace.waiters.queues.get(CONFIRMATION_WAIT, ())):
            if _is_over(waiter.wait):
                session = instance.sessions[waiter.client_id]
                instance.caller.unblock(session, waiter.wait.timeout_reply())


def _is_over(wait: Wait) -> bool:
    return isinstance(wait, ConfirmationWait) and wait.is_over()

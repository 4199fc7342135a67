"""A server's changes of role.

A primary removes expired keys, enforces store policy, grants locks and feeds its journal to its
replicas. A replica does none of these, and applies what its primary did.
"""

import asyncio
from collections.abc import Callable

from respstore.base.errors import ReplyError, to_text
from respstore.core.hooks import Service
from respstore.core.store_definitions import declare_store, find_defined, policy_of
from respstore.engine import Engine
from respstore.keyspace.policy import Policy
from respstore.server.replication.broadcast import Broadcast, is_paused
from respstore.server.replication.follower import Follower
from respstore.server.replication.handover import Failover, LateShutdown
from respstore.server.replication.local_expiry import LocalExpiry
from respstore.services.replication.confirmations import CONFIRMATION_WAIT
from respstore.services.replication.history import new_id
from respstore.services.replication.state import AWAITING_TARGET, HostAndPort, Replica, Replication

_ROLE_CHANGED = (
    "UNBLOCKED force unblock from blocking operation, instance state changed (master -> replica?)"
)
_AS_REPLICA = "replica"


class Node(Service):
    """Implements `services.replication.state.Links`."""

    def __init__(self, engine: Engine, loop: asyncio.AbstractEventLoop) -> None:
        super().__init__(engine.instance)
        self._engine = engine
        self._loop = loop
        self._replication = engine.instance.service(Replication)
        self._broadcast = Broadcast(engine, loop)
        self._follower: Follower | None = None
        self._failover = Failover(engine.instance, self._hand_over)
        self._shutdown = LateShutdown(engine.instance)
        self._local_expiry = LocalExpiry(engine.keyspace)
        self._heartbeat = loop.call_later(1, self._each_second)
        engine.instance.provide(Node, self)

    def close(self) -> None:
        self._heartbeat.cancel()
        self._broadcast.close()
        if self._follower is not None:
            self._follower.stop()

    # Roles

    def follow_config(self) -> None:
        config = self.instance.config
        present = None if self._follower is None else self._follower.address
        if config.replicaof != present:
            if self._follower is not None:
                self._follower.stop()
                self._follower = None
            if config.replicaof is None:
                self._promote()
            else:
                self._follow(config.replicaof)
                if present is None:
                    self._demote()
        self._local_expiry.set_watching(self._is_writable_replica())
        self._replication.may_have_strayed |= self._is_writable_replica()
        self._replication.update_gate()

    def resume_as_primary(self, is_whole: bool) -> None:
        self._engine.begin()
        self._branch_history()
        for db in self.instance.keyspace.named.values():
            if not (is_whole or db.persistent):
                db.record([b"FLUSHDB"])
        self._engine.finish()

    def forget_history(self) -> None:
        self._broadcast.drop_replicas()
        self._broadcast.stop_journal()
        self._replication.history.end()
        self._local_expiry.forget()
        self._replication.may_have_strayed = self._is_writable_replica()
        follower = self._follower
        if follower is not None and not follower.is_replacing_data:
            follower.stop()
            self._follow(follower.address)

    def _is_writable_replica(self) -> bool:
        return self._follower is not None and not self.instance.config.replica_read_only

    def _follow(self, address: HostAndPort) -> None:
        self._follower = Follower(self._engine, self._loop, self._broadcast, address)
        self.instance.set_drain(self, True)
        self.instance.host.log("notice", f"Now a replica of {address[0]!r} port {address[1]}")

    def _demote(self) -> None:
        instance = self.instance
        instance.hold_expiry(_AS_REPLICA, True)
        instance.keyspace.locks.release_all()
        instance.keyspace.locks.tokens.set_following(True)
        for session in list(instance.sessions.values()):
            waiter = session.waiter
            if waiter and waiter.wait.kind in ("keys", CONFIRMATION_WAIT) and not session.executing:
                instance.caller.unblock(session, ReplyError(_ROLE_CHANGED))
                session.close_after_reply()

    def _promote(self) -> None:
        instance = self.instance
        keyspace = instance.keyspace
        instance.set_drain(self, False)
        instance.hold_expiry(_AS_REPLICA, False)
        self._local_expiry.forget()
        # They learn the new id as they come back.
        self._broadcast.drop_replicas()
        keyspace.locks.tokens.set_following(False)
        if self._replication.may_have_strayed:
            self.forget_history()
        elif self._replication.history.backlog is not None:
            self._branch_history()
        self._declare_missing_stores()
        for db in keyspace.named.values():
            if db.store is not None:
                db.store.settle_later()
        instance.host.log("notice", "Now a primary")

    def _branch_history(self) -> None:
        """Another server may have carried the same history on, so what follows gets a new id."""
        self._replication.history.branch(new_id())
        self._broadcast.start_journal()

    def _declare_missing_stores(self) -> None:
        """A full sync replaced the config file's stores or, if from Redis, unbound them."""
        instance = self.instance
        had_own_stores, self._replication.has_own_stores = self._replication.has_own_stores, False
        for words in instance.config.stores:
            try:
                policy = Policy(words[1:])
                db = find_defined(instance.keyspace, words[0], policy)
                if db is None or (had_own_stores and policy.db and not policy_of(db).db):
                    declare_store(instance, words)
            except ReplyError as error:
                instance.host.log("warning", f"store {to_text(words[0])!r}: {error.message}")

    def _hand_over(self, target: HostAndPort) -> None:
        self._replication.set_primary(target)
        assert self._follower is not None
        self._follower.on_handover = self._failover.end

    # What commands ask

    def serve(self, replica: Replica, history_id: str | None, next_byte: int) -> None:
        keyspace = self.instance.keyspace
        if replica.holds_stores() and not self._replication.is_replica():
            keyspace.locks.tokens.share(replica.token_ceiling)
            keyspace.journal.end_unit()
        self._broadcast.serve(replica, history_id, next_byte)

    def acknowledged(self, replica: Replica) -> None:
        self._broadcast.acknowledged(replica)
        if is_paused(self.instance):
            self.instance.host.wake_in(0)  # A failover or a shutdown may be waiting for this.

    def ask_for_acknowledgements(self) -> None:
        self._broadcast.ask_for_acknowledgements()

    def acknowledge_soon(self) -> None:
        if self._follower is not None and self._follower.progress is not None:
            self._follower.progress.is_asked = True

    def start_failover(self, target: HostAndPort | None, timeout_ms: int, force: bool) -> None:
        self._failover.start(target, timeout_ms, force)
        self.ask_for_acknowledgements()

    def abort_failover(self, reason: str) -> None:
        self._failover.end(reason)

    def defer_shutdown(self, shut_down: Callable[[], None]) -> bool:
        is_deferred = not self._replication.is_replica() and self._shutdown.defer(shut_down)
        if is_deferred:
            self.ask_for_acknowledgements()
        return is_deferred

    def abort_shutdown(self) -> bool:
        return self._shutdown.abort()

    # Time

    def drain(self) -> None:
        if self._follower is not None and self._follower.progress is not None:
            self._follower.progress.report_if_awaited()

    def tick(self) -> bool:
        if self._replication.failover_state == AWAITING_TARGET:
            # A replica is level only with all of the stream, even a question that is yet to go.
            self._broadcast.flush()
            self._failover.advance()
        self._shutdown.advance()
        return self._local_expiry.tick()

    def _each_second(self) -> None:
        self._heartbeat = self._loop.call_later(1, self._each_second)
        self._engine.begin()
        self._broadcast.each_second()
        if self._follower is not None:
            self._follower.each_second()
        self._engine.finish()

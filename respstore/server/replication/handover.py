"""FAILOVER, and a shutdown that waits for replicas. Both hold writes until replicas draw level."""

from collections.abc import Callable

from respstore.base.errors import ReplyError
from respstore.core.instance import Instance
from respstore.keyspace.waiters import FOREVER
from respstore.services.clients.pause import Pause
from respstore.services.replication.state import (
    AWAITING_TARGET,
    HANDING_OVER,
    NO_FAILOVER,
    SHUTDOWN_WAIT,
    HostAndPort,
    Replication,
)

_FAILOVER = "failover"


class Failover:
    """`hand_over` makes this server a replica that asks its new primary to take over."""

    def __init__(self, instance: Instance, hand_over: Callable[[HostAndPort], None]) -> None:
        self._instance = instance
        self._replication = instance.service(Replication)
        self._hand_over = hand_over
        self._target: HostAndPort | None = None
        self._deadline_ms: int | None = None
        self._force = False

    def start(self, target: HostAndPort | None, timeout_ms: int, force: bool) -> None:
        self._target, self._force = target, force
        self._deadline_ms = self._instance.clock.monotonic_ms() + timeout_ms if timeout_ms else None
        self._replication.failover_state = AWAITING_TARGET
        self._instance.service(Pause).hold(_FAILOVER, True, FOREVER)
        self._instance.host.log("notice", "FAILOVER started")

    def advance(self) -> None:
        """Call this while a target is awaited."""
        target = self._find_level_replica()
        now_ms = self._instance.clock.monotonic_ms()
        if target is None and self._deadline_ms is not None and now_ms >= self._deadline_ms:
            if not self._force:
                self.end("no replica caught up in time")
                return
            target = self._target
        if target is not None:
            self._replication.failover_state = HANDING_OVER
            self._hand_over(target)

    def end(self, failure: str | None) -> None:
        replication = self._replication
        if failure is not None and replication.failover_state == HANDING_OVER:
            replication.set_primary(None)
        replication.failover_state = NO_FAILOVER
        self._instance.service(Pause).release(_FAILOVER)
        outcome = "succeeded" if failure is None else f"was given up: {failure}"
        self._instance.host.log("notice", f"FAILOVER {outcome}")

    def _find_level_replica(self) -> HostAndPort | None:
        for replica in self._replication.online_replicas():
            address = replica.host, replica.port
            is_level = replica.applied_offset >= self._replication.offset()
            is_fit = self._target is None and self._replication.could_take_over(replica)
            if is_level and (is_fit or self._target == address):
                return address
        return None


class LateShutdown:
    def __init__(self, instance: Instance) -> None:
        self._instance = instance
        self._replication = instance.service(Replication)
        self._shut_down: Callable[[], None] | None = None
        self._deadline_ms = 0

    def defer(self, shut_down: Callable[[], None]) -> bool:
        instance = self._instance
        if self._shut_down is None:
            if not instance.config.shutdown_timeout or not self._replicas_lag():
                return False
            timeout_ms = instance.config.shutdown_timeout * 1000
            self._deadline_ms = instance.clock.monotonic_ms() + timeout_ms
            instance.service(Pause).hold(SHUTDOWN_WAIT, True, FOREVER)
            instance.host.log("notice", "Waiting for replicas before shutting down.")
        self._shut_down = shut_down
        return True

    def advance(self) -> None:
        shut_down = self._shut_down
        if shut_down is None:
            return
        if self._replicas_lag():
            if self._instance.clock.monotonic_ms() < self._deadline_ms:
                return
            self._instance.host.log("warning", "Shutting down although a replica lags.")
        try:
            shut_down()
            self._shut_down = None
        except ReplyError:
            self.abort()

    def abort(self) -> bool:
        if self._shut_down is None:
            return False
        instance = self._instance
        self._shut_down = None
        instance.service(Pause).release(SHUTDOWN_WAIT)
        for waiter in list(instance.keyspace.waiters.queues.get(SHUTDOWN_WAIT, ())):
            instance.caller.unblock(instance.sessions[waiter.client_id], waiter.wait.reply)
        instance.host.log("warning", "The shutdown was given up.")
        return True

    def _replicas_lag(self) -> bool:
        offset = self._replication.last_write_offset()
        replicas = self._replication.replicas.values()
        return any(each.acknowledges and each.applied_offset < offset for each in replicas)

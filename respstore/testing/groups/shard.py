"""A primary and its replicas, and the failover that a test asks for."""

import threading
from collections.abc import Callable

from respstore.core.session import NORMAL
from respstore.services.replication.state import LINKED, NO_FAILOVER, Replication
from respstore.testing.groups.members import Member
from respstore.testing.polling import comes_true

PATIENCE_SECONDS = 30.0


class Shard:
    """One primary and its replicas. `nodes` keeps its order when the roles change."""

    def __init__(self, name: str, nodes: list[Member]) -> None:
        self.name = name
        self.nodes = nodes
        self.primary = nodes[0]
        self.failovers = 0
        # Each is called after a failover with this shard and its former primary.
        self.watchers: list[Callable[[Shard, Member], None]] = []
        self._failing_over = threading.Lock()

    @property
    def replicas(self) -> list[Member]:
        return [node for node in self.nodes if node is not self.primary]

    def __repr__(self) -> str:
        return f"<respstore shard {self.name!r}>"

    def start_replicas(self) -> None:
        """They go on to copy the primary in their own threads."""
        for replica in self.replicas:
            replica.follow_after_restart(self.primary.address)
            replica.start()

    def wait_for_replicas(self, timeout: float = PATIENCE_SECONDS) -> None:
        """Return once each replica that is up has all that the primary has written so far."""
        if not self.primary.is_up():
            return
        for replica in filter(Member.is_up, self.replicas):
            self._wait_until_level(replica, timeout)

    def _wait_until_level(self, replica: Member, timeout: float) -> None:
        with self.primary.embedded.borrowed() as runtime:
            source = runtime.instance.service(Replication)
            offset = source.offset()

        def is_level() -> bool:
            with self.primary.embedded.borrowed():
                history_id = source.history.id
                is_known = any(each.port == replica.port for each in source.online_replicas())
            with replica.embedded.borrowed() as runtime:
                copy = runtime.instance.service(Replication)
                if copy.link.state != LINKED:
                    return False
                return is_known and copy.history.id == history_id and copy.offset() >= offset

        if not comes_true(is_level, timeout):
            raise TimeoutError(f"a replica of {self.name!r} did not catch up with its primary")

    def fail_over(self) -> Member:
        """Promote a replica, and return it once the others follow it.

        If the primary is up, no write is lost. If not, the replica that has the most is promoted.
        """
        with self._failing_over:
            candidates = list(filter(Member.is_up, self.replicas))
            if not candidates:
                raise RuntimeError(f"{self.name!r} has no replica that is up")
            former = self.primary
            if former.is_up():
                successor = candidates[0]
                self._hand_over(successor)
            else:
                successor = max(candidates, key=_offset)
            self.primary = successor
            self.failovers += 1
            _set_primary(successor, None)
            for replica in self.replicas:
                _set_primary(replica, successor)
            for watcher in self.watchers:
                watcher(self, former)
            self.wait_for_replicas()
            return successor

    def _hand_over(self, successor: Member) -> None:
        """As the FAILOVER command: writes wait until the successor has drawn level."""
        self._wait_until_level(successor, PATIENCE_SECONDS)
        address = successor.address
        with self.primary.embedded.working() as instance:
            replication = instance.service(Replication)
            replication.links().start_failover(address, 0, False)
        has_ended = comes_true(lambda: replication.failover_state == NO_FAILOVER, PATIENCE_SECONDS)
        with self.primary.embedded.working():
            if not has_ended:
                replication.links().abort_failover("the replica did not take over in time")
            if not replication.is_replica():
                raise TimeoutError(f"the replica of {self.name!r} did not take over")


def hang_up_on_clients(node: Member) -> None:
    """Sentinel does this to each server whose role it changes, so that clients ask it again."""
    if node.embedded.is_running():
        with node.embedded.working() as instance:
            for session in list(instance.sessions.values()):
                if session.role == NORMAL:
                    session.kill()


def _offset(node: Member) -> int:
    with node.embedded.borrowed() as runtime:
        return runtime.instance.service(Replication).offset()


def _set_primary(node: Member, primary: Member | None) -> None:
    address = None if primary is None else primary.address
    node.follow_after_restart(address)
    if node.embedded.is_running():
        with node.embedded.working() as instance:
            instance.service(Replication).set_primary(address)

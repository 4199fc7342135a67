"""Waits until no crash and no failover can undo what a shard has done so far."""

from respstore.core.instance import Instance
from respstore.resp.replies import Reply
from respstore.services.cluster.state import Cluster
from respstore.services.persistence.saving import Saving
from respstore.services.replication.confirmations import ConfirmationWait
from respstore.services.replication.state import ONLINE, Replication


class ShardConfirmation(ConfirmationWait):
    """Its reply has the servers that have not confirmed, and the ledger that they were to confirm.

    Sentinel may promote any server that it knows, even one that is down now. So each of them must
    have the writes, on its disk if it keeps a log. `excuses_absent` leaves out those not attached.
    """

    def __init__(self, instance: Instance, excuses_absent: bool, timeout_ms: int) -> None:
        has_log = instance.service(Saving).synced_batch() is not None
        super().__init__(instance, int(has_log), 0, timeout_ms)
        self._excuses_absent = excuses_absent
        self._replication = instance.service(Replication)
        self._ledger = instance.keyspace.ledger.encode()
        # One that is promoted leaves, and must not thereby stop counting.
        self._attached = set(self._progress())

    def lacks_replicas(self) -> bool:
        return bool(self._laggards())

    def timeout_reply(self) -> Reply:
        names = [f"{host}:{port}" for host, port in self._laggards()]
        if self.own_disks and not self._is_synced_here():
            names.append("its own disk")
        return [[name.encode() for name in names], self._ledger]

    def _progress(self) -> dict[tuple[str, int], bool]:
        """Whether each replica has confirmed. One that reconnects may be attached twice."""
        progress: dict[tuple[str, int], bool] = {}
        for replica in self._replication.replicas.values():
            if replica.confirms_stores():
                has_log = replica.synced_offset >= 0
                offset = replica.synced_offset if has_log else replica.applied_offset
                has_confirmed = replica.state == ONLINE and offset >= self._offset
                progress[replica.host, replica.port] = has_confirmed
        return progress

    def _laggards(self) -> list[tuple[str, int]]:
        progress = self._progress()
        expected = self._attached | set(progress)
        if not self._excuses_absent:
            cluster = self._instance.service(Cluster)
            members = cluster.shard(cluster.shard_name).members()
            known = {each.address for each in members if not cluster.is_me(each)}
            # Sentinel may know a server by its name and this primary by its number.
            if len(known) > len(expected):
                expected |= known
        return sorted(address for address in expected if not progress.get(address))

"""Replication as the engine sees it: this server's role, its replicas and how far each has got.

`config.replicaof` is the role. What needs a socket or a timer is behind `Links`, which
`respstore.server.replication` implements and which is not made until it is needed.
"""

from collections.abc import Callable
from typing import Protocol

from respstore.base.errors import ReplyError
from respstore.config.directive import REPLICATION
from respstore.core.hooks import Service
from respstore.core.instance import Instance
from respstore.core.session import Session
from respstore.services.replication.gate import ReplicationGate
from respstore.services.replication.history import History, Position

HostAndPort = tuple[str, int]

# The states of a replica on its primary, as INFO names them.
PREPARING = "wait_bgsave"
RECEIVING = "send_bulk"
ONLINE = "online"

# The states of a replica's link, as ROLE names them.
UNLINKED = "connect"
CONNECTING = "connecting"
GREETING = "handshake"
SYNCING = "sync"
LINKED = "connected"

NO_FAILOVER = "no-failover"
AWAITING_TARGET = "waiting-for-sync"
HANDING_OVER = "failover-in-progress"

# A kind of wait, and its topic: for a shutdown that replicas hold up.
SHUTDOWN_WAIT = "shutdown"

# What a respstore says of itself with `REPLCONF capa`.
STORES_CAPABILITY = b"respstore-stores"

_COUNTERS = (
    "sync_full sync_partial_ok sync_partial_err "
    "total_net_repl_input_bytes total_net_repl_output_bytes unexpected_error_replies"
)


class Replica:
    """A client that has asked for the stream, or is about to."""

    def __init__(self, session: Session) -> None:
        self.session = session
        # What it says of itself with REPLCONF.
        self.host = session.address.rpartition(":")[0].strip("[]")
        self.port = 0
        self.capabilities: set[bytes] = set()
        self.token_ceiling = 0
        # The major version of a Valkey, from 8 on. Redis does not give its version.
        self.valkey_major = 0
        self.wants_stream = True
        self.wants_keys = True
        self.wants_functions = True

        self.state = PREPARING
        # False after a plain SYNC, whose senders never report an offset.
        self.acknowledges = True
        self.applied_offset = -1
        self.synced_offset = -1
        self.heard_at = session.instance.clock.stopwatch()

    def holds_stores(self) -> bool:
        """False for Redis, which passes over named stores in the snapshot and in the stream."""
        return STORES_CAPABILITY in self.capabilities

    def confirms_stores(self) -> bool:
        """Whether it is sent the writes to named stores, and reports how far it has come."""
        return self.acknowledges and self.wants_stream and self.holds_stores()

    def lag_seconds(self) -> int:
        return max(int(self.session.instance.clock.stopwatch() - self.heard_at), 0)


class LinkStatus:
    """A replica's link to its primary. Times are the clock's stopwatch."""

    def __init__(self) -> None:
        self.state = UNLINKED
        self.heard_at = 0.0
        self.lost_at: float | None = None
        self.unapplied_bytes = 0
        self.snapshot_bytes = -1
        self.received_snapshot_bytes = 0
        # Why the link is down, on one line.
        self.error = ""
        # The replica could not apply a command, and does not reconnect until it is told to.
        self.is_stopped = False


class Links(Protocol):
    def follow_config(self) -> None:
        """Take the role that `config.replicaof` gives, if it is new."""

    def resume_as_primary(self, is_whole: bool) -> None:
        """Carry on, after a restart, the history that the loaded data ends."""

    def serve(self, replica: Replica, history_id: str | None, next_byte: int) -> None:
        """Answer PSYNC or, with no id, SYNC."""

    def acknowledged(self, replica: Replica) -> None: ...

    def ask_for_acknowledgements(self) -> None: ...

    def acknowledge_soon(self) -> None:
        """The primary has asked how far this replica is."""

    def start_failover(self, target: HostAndPort | None, timeout_ms: int, force: bool) -> None: ...

    def abort_failover(self, reason: str) -> None: ...

    def defer_shutdown(self, shut_down: Callable[[], None]) -> bool:
        """If replicas lag, return True and call this once they no longer do, or time is up."""

    def abort_shutdown(self) -> bool:
        """False if none was deferred."""

    def forget_history(self) -> None: ...


class Replication(Service):
    def __init__(self, instance: Instance) -> None:
        super().__init__(instance)
        self.info_sections = ("memory", "stats", "replication")
        self.follows = REPLICATION
        self.history = History()
        # The offset of the last effect, which leaves out the primary's PINGs and questions.
        self.written_offset = 0
        # Whether this replica's data may differ from what its history says, since its full sync.
        self.may_have_strayed = False
        # Whether it holds named stores that its primary, a Redis, knows nothing of.
        self.has_own_stores = False
        self.replicas: dict[Session, Replica] = {}
        self.link = LinkStatus()
        self.failover_state = NO_FAILOVER
        self.counters = dict.fromkeys(_COUNTERS.split(), 0)
        self._candidates: dict[Session, Replica] = {}
        self._gate = ReplicationGate(instance)
        self._make_links: Callable[[], Links] | None = None
        self._links: Links | None = None

    def start(self, make_links: Callable[[], Links], position: Position | None) -> None:
        """Call this once the data is loaded, with its position if that is known."""
        self._make_links = make_links
        if position is not None and (position.is_whole or not self.is_replica()):
            self.history.begin(position.history_id, position.offset, position.stream_db)
            if not self.is_replica():
                self.links().resume_as_primary(position.is_whole)
        self.configure()

    def position(self) -> Position | None:
        """That of the data in memory, between commands."""
        history = self.history
        if history.backlog is None or self.may_have_strayed:
            return None
        is_whole = all(db.persistent or not db.data for db in self.instance.keyspace.named.values())
        return Position(history.id, self.offset(), history.stream_db, is_whole)

    def links(self) -> Links:
        if self._links is None:
            if self._make_links is None:
                raise ReplyError("ERR replication needs a running server")
            self._links = self._make_links()
        return self._links

    def is_replica(self) -> bool:
        return self.instance.config.replicaof is not None

    def set_primary(self, address: HostAndPort | None) -> None:
        links = self.links()
        self.instance.config.replicaof = address
        links.follow_config()

    def replica_of(self, session: Session) -> Replica:
        """The session's record, whether or not it has asked for the stream yet."""
        return self.replicas.get(session) or self._candidates.setdefault(session, Replica(session))

    def online_replicas(self) -> list[Replica]:
        return [replica for replica in self.replicas.values() if replica.state == ONLINE]

    def could_take_over(self, replica: Replica) -> bool:
        """Whether this replica, once it is level, has all that this server holds."""
        return replica.holds_stores() or not self.instance.keyspace.named

    def push(self, replica: Replica, data: bytes) -> None:
        self.counters["total_net_repl_output_bytes"] += len(data)
        replica.session.push_bytes(data)

    def offset(self) -> int:
        return self.history.offset + self._unsent_bytes()

    def last_write_offset(self) -> int:
        return self.offset() if self._unsent_bytes() else self.written_offset

    def defer_shutdown(self, shut_down: Callable[[], None]) -> bool:
        return self._links is not None and self._links.defer_shutdown(shut_down)

    def abort_shutdown(self) -> bool:
        return self._links is not None and self._links.abort_shutdown()

    def will_replace_data(self) -> None:
        """All data is about to be replaced by means that the stream does not show."""
        if self._links is not None and self.instance.keyspace.journal.to_replicas:
            self._links.forget_history()

    def update_gate(self) -> None:
        config = self.instance.config
        if self.is_replica():
            self._gate.guard_replica(self.link.state == LINKED)
        else:
            needed = config.min_replicas_to_write if config.min_replicas_max_lag else 0
            self._gate.guard_primary(needed > 0 and self._count_good_replicas() < needed)

    # Service

    def configure(self) -> None:
        if self._links is not None or (self.is_replica() and self._make_links is not None):
            self.links().follow_config()
        self.update_gate()

    def disconnected(self, session: Session) -> None:
        self._candidates.pop(session, None)

    def reset_stats(self) -> None:
        self.counters = dict.fromkeys(self.counters, 0)

    def info(self, section: str) -> dict[str, object]:
        if section == "stats":
            return dict(self.counters)
        if section == "memory":
            backlog_bytes = len(self.history.backlog or b"")
            unsent_bytes = sum(each.output.pending_bytes() for each in self.replicas)
            return {
                "mem_replication_backlog": backlog_bytes,
                "mem_total_replication_buffers": backlog_bytes + unsent_bytes,
            }
        if section != "replication":
            return {}
        return self._role_fields() | self._replica_fields() | self._history_fields()

    def _unsent_bytes(self) -> int:
        feed = self.instance.keyspace.journal.replicas
        return 0 if feed is None else feed.pending_bytes()

    def _count_good_replicas(self) -> int:
        most_seconds = self.instance.config.min_replicas_max_lag
        replicas = self.online_replicas()
        return sum(each.acknowledges and each.lag_seconds() <= most_seconds for each in replicas)

    def _role_fields(self) -> dict[str, object]:
        config, link = self.instance.config, self.link
        if config.replicaof is None:
            return {"role": "master"}
        now = self.instance.clock.stopwatch()
        silent_seconds = max(int(now - link.heard_at), 0)
        fields: dict[str, object] = {
            "role": "slave",
            "master_host": config.replicaof[0],
            "master_port": config.replicaof[1],
            "master_link_status": "up" if link.state == LINKED else "down",
            "master_last_io_seconds_ago": silent_seconds if link.state == LINKED else -1,
            "master_sync_in_progress": link.state == SYNCING,
            "slave_read_repl_offset": self.offset() + link.unapplied_bytes,
            "slave_repl_offset": self.offset(),
        }
        if link.state == SYNCING:
            fields["master_sync_total_bytes"] = link.snapshot_bytes
            fields["master_sync_read_bytes"] = link.received_snapshot_bytes
            fields["master_sync_last_io_seconds_ago"] = silent_seconds
        if link.state != LINKED:
            down_seconds = -1 if link.lost_at is None else max(int(now - link.lost_at), 0)
            fields["master_link_down_since_seconds"] = down_seconds
            fields["master_link_stopped"] = link.is_stopped
            if link.error:
                fields["master_link_error"] = link.error
        return fields | {
            "slave_priority": config.replica_priority,
            "slave_read_only": config.replica_read_only,
            "replica_announced": config.replica_announced,
        }

    def _replica_fields(self) -> dict[str, object]:
        config = self.instance.config
        fields: dict[str, object] = {"connected_slaves": len(self.replicas)}
        if config.min_replicas_to_write and config.min_replicas_max_lag:
            fields["min_slaves_good_slaves"] = self._count_good_replicas()
        for number, replica in enumerate(self.replicas.values()):
            fields[f"slave{number}"] = {
                "ip": replica.host,
                "port": replica.port,
                "state": replica.state,
                "offset": max(replica.applied_offset, 0),
                "lag": replica.lag_seconds() if replica.state == ONLINE else 0,
            }
        return fields

    def _history_fields(self) -> dict[str, object]:
        history = self.history
        return {
            "master_failover_state": self.failover_state,
            "master_replid": history.id,
            "master_replid2": history.earlier_id,
            "master_repl_offset": self.offset(),
            "second_repl_offset": history.earlier_end,
            "repl_backlog_active": history.backlog is not None,
            "repl_backlog_size": self.instance.config.repl_backlog_size,
            "repl_backlog_first_byte_offset": history.first_byte(),
            "repl_backlog_histlen": len(history.backlog or b""),
        }

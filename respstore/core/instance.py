"""The state that all of one server's sessions share."""

from typing import Final, TypeVar, cast, final

from respstore.base.clock import Clock
from respstore.base.releases import Release
from respstore.config import Config
from respstore.config.directive import EVERY_FOLLOWER, INSTANCE
from respstore.config.settings import BY_NAME
from respstore.core.hooks import Caller, Permissions, Service
from respstore.core.host import Host, Link
from respstore.core.output_limits import OutputLimits
from respstore.core.session import Session
from respstore.core.spec.command import Command
from respstore.core.spec.lookup import CommandTable
from respstore.core.stats import CommandStats, ServerStats
from respstore.keyspace.events import event_bits
from respstore.keyspace.keyspace import Keyspace, KeyspaceStats
from respstore.keyspace.usage import FrequencyRule
from respstore.resp.framer import NO_BULK_LIMIT

S = TypeVar("S", bound=Service)

NEVER_SLOW: Final = 1 << 60


@final
class Gate:
    def __init__(self, service: Service, rank: int, queued: bool, nested: bool) -> None:
        self.service = service
        self.rank = rank
        self.asked_when_queued = queued
        self.asked_when_nested = nested


@final
class Instance:
    def __init__(self, config: Config, clock: Clock, host: Host, table: CommandTable) -> None:
        self.config = config
        self.clock = clock
        self.host = host
        self.table = table
        # The Redis or Valkey that clients are to take this server for.
        self.release = Release(config.answer_as)
        self.caller = Caller()
        self.permissions = Permissions()
        self.keyspace = Keyspace(clock, config.databases)
        # Wall time, which stands still for a command.
        self.now_us = self.keyspace.now_ms * 1000
        self.started_ms = self.keyspace.now_ms

        self.sessions: dict[int, Session] = {}
        # The session whose command is running, if any.
        self.current: Session | None = None
        self.unflushed: list[Session] = []
        self.holding: dict[int, Session] = {}
        self._last_client_id = 0

        self.stats = ServerStats()
        self.command_stats: dict[Command, CommandStats] = {}
        # Exceptions that no handler should have raised. Tests fail unless this stays at 0.
        self.internal_errors = 0
        # Set for good by `failures.halt`.
        self.halted = False
        self.slow_threshold_us = NEVER_SLOW
        self.max_request_bytes = 0
        # The memory that modules hold outside the keys, as search does for its indexes.
        self.module_bytes = 0
        self.output_limits = OutputLimits()

        # These lists are replaced, never changed, so a hook may come or go while they are walked.
        self.services: list[Service] = []
        self.gates: list[Gate] = []
        self.taps: list[Service] = []
        self.drains: list[Service] = []
        self._services_by_class: dict[type, Service] = {}
        self._services_by_hook: dict[str, list[Service]] = {}
        self._expiry_holders: set[str] = set()

    # Services

    def service(self, kind: type[S]) -> S:
        """This instance's one service of a class, made and configured on first use."""
        service = self._services_by_class.get(kind)
        if service is None:
            service = kind(self)
            self.provide(kind, service)
            service.configure()
        return cast(S, service)

    def provide(self, kind: type, service: Service) -> None:
        """Have `service(kind)` return this, as when the server implements an interface."""
        replaced = self._services_by_class.get(kind)
        self._services_by_class[kind] = service
        self.services = [each for each in self.services if each is not replaced] + [service]
        self._services_by_hook = {}

    def services_with(self, hook: str) -> list[Service]:
        """Those that override this method of `Service`. Calling the rest would cost the most."""
        found = self._services_by_hook.get(hook)
        if found is None:
            default = getattr(Service, hook)
            found = [each for each in self.services if getattr(type(each), hook) is not default]
            self._services_by_hook[hook] = found
        return found

    def set_gate(
        self, service: Service, on: bool, rank: int, queued: bool = True, nested: bool = False
    ) -> None:
        """`queued`: also asked as MULTI queues. `nested`: also inside EXEC and scripts."""
        gates = [gate for gate in self.gates if gate.service is not service]
        if on:
            gates.insert(
                len([gate for gate in gates if gate.rank <= rank]),
                Gate(service, rank, queued, nested),
            )
        self.gates = gates

    def set_tap(self, service: Service, on: bool) -> None:
        if (service in self.taps) != on:
            self.taps = [each for each in self.taps if each is not service] + [service] * on

    def set_drain(self, service: Service, on: bool) -> None:
        self.drains = [each for each in self.drains if each is not service] + [service] * on

    def write_refusal(self) -> str | None:
        """The error that any write would get now, as on a replica or with a failed disk."""
        for gate in self.gates:
            refusal = gate.service.write_refusal()
            if refusal is not None:
                return refusal
        return None

    def hold_expiry(self, reason: str, on: bool) -> None:
        """While any reason holds, expired keys are hidden but stay, and store policy rests."""
        if on:
            self._expiry_holders.add(reason)
        else:
            self._expiry_holders.discard(reason)
        was_resting = not self.keyspace.removes_expired
        self.keyspace.removes_expired = not self._expiry_holders
        if was_resting and self.keyspace.removes_expired:
            for db in self.keyspace.named.values():
                if db.store is not None:
                    db.store.settle_later()

    def configure(self, changed: list[str] | None = None) -> None:
        """Follow `config`: the directives that changed, or all. May raise ConfigError."""
        followers = EVERY_FOLLOWER if changed is None else 0
        for name in changed or []:
            followers |= BY_NAME[name].followers
        if followers & INSTANCE:
            self._configure_own()
        for service in self.services_with("configure"):
            if followers & service.follows or not service.follows:
                service.configure()

    def _configure_own(self) -> None:
        config = self.config
        keyspace = self.keyspace
        keyspace.notified_events = event_bits(config.notify_keyspace_events)
        # A length near 2**63 would overflow the compiled framer's positions.
        keyspace.max_string_bytes = min(config.proto_max_bulk_len, NO_BULK_LIMIT)
        keyspace.reads_count_as_use = not config.maxmemory_policy.endswith("-lrm")
        keyspace.frequency_rule = None
        if config.maxmemory_policy.endswith("-lfu"):
            keyspace.frequency_rule = FrequencyRule(
                config.lfu_log_factor, config.lfu_decay_time, keyspace.random
            )
        self.max_request_bytes = config.client_query_buffer_limit
        self.output_limits.configure(config)
        self.release = Release(config.answer_as)
        self.caller.release_changed()

    def stores_changed(self) -> None:
        """After `Keyspace.define` or `drop`, which may change what a number or name means."""
        for session in self.sessions.values():
            db = session.db
            self.reselect(session)
            if session.db is not db:
                self._follow_selection(session)
        for service in self.services:
            service.stores_changed()
        self.keyspace.redefined = set()

    def reselect(self, session: Session) -> None:
        if session.store_name is None:
            session.select(session.db_number)
        else:
            session.db = self.keyspace.named.get(session.store_name, session.db)

    def _follow_selection(self, session: Session) -> None:
        """The session's keys now lie in another partition than those it watches or waits for."""
        if session.watch is not None:
            session.watch.broken = True
        if session.waiter is not None and session.waiter.wait.kind in ("keys", "lock"):
            self.keyspace.waiters.run_again(session.waiter, self.clock.monotonic_ms())

    def reset_stats(self) -> None:
        self.stats = ServerStats()
        for session in self.sessions.values():
            session.output.stats = self.stats
        changes = self.keyspace.stats.changes
        self.keyspace.stats = KeyspaceStats()
        self.keyspace.stats.changes = changes
        for db in self.keyspace.partitions():
            db.hits = db.misses = db.expired = db.evicted = 0
        for stats in self.command_stats.values():
            stats.reset()
        for service in self.services:
            service.reset_stats()

    def pass_for_new(self) -> None:
        """Start the statistics, the uptime and the clients' ids again. There must be no clients."""
        self.reset_stats()
        self.started_ms = self.clock.wall_us() // 1000
        self._last_client_id = 0

    # Sessions

    def connect(self, link: Link) -> Session:
        self._last_client_id += 1
        self.stats.connections += 1
        session = Session(self, self._last_client_id, link)
        session.set_authenticated(not self.permissions.needs_login())
        self.sessions[session.id] = session
        return session

    def reset_session(self, session: Session) -> None:
        """RESET."""
        for service in self.services_with("reset_session"):
            service.reset_session(session)
        session.end_transaction()
        if session.subscribed and session.closed:
            self.keyspace.chores.start(self.keyspace.channels.remove_in_steps(session))
        elif session.subscribed:
            self.keyspace.channels.remove_all(session)
        session.select(0)
        session.name = b""
        session.user = b"default"
        session.set_authenticated(not self.permissions.needs_login())
        session.subscribed = session.resp3 = session.replies_off = False
        session.no_touch = session.no_evict = False
        session.replies_to_skip = 0
        session.fieldsets = None

    def disconnect(self, session: Session) -> None:
        """Forget a session. Its link is left to the caller. A second call does nothing."""
        if session.closed:
            return
        session.closed = session.closing = True
        session.output.discard()
        self.sessions.pop(session.id, None)
        self.holding.pop(session.id, None)
        session.stop_waiting()
        # A command that is still running keeps its database and user to the end.
        if not session.executing:
            self.finish_disconnecting(session)

    def finish_disconnecting(self, session: Session) -> None:
        self.keyspace.locks.release_bound_to(session.id)
        self.reset_session(session)
        for service in self.services_with("disconnected"):
            service.disconnected(session)

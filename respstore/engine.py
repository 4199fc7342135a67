"""The whole server without its I/O: bytes in, bytes out, replay and ticks.

It is synchronous and not thread-safe. Every public method but `take` leaves nothing undone: woken
clients have been served, the journal's readers told, and replies sent or held for the disk. The
exceptions are the rest of a long pipeline, which a link may put off (see `Link.wait_for_turn`), and
output for a crowd of clients at once, which ticks send.

An exception that cuts such work short halts the server if the data may be unsound (`failures.py`).
"""

from collections import OrderedDict
from typing import Final, final

from respstore.base.clock import Clock
from respstore.base.errors import ReplyError, to_text
from respstore.base.limits import TIMERS_PER_TICK
from respstore.base.wheel import NEVER
from respstore.commands import FAMILIES
from respstore.config import Config, ConfigError
from respstore.core.dispatch import Dispatcher
from respstore.core.failures import halt_if_unsound
from respstore.core.host import Host, Link
from respstore.core.instance import Instance
from respstore.core.replay import Replayer
from respstore.core.session import NORMAL, Session
from respstore.core.spec.lookup import CommandTable
from respstore.core.spec.table import index_commands
from respstore.core.store_definitions import declare_store
from respstore.modules import MODULES
from respstore.services.objectstore.quota_gate import QuotaGate
from respstore.services.persistence.disk_gate import DiskGate

TICK_MS: Final = 100
# Each send is a call to the system, and this many take about one share of time.
CROWD: Final = 500
# Larger output is never put off, which bounds the memory that putting it off can take.
_MOST_PUT_OFF_BYTES: Final = 16 * 1024

TABLE: Final = CommandTable(index_commands([f for f in FAMILIES if f.group != "testing"]), MODULES)
TABLE_FOR_TESTS: Final = CommandTable(index_commands(FAMILIES), MODULES)


@final
class Engine:
    def __init__(self, config: Config, clock: Clock, host: Host) -> None:
        """May raise ConfigError. Load any stored data next, then call `start`."""
        table = TABLE_FOR_TESTS if config.enable_test_commands else TABLE
        self.instance = Instance(config, clock, host, table)
        self.keyspace = self.instance.keyspace
        self._clock = clock
        self._dispatcher = Dispatcher(self.instance)
        self._next_tick_ms = NEVER
        # The sessions whose output is left to ticks, longest waiting first.
        self._put_off: OrderedDict[Session, None] = OrderedDict()
        self.instance.caller = self._dispatcher
        self.keyspace.running_request = self._running_request
        self.instance.configure()
        self.instance.service(QuotaGate)
        for family in FAMILIES:
            for kind in family.services:
                self.instance.service(kind)

    def start(self) -> None:
        """After loading: empty transient stores and apply the config's. May raise ConfigError."""
        self.begin()
        for db in self.keyspace.named.values():
            if not db.persistent:
                db.clear()
            elif db.store is not None:
                db.store.settle_later()
        for words in self.instance.config.stores:
            try:
                declare_store(self.instance, words)
            except ReplyError as error:
                reason = error.message.removeprefix("ERR ")
                raise ConfigError(f"store '{to_text(words[0])}': {reason}") from None
        self.instance.stores_changed()
        self.keyspace.garbage.wake = self._tick_soon
        self.finish()

    # Clients

    def connect(self, link: Link) -> Session:
        self.begin()
        return self.instance.connect(link)

    def receive(self, session: Session, data: bytes) -> None:
        self.take(session, data)
        self.finish()

    def take(self, session: Session, data: bytes) -> None:
        """Run the requests in the data. Their replies leave at the next `finish`."""
        instance = self.instance
        self.begin()
        instance.stats.reads += 1
        instance.stats.input_bytes += len(data)
        session.received_bytes += len(data)
        held_bytes = session.framer.held_bytes()
        if session.transaction is not None:
            held_bytes += session.transaction.queued_bytes
        # A read that adds to nothing is already in memory, and may well be whole requests.
        if held_bytes and held_bytes + len(data) > instance.max_request_bytes:
            instance.stats.input_limit_disconnections += 1
            instance.host.log(
                "warning",
                f"Client id={session.id} addr={session.address} is over its query buffer limit",
            )
            session.kill()
        elif not session.closing:
            session.active_ms = self.keyspace.now_ms
            try:
                session.framer.feed(data)
            except MemoryError:
                session.drop_for_lack_of_memory()
            self._run(session)

    def resume(self, session: Session) -> None:
        """Run another share of the requests that `Link.wait_for_turn` put off."""
        self.begin()
        session.active_ms = self.keyspace.now_ms
        self._run(session)
        self.finish()

    def _run(self, session: Session) -> None:
        session.has_asked = True
        try:
            self._dispatcher.run(session)
        except Exception as failure:
            halt_if_unsound(self.instance, failure)
            raise

    def disconnect(self, session: Session) -> None:
        self.begin()
        try:
            self.instance.disconnect(session)
        except Exception as failure:
            halt_if_unsound(self.instance, failure)
            raise
        self.finish()

    # Work from outside a command, such as replay or a reply from another server

    def begin(self) -> None:
        """Read the time. Pair it with `finish` around anything that touches the instance."""
        self._dispatcher.read_time()
        # A lease that has run out must not turn anyone away in the moment before its tick.
        if self.keyspace.locks.by_token and not self.keyspace.execution.interrupted:
            try:
                self._end_leases()
            except Exception as failure:
                halt_if_unsound(self.instance, failure)
                raise

    def finish(self) -> None:
        try:
            self._finish()
        except Exception as failure:
            halt_if_unsound(self.instance, failure)
            raise

    def _finish(self) -> None:
        instance = self.instance
        keyspace = self.keyspace
        while True:
            if not keyspace.execution.interrupted:
                self._dispatcher.finish_work()
                keyspace.execution.end_work()
                for service in instance.drains:
                    service.drain()
            if not instance.unflushed:
                break
            if len(instance.unflushed) > CROWD and not keyspace.execution.interrupted:
                self._put_off_crowd()
            # A flush may close a session, which may release a lock and so wake another.
            closed = False
            while instance.unflushed:
                session = instance.unflushed.pop()
                session.listed_for_flush = session.has_asked = False
                session.flush()
                closed = closed or session.closed
            if not closed:
                break
        due_ms = min(keyspace.waiters.timeouts.next_ms, keyspace.locks.leases.next_ms)
        if due_ms < self._next_tick_ms:
            self._next_tick_ms = due_ms
            instance.host.wake_in(max(due_ms - self._clock.monotonic_ms() + 1, 0))

    def _put_off_crowd(self) -> None:
        """Leave to ticks the clients that another's command, or a timer, gave output to."""
        urgent: list[Session] = []
        for session in self.instance.unflushed:
            output = session.output
            may_wait = session.role == NORMAL and not session.has_asked and output.link.has_turns()
            if may_wait and len(output.buffer) <= _MOST_PUT_OFF_BYTES:
                session.listed_for_flush = False
                self._put_off[session] = None
            else:
                urgent.append(session)
        self.instance.unflushed = urgent
        if self._put_off:
            self._tick_soon()

    def send_what_was_put_off(self) -> None:
        """All of it, for a caller who knows that no tick will come soon."""
        if self._put_off:
            self._recall(len(self._put_off))
            self.finish()

    def _recall(self, most_sessions: int) -> None:
        for _ in range(min(len(self._put_off), most_sessions)):
            session = self._put_off.popitem(last=False)[0]
            session.has_asked = True
            session.flush_later()

    def replayer(self, session: Session | None = None) -> Replayer:
        """For a primary's connection or, with no session, for the log."""
        return Replayer(self._dispatcher, session or Session(self.instance, 0, Link()))

    # The disk

    def confirm_durable(self, batch: int) -> None:
        self.keyspace.durability.confirm(batch)
        self._release_held_replies()

    def set_disk_failure(self, failure: str | None) -> None:
        """While there is one, writes are refused, and replies that wait for the disk are errors."""
        self.instance.service(DiskGate).set_failure(failure)
        self._release_held_replies()

    def _release_held_replies(self) -> None:
        self.begin()
        holding = self.instance.holding
        self.instance.holding = {}
        for session in holding.values():
            session.output.release()
            if session.output.held or session.output.lost_pushes or session.closing:
                session.flush_later()
        self.finish()

    # Time

    def tick(self) -> int:
        """Do a bounded share of what is due. Returns the milliseconds until the next call."""
        # The millisecond in which a wait began was partly gone, so it must not count in full.
        busy = self._do_what_is_due(1)
        now_ms = self._clock.monotonic_ms()
        due_ms = min(self.keyspace.waiters.timeouts.next_ms, self.keyspace.locks.leases.next_ms)
        delay_ms = 0 if busy else max(min(due_ms + 1 - now_ms, TICK_MS), 0)
        self._next_tick_ms = min(now_ms + delay_ms, due_ms)
        return delay_ms

    def catch_up(self) -> None:
        """Do all that is due, however much. Call it after moving the clock."""
        self.keyspace.rounds.begin(self.keyspace.partitions())
        while self._do_what_is_due(0):
            pass

    def _do_what_is_due(self, slack_ms: int) -> bool:
        try:
            return self._run_timers(slack_ms)
        except Exception as failure:
            halt_if_unsound(self.instance, failure)
            raise

    def _run_timers(self, slack_ms: int) -> bool:
        keyspace = self.keyspace
        self._dispatcher.read_time()
        self._end_leases()
        busy = keyspace.tick()
        self._dispatcher.finish_work()
        now_ms = self._clock.monotonic_ms() - slack_ms
        for client_id in keyspace.waiters.timeouts.pop_due(now_ms, TIMERS_PER_TICK):
            session = self.instance.sessions.get(client_id)
            if session is not None:
                self._dispatcher.time_out(session)
        for service in self.instance.services_with("tick"):
            busy = service.tick() or busy
        self._recall(CROWD)
        self.finish()
        due_ms = min(keyspace.waiters.timeouts.next_ms, keyspace.locks.leases.next_ms)
        return busy or due_ms <= now_ms or len(self._put_off) > 0

    def _tick_soon(self) -> None:
        self.instance.host.wake_in(0)

    def _running_request(self) -> list[bytes]:
        session = self.instance.current
        return [] if session is None else session.request

    def _end_leases(self) -> None:
        locks = self.keyspace.locks
        now_ms = self._clock.monotonic_ms()
        locks.checked_ms = now_ms
        if locks.leases.next_ms <= now_ms:
            for token in locks.leases.pop_due(now_ms, TIMERS_PER_TICK):
                locks.release(locks.by_token[token])
            self._dispatcher.finish_work()

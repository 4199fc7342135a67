"""Runs requests: admission, the call, waiting, and the reply.

After each top-level command its effects are a finished unit of the journal, store policy has acted,
and every waiter that it woke has been served, all before any other request runs.
"""

from collections import deque
from typing import Final, final

from mypy_extensions import i64

from respstore.base.errors import ReplyError
from respstore.base.limits import SHARE_SECONDS
from respstore.core.binding import Binding, Bindings
from respstore.core.failures import answer_failure, halt
from respstore.core.hooks import Caller, GateVerdict
from respstore.core.instance import Gate, Instance
from respstore.core.output import LARGE_OUTPUT_BYTES
from respstore.core.prefetch import prefetch
from respstore.core.requests import is_exec, misplaced_in_transaction
from respstore.core.session import NO_WORDS, Session, Transaction
from respstore.core.spec.command import Command
from respstore.core.spec.flags import (
    NO_AUTH,
    NO_MULTI,
    NOT_QUEUED,
    READ,
    RUNS_QUEUE,
    WHILE_SUBSCRIBED,
    WRITE,
)
from respstore.keyspace.named import store_error
from respstore.keyspace.waiters import EXHAUSTED, RUN, RUN_AGAIN, Result, Wait, Waiter
from respstore.resp.framer import ProtocolError
from respstore.resp.replies import Push, Replies, Reply, Status

_QUEUED: Final = Status("QUEUED")
# How stale the time may grow within one long pipeline.
_TIME_STEP_SECONDS: Final = 0.0005
# Redis runs a short pipeline with nothing in between, and programs come to rely on that. So this
# many requests may overrun a share by this long, which covers a pause that the system causes.
_SHORT_PIPELINE_REQUESTS: Final = 8
_SHORT_PIPELINE_GRACE_SECONDS: Final = 0.015
# A refused EXEC is answered with EXECABORT, unless the error begins with one of these.
_NOT_WRAPPED: Final = ("OS:", "CROSSSLOT", "MOVED ", "ASK ", "TRYAGAIN ", "CLUSTERDOWN ")
_HTTP_WORDS: Final = (b"post", b"host:")


@final
class Dispatcher(Caller):
    def __init__(self, instance: Instance) -> None:
        self._instance = instance
        self._keyspace = instance.keyspace
        self._execution = instance.keyspace.execution
        self._clock = instance.clock
        self._bindings = Bindings(instance, for_clients=True)
        # The end of one command is the start of the next, which saves a reading of the clock.
        self._stopwatch = 0.0
        self._time_read_at = 0.0
        # A share of time covers the requests of one read and those of every client that they wake.
        self._share_ends_at = 0.0
        self._requests_in_share: i64 = 0
        # Sessions whose wait has ended and that may have more requests buffered.
        self._resumable: deque[Session] = deque()

    def read_time(self) -> None:
        self._stopwatch = self._clock.stopwatch()
        self._set_time()
        self._share_ends_at = self._stopwatch + SHARE_SECONDS
        self._requests_in_share = 0

    def run(self, session: Session) -> None:
        """Run the session's buffered requests until they end, one must wait, or time is up."""
        framer = session.framer
        framer.max_bulk_bytes = self._keyspace.max_string_bytes
        session.flush_later()
        self._execution.needed_batch = 0
        while session.waiter is None and not session.closing and not session.executing:
            if self._stopwatch > self._share_ends_at and self._gives_way(session):
                return
            self._requests_in_share += 1
            try:
                args = framer.next_request()
            except ProtocolError as error:
                refusal = ReplyError(f"ERR Protocol error: {error}")
                self._instance.stats.count_error(refusal)
                self._answer(session, refusal)
                session.closing = True
                return
            except MemoryError:
                session.drop_for_lack_of_memory()
                return
            if args is None:
                return
            if framer.began_run() and (len(args) > 4 or framer.unread_bytes()):
                prefetch(session, self._bindings, args)
            self._execute(session, args)
            if self._keyspace.waiters.signalled:
                self._serve_waiters()
            if len(session.output.buffer) > LARGE_OUTPUT_BYTES:
                session.flush()

    def _gives_way(self, session: Session) -> bool:
        # Inside a long script the event loop stands still, so a later turn would never come.
        if self._execution.interrupted or not session.framer.held_bytes():
            return False
        is_short = self._requests_in_share < _SHORT_PIPELINE_REQUESTS
        if is_short and self._stopwatch < self._share_ends_at + _SHORT_PIPELINE_GRACE_SECONDS:
            return False
        return session.output.link.wait_for_turn()

    def finish_work(self) -> None:
        """Serve whoever was woken, and then what they had sent meanwhile."""
        while not self._execution.interrupted:
            if self._keyspace.unsettled is not None:
                self._keyspace.settle()
                self._keyspace.journal.end_unit()
            if self._keyspace.waiters.signalled:
                self._serve_waiters()
            if not self._resumable:
                return
            self.run(self._resumable.popleft())

    def time_out(self, session: Session) -> None:
        waiter = session.waiter
        if waiter is not None:
            reply = waiter.wait.timeout_reply()
            if reply is RUN_AGAIN or waiter.will_retry:
                self._execute(session, waiter.args)
            else:
                self.unblock(session, reply)

    def replay(self, session: Session, args: list[bytes], bindings: Bindings) -> Reply:
        """Apply one effect, past every gate."""
        binding = bindings.find(args)
        if binding is None or not binding.accepts(len(args)):
            return bindings.complaint(binding, args)
        session.last_command = binding.command
        reply = self._call(session, binding, args)
        if isinstance(reply, Wait):
            return reply.timeout_reply()
        if self._instance.taps or session.id:
            self._count(session, binding, args, reply, 0.0)
        return reply

    # What handlers may ask

    def find(self, args: list[bytes]) -> Command | None:
        binding = self._bindings.find(args)
        return None if binding is None else binding.command

    def call_nested(self, session: Session, args: list[bytes]) -> Reply:
        binding = self._bindings.find(args)
        if binding is None or not binding.accepts(len(args)):
            return self._reject(binding, self._bindings.complaint(binding, args))
        if self._instance.gates and not self._execution.replaying:
            for gate in self._instance.gates:
                if gate.asked_when_nested:
                    refusal = self._ask(gate, session, binding, args)
                    if refusal is not None:
                        return self._reject(binding, _without_waiting(refusal))
        if binding.is_store_command:
            session.output.for_store_command = True
        started = self._clock.stopwatch()
        reply = _without_waiting(self._call(session, binding, args))
        self._count(session, binding, args, reply, self._clock.stopwatch() - started)
        return reply

    def unblock(self, session: Session, reply: Reply) -> None:
        waiter = session.waiter
        assert waiter is not None
        binding = self._bindings.find(waiter.args)
        # There is none if `answer-as` took the command away during the wait.
        if binding is not None:
            if is_exec(session, binding.command):
                session.end_transaction()
            self._count(session, binding, waiter.args, reply, 0.0)
        self._answer(session, reply)

    def release_changed(self) -> None:
        self._bindings.forget_spellings()

    def serve_while_busy(self) -> None:
        instance = self._instance
        current = instance.current
        stopwatch = self._stopwatch
        self._execution.suspend()
        try:
            instance.host.serve_while_busy()
        finally:
            self._execution.resume()
            instance.current = current
            if current is not None:
                current.flush_later()
            self._stopwatch = stopwatch

    # One top-level request

    def _execute(self, session: Session, args: list[bytes]) -> None:
        instance = self._instance
        binding = self._bindings.find(args)
        if binding is None or not binding.accepts(len(args)):
            self._refuse_unknown(session, binding, args)
            return
        session.last_command = binding.command
        session.output.for_store_command = binding.is_store_command
        transaction = session.transaction
        if instance.gates or transaction or session.subscribed or not session.authenticated:
            is_queued = transaction is not None and not binding.flags & NOT_QUEUED
            refusal = self._admit(session, binding, args, is_queued)
            if isinstance(refusal, Wait):
                self._park(session, binding, refusal, args)
                return
            if refusal is not None:
                self._refuse(session, binding, refusal)
                return
            if transaction is not None and is_queued:
                self._enqueue(session, transaction, binding, args)
                return
        instance.current = session
        session.executing = True
        self._execution.begin(not session.no_touch)
        reply = self._call(session, binding, args)
        started = self._stopwatch
        self._stopwatch = self._clock.stopwatch()
        if not isinstance(reply, Wait):
            self._count(session, binding, args, reply, self._stopwatch - started)
        session.executing = False
        instance.current = None
        if not self._execution.interrupted:
            self._keyspace.journal.end_unit()
        if session.closed:
            instance.finish_disconnecting(session)
        elif isinstance(reply, Wait):
            self._park(session, binding, reply, args)
        else:
            self._answer(session, reply)
        if self._stopwatch - self._time_read_at > _TIME_STEP_SECONDS:
            self._set_time()

    def _admit(
        self, session: Session, binding: Binding, args: list[bytes], is_queued: bool
    ) -> GateVerdict:
        if not session.authenticated and not binding.flags & NO_AUTH:
            return ReplyError("NOAUTH Authentication required.")
        if session.transaction is not None and binding.flags & NO_MULTI:
            return misplaced_in_transaction(session, binding.command.name)
        if session.subscribed and not session.resp3 and not binding.flags & WHILE_SUBSCRIBED:
            return ReplyError(
                f"ERR Can't execute '{binding.command.name}': only (P|S)SUBSCRIBE / "
                "(P|S)UNSUBSCRIBE / PING / QUIT / RESET are allowed in this context"
            )
        for gate in self._instance.gates:
            if gate.asked_when_queued or not is_queued:
                refusal = self._ask(gate, session, binding, args)
                if refusal is not None:
                    return refusal
        return None

    def _ask(
        self, gate: Gate, session: Session, binding: Binding, args: list[bytes]
    ) -> GateVerdict:
        try:
            return gate.service.admit(session, binding.command, args)
        except ReplyError as error:
            return error
        except Exception as failure:
            return answer_failure(session, binding.command, args, failure)

    def _call(self, session: Session, binding: Binding, args: list[bytes]) -> Result:
        keyspace = self._keyspace
        if self._instance.taps and (session.waiter is None or session.waiter.wait.kind != "keys"):
            for tap in self._instance.taps:
                tap.starting(session, binding.command, args)
        db = session.db
        session.request = args
        reply: Result
        try:
            if db.retired and binding.flags & (READ | WRITE) and not binding.is_store_command:
                raise store_error("STORE_NOT_AVAILABLE", db.name, "was dropped")
            reply = binding.invoke(session, args)
        except ReplyError as error:
            # Its traceback would keep the handler's frames, and their values, alive.
            reply = error.with_traceback(None)
        except Exception as failure:
            reply = answer_failure(session, binding.command, args, failure)
        session.request = NO_WORDS
        try:
            if self._execution.end() and keyspace.journal.active:
                db.record(self._bindings.with_real_name(binding, args))
            if keyspace.unsettled is not None and not self._execution.interrupted:
                keyspace.settle()
        except Exception as failure:
            # The log would lack a write that was made, and a script could catch the exception and
            # carry on. So the server stops here.
            halt(self._instance, "journalling a write", failure)
        if keyspace.folding.is_due:
            keyspace.folding.fold_older()
        return reply

    def _count(
        self, session: Session, binding: Binding, args: list[bytes], reply: Reply, seconds: float
    ) -> None:
        instance = self._instance
        stats = binding.stats
        stats.calls += 1
        stats.seconds += seconds
        session.command_count += 1
        if isinstance(reply, ReplyError):
            stats.failed_calls += 1
            instance.stats.count_error(reply)
        if seconds >= 2e-6 or instance.slow_threshold_us <= 2:
            duration_us = max(int(seconds * 1e6), 0)
            if duration_us >= 2:
                stats.slower_calls[duration_us.bit_length()] += 1
            if duration_us >= instance.slow_threshold_us:
                for service in instance.services_with("slow_command"):
                    service.slow_command(session, binding.command, args, duration_us)
        for tap in instance.taps:
            tap.finished(session, binding.command, args, reply)

    def _answer(self, session: Session, reply: Reply) -> None:
        output = session.output
        output.needed_batch = max(output.needed_batch, self._execution.needed_batch)
        if session.waiter is not None:
            session.stop_waiting()
            session.active_ms = self._keyspace.now_ms
            session.flush_later()
            self._resumable.append(session)
        if session.replies_off or session.replies_to_skip:
            session.replies_to_skip = max(session.replies_to_skip - 1, 0)
            if isinstance(reply, (Push, Replies)):
                session.write(reply)
        else:
            session.write(reply)
            if output.for_store_command:
                output.store_replies.append(output.replies)
            output.replies += 1
        if session.deferred_pushes:
            self._send_deferred_pushes(session)

    def _send_deferred_pushes(self, session: Session) -> None:
        pushes = session.deferred_pushes
        session.deferred_pushes = []
        for push in pushes:
            session.push(push)

    def _enqueue(
        self, session: Session, transaction: Transaction, binding: Binding, args: list[bytes]
    ) -> None:
        if not transaction.doomed:
            transaction.queue.append((binding.command, args))
            for arg in args:
                transaction.queued_bytes += len(arg) + 8
        self._answer(session, _QUEUED)
        self._stopwatch = self._clock.stopwatch()

    def _refuse_unknown(self, session: Session, binding: Binding | None, args: list[bytes]) -> None:
        if args[0].lower() in _HTTP_WORDS:
            self._instance.host.log(
                "warning", f"Dropped what looks like an HTTP request from {session.address}"
            )
            session.kill()
            return
        session.last_command = None if binding is None else binding.command
        self._refuse(session, binding, self._bindings.complaint(binding, args))

    def _refuse(self, session: Session, binding: Binding | None, refusal: Reply) -> None:
        if session.closed:
            return
        if binding is not None and binding.flags & RUNS_QUEUE:
            session.end_transaction()
            if isinstance(refusal, ReplyError) and not refusal.message.startswith(_NOT_WRAPPED):
                reason = refusal.message.removeprefix("ERR ")
                refusal = ReplyError(f"EXECABORT Transaction discarded because of: {reason}")
        elif session.transaction is not None:
            session.transaction.doomed = True
        for tap in self._instance.taps:
            tap.refused(session)
        self._answer(session, self._reject(binding, refusal))
        self._stopwatch = self._clock.stopwatch()

    def _reject(self, binding: Binding | None, refusal: Reply) -> Reply:
        if binding is not None:
            binding.stats.rejected_calls += 1
        if isinstance(refusal, ReplyError):
            self._instance.stats.count_error(refusal)
        return refusal

    def _set_time(self) -> None:
        if not self._execution.interrupted:
            self._time_read_at = self._stopwatch
            self._instance.now_us = self._clock.wall_us_at(self._stopwatch)
            self._keyspace.set_time(self._instance.now_us // 1000)

    # Waiting

    def _park(self, session: Session, binding: Binding, wait: Wait, args: list[bytes]) -> None:
        waiters = self._keyspace.waiters
        now_ms = self._clock.monotonic_ms()
        # A timeout tells the client that the key was empty. An unsynced write may have emptied it,
        # so that reply too must wait for the disk.
        output = session.output
        output.needed_batch = max(output.needed_batch, self._execution.needed_batch)
        if session.waiter is not None:
            waiters.renew(session.waiter, wait, now_ms)
        elif waiters.count >= self._instance.config.max_waiters:
            self._refuse(session, binding, ReplyError("ERR max number of waiting clients reached"))
        else:
            session.waiter = waiters.add(session.id, wait, args, now_ms)
            if wait.timeout_ms == 0:
                self.time_out(session)
        self._send_deferred_pushes(session)

    def _serve_waiters(self) -> None:
        waiters = self._keyspace.waiters
        while waiters.signalled and not self._execution.interrupted:
            topics = waiters.signalled
            waiters.signalled = {}
            for topic in topics:
                self._serve_topic(topic)

    def _serve_topic(self, topic: object) -> None:
        waiters = self._keyspace.waiters
        # Usually the head of the queue takes what there is, and the rest need not be visited.
        served = False
        while True:
            waiter = waiters.first(topic)
            if waiter is None or (served and waiter.wait.verdict(topic) == EXHAUSTED):
                return
            self._wake(waiter, topic)
            if waiters.first(topic) is waiter:
                break
            served = True
        for waiter in list(waiters.queues[topic])[1:]:
            self._wake(waiter, topic)

    def _wake(self, waiter: Waiter, topic: object) -> None:
        session = self._instance.sessions.get(waiter.client_id)
        if session is not None and session.waiter is waiter and waiter.wait.verdict(topic) == RUN:
            self._execute(session, waiter.args)


def _without_waiting(reply: Result) -> Reply:
    return reply.timeout_reply() if isinstance(reply, Wait) else reply

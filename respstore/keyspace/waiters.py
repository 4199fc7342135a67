"""Clients that wait: for data, a lock, a fill, replicas or the end of a pause.

A handler or a gate asks to wait by returning a `Wait` that names topics. Whoever changes what a
topic stands for signals it. After the current command, the dispatcher runs the topic's waiters
again, first come, first served. One that asks to wait again keeps its deadline, and its
place by order of arrival, even in another topic's queue.
"""

from collections import OrderedDict
from typing import Final, TypeAlias, final

from mypy_extensions import mypyc_attr

from respstore.base.wheel import NEVER, Wheel
from respstore.resp.replies import Constant, Reply
from respstore.values.base import total_length
from respstore.values.footprint import SLOT, STRING

# What a signal means to one waiter.
RUN: Final = 0
SKIP: Final = 1
# Nothing is left, for this waiter or for those behind it.
EXHAUSTED: Final = 2

FOREVER: Final = -1

# The memory of a waiter with its wait and its timer, and that of a queue which it has to itself.
_WAITER_BYTES: Final = 700
_TOPIC_BYTES: Final = 500

# A timeout reply that runs the command again instead of answering it.
RUN_AGAIN: Final = Constant(b"", b"")


@mypyc_attr(allow_interpreted_subclasses=True)
class Wait:
    """`kind` names the reason: "keys", "lock", "pause" and so on. Each reason has its own deadline.

    Where waiting is impossible, in a transaction or a script, the wait times out at once.
    """

    def __init__(self, kind: str, topics: list[object], timeout_ms: int, reply: Reply) -> None:
        self.kind = kind
        self.topics = topics
        self.timeout_ms = timeout_ms
        self.reply = reply
        # What to run on waking, if not the original request (XREAD resolves its `$`).
        self.args: list[bytes] | None = None
        # How soon to run it again without any signal, for what time alone can make ready.
        self.retry_after_ms = NEVER

    def verdict(self, topic: object) -> int:
        return RUN

    def timeout_reply(self) -> Reply:
        return self.reply

    def ended(self) -> None:
        """The waiter has left, or now waits for something else."""


def next_turn(reply: Reply) -> Wait:
    """For a handler that has done a slice of long work: run it again after others' turns.

    `reply` is for a client that is unblocked meanwhile.
    """
    wait = Wait("keys", [], FOREVER, reply)
    wait.retry_after_ms = 0
    return wait


# What a handler returns.
Result: TypeAlias = Reply | Wait


@final
class Waiter:
    def __init__(self, client_id: int, arrival: int, wait: Wait, args: list[bytes]) -> None:
        self.client_id = client_id
        self.arrival = arrival
        self.wait = wait
        self.args = args
        self.deadlines_ms: dict[str, int] = {}
        # Whether its timer is set for the wait's retry, which comes before its deadline.
        self.will_retry = False
        self.memory_bytes = 0


@final
class Waiters:
    def __init__(self) -> None:
        self.queues: dict[object, OrderedDict[Waiter, None]] = {}
        self.signalled: dict[object, None] = {}
        # By client id.
        self.timeouts: Wheel[int] = Wheel()
        self.count = 0
        self.memory_bytes = 0
        self._arrivals = 0
        # Topics whose queue was joined by someone who had already waited elsewhere.
        self._out_of_order: set[object] = set()

    def signal(self, topic: object) -> None:
        if topic in self.queues:
            self.signalled[topic] = None

    def first(self, topic: object) -> Waiter | None:
        queue = self.queues.get(topic)
        if queue is None:
            return None
        if self._out_of_order and topic in self._out_of_order:
            self._out_of_order.remove(topic)
            for waiter in sorted(queue, key=_arrival_of):
                queue.move_to_end(waiter)
        return next(iter(queue))

    def add(self, client_id: int, wait: Wait, args: list[bytes], now_ms: int) -> Waiter:
        self._arrivals += 1
        self.count += 1
        waiter = Waiter(client_id, self._arrivals, wait, args)
        self._enter(waiter, now_ms)
        return waiter

    def renew(self, waiter: Waiter, wait: Wait, now_ms: int) -> None:
        if wait.topics != waiter.wait.topics:
            present = set(waiter.wait.topics)
            wanted = set(wait.topics)
            for topic in present - wanted:
                self._leave(waiter, topic)
            waiter.wait.ended()
            self._out_of_order.update(wanted - present)
        if wait.kind == "keys":
            # It has had its turn at the lock, so a later lock is a new wait.
            waiter.deadlines_ms.pop("lock", None)
        waiter.wait = wait
        self._enter(waiter, now_ms)

    def run_again(self, waiter: Waiter, now_ms: int) -> None:
        """Wake a waiter whose topics no longer stand for what it wants."""
        wait = waiter.wait
        self.renew(waiter, Wait(wait.kind, [self], wait.timeout_ms, wait.timeout_reply()), now_ms)
        self.signal(self)

    def remove(self, waiter: Waiter) -> None:
        self.count -= 1
        self.memory_bytes -= waiter.memory_bytes
        self.timeouts.cancel(waiter.client_id)
        for topic in waiter.wait.topics:
            self._leave(waiter, topic)
        waiter.wait.ended()

    def _enter(self, waiter: Waiter, now_ms: int) -> None:
        wait = waiter.wait
        if wait.args is not None:
            waiter.args = wait.args
        request_bytes = total_length(waiter.args) + (STRING + SLOT) * len(waiter.args)
        memory_bytes = _WAITER_BYTES + _TOPIC_BYTES * len(wait.topics) + request_bytes
        self.memory_bytes += memory_bytes - waiter.memory_bytes
        waiter.memory_bytes = memory_bytes
        for topic in wait.topics:
            queue = self.queues.get(topic)
            if queue is None:
                queue = OrderedDict()
                self.queues[topic] = queue
            queue[waiter] = None
        deadline_ms = NEVER if wait.timeout_ms == FOREVER else now_ms + wait.timeout_ms
        # `next_turn` neither starts a deadline nor is cut short by one.
        if wait.retry_after_ms:
            deadline_ms = waiter.deadlines_ms.setdefault(wait.kind, deadline_ms)
        waiter.will_retry = now_ms + wait.retry_after_ms < deadline_ms
        if waiter.will_retry:
            deadline_ms = now_ms + wait.retry_after_ms
        if deadline_ms >= NEVER:
            self.timeouts.cancel(waiter.client_id)
        else:
            self.timeouts.set(waiter.client_id, deadline_ms, now_ms)

    def _leave(self, waiter: Waiter, topic: object) -> None:
        queue = self.queues.get(topic)
        if queue is not None:
            queue.pop(waiter, None)
            if not queue:
                del self.queues[topic]
                if self._out_of_order:
                    self._out_of_order.discard(topic)


def _arrival_of(waiter: Waiter) -> int:
    return waiter.arrival

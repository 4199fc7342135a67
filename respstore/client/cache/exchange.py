"""Asks the server about a call, with one request for all the callers in a process who ask at once.

A caller never takes a reply that the server may have given before the caller arrived, since an
invalidation could have come between the two.
"""

from collections.abc import Hashable
from typing import NamedTuple

from respstore.client.cache.keys import Call
from respstore.client.courier import FAILURES, Courier, Effect
from respstore.client.driver import RequestWords, Signal
from respstore.client.lease import Lease, claim_options


class CacheReply(NamedTuple):
    is_hit: bool
    value: bytes | None
    """The fresh answer of a hit. Otherwise a stale one, if there is one."""
    fresh_ms: int
    """How long a hit stays fresh, or -1 for ever."""
    fill: int
    """Stands for the run that is under way, or is 0."""
    lease: Lease | None = None
    """The right to run the function and store its answer, which only one caller gets."""


class _Request:
    __slots__ = ("done", "outcome")

    def __init__(self) -> None:
        self.done: Signal | None = None  # made by the first caller who needs it
        self.outcome: CacheReply | Exception | None = None  # None if its sender was cancelled


async def ask(
    courier: Courier,
    call: Call,
    options: RequestWords,
    lease_ms: int,
    wait_ms: int,
    group: Hashable,
) -> CacheReply | None:
    """The reply, or None if `wait_ms` passed without one. Only callers of one `group` share."""
    local = courier.driver.local()
    subject = (call, options, bool(wait_ms), group)
    # A request that waits is answered after the end of a run which this caller has seen going on.
    is_recent = bool(wait_ms)
    while True:
        with local.mutex:
            request = local.requests.get(subject)
            if request is None:
                request = local.requests[subject] = _Request()
                break
            done = request.done = request.done or courier.driver.new_signal()
        if not await done.wait(wait_ms / 1000 or None):
            return None
        outcome: CacheReply | Exception | None = request.outcome
        if isinstance(outcome, Exception):
            raise outcome.with_traceback(None)
        if outcome is not None and is_recent:
            return outcome
        is_recent = True  # The next request is sent after this one has ended.
    try:
        reply = await _send(courier, call, (*options, *claim_options(lease_ms, wait_ms)), lease_ms)
        request.outcome = reply if reply.lease is None else reply._replace(lease=None)
        return reply
    except FAILURES as error:
        request.outcome = error
        raise
    finally:
        with local.mutex:
            del local.requests[subject]
        if request.done is not None:
            request.done.set()


async def peek(courier: Courier, call: Call) -> CacheReply:
    """What there is for a call, without waiting for a run or starting one."""
    return await _send(courier, call, (b"PEEK",), 0)


async def _send(courier: Courier, call: Call, options: RequestWords, lease_ms: int) -> CacheReply:
    arguments = (call.key, b"VERSION", call.version, *options)
    (outcome, token, value, fresh_ms, fill), connection = await courier.call_and_hold(
        Effect.READ, b"OS.CACHEGET", arguments, patient=False
    )
    if isinstance(token, bytes):
        lease = Lease(courier, call.key, lease_ms)
        lease.begin(token, connection)
        return CacheReply(outcome == b"hit", value, fresh_ms, fill, lease)
    await courier.give_back(connection)
    return CacheReply(outcome == b"hit", value, fresh_ms, fill)

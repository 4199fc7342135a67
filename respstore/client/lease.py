"""A BOUND lock or cache fill that this process holds: keeping it alive, and ending it.

- The connection that took it stays out of the idle list until it ends, and carries its renewals,
  so that no idle timeout closes it. Closing that connection always ends the lease on the server.
- Leases of one length share a timer, which fires every third of that length. So taking a lease
  starts no thread, and two renewals can be late before it is lost.
"""

import os
import time
from functools import partial
from typing import Any, Final

from redis import ResponseError

from respstore.client.courier import FAILURES, Courier, Effect, logger
from respstore.client.driver import Driver, Local, RedisConnection, RequestWords
from respstore.client.errors import LockLost, ObjectStoreError
from respstore.client.settings import Duration, to_ms

DEFAULT_LEASE_S: Final = 30.0
_RENEWALS_PER_LEASE: Final = 3
_SERVER_LEASE_MS: Final = 30_000
_SERVER_WAIT_MS: Final = 4000


def claim_options(lease_ms: int, wait_ms: int) -> RequestWords:
    """Leaves out the server's defaults: a cache hit pays for every word it sends."""
    lease = () if lease_ms == _SERVER_LEASE_MS else (b"LEASE", lease_ms)
    wait = () if wait_ms == _SERVER_WAIT_MS else (b"WAIT", wait_ms)
    return (*lease, *wait, b"BOUND")


class Patience:
    """Cuts a long wait into ones that the socket timeout allows. None waits for ever."""

    def __init__(self, wait: Duration | None) -> None:
        self._unspent_ms = 0 if wait is None else to_ms(wait)
        self._deadline_s = None if wait is None else time.monotonic() + self._unspent_ms / 1000

    def next_wait_ms(self, longest_ms: int) -> int:
        if self._deadline_s is None:
            return longest_ms
        left_ms = round((self._deadline_s - time.monotonic()) * 1000)
        return max(0, min(longest_ms, left_ms, self._unspent_ms))

    def spend(self, wait_ms: int) -> None:
        """The server has waited that long, which counts even if a test has frozen our clock."""
        self._unspent_ms -= wait_ms

    def is_over(self) -> bool:
        return self.next_wait_ms(1) == 0


class Lease:
    """It may be made ahead of its grant, since others may be waiting from then until its end."""

    token: bytes

    def __init__(self, courier: Courier, key: bytes | None, lease_ms: int) -> None:
        self.ended = False
        self._courier = courier
        self._key = key
        self._lease_ms = lease_ms
        self._pid = os.getpid()
        self._lost = False
        self._turn = courier.driver.new_mutex()  # to use the connection
        self._local = courier.driver.local()

    def begin(self, token: bytes, connection: RedisConnection) -> None:
        """The server has granted it, over this connection."""
        self.token = token
        self._connection = connection
        # Each shard of a cluster has tokens of its own, so there a token needs its slot named.
        self._slot = self._courier.slot_word(self._key)
        local, lease_ms = self._local, self._lease_ms
        with local.mutex:
            if lease_ms not in local.renewals:
                _schedule(self._courier.driver, local, lease_ms, set())
            self._peers = local.renewals[lease_ms][1]
            self._peers.add(self)

    async def release(self, effect: Effect = Effect.READ) -> bool:
        """End it, and say whether it was held to the last."""
        try:
            await self.end_with(effect, (b"OS.UNLOCK", self.token, *self._slot))
        except FAILURES:
            return False
        return True

    async def end_with(self, effect: Effect, command: RequestWords) -> Any:
        """Send the command that ends it. If that fails, it is ended by disconnecting."""
        if self.ended or self._pid != os.getpid():
            return None  # a forked child leaves its parent's lease alone
        self.ended = True
        try:
            async with self._turn:
                if self._lost:
                    raise LockLost(f"{self._courier}: the lease could not be renewed")
                reply, self._connection = await self._courier.exchange(
                    self._connection, effect, command
                )
        except BaseException:
            await self._courier.driver.disconnect(self._connection)
            raise
        finally:
            with self._local.mutex:
                self._peers.discard(self)
        await self._courier.give_back(self._connection)
        return reply

    async def renew(self) -> None:
        async with self._turn:
            if self.ended or self._lost:
                return
            try:
                await self._extend()
            except LockLost:
                self._lost = True  # its holder learns that from its next call
            except FAILURES as error:
                logger.warning("%s: could not renew a lease: %s", self._courier, error)

    async def _extend(self) -> None:
        command: RequestWords = (b"OS.EXTEND", self.token, self._lease_ms, *self._slot)
        try:
            _, self._connection = await self._courier.exchange(
                self._connection, Effect.READ, command
            )
        except (ObjectStoreError, ResponseError):
            raise  # A refusal, such as BUSY, leaves the connection and so the lease in force.
        except BaseException:
            self._lost = True
            await self._courier.driver.disconnect(self._connection)
            raise


def _schedule(driver: Driver, local: Local, lease_ms: int, leases: set[Lease]) -> None:
    job = partial(_renew_all, driver, local, lease_ms, leases)
    local.renewals[lease_ms] = (driver.later(lease_ms / _RENEWALS_PER_LEASE / 1000, job), leases)


async def _renew_all(driver: Driver, local: Local, lease_ms: int, leases: set[Lease]) -> None:
    with local.mutex:
        if lease_ms not in local.renewals or local.renewals[lease_ms][1] is not leases:
            return  # called off as it fired
        due = list(leases)
        if due:
            _schedule(driver, local, lease_ms, leases)
        else:
            del local.renewals[lease_ms]
    for lease in due:
        await lease.renew()

"""The `lock` and `once` blocks."""

from collections.abc import Hashable
from typing import Any, Final, NoReturn

from respstore.base.errors import to_text
from respstore.client.codec import Codec
from respstore.client.courier import FAILURES, Courier, Effect
from respstore.client.errors import Locked, LockLost
from respstore.client.lease import Lease, Patience, claim_options
from respstore.client.operations import AsyncOperations, ttl_option
from respstore.client.settings import Duration, positive_ms

# The keys that each thread or task has locked in each server's stores. None is the whole store.
_locked_by: Final[dict[Hashable, list[bytes | None]]] = {}


class AsyncHeldLock(AsyncOperations):
    """The calls on entries, under a lock. Each raises LockLost once the lock has ended."""

    def __init__(self, courier: Courier, codec: Codec, lease: Lease) -> None:
        super().__init__(courier, codec)
        self._lease = lease
        self._loss_reported = False

    @property
    def token(self) -> str:
        """The fencing token: a decimal number, higher for each later holder."""
        return self._lease.token.decode()

    async def _call(self, effect: Effect, verb: bytes, *arguments: bytes | int) -> Any:
        # A second try could only say that the lock is gone, hiding that the first took effect.
        effect = effect if effect is Effect.READ else Effect.WRITE_ONCE
        try:
            return await self._courier.call(effect, verb, *arguments, b"TOKEN", self._lease.token)
        except LockLost:
            self._loss_reported = True
            raise


class LockBlock:
    """Holds the lock on a key, or with no key on the whole store, for one `with` block."""

    def __init__(
        self,
        courier: Courier,
        codec: Codec,
        key: bytes | None,
        lease: Duration,
        wait: Duration | None,
    ) -> None:
        self.courier = courier
        self._codec = codec
        self._given_key = self._key = key
        self._lease_ms = positive_ms("lease", lease)
        self._wait = wait
        self._holdings: dict[Hashable, tuple[AsyncHeldLock, Hashable]] = {}

    async def __aenter__(self) -> AsyncHeldLock:
        if self._given_key is not None:
            self._key = await self._key_to_lock(self._given_key)
        courier, key = self.courier, self._key
        caller = courier.driver.caller()
        mine = _locked_by.get(self._owner(caller), ())
        waits_for_itself = bool(mine) and (key is None or None in mine or key in mine)
        patience = Patience(0 if waits_for_itself else self._wait)
        lease = Lease(courier, key, self._lease_ms)
        held = AsyncHeldLock(courier, self._codec, lease)
        verb, keys = (b"OS.LOCKSTORE", ()) if key is None else (b"OS.LOCK", (key,))
        while True:
            wait_ms = patience.next_wait_ms(courier.longest_wait_ms)
            arguments = (*keys, *claim_options(self._lease_ms, wait_ms))
            try:
                lease.begin(*await courier.call_and_hold(Effect.LOCK, verb, arguments))
                break
            except Locked:
                patience.spend(wait_ms)
                if patience.is_over():
                    raise
        # Kept for the release, as a private store's name can change in between.
        owner = self._owner(caller)
        _locked_by.setdefault(owner, []).append(key)
        self._holdings[caller] = (held, owner)
        return held

    async def __aexit__(self, error_type: type[BaseException] | None, *rest: object) -> None:
        held, held_to_the_end = await self.release(Effect.READ if error_type else Effect.LOCK)
        if not held_to_the_end and error_type is None and not held._loss_reported:
            doubt = (
                ", or too few replicas confirmed that it lasted" if self.courier.replicas else ""
            )
            raise LockLost(f"{self.courier}: lock {held.token} ended before its block did{doubt}")

    async def release(self, effect: Effect = Effect.READ) -> tuple[AsyncHeldLock, bool]:
        """End the lock, and say whether it lasted. With Effect.LOCK, replicas confirm that."""
        caller = self.courier.driver.caller()
        if caller not in self._holdings:  # left by another task than entered, as fixtures do
            caller = next(iter(self._holdings))
        held, owner = self._holdings.pop(caller)
        mine = _locked_by[owner]
        mine.remove(self._key)
        if not mine:
            del _locked_by[owner]
        return held, await held._lease.release(effect)

    async def _key_to_lock(self, key: bytes) -> bytes:
        return key

    def _owner(self, caller: Hashable) -> Hashable:
        return caller, self.courier.driver.address, self.courier.name


class OnceBlock:
    """Claims an id by locking it, and records it only when the block has succeeded.

    So a crash leaves nothing behind, and a duplicate that arrives meanwhile waits to learn whether
    the first attempt worked.
    """

    def __init__(self, lock: LockBlock, codec: Codec, key: bytes, ttl: Duration | None) -> None:
        self._lock = lock
        self._key = key
        self._record = (key, codec.dumps(True), *ttl_option(ttl))

    def __bool__(self) -> NoReturn:
        # Any object is true, so `if store.once(id):` would let every duplicate through.
        raise TypeError("once() is a block: write `with store.once(id) as first:` and test `first`")

    async def __aenter__(self) -> bool:
        held = await self._lock.__aenter__()
        try:
            self._first = not await held.contains(self._key)
        except BaseException:
            await self._lock.release()
            raise
        self._token = held.token.encode()
        return self._first

    async def __aexit__(self, error_type: type[BaseException] | None, *rest: object) -> None:
        courier = self._lock.courier
        try:
            if self._first and error_type is None:
                try:
                    await courier.call(
                        Effect.WRITE, b"OS.STORE", *self._record, b"TOKEN", self._token
                    )
                except LockLost:
                    await self._record_without_claim()
        finally:
            await self._lock.release()

    async def _record_without_claim(self) -> NoReturn:
        """The work is done and must not be done yet again, but another may have done it too."""
        courier = self._lock.courier
        loss = f"{courier}: the claim on {to_text(self._key)!r} ended before its block did"
        try:
            await courier.call(Effect.WRITE, b"OS.STORE", *self._record)
        except FAILURES as error:
            raise LockLost(f"{loss}, and the id could not be recorded: {error}") from error
        raise LockLost(f"{loss}: the id is recorded, but another worker may also have handled it")

"""Where one ObjectStore's cached functions keep their answers, and whether that is answering."""

import time
from typing import Final

import redis

from respstore.client.cache.exchange import peek
from respstore.client.cache.keys import Call
from respstore.client.cache.local_tier import LocalTier
from respstore.client.codec import Codec
from respstore.client.courier import FAILURES, Courier
from respstore.client.driver import Local

SHARED_CACHE_NAME: Final = "respstore_cache"
SHARED_CACHE_FIELDS: Final = {"persistent": "no", "max-entries": "10000"}

_PROBE: Final = Call(b":probe", b"")
_PROBE_PAUSE_S: Final = 0.25
# Probing stops when no call has come for this long, and the next call starts it again.
_PROBE_IDLE_S: Final = 60.0


class Cache:
    def __init__(self, courier: Courier, shared_courier: Courier, codec: Codec | None) -> None:
        self.courier = courier
        self.shared_courier = shared_courier
        """To the shared cache, which also holds the notes of who waits for whom."""
        self.codec = codec
        self.is_frozen = False
        """A request has timed out, and no probe has been answered since."""
        self._probe_until_s = 0.0

    def local_tier(self) -> LocalTier:
        """That of this process or event loop."""
        local = self.courier.driver.local()
        tier: LocalTier | None = local.tier
        if tier is None:
            with local.mutex:
                tier = local.tier = local.tier or LocalTier(self.courier, self)
        return tier

    def failed(self, error: BaseException) -> None:
        """Take note of a request that failed."""
        tier: LocalTier | None = self.courier.driver.local().tier
        if tier is not None and isinstance(error.__cause__, OSError | redis.RedisError):
            tier.doubt()
        if _is_timeout(error):
            self.is_frozen = True
            self.keep_probing()

    def keep_probing(self) -> None:
        self._probe_until_s = time.monotonic() + _PROBE_IDLE_S
        local = self.courier.driver.local()
        with local.mutex:
            if local.is_probing:
                return
            local.is_probing = True
        self.courier.driver.later(0, lambda: self._probe(local))

    async def close(self) -> None:
        self._probe_until_s = 0.0
        tier: LocalTier | None = self.courier.driver.local().tier
        if tier is not None:
            await tier.close()
        await self.shared_courier.close()

    async def _probe(self, local: Local) -> None:
        try:
            while self.is_frozen and time.monotonic() < self._probe_until_s:
                try:
                    await peek(self.courier, _PROBE)
                except FAILURES as error:
                    # Any other failure is quick, so calls lose nothing by meeting it themselves.
                    if _is_timeout(error):
                        await self.courier.driver.sleep(_PROBE_PAUSE_S)
                        continue
                self.is_frozen = False
        finally:
            local.is_probing = False


def _is_timeout(error: BaseException | None) -> bool:
    while error is not None and not isinstance(error, TimeoutError | redis.TimeoutError):
        error = error.__cause__
    return error is not None

"""The course of a call to a cached function, for the sync and the async client alike.

- A hit is one OS.CACHEGET. A miss holds a fill, which is a lease, until its result is put.
- The cache never fails a call that could be answered: whatever goes wrong with the server or with
  an entry, the function runs uncached.
- Nobody waits for more than two runs, or for a fill that is waiting for them. A context knows the
  fills it is inside, and `circles.py` finds those of other threads and processes.
"""

import inspect
import math
import time
import zlib
from collections.abc import Callable
from contextlib import suppress
from contextvars import ContextVar
from typing import Any, Final

from respstore.client.cache.answers import Answers, OneShotError
from respstore.client.cache.api import CacheInfo, CacheOptions
from respstore.client.cache.backend import Cache
from respstore.client.cache.circles import CHECK_INTERVAL_MS, closes_a_circle, fill_name
from respstore.client.cache.exchange import CacheReply, ask, peek
from respstore.client.cache.keys import Call, KeyMaker
from respstore.client.cache.local_tier import LocalEntry, forget_everywhere
from respstore.client.courier import FAILURES, Effect, logger
from respstore.client.driver import RequestWords
from respstore.client.errors import InvalidKey, KeyNotFound, LockLost
from respstore.client.lease import DEFAULT_LEASE_S, Lease, Patience
from respstore.client.operations import ttl_option
from respstore.client.settings import Duration, positive_ms, to_ms

NO_ANSWER: Final = object()

_DEFAULT_WAIT_S: Final = 300.0
_MOST_RUNS_AWAITED: Final = 2
_NOTHING: Final = CacheReply(False, None, 0, 0)

_enclosing_fills: Final[ContextVar[tuple["Miss", ...]]] = ContextVar("fills", default=())


class CacheScope:
    """One cached function."""

    def __init__(self, cache: Cache, function: Callable[..., Any], options: CacheOptions) -> None:
        if not callable(function):
            raise TypeError(
                f"cached takes a function, not {function!r}; options go by name: ttl=60"
            )
        for option in options:
            if option not in CacheOptions.__annotations__:
                raise TypeError(f"cached() got an unexpected keyword argument {option!r}")
        self.cache = cache
        self.courier = cache.courier
        self.keys = KeyMaker(function, options, cache.codec, cache.courier.driver.database)
        self.answers = Answers(function, cache.codec)
        self.counts = CacheInfo()
        self.unless = options.get("unless")
        self.ttl = options.get("ttl")
        self.stale_ms = _optional_ms("stale_for", options.get("stale_for"))
        self._ahead_ms = _optional_ms("refresh_ahead", options.get("refresh_ahead"))
        has_fixed_ttl = self.ttl is not None and not callable(self.ttl)
        if has_fixed_ttl and positive_ms("ttl", self.ttl) <= self._ahead_ms:  # type: ignore[arg-type]
            raise ValueError("refresh_ahead must be shorter than ttl")
        self._options: RequestWords = (b"AHEAD", self._ahead_ms) if self._ahead_ms else ()
        self._function = function
        self._when = options.get("when")
        self._respond = options.get("respond")
        self._is_local = options.get("local", False)
        self._lease_ms = positive_ms("lease", options.get("lease", DEFAULT_LEASE_S))
        self._synchronized = options.get("synchronized", True)
        self._wait = options.get("wait", _DEFAULT_WAIT_S) if self._synchronized else 0
        Patience(self._wait)  # A `wait` that is no time fails here, rather than under load.
        self._failing = False

    def look_locally(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        """The answer, a Miss within which to run the function, or a Call for `look_up`."""
        if self._when is not None and not self._when(*args, **kwargs):
            return Miss(self)
        call = self.keys.call_for(args, kwargs)
        entry = self.cache.local_tier().find(call) if self._is_local else None
        if entry is None:
            return call
        counts = self.counts
        counts.hits += 1
        counts.local_hits += 1
        return entry[1]() if self._respond is None else self._respond(entry[1](), *args, **kwargs)

    async def look_up(self, call: Call, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        """The answer, or a Miss within which to run the function."""
        if self.cache.is_frozen:
            self.cache.keep_probing()
            self.counts.errors += 1
            self.counts.misses += 1
            return Miss(self)
        try:
            answer, reply = await self._fetch(call)
        except InvalidKey:
            raise
        except FAILURES as error:
            self.report(error)
            answer, reply = NO_ANSWER, _NOTHING
        if answer is NO_ANSWER:
            self.counts.misses += 1
            miss = Miss(self, None if reply is _NOTHING else call, reply.lease)
            return await self._unless_changed(miss, call, args, kwargs)
        self._failing = False
        if reply.lease is not None:
            miss = Miss(self, call, reply.lease)
            self.courier.driver.spawn(lambda: self._refresh(miss, call, args, kwargs))
        return self.respond(answer, args, kwargs)

    def respond(self, answer: object, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        return answer if self._respond is None else self._respond(answer, *args, **kwargs)

    def decode(self, data: bytes | None) -> Any:
        """The answer, or NO_ANSWER for an entry that is damaged or of a shape that has changed."""
        try:
            return NO_ANSWER if data is None else self.answers.loads(data)
        except Exception as error:
            logger.debug("%s has an entry that does not decode: %r", self.keys.name, error)
            return NO_ANSWER

    async def invalidate(self, /, *args: Any, **kwargs: Any) -> None:
        key = self.keys.key_to_invalidate(args, kwargs)
        try:
            await self.courier.call(Effect.WRITE, b"OS.REMOVE", key)
        except KeyNotFound:
            pass
        finally:
            forget_everywhere([key])

    async def invalidate_all(self) -> None:
        try:
            await self.courier.call(Effect.WRITE, b"OS.CLEAR", b"PREFIX", self.keys.prefix())
        finally:
            forget_everywhere(None)

    def report(self, error: Exception | None) -> None:
        """Count a failure of the cache, and log the first of a run of them. None ends the run."""
        if error is not None:
            self.counts.errors += 1
            self.cache.failed(error)
            if not self._failing:
                logger.warning("%s runs uncached: %s", self.keys.name, error)
        self._failing = error is not None

    async def _fetch(self, call: Call) -> tuple[Any, CacheReply]:
        """The answer or NO_ANSWER, and the server's last reply."""
        ticket, asked_s = None, 0.0
        if self._is_local:
            ticket = self.cache.local_tier().ticket(call)
            asked_s = time.monotonic()
        turn: _Turn | None = None
        options = self._options
        reply = await ask(self.courier, call, options, self._lease_ms, 0, None)
        while reply is not None:
            if reply.is_hit:
                answer = self.decode(reply.value)
                if answer is not NO_ANSWER:
                    self.counts.hits += 1
                    if ticket is not None and reply.value is not None:
                        self._keep_locally(call, ticket, asked_s, reply, reply.value, answer)
                    return answer, reply
            if reply.lease is not None:
                break
            if reply.is_hit:
                if options is not self._options:
                    break  # Someone keeps writing what this process cannot read.
                options = (*options, b"REJECT", zlib.crc32(reply.value or b""))
                reply = await ask(self.courier, call, options, self._lease_ms, 0, None)
                continue
            turn = turn or _Turn(self, call, self._wait)
            turn.saw(reply.fill)
            if turn.runs_ended and self.stale_ms:
                answer = self.decode(reply.value)
                if answer is not NO_ANSWER:
                    self.counts.stale += 1
                    return answer, reply
            wait_ms = await turn.next_wait_ms(self._synchronized)
            if not wait_ms:
                break
            behind = (*options, b"BEHIND", reply.fill)
            newer = await ask(self.courier, call, behind, self._lease_ms, wait_ms, turn.held)
            reply = newer or reply._replace(value=None)
        return NO_ANSWER, reply or _NOTHING

    async def _unless_changed(
        self, miss: "Miss", call: Call, args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> "Miss":
        """Another task or thread may have changed an argument while the server was being asked."""
        with suppress(TypeError):  # It may have become something that has no spelling.
            if self.keys.still_fits(call, args, kwargs):
                return miss
        await miss.abandon()
        return Miss(self)

    def _keep_locally(
        self,
        call: Call,
        ticket: object,
        asked_s: float,
        reply: CacheReply,
        data: bytes,
        answer: object,
    ) -> None:
        # It leaves when its renewal is due, so that a call goes to the server and starts that.
        life_s = math.inf if reply.fresh_ms < 0 else (reply.fresh_ms - self._ahead_ms) / 1000
        if life_s > 0:
            copy = self.answers.copier(data, answer)
            entry = LocalEntry(call.version, copy, asked_s + life_s, len(call.key) + len(data))
            self.cache.local_tier().keep(call.key, ticket, entry)

    async def _refresh(
        self, miss: "Miss", call: Call, args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> None:
        """Renew an answer in the background, in a copy of its caller's context."""
        self.counts.refreshes += 1
        _enclosing_fills.set(())  # The caller's fills do not wait for this one.
        try:
            with miss:
                result = await resolved(self._function(*args, **kwargs))
            # The caller has gone on, and may have changed what it passed.
            if self.keys.call_for(args, kwargs) == call:
                await miss.finish(result)
        except Exception as error:
            logger.warning("%s could not be refreshed: %r", self.keys.name, error)
        finally:
            await miss.abandon()


class _Turn:
    """One caller's wait for the runs of others."""

    def __init__(self, scope: CacheScope, call: Call, wait: Duration | None) -> None:
        self.held = frozenset(each.fill_name for each in _enclosing_fills.get() if each.is_filling)
        self.runs_ended = 0
        self._scope = scope
        self._wanted = fill_name(scope.courier, call.key)
        self._patience = Patience(wait)
        self._fill = 0
        self._has_waited = False

    def saw(self, fill: int) -> None:
        if fill and fill != self._fill:
            self.runs_ended += bool(self._fill)
            self._fill = fill

    async def next_wait_ms(self, warns: bool) -> int:
        """How long to wait before looking again, or 0 to run the function."""
        scope = self._scope
        if self.runs_ended >= _MOST_RUNS_AWAITED or self._wanted in self.held:
            return 0
        longest_ms = scope.courier.longest_wait_ms
        if self.held:
            longest_ms = min(longest_ms, CHECK_INTERVAL_MS)
            notes = scope.cache.shared_courier
            if self._has_waited and await closes_a_circle(notes, self.held, self._wanted):
                return 0
        wait_ms = self._patience.next_wait_ms(longest_ms)
        if not wait_ms:
            if warns:
                logger.warning("%s runs uncached: another's fill took too long", scope.keys.name)
        elif not self._has_waited:
            self._has_waited = True
            scope.counts.waits += 1
        return wait_ms


class Miss:
    """One run of the function, made inside `with`.

    Then `finish` if it returned or `fall_back` if it raised, and in any case `abandon`.
    """

    def __init__(
        self, scope: CacheScope, call: Call | None = None, lease: Lease | None = None
    ) -> None:
        self._scope = scope
        self._call = call
        self._lease = lease
        self.fill_name = "" if call is None else fill_name(scope.courier, call.key)

    @property
    def is_filling(self) -> bool:
        # A task started inside a fill inherits its context, and may outlive it.
        return self._lease is not None and not self._lease.ended

    def __enter__(self) -> None:
        self._outer = _enclosing_fills.get()
        if self._lease is not None:
            _enclosing_fills.set((*self._outer, self))

    def __exit__(self, *exception: object) -> None:
        _enclosing_fills.set(self._outer)

    async def abandon(self) -> None:
        """Pass the fill on to the next caller, unless it has been finished."""
        if self._lease is not None:
            await self._lease.release()

    async def fall_back(
        self, error: Exception, args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> Any:
        """The last answer, if `stale_for` still allows it, or else NO_ANSWER."""
        scope = self._scope
        if self._call is None or not scope.stale_ms or scope.cache.is_frozen:
            return NO_ANSWER
        await self.abandon()
        try:
            # It is read after the run, as it may have been invalidated during it.
            answer = scope.decode((await peek(scope.courier, self._call)).value)
        except FAILURES as failure:
            scope.report(failure)
            return NO_ANSWER
        if answer is NO_ANSWER:
            return NO_ANSWER
        scope.counts.stale += 1
        logger.warning("%s raised %r, so its last answer is served", scope.keys.name, error)
        return scope.respond(answer, args, kwargs)

    async def finish(self, result: object) -> None:
        scope, call, lease = self._scope, self._call, self._lease
        if call is None or lease is None or (scope.unless and scope.unless(result)):
            return
        ttl = scope.ttl(result) if callable(scope.ttl) else scope.ttl
        if ttl is not None and to_ms(ttl) <= 0:
            return
        try:
            if scope.keys.identity.label() != call.label:
                return  # What the function captured has changed, perhaps before it was read.
            data = scope.answers.dumps(result)
        except OneShotError:
            return
        except Exception as error:
            reason = str(error).partition("\n")[0]
            scope.report(TypeError(f"cannot store its {type(result).__qualname__}: {reason}"))
            return
        stale = (b"STALE", scope.stale_ms) if scope.stale_ms else ()
        options = (b"VERSION", call.version, *ttl_option(ttl), *stale)
        try:
            await lease.end_with(
                Effect.WRITE,
                (b"OS.CACHEPUT", scope.courier.name, call.key, lease.token, data, *options),
            )
        except LockLost:
            pass  # invalidated while it ran
        except FAILURES as error:
            scope.report(error)
        else:
            scope.report(None)


async def resolved(value: Any) -> Any:
    return await value if inspect.isawaitable(value) else value


def _optional_ms(name: str, duration: Duration | None) -> int:
    return 0 if duration is None else positive_ms(name, duration)

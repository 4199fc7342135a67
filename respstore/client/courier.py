"""Gets commands to one store: connections, its definition, reconnection and replica confirmation.

- A connection serves one call at a time. One whose exchange was cut short is closed, never reused.
- A new connection first defines the store, so a server that came back empty has it again.
  A store that vanishes under open connections, as at a test server's reset, gets a new one too.
- A call that may have reached the server is sent again only if its Effect says that is harmless.
- When a server shows that it may not be the primary, every idle connection is closed. A new one
  asks Sentinel, or another node of the cluster, where to go.
"""

import enum
import logging
import secrets
import warnings
from contextlib import suppress
from typing import Any, Final, get_args
from weakref import ref

from redis import exceptions

from respstore.base.errors import to_bytes, to_text
from respstore.client.driver import Driver, Local, RedisConnection, RequestWords, pop_or_none
from respstore.client.errors import (
    ERRORS_BY_CODE,
    Locked,
    NotReplicated,
    ObjectStoreError,
    OutcomeUnknown,
    PolicyConflictWarning,
    StoreExists,
    StoreNotAvailable,
)
from respstore.client.settings import OnConflict, Reconnect, Replicas, to_ms, with_the_rest_cleared
from respstore.client.whereabouts import Address

logger: Final = logging.getLogger("respstore.client")

DEFAULT_STORE: Final = "default"
PRIVATE: Final = b"*"
MAX_IDLE_CONNECTIONS: Final = 128
_LONGEST_WAIT_MS: Final = 4000
# While nodes learn of a move or a failover, they may send a client back and forth for a moment.
_MOST_REDIRECTIONS: Final = 20
_REDIRECTION_PAUSE_S: Final = 0.01

FAILURES: Final = (ObjectStoreError, exceptions.RedisError, OSError)
# What redis-py raises when the server is gone, is loading, is no longer the primary, or is stuck in
# handing the store to another shard.
_AWAY: Final = (
    exceptions.ConnectionError,
    exceptions.TimeoutError,
    exceptions.ReadOnlyError,
    exceptions.ClusterDownError,
    exceptions.TryAgainError,
    OSError,
)
# redis-py files these under ConnectionError, but waiting does not cure them.
_DENIED: Final = (exceptions.AuthenticationError, exceptions.AuthorizationError)
# How refusals begin that redis-py has no class for, and that a replaced primary gives.
_NOT_PRIMARY: Final = ("NOREPLICAS", "UNBLOCKED force unblock")


class _NotPrimaryError(ConnectionError):
    """The server refused a command as one does that has lost its replicas or its role."""


# These are the server's own word that it did not run the command.
_NOT_RUN: Final = (
    exceptions.ReadOnlyError,
    exceptions.ClusterDownError,
    exceptions.TryAgainError,
    exceptions.BusyLoadingError,
    _NotPrimaryError,
)


class Effect(enum.Enum):
    READ = "changes nothing that outlasts its connection"
    LOCK = "as READ, but takes or ends a lock, which only counts on the true primary"
    WRITE = "comes to the same if sent twice"
    WRITE_ONCE = "would answer or act differently if sent twice"


_WRITES: Final = (Effect.WRITE, Effect.WRITE_ONCE)


class Courier:
    def __init__(
        self,
        driver: Driver,
        name: str,
        fields: dict[str, str],
        on_conflict: OnConflict | None,
        reconnect: Reconnect,
        replicas: Replicas,
    ) -> None:
        """With no `on_conflict`, the server's policy is kept without a word."""
        if on_conflict not in (None, *get_args(OnConflict)):
            raise ValueError(f"on_conflict is 'keep', 'alter' or 'raise', not {on_conflict!r}")
        if replicas != "all" and not (isinstance(replicas, int) and replicas >= 0):
            raise ValueError(f"replicas must be 0 or more, or 'all', not {replicas!r}")
        self.driver = driver
        self.name = to_bytes(name)
        self.reconnect = reconnect
        self.replicas = replicas
        # Connections to a node that has sent us elsewhere, which must not be used again.
        self._abandoned: set[ref[RedisConnection]] = set()
        self._fields = fields
        self._on_conflict = on_conflict
        self._defines = bool(fields) or self.name == PRIVATE
        if self.name == PRIVATE and "alias" not in fields:
            # Named here, so that every connection defines the same store, on any server.
            self.name = b"private-" + secrets.token_hex(16).encode()
        # A private store with an alias is defined as `*`, and the server says what its name is.
        self._defined_as = self.name
        self.longest_wait_ms = min(_LONGEST_WAIT_MS, max(1, int(driver.socket_timeout_s * 800)))
        """How long the server may be asked to hold a reply, safely under the socket timeout."""

    async def start(self) -> None:
        """Define the store now if the server is there, and insist on that if told to."""
        insist = self.reconnect.fails_deployment
        if not (insist or self._defines):
            return
        retries = (self.reconnect.count or 0) if insist else 0
        for retries_left in range(retries, -1, -1):
            try:
                await self._probe()
                return
            except FAILURES as error:
                if not _is_away(error):
                    raise
                if retries_left:
                    await self.driver.sleep(self._pause_s())
                elif insist:
                    raise self._unreachable(error) from error
                else:
                    logger.warning("%s; it will be defined on first use", self._unreachable(error))

    async def close(self) -> None:
        """Close idle connections and stop idle timers. The courier connects again if it is used."""
        local = self.driver.local()
        with local.mutex:
            if local.reconnection is not None:
                local.reconnection.cancel()
                local.reconnection = None
            for lease_ms, (timer, leases) in list(local.renewals.items()):
                if not leases:
                    timer.cancel()
                    del local.renewals[lease_ms]
        await self.driver.drop_idle(local)

    async def call(
        self, effect: Effect, verb: bytes, *arguments: bytes | int, patient: bool = True
    ) -> Any:
        """The reply to `verb store arguments...`."""
        reply, connection = await self.call_and_hold(effect, verb, arguments, patient)
        await self.give_back(connection)
        return reply

    async def call_and_hold(
        self, effect: Effect, verb: bytes, arguments: RequestWords, patient: bool = True
    ) -> tuple[Any, RedisConnection]:
        """The reply and its connection, which the caller must give back or close.

        Unless `patient`, it does not wait for a server that is away.
        """
        local = self.driver.local()
        retries = 0
        # Set once any attempt at a write has ended without the server's word on it.
        in_doubt = False
        while True:
            if local.reconnection is not None:
                reason = "reconnecting to the server"
                if in_doubt:
                    raise self._outcome_unknown(verb, reason)
                raise StoreNotAvailable(f"{self}: {reason}")
            connection = pop_or_none(local.idle)
            reused = connection is not None
            sent = False
            try:
                if not reused:
                    connection = await self._connect()
                elif effect in _WRITES and await self.driver.has_input(connection):
                    raise ConnectionError("the server closed the connection")
                sent = True
                return await self.exchange(connection, effect, (verb, self.name, *arguments))
            except BaseException as error:
                await self._put_away(connection, error, sent)
                if reused and self._defines and _is_undefined(error):
                    await self.driver.drop_idle(local)
                    continue
                if not _is_away(error):
                    if in_doubt and _is_bare_refusal(error):
                        raise self._outcome_unknown(verb, error) from error
                    if type(error) is OutcomeUnknown and not (sent and effect in _WRITES):
                        raise self._unreachable(error) from error  # it had nothing to change
                    raise
                in_doubt = in_doubt or (sent and effect in _WRITES and not _was_not_run(error))
                if in_doubt and effect is Effect.WRITE_ONCE:
                    raise self._outcome_unknown(verb, error) from error
                if reused and not isinstance(error, exceptions.TimeoutError):
                    continue  # an old connection says little about the server as it is now
                if not self.reconnect.blocking:
                    self._reconnect_in_background(local)
                if not (patient and self.reconnect.blocking and self._may_retry(retries)):
                    if in_doubt:
                        raise self._outcome_unknown(verb, error) from error
                    raise self._unreachable(error) from error
                if not retries:
                    logger.warning("%s; trying again", self._unreachable(error))
            retries += 1
            await self.driver.sleep(self._pause_s())

    async def exchange(
        self,
        connection: RedisConnection,
        effect: Effect,
        command: RequestWords,
        follows_redirection: bool = True,
    ) -> tuple[Any, RedisConnection]:
        """One attempt, and the connection that it ended on.

        That is another one if a cluster has sent it elsewhere.
        """
        driver = self.driver
        try:
            if driver.whereabouts.is_cluster and driver.whereabouts.must_ask():
                await driver.exchange(connection, (b"ASKING",))
            reply = await driver.exchange(connection, command)
        except exceptions.AskError as redirection:
            if not follows_redirection:
                raise
            self._abandoned.add(ref(connection, self._abandoned.discard))
            await self.driver.disconnect(connection)
            return await self._exchange_elsewhere(redirection, effect, command)
        except exceptions.ResponseError as error:
            code, _, message = str(error).partition(" ")
            if code in ERRORS_BY_CODE:
                raise ERRORS_BY_CODE[code](message) from None
            if str(error).startswith(_NOT_PRIMARY):
                raise _NotPrimaryError(message) from None
            raise
        if self.replicas and effect is not Effect.READ:
            await self._confirm(connection, effect)
        return reply, connection

    async def give_back(self, connection: RedisConnection) -> None:
        idle = self.driver.local().idle
        if len(idle) < MAX_IDLE_CONNECTIONS and not (
            self._abandoned and ref(connection) in self._abandoned
        ):
            idle.append(connection)
        else:
            await self.driver.disconnect(connection)

    async def is_spread(self) -> bool:
        """Whether each key goes by a slot of its own, as in the default store of a cluster."""
        if self.name != DEFAULT_STORE.encode():
            return False
        whereabouts = self.driver.whereabouts
        if not (whereabouts.is_known or whereabouts.is_cluster):
            await self.call(Effect.READ, b"OS.CONTAINS", b"any")  # Connecting finds that out.
        return whereabouts.is_cluster

    def slot_word(self, key: bytes | None) -> tuple[bytes, ...]:
        """On a cluster, the name whose slot holds this key. The default store is spread by key."""
        if not self.driver.whereabouts.is_cluster:
            return ()
        return (key if key is not None and self.name == DEFAULT_STORE.encode() else self.name,)

    def __str__(self) -> str:
        return f"store {to_text(self.name)!r}"

    async def _put_away(
        self, connection: RedisConnection, error: BaseException, sent: bool
    ) -> None:
        """Deal with the connection, if any, of an attempt that failed."""
        # After an unknown outcome the connection may hold a lock, which closing it ends.
        if sent and isinstance(error, ObjectStoreError) and not isinstance(error, OutcomeUnknown):
            await self.give_back(connection)
        elif connection is not None:
            await self.driver.disconnect(connection)
        if _is_away(error) or isinstance(error, NotReplicated):
            await self.driver.drop_idle(self.driver.local())  # they lead to the same place

    async def _exchange_elsewhere(
        self, redirection: exceptions.AskError, effect: Effect, command: RequestWords
    ) -> tuple[Any, RedisConnection]:
        await self.driver.drop_idle(self.driver.local())  # they lead to the same place
        for count in range(_MOST_REDIRECTIONS):
            if count > 1:
                await self.driver.sleep(_REDIRECTION_PAUSE_S * count)
            try:
                connection = await self._connect(self.driver.whereabouts.follow(redirection))
            except FAILURES as error:
                if _is_away(error):
                    raise _NotPrimaryError(error) from error  # Nobody has been sent the command.
                raise
            try:
                return await self.exchange(connection, effect, command, follows_redirection=False)
            except BaseException as error:
                await self._put_away(connection, error, True)
                if not isinstance(error, exceptions.AskError):
                    raise
                redirection = error
        raise _NotPrimaryError("the cluster's nodes do not agree which of them has the store")

    async def _ask(self, connection: RedisConnection, command: RequestWords) -> Any:
        """The reply of this very node."""
        return (await self.exchange(connection, Effect.READ, command, follows_redirection=False))[0]

    async def _confirm(self, connection: RedisConnection, effect: Effect) -> None:
        wanted, wait_ms = self.replicas, self.longest_wait_ms
        try:
            # A lock is not replicated, so WAIT would find nothing to wait for.
            if wanted == "all" or effect is Effect.LOCK:
                question = (b"OS.CONFIRM", b"ALL" if wanted == "all" else wanted, wait_ms)
                confirmed, wanted = await self._ask(connection, question)
            else:
                confirmed = await self._ask(connection, (b"WAIT", wanted, wait_ms))
        except FAILURES as error:
            # As a plain broken connection, so that nothing takes it for a refusal of the write.
            if _is_away(error):
                raise ConnectionError(f"while waiting for replicas: {error}") from None
            raise NotReplicated(f"{self}: the replicas could not be asked: {error}") from error
        if confirmed < wanted:
            what = "lock" if effect is Effect.LOCK else "write"
            raise NotReplicated(
                f"{self}: {confirmed} of {wanted} replicas confirmed the {what} within {wait_ms} ms"
            )

    async def _connect(self, node: Address | None = None) -> RedisConnection:
        """On a cluster, it goes on to other nodes until one takes the store's definition."""
        whereabouts = self.driver.whereabouts
        detours = 0
        while True:
            try:
                return await self._connect_to(node or whereabouts.current)
            except exceptions.AskError as redirection:
                if detours >= _MOST_REDIRECTIONS:
                    raise _NotPrimaryError(f"redirected too often: {redirection}") from None
                if node is not None:
                    await self.driver.sleep(_REDIRECTION_PAUSE_S * detours)
                node = whereabouts.follow(redirection)
            except FAILURES as error:
                if not _is_away(error):
                    raise
                whereabouts.try_another()
                # If the node that another has just named is gone, no third knows better yet.
                if node is not None or detours >= whereabouts.most_detours():
                    raise
            detours += 1

    async def _connect_to(self, node: Address | None) -> RedisConnection:
        connection = await self.driver.connect(node)
        try:
            if not self.driver.whereabouts.is_known:
                await self._learn_nodes(connection)
            if self._defines:
                await self._define(connection)
        except BaseException:
            await self.driver.disconnect(connection)
            raise
        return connection

    async def _learn_nodes(self, connection: RedisConnection) -> None:
        """HELLO comes first because any user may send it, and no server counts it as an error."""
        with suppress(exceptions.ResponseError):
            greeting = await self.driver.exchange(connection, (b"HELLO",))
            if b"cluster" in (greeting.values() if isinstance(greeting, dict) else greeting):
                self.driver.whereabouts.is_cluster = True
                slots = await self.driver.exchange(connection, (b"CLUSTER", b"SLOTS"))
                self.driver.whereabouts.learn(slots)
        self.driver.whereabouts.is_known = True

    async def _define(self, connection: RedisConnection) -> None:
        definition = (b"OS.DEFINE", self._defined_as, *_words(self._fields))
        try:
            name = await self._ask(connection, definition)
        except StoreExists as conflict:
            if self._on_conflict == "raise":
                raise
            name = self.name
            if self._defined_as == PRIVATE:
                name = await self._ask(connection, (*definition, b"KEEP"))
            if self._on_conflict == "alter":
                fields = with_the_rest_cleared(self._fields)
                await self._ask(connection, (b"OS.ALTER", name, *_words(fields)))
            elif self._on_conflict == "keep":
                message = f"{conflict}; keeping the server's policy"
                warnings.warn(message, PolicyConflictWarning, stacklevel=1)
        if self._defined_as == PRIVATE:
            self.name = name
        # A later difference is someone's deliberate change, which a reconnection must not undo.
        self._on_conflict = None

    async def _probe(self) -> None:
        await self.give_back(await self._connect())

    def _reconnect_in_background(self, local: Local) -> None:
        retries = 0

        async def attempt() -> None:
            nonlocal retries
            retries += 1
            timer, again = local.reconnection, False
            try:
                await self._probe()
            except FAILURES as error:
                # Any other failure is left for the next call to meet and report.
                again = _is_away(error) and self._may_retry(retries)
            finally:
                with local.mutex:
                    if local.reconnection is timer:  # else `close` has called it off
                        local.reconnection = (
                            self.driver.later(self._pause_s(), attempt) if again else None
                        )

        with local.mutex:
            if local.reconnection is None and self._may_retry(0):
                logger.warning("%s: reconnecting in the background", self)
                local.reconnection = self.driver.later(self._pause_s(), attempt)

    def _may_retry(self, retries: int) -> bool:
        return self.reconnect.count is None or retries < self.reconnect.count

    def _pause_s(self) -> float:
        return to_ms(self.reconnect.frequency) / 1000

    def _unreachable(self, error: BaseException) -> StoreNotAvailable:
        return StoreNotAvailable(f"{self} is out of reach: {error}")

    def _outcome_unknown(self, verb: bytes, reason: object) -> OutcomeUnknown:
        return OutcomeUnknown(f"{self}: {verb.decode()} may or may not have taken effect: {reason}")


def _is_away(error: BaseException) -> bool:
    return isinstance(error, _AWAY) and not isinstance(error, _DENIED)


def _is_undefined(error: BaseException) -> bool:
    return type(error) is StoreNotAvailable and str(error).endswith("' is not defined")


def _is_bare_refusal(error: BaseException) -> bool:
    """Whether it says that this attempt was not run, and nothing about an earlier one."""
    return type(error) is StoreNotAvailable or isinstance(error, Locked | exceptions.RedisError)


def _was_not_run(error: BaseException) -> bool:
    # A Sentinel connection turns READONLY and UNBLOCKED into a ConnectionError of its own.
    disguised = type(error) is exceptions.ConnectionError and isinstance(
        error.__context__, exceptions.ResponseError
    )
    return disguised or isinstance(error, _NOT_RUN)


def _words(fields: dict[str, str]) -> list[bytes]:
    return [to_bytes(word) for pair in fields.items() for word in pair]

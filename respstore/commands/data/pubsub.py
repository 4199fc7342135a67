"""Publishing and subscribing. `keyspace.channels` keeps the subscriptions and delivers."""

from typing import Final

from respstore.base.errors import OUT_OF_MEMORY, ReplyError
from respstore.base.glob import Glob
from respstore.base.releases import Since
from respstore.commands.arguments.subcommands import optional_word
from respstore.core.session import PRIMARY, TOP_LEVEL, Session
from respstore.core.spec.command import Family
from respstore.core.spec.flags import (
    ANY_TIME,
    FAST,
    MAY_REPLICATE,
    NO_SCRIPT,
    OWNS_CONNECTION,
    PUBSUB,
    WHILE_SUBSCRIBED,
)
from respstore.keyspace.channels import Channels, Subscriptions
from respstore.keyspace.journal import EVERYWHERE
from respstore.resp.replies import Push, Replies, Reply
from respstore.services.cluster.state import Cluster
from respstore.services.memory.memory_limit import MemoryLimit
from respstore.values.base import total_length

pubsub = Family("pubsub", since="2.0")
pubsub.container("PUBSUB", "Inspect channels and their subscribers.", since="2.8")

_REFUSED_WHEN_FULL: Final = Since("8.4")
_INVALIDATIONS: Final = b"__redis__:invalidate"
# The Sentinels of a shard find each other here, which is of no concern to the other shards.
_SENTINEL_HELLO: Final = b"__sentinel__:hello"

_INSPECTS: Final = PUBSUB | ANY_TIME
_SUBSCRIBES: Final = _INSPECTS | NO_SCRIPT | WHILE_SUBSCRIBED | OWNS_CONNECTION
_PUBLISHES: Final = _INSPECTS | FAST | MAY_REPLICATE


@pubsub.command(
    "PUBLISH channel message",
    _PUBLISHES,
    "Send a message to a channel's listeners.",
    channels=slice(1, 2),
)
def publish(session: Session, channel: bytes, message: bytes) -> int:
    keyspace = session.db.keyspace
    instance = session.instance
    is_shared = instance.config.cluster_shard and channel != _SENTINEL_HELLO
    relay = instance.service(Cluster).relay if is_shared and session.role != PRIMARY else None
    if relay is not None:
        relay(channel, message)
    elif keyspace.journal.active:
        keyspace.journal.record(EVERYWHERE, [b"PUBLISH", channel, message], persistent=False)
    return keyspace.channels.publish(channel, message)


@pubsub.command(
    "SPUBLISH shardchannel:shard message",
    _PUBLISHES,
    "Send a message to a shard channel.",
    since="7.0",
    channels=slice(1, 2),
)
def spublish(session: Session, channel: bytes, message: bytes) -> int:
    keyspace = session.db.keyspace
    if keyspace.journal.active:
        keyspace.journal.record(EVERYWHERE, [b"SPUBLISH", channel, message], persistent=False)
    return keyspace.channels.publish_to_shard(channel, message)


@pubsub.command("SUBSCRIBE channel...", _SUBSCRIBES, "Listen to channels.", channels=slice(1, None))
def subscribe(session: Session, names: list[bytes]) -> Replies:
    return _subscribe(session, _channels(session).plain, b"subscribe", names)


@pubsub.command(
    "SSUBSCRIBE shardchannel:shard...",
    _SUBSCRIBES,
    "Listen to shard channels.",
    since="7.0",
    channels=slice(1, None),
)
def ssubscribe(session: Session, names: list[bytes]) -> Replies:
    if session.context != TOP_LEVEL:
        raise ReplyError("ERR SSUBSCRIBE isn't allowed for a DENY BLOCKING client")
    return _subscribe(session, _channels(session).shards, b"ssubscribe", names)


@pubsub.command(
    "PSUBSCRIBE pattern:pattern...",
    _SUBSCRIBES,
    "Listen to channels that match.",
    channels=slice(1, None),
)
def psubscribe(session: Session, patterns: list[bytes]) -> Replies:
    channels = _channels(session)
    _check_room(session, patterns)
    globs = [Glob(pattern) for pattern in patterns]
    confirmations: list[Reply] = []
    for glob in globs:
        channels.add_pattern(session, glob)
        confirmations.append(_confirm(session, channels.patterns, b"psubscribe", glob.pattern))
    return Replies(confirmations)


@pubsub.command("UNSUBSCRIBE [channel...]", _SUBSCRIBES, "Stop listening to some or all channels.")
def unsubscribe(session: Session, names: list[bytes]) -> Replies:
    return _unsubscribe(session, _channels(session).plain, b"unsubscribe", names)


@pubsub.command(
    "SUNSUBSCRIBE [shardchannel:shard...]",
    _SUBSCRIBES,
    "Stop listening to some or all shard channels.",
    since="7.0",
)
def sunsubscribe(session: Session, names: list[bytes]) -> Replies:
    return _unsubscribe(session, _channels(session).shards, b"sunsubscribe", names)


@pubsub.command(
    "PUNSUBSCRIBE [pattern:pattern...]", _SUBSCRIBES, "Stop listening to some or all patterns."
)
def punsubscribe(session: Session, patterns: list[bytes]) -> Replies:
    return _unsubscribe(session, _channels(session).patterns, b"punsubscribe", patterns)


@pubsub.command(
    "PUBSUB|CHANNELS [pattern:pattern]", _INSPECTS, "List channels with listeners.", since="2.8"
)
def pubsub_channels(session: Session, words: list[bytes]) -> list[bytes]:
    return _matching(_channels(session).plain, optional_word(session, words))


@pubsub.command(
    "PUBSUB|SHARDCHANNELS [pattern:pattern]",
    _INSPECTS,
    "List shard channels with listeners.",
    since="7.0",
)
def pubsub_shardchannels(session: Session, words: list[bytes]) -> list[bytes]:
    return _matching(_channels(session).shards, optional_word(session, words))


@pubsub.command(
    "PUBSUB|NUMSUB [channel...]", _INSPECTS, "Count each channel's listeners.", since="2.8"
)
def pubsub_numsub(session: Session, names: list[bytes]) -> list[Reply]:
    return _listener_counts(_channels(session).plain, names)


@pubsub.command(
    "PUBSUB|SHARDNUMSUB [shardchannel...]",
    _INSPECTS,
    "Count each shard channel's listeners.",
    since="7.0",
)
def pubsub_shardnumsub(session: Session, names: list[bytes]) -> list[Reply]:
    return _listener_counts(_channels(session).shards, names)


@pubsub.command("PUBSUB|NUMPAT", _INSPECTS, "Count the patterns with listeners.", since="2.8")
def pubsub_numpat(session: Session) -> int:
    return len(_channels(session).patterns.by_name)


def _channels(session: Session) -> Channels:
    return session.db.keyspace.channels


def _check_room(session: Session, names: list[bytes]) -> None:
    # A client that caches must be able to hear of changes, also from a full server.
    if (
        session.has(_REFUSED_WHEN_FULL)
        and names != [_INVALIDATIONS]
        and not session.instance.service(MemoryLimit).has_room_for(total_length(names))
    ):
        raise ReplyError(OUT_OF_MEMORY)


def _subscribe(session: Session, kind: Subscriptions, verb: bytes, names: list[bytes]) -> Replies:
    _check_room(session, names)
    confirmations: list[Reply] = []
    for name in names:
        kind.add(session, name)
        confirmations.append(_confirm(session, kind, verb, name))
    return Replies(confirmations)


def _unsubscribe(session: Session, kind: Subscriptions, verb: bytes, names: list[bytes]) -> Replies:
    channels = _channels(session)
    confirmations: list[Reply] = []
    for name in names or kind.names_of(session):
        if kind is channels.patterns:
            channels.remove_pattern(session, name)
        else:
            kind.remove(session, name)
        confirmations.append(_confirm(session, kind, verb, name))
    return Replies(confirmations or [_confirm(session, kind, verb, None)])


def _confirm(session: Session, kind: Subscriptions, verb: bytes, name: bytes | None) -> Push:
    """Note a change of subscription. Shard channels are counted apart from the others."""
    channels = _channels(session)
    shards = channels.shards.count_of(session)
    others = channels.plain.count_of(session) + channels.patterns.count_of(session)
    session.subscribed = shards + others > 0
    return Push([verb, name, shards if kind is channels.shards else others])


def _matching(kind: Subscriptions, pattern: bytes | None) -> list[bytes]:
    if pattern is None:
        return list(kind.by_name)
    glob = Glob(pattern)
    return [name for name in kind.by_name if glob.matches(name)]


def _listener_counts(kind: Subscriptions, names: list[bytes]) -> list[Reply]:
    counts: list[Reply] = []
    for name in names:
        listeners = kind.by_name.get(name)
        counts.append(name)
        counts.append(0 if listeners is None else len(listeners))
    return counts

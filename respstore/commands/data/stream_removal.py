"""Streams: XDELEX and XACKDEL, which remove entries under a reference policy.

Both are journalled as XACK and XDEL, which a replica of any version can apply.
"""

from typing import Final

from respstore.base.errors import SYNTAX, ReplyError
from respstore.base.numbers import INT64_MAX, to_int_between
from respstore.commands.arguments.collections import recount_change
from respstore.commands.arguments.options import OptionCursor
from respstore.commands.arguments.stream_trimming import (
    ACKED,
    DELREF,
    NO_POLICY,
    POLICY_USAGE,
    accept_policy,
)
from respstore.commands.arguments.streams import acknowledge, as_stream, to_id
from respstore.core.session import Session
from respstore.core.spec.command import Family
from respstore.core.spec.flags import FAST, WRITE
from respstore.keyspace.events import STREAM
from respstore.resp.replies import Reply
from respstore.values.stream import StreamValue
from respstore.values.stream_ids import MAX_ID, format_id

removal = Family("stream")

_OPTIONS: Final = f"{POLICY_USAGE} IDS numids:int id..."
# What the reply says of each id.
_NOT_FOUND: Final = -1
_REMOVED: Final = 1
_STILL_REFERRED_TO: Final = 2


def _read_options(words: list[bytes]) -> tuple[int, list[bytes]]:
    """The policy and the ids, which may come in either order."""
    policy = NO_POLICY
    id_words: list[bytes] = []
    options = OptionCursor(words)
    while options.more():
        if options.accept(b"IDS", 1):
            error = "ERR Number of IDs must be a positive integer"
            count = to_int_between(options.word(), 1, INT64_MAX, error)
            if not options.more(count):
                raise ReplyError("ERR The `numids` parameter must match the number of arguments")
            id_words = options.take(count)
            continue
        is_repeated = policy != NO_POLICY
        policy = accept_policy(options)
        if is_repeated or policy == NO_POLICY:
            raise ReplyError(SYNTAX)
    if not id_words:
        raise ReplyError("ERR IDS option is required")
    return policy, id_words


def _remove(
    session: Session, key: bytes, stream: StreamValue, ids: list[int], policy: int
) -> list[int]:
    """Returns what became of each id."""
    if policy == DELREF:
        for group in stream.groups_by_name():
            acknowledge(session, key, group, ids)
    highest = stream.read_by_all() if policy == ACKED else MAX_ID
    outcomes: list[int] = []
    removed: list[bytes] = []
    for entry_id in ids:
        if policy == ACKED and (entry_id > highest or stream.is_pending(entry_id)):
            outcomes.append(_STILL_REFERRED_TO)
        elif stream.delete(entry_id):
            outcomes.append(_REMOVED)
            removed.append(format_id(entry_id))
        else:
            outcomes.append(_NOT_FOUND)
    if removed:
        session.db.changed(key, STREAM, b"xdel")
        recount_change(session.db, len(removed))
        session.record([b"XDEL", key] + removed)
    return outcomes


@removal.command(
    f"XDELEX key:trim {_OPTIONS}",
    WRITE | FAST,
    "Remove entries, with a choice of what to do about their pending deliveries.",
    since="8.2",
    arity=-5,
)
def xdelex(session: Session, key: bytes, words: list[bytes]) -> Reply:
    stream = as_stream(session.db.write(key))
    policy, id_words = _read_options(words)
    if stream is None:
        return [_NOT_FOUND] * len(id_words)
    return _remove(session, key, stream, [to_id(word) for word in id_words], policy)


@removal.command(
    f"XACKDEL key:consume group {_OPTIONS}",
    WRITE | FAST,
    "Mark pending entries as done, and remove them.",
    since="8.2",
    arity=-6,
)
def xackdel(session: Session, key: bytes, group_name: bytes, words: list[bytes]) -> Reply:
    stream = as_stream(session.db.read(key))
    policy, id_words = _read_options(words)
    group = None if stream is None else stream.groups.get(group_name)
    if stream is None or group is None:
        return [_NOT_FOUND] * len(id_words)
    ids = [to_id(word) for word in id_words]
    pending = [entry_id for entry_id in dict.fromkeys(ids) if entry_id in group.pending]
    session.db.preserve(key)
    acknowledge(session, key, group, pending)
    outcomes: dict[int, int] = {}
    for index, outcome in enumerate(_remove(session, key, stream, pending, policy)):
        # A pending entry that had left the stream earlier counts as removed.
        outcomes[pending[index]] = _REMOVED if outcome == _NOT_FOUND else outcome
    return [outcomes.pop(entry_id, _NOT_FOUND) for entry_id in ids]

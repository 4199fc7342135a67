"""The trimming that XADD and XTRIM share, and the reference policies for removing entries.

A reference is a group's pending delivery of an entry. A policy says what removal does about them:
KEEPREF leaves them, DELREF removes them with the entry, and ACKED spares any entry that some group
has yet to read or acknowledge.
"""

from typing import Final, final

from mypy_extensions import mypyc_attr

from respstore.base.errors import SYNTAX, ReplyError
from respstore.base.numbers import format_int, to_int
from respstore.base.releases import Since
from respstore.commands.arguments.options import OptionCursor
from respstore.commands.arguments.streams import acknowledge, to_id
from respstore.core.session import Session
from respstore.values.stream import StreamValue, Trim
from respstore.values.stream_groups import ConsumerGroup
from respstore.values.stream_ids import MAX_ID, format_id

POLICY_USAGE: Final = "[KEEPREF|DELREF|ACKED]"
TRIM_USAGE: Final = "(MAXLEN|MINID) [=|~] threshold [LIMIT count:int]"

NO_POLICY: Final = 0
KEEPREF: Final = 1
DELREF: Final = 2
ACKED: Final = 3

_POLICIES: Final = Since("8.2")
_NOT_GIVEN: Final = -1
_NODES_TRIMMED_BY_DEFAULT: Final = 100
_MOST_TRIMMED_BY_DEFAULT: Final = 1_000_000


def accept_policy(cursor: OptionCursor) -> int:
    if cursor.accept(b"KEEPREF"):
        return KEEPREF
    if cursor.accept(b"DELREF"):
        return DELREF
    return ACKED if cursor.accept(b"ACKED") else NO_POLICY


@final
@mypyc_attr(acyclic=True, free_list_len=1)
class Trimming:
    """A request's options for trimming. Without any, it removes nothing."""

    def __init__(self) -> None:
        self.is_wanted = False
        self._max_length = _NOT_GIVEN
        self._min_id = 0
        self._approximate = False
        self._limit = _NOT_GIVEN
        self._policy = NO_POLICY

    def accept(self, session: Session, cursor: OptionCursor) -> bool:
        """Read the next option, if it is one of these."""
        if cursor.accept(b"MAXLEN", 1):
            self._max_length = _to_size(self._read_threshold(cursor), "MAXLEN")
        elif cursor.accept(b"MINID", 1):
            self._min_id = to_id(self._read_threshold(cursor))
        elif cursor.accept(b"LIMIT", 1):
            self._limit = _to_size(cursor.word(), "LIMIT")
        elif self._policy == NO_POLICY and session.has(_POLICIES):
            self._policy = accept_policy(cursor)
            return self._policy != NO_POLICY
        else:
            return False
        return True

    def check(self, session: Session, is_required: bool) -> None:
        if self._limit > 0 and not self.is_wanted:
            raise ReplyError(
                f"{SYNTAX}, LIMIT cannot be used without specifying a trimming strategy"
            )
        if is_required and not self.is_wanted:
            raise ReplyError(f"{SYNTAX}, XTRIM must be called with a trimming strategy")
        if self._limit != _NOT_GIVEN and not self._approximate:
            # A Redis primary turns `~` into `=` and leaves the LIMIT in.
            if not session.db.keyspace.execution.replaying:
                raise ReplyError(f"{SYNTAX}, LIMIT cannot be used without the special ~ option")
            self._limit = _NOT_GIVEN

    def ignores_groups(self) -> bool:
        return self._policy <= KEEPREF

    def bounds(self, session: Session, length: int) -> Trim:
        """For a stream of this length."""
        limit = max(self._limit, 0)
        if self._approximate and self._limit == _NOT_GIVEN:
            node_entries = session.instance.config.stream_node_max_entries or 100
            limit = min(_NODES_TRIMMED_BY_DEFAULT * node_entries, _MOST_TRIMMED_BY_DEFAULT)
        max_length = length if self._max_length == _NOT_GIVEN else self._max_length
        return Trim(max_length, self._min_id, self._approximate, limit)

    def run(self, session: Session, key: bytes, stream: StreamValue) -> int:
        """Trim, and journal that in a form which does not depend on where nodes end.

        Returns the number of entries removed.
        """
        trim = self.bounds(session, stream.length)
        if self.ignores_groups():
            removed = stream.trim(trim)
        else:
            ids = stream.ids_to_trim(trim, self._policy == ACKED, stream.length)
            if not ids:
                return 0
            removed = len(ids)
            if len(stream.between(0, ids[-1], removed + 1)) > removed:
                _trim_around_references(session, key, stream, ids)
                return removed
            for group in stream.groups_by_name():
                acknowledge(session, key, group, _references(stream, group, ids))
            stream.trim(Trim(stream.length - removed, 0, False, 0))
        if removed:
            session.record([b"XTRIM", key, b"MAXLEN", format_int(stream.length)])
        return removed

    def growth_by_entry(
        self, session: Session, stream: StreamValue, entry_id: int, fields: list[bytes]
    ) -> int:
        """What adding an entry and then trimming would add to the stream's payload, at most."""
        trim = self.bounds(session, stream.length + 1)
        removes_new_entry = trim.max_length == 0 or entry_id < trim.min_id
        is_spared = self._policy == ACKED and entry_id > stream.read_by_all()
        if removes_new_entry and not is_spared and not 0 < trim.limit <= stream.length:
            return 0
        config = session.instance.config
        max_entries = config.stream_node_max_entries
        max_bytes = config.stream_node_max_bytes
        if self.ignores_groups():
            return stream.growth_by_entry(fields, trim, max_entries, max_bytes)
        ids = stream.ids_to_trim(trim, self._policy == ACKED, stream.length + 1)
        if ids and trim.limit and stream.last_node_has_room(fields, max_entries, max_bytes):
            # The new entry can make the last node too long for the limit, and then all of it stays.
            last_ids = stream.nodes[-1].ids
            earlier = [each for each in ids if each < last_ids[0]]
            if len(earlier) + len(last_ids) >= trim.limit:
                ids = earlier
        released = 0
        if ids and self._policy == DELREF:
            released = sum([len(_references(stream, each, ids)) for each in stream.groups.values()])
        return stream.growth_by_replacing(ids, fields, released)

    def _read_threshold(self, cursor: OptionCursor) -> bytes:
        if self.is_wanted:
            raise ReplyError(
                f"{SYNTAX}, MAXLEN and MINID options at the same time are not compatible"
            )
        self.is_wanted = True
        self._approximate = cursor.accept(b"~", 1)
        if not self._approximate:
            cursor.accept(b"=", 1)
        return cursor.word()


def _to_size(word: bytes, option: str) -> int:
    size = to_int(word)
    if size < 0:
        raise ReplyError(f"ERR The {option} argument must be >= 0.")
    return size


def _references(stream: StreamValue, group: ConsumerGroup, ids: list[int]) -> list[int]:
    """Those of a run of consecutive entries that are pending in a group."""
    pending = group.pending_ids.between(ids[0], ids[-1], group.pending_ids.size)
    return [entry_id for entry_id in pending if stream.find(entry_id) is not None]


def _trim_around_references(
    session: Session, key: bytes, stream: StreamValue, ids: list[int]
) -> None:
    """`ids` are all the entries, up to the last of them, that no group refers to."""
    for entry_id in ids:
        stream.trim_entry(entry_id)
    bound = [b"MAXLEN", b"0"] if ids[-1] == MAX_ID else [b"MINID", format_id(ids[-1] + 1)]
    session.record([b"XTRIM", key] + bound + [b"ACKED"])

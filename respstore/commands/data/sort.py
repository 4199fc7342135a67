"""SORT and SORT_RO. ALPHA compares bytes, as Redis does in the C locale."""

from typing import Final, final

from librt.vecs import append, vec
from mypy_extensions import mypyc_attr

from respstore.base.errors import REPLY_TOO_LARGE, SYNTAX, WRONG_TYPE, ReplyError
from respstore.base.limits import REPEATED_PICKS
from respstore.base.words import keyword
from respstore.commands.arguments.collections import recount_change, store_result
from respstore.commands.arguments.options import OptionCursor
from respstore.commands.arguments.sorted_sets import to_loose_float
from respstore.core.session import IN_SCRIPT, Session
from respstore.core.spec.command import Family
from respstore.core.spec.flags import GROWS, READ, WRITE
from respstore.core.spec.keys import KeySpec
from respstore.keyspace.events import LIST
from respstore.keyspace.partition import Partition
from respstore.resp.replies import Reply
from respstore.services.cluster.slots import key_slot, pattern_slot
from respstore.values.hash import HashValue
from respstore.values.list import ListValue
from respstore.values.scored import sorted_positions
from respstore.values.set import SetValue
from respstore.values.sorted_set import SortedSetValue

family: Final = Family("generic", since="1.0")

# How many words follow each option.
_OPERANDS: Final = {b"BY": 1, b"GET": 1, b"STORE": 1, b"LIMIT": 2}

_OPTIONS: Final = (
    "[BY by-pattern:pattern] [LIMIT offset:int count:int] [GET get-pattern:pattern]... "
    "[ASC|DESC] [ALPHA]"
)
_CATEGORIES: Final = "set sortedset list dangerous -keyspace"
# The source, and the keys that patterns name, which stand at no position.
_READ_KEYS: Final = [KeySpec("read", 1), KeySpec("read", 0)]
# Past this many GET patterns, the result is bounded as repeated picks are.
_UNBOUNDED_GETS: Final = 16


@final
@mypyc_attr(acyclic=True)
class _Pattern:
    """`#` for the element itself, or `prefix*suffix[->field]` for a key named after it."""

    def __init__(self, text: bytes) -> None:
        self._is_element = text == b"#"
        self._prefix, star, tail = text.partition(b"*")
        self.names_keys = len(star) > 0
        suffix, _, self._field = tail.partition(b"->")
        self._suffix = suffix if self._field else tail

    def look_up(self, db: Partition, element: bytes) -> bytes | None:
        if not self.names_keys:
            return element if self._is_element else None
        value = db.read(b"%b%b%b" % (self._prefix, element, self._suffix))
        if self._field:
            return value.get(self._field) if isinstance(value, HashValue) else None
        return bytes(value) if isinstance(value, (bytes, bytearray)) else None


@final
@mypyc_attr(acyclic=True)
class _Request:
    """`args` is the whole request, with the command's name in lower case."""

    def __init__(self, session: Session, args: list[bytes]) -> None:
        self.by: _Pattern | None = None
        self.gets: list[_Pattern] = []
        self.sorts = True
        self.descending = False
        self.alpha = False
        self.offset = 0
        self.count = -1
        self.destination: bytes | None = None
        options = OptionCursor(args, 2)
        while options.more():
            option = options.keyword()
            if not options.more(_OPERANDS.get(option, 0)):
                raise ReplyError(SYNTAX)
            if option == b"ASC" or option == b"DESC":
                self.descending = option == b"DESC"
            elif option == b"ALPHA":
                self.alpha = True
            elif option == b"LIMIT":
                self.offset = max(options.integer(), 0)
                self.count = options.integer()
            elif option == b"STORE" and args[0] == b"sort":
                self.destination = options.word()
            elif option == b"BY":
                self.by = _Pattern(options.word())
                if self.by.names_keys:
                    _check_access(session, args, "BY")
                else:
                    self.sorts = False
            elif option == b"GET":
                _check_access(session, args, "GET")
                self.gets.append(_Pattern(options.word()))
            else:
                raise ReplyError(SYNTAX)

    def span(self, size: int) -> tuple[int, int]:
        start = min(self.offset, size)
        return start, size if self.count < 0 else min(start + self.count, size)


def _check_access(session: Session, args: list[bytes], option: str) -> None:
    instance = session.instance
    command = instance.table[args[0]]
    if not instance.permissions.sees_all_keys(session, command, args):
        raise ReplyError(f"ERR {option} option of SORT denied due to insufficient ACL permissions.")


def _to_score(weight: bytes | None) -> float:
    if weight is None:
        return 0.0
    return to_loose_float(weight, "ERR One or more scores can't be converted into double")


def _sorted(db: Partition, elements: list[bytes], request: _Request) -> list[bytes]:
    """Takes `elements` as its own."""
    by = request.by
    if not request.alpha:
        scores = vec[float](capacity=len(elements))
        for element in elements:
            scores = append(scores, _to_score(element if by is None else by.look_up(db, element)))
        elements = [elements[position] for position in sorted_positions(scores, elements)]
    elif by is None:
        elements.sort()
    else:
        # Equal weights keep their order whichever the direction.
        if request.descending:
            elements.reverse()
        weights = [by.look_up(db, element) for element in elements]
        # A missing weight sorts before an empty one.
        presence = vec[float]([0.0 if weight is None else 1.0 for weight in weights])
        order = sorted_positions(presence, [weight or b"" for weight in weights])
        elements = [elements[position] for position in order]
    if request.descending:
        elements.reverse()
    return elements


def _in_own_order(value: ListValue | SortedSetValue, start: int, stop: int) -> list[bytes]:
    if isinstance(value, ListValue):
        return value.slice(start, stop)
    return value.span(start, stop).members


def _chosen(session: Session, value: object, request: _Request) -> list[bytes]:
    """The elements that LIMIT keeps, in order."""
    if value is None:
        return []
    if not isinstance(value, (ListValue, SetValue, SortedSetValue)):
        raise ReplyError(WRONG_TYPE)
    size = value.size()
    start, stop = request.span(size)
    if request.sorts:
        elements = value.names() if isinstance(value, SetValue) else _in_own_order(value, 0, size)
        return _sorted(session.db, elements, request)[start:stop]
    if isinstance(value, SetValue):
        # A set's own order is arbitrary, so it must not reach a stored list or a script.
        if request.destination is not None or session.context == IN_SCRIPT:
            return sorted(value.walk(), reverse=request.descending)[start:stop]
        return value.names()[start:stop]
    if request.descending:
        return _in_own_order(value, size - stop, size - start)[::-1]
    return _in_own_order(value, start, stop)


def _looked_up(session: Session, elements: list[bytes], request: _Request) -> list[bytes | None]:
    """What the GET patterns give for each element."""
    results: list[bytes | None] = []
    reply_bytes = 0
    for element in elements:
        for pattern in request.gets:
            result = pattern.look_up(session.db, element)
            results.append(result)
            if request.destination is None:
                reply_bytes += len(result or b"") + len(b"_\r\n")
                session.check_reply_size(reply_bytes)
    return results


def _sort(session: Session, args: list[bytes]) -> Reply:
    request = _Request(session, args)
    db = session.db
    elements = _chosen(session, db.read(args[1]), request)
    gets = request.gets
    if len(gets) > _UNBOUNDED_GETS and len(gets) * len(elements) > REPEATED_PICKS:
        raise ReplyError(REPLY_TOO_LARGE)
    results = _looked_up(session, elements, request) if gets else []
    destination = request.destination
    if destination is None:
        return results if gets else elements
    stored = [result or b"" for result in results] if gets else elements
    size = store_result(db, destination, ListValue(stored), LIST, b"sortstore")
    if stored and session.is_journalled():
        # The result is journalled, as the order of ties depends on how the source is held.
        session.record([b"DEL", destination])
        session.record([b"RPUSH", destination] + stored)
    recount_change(db, max(size, 1))
    return size


def _sort_keys(args: list[bytes]) -> list[tuple[int, str]]:
    """The source, and the destination of the last STORE."""
    uses = [(1, "read")]
    position = 2
    while position < len(args) - 1:
        option = keyword(args[position])
        if option == b"STORE":
            uses[1:] = [(position + 1, "overwrite")]
        position += 1 + _OPERANDS.get(option, 0)
    return uses


def _cluster_refusal(args: list[bytes]) -> str | None:
    position = 2
    while position + 1 < len(args):
        option, pattern = args[position].upper(), args[position + 1]
        looks_up = (option == b"BY" and b"*" in pattern) or (option == b"GET" and pattern != b"#")
        if looks_up and pattern_slot(pattern) != key_slot(args[1]):
            return (
                f"ERR {option.decode()} option of SORT denied in Cluster mode when keys formed "
                "by the pattern may be in different slots."
            )
        position += 1 + _OPERANDS.get(option, 0)
    return None


@family.command(
    f"SORT key:read {_OPTIONS} [STORE destination:overwrite]",
    WRITE | GROWS,
    "Sort a list, set or sorted set, and return or store the result.",
    categories=_CATEGORIES,
    key_specs=[*_READ_KEYS, KeySpec("overwrite", 0)],
    find_keys=_sort_keys,
    cluster_refusal=_cluster_refusal,
)
def sort(session: Session, key: bytes, words: list[bytes]) -> Reply:
    return _sort(session, [b"sort", key] + words)


@family.command(
    f"SORT_RO key:read {_OPTIONS}",
    READ,
    "Sort a list, set or sorted set.",
    since="7.0",
    categories=_CATEGORIES,
    key_specs=_READ_KEYS,
    cluster_refusal=_cluster_refusal,
)
def sort_ro(session: Session, key: bytes, words: list[bytes]) -> Reply:
    return _sort(session, [b"sort_ro", key] + words)

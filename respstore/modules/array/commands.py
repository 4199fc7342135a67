"""The commands that write arrays and read them by index. `queries.py` has those that search."""

from typing import Final

from respstore.base.errors import NO_SUCH_KEY, SYNTAX, ReplyError, wrong_arity
from respstore.base.numbers import to_int
from respstore.base.words import keyword
from respstore.commands.arguments.collections import recount_change
from respstore.commands.arguments.quota import check_growth, has_quota
from respstore.core.session import Session
from respstore.core.spec.command import Family
from respstore.core.spec.flags import FAST, GROWS, READ, WRITE
from respstore.keyspace.events import ARRAY
from respstore.keyspace.partition import Partition
from respstore.modules.array import queries
from respstore.modules.array.arguments import as_array, index_reply, to_index
from respstore.modules.array.layout import describe_layout
from respstore.modules.array.value import LAST_INDEX, NO_CURSOR, ArrayValue
from respstore.resp.replies import Reply

family: Final = Family("array")
searches: Final = queries.family

_LONGEST_RANGE: Final = 1_000_000


# Writing


def _growth(value: ArrayValue | None, indexes: list[int], elements: list[bytes]) -> int:
    """Of an index given twice, the last element stands."""
    added_bytes = 0
    for index, element in dict(zip(indexes, elements, strict=True)).items():
        present = None if value is None else value.get(index)
        added_bytes += len(element) - len(present or b"")
    return added_bytes


def _writable(
    db: Partition, key: bytes, value: ArrayValue | None, indexes: list[int], elements: list[bytes]
) -> ArrayValue:
    """The array that `db.write(key)` returned, made if absent, once the quota allows the write."""
    if has_quota(db):
        check_growth(db, value, _growth(value, indexes, elements))
    if value is None:
        value = ArrayValue()
        db.add(key, value)
    return value


def _fill(
    db: Partition,
    key: bytes,
    value: ArrayValue,
    indexes: list[int],
    elements: list[bytes],
    event: bytes,
) -> int:
    """Returns how many of the indexes were empty."""
    size_before = value.size()
    for position, index in enumerate(indexes):
        value.put(index, elements[position])
    added = value.size() - size_before
    db.changed(key, ARRAY, event)
    recount_change(db, len(elements))
    return added


def _assign(
    db: Partition, key: bytes, indexes: list[int], elements: list[bytes], event: bytes
) -> int:
    value = _writable(db, key, as_array(db.write(key)), indexes, elements)
    return _fill(db, key, value, indexes, elements, event)


@family.command(
    "ARSET key:edit index:int value...",
    WRITE | GROWS | FAST,
    "Set the elements of an array from an index on.",
    since="8.8",
)
def arset(session: Session, key: bytes, index: bytes, elements: list[bytes]) -> int:
    first = to_index(index)
    if first + len(elements) - 1 > LAST_INDEX:
        raise ReplyError("ERR array index overflow")
    indexes = [first + position for position in range(len(elements))]
    return _assign(session.db, key, indexes, elements, b"arset")


@family.command(
    "ARMSET key:edit (index:int value)...",
    WRITE | GROWS | FAST,
    "Set the elements of an array at some indexes.",
    since="8.8",
)
def armset(session: Session, key: bytes, pairs: list[bytes]) -> int:
    if len(pairs) % 2:
        raise wrong_arity("armset")
    return _assign(session.db, key, [to_index(word) for word in pairs[::2]], pairs[1::2], b"armset")


@family.command(
    "ARINSERT key:edit value...",
    WRITE | GROWS | FAST,
    "Write elements at an array's cursor, and move it on.",
    since="8.8",
)
def arinsert(session: Session, key: bytes, elements: list[bytes]) -> Reply:
    db = session.db
    value = as_array(db.write(key))
    first = 0 if value is None else value.cursor + 1
    last = first + len(elements) - 1
    if last > LAST_INDEX:
        raise ReplyError("ERR insert index overflow")
    indexes = [first + position for position in range(len(elements))]
    value = _writable(db, key, value, indexes, elements)
    value.cursor = last
    _fill(db, key, value, indexes, elements, b"arinsert")
    return index_reply(last)


@family.command(
    "ARRING key:edit size:int value...",
    WRITE | GROWS,
    "Write elements at an array's cursor, going back to index 0 at a given size.",
    since="8.8",
)
def arring(session: Session, key: bytes, size_word: bytes, elements: list[bytes]) -> int:
    size = to_int(size_word, "ERR invalid size")
    if size <= 0:
        raise ReplyError("ERR size must be positive")
    db = session.db
    value = as_array(db.write(key))
    ring = ArrayValue() if value is None else value.as_ring(size)
    indexes = [(ring.cursor + 1 + position) % size for position in range(len(elements))]
    if has_quota(db):
        dropped_bytes = 0 if value is None else value.payload_bytes() - ring.payload_bytes()
        check_growth(db, value, _growth(ring, indexes, elements) - dropped_bytes)
    if value is None:
        db.add(key, ring)
    elif ring is not value:
        db.replace(key, ring)
    last = ring.cursor = indexes[-1]
    _fill(db, key, ring, indexes, elements, b"arring")
    return last


@family.command(
    "ARSEEK key:edit index:int",
    WRITE | FAST,
    "Choose where an array's next insertion goes.",
    since="8.8",
)
def arseek(session: Session, key: bytes, index: bytes) -> bool:
    next_index = to_index(index, LAST_INDEX + 1)
    value = as_array(session.db.write(key))
    if value is None:
        return False
    value.cursor = next_index - 1
    session.db.changed(key, ARRAY, b"arseek")
    return True


def _remove(db: Partition, key: bytes, firsts: list[int], lasts: list[int], event: bytes) -> int:
    value = as_array(db.write(key))
    if value is None:
        return 0
    removed = 0
    for position, first in enumerate(firsts):
        removed += value.remove_range(min(first, lasts[position]), max(first, lasts[position]))
    if removed:
        db.shrunk(key, value, ARRAY, event)
        recount_change(db, removed)
    return removed


@family.command(
    "ARDEL key:trim index:int...", WRITE | FAST, "Remove elements from an array.", since="8.8"
)
def ardel(session: Session, key: bytes, words: list[bytes]) -> int:
    indexes = [to_index(word) for word in words]
    return _remove(session.db, key, indexes, indexes, b"ardel")


@family.command(
    "ARDELRANGE key:trim (start:int end:int)...", WRITE, "Remove ranges from an array.", since="8.8"
)
def ardelrange(session: Session, key: bytes, words: list[bytes]) -> int:
    if len(words) % 2:
        raise wrong_arity("ardelrange")
    ends = [to_index(word) for word in words]
    return _remove(session.db, key, ends[::2], ends[1::2], b"ardelrange")


# Reading


@family.command("ARGET key:read index:int", READ | FAST, "Get an array's element.", since="8.8")
def arget(session: Session, key: bytes, word: bytes) -> bytes | None:
    value = as_array(session.db.read(key))
    index = to_index(word)
    return None if value is None else value.get(index)


@family.command(
    "ARMGET key:read index:int...", READ | FAST, "Get several elements of an array.", since="8.8"
)
def armget(session: Session, key: bytes, words: list[bytes]) -> Reply:
    value = as_array(session.db.read(key))
    indexes = [to_index(word) for word in words]
    return [None if value is None else value.get(index) for index in indexes]


@family.command(
    "ARGETRANGE key:read start:int end:int",
    READ,
    "Get a range of an array, with nil for each gap.",
    since="8.8",
)
def argetrange(session: Session, key: bytes, start: bytes, end: bytes) -> Reply:
    first, last = to_index(start), to_index(end)
    value = as_array(session.db.read(key)) or ArrayValue()
    if abs(last - first) >= _LONGEST_RANGE:
        raise ReplyError(f"ERR range exceeds maximum of {_LONGEST_RANGE} items")
    found = value.with_gaps(min(first, last), max(first, last))
    if first > last:
        found.reverse()
    return found


@family.command(
    "ARLASTITEMS key:read count:int [REV]", READ, "Get an array's latest insertions.", since="8.8"
)
def arlastitems(session: Session, key: bytes, count_word: bytes, words: list[bytes]) -> Reply:
    count = to_int(count_word, "ERR invalid COUNT")
    if count <= 0:
        return []
    if len(words) > 1:
        raise wrong_arity("arlastitems")
    if words and keyword(words[0]) != b"REV":
        raise ReplyError(SYNTAX)
    value = as_array(session.db.read(key))
    if value is None:
        return []
    start = value.length() - 1 if value.cursor == NO_CURSOR else value.cursor
    found = value.newest_first(start, min(count, value.size()), stops_at_gap=False)
    if not words:
        found.reverse()
    return found


@family.command("ARCOUNT key:read", READ | FAST, "Count an array's elements.", since="8.8")
def arcount(session: Session, key: bytes) -> int:
    value = as_array(session.db.read(key))
    return 0 if value is None else value.size()


@family.command(
    "ARLEN key:read", READ | FAST, "Give one more than an array's highest index.", since="8.8"
)
def arlen(session: Session, key: bytes) -> Reply:
    value = as_array(session.db.read(key))
    return 0 if value is None else index_reply(value.length())


@family.command(
    "ARNEXT key:read", READ | FAST, "Give the index of an array's next insertion.", since="8.8"
)
def arnext(session: Session, key: bytes) -> Reply:
    value = as_array(session.db.read(key))
    if value is None:
        return 0
    return None if value.cursor == LAST_INDEX else index_reply(value.cursor + 1)


@family.command("ARINFO key:read [FULL]", READ, "Describe an array and its slices.", since="8.8")
def arinfo(session: Session, key: bytes, words: list[bytes]) -> Reply:
    if len(words) > 1 or (words and keyword(words[0]) != b"FULL"):
        raise ReplyError(SYNTAX)
    value = as_array(session.db.read(key))
    if value is None:
        raise ReplyError(NO_SUCH_KEY)
    facts: dict[str, Reply] = {
        "count": value.size(),
        "len": index_reply(value.length()),
        "next-insert-index": 0 if value.cursor == LAST_INDEX else index_reply(value.cursor + 1),
    }
    return facts | describe_layout(value, session.instance.config, bool(words))

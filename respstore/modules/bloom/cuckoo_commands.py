"""Commands on cuckoo filters.

A new filter's shape can come from directives, which may differ where the journal is replayed. So
its creation is journalled as the CF.LOADCHUNK of its header.
"""

from typing import Final

from respstore.base.errors import ReplyError, wrong_arity
from respstore.base.numbers import INT64_MAX, to_int
from respstore.commands.arguments.options import OptionCursor
from respstore.commands.arguments.quota import check_growth
from respstore.core.session import Session
from respstore.core.spec.command import Family
from respstore.core.spec.flags import FAST, GROWS, READ, WRITE
from respstore.modules.bloom import SINCE, chunks, handling, limits
from respstore.modules.bloom.cuckoo import CuckooFilter, power_of_two_from
from respstore.modules.bloom.handling import IN_FAST, NOT_FOUND, NOT_IN_FAST
from respstore.resp.replies import OK, Reply, labelled

cuckoo_filters: Final = Family("cf", "cuckoo", since=SINCE)

# What becomes of an item, as CF.INSERTNX reports it.
_ADDED: Final = 1
_PRESENT: Final = 0
_NO_ROOM: Final = -1
_BAD_POSITION: Final = "Invalid position"
_INSERT_USAGE: Final = "key:insert [CAPACITY capacity:int] [NOCREATE] ITEMS item..."
# What RedisBloom spends beside the slots, which CF.INFO counts in the size.
_FILTER_BYTES: Final = 40
_TABLE_BYTES: Final = 16


def _existing(found: object) -> CuckooFilter:
    if isinstance(found, CuckooFilter):
        return found
    raise handling.mismatch(found, NOT_FOUND)


def _new_filter(
    session: Session, capacity: int, bucket_size: int, most_kicks: int, expansion: int
) -> CuckooFilter:
    if capacity < 2 * bucket_size:
        raise ReplyError("ERR Could not create filter")
    buckets = power_of_two_from(capacity // bucket_size)
    value = CuckooFilter(buckets, bucket_size, most_kicks, power_of_two_from(expansion))
    handling.check_new_size(session.db, value.next_table_bytes(), handling.NO_ROOM_FOR_FILTER)
    value.grow()
    return value


def _store(session: Session, key: bytes, value: CuckooFilter, header: bytes) -> None:
    session.db.add(key, value)
    session.record([b"CF.LOADCHUNK", key, b"1", header])


def _option(words: list[bytes], name: str, low: int, high: int, default: int) -> int:
    position = handling.position_of(name.encode(), words)
    if position < 0:
        return default
    unreadable = f"Couldn't parse {name}"
    word = OptionCursor(words, position + 1, unreadable).word()
    out_of_range = f"{name}: value must be in the range [{low}, {high}]"
    return handling.to_bounded(word, low, high, unreadable, out_of_range)


@cuckoo_filters.command(
    "CF.RESERVE key:insert capacity:int [BUCKETSIZE bucketsize:int]"
    " [MAXITERATIONS maxiterations:int] [EXPANSION expansion:int]",
    WRITE | GROWS,
    "Create a cuckoo filter.",
    categories=IN_FAST,
)
def reserve(session: Session, key: bytes, items: bytes, words: list[bytes]) -> Reply:
    if len(words) % 2:
        raise wrong_arity("cf.reserve")
    config = session.instance.config
    capacity = to_int(items, "Bad capacity")
    most_kicks = _option(words, "MAXITERATIONS", 1, limits.MOST_KICKS, config.cf_max_iterations)
    bucket_size = _option(words, "BUCKETSIZE", 1, limits.MOST_BUCKET_SIZE, config.cf_bucket_size)
    expansion = _option(words, "EXPANSION", 0, limits.MOST_EXPANSION, config.cf_expansion_factor)
    if not 2 * bucket_size <= capacity <= limits.MOST_CAPACITY:
        raise ReplyError(f"Capacity must be in the range [2 * BUCKETSIZE, {limits.MOST_CAPACITY}]")
    handling.expect_no_filter(session.db.write(key), CuckooFilter)
    value = _new_filter(session, capacity, bucket_size, most_kicks, expansion)
    _store(session, key, value, chunks.cuckoo_header(value))
    handling.changed(session.db, key)
    return OK


def _add_each(value: CuckooFilter, items: list[bytes], only_new: bool) -> list[int]:
    outcomes: list[int] = []
    for item in items:
        if only_new and value.occurrences(item):
            outcomes.append(_PRESENT)
        else:
            outcomes.append(_ADDED if value.add(item) else _NO_ROOM)
    return outcomes


def _add(
    session: Session, key: bytes, found: object, items: list[bytes], only_new: bool, capacity: int
) -> list[int]:
    """`capacity` is for the filter that is created if none was found."""
    db, config = session.db, session.instance.config
    if found is None:
        kicks, expansion = config.cf_max_iterations, config.cf_expansion_factor
        value = _new_filter(session, capacity, config.cf_bucket_size, kicks, expansion)
    else:
        value = _existing(found)
    if len(value.tables) >= config.cf_max_expansions and not db.keyspace.execution.replaying:
        raise ReplyError("Maximum expansions reached")
    if found is None:
        header = chunks.cuckoo_header(value)
        outcomes = _add_each(value, items, only_new)
        check_growth(db, None, value.payload_bytes())
        _store(session, key, value, header)
        session.record([b"CF.INSERTNX" if only_new else b"CF.INSERT", key, b"ITEMS", *items])
    else:
        most_growth = value.next_table_bytes() if len(items) == 1 else limits.MOST_BYTES
        if value.expansion and handling.may_pass_quota(db, value, most_growth):
            trial = value.copy()
            _add_each(trial, items, only_new)
            handling.check_trial(db, value, trial)
        outcomes = _add_each(value, items, only_new)
    if outcomes[0] != _NO_ROOM or len(outcomes) > 1:
        handling.changed(db, key)
    return outcomes


def _add_one(session: Session, key: bytes, item: bytes, only_new: bool) -> Reply:
    found, capacity = session.db.write(key), session.instance.config.cf_initial_size
    outcome = _add(session, key, found, [item], only_new, capacity)[0]
    if outcome == _NO_ROOM:
        may_grow = _existing(found).expansion > 0
        raise ReplyError("ERR Insufficient memory" if may_grow else "Filter is full")
    return handling.truth(outcome == _ADDED)


def _insert(session: Session, key: bytes, words: list[bytes], only_new: bool) -> list[int]:
    config = session.instance.config
    capacity, creates = config.cf_initial_size, True
    command = "cf.insertnx" if only_new else "cf.insert"
    options = OptionCursor(words, 0, f"ERR wrong number of arguments for '{command}' command")
    # RedisBloom reads only the first letter of an option's name.
    while not (name := options.keyword()).startswith(b"I"):
        if name.startswith(b"C"):
            capacity = options.integer("Bad capacity")
            is_small = capacity < 2 * config.cf_bucket_size
            if capacity > limits.MOST_CAPACITY or (
                is_small and not session.db.keyspace.execution.replaying
            ):
                raise ReplyError(
                    f"Capacity must be in the range [cf-bucket-size * 2, {limits.MOST_CAPACITY}]"
                )
        elif name.startswith(b"N"):
            creates = False
        else:
            raise ReplyError(handling.UNKNOWN_OPTION)
    items = [options.word(), *options.rest()]
    found = session.db.write(key)
    return _add(session, key, found if creates else _existing(found), items, only_new, capacity)


@cuckoo_filters.command(
    "CF.ADD key:insert item",
    WRITE | GROWS,
    "Add an item to a cuckoo filter, which is created if need be.",
    categories=NOT_IN_FAST,
)
def add(session: Session, key: bytes, item: bytes) -> Reply:
    return _add_one(session, key, item, False)


@cuckoo_filters.command(
    "CF.ADDNX key:insert item",
    WRITE | GROWS,
    "Add an item to a cuckoo filter, unless that may hold it.",
    categories=NOT_IN_FAST,
)
def add_if_new(session: Session, key: bytes, item: bytes) -> Reply:
    return _add_one(session, key, item, True)


@cuckoo_filters.command(
    f"CF.INSERT {_INSERT_USAGE}",
    WRITE | GROWS,
    "Add items to a cuckoo filter, and say how to create it if it is absent.",
    categories=NOT_IN_FAST,
)
def insert(session: Session, key: bytes, words: list[bytes]) -> Reply:
    outcomes = _insert(session, key, words, False)
    if session.reads_resp3():
        return [handling.truth(outcome == _ADDED) for outcome in outcomes]
    return outcomes


@cuckoo_filters.command(
    f"CF.INSERTNX {_INSERT_USAGE}",
    WRITE | GROWS,
    "Add to a cuckoo filter those of the items that it does not hold.",
    categories=NOT_IN_FAST,
)
def insert_if_new(session: Session, key: bytes, words: list[bytes]) -> Reply:
    return _insert(session, key, words, True)


def _occurrences(found: object, item: bytes) -> int:
    return found.occurrences(item) if isinstance(found, CuckooFilter) else 0


@cuckoo_filters.command(
    "CF.EXISTS key:read item",
    READ | FAST,
    "Say whether a cuckoo filter may hold an item.",
    categories=NOT_IN_FAST,
)
def exists(session: Session, key: bytes, item: bytes) -> Reply:
    return handling.truth(_occurrences(session.db.read(key), item) > 0)


@cuckoo_filters.command(
    "CF.MEXISTS key:read item...",
    READ | FAST,
    "Say of each item whether a cuckoo filter may hold it.",
    categories=NOT_IN_FAST,
)
def exist(session: Session, key: bytes, items: list[bytes]) -> Reply:
    found = session.db.read(key)
    return [handling.truth(_occurrences(found, item) > 0) for item in items]


@cuckoo_filters.command(
    "CF.COUNT key:read item",
    READ | FAST,
    "Estimate how many times a cuckoo filter holds an item.",
    categories=NOT_IN_FAST,
)
def count(session: Session, key: bytes, item: bytes) -> int:
    return _occurrences(session.db.read(key), item)


@cuckoo_filters.command(
    "CF.DEL key:trim item",
    WRITE | FAST,
    "Delete an item from a cuckoo filter once.",
    categories=NOT_IN_FAST,
)
def delete(session: Session, key: bytes, item: bytes) -> Reply:
    found = session.db.write(key)
    if not isinstance(found, CuckooFilter):
        raise ReplyError("Not found")
    was_held = found.delete(item)
    if was_held:
        handling.changed(session.db, key)
    return handling.truth(was_held)


@cuckoo_filters.command(
    "CF.COMPACT key:edit",
    WRITE | FAST,
    "Move a cuckoo filter's items into as few tables as will hold them.",
    categories=NOT_IN_FAST,
)
def compact(session: Session, key: bytes) -> Reply:
    found = session.db.write(key)
    if not isinstance(found, CuckooFilter):
        raise ReplyError("Cuckoo filter was not found")
    found.compact(True)
    handling.changed(session.db, key)
    return OK


@cuckoo_filters.command("CF.INFO key:peek", READ | FAST, "Describe a cuckoo filter.")
def info(session: Session, key: bytes) -> Reply:
    value = _existing(session.db.read(key))
    return labelled(
        {
            "Size": _FILTER_BYTES + _TABLE_BYTES * len(value.tables) + value.payload_bytes(),
            "Number of buckets": value.buckets,
            "Number of filters": len(value.tables),
            "Number of items inserted": value.count,
            "Number of items deleted": value.deletions,
            "Bucket size": value.bucket_size,
            "Expansion rate": value.expansion,
            "Max iterations": value.most_kicks,
        }
    )


@cuckoo_filters.command(
    "CF.DEBUG key:peek",
    READ | FAST,
    "Describe a cuckoo filter in one line.",
    categories=NOT_IN_FAST,
)
def debug(session: Session, key: bytes) -> Reply:
    value = _existing(session.db.read(key))
    return (
        f"bktsize:{value.bucket_size} buckets:{value.buckets} items:{value.count}"
        f" deletes:{value.deletions} filters:{len(value.tables)}"
        f" max_iterations:{value.most_kicks} expansion:{value.expansion}"
    )


@cuckoo_filters.command(
    "CF.SCANDUMP key:read iterator:int",
    READ | FAST,
    "Get the next chunk of a cuckoo filter, for CF.LOADCHUNK.",
    categories=NOT_IN_FAST,
)
def scan_dump(session: Session, key: bytes, iterator: bytes) -> Reply:
    cursor = handling.to_bounded(iterator, 0, INT64_MAX, _BAD_POSITION)
    value = _existing(session.db.read(key))
    if value.count and cursor == 0:
        return [chunks.HEADER_CURSOR, chunks.cuckoo_header(value)]
    chunk = chunks.chunk_after(value.tables, cursor) if value.count else b""
    if not chunk:
        return [0, None]
    return [cursor + len(chunk), chunk]


def _from_header(session: Session, header: bytes) -> CuckooFilter:
    if len(header) != chunks.CUCKOO_HEADER.size:
        raise ReplyError("Invalid header")
    value, sizes = chunks.planned_cuckoo(header)
    if not sizes:
        raise ReplyError("Couldn't create filter!")
    handling.check_new_size(session.db, sum(sizes), handling.NO_ROOM_FOR_FILTER)
    for size in sizes:
        value.adopt(bytearray(size))
    return value


@cuckoo_filters.command(
    "CF.LOADCHUNK key:update iterator:int data",
    WRITE | GROWS,
    "Restore a chunk of a cuckoo filter that CF.SCANDUMP gave.",
    categories=NOT_IN_FAST,
)
def load_chunk(session: Session, key: bytes, iterator: bytes, data: bytes) -> Reply:
    cursor = to_int(iterator, _BAD_POSITION)
    if cursor == 0:
        raise ReplyError(_BAD_POSITION)
    found = session.db.write(key)
    if cursor == chunks.HEADER_CURSOR:
        handling.expect_no_filter(found, CuckooFilter)
        session.db.add(key, _from_header(session, data))
    else:
        table, start = chunks.table_at(_existing(found).tables, cursor - len(data) - 1)
        if not 0 < len(data) <= len(table) - start:
            raise ReplyError("Couldn't load chunk!")
        table[start : start + len(data)] = data
    handling.changed(session.db, key)
    return OK

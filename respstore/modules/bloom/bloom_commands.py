"""Commands on Bloom filters.

A new filter's shape can come from directives, which may differ where the journal is replayed. So
its creation is journalled as the BF.LOADCHUNK of its header.
"""

from typing import Final

from respstore.base.errors import ReplyError, wrong_arity
from respstore.base.numbers import to_int
from respstore.base.words import keyword
from respstore.commands.arguments.options import OptionCursor
from respstore.commands.arguments.quota import check_growth
from respstore.core.session import Session
from respstore.core.spec.command import Family
from respstore.core.spec.flags import FAST, GROWS, READ, WRITE
from respstore.modules.bloom import SINCE, bloom, chunks, handling
from respstore.modules.bloom.bloom import BloomFilter
from respstore.modules.bloom.handling import IN_FAST, NOT_FOUND, NOT_IN_FAST
from respstore.modules.bloom.limits import MOST_BYTES, MOST_CAPACITY, MOST_EXPANSION
from respstore.resp.replies import OK, Reply, labelled

bloom_filters: Final = Family("bf", "bloom", since=SINCE)

_HIGHEST_ERROR_RATE: Final = 0.25
_BAD_DATA: Final = "ERR received bad data"
# What RedisBloom spends beside the bits, which BF.INFO counts in the size.
_FILTER_BYTES: Final = 32
_LAYER_BYTES: Final = 64
_FACT_NAMES: Final = {
    b"CAPACITY": "Capacity",
    b"SIZE": "Size",
    b"FILTERS": "Number of filters",
    b"ITEMS": "Number of items inserted",
    b"EXPANSION": "Expansion rate",
}


def _existing(found: object) -> BloomFilter:
    if isinstance(found, BloomFilter):
        return found
    raise handling.mismatch(found, NOT_FOUND)


def _new_filter(
    session: Session, error_rate: float, capacity: int, expansion: int, scales: bool
) -> BloomFilter:
    options = bloom.EXACT_SIZE | bloom.WIDE_HASH
    error_rate = min(error_rate, _HIGHEST_ERROR_RATE)
    if scales and expansion:
        error_rate /= 2
    else:
        options |= bloom.NONSCALING
    if error_rate == 0.0:
        raise ReplyError("ERR could not create filter")
    layer = bloom.plan_layer(capacity, error_rate, options)
    handling.check_new_size(session.db, layer.byte_count, handling.NO_ROOM_FOR_FILTER)
    layer.allocate()
    return BloomFilter(options, expansion, [layer])


def _store(session: Session, key: bytes, value: BloomFilter, header: bytes) -> None:
    session.db.add(key, value)
    session.record([b"BF.LOADCHUNK", key, b"1", header])


@bloom_filters.command(
    "BF.RESERVE key:insert error_rate:float capacity:int [EXPANSION expansion:int] [NONSCALING]",
    WRITE | GROWS,
    "Create a Bloom filter.",
    categories=IN_FAST,
)
def reserve(session: Session, key: bytes, rate: bytes, items: bytes, words: list[bytes]) -> Reply:
    if len(words) > 3:
        raise wrong_arity("bf.reserve")
    error_rate = handling.to_fraction(
        rate, "ERR bad error rate", "ERR error rate must be in the range (0.000000, 1.000000)"
    )
    out_of_range = f"ERR capacity must be in the range [1, {MOST_CAPACITY}]"
    capacity = handling.to_bounded(items, 1, MOST_CAPACITY, "ERR bad capacity", out_of_range)
    expansion = session.instance.config.bf_expansion_factor
    scales = expansion != 0 and handling.position_of(b"NONSCALING", words) < 0
    position = handling.position_of(b"EXPANSION", words)
    if position >= 0:
        expansion = OptionCursor(words, position + 1, "ERR no expansion").integer(
            "ERR bad expansion"
        )
        if expansion and not scales:
            raise ReplyError("Nonscaling filters cannot expand")
        if not 0 <= expansion <= MOST_EXPANSION:
            raise ReplyError(f"ERR expansion must be in the range [0, {MOST_EXPANSION}]")
    handling.expect_no_filter(session.db.write(key), BloomFilter)
    value = _new_filter(session, error_rate, capacity, expansion, scales)
    _store(session, key, value, chunks.bloom_header(value))
    handling.changed(session.db, key)
    return OK


def _add_each(value: BloomFilter, items: list[bytes]) -> list[Reply]:
    replies: list[Reply] = []
    for item in items:
        outcome = value.add(item)
        if outcome == bloom.FULL:
            replies.append(ReplyError("ERR non scaling filter is full"))
            break
        if outcome == bloom.CANNOT_GROW:
            replies.append(ReplyError("ERR problem inserting into filter"))
        else:
            replies.append(handling.truth(outcome == bloom.ADDED))
    return replies


def _add_to_new(
    session: Session, key: bytes, value: BloomFilter, items: list[bytes]
) -> list[Reply]:
    header = chunks.bloom_header(value)
    replies = _add_each(value, items)
    check_growth(session.db, None, value.payload_bytes())
    _store(session, key, value, header)
    session.record([b"BF.MADD", key, *items])
    handling.changed(session.db, key)
    return replies


def _add(session: Session, key: bytes, found: object, items: list[bytes]) -> list[Reply]:
    db = session.db
    if found is None:
        config = session.instance.config
        capacity, expansion = config.bf_initial_size, config.bf_expansion_factor
        value = _new_filter(session, config.bf_error_rate, capacity, expansion, True)
        return _add_to_new(session, key, value, items)
    value = _existing(found)
    if handling.may_pass_quota(db, value, MOST_BYTES) and value.may_grow(len(items)):
        trial = value.copy()
        _add_each(trial, items)
        handling.check_trial(db, value, trial)
    replies = _add_each(value, items)
    if not isinstance(replies[0], ReplyError) or len(replies) > 1:
        handling.changed(db, key)
    return replies


@bloom_filters.command(
    "BF.ADD key:insert item",
    WRITE | GROWS,
    "Add an item to a Bloom filter, which is created if need be.",
    categories=NOT_IN_FAST,
)
def add(session: Session, key: bytes, item: bytes) -> Reply:
    reply = _add(session, key, session.db.write(key), [item])[0]
    if isinstance(reply, ReplyError):
        raise reply
    return reply


@bloom_filters.command(
    "BF.MADD key:insert item...",
    WRITE | GROWS,
    "Add items to a Bloom filter, which is created if need be.",
    categories=NOT_IN_FAST,
)
def add_many(session: Session, key: bytes, items: list[bytes]) -> Reply:
    return _add(session, key, session.db.write(key), items)


@bloom_filters.command(
    "BF.INSERT key:insert [CAPACITY capacity:int] [ERROR error_rate:float]"
    " [EXPANSION expansion:int] [NOCREATE] [NONSCALING] ITEMS item...",
    WRITE | GROWS,
    "Add items to a Bloom filter, and say how to create it if it is absent.",
    categories=NOT_IN_FAST,
)
def insert(session: Session, key: bytes, words: list[bytes]) -> Reply:
    config = session.instance.config
    error_rate, capacity = config.bf_error_rate, config.bf_initial_size
    expansion = config.bf_expansion_factor
    creates, scales = True, expansion != 0
    options = OptionCursor(words, 0, "ERR wrong number of arguments for 'bf.insert' command")
    # RedisBloom reads only as much of an option's name as tells it from the others.
    while not (name := options.keyword()).startswith(b"I"):
        if name.startswith(b"ER"):
            error_rate = handling.to_fraction(options.word(), "Bad error rate")
        elif name.startswith(b"E"):
            expansion = handling.to_bounded(options.word(), 0, MOST_EXPANSION, "Bad expansion")
        elif name.startswith(b"C"):
            capacity = handling.to_bounded(options.word(), 1, MOST_CAPACITY, "Bad capacity")
        elif not name.startswith(b"N"):
            raise ReplyError(handling.UNKNOWN_OPTION)
        elif name[2:3] == b"C":
            creates = False
        else:
            scales = False
    items = [options.word(), *options.rest()]
    found = session.db.write(key)
    if found is None and creates:
        value = _new_filter(session, error_rate, capacity, expansion, scales)
        return _add_to_new(session, key, value, items)
    return _add(session, key, _existing(found), items)


@bloom_filters.command(
    "BF.EXISTS key:read item",
    READ | FAST,
    "Say whether a Bloom filter may hold an item.",
    categories=NOT_IN_FAST,
)
def exists(session: Session, key: bytes, item: bytes) -> Reply:
    found = session.db.read(key)
    return handling.truth(isinstance(found, BloomFilter) and found.holds(item))


@bloom_filters.command(
    "BF.MEXISTS key:read item...",
    READ | FAST,
    "Say of each item whether a Bloom filter may hold it.",
    categories=NOT_IN_FAST,
)
def exist(session: Session, key: bytes, items: list[bytes]) -> Reply:
    found = session.db.read(key)
    return [handling.truth(isinstance(found, BloomFilter) and found.holds(item)) for item in items]


@bloom_filters.command(
    "BF.CARD key:peek", READ | FAST, "Count the items that were added to a Bloom filter."
)
def cardinality(session: Session, key: bytes) -> int:
    found = session.db.read(key)
    return 0 if found is None else _existing(found).count


@bloom_filters.command(
    "BF.INFO key:peek [CAPACITY|SIZE|FILTERS|ITEMS|EXPANSION]",
    READ | FAST,
    "Describe a Bloom filter.",
)
def info(session: Session, key: bytes, words: list[bytes]) -> Reply:
    if len(words) > 1:
        raise wrong_arity("bf.info")
    value = _existing(session.db.read(key))
    figures: list[Reply] = [
        sum([layer.capacity for layer in value.layers]),
        _FILTER_BYTES + _LAYER_BYTES * len(value.layers) + value.payload_bytes(),
        len(value.layers),
        value.count,
        None if value.options & bloom.NONSCALING else value.expansion,
    ]
    named = dict(zip(_FACT_NAMES.values(), figures, strict=True))
    if not words:
        return labelled(named)
    name = _FACT_NAMES.get(keyword(words[0]))
    if name is None:
        raise ReplyError("Invalid information value")
    return labelled({name: named[name]}) if session.reads_resp3() else [named[name]]


@bloom_filters.command(
    "BF.DEBUG key:peek",
    READ | FAST,
    "Describe each layer of a Bloom filter.",
    categories=NOT_IN_FAST,
)
def debug(session: Session, key: bytes) -> Reply:
    value = _existing(session.db.read(key))
    width = 64 if value.options & bloom.WIDE_HASH else 32
    return [f"size:{value.count}"] + [
        f"bytes:{layer.byte_count} bits:{8 * layer.byte_count} hashes:{layer.probes()}"
        f" hashwidth:{width} capacity:{layer.capacity} size:{layer.count}"
        f" ratio:{layer.error_rate:g}"
        for layer in value.layers
    ]


@bloom_filters.command(
    "BF.SCANDUMP key:read iterator:int",
    READ | FAST,
    "Get the next chunk of a Bloom filter, for BF.LOADCHUNK.",
    categories=NOT_IN_FAST,
)
def scan_dump(session: Session, key: bytes, iterator: bytes) -> Reply:
    value = _existing(session.db.read(key))
    cursor = to_int(iterator, "Second argument must be numeric")
    if cursor == 0:
        return [chunks.HEADER_CURSOR, chunks.bloom_header(value)]
    chunk = chunks.chunk_after(value.tables(), cursor)
    return [cursor + len(chunk) if chunk else 0, chunk]


@bloom_filters.command(
    "BF.LOADCHUNK key:update iterator:int data",
    WRITE | GROWS,
    "Restore a chunk of a Bloom filter that BF.SCANDUMP gave.",
    categories=NOT_IN_FAST,
)
def load_chunk(session: Session, key: bytes, iterator: bytes, data: bytes) -> Reply:
    cursor = to_int(iterator, "ERR Second argument must be numeric")
    found = session.db.write(key)
    if isinstance(found, BloomFilter):
        if cursor <= 0 or cursor < len(data):
            raise ReplyError(_BAD_DATA)
        table, start = chunks.table_at(found.tables(), cursor - len(data) - 1)
        if not table:
            raise ReplyError("ERR invalid offset - no link found")
        if start + len(data) > len(table):
            raise ReplyError("ERR invalid chunk - Too big for current filter")
        table[start : start + len(data)] = data
    elif found is None and cursor == chunks.HEADER_CURSOR:
        value = chunks.planned_bloom(data)
        if value is None:
            raise ReplyError(_BAD_DATA)
        handling.check_new_size(session.db, value.payload_bytes(), handling.NO_ROOM_FOR_FILTER)
        for layer in value.layers:
            layer.allocate()
        session.db.add(key, value)
    else:
        raise handling.mismatch(found, NOT_FOUND)
    handling.changed(session.db, key)
    return OK

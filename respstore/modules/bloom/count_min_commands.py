"""Commands on count-min sketches."""

import math
from array import array
from typing import Final

from respstore.base.errors import ReplyError, wrong_arity
from respstore.base.float32 import single
from respstore.base.numbers import INT64_MAX, UINT64_MAX, to_int
from respstore.core.session import Session
from respstore.core.spec.command import Family
from respstore.core.spec.flags import GROWS, READ, WRITE
from respstore.modules.bloom import SINCE, handling
from respstore.modules.bloom.count_min import COUNTER_BYTES, MOST_COUNT, CountMinSketch
from respstore.modules.bloom.handling import IN_FAST, NOT_IN_FAST
from respstore.modules.bloom.limits import MOST_ROWS
from respstore.resp.replies import OK, Reply, labelled

count_min_sketches: Final = Family("cms", "cms", since=SINCE)

_BAD_SHAPE: Final = "CMS: invalid init arguments"
_NO_ROOM: Final = "CMS: Insufficient memory to create the key"


def _existing(found: object) -> CountMinSketch:
    if isinstance(found, CountMinSketch):
        return found
    raise handling.mismatch(found, "CMS: key does not exist")


def _expect_absent(session: Session, key: bytes) -> None:
    if session.db.write(key) is not None:
        raise ReplyError("CMS: key already exists")


def _create(session: Session, key: bytes, width: int, depth: int) -> Reply:
    if not 0 < width * depth <= INT64_MAX:
        raise ReplyError(_BAD_SHAPE)
    if depth > MOST_ROWS:
        raise ReplyError(_NO_ROOM)
    handling.check_new_size(session.db, COUNTER_BYTES * width * depth, _NO_ROOM)
    session.db.add(key, CountMinSketch(width, depth, array("I", [0]) * (width * depth), 0))
    handling.changed(session.db, key)
    return OK


@count_min_sketches.command(
    "CMS.INITBYDIM key:insert width:int depth:int",
    WRITE | GROWS,
    "Create a count-min sketch of a given size.",
    categories=IN_FAST,
)
def create_by_size(session: Session, key: bytes, columns: bytes, rows: bytes) -> Reply:
    _expect_absent(session, key)
    width = handling.to_bounded(columns, 1, INT64_MAX, "CMS: invalid width")
    depth = handling.to_bounded(rows, 1, INT64_MAX, "CMS: invalid depth")
    return _create(session, key, width, depth)


@count_min_sketches.command(
    "CMS.INITBYPROB key:insert error:float probability:float",
    WRITE | GROWS,
    "Create a count-min sketch for a given error and chance of passing it.",
    categories=IN_FAST,
)
def create_by_error(session: Session, key: bytes, error: bytes, probability: bytes) -> Reply:
    _expect_absent(session, key)
    width = 2 / handling.to_fraction(error, "CMS: invalid overestimation value")
    # RedisBloom finds the depth with floats of 32 bits, which matters near a power of two.
    chance = single(handling.to_fraction(probability, "CMS: invalid prob value"))
    if chance == 0.0 or width == math.inf:
        raise ReplyError(_BAD_SHAPE)
    depth = single(single(math.log10(chance)) / single(math.log10(0.5)))
    return _create(session, key, math.ceil(width), math.ceil(depth))


@count_min_sketches.command(
    "CMS.INCRBY key:update (item increment:int)...",
    WRITE | GROWS,
    "Raise the counts of items in a count-min sketch.",
    categories=NOT_IN_FAST,
)
def increase(session: Session, key: bytes, pairs: list[bytes]) -> Reply:
    if len(pairs) % 2:
        raise wrong_arity("cms.incrby")
    value = _existing(session.db.write(key))
    amounts = [
        handling.to_bounded(
            word, 0, INT64_MAX, "CMS: Cannot parse number", "CMS: Number cannot be negative"
        )
        for word in pairs[1::2]
    ]
    replies: list[Reply] = []
    for index, amount in enumerate(amounts):
        count = value.increase(pairs[2 * index], amount)
        replies.append(ReplyError("CMS: INCRBY overflow") if count == MOST_COUNT else count)
    handling.changed(session.db, key)
    return replies


@count_min_sketches.command(
    "CMS.QUERY key:read item...",
    READ,
    "Estimate the counts of items in a count-min sketch.",
    categories=NOT_IN_FAST,
)
def query(session: Session, key: bytes, items: list[bytes]) -> Reply:
    value = _existing(session.db.read(key))
    return [value.count(item) for item in items]


@count_min_sketches.command(
    "CMS.MERGE key:update numkeys:int key:read... [WEIGHTS weight:int...]",
    WRITE | GROWS,
    "Replace a count-min sketch with the weighted sum of others of its size.",
    categories=NOT_IN_FAST,
)
def merge(session: Session, key: bytes, numkeys: bytes, words: list[bytes]) -> Reply:
    value = _existing(session.db.write(key))
    count = to_int(numkeys, "CMS: invalid numkeys")
    if count <= 0:
        raise ReplyError("CMS: Number of keys must be positive")
    position = handling.position_of(b"WEIGHTS", words)
    if position < 0 and len(words) != count:
        raise ReplyError("CMS: wrong number of keys")
    if position >= 0 and (position != count or len(words) != 2 * count + 1):
        raise ReplyError("CMS: wrong number of keys/weights")
    # A key that is named many times is added up once, so repeating it does not multiply the work.
    weights: dict[CountMinSketch, int] = {}
    for index in range(count):
        weight = 1
        if position >= 0:
            weight = to_int(words[count + 1 + index], "CMS: invalid weight value")
        source = _existing(session.db.read(words[index]))
        if source.width != value.width or source.depth != value.depth:
            raise ReplyError("CMS: width/depth is not equal")
        weights[source] = weights.get(source, 0) + weight
    if not value.become_sum(list(weights), list(weights.values())):
        raise ReplyError("CMS: MERGE overflow")
    handling.changed(session.db, key)
    return OK


@count_min_sketches.command(
    "CMS.INFO key:peek", READ, "Describe a count-min sketch.", categories=IN_FAST
)
def info(session: Session, key: bytes) -> Reply:
    value = _existing(session.db.read(key))
    # The total is unsigned, and an integer of RESP is not.
    total = value.total if value.total <= INT64_MAX else value.total - UINT64_MAX - 1
    return labelled({"width": value.width, "depth": value.depth, "count": total})

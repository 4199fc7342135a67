"""Commands on top-k lists."""

from array import array
from typing import Final

from respstore.base.errors import ReplyError, wrong_arity
from respstore.base.numbers import parse_int, to_float
from respstore.core.session import Session
from respstore.core.spec.command import Family
from respstore.core.spec.flags import GROWS, READ, WRITE
from respstore.modules.bloom import SINCE, handling
from respstore.modules.bloom.count_min import MOST_COUNT
from respstore.modules.bloom.handling import IN_FAST, NOT_IN_FAST
from respstore.modules.bloom.limits import MOST_ROWS, MOST_TOP_ITEMS
from respstore.modules.bloom.top_k import CELL_BYTES, PLACE_BYTES, TopK
from respstore.resp.replies import OK, Reply, labelled
from respstore.values.base import total_length

top_lists: Final = Family("topk", "topk", since=SINCE)

_DEFAULT_SHAPE: Final = [b"8", b"7", b"0.9"]
_MOST_INCREMENT: Final = 100_000
_BAD_DECAY: Final = "TopK: invalid decay value. must be '<= 1' & '> 0'"
_NO_ROOM: Final = "ERR Insufficient memory to create topk data structure"
# The gap is in RedisBloom's message too.
_BAD_INCREMENT: Final = (
    "TopK: increment must be an integer greater or equal to 0"
    + " " * 28
    + "and smaller or equal to 100,000"
)


def _existing(found: object) -> TopK:
    if isinstance(found, TopK):
        return found
    raise handling.mismatch(found, "TopK: key does not exist")


@top_lists.command(
    "TOPK.RESERVE key:insert topk:int [width:int depth:int decay:float]",
    WRITE | GROWS,
    "Create a list of the most frequent items.",
    categories=IN_FAST,
)
def reserve(session: Session, key: bytes, size: bytes, words: list[bytes]) -> Reply:
    shape = words or _DEFAULT_SHAPE
    if len(shape) != len(_DEFAULT_SHAPE):
        raise wrong_arity("topk.reserve")
    if session.db.write(key) is not None:
        raise ReplyError("TopK: key already exists")
    k = handling.to_bounded(size, 1, MOST_COUNT, "TopK: invalid k")
    width = handling.to_bounded(shape[0], 1, MOST_COUNT, "TopK: invalid width")
    depth = handling.to_bounded(shape[1], 1, MOST_COUNT, "TopK: invalid depth")
    decay = to_float(shape[2], _BAD_DECAY)
    if not 0.0 < decay <= 1.0:
        raise ReplyError(_BAD_DECAY)
    if k > MOST_TOP_ITEMS or depth > MOST_ROWS:
        raise ReplyError(_NO_ROOM)
    handling.check_new_size(session.db, CELL_BYTES * width * depth + PLACE_BYTES * k, _NO_ROOM)
    session.db.add(key, TopK(k, width, depth, decay, array("I", [0, 0]) * (width * depth)))
    handling.changed(session.db, key)
    return OK


def _add_each(value: TopK, items: list[bytes], amounts: list[int]) -> list[Reply]:
    return [value.add(items[index], amounts[index]) for index in range(len(amounts))]


def _add(
    session: Session, key: bytes, value: TopK, items: list[bytes], amounts: list[int]
) -> list[Reply]:
    if handling.may_pass_quota(session.db, value, total_length(items)):
        trial = value.copy()
        _add_each(trial, items, amounts)
        handling.check_trial(session.db, value, trial)
    replies = _add_each(value, items, amounts)
    if replies:
        handling.changed(session.db, key)
    return replies


@top_lists.command(
    "TOPK.ADD key:update item...",
    WRITE | GROWS,
    "Count items in a top-k, and get those that they put off the list.",
    categories=NOT_IN_FAST,
)
def add(session: Session, key: bytes, items: list[bytes]) -> Reply:
    return _add(session, key, _existing(session.db.write(key)), items, [1] * len(items))


@top_lists.command(
    "TOPK.INCRBY key:update (item increment:int)...",
    WRITE | GROWS,
    "Count items in a top-k many times over.",
    categories=NOT_IN_FAST,
)
def increase(session: Session, key: bytes, pairs: list[bytes]) -> Reply:
    if len(pairs) % 2:
        raise wrong_arity("topk.incrby")
    value = _existing(session.db.write(key))
    items = pairs[::2]
    amounts: list[int] = []
    for word in pairs[1::2]:
        amount = parse_int(word)
        if amount is None or not 0 <= amount <= _MOST_INCREMENT:
            break
        amounts.append(amount)
    # As in RedisBloom, the items before a bad increment count. Each item gets a reply, which there
    # the later ones do not, so that the client is not left waiting.
    replies = _add(session, key, value, items, amounts)
    while len(replies) < len(items):
        replies.append(ReplyError(_BAD_INCREMENT))
    return replies


@top_lists.command(
    "TOPK.QUERY key:read item...",
    READ,
    "Say of each item whether it is on a top-k's list.",
    categories=NOT_IN_FAST,
)
def query(session: Session, key: bytes, items: list[bytes]) -> Reply:
    value = _existing(session.db.read(key))
    return [handling.truth(value.holds(item)) for item in items]


@top_lists.command(
    "TOPK.COUNT key:read item...",
    READ,
    "Estimate the counts of items in a top-k.",
    categories=NOT_IN_FAST,
)
def count(session: Session, key: bytes, items: list[bytes]) -> Reply:
    value = _existing(session.db.read(key))
    return [value.count(item) for item in items]


@top_lists.command(
    "TOPK.LIST key:read [WITHCOUNT]",
    READ,
    "Get a top-k's items, the most frequent first.",
    categories=NOT_IN_FAST,
)
def listing(session: Session, key: bytes, words: list[bytes]) -> Reply:
    if len(words) > 1:
        raise wrong_arity("topk.list")
    if words and not b"WITHCOUNT".startswith(words[0].upper()):
        raise ReplyError("WITHCOUNT keyword expected")
    value = _existing(session.db.read(key))
    replies: list[Reply] = []
    for place in value.ranking():
        replies.append(value.items[place])
        if words:
            replies.append(value.counts[place])
    return replies


@top_lists.command("TOPK.INFO key:peek", READ, "Describe a top-k.", categories=IN_FAST)
def info(session: Session, key: bytes) -> Reply:
    value = _existing(session.db.read(key))
    return labelled(
        {"k": value.size(), "width": value.width, "depth": value.depth, "decay": value.decay}
    )

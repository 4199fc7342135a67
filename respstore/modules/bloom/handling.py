"""What the handlers of all five types share."""

from typing import Final

from respstore.base.errors import WRONG_TYPE, ReplyError
from respstore.base.numbers import to_float, to_int
from respstore.base.words import keyword
from respstore.commands.arguments.quota import check_growth, has_quota
from respstore.keyspace.events import MODULE
from respstore.keyspace.partition import Partition
from respstore.modules.bloom.limits import MOST_BYTES
from respstore.resp.replies import FALSE, TRUE, Reply
from respstore.values.base import Value

# RedisBloom puts no command in @slow, and chooses those in @fast apart from the flag of that name.
IN_FAST: Final = "fast -slow"
NOT_IN_FAST: Final = "-fast -slow"

NOT_FOUND: Final = "ERR not found"
NO_ROOM_FOR_FILTER: Final = "ERR Insufficient memory to create filter"
UNKNOWN_OPTION: Final = "Unknown argument received"


def mismatch(found: object, if_absent: str) -> ReplyError:
    """The error for a key that does not hold the type that a command needs."""
    return ReplyError(if_absent if found is None else WRONG_TYPE)


def expect_no_filter(found: object, filter_class: type) -> None:
    if found is not None:
        raise ReplyError("ERR item exists" if isinstance(found, filter_class) else WRONG_TYPE)


def changed(db: Partition, key: bytes) -> None:
    """RedisBloom sends no keyspace events."""
    db.changed(key, MODULE, b"")


def check_new_size(db: Partition, byte_count: int, error: str) -> None:
    """Refuse a new value before its memory is taken."""
    if byte_count > MOST_BYTES:
        raise ReplyError(error)
    check_growth(db, None, byte_count)


def may_pass_quota(db: Partition, value: Value, most_growth: int) -> bool:
    """If so, the handler tries its change on a copy, as nothing else tells how much it adds."""
    store = db.store
    if store is None or not has_quota(db):
        return False
    return value.payload_bytes() + most_growth > store.policy.max_value_bytes


def check_trial(db: Partition, value: Value, trial: Value) -> None:
    check_growth(db, value, trial.payload_bytes() - value.payload_bytes())


def position_of(name: bytes, words: list[bytes]) -> int:
    """RedisBloom looks for an option anywhere among the words. -1 if it is not there."""
    for position, word in enumerate(words):
        if len(word) == len(name) and keyword(word) == name:
            return position
    return -1


def to_bounded(word: bytes, low: int, high: int, unreadable: str, out_of_range: str = "") -> int:
    number = to_int(word, unreadable)
    if not low <= number <= high:
        raise ReplyError(out_of_range or unreadable)
    return number


def to_fraction(word: bytes, unreadable: str, out_of_range: str = "") -> float:
    """A number between 0 and 1 that is neither."""
    number = to_float(word, unreadable)
    if not 0.0 < number < 1.0:
        raise ReplyError(out_of_range or unreadable)
    return number


def truth(is_true: bool) -> Reply:
    return TRUE if is_true else FALSE

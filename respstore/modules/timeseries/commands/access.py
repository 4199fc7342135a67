"""What the handlers share: finding a series, and finding an option among a request's words."""

from typing import Final, final

from respstore.base.errors import WRONG_TYPE, ReplyError, wrong_arity
from respstore.base.numbers import parse_int
from respstore.base.releases import Since
from respstore.base.words import keyword
from respstore.core.session import Session
from respstore.core.spec.command import Family
from respstore.modules.timeseries import SINCE
from respstore.modules.timeseries.value import Series

WITH_NAN: Final = Since("8.6-full")
WITH_SEVERAL_AGGREGATORS: Final = Since("8.8-full")
NEWEST: Final = "8.10-full"

# RedisTimeSeries puts no command in @slow, and chooses those in @fast apart from the flag.
IN_FAST: Final = "fast -slow"
NOT_IN_FAST: Final = "-fast -slow"

NOT_A_SERIES: Final[str] = "ERR " + WRONG_TYPE
ABSENT: Final = -1


def family() -> Family:
    return Family("timeseries", "timeseries", since=SINCE)


def refusal(reason: str) -> ReplyError:
    return ReplyError("ERR TSDB: " + reason)


def arity_error(session: Session) -> ReplyError:
    return wrong_arity(session.request[0].lower().decode("latin-1"))


def existing(found: object) -> Series:
    if isinstance(found, Series):
        return found
    raise refusal("the key does not exist") if found is None else ReplyError(NOT_A_SERIES)


def to_stamp(word: bytes, reason: str) -> int:
    stamp = parse_int(word)
    if stamp is None or stamp < 0:
        raise refusal(reason)
    return stamp


@final
class Options:
    """RedisTimeSeries looks for each option anywhere among the words, and skips unknown ones.

    Clients rely on that: redis-py sends some options after LABELS, which takes all that follows.
    """

    def __init__(self, words: list[bytes]) -> None:
        self.words = words
        self.keywords = [keyword(word) for word in words]

    def has(self, name: bytes) -> bool:
        return name in self.keywords

    def place(self, name: bytes) -> int:
        return self.keywords.index(name) if name in self.keywords else ABSENT

    def after(self, name: bytes, distance: int = 1) -> bytes | None:
        """A word that follows an option which is there, or None past the end."""
        place = self.keywords.index(name) + distance
        return self.words[place] if place < len(self.words) else None

    def integer(self, name: bytes, distance: int = 1) -> int | None:
        return parse_int(self.after(name, distance) or b"")

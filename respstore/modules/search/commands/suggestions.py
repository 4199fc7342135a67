"""Commands on suggestions. As in RediSearch, they send no keyspace events."""

import math
from typing import Final

from respstore.base.errors import WRONG_TYPE, ReplyError, to_text, wrong_arity
from respstore.base.float32 import single
from respstore.base.numbers import parse_int, to_float
from respstore.commands.arguments.options import OptionCursor
from respstore.commands.arguments.quota import check_growth
from respstore.core.session import Session
from respstore.core.spec.command import Family
from respstore.core.spec.flags import GROWS, READ, WRITE
from respstore.keyspace.events import MODULE
from respstore.modules.search import SINCE
from respstore.modules.search.arguments import (
    NO_ARGUMENT,
    NOT_CONVERTIBLE,
    OUT_OF_BOUNDS,
)
from respstore.modules.search.suggestions.ranking import best_completions
from respstore.modules.search.suggestions.value import Suggestion, Suggestions
from respstore.resp.replies import Reply

suggestions: Final = Family("suggestion", "search", since=SINCE)

_LONGEST_TEXT: Final = 255
_LONGEST_PREFIX: Final = 99
_BAD_SCORE: Final = "ERR invalid score"
# TRIM drops what scores this many times less than the best.
_TRIM_RATIO: Final = 10
_FLAGS: Final = (b"FUZZY", b"WITHSCORES", b"WITHPAYLOADS", b"TRIM", b"OPTIMIZE")


def _checked(found: object) -> Suggestions | None:
    if found is None or isinstance(found, Suggestions):
        return found
    raise ReplyError(WRONG_TYPE)


@suggestions.command(
    "FT.SUGADD key:insert text score:float [INCR] [PAYLOAD payload]",
    WRITE | GROWS,
    "Add a suggestion, or change its score.",
)
def add(session: Session, key: bytes, text: bytes, amount: bytes, words: list[bytes]) -> int:
    if len(words) > 3:
        raise wrong_arity("FT.SUGADD")
    increases, payload = False, b""
    options = OptionCursor(words, 0, f"Invalid payload: {NO_ARGUMENT}")
    while options.more():
        if options.accept(b"INCR"):
            increases = True
        elif options.accept(b"PAYLOAD"):
            payload = options.word()
        else:
            raise ReplyError(f"Unknown argument `{to_text(options.word())}`")
    existing = _checked(session.db.write(key))
    value = Suggestions() if existing is None else existing
    score = single(to_float(amount, _BAD_SCORE))
    # The module stores none of these, and shows that only by its count.
    if (
        score == 0
        or not text
        or len(text) > 2 * _LONGEST_TEXT + 2
        or len(to_text(text)) > _LONGEST_TEXT
    ):
        return value.size()
    before = value.get(text)
    if before is not None:
        score = single(before.score + score) if increases else score
        payload = payload or before.payload
    if math.isnan(score):
        raise ReplyError(_BAD_SCORE)
    suggestion = Suggestion(text, score, payload)
    replaced_bytes = 0 if before is None else before.payload_bytes()
    check_growth(session.db, existing, suggestion.payload_bytes() - replaced_bytes)
    value.put(suggestion)
    if existing is None:
        session.db.add(key, value)
    session.db.changed(key, MODULE, b"")
    return value.size()


@suggestions.command("FT.SUGDEL key:remove text", WRITE, "Delete a suggestion.")
def delete(session: Session, key: bytes, text: bytes) -> int:
    value = _checked(session.db.write(key))
    if value is None or not value.remove(text):
        return 0
    session.db.shrunk(key, value, MODULE, b"")
    return 1


@suggestions.command("FT.SUGLEN key:read", READ, "Count the suggestions.")
def length(session: Session, key: bytes) -> int:
    value = _checked(session.db.read(key))
    return 0 if value is None else value.size()


@suggestions.command(
    "FT.SUGGET key:read prefix [FUZZY] [TRIM] [WITHSCORES] [WITHPAYLOADS] [MAX count:int]",
    READ,
    "Get the best suggestions that begin with a prefix.",
)
def complete(session: Session, key: bytes, prefix: bytes, words: list[bytes]) -> Reply:
    if len(prefix) > 2 * _LONGEST_PREFIX + 1:
        raise ReplyError("Invalid query length")
    flags: set[bytes] = set()
    most: int | None = 5
    options = OptionCursor(words, 0, f"MAX: {NO_ARGUMENT}")
    while options.more():
        if options.peek() in _FLAGS:
            flags.add(options.keyword())
        elif options.accept(b"MAX"):
            most = parse_int(options.word())
        else:
            raise ReplyError(f"Unrecognized argument: {to_text(options.word())}")
    if most is None or not 1 <= most < 1 << 32:
        raise ReplyError(f"MAX: {NOT_CONVERTIBLE if most is None else OUT_OF_BOUNDS}")
    value = _checked(session.db.read(key))
    if value is None:
        return []
    if len(to_text(prefix)) > _LONGEST_PREFIX:
        raise ReplyError("Invalid query")
    best = best_completions(value, prefix, b"FUZZY" in flags, most)
    reply: list[Reply] = []
    for score, suggestion in best:
        if b"TRIM" in flags and best[0][0] > 0 and score < best[0][0] / _TRIM_RATIO:
            break
        reply.append(suggestion.text)
        if b"WITHSCORES" in flags:
            reply.append(score)
        if b"WITHPAYLOADS" in flags:
            reply.append(suggestion.payload or None)
    return reply

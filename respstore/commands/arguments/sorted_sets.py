"""Lookups, writes and replies that the sorted set and geo commands share."""

import math
import re
from typing import Final

from respstore.base.errors import WRONG_TYPE, ReplyError
from respstore.base.numbers import format_float, parse_float_or_nan
from respstore.commands.arguments.collections import recount_change, store_result
from respstore.commands.arguments.quota import check_growth, has_quota
from respstore.core.session import Session
from respstore.keyspace.events import SORTED_SET
from respstore.keyspace.partition import Partition
from respstore.resp.replies import Reply, Scores
from respstore.values.scored import Scored
from respstore.values.sorted_set import SCORE_BYTES, SortedSetValue, sorted_set_of

_MEMBERS_IN_EFFECT: Final = 1000

# ZADD's options, as bits.
ONLY_NEW: Final = 1
ONLY_EXISTING: Final = 2
ONLY_HIGHER: Final = 4
ONLY_LOWER: Final = 8
COUNT_CHANGED: Final = 16
INCREMENT: Final = 32
ADD_OPTIONS: Final = {
    b"NX": ONLY_NEW,
    b"XX": ONLY_EXISTING,
    b"GT": ONLY_HIGHER,
    b"LT": ONLY_LOWER,
    b"CH": COUNT_CHANGED,
    b"INCR": INCREMENT,
}

_LOOSE_FLOAT: Final = re.compile(
    rb"[-+]?(?:(?:\d++\.?\d*+|\.\d++)(?:e[-+]?\d++)?|inf(?:inity)?)", re.I
)


def as_sorted_set(value: object) -> SortedSetValue | None:
    if value is None or isinstance(value, SortedSetValue):
        return value
    raise ReplyError(WRONG_TYPE)


def to_loose_float(word: bytes, error: str, as_in_c: bool = False) -> float:
    """A bound of a range, or a weight in SORT.

    Unlike a score it may be empty or overflow to infinity, and it ends at a NUL. Only `as_in_c` may
    it be hexadecimal, or begin with white space.
    """
    if word == b"-inf" or word == b"+inf":
        return -math.inf if word == b"-inf" else math.inf
    score = parse_float_or_nan(word)
    if not math.isnan(score) and (as_in_c or not _is_hexadecimal(word)):
        return score
    text = word.partition(b"\0")[0] or b"0"
    if as_in_c and text[:1].isspace() and not text.isspace():
        return to_loose_float(text.lstrip(), error, True)
    if _LOOSE_FLOAT.fullmatch(text) is None:
        raise ReplyError(error)
    return float(text)


def _is_hexadecimal(word: bytes) -> bool:
    for index in range(min(len(word), 3)):
        if word[index] == ord("x") or word[index] == ord("X"):
            return True
    return False


def add_members(db: Partition, key: bytes, entries: Scored, options: int) -> Reply:
    """ZADD once its arguments are read. With INCREMENT there is exactly one entry."""
    value = as_sorted_set(db.write(key))
    if has_quota(db) and not options & ONLY_EXISTING:
        added_bytes = 0
        for member in set(entries.members):
            if value is None or math.isnan(value.score(member)):
                added_bytes += len(member) + SCORE_BYTES
        check_growth(db, value, added_bytes)
    if value is None:
        if options & ONLY_EXISTING:
            return None if options & INCREMENT else 0
        value = SortedSetValue()
        db.add(key, value)
    added = 0
    rescored = 0
    score = 0.0
    accepted = False
    for index in range(len(entries.scores)):
        member = entries.members[index]
        score = entries.scores[index]
        old_score = value.score(member)
        if math.isnan(old_score):
            if not options & ONLY_EXISTING:
                value.insert(member, score)
                added += 1
                accepted = True
        elif not options & ONLY_NEW:
            if options & INCREMENT:
                score += old_score
                if math.isnan(score):
                    raise ReplyError("ERR resulting score is not a number (NaN)")
            accepted = _may_move(old_score, score, options)
            if accepted and score != old_score:
                value.rescore(member, old_score, score)
                rescored += 1
    if added or rescored:
        db.changed(key, SORTED_SET, b"zincr" if options & INCREMENT else b"zadd")
        recount_change(db, added + rescored)
    if options & INCREMENT:
        return score if accepted else None
    return added + rescored if options & COUNT_CHANGED else added


def _may_move(old_score: float, score: float, options: int) -> bool:
    if options & ONLY_HIGHER:
        return score > old_score
    return score < old_score if options & ONLY_LOWER else True


def store_members(db: Partition, key: bytes, ordered: Scored, event: bytes) -> int:
    return store_result(db, key, sorted_set_of(ordered), SORTED_SET, event)


def record_stored(session: Session, key: bytes) -> None:
    """Journal a computed set by its members, where an older replica could not compute it."""
    if not session.is_journalled() or not session.db.keyspace.execution.changed_data:
        return
    session.record([b"DEL", key])
    stored = as_sorted_set(session.db.peek(key))
    if stored is None:
        return
    for start in range(0, stored.size(), _MEMBERS_IN_EFFECT):
        entries = stored.span(start, min(start + _MEMBERS_IN_EFFECT, stored.size()))
        effect = [b"ZADD", key]
        for index, member in enumerate(entries.members):
            effect += [format_float(entries.scores[index]), member]
        session.record(effect)


def members_reply(entries: Scored, with_scores: bool) -> Reply:
    return Scores(entries.members, entries.scores) if with_scores else entries.members

"""Sorted sets: single members, pops and samples."""

import math
from typing import Final

from respstore.base.errors import SYNTAX, ReplyError, wrong_arity
from respstore.base.numbers import (
    format_float,
    format_int,
    to_count,
    to_cursor,
    to_float,
    to_timeout_ms,
)
from respstore.base.releases import Since
from respstore.base.words import keyword
from respstore.commands.arguments.collections import (
    MultiPop,
    check_repeated_picks,
    recount_change,
    to_pick_count,
)
from respstore.commands.arguments.scan import ScanOptions, scan_reply
from respstore.commands.arguments.sorted_sets import (
    ADD_OPTIONS,
    INCREMENT,
    ONLY_EXISTING,
    ONLY_HIGHER,
    ONLY_LOWER,
    ONLY_NEW,
    add_members,
    as_sorted_set,
    members_reply,
)
from respstore.core.session import Session
from respstore.core.spec.command import Family
from respstore.core.spec.flags import BLOCKS, FAST, GROWS, ONCE_NO_SCRIPT, READ, WRITE
from respstore.core.spec.tips import VARIES
from respstore.keyspace.events import SORTED_SET
from respstore.keyspace.key_wait import KeyWait
from respstore.keyspace.waiters import Result
from respstore.resp.replies import NULL_ARRAY, Reply
from respstore.values.scored import Scored, no_members
from respstore.values.sorted_set import SortedSetValue

sorted_sets = Family("sorted-set", since="1.2")

_NOSCORES: Final = Since("valkey-8.0")

_MULTI_POP: Final = "numkeys:int key:pop... (MIN|MAX) [COUNT count:int]"


def _add(session: Session, key: bytes, words: list[bytes], options: int) -> Reply:
    first = 0
    # Every option starts with a letter, and nearly no score does.
    while first < len(words) and len(words[first]) > 1 and words[first][0] >= ord("A"):
        option = ADD_OPTIONS.get(keyword(words[first]))
        if option is None:
            break
        options |= option
        first += 1
    if first == len(words) or (len(words) - first) % 2:
        raise ReplyError(SYNTAX)
    if options:
        _check_add_options(options, (len(words) - first) // 2)
    entries = no_members((len(words) - first) // 2)
    for position in range(first, len(words), 2):
        entries.append(words[position + 1], to_float(words[position]))
    return add_members(session.db, key, entries, options)


def _check_add_options(options: int, pairs: int) -> None:
    if options & ONLY_NEW and options & ONLY_EXISTING:
        raise ReplyError("ERR XX and NX options at the same time are not compatible")
    exclusive = options & (ONLY_NEW | ONLY_HIGHER | ONLY_LOWER)
    if exclusive & (exclusive - 1):
        raise ReplyError("ERR GT, LT, and/or NX options at the same time are not compatible")
    if options & INCREMENT and pairs > 1:
        raise ReplyError("ERR INCR option supports a single increment-element pair")


@sorted_sets.command(
    "ZADD key:edit [NX|XX] [GT|LT] [CH] [INCR] (score:float member)...",
    WRITE | GROWS | FAST,
    "Add members or change their scores.",
)
def zadd(session: Session, key: bytes, words: list[bytes]) -> Reply:
    return _add(session, key, words, 0)


@sorted_sets.command(
    "ZINCRBY key:update increment:float member", WRITE | GROWS | FAST, "Add to a member's score."
)
def zincrby(session: Session, key: bytes, increment: bytes, member: bytes) -> Reply:
    return _add(session, key, [increment, member], INCREMENT)


@sorted_sets.command("ZREM key:trim member...", WRITE | FAST, "Remove members.")
def zrem(session: Session, key: bytes, members: list[bytes]) -> int:
    value = as_sorted_set(session.db.write(key))
    if value is None:
        return 0
    removed = 0
    for member in members:
        if value.remove(member):
            removed += 1
    if removed:
        session.db.shrunk(key, value, SORTED_SET, b"zrem")
        recount_change(session.db, removed)
    return removed


@sorted_sets.command("ZCARD key:peek", READ | FAST, "Count the members.")
def zcard(session: Session, key: bytes) -> int:
    value = as_sorted_set(session.db.read(key))
    return 0 if value is None else value.size()


def _score(value: SortedSetValue | None, member: bytes) -> float | None:
    score = math.nan if value is None else value.score(member)
    return None if math.isnan(score) else score


@sorted_sets.command("ZSCORE key:read member", READ | FAST, "Get a member's score.")
def zscore(session: Session, key: bytes, member: bytes) -> Reply:
    return _score(as_sorted_set(session.db.read(key)), member)


@sorted_sets.command(
    "ZMSCORE key:read member...", READ | FAST, "Get several members' scores.", since="6.2"
)
def zmscore(session: Session, key: bytes, members: list[bytes]) -> Reply:
    value = as_sorted_set(session.db.read(key))
    return [_score(value, member) for member in members]


def _rank(session: Session, key: bytes, member: bytes, words: list[bytes], reverse: bool) -> Reply:
    if len(words) > 1:
        raise wrong_arity("zrevrank" if reverse else "zrank")
    if words and keyword(words[0]) != b"WITHSCORE":
        raise ReplyError(SYNTAX)
    value = as_sorted_set(session.db.read(key))
    rank = -1 if value is None else int(value.rank(member))
    if value is None or rank < 0:
        return NULL_ARRAY if words else None
    if reverse:
        rank = value.size() - 1 - rank
    return [rank, value.score(member)] if words else rank


@sorted_sets.command(
    "ZRANK key:read member [WITHSCORE]",
    READ | FAST,
    "Get a member's place, from the lowest score.",
    since="2.0",
    extras_since="7.2",
)
def zrank(session: Session, key: bytes, member: bytes, words: list[bytes]) -> Reply:
    return _rank(session, key, member, words, False)


@sorted_sets.command(
    "ZREVRANK key:read member [WITHSCORE]",
    READ | FAST,
    "Get a member's place, from the highest score.",
    since="2.0",
    extras_since="7.2",
)
def zrevrank(session: Session, key: bytes, member: bytes, words: list[bytes]) -> Reply:
    return _rank(session, key, member, words, True)


def _pop(session: Session, key: bytes, lowest: bool, count: int) -> Scored:
    value = as_sorted_set(session.db.write(key))
    if value is None or count == 0:
        return no_members()
    size = value.size()
    count = min(count, size)
    popped = value.remove_span(0, count) if lowest else value.remove_span(size - count, size)
    if not lowest:
        popped.reverse()
    session.db.shrunk(key, value, SORTED_SET, b"zpopmin" if lowest else b"zpopmax")
    recount_change(session.db, count)
    if session.is_journalled():
        session.record([b"ZPOPMIN" if lowest else b"ZPOPMAX", key, format_int(count)])
    return popped


def _pop_command(session: Session, key: bytes, words: list[bytes], lowest: bool) -> Reply:
    if len(words) > 1:
        raise ReplyError(SYNTAX)
    if words:
        return members_reply(_pop(session, key, lowest, to_count(words[0])), True)
    popped = _pop(session, key, lowest, 1)
    return [popped.members[0], popped.scores[0]] if popped.members else popped.members


@sorted_sets.command(
    "ZPOPMIN key:pop [count:int]", WRITE | FAST, "Take the lowest members.", since="5.0"
)
def zpopmin(session: Session, key: bytes, words: list[bytes]) -> Reply:
    return _pop_command(session, key, words, True)


@sorted_sets.command(
    "ZPOPMAX key:pop [count:int]", WRITE | FAST, "Take the highest members.", since="5.0"
)
def zpopmax(session: Session, key: bytes, words: list[bytes]) -> Reply:
    return _pop_command(session, key, words, False)


def _pop_or_wait(session: Session, words: list[bytes], lowest: bool) -> Result:
    timeout_ms = to_timeout_ms(words[-1], session.db.keyspace.now_ms)
    keys = words[:-1]
    for key in keys:
        popped = _pop(session, key, lowest, 1)
        if popped.members:
            return [key, popped.members[0], popped.scores[0]]
    return KeyWait(session.db, keys, "zset", timeout_ms)


@sorted_sets.command(
    "BZPOPMIN key:pop... timeout:float",
    WRITE | BLOCKS | ONCE_NO_SCRIPT | FAST,
    "Take the lowest member of the first set that has one, or wait for one.",
    since="5.0",
)
def bzpopmin(session: Session, words: list[bytes]) -> Result:
    return _pop_or_wait(session, words, True)


@sorted_sets.command(
    "BZPOPMAX key:pop... timeout:float",
    WRITE | BLOCKS | ONCE_NO_SCRIPT | FAST,
    "Take the highest member of the first set that has one, or wait for one.",
    since="5.0",
)
def bzpopmax(session: Session, words: list[bytes]) -> Result:
    return _pop_or_wait(session, words, False)


def _multi_pop(session: Session, request: MultiPop) -> Reply:
    for key in request.keys:
        popped = _pop(session, key, request.from_first, request.count)
        if popped.members:
            return [key, [[member, popped.scores[at]] for at, member in enumerate(popped.members)]]
    return NULL_ARRAY


@sorted_sets.command(
    f"ZMPOP {_MULTI_POP}", WRITE, "Take members from the first set that has any.", since="7.0"
)
def zmpop(session: Session, numkeys: bytes, words: list[bytes]) -> Reply:
    return _multi_pop(session, MultiPop(numkeys, words, b"MIN", b"MAX"))


@sorted_sets.command(
    f"BZMPOP timeout:float {_MULTI_POP}",
    WRITE | BLOCKS,
    "Take members from the first set that has any, or wait for some.",
    since="7.0",
)
def bzmpop(session: Session, timeout: bytes, numkeys: bytes, words: list[bytes]) -> Result:
    request = MultiPop(numkeys, words, b"MIN", b"MAX")
    timeout_ms = to_timeout_ms(timeout, session.db.keyspace.now_ms)
    reply = _multi_pop(session, request)
    return KeyWait(session.db, request.keys, "zset", timeout_ms) if reply is NULL_ARRAY else reply


@sorted_sets.command(
    "ZRANDMEMBER key:read [count:int [WITHSCORES]]",
    READ,
    "Get random members. A negative count allows repeats.",
    since="6.2",
    tips=VARIES,
)
def zrandmember(session: Session, key: bytes, words: list[bytes]) -> Reply:
    count = to_pick_count(words, b"WITHSCORES") if words else 1
    value = as_sorted_set(session.db.read(key))
    if value is None:
        return [] if words else None
    random = session.db.keyspace.random
    if not words:
        return value.pick_with_repeats(1, random).members[0]
    if count < 0:
        check_repeated_picks(session, -count)
        picked = value.pick_with_repeats(-count, random)
    elif count < value.size():
        picked = value.pick_distinct(count, random)
    else:
        picked = value.entries()
        picked.reverse()
    return members_reply(picked, len(words) > 1)


@sorted_sets.command(
    "ZSCAN key:read cursor:int [MATCH pattern:pattern] [COUNT count:int] [NOSCORES]",
    READ,
    "Walk the members and their scores, a page at a time.",
    since="2.8",
    tips=VARIES,
)
def zscan(session: Session, key: bytes, position: bytes, words: list[bytes]) -> Reply:
    cursor = to_cursor(position)
    value = as_sorted_set(session.db.read(key))
    flat: list[bytes] = []
    if value is None:
        return scan_reply(0, flat)
    options = ScanOptions(session, words, b"NOSCORES" if session.has(_NOSCORES) else b"")
    if value.size() <= session.instance.config.zset_max_listpack_entries:
        cursor, page = 0, value.entries()
    else:
        cursor, page = value.scan(cursor, options.count)
    for index, member in enumerate(page.members):
        if options.glob is None or options.glob.matches(member):
            flat.append(member)
            if not options.no_values:
                flat.append(format_float(page.scores[index]))
    return scan_reply(cursor, flat)

"""The sorted set type."""

import math
from collections.abc import Iterator
from typing import Final

from mypy_extensions import i64

from respstore.base.numbers import format_float, parse_float_or_nan
from respstore.config import Config
from respstore.values.codecs import codes
from respstore.values.codecs.encoding import DamagedError, Reader
from respstore.values.codecs.filling import Filling
from respstore.values.codecs.packed import read_listpack, read_ziplist
from respstore.values.codecs.parts import (
    PART_ELEMENTS,
    Hold,
    Later,
    Part,
    ScoredMembers,
    encoded_length,
)
from respstore.values.scored import Scored, no_members
from respstore.values.sorted_set import SortedSetValue, sorted_set_of
from respstore.values.types.collections import (
    MOST_AT_ONCE,
    check_no_repeat,
    longest,
    whole_groups,
)
from respstore.values.types.value_type import ValueType
from respstore.values.types.view import Table, View

_SPECIAL_SCORES: Final = {253: b"nan", 254: b"inf", 255: b"-inf"}


def _read(reader: Reader, code: int) -> object:
    if code == codes.SORTED_SET_LISTPACK:
        return _packed_sorted_set(read_listpack(reader.string()))
    if code == codes.SORTED_SET_ZIPLIST:
        return _packed_sorted_set(read_ziplist(reader.string()))
    count = reader.count()
    scored = no_members()
    for _ in range(min(count, MOST_AT_ONCE)):
        member = reader.string()
        scored.append(member, _read_score(reader, code))
    # Redis writes the highest first.
    if not scored.is_in_order():
        scored.reverse()
    value = _sorted_set(scored)
    if count <= MOST_AT_ONCE:
        return value
    return Filling(value, _add_members(reader, code, value, count - MOST_AT_ONCE))


def _add_members(reader: Reader, code: int, value: SortedSetValue, count: i64) -> Iterator[None]:
    for _ in range(count):
        member = reader.string()
        score = _read_score(reader, code)
        if not math.isnan(value.score(member)):
            raise DamagedError("a sorted set has a member twice")
        value.insert(member, score)
        yield


def _read_score(reader: Reader, code: int) -> float:
    if code == codes.SORTED_SET:
        return _checked(reader.double())
    size = reader.byte()
    return _score(_SPECIAL_SCORES.get(size) or reader.raw(size))


def _packed_sorted_set(flat: list[bytes]) -> SortedSetValue:
    scored = no_members(len(flat) // 2)
    for index in range(0, whole_groups(flat, 2), 2):
        scored.append(flat[index], _score(flat[index + 1]))
    return _sorted_set(scored)


def _score(text: bytes) -> float:
    return _checked(parse_float_or_nan(text))


def _checked(score: float) -> float:
    if math.isnan(score):
        raise DamagedError("a score is not a number")
    return score


def _sorted_set(scored: Scored) -> SortedSetValue:
    value = sorted_set_of(scored.in_order())
    check_no_repeat(value, scored.members, 1, "a sorted set has a member twice")
    return value


def _sorted_set_parts(value: SortedSetValue) -> Iterator[Part]:
    yield encoded_length(value.size())
    if value.size() <= PART_ELEMENTS:
        yield ScoredMembers(value.entries())
        return
    frozen = value.frozen()
    yield Hold(frozen)
    yield Later(map(ScoredMembers, frozen.runs()))


def _packed_part(value: SortedSetValue) -> Part:
    return ScoredMembers(value.entries())


def _content(value: SortedSetValue) -> list[bytes]:
    words: list[bytes] = []
    entries = value.entries()
    for member, score in zip(entries.members, entries.scores, strict=True):
        words += [member, format_float(score)]
    return words


def _redis_encoding(value: SortedSetValue, config: Config) -> str:
    is_few = value.size() <= config.zset_max_listpack_entries
    is_packed = is_few and longest(value.members()) <= config.zset_max_listpack_value
    return "listpack" if is_packed else "skiplist"


SORTED_SET: Final = ValueType(
    name="zset",
    classes=[SortedSetValue],
    acl_category="sortedset",
    rdb_codes=(
        codes.SORTED_SET,
        codes.SORTED_SET_TEXT_SCORES,
        codes.SORTED_SET_ZIPLIST,
        codes.SORTED_SET_LISTPACK,
    ),
    read=_read,
    rdb_code=lambda value: codes.SORTED_SET,
    parts=_sorted_set_parts,
    packed_part=_packed_part,
    content=_content,
    redis_encoding=_redis_encoding,
    may_be_empty=False,
    view=View(
        table=Table(
            row_name="member",
            columns=("member", "score"),
            page="ZRANGE {key} {start} {stop} WITHSCORES",
            exists="ZSCORE {key} {member}",
            cells=(("score", "ZSCORE {key} {member}"),),
            add="ZADD {key} {score} {member}",
            edit="ZADD {key} {score} {member}",
            remove="ZREM {key} {member}",
        )
    ),
)

"""The arguments that the range commands share."""

from typing import Final

from respstore.base.numbers import INT64_MAX, parse_float, parse_int
from respstore.core.session import Session
from respstore.modules.timeseries.aggregators import BY_NAME, COUNT_NAN
from respstore.modules.timeseries.commands.access import (
    ABSENT,
    WITH_NAN,
    WITH_SEVERAL_AGGREGATORS,
    Options,
    arity_error,
    refusal,
    to_stamp,
)
from respstore.modules.timeseries.query import Query

RANGE_USAGE: Final = (
    "from-time to-time [LATEST] [FILTER_BY_TS timestamp:int...] [FILTER_BY_VALUE min:float"
    " max:float] [COUNT count:int] [ALIGN alignment] [AGGREGATION aggregator duration:int]"
    " [BUCKETTIMESTAMP edge] [EMPTY]"
)

_MOST_AGGREGATORS: Final = 16
# How many halves of a bucket lie before the time that is reported for it.
_HALVES: Final = {b"start": 0, b"-": 0, b"mid": 1, b"~": 1, b"end": 2, b"+": 2}


def read_range(first: bytes, last: bytes) -> tuple[int, int]:
    start = 0 if first == b"-" else to_stamp(first, "wrong fromTimestamp")
    return start, INT64_MAX if last == b"+" else to_stamp(last, "wrong toTimestamp")


def read_query(
    session: Session, first: bytes, last: bytes, options: Options, backward: bool
) -> Query:
    start, end = read_range(first, last)
    query = Query(start, end, backward)
    if not options.words:
        return query
    query.wants_latest = options.has(b"LATEST")
    query.count = _read_count(options)
    if options.has(b"AGGREGATION"):
        query.kinds, query.duration = read_aggregation(session, options)
        _read_bucket_options(session, options, query)
    if options.has(b"ALIGN"):
        query.alignment = _read_alignment(session, options, query, first, last)
    if options.has(b"FILTER_BY_VALUE"):
        _read_bounds(options, query)
    if options.has(b"FILTER_BY_TS"):
        query.stamps = _read_stamps(options)
    return query


def read_aggregation(session: Session, options: Options) -> tuple[list[int], int]:
    names = options.after(b"AGGREGATION")
    duration = options.integer(b"AGGREGATION", 2)
    if names is None or duration is None:
        raise refusal("Couldn't parse AGGREGATION")
    kinds = read_aggregators(session, names)
    if duration <= 0:
        raise refusal("bucketDuration must be greater than zero")
    return kinds, duration


def read_aggregators(session: Session, names: bytes) -> list[int]:
    takes_list = session.has(WITH_SEVERAL_AGGREGATORS)
    kinds: list[int] = []
    for name in names.split(b",", _MOST_AGGREGATORS) if takes_list else [names]:
        if not name and takes_list:
            raise refusal("Empty aggregation type in list")
        if len(kinds) == _MOST_AGGREGATORS:
            raise refusal("Too many aggregation types")
        kind = aggregator_named(session, name)
        if kind is None:
            raise refusal("Unknown aggregation type")
        kinds.append(kind)
    return kinds


def aggregator_named(session: Session, name: bytes) -> int | None:
    kind = BY_NAME.get(name.lower())
    return None if kind is not None and kind >= COUNT_NAN and not session.has(WITH_NAN) else kind


def _read_count(options: Options) -> int:
    keywords = options.keywords
    for place, word in enumerate(keywords):
        # The same word names an aggregator.
        if word == b"COUNT" and not (place and keywords[place - 1] in (b"AGGREGATION", b"REDUCE")):
            if place + 1 == len(keywords):
                raise refusal("COUNT argument is missing")
            count = parse_int(keywords[place + 1])
            if count is None:
                raise refusal("Couldn't parse COUNT")
            if count < 1:
                raise refusal("Invalid COUNT value")
            return count
    return 0


def _read_bucket_options(session: Session, options: Options, query: Query) -> None:
    origin = options.place(b"AGGREGATION")
    query.fills_gaps = options.has(b"EMPTY")
    if query.fills_gaps and options.place(b"EMPTY") - origin not in (3, 5):
        raise refusal("EMPTY flag should be the 3rd or 5th flag after AGGREGATION flag")
    place = options.place(b"BUCKETTIMESTAMP")
    if place == ABSENT:
        return
    if place - origin not in (3, 4):
        raise refusal("BUCKETTIMESTAMP flag should be the 3rd or 4th flag after AGGREGATION flag")
    word = options.after(b"BUCKETTIMESTAMP")
    if word is None:
        raise arity_error(session)
    if word.lower() not in _HALVES:
        raise refusal("unknown BUCKETTIMESTAMP parameter")
    query.offset = query.duration * _HALVES[word.lower()] // 2


def _read_alignment(
    session: Session, options: Options, query: Query, first: bytes, last: bytes
) -> int:
    word = options.after(b"ALIGN")
    if word is None:
        raise arity_error(session)
    is_start, is_end = word.lower() in (b"start", b"-"), word.lower() in (b"end", b"+")
    if is_start or is_end:
        alignment = query.start if is_start else query.end
    else:
        alignment = to_stamp(word, "unknown ALIGN parameter")
    if not query.kinds:
        raise refusal("ALIGN parameter can only be used with AGGREGATION")
    if is_start and first == b"-":
        raise refusal("start alignment can only be used with explicit start timestamp")
    if is_end and last == b"+":
        raise refusal("end alignment can only be used with explicit end timestamp")
    return alignment


def _read_bounds(options: Options, query: Query) -> None:
    low_word, high_word = options.after(b"FILTER_BY_VALUE"), options.after(b"FILTER_BY_VALUE", 2)
    if low_word is None or high_word is None:
        raise refusal("FILTER_BY_VALUE one or more arguments are missing")
    low, high = parse_float(low_word), parse_float(high_word)
    if low is None or high is None:
        raise refusal("Couldn't parse MIN" if low is None else "Couldn't parse MAX")
    query.has_bounds, query.low, query.high = True, low, high


def _read_stamps(options: Options) -> list[int]:
    stamps: set[int] = set()
    for word in options.words[options.place(b"FILTER_BY_TS") + 1 :]:
        stamp = parse_int(word)
        if stamp is None or stamp < 0:
            break
        stamps.add(stamp)
    if not stamps:
        raise refusal("FILTER_BY_TS one or more arguments are missing")
    return sorted(stamps)

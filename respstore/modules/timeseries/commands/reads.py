"""Commands that read the samples of series that they name."""

from typing import Final, final

from respstore.base.errors import WRONG_TYPE, ReplyError
from respstore.base.numbers import INT64_MAX, format_int, parse_int
from respstore.core.session import TOP_LEVEL, Session
from respstore.core.spec.flags import BLOCKS, READ
from respstore.keyspace.waiters import FOREVER, Result, Wait
from respstore.modules.timeseries.commands.access import (
    IN_FAST,
    NEWEST,
    NOT_IN_FAST,
    Options,
    arity_error,
    existing,
    family,
    refusal,
)
from respstore.modules.timeseries.commands.ranges import (
    RANGE_USAGE,
    aggregator_named,
    read_aggregators,
    read_query,
)
from respstore.modules.timeseries.commands.replies import (
    LEAST_VALUE_BYTES,
    last_sample_reply,
    rows_of,
    rows_reply,
)
from respstore.modules.timeseries.query import Query, Rows, join_values, joined_stamps
from respstore.modules.timeseries.value import Series
from respstore.resp.replies import Reply

series_reads: Final = family()

_ONE_FOR_EACH_KEY: Final = "the number of AGGREGATION arguments must be equal to numkeys"
# The longest wait, which leaves room to add the time of day.
_LONGEST_WAIT_MS: Final = 1 << 60


@series_reads.command(
    "TS.GET key:read [LATEST]", READ, "Get the last sample of a time series.", categories=IN_FAST
)
def get(session: Session, key: bytes, words: list[bytes]) -> Reply:
    if len(words) > 1:
        raise arity_error(session)
    series = existing(session.db.read(key))
    if words and words[0].upper() != b"LATEST":
        raise refusal("wrong 3rd argument")
    return last_sample_reply(session, series, len(words) == 1)


def _range(
    session: Session, key: bytes, first: bytes, last: bytes, words: list[bytes], backward: bool
) -> Reply:
    series = existing(session.db.read(key))
    query = read_query(session, first, last, Options(words), backward)
    return rows_reply(session, rows_of(session, series, query))


@series_reads.command(
    f"TS.RANGE key:read {RANGE_USAGE}",
    READ,
    "Get the samples of a range of time, or aggregates of them.",
    categories=NOT_IN_FAST,
)
def range_(session: Session, key: bytes, first: bytes, last: bytes, words: list[bytes]) -> Reply:
    return _range(session, key, first, last, words, False)


@series_reads.command(
    f"TS.REVRANGE key:read {RANGE_USAGE}",
    READ,
    "As TS.RANGE, newest first.",
    categories=NOT_IN_FAST,
)
def reverse(session: Session, key: bytes, first: bytes, last: bytes, words: list[bytes]) -> Reply:
    return _range(session, key, first, last, words, True)


def _take_aggregators(session: Session, words: list[bytes], key_count: int) -> list[list[int]]:
    """Each key's aggregators. Only the first key's stay among the words, as TS.RANGE has them."""
    start = Options(words).place(b"AGGREGATION") + 1
    if start == 0 or key_count == 1:
        return []
    end = start + key_count
    aggregators: list[list[int]] = []
    for place in range(start, end):
        if place == len(words) or parse_int(words[place]) is not None:
            raise refusal(_ONE_FOR_EACH_KEY)
        if not words[place]:
            raise refusal("Unknown aggregation type")
        aggregators.append(read_aggregators(session, words[place]))
    if end < len(words) and aggregator_named(session, words[end]) is not None:
        raise refusal(_ONE_FOR_EACH_KEY)
    del words[start + 1 : end]
    return aggregators


def _side_by_side(session: Session, numkeys: bytes, words: list[bytes], backward: bool) -> Reply:
    count = parse_int(numkeys)
    if count is None or count <= 0:
        raise refusal("numkeys must be a positive integer")
    if count > len(words) - 2:
        raise arity_error(session)
    rest = words[count + 2 :]
    aggregators = _take_aggregators(session, rest, count)
    query = read_query(session, words[count], words[count + 1], Options(rest), backward)
    tables: list[Rows] = []
    for index, series in enumerate([existing(session.db.read(key)) for key in words[:count]]):
        if aggregators:
            query.kinds = aggregators[index]
        tables.append(rows_of(session, series, query))
    rows = joined_stamps(tables, query)
    session.check_reply_size(LEAST_VALUE_BYTES * rows.width * len(rows.stamps))
    join_values(rows, tables)
    return rows_reply(session, rows, True)


@series_reads.command(
    f"TS.NRANGE numkeys:int key:read... {RANGE_USAGE}",
    READ,
    "Get a range of several time series side by side, with a row for each time.",
    categories=NOT_IN_FAST,
    since=NEWEST,
)
def side_by_side(session: Session, numkeys: bytes, words: list[bytes]) -> Reply:
    return _side_by_side(session, numkeys, words, False)


@series_reads.command(
    f"TS.NREVRANGE numkeys:int key:read... {RANGE_USAGE}",
    READ,
    "As TS.NRANGE, newest first.",
    categories=NOT_IN_FAST,
    since=NEWEST,
)
def side_by_side_reversed(session: Session, numkeys: bytes, words: list[bytes]) -> Reply:
    return _side_by_side(session, numkeys, words, True)


def _rows_from(session: Session, found: object, start: int, count: int) -> Rows:
    if found is None:
        return Rows(1)
    if not isinstance(found, Series):
        raise ReplyError(WRONG_TYPE)
    query = Query(start, INT64_MAX, False)
    query.count = count
    return rows_of(session, found, query)


@final
class _SampleWait(Wait):
    """At its timeout it gives the samples that there are, however few."""

    def __init__(self, session: Session, key: bytes, start: int, most: int, wait_ms: int) -> None:
        super().__init__("keys", [(session.db, key)], min(wait_ms, _LONGEST_WAIT_MS) or FOREVER, [])
        self._session = session
        self._key = key
        self._start = start
        self._most = most

    def timeout_reply(self) -> Reply:
        session = self._session
        if session.db.locks.get(self._key) is not None or session.db.store_lock is not None:
            return []
        try:
            found = session.db.find(self._key)
            return rows_reply(session, _rows_from(session, found, self._start, self._most))
        except ReplyError as error:
            return error.with_traceback(None)


def _read_limits(session: Session, options: Options) -> tuple[int, int, int]:
    """How long to wait, for how many samples, and the most to give. Each is 0 if not given."""
    blocks, is_limited = options.has(b"BLOCK"), options.has(b"MAX_COUNT")
    if len(options.words) != 3 * blocks + 2 * is_limited:
        raise arity_error(session)
    wait_ms = options.integer(b"BLOCK") if blocks else 0
    least = options.integer(b"BLOCK", 2) if blocks else 0
    if wait_ms is None or least is None or wait_ms < 0:
        raise ReplyError("TSDB: BLOCK milliseconds must be a non-negative integer")
    if blocks and least <= 0:
        raise ReplyError("TSDB: BLOCK min_count must be a positive integer")
    most = options.integer(b"MAX_COUNT") if is_limited else 0
    if most is None or (is_limited and most <= 0):
        raise ReplyError("TSDB: MAX_COUNT must be a positive integer")
    if is_limited and least > most:
        raise ReplyError("TSDB: BLOCK min_count must be <= MAX_COUNT")
    return wait_ms, least, most


def _read_start(word: bytes, found: object) -> int:
    """`+` is the last sample, and `$` whatever comes after it."""
    if word in (b"-", b"+", b"$"):
        if word == b"-" or not isinstance(found, Series) or found.samples.count == 0:
            return 0
        return int(found.samples.last_stamp) + (word == b"$")
    start = parse_int(word)
    if start is None or start < 0:
        raise ReplyError("TSDB: invalid timestamp")
    return start


@series_reads.command(
    "TS.READ key:read from-time [BLOCK milliseconds:int min-count:int] [MAX_COUNT max-count:int]",
    READ | BLOCKS,
    "Get the samples from a time on, or wait until there are enough.",
    categories=NOT_IN_FAST + " -blocking",
    since=NEWEST,
)
def read(session: Session, key: bytes, first: bytes, words: list[bytes]) -> Result:
    wait_ms, least, most = _read_limits(session, Options(words))
    found = session.db.read(key)
    start = _read_start(first, found)
    rows = _rows_from(session, found, start, most)
    has_waited = session.waiter is not None and "keys" in session.waiter.deadlines_ms
    if len(rows.stamps) >= least or (found is None and has_waited):
        return rows_reply(session, rows)
    if session.context != TOP_LEVEL:
        raise ReplyError(
            "TSDB: blocking TS.READ (with BLOCK) is not allowed inside MULTI, EVAL, or a"
            " deny-blocking context"
        )
    wait = _SampleWait(session, key, start, most, wait_ms)
    if start <= INT64_MAX:
        wait.args = [session.request[0], key, format_int(start), *words]
    return wait

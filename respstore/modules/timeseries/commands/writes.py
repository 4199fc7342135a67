"""Commands that add and remove samples."""

import math
import re
from typing import Final

from respstore.base.errors import ReplyError
from respstore.base.numbers import format_int, parse_float, parse_int
from respstore.commands.arguments.quota import check_growth, has_quota
from respstore.core.hooks import Target
from respstore.core.session import Session
from respstore.core.spec.flags import GROWS, WRITE
from respstore.keyspace.events import GENERIC, MODULE
from respstore.keyspace.partition import Partition
from respstore.modules.timeseries import value as policies
from respstore.modules.timeseries.commands.access import (
    NOT_IN_FAST,
    WITH_NAN,
    Options,
    arity_error,
    existing,
    family,
    refusal,
)
from respstore.modules.timeseries.commands.creation import (
    create_for_sample,
    default_policy,
    read_policy,
)
from respstore.modules.timeseries.commands.definitions import NEW_SETTINGS
from respstore.modules.timeseries.commands.ranges import read_range
from respstore.modules.timeseries.compaction import destination_of, put_sample, remove_samples
from respstore.modules.timeseries.gorilla import SAMPLE_BYTES
from respstore.modules.timeseries.samples import Cursor
from respstore.modules.timeseries.value import Series
from respstore.resp.replies import Reply

series_writes: Final = family()

# A sample's value is spelled as in JSON.
_NUMBER: Final = re.compile(rb"-?(0|[1-9]\d*)(\.\d+)?([eE][-+]?\d+)?")
_NOT_A_SERIES: Final = "the key is not a TSDB key"
_BLOCKED: Final = (
    "Error at upsert, update is not supported when DUPLICATE_POLICY is set to BLOCK mode"
)
_BLOCKED_OR_NAN: Final = (
    _BLOCKED + ", or either current or new value is NaN and DUPLICATE_POLICY is MAX/MIN/SUM"
)


def _filled_from(db: Partition, keys: list[bytes]) -> list[Target]:
    """The series that these ones' rules write to, whose locks a write must wait for too."""
    targets: list[Target] = []
    for key in set(keys):
        found = db.data.get(key)
        if isinstance(found, Series):
            targets += [(db, filled_key) for filled_key in found.rules]
    return targets


def _filled_from_one(db: Partition, args: list[bytes]) -> list[Target]:
    return _filled_from(db, args[1:2])


def _filled_from_many(db: Partition, args: list[bytes]) -> list[Target]:
    return _filled_from(db, args[1::3])


def _is_plain_number(word: bytes) -> bool:
    """True for most values, which spares them the regular expression."""
    size = len(word)
    points = 0
    for index in range(size):
        if word[index] == ord("."):
            points += 1 if 0 < index < size - 1 else 2
        elif not ord("0") <= word[index] <= ord("9"):
            return False
    return size > 0 and points < 2 and (word[0] != ord("0") or size == 1 or word[1] == ord("."))


def _to_value(session: Session, word: bytes) -> float:
    if _is_plain_number(word) or _NUMBER.fullmatch(word):
        value = parse_float(word)
        # What is left is too large or too small for a double, and only the latter is taken.
        if value is not None or float(word) == 0.0:
            return float(word) if value is None else value
    elif word.lower() in (b"nan", b"-nan", b"+nan") and session.has(WITH_NAN):
        return math.nan
    raise refusal("invalid value")


def _to_time(session: Session, word: bytes) -> int:
    stamp = parse_int(word)
    if stamp is None:
        if word != b"*":
            raise refusal("invalid timestamp")
        return session.db.keyspace.now_ms
    if stamp < 0:
        raise refusal("invalid timestamp, must be a nonnegative integer")
    return stamp


def _is_ignored(series: Series, stamp: int, value: float, policy: int) -> bool:
    """Whether a sample is so near the last that the series' IGNORE setting drops it."""
    samples = series.samples
    return (
        policy == policies.KEEP_LAST
        and samples.count > 0
        and 0 <= stamp - int(samples.last_stamp) <= series.ignored_ms
        and abs(value - samples.last_value) <= series.ignored_change
    )


def _merge(session: Session, old: float, new: float, policy: int) -> float:
    compares = policy >= policies.KEEP_MIN
    if policy == policies.BLOCK or (compares and math.isnan(old) != math.isnan(new)):
        raise refusal(_BLOCKED_OR_NAN if session.has(WITH_NAN) else _BLOCKED)
    if math.isnan(old) or math.isnan(new):
        return old if math.isnan(new) else new
    if policy == policies.KEEP_MIN:
        return old if old < new else new
    if policy == policies.KEEP_MAX:
        return old if old > new else new
    if policy == policies.ADD_UP:
        return old + new
    return old if policy == policies.KEEP_FIRST else new


def _check_room(db: Partition, series: Series, stamp: int) -> None:
    """A sample takes no room if it replaces one, or if retention hides one in return."""
    samples = series.samples
    if series.retention_ms and stamp > int(samples.last_stamp):
        newly_hidden_until = stamp - series.retention_ms - 1
        if Cursor(samples, series.oldest_retained(), newly_hidden_until, False).step():
            return
    if samples.value_at(stamp) is None:
        check_growth(db, series, SAMPLE_BYTES)


def _check_quotas(db: Partition, series: Series, stamp: int) -> None:
    _check_room(db, series, stamp)
    for key, rule in series.rules.items():
        filled = destination_of(db, series, key)
        bucket = max(rule.bucket_of(stamp), 0)
        if filled is not None and rule.open_bucket not in (bucket, policies.NO_BUCKET):
            _check_room(db, filled, min(bucket, rule.open_bucket))


def _store(session: Session, series: Series, stamp: int, value: float, policy: int) -> bool:
    """False if the sample is ignored."""
    if stamp < int(series.oldest_retained()):
        raise refusal("Timestamp is older than retention")
    if _is_ignored(series, stamp, value, policy):
        return False
    if stamp <= int(series.samples.last_stamp):
        old = series.samples.value_at(stamp)
        if old is not None:
            value = _merge(session, old, value, policy)
    if has_quota(session.db):
        _check_quotas(session.db, series, stamp)
    put_sample(session.db, series, stamp, value)
    return True


def _add(
    session: Session, series: Series, stamp: int, value: float, value_word: bytes, policy: int
) -> int:
    policy = policy or series.policy or default_policy(session)
    if not _store(session, series, stamp, value, policy):
        return series.samples.last_stamp
    session.db.changed(series.key, MODULE, b"ts.add")
    if session.is_journalled():
        effect = [b"TS.ADD", series.key, format_int(stamp), value_word]
        if policy != series.policy:
            effect += [b"ON_DUPLICATE", policies.POLICY_NAMES[policy]]
        session.record(effect)
    return stamp


@series_writes.command(
    f"TS.ADD key:insert timestamp sample:float [ON_DUPLICATE policy] {NEW_SETTINGS}",
    WRITE | GROWS,
    "Add a sample to a time series, which is created if it is absent.",
    categories=NOT_IN_FAST,
    reaches=_filled_from_one,
)
def add(session: Session, key: bytes, time: bytes, number: bytes, words: list[bytes]) -> int:
    value = _to_value(session, number)
    stamp = _to_time(session, time)
    series = session.db.write(key)
    policy = policies.NO_POLICY
    if series is None:
        series = create_for_sample(session, key, Options(words))
    elif not isinstance(series, Series):
        raise refusal(_NOT_A_SERIES)
    elif words:
        policy = read_policy(Options(words), b"ON_DUPLICATE", policy)
    return _add(session, series, stamp, value, number, policy)


def _check_room_for_all(session: Session, words: list[bytes]) -> None:
    """A quota refuses the whole request, so its samples are first tried on copies."""
    trials: dict[bytes, Series] = {}
    for key, time in zip(words[::3], words[1::3], strict=True):
        found = session.db.find(key)
        stamp = session.db.keyspace.now_ms if time == b"*" else parse_int(time)
        if isinstance(found, Series) and stamp is not None:
            if key not in trials:
                trials[key] = found.copy()
            trial = trials[key]
            if stamp >= int(trial.oldest_retained()):
                _check_quotas(session.db, trial, stamp)
                trial.samples.put(stamp, 0.0)


@series_writes.command(
    "TS.MADD (key:insert timestamp sample:float)...",
    WRITE | GROWS,
    "Add samples to time series that exist. Each succeeds or fails by itself.",
    categories=NOT_IN_FAST,
    reaches=_filled_from_many,
)
def add_many(session: Session, words: list[bytes]) -> Reply:
    if len(words) % 3:
        raise arity_error(session)
    if has_quota(session.db):
        _check_room_for_all(session, words)
    replies: list[Reply] = []
    for place in range(0, len(words), 3):
        try:
            value = _to_value(session, words[place + 2])
            stamp = _to_time(session, words[place + 1])
            series = session.db.write(words[place])
            if not isinstance(series, Series):
                raise refusal(_NOT_A_SERIES)
            replies.append(
                _add(session, series, stamp, value, words[place + 2], policies.NO_POLICY)
            )
        except ReplyError as error:
            replies.append(error.with_traceback(None))
    return replies


def _change_by(session: Session, name: bytes, key: bytes, word: bytes, words: list[bytes]) -> int:
    found = session.db.write(key)
    series = None if found is None else existing(found)
    amount = parse_float(word)
    if amount is None:
        raise refusal("invalid increase/decrease value")
    options = Options(words)
    time = (options.after(b"TIMESTAMP") or b"") if options.has(b"TIMESTAMP") else b"*"
    stamp = _to_time(session, time)
    if series is None:
        series = create_for_sample(session, key, options)
    samples = series.samples
    if stamp < int(samples.last_stamp):
        raise ReplyError(
            "TSDB: timestamp must be equal to or higher than the maximum existing timestamp"
        )
    if math.isnan(samples.last_value):
        raise refusal("cannot increment/decrement NaN value")
    value = samples.last_value + amount if name == b"ts.incrby" else samples.last_value - amount
    if not _store(session, series, stamp, value, policies.KEEP_LAST):
        return samples.last_stamp
    session.db.changed(key, GENERIC, name)
    if session.is_journalled():
        session.record([name.upper(), key, word, b"TIMESTAMP", format_int(stamp)])
    return stamp


@series_writes.command(
    f"TS.INCRBY key:update addend:float [TIMESTAMP timestamp] {NEW_SETTINGS}",
    WRITE | GROWS,
    "Add a sample that is greater than a time series' last by this much.",
    categories=NOT_IN_FAST,
    reaches=_filled_from_one,
)
def increase(session: Session, key: bytes, amount: bytes, words: list[bytes]) -> int:
    return _change_by(session, b"ts.incrby", key, amount, words)


@series_writes.command(
    f"TS.DECRBY key:update subtrahend:float [TIMESTAMP timestamp] {NEW_SETTINGS}",
    WRITE | GROWS,
    "Add a sample that is less than a time series' last by this much.",
    categories=NOT_IN_FAST,
    reaches=_filled_from_one,
)
def decrease(session: Session, key: bytes, amount: bytes, words: list[bytes]) -> int:
    return _change_by(session, b"ts.decrby", key, amount, words)


@series_writes.command(
    "TS.DEL key:trim from-time to-time",
    WRITE,
    "Remove the samples of a range of time.",
    categories=NOT_IN_FAST,
    reaches=_filled_from_one,
)
def remove(session: Session, key: bytes, first: bytes, last: bytes) -> int:
    db = session.db
    start, end = read_range(first, last)
    series = existing(db.write(key))
    for filled_key, rule in series.rules.items():
        is_hidden = max(rule.bucket_of(start), 0) < int(series.oldest_retained())
        if is_hidden and destination_of(db, series, filled_key) is not None:
            raise refusal(
                "When a series has compactions, deleting samples or compaction buckets beyond the"
                " series retention period is not possible"
            )
    count = remove_samples(db, series, start, end)
    db.changed(key, MODULE, b"ts.del")
    return count

"""Writing samples, and keeping the series that compaction rules fill up to date.

The two series of a rule name each other by key. Nothing follows a key that is deleted, expires or
is overwritten. Instead a rule counts only while both names hold, and a write drops one that has
lapsed. Reads never drop one, as a replica would not do the same.
"""

import math

from respstore.base.numbers import INT64_MAX
from respstore.keyspace.events import MODULE
from respstore.keyspace.partition import Partition
from respstore.modules.timeseries.aggregators import WEIGHTED, Aggregator, is_count
from respstore.modules.timeseries.samples import Cursor
from respstore.modules.timeseries.value import NO_BUCKET, Rule, Series


def source_of(db: Partition, series: Series) -> Series | None:
    found = None if series.source is None else db.find(series.source)
    return found if isinstance(found, Series) and series.key in found.rules else None


def destination_of(db: Partition, series: Series, key: bytes) -> Series | None:
    found = db.find(key)
    return found if isinstance(found, Series) and found.source == series.key else None


def drop_lapsed_rules(db: Partition, series: Series) -> list[tuple[Rule, Series]]:
    """The rules that hold, each with the series that it fills."""
    holding: list[tuple[Rule, Series]] = []
    for key, rule in list(series.rules.items()):
        destination = destination_of(db, series, key)
        if destination is None:
            del series.rules[key]
        else:
            holding.append((rule, destination))
    return holding


def follow_rename(db: Partition, series: Series, old_key: bytes) -> None:
    """Have the other series of each rule name this one by its new key."""
    source = None if series.source is None else db.write(series.source)
    if isinstance(source, Series) and old_key in source.rules:
        source.rules = {
            series.key if key == old_key else key: rule
            for key, rule in source.rules.items()
            if key != series.key
        }
        db.changed_quietly(source.key)
    else:
        series.source = None
    for key in list(series.rules):
        destination = db.write(key)
        if isinstance(destination, Series) and destination.source == old_key:
            destination.source = series.key
            db.changed_quietly(key)
        else:
            del series.rules[key]


def open_sample(db: Partition, series: Series) -> tuple[int, float] | None:
    """What a rule would write to this series if its bucket ended now, which LATEST asks for."""
    if db.store is None and db.address.number != 0:
        # RedisTimeSeries looks for the source in database 0 only, so LATEST has no effect in the
        # others. Code that is tested here must not see samples that it would miss there.
        return None
    source = source_of(db, series)
    if source is None:
        return None
    rule = source.rules[series.key]
    aggregator = rule.aggregator
    if rule.open_bucket == NO_BUCKET or not (aggregator.count or is_count(aggregator.kind)):
        return None
    return rule.open_bucket, aggregator.result()


def put_sample(db: Partition, series: Series, stamp: int, value: float) -> None:
    samples = series.samples
    is_newest = samples.count == 0 or stamp > int(samples.last_stamp)
    samples.put(stamp, value)
    series.trim()
    if not series.rules:
        return
    for rule, destination in drop_lapsed_rules(db, series):
        bucket = rule.bucket_of(stamp)
        if is_newest:
            _advance(db, rule, destination, stamp, value)
        elif bucket == rule.bucket_of(samples.last_stamp):
            _reopen(series, rule, bucket)
        else:
            _rewrite(db, series, rule, destination, bucket)


def remove_samples(db: Partition, series: Series, start: int, end: int) -> int:
    last_stamp = int(series.samples.last_stamp)
    count = series.samples.remove(start, end)
    for rule, destination in drop_lapsed_rules(db, series) if start <= end else []:
        newest = rule.bucket_of(last_stamp)
        first, last = rule.bucket_of(start), rule.bucket_of(end)
        if first < newest:
            # The buckets at the two ends may keep some samples, and those between keep none.
            _erase(db, destination, first, last if last < newest else last - rule.duration)
            for bucket in (first, last):
                if bucket < newest:
                    _rewrite(db, series, rule, destination, bucket)
        if last >= newest and not _reopen(series, rule, newest):
            _step_back(db, series, rule, destination)
    return count


def _advance(db: Partition, rule: Rule, destination: Series, stamp: int, value: float) -> None:
    bucket = rule.bucket_of(stamp)
    aggregator = rule.aggregator
    if max(bucket, 0) > rule.open_bucket:
        if aggregator.count:
            aggregator.close(stamp, value)
            _write(db, destination, rule.open_bucket, aggregator.result(), b"ts.add:dest")
        rule.open_bucket = max(bucket, 0)
        aggregator.open(rule.open_bucket, bucket + rule.duration)
    aggregator.add(stamp, value)


def _write(db: Partition, destination: Series, stamp: int, value: float, event: bytes) -> None:
    if stamp >= int(destination.oldest_retained()):
        db.preserve(destination.key)
        destination.samples.put(stamp, value)
        destination.trim()
        db.changed(destination.key, MODULE, event)


def _rewrite(db: Partition, series: Series, rule: Rule, destination: Series, bucket: int) -> None:
    aggregator = _aggregate(series, rule, bucket)
    if aggregator.count:
        _write(db, destination, max(bucket, 0), aggregator.result(), b"")
    else:
        _erase(db, destination, bucket, bucket)


def _erase(db: Partition, destination: Series, first_bucket: int, last_bucket: int) -> None:
    db.preserve(destination.key)
    if destination.samples.remove(max(first_bucket, 0), max(last_bucket, 0)):
        db.changed(destination.key, MODULE, b"")


def _reopen(series: Series, rule: Rule, bucket: int) -> bool:
    """Make this the open bucket. False if the series has no sample that late."""
    rule.aggregator = _aggregate(series, rule, bucket)
    if series.samples.count == 0 or int(series.samples.last_stamp) < bucket:
        rule.open_bucket = NO_BUCKET
        return False
    rule.open_bucket = max(bucket, 0)
    return True


def _step_back(db: Partition, series: Series, rule: Rule, destination: Series) -> None:
    """The open bucket has lost all its samples, so the one before it is unfinished again."""
    bucket = rule.bucket_of(series.samples.last_stamp)
    is_written = destination.samples.value_at(max(bucket, 0)) is not None
    if is_written and _reopen(series, rule, bucket):
        _erase(db, destination, bucket, bucket)


def _aggregate(series: Series, rule: Rule, bucket: int) -> Aggregator:
    samples = series.samples
    oldest = int(series.oldest_retained())
    start, end = max(bucket, 0), bucket + rule.duration
    aggregator = Aggregator(rule.aggregator.kind)
    aggregator.open(start, end)
    if aggregator.kind == WEIGHTED:
        before = Cursor(samples, oldest, start - 1, True)
        if before.step() and not math.isnan(before.value):
            aggregator.follow(before.stamp, before.value)
    cursor = Cursor(samples, max(start, oldest), INT64_MAX, False)
    while cursor.step():
        if int(cursor.stamp) >= end:
            aggregator.close(cursor.stamp, cursor.value)
            break
        aggregator.add(cursor.stamp, cursor.value)
    return aggregator

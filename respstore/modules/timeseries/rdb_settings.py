"""What comes before the samples in a series' RDB form: its settings, labels and rules."""

from typing import Final

from librt.strings import BytesWriter

from respstore.base.numbers import INT64_MAX, UINT64_MAX
from respstore.modules.timeseries import aggregators as kinds
from respstore.modules.timeseries.aggregators import Aggregator
from respstore.modules.timeseries.value import ADD_UP, NO_BUCKET, NO_POLICY, Rule, Series
from respstore.values.codecs.encoding import DamagedError, Reader
from respstore.values.codecs.module_fields import (
    read_double_field,
    read_number_field,
    read_string_field,
    write_double_field,
    write_number_field,
    write_string_field,
)

# The versions of the format, by what each brought.
OLDEST_VERSION: Final = 2
_WITH_POLICY: Final = 3
_WITH_OVERFLOW: Final = 4
_WITH_ALIGNMENT: Final = 6
_WITHOUT_RESET_FLAG: Final = 7
_WITH_IGNORE: Final = 8
_WITH_NAN: Final = 9
NEWEST_VERSION: Final = _WITH_NAN

_PLAIN: Final = 1
_COMPRESSED: Final = 2
_EXTREMES: Final = (kinds.MIN, kinds.MAX, kinds.RANGE)
_SPREADS: Final = range(kinds.DEVIATION, kinds.SAMPLE_VARIANCE + 1)
_DAMAGED: Final = "a time series has an impossible setting"


def version_for(series: Series) -> int:
    """The version that Redis 8.0 reads, unless a rule needs the one that came with NaN."""
    for rule in series.rules.values():
        has_only_nan = rule.open_bucket != NO_BUCKET and not rule.aggregator.count
        if has_only_nan or rule.aggregator.kind >= kinds.COUNT_NAN:
            return _WITH_NAN
    return _WITH_IGNORE


def write_settings(out: BytesWriter, series: Series, version: int) -> None:
    samples = series.samples
    encoding = _COMPRESSED if samples.is_compressed() else _PLAIN
    fields: list[object] = [series.key, series.retention_ms, series.chunk_bytes, encoding]
    fields += [samples.last_stamp, samples.last_value, samples.count, series.policy]
    fields += [0] if series.source is None else [1, series.source]
    fields += [series.ignored_ms, series.ignored_change, len(series.labels)]
    for label in series.labels:
        fields += label
    fields.append(len(series.rules))
    for key, rule in series.rules.items():
        fields += [key, rule.duration, rule.alignment, rule.aggregator.kind, rule.open_bucket]
        if version >= _WITH_NAN:
            fields.append(rule.aggregator.count > 0)
        fields += state_of(rule.aggregator)
    for field in fields:
        if isinstance(field, bytes):
            write_string_field(out, field, False)
        elif isinstance(field, int):
            write_number_field(out, field & UINT64_MAX)
        else:
            assert isinstance(field, float)
            write_double_field(out, field)


def state_of(bucket: Aggregator) -> list[object]:
    """All that bears on the result of an open bucket."""
    if bucket.kind in _EXTREMES:
        return [bucket.high, bucket.low]
    if bucket.kind in _SPREADS:
        return [bucket.total, bucket.squares, bucket.count]
    if bucket.kind == kinds.AVERAGE:
        return [bucket.total, float(bucket.count), bucket.is_overflowed]
    if bucket.kind == kinds.FIRST:
        return [bucket.total, bucket.count == 0]
    if bucket.kind == kinds.WEIGHTED:
        previous = [bucket.previous_stamp, bucket.previous_value]
        spans = [bucket.entry, bucket.exit, bucket.covered_from, bucket.covered_to]
        return [bucket.total, *previous, *spans, not bucket.has_neighbour, bucket.count, False]
    return [bucket.total]


def read_settings(reader: Reader, version: int) -> Series:
    key = read_string_field(reader)
    retention_ms, chunk_bytes = _read_between(reader, 0), _read_between(reader, 8)
    if chunk_bytes % 8:
        raise DamagedError(_DAMAGED)
    series = Series(not read_number_field(reader) & _PLAIN)
    series.key, series.retention_ms, series.chunk_bytes = key, retention_ms, chunk_bytes
    # The last time, the last value and the number of samples follow from the chunks.
    read_number_field(reader)
    read_double_field(reader)
    read_number_field(reader)
    if version >= _WITH_POLICY:
        series.policy = _read_between(reader, NO_POLICY, ADD_UP)
    if read_number_field(reader):
        series.source = read_string_field(reader)
    if version >= _WITH_IGNORE:
        series.ignored_ms = _read_between(reader, 0)
        series.ignored_change = read_double_field(reader)
    count = read_number_field(reader)
    series.set_labels(
        [(read_string_field(reader), read_string_field(reader)) for _ in range(count)]
    )
    for _ in range(read_number_field(reader)):
        destination = read_string_field(reader)
        series.rules[destination] = _read_rule(reader, version)
    return series


def _read_between(reader: Reader, low: int, high: int = INT64_MAX) -> int:
    number = read_number_field(reader)
    if not low <= number <= high:
        raise DamagedError(_DAMAGED)
    return number


def _read_rule(reader: Reader, version: int) -> Rule:
    duration = _read_between(reader, 1)
    alignment = _read_between(reader, 0) if version >= _WITH_ALIGNMENT else 0
    rule = Rule(_read_between(reader, kinds.MIN, kinds.COUNT_ALL), duration, alignment)
    open_bucket = read_number_field(reader)
    has_samples = version < _WITH_NAN or read_number_field(reader) != 0
    # Most aggregators' states have no count, and need only to know that there was a sample.
    rule.aggregator.count = int(has_samples)
    _read_state(reader, rule.aggregator, version)
    if open_bucket <= INT64_MAX:
        rule.open_bucket = open_bucket
    else:
        rule.aggregator = Aggregator(rule.aggregator.kind)
    return rule


def _read_state(reader: Reader, bucket: Aggregator, version: int) -> None:
    if bucket.kind in _EXTREMES:
        bucket.high, bucket.low = read_double_field(reader), read_double_field(reader)
        if version < _WITH_ALIGNMENT:
            read_string_field(reader)
        return
    bucket.total = read_double_field(reader)
    if bucket.kind in _SPREADS:
        bucket.squares, bucket.count = read_double_field(reader), _read_between(reader, 0)
    elif bucket.kind == kinds.AVERAGE:
        count = read_double_field(reader)
        if not 0 <= count <= INT64_MAX:
            raise DamagedError(_DAMAGED)
        bucket.count = int(count)
        bucket.is_overflowed = version >= _WITH_OVERFLOW and read_number_field(reader) != 0
    elif bucket.kind == kinds.WEIGHTED:
        bucket.follow(read_number_field(reader), read_double_field(reader))
        bucket.entry, bucket.exit = read_number_field(reader), read_number_field(reader)
        bucket.covered_from = read_number_field(reader)
        bucket.covered_to = read_number_field(reader)
        bucket.has_neighbour = not read_number_field(reader)
        bucket.count = _read_between(reader, 0)
        read_number_field(reader)
    elif version >= _WITH_POLICY and (bucket.kind == kinds.FIRST or version < _WITHOUT_RESET_FLAG):
        is_empty = read_number_field(reader)
        if bucket.kind == kinds.FIRST:
            bucket.count = int(not is_empty)

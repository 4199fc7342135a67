"""Samples and labels as replies."""

import math
from typing import Final

from librt.strings import BytesWriter
from mypy_extensions import i64

from respstore.base.numbers import (
    digit_count,
    format_float,
    shortest_digits,
    write_decimal,
    write_digits,
    write_int,
)
from respstore.core.session import IN_SCRIPT, Session
from respstore.modules.timeseries.compaction import open_sample
from respstore.modules.timeseries.query import Query, Rows, run_query
from respstore.modules.timeseries.value import Series
from respstore.resp.encoded import ARRAY, Encoded
from respstore.resp.replies import NestedMap, Reply, Status
from respstore.resp.writer import write_header

# The fewest bytes that a value takes in a reply.
LEAST_VALUE_BYTES: Final = 4
# Below this, doubles are less than 1 apart.
_DENSE_LIMIT: Final = 4503599627370496.0


def _write_resp2_value(out: BytesWriter, value: float) -> None:
    """RedisTimeSeries's own spelling, which has an exponent for all below 1, as in 5E-1."""
    if math.isnan(value):
        out.write(b"NaN")
        return
    if math.copysign(1.0, value) < 0.0:
        out.append(ord("-"))
        value = -value
    if math.isinf(value):
        out.write(b"Infinity")
    elif value < _DENSE_LIMIT and value == float(i64(value)):
        write_digits(out, i64(value))
    else:
        digits, exponent = shortest_digits(value)
        if value >= 1.0 and exponent <= 0:
            write_decimal(out, digits, -exponent)
        else:
            places = digit_count(digits) - 1
            write_decimal(out, digits, places)
            out.append(ord("E"))
            write_int(out, exponent + places)


def _value_reply(session: Session, value: float) -> Reply:
    if session.reads_resp3():
        return value
    out = BytesWriter()
    _write_resp2_value(out, value)
    return Status(out.getvalue().decode())


def rows_reply(session: Session, rows: Rows, is_nested: bool = False) -> Reply:
    """Each row is its time and then its values, which `is_nested` puts in an array of their own."""
    width: i64 = rows.width
    position: i64 = 0
    if session.context == IN_SCRIPT:
        replies: list[Reply] = []
        for stamp in rows.stamps:
            values = [
                _value_reply(session, each) for each in rows.values[position : position + width]
            ]
            replies.append([stamp, values] if is_nested else [stamp, *values])
            position += width
        return replies
    out = BytesWriter()
    for stamp in rows.stamps:
        write_header(out, ARRAY, 2 if is_nested else width + 1)
        out.append(ord(":"))
        write_int(out, stamp)
        out.write(b"\r\n")
        if is_nested:
            write_header(out, ARRAY, width)
        for _ in range(width):
            if session.resp3:
                out.append(ord(","))
                out.write(format_float(rows.values[position]))
            else:
                out.append(ord("+"))
                _write_resp2_value(out, rows.values[position])
            out.write(b"\r\n")
            position += 1
    return Encoded(ARRAY, len(rows.stamps), out.getvalue())


def rows_of(session: Session, series: Series, query: Query) -> Rows:
    latest = open_sample(session.db, series) if query.wants_latest else None
    rows = run_query(series, query, latest)
    query.value_count += len(rows.values)
    session.check_reply_size(LEAST_VALUE_BYTES * query.value_count)
    return rows


def last_sample_reply(session: Session, series: Series, wants_latest: bool) -> Reply:
    latest = open_sample(session.db, series) if wants_latest else None
    if latest is not None:
        return [latest[0], _value_reply(session, latest[1])]
    samples = series.samples
    if samples.count == 0:
        return []
    return [int(samples.last_stamp), _value_reply(session, samples.last_value)]


def labels_reply(labels: list[tuple[bytes, bytes]]) -> Reply:
    return NestedMap([word for label in labels for word in label])

"""Time series: numbers by time, with labels and compaction rules, as in RedisTimeSeries."""

from respstore.core.spec.module import Module

SINCE = "8.0-full"
TYPE_NAME = "TSDB-TYPE"
MODULE = Module(
    __name__,
    name="timeseries",
    since=SINCE,
    prefixes=(b"ts.",),
    type_names=(TYPE_NAME,),
    categories=("timeseries",),
)

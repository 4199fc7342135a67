"""The declaration of the time series type."""

from hashlib import sha1
from typing import Final

from librt.strings import BytesWriter

from respstore.modules.timeseries import TYPE_NAME
from respstore.modules.timeseries.compaction import follow_rename
from respstore.modules.timeseries.rdb import read_series, series_parts
from respstore.modules.timeseries.rdb_settings import NEWEST_VERSION, write_settings
from respstore.modules.timeseries.value import Series
from respstore.values.codecs import codes
from respstore.values.types.value_type import ValueType
from respstore.values.types.view import Chart, Table, View


def _content(series: Series) -> list[bytes]:
    """Neither the key nor the way in which the samples lie in blocks counts."""
    nameless = series.copy()
    nameless.key = b""
    settings = BytesWriter()
    write_settings(settings, nameless, NEWEST_VERSION)
    checksum = sha1(usedforsecurity=False)
    for block in series.samples.blocks:
        checksum.update(block.plain())
    return [settings.getvalue(), checksum.digest()]


_VIEW: Final = View(
    title="series",
    chart=Chart(
        ends="TS.RANGE {key} - + COUNT 1; TS.GET {key}",
        points="TS.RANGE {key} {start} {stop} ALIGN start AGGREGATION avg {step}",
        newest="TS.REVRANGE {key} - + COUNT {count}",
    ),
    table=Table(
        row_name="sample",
        columns=("timestamp", "value"),
        page="TS.RANGE {key} {from} + COUNT {count}",
        first="-",
        add="TS.ADD {key} {timestamp} {value}",
        remove="TS.DEL {key} {timestamp} {timestamp}",
    ),
    facts="TS.INFO {key}",
)

TYPES: Final = [
    ValueType(
        name=TYPE_NAME,
        classes=[Series],
        acl_category="timeseries",
        module_name=TYPE_NAME,
        read=read_series,
        rdb_code=lambda value: codes.MODULE,
        parts=series_parts,
        content=_content,
        redis_encoding=lambda value, config: "raw",
        may_be_empty=True,
        renamed=follow_rename,
        view=_VIEW,
    )
]

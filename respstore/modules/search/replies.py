"""The RESP3 map in which FT.SEARCH and FT.AGGREGATE both reply."""

from typing import Final

from respstore.resp.replies import MapReply, Reply, Status

# The labels within one result.
SCORE_LABEL: Final = Status("score")
FIELDS_LABEL: Final = Status("extra_attributes")
VALUES_LABEL: Final = Status("values")

_ATTRIBUTES: Final = Status("attributes")
_FORMAT: Final = Status("format")
_STRING: Final = Status("STRING")
_EXPAND: Final = Status("EXPAND")
_RESULTS: Final = Status("results")
_TOTAL: Final = Status("total_results")
_WARNING: Final = Status("warning")


def results_map(results: list[Reply], total: int, expands: bool, warnings: list[Reply]) -> Reply:
    layout = _EXPAND if expands else _STRING
    return MapReply(
        [_ATTRIBUTES, [], _FORMAT, layout, _RESULTS, results, _TOTAL, total, _WARNING, warnings]
    )

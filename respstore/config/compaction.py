"""The value of `ts-compaction-policy`: rules such as `avg:1M:7d`, with `;` between them."""

import re
from typing import Final

from respstore.base.numbers import INT64_MAX

_UNIT_MS: Final = {"m": 1, "s": 1000, "M": 60_000, "h": 3_600_000, "d": 86_400_000}
_AGGREGATOR: Final = (
    r"(?i:min|max|sum|avg|twa|first|last|range|(?:std|var)\.[ps]|count(?:nan|all)?)"
)
_SPAN: Final = r"(?:0|[0-9]{1,19}[msMhd])"
_RULE: Final = rf"{_AGGREGATOR}(?::{_SPAN}){{2,3}}"


def parse_compaction_policy(text: str) -> list[tuple[str, int, int, int]]:
    """Each rule's aggregator, and its bucket, retention and alignment in milliseconds."""
    rules = []
    for rule in filter(None, text.split(";")):
        if re.fullmatch(_RULE, rule):
            name, *spans = rule.split(":")
            duration, retention, alignment = [*map(_to_ms, spans), 0][:3]
            if duration > 0 and max(duration, retention, alignment) <= INT64_MAX:
                rules.append((name.lower(), duration, retention, alignment))
                continue
        raise ValueError(
            "each rule must be aggregator:bucket:retention[:alignment], as in avg:1M:7d"
        )
    return rules


def _to_ms(span: str) -> int:
    return 0 if span == "0" else int(span[:-1]) * _UNIT_MS[span[-1]]

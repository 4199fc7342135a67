"""What becomes of a body's unknown fields.

The vendor publishes no schema, so its clients may send fields that we have not heard of, and those
are ignored. But to ignore one that asks for a lifetime or a bound would keep data for longer, or
lose it sooner, than its sender believes.
"""

import re
from collections.abc import Collection
from typing import Any, Final

from respstore.server.http.errors import HttpError

# The letters "ttl" are also found inside words, such as "settled".
_ABOUT_KEEPING: Final = re.compile(
    r"(?<![a-z])ttl|Ttl|TTL|(?i:ttl$|ttl_?(sec|mil)|expir|persist|time.?to.?live|max.*entries)"
)


def refuse_lookalikes(fields: dict[str, Any], known: Collection[str], advice: str) -> None:
    for name, value in fields.items():
        if value is not None and name not in known and _ABOUT_KEEPING.search(name[:100]):
            raise HttpError(400, f"the field {name[:100]!r} is not supported: {advice}")

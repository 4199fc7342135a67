"""Pages: `{"values": [...], "nextPageToken": ...}`, asked for with `pageSize` and that token."""

import heapq
import re
from collections.abc import Iterable
from typing import Final

from respstore.base.numbers import parse_int
from respstore.server.http.call import Call
from respstore.server.http.errors import HttpError

# The hosted service's default, which is also the most keys that it gives at once.
PAGE_SIZE: Final = 25
_MOST_NAMES: Final = 1000

# A search by prefix looks at up to this many keys in one command, and gives the page back unfilled
# after the second number.
_MOST_KEYS_PER_SCAN: Final = 256
_MOST_KEYS_PER_PAGE: Final = 100_000
_MOST_PAGE_BYTES: Final = 1 << 20
_GLOB_SPECIAL: Final = re.compile(rb"[*?\[\]\\]")


def page(values: Iterable[object], token: str | None) -> dict[str, object]:
    return {"values": list(values), "nextPageToken": token}


def page_of_names(call: Call, names: Iterable[bytes]) -> tuple[list[bytes], str | None]:
    """In order. The token is the last name, so none is missed when others come and go."""
    size = _page_size(call, _MOST_NAMES)
    try:
        last = bytes.fromhex(call.query.get("nextPageToken", b"").decode())
    except ValueError:
        raise _bad_token() from None
    prefix = call.query.get("beginsWith", b"")
    wanted = [name for name in names if name > last and name.startswith(prefix)]
    chosen = heapq.nsmallest(size, wanted)
    return chosen, chosen[-1].hex() if len(wanted) > size else None


async def page_of_entries(
    call: Call, store: bytes, with_values: bool
) -> tuple[list[list[bytes]], str | None]:
    """Each entry is a key, with its value and label if asked. The token is OS.SCAN's cursor."""
    size = _page_size(call, PAGE_SIZE)
    cursor = call.query.get("nextPageToken") or b"0"
    if not cursor.isdigit() or parse_int(cursor) is None:
        raise _bad_token()
    pattern = _GLOB_SPECIAL.sub(rb"\\\g<0>", call.query.get("beginsWith", b"")) + b"*"
    form, width = (b"WITHLABELS", 3) if with_values else (b"NOVALUES", 1)
    entries: list[list[bytes]] = []
    count, looked_at, page_bytes = size, 0, 0
    while len(entries) < size and looked_at < _MOST_KEYS_PER_PAGE and page_bytes < _MOST_PAGE_BYTES:
        options = [b"MATCH", pattern, b"COUNT", b"%d" % count, form]
        next_cursor, flat = await call.run(b"OS.SCAN", store, cursor, *options)
        room = size - len(entries)
        if len(flat) > room * width:
            # A cursor cannot stand in the middle of a reply, so fewer keys are asked for.
            count = max(count // 4, room)
            continue
        entries += [flat[at : at + width] for at in range(0, len(flat), width)]
        cursor = next_cursor
        if cursor == b"0":
            return entries, None
        looked_at += count
        page_bytes += sum(map(len, flat))
        count = size - len(entries) if flat else min(count * 2, _MOST_KEYS_PER_SCAN)
    return entries, cursor.decode()


def _page_size(call: Call, most: int) -> int:
    size = parse_int(call.query.get("pageSize", b"%d" % PAGE_SIZE))
    if size is None or size < 1:
        raise HttpError(400, "pageSize must be a whole number above 0")
    return min(size, most)


def _bad_token() -> HttpError:
    return HttpError(400, "nextPageToken is not one that this server gave")

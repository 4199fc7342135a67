"""LZF, the compression of long strings in RDB files and DUMP payloads.

The C library python-neo-lzf does the work where it is installed. It lacks wheels for some Pythons
and processors. Without it, strings are written as they are, which the format allows, and those
that were compressed elsewhere are expanded by the code here.
"""

from importlib.util import find_spec
from typing import Final

from librt.strings import BytesWriter
from mypy_extensions import i64

HAS_LZF: Final = find_spec("lzf") is not None
if HAS_LZF:
    import lzf

# A control byte below this starts a run of literal bytes. Any other starts a copy.
_FIRST_COPY: Final = 32
# A copy with this length in its control byte has the rest of its length in the next byte.
_LONG_COPY: Final = 7
_SHORTEST_COPY: Final = 2


def shrink(text: bytes, most_bytes: int) -> bytes | None:
    """The compressed text, or None if it cannot be brought down to `most_bytes`."""
    packed: bytes | None = lzf.compress(text, most_bytes) if HAS_LZF else None
    return packed


def expand(packed: bytes, size: int) -> bytes | None:
    """The original text, or None if `packed` is damaged or does not hold exactly `size` bytes."""
    if not HAS_LZF:
        return expand_without_library(packed, size)
    try:
        text: bytes | None = lzf.decompress(packed, size)
    except (ValueError, OverflowError):
        return None
    return text if text is not None and len(text) == size else None


def expand_without_library(packed: bytes, size: i64) -> bytes | None:
    out = BytesWriter()
    position: i64 = 0
    end: i64 = len(packed)
    while position < end and len(out) < size:
        control: i64 = packed[position]
        position += 1
        if control < _FIRST_COPY:
            out.write(packed[position : position + control + 1])
            position += control + 1
            continue
        length = control >> 5
        if length == _LONG_COPY and position < end:
            length += i64(packed[position])
            position += 1
        if position == end:
            return None
        start: i64 = len(out) - ((control & 31) << 8) - i64(packed[position]) - 1
        position += 1
        if start < 0:
            return None
        # A copy may run on into the bytes that it has just written, so it goes byte by byte.
        for source in range(start, start + length + _SHORTEST_COPY):
            out.append(out[source])
    return out.getvalue() if position == end and len(out) == size else None

"""Floats of 32 bits."""

import math
from typing import Final

from librt.strings import BytesWriter, read_f32_le, write_f32_le

# Splits a double after its 24th bit (Veltkamp's method).
_SPLITTER: Final = 536_870_913.0


def single(number: float) -> float:
    """Rounded to 32 bits."""
    if 1e-37 < abs(number) < 1e38 or number == 0.0:
        scaled = number * _SPLITTER
        return math.copysign(scaled - (scaled - number), number)
    return read_f32_le(pack_float32(number), 0)


def pack_float32(number: float) -> bytes:
    out = BytesWriter()
    write_f32_le(out, number)
    return out.getvalue()

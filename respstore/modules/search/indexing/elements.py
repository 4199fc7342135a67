"""Converts between a vector's bytes and its numbers, for each type of element."""

import math
import struct
from typing import Any, Final

from librt.strings import BytesWriter, write_f32_le

_CODES: Final = {"FLOAT32": "f", "FLOAT64": "d", "FLOAT16": "e", "INT8": "b", "UINT8": "B"}
# The least number that rounds to infinity in 16 bits.
_FLOAT16_OVERFLOW: Final = 65520.0


def unpack_elements(blob: bytes, element_type: str) -> list[float]:
    if element_type == "BFLOAT16":
        # Such a number is the upper half of a float of 32 bits.
        widened = bytearray(2 * len(blob))
        widened[2::4] = blob[0::2]
        widened[3::4] = blob[1::2]
        return unpack_elements(bytes(widened), "FLOAT32")
    code = _CODES[element_type]
    return list(map(float, struct.unpack(f"<{len(blob) // struct.calcsize(code)}{code}", blob)))


def pack_elements(numbers: list[Any], element_type: str) -> bytes:
    """As a cast in C does, a float that is too large becomes infinite, and an integer wraps."""
    if element_type == "FLOAT32":
        out = BytesWriter()
        for number in numbers:
            write_f32_le(out, float(number))
        return out.getvalue()
    if element_type == "BFLOAT16":
        words = struct.unpack(f"<{len(numbers)}I", pack_elements(numbers, "FLOAT32"))
        halves = [(word + 0x7FFF + (word >> 16 & 1)) >> 16 & 0xFFFF for word in words]
        return struct.pack(f"<{len(halves)}H", *halves)
    if element_type in ("INT8", "UINT8"):
        return bytes([number & 0xFF for number in numbers])
    if element_type == "FLOAT16":
        numbers = [each * math.inf if abs(each) >= _FLOAT16_OVERFLOW else each for each in numbers]
    return struct.pack(f"<{len(numbers)}{_CODES[element_type]}", *numbers)

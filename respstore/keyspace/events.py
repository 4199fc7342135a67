"""The classes of keyspace notification, as bits of `notify-keyspace-events`."""

from typing import Final

ON_KEYSPACE: Final = 1 << 0
ON_KEYEVENT: Final = 1 << 1
GENERIC: Final = 1 << 2
STRING: Final = 1 << 3
LIST: Final = 1 << 4
SET: Final = 1 << 5
HASH: Final = 1 << 6
SORTED_SET: Final = 1 << 7
EXPIRED: Final = 1 << 8
EVICTED: Final = 1 << 9
STREAM: Final = 1 << 10
MODULE: Final = 1 << 11
KEY_MISS: Final = 1 << 12
NEW_KEY: Final = 1 << 13

_LETTERS_IN_BIT_ORDER: Final = "KEg$lshzxetdmn"


def event_bits(letters: str) -> int:
    bits = 0
    for letter in letters.replace("A", "g$lshzxetd"):
        bits |= 1 << _LETTERS_IN_BIT_ORDER.index(letter)
    return bits if bits & (ON_KEYSPACE | ON_KEYEVENT) else 0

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
OVERWRITTEN: Final = 1 << 14
TYPE_CHANGED: Final = 1 << 15
ARRAY: Final = 1 << 16
# The four kinds of channel that name the fields of a hash.
ON_SUBKEYSPACE: Final = 1 << 17
ON_SUBKEYEVENT: Final = 1 << 18
ON_SUBKEYSPACE_ITEM: Final = 1 << 19
ON_SUBKEYSPACE_EVENT: Final = 1 << 20

ANY_OVERWRITE: Final = OVERWRITTEN | TYPE_CHANGED
ON_ANY_SUBKEY: Final = ON_SUBKEYSPACE | ON_SUBKEYEVENT | ON_SUBKEYSPACE_ITEM | ON_SUBKEYSPACE_EVENT

_LETTERS_IN_BIT_ORDER: Final = "KEg$lshzxetdmnocaSTIV"


def event_bits(letters: str) -> int:
    bits = 0
    for letter in letters.replace("A", "g$lshzxetda"):
        bits |= 1 << _LETTERS_IN_BIT_ORDER.index(letter)
    return bits if bits & (ON_KEYSPACE | ON_KEYEVENT | ON_ANY_SUBKEY) else 0

"""How large a command may make a value.

These are not directives, because a replica must refuse just what its primary refused.
"""

from typing import Final

MOST_BYTES: Final = 512 * 1024 * 1024
# An item is hashed once for each row of a count-min sketch or a top-k.
MOST_ROWS: Final = 4096
MOST_TOP_ITEMS: Final = 1_000_000
MOST_COMPRESSION: Final = 100_000
# RedisBloom's own limits.
MOST_CAPACITY: Final = 1 << 30
MOST_EXPANSION: Final = 32768
MOST_BUCKET_SIZE: Final = 255
MOST_KICKS: Final = 65535
MOST_TABLES: Final = 65535
# Items are counted on from what was loaded, and the count must stay an integer of RESP.
MOST_LOADED_COUNT: Final = 1 << 62

"""Fixed limits. Those that an operator can change are directives."""

from typing import Final

INLINE_REQUEST_BYTES: Final = 64 * 1024
UNAUTHENTICATED_ARGUMENTS: Final = 10
UNAUTHENTICATED_ARGUMENT_BYTES: Final = 16 * 1024
UNAUTHENTICATED_OUTPUT_BYTES: Final = 64 * 1024

# As in Redis, a pattern with more stars than this matches nothing.
GLOB_STARS: Final = 1000
# The longest stretch between two stars that may hold `?` or `[...]`.
GLOB_WILD_STRETCH: Final = 4096

# How many elements a negative count may ask for, as in SRANDMEMBER.
REPEATED_PICKS: Final = 10_000_000

# How many kinds of error INFO counts. Scripts can invent any number.
ERROR_KINDS: Final = 128

STORE_NAME_BYTES: Final = 1024
V2_KEY_BYTES: Final = 1024
# The hosted service takes 10 MB of base64, in which three bytes become four.
V2_VALUE_BYTES: Final = 10 * 1024 * 1024 * 3 // 4
REQUEST_ID_BYTES: Final = 128
WATERMARK_BYTES: Final = 4096

# How long one connection's requests run before the other clients, and background jobs, get a turn.
SHARE_SECONDS: Final = 0.002

# Timers that one tick looks at, which bounds how long expiry can delay a reply.
TIMERS_PER_TICK: Final = 1000

# The longest reply, beside a single string, which `proto-max-bulk-len` bounds.
REPLY_BYTES: Final = 1 << 30

"""The fixed limits on HTTP clients. docs/http.md states them."""

from typing import Final

# The request line, or one header.
LINE_BYTES: Final = 8190
HEADERS: Final = 64

# Object Store v2's largest value, which is 10 MB in base64, with room for the JSON around it.
BODY_BYTES: Final = 10 * 1024 * 1024 + 16 * 1024
# For a body that holds no value, and for any that is read before its sender has logged in.
SMALL_BODY_BYTES: Final = 16 * 1024
# A body has `http-timeout` to arrive, and a further second for each of these that has arrived.
SLOWEST_BYTES_PER_SECOND: Final = 16 * 1024
# Long data is converted and sent in pieces of this size, between which other clients are served.
SLICE_BYTES: Final = 128 * 1024

# How long a connection is kept after an answer, if no further request begins.
IDLE_SECONDS: Final = 75

TOKEN_SECONDS: Final = 3600
TOKENS_PER_USER: Final = 10_000

# Connections that are kept only to be told why they are refused. Any more are closed at once.
REFUSED_CONNECTIONS: Final = 16

"""Search: indexes on hashes and JSON documents, and the FT.* commands, as in RediSearch."""

from respstore.core.spec.module import Module

SINCE = "8.0-full"
MODULE = Module(
    __name__,
    name="search",
    since=SINCE,
    prefixes=(b"ft.", b"_ft."),
    type_names=("trietype0",),
    record_names=("ft_index0", "scdtype00"),
    categories=("search",),
)

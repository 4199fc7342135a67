"""The probabilistic types of RedisBloom, which answer approximately from little memory.

There are five, so each has a file for its value and another for its commands.
"""

from respstore.core.spec.module import Module

SINCE = "8.0-full"
MODULE = Module(
    __name__,
    name="bf",
    since=SINCE,
    prefixes=(b"bf.", b"cf.", b"cms.", b"topk.", b"tdigest."),
    type_names=("MBbloom--", "MBbloomCF", "CMSk-TYPE", "TopK-TYPE", "TDIS-TYPE"),
    categories=("bloom", "cuckoo", "cms", "topk", "tdigest"),
)

"""JSON: documents whose parts are read and changed by path, as in RedisJSON."""

from respstore.core.spec.module import Module

SINCE = "8.0-full"
MODULE = Module(
    __name__,
    name="ReJSON",
    since=SINCE,
    prefixes=(b"json.",),
    type_names=("ReJSON-RL",),
    categories=("json",),
)

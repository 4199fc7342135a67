"""Vector sets: named vectors, searched by similarity."""

from respstore.core.spec.module import Module

MODULE = Module(
    __name__, name="vectorset", since="8.0", version=1, prefixes=(b"v",), type_names=("vectorset",)
)

"""Vector sets: named vectors, searched by similarity."""

from respstore.core.spec.module import Module

MODULE = Module(__name__, prefixes=(b"v",), type_names=("vectorset",))

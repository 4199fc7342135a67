"""Looks ahead in a pipeline, so that the memory reads of its keys overlap.

It only warms the processor's cache, so a wrong guess about a request's keys costs nothing but time.
"""

from typing import Final

from librt.vecs import append, vec
from mypy_extensions import i64

from respstore.base.numbers import IS_INTERPRETED
from respstore.core.binding import Bindings
from respstore.core.session import Session
from respstore.core.spec.flags import GROWS
from respstore.keyspace.row_index import tag_of
from respstore.resp.ordinary import RUN_REQUESTS

# Prefetching pays only for a table too large for the processor's cache, and only in the compiled
# build: the interpreter is too slow for memory reads to overlap.
_FEWEST_KEYS: Final[int] = 1 << 60 if IS_INTERPRETED else 5000
_MOST_KEYS: Final = 1024


def prefetch(session: Session, bindings: Bindings, first: list[bytes]) -> None:
    """For a request that is about to run, and those that the client has sent behind it."""
    db = session.db
    binding = bindings.find(first)
    if binding is not None and 0 < binding.store_position < len(first):
        db = db.keyspace.named.get(first[binding.store_position], db)
    if db.data.count < _FEWEST_KEYS:
        return
    tags = vec[i64](capacity=RUN_REQUESTS)
    for args in session.framer.run() or [first]:
        tags = _with_tags_of(args, bindings, tags)
    if len(tags) > 1:
        is_full = db.store is not None and 0 < db.store.policy.max_entries <= len(db.data)
        db.data.prefetch(tags, binding is not None and bool(binding.flags & GROWS), is_full)


def _with_tags_of(args: list[bytes], bindings: Bindings, tags: vec[i64]) -> vec[i64]:
    binding = bindings.find(args)
    spec = None if binding is None else binding.first_keys
    if binding is not None and spec is not None:
        position: i64
        position, end = spec.span(args)
        if spec.counted and binding.command.group == "scripting":
            # A queue's scripts declare a dozen keys, which are unused or in the cache already.
            end = min(end, position + 1)
        while position < end and len(tags) < _MOST_KEYS:
            tags = append(tags, tag_of(args[position]))
            position += spec.step
    return tags

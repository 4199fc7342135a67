"""Fingerprints of data, to compare two copies of it. They are not comparable with Redis's.

A digest covers a value's content and whether it has a deadline. It does not depend on the order in
which unordered things were written.
"""

import hashlib

from respstore.base.numbers import format_float
from respstore.base.wheel import NEVER
from respstore.keyspace.keyspace import Keyspace
from respstore.keyspace.partition import NO_DEADLINE, Partition
from respstore.modules.vector_set.value import VectorSetValue
from respstore.resp.writer import encode_request
from respstore.values.base import type_name
from respstore.values.hash import HashValue
from respstore.values.list import ListValue
from respstore.values.set import SetValue
from respstore.values.sorted_set import SortedSetValue
from respstore.values.stream import StreamValue


def keyspace_digest(keyspace: Keyspace) -> int:
    """0 if there are no keys."""
    digest = 0
    for db in keyspace.partitions():
        for key in db.live_keys():
            digest ^= _hash([db.name, db.label, key, b"%x" % value_digest(db, key)])
    return digest


def value_digest(db: Partition, key: bytes) -> int:
    """0 if there is no such key."""
    value = db.find(key)
    if value is None:
        return 0
    is_volatile = db.deadline_ms(key) != NO_DEADLINE
    return _hash([type_name(value).encode(), b"%d" % is_volatile, *_content(value)])


def _content(value: object) -> list[bytes]:
    words: list[bytes] = []
    if isinstance(value, (bytes, bytearray)):
        words = [bytes(value)]
    elif isinstance(value, ListValue):
        words = value.elements()
    elif isinstance(value, SetValue):
        words = sorted(value.walk())
    elif isinstance(value, HashValue):
        for field, text in sorted(zip(value.names(), value.values(), strict=True)):
            words += [field, text, b"%d" % (value.deadline_ms(field) != NEVER)]
    elif isinstance(value, SortedSetValue):
        entries = value.entries()
        for member, score in zip(entries.members, entries.scores, strict=True):
            words += [member, format_float(score)]
    elif isinstance(value, StreamValue):
        words = value.between(0, value.last_id, value.size())
    elif isinstance(value, VectorSetValue):
        words = [b"%d %d %d" % (value.dimensions, value.quantization, value.links)]
        words.append(value.projection)
        for name, packed in sorted(value.entries.items()):
            words += [name, packed, value.attributes.get(name, b"")]
    return words


def _hash(words: list[bytes]) -> int:
    return int.from_bytes(hashlib.blake2b(encode_request(words), digest_size=20).digest())

"""Fingerprints of data, to compare two copies of it. They are not comparable with Redis's.

A digest covers a value's content and whether it has a deadline. It does not depend on the order in
which unordered things were written.
"""

import hashlib

from respstore.keyspace.keyspace import Keyspace
from respstore.keyspace.partition import NO_DEADLINE, Partition
from respstore.resp.writer import encode_request
from respstore.values.types.registry import type_of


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
    value_type = type_of(value)
    return _hash([value_type.name.encode(), b"%d" % is_volatile, *value_type.content(value)])


def _hash(words: list[bytes]) -> int:
    return int.from_bytes(hashlib.blake2b(encode_request(words), digest_size=20).digest())

"""Reads a document's values from its hash or JSON value."""

from respstore.keyspace.partition import Partition
from respstore.modules.json.value import JsonValue
from respstore.modules.search.indexing.index import Index
from respstore.values.hash import HashValue


def stored_value(index: Index, key: bytes) -> HashValue | JsonValue | None:
    return live_value(index.db, key)


def live_value(db: Partition, key: bytes) -> HashValue | JsonValue | None:
    """The key's live value. Looking changes nothing, so the index stays as it is."""
    keyspace = db.keyspace
    removes_expired = keyspace.removes_expired
    keyspace.removes_expired = False
    value = db.find(key)
    keyspace.removes_expired = removes_expired
    return value if isinstance(value, (HashValue, JsonValue)) else None

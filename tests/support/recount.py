"""Counts a value's sizes element by element, to hold its running sizes to."""

import pytest

from respstore.formats.rdb.dump import dump_value, load_value
from respstore.keyspace.memory import BOOKKEEPING_BYTES, entry_bytes
from respstore.modules.array.value import ArrayValue
from respstore.modules.json.value import JsonValue
from respstore.values.base import Value
from respstore.values.hash import HashValue
from respstore.values.list import ListValue
from respstore.values.set import SetValue
from respstore.values.sorted_set import SortedSetValue
from respstore.values.stream import StreamValue
from respstore.values.stream_ids import MAX_ID
from respstore.values.stream_nodes import fields_of


def length_of(strings):
    return sum(map(len, strings))


def recounted_json(node):
    if isinstance(node, dict):
        return 1 + sum(len(name.encode()) + recounted_json(each) for name, each in node.items())
    if isinstance(node, list):
        return 1 + sum(map(recounted_json, node))
    return 1 + (len(node.encode()) if isinstance(node, str) else 8 * (type(node) in (int, float)))


def recounted_payload(value):
    if type(value).__module__.startswith(
        ("respstore.modules.bloom.", "respstore.modules.timeseries.", "respstore.modules.search.")
    ):
        # Loading adds up the tables or the samples afresh.
        return load_value(dump_value(value)).payload_bytes()
    if isinstance(value, JsonValue):
        return recounted_json(value.root)
    if isinstance(value, HashValue):
        return length_of(value.flat())
    if isinstance(value, ArrayValue):
        return sum(length_of(each.elements) for each in value.slices)
    if isinstance(value, SetValue):
        return length_of(value.copy().names())
    if isinstance(value, ListValue):
        return length_of(value.elements())
    if isinstance(value, SortedSetValue):
        return length_of(value.members()) + 8 * value.size()
    if isinstance(value, StreamValue):
        entries = value.between(0, MAX_ID, value.length)
        pending = sum(len(group.pending) for group in value.groups.values())
        return sum(length_of(fields_of(each)) for each in entries) + 16 * max(len(entries), pending)
    strings = [*value.entries, *value.entries.values(), *value.attributes.values()]
    return length_of(strings) + len(value.projection)


def assert_sizes_hold(keyspace):
    """Memory depends on a value's history, so it need only be near that of a rebuilt one."""
    for db in keyspace.partitions():
        for key in db.data:
            value = db.data[key]
            if isinstance(value, Value):
                payload = recounted_payload(value)
                assert value.payload_bytes() == value.copy().payload_bytes() == payload, key
                assert value.memory_bytes() >= payload, key
            if isinstance(value, StreamValue):
                rebuilt = load_value(dump_value(value), 1 << 30).memory_bytes()
                assert value.memory_bytes() == pytest.approx(rebuilt, rel=0.3, abs=1000), key


def measured_afresh(keyspace):
    """What the ledger should say."""
    tables = [db.data for db in keyspace.partitions()]
    rows = [(table, table.row_of(key)) for table in tables for key in table]
    return sum(BOOKKEEPING_BYTES + entry_bytes(table, row) for table, row in rows)

"""The table of keys against a dict, as it grows, shrinks, is scanned and is read frozen."""

import itertools
import random

import pytest
from librt.vecs import vec
from mypy_extensions import i64

from respstore.keyspace.deadlines import NO_DEADLINE
from respstore.keyspace.frozen_table import FrozenTable
from respstore.keyspace.key_table import KeyTable
from respstore.keyspace.row_index import NO_ROW, RowIndex, tag_of
from respstore.resp.writer import encode_request
from tests.support.rig import WAITING, Rig
from tests.support.wire import Error

NOW_MS = 1_700_000_000_000


class Pair:
    """A table, and a dict of each key's value and deadline in the order of writing."""

    def __init__(self, seed, ordered):
        self.chance = random.Random(seed)
        self.table = KeyTable(NOW_MS)
        self.order = self.table.keep_order() if ordered else None
        self.model = {}
        self.readers = []

    def write(self, key):
        value = self.chance.choice([b"", key, b"v" * 250, b"w" * 300, bytearray(key)])
        self.will_change(key)
        if self.model.pop(key, None) is None:
            self.table.add(key, value, NOW_MS)
        else:
            self.table.replace(self.table.row_of(key), key, value)
        row = self.table.row_of(key)
        deadline_ms = self.chance.choice([NO_DEADLINE, NOW_MS + self.chance.randrange(10**6)])
        if deadline_ms == NO_DEADLINE:
            self.table.deadlines.remove(row)
        else:
            self.table.deadlines.set(row, deadline_ms, NOW_MS, False)
        if self.order is not None:
            self.order.make_newest(row)
        self.model[key] = (value, deadline_ms)

    def remove(self, key):
        assert (key in self.table) == (key in self.model)
        self.will_change(key)
        if self.model.pop(key, None) is not None:
            self.table.remove(key)

    def will_change(self, key):
        for reader in self.readers:
            reader.keep(key)

    def steps(self):
        """Tides of keys, high and low enough for the rows to be compacted."""
        for odds_of_writing in (0.9, 0.02, 0.02, 0.5, 0.9, 0.02, 0.02):
            for number in self.chance.sample(range(2000), 2000):
                key = b"%d" % number if number else b""
                (self.write if self.chance.random() < odds_of_writing else self.remove)(key)
                yield


def triple(entry):
    return entry.key, (entry.value, entry.deadline_ms)


@pytest.mark.parametrize("ordered", [False, True])
@pytest.mark.parametrize("seed", range(3))
def test_a_frozen_table_gives_what_there_was(seed, ordered):
    pair = Pair(seed, ordered)
    walks = {}
    for _ in pair.steps():
        if pair.chance.random() < 0.001:
            reader = FrozenTable(pair.table)
            pair.readers.append(reader)
            walks[reader] = (list(pair.model.items()), [])
        for reader in list(pair.readers):
            expected, seen = walks[reader]
            seen += [triple(reader.read()) for _ in range(min(reader.unread, 2))]
            if not reader.unread:
                assert seen == expected if ordered else sorted(seen) == sorted(expected)
                reader.close()
                pair.readers.remove(reader)
    assert len(walks) > 3


@pytest.mark.parametrize("seed", range(3))
def test_a_scan_misses_no_key_that_stays(seed):
    pair = Pair(seed, ordered=True)
    table, cursor, owed = pair.table, 0, set()
    for step, _ in enumerate(pair.steps()):
        owed &= pair.model.keys()
        if step % 20 == 0:
            owed = set(pair.model) if cursor == 0 else owed
            cursor, keys = table.scan(cursor, 15)
            assert set(keys) <= pair.model.keys()
            owed -= set(keys)
            assert cursor or not owed
            table.prefetch(vec[i64](map(tag_of, [*keys, b"absent"])), True, True)
    assert sorted(table) == sorted(pair.model)
    assert sorted(table.keys(b"11")) == sorted(key for key in pair.model if key.startswith(b"11"))
    assert table.rows <= 1024
    deadlines = [deadline for _, deadline in pair.model.values() if deadline != NO_DEADLINE]
    assert table.deadlines.mean_ms() == sum(deadlines) // len(deadlines)
    due = []
    while table.deadlines.next_ms <= NOW_MS + 10**6:
        if (row := table.deadlines.look_at_next(NOW_MS + 10**6)) != NO_ROW:
            due.append(table.key_at(row))
            table.remove(due[-1])
    assert sorted(pair.model[key][1] for key in due) == sorted(deadlines)


def test_a_new_scan_starts_at_a_key_however_many_have_gone():
    table = KeyTable(NOW_MS)
    for number in range(4000):
        table.add(b"%d" % number, b"", NOW_MS)
    for number in reversed(range(4000)):
        _, keys = table.scan(0, 1)
        assert keys == [b"%d" % number]
        table.remove(keys[0])
    table.add(b"new", b"", NOW_MS)
    assert table.scan(0, 1) == (0, [b"new"])


def test_keys_that_share_a_tag_stay_apart():
    by_tag = {}
    for key in (b"%d" % number for number in itertools.count()):
        twin = by_tag.setdefault(tag_of(key), key)
        if twin != key:
            break
    table = KeyTable(NOW_MS)
    table.add(twin, b"first", NOW_MS)
    assert key not in table
    table.add(key, b"second", NOW_MS)
    assert (table[twin], table[key]) == (b"first", b"second")
    table.remove(twin)
    assert (table.get(twin), table[key]) == (None, b"second")


@pytest.mark.parametrize("step", [1, 8])
def test_the_index_splits_into_shards_and_shrinks(step):
    """With a step, the tags share their low bits, so one shard is split several times running."""
    tags = random.Random(0).sample(range(0, 1 << 31, step), 60_000)
    index = RowIndex()
    for row, tag in enumerate(tags):
        index.add(tag, row)
    for row, tag in enumerate(tags):
        if row % 50:
            index.remove(tag, row)
    found = [index.find(tag, NO_ROW) for tag in tags]
    assert found == [NO_ROW if row % 50 else row for row in range(len(tags))]


def test_a_pipeline_on_a_large_database_runs_in_order():
    """The compiled build reads ahead here."""
    rig = Rig()
    client, other = rig.connect(), rig.connect()
    client(["MSET", *(word for number in range(11_000) for word in (f"k{number}", f"{number}"))])
    requests = [b"GET k1", b"EVAL s 99", b"NOSUCH", b"BLPOP list 0", b"INCR k1", b"MGET k1 k2 none"]
    stream = b"".join(encode_request(request.split()) for request in requests)
    client.write(stream + b"GET k3\r\n*0\r\n" + stream[:12])
    assert client.read() == b"1"
    assert [type(client.read()), type(client.read()), client.read()] == [Error, Error, WAITING]
    assert other("GET k1") == b"1"
    other("RPUSH list x")
    assert [client.read() for _ in range(4)] == [[b"list", b"x"], 2, [b"2", b"2", None], b"3"]
    client.write(stream[12:21] + encode_request([b"PING"]) * 2 + b"*1\r\n$-5\r\n")
    assert [client.read() for _ in range(3)] == [b"2", "PONG", "PONG"]
    assert "invalid bulk length" in str(client.read()) and client.closed


def fill(client, count):
    client(["MSET", *(word for number in range(count) for word in (f"k{number}", "v"))])


# With 500 keys left, one more removal would set off the compaction of the rows.
@pytest.mark.parametrize("left", [500, 1500])
@pytest.mark.parametrize("command", ["RENAME", "COPY", "RESTORE"])
def test_a_scan_finds_a_key_that_is_overwritten_meanwhile(command, left):
    client = Rig().connect()
    fill(client, 2000)
    client(["DEL", *(f"k{number}" for number in range(left - 1, 1999))])
    cursor, seen = client("SCAN 0 COUNT 1")
    words = {
        "RENAME": ["k1999", "k0"],
        "COPY": ["k1999", "k0", "REPLACE"],
        "RESTORE": ["k0", 0, client("DUMP k1999"), "REPLACE"],
    }
    assert client([command, *words[command]]) in ("OK", 1)
    while cursor != b"0":
        cursor, keys = client("SCAN", cursor)
        seen += keys
    assert b"k0" in seen


def test_rows_freed_during_a_snapshot_are_given_back_after_it():
    rig = Rig()
    client = rig.connect()
    fill(client, 20_000)
    table = rig.engine.keyspace.database(0).data
    reader = FrozenTable(table)
    client(["DEL", *(f"k{number}" for number in range(19_999))])
    rig.advance(1)
    assert table.rows == 20_000
    reader.close()
    rig.advance(1)
    assert (table.rows, client("GET k19999")) == (1, b"v")


def test_a_lazy_flush_stays_lazy_under_maxmemory_and_spares_a_snapshot():
    rig = Rig(maxmemory="1gb")
    client, keyspace = rig.connect(), rig.engine.keyspace
    fill(client, 2000)
    client("FLUSHALL ASYNC")
    assert keyspace.garbage.pending_objects == 2000
    fill(client, 2000)
    reader = FrozenTable(keyspace.database(0).data)
    client("FLUSHALL ASYNC")
    rig.advance(1)
    assert len({reader.read().key for _ in range(2000)}) == 2000

"""A snapshot holds each large value as it was at the start, whatever is written meanwhile."""

from random import Random

import pytest

from respstore.base.sharded_dict import MOST_UNSHARDED_KEYS
from respstore.formats.rdb.dump import dump_value
from respstore.services.persistence.snapshots import load_snapshot, start_snapshot
from respstore.values.codecs.encoding import Reader
from respstore.values.hash import HashValue
from respstore.values.set import SetValue
from tests.support.rig import Rig
from tests.support.wire import Error

SIZE = 9000
SHARDED_SIZE = MOST_UNSHARDED_KEYS + 3000
SHARDED_NAMES = [f"m{number}" for number in range(SHARDED_SIZE)]
NAMES = SHARDED_NAMES[:SIZE]


def name(chance, size):
    """Half are near the end, where the shards begin, and some are absent."""
    return f"m{chance.randrange(chance.choice([0, size - 4000]), size + 500)}"


def list_write(chance):
    element, index = name(chance, SIZE), chance.randrange(-SIZE, SIZE)
    end = chance.choice("LR")
    return chance.choice(
        [
            f"{end}PUSH k {' '.join([element] * chance.choice([1, 1, 700]))}",
            f"{end}POP k",
            f"{end}POP k {chance.choice([2, 40, 900])}",
            f"LSET k {index} changed",
            f"LINSERT k {chance.choice(['BEFORE', 'AFTER'])} {element} new",
            f"LREM k {chance.randrange(-2, 3)} {element}",
            f"LTRIM k {chance.randrange(30)} -{chance.randrange(1, 30)}",
            "LMOVE k k LEFT RIGHT",
        ]
    )


def set_write(chance):
    member = name(chance, SHARDED_SIZE)
    return chance.choice([f"SADD k {member}", f"SREM k {member}", "SPOP k 5"])


def hash_write(chance):
    field = name(chance, SHARDED_SIZE)
    return chance.choice(
        [f"HSET k {field} {chance.random()}", f"HDEL k {field}", f"HINCRBY k {field} 1"]
    )


def deadline_write(chance):
    field = name(chance, SHARDED_SIZE)
    expire = f"HPEXPIRE k {chance.choice([3, 50, 10**7, 10**9])} FIELDS 1 {field}"
    return chance.choice([expire, expire, f"HPERSIST k FIELDS 1 {field}", hash_write(chance)])


def sorted_set_write(chance):
    member, rank = name(chance, SIZE), chance.randrange(SIZE)
    return chance.choice(
        [
            f"ZADD k {chance.randrange(-5, 105)} {member}",
            f"ZADD k {chance.choice(['-inf', 'inf'])} {member}",
            f"ZINCRBY k {chance.randrange(-30, 30)} {member}",
            f"ZREM k {member}",
            f"ZPOP{chance.choice(['MIN', 'MAX'])} k 9",
            f"ZREMRANGEBYRANK k {rank} {rank + chance.randrange(70)}",
        ]
    )


def stream_write(chance):
    first = chance.randrange(1, SIZE)
    group, consumer = chance.choice("gh"), chance.choice("abc")
    ids = " ".join(f"{first + step}-1" for step in range(chance.choice([1, 3, 300])))
    return chance.choice(
        [
            "XADD k * f v",
            f"XDEL k {ids}",
            f"XTRIM k MINID {first // 10}",
            f"XACK k {group} {ids}",
            f"XCLAIM k {group} {consumer} 0 {ids} FORCE",
            f"XNACK k {group} FAIL IDS {len(ids.split())} {ids}",
            f"XREADGROUP GROUP {group} {consumer} COUNT 200 STREAMS k {chance.choice('>0')}",
            f"XGROUP DELCONSUMER k {group} c",
        ]
    )


def array_write(chance):
    index = chance.randrange(4 * SIZE)
    return chance.choice(
        [f"ARSET k {index} new", f"ARDEL k {index}", f"ARDELRANGE k {index} {index + 50}"]
    )


def vector_write(chance):
    element = chance.randrange(1500)
    return chance.choice(
        [
            f"VADD k VALUES 2 1 {chance.random()} {element} M 4",
            f"VREM k {element}",
            f"VSETATTR k {element} [{chance.random()}]",
        ]
    )


def each(command, count):
    return ("EVAL", f"for i = 1, {count} do redis.call({command}) end", 0)


FILL_HASH = ("HSET", "k", *[word for field in SHARDED_NAMES for word in (field, 1)])
FILL_DEADLINES = [
    ("HPEXPIRE", "k", 10**8 + start, "FIELDS", 1000, *SHARDED_NAMES[start : start + 1000])
    for start in range(1000, SHARDED_SIZE, 1000)
]
FILL_STREAM = [
    each("'XADD', 'k', i .. '-1', 'f', i", SIZE),
    *[f"XGROUP CREATE k {group} 0" for group in "gh"],
    *[f"XREADGROUP GROUP g {consumer} COUNT 2500 STREAMS k >" for consumer in "abc"],
]
# For each kind of value: the requests that make it, and a maker of random writes to it.
KINDS = {
    "list": ([("RPUSH", "k", *NAMES)], list_write),
    "set": ([("SADD", "k", *SHARDED_NAMES)], set_write),
    "stored set": ([("SADD", "s", *SHARDED_NAMES), "SUNIONSTORE k s", "DEL s"], set_write),
    "hash": ([FILL_HASH], hash_write),
    "hash with TTLs": ([FILL_HASH, *FILL_DEADLINES], deadline_write),
    "sorted set": ([each("'ZADD', 'k', i % 100, 'm' .. i", SIZE)], sorted_set_write),
    "stream": (FILL_STREAM, stream_write),
    "array": ([each("'ARSET', 'k', 3 * i, 'element' .. i", SIZE)], array_write),
    "vector set": (
        [each("'VADD', 'k', 'VALUES', 2, 1, i, i, 'M', 4, 'SETATTR', '{}'", 1200)],
        vector_write,
    ),
}
SHARDED_KINDS = ["set", "stored set", "hash", "hash with TTLs"]


def content_of(rig):
    """A hash or a set that has shards is dumped in no fixed order."""
    value = rig.engine.keyspace.partitions()[0].data[b"k"]
    if isinstance(value, HashValue):
        return {field: (value.get(field), value.deadline_ms(field)) for field in value.names()}
    return set(value.names()) if isinstance(value, SetValue) else dump_value(value)


class Snapshot:
    def __init__(self, rig, for_valkey):
        self.expected = content_of(rig)
        self.writer = start_snapshot(rig.engine.instance, False, for_valkey=for_valkey)
        self.slices = []

    def go_on(self):
        if not self.writer.finished:
            self.slices.append(self.writer.next_slice())

    def loaded(self):
        copy = Rig()
        list(load_snapshot(copy.engine.instance, Reader(b"".join(self.slices))))
        return content_of(copy)


def check_snapshots_under_writes(kind, seed):
    chance = Random(f"{kind} {seed}")
    rig = Rig()
    send = rig.connect()
    requests, random_write = KINDS[kind]
    for request in requests:
        assert not isinstance(
            send(*request) if isinstance(request, tuple) else send(request), Error
        )
    snapshots = []
    # One has begun the value before the first write, and the other begins it after many.
    for slices_before in (chance.randrange(2, 5), 0):
        snapshots.append(Snapshot(rig, for_valkey=(seed + len(snapshots)) % 2 == 1))
        for _ in range(slices_before):
            snapshots[-1].go_on()
        for _ in range(30):
            send(random_write(chance))
    while not all(snapshot.writer.finished for snapshot in snapshots):
        chance.choice(snapshots).go_on()
        for _ in range(chance.randrange(8)):
            send(random_write(chance))
        rig.advance(1)
    for snapshot in snapshots:
        assert snapshot.loaded() == snapshot.expected


@pytest.mark.parametrize("kind", [kind for kind in KINDS if kind not in SHARDED_KINDS])
def test_a_snapshot_under_random_writes_equals_the_value_at_its_start(kind):
    check_snapshots_under_writes(kind, 0)


@pytest.mark.slow
@pytest.mark.parametrize("seed", [1, 2])
@pytest.mark.parametrize("kind", KINDS)
def test_the_same_for_more_seeds_and_for_values_with_shards(kind, seed):
    check_snapshots_under_writes(kind, seed)


@pytest.mark.parametrize("is_abandoned", [False, True])
def test_a_value_stops_keeping_old_contents_when_its_snapshot_ends(rig, is_abandoned):
    send = rig.connect()
    send("HSETEX k EX 100 FIELDS 1 f v")
    timers = send.session.db.data[b"k"].timers()
    writer = start_snapshot(rig.engine.instance, False)
    send("HEXPIRE k 200 FIELDS 1 f")
    assert timers.views
    while not (is_abandoned or writer.finished):
        writer.next_slice()
    writer.close()
    assert timers.views is None

from random import Random

import pytest

from respstore.services.persistence.snapshots import (
    load_snapshot,
    restore_snapshot,
    start_snapshot,
    take_snapshot,
)
from respstore.values.codecs.encoding import Reader
from tests.server.disk.simulation import state_of
from tests.server.disk.support import FAR_MS, DiskRig, describe, fill, fill_stores
from tests.support.rig import Rig


def random_request(random):
    key = f"k{random.randrange(300)}"
    if random.random() < 0.01:
        return random.choice(["SWAPDB 0 1", "FLUSHDB", "FLUSHALL ASYNC", "OS.DROP bounded"])
    return random.choice(
        [
            f"SET {key} {random.randbytes(300).hex()}",
            f"OS.STORE bounded {key} {random.randbytes(300).hex()}",
            f"APPEND {key} x",
            f"DEL {key}",
            f"PEXPIREAT {key} {FAR_MS + random.randrange(99)}",
            f"PERSIST {key}",
            f"MOVE {key} 1",
            f"RENAME {key} k0",
            f"RPUSH list {random.randbytes(500).hex()}",
            f"HSET hash {key} {random.randbytes(500).hex()}",
            f"HPEXPIREAT hash {FAR_MS} FIELDS 1 {key}",
            f"SADD set {key}",
            f"ZADD zset {random.random()} {key}",
            f"XADD stream * f {random.randbytes(500).hex()}",
        ]
    )


@pytest.mark.parametrize("seed", range(8))
def test_a_snapshot_is_the_data_of_its_first_instant(rig, seed):
    random = Random(seed)
    send = rig.connect()
    send("OS.DEFINE bounded max-entries 100 entry-ttl 1000")
    for _ in range(2000):
        request = random_request(random)
        if "FLUSH" not in request and "DROP" not in request:
            send(request)
    expected = state_of(rig.engine.keyspace)
    writer = start_snapshot(rig.engine.instance, False)
    slices = []
    while not writer.finished:
        for _ in range(30):
            send(random_request(random))
        slices.append(writer.next_slice())
    assert len(slices) > 5 and not rig.engine.keyspace.observers
    copy = Rig()
    list(load_snapshot(copy.engine.instance, Reader(b"".join(slices))))
    assert state_of(copy.engine.keyspace) == expected


def test_a_large_value_is_written_in_many_slices(rig):
    rig.connect()("RPUSH", "list", *[f"element-{number}" for number in range(30_000)])
    writer = start_snapshot(rig.engine.instance, False)
    while not writer.finished:
        assert len(writer.next_slice()) < 70_000


def test_restoring_replaces_everything_also_on_disk(tmp_path):
    send = DiskRig(tmp_path)
    fill(send)
    fill_stores(send)
    before = describe(send), send("OS.LIST")
    snapshot = take_snapshot(send.engine.instance)
    for request in ("FLUSHALL", "FUNCTION FLUSH", "SET new v", "OS.DEFINE new", "OS.DROP bounded"):
        send(request)
    restore_snapshot(send.engine.instance, snapshot)
    assert (describe(send), send("OS.LIST")) == before
    assert send("OS.RETRIEVE transient k") == b"never-on-disk"
    send.kill()
    with DiskRig(tmp_path) as send:
        assert (describe(send), send("OS.LIST")) == before

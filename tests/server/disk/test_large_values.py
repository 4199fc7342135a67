"""Values that a snapshot reads in place, a part at a time, while clients go on changing them."""

import socket
from itertools import islice, pairwise
from random import Random

import pytest

from respstore.formats.rdb.dump import dump_value
from respstore.resp.writer import encode_request
from respstore.server.replication.inflow import Inflow
from respstore.services.persistence.snapshot_gate import SnapshotGate
from respstore.services.persistence.snapshots import load_snapshot, start_snapshot, take_snapshot
from respstore.values.codecs.encoding import DamagedError, Reader
from respstore.values.types.string import STRING
from tests.server.disk.support import FAR_MS
from tests.support.processes import ServerProcess
from tests.support.rig import WAITING, Rig, RigClient

SIZE = 20_000
NAMES = [f"member-{number}" for number in range(SIZE)]
PAIRS = [word for number, name in enumerate(NAMES) for word in (number, name)]


def each(command, count):
    return ("EVAL", f"for i = 1, {count} do redis.call({command}) end", 0)


# For each kind of value: the requests that make it, and one that changes it.
KINDS = {
    "string": ([("SETRANGE", "k", 2 << 20, "x")], "SETRANGE k 2000000 changed"),
    "list": ([("RPUSH", "k", *NAMES)], "LPOP k"),
    "set": ([("SADD", "k", *NAMES)], "SADD k new"),
    "hash": ([("HSET", "k", *PAIRS)], "HDEL k 19999"),
    "hash with TTLs": (
        [("HSET", "k", *PAIRS), ("HPEXPIREAT", "k", FAR_MS, "FIELDS", 2, 7, 19_999)],
        "HPERSIST k FIELDS 2 7 19999",
    ),
    "sorted set": ([("ZADD", "k", *PAIRS)], "ZADD k -1 member-19999"),
    "stream": (
        [
            each("'XADD', 'k', i .. '-1', 'f', 'v'", 5000),
            ("XGROUP", "CREATE", "k", "g", 0),
            ("XREADGROUP", "GROUP", "g", "c", "STREAMS", "k", ">"),
        ],
        "XACK k g 5000-1",
    ),
    "many consumers": (
        [
            ("XGROUP", "CREATE", "k", "g", 0, "MKSTREAM"),
            each("'XGROUP', 'CREATECONSUMER', 'k', 'g', 'c' .. i", 8000),
        ],
        "XGROUP DELCONSUMER k g c8000",
    ),
}
# These are copied before they change, and the others are read through frozen views.
COPIED_KINDS = ["string", "many consumers"]


class PatientClient(RigClient):
    """As a client with a socket, it can be made to wait for its turn."""

    def wait_for_turn(self):
        return True


def dump_of_copy(slices):
    copy = Rig()
    list(load_snapshot(copy.engine.instance, Reader(b"".join(slices))))
    return dump_value(copy.engine.keyspace.partitions()[-1].data[b"k"])


def finish(writer, slices):
    while not writer.finished:
        slices.append(writer.next_slice())
    return slices


def holding(rig, kind):
    send = rig.connect()
    for request in KINDS[kind][0]:
        send(*request)
    return send, dump_value(send.session.db.data[b"k"])


@pytest.mark.parametrize("slices_before", [0, 2])
@pytest.mark.parametrize("kind", [kind for kind in KINDS if kind not in COPIED_KINDS])
def test_a_write_to_a_collection_does_not_wait(rig, kind, slices_before):
    send, before = holding(rig, kind)
    writer = start_snapshot(rig.engine.instance, False)
    slices = [writer.next_slice() for _ in range(slices_before)]
    rig.engine.instance.service(SnapshotGate).switch(True)
    assert PatientClient(rig)(KINDS[kind][1]) is not WAITING
    assert dump_value(send.session.db.data[b"k"]) != before
    assert dump_of_copy(finish(writer, slices)) == before
    assert max(map(len, slices)) < 70_000


@pytest.mark.parametrize("slices_before", [0, 2])
@pytest.mark.parametrize("kind", COPIED_KINDS)
def test_a_write_waits_for_the_parts_to_be_taken_and_others_do_not(rig, kind, slices_before):
    send, before = holding(rig, kind)
    writer = start_snapshot(rig.engine.instance, False)
    slices = [writer.next_slice() for _ in range(slices_before)]
    rig.engine.instance.service(SnapshotGate).switch(True)
    patient = PatientClient(rig)
    assert patient(KINDS[kind][1]) is WAITING
    assert (send("EXISTS k"), PatientClient(rig)("SET other v")) == (1, "OK")
    rig.advance(0)
    assert patient.read() is not WAITING
    assert dump_value(send.session.db.data[b"k"]) != before
    assert dump_of_copy(finish(writer, slices)) == before
    assert max(map(len, slices)) < 140_000
    rig.advance(0)
    assert not rig.engine.instance.gates


@pytest.mark.parametrize("kind", KINDS)
def test_snapshots_at_any_stage_survive_writes_that_cannot_wait(rig, kind):
    random = Random(kind)
    send, before = holding(rig, kind)
    writers = [start_snapshot(rig.engine.instance, False) for _ in range(3)]
    written = [[writer.next_slice() for _ in range(random.randrange(4))] for writer in writers]
    for request in (KINDS[kind][1], "RENAME k moved", "MOVE moved 1", "SET k new"):
        assert send(request) is not WAITING
    assert [dump_of_copy(finish(*pair)) for pair in zip(writers, written, strict=True)] == [
        before
    ] * 3


@pytest.mark.parametrize("parts_taken", [1, 20])
def test_lack_of_memory_for_a_copy_fails_the_snapshot_and_not_the_write(
    rig, monkeypatch, parts_taken
):
    def failing_parts(value, real=STRING.parts):
        yield from islice(real(value), parts_taken)
        raise MemoryError

    send, _ = holding(rig, "string")
    monkeypatch.setattr(STRING, "parts", failing_parts)
    writer = start_snapshot(rig.engine.instance, False)
    rig.engine.instance.service(SnapshotGate).switch(True)
    PatientClient(rig)("SETBIT k 1 1")
    rig.advance(0)
    assert send("GETBIT k 1") == 1
    with pytest.raises(MemoryError):
        finish(writer, [])


def test_a_snapshot_has_the_deliveries_of_its_instant(rig):
    send, before = holding(rig, "stream")
    writer = start_snapshot(rig.engine.instance, False)
    rig.advance(1000)
    assert send("XCLAIM k g other 0 4999-1 RETRYCOUNT 7 JUSTID") == [b"4999-1"]
    assert dump_of_copy(finish(writer, [])) == before


@pytest.mark.parametrize("kind", [kind for kind in KINDS if kind != "string"])
def test_a_large_value_is_loaded_in_many_slices(rig, kind):
    holding(rig, kind)
    reader = Reader(take_snapshot(rig.engine.instance))
    offsets = [reader.offset() for _ in load_snapshot(Rig().engine.instance, reader)]
    assert len(offsets) > 2
    assert max(later - earlier for earlier, later in pairwise([0, *offsets])) < 100_000


def test_a_long_string_is_loaded_in_pieces(rig):
    text = Random(1).randbytes((3 << 20) + 5)
    rig.connect()("SET", "k", text)
    copy, reader = Rig(), Reader(take_snapshot(rig.engine.instance))
    assert len(list(load_snapshot(copy.engine.instance, reader))) > 3
    assert copy.connect()("GET k") == text


@pytest.mark.parametrize("kind", ["set", "hash", "sorted set"])
def test_a_member_that_is_repeated_far_into_a_value_is_damage(rig, kind):
    holding(rig, kind)
    snapshot = take_snapshot(rig.engine.instance)
    name = b"\xc1" + (19_000).to_bytes(2, "little") if kind == "hash" else b"member-19000"
    earlier = b"\xc1" + (18_000).to_bytes(2, "little") if kind == "hash" else b"member-18000"
    with pytest.raises(DamagedError, match="twice, at the key 'k'"):
        list(load_snapshot(Rig().engine.instance, Reader(snapshot.replace(name, earlier))))


@pytest.mark.parametrize("slices_before", [0, 2])
@pytest.mark.parametrize("kind", KINDS)
def test_a_value_that_expires_is_still_written_whole(rig, kind, slices_before):
    send, before = holding(rig, kind)
    send("PEXPIRE k 5")
    writer = start_snapshot(rig.engine.instance, False)
    slices = [writer.next_slice() for _ in range(slices_before)]
    rig.advance(10)
    assert send("RPUSH k new") == 1
    assert dump_of_copy(finish(writer, slices)) == before


def test_a_snapshot_keeps_the_fields_that_expire_meanwhile(rig):
    send, _ = holding(rig, "hash")
    send("HPEXPIRE k 5 FIELDS 2 1 2")
    value = send.session.db.data[b"k"]
    before = dump_value(value)
    writer = start_snapshot(rig.engine.instance, False)
    rig.clock.advance(10)
    assert (send("HGET k 1"), send("HLEN k"), value.size()) == (None, SIZE - 2, SIZE - 2)
    assert (send("HINCRBY k 1 7"), value.size()) == (7, SIZE - 1)
    assert dump_of_copy(finish(writer, [])) == before


def test_a_replica_holds_back_an_effect_until_the_parts_are_taken(rig):
    send, before = holding(rig, "string")
    writer = start_snapshot(rig.engine.instance, False)
    rig.engine.instance.service(SnapshotGate).switch(True)
    inflow = Inflow(rig.engine.replayer())
    effect = encode_request([b"SETBIT", b"k", b"1", b"1"])
    assert (inflow.apply(effect), inflow.is_behind) == (b"", True)
    rig.advance(0)
    assert (inflow.apply(b""), send("GETBIT k 1")) == (effect, 1)
    assert dump_of_copy(finish(writer, [])) == before


def test_a_large_value_in_a_store_is_written_in_short_slices(rig):
    send = rig.connect()
    send("OS.DEFINE store")
    send("OS.USE store")
    send("RPUSH", "k", *NAMES)
    send("SET after v")
    slices = finish(start_snapshot(rig.engine.instance, False), [])
    assert max(map(len, slices)) < 70_000
    assert dump_of_copy(slices) == dump_value(send.session.db.data[b"k"])


def test_a_vector_set_is_linked_in_many_steps_and_may_change_meanwhile(rig):
    send = rig.connect()
    send(*each("'VADD', 'k', 'VALUES', 2, i % 37, i % 41 + 1, i, 'M', 4, 'SETATTR', '{}'", 1100))
    before = dump_value(send.session.db.data[b"k"])
    writer = start_snapshot(rig.engine.instance, False)
    slices = [writer.next_slice()]
    assert send("VREM k 1100") == 1
    assert dump_of_copy(finish(writer, slices)) == before
    assert slices.count(b"") > 5


def test_a_write_that_waits_runs_although_its_client_has_hung_up(tmp_path):
    with ServerProcess(tmp_path) as server, server.connect() as send:
        send("SETRANGE", "k", 20 << 20, "x")
        with server.connect() as leaver:
            leaver.socket.sendall(encode_request([b"BGSAVE"]) + b"SETBIT k 1 1\r\n" * 2)
            leaver.socket.shutdown(socket.SHUT_WR)
            assert [leaver.read() for _ in range(3)][1:] == [0, 1]

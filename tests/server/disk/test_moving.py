"""Files that Redis or an earlier respstore wrote, and ours in Redis."""

import os
import shutil
import time

import pytest

import respstore
from respstore.config import ConfigError
from respstore.server.disk import DiskError
from respstore.values.codecs.encoding import crc64
from tests.server.disk.samples import LATER_DATA, write_after_compaction
from tests.server.disk.support import DATA, DiskRig, contents, describe, fill, fill_stores
from tests.support.processes import needs_reference, redis_process, wait_until
from tests.support.rig import Rig, RigClient
from tests.support.wire import stream_of


def expected(field_ttls=True):
    send = Rig().connect()
    fill(send, field_ttls)
    write_after_compaction(send)
    return describe(send)


def copy_sample(name, folder, without=None):
    ignore = shutil.ignore_patterns(without) if without else None
    shutil.copytree(DATA / name, folder, ignore=ignore, dirs_exist_ok=True)


def rdb(records, version=12):
    body = b"REDIS%04d" % version + records + b"\xff"
    return body + crc64(body).to_bytes(8, "little")


@pytest.mark.parametrize("sample", ["redis-7.0", "redis-8.0"])
@pytest.mark.parametrize("without", ["dump.rdb", "appendonlydir"])
@pytest.mark.parametrize("appendonly", ["yes", "no"])
def test_redis_files_are_loaded_and_left_alone(tmp_path, sample, without, appendonly):
    copy_sample(sample, tmp_path, without)
    before = contents(tmp_path)
    with DiskRig(tmp_path, appendonly=appendonly, save="3600 1") as send:
        assert describe(send) == expected(sample >= "redis-7.4")
        send("SET late ours")
    assert before.items() <= contents(tmp_path).items()
    with DiskRig(tmp_path) as send:
        assert send("GET late") == b"ours"


@pytest.mark.parametrize("without", ["dump.rdb", "appendonly.aof"])
def test_the_files_of_redis_6(tmp_path, without):
    copy_sample("redis-6.0", tmp_path, without)
    with DiskRig(tmp_path) as send:
        found, wanted = describe(send), expected(field_ttls=False)
    for data in (found, wanted):
        # Redis 6 has no functions, and keeps no record of what a stream has deleted.
        del data["function"]
        deadline, (length, _, *rest) = data[0, b"stream"]
        data[0, b"stream"] = (deadline, length, rest)
    assert found == wanted


@pytest.mark.parametrize("appendonly", ["yes", "no"])
def test_a_store_line_takes_over_the_keys_of_its_database(tmp_path, appendonly):
    copy_sample("redis-8.0", tmp_path)
    for _ in range(2):
        send = DiskRig(tmp_path, appendonly=appendonly, store="taker db 5")
        assert describe(send) == expected()
        taken = {key[1] for key in expected() if key[0] == 5}
        assert taken and set(send("OS.RETRIEVEALLKEYS taker")) == taken
        send.kill()


@pytest.mark.parametrize(
    "line",
    [
        "new db 5 persistent no",
        "new db 5 max-entries 1",
        "new db 5 entry-ttl 1",
        "new db 5 mode v2",
        "bounded db 5",
    ],
)
def test_a_store_line_that_could_lose_keys_stops_the_start(tmp_path, line):
    copy_sample("respstore-0.2", tmp_path)
    with pytest.raises(ConfigError, match="db 5 holds keys"):
        DiskRig(tmp_path, store=line)


@pytest.mark.parametrize("sample", ["respstore-0.1", "respstore-0.2", "respstore-0.3"])
def test_every_version_opens_the_folders_of_earlier_ones(tmp_path, sample):
    copy_sample(sample, tmp_path)
    with DiskRig(tmp_path) as send:
        assert describe(send) == expected()
        assert send.engine.keyspace.named[b"bounded"].store.oldest_first() == [
            b"b",
            b"own",
            b"late",
        ]
        assert {b"later", b"transient", b"hidden"} <= set(send("OS.LIST"))
        assert send.engine.keyspace.locks.tokens.ceiling > 0
        assert send("SELECT 3") and send("GET k") == b"v"


@pytest.mark.parametrize("moment", ["early", "late"])
def test_the_types_and_indexes_that_came_with_0_3_open(tmp_path, moment):
    copy_sample("respstore-0.3-types", tmp_path)
    with DiskRig(tmp_path) as send:
        for _, read, reply in LATER_DATA:
            assert repr(send(read.replace("#", moment))) == repr(reply).replace("#", moment)


def test_a_shard_of_0_3_opens_with_the_slot_that_it_was_given(tmp_path):
    copy_sample("respstore-0.3-shard", tmp_path / "shard-1-0")
    with respstore.Cluster(2, 0, dir=tmp_path, appendonly=True) as cluster:
        assert cluster.shard_of("b").name == "shard-1"
        assert cluster.shards[1].primary.client().get("{b}key") == b"2"
        with respstore.ObjectStore(cluster.url, "b") as store:
            assert store.retrieve_all() == {"entry": 1}


@needs_reference
@pytest.mark.parametrize("command", ["SAVE", "BGREWRITEAOF"])
def test_redis_loads_our_snapshots(tmp_path, command):
    with DiskRig(tmp_path) as send:
        fill(send)
        fill_stores(send)
        ours = describe(send)
        send(command)
    next(tmp_path.rglob("*.rdb")).rename(tmp_path / "dump.rdb")
    strict = ["--sanitize-dump-payload", "yes"]
    with redis_process(tmp_path, *strict) as redis, redis.connect() as send:
        assert describe(send) == ours
        assert send("SELECT 3") and send("KEYS *") == [b"k"]


def test_a_save_that_was_asked_for_keeps_a_copy_of_redis_dump(tmp_path):
    copy_sample("redis-8.0", tmp_path, "appendonlydir")
    original = (tmp_path / "dump.rdb").read_bytes()
    with DiskRig(tmp_path) as send:
        assert send("SAVE") == send("SAVE") == "OK"
    assert (tmp_path / "dump.rdb").read_bytes() != original
    assert [path.read_bytes() for path in tmp_path.glob("*from-redis*")] == [original]


@pytest.mark.parametrize("newer", ["dump.rdb", "appendonly.aof"])
@pytest.mark.parametrize("appendonly", ["yes", "no"])
def test_the_newer_of_redis_files_wins(tmp_path, newer, appendonly):
    (tmp_path / "dump.rdb").write_bytes(rdb(b"\x00\x01k\x08dump.rdb"))
    (tmp_path / "appendonly.aof").write_bytes(stream_of("SET k appendonly.aof"))
    for path in tmp_path.iterdir():
        os.utime(path, (0, 2000 if path.name == newer else 1000))
    with DiskRig(tmp_path, appendonly=appendonly) as send:
        assert send("GET k") == newer.encode()


@pytest.mark.parametrize("name", ["dump.rdb", "appendonly.aof"])
def test_newer_data_from_redis_beside_ours_stops_the_start(tmp_path, name):
    with DiskRig(tmp_path) as send:
        send("SET k ours")
    (tmp_path / name).write_bytes(rdb(b"\x00\x01k\x05Redis"))
    os.utime(tmp_path / name, (0, time.time() + 100))
    with pytest.raises(DiskError, match=f"{name} is newer"):
        DiskRig(tmp_path)


@pytest.mark.parametrize("tail", [b"*3\r\n$3\r\nSET\r\n$1", stream_of("MULTI", "INCR n")])
def test_redis_6_append_only_file_with_a_preamble_and_a_torn_end(tmp_path, tail):
    body = stream_of("SELECT 0", "multi", "incr n", "incr n", "exec")
    (tmp_path / "appendonly.aof").write_bytes(rdb(b"\x00\x01n\xc0\x05", 9) + body + tail)
    with DiskRig(tmp_path) as send:
        assert send("GET n") == b"7"
        assert send.logged(f"torn write of {len(tail)} bytes")


def module_id(name):
    letters = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_"
    bits = "".join(f"{letters.index(letter):06b}" for letter in name)
    return b"\x81" + (int(bits, 2) << 10 | 3).to_bytes(8, "big")


@pytest.mark.parametrize(
    ("name", "data", "complaint"),
    [
        ("dump.rdb", rdb(b"\x07\x03doc" + module_id("graphdata")), "'graphdata', at the key 'doc'"),
        ("dump.rdb", rdb(b"\xf7" + module_id("graphmeta")), "module 'graphmeta'"),
        ("dump.rdb", rdb(b"", 16), "RDB version 16, from a Redis later than 8.10"),
        ("dump.rdb", b"VALKEY081\xff" + bytes(8), "RDB version 81, from a Valkey later than 9.1"),
        ("dump.rdb", rdb(b"\xf3\x01", 13), "metadata that a module attached"),
        ("dump.rdb", b"VALKEY080\xf3" + bytes(8), "migration had not finished"),
        ("dump.rdb", rdb(b"\x20\x01h\x05\x01v", 15), "template that is not there"),
        ("dump.rdb", rdb(b"\xfe\x20"), "database 32, but `databases` is 16"),
        ("dump.rdb", rdb(b"\x00\x01k\x01v")[:-3], "ends too soon"),
        ("dump.rdb", b"", "damaged at offset 0"),
        ("appendonly.aof", stream_of("SET a 1", "GRAPH.DELETE doc"), "offset 27 .* 'GRAPH.DELETE'"),
        ("appendonlydir/appendonly.aof.manifest", b"file gone.aof seq 1 type i\n", "gone.aof"),
        ("appendonlydir/appendonly.aof.manifest", b"file ../x seq 1 type i\n", "line 1"),
        ("appendonlydir/other.aof.manifest", b"", "appendfilename"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_cannot_be_read_stops_every_start_by_name(tmp_path, name, data, complaint):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_bytes(data)
    for _ in range(2):
        with pytest.raises(DiskError, match=complaint):
            DiskRig(tmp_path)


def test_new_times_on_redis_files_are_not_new_data(tmp_path):
    copy_sample("redis-8.0", tmp_path)
    with DiskRig(tmp_path) as send:
        send("SET late ours")
    increment = next(tmp_path.rglob("*.incr.aof"))
    for path in (increment, tmp_path / "dump.rdb"):
        os.utime(path, (0, time.time() + 100))
    with DiskRig(tmp_path) as send:
        assert send("GET late") == b"ours"
    increment.write_bytes(increment.read_bytes() + stream_of("SET late Redis"))
    os.utime(increment, (0, time.time() + 200))
    with pytest.raises(DiskError, match="is newer"):
        DiskRig(tmp_path)


@needs_reference
@pytest.mark.parametrize("rewritten", [False, True])
def test_every_type_loads_from_redis_commands(tmp_path, rewritten):
    options = ["--appendonly", "yes", "--aof-use-rdb-preamble", "no"]
    with redis_process(tmp_path, *options) as redis, redis.connect() as send:
        fill(send)
        if rewritten:
            send("BGREWRITEAOF")
            wait_until(lambda: b"aof_rewrite_in_progress:0" in send("INFO persistence"))
    # Redis itself does not get all of a group's counters back from commands.
    with redis_process(tmp_path, *options) as redis, redis.connect() as send:
        theirs = describe(send)
    with DiskRig(tmp_path) as send:
        assert describe(send) == theirs


def test_a_dump_put_beside_a_server_that_never_held_data_is_loaded(tmp_path):
    with DiskRig(tmp_path):
        pass
    copy_sample("redis-8.0", tmp_path, "appendonlydir")
    with DiskRig(tmp_path) as send:
        assert send("INCR late") == 3
    with DiskRig(tmp_path) as send:
        assert send("GET late") == b"3"
        assert send.logged("dump.rdb is older and is left alone")


def test_once_loaded_redis_files_may_be_removed_in_part(tmp_path):
    copy_sample("redis-8.0", tmp_path, "dump.rdb")
    with DiskRig(tmp_path):
        pass
    next(tmp_path.rglob("*.base.rdb")).unlink()
    with DiskRig(tmp_path) as send:
        assert send("GET late") == b"2"


@pytest.mark.parametrize("appendfsync", ["always", "everysec"])
def test_a_save_point_beside_redis_dump_waits_for_a_sync_under_way(tmp_path, appendfsync):
    copy_sample("redis-8.0", tmp_path, "appendonlydir")
    send = DiskRig(tmp_path, appendonly="yes", appendfsync=appendfsync, save="1 1")
    send.loop.settle()
    send.client("INCR count")
    send.loop.callbacks.popleft()()
    send.disk.each_second()
    send.clock.advance(2000)
    send.engine.tick()
    log_worker = send.loop.workers[0]
    log_worker.run_job()
    log_worker.report()
    RigClient(send)("INCR count")
    send.loop.settle()
    assert (send.info("rdb_saves"), send.info("rdb_last_bgsave_status")) == (1, "ok")
    assert RigClient(send)("GET count") == b"2"
    send.kill()
    with DiskRig(tmp_path) as send:
        assert send("GET count") == b"2"

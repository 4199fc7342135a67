"""Writes the sample folders under tests/data. They are kept as written, so add and never replace.

python -m tests.server.disk.samples redis-7.0 /path/to/redis-server
python -m tests.server.disk.samples respstore-0.3 /path/to/respstore
python -m tests.server.disk.samples respstore-0.3-types /path/to/respstore
python -m tests.server.disk.samples respstore-0.3-shard
"""

import shutil
import sys
import tempfile
from pathlib import Path

import respstore
from tests.server.disk.support import DATA, fill, fill_stores
from tests.support.processes import ServerProcess, wait_until

# What a release after 0.2 can store: each write, a request that reads it back, and the reply.
# `#` stands for "early" in the snapshot, and for "late" in the log.
LATER_DATA = [
    ("JSON.SET json:# $ [1,2.5]", "JSON.GET json:#", b"[1,2.5]"),
    ("BF.ADD bloom:# a", "BF.MEXISTS bloom:# a b", [1, 0]),
    ("CF.ADD cuckoo:# a", "CF.COUNT cuckoo:# a", 1),
    ("CMS.INITBYDIM sketch:# 9 2", "CMS.QUERY sketch:# b", [0]),
    ("CMS.INCRBY sketch:# a 5", "CMS.QUERY sketch:# a", [5]),
    ("TOPK.RESERVE top:# 2", "TOPK.COUNT top:# b", [0]),
    ("TOPK.ADD top:# a", "TOPK.LIST top:#", [b"a"]),
    ("TDIGEST.CREATE digest:#", "TDIGEST.MIN digest:#", b"1"),
    ("TDIGEST.ADD digest:# 1 7", "TDIGEST.MAX digest:#", b"7"),
    ("TS.ADD series:# 5 1.5 LABELS when #", "TS.QUERYINDEX when=#", [b"series:#"]),
    ("TS.ADD series:# 6 2.5", "TS.RANGE series:# - +", [[5, "1.5"], [6, "2.5"]]),
    ("ARSET array:# 900 a", "ARGET array:# 900", b"a"),
    ("VADD vectors:# VALUES 2 1 0 a", "VSIM vectors:# VALUES 2 1 0", [b"a"]),
    ("FT.SUGADD words:# hello 1", "FT.SUGGET words:# he", [b"hello"]),
    ("FT.DICTADD terms:# hello", "FT.DICTDUMP terms:#", [b"hello"]),
    ("HSET doc:# body running", "HGET doc:# body", b"running"),
    (
        "FT.CREATE index:# PREFIX 1 doc:# SCHEMA body TEXT",
        "FT.SEARCH index:# run NOCONTENT",
        [1, b"doc:#"],
    ),
]


def write_after_compaction(send):
    for request in ["SET late 1", "MULTI", "INCR late", "RPUSH list:small late", "EXEC"]:
        send(request)


def write_redis_folder(folder, program, field_ttls=True):
    options = ["--save", "", "--appendonly", "yes", "--aof-timestamp-enabled", "yes"]
    with ServerProcess(folder, *options, command=[program]) as redis, redis.connect() as send:
        fill(send, field_ttls)
        send("BGREWRITEAOF")
        wait_until(lambda: b"aof_rewrite_in_progress:0" in send("INFO persistence"))
        write_after_compaction(send)
        send("SAVE")
        wait_until(lambda: len(list((folder / "appendonlydir").iterdir())) == 3)
    (folder / "output.txt").unlink()


def write_redis_6_folder(folder, program):
    options = ["--save", "", "--appendonly", "yes"]
    with ServerProcess(folder, *options, command=[program]) as redis, redis.connect() as send:
        fill(send, field_ttls=False, functions=False)
        send("BGREWRITEAOF")
        wait_until(lambda: b"aof_rewrite_in_progress:0" in send("INFO persistence"))
        write_after_compaction(send)
        send("SAVE")
    (folder / "output.txt").unlink()


def write_our_folder(folder, program):
    options = ["--appendonly", "yes"]
    with ServerProcess(folder, *options, command=[program]) as server, server.connect() as send:
        fill(send)
        fill_stores(send)
        send("OS.LOCK bounded k")
        send("BGREWRITEAOF")
        wait_until(lambda: b"aof_rewrite_in_progress:0" in send("INFO persistence"))
        write_after_compaction(send)
        send("OS.STORE bounded late v")
        send("OS.DEFINE later max-entries 7")
    (folder / "respstore-data" / "lock").unlink()
    (folder / "output.txt").unlink()


def write_later_folder(folder, program):
    options = ["--appendonly", "yes"]
    with ServerProcess(folder, *options, command=[program]) as server, server.connect() as send:
        for moment in ("early", "late"):
            for write, _, _ in LATER_DATA:
                send(write.replace("#", moment))
            if moment == "early":
                send("BGREWRITEAOF")
                wait_until(lambda: b"aof_rewrite_in_progress:0" in send("INFO persistence"))
    (folder / "respstore-data" / "lock").unlink()
    (folder / "output.txt").unlink()


def write_shard_folder(folder):
    """The second of two shards, which has been given the slot of the store `b` and of `{b}key`."""
    with respstore.Cluster(2, 0, dir=folder / "all", appendonly=True) as cluster:
        with respstore.ObjectStore(cluster.url, "b", max_entries=3) as store:
            store.store("entry", 1)
        cluster.shards[0].primary.client().set("{b}key", 2)
        cluster.move_slot("b", to=1)
    (folder / "all" / "shard-1-0" / "respstore-data").rename(folder / "respstore-data")
    shutil.rmtree(folder / "all")
    for name in ("lock", "made-by-tests"):
        (folder / "respstore-data" / name).unlink()


if __name__ == "__main__":
    name = sys.argv[1]
    with tempfile.TemporaryDirectory() as scratch:
        if name.startswith("redis-6"):
            write_redis_6_folder(Path(scratch), sys.argv[2])
        elif name.startswith("redis"):
            write_redis_folder(Path(scratch), sys.argv[2], name >= "redis-7.4")
        elif name.endswith("-types"):
            write_later_folder(Path(scratch), sys.argv[2])
        elif name.endswith("-shard"):
            write_shard_folder(Path(scratch))
        else:
            write_our_folder(Path(scratch), sys.argv[2])
        shutil.copytree(scratch, DATA / name)

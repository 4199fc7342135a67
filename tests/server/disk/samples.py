"""Writes the sample folders under tests/data. They are kept as written, so add and never replace.

python -m tests.server.disk.samples redis-7.0 /path/to/redis-server
python -m tests.server.disk.samples respstore-0.2 /path/to/respstore
"""

import shutil
import sys
import tempfile
from pathlib import Path

from tests.server.disk.support import DATA, fill, fill_stores
from tests.support.processes import ServerProcess, wait_until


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


if __name__ == "__main__":
    name = sys.argv[1]
    with tempfile.TemporaryDirectory() as scratch:
        if name.startswith("redis-6"):
            write_redis_6_folder(Path(scratch), sys.argv[2])
        elif name.startswith("redis"):
            write_redis_folder(Path(scratch), sys.argv[2], name >= "redis-7.4")
        else:
            write_our_folder(Path(scratch), sys.argv[2])
        shutil.copytree(scratch, DATA / name)

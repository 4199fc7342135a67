"""A node's CPU for a request, alone and in clusters of one to eight shards under real Sentinel.

python bench/cluster.py [--requests N] [--rounds N] [--port FIRST]

It measures the respstore that Python imports, and needs Linux and 40 free ports from FIRST.
"""

import argparse
import itertools
import statistics
import subprocess
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

from servers import reference_tool

from respstore.server.cluster.local import LocalCluster, Plan, Process
from respstore.services.cluster.slots import key_slot

SHARD_COUNTS = (1, 2, 4, 8)
IDLE_SECONDS = 10
# Keys with this tag belong to the first shard of each cluster.
TAG = next(number for number in itertools.count() if key_slot(b"%d" % number) < 2048)
LOADS = {
    "GET": f"GET {{{TAG}}}:__rand_int__",
    "SET": f"SET {{{TAG}}}:__rand_int__ xxx",
    "PUBLISH": "PUBLISH news xxx",
}


def cpu_us(process):
    return int(Path(f"/proc/{process.popen.pid}/schedstat").read_text().split()[0]) / 1000


def cpu_per_request(node, request, count):
    options = ["-p", node.port, "-n", count, "-c", 50, "-P", 16, "-r", 100_000, "-q"]
    command = [reference_tool("redis-benchmark"), *map(str, options), *request.split()]
    before = cpu_us(node)
    # It fails at the first error in reply, so no redirection is counted as a request.
    subprocess.run(command, check=True, capture_output=True)
    return (cpu_us(node) - before) / count


def start(stack, folder, port):
    """The node to be measured in each arrangement, by the arrangement's name."""
    nodes = {}
    for shards in SHARD_COUNTS:
        cluster = LocalCluster(folder / str(shards), reference_tool("redis-sentinel"))
        cluster.create(Plan(shards, replicas=0, port=port, options=["--save", ""]))
        stack.callback(cluster.stop)
        cluster.start()
        nodes[f"1 of {shards}"] = cluster.nodes[0]
        port = cluster.nodes[-1].port + 1
    command = [*cluster.nodes[0].command[:-1], "--port", str(port), "--save", ""]
    alone = Process(folder / f"alone-{port}", command)
    alone.folder.mkdir()
    alone.start()
    stack.callback(alone.popen.kill)
    return {"no cluster": alone, **nodes}


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--requests", type=int, default=200_000)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--port", type=int, default=7000)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="respstore-bench-") as folder, ExitStack() as stack:
        nodes = start(stack, Path(folder), options.port)
        time.sleep(2)
        before = {name: cpu_us(node) for name, node in nodes.items()}
        time.sleep(IDLE_SECONDS)
        idle = {name: (cpu_us(nodes[name]) - before[name]) / IDLE_SECONDS / 1e6 for name in nodes}
        figures = {(name, load): [] for name in nodes for load in LOADS}
        # The rounds alternate, so that a change in the machine's speed strikes all alike.
        for load, _, name in itertools.product(reversed(LOADS), range(options.rounds), nodes):
            count = options.requests // (10 if load == "PUBLISH" else 1)
            figures[name, load].append(cpu_per_request(nodes[name], LOADS[load], count))
    print("Microseconds of one node's CPU for a request: 50 clients, pipeline 16, no log")
    print(f"{'':12}{''.join(f'{load:>9}' for load in LOADS)}{'idle':>9}")
    for name in nodes:
        medians = "".join(f"{statistics.median(figures[name, load]):9.2f}" for load in LOADS)
        print(f"{name:12}{medians}{idle[name]:9.2%}")


if __name__ == "__main__":
    main()

"""Whole BullMQ and RQ jobs, from adding to completion, on respstore, Redis and Valkey.

    python bench/jobs.py [--rounds N] [--scale FACTOR] [--server PATH]

Run tests/applications/install first. The servers take turns, without a log, and each one's median
round counts. The queue's own library takes most of a job's time, so the server's CPU for a job
tells the servers apart better than the jobs a second do.
"""

import argparse
import os
import statistics
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

from servers import Server, reference_name

PEERS = ["redis", "valkey"]
PROGRAMS = Path(__file__).with_name("job_loads")
CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"))
INSTALLED = Path(os.environ.get("RESPSTORE_APPLICATIONS", CACHE / "respstore-applications"))
# For each queue: the command that runs its jobs, and how many jobs make a round.
LOADS = {
    "BullMQ": (["node", PROGRAMS / "bullmq.js"], 10_000),
    "RQ": ([INSTALLED / "python/bin/python", PROGRAMS / "rq_worker.py"], 1000),
}


def one_round(server, command, jobs):
    """The jobs a second, and the server's CPU for a job in microseconds."""
    server.client.flushall()
    cpu_before = server.cpu_seconds()
    seconds = subprocess.check_output(
        [*command, str(server.port), str(jobs)],
        env=os.environ | {"NODE_PATH": str(INSTALLED / "node_modules")},
        timeout=600,
    )
    return jobs / float(seconds), (server.cpu_seconds() - cpu_before) / jobs * 1e6


def medians(servers, command, jobs, rounds):
    """What `one_round` gives, for each server."""
    results = [[one_round(server, command, jobs) for server in servers] for _ in range(rounds)]
    return [
        [statistics.median(figures) for figures in zip(*of_server, strict=True)]
        for of_server in zip(*results, strict=True)
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--scale", type=float, default=1, help="multiplies the jobs in a round")
    parser.add_argument("--server", default="respstore", help="a path, in place of the installed")
    args = parser.parse_args()
    if not (INSTALLED / "ready").exists():
        sys.exit("run tests/applications/install first")

    names = " / ".join(["ours", *map(reference_name, PEERS)])
    print(
        f"| Queue | Jobs/s, {names} | Against the faster peer "
        "| Server's CPU µs a job | Against the thriftier peer |"
    )
    print("|---|---|---|---|---|")
    with ExitStack() as stack:
        servers = [stack.enter_context(Server(kind)) for kind in [args.server, *PEERS]]
        for queue, (command, jobs) in LOADS.items():
            jobs = max(round(jobs * args.scale), 1)
            rates, cpu_us = zip(*medians(servers, command, jobs, args.rounds), strict=True)
            print(
                f"| {queue} | {side_by_side(rates)} | {rates[0] / max(rates[1:]):.2f}x "
                f"| {side_by_side(cpu_us)} | {min(cpu_us[1:]) / cpu_us[0]:.2f}x |",
                flush=True,
            )


def side_by_side(figures):
    return " / ".join(f"{figure:,.0f}" for figure in figures)


if __name__ == "__main__":
    main()

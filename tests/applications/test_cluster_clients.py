"""Stock clients under load, on real processes and real Sentinel, while the cluster changes."""

import contextlib
import json
import os
import select
import subprocess

import pytest

from tests.applications.conftest import PROGRAMS, command_for
from tests.support.processes import CHILD_ENVIRONMENT, RESPSTORE, needs_reference
from tests.support.real_cluster import kill, real_cluster

CLIENTS = {
    "redis-py": "cluster_load.py",
    "redis-py-async": "cluster_load.py",
    "valkey-glide": "cluster_load.py",
    "ioredis": "cluster_load.js",
    "node-redis": "cluster_load.js",
    "bullmq": "cluster_load.js",
}


def troubles_of(programs):
    """By client, what has gone wrong since the last call. Each has just served all of its keys."""
    for program in programs.values():
        print(file=program.stdin, flush=True)
    found = {}
    for name, program in programs.items():
        assert select.select([program.stdout], [], [], 120)[0], f"{name} is stuck"
        found[name] = json.loads(program.stdout.readline())
    return {name: troubles for name, troubles in found.items() if troubles}


@pytest.mark.slow
@needs_reference
def test_clients_work_through_reshards_and_the_death_of_a_primary(tmp_path, installed):
    def reshard(verb, *arguments):
        command = [*RESPSTORE, "cluster", verb, cluster.url, *arguments]
        subprocess.run(command, env=CHILD_ENVIRONMENT, check=True, timeout=300)

    with real_cluster(tmp_path, down_after_ms=5000) as cluster, contextlib.ExitStack() as stack:
        cluster.wait_until_whole()
        names = {"REDIS_URL": cluster.url, "NODE_PATH": str(installed / "node_modules")}
        programs = {}
        for name, file in CLIENTS.items():
            programs[name] = stack.enter_context(
                subprocess.Popen(
                    [*command_for(PROGRAMS / file, installed), name],
                    env=os.environ | names | {"PYTHONPATH": ""},
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    text=True,
                )
            )
            stack.callback(programs[name].kill)
        assert not troubles_of(programs)

        reshard("move", "--slots", "0-4000,12000-16383", "--to", "shard-1")
        assert not troubles_of(programs)

        # Requests fail until Sentinel has acted, and the last writes may not have been replicated.
        victim = cluster.primary("shard-1")
        kill(victim)
        print(troubles_of(programs))
        victim.start()
        cluster.wait_until_whole()
        print(troubles_of(programs))

        reshard("rebalance")
        assert not troubles_of(programs)

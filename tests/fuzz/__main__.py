"""Compare respstore with a real server on random requests.

Run `tools/reference-redis newest` first.
"""

import argparse
import sys
import tempfile
from pathlib import Path

from respstore.base.releases import Release
from tests.fuzz.differential import SEQUENCE_LENGTH, both_servers, check_seed
from tests.fuzz.generator import commands_of
from tests.support.processes import reference_programs


def newest_redis():
    series = [name for name in reference_programs() if not name.startswith("valkey")]
    return max(series, key=lambda name: Release(name).redis, default="none")


def after_lost_reply(servers, error):
    """Say what became of each server, and start both again so that the run can go on."""
    lines = [f"A reply was lost: {error}"]
    for name, server in zip(("Redis", "ours"), servers, strict=True):
        if server.process.poll() is not None:
            lines += [f"{name} has stopped:", *server.output().splitlines()[:40]]
        server.kill()
        server.start()
    return "\n".join(lines)


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.fuzz", description=__doc__)
    parser.add_argument("--seed", type=int, default=0, help="the first sequence's; then it rises")
    parser.add_argument("--count", type=int, default=100_000, help="how many requests to play")
    parser.add_argument("--stop-after", type=int, default=10, metavar="DIFFERENCES")
    parser.add_argument(
        "--against",
        default=newest_redis(),
        metavar="RELEASE",
        help="such as 8.0 or valkey-9.1; by default the newest Redis on this machine",
    )
    options = parser.parse_args()
    release = options.against
    if release not in reference_programs():
        parser.error(f"found no real server of release {release}: run tools/reference-redis newest")
    commands = commands_of(release)
    played = differences = 0
    with tempfile.TemporaryDirectory() as folder, both_servers(Path(folder), release) as servers:
        while played < options.count and differences < options.stop_after:
            seed = options.seed + played // SEQUENCE_LENGTH
            played += SEQUENCE_LENGTH
            try:
                difference = check_seed(servers, seed, commands)
            except OSError as error:
                difference = after_lost_reply(servers, error)
            if difference:
                differences += 1
                print(f"seed {seed}:\n{difference}\n", flush=True)
    print(f"{played} requests against {release}, {differences} differences")
    return differences > 0


sys.exit(main())

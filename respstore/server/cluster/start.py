"""`respstore cluster start`."""

import argparse
import shlex
import signal
import sys
import time
from pathlib import Path

from respstore.config import ConfigError
from respstore.server.cluster.local import HOST, LocalCluster, LocalClusterError, Plan

_DESCRIPTION = """Run a cluster on this machine until Ctrl-C, with three of Redis's Sentinel.
Any other --directive is given to every node. A second start in the same folder carries on with the
cluster that is there. Give it the same options as the first, or none but --dir and --sentinel."""
_WATCH_SECONDS = 0.5
_LEAST_DOWN_AFTER_MS = 100


def main(arguments: list[str]) -> int:
    parser = _parser()
    given, options = parser.parse_known_args(arguments)
    shape = {name: value for name, value in vars(given).items() if name not in ("dir", "sentinel")}
    plan = Plan(options=options, **shape)
    if not (1 <= plan.shards <= 100 and 0 <= plan.replicas <= 10 and plan.port > 0):
        parser.error("give 1 to 100 shards, 0 to 10 replicas, and a port above 0")
    if plan.down_after_ms < _LEAST_DOWN_AFTER_MS:
        parser.error(f"give a --down-after of {_LEAST_DOWN_AFTER_MS} or more")
    if options and not options[0].startswith("--"):
        parser.error(f"{options[0]!r} is not an option")
    for name in ("SIGTERM", "SIGHUP"):
        if hasattr(signal, name):
            signal.signal(getattr(signal, name), signal.default_int_handler)
    try:
        cluster = LocalCluster(given.dir, given.sentinel)
        if not cluster.nodes:
            cluster.create(plan)
        elif (shape or options) and not cluster.was_made_from(plan):
            raise LocalClusterError(
                f"{given.dir} holds a cluster that was made with other options. "
                "Start it without these options, or give another --dir"
            )
        try:
            cluster.start()
            _show(cluster)
            _watch(cluster)
        finally:
            cluster.stop()
    except KeyboardInterrupt:
        return 0
    except (LocalClusterError, ConfigError, OSError) as error:
        print(f"respstore cluster start: {error}", file=sys.stderr)
    return 1


def _parser() -> argparse.ArgumentParser:
    usual = Plan()
    parser = argparse.ArgumentParser(
        "respstore cluster start",
        description=_DESCRIPTION,
        argument_default=argparse.SUPPRESS,
        allow_abbrev=False,
    )
    add = parser.add_argument
    add("--shards", type=int, help=f"default: {usual.shards}")
    add("--replicas", type=int, help=f"for each shard (default: {usual.replicas})")
    add("--port", type=int, help=f"the first of consecutive ports (default: {usual.port})")
    add("--http-port", type=int, help="the first of consecutive ports for the nodes' consoles")
    add(
        "--down-after",
        type=int,
        dest="down_after_ms",
        metavar="MILLISECONDS",
        help=f"the silence after which a primary is replaced (default: {usual.down_after_ms})",
    )
    add("--dir", type=Path, default=Path("respstore-cluster"), help="default: %(default)s")
    add("--sentinel", default=None, metavar="PROGRAM", help="default: redis-sentinel, from PATH")
    return parser


def _show(cluster: LocalCluster) -> None:
    for each in cluster.nodes + cluster.sentinels:
        role = cluster.describe(each) if each in cluster.nodes else "Sentinel"
        print(f"{HOST}:{each.port}  {role:<17}  pid {each.popen and each.popen.pid}")
    print(f"Logs, settings and data are in {cluster.folder}. Ctrl-C stops the cluster.")
    print(f"Ready: redis://{HOST}:{cluster.nodes[0].port}", flush=True)


def _watch(cluster: LocalCluster) -> None:
    """A process that ends is left down, so that a failover can be tried with `kill`."""
    running = cluster.nodes + cluster.sentinels
    while running:
        time.sleep(_WATCH_SECONDS)
        for each in [each for each in running if not each.is_running()]:
            running.remove(each)
            again = f"cd {shlex.quote(str(each.folder))} && {shlex.join(each.command)}"
            print(f"{each.folder.name} has ended. To bring it back: {again}", flush=True)

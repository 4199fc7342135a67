"""The `respstore` command. Each branch imports only what it uses."""

import gc
import sys

USAGE = """\
Usage: respstore [file.conf | -] [--directive value ...]
       respstore run [--directive value ...] -- COMMAND [ARGUMENT ...]
       respstore check DIR [--repair]
       respstore export URL STORE > FILE
       respstore import URL < FILE
       respstore cluster start [--shards 3] [--replicas 1] [--port 7000]
       respstore cluster move | add-shard | drain | rebalance | resume URL ...
       respstore import-mule FILE ...
       respstore --version | --help

With no command, it serves Redis clients on 127.0.0.1:6379 and keeps their data
in ./respstore-data. It takes redis-server's config files and directives.

  run          Run a command beside a throwaway server, with REDIS_URL set.
  check        Verify the files in a server's folder.
  export       Write one object store as JSON Lines.
  import       Read such a file into a server.
  cluster      Run a cluster, or move slots between its shards.
  import-mule  Turn Mule object store definitions into `store` directives.

Examples:
  respstore --port 7777 --dir /var/lib/respstore
  respstore respstore.conf --loglevel verbose
  respstore --http-port 8080 (also serve the console and the REST API)
  respstore --save ""        (keep nothing on disk)
  respstore run -- npm test"""


def main(argv: list[str] | None = None) -> int:
    arguments = sys.argv[1:] if argv is None else argv
    match arguments:
        case ["-h" | "--help" | "help", *_]:
            print(USAGE)
            return 0
        case ["-v" | "--version", *_]:
            print(version_line())
            return 0
        case ["run", *rest]:
            from respstore.testing.run import main as run

            return run(rest)
        case ["check", *rest]:
            from respstore.server.disk.check import main as check

            return check(rest)
        case ["export", *rest]:
            from respstore.transfer.command import export_main

            return export_main(rest)
        case ["import", *rest]:
            from respstore.transfer.command import import_main

            return import_main(rest)
        case ["cluster", "start", *rest]:
            from respstore.server.cluster.start import main as start_cluster

            return start_cluster(rest)
        case ["cluster", *rest]:
            from respstore.reshard.command import main as reshard

            return reshard(rest)
        case ["import-mule", *rest]:
            from respstore.mule.command import main as import_mule

            return import_mule(rest)
    # Collecting while modules load finds nothing. The server turns it on once it is ready.
    gc.disable()
    from respstore.server.process.standalone import serve

    return serve(arguments)


def version_line() -> str:
    """Tools that start redis-server read its version from `v=`, or from the first number."""
    from respstore.base.process import build
    from respstore.base.releases import Release
    from respstore.base.version import DEFAULT_RELEASE, VERSION

    redis_version = Release(DEFAULT_RELEASE).version
    return f"Redis server v={redis_version} compatible: respstore {VERSION} ({build()})"

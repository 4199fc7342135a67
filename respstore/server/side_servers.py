"""TEST.SERVER: further servers on the same event loop, each lasting as long as one connection."""

import asyncio
from collections.abc import Callable
from typing import TYPE_CHECKING

from respstore.base.errors import ReplyError
from respstore.config import Config, ConfigError
from respstore.core.hooks import Service
from respstore.core.instance import Instance
from respstore.core.session import Session
from respstore.server.net.sockets import reachable_host, server_url

if TYPE_CHECKING:
    from respstore.server.runtime import Runtime

MOST_SIDE_SERVERS = 256


class SideServers(Service):
    def __init__(self, instance: Instance, make_runtime: Callable[[Config], "Runtime"]) -> None:
        super().__init__(instance)
        self._make_runtime = make_runtime
        # By the id of the client that asked.
        self._runtimes: dict[int, list[Runtime]] = {}
        # The loop holds its tasks only weakly.
        self._tasks: set[asyncio.Task[None]] = set()
        instance.provide(SideServers, self)

    def start_for(self, session: Session, settings: Config) -> str:
        """The URL of a new, empty server with these settings, but no files and no primary."""
        if len(self._tasks) >= MOST_SIDE_SERVERS:
            raise ReplyError(f"ERR there are already {MOST_SIDE_SERVERS} servers of TEST.SERVER's")
        config = _without_files(settings)
        try:
            runtime = self._make_runtime(config)
            runtime.open(with_disk=False, any_port=True)
        except ConfigError as error:
            raise ReplyError(f"ERR {error}") from None
        runtime.start()
        self._runtimes.setdefault(session.id, []).append(runtime)
        task = runtime.loop.create_task(runtime.run(lambda: None))
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        # A client on another machine must come back to the address that it has reached.
        host, _, port = session.local_address.rpartition(":")
        host = reachable_host(config) if port == "0" else host.strip("[]")
        return server_url(host, config.port, config.requirepass)

    def disconnected(self, session: Session) -> None:
        for runtime in self._runtimes.pop(session.id, []):
            runtime.shut_down(False, now=True, force=True)


def _without_files(settings: Config) -> Config:
    config = settings.copy()
    config.port = config.tls_port = config.http_port = 0
    config.unixsocket = ""
    config.appendonly, config.save = False, []
    config.replicaof = config.file = None
    # No shard knows of it, so beside a cluster's node it is a cluster by itself.
    config.cluster_shard, config.cluster_shards, config.cluster_sentinels = "", [], []
    return config

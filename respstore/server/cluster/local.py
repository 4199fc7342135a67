"""A whole cluster on this machine: a process for each node, and three of Redis's Sentinel.

Each process has a folder with its config file, its log and its data. The files are written once.
After that the processes rewrite them as roles change, so a second start carries on from the first.
"""

import os
import re
import shutil
import socket
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import quote

from respstore.base.errors import to_bytes
from respstore.config.loader import load_config, option_lines
from respstore.config.rewrite import config_line, write_whole
from respstore.services.cluster.servers import id_of
from respstore.transfer.connection import ServerConnection
from respstore.transfer.conversation import TransferError

HOST = "127.0.0.1"
SENTINEL_PROGRAMS = ("redis-sentinel", "valkey-sentinel", "redis-server", "valkey-server")
_SENTINEL_COUNT = 3
_QUORUM = 2
# What the cluster was made from, so that the very same command can start it again.
_PLAN_FILE = "options"
_STOP_SECONDS = 30
_POLL_SECONDS = 0.05


class LocalClusterError(Exception):
    """The message is one line and names the cause."""


@dataclass
class Plan:
    shards: int = 3
    replicas: int = 1
    # The Sentinels take the first three ports from here, and the nodes those that follow.
    port: int = 7000
    http_port: int = 0
    down_after_ms: int = 5000
    # Options for every node, as `respstore` takes them.
    options: list[str] = field(default_factory=list)


class Process:
    def __init__(self, folder: Path, command: list[str]) -> None:
        self.folder = folder
        self.config = folder / "server.conf"
        self.log = folder / "server.log"
        self.port = int(folder.name.rpartition("-")[2])
        self.command = command
        self.popen: subprocess.Popen[bytes] | None = None

    def start(self) -> None:
        with self.log.open("ab") as log:
            # In a session of its own it does not get Ctrl-C, and so can be stopped in its turn.
            self.popen = subprocess.Popen(
                self.command,
                cwd=self.folder,
                # A child must find this very package, though it runs in another folder.
                env=os.environ | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )

    def is_running(self) -> bool:
        return self.popen is not None and self.popen.poll() is None


class LocalCluster:
    """Its methods raise LocalClusterError, ConfigError or OSError."""

    def __init__(self, folder: Path, sentinel_program: str | None = None) -> None:
        self.folder = folder.absolute()
        found = map(shutil.which, [sentinel_program] if sentinel_program else SENTINEL_PROGRAMS)
        program = next(filter(None, found), None)
        if program is None:
            raise LocalClusterError(
                f"cannot find {sentinel_program or 'redis-sentinel'}. Install Redis's or Valkey's "
                "Sentinel (`apt install redis-sentinel`, `brew install redis`), or give --sentinel"
            )
        self._sentinel_program = os.path.abspath(program)
        self.sentinels = [self._sentinel(each) for each in self._folders("sentinel")]
        self.nodes = [self._node(each) for each in self._folders("node")]

    def create(self, plan: Plan) -> None:
        """Write the config files, in a folder that has none yet."""
        password = load_config(plan.options).requirepass
        if re.search(r"""[\s"']""", password):
            raise LocalClusterError(
                "give a password with no space or quotation mark. Sentinel saves it without "
                "quoting it, and then cannot read its own file at the next start"
            )
        size = 1 + plan.replicas
        sentinel_ports = range(plan.port, plan.port + _SENTINEL_COUNT)
        node_ports = range(sentinel_ports.stop, sentinel_ports.stop + plan.shards * size)
        http_ports = range(plan.http_port, plan.http_port and plan.http_port + len(node_ports))
        _check_free([*sentinel_ports, *node_ports, *http_ports])
        shards = {f"shard-{n}": node_ports[n * size :][:size] for n in range(plan.shards)}
        for name, ports in shards.items():
            for port in ports:
                http_port = http_ports[node_ports.index(port)] if http_ports else 0
                lines = [
                    *([f"http-port {http_port}"] if http_port else []),
                    *([f"replicaof {HOST} {ports[0]}"] if port != ports[0] else []),
                    "cluster-enabled yes",
                    f"cluster-shard {name}",
                    f"cluster-shards {' '.join(shards)}",
                    f"cluster-sentinels {' '.join(f'{HOST}:{each}' for each in sentinel_ports)}",
                ]
                more = [[b"masterauth", to_bytes(password)]] if password else []
                more += option_lines(plan.options)
                self.nodes.append(self._node(self._write("node", port, lines, more)))
        for port in sentinel_ports:
            lines = [f"sentinel myid {id_of(str(port))}"]
            more = []
            for name, ports in shards.items():
                others = [each for each in sentinel_ports if each != port]
                lines += _watching(name, ports, others, plan.down_after_ms)
                if password:
                    more.append([b"sentinel", b"auth-pass", name.encode(), to_bytes(password)])
            self.sentinels.append(self._sentinel(self._write("sentinel", port, lines, more)))
        write_whole(str(self.folder / _PLAN_FILE), to_bytes(repr(plan)))

    def was_made_from(self, plan: Plan) -> bool:
        record = self.folder / _PLAN_FILE
        return record.exists() and record.read_bytes() == to_bytes(repr(plan))

    def start(self) -> None:
        """Returns once every node serves or follows its primary. Call `stop` even if it fails."""
        ports = [each.port for each in self.nodes + self.sentinels]
        _check_free(ports, ". Is the cluster still running?")
        for node in self.nodes:
            node.start()
        # A Sentinel would take a primary that is still starting for one that has failed.
        self._wait_for(self.nodes, lambda node: "loading:0" in self._ask(node, b"INFO"))
        for sentinel in self.sentinels:
            sentinel.start()
        self._wait_for(self.nodes + self.sentinels, self._is_ready)

    def stop(self) -> None:
        """The Sentinels go first, so that none of them begins a failover."""
        for group in (self.sentinels, self.nodes):
            running = [each.popen for each in group if each.popen is not None]
            for popen in running:
                popen.terminate()
            for popen in running:
                with suppress(subprocess.TimeoutExpired):
                    popen.wait(_STOP_SECONDS)
                popen.kill()
                popen.wait()

    def describe(self, node: Process) -> str:
        """Its shard and its present role."""
        shard = load_config([str(node.config)]).cluster_shard
        info = self._ask(node, b"INFO")
        if "role:master" not in info:
            return f"{shard} replica"
        # One that was replaced while it was down has this role until Sentinel makes it a replica.
        return f"{shard} {'primary' if 'cluster_serving:1' in info else 'rejoining'}"

    def _is_ready(self, process: Process) -> bool:
        if process in self.sentinels:
            return True
        is_linked = re.search("role:master|master_link_status:up", self._ask(process, b"INFO"))
        return bool(is_linked) and "cluster_state:ok" in self._ask(process, b"CLUSTER", b"INFO")

    def _wait_for(self, processes: list[Process], is_ready: Callable[[Process], bool]) -> None:
        """There is no deadline, because loading takes as long as the data needs."""
        waiting = processes
        while waiting := [each for each in waiting if not is_ready(each)]:
            for each in processes:
                if not each.is_running():
                    last_line = each.log.read_text(errors="replace").strip().rpartition("\n")[2]
                    raise LocalClusterError(f"{each.folder.name} has ended: {last_line}")
            time.sleep(_POLL_SECONDS)

    def _ask(self, node: Process, *request: bytes) -> str:
        password = load_config([str(node.config)]).masterauth
        login = password and f":{quote(to_bytes(password), safe='')}@"
        try:
            with closing(ServerConnection(f"redis://{login}{HOST}:{node.port}")) as connection:
                return repr(connection.exchange([list(request)])[0])
        except TransferError:
            return ""

    def _folders(self, kind: str) -> list[Path]:
        return sorted(each.parent for each in self.folder.glob(f"{kind}-[0-9]*/server.conf"))

    def _node(self, folder: Path) -> Process:
        return Process(folder, [sys.executable, "-m", "respstore", str(folder / "server.conf")])

    def _sentinel(self, folder: Path) -> Process:
        return Process(folder, [self._sentinel_program, str(folder / "server.conf"), "--sentinel"])

    def _write(self, kind: str, port: int, lines: list[str], more: list[list[bytes]]) -> Path:
        folder = self.folder / f"{kind}-{port}"
        # The files may hold a password.
        folder.mkdir(mode=0o700, parents=True)
        text = [line.encode() for line in [f"bind {HOST}", f"port {port}", *lines]]
        text += [config_line(words[0].decode(), words[1:]) for words in more]
        (folder / "server.conf").write_bytes(b"".join(line + b"\n" for line in text))
        return folder


def _watching(name: str, ports: range, other_sentinels: list[int], down_after_ms: int) -> list[str]:
    """Sentinel would find the replicas and its fellows by itself, but only after some seconds."""
    return [
        f"sentinel monitor {name} {HOST} {ports[0]} {_QUORUM}",
        f"sentinel down-after-milliseconds {name} {down_after_ms}",
        f"sentinel failover-timeout {name} {3 * down_after_ms}",
        *(f"sentinel known-replica {name} {HOST} {port}" for port in ports[1:]),
        *(f"sentinel known-sentinel {name} {HOST} {p} {id_of(str(p))}" for p in other_sentinels),
    ]


def _check_free(ports: list[int], advice: str = "") -> None:
    """Sentinel would reconfigure whatever other server had one of these ports."""
    if len(set(ports)) < len(ports):
        raise LocalClusterError("the ports from --port and those from --http-port overlap")
    for port in ports:
        try:
            socket.create_server((HOST, port)).close()
        except (OSError, OverflowError):
            raise LocalClusterError(f"the port {port} is not free{advice}") from None

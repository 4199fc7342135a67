"""Starts the servers under comparison, and drives redis-benchmark at them."""

import csv
import os
import re
import socket
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import redis

from respstore.resp.writer import encode_request

ROOT = Path(__file__).resolve().parent.parent
FILL_BATCH = 1000
FAKEREDIS = """
import sys, fakeredis
port = int(sys.argv[sys.argv.index("--port") + 1])
fakeredis.TcpFakeServer.request_queue_size = 1024
fakeredis.TcpFakeServer(("127.0.0.1", port)).serve_forever()
"""


@cache
def reference_tool(name):
    home = subprocess.check_output([ROOT / "tools/reference-redis", "newest"], text=True).strip()
    return f"{home}/bin/{name}"


def reference_name(kind):
    """Such as "Redis 8.6". The newest versions move, so results say which ones they are against."""
    banner = subprocess.check_output([reference_tool(f"{kind}-server"), "--version"], text=True)
    series = re.search(r"v=(\d+\.\d+)", banner)[1]
    return f"{kind.title()} {series}"


def command_for(kind):
    if os.sep in kind:
        return [kind]
    return {
        "respstore": [sys.executable, "-m", "respstore"],
        # With its bytecode cached, as an installation has it.
        "pure": [
            "env",
            "PYTHONDONTWRITEBYTECODE=",
            f"PYTHONPATH={ROOT}",
            sys.executable,
            "-m",
            "respstore",
        ],
        "fakeredis": [sys.executable, "-c", FAKEREDIS],
    }.get(kind) or [reference_tool(f"{kind}-server")]


def numbered_requests(template, numbers):
    """One request for each number, with # replaced as redis-benchmark spells its random numbers."""
    words = template.replace("#", "#" * 12).encode().split()
    pieces = encode_request(words).split(b"#" * 12)
    return b"".join((b"%012d" % number).join(pieces) for number in numbers)


@dataclass
class Result:
    per_second: float
    cpu_us: float
    p99_ms: float
    beside_per_second: float = 0.0


class Server:
    """`kind` is respstore (installed), pure (this checkout), redis, valkey, fakeredis or a path."""

    def __init__(self, kind, log=False, arguments=()):
        self.kind = kind
        self.folder = tempfile.TemporaryDirectory(prefix="respstore-bench-")
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            self.port = probe.getsockname()[1]
        self.url = f"redis://127.0.0.1:{self.port}"
        self.command = [*command_for(kind), "--port", str(self.port), "--save", "", *arguments]
        # Asking for syncs would start the log of persistent stores, even under `appendonly no`.
        self.command += ["--appendonly", *(["yes", "--appendfsync", "always"] if log else ["no"])]
        self.client = redis.Redis(port=self.port, socket_timeout=600, retry=None)
        self.start()

    def start(self):
        started = time.perf_counter()
        self.process = subprocess.Popen(
            self.command, cwd=self.folder.name, stdout=subprocess.DEVNULL
        )
        while True:
            try:
                self.client.ping()
                break
            except redis.ConnectionError:
                if self.process.poll() is not None:
                    sys.exit(f"{self.kind} did not start")
                time.sleep(0.002)
        self.startup_seconds = time.perf_counter() - started

    def stop(self):
        self.client.close()
        self.process.kill()
        self.process.wait()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop()
        self.folder.cleanup()

    def cpu_seconds(self):
        fields = Path(f"/proc/{self.process.pid}/stat").read_text().rpartition(")")[2].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")

    def calls(self, command):
        return self.client.info("commandstats")[f"cmdstat_{command}"]["calls"]

    def resident_bytes(self):
        pages = Path(f"/proc/{self.process.pid}/statm").read_text().split()[1]
        return int(pages) * os.sysconf("SC_PAGE_SIZE")

    def fill(self, template, count):
        with socket.create_connection(("127.0.0.1", self.port)) as connection:
            for start in range(0, count, FILL_BATCH):
                batch = numbered_requests(template, range(start, min(start + FILL_BATCH, count)))
                connection.sendall(batch + encode_request([b"PING"]))
                replies = b""
                while not replies.endswith(b"+PONG\r\n"):
                    replies += connection.recv(1 << 20)
                assert b"\n-" not in replies, replies[:200]

    def start_load(self, words, requests, clients, pipeline, keys):
        options = ["-p", self.port, "-n", requests, "-c", clients, "-P", pipeline, "-r", keys]
        words = [word.replace("#", "__rand_int__") for word in words]
        command = [reference_tool("redis-benchmark"), *map(str, options), "--csv", *words]
        return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)

    def load(self, words, requests, clients, pipeline, keys):
        cpu_before = self.cpu_seconds()
        output, errors = self.start_load(words, requests, clients, pipeline, keys).communicate()
        rows = list(csv.reader(output.splitlines()))
        if len(rows) < 2:
            sys.exit(f"{self.kind} failed {' '.join(words)[:80]}: {errors}")
        cpu_us = (self.cpu_seconds() - cpu_before) / requests * 1e6
        # The first column is the request, whose own quotes and commas are not escaped.
        return Result(float(rows[-1][-7]), cpu_us, float(rows[-1][-2]))

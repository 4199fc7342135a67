"""Another client, which measures how long a job keeps it waiting.

    with Bystander(server.port, server.process.pid) as bystander:
        server.client.unlink("big")
    print(bystander.longest_ms, bystander.longest_cpu_ms)

On a busy machine the wall time includes what the system gave to other programs. The CPU time is
what the server's main thread spent during one wait, so it shows the server's own share.
"""

import multiprocessing
import os
import socket
import time
from contextlib import suppress
from pathlib import Path

REST_SECONDS = 0.001


class Bystander:
    """Sends PING after PING, from a process of its own so that the job's client cannot delay it."""

    def __init__(self, port, server_pid):
        self.longest_ms = self.longest_cpu_ms = 0.0
        self.pings = 0
        context = multiprocessing.get_context("fork")
        self._pipe, far_end = context.Pipe()
        self._process = context.Process(
            target=_ping_until_told, args=(port, server_pid, far_end), daemon=True
        )

    def __enter__(self):
        self._process.start()
        self._pipe.recv()
        return self

    def __exit__(self, *_):
        self._pipe.send("stop")
        self.longest_ms, self.longest_cpu_ms, self.pings = self._pipe.recv()
        self._process.join()

    def __str__(self):
        return f"longest wait {self.longest_ms:.0f} ms, {self.longest_cpu_ms:.0f} ms of server CPU"


def _ping_until_told(port, server_pid, pipe):
    # While this process waits for a core, the server works on, and that would count as a wait.
    with suppress(PermissionError):
        os.nice(-20)
    schedule = Path(f"/proc/{server_pid}/schedstat")

    def cpu_ms():
        return int(schedule.read_text().split()[0]) / 1e6

    longest_ms = longest_cpu_ms = pings = 0
    with socket.create_connection(("127.0.0.1", port)) as connection:
        replies = connection.makefile("rb")
        pipe.send("ready")
        while not pipe.poll(REST_SECONDS):
            cpu_before_ms, sent = cpu_ms(), time.perf_counter()
            connection.sendall(b"PING\r\n")
            replies.readline()
            longest_ms = max(longest_ms, (time.perf_counter() - sent) * 1000)
            longest_cpu_ms = max(longest_cpu_ms, cpu_ms() - cpu_before_ms)
            pings += 1
    pipe.send((longest_ms, longest_cpu_ms, pings))

"""Adds jobs to an RQ queue and then works them off. Prints the seconds that it took."""

import sys
import time

from redis import Redis
from rq import Queue, SimpleWorker


class Worker(SimpleWorker):
    """RQ's usual worker forks for each job, which would take most of the time."""

    def subscribe(self):
        """The thread that listens for orders can take a minute to stop, and no job needs it."""


port, count = map(int, sys.argv[1:])
connection = Redis("127.0.0.1", port)
queue = Queue(connection=connection)

started = time.perf_counter()
for number in range(count):
    queue.enqueue("operator.add", number, 1)
Worker([queue], connection=connection).work(burst=True, logging_level="CRITICAL")
print(time.perf_counter() - started)
assert queue.finished_job_registry.count == count

"""Queues, caches and clients written for Redis, run unchanged."""

import re

import pytest

pytestmark = pytest.mark.slow

# Each with the commands that it means to fail. Clients try a script's hash before its source.
PROGRAMS = {
    "celery_tasks.py": set(),
    "rq_jobs.py": set(),
    "django_cache.py": set(),
    "bullmq.js": set(),
    "ioredis.js": {"incr"},
    "node_redis.js": {"incr"},
    "go_clients.go": set(),
    "ruby_redis.rb": set(),
    "sidekiq_jobs.rb": set(),
}


@pytest.mark.parametrize("program", PROGRAMS)
def test_it_runs_and_hides_no_failed_command(server, run_program, program):
    run_program(program)
    with server.connect() as connection:
        statistics = connection("INFO commandstats").decode()
    failed = re.findall(r"cmdstat_(\S+):\S*(?:rejected|failed)_calls=[1-9]", statistics)
    assert set(failed) - {"evalsha"} == PROGRAMS[program]

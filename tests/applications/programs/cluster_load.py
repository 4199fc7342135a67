"""Counts on every shard of a cluster, with the client that its argument names.

For each line that it reads, it waits until every counter has risen again. Then it prints what has
gone wrong since the last line. cluster_load.js does the same.
"""

import asyncio
import json
import os
import sys
from urllib.parse import urlsplit

URL = os.environ["REDIS_URL"]
KEYS = [f"{sys.argv[1]}:{number}" for number in range(12)]


async def connect(kind):
    """Returns a function that increments a key."""
    if kind == "redis-py":
        from redis import RedisCluster

        client = RedisCluster.from_url(URL, socket_timeout=30)
        return lambda key: asyncio.to_thread(client.incr, key)
    if kind == "redis-py-async":
        from redis.asyncio import RedisCluster

        return RedisCluster.from_url(URL, socket_timeout=30).incr
    from glide import (
        GlideClusterClient,
        GlideClusterClientConfiguration,
        Logger,
        LogLevel,
        NodeAddress,
    )

    # It would log to standard output.
    Logger.set_logger_config(LogLevel.OFF)
    address = NodeAddress(urlsplit(URL).hostname, urlsplit(URL).port)
    settings = GlideClusterClientConfiguration([address], request_timeout=30_000)
    return (await GlideClusterClient.create(settings)).incr


async def main():
    increment = await connect(sys.argv[1])
    rounds = dict.fromkeys(KEYS, 0)
    troubles = set()

    async def count(key):
        last = 0
        while True:
            try:
                value = await increment(key)
            except Exception as error:
                troubles.add(repr(error))
            else:
                if value != last + 1:
                    troubles.add(f"{key} went from {last} to {value}")
                last = value
                rounds[key] += 1
            await asyncio.sleep(0.05)

    tasks = [asyncio.create_task(count(key)) for key in KEYS]
    while await asyncio.to_thread(sys.stdin.readline):
        before = dict(rounds)
        # The first reply may be to a request that was sent before the line.
        while any(rounds[key] < before[key] + 2 for key in KEYS):
            await asyncio.sleep(0.05)
        print(json.dumps(sorted(troubles)), flush=True)
        troubles.clear()
    for task in tasks:
        task.cancel()


asyncio.run(main())

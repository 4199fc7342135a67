"""REST reads and writes: their rate, their cost, and how long they keep a Redis client waiting.

python bench/rest.py [respstore | pure | PATH]
"""

import asyncio
import json
import socket
import sys
import time
from base64 import b64encode
from random import Random

from bystander import Bystander
from servers import Server

SECONDS = 2
KEYS = 200_000
STORES = 2000
PARTITION = "/api/v1/stores/default/partitions/default"


def request(method, path, body=None):
    content = b"" if body is None else json.dumps(body).encode()
    head = f"{method} {path} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(content)}\r\n\r\n"
    return head.encode() + content


def cases():
    """Each is a name, a number of connections, and the request that they repeat."""
    small = f"{PARTITION}/keys/key:000000000001"
    yield "PUT", 50, request("PUT", small, {"stringValue": "x" * 100})
    yield "GET", 50, request("GET", small)
    yield "GET", 500, request("GET", small)
    yield "a page of items", 50, request("GET", f"{PARTITION}?inclusion=all")
    yield "a search that finds nothing", 4, request("GET", f"{PARTITION}/keys?beginsWith=none")
    yield f"a page of {STORES} partitions", 4, request("GET", "/api/v1/stores/default/partitions")
    yield f"metrics of {STORES} stores", 4, request("GET", "/metrics")
    for megabytes in (1, 7):
        value = {"binaryValue": b64encode(Random(1).randbytes(megabytes << 20)).decode()}
        yield f"PUT {megabytes} MB", 4, request("PUT", f"{PARTITION}/keys/large", value)
        yield f"GET {megabytes} MB", 4, request("GET", f"{PARTITION}/keys/large")


async def repeat(port, message, until):
    """A general client would cost more than the server does."""
    reader, writer = await asyncio.open_connection("127.0.0.1", port)
    count = 0
    while time.perf_counter() < until:
        writer.write(message)
        head = (await reader.readuntil(b"\r\n\r\n")).lower()
        assert head.startswith(b"http/1.1 20"), head
        await reader.readexactly(int(head.partition(b"content-length:")[2].split()[0]))
        count += 1
    writer.close()
    return count


async def load(port, connections, message):
    until = time.perf_counter() + SECONDS
    return sum(await asyncio.gather(*[repeat(port, message, until) for _ in range(connections)]))


def main(kind="respstore"):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with Server(kind, arguments=["--http-port", str(port)]) as server:
        server.fill("SET key:# value", KEYS)
        server.fill("OS.DEFINE store:#", STORES)
        for name, connections, message in cases():
            with Bystander(server.port, server.process.pid) as bystander:
                started, cpu_before = time.perf_counter(), server.cpu_seconds()
                count = asyncio.run(load(port, connections, message))
                rate = count / (time.perf_counter() - started)
                cpu_us = (server.cpu_seconds() - cpu_before) / count * 1e6
            title = f"{name}, {connections} clients"
            print(f"{title:42} {rate:7.0f}/s {cpu_us:8.0f} us of CPU   {bystander}", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])

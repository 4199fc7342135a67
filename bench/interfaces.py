"""Every feature through each interface, on small and large inputs, beside the fastest peer.

    python bench/interfaces.py [--module FILE.so ...] [--seconds 0.25] [FEATURE ...]

A cell has the CPU microseconds for one unit of work, which is mostly a write and a read, and how
many times faster that is than the fastest peer: Redis (R), Valkey (V) or fakeredis (F). The CPU is
the server's, and for "in process" and "client" the client's too. Redis has JSON, Bloom filters,
time series and search only if their modules are given. HTTP needs the `http` extra and has no peer.
"""

import argparse
import hashlib
import itertools
import socket
import time
from contextlib import ExitStack
from functools import partial
from importlib.util import find_spec

import fakeredis
import hiredis
import redis
from interface_cases import FEATURES, SIZES, STORE
from rest import request as http_request
from servers import Server

import respstore
from respstore.base.process import build
from respstore.client import ObjectStore

PIPELINE_UNITS = 16
ROUNDS = 3
# How servers say that they lack a command, or do not let scripts call it.
NOT_OFFERED = ("unknown command", "unknown redis command", "not allowed from script")


class Link:
    """Sends ready-made requests, so that the client takes as little of the machine as it can."""

    def __init__(self, port):
        self._socket = socket.create_connection(("127.0.0.1", port))
        self._reader = hiredis.Reader(notEnoughData=self)
        self._file = self._socket.makefile("rb")

    def step(self, commands, ending=""):
        data = b"".join(map(hiredis.pack_command, commands))
        exchange = partial(self._exchange, data, len(commands))
        if ending:
            return lambda: self.step([(ending, reply) for reply in exchange()])()
        return exchange

    def _exchange(self, data, count):
        self._socket.sendall(data)
        replies = []
        while len(replies) < count:
            while (reply := self._reader.gets()) is self:
                self._reader.feed(self._socket.recv(1 << 18))
            replies.append(reply)
        for reply in replies:
            if isinstance(reply, hiredis.ReplyError):
                raise redis.ResponseError(str(reply))
        return replies

    def fetch(self, message):
        self._socket.sendall(message)
        head = b"".join(iter(self._file.readline, b"\r\n")).lower()
        assert head.startswith(b"http/1.1 20"), head
        self._file.read(int(head.partition(b"content-length:")[2].split()[0]))


def commands_of(text, number=0):
    return [tuple(each.split()) for each in text.replace("#", str(number)).split(";") if each]


def units_of(work, is_ours):
    text = work.unit if is_ours else work.peer_unit or work.unit
    return [commands_of(text, number) for number in range(PIPELINE_UNITS)]


def is_offered(steps):
    try:
        for step in steps:
            step()
    except redis.ResponseError as error:
        if any(words in str(error).lower() for words in NOT_OFFERED):
            return False
        raise
    return True


def calls(client, commands, ending=""):
    steps = [partial(client.execute_command, *command) for command in commands]
    if ending:
        return [lambda step=step: client.execute_command(ending, step()) for step in steps]
    return steps


def prepare(client, work, is_ours):
    """Whether the server has the feature."""
    client.execute_command("TEST.RESET" if is_ours else "FLUSHALL")
    if is_ours:
        client.execute_command("OS.DEFINE", STORE, "persistent", "no")
    setup = work.setup if is_ours or work.peer_setup is None else work.peer_setup
    return is_offered(calls(client, commands_of(setup)))


def microseconds(steps, units, clocks, seconds):
    """For one of the `units` that the steps make up. None if they are not on offer."""
    if not is_offered(steps):
        return None
    figures = []
    for _ in range(ROUNDS):
        until = time.perf_counter() + seconds / ROUNDS
        before, count = sum(clock() for clock in clocks), 0
        while not count or time.perf_counter() < until:
            for step in steps:
                step()
            count += units
        figures.append((sum(clock() for clock in clocks) - before) / count * 1e6)
    return min(figures)


def as_script(link, units, ending):
    """One script makes all of a unit's calls, and returns the last one's reply."""
    ends = itertools.accumulate(map(len, units[0]), initial=0)
    lines = [f"redis.call(unpack(ARGV, {a + 1}, {b}))" for a, b in itertools.pairwise(ends)]
    last = f"redis.call('{ending}', {lines[-1]})" if ending else lines[-1]
    source = " ".join([*lines[:-1], "return", last])
    link.step([("SCRIPT", "LOAD", source)])()
    digest = hashlib.sha1(source.encode()).hexdigest()
    return [("EVALSHA", digest, 0, *itertools.chain(*unit)) for unit in units]


def over_sockets(server, work, seconds):
    is_ours = server.kind == "respstore"
    if not prepare(server.client, work, is_ours):
        return {}
    link, units = Link(server.port), units_of(work, is_ours)
    commands, ending = list(itertools.chain(*units)), work.ending * is_ours
    # The server's own CPU clock, since /proc counts only in hundredths of a second.
    clocks = [partial(time.clock_gettime, ~server.process.pid << 3 | 2)]
    measure = partial(microseconds, clocks=clocks, seconds=seconds)
    figures = {
        "TCP": measure([link.step([command], ending) for command in commands], len(units)),
        "pipelined": measure([link.step(commands, ending)], len(units)),
        "Lua": measure([link.step(as_script(link, units, ending))], len(units)),
    }
    if work.client:
        with ObjectStore(server.url, STORE) if is_ours else redis.from_url(server.url) as client:
            step = partial(work.client if is_ours else work.peer_client, client)
            figures["client"] = measure([step], 1, clocks=[*clocks, time.process_time])
    if is_ours and work.item and (port := int(server.client.config_get("http-port")["http-port"])):
        path, text = work.item
        messages = http_request("PUT", path, {"stringValue": text}), http_request("GET", path)
        figures["HTTP"] = measure([partial(Link(port).fetch, each) for each in messages], 1)
    return figures


def in_process(client, work, is_ours, seconds):
    if not prepare(client, work, is_ours):
        return {}
    steps = calls(client, itertools.chain(*units_of(work, is_ours)[:2]), work.ending * is_ours)
    return {"in process": microseconds(steps, 2, [time.process_time], seconds)}


def cell(ours, peers):
    if ours is None:
        return "-"
    offered = [(figure, letter) for letter, figure in peers.items() if figure]
    if not offered:
        return f"{ours:,.1f}" + " " * 9
    theirs, letter = min(offered)
    return f"{ours:,.1f} {theirs / ours:5.2f}x {letter}"


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("features", nargs="*", default=FEATURES, help=", ".join(FEATURES))
    parser.add_argument("--module", action="append", default=[], help="a file for Redis to load")
    parser.add_argument("--seconds", type=float, default=0.25, help="for each figure")
    options = parser.parse_args()
    arguments = ["--enable-test-commands", "yes"]
    if find_spec("aiohttp"):
        with socket.create_server(("127.0.0.1", 0)) as probe:
            arguments += ["--http-port", str(probe.getsockname()[1])]
    loading = [word for path in options.module for word in ("--loadmodule", path)]
    columns = ("TCP", "pipelined", "in process", "Lua", "client", "HTTP")
    print(f"{build() + ' build':<20}" + "".join(f"{name:>19}" for name in columns))
    with ExitStack() as stack:
        server = stack.enter_context(Server("respstore", arguments=arguments))
        redis_server = stack.enter_context(Server("redis", arguments=loading))
        valkey_server = stack.enter_context(Server("valkey"))
        embedded = stack.enter_context(respstore.Server())
        for name, size in itertools.product(options.features, SIZES):
            work, seconds = FEATURES[name](SIZES[size]), options.seconds
            ours = over_sockets(server, work, seconds)
            ours |= in_process(embedded.client(), work, True, seconds)
            peers = {
                "R": over_sockets(redis_server, work, seconds),
                "V": over_sockets(valkey_server, work, seconds),
                "F": in_process(fakeredis.FakeRedis(), work, False, seconds),
            }
            cells = [
                cell(ours.get(column), {peer: each.get(column) for peer, each in peers.items()})
                for column in columns
            ]
            print(f"{name + ', ' + size:<20}" + "".join(f"{c:>19}" for c in cells), flush=True)


if __name__ == "__main__":
    main()

"""Times every command against Redis, at a pipeline of 16. The requests are in every_command.txt.

Both servers get the same requests on the same data, in alternating rounds, and each keeps its best
round. A command's ratio is the lower of two: requests a second, and requests a second of server
CPU. The second keeps a slow load generator from flattering the slower server.
"""

import argparse
import fnmatch
import random
import re
import shlex
import socket
import statistics
import sys
import time
from contextlib import ExitStack
from dataclasses import dataclass, field
from itertools import groupby
from pathlib import Path

import hiredis
from servers import Server

from respstore.engine import TABLE
from respstore.resp.writer import encode_request

PIPELINE = 16
CLIENTS = 50
ROUNDS = 3
ROUND_SECONDS = 0.02
MOST_BATCHES = 400
FLOOR, GOAL = 0.3, 0.7
RETIMED_BELOW = 0.45
RANDOM_NUMBERS = range(1, 1001)
# Ends each batch, so that its replies need no parsing while the clock runs.
END_REQUEST, END_REPLY = encode_request([b"PING", b"~end~"]), b"~end~\r\n"


class BadSample(Exception):
    pass


@dataclass
class Sample:
    line: str
    server_arguments: list
    # Requests, each a list of words, under "timed" and under the name of each @clause.
    requests: dict

    def part(self, name):
        return self.requests.get(name, [])

    def names(self):
        return {command_name(words) for words in self.part("timed")}

    def label(self):
        return re.sub(r" @(once|each|after|uses) .*?(?= @|$)", "", self.line)


@dataclass
class Plan:
    samples: list = field(default_factory=list)
    # By the word that names the data: how many times to send which requests.
    data: dict = field(default_factory=dict)
    # By $name: the request whose reply it stands for.
    variables: dict = field(default_factory=dict)
    untimed: set = field(default_factory=set)


@dataclass
class Timing:
    per_second: float = 0
    cpu_us: float = float("inf")
    error: str = ""


@dataclass
class Row:
    sample: Sample
    ours: Timing = field(default_factory=Timing)
    theirs: Timing = field(default_factory=Timing)

    def ratio(self):
        by_clock = self.ours.per_second / self.theirs.per_second
        return min(by_clock, self.theirs.cpu_us / self.ours.cpu_us)

    def __str__(self):
        ours, theirs = self.ours, self.theirs
        return (
            f"{self.ratio():5.2f} {ours.per_second:10,.0f} {theirs.per_second:10,.0f} "
            f"{ours.cpu_us:8.2f} {theirs.cpu_us:8.2f}  {self.sample.label()[:90]}"
            f"{' (an error in both)' if ours.error else ''}"
        )


def command_name(words):
    command = TABLE[words[0].lower().encode()]
    if command.subcommands and words[1:]:
        command = command.subcommands[words[1].lower().encode()]
    return command.name


def parse_requests(text):
    def repeat(match):
        return " ".join(match[2].replace("&", str(n + 1)) for n in range(int(match[1])))

    text = re.sub(r"\{(\d+): ([^}]*)\}", repeat, text).replace("\\n", "\n")
    return [shlex.split(request) for request in text.split(" ; ")]


def read_plan():
    plan, server_arguments = Plan(), []
    for line in Path(__file__).with_suffix(".txt").read_text().splitlines():
        head, _, rest = line.partition(" ")
        if head == "server":
            server_arguments = shlex.split(rest)
        elif head == "data":
            name, count, text = rest.split(maxsplit=2)
            plan.data[name] = (int(count), parse_requests(text))
        elif head == "untimed":
            names, _reason = rest.split(": ", 1)
            plan.untimed.update(names.lower().split())
        elif head.startswith("$"):
            plan.variables[head] = parse_requests(rest)[0]
        elif head not in ("", "#"):
            clauses = [clause.split(" ", 1) for clause in f"timed {line}".split(" @")]
            requests = {name: parse_requests(text) for name, text in clauses}
            plan.samples.append(Sample(line, server_arguments, requests))
    return plan


def commands_left_out(plan):
    commands = [each for top in TABLE.commands() for each in [top, *top.subcommands.values()]]
    names = {each.name for each in commands if each.handler and not each.name.startswith("os.")}
    untimed = [fnmatch.filter(names, pattern) for pattern in plan.untimed]
    return sorted(names.difference(*untimed, *[sample.names() for sample in plan.samples]))


def receive(connection):
    chunks, tail = [], b""
    while tail != END_REPLY:
        chunk = connection.recv(1 << 16)
        if not chunk:
            raise BadSample("the server closed the connection")
        chunks.append(chunk)
        tail = (tail + chunk[-len(END_REPLY) :])[-len(END_REPLY) :]
    return b"".join(chunks)


def first_error(replies):
    reader = hiredis.Reader()
    reader.feed(replies)
    while reader.has_data():
        if isinstance(reply := reader.gets(), hiredis.ReplyError):
            return str(reply)
    return ""


def prepare(connection, requests):
    connection.sendall(requests + END_REQUEST)
    if error := first_error(receive(connection)):
        raise BadSample(f"while preparing: {error}")


def cpu_seconds(server):
    """Finer than `Server.cpu_seconds`, which counts in steps of 10 ms."""
    # The kernel brings a process's clock up to date when the process goes to sleep.
    time.sleep(0.0003)
    return time.clock_gettime(~server.process.pid << 3 | 2)


def time_batches(server, connections, batches, requests):
    """Each connection has one batch under way at a time."""
    width = min(len(connections), len(batches))
    cpu_before, started = cpu_seconds(server), time.perf_counter()
    for index in range(len(batches) + width):
        connection = connections[index % width]
        if index >= width:
            replies = receive(connection)
        if index < len(batches):
            connection.sendall(batches[index])
    per_second = requests / (time.perf_counter() - started)
    cpu_us = (cpu_seconds(server) - cpu_before) / requests * 1e6
    return Timing(per_second, cpu_us, first_error(replies))


class Bench:
    """The two servers, started with the same arguments."""

    def __init__(self, plan, servers):
        self.plan = plan
        self.servers = servers
        self.random = random.Random(0)
        self.values = {}
        self.data = {}
        for name, words in plan.variables.items():
            request = [self.spell(word, 0) for word in words]
            self.values[name] = servers[1].client.execute_command(*request)

    def spell(self, word, number):
        if word in self.values:
            return self.values[word]
        if "%" in word:
            word = word.replace("%", str(self.random.choice(RANDOM_NUMBERS)))
        return (word.replace("#", str(number)) if number else word).encode()

    def encode(self, requests, count=1, first=1):
        return b"".join(
            encode_request([self.spell(word, number) for word in words])
            for number in range(first, first + count)
            for words in requests
        )

    def data_for(self, sample):
        requests = encode_request([b"FLUSHALL"])
        for name in dict.fromkeys(re.findall(r"[\w-]+", sample.line)):
            if name in self.plan.data:
                if name not in self.data:
                    count, template = self.plan.data[name]
                    self.data[name] = self.encode(template, count)
                requests += self.data[name]
        return requests + self.encode(sample.part("once"))

    def connect(self, stack, server, greeting):
        connection = stack.enter_context(socket.create_connection(("127.0.0.1", server.port)))
        prepare(connection, self.encode(greeting))
        return connection

    def time_rounds(self, sample, connections, batch_count, timings, rounds):
        timed = sample.part("timed")
        repeats = PIPELINE // len(timed)
        count = batch_count * repeats
        batches = [
            self.encode(timed, repeats, n + 1) + END_REQUEST for n in range(0, count, repeats)
        ]
        data = self.data_for(sample) + self.encode(sample.part("each"), count)
        for _ in range(rounds):
            for server, (control, *clients), best in zip(
                self.servers, connections, timings, strict=True
            ):
                prepare(control, data)
                timing = time_batches(server, clients, batches, count * len(timed))
                prepare(control, self.encode(sample.part("after")))
                best.per_second = max(best.per_second, timing.per_second)
                best.cpu_us = min(best.cpu_us, timing.cpu_us)
                best.error = timing.error
        if bool(timings[0].error) != bool(timings[1].error):
            raise BadSample(f"respstore: {timings[0].error!r}, Redis: {timings[1].error!r}")

    def time(self, row):
        sample = row.sample
        with ExitStack() as stack:
            greetings = [[]] + [sample.part("client")] * CLIENTS
            connections = [[self.connect(stack, s, g) for g in greetings] for s in self.servers]
            for server in self.servers:
                self.connect(stack, server, sample.part("beside"))
            trial = Timing(), Timing()
            self.time_rounds(sample, connections, 1, trial, 2)
            affordable = min(each.per_second for each in trial) * ROUND_SECONDS / PIPELINE
            batch_count = max(1, min(round(affordable), MOST_BATCHES))
            self.time_rounds(sample, connections, batch_count, (row.ours, row.theirs), ROUNDS)


def start_redis(arguments):
    if "--cluster-enabled" not in arguments:
        return Server("redis", arguments=arguments)
    with socket.create_server(("127.0.0.1", 0)) as probe:
        bus_port = probe.getsockname()[1]
    server = Server("redis", arguments=[*arguments, "--cluster-port", str(bus_port)])
    server.client.cluster("ADDSLOTSRANGE", 0, 16383)
    while server.client.cluster("INFO")["cluster_state"] != "ok":
        time.sleep(0.1)
    return server


def time_samples(plan, samples, kind):
    """Returns the rows, and what went wrong with the samples that have none."""
    rows, faults = [], []
    for arguments, group in groupby(samples, lambda sample: sample.server_arguments):
        with Server(kind, arguments=arguments) as ours, start_redis(arguments) as peer:
            bench = Bench(plan, [ours, peer])
            for sample in group:
                print(f"\r{len(rows) + len(faults)}/{len(samples)}", end="", file=sys.stderr)
                row = Row(sample)
                try:
                    bench.time(row)
                    if row.ratio() < RETIMED_BELOW:
                        bench.time(row)
                    rows.append(row)
                except BadSample as fault:
                    faults.append(f"{sample.label()[:60]}: {fault}")
    print("\r", end="", file=sys.stderr)
    return rows, faults


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pattern", nargs="?", default="", help="as in 'z|client list|get$'")
    parser.add_argument("--below", type=float, default=float("inf"), help="list only lower ratios")
    parser.add_argument("--pure", action="store_true", help="time this checkout, uncompiled")
    options = parser.parse_args()
    plan = read_plan()
    if left_out := commands_left_out(plan):
        sys.exit(f"every_command.txt has no sample and no reason for: {' '.join(left_out)}")
    pattern = re.compile(options.pattern, re.IGNORECASE)
    samples = [
        s for s in plan.samples if any(pattern.match(n.replace("|", " ")) for n in s.names())
    ]
    if not samples:
        sys.exit("No command's name begins with that pattern")
    rows, faults = time_samples(plan, samples, "pure" if options.pure else "respstore")
    rows.sort(key=Row.ratio)
    print("ratio  requests/s      Redis   CPU µs    Redis")
    print(*[row for row in rows if row.ratio() < options.below], sep="\n")
    if ratios := [row.ratio() for row in rows]:
        commands = set().union(*[row.sample.names() for row in rows])
        print(
            f"{len(rows)} samples of {len(commands)} commands: "
            f"median {statistics.median(ratios):.2f}x, {sum(r < GOAL for r in ratios)} under "
            f"{GOAL}x, {sum(r < FLOOR for r in ratios)} under {FLOOR}x"
        )
    sys.exit("\n".join(faults) or None)


if __name__ == "__main__":
    main()

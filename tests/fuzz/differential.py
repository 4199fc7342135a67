"""Plays generated sequences to respstore and to Redis, and cuts a difference down to its cause."""

import contextlib
import itertools
from typing import NamedTuple

from respstore.resp.writer import encode_request
from tests.fuzz.agreement import items_of, replies_agree, values_agree
from tests.fuzz.generator import DATA_COMMANDS, Generator
from tests.support.processes import ServerProcess, release_process
from tests.support.state import state_of

SEQUENCE_LENGTH = 250


class Difference(NamedTuple):
    requests: list
    # The request whose replies differ, or a word on the final state.
    subject: str
    expected: object
    actual: object

    def __str__(self):
        lines = [*map(spell, self.requests), f"-> {self.subject}"]
        return "\n".join([*lines, f"   Redis: {self.expected!r}", f"   ours:  {self.actual!r}"])


def spell(request):
    """As redis-cli would take it."""
    texts = [repr(word)[2:-1] for word in request]
    return " ".join(text if text and not {" ", "\\"} & set(text) else f'"{text}"' for text in texts)


@contextlib.contextmanager
def both_servers(folder, release="8.0"):
    """A real server of this release, and respstore answering as it."""
    # Every event but `expired`, which comes when it will.
    events = ("--notify-keyspace-events", "Eg$lshztn")
    answer_as = ("--answer-as", f"{release}-core")
    # Redis notices a timeout only as often as it ticks.
    with (
        release_process(release, folder / "redis", *events, "--hz", 500) as redis,
        ServerProcess(folder / "ours", *events, "--save", "", *answer_as) as ours,
    ):
        yield redis, ours


def check_seed(servers, seed, commands=DATA_COMMANDS):
    """The smallest difference found in this seed's sequence, or None."""
    requests, protocol = Generator(seed, commands).sequence(SEQUENCE_LENGTH), 2 + seed % 2
    difference = _compare(servers, requests, protocol)
    return difference and _shrink(servers, difference, protocol)


def _compare(servers, requests, protocol):
    with contextlib.ExitStack() as stack:
        connections = [stack.enter_context(server.connect(protocol)) for server in servers]
        listeners = [stack.enter_context(server.connect()) for server in servers]
        for connection, listener in zip(connections, listeners, strict=True):
            connection("FLUSHALL")
            listener("PSUBSCRIBE *")
            connection.socket.sendall(b"".join(map(encode_request, requests)))
        replies = [[connection.read_raw() for _ in requests] for connection in connections]
        events = [_events_so_far(listener) for listener in listeners]
    return (
        _compare_replies(requests, replies)
        or _compare_states(servers, requests)
        or _compare_events(requests, events)
    )


def _events_so_far(listener):
    listener.send("PING")
    return [tuple(message[2:]) for message in iter(listener.read, [b"pong", b""])]


def _compare_events(requests, events):
    for expected, actual in itertools.zip_longest(*events):
        if expected != actual:
            return Difference(requests, "a notification", expected, actual)
    return None


def _compare_replies(requests, replies):
    queued = []
    for index, (request, expected, actual) in enumerate(zip(requests, *replies, strict=True)):
        cases = [(request, expected, actual)]
        if expected == b"+QUEUED\r\n":
            queued.append(request)
        elif request == [b"MULTI"] and expected == b"+OK\r\n":
            queued = []
        elif request == [b"EXEC"] and expected != actual and expected[:4] == actual[:4]:
            cases = zip(queued, items_of(expected), items_of(actual), strict=True)
        for case in cases:
            if not replies_agree(*case):
                return Difference(requests[: index + 1], spell(case[0]), *case[1:])
    return None


def _compare_states(servers, requests):
    with servers[0].connect(3) as redis, servers[1].connect(3) as ours:
        expected, actual = state_of(redis), state_of(ours)
    for place in sorted(expected.keys() | actual.keys()):
        if not values_agree(expected.get(place), actual.get(place)):
            return Difference(requests, f"state of {place}", expected.get(place), actual.get(place))
    return None


def _shrink(servers, difference, protocol):
    width = len(difference.requests)
    while width := width // 2:
        start = 0
        while start < len(difference.requests):
            fewer = difference.requests[:start] + difference.requests[start + width :]
            smaller = _compare(servers, fewer, protocol)
            # The replies themselves may hold a time, and then differ from one try to the next.
            if smaller and smaller.subject == difference.subject:
                difference = smaller
            else:
                start += width
    return difference

"""The engine, the wheel and the framer alone. Run with: pytest bench"""

import random

import pytest

from respstore.base.clock import Clock
from respstore.base.wheel import Wheel
from respstore.config.loader import load_mapping
from respstore.core.host import Host, Link
from respstore.engine import Engine
from respstore.resp.framer import Framer
from respstore.resp.writer import encode_request

REQUESTS = 1000


class LastReply(Link):
    def send(self, data):
        self.data = data


def pipeline(template):
    lines = [template.replace("#", str(number)) for number in range(REQUESTS)]
    return b"".join(encode_request(line.encode().split()) for line in lines)


@pytest.mark.parametrize(
    "template", ["GET k#", "SET k# v", "SET k# v EX 60", "INCR n#", "OS.STORE bounded k# v"]
)
def test_engine(benchmark, template):
    directives = {"appendonly": False, "store": ["bounded max-entries 100 entry-ttl 60"]}
    engine = Engine(load_mapping(directives), Clock(), Host())
    engine.start()
    link = LastReply()
    benchmark(engine.receive, engine.connect(link), pipeline(template))
    assert link.data.count(b"\r\n") == REQUESTS and not link.data.startswith(b"-")


@pytest.mark.parametrize("piece_bytes", [7, 65536])
def test_framer(benchmark, piece_bytes):
    data = pipeline("SET key:# value")
    pieces = [data[start : start + piece_bytes] for start in range(0, len(data), piece_bytes)]

    def frame():
        framer, requests = Framer(), []
        for piece in pieces:
            framer.feed(piece)
            requests += iter(framer.next_request, None)
        return requests

    assert len(benchmark(frame)) == REQUESTS


@pytest.mark.parametrize("span_ms", [1000, 10**11])
def test_wheel(benchmark, span_ms):
    deadlines = random.Random(0).choices(range(span_ms), k=REQUESTS)

    def add_and_fire():
        wheel = Wheel()
        for key, deadline in enumerate(deadlines):
            wheel.set(key, deadline, 0)
        return [key for step in range(1, 11) for key in wheel.pop_due(span_ms * step // 10, 10**6)]

    assert len(benchmark(add_and_fire)) == REQUESTS

"""The engine with no socket and a frozen clock, for tests that must control every step."""

import io

from respstore.base.clock import Clock
from respstore.config.loader import load_mapping
from respstore.core.host import Host, Link
from respstore.engine import Engine
from respstore.resp.writer import encode_request
from tests.support.wire import parse, read_reply, split_replies, words_of

# What a request gives when it has no reply yet.
WAITING = object()
NEWEST_REDIS = "8.10"


class RecordingHost(Host):
    def __init__(self):
        self.lines = []

    def log(self, level, message):
        self.lines.append(message)


class RigClient(Link):
    """Used as `wire.Connection` is."""

    def __init__(self, rig):
        self.rig = rig
        self.received = bytearray()
        self.closed = False
        self.session = rig.engine.connect(self)

    def send(self, data):
        self.received += data

    def abort(self):
        self.closed = True

    def close(self):
        self.closed = True

    def __call__(self, *request):
        self.write(encode_request(words_of(request[0] if len(request) == 1 else request)))
        return self.read()

    def write(self, data):
        self.rig.engine.receive(self.session, data)
        assert not self.rig.engine.instance.internal_errors, self.rig.host.lines

    def read(self):
        return parse(self.read_raw()) if self.received else WAITING

    def read_raw(self):
        raw = read_reply(io.BytesIO(self.received))
        del self.received[: len(raw)]
        return raw

    def disconnect(self):
        self.rig.engine.disconnect(self.session)


def effects_in(feed):
    """Take what a journal's feed holds."""
    return [parse(effect) for effect in split_replies(feed.take())]


class Rig:
    def __init__(self, **directives):
        self.clock = Clock()
        self.clock.freeze()
        self.host = RecordingHost()
        config = load_mapping({"appendonly": False, "answer_as": NEWEST_REDIS, **directives})
        self.engine = Engine(config, self.clock, self.host)
        self.engine.start()

    def connect(self):
        return RigClient(self)

    def advance(self, milliseconds):
        self.clock.advance(milliseconds)
        self.engine.catch_up()


def clients_of(rig, count, database=1):
    clients = [rig.connect() for _ in range(count)]
    for client in clients:
        client("SELECT", database)
    return clients


def restarted(log, stores):
    rig = Rig()
    config = load_mapping({"appendonly": False, "answer_as": NEWEST_REDIS, "store": stores})
    rig.engine = Engine(config, rig.clock, rig.host)
    replayer = rig.engine.replayer()
    for effect in effects_in(log):
        assert replayer.apply(effect) is None
    rig.engine.start()
    return rig

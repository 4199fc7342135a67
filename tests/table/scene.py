"""An engine with known data in it, and the generated requests that change that data."""

import functools
from typing import NamedTuple

import pytest

from respstore.engine import TABLE
from respstore.formats.rdb.dump import dump_value
from respstore.keyspace.journal import Feed
from respstore.modules.vector_set.value import VectorSetValue
from respstore.resp.replies import OK
from respstore.services.cluster.peers import Peers
from respstore.services.scripting.scripts import Scripting
from respstore.values.base import payload_bytes
from respstore.values.set import SetValue
from respstore.values.stream import StreamValue
from tests.fuzz.generator import COMMANDS, WRITES, Generator
from tests.fuzz.vocabulary import EVERY_TYPE_DATA, LIBRARY, SKETCHES
from tests.support.rig import WAITING, Rig
from tests.support.wire import Error

# They count as writes so that only a primary takes them.
ONLY_LOCK = ("os.lock", "os.lockstore", "os.cacheget")
# `make test` tries the first write of each group of commands, and `make test-slow` the others.
_FIRST_OF_GROUP = {each.group: each for each in reversed(WRITES) if each.name not in ONLY_LOCK}
EVERY_WRITE = [
    pytest.param(each.name, marks=() if each is _FIRST_OF_GROUP[each.group] else pytest.mark.slow)
    for each in WRITES
    if each.name not in ONLY_LOCK
]
# Database 1 is this store, so that MOVE and COPY reach it too.
STORE = b"kept"
STORE_TTL_MS = 3_600_000
# How the keys begin whose types the Redis that we compare with does not have.
_NOT_IN_REFERENCE = (
    b"array",
    b"json",
    b"series",
    b"suggestion",
    *[stem.encode() for stem in SKETCHES],
)
_DATA_AGE_MS = 10_000
_ATTEMPTS = 60
_MOST_ATTEMPTS = 2000
_BLANK_MARKS = str.maketrans("[]()|", "     ")


class Entry(NamedTuple):
    content: object
    size: int
    deadline_ms: int
    own_deadline_ms: int
    note: bytes | None


class Case(NamedTuple):
    database: int
    request: tuple


class WillingPeers(Peers):
    """Stands for MIGRATE's destination."""

    def exchange(self, address, login, requests, timeout_ms):
        return [OK] * len(requests)


class Scene:
    """Database 0 and the store hold the same data, written a little while ago."""

    def __init__(self, database=0, policy="", functions=False, every_type=True):
        self.rig = Rig()
        self.instance = self.rig.engine.instance
        self.instance.provide(Peers, WillingPeers(self.instance))
        self.log, self.replicas = Feed(False), Feed(True)
        self.instance.keyspace.journal.connect_disk(self.log)
        self.instance.keyspace.journal.connect_replicas(self.replicas)
        self.rig.clock.set(self.rig.clock.wall_us() // 1000 - _DATA_AGE_MS)
        self.client = self.rig.connect()
        self.client(f"OS.DEFINE kept db 1 entry-ttl {STORE_TTL_MS // 1000} {policy}")
        for number in (0, 1):
            self.client("SELECT", number)
            for request in EVERY_TYPE_DATA:
                if every_type or not request[1].startswith(_NOT_IN_REFERENCE):
                    self.client(*request)
        if functions:
            self.client("FUNCTION", "LOAD", LIBRARY)
        self.client("SELECT", database)
        self.rig.advance(_DATA_AGE_MS)

    @classmethod
    def of(cls, case, policy="", every_type=True):
        scene = cls(case.database, policy, case.request[0] == b"FUNCTION", every_type)
        if not scene.instance.release.has(TABLE[case.request[0].lower()].since):
            scene.client("CONFIG SET answer-as valkey-9.1")
        return scene

    def prepare(self, request):
        """The request, with a real token where it needs one."""
        if request[0] == b"OS.CACHEPUT" and len(request) > 3:
            answer = self.rig.connect()("OS.CACHEGET", *request[1:3], "WAIT", 0)
            if answer[0] == b"miss":
                return [*request[:3], answer[1], *request[4:]]
        return request

    def run(self, request):
        return self.client(self.prepare(request))

    def state(self):
        return state_in(self.instance)


def state_in(instance):
    """Everything that must last. An entry's place is (database or store, key)."""
    state = {"functions": sorted(instance.service(Scripting).libraries.sources())}
    for db in instance.keyspace.partitions():
        if db.store is not None:
            state[db.name] = (db.store.policy.words(), db.store.oldest_first())
        for key in db.data:
            value = db.data[key]
            deadlines = db.deadline_ms(key), db.own_deadline_ms(key)
            state[db.name or db.label, key] = Entry(
                content_of(value), payload_bytes(value), *deadlines, db.data.notes.get(key)
            )
    return state


def content_of(value):
    if isinstance(value, SetValue):
        return sorted(value.names())
    if isinstance(value, VectorSetValue):
        # Its payload holds a graph, which is slow to build.
        shape = value.dimensions, value.quantization, value.links, value.projection
        return shape, dict(value.entries.items()), dict(value.attributes.items())
    if isinstance(value, StreamValue):
        # When a consumer was last seen is not journalled, by Redis either.
        value = value.copy()
        for group in value.groups.values():
            for consumer in group.consumers.values():
                consumer.seen_ms = consumer.active_ms = 0
        # Nor is the moment when an expired idempotent id is dropped.
        for producer in list(value.idempotence.producers) if value.idempotence else []:
            value.idempotence.drop_expired(producer, value.last_id >> 64)
    return dump_value(value)


def changed_places(before, after):
    places = [place for place in before | after if isinstance(place, tuple)]
    return [place for place in places if before.get(place) != after.get(place)]


@functools.cache
def explore(name):
    """Cases that change data, chosen to cover the command's options; and cases that fail."""
    command = COMMANDS[name]
    generator = Generator(name, repeatable=False, oddness=0.15)
    tokens = {word.encode() for word in command.usage.translate(_BLANK_MARKS).split()}
    changing, failing, covered = [], [], set()
    scenes = {}
    for attempt in range(_MOST_ATTEMPTS):
        if attempt >= _ATTEMPTS and changing:
            break
        case = Case(attempt % 2, tuple(generator.request(command)))
        features = {(case.database, word) for word in case.request if word in tokens}
        if features <= covered and len(failing) > 8:
            continue
        if case.database not in scenes:
            scene = Scene.of(case)
            scenes[case.database] = scene, scene.state()
        scene, before = scenes[case.database]
        reply = scene.run(case.request)
        has_changed = scene.state() != before
        if isinstance(reply, Error):
            failing.append(case)
        elif has_changed and reply is not WAITING and not features <= covered:
            covered |= features
            changing.append(case)
        if has_changed or reply is WAITING or command.group == "objectstore":
            del scenes[case.database]
    return changing, failing

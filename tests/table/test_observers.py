"""An observer that believes only what it is told always knows the data, as an index must."""

import pytest

from respstore.keyspace.keyspace import Observer
from respstore.services.persistence.snapshots import restore_snapshot, take_snapshot
from tests.support.rig import Rig, effects_in
from tests.table.scene import EVERY_WRITE, STORE_TTL_MS, Scene, content_of, explore


class Mirror(Observer):
    """Reads a key only at the moment when it is told of that key."""

    def __init__(self, keyspace):
        self.keyspace = keyspace
        self.first = self.actual()
        self.known = {db: dict(entries) for db, entries in self.first.items()}
        keyspace.set_observer(self, True)

    def actual(self):
        filled = [db for db in self.keyspace.partitions() if db.data]
        return {db: {key: content_of(db.data[key]) for key in db.data} for db in filled}

    def is_right(self):
        return {db: entries for db, entries in self.known.items() if entries} == self.actual()

    def changed(self, db, key):
        entries = self.known.setdefault(db, {})
        if key in db.data:
            entries[key] = content_of(db.data[key])
        else:
            entries.pop(key, None)

    def emptied(self, db):
        self.known[db] = {}

    def swapped(self, db, other):
        self.known[db], self.known[other] = self.known.get(other, {}), self.known.get(db, {})


@pytest.mark.parametrize("name", EVERY_WRITE)
def test_it_hears_of_every_write(name):
    changing, _ = explore(name)
    for case in changing:
        scene = Scene.of(case)
        mirror = Mirror(scene.instance.keyspace)
        scene.run(case.request)
        assert mirror.is_right(), case


def expire_in_a_sweep(scene):
    scene.rig.advance(STORE_TTL_MS)


def expire_on_lookup(scene):
    scene.instance.keyspace.sweeps_expired = False
    scene.rig.advance(STORE_TTL_MS)
    scene.client("SELECT 1")
    scene.client("KEYS *")


def expire_fields(scene):
    for request in "HSET part a 1 b 2", "HSET whole a 1":
        scene.client(request)
        scene.client("HPEXPIRE", request.split()[1], 5, "FIELDS", 1, "a")
    scene.rig.advance(10)


def evict_for_memory(scene):
    scene.client("CONFIG SET maxmemory-policy allkeys-lru maxmemory 1")
    scene.client("PING")


def evict_for_a_bound(scene):
    scene.client("OS.ALTER kept max-entries 2")


def load_a_snapshot(scene):
    other = Scene()
    other.client("SET only-there v")
    restore_snapshot(scene.instance, take_snapshot(other.instance))


@pytest.mark.parametrize(
    "happen",
    [
        expire_in_a_sweep,
        expire_on_lookup,
        expire_fields,
        evict_for_memory,
        evict_for_a_bound,
        load_a_snapshot,
    ],
)
def test_it_hears_of_what_no_write_asked_for(happen):
    scene = Scene()
    mirror = Mirror(scene.instance.keyspace)
    happen(scene)
    assert mirror.is_right() and mirror.actual() != mirror.first


def test_it_hears_of_a_replay():
    scene, replica = Scene(), Rig()
    expire_fields(scene)
    mirror = Mirror(replica.engine.keyspace)
    replayer = replica.engine.replayer()
    for effect in effects_in(scene.log):
        assert replayer.apply(effect) is None
    assert mirror.is_right() and mirror.actual()

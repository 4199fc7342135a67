"""The rules that every write must keep, checked for each command in the table."""

import functools

import pytest

from respstore.services.memory.memory_limit import MemoryLimit
from respstore.services.persistence.snapshots import load_snapshot, start_snapshot
from respstore.values.codecs.encoding import Reader
from tests.fuzz.differential import spell
from tests.fuzz.generator import DATA_COMMANDS, WRITES, Generator, stores_distances
from tests.fuzz.vocabulary import SKETCHES
from tests.support.processes import needs_reference
from tests.support.recount import assert_sizes_hold, measured_afresh
from tests.support.rig import WAITING, Rig, effects_in
from tests.support.state import state_of
from tests.support.wire import Connection, Error
from tests.table.busy_scene import busy_scene
from tests.table.scene import (
    EVERY_WRITE,
    STORE,
    STORE_TTL_MS,
    Scene,
    changed_places,
    explore,
    state_in,
)

# Redis hides these from WATCH, and a store does not count them as writing an entry.
BOOKKEEPING = ("xgroup", "xreadgroup", "xack", "xclaim", "xautoclaim", "xsetid", "pfdebug")
BOOKKEEPING += ("xcfgset", "xidmprecord", "xnack")
# Nor does a store count these, which only change a field's TTL.
FIELD_TTLS = ("hexpire", "hpexpire", "hpersist", "hgetex")
# With these, OS.IMPORT gives an entry the deadline that it had where it came from.
KEEPS_DEADLINE = {b"STOREPXAT", b"NOTTL", b"WATERMARK"}
# The effects of requests with these words need a later Redis than the reference.
LATER_EFFECTS = {b"XCFGSET", b"XIDMPRECORD", b"XNACK", b"IDMP", b"IDMPAUTO", b"ACKED"}
LATER_EFFECTS |= {b"ARSET", b"ARMSET", b"ARINSERT", b"ARRING"}
DAY_MS = 86_400_000


@pytest.fixture(params=EVERY_WRITE, scope="module")
def name(request):
    return request.param


@pytest.fixture
def cases(name):
    changing, _ = explore(name)
    assert changing, "no generated request changed data: add to tests/fuzz/vocabulary.py"
    return changing


@functools.lru_cache(maxsize=64)
def outcome(case):
    """The state before and after."""
    scene = Scene.of(case)
    before = scene.state()
    scene.run(case.request)
    return before, scene.state()


def replayed(scene):
    """An engine that has read the scene's log a day later. Its random numbers are its own."""
    twin = Rig()
    twin.advance(DAY_MS)
    replayer = twin.engine.replayer()
    for effect in effects_in(scene.log):
        assert replayer.apply(effect) is None, effect
    return state_in(twin.engine.instance)


def test_the_log_replays_to_the_same_state(cases):
    for case in cases:
        scene = Scene.of(case)
        scene.run(case.request)
        assert replayed(scene) == scene.state(), case


@needs_reference
def test_redis_reaches_the_same_state_from_the_effects(name, cases, reference_port):
    for case in [] if name.partition(".")[0] in ("json", "ts", "ft", *SKETCHES) else cases:
        words = {word.upper() for word in case.request}
        is_later = words & LATER_EFFECTS
        if case.database == 0 and not stores_distances(case.request) and not is_later:
            scene = Scene.of(case, every_type=False)
            scene.run(case.request)
            assert_redis_follows(scene, reference_port)


def assert_redis_follows(scene, port):
    ours = scene.rig.connect()
    ours("HELLO 3")
    ours("CONFIG SET answer-as 8.10")
    expected = state_of(ours, [0, 2])
    with Connection(port, 3) as redis:
        redis("FLUSHALL")
        redis("FUNCTION FLUSH")
        effects = effects_in(scene.replicas)
        for effect in effects:
            redis.send(effect)
        for effect in effects:
            reply = redis.read()
            replies = reply if isinstance(reply, list) else [reply]
            assert not any(isinstance(each, Error) for each in replies), (effect, reply)
        assert state_of(redis, [0, 2]) == expected, spell(effects[-1])


def test_a_written_entry_gets_the_stores_ttl(name, cases):
    for case in cases:
        scene = Scene.of(case)
        before = scene.state()
        scene.run(case.request)
        after = scene.state()
        for place in changed_places(before, after):
            entry, old = after.get(place), before.get(place)
            if place[0] != STORE or entry is None or entry.own_deadline_ms > 0:
                continue
            expected_ms = scene.instance.keyspace.now_ms + STORE_TTL_MS
            if name == "os.import" and KEEPS_DEADLINE & {word.upper() for word in case.request}:
                assert entry.deadline_ms != expected_ms, case
            elif name == "os.advance":
                assert entry.deadline_ms == -1, case
            elif old and (b"KEEPTTL" in case.request or name.startswith(BOOKKEEPING + FIELD_TTLS)):
                assert entry.deadline_ms in (old.deadline_ms, expected_ms), case
            else:
                assert entry.deadline_ms == expected_ms, case


def test_a_full_store_drops_its_oldest_entry(name, cases):
    for case in cases if name not in ("os.alter", "os.advance") else []:
        before, after = outcome(case)
        if STORE in after and b"WATERMARK" not in map(bytes.upper, case.request):
            bound = len(before[STORE][1])
            scene = Scene.of(case, f"max-entries {bound}")
            scene.run(case.request)
            assert scene.state()[STORE][1] == after[STORE][1][-bound:], case


def test_running_sizes_agree_with_a_recount(cases):
    for case in cases:
        scene = Scene.of(case)
        scene.client("CONFIG SET maxmemory 1gb")
        scene.run(case.request)
        counted = scene.instance.service(MemoryLimit).dataset_bytes()
        assert counted == measured_afresh(scene.instance.keyspace), case
        assert_sizes_hold(scene.instance.keyspace)


def test_a_value_cannot_outgrow_the_stores_quota(cases):
    for case in cases:
        before, after = outcome(case)
        for place in changed_places(before, after):
            old_size = before[place].size if place in before else 0
            if place[0] == STORE and place in after and after[place].size > max(old_size, 1):
                scene = Scene.of(case)
                scene.client(f"OS.ALTER kept max-value-size {after[place].size - 1}")
                limited = scene.state()
                reply = scene.run(case.request)
                if scene.state() != limited:
                    # A rename moves a value that the store already holds.
                    assert after[place].content in [
                        before[each].content for each in before if each[0] == STORE
                    ], case
                else:
                    assert str(reply).startswith("OS:VALUE_TOO_LARGE"), case


def test_a_transient_entry_never_reaches_the_log(cases):
    for case in cases:
        scene = Scene.of(case, "persistent no")
        scene.run(case.request)
        lasting = {
            place: entry
            for place, entry in scene.state().items()
            if isinstance(place, tuple) and place[0] != STORE
        }
        found = {place: each for place, each in replayed(scene).items() if isinstance(place, tuple)}
        assert found == lasting, case


def test_it_waits_for_the_lock_on_each_key_that_it_changes(cases):
    for case in cases:
        # A database that only has a number cannot be locked.
        places = [place for place in changed_places(*outcome(case)) if not place[0].isdigit()]
        for place in places[:1] + places[1:][-1:]:
            scene = Scene.of(case)
            request, holder = scene.prepare(case.request), scene.rig.connect()
            token = holder("OS.LOCK", *place)
            before = scene.state()
            assert scene.client(request) is WAITING and scene.state() == before, case
            holder("OS.UNLOCK", token)
            assert scene.client.read() is not WAITING and scene.state() != before, case


def test_it_breaks_a_watch_on_each_key_that_it_changes(name, cases):
    for case in cases:
        scene = Scene.of(case)
        before, watchers = scene.state(), {}
        for home, key in changed_places(*outcome(case))[:4]:
            watcher = watchers[home, key] = scene.rig.connect()
            watcher("SELECT" if home.isdigit() else "OS.USE", home)
            watcher("WATCH", key)
        scene.run(case.request)
        for place in watchers.keys() & set(changed_places(before, scene.state())):
            watchers[place]("MULTI")
            if not name.startswith(BOOKKEEPING):
                assert watchers[place]("EXEC") is None, case


def test_its_reply_waits_for_the_disk(cases):
    for case in cases:
        scene = Scene.of(case)
        request, durability = scene.prepare(case.request), scene.instance.keyspace.durability
        durability.strict = True
        assert scene.client(request) is WAITING, case
        scene.rig.engine.confirm_durable(durability.seal())
        assert scene.client.read() is not WAITING, case


def test_a_snapshot_under_way_does_not_see_it(cases):
    for case in cases:
        scene = Scene.of(case)
        before = scene.state()
        writer, data = start_snapshot(scene.instance, True), b""
        scene.run(case.request)
        while not writer.finished:
            data += writer.next_slice()
        copy = Rig().engine.instance
        list(load_snapshot(copy, Reader(data)))
        assert state_in(copy) == before, case


def test_a_failure_changes_nothing(name):
    _, failing = explore(name)
    for database in (0, 1):
        scene = Scene(database, functions=name.startswith("function"))
        before = scene.state()
        for case in failing:
            if case.database == database:
                request = scene.prepare(case.request)
                scene.log.take()
                assert isinstance(scene.client(request), Error), case
                assert not scene.log.take() and scene.state() == before, case


def test_no_other_command_changes_data():
    scene = Scene()
    generator, before = Generator(0), scene.state()
    # PFCOUNT keeps its answer in the value, as in Redis.
    for command in [
        each for each in DATA_COMMANDS if each not in WRITES and each.name != "pfcount"
    ]:
        for _ in range(20):
            if scene.client(generator.request(command)) is WAITING:
                scene.rig.advance(1)
                scene.client.received.clear()
        assert scene.state() == before, command.name


@pytest.mark.parametrize("seed", range(8))
def test_the_log_of_a_long_run_replays_to_the_same_state(seed):
    twin = Rig()
    replayer = twin.engine.replayer()
    for scene in busy_scene(seed):
        for effect in effects_in(scene.log):
            assert replayer.apply(effect) is None, effect
        assert state_in(twin.engine.instance) == scene.state()

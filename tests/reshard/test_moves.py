"""What a move carries, what clients meet meanwhile, and what is left if it is interrupted."""

from itertools import count
from random import Random

import pytest

from respstore.keyspace.journal import Feed
from respstore.keyspace.slot_ledger import SLOTS
from respstore.reshard.errands import ReshardError
from tests.fuzz.vocabulary import EVERY_TYPE_DATA
from tests.reshard.support import Shards, contents_of, run_until, slot_of
from tests.support.rig import WAITING, Rig, effects_in
from tests.support.wire import Error

EVERY_SLOT = frozenset(range(SLOTS))
# Both lie in slots of the shard `a`.
KEY, STORE = "b", "{b}orders"


@pytest.fixture
def shards():
    return Shards()


def move_everything(shards, target, **manner):
    mover = shards.mover(**{"batch_slots": SLOTS, **manner})
    return mover.steps(mover.resharder.move(EVERY_SLOT, target))


def test_every_type_moves_with_its_deadline():
    shards = Shards("ab", first="a")
    mover = shards.mover()
    mover.run(mover.resharder.add_shard("b", fills=False))
    for request in EVERY_TYPE_DATA:
        shards(*request)
    shards("HPEXPIRE hash1 9000 FIELDS 1 a")
    shards("SET large " + "x" * 1_500_000)
    before = contents_of(shards.keyspace("a"))
    assert len(before[b"default"]) > 15
    list(move_everything(shards, "b", page_keys=3))
    assert contents_of(shards.keyspace("b")) == before
    assert contents_of(shards.keyspace("a")) == {}


def random_request(random):
    store, key = f"s{random.randrange(3)}", f"k{random.randrange(25)}"
    if random.random() < 0.04:
        return random.choice(
            [
                f"OS.CLEAR {store}",
                f"OS.DROP {store}",
                f"OS.ALTER {store} max-entries {random.randint(5, 20)}",
                f"OS.ALTER {store} persistent {random.choice(['yes', 'no'])}",
            ]
        )
    return random.choice(
        [
            f"OS.DEFINE {store} max-entries 12 entry-ttl 900 rolling-window 900 KEEP",
            *[f"OS.STORE {store} {key} {random.random()}"] * 3,
            f"OS.STORE {store} {key} v PX {random.randint(1, 9) * 10**6}",
            f"OS.STORE {store} {key} v FAILIFPRESENT ID r{random.randrange(9)}",
            f"OS.STORE {store} {key} v LABEL text",
            f"OS.MSTORE {store} 3 {key} k1 k2 a b c",
            f"OS.RETRIEVE {store} {key}",
            f"OS.TOUCH {store} {key}",
            f"OS.TOUCH {store} {key} PX 7000000",
            f"OS.REMOVE {store} {key}",
            f"OS.ADVANCE {store} mark {random.randrange(1000)}",
            f"INCR {key}",
            f"DEL {key}",
            f"EXPIRE {key} 1000",
            f"PERSIST {key}",
            f"RPUSH list{key} x",
        ]
    )


@pytest.mark.parametrize("seed", range(25))
def test_writes_during_the_copy_leave_the_data_as_on_one_server(seed):
    random = Random(seed)
    shards, single = Shards("ab", first="ab"), Rig()
    single.clock.set(shards.keyspace("a").now_ms)
    plain = single.connect()
    feed = Feed(True)
    shards.keyspace("b").journal.connect_replicas(feed)

    def play(requests):
        for _ in range(requests):
            request = random_request(random)
            assert shards(request) == plain(request), request
        shards.advance(7)
        single.advance(7)

    play(150)
    is_held = False
    for step in move_everything(shards, "b", page_keys=random.choice([2, 10])):
        if not is_held:
            play(random.randrange(4))
        is_held = step == "HOLD" or (is_held and step != "FORWARD")
    expected = contents_of(single.engine.keyspace)
    assert contents_of(shards.keyspace("b")) == expected
    replica = Rig()
    replayer = replica.engine.replayer()
    for effect in effects_in(feed):
        assert replayer.apply(effect) is None
    assert contents_of(replica.engine.keyspace) == expected


def test_a_rule_between_time_series_survives_writes_during_the_copy(shards):
    shards("TS.CREATE {b}raw LABELS kind raw")
    shards("TS.CREATE {b}sums")
    shards("TS.CREATERULE {b}raw {b}sums AGGREGATION sum 10")
    steps = shards.mover(page_keys=1).moving([KEY], "b")
    times = count()
    for step in steps:
        shards("TS.ADD", "{b}raw", next(times), 1)
        if step == "HOLD":
            break
    list(steps)
    for time in range(next(times), 101):
        shards("TS.ADD", "{b}raw", time, 1)
    assert shards("TS.RANGE {b}sums - +") == [[time, "10"] for time in range(0, 100, 10)]


def test_a_target_that_has_lost_its_copy_gets_it_again(shards):
    shards("SET", KEY, 1)
    mover = shards.mover()
    steps = mover.moving([KEY], "b")
    run_until(steps, "OPEN")
    move_id = shards.keyspace("b").ledger.move.split()[0]
    assert shards.clients["b"]("OS.MOVE", "ABANDON", move_id) == "OK"
    assert shards.clients["a"]("OS.MOVE", "ABANDON", move_id).startswith("TRYAGAIN")
    while not shards.clients["b"]("OS.MOVE", "SWEEP", move_id, 100):
        pass
    assert "READ" in list(steps)
    assert (shards.owner(KEY), shards("GET", KEY)) == ("b", b"1")


def test_clients_wait_during_the_handover_and_are_then_sent_on(shards):
    shards("SET", KEY, 1)
    steps = shards.mover().moving([KEY], "b")
    run_until(steps, "RELEASE")
    waiting, blocked = shards.rigs["a"].connect(), shards.rigs["a"].connect()
    assert waiting("INCR", KEY) is WAITING
    assert blocked("BLPOP {b}list 0") is WAITING
    assert shards.clients["a"]("SET", "{f}elsewhere", 1) == "OK"
    shards.clients["b"]("ASKING")
    assert shards.clients["b"]("GET", KEY) == f"MOVED {slot_of(KEY)} 127.0.0.1:7000"
    run_until(steps, "OWN")
    assert waiting.read() == blocked.read() == f"ASK {slot_of(KEY)} 127.0.0.1:7001"
    assert shards("INCR", KEY) == 2
    list(steps)
    assert waiting("GET", KEY) == f"MOVED {slot_of(KEY)} 127.0.0.1:7001"
    assert shards.clients["c"]("GET", KEY) == f"MOVED {slot_of(KEY)} 127.0.0.1:7001"
    assert shards.clients["b"]("GET", KEY) == b"2"


@pytest.mark.parametrize("fate", ["dies", "falls silent"])
def test_held_clients_are_served_if_the_mover_goes(shards, fate):
    mover = shards.mover()
    steps = mover.moving([KEY], "b")
    run_until(steps, "RELEASE")
    assert shards.clients["a"]("INCR", KEY) is WAITING
    mover.hang_up() if fate == "dies" else shards.advance(6000)
    assert shards.clients["a"].read() == 1
    list(steps)
    assert (shards.owner(KEY), shards("GET", KEY)) == ("b", b"1")


@pytest.mark.parametrize("next_target", ["a", "b", "c"])
def test_a_mover_killed_at_any_step_is_followed_by_another(next_target):
    for last_step in range(1, 100):
        shards = Shards()
        shards("MSET {b}kept 1 {b}gone 1")
        shards("OS.DEFINE", STORE)
        shards("OS.STORE", STORE, "gone", 1)
        killed = shards.mover()
        names = [name for _, name in zip(range(last_step), killed.moving([KEY], "b"), strict=False)]
        killed.hang_up()
        is_served = "RELEASE" not in names[:-1] or "FORWARD" in names[:-1]
        if is_served:
            assert shards("DEL {b}gone") == 1
            assert shards("OS.REMOVE", STORE, "gone") == "OK"
        list(shards.mover().moving([KEY], next_target))
        assert shards.owner(KEY) == next_target
        assert shards("GET {b}kept") == b"1"
        assert shards("EXISTS {b}gone") == shards("OS.CONTAINS", STORE, "gone") == (not is_served)
        for name in shards.rigs:
            assert not shards.keyspace(name).ledger.move
            assert name == next_target or not contents_of(shards.keyspace(name))
        if len(names) < last_step:
            return
    raise AssertionError("the move never ended")


def test_locks_move_and_tokens_rise(shards):
    tokens = shards.keyspace("a").locks.tokens
    tokens.load(b"%d" % (tokens.high_water() + 10**13))
    shards("OS.DEFINE", STORE, "max-entries", 1)
    shards("OS.STORE", STORE, "pinned", "v")
    held = shards("OS.LOCK", STORE, "pinned", "LEASE", 9000, "ID", "first")
    bound = shards("OS.LOCK", STORE, "bound", "BOUND", "LEASE", 9000)
    on_key = shards("OS.LOCK", "default", KEY)
    stale = shards("OS.LOCK", STORE, "stale", "LEASE", 1000)
    shards("OS.STORE", STORE, "newer", "v")
    shards.advance(2000)
    list(shards.mover().moving([STORE], "b"))
    assert shards("OS.LOCK", STORE, "bound", "WAIT", 0).startswith("OS:LOCKED")
    assert shards("OS.RETRIEVE", STORE, "pinned", "TOKEN", held) == b"v"
    assert shards("OS.STORE", STORE, "stale", "v", "TOKEN", stale).startswith("OS:LOCK_LOST")
    assert int(shards("OS.LOCK", STORE, "stale")) > int(stale)
    assert shards("OS.UNLOCK", on_key, KEY) == "OK"
    assert shards("OS.LOCK", STORE, "pinned", "ID", "first") == held
    shards.advance(6999)
    assert shards("OS.EXTEND", bound, 1, STORE) == "OK"
    shards.advance(1)
    assert shards("OS.UNLOCK", bound, STORE).startswith("OS:LOCK_LOST")


def test_a_lease_cannot_be_extended_behind_the_copy(shards):
    shards("OS.DEFINE", STORE)
    token = shards("OS.LOCKSTORE", STORE)
    steps = shards.mover().moving([STORE], "b")
    run_until(steps, "RELEASE")
    named, nameless = shards.rigs["a"].connect(), shards.rigs["a"].connect()
    nameless("MULTI")
    nameless("OS.EXTEND", token, 90_000)
    assert named("OS.EXTEND", token, 90_000, STORE) is nameless("EXEC") is WAITING
    list(steps)
    assert named.read().startswith("ASK")
    assert nameless.read().startswith("OS:LOCK_LOST")


@pytest.mark.parametrize(("flushed", "expected"), [("a", None), ("b", b"1")])
def test_a_flush_during_the_copy_counts_for_the_shard_that_got_it(shards, flushed, expected):
    shards("SET", KEY, 1)
    steps = shards.mover().moving([KEY], "b")
    run_until(steps, "HOLD")
    shards.clients[flushed]("FLUSHALL")
    list(steps)
    assert (shards.owner(KEY), shards("GET", KEY)) == ("b", expected)


def test_a_copy_that_is_not_served_is_not_listed(shards):
    shards("SET", KEY, 1)
    shards("OS.DEFINE", STORE)
    steps = shards.mover().moving([KEY], "b")
    for step, hidden, shown in [("RELEASE", "b", "a"), ("SWEEP", "a", "b")]:
        run_until(steps, step)
        assert shards.clients[shown]("KEYS *") == [b"b"]
        assert STORE in str(shards.clients[shown]("OS.LIST"))
        assert shards.clients[hidden]("KEYS *") == shards.clients[hidden]("SCAN 0")[1] == []
        assert STORE not in str(shards.clients[hidden]("OS.LIST"))


def test_a_target_that_is_full_keeps_nothing(shards):
    for number in range(40):
        shards("SET", f"{{b}}{number}", "x" * 100_000)
    assert shards.clients["b"]("CONFIG SET maxmemory 2mb") == "OK"
    with pytest.raises(ReshardError, match="OOM"):
        list(shards.mover().moving([KEY], "b"))
    assert (shards.owner(KEY), shards.keyspace("a").key_count()) == ("a", 40)
    assert shards.keyspace("b").key_count() == 0


def test_a_move_sends_no_notifications():
    shards = Shards(notify_keyspace_events="KEA")
    shards("SET", KEY, 1)
    listeners = [rig.connect() for rig in shards.rigs.values()]
    for listener in listeners:
        listener("PSUBSCRIBE *")
    list(shards.mover().moving([KEY], "b"))
    assert all(listener.read() is WAITING for listener in listeners)


def test_adding_and_draining_a_shard():
    shards = Shards("abcd")
    for number in range(300):
        shards("SET", number, number)
    library = "#!lua name=l\nredis.register_function('f', function() return 7 end)"
    for name in "abc":
        shards.clients[name]("FUNCTION", "LOAD", library)
    mover = shards.mover()
    steps = mover.run(mover.resharder.add_shard("d"))
    assert [len(slots) for slots in mover.resharder.owners.values()] == [SLOTS // 4] * 4
    assert len(steps) < 300
    assert shards.clients["d"]("FCALL f 0") == 7
    for _ in range(2):
        mover.run(mover.resharder.drain("b"))
    assert sorted(map(len, mover.resharder.owners.values())) == [5461, 5461, 5462]
    assert shards.keyspace("c").ledger.members() == ["a", "c", "d"]
    assert shards.keyspace("b").key_count() == 0
    assert all(shards("GET", number) == b"%d" % number for number in range(300))


def test_shards_that_do_not_exist_are_refused(shards):
    mover = shards.mover()
    for errands in (
        mover.resharder.move(frozenset([1]), "typo"),
        mover.resharder.drain("typo"),
        mover.resharder.add_shard("typo"),
    ):
        with pytest.raises(ReshardError, match="typo"):
            mover.run(errands)
    assert shards.keyspace("a").ledger.members() == ["a", "b", "c"]


def test_a_damaged_page_is_refused_and_touches_no_other_slot():
    shards, random = Shards(), Random(1)
    shards("SET {b}k v")
    shards("OS.DEFINE", STORE, "max-entries", 5)
    shards("OS.STORE", STORE, "k", "v", "PX", 9000)
    shards("OS.LOCK", STORE, "k")
    shards("SET c untouched")
    source, target = shards.clients["a"], shards.clients["b"]
    line = f"id copying a b 2 {slot_of(KEY)}"
    source("OS.MOVE", "DEPART", line)
    source("OS.MOVE HOLD id")
    page, is_whole = b"", False
    while not is_whole:
        more, is_whole, _ = source("OS.MOVE READ id 100")
        page += more
    refusals = 0
    for _ in range(400):
        damaged = bytearray(page)
        for _ in range(random.randint(1, 3)):
            damaged[random.randrange(len(page))] = random.choice(b"019-$*cb\r\xff")
        assert target("OS.MOVE", "ARRIVE", line) == "OK"
        while not target("OS.MOVE SWEEP id 100"):
            pass
        assert contents_of(shards.keyspace("b")).keys() == {b"default"}
        refusals += isinstance(target("OS.MOVE", "WRITE", "id", bytes(damaged)), Error)
        assert target("GET c") == b"untouched"
    assert refusals > 200

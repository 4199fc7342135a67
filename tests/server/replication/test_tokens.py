"""Lock tokens across failovers, splits, restarts and restores."""

import shutil
from random import Random

import pytest

from respstore.keyspace.durability import Durability
from respstore.keyspace.execution import Execution
from respstore.keyspace.journal import Journal
from respstore.keyspace.tokens import Tokens
from tests.support.processes import wait_until
from tests.support.rig import Rig

DAY = 86400


def token_of(member):
    token = member("OS.LOCK default k")
    assert member("OS.UNLOCK", token) == "OK"
    return int(token)


def restart(fleet, member, meanwhile=lambda: None):
    member.server.stop()
    meanwhile()
    member.server.start()
    member.port = member.server.port
    member.connection = fleet.connect(member)


@pytest.mark.parametrize("has_granted", [True, False])
@pytest.mark.parametrize("arguments", [[], ["--appendonly", "no", "--save", ""]])
def test_a_crashed_primary_that_returns_stays_below_its_successor(fleet, arguments, has_granted):
    old = fleet.process(*arguments)
    new = fleet.embedded().follow(old)
    before = token_of(old) if has_granted else 0
    new.catch_up(old)
    new("REPLICAOF NO ONE")
    fleet.restart(old)
    real, stale = new("OS.LOCK default k"), old("OS.LOCK default k")
    assert before < int(stale) < int(real) < 2**53
    assert new("OS.STORE", "default", "k", "v", "TOKEN", stale).startswith("OS:LOCK_LOST")


def test_a_split_primary_stays_below_its_successor_whatever_its_clock_says(pair):
    old, new = pair
    new("REPLICAOF NO ONE")
    first = token_of(new)
    old.server.clock.advance(3650 * DAY)
    assert token_of(old) < first


def test_of_two_replicas_promoted_at_once_the_one_that_stays_ends_up_higher(fleet, pair):
    old, one = pair
    other = fleet.embedded().follow(old)
    issued = {}
    for member in (one, other):
        member("REPLICAOF NO ONE")
        issued[member] = {token_of(member) for _ in range(200)}
    assert not issued[one] & issued[other]
    lower, higher = sorted(issued, key=lambda member: max(issued[member]))
    higher.follow(lower)
    assert token_of(lower) > max(issued[higher])


def test_a_replica_that_is_promoted_by_a_restart_takes_the_lead_too(fleet, tmp_path):
    old = fleet.embedded()
    new = fleet.embedded(dir=tmp_path).follow(old)
    restart(fleet, new)
    assert new("ROLE")[0] == b"master"
    assert token_of(new) > token_of(old) + 10**11


def test_a_promoted_primary_that_restarts_empty_learns_from_its_replica(fleet, pair):
    old, new = pair
    new("REPLICAOF NO ONE")
    before = token_of(new)
    old.follow(new)
    empty = fleet.embedded()
    old.follow(empty)
    assert token_of(empty) > before


@pytest.mark.parametrize("what", ["dump.rdb", "respstore-data"])
def test_restoring_a_lone_server_does_not_lower_its_tokens(fleet, tmp_path, what):
    live, backup = tmp_path / "live", tmp_path / "backup"
    server = fleet.embedded(dir=live)
    token_of(server)
    server("SAVE")
    restart(fleet, server, lambda: shutil.copytree(live, backup))

    def restore():
        shutil.rmtree(live)
        shutil.copytree(backup, live)
        if what == "dump.rdb":
            shutil.rmtree(live / "respstore-data")

    for _ in range(2):
        restart(fleet, server)
        before = max(token_of(server) for _ in range(300))
        restart(fleet, server, restore)
        assert token_of(server) > before


@pytest.mark.parametrize("appendonly", ["yes", "no"])
def test_a_backup_from_before_failovers_does_not_lower_tokens(fleet, tmp_path, appendonly):
    one = fleet.embedded(dir=tmp_path / "one")
    other = fleet.embedded().follow(one)
    one("SAVE")
    for _ in range(4):
        other("REPLICAOF NO ONE")
        one, other = other, one.follow(other)
    before = token_of(one)
    (tmp_path / "new").mkdir()
    shutil.copy(tmp_path / "one" / "dump.rdb", tmp_path / "new")
    assert token_of(fleet.embedded(dir=tmp_path / "new", appendonly=appendonly)) > before


def test_a_promoted_server_with_no_log_saves_its_lead(fleet, tmp_path):
    promoted = fleet.embedded(dir=tmp_path / "one", appendonly="no", save="3600 1")
    promoted.follow(fleet.embedded())("REPLICAOF NO ONE")
    before = token_of(promoted)
    dump = tmp_path / "one" / "dump.rdb"
    wait_until(lambda: dump.exists() and b" primary " in dump.read_bytes())
    (tmp_path / "crashed").mkdir()
    shutil.copy(dump, tmp_path / "crashed")
    after = token_of(fleet.embedded(dir=tmp_path / "crashed", appendonly="no"))
    assert before < after < before + 10**7


def test_servers_whose_clocks_are_frozen_alike_issue_different_tokens():
    rigs = [Rig(), Rig()]
    for rig in rigs:
        rig.clock.set(1_000_000)
    first, second = (rig.connect()("OS.LOCK default k") for rig in rigs)
    assert first != second


def test_a_ceiling_that_no_server_could_have_is_refused(fleet):
    server = fleet.embedded()
    for ceiling in ("-1", "x", 2**63 - 1):
        assert server("REPLCONF", "token-ceiling", ceiling).startswith("ERR")


class World:
    """Token counters alone, under a system clock that the test moves."""

    def __init__(self):
        self.now = 1_800_000_000.0

    def start(self, stored=None):
        tokens = Tokens(Journal(), Durability(Execution(Journal())), lambda: self.now)
        if stored is not None:
            tokens.load(stored)
        return tokens

    def promote_replica_of(self, primary):
        replica = self.start()
        replica.set_following(True)
        primary.share(replica.ceiling)
        replica.load(primary.encode())
        replica.set_following(False)
        return replica


def test_tokens_outrank_a_ceiling_stored_as_a_bare_number_ahead_of_the_clock():
    assert World().start(b"1900000000000000").issue() > 1_900_000_000_000_000


@pytest.mark.parametrize("seed", range(20))
def test_each_primary_outranks_all_before_it_through_restarts_and_steps_of_the_clock(seed):
    random, world = Random(seed), World()
    primaries, issued = [world.start()], [[]]
    for _ in range(300):
        world.now += random.choice([0, 0.001, 5, DAY, -DAY])
        which = random.randrange(len(primaries))
        action = random.random()
        if action < 0.05:
            primaries.append(world.promote_replica_of(primaries[-1]))
            issued.append([primaries[-1].issue()])
        elif action < 0.4:
            primaries[which] = world.start(primaries[which].encode())
        else:
            issued[which] += [primaries[which].issue() for _ in range(random.choice([1, 150]))]
    in_order = [token for tokens in issued for token in tokens]
    assert in_order == sorted(set(in_order))


def test_a_primary_that_was_down_for_a_year_stays_below_its_successor():
    world = World()
    old = world.start()
    first = world.promote_replica_of(old).issue()
    world.now += 366 * DAY
    assert world.start(old.encode()).issue() < first


def test_tokens_stay_exact_as_doubles_through_ten_thousand_failovers():
    world = World()
    primary = world.start()
    for _ in range(10_000):
        world.now += DAY
        primary = world.promote_replica_of(primary)
    assert primary.issue() < 2**53

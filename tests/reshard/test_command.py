"""`respstore cluster move` and its relatives, over sockets."""

from itertools import pairwise
from random import Random

import pytest

import respstore
from respstore.cli import main
from respstore.keyspace.slot_ledger import SLOTS, Claim, SlotMap
from respstore.reshard.plans import plan_balance, plan_drain
from respstore.services.cluster.move_record import format_slots, parse_slots


@pytest.fixture
def cluster():
    with respstore.Cluster(shards=3, replicas=1, requirepass="p@ss", masterauth="p@ss") as cluster:
        yield cluster


def test_moving_rebalancing_and_draining(cluster, capsys):
    with cluster.client() as client:
        client.mset_nonatomic({str(number): number for number in range(200)})
    assert main(["cluster", "move", cluster.url, "--slots", "0-999, 6000", "--to", "shard-2"]) == 0
    out, err = capsys.readouterr()
    assert "Moved 1,001 slots" in err
    assert "shard-2: 6,462 slots" in out
    assert main(["cluster", "rebalance", cluster.url]) == 0
    assert capsys.readouterr().out.count("5,46") == 3
    assert main(["cluster", "drain", cluster.url, "shard-1"]) == 0
    assert capsys.readouterr().out == "shard-0: 8,192 slots\nshard-2: 8,192 slots\n"
    with cluster.client() as client:
        assert all(int(client.get(str(number))) == number for number in range(200))


def test_a_replica_that_is_down_stops_a_move_unless_it_is_excused(cluster, capsys):
    replica = cluster.shards[1].replicas[0]
    replica.stop()
    move = [
        "cluster",
        "move",
        cluster.url,
        "--slot-of",
        "bar",
        "--to",
        "shard-1",
        "--patience",
        "0",
    ]
    assert main(move) == 1
    assert f"no confirmation from 127.0.0.1:{replica.port}" in capsys.readouterr().err
    assert cluster.shard_of("bar").name == "shard-0"
    assert main([*move, "--without-absent-replicas"]) == 0
    assert cluster.shard_of("bar").name == "shard-1"


def test_the_rights_that_the_manual_names_are_enough(cluster):
    for node in cluster.nodes:
        with node.client() as client:
            client.execute_command("ACL SETUSER mover on >secret +os.move +function store:*")
    url = f"redis://mover:secret@127.0.0.1:{cluster.nodes[0].port}"
    assert main(["cluster", "drain", url, "shard-2"]) == 0
    assert main(["cluster", "add-shard", url, "shard-2"]) == 0


def test_what_is_no_cluster_is_refused_at_once(cluster, capsys):
    with respstore.Server() as single:
        for url, complaint in [
            (single.url, "not in a shard"),
            (cluster.url.replace("p%40ss", "wrong"), "WRONGPASS"),
            ("redis://{}:{}".format(*cluster.sentinels[0]), "Is it a Sentinel?"),
            ("http://localhost", "the URL must be"),
        ]:
            assert main(["cluster", "resume", url]) == 1
            assert complaint in capsys.readouterr().err


@pytest.mark.parametrize("slots", ["", "5-4", "16384", "-1", "1,,2", "a", "1-2-3"])
def test_bad_slots_are_named(slots, capsys):
    with pytest.raises(SystemExit):
        main(["cluster", "move", "redis://localhost", f"--slots={slots}", "--to", "a"])
    assert "not a slot or a range" in capsys.readouterr().err


@pytest.mark.parametrize("seed", range(10))
def test_plans_and_ranges_on_scattered_slots(seed):
    random, ledger = Random(seed), SlotMap()
    ledger.assign(0, SLOTS - 1, Claim("a", 1))
    for _ in range(60):
        first = random.randrange(SLOTS)
        last = min(first + random.choice([0, 1, 3000]), SLOTS - 1)
        ledger.assign(first, last, Claim(random.choice("abcde"), 1))
    runs = ledger.runs()
    assert [claim.owner for a, b, claim in runs for _ in range(a, b + 1)] == [
        claim.owner for claim in ledger.claims
    ]
    assert all(one[2].owner != other[2].owner for one, other in pairwise(runs))
    owners = {name: [n for n in range(SLOTS) if ledger.claims[n].owner == name] for name in "abcde"}
    assert all(parse_slots(format_slots(own)) == set(own) for own in owners.values() if own)

    def after(legs):
        slots = {name: set(own) for name, own in owners.items()}
        for leg in legs:
            assert slots[leg.source] >= set(leg.slots)
            slots[leg.source] -= set(leg.slots)
            slots[leg.target] |= set(leg.slots)
        return {name: sorted(own) for name, own in slots.items()}

    balanced = after(plan_balance(owners))
    assert {len(own) for own in balanced.values()} == {3276, 3277}
    assert plan_balance(balanced) == []
    assert after(plan_drain(owners, "a"))["a"] == []
    assert {leg.source for leg in plan_drain(owners, "a")} <= {"a"}

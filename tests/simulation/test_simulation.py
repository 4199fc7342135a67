import re

import pytest

from respstore.base.process import build
from tests.simulation.sabotage import SABOTAGES
from tests.simulation.world import run


@pytest.mark.parametrize("seed", range(24))
def test_the_promises_hold(seed):
    run(seed)


@pytest.mark.slow
def test_the_promises_hold_over_many_runs_that_meet_every_kind_of_trouble():
    counts = run(24)
    for seed in range(25, 400):
        counts += run(seed)
    kinds = ["failovers", "failovers given up", "partitions", "kills", "power cuts", "ASK"]
    kinds += ["replaced disks", "killed movers", "slots moved", "fenced writes after a move"]
    assert all(counts[kind] >= 5 for kind in kinds), counts


def test_a_seed_decides_the_whole_run():
    def events():
        lines = []
        run(4, lines.append)
        # The names of moves are random, and decide nothing.
        return [line.partition(" [")[0] for line in lines]

    assert events() == events()


@pytest.mark.slow
@pytest.mark.skipif(build() == "compiled", reason="compiled code cannot be patched")
@pytest.mark.parametrize("sabotage", SABOTAGES, ids=lambda each: each.__name__.strip("_"))
def test_a_fault_in_the_code_is_found(sabotage, monkeypatch):
    sabotage(monkeypatch)
    for seed in range(500):
        try:
            run(seed)
        except AssertionError as failure:
            if re.search(SABOTAGES[sabotage], str(failure)):
                return
    pytest.fail("no run noticed it")

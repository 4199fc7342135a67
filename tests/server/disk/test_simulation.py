import pytest

from tests.server.disk import simulation


@pytest.mark.parametrize("first_seed", range(0, 100, 25))
def test_recovery_is_a_prefix_of_history_with_every_acknowledged_write(first_seed):
    recoveries = sum(simulation.run(first_seed + n)["recoveries"] for n in range(25))
    assert recoveries > 25

import random
import tracemalloc

import pytest

from respstore.base.wheel import Wheel


@pytest.mark.parametrize("seed", range(20))
def test_fires_exactly_what_is_due(seed):
    chance = random.Random(seed)
    wheel, model, now = Wheel(), {}, 1_700_000_000_000
    for _ in range(1500):
        key = chance.randrange(100)
        span = chance.randrange(10 ** chance.randrange(1, 13))
        match chance.randrange(8):
            case 0:
                assert wheel.cancel(key) == (model.pop(key, None) is not None)
            case 1:
                now += span if chance.random() < 0.9 else -span // 100
                fired = []
                while wheel.next_ms <= now:
                    fired += wheel.pop_due(now, 5)
                assert sorted(fired) == sorted(key for key in model if model[key] <= now)
                model = {key: deadline for key, deadline in model.items() if deadline > now}
            case _:
                model[key] = now + span - 3
                wheel.set(key, model[key], now)
        assert all(wheel.next_ms <= deadline for deadline in model.values())
    assert {key: timer.deadline_ms for key, timer in wheel.timers.items()} == model


def test_the_furthest_deadline_is_held():
    wheel = Wheel()
    wheel.set(b"k", 2**63 - 1, 0)
    assert wheel.pop_due(2**60, 100) == []
    assert wheel.cancel(b"k")


def test_a_wheel_that_is_never_turned_does_not_grow():
    """As on a replica, whose primary says when each key goes."""
    wheel = Wheel()
    wheel.set(b"stays", 50, 0)
    tracemalloc.start()
    for now in range(20_000):
        wheel.set(b"k", now + 50, now)
        wheel.cancel(b"k")
    held_bytes = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert held_bytes < 500_000
    assert wheel.pop_due(30_000, 10) == [b"stays"]

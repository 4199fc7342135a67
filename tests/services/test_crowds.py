"""Work on great numbers of locks and tracked keys is bounded in each step."""

from respstore.base.limits import TIMERS_PER_TICK
from respstore.base.sharded_dict import MOST_UNSHARDED_KEYS
from respstore.services.clients.tracking import Tracking
from tests.support.rig import Rig


def test_a_departed_clients_bound_locks_are_void_at_once_and_released_in_slices():
    rig = Rig()
    holder, other = rig.connect(), rig.connect()
    count = 3 * TIMERS_PER_TICK
    tokens = [holder(f"OS.LOCK default k{number} BOUND") for number in range(count)]
    locks = rig.engine.keyspace.locks
    rig.engine.disconnect(holder.session)
    assert locks.held == 2 * TIMERS_PER_TICK
    assert all(other("OS.UNLOCK", token).startswith("OS:LOCK_LOST") for token in tokens)
    assert rig.engine.tick() == 0 and locks.held == TIMERS_PER_TICK
    assert rig.engine.tick() > 0 and not locks.by_token and not locks.by_client


def test_a_tracking_table_of_many_parts_keeps_to_its_limit():
    limit = MOST_UNSHARDED_KEYS + 1000
    rig = Rig(tracking_table_max_keys=limit)
    client = rig.connect()
    client("CLIENT TRACKING on")
    for start in range(0, 3 * limit, 9000):
        client("EXISTS", *range(start, start + 9000))
    figures = rig.engine.instance.service(Tracking).info("stats")
    assert figures["tracking_total_keys"] == figures["tracking_total_items"] == limit
    client("CLIENT TRACKING off")
    assert not rig.engine.keyspace.garbage.is_empty()

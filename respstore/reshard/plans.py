"""Which slots go where. A plan follows from who owns what now, so a rerun carries on with it."""

from typing import NamedTuple

from respstore.keyspace.slot_ledger import SLOTS
from respstore.reshard.errands import ReshardError

Owners = dict[str, list[int]]


class Leg(NamedTuple):
    source: str
    target: str
    slots: list[int]


def check_shard(owners: Owners, shard: str) -> None:
    if shard not in owners:
        raise ReshardError(f"there is no shard {shard!r}. The shards are {', '.join(owners)}")


def plan_move(owners: Owners, slots: frozenset[int], target: str) -> list[Leg]:
    check_shard(owners, target)
    legs = [Leg(shard, target, sorted(slots.intersection(own))) for shard, own in owners.items()]
    return [leg for leg in legs if leg.slots and leg.source != target]


def plan_balance(owners: Owners) -> list[Leg]:
    """Give each shard the same number of slots, give or take one, by moving the fewest."""
    share, spare = divmod(SLOTS, len(owners))
    richest_first = sorted(owners, key=lambda shard: -len(owners[shard]))
    return _legs(owners, {shard: share + (n < spare) for n, shard in enumerate(richest_first)})


def plan_drain(owners: Owners, source: str) -> list[Leg]:
    """Hand a shard's slots to those that have the fewest."""
    quotas = {shard: len(slots) for shard, slots in owners.items() if shard != source}
    if not quotas:
        raise ReshardError(f"shard {source} is the only one, so it cannot be drained")
    for _ in owners.get(source, []):
        quotas[min(quotas, key=quotas.__getitem__)] += 1
    return _legs(owners, quotas)


def _legs(owners: Owners, quotas: dict[str, int]) -> list[Leg]:
    wants = {shard: quota - len(owners[shard]) for shard, quota in quotas.items()}
    legs: list[Leg] = []
    for source, slots in owners.items():
        # From the top, so that what a shard keeps stays in few ranges.
        spare = slots[quotas.get(source, 0) :]
        for target, wanted in wants.items():
            if spare and wanted > 0:
                legs.append(Leg(source, target, spare[-wanted:]))
                wants[target] -= len(legs[-1].slots)
                spare = spare[:-wanted]
    return legs

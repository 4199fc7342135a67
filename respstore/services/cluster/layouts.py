"""Making, comparing and merging maps of slots."""

from respstore.keyspace.slot_ledger import SLOTS, Claim, SlotMap

_FIRST_VERSION = 1


def first_layout(shards: list[str]) -> SlotMap:
    """Equal ranges in the order given, rounded as `redis-cli --cluster create` rounds them."""
    layout = SlotMap()
    first = 0
    for number, shard in enumerate(shards, 1):
        end = (2 * number * SLOTS + len(shards)) // (2 * len(shards))
        layout.set_member(shard, True)
        layout.assign(first, end - 1, Claim(shard, _FIRST_VERSION))
        first = end
    return layout


def merge(ours: SlotMap, theirs: SlotMap, never_for: str | None = None) -> None:
    """Take each entry with a higher version, unless it gives a slot to the shard `never_for`."""
    if ours.digest() == theirs.digest():
        return
    for shard, version in theirs.memberships.items():
        if version > ours.memberships.get(shard, 0):
            ours.set_membership(shard, version)
    for first, last, our_claim, claim in overlaps(ours, theirs):
        if claim.version > our_claim.version and claim.owner != never_for:
            ours.assign(first, last, Claim(claim.owner, claim.version))


def disputed_slot(one: SlotMap, other: SlotMap) -> int | None:
    """A slot that has two owners at one version, which only differing settings can cause."""
    if one.digest() == other.digest():
        return None
    for first, _, claim, other_claim in overlaps(one, other):
        if claim.version == other_claim.version and claim.owner != other_claim.owner:
            return first
    return None


def overlaps(one: SlotMap, other: SlotMap) -> list[tuple[int, int, Claim, Claim]]:
    """The ranges over which neither map changes, each with both claims. Neither may be blank."""
    ends = sorted({last for _, last, _ in one.runs() + other.runs()})
    ranges: list[tuple[int, int, Claim, Claim]] = []
    first = 0
    for last in ends:
        ranges.append((first, last, one.claims[first], other.claims[first]))
        first = last + 1
    return ranges

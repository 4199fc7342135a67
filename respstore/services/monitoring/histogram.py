"""Reads a command's record of how long its calls took, which is kept in powers of two."""

from respstore.core.stats import CommandStats


def cumulative_calls(stats: CommandStats) -> dict[int, int]:
    """For each bound in microseconds that some call falls just under, the calls under it."""
    counts = [int(count) for count in stats.slower_calls]
    counts[1] = stats.calls - sum(counts)
    total = 0
    calls = {}
    for bits, count in enumerate(counts):
        if count:
            total += count
            calls[1 << bits] = total
    return calls


def percentiles_us(stats: CommandStats, percents: list[float]) -> list[int]:
    """For each share of the calls, a time that they stayed under. There must have been a call."""
    calls = cumulative_calls(stats)
    return [
        next(bound for bound, count in calls.items() if count * 100 >= percent * stats.calls)
        for percent in percents
    ]

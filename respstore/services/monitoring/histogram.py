"""Reads a command's record of how long its calls took, which is kept in powers of two."""

from respstore.core.stats import CommandStats


def cumulative_calls(stats: CommandStats) -> dict[int, int]:
    """For each bound in microseconds that some call falls just under, the calls under it."""
    fastest = stats.calls - sum(stats.slower_calls.values())
    total = 0
    calls = {}
    for bits, count in [(1, fastest), *sorted(stats.slower_calls.items())]:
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

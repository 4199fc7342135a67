"""Real servers on a simulated network, clock and disk, all decided by one seed.

    python -m tests.simulation RUNS [FIRST_SEED]
    python -m tests.simulation --trace SEED

docs/resharding.md says what a run does and what it checks.
"""

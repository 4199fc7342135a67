"""A script is tuned once it has been run often enough."""

from respstore.lua.cache import RUNS_BEFORE_TUNING


def tune(client, script, *words):
    """Runs it until its next run is a tuned one."""
    for _ in range(RUNS_BEFORE_TUNING):
        client("EVAL", script, *words)

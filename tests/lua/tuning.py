"""A script is tuned once it has been run often enough."""

from hashlib import sha1

from respstore.lua.cache import RUNS_BEFORE_TUNING
from respstore.services.scripting.scripts import Scripting


def tune(client, script, *words):
    """Runs it once, and counts that as enough for its next run to be a tuned one."""
    client("EVAL", script, *words)
    cache = client.rig.engine.instance.service(Scripting).scripts
    if cached := cache.by_sha.get(sha1(script.encode()).hexdigest().encode()):
        cached.runs = RUNS_BEFORE_TUNING

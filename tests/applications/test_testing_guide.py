"""Runs the Django and Node examples of docs/testing.md, as they stand on the page."""

import os
import subprocess
import sysconfig

from tests.docs.pages import blocks
from tests.support.processes import CHILD_ENVIRONMENT, RESPSTORE

USE_OF_THE_CACHE = """
from django.conf import settings
from django.core.cache import cache

settings.configure(CACHES=CACHES)
cache.set("session", "alice", timeout=3600)
assert cache.get("session") == "alice"
REDIS.clock.advance(3601)
assert cache.get("session") is None
"""


def test_the_django_settings_give_a_cache_with_our_clock(installed):
    [settings] = [text for _, text in blocks("testing.md", "python") if "CACHES" in text]
    # Django is in the applications' environment, and respstore's dependencies are in this one.
    path = os.pathsep.join([CHILD_ENVIRONMENT["PYTHONPATH"], sysconfig.get_path("platlib")])
    subprocess.run(
        [installed / "python/bin/python", "-c", settings + USE_OF_THE_CACHE],
        env=CHILD_ENVIRONMENT | {"PYTHONPATH": path},
        check=True,
    )


def test_the_node_test_passes(installed, tmp_path):
    [(_, source)] = blocks("testing.md", "js")
    (tmp_path / "session.test.js").write_text(source)
    output = subprocess.check_output(
        [*RESPSTORE, "run", "--", "node", "--test", "session.test.js"],
        cwd=tmp_path,
        env=CHILD_ENVIRONMENT | {"NODE_PATH": str(installed / "node_modules")},
        text=True,
    )
    assert "a session expires" in output

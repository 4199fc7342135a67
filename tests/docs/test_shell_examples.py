"""Runs the tutorials, and the shell commands of the guides."""

import contextlib
import os
import shutil

import pytest

import respstore
from tests.docs.pages import blocks
from tests.docs.terminal import Terminal
from tests.support.processes import needs_reference

pytestmark = pytest.mark.skipif(os.name != "posix" or not shutil.which("bash"), reason="needs Unix")
needs_curl = pytest.mark.skipif(not shutil.which("curl"), reason="needs curl")


@pytest.fixture
def terminal(tmp_path):
    with contextlib.closing(Terminal(tmp_path)) as terminal:
        yield terminal


@pytest.mark.parametrize("page", ["tutorial-tests.md", "tutorial-state.md"])
def test_tutorials(terminal, page):
    terminal.follow(page)


@needs_reference
@pytest.mark.parametrize(
    "page", ["replication.md", "versions.md", pytest.param("http.md", marks=needs_curl)]
)
def test_guides_that_use_redis_cli(terminal, page):
    terminal.follow(page)


@needs_reference
def test_a_backup_is_made_and_checked(terminal, tmp_path):
    (_, backup), (_, check) = blocks("operations.md", "sh")
    terminal.run("mkdir backup")
    terminal.run("respstore &")
    terminal.run("redis-cli SET colour red")
    terminal.run(backup.replace("/backup/", "backup/").replace("sleep 1", "sleep 0.1"))
    terminal.run("kill $!")
    for line in check.splitlines():
        terminal.run(line.replace("/var/lib/respstore", "."))
    with respstore.Server(dir=tmp_path / "backup") as restored:
        assert restored.client().get("colour") == b"red"


def test_a_store_is_exported_and_imported(terminal):
    [(_, commands)] = blocks("export.md", "sh")
    with respstore.Server(store=["Tokens_Store"]) as old, respstore.Server() as new:
        old.client().execute_command("OS.STORE Tokens_Store crm abc")
        terminal.run(
            commands.replace("redis://old-host", old.url).replace("redis://new-host", new.url)
        )
        assert new.client().execute_command("OS.RETRIEVE Tokens_Store crm") == b"abc"


def test_a_cluster_is_used_and_resharded(terminal):
    [(_, code)] = blocks("cluster.md", "python")
    [(_, commands)] = blocks("resharding.md", "sh")
    with respstore.Cluster(shards=3, replicas=0) as cluster:
        names = {}
        exec(code.replace("redis://127.0.0.1:7003", cluster.url), names)
        with names["client"] as client, names["orders"] as orders:
            for line in commands.splitlines():
                terminal.run(line.replace("redis://10.0.0.1:7003", cluster.url))
            assert cluster.shard_of(2000).name == "shard-2"
            assert cluster.shard_of("Orders").name == "shard-1"
            assert client.get("greeting") == b"hello" and orders.retrieve("order-7") == "paid"

"""twemproxy, with the shipped config, in front of three servers."""

import contextlib
import os
import shutil
import subprocess

import pytest

from tests.support.paths import ROOT
from tests.support.processes import free_port, wait_until
from tests.support.wire import Connection

CONFIG = ROOT / "conf/nutcracker.yml"
NUTCRACKER = shutil.which("nutcracker", path=os.environ["PATH"] + ":/usr/sbin")

pytestmark = pytest.mark.skipif(NUTCRACKER is None, reason="needs nutcracker")


def connect(port):
    with contextlib.suppress(ConnectionRefusedError):
        return Connection(port)


@pytest.fixture
def sharded(fleet, tmp_path):
    shards, port = [fleet.embedded() for _ in range(3)], free_port()
    config = CONFIG.read_text().replace(":22121", f":{port}")
    for number, shard in enumerate(shards):
        config = config.replace(f":{6379 + number}:", f":{shard.port}:")
    (tmp_path / "nutcracker.yml").write_text(config)
    options = ["-c", tmp_path / "nutcracker.yml", "-a", "127.0.0.1", "-s", str(free_port())]
    with subprocess.Popen([NUTCRACKER, *options]) as process:
        try:
            with wait_until(lambda: connect(port)) as proxy:
                yield proxy, shards
        finally:
            process.kill()


def test_keys_are_spread_and_found_again(sharded):
    proxy, shards = sharded
    keys = [f"{number}:user" for number in range(300)]
    assert proxy("MSET", *[word for key in keys for word in (key, key)]) == "OK"
    assert proxy("MGET", *keys) == [key.encode() for key in keys]
    sizes = [shard("DBSIZE") for shard in shards]
    assert sum(sizes) == 300 and min(sizes) > 50
    assert proxy("DEL", *keys) == 300


def test_keys_with_one_tag_work_together(sharded):
    proxy, _ = sharded
    proxy("SADD {cart}:a x y")
    proxy("SADD {cart}:b y z")
    assert proxy("SINTER {cart}:a {cart}:b") == [b"y"]
    assert proxy("EVAL", "return redis.call('SCARD', KEYS[1])", 1, "{cart}:a") == 2


def test_a_script_carries_a_store_command_to_the_store_s_server(sharded):
    proxy, shards = sharded
    for shard in shards:
        shard("OS.DEFINE tokens")
    call = "return redis.call(ARGV[1], KEYS[1], unpack(ARGV, 2))"
    for key in "abcdef":
        assert proxy("EVAL", call, 1, "tokens", "OS.STORE", key, "v") == "OK"
    assert sorted(len(shard("OS.RETRIEVEALLKEYS tokens")) for shard in shards) == [0, 0, 6]

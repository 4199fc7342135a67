"""What `respstore cluster start` refuses before it writes or starts anything."""

import socket
import sys

import pytest

from respstore.server.cluster import local


@pytest.fixture
def cluster(tmp_path):
    yield local.LocalCluster(tmp_path, sys.executable)
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("password", ["two words", 'a"b', "it's"])
def test_a_password_that_sentinel_could_not_read_back(cluster, password):
    with pytest.raises(local.LocalClusterError, match="no space or quotation mark"):
        cluster.create(local.Plan(options=["--requirepass", password]))


def test_consoles_on_the_ports_of_the_nodes(cluster):
    with pytest.raises(local.LocalClusterError, match="overlap"):
        cluster.create(local.Plan(port=7000, http_port=7005))


def test_a_console_on_a_port_that_is_taken(cluster):
    with socket.create_server(("127.0.0.1", 0)) as holder:
        taken = holder.getsockname()[1]
        with pytest.raises(local.LocalClusterError, match="is not free"):
            cluster.create(local.Plan(shards=1, replicas=0, port=taken - 4, http_port=taken))

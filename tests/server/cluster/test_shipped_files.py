import sys

from respstore.config.loader import load_config
from respstore.server.cluster import local
from tests.support.paths import ROOT


def test_the_files_in_conf_describe_the_cluster_that_the_command_starts(tmp_path, monkeypatch):
    monkeypatch.setattr(local, "_check_free", len)
    cluster = local.LocalCluster(tmp_path, sys.executable)
    cluster.create(local.Plan())
    shipped, written = (
        {name: getattr(load_config([str(path)]), name) for name in vars(load_config([]))}
        for path in (ROOT / "conf/cluster/node.conf", cluster.nodes[0].config)
    )
    assert shipped | {"file": None} == written | {"file": None}
    lines = (ROOT / "conf/cluster/sentinel.conf").read_text().splitlines()
    settings = {line for line in lines if line and not line.startswith("#")}
    assert settings <= set(cluster.sentinels[0].config.read_text().splitlines())

"""A cluster of real processes, watched by the reference Redis's Sentinel."""

import contextlib
import itertools

from respstore.server.cluster.local import LocalCluster, LocalClusterError, Plan
from tests.support.processes import free_port, reference_tool, wait_until
from tests.support.wire import Connection


class RealCluster(LocalCluster):
    def __init__(self, folder):
        super().__init__(folder, reference_tool("redis-sentinel"))

    @property
    def url(self):
        return f"redis://127.0.0.1:{next(each.port for each in self.nodes if each.is_running())}"

    def primary(self, shard):
        port = int(ask(self.sentinels[-1], f"SENTINEL GET-MASTER-ADDR-BY-NAME {shard}")[1])
        return next(node for node in self.nodes if node.port == port)

    def wait_until_whole(self):
        """Until every node runs in its role, and a failover could follow at once."""

        def is_whole():
            masters = [
                fields(each) for one in self.sentinels for each in ask(one, "SENTINEL MASTERS")
            ]
            replicas = [
                fields(replica)
                for one in self.sentinels
                for name in {master[b"name"] for master in masters}
                for replica in ask(one, "SENTINEL", "REPLICAS", name)
            ]
            return (
                all(master[b"flags"] == b"master" for master in masters)
                and all(each[b"flags"] == b"slave" for each in replicas)
                and all(each[b"master-link-status"] == b"ok" for each in replicas)
                and all(map(self._is_ready, self.nodes))
            )

        wait_until(is_whole, 90)


def fields(words):
    return dict(zip(words[::2], words[1::2], strict=True))


def ask(process, *request):
    """The reply, or "" if the process cannot be reached."""
    with contextlib.suppress(OSError), Connection(process.port) as connection:
        return connection(*request)
    return ""


def kill(process):
    process.popen.kill()
    process.popen.wait()


@contextlib.contextmanager
def real_cluster(folder, **plan):
    cluster = RealCluster(folder)
    for attempt in itertools.count():
        ports = [free_port() for _ in range(20)]
        try:
            cluster.create(Plan(port=ports[0], **{"down_after_ms": 3000, **plan}))
            break
        except LocalClusterError:
            assert attempt < 20, "there is no run of free ports"
    try:
        cluster.start()
        yield cluster
    finally:
        cluster.stop()
    for node in cluster.nodes:
        assert "Internal error" not in node.log.read_text(), node.log.read_text()
        assert "Traceback" not in node.log.read_text(), node.log.read_text()

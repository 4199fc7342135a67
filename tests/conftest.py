import pytest

from tests.support.differential import Differential, ReleaseDifferential
from tests.support.processes import HAS_REFERENCE, ServerProcess, redis_process
from tests.support.rig import Rig


@pytest.fixture(scope="session")
def reference_port(tmp_path_factory):
    """The port of a running Redis 8.0.2, or None where it is not unpacked."""
    if not HAS_REFERENCE:
        yield None
        return
    with redis_process(tmp_path_factory.mktemp("redis")) as redis:
        yield redis.port


@pytest.fixture(scope="module")
def _module_server(tmp_path_factory):
    with ServerProcess(tmp_path_factory.mktemp("ours"), "--save", "") as server:
        yield server


@pytest.fixture
def same_as_redis(request, _module_server, reference_port):
    """Call it with a script: see tests/support/differential.py."""
    return Differential(request.node, _module_server.port, reference_port)


@pytest.fixture
def same_as(request, _module_server, tmp_path):
    """As `same_as_redis`, for other releases: `same_as("8.6 valkey-9.1", script)`."""
    return ReleaseDifferential(request.node, _module_server.port, tmp_path)


@pytest.fixture
def rig():
    return Rig()

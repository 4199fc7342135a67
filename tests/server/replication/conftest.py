import contextlib
import itertools

import pytest

import respstore
from tests.server.replication.support import Cable, Member
from tests.support.processes import ServerProcess, redis_process, reference_tool, release_process
from tests.support.wire import Connection


class Fleet:
    """Starts servers that last until the end of the test."""

    def __init__(self, folder, stack):
        self._folders = (folder / f"node{number}" for number in itertools.count())
        self._stack = stack

    def embedded(self, **directives):
        directives = {"enable_debug_command": "yes", "repl_backlog_size": "8mb"} | directives
        return self._member(respstore.Server(**directives))

    def process(self, *arguments, config=None, **options):
        folder = next(self._folders)
        if config is not None:
            folder.mkdir()
            (folder / "server.conf").write_text(config)
            arguments = (folder / "server.conf", *arguments)
        return self._member(ServerProcess(folder, *arguments, **options))

    def redis(self, *arguments):
        return self._member(
            redis_process(next(self._folders), "--repl-diskless-sync-delay", 0, *arguments)
        )

    def release(self, release, *arguments):
        """A real server of a release such as "valkey-8.1". Without one, the test is skipped."""
        arguments = ("--repl-diskless-sync-delay", 0, *arguments)
        return self._member(release_process(release, next(self._folders), *arguments))

    def sentinel(self, config):
        return self.process(config=config, command=[reference_tool("redis-sentinel")])

    def cable(self, member):
        return self._stack.enter_context(contextlib.closing(Cable(member.port)))

    def connect(self, member):
        return self._stack.enter_context(Connection(member.port))

    def restart(self, member):
        member.server.kill()
        member.server.start()
        member.connection = self.connect(member)

    def _member(self, server):
        self._stack.enter_context(server)
        member = Member(server.port, server)
        member.connection = self.connect(member)
        return member


@pytest.fixture
def fleet(tmp_path, caplog):
    with contextlib.ExitStack() as stack:
        yield Fleet(tmp_path, stack)
    for record in caplog.get_records("call") + caplog.get_records("teardown"):
        assert record.name != "asyncio" and "Internal error" not in record.getMessage()


@pytest.fixture
def pair(fleet):
    """A primary and its replica."""
    primary = fleet.embedded()
    return primary, fleet.embedded().follow(primary)

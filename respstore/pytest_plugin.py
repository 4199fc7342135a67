"""pytest's fixtures and `--respstore`.

pytest loads this in every run, whatever its version. So the server is imported on first use, and
nothing here needs more than pytest 6.2 and pluggy 1.0.
"""

import os
from collections.abc import Generator, Iterator
from contextlib import ExitStack
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    import redis
    import redis.asyncio

    from respstore.testing.groups.cluster import Cluster
    from respstore.testing.groups.sentinel_group import SentinelGroup
    from respstore.testing.patching import Patch
    from respstore.testing.server import Server

_COMMANDS_SHOWN = 20
_RUN = "respstore-run"
_GROUP_FIXTURES = {"respstore_cluster", "respstore_sentinel_group"}
_PATCH_HELP = "lead every redis-py and valkey-py client to a server that is reset before each test"


class _Run:
    """One pytest process's server, and the hooks that need it."""

    def __init__(self, config: "pytest.Config", is_patched: bool) -> None:
        self.is_patched = is_patched
        # The server behind `respstore_url`, once a test has asked for that.
        self.behind_url: Server | None = None
        self.url = ""
        # The running test, and the server that was reset for it.
        self.item: pytest.Item | None = None
        self.in_use: Server | None = None
        self._was_ever_reset = False
        self._server: Server | None = None
        self._patch: Patch | None = None
        self._is_under_run = "RESPSTORE_RUN" in os.environ
        self._is_worker = "PYTEST_XDIST_WORKER" in os.environ
        self._cleanup = ExitStack()
        config.add_cleanup(self._cleanup.close)
        # Settings modules read REDIS_URL as they are imported, so it must be right by then.
        if is_patched or (self._is_under_run and self._is_worker):
            self.server()

    def server(self) -> "Server":
        if self._server is not None:
            return self._server
        from respstore.testing.handover import environment_for, take_over
        from respstore.testing.server import StandIn, Throwaway

        kind = StandIn if self.is_patched else Throwaway
        if self._is_under_run:
            server, loan = take_over(kind, wants_own_port=self._is_worker)
            if loan is not None:
                self._cleanup.enter_context(loan)
        else:
            server = kind()
        self._server = self._cleanup.enter_context(server)
        if self.is_patched or self._is_under_run:
            environment = self._cleanup.enter_context(pytest.MonkeyPatch.context())
            for name, value in environment_for(server).items():
                environment.setenv(name, value)
        if self.is_patched:
            from respstore.testing.patching import patch

            self._patch = patch(server)
            self._cleanup.enter_context(self._patch)
        return server

    def needs_reset(self, server: "Server") -> bool:
        """For the first test that asks for the URL. What its fixtures have stored may stay."""
        assert self.item is not None
        has_marker = self.item.get_closest_marker("respstore") is not None
        return self.in_use is not server and (self._was_ever_reset or has_marker)

    def reset(self, server: "Server") -> None:
        """With the directives of the running test's markers."""
        assert self.item is not None
        from respstore.testing.server import StandIn

        # If the test has a group of servers, its markers are meant for those.
        directives = {} if _has_group(self.item) else _directives_of(self.item)
        if isinstance(server, StandIn) and not directives:
            server.reset_gently()
        else:
            server.reset(**directives)
        if isinstance(server, StandIn):
            server.check_logins(self.item.get_closest_marker("respstore_unpatched") is not None)
        self.in_use, self._was_ever_reset = server, True

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> Iterator[None]:
        is_unpatched = item.get_closest_marker("respstore_unpatched") or _has_group(item)
        lifted = self._patch if is_unpatched else None
        if lifted is not None:
            lifted.stop()
        yield
        if lifted is not None:
            lifted.start()

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> None:
        self.item, self.in_use = item, None
        if self.is_patched:
            self.reset(self.server())
        elif self.behind_url and "respstore_url" in getattr(item, "fixturenames", ()):
            self.reset(self.behind_url)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_call(self, item: pytest.Item) -> None:
        # The fixture has one value for the whole run, but a marker may have set a password or port.
        arguments = getattr(item, "funcargs", {})
        if self.behind_url and arguments.get("respstore_url") is self.url:
            arguments["respstore_url"] = self.behind_url.url

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_makereport(self) -> Generator[None, Any, None]:
        report = (yield).get_result()
        if report.failed and self.in_use is not None and self.in_use.commands:
            last = self.in_use.commands[-_COMMANDS_SHOWN:]
            lines = [f"[client {command.client_id}] {command}" for command in last]
            report.sections.append((f"respstore: last {len(last)} commands", "\n".join(lines)))


def _directives_of(item: pytest.Item) -> dict[str, Any]:
    """Those of its `respstore` markers. The nearest marker wins."""
    directives: dict[str, Any] = {}
    for marker in reversed(list(item.iter_markers("respstore"))):
        if marker.args:
            raise TypeError("write directives as keywords: mark.respstore(maxmemory='1mb')")
        directives.update(marker.kwargs)
    return directives


def _has_group(item: pytest.Item) -> bool:
    return not _GROUP_FIXTURES.isdisjoint(getattr(item, "fixturenames", ()))


def _run_of(config: "pytest.Config", options: Any = None) -> _Run:
    run: _Run | None = config.pluginmanager.get_plugin(_RUN)
    if run is None:
        is_patched = getattr(options, "respstore", False) or config.getini("respstore")
        run = _Run(config, is_patched)
        config.pluginmanager.register(run, _RUN)
    return run


def pytest_addoption(parser: "pytest.Parser") -> None:
    parser.getgroup("respstore").addoption("--respstore", action="store_true", help=_PATCH_HELP)
    parser.addini("respstore", _PATCH_HELP, type="bool", default=False)


@pytest.hookimpl(tryfirst=True)
def pytest_load_initial_conftests(early_config: "pytest.Config") -> None:
    _run_of(early_config, early_config.known_args_namespace)


def pytest_configure(config: "pytest.Config") -> None:
    config.addinivalue_line("markers", "respstore(**directives): settings for this test's servers")
    config.addinivalue_line(
        "markers", "respstore_unpatched: under --respstore, clients go where their addresses say"
    )
    # A plugin that a conftest.py names is loaded too late for the hook above.
    _run_of(config, config.option)


@pytest.fixture(scope="session")
def respstore_session_server(pytestconfig: "pytest.Config") -> "Server":
    """The `respstore.Server` behind all the other fixtures. Asking for it resets nothing."""
    return _run_of(pytestconfig).server()


@pytest.fixture
def respstore_server(pytestconfig: "pytest.Config", respstore_session_server: "Server") -> "Server":
    """A clean `respstore.Server`, on the same port in every test of this process."""
    run = _run_of(pytestconfig)
    # Under --respstore, other fixtures may have written to it since this test's reset.
    if not (run.is_patched and run.in_use is respstore_session_server):
        run.reset(respstore_session_server)
    return respstore_session_server


@pytest.fixture(scope="session")
def respstore_url(pytestconfig: "pytest.Config", respstore_session_server: "Server") -> str:
    """The server's `redis://` URL. It is reset before each test that depends on this."""
    run = _run_of(pytestconfig)
    run.behind_url = respstore_session_server
    if run.needs_reset(respstore_session_server):
        run.reset(respstore_session_server)
    run.in_use = respstore_session_server
    run.url = respstore_session_server.url
    return run.url


@pytest.fixture
def respstore_client(respstore_server: "Server") -> Iterator["redis.Redis"]:
    """A `redis.Redis` that reaches `respstore_server` with no socket."""
    with respstore_server.client() as client:
        yield client


@pytest.fixture
def respstore_async_client(respstore_server: "Server") -> "redis.asyncio.Redis":
    """A `redis.asyncio.Redis` for `respstore_server`. It works under any async test runner."""
    return respstore_server.async_client()


@pytest.fixture
def respstore_cluster(request: "pytest.FixtureRequest") -> Iterator["Cluster"]:
    """A new `respstore.Cluster`. A `respstore` marker gives its arguments, such as `shards`."""
    from respstore.testing.groups.cluster import Cluster

    with Cluster(**_directives_of(request.node)) as cluster:
        yield cluster


@pytest.fixture
def respstore_sentinel_group(request: "pytest.FixtureRequest") -> Iterator["SentinelGroup"]:
    """A new `respstore.SentinelGroup`. A `respstore` marker gives its arguments."""
    from respstore.testing.groups.sentinel_group import SentinelGroup

    with SentinelGroup(**_directives_of(request.node)) as group:
        yield group

import contextlib

import httpx
import pytest

import respstore


@pytest.fixture
def serve():
    """Starts a server with these directives, and gives it with an HTTP client."""
    with contextlib.ExitStack() as stack:

        def start(**directives):
            server = stack.enter_context(respstore.Server(**directives))
            stack.callback(check_for_internal_errors, server)
            # With no certificates to load, the client is made at once.
            client = httpx.Client(
                base_url=server.console_url, trust_env=False, verify=False, timeout=60
            )
            return server, stack.enter_context(client)

        yield start


def check_for_internal_errors(server):
    with server._embedded.borrowed() as runtime:
        assert runtime.instance.internal_errors == 0


@pytest.fixture
def pair(serve):
    return serve(store=["Tokens"])


@pytest.fixture
def http(pair):
    return pair[1]


@pytest.fixture
def run(pair):
    return pair[0].client().execute_command

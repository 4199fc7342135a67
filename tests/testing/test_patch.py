"""`respstore.patch`. The `server` fixture stands for a real server that must be left alone."""

import asyncio
import select
import unittest
from unittest import mock

import pytest
import redis
import redis.asyncio
import redis.asyncio.sentinel
import valkey
import valkey.asyncio

import respstore


def urls(server, tmp_path):
    return [
        server.url,
        f"rediss://app:secret@127.0.0.1:{server.port}?ssl_cert_reqs=none",
        f"redis://:secret@127.0.0.1:{server.port}?protocol=2",
        f"unix://{tmp_path}/missing.sock",
    ]


@pytest.mark.parametrize("library", [redis, valkey])
def test_every_address_leads_to_the_one_server(server, tmp_path, library):
    with respstore.patch() as patched:
        clients = [library.from_url(url) for url in urls(server, tmp_path)]
        sentinel = library.Sentinel([("127.0.0.1", server.port)])
        clients += [sentinel.master_for("main"), sentinel.slave_for("main"), patched.client()]
        assert [client.incr("n") for client in clients] == list(range(1, 8))
    assert not server.commands


@pytest.mark.parametrize("library", [redis.asyncio, valkey.asyncio])
def test_and_for_async_clients(server, tmp_path, library):
    async def main():
        clients = [library.from_url(url) for url in urls(server, tmp_path)]
        clients.append(library.Sentinel([("127.0.0.1", server.port)]).master_for("main"))
        counts = [await client.incr("n") for client in clients]
        for client in clients:
            await client.connection_pool.disconnect()
        return counts

    with respstore.patch():
        assert asyncio.run(main()) == list(range(1, 6))
    assert not server.commands


@pytest.mark.parametrize("library", [redis, valkey])
@pytest.mark.parametrize("is_single", [False, True])
def test_a_connected_client_comes_over_and_goes_back(server, library, is_single):
    server.reset(requirepass="real")
    methods = dict(vars(library.connection.AbstractConnection))
    with library.from_url(server.url, single_connection_client=is_single) as client:
        client.set("n", 10)
        with respstore.patch() as outer:
            assert client.incr("n") == 1
            with respstore.patch():
                assert client.get("n") is None
            assert client.incr("n") == 2
            outer.reset()
            assert client.incr("n") == 1
        assert client.incr("n") == 11
    assert dict(vars(library.connection.AbstractConnection)) == methods


@pytest.mark.parametrize("library", [redis.asyncio, valkey.asyncio])
@pytest.mark.parametrize("is_single", [False, True])
def test_so_does_an_async_one(server, library, is_single):
    async def main():
        async with library.from_url(server.url, single_connection_client=is_single) as client:
            await client.set("n", 10)
            with respstore.patch() as patched:
                assert await client.incr("n") == 1
                patched.reset()
                assert await client.incr("n") == 1
            assert await client.incr("n") == 11

    asyncio.run(main())


def test_a_subscriber_comes_over(server):
    with redis.from_url(server.url) as client, client.pubsub() as subscriber:
        subscriber.subscribe("news")
        subscriber.get_message(timeout=30)
        with respstore.patch() as patched:
            assert subscriber.get_message(timeout=30)["type"] == "subscribe"
            assert patched.client().publish("news", "a") == 1
            assert subscriber.get_message(timeout=30)["data"] == b"a"


def test_a_user_that_the_test_made_keeps_its_rules(server):
    with respstore.patch(user="reader on >secret ~* +@read +@connection"):
        client = redis.Redis(port=server.port, username="reader", password="secret")
        assert client.get("k") is None
        with pytest.raises(redis.exceptions.NoPermissionError):
            client.set("k", 1)


def test_a_provider_is_asked_and_the_tests_own_password_is_checked(server):
    provider = mock.Mock(**{"get_credentials.return_value": ("app", "token")})
    with respstore.patch() as patched:
        client = redis.Redis(port=server.port, credential_provider=provider, retry=None)
        assert client.auth("anything") and provider.get_credentials.called
        patched.reset(requirepass="secret")
        with pytest.raises(redis.AuthenticationError):
            client.ping()
    with pytest.raises(redis.AuthenticationError):
        server.client(credential_provider=provider, retry=None).ping()


def test_a_cluster_client(server):
    with respstore.patch(cluster_enabled=True) as patched:
        redis.RedisCluster(server.host, server.port).set("k", 1)
        assert patched.client().get("k") == b"1"
    assert not server.commands


def test_a_given_server_gets_the_clients_and_keeps_running(server):
    with respstore.Server() as mine:
        with respstore.patch(mine):
            redis.from_url(server.url).set("k", 1)
            assert server.client().get("k") is None
        assert mine.client().get("k") == b"1"


def test_faults_and_port_0_still_fail(server):
    with respstore.patch() as patched:
        with pytest.raises(redis.ConnectionError):
            redis.Redis(port=0, retry=None).ping()
        with patched.faults.down(), pytest.raises(redis.ConnectionError):
            redis.from_url(server.url).ping()


def test_it_decorates(server):
    def count():
        return redis.from_url(server.url).incr("n")

    @respstore.patch()
    async def count_later():
        await asyncio.sleep(0)
        return count()

    @respstore.patch()
    def counts():
        yield from (count() for _ in range(2))

    @respstore.patch()
    class Case(unittest.TestCase):
        def setUp(self):
            count()

        def test(self):
            self.assertEqual(count(), 2)

    decorated = respstore.patch()(count)
    assert [decorated(), decorated(), asyncio.run(count_later()), *counts()] == [1, 1, 1, 1, 2]
    assert Case("test").run().wasSuccessful()
    assert not server.commands
    with pytest.raises(TypeError, match=r"@respstore.patch\(\)"):
        respstore.patch(count)


def is_readable(connection, seconds):
    return bool(select.select([connection._sock], [], [], seconds)[0])


def test_code_may_poll_a_connections_socket_as_celery_does():
    with respstore.patch():
        client = redis.Redis()
        connection = client.connection_pool.get_connection()
        for push_first in (True, False):
            connection.send_command("BRPOP", "jobs", 0)
            if not push_first:
                assert not is_readable(connection, 0)
            client.lpush("jobs", "x" * 100_000)
            assert is_readable(connection, 30)
            assert connection.read_response() == [b"jobs", b"x" * 100_000]
            assert not is_readable(connection, 0)
        connection.send_command("BRPOP", "jobs", 0.01)
        assert is_readable(connection, 30)
        assert connection.read_response() is None
        client.client_kill_filter(skipme=True)
        assert is_readable(connection, 30)
        polled = connection._sock
        connection.disconnect()
        assert polled.fileno() == -1


@pytest.fixture(scope="module")
def outsider():
    with respstore.Server() as server:
        yield server
        assert not server.commands


@respstore.patch()
class TestTheSetupOfAPytestClass:
    @classmethod
    def setup_class(cls):
        cls.is_covered = redis.Redis(unix_socket_path="/nonexistent/redis.sock").ping()

    def setup_method(self):
        self.client = redis.Redis(unix_socket_path="/nonexistent/redis.sock")
        self.client.incr("n")

    def teardown_method(self, method):
        assert self.client.exists(method.__name__)

    @pytest.mark.parametrize("again", [False, True])
    def test_shares_the_tests_server(self, outsider, again):
        assert self.is_covered
        assert redis.from_url(outsider.url).incr("n") == 2
        self.client.set("test_shares_the_tests_server", 1)

    @staticmethod
    def test_static():
        assert redis.Redis(unix_socket_path="/nonexistent/redis.sock").set("test_static", 1)


def test_the_class_setup_of_a_test_case_is_covered(server):
    client = redis.from_url(server.url)

    @respstore.patch()
    class Case(unittest.TestCase):
        @classmethod
        def setUpClass(cls):
            client.flushall()

        @classmethod
        def tearDownClass(cls):
            client.flushall()

        def test_it(self):
            client.flushall()

    result = unittest.defaultTestLoader.loadTestsFromTestCase(Case).run(unittest.TestResult())
    assert (result.testsRun, result.wasSuccessful(), len(server.commands)) == (1, True, 0)
    client.ping()
    assert len(server.commands) == 1

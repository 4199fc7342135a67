"""Each idiom runs on fakeredis and on our module of the same names, so that they cannot drift."""

import asyncio
import collections
import contextlib
import copy
import gc
import importlib
import re
import threading
import time
import uuid
from unittest import mock

import freezegun
import pytest
import redis
import redis.asyncio
import time_machine
import valkey
import valkey.asyncio

import respstore.fakeredis
from respstore.fakeredis.spares import Loan
from tests.support.processes import in_a_forked_child
from tests.support.systems import needs_unix
from tests.support.wire import Connection


@pytest.fixture(params=["fakeredis", "respstore.fakeredis"])
def fake(request):
    return importlib.import_module(request.param)


@pytest.fixture
def host():
    return f"{uuid.uuid4().hex}.invalid"


def test_we_have_every_public_name():
    theirs = importlib.import_module("fakeredis")
    assert [name for name in theirs.__all__ if not hasattr(respstore.fakeredis, name)] == []


@pytest.mark.parametrize("name", ["FakeRedis", "FakeStrictRedis"])
def test_they_are_real_classes(fake, name, host):
    class Counter(getattr(fake, name)):
        def __init__(self, key):
            super().__init__(decode_responses=True)
            self.key = key

    counter = Counter("n")
    assert isinstance(counter, redis.Redis)
    assert (counter.incr(counter.key), counter.get("n")) == (1, "1")
    with mock.patch("redis.Redis", getattr(fake, name)):
        assert redis.Redis(host).incr("n") == 1
        assert redis.Redis.from_url(f"redis://{host}:6379").incr("n") == 2
        assert isinstance(redis.Redis(), redis.Redis)


def test_which_clients_share_data(fake, host):
    def share(first, second):
        key = uuid.uuid4().hex
        first.set(key, 1)
        return bool(second.exists(key))

    client, server = fake.FakeRedis, fake.FakeServer()
    assert share(client(server=server), client(host, server=server))
    assert share(client(host=host), client(host, 6379))
    assert share(client(host, 7000, 2), client.from_url(f"redis://{host}:7000/2"))
    assert share(client.from_url(f"unix:///{host}"), client.from_url(f"unix:///{host}"))
    assert share(client.from_url("redis://a", server=server), client(server=server))
    assert not share(client(), client())
    assert not share(client(port=7000), client(port=7000))
    assert not share(client(host), client(host, 7000))
    assert not share(client(host), client(host, db=1))
    assert not share(client(host), client(host, version=7))
    assert not share(client(host), client(host, server_type="valkey"))
    lone = client()
    assert share(lone, client(connection_pool=lone.connection_pool))
    assert share(lone, lone.client())


def test_the_data_of_an_address_outlives_its_clients_until_the_map_is_cleared(fake, host):
    with fake.FakeRedis(host) as client:
        client.set("k", 1)
    assert fake.FakeRedis(host).get("k") == b"1"
    fake.FakeServer._servers_map.clear()
    assert fake.FakeRedis(host).get("k") is None


def test_options_for_a_real_server_are_harmless(fake, host):
    options = {"ssl": True, "ssl_ca_certs": "/missing", "socket_keepalive": True, "unheard_of": 1}
    options |= {"username": "app", "password": "secret", "health_check_interval": 30}
    client = fake.FakeRedis(host, protocol=3, client_name="me", lua_modules=set(), **options)
    assert client.ping()
    assert client.connection_pool.connection_kwargs["host"] == host
    assert client.save() and client.bgsave()


@pytest.mark.parametrize("protocol", [2, 3])
@pytest.mark.parametrize("login", [("wrong",), ("wrong", "nobody")])
def test_an_explicit_auth_is_checked_though_there_is_no_password(fake, protocol, login):
    client = fake.FakeRedis(server=fake.FakeServer(), protocol=protocol)
    with pytest.raises(redis.AuthenticationError):
        client.auth(*login)
    assert client.auth("anything", "default")


def test_a_servers_own_password_counts(fake):
    server = fake.FakeServer(config={b"requirepass": b"right"})
    assert fake.FakeRedis(server=server, password="right", protocol=2).ping()
    with pytest.raises(redis.AuthenticationError):
        fake.FakeRedis(server=server, password="wrong", protocol=2).ping()


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize("name", ["FakeConnection", "FakeRedisConnection"])
@pytest.mark.parametrize("kind", [redis.ConnectionPool, redis.BlockingConnectionPool])
def test_the_connection_class_in_a_pool(fake, name, kind, host):
    server, connection_class = fake.FakeServer(), getattr(fake, name)
    pool = kind(connection_class=connection_class, server=server)
    redis.Redis(connection_pool=pool).set("k", 1)
    assert fake.FakeRedis(server=server).get("k") == b"1"
    pool = kind.from_url(f"redis://{host}:6379", connection_class=connection_class)
    redis.Redis(connection_pool=pool).set("k", 2)
    assert fake.FakeRedis(host).get("k") == b"2"


def test_the_servers_attributes(fake):
    assert fake.FakeServer(version="7.4").version == (7, 4)
    assert fake.FakeServer(6, "valkey").version == (6,)
    assert (fake.FakeServer().server_type, fake.FakeServer().connected) == ("redis", True)
    for arguments in ({"server_type": "memcached"}, {"version": "new"}):
        with pytest.raises(ValueError, match="Unsupported"):
            fake.FakeServer(**arguments)


def test_a_server_that_is_not_connected(fake):
    server = fake.FakeServer()
    client = fake.FakeRedis(server=server)
    client.set("k", 1)
    subscriber = client.pubsub()
    subscriber.subscribe("news")
    assert subscriber.get_message(timeout=30)["type"] == "subscribe"
    server.connected = False
    for attempt in (client.ping, fake.FakeRedis(server=server).ping, subscriber.get_message):
        with pytest.raises(redis.ConnectionError, match="emulating a connection error"):
            attempt()
    server.connected = True
    assert client.get("k") == b"1"
    with mock.patch.object(server, "connected", False), pytest.raises(redis.ConnectionError):
        client.pipeline().get("k").execute()
    assert client.get("k") == b"1"


def test_keyspace_notifications_need_no_setting(fake):
    client = fake.FakeRedis()
    with client.pubsub() as subscriber:
        subscriber.subscribe("__keyspace@0__:k")
        subscriber.get_message(timeout=30)
        client.set("k", 1)
        assert subscriber.get_message(timeout=30)["data"] == b"set"


def test_the_async_classes(fake, host):
    async def main():
        server = fake.FakeServer()
        client = fake.FakeAsyncRedis(server=server, decode_responses=True)
        assert isinstance(client, redis.asyncio.Redis)
        assert fake.aioredis.FakeRedis is fake.FakeAsyncRedis
        waiting = asyncio.create_task(client.blpop("q"))
        pool = redis.asyncio.ConnectionPool(
            connection_class=fake.FakeAsyncRedisConnection, server=server
        )
        await redis.asyncio.Redis(connection_pool=pool).rpush("q", "x")
        assert list(await waiting) == ["q", "x"]
        assert await client.blpop("q", 0.01) is None
        server.connected = False
        with pytest.raises(redis.ConnectionError):
            await client.ping()
        with pytest.raises(redis.ConnectionError):
            await fake.FakeAsyncRedis(connected=False).ping()
        async with fake.FakeAsyncRedis.from_url(f"redis://{host}:6379/1") as other:
            await other.set("k", 1)

    asyncio.run(main())
    assert fake.FakeRedis(host, db=1).get("k") == b"1"


def test_the_valkey_classes(fake, host):
    client = fake.FakeValkey(host, decode_responses=True)
    assert isinstance(client, valkey.Valkey)
    assert client.incr("n") == 1
    assert fake.FakeStrictValkey.from_url(f"valkey://{host}:6379").incr("n") == 2
    with pytest.raises(valkey.ResponseError):
        client.lpush("n", 1)
    with client.pubsub() as subscriber:
        subscriber.subscribe("news")
        assert subscriber.get_message(timeout=30)["type"] == "subscribe"
        assert subscriber.get_message() is None

    async def main():
        client = fake.FakeAsyncValkey(host=host)
        assert isinstance(client, valkey.asyncio.Valkey)
        assert await fake.FakeAsyncValkey.from_url(f"valkey://{host}:6379").incr("n") == 3
        return await client.incr("n")

    assert asyncio.run(main()) == 4
    server = fake.FakeServer(server_type="valkey")
    server.connected = False
    with pytest.raises(valkey.ConnectionError):
        fake.FakeValkey(server=server).ping()


def test_the_tcp_server(fake):
    with fake.TcpFakeServer(("127.0.0.1", 0), server_type="redis") as server:
        thread = threading.Thread(target=server.serve_forever, daemon=True)
        thread.start()
        with Connection(server.server_address[1]) as connection:
            assert connection("INCR n") == 1
        assert fake.FakeRedis(server=server.fake_server).incr("n") == 2
        with pytest.raises(OSError, match="in use"):
            fake.TcpFakeServer(server.server_address)
        server.shutdown()
        thread.join(30)
        assert not thread.is_alive()


@contextlib.contextmanager
def with_freezegun(start):
    with freezegun.freeze_time(time.strftime("%Y-%m-%d %H:%M:%S", time.gmtime(start))) as frozen:
        yield frozen.tick


@contextlib.contextmanager
def with_time_machine(start):
    with time_machine.travel(start, tick=False) as traveller:
        yield traveller.shift


@contextlib.contextmanager
def with_a_mock(start):
    with mock.patch("time.time", return_value=start) as clock:
        yield lambda seconds: setattr(clock, "return_value", clock.return_value + seconds)


@pytest.mark.parametrize("start", [1_000_000_000, 4_000_000_000])
@pytest.mark.parametrize("stopped_clock", [with_freezegun, with_time_machine, with_a_mock])
def test_time_is_the_tests(fake, stopped_clock, start):
    client = fake.FakeRedis()
    client.ping()
    with stopped_clock(start) as move:
        client.set("k", 1, ex=100)
        assert (client.time(), client.pttl("k")) == ((start, 0), 100_000)
        move(60)
        assert client.ttl("k") == 40
        move(-90)
        assert client.ttl("k") == 130
        assert client.xadd("s", {"a": 1}) == b"%d-0" % ((start - 30) * 1000)
        move(131)
        assert (client.dbsize(), client.get("k")) == (1, None)
    assert abs(client.time()[0] - time.time()) < 60


@needs_unix
def test_a_forked_child_carries_on_with_a_copy(fake):
    def child():
        assert client.incr("n") == 2

    client = fake.FakeRedis()
    client.incr("n")
    in_a_forked_child(child)
    assert client.get("n") == b"1"


# Where fakeredis would reach a real server or fail, ours does neither.


def test_a_real_pool_is_not_used(server):
    pool = redis.ConnectionPool.from_url(f"{server.url}/2")
    respstore.fakeredis.FakeRedis(connection_pool=pool).set("k", 1)
    assert respstore.fakeredis.FakeRedis.from_url(f"{server.url}/2").get("k") == b"1"
    assert not server.commands


def test_commands_reach_no_other_server(server):
    client = respstore.fakeredis.FakeRedis()
    client.set("k", 1)
    with pytest.raises(redis.ResponseError):
        client.migrate(server.host, server.port, "k", 0, 1000)
    with pytest.raises(redis.ResponseError):
        client.replicaof(server.host, server.port)
    assert not server.commands


def test_any_url_and_login_work(host):
    url = f"rediss://app:secret@{host}/3?ssl_cert_reqs=none&protocol=2"
    assert respstore.fakeredis.FakeRedis.from_url(url).client_info()["db"] == 3


def test_the_whole_server_is_at_hand():
    server = respstore.fakeredis.FakeServer()
    client = respstore.fakeredis.FakeRedis(server=copy.deepcopy(server))
    client.set("k", 1, ex=100)
    server.respstore.clock.advance(101)
    assert client.get("k") is None


def test_a_blocking_command_outlasts_the_socket_timeout(fake):
    assert fake.FakeRedis(socket_timeout=0.01).blpop("q", 0.05) is None
    assert asyncio.run(fake.FakeAsyncRedis(socket_timeout=0.01).blpop("q", 0.05)) is None


def test_a_subscriber_hears_of_a_key_that_mocked_time_has_expired(fake):
    client = fake.FakeRedis()
    subscriber = client.pubsub()
    subscriber.subscribe("__keyevent@0__:expired")
    client.set("k", 1, ex=1000)
    assert subscriber.get_message(timeout=30)["type"] == "subscribe"
    with mock.patch("time.time", return_value=time.time() + 1001):
        assert subscriber.get_message()["data"] == b"k"


def test_a_valkey_pool_takes_the_connection_class_for_redis(fake, host):
    client = valkey.from_url(f"redis://{host}", connection_class=fake.FakeRedisConnection)
    assert (client.set("k", 1), client.get("k")) == (True, b"1")


def test_a_wait_ends_while_threads_are_mocked(fake):
    with mock.patch("threading.Thread") as thread:
        assert asyncio.run(fake.FakeAsyncRedis().blpop("q", 0.01)) is None
    thread.assert_not_called()


def test_the_module_has_a_version(fake):
    assert int(fake.__version__.split(".")[0]) >= 2


def test_a_subscription_made_in_one_event_loop_is_read_in_another(fake):
    client = fake.FakeAsyncRedis()
    subscriber = client.pubsub()
    asyncio.run(subscriber.subscribe("news"))
    assert asyncio.run(client.publish("news", "early")) == 1

    async def read():
        heard = [await subscriber.get_message(timeout=30) for _ in range(2)]
        late = asyncio.create_task(client.publish("news", "late"))
        heard.append(await subscriber.get_message(timeout=30))
        await late
        return [message["data"] for message in heard]

    assert asyncio.run(read()) == [1, b"early", b"late"]


def _runtime_of(client):
    return client.connection_pool.connection_kwargs["server"]._embedded.runtime_for_client()


def _after(use):
    """A new client, and whether it got the server of a client that `use` was given."""
    used = respstore.fakeredis.FakeRedis()
    used.ping()
    runtime = _runtime_of(used)
    kept = use(used)
    del used
    new = respstore.fakeredis.FakeRedis()
    return new, _runtime_of(new) is runtime, kept


def _ordinary_work(client):
    client.pipeline().set("k", 1, ex=5).xadd("s", {"f": 1}).select(3).sadd("set", 1).execute()
    client.function_load("#!lua name=lib\nredis.register_function('f', function() return 1 end)")
    client.eval("return redis.call('HSET', 'h', 'f', 1)", 0)
    client.execute_command("JSON.SET", "doc", "$", "[]")
    client.execute_command("TS.CREATE", "series", "LABELS", "a", "b")
    with client.pubsub() as subscriber:
        subscriber.subscribe("news")


def test_a_server_that_is_used_again_cannot_be_told_from_a_new_one(monkeypatch):
    def observed(client):
        requests = ["CLIENT ID", "LASTSAVE", "FUNCTION LIST", "CONFIG GET *", "SLOWLOG GET"]
        requests += ["TS.QUERYINDEX a=b", "PUBSUB CHANNELS", "RANDOMKEY", "TEST.COMMANDS 0"]
        info = client.info("everything")
        return (
            {name: value for name, value in info.items() if not re.search(varying, name)}
            | {name: value["calls"] for name, value in info.items() if "cmdstat" in name}
            | {request: client.execute_command(*request.split()) for request in requests}
        )

    varying = "run_id|replid|cpu|rss|frag|allocator|cmdstat|latency|eventloop"
    monkeypatch.setattr(Loan, "_spares", collections.deque())
    # Its first use of Lua or of a module may be slow enough for the slow log.
    _after(_ordinary_work)
    with freezegun.freeze_time("2040-01-01") as clock:
        for _ in range(20):
            client, is_same, _ = _after(lambda used: (_ordinary_work(used), clock.tick(3600)))
            if is_same:
                break
        assert is_same
        assert observed(client) == observed(respstore.fakeredis.FakeRedis())


@pytest.mark.parametrize(
    "use",
    [
        lambda used: used.acl_setuser("someone"),
        lambda used: used.client_pause(1),
        lambda used: used.client_tracking_on(),
        lambda used: used.execute_command("FT.DICTADD", "words", "word"),
        lambda used: used.execute_command("OS.LOCK", "default", "k"),
        lambda used: used.set("large", bytes(1 << 20)),
        lambda used: setattr(used.connection_pool.connection_kwargs["server"], "connected", False),
        lambda used: used.connection_pool.connection_kwargs["server"].respstore,
        lambda used: copy.copy(used.connection_pool.connection_kwargs["server"]),
        lambda used: used.pipeline(),
    ],
)
def test_a_server_that_is_marked_or_within_reach_is_not_used_again(use):
    _, is_same, _ = _after(use)
    assert not is_same


def test_a_collected_async_generator_still_finds_its_data_as_it_cleans_up():
    async def session(found):
        client = respstore.fakeredis.FakeAsyncRedis()
        await client.set("k", "v")
        try:
            yield
        finally:
            found.set_result(await client.get("k"))

    async def abandon_session():
        found = asyncio.get_running_loop().create_future()
        cycle = [session(found)]
        cycle.append(cycle)
        await anext(cycle[0])
        del cycle
        gc.collect()
        newcomer = respstore.fakeredis.FakeRedis()
        newcomer.ping()
        return await found

    assert asyncio.run(abandon_session()) == b"v"

import asyncio
import os
import random
from concurrent.futures import wait
from unittest import mock

import pytest
import redis
import redis.asyncio
from redis.backoff import NoBackoff
from redis.retry import Retry

import respstore
from tests.support.processes import in_a_forked_child, wait_until
from tests.support.systems import needs_unix
from tests.support.wire import Connection

ENDLESS = "while true do end"


@pytest.mark.parametrize("protocol", [2, 3])
def test_options_and_types_are_redis_pys(server, protocol):
    client = server.client(db=3, decode_responses=True, client_name="me", protocol=protocol)
    assert isinstance(client, redis.Redis)
    client.mset({"é": 1.5, "bytes": memoryview(b"x"), "int": -7})
    assert client.mget("é", "bytes", "int") == ["1.5", "x", "-7"]
    assert client.client_getname() == "me"
    assert server.client().dbsize() == 0
    with pytest.raises(redis.DataError):
        client.set("k", True)
    with pytest.raises(redis.ResponseError, match="WRONGTYPE"):
        client.lpush("int", 1)


def test_a_single_connection_client_keeps_its_connection(server):
    client = server.client(single_connection_client=True)
    assert client.client_id() == client.client_id()
    assert isinstance(client.connection, respstore.InProcessConnection)


def test_a_pool_of_ones_own_can_be_in_process(server):
    pool = redis.ConnectionPool.from_url(server.url, connection_class=respstore.InProcessConnection)
    assert int(redis.Redis(connection_pool=pool).client_info()["fd"]) == -1


def test_large_values_pass_both_ways(server):
    value = os.urandom(3_000_000)
    server.client().set("k", value)
    assert server.client().get("k") == value
    assert asyncio.run(server.async_client().get("k")) == value


def test_the_limit_on_input_applies(server, connect):
    server.reset(client_query_buffer_limit="1mb")
    with pytest.raises(redis.ConnectionError):
        connect().set("k", bytes(3_000_000))


def test_closing_a_client_ends_its_sessions(server):
    watcher = server.client()
    with server.client() as client:
        client.ping()
        assert len(watcher.client_list()) == 2
    wait_until(lambda: len(watcher.client_list()) == 1)


def test_threads_and_sockets_share_the_data(server, threads):
    client = server.client()

    def by_socket():
        with Connection(server.port) as connection:
            return [connection("INCR n") for _ in range(300)]

    jobs = [threads.submit(lambda: [client.incr("n") for _ in range(300)]) for _ in range(6)]
    jobs += [threads.submit(by_socket) for _ in range(2)]
    assert sorted(number for job in jobs for number in job.result()) == list(range(1, 2401))


def test_a_blocked_client_is_woken_by_one_in_process(server, connect, threads):
    popped = threads.submit(connect().blpop, "q")
    server.wait_for_blocked()
    server.client().rpush("q", "x" * 5_000_000)
    assert len(popped.result()[1]) == 5_000_000


def test_a_wait_given_up_while_the_server_is_busy_takes_nothing(server, monkeypatch):
    client = server.client()
    quitter = client.connection_pool.get_connection()
    quitter.send_command("BLPOP", "q", 0)
    with server._embedded.borrowed() as runtime:
        monkeypatch.setattr(runtime, "submit", lambda errand: None)  # Its thread is slow to wake.
        quitter.disconnect()
    client.rpush("q", "x")
    assert client.llen("q") == 1


def test_timeouts_pass_in_real_time(server):
    assert server.client().blpop("q", 0.01) is None
    with pytest.raises(redis.TimeoutError):
        server.client(socket_timeout=0.01, retry=None).blpop("q")


def test_a_subscriber_gets_every_message(server, connect):
    with server.client().pubsub() as subscriber:
        subscriber.subscribe("news")
        assert subscriber.get_message(timeout=30)["type"] == "subscribe"
        assert subscriber.get_message() is None
        connect().pipeline().publish("news", "a").publish("news", "b").execute()
        assert [subscriber.get_message(timeout=30)["data"] for _ in "ab"] == [b"a", b"b"]
        assert subscriber.get_message(timeout=0.01) is None


def test_watch_sees_other_clients(server, connect):
    with server.client().pipeline() as transaction:
        transaction.watch("k")
        connect().set("k", 1)
        transaction.multi()
        with pytest.raises(redis.WatchError):
            transaction.set("k", 2).execute()


@pytest.mark.parametrize("runner", ["in process", "tcp"])
def test_an_endless_script_can_be_killed(server, connect, threads, runner):
    connect().config_set("busy-reply-threshold", 1)
    client = server.client() if runner == "in process" else redis.from_url(server.url)
    with client:
        script = threads.submit(client.eval, ENDLESS, 0)
        wait_until(lambda: server.commands.named("eval"))
        latecomer = connect(protocol=2)
        with pytest.raises(redis.ResponseError, match="BUSY"):
            latecomer.get("k")
        latecomer.script_kill()
        assert "killed" in str(script.exception())


def test_stopping_ends_scripts_and_waits(threads):
    with respstore.Server(busy_reply_threshold=1) as server:
        waiting = threads.submit(server.client(retry=None).blpop, "q")
        server.wait_for_blocked()
        script = threads.submit(server.client(retry=None).eval, ENDLESS, 0)
        wait_until(lambda: server.commands.named("eval"))
    wait([waiting, script])
    assert isinstance(waiting.exception(), redis.ConnectionError)
    assert isinstance(script.exception(), redis.RedisError)


@needs_unix
@pytest.mark.parametrize("is_single", [False, True])
def test_a_forked_child_reaches_the_parents_data(server, is_single):
    client = server.client(single_connection_client=is_single, retry=Retry(NoBackoff(), 1))
    client.set("n", 1)
    in_a_forked_child(lambda: client.incr("n"))
    assert client.get("n") == b"2"


@needs_unix
def test_a_forked_child_cannot_harm_the_server(server):
    def child():
        for control in (server.reset, server.faults.down, lambda: server.clock.advance(1)):
            with pytest.raises(RuntimeError, match="forked child"):
                control()
        server.stop()

    with Connection(server.port) as connection:
        assert connection("INCR n") == 1
        in_a_forked_child(child)
        assert connection("INCR n") == 2


@pytest.mark.parametrize("encoding", ["utf-8", "latin-1"])
def test_arguments_are_encoded_as_redis_py_does(server, encoding):
    values = ["a", "é", b"\xff", -7, 2**70, 0.1, 1e22, memoryview(b"m")]
    with redis.Redis(port=server.port, encoding=encoding) as plain:
        expected = [plain.echo(value) for value in values]
    client = server.client(encoding=encoding)
    batch = client.pipeline().config_get("databases")
    for value in values:
        batch.echo(value)
    assert batch.execute() == [{"databases": "16"}, *expected]
    assert [client.echo(value) for value in values] == expected
    with pytest.raises(UnicodeEncodeError):
        client.echo("\udce9")


def test_an_async_reply_left_unread_reaches_no_later_command(server):
    async def main():
        async with server.async_client(protocol=2) as client:
            connection = await client.connection_pool.get_connection()
            await connection.send_command("ECHO", "stale")
            await client.connection_pool.release(connection)
            assert await client.echo("fresh") == b"fresh"

    asyncio.run(main())


def test_async_clients_block_and_subscribe(server):
    async def main():
        async with server.async_client() as client, client.pubsub() as subscriber:
            await subscriber.subscribe("news")
            await subscriber.get_message(timeout=30)
            popped = asyncio.create_task(client.blpop("q"))
            await asyncio.to_thread(server.wait_for_blocked)
            await asyncio.to_thread(server.client().rpush, "q", "x")
            assert tuple(await popped) == (b"q", b"x")
            assert await client.pipeline().incr("n").publish("news", "a").execute() == [1, 1]
            assert (await subscriber.get_message(timeout=30))["data"] == b"a"
            counts = await asyncio.gather(*[client.incr("n") for _ in range(20)])
            assert sorted(counts) == list(range(2, 22))

    asyncio.run(main())


def test_async_polling_lets_other_tasks_run(server):
    async def main():
        client = server.async_client()
        await client.ping()
        writer = asyncio.create_task(client.set("k", 1))
        assert b"1" in [await client.get("k") for _ in range(100)]
        await writer

    asyncio.run(main())


def test_a_cancelled_async_wait_takes_nothing(server):
    async def main():
        client = server.async_client()
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(client.blpop("q"), 0.01)
        await client.rpush("q", "x")
        assert await client.llen("q") == 1

    asyncio.run(main())


def test_an_async_client_outlives_loops_and_restarts(server):
    client = server.async_client()
    assert asyncio.run(client.incr("n")) == 1
    assert asyncio.run(client.blpop("q", 0.01)) is None
    server.restart()
    assert asyncio.run(client.incr("n")) == 1


def test_an_async_client_times_out(server):
    async def main():
        client = server.async_client(socket_timeout=0.05, retry=None)
        await client.ping()
        server.faults.delay(seconds=60)
        await client.ping()

    with pytest.raises(redis.TimeoutError):
        asyncio.run(main())


def test_an_async_pipeline_times_out_after_its_first_replies(server):
    async def main():
        client = server.async_client(socket_timeout=0.05, retry=None)
        await client.pipeline(transaction=False).ping().ping().blpop("q").execute()

    with pytest.raises(redis.TimeoutError):
        asyncio.run(main())


@pytest.mark.parametrize("protocol", [2, 3])
@pytest.mark.parametrize("decodes", [False, True])
def test_replies_are_read_as_redis_py_reads_them(server, protocol, decodes):
    def replies(client):
        requests = [("ECHO", text) for text in ("", "é", "a\r\nb", "$1\r\nx\r\n", "-1")]
        requests += [("GET", "none"), ("SET", "k", -5), ("DECR", "k"), ("TYPE", "k"), ("PING",)]
        requests += [("ZADD", "z", 1.5, "m"), ("ZSCORE", "z", "m"), ("MGET", "k"), ("DEL", "z")]
        requests += [("HSET", "h", "é", "\r\n-1"), ("HGETALL", "h"), ("HSET", "h", "é", 2)]
        requests += [("HGETALL", "h"), ("SADD", "s", "m"), ("SMEMBERS", "s"), ("DEL", "h", "s")]
        requests += [("EVAL", "return {1, {}, redis.error_reply('ERR inner')}", 0)]
        requests += [("EVAL", "redis.setresp(3) return false", 0), (b"PING",)]
        requests += [("EVAL", "redis.setresp(3) return true", 0)]
        return [
            *(client.execute_command(*request) for request in requests),
            client.dump("k"),
            client.set("k", 1, get=True),
            client.zadd("ranks", {"m": 1.5}, incr=True),
            client.zrange("ranks", 0, -1, withscores=True, score_cast_func=int_of_score),
            client.delete("ranks"),
        ]

    def int_of_score(score):
        return int(float(score))

    async def async_replies():
        return [await each for each in replies(server.async_client(**options))]

    options = {"protocol": protocol, "decode_responses": decodes}
    with redis.Redis(port=server.port, **options) as plain:
        expected = repr(replies(plain))
    assert repr(replies(server.client(**options))) == expected
    assert repr(asyncio.run(async_replies())) == expected


@pytest.mark.parametrize("protocol", [2, 3])
@pytest.mark.parametrize("transaction", [False, True])
def test_a_pipelines_replies_are_read_as_redis_py_reads_them(server, protocol, transaction):
    requests = [("SET", "k", "\r\n-1"), ("GET", "none"), ("MGET", "k"), ("INCR", "k"), ("DEL", "k")]
    requests += [("EVAL", "redis.setresp(3) return false", 0), ("ECHO", "x" * 70_000), ("PING",)]
    requests += [("CLIENT", "TRACKING", "ON")]

    def replies(client):
        chance = random.Random(1)
        results = []
        with client:
            for _ in range(60):
                batch = client.pipeline(transaction=transaction)
                for request in chance.choices(requests, k=chance.choice([1, 3, 40])):
                    batch.execute_command(*request)
                results += [batch.execute(raise_on_error=False), client.delete("k")]
        return repr(results)

    expected = replies(redis.Redis(port=server.port, protocol=protocol))
    assert replies(server.client(protocol=protocol)) == expected


def test_a_reply_that_cannot_be_decoded_leaves_none_for_the_next_command(server):
    client = server.client(decode_responses=True)
    with pytest.raises(UnicodeDecodeError):
        client.pipeline(transaction=False).echo(b"\xff").echo("second").execute()
    assert client.echo("third") == "third"


def test_callbacks_and_a_mock_of_parse_response_take_effect(server):
    async def doubled(reply):
        return reply * 2

    async def main():
        client = server.async_client()
        client.set_response_callback("echo", doubled)
        return await client.echo("a")

    assert asyncio.run(main()) == b"aa"
    client = server.client()
    client.set_response_callback("echo", bytes.upper)
    assert client.execute_command("Echo", "a") == b"A"
    with mock.patch.object(redis.Redis, "parse_response", return_value="mocked"):
        assert client.echo("a") == "mocked"


def test_a_pushed_message_is_never_taken_for_a_reply(server):
    client = server.client(protocol=3)
    client.execute_command("CLIENT", "TRACKING", "ON")
    for number in range(3):
        assert client.set("k", number)
        assert client.mget("k") == [b"%d" % number]


@pytest.mark.parametrize("method", ["send_command", "send_packed_command", "read_response"])
def test_a_mock_of_the_connections_method_takes_effect(server, method):
    async def main():
        client = server.async_client(retry=None)
        await client.ping()
        failing = mock.patch.object(redis.asyncio.Connection, method, side_effect=KeyError)
        with failing, pytest.raises(KeyError):
            await client.ping()

    client = server.client(retry=None)
    client.ping()
    with mock.patch.object(redis.Connection, method, side_effect=KeyError), pytest.raises(KeyError):
        client.ping()
    if method != "send_packed_command":  # Ours replaces it.
        asyncio.run(main())


@pytest.mark.parametrize("method", ["get_connection", "release"])
def test_a_mock_of_the_pools_method_takes_effect(server, method):
    client = server.client()
    client.ping()
    failing = mock.patch.object(client.connection_pool, method, side_effect=KeyError)
    with failing, pytest.raises(KeyError):
        client.ping()


def test_a_refusal_leaves_the_connection_as_it_was(server):
    client = server.client()
    own_id = client.client_id()
    with pytest.raises(redis.ResponseError):
        client.execute_command("NOPE")
    assert client.client_id() == own_id

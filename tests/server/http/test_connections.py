"""Limits on what a client sends, and the life of the port and of a connection."""

import asyncio
import json
import random
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPResponse
from threading import Event

import httpx
import pytest

import respstore
from respstore.server.disk.files import File
from respstore.server.http import turns
from tests.server.http.paths import STORES, key_path, raw_connection, text
from tests.support.processes import (
    CHILD_ENVIRONMENT,
    RESPSTORE,
    ServerProcess,
    free_port,
    wait_until,
)

KEY = key_path("k")
PUT = f"PUT {KEY} HTTP/1.1\r\nHost: localhost\r\n".encode()
GET = f"GET {KEY} HTTP/1.1\r\nHost: localhost\r\n".encode()


def read_answer(connection):
    answer = HTTPResponse(connection)
    answer.begin()
    return answer.status, json.loads(answer.read() or "{}").get("message", "")


def http_clients(server):
    return [each for each in server.client().client_list() if each["addr"].startswith("http:")]


@pytest.mark.parametrize(
    ("request_bytes", "status", "cause"),
    [
        (b"GET /" + b"a" * 9000, 431, "8190 bytes"),
        (GET + b"X: " + b"a" * 9000, 431, "8190 bytes"),
        (GET + b"X: a\r\n" * 70 + b"\r\n", 431, "64 headers"),
        (PUT + b"Content-Length: 11000000\r\nExpect: 100-continue\r\n\r\n", 413, "limit"),
        (
            b"POST /accounts/login HTTP/1.1\r\nHost: localhost\r\nContent-Length: 20000\r\n\r\n",
            413,
            "16384",
        ),
        (PUT + b"Transfer-Encoding: chunked\r\n\r\na80000\r\n" + b"a" * 0xA80000, 413, "limit"),
        (PUT + b"Content-Encoding: gzip\r\nContent-Length: 1\r\n\r\na", 415, "compressed"),
        (PUT + b"Content-Length: 1\r\nContent-Length: 2\r\n\r\n", 400, "not valid HTTP"),
        (b"*1\r\n$4\r\nPING\r\n", 400, "not valid HTTP"),
    ],
    ids=lambda value: str(value)[-25:],
)
def test_a_request_past_a_limit_is_refused_before_it_ends(pair, request_bytes, status, cause):
    with raw_connection(pair[0].console_url) as connection:
        connection.sendall(request_bytes)
        answered, message = read_answer(connection)
    assert answered == status
    assert cause in message


def test_a_malformed_chunk_in_mid_body_is_refused_at_once(serve):
    server, http = serve(http_timeout=600, store=["Tokens"])
    with raw_connection(server.console_url) as connection:
        connection.sendall(PUT + b"Transfer-Encoding: chunked\r\nExpect: 100-continue\r\n\r\n")
        assert connection.recv(100).startswith(b"HTTP/1.1 100")
        connection.sendall(b'13\r\n{"stringValue":"v"}\r\nnot a length\r\n')
        assert read_answer(connection) == (400, "the body's framing is not valid HTTP")
    assert http.get(KEY).status_code == 404


def test_slow_senders_and_readers_are_dropped(serve):
    server, _ = serve(http_timeout=1, store=["Tokens"])
    server.client().execute_command("OS.STORE", "Tokens", "k", b"x" * 20_000_000)
    silent, in_headers, in_body, not_reading = (raw_connection(server.console_url) for _ in "1234")
    with silent, in_headers, in_body, not_reading:
        in_headers.sendall(GET)
        in_body.sendall(PUT + b"Content-Length: 100\r\n\r\n{")
        not_reading.sendall(GET + b"\r\n")
        assert read_answer(in_body)[0] == 408
        in_body.close()
        assert read_answer(silent)[0] == read_answer(in_headers)[0] == 408
        wait_until(lambda: not http_clients(server))


def test_clients_that_leave_while_they_wait_for_a_turn_hold_up_nobody(monkeypatch):
    monkeypatch.setattr(turns, "SHARE_SECONDS", 0)

    async def queue_and_leave():
        shared = turns.Turns(asyncio.get_running_loop())
        for leaving_after in range(6):
            tasks = [asyncio.create_task(shared.take()) for _ in range(10)]
            for _ in range(leaving_after):
                await asyncio.sleep(0)
            for task in tasks[:7]:
                task.cancel()
            await asyncio.wait_for(asyncio.gather(*tasks[7:]), 30)
        return [task.done() for task in tasks]

    assert all(asyncio.run(queue_and_leave()))


def test_a_client_that_asks_is_told_to_send_its_body(pair):
    body = json.dumps(text("v")).encode()
    with raw_connection(pair[0].console_url) as connection:
        connection.sendall(PUT + b"Expect: 100-continue\r\nContent-Length: %d\r\n\r\n" % len(body))
        assert connection.recv(100) == b"HTTP/1.1 100 Continue\r\n\r\n"
        connection.sendall(body)
        assert read_answer(connection)[0] == 201


def test_damaged_requests_break_nothing(pair, http):
    chance = random.Random(0)
    whole = PUT + b'Authorization: Basic OnA=\r\nContent-Length: 19\r\n\r\n{"stringValue":"v"}'
    for _ in range(200):
        damaged = bytearray(whole.replace(b" HTTP", b"?confirmable=false HTTP"))
        for _ in range(chance.randrange(1, 4)):
            damaged[chance.randrange(len(damaged))] = chance.choice(b"\0\xff\xc3%/?#:[ \r\na")
        with raw_connection(pair[0].console_url) as connection:
            # Whatever the damage has left unfinished, this ends it.
            connection.sendall(damaged + b"\r\n" * 20)
            assert read_answer(connection)[0] != 500, damaged
    assert http.get("/health").status_code == 200


def test_a_connection_is_a_client_like_any_other(serve):
    server, http = serve(maxclients=2)
    redis = server.client(single_connection_client=True)
    http.get("/health")
    with raw_connection(server.console_url) as extra:
        extra.sendall(GET + b"\r\n")
        assert read_answer(extra) == (503, "max number of clients reached")
    (listed,) = [each for each in redis.client_list() if each["addr"].startswith("http:")]
    assert redis.client_kill_filter(_id=listed["id"]) == 1


def test_leaving_ends_a_wait_for_a_lock(pair, run):
    server = pair[0]
    server.clock.freeze()
    token = run("OS.LOCK", "Tokens", "k")
    with raw_connection(server.console_url) as connection:
        connection.sendall(PUT + b'Content-Length: 19\r\n\r\n{"stringValue":"v"}')
        server.wait_for_blocked()
    wait_until(lambda: not http_clients(server))
    run("OS.UNLOCK", token)
    assert run("OS.RETRIEVEALLKEYS", "Tokens") == []


def test_a_write_is_answered_only_once_it_is_on_disk(serve, tmp_path, monkeypatch):
    server, http = serve(dir=str(tmp_path), store=["Tokens"])
    http.put(KEY, json=text("first"))
    is_syncing, may_sync, sync = Event(), Event(), File.sync

    def slow_sync(file):
        is_syncing.set()
        may_sync.wait(30)
        sync(file)

    monkeypatch.setattr(File, "sync", slow_sync)
    with ThreadPoolExecutor(1) as pool:
        writing = pool.submit(http.put, KEY, json=text("second"))
        assert is_syncing.wait(30)
        assert http.get("/health").status_code == 200
        assert not writing.done()
        may_sync.set()
        assert writing.result().status_code == 201
    assert server.client().execute_command("OS.RETRIEVE", "Tokens", "k") == b"second"


def test_a_test_servers_address_lasts_through_resets_and_outages(pair, run):
    server = pair[0]
    url = server.console_url
    for step in [server.restart, server.reset, lambda: server.port, lambda: run("TEST.RESET")]:
        step()
        assert server.console_url == url
        assert httpx.get(f"{url}/health", trust_env=False, verify=False).status_code == 200
    with server.faults.down(), pytest.raises(ConnectionError):
        raw_connection(url)
    raw_connection(url).close()


def test_the_port_is_off_until_set_and_follows_bind(tmp_path):
    port = free_port()
    url = f"http://127.0.0.1:{port}"
    with ServerProcess(tmp_path) as server, server.connect() as redis:
        assert redis("CONFIG", "SET", "http-port", port) == "OK"
        assert httpx.get(url + STORES, trust_env=False, verify=False).status_code == 200
        assert f"name=http,bind=127.0.0.1,bind=-::1,port={port}" in str(redis("INFO", "server"))
        redis("CONFIG", "SET", "http-port", 0)
        with pytest.raises(ConnectionError):
            raw_connection(url)


def test_a_server_prints_the_address_and_stops_with_clients_connected(tmp_path):
    port = free_port()
    url = f"http://127.0.0.1:{port}"
    with ServerProcess(tmp_path, "--http-port", port) as server, raw_connection(url):
        server.process.terminate()
        assert server.process.wait(10) == 0
        assert url in server.output()


def python(source):
    command = [sys.executable, "-c", source]
    return subprocess.run(command, env=CHILD_ENVIRONMENT, capture_output=True, text=True)


def test_nothing_is_imported_while_it_is_off():
    result = python(
        "import sys, respstore, respstore.server.process.standalone\n"
        "respstore.Server().port\n"
        "print([name for name in sys.modules if 'aiohttp' in name or 'server.http' in name])"
    )
    assert result.stdout == "[]\n", result.stderr


def test_without_the_extra_the_error_names_it():
    result = python(
        "import sys, respstore\nsys.modules['aiohttp'] = None\nrespstore.Server().console_url"
    )
    assert "pip install 'respstore[http]'" in result.stderr


def test_a_taken_port_is_an_error(pair):
    with pytest.raises(respstore.ConfigError, match="in use"):
        respstore.Server(http_port=pair[0].console_url.rpartition(":")[2])


@pytest.mark.parametrize("has_number", [False, True])
def test_run_serves_the_console(has_number):
    options = ["--http-port", str(free_port())] if has_number else ["--http-port"]
    source = (
        "import os, urllib.request as u; url = os.environ['RESPSTORE_HTTP_URL']\n"
        "print(url, u.build_opener(u.ProxyHandler({})).open(url + '/health').status)"
    )
    command = [*RESPSTORE, "run", *options, "--", sys.executable, "-c", source]
    result = subprocess.run(command, env=CHILD_ENVIRONMENT, capture_output=True, text=True)
    url, status = result.stdout.split()
    assert status == "200" and url in result.stderr
    assert not has_number or url.endswith(options[1])

"""An exception at any point of an in-process call leaves the server whole and free."""

import asyncio
import contextlib
import itertools
import signal
import sys

import pytest

import respstore
from tests.support.systems import needs_unix

FIELDS = [f"k{number}" for number in range(20)]


class Interrupted(BaseException):
    pass


class JobTimedOutError(Exception):
    pass


@contextlib.contextmanager
def raising(error, name="SIGUSR1"):
    def handler(*_):
        raise error

    number = signal.Signals[name]
    previous = signal.signal(number, handler)
    try:
        yield
        assert signal.getsignal(number) is handler
    finally:
        signal.signal(number, previous)


def at_call(position, act):
    """Act as the thread enters its nth Python function, which is where handlers run."""
    calls = itertools.count()

    def trace(frame, event, argument):
        # Python ignores an exception in a finalizer.
        if next(calls) >= position and not is_in_finalizer(frame):
            sys.settrace(None)
            act()

    sys.settrace(trace)


def is_in_finalizer(frame):
    while frame is not None and frame.f_code.co_name not in ("__del__", "_remove", "remove"):
        frame = frame.f_back
    return frame is not None


def count_all(transaction):
    for key in FIELDS:
        transaction.incr(key)
    return transaction.execute()


def interrupt_everywhere(server, threads, call, act, error, step):
    """Yields what another thread sees after each interruption, until the call gets through."""
    observer = server.client()
    for position in itertools.count(0, step):
        try:
            at_call(position, act)
            call()
        except error:
            yield threads.submit(observer.mget, FIELDS).result(30)
        else:
            was_never_reached = sys.gettrace() is not None
            sys.settrace(None)
            assert was_never_reached, "the exception was swallowed"
            assert position > 2
            return


@needs_unix
@pytest.mark.parametrize("error", [Interrupted, JobTimedOutError])
def test_a_signal_never_splits_a_transaction(server, threads, error):
    def call():
        count_all(server.client(retry=None).pipeline())

    def act():
        signal.raise_signal(signal.SIGUSR1)

    call()
    with raising(error):
        for seen in interrupt_everywhere(server, threads, call, act, error, 13):
            assert len(set(seen)) == 1


@needs_unix
@pytest.mark.filterwarnings("ignore:coroutine .* was never awaited")
def test_nor_an_async_one(server, threads):
    def call():
        with contextlib.closing(count_all(batch)) as coroutine, contextlib.suppress(StopIteration):
            while True:
                coroutine.send(None)

    def act():
        signal.raise_signal(signal.SIGUSR1)

    async def main():
        await count_all(batch)
        for seen in interrupt_everywhere(server, threads, call, act, Interrupted, 13):
            assert len(set(seen)) == 1
            assert await client.echo("mine") == b"mine"
            await batch.reset()  # The signal may have cut redis-py's own call of this short.

    client = server.async_client(retry=None, socket_timeout=None)
    batch = client.pipeline()
    with raising(Interrupted):
        asyncio.run(main())


@pytest.mark.parametrize("listens", [False, True])
def test_any_other_exception_leaves_the_server_free_and_replies_in_order(server, threads, listens):
    def act():
        raise Interrupted

    if listens:
        assert server.port
    client = server.client(retry=None, max_connections=10_000)
    client.ping()
    for _ in interrupt_everywhere(server, threads, lambda: client.incr("k0"), act, Interrupted, 1):
        assert client.echo("mine") == b"mine"


@needs_unix
def test_a_signal_leaves_the_controls_usable(server, threads):
    def call():
        server.clock.advance(1)
        server.restore(server.snapshot())

    def act():
        signal.raise_signal(signal.SIGUSR1)

    count_all(server.client().pipeline())
    with raising(Interrupted):
        for seen in interrupt_everywhere(server, threads, call, act, Interrupted, 7):
            assert set(seen) == {b"1"}


@needs_unix
@pytest.mark.parametrize("request_", [("EVAL", "while true do end", 0), ("BLPOP", "q", 0)])
def test_a_signal_ends_a_call_that_would_never_return(request_):
    client = respstore.Server(busy_reply_threshold=1).client(socket_timeout=None)
    client.eval("return 1", 0)
    with raising(JobTimedOutError, "SIGALRM"), pytest.raises(JobTimedOutError):
        signal.setitimer(signal.ITIMER_REAL, 0.1)
        client.execute_command(*request_)
    client.rpush("q", "x")
    assert client.llen("q") == 1

import dataclasses
import enum
import inspect
import io
import os
import re
import subprocess
import sys
import threading
from datetime import UTC, date, datetime
from decimal import Decimal
from pathlib import Path

import pytest

from respstore.client import ObjectStore
from tests.support.stores import wait_for_blocked, wait_for_renewal


class Colour(enum.IntEnum):
    RED = 1


@dataclasses.dataclass
class Point:
    x: int


@pytest.fixture
def counted(store):
    """Makes a cached function whose answer is how often it has run."""

    def make(**options):
        runs = []

        @store.cached(**options)
        def count(*args, **kwargs):
            runs.append(1)
            return len(runs)

        return count

    return make


@pytest.mark.parametrize("options", [{}, {"key": lambda value: value}])
def test_different_arguments_never_share_an_entry(counted, options):
    count = counted(**options)
    values = [
        *(1, "1", True, 1.0, b"1", Decimal(1), Colour.RED, Point(1), Path("1"), None, "None", ""),
        *([1], (1,), {1}, {1: 1}, {"1": 1}, ["a,b"], ["a", "b"], ["a','b"], [[], []], [[[]]], int),
        *(date(2026, 1, 1), datetime(2026, 1, 1), datetime(2026, 1, 1, tzinfo=UTC), "#", "##"),
    ]
    expected = list(range(1, len(values) + 1))
    assert [count(value) for value in values] == expected
    assert [count(value) for value in values] == expected


def test_a_key_is_the_name_and_a_digest_of_the_bound_arguments(store):
    @store.cached
    def total(a, b=2):
        return a + b

    assert total(1) == total(1, 2) == total(b=2, a=1) == 3
    [key] = store.retrieve_all_keys()
    assert re.fullmatch(re.escape(f"{total.__qualname__}@{__name__}:") + "[0-9a-f]{64}", key)
    assert list(inspect.signature(total).parameters) == ["a", "b"]


def test_keys_are_the_same_in_every_process_but_not_for_every_script(server, store, tmp_path):
    script = (
        "import sys, respstore\n"
        "@respstore.ObjectStore(sys.argv[1], 's').cached\n"
        "def f(value): return sys.argv[2]\n"
        "print(f([{'a', 'b', 'c', 'd'}, dict.fromkeys('abcd')]))"
    )

    def run(name, seed):
        (tmp_path / name).write_text(script)
        environment = os.environ | {"PYTHONHASHSEED": seed, "PYTHONPATH": os.pathsep.join(sys.path)}
        command = [sys.executable, tmp_path / name, server.url, seed]
        return subprocess.check_output(command, env=environment, text=True).strip()

    assert [run("a.py", "1"), run("a.py", "2"), run("b.py", "3")] == ["1", "1", "3"]


def test_an_argument_with_no_stable_encoding_is_an_error(counted):
    count, loop = counted(), []
    loop.append(loop)
    for value in (object(), [lambda: 1], iter([]), loop):
        with pytest.raises(TypeError, match="no stable encoding; pass key="):
            count(value)


def test_two_functions_never_share_an_entry(store):
    def times(factor):
        def multiply(x):
            return factor * x

        return multiply

    def unnamed(function):
        return lambda x: function(x)

    def plus(x):
        return x + 4

    first_plus = plus

    def plus(x):
        return x + 5

    functions = [times(2), times(3), lambda x: x + 3, first_plus, plus, lambda x: x + 6]
    functions += [unnamed(times(8)), unnamed(times(9))]
    cached = [store.cached(function) for function in functions]
    assert [function(1) for function in cached] == [2, 3, 4, 5, 6, 7, 8, 9]


def test_methods(store):
    class Shop:
        stock = 1

        @store.cached(key=lambda self, item: item)
        def count(self, item):
            return self.stock

    shop = Shop()
    assert shop.count("a") == 1
    shop.stock = 2
    assert shop.count("a") == 1
    shop.count.invalidate(shop, "a")
    assert shop.count("a") == 2


def test_invalidation_removes_only_its_own(store, counted):
    short, longer = counted(name="f"), counted(name="f2")
    store.store("other", 0)
    assert [short("a"), short("b"), longer("a")] == [1, 2, 1]
    short.invalidate("a")
    short.invalidate("never cached")
    assert [short("a"), short("b")] == [3, 2]
    short.invalidate_all()
    assert [short("b"), longer("a"), store.retrieve("other")] == [4, 1, 0]


def test_on_default_it_uses_a_bounded_transient_store(server, plain):
    assert ObjectStore(server.url).cached(lambda: 1)() == 1
    assert plain.dbsize() == 0
    info = ObjectStore(server.url, "respstore_cache").info()
    assert info.items() >= {"persistent": "no", "max-entries": 10000, "entries": 1}.items()


def test_when_bypasses_the_cache_both_ways(counted):
    count = counted(key=lambda live: "k", when=lambda live: not live)
    assert [count(True), count(False), count(True), count(False)] == [1, 2, 3, 2]


def test_unless_tests_the_result(counted):
    count = counted(unless=lambda result: result < 3)
    assert [count() for _ in range(4)] == [1, 2, 3, 3]


def test_ttl_is_a_time_or_a_function_of_the_result(server, counted):
    server.clock.freeze()
    fixed, varying = counted(name="a", ttl=15), counted(name="b", ttl={1: 0, 2: 5, 3: None}.get)
    assert [fixed(), varying(), varying(), varying()] == [1, 1, 2, 2]
    server.clock.advance(10)
    assert [fixed(), varying()] == [1, 3]
    server.clock.advance(1000)
    assert [fixed(), varying()] == [2, 3]


def test_respond_combines_a_hit_with_the_new_call(counted):
    count = counted(key=lambda who: "k", respond=lambda answer, who: f"{answer} for {who}")
    assert [count("ann"), count(who="bo")] == [1, "1 for bo"]


def test_each_hit_is_a_fresh_and_exact_copy(store):
    cached = store.cached(lambda: {1: [(2, 3)]})
    for _ in range(3):
        assert cached().pop(1) == [(2, 3)]


def test_exceptions_are_not_cached_and_pass_the_fill_on(server, store):
    server.clock.freeze()
    outcomes = iter([StopIteration(), KeyboardInterrupt(), 1])

    @store.cached(name="flaky")
    def flaky():
        outcome = next(outcomes)
        if isinstance(outcome, BaseException):
            raise outcome
        return outcome

    for error in (StopIteration, KeyboardInterrupt):
        with pytest.raises(error):
            flaky()
    assert flaky() == flaky() == 1


def test_generators_and_unseekable_streams_are_not_cached(store):
    def lines():
        yield b"a"

    class Pipe(io.BytesIO):
        def seekable(self):
            return False

    for function in (lines, lambda: iter([b"a"]), lambda: Pipe(b"a")):
        cached = store.cached(function)
        assert list(cached()) == list(cached()) == [b"a"]
    assert store.retrieve_all_keys() == []


def test_an_answer_the_store_refuses_is_still_returned(server, caplog):
    cached = ObjectStore(server.url, "s", max_value_size=2).cached(lambda: "long")
    assert cached() == cached() == "long"
    assert caplog.text.count("runs uncached") == 1


def test_the_lease_is_renewed_during_a_slow_fill(server, store, plain):
    server.clock.freeze()

    @store.cached(lease=0.06, name="slow", version="")
    def slow():
        for _ in range(3):
            server.clock.advance(0.04)
            wait_for_renewal(plain)
        return 1

    slow()
    assert list(store.retrieve_all().values()) == [1]


@pytest.mark.parametrize("options", [{"synchronized": False}, {"wait": 0.02}])
def test_a_caller_that_does_not_wait_runs_the_function_too(store, threads, options):
    both = threading.Barrier(2, timeout=60)
    meet = store.cached(lambda: both.wait(), **options)
    assert {call.result() for call in [threads.submit(meet), threads.submit(meet)]} == {0, 1}


def test_recursion(server, store):
    server.clock.freeze()

    @store.cached
    def fibonacci(n):
        return n if n < 2 else fibonacci(n - 1) + fibonacci(n - 2)

    @store.cached(key=lambda n: "always the same")
    def depth(n):
        return n and depth(n - 1) + 1

    assert (fibonacci(30), depth(5)) == (832040, 5)


@pytest.mark.parametrize("size", [2, 3])
def test_fills_that_wait_for_each_other_in_a_circle_do_not_hang(store, threads, size):
    all_filling = threading.Barrier(size, timeout=60)

    @store.cached(key=lambda place, outer: place, wait=None)
    def link(place, outer):
        if outer:
            all_filling.wait()
            link((place + 1) % size, False)
        return place

    calls = [threads.submit(link, place, True) for place in range(size)]
    assert [call.result(60) for call in calls] == list(range(size))


def test_a_nested_call_waits_for_a_fill_that_is_only_slow(server, store, plain, threads):
    server.clock.freeze()
    started, finish, runs = threading.Event(), threading.Event(), []

    @store.cached
    def inner():
        runs.append(1)
        started.set()
        return finish.wait(60)

    first = threads.submit(inner)
    started.wait(60)
    nested = threads.submit(store.cached(lambda: inner()))
    for _ in range(4):
        wait_for_blocked(plain, 1)
        server.clock.advance(1)
    finish.set()
    assert (first.result(), nested.result(), runs) == (True, True, [1])


def test_misuse_is_refused_when_decorating(store):
    async def coroutine():
        pass

    with pytest.raises(TypeError, match="AsyncObjectStore"):
        store.cached(coroutine)
    with pytest.raises(TypeError, match="'tll'"):
        store.cached(tll=1)(lambda: 1)
    with pytest.raises(ValueError, match="':'"):
        store.cached(name="a:b")(lambda: 1)

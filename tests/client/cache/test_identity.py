"""No caller gets an answer that was computed for another function or captured value."""

import asyncio
import dataclasses
import functools
import operator
from collections import Counter, namedtuple
from types import SimpleNamespace
from unittest import mock

import pydantic
import pytest

from respstore.client import AsyncObjectStore, ObjectStore
from tests.client.cache.callables import Opaque, echo, suffixed


@dataclasses.dataclass
class User:
    name: str

    def greet(self):
        return self.name

    def __call__(self):
        return self.name

    @classmethod
    def kind(cls):
        return cls.__name__


class Admin(User):
    pass


class Account(pydantic.BaseModel):
    name: str
    secret: pydantic.SecretStr = pydantic.SecretStr("")


def with_default(function, name):
    @functools.wraps(function)
    def wrapper(*args, _name=name):
        return function(_name)

    return wrapper


def over(value, read):
    return lambda: read(value)


def with_attribute(name):
    def greet():
        return greet.name

    greet.name = name
    return greet


def class_with(given):
    class Local:
        name = given

        @classmethod
        def greet(cls):
            return cls.name

    return Local


# Each makes, from a name, a callable that returns that name.
CARRIERS = {
    "constant": lambda name: lambda: name,
    "dict": lambda name: over({"user": name}, lambda it: it["user"]),
    "list": lambda name: over([name], lambda it: it[0]),
    "dataclass": lambda name: over(User(name), lambda it: it.name),
    "model": lambda name: over(Account(name=name), lambda it: it.name),
    "namespace": lambda name: over(SimpleNamespace(name=name), lambda it: it.name),
    "functions in a list": lambda name: over([lambda: name], lambda it: it[0]()),
    "default": lambda name: lambda name=name: name,
    "default of a captured function": lambda name: over(None, lambda _, name=name: name),
    "method": lambda name: User(name).greet,
    "captured method": lambda name: over(User(name).greet, lambda it: it()),
    "built-in method": lambda name: name.lower,
    "captured built-in method": lambda name: over({1: name}.get, lambda it: it(1)),
    "callable object": User,
    "captured callable object": lambda name: over(User(name), lambda it: it()),
    "partial": lambda name: functools.partial(echo, name),
    "partial by keyword": lambda name: functools.partial(echo, value=name),
    "partial of a dict": lambda name: functools.partial(dict.get, {1: name}, 1),
    "wrapper": lambda name: suffixed(echo, name),
    "wrapper's default": lambda name: with_default(echo, name),
    "wrapper of a wrapper": lambda name: suffixed(suffixed(echo, name), ""),
    "lru_cache": lambda name: functools.cache(lambda: name),
    "function's attribute": with_attribute,
    "class made by a function": lambda name: class_with(name).greet,
}


@pytest.mark.parametrize("make", CARRIERS.values(), ids=CARRIERS)
def test_what_a_function_carries_is_part_of_its_key(store, make):
    cached = [store.cached(make(name)) for name in ("ann", "bob", "ann")]
    assert [each() for each in cached] == ["ann", "bob", "ann"]
    assert [each.cache_info().hits for each in cached] == [0, 0, 1]


@pytest.mark.parametrize("make", CARRIERS.values(), ids=CARRIERS)
def test_so_it_is_with_a_key_that_leaves_it_out(store, make):
    cached = [store.cached(make(name), key=lambda: "k") for name in ("ann", "bob", "ann")]
    assert [each() for each in cached] == ["ann", "bob", "ann"]


@pytest.mark.parametrize(
    "make",
    [
        lambda user: lambda: user.name,
        lambda user: over({"user": user}, lambda it: it["user"].name),
        lambda user: over(user.greet, lambda it: it()),
        lambda user: user.greet,
        lambda user: user,
        lambda user: functools.partial(Opaque.greet, user),
        lambda user: suffixed(echo, user),
    ],
)
def test_what_cannot_be_spelled_needs_a_name_or_a_key(store, make):
    with pytest.raises(TypeError, match="pass name= or key="):
        store.cached(make(Opaque("ann")))()
    for name in ("ann", "bob", "ann"):
        assert store.cached(make(Opaque(name)), name=name)() == name
        assert store.cached(make(Opaque(name)), key=functools.partial(str, name))() == name
    assert store.info()["entries"] == 4


class Request:
    """Like Django's, it finds its user when asked."""

    def __init__(self, name):
        self._name = name
        self.database = Opaque(object())
        self.queries = 0

    @property
    def user(self):
        user = Opaque(self._name)
        user.pk = ord(self._name[0])
        return user

    @property
    def body(self):
        raise OSError("already read")

    def page(self, number):
        self.queries += 1
        return self.user.name if self.queries else self.body


@pytest.mark.parametrize(
    "make",
    [
        lambda request: lambda page: request.user.name,
        lambda request: lambda page: request.user.greet(),
        lambda request: lambda page: Opaque.greet(request.user),
        lambda request: lambda page: request.database.greet() and request.user.name,
        lambda request: lambda page: "".join(request.user.name for _ in range(page)),
        lambda request: suffixed(lambda page: request.user.name, ""),
        lambda request: request.page,
    ],
)
def test_a_key_of_the_arguments_alone_does_not_mix_users_up(store, make):
    def handler(name):
        return store.cached(make(Request(name)), key=lambda page: page)

    cached = [handler(name) for name in ("ann", "bob", "ann")]
    assert [each(1) for each in cached] == ["ann", "bob", "ann"]
    assert [each.cache_info().hits for each in cached] == [0, 0, 1]
    handler("admin").invalidate(1)
    assert store.info()["entries"] == 0


def test_a_key_that_captures_speaks_for_what_the_function_captures(store):
    def handler(request):
        return store.cached(lambda: request.queries, key=lambda: request.user.pk)

    first, second = Request("ann"), Request("ann")
    second.queries = 5
    assert [handler(each)() for each in (first, second)] == [0, 0]


def test_invalidate_refuses_arguments_that_no_call_has(store):
    @dataclasses.dataclass
    class Shop:
        @store.cached
        def price(self, product):
            return 1

    shop = Shop()
    shop.price("p1")
    for args, kwargs in [(["p1"], {}), ([], {}), ([shop], {"produce": "p1"})]:
        with pytest.raises(TypeError, match="a method's self too"):
            shop.price.invalidate(*args, **kwargs)
    shop.price.invalidate(shop, "p1")
    assert store.info()["entries"] == 0


def test_database_numbers_have_their_own_answers_in_a_named_store(server, store):
    cached = [ObjectStore(f"{server.url}/{number}", "s").cached(echo) for number in (1, 2, 1)]
    assert [(each(7), each.cache_info().hits) for each in cached] == [(7, 0), (7, 0), (7, 1)]
    cached[1].invalidate(7)
    assert store.info()["entries"] == 0


def test_a_captured_variable_counts_as_it_is_at_each_call(store):
    @store.cached
    def who():
        return name + context["suffix"]

    name, context = "ann", {"suffix": "!"}
    assert who() == who() == "ann!"
    name = "bob"
    assert who() == "bob!"
    context["suffix"] = "?"
    assert who() == "bob?"
    context["suffix"] = "!"
    who.invalidate_all()
    context["suffix"] = "?"
    assert (who(), who.cache_info().hits) == ("bob?", 1)


def test_an_answer_is_not_stored_if_a_captured_variable_changed_meanwhile(url):
    async def main():
        @AsyncObjectStore(url).cached
        async def who():
            return user

        user = "ann"
        call = asyncio.create_task(who())
        await asyncio.sleep(0)  # The key has been made, and the server is being asked.
        user = "bob"
        assert await call == "bob"
        user = "ann"
        assert await who() == "ann"

    asyncio.run(main())


def test_an_answer_is_not_stored_if_an_argument_changed_before_the_run(url):
    async def main():
        @AsyncObjectStore(url).cached
        async def who(query):
            return query.pop("user")

        query = {"user": "ann"}
        call = asyncio.create_task(who(query))
        await asyncio.sleep(0)
        query["user"] = "bob"
        assert await call == "bob"
        assert [await who({"user": "ann"}) for _ in range(2)] == ["ann", "ann"]
        assert who.cache_info().hits == 1

    asyncio.run(main())


def test_callables_that_are_not_functions(store):
    named = [mock.Mock(return_value=3), operator.itemgetter(0)]
    cached = [store.cached(each, name=type(each).__name__) for each in named]
    cached += [store.cached(max), store.cached(functools.partial(min, key=operator.neg))]
    assert [each([3, 1]) for each in cached * 2] == [3] * 8
    assert [each.cache_info().hits for each in cached] == [1] * 4


def test_a_function_may_keep_a_tally_of_its_runs(store):
    log, counts, total = [], Counter(), 0

    def handle(user):
        @store.cached
        def profile():
            nonlocal total
            log.append(user)
            counts["runs"] += 1
            total += 1
            return user

        return profile()

    assert [handle(user) for user in ("ann", "bob", "ann")] == ["ann", "bob", "ann"]
    assert (log, counts["runs"], total) == (["ann", "bob"], 2, 2)


def test_a_value_that_is_only_put_somewhere_is_still_read(store):
    def make(name):
        def build():
            made = {}
            made["name"] = name
            return made

        return build

    assert [store.cached(make([name]))() for name in "ab"] == [{"name": ["a"]}, {"name": ["b"]}]


def test_classmethods_of_a_class_and_its_subclass(store):
    assert [store.cached(each.kind)() for each in (User, Admin)] == ["User", "Admin"]

    class Base:
        @store.cached
        @classmethod
        def outside(cls):
            return cls.__name__

        @classmethod
        @store.cached
        def inside(cls):
            return cls.__name__

    class Derived(Base):
        pass

    answers = [Base.outside(), Derived.outside(), Base.inside(), Derived().inside()]
    assert answers == ["Base", "Derived"] * 2


def test_a_wrapper_may_change_the_arguments(store):
    def total(a, b=2):
        return a + b

    @functools.wraps(total)
    def own_default(a, b=5):
        return total(a, b)

    @functools.wraps(total)
    def filled_in(*args):
        return total(*(*args, 5)[:2])

    @functools.wraps(total)
    def supplied(*args):
        return total(10, *args)

    for wrapper in (own_default, filled_in):
        cached = store.cached(wrapper)
        assert [cached(1), cached(1, 2)] == [6, 3]
    assert store.cached(supplied)() == 12


def test_arguments_that_are_equal_but_not_alike(store):
    @dataclasses.dataclass
    class Scaled:
        factor: dataclasses.InitVar[int]

        def __post_init__(self, factor):
            self.hidden = factor

    @store.cached
    def describe(*args, **kwargs):
        return repr([args, kwargs, getattr(args[0], "__dict__", None) if args else None])

    values = [
        {"a": 1, "b": 2},
        {"b": 2, "a": 1},
        Counter(a=1, b=2),
        0.0,
        -0.0,
        Scaled(1),
        Scaled(2),
    ]
    values += [User("a"), Admin("a"), namedtuple("Pair", "a b")(1, 2), (1, 2), [1, 2]]
    for _ in range(2):
        assert [describe(each) for each in values] == [describe.__wrapped__(v) for v in values]
        assert describe(a=1, b=2) != describe(b=2, a=1)
    assert describe.cache_info().misses == len(values) + 2
    describe.invalidate({"a": 1, "b": 2})
    describe({"b": 2, "a": 1})
    assert describe.cache_info().misses == len(values) + 3


def test_models_as_arguments(store):
    @store.cached
    def reveal(account):
        return [account.secret.get_secret_value(), sorted(account.model_fields_set)]

    accounts = [Account(name="a"), Account(name="a", secret=""), Account(name="a", secret="s")]
    for _ in range(2):
        assert list(map(reveal, accounts)) == list(map(reveal.__wrapped__, accounts))
    assert reveal.cache_info().hits == 3


def test_different_functions_share_the_name_that_they_are_given(store):
    def first():
        return 1

    def second():
        return 2

    assert [store.cached(each, name="shared")() for each in (first, second)] == [1, 1]

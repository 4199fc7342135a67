"""No caller gets an answer that another release of its code computed."""

import hashlib
import importlib.util
import os
import sys

import msgpack
import pytest

from respstore.client import ObjectStore
from tests.client.cache.callables import Opaque, echo, suffixed


@pytest.fixture
def release(store, tmp_path, monkeypatch):
    """Imports source as the module `main`, in which `store` is given."""
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    stamps = iter(range(1, 100))

    def load(source, folder="app"):
        path = tmp_path / folder / "main.py"
        path.parent.mkdir(exist_ok=True)
        path.write_text(source)
        os.utime(path, (0, next(stamps)))
        spec = importlib.util.spec_from_file_location("main", path)
        module = importlib.util.module_from_spec(spec)
        module.store, module.suffixed, module.Opaque = store, suffixed, Opaque
        monkeypatch.setitem(sys.modules, "main", module)
        spec.loader.exec_module(module)
        return module.price

    return load


SOURCE = """
RATES = {"tax": 2}
@store.cached()
def price(amount):
    return taxed(amount) + 1
def taxed(amount):
    return amount * RATES["tax"]
def unrelated():
    return 0
"""


@pytest.mark.parametrize("options", ["", "name='price'", "key=str"])
@pytest.mark.parametrize(
    ("old", "new", "answer"), [("+ 1", "+ 2", 22), ("amount *", "amount +", 13), (": 2", ": 3", 31)]
)
def test_each_release_has_its_own_answers_and_invalidates_both(release, options, old, new, answer):
    source = SOURCE.replace("cached()", f"cached({options})")
    releases = [release(source), release(source.replace(old, new))]
    for invalidate in (lambda: releases[0].invalidate(10), releases[1].invalidate_all, int):
        assert [each(10) for each in releases * 2] == [21, answer] * 2
        invalidate()
    assert [(each.cache_info().misses, each.cache_info().hits) for each in releases] == [(3, 3)] * 2


def test_comments_and_unrelated_code_leave_the_answers_alone(release):
    release(SOURCE)(10)
    edited = release("# Prices.\n" + SOURCE.replace("return 0", "return 1"))
    assert (edited(10), edited.cache_info().hits) == (21, 1)


def test_a_decorator_that_is_an_object_does_not_hide_a_change_of_code(release):
    source = (
        "import functools\n"
        "class Traced:\n"
        "    def __init__(self, f): functools.update_wrapper(self, f)\n"
        "    def __call__(self): return self.__wrapped__()\n"
        "@store.cached\n@Traced\ndef price(): return 1"
    )
    assert [release(text)() for text in (source, source.replace("1", "2"))] == [1, 2]


def test_a_change_of_codec_is_a_change_of_code(url):
    stores = [ObjectStore(url), ObjectStore(url, codec=msgpack)]
    assert [each.cached(echo)(1) for each in stores] == [1, 1]


def test_a_given_version_decides_alone(release):
    def pinned(version, source):
        return release(source.replace("cached()", f"cached(version={version})"))(10)

    edited = SOURCE.replace("+ 1", "+ 2")
    assert [pinned(1, SOURCE), pinned(1, edited), pinned(2, edited)] == [21, 21, 22]


def test_two_applications_with_the_same_main(release):
    source = "@store.cached\ndef price():\n    return __file__"
    assert release(source, "billing")() != release(source, "shop")()


def test_code_with_no_source_goes_by_its_globals(store):
    def load(rate):
        names = {"store": store, "RATE": rate, "__name__": "main"}
        exec("@store.cached\ndef price(): return helper()\ndef helper(): return RATE", names)
        return names["price"]

    assert [load(rate)() for rate in (1, 2, {"a": 1}, {"a": 2})] == [1, 2, {"a": 1}, {"a": 2}]


def test_a_definition_at_the_top_level_may_have_any_decorators(release):
    price = release(
        "@store.cached\n@(lambda f: suffixed(f, Opaque('!')))\ndef price():\n    return '1'"
    )
    assert (price(), price(), price.cache_info().hits) == ("1!", "1!", 1)


def test_definitions_in_a_loop_at_the_top_level(release):
    price = release(
        "price_list = []\n"
        "for suffix in 'ab':\n"
        "    @store.cached\n"
        "    @(lambda f: suffixed(f, suffix))\n"
        "    def price(): return '1'\n"
        "    price_list.append(price())\n"
        "price = price_list"
    )
    assert price == ["1a", "1b"]


def test_an_entry_of_release_0_2_is_read_until_the_code_changes(release, store, plain):
    key = "price@main:" + hashlib.sha256(b"tuple@builtins(10)").hexdigest()
    plain.execute_command(
        "OS.STORE", "s", key, '{"$type":"tuple","value":[{"$type":"bytes","value":"/w=="}]}'
    )
    price = release(SOURCE)
    assert price(10) == price(10) == (b"\xff",)
    assert release(SOURCE.replace("+ 1", "+ 2"))(10) == 22

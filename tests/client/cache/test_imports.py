"""A cached function's version follows its imports into its application's other files."""

import importlib
import itertools
import os
import sys

import pytest

RATES = "RATE = 2\ndef rate(): return RATE\ndef unrelated(): return 0\n"


@pytest.fixture
def deploy(store, tmp_path, monkeypatch):
    """Writes files into one folder, and returns `price` from a fresh import of `shop.main`."""
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    stamps = itertools.count(1)

    def load(files, folder="app"):
        root = tmp_path / folder
        for name, text in files.items():
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).write_text(text)
            os.utime(root / name, (0, next(stamps)))
        with monkeypatch.context() as patch:
            patch.syspath_prepend(root)
            try:
                price = store.cached(importlib.import_module("shop.main").price)
                return price(), price.cache_info().hits
            finally:
                for name in list(sys.modules):
                    if name.partition(".")[0] in ("shop", "shop_library"):
                        del sys.modules[name]

    return load


@pytest.mark.parametrize("folder", ["app", "site-packages"])
@pytest.mark.parametrize(
    "main",
    [
        "from shop.rates import rate\ndef price(): return rate()",
        "from shop.rates import RATE as TAX\ndef price(): return TAX",
        "from .rates import *\ndef price(): return rate()",
        "from . import rates\ndef price(): return rates.rate()",
        "import shop.rates\ndef price(): return shop.rates.RATE",
        "import shop.rates as r\ndef price(): return r.rate()",
        "def price():\n    from shop.rates import rate\n    return rate()",
        "from shop.api import rate\ndef price(): return rate()",
    ],
)
def test_only_a_change_in_what_it_uses_is_a_new_version(deploy, main, folder):
    files = {"shop/main.py": main, "shop/api/__init__.py": "from ..rates import rate"}
    texts = (RATES, RATES.replace("return 0", "return 1"), RATES.replace("2", "3"))
    outcomes = [deploy(files | {"shop/rates.py": text}, folder) for text in texts]
    assert outcomes == [(2, 0), (2, 1), (3, 0)]


def test_a_module_that_is_passed_around_counts_whole(deploy):
    main = {"shop/main.py": "from shop import rates\ndef price(): return vars(rates)['RATE']"}
    texts = (RATES, RATES.replace("2", "3"))
    assert [deploy(main | {"shop/rates.py": text}) for text in texts] == [(2, 0), (3, 0)]


def test_a_table_that_is_filled_in_at_the_top_level_counts(deploy):
    main = "RATES = {}\nRATES.update(tax=%d)\ndef price(): return RATES['tax']"
    assert [deploy({"shop/main.py": main % rate}) for rate in (2, 3)] == [(2, 0), (3, 0)]


@pytest.mark.parametrize(("folder", "hits"), [("app", 0), ("site-packages", 1)])
def test_a_neighbour_counts_unless_it_is_an_installed_library(deploy, folder, hits):
    main = {"shop/main.py": "import shop_library\ndef price(): return shop_library.rate() > 0"}
    deploy(main | {"shop_library.py": RATES}, folder)
    assert deploy(main | {"shop_library.py": RATES.replace("2", "3")}, folder) == (True, hits)


def test_imports_that_go_in_circles_or_lead_nowhere(deploy):
    files = {
        "shop/main.py": "def price(): return 1 if True else later()\n"
        "def later():\n    from shop.a import x\n    from ...far import y\n"
        "    from shop.broken import z\n    import absent\n    return x, y, z, absent.it",
        "shop/a.py": "from shop.b.x import x\nfrom shop.b import *",
        "shop/b.py": "from shop.a.x import x\nfrom shop.a import *",
        "shop/broken.py": "def (",
    }
    assert [deploy(files), deploy(files)] == [(1, 0), (1, 1)]

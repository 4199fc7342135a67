"""Runs the code of docs/other-languages.md, as it stands on the page."""

import re
from datetime import UTC, datetime
from decimal import Decimal

import pytest

from respstore import ObjectStore
from tests.support.paths import ROOT

pytestmark = pytest.mark.slow

PAGE = (ROOT / "docs/other-languages.md").read_text()


def blocks(language):
    return re.findall(rf"^```{language}\n(.*?)^```", PAGE, re.DOTALL | re.MULTILINE)


def test_the_node_recipe_is_safe_and_shares_with_python(server, output_of, run_program):
    for source in blocks("js"):
        (server.folder / source.split()[1]).write_text(source)
    assert "Blue kettle" in output_of(server.folder / "shop.js")
    with ObjectStore(server.url, "Stock") as stock:
        assert stock.retrieve("widgets") == 9

    names = {"url": server.url, "__name__": "example"}
    exec(*blocks("python"), names)
    with names["products"]:
        assert names["product"]("p1") == {"id": "p1", "name": "Blue kettle"}
        names["product"]("p2")
    run_program("node_recipe.js")


def test_values_are_stored_as_the_table_says(server):
    rows = re.findall(r"^\| `(.*?)` \| `(.*?)` \|", PAGE, re.MULTILINE)
    assert rows
    with ObjectStore(server.url) as store, server.connect() as connection:
        for value, text in rows:
            store.store("k", eval(value, {"datetime": datetime, "UTC": UTC, "Decimal": Decimal}))
            assert connection("GET k").decode() == text

"""Runs the examples that are Python code or requests typed into redis-cli."""

import re
from types import SimpleNamespace

import pytest

import respstore
from respstore.mule.command import main as import_mule
from tests.docs.pages import blocks
from tests.support.stores import Cli, orders_database
from tests.support.wire import Connection, Error, parse

PAGES = """
    ../README.md arrays.md cache-keys.md cache.md client.md json.md lock-tokens.md object-stores.md
    probabilistic.md scripting.md search-indexes.md search-queries.md search.md
    security.md time-series.md vector-sets.md
""".split()
TOKEN = re.compile(r"\d{16}")


def as_redis_cli_shows(reply):
    if isinstance(reply, list):
        return "\n".join(f"{n}) {as_redis_cli_shows(item)}" for n, item in enumerate(reply, 1))
    if isinstance(reply, Error):
        return f"(error) {reply}"
    if isinstance(reply, int):
        return f"(integer) {reply}"
    if reply is None:
        return "(nil)"
    return f'"{reply.decode()}"' if isinstance(reply, bytes) else reply


@pytest.fixture
def cli(server):
    """In RESP2, which is what redis-cli speaks."""
    with Connection(server.port) as connection:
        yield connection


def run_page(page, server, cli, **names):
    names |= {"url": server.url, "__name__": "example"}
    for language, text in blocks(page, "python", "console"):
        if language == "python":
            text = text.replace("redis://localhost:6379", server.url)
            exec(compile(text, page, "exec"), names)
            continue
        token = None
        for exchange in re.split(r"^> ", text, flags=re.MULTILINE)[1:]:
            command, expected = exchange.strip().split("\n", 1)
            cli.send(TOKEN.sub(token, command) if token else command)
            shown = as_redis_cli_shows(parse(cli.read_raw()))
            if given := TOKEN.search(shown):
                token = given[0]
            assert TOKEN.sub("token", shown) == TOKEN.sub("token", expected), command


@pytest.mark.parametrize("page", PAGES)
def test_pages_that_need_only_a_server(server, cli, page):
    server.clock.freeze()
    run_page(page, server, cli)


def test_outages():
    with respstore.SentinelGroup(name="main") as group:
        names = {"url": group.primary.url}
        sentinels = '[("sentinel-1", 26379), ("sentinel-2", 26379)]'
        for _, text in blocks("outages.md", "python"):
            exec(text.replace(sentinels, repr(group.sentinels)), names)
        with names["orders"] as orders:
            group.wait_for_replicas()
            orders.store("order-8", "paid")
            group.fail_over()
            assert orders.retrieve_all() == {"order-7": "accepted", "order-8": "paid"}


def test_recipes(server, cli):
    calls, handled = [], []
    database = orders_database()
    rows = database.execute("INSERT INTO orders VALUES (1, 9, 1), (2, 9, 1) RETURNING *").fetchall()
    inbox = [SimpleNamespace(id=name) for name in ("a", "b", "a")]

    def request_token(service, refresh_token=None):
        calls.append(service)
        return {"access_token": "a", "refresh_token": "r", "expires_in": 3600}

    def fetch_product(product_id):
        calls.append(product_id)
        return {"status": 200}

    run_page(
        "recipes.md",
        server,
        cli,
        request_token=request_token,
        fetch_product=fetch_product,
        database=database,
        handle=handled.append,
        inbox=inbox,
    )
    assert (calls, handled) == (["crm", "erp", "p1"], rows + inbox[:2])


def test_the_mule_example_prints_lines_that_a_server_takes(tmp_path, capsys):
    (_, xml), (_, yaml), (_, lines) = blocks("mule.md", "xml", "yaml", "conf")
    (tmp_path / "shop.xml").write_text(xml)
    (tmp_path / "prod.yaml").write_text(yaml)
    assert import_mule([f"{tmp_path}/shop.xml", "--properties", f"{tmp_path}/prod.yaml"]) == 0
    assert capsys.readouterr().out == lines
    stores = [line.removeprefix("store ") for line in lines.splitlines()]
    with respstore.Server(store=stores) as server, Cli(server) as cli:
        assert cli("OS.INFO Tokens_Store")["entry-ttl"] == 50
        assert cli("OS.INFO Product_Cache")["persistent"] == "no"

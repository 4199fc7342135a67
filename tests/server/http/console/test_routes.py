"""The routes beneath the console's pages, and the views that types declare for them."""

import random
import re
from base64 import b64decode, b64encode

import pytest

from respstore.values.types.registry import all_types


def spell(*commands):
    return [[b64encode(word.encode()).decode() for word in each.split()] for each in commands]


def change(http, reads, seen, *commands, **options):
    body = {"key": "aw==", "reads": spell(*reads), "seen": seen, "commands": spell(*commands)}
    return http.post("/console/api/change", json=body, **options)


def test_a_change_runs_only_if_the_reads_are_as_they_were_seen(pair):
    server, http = pair
    server.client().set("k", "old")
    assert change(http, ["GET k"], [None], "SET k new").status_code == 409
    assert change(http, ["HGET k f"], [None], "SET k new").status_code == 409
    assert server.client().get("k") == b"old"
    assert change(http, ["GET k"], ["b2xk"], "SET k new").status_code == 200
    assert server.client().get("k") == b"new"


@pytest.mark.parametrize("denied", ["-watch", "-multi", "-get"])
def test_a_change_that_cannot_be_guarded_is_not_made(pair, denied):
    server, http = pair
    server.client().execute_command("ACL", "SETUSER", "u", "on", ">p", "~*", "+@all", denied)
    assert change(http, ["GET k"], [None], "SET k new", auth=("u", "p")).status_code == 403
    assert not server.client().exists("k")


def test_commands_for_a_missing_store_do_not_fall_on_another(pair):
    server, http = pair
    body = {"store": b64encode(b"Gone").decode(), "commands": spell("SET k v")}
    assert http.post("/console/api/run", json=body).status_code == 404
    assert http.post("/console/api/typed?store=Gone", content="SET k v").status_code == 404
    assert not server.client().exists("k")


@pytest.mark.parametrize(
    "line", ["subscribe a", "MONITOR", "psync ? -1", "client reply off", "HELLO 3", "copy-all"]
)
def test_commands_that_need_their_own_connection_are_refused(serve, line):
    _, http = serve(rename_command=[["SYNC", "copy-all"]])
    for answer in (
        http.post("/console/api/typed", content=line),
        http.post("/console/api/run", json={"commands": spell(line)}),
    ):
        assert "needs a connection of its own" in answer.json()["message"]


def test_an_unfinished_transaction_is_said_to_be_dropped(pair):
    server, http = pair
    replies = http.post("/console/api/typed", content="MULTI\r\n\r\nSET k v\r\n").json()["replies"]
    assert "was dropped" in replies[-1]["error"]
    assert not server.client().exists("k")


def test_long_replies_are_cut_short_and_say_so(pair):
    server, http = pair
    server.client().set("long", "x" * 100)
    server.client().rpush("many", *range(6000))
    body = {"commands": spell("GET long", "LRANGE many 0 -1"), "string_bytes": 4}
    string, items = http.post("/console/api/run", json=body).json()["replies"]
    assert (b64decode(string["start"]), string["size"]) == (b"xxxx", 100)
    assert len(items) - 1 + items[-1]["more"] == 6000


def test_malformed_requests_get_errors_of_the_client(http):
    chance = random.Random(3)
    junk = [None, 1, -1, True, "", "é", "UElORw==", {}, [], [[]], [1], [["!"]], [["UElORw=="]]]
    names = ["commands", "store", "string_bytes", "key", "reads", "seen", "cursor", "options"]
    for _ in range(150):
        body = {name: chance.choice(junk) for name in chance.sample(names, 6)}
        route = chance.choice(["run", "change", "browse"])
        assert http.post(f"/console/api/{route}", json=body).status_code < 500, body
    for path in ["clients?start=-1", "clients?start=x", "export", "string?store=default"]:
        assert http.get(f"/console/api/{path}").status_code == 400
    assert http.post("/console/api/typed", content='GET "k').status_code == 400
    assert http.post("/console/api/import", content=b"\xff").status_code == 400
    assert http.post("/console/api/run", json={"commands": spell("PING") * 201}).status_code == 413


def test_every_route_needs_a_login(serve):
    _, http = serve(requirepass="secret")
    for route in ["about", "clients", "usage", "export?store=default", "string"]:
        assert http.get(f"/console/api/{route}").status_code == 401
    for route in ["run", "change", "browse", "typed", "import"]:
        assert http.post(f"/console/api/{route}", json={}).status_code == 401


def test_reading_renews_no_ttl_and_only_typed_commands_meet_faults(serve):
    server, http = serve(store=["Sessions entry-ttl 100 rolling-window 100"])
    client = server.client()
    server.clock.freeze()
    client.execute_command("OS.STORE", "Sessions", "k", "v")
    server.clock.advance(40)
    with server.faults.fail("get") as fault:
        body = {"store": b64encode(b"Sessions").decode(), "commands": spell("GET k")}
        assert http.post("/console/api/run", json=body).json() == {"replies": ["dg=="]}
        http.post("/console/api/typed", content="GET k")
        assert fault.hits == 1
    assert client.execute_command("OS.TTL", "Sessions", "k") == 60_000


def test_a_type_whose_commands_the_release_lacks_has_no_view(serve):
    _, http = serve(answer_as="7.2")
    assert not any(http.get("/console/api/about").json()["views"]["vectorset"].values())


def test_views_name_real_commands_and_pages_that_the_console_can_fill_in(serve):
    _, http = serve(answer_as="8.10")
    views = http.get("/console/api/about").json()["views"]
    assert list(views) == [each.name for each in all_types()]
    for view in views.values():
        table, document = view["table"] or {}, view["document"] or {}
        templates = [view["facts"], view["create"], *document.values()]
        labelled = view["actions"] + view["queries"] + table.get("cells", [])
        templates += [template for _, template in labelled] + [*(view["chart"] or {}).values()]
        templates += [table.get(name, "") for name in ("page", "exists", "add", "edit", "remove")]
        for command in ";".join(filter(None, templates)).split(";") if any(templates) else []:
            typed = {"typed": command.split()[0] + " "}
            assert http.get("/console/api/usage", params=typed).json(), command
        paging = {"key", "count", "cursor", "pattern", "start", "stop", "from"}
        assert set(re.findall(r"\{(.+?)\}", table.get("page", ""))) <= paging

"""How the console shows and edits each type of value, in real Chromium."""

import re

import pytest

pytestmark = pytest.mark.slow

expect = pytest.importorskip("playwright.sync_api").expect


def test_a_row_is_guarded_by_itself_and_keeps_its_ttl(tab):
    tab.redis.hset("h", mapping={"colour": "red", "visits": 1})
    tab.run("HEXPIRE", "h", 1000, "FIELDS", 1, "colour")
    tab.open_key("h")
    tab.click("Edit", tab.row("colour"))
    tab.dialog.wait_for()
    tab.redis.hincrby("h", "visits")
    tab.confirm("Save", {"Value": "blue"})
    assert tab.redis.hgetall("h") == {b"colour": b"blue", b"visits": b"2"}
    assert tab.redis.httl("h", "colour")[0] > 0
    tab.click("Add field")
    tab.submit("Add", {"Field": "visits", "Value": "0"})
    expect(tab.dialog.get_by_role("alert")).to_contain_text("exists already")

    tab.redis.rpush("l", "first", "second")
    tab.open_key("l")
    tab.click("Remove", tab.row("second"))
    tab.dialog.wait_for()
    tab.redis.lpush("l", "new")
    tab.submit("Remove")
    expect(tab.dialog.get_by_role("alert")).to_contain_text("changed meanwhile")
    assert tab.redis.llen("l") == 3


def test_a_hash_is_edited_on_a_server_that_answers_as_an_older_redis(open_console):
    tab = open_console(answer_as="7.2")
    tab.redis.hset("h", "colour", "red")
    tab.open_key("h")
    tab.click("Edit")
    tab.confirm("Save", {"Value": "blue"})
    assert tab.redis.hget("h", "colour") == b"blue"


@pytest.mark.parametrize(
    ("kind", "row", "fields", "edit", "read", "expected"),
    [
        ("list", "element", {"Element": "@"}, "Element", "LRANGE k 0 -1", [b"5"]),
        ("set", "member", {"Member": "@"}, None, "SCARD k", 1),
        ("zset", "member", {"Member": "@", "Score": "1"}, "Score", "ZCOUNT k 5 5", 1),
        ("stream", "entry", {"Fields and values": 'name "@ too"'}, None, "XLEN k", 1),
        (
            "vectorset",
            "element",
            {"Element": "@", "Dimensions": "2", "Vector": "1 0.5"},
            None,
            "VCARD k",
            1,
        ),
    ],
)
def test_each_type_is_created_added_to_and_edited(tab, kind, row, fields, edit, read, expected):
    def naming(word):
        return {label: text.replace("@", word) for label, text in fields.items()}

    tab.visit("keys")
    tab.click("New key")
    tab.dialog.get_by_role("combobox", name="Type", exact=True).select_option(kind)
    tab.confirm("Create", {"Key": "k"} | naming("alpha"))
    tab.click(f"Add {row}")
    tab.confirm("Add", naming("bravo"))
    expect(tab.row("bravo")).to_be_visible()
    tab.click("Remove", tab.row("alpha"))
    tab.confirm("Remove")
    expect(tab.row("alpha")).to_have_count(0)
    if edit:
        tab.click("Edit", tab.row("bravo"))
        tab.confirm("Save", {edit: "5"})
    assert tab.run(*read.split()) == expected


def test_pages_of_rows_leave_none_out(tab):
    names = [f"row-{number}" for number in range(230)]
    tab.redis.rpush("list", *names)
    tab.redis.sadd("set", *names)
    for name in names:
        tab.redis.xadd("stream", {"name": name})
    for key in ("list", "set", "stream"):
        tab.open_key(key)
        expect(tab.pane.get_by_role("heading")).to_have_text(key)
        table, step = tab.pane.get_by_role("table"), tab.pane.get_by_role("button", name="Next")
        seen = []
        while True:
            text = table.inner_text()
            seen += re.findall(r"row-\d+", text)
            if not (step.is_visible() and step.is_enabled()):
                break
            step.click()
            expect(table.get_by_text(seen[-1], exact=True)).to_have_count(0)
        assert sorted(seen) == sorted(names), key


def test_a_type_is_shown_by_what_it_declares_or_else_as_its_dump(tab):
    def declare(route):
        about = route.fetch().json()
        about["views"]["set"] = {}
        about["views"]["hash"] = {
            "facts": "HGETALL {key}",
            "actions": [["Count", "HINCRBY {key} {counter} 1"]],
        }
        route.fulfill(json=about)

    tab.page.route("**/console/api/about", declare)
    tab.redis.sadd("s", "AB")
    tab.redis.hset("h", "visits", 41)
    tab.open_key("s")
    expect(tab.pane).to_contain_text("41 42")
    tab.open_key("h")
    tab.click("Count")
    tab.confirm("Run", {"Counter": "visits"})
    expect(tab.pane.get_by_role("definition")).to_have_text("42")


def test_modules_types_are_edited_by_their_own_views(open_console):
    tab = open_console(answer_as="8.10")
    tab.run("JSON.SET", "document", "$", '{"n":1}')
    tab.open_key("document")
    tab.click("Edit")
    tab.confirm("Save", {"Value": '{"n": 2}'})
    expect(tab.pane).to_contain_text('"n": 2')
    tab.run("ARSET", "array", 5, "alpha")
    tab.open_key("array")
    tab.click("Remove", tab.row("alpha"))
    tab.confirm("Remove")
    assert not tab.redis.exists("array")


def test_a_short_series_is_drawn_sample_by_sample_and_can_be_edited(tab):
    tab.run("TS.ADD", "heat", 1000, 0.5, "LABELS", "room", "hall")
    tab.run("TS.MADD", "heat", 2000, "nan", "heat", 3000, -2.25)
    tab.open_key("heat")
    chart = tab.pane.get_by_role("region", name="Chart")
    expect(chart).to_contain_text("3 samples")
    expect(chart.locator("strong")).to_have_text("-2.25")
    expect(chart.locator("path.line")).to_have_attribute("d", "M0,0L0,0 1000,100")
    tab.click("Add sample")
    tab.confirm("Add", {"Timestamp": "4000", "Value": "7"})
    expect(chart.locator("strong")).to_have_text("7")


def test_a_long_series_is_drawn_from_averages(tab):
    tab.run("TS.CREATE", "wave", "LABELS", "room", "hall", "floor", "2")
    start = 1_790_000_000_000
    samples = [("wave", start + 1000 * n, n % 7) for n in range(2000)]
    tab.run("TS.MADD", *[word for sample in samples for word in sample])
    tab.open_key("wave")
    expect(tab.pane).to_contain_text("Averages over 4,998 milliseconds")


def test_a_json_document_and_the_probabilistic_types_are_shown(tab):
    tab.run("JSON.SET", "person", "$", '{"name":"Zoë","tags":["a","b"],"age":30}')
    tab.run("BF.ADD", "seen", "a")
    tab.run("TOPK.RESERVE", "top", 3)
    tab.run("TOPK.ADD", "top", "apple", "apple", "pear")
    tab.run("TDIGEST.CREATE", "digest")
    for key, text in {
        "person": "Zoë",
        "top": "apple",
        "digest": "Compression",
        "seen": "Capacity",
    }.items():
        tab.open_key(key)
        expect(tab.pane).to_contain_text(text)
    tab.click("Look up")
    tab.submit("Run", {"Item": "a"})
    expect(tab.dialog).to_contain_text("The answer is 1")

"""The console in real Chromium. It is one module, so that one browser serves all of it."""

import json
import random
import re

import pytest

import respstore
from tests.server.http.console.tab import Tab

pytestmark = pytest.mark.slow

expect = pytest.importorskip("playwright.sync_api").expect

MARKUP = '<img src=x onerror="alert(1)">'
AWKWARD = [
    b"plain",
    b"",
    b"line\r\nends\r",
    b"\xef\xbb\xbfwith a byte order mark",
    b"back\\slash \\x41\xff",
    bytes(range(256)),
    "Zoë \u202e reversed".encode(),
    b'{"id":12345678901234567890,"2":1.0,"1":"a  b","1":[]}',
    b'{ "spaces": "of its own" }\n',
]


def test_every_page_fits_a_narrow_screen_and_shows_markup_as_text(tab):
    tab.run("OS.DEFINE", MARKUP)
    tab.run("OS.ADVANCE", MARKUP, MARKUP, MARKUP, "TEXT")
    tab.redis.config_set("slowlog-log-slower-than", 0)
    tab.run("OS.LOCK", MARKUP, MARKUP, "LEASE", 600_000)
    tab.redis.config_set("slowlog-log-slower-than", 10_000_000)
    tab.redis.client_setname("<b>name</b>")
    tab.page.set_viewport_size({"width": 360, "height": 700})
    pages = {"overview": "primary", "clients": "<b>name</b>", "command": "Any command"}
    pages |= dict.fromkeys(["stores", "keys", "locks", "watermarks"], MARKUP)
    pages |= dict.fromkeys(["slowlog", "test"], "<img src=x")
    main = tab.page.locator("main")
    for page, text in pages.items():
        tab.visit(page, store=MARKUP)
        expect(main).to_have_attribute("data-page", page)
        expect(main).to_contain_text(text)
        assert main.evaluate("main => main.scrollWidth <= main.clientWidth"), page
        assert main.locator("img, b").count() == 0


def test_overview_follows_the_server_and_its_role(tab, open_console):
    port = tab.server.port
    replica = open_console(replicaof=f"127.0.0.1 {port}")
    tab.visit("overview")
    expect(tab.page.get_by_role("region", name="Replication")).to_contain_text("online")
    tab.redis.set("large", b"x" * (5 << 20))
    expect(tab.page.get_by_role("region", name="Memory").locator("strong")).to_contain_text("MB")
    tab = replica
    tab.visit("overview")
    expect(tab.page.get_by_role("region", name="Replication")).to_contain_text(f"127.0.0.1:{port}")


def test_overview_has_its_figures_as_the_oldest_redis(open_console):
    tab = open_console(answer_as="6.2")
    tab.redis.set("large", b"x" * (5 << 20))
    tab.visit("overview")
    expect(tab.page.get_by_role("region", name="Memory").locator("strong")).to_contain_text("MB")


def test_a_store_is_defined_altered_cleared_and_dropped(tab):
    tab.visit("stores")
    tab.click("Define a store")
    tab.submit("Define", {"Name": "Seen", "max-entries": "-1"})
    expect(tab.dialog.get_by_role("alert")).to_contain_text("must not be negative")
    tab.confirm("Define", {"max-entries": "5", "entry-ttl": "90"})
    row = tab.row("Seen")
    expect(row).to_contain_text("TTL 90 seconds")
    for number in range(4):
        tab.run("OS.STORE", "Seen", number, "x")

    tab.click("Alter", row)
    tab.submit("Save", {"max-entries": "3", "entry-ttl": ""})
    expect(tab.dialog).to_contain_text("Up to 1 of its 4 entries will be evicted")
    tab.confirm("Alter")
    expect(row).to_contain_text("at most 3")
    expect(row).not_to_contain_text("TTL")

    tab.run("OS.ADVANCE", "Seen", "orders", 7)
    tab.click("Clear", row)
    expect(tab.dialog).to_contain_text(re.compile("Clear Seen.*4 entries.*1 watermark: orders"))
    tab.confirm("Cancel")
    assert len(tab.run("OS.RETRIEVEALLKEYS", "Seen")) == 4
    tab.click("Clear", row)
    tab.confirm("Clear")
    assert tab.run("OS.RETRIEVEALLKEYS", "Seen") == []
    tab.click("Drop", row)
    tab.confirm("Drop")
    assert tab.run("OS.LIST") == [b"default", b"Tokens"]


def test_numbered_databases_and_private_stores_are_listed_and_opened(tab):
    tab.run("OS.STORE", "db:4", "in-four", "x")
    tab.run("OS.STORE", tab.run("OS.DEFINE", "*", "alias", "billing"), "in-private", "x")
    for store, key in [("db:4", "in-four"), ("billing", "in-private")]:
        tab.visit("stores")
        tab.page.get_by_role("link", name=store).click()
        expect(tab.keys).to_contain_text([key])


def test_a_store_is_exported_and_imported(tab, tmp_path):
    entries = {b"key %d" % number: value for number, value in enumerate(AWKWARD * 70)}
    tab.run("OS.MSTORE", "Tokens", len(entries), *entries, *entries.values())
    tab.visit("stores")
    export = tab.download("Export", tab.row("Tokens"))
    short = tmp_path / "short.jsonl"
    short.write_bytes(b"".join(export.read_bytes().splitlines(keepends=True)[:-1]))
    tab.click("Import")
    tab.field("File").set_input_files(short)
    tab.submit("Import", {"Into the store": "Copy"})
    expect(tab.dialog.get_by_role("alert")).to_contain_text("cut short")
    tab.field("File").set_input_files(export)
    tab.confirm("Import")
    assert tab.run("OS.MRETRIEVE", "Copy", len(entries), *entries) == list(entries.values())


def test_a_long_list_of_keys_is_loaded_as_it_is_scrolled_and_searched(tab):
    tab.redis.mset({f"key:{number}": "x" for number in range(5000)})
    tab.visit("keys")
    status = tab.page.locator(".status")
    expect(status).to_have_text("300 of 5,000 keys listed")
    tab.page.keyboard.press("End")
    expect(status).to_have_text("600 of 5,000 keys listed")
    assert tab.keys.count() < 60
    tab.page.keyboard.press("/")
    tab.page.keyboard.type("y:123")
    expect(status).to_have_text("11 of 5,000 keys match")
    tab.page.get_by_label("Search keys").fill("key:?7")
    expect(status).to_have_text("9 of 5,000 keys match")


def test_saving_without_typing_keeps_every_byte_and_the_deadline(tab):
    tab.server.clock.freeze()
    for number, value in enumerate(AWKWARD):
        key = b"\xff\x00/%d #&" % number
        tab.redis.set(key, value, ex=100)
        tab.open_key(key)
        expect(tab.pane.get_by_role("heading")).to_have_text(f"\\xff\\x00/{number} #&")
        tab.click("Edit")
        tab.confirm("Save")
        assert (tab.redis.get(key), tab.redis.ttl(key)) == (value, 100)


def test_every_notation_gives_back_the_bytes_that_it_was_given(tab):
    chance = random.Random(17)
    pieces = [*AWKWARD[2:5], b"\\", b"x", b"4f", b"\xc3", b"\xa9", b"\xed\xa0\x80", b"\n", b'"']
    samples = [b"".join(chance.choices(pieces, k=4)) + chance.randbytes(3) for _ in range(500)]
    tab.visit("overview")
    lost = tab.page.evaluate(
        """async (samples) => {
            const b = await import("./console/lib/bytes.js");
            const address = await import("./console/lib/address.js");
            return samples.filter((bytes) => {
                const box = document.createElement("textarea");
                const typed = (text) => ((box.value = text), box.value);
                const plain = b.toPlainText(bytes);
                const hash = new URL(address.link("keys", { key: bytes }), location).hash;
                return b.fromEscaped(typed(b.toEscaped(bytes))) !== bytes
                    || b.fromHex(b.toHex(bytes)) !== bytes
                    || (plain !== null && b.fromText(typed(plain)) !== bytes)
                    || address.parse(hash).values.key !== bytes;
            });
        }""",
        [sample.decode("latin-1") for sample in samples + AWKWARD],
    )
    assert lost == []


def test_values_are_shown_as_json_text_or_hex(tab):
    tab.redis.mset({"json": '{"n":12345678901234567890}', "text": MARKUP, "bytes": b"\x89PNG\x00"})
    shown = {"json": '"n": 12345678901234567890', "text": MARKUP, "bytes": "89 50 4e 47 00"}
    for key, text in shown.items():
        tab.open_key(key)
        expect(tab.pane).to_contain_text(text)


def test_a_huge_string_is_shown_in_parts_and_downloaded_whole(tab):
    value = b"a" * 65536 + b"second part" + random.Random(1).randbytes(700_000)
    tab.redis.set("huge", value)
    tab.open_key("huge")
    tab.click("Next")
    tab.pane.get_by_text("Part 2 of 12").wait_for()
    tab.click("Text")
    expect(tab.pane).to_contain_text("second part")
    assert tab.download("Download").read_bytes() == value


def test_an_edit_does_not_overwrite_a_change_made_meanwhile(tab):
    tab.redis.set("k", "first")
    tab.open_key("k")
    tab.click("Edit")
    tab.field("Value").fill("mine")
    tab.redis.set("k", "theirs")
    tab.submit("Save")
    expect(tab.dialog.get_by_role("alert")).to_contain_text("It is now: theirs")
    assert tab.redis.get("k") == b"theirs"
    tab.confirm("Save mine over this")
    expect(tab.pane).to_contain_text("mine")

    tab.click("Delete")
    tab.dialog.wait_for()
    tab.redis.set("k", "newer")
    tab.submit("Delete")
    expect(tab.dialog.get_by_role("alert")).to_contain_text("changed meanwhile")
    assert tab.redis.get("k") == b"newer"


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


def test_the_keyboard_is_enough_and_a_ttl_counts_down_by_the_servers_clock(tab):
    tab.server.clock.freeze()
    tab.redis.mset({"a": "first", "b": "second"})
    press, write = tab.page.keyboard.press, tab.page.keyboard.type
    tab.visit("overview")
    tab.page.get_by_role("heading", name="Overview").wait_for()
    press("3")
    expect(tab.keys).to_have_count(2)
    press("ArrowDown")
    press("ArrowDown")
    expect(tab.pane).to_contain_text("second")
    press("t")
    write("90\n")
    expect(tab.pane).to_contain_text("TTL 1m 30s")
    tab.server.clock.advance(80)
    expect(tab.pane).to_contain_text("TTL 10s")
    press("e")
    expect(tab.field("Value")).to_be_focused()
    write("the ")
    press("Control+Enter")
    expect(tab.pane).to_contain_text("the second")
    tab.server.clock.advance(11)
    expect(tab.pane).to_contain_text("does not exist")


def test_a_ttl_that_is_no_plain_number_is_refused_as_it_was_typed(tab):
    tab.server.clock.freeze()
    tab.redis.set("k", "v", ex=5000)
    tab.open_key("k")
    tab.click("TTL")
    amount = tab.field("Expire after")
    for typed in ["2h", "1,5", "never", "0", "-5"]:
        amount.clear()
        amount.press_sequentially(typed)
        amount.press("Enter")
        expect(amount).to_have_value(typed)
        expect(tab.dialog.locator("input:invalid")).to_have_count(1)
    assert tab.redis.ttl("k") == 5000
    tab.confirm("Save", {"Expire after": "1.5"})
    assert tab.redis.pttl("k") == 1500


def test_a_key_is_renamed_and_deleted(tab):
    tab.redis.mset({"old": "value", "taken": "other"})
    tab.open_key("old")
    tab.click("Rename")
    tab.submit("Rename", {"New name": "taken"})
    expect(tab.dialog.get_by_role("alert")).to_contain_text("exists")
    tab.confirm("Rename", {"New name": "new"})
    expect(tab.pane.get_by_role("heading")).to_have_text("new")
    tab.click("Delete")
    tab.confirm("Delete")
    assert tab.redis.keys() == [b"taken"]


def test_a_lock_is_broken_but_not_once_it_has_passed_to_another(tab):
    token = tab.run("OS.LOCK", "Tokens", "crm", "LEASE", 600_000)
    tab.visit("locks")
    tab.click("Break", tab.row("crm"))
    tab.dialog.wait_for()
    tab.run("OS.UNLOCK", token)
    tab.run("OS.LOCK", "Tokens", "crm", "LEASE", 7_200_000)
    tab.submit("Break")
    expect(tab.dialog.get_by_role("alert")).to_contain_text("ended meanwhile")
    tab.confirm("Cancel")
    expect(tab.row("crm")).to_contain_text(re.compile(r"2h|1h 59m"))
    tab.click("Break", tab.row("crm"))
    tab.confirm("Break")
    assert tab.run("OS.LOCKS") == []


def test_a_watermark_is_reset(tab):
    tab.run("OS.ADVANCE", "Tokens", "orders", 500)
    tab.visit("watermarks")
    tab.click("Reset", tab.row("orders"))
    tab.confirm("Reset", {"New value": "20"})
    assert tab.run("OS.ADVANCE", "Tokens", "orders", 1) == b"20"


def test_the_command_line_completes_runs_and_follows_the_store(tab):
    tab.visit("command")
    box, replies = tab.page.get_by_label("Command", exact=True), tab.page.get_by_role("log")
    box.fill("os.us")
    expect(tab.page.locator(".usage")).to_contain_text("OS.USE name")
    box.press("Tab")
    tab.page.keyboard.type("Tokens\n")
    expect(tab.page.get_by_label("Store")).to_have_value("Tokens")
    box.fill('MULTI\nSET "a b" 9007199254740992\nINCR "a b"\nEXEC')
    tab.click("Run")
    expect(replies).to_contain_text("(integer) 9007199254740993")
    assert tab.run("OS.CONTAINS", "Tokens", "a b")
    box.fill("BLPOP nothing 0")
    tab.click("Run")
    tab.click("Stop")
    expect(replies).to_contain_text("Stopped waiting")


def test_a_test_servers_clock_faults_and_commands(tab):
    tab.visit("test")
    tab.click("Freeze")
    expect(tab.page.get_by_role("region", name="Clock")).to_contain_text("frozen")
    tab.redis.set("k", "v", ex=100)
    tab.click("+1 min")
    tab.click("Add a fault")
    tab.confirm("Add", {"Error": "ERR not now", "Times": "2"})
    with pytest.raises(Exception, match="not now"):
        tab.redis.get("k")
    expect(tab.row("ERR not now")).to_contain_text("1 of 2")
    tab.click("Remove")
    expect(tab.row("ERR not now")).to_have_count(0)
    assert tab.redis.ttl("k") == 40
    for number in range(250):
        tab.redis.echo(number)
    received = tab.page.get_by_role("region", name="Commands received")
    expect(received).to_contain_text(f"{len(tab.server.commands)} commands")
    expect(received.get_by_role("listitem").first).to_contain_text("ECHO 249")
    assert {each.name for each in tab.server.commands} == {"SET", "GET", "TTL", "ECHO"}


def test_a_login_is_asked_for_and_the_users_rules_hold(tab):
    tab.redis.mset({"open:1": json.dumps("shown"), "secret": "hidden"})
    rules = ["on", ">word", "~open:*", "+@read", "+@connection", "+@transaction"]
    tab.run("ACL", "SETUSER", "reader", *rules)
    tab.redis.config_set("requirepass", "other")
    tab.open_key("open:1")
    tab.submit("Log in", {"User": "reader", "Password": "wrong"})
    expect(tab.dialog.get_by_role("alert")).to_contain_text("wrong")
    tab.confirm("Log in", {"Password": "word"})
    expect(tab.keys).to_contain_text(["open:1"])
    expect(tab.keys).to_have_count(1)
    tab.click("Edit")
    tab.submit("Save", {"Value": "mine"})
    expect(tab.dialog.get_by_role("alert")).to_contain_text("NOPERM")

    # The change ends the login. What was typed is still there after the next.
    tab.run("ACL", "SETUSER", "reader", "+@write")
    tab.submit("Log in", {"User": "reader", "Password": "word"})
    expect(tab.page.locator("dialog.login")).to_have_count(0)
    tab.confirm("Save")
    assert tab.redis.get("open:1") == b"mine"
    tab.click("Log out reader")
    expect(tab.field("Password")).to_be_visible()


def test_the_theme_follows_the_system_until_it_is_switched(tab):
    root = tab.page.locator("html")
    tab.page.emulate_media(color_scheme="dark")
    tab.visit("overview")
    expect(root).to_have_css("background-color", "rgb(14, 17, 22)")
    tab.click("Switch between light and dark")
    tab.page.reload()
    expect(root).to_have_css("background-color", "rgb(246, 247, 249)")


def test_a_string_that_changed_after_it_was_shown_is_not_deleted(tab):
    tab.redis.set("k", "shown")
    tab.open_key("k")
    expect(tab.pane).to_contain_text("shown")
    tab.redis.set("k", "never seen")
    expect(tab.pane.get_by_text("has changed since it was read")).to_be_visible()
    tab.click("Delete")
    tab.submit("Delete")
    expect(tab.dialog.get_by_role("alert")).to_contain_text("changed meanwhile")
    assert tab.redis.get("k") == b"never seen"


def test_a_user_of_one_store_starts_in_it(tab):
    tab.run("OS.STORE", "Tokens", "crm", "x")
    tab.run("ACL", "SETUSER", "u", "on", ">word", "~*", "+@all", "store:Tokens")
    tab.redis.config_set("requirepass", "other")
    tab.visit("keys")
    tab.confirm("Log in", {"User": "u", "Password": "word"})
    expect(tab.keys).to_contain_text(["crm"])


def test_an_old_token_asks_for_no_login_where_there_is_no_password(tab):
    tab.page.add_init_script("sessionStorage.setItem('respstore-token', 'old')")
    tab.visit("stores")
    expect(tab.row("Tokens")).to_be_visible()
    expect(tab.dialog).to_have_count(0)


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


def test_a_lock_in_a_private_store_leads_to_its_key(tab):
    tab.run("OS.LOCK", tab.run("OS.DEFINE", "*", "alias", "billing"), "crm", "LEASE", 600_000)
    tab.visit("locks")
    tab.page.get_by_role("link", name="crm").click()
    expect(tab.pane).to_contain_text("does not exist")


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


def test_a_node_shows_its_clusters_shards(browser):
    with respstore.Cluster(shards=2, replicas=1) as cluster:
        tab = Tab(browser.new_page(), cluster.shards[0].primary)
        tab.visit("shards")
        expect(tab.row("shard-0")).to_contain_text("0\N{EN DASH}8191")
        expect(tab.row("shard-0")).to_contain_text("this node")
        cluster.shards[1].primary.stop()
        expect(tab.row("shard-1")).to_contain_text("not serving")
        tab.page.close()
    assert tab.complaints == []

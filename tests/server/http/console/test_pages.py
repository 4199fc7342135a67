"""The console's frame and its pages about the whole server, in real Chromium."""

import json

import pytest

import respstore
from tests.server.http.console.samples import MARKUP
from tests.server.http.console.tab import Tab

pytestmark = pytest.mark.slow

expect = pytest.importorskip("playwright.sync_api").expect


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

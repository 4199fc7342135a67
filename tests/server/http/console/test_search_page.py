"""The console's query box, in real Chromium."""

import pytest

from tests.server.http.console.samples import MARKUP

pytestmark = pytest.mark.slow

expect = pytest.importorskip("playwright.sync_api").expect


def test_a_query_finds_documents_and_leads_to_their_keys(tab):
    main = tab.page.locator("main")
    tab.visit("search")
    expect(main).to_contain_text("No indexes yet")
    tab.run(*"FT.CREATE books PREFIX 1 book: SCHEMA title TEXT year NUMERIC".split())
    tab.run("FT.CREATE", "others", "PREFIX", 1, "other:", "SCHEMA", MARKUP, "TAG")
    tab.redis.hset("other:1", MARKUP, MARKUP)
    for number in range(30):
        tab.redis.hset(f"book:{number}", mapping={"title": "Zoë's road", "year": 1990 + number})
    tab.page.reload()
    expect(main).to_contain_text("30 of 30 documents")
    tab.click("Next")
    expect(main).to_contain_text("26 to 30")

    box = tab.page.get_by_label("Query")
    box.fill("@year:[2000")
    box.press("Enter")
    expect(main.get_by_role("alert")).to_contain_text("Syntax error")
    box.fill("zoë @year:[2000 2001]")
    box.press("Enter")
    expect(main).to_contain_text("2 of 30 documents")
    expect(tab.row("book:11")).to_contain_text("2001")
    tab.page.get_by_role("link", name="book:11").click()
    expect(tab.pane).to_contain_text("Zoë's road")

    tab.page.go_back()
    expect(box).to_have_value("zoë @year:[2000 2001]")
    tab.page.set_viewport_size({"width": 360, "height": 700})
    tab.page.get_by_label("Index").select_option(label="others")
    expect(tab.row("other:1")).to_contain_text(MARKUP)
    assert main.locator("img").count() == 0
    assert main.evaluate("main => main.scrollWidth <= main.clientWidth")


def test_suggestions_have_a_table(tab):
    tab.run("FT.SUGADD", "cities", "Little Rock", 2, "PAYLOAD", "us")
    tab.open_key("cities")
    expect(tab.row("Little Rock")).to_contain_text("us")

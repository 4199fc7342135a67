"""The console's pages for stores, locks and watermarks, in real Chromium."""

import re

import pytest

from tests.server.http.console.samples import AWKWARD

pytestmark = pytest.mark.slow

expect = pytest.importorskip("playwright.sync_api").expect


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


def test_a_lock_in_a_private_store_leads_to_its_key(tab):
    tab.run("OS.LOCK", tab.run("OS.DEFINE", "*", "alias", "billing"), "crm", "LEASE", 600_000)
    tab.visit("locks")
    tab.page.get_by_role("link", name="crm").click()
    expect(tab.pane).to_contain_text("does not exist")

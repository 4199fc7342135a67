"""Listing keys and editing their values in the console, in real Chromium."""

import random

import pytest

from tests.server.http.console.samples import AWKWARD, MARKUP

pytestmark = pytest.mark.slow

expect = pytest.importorskip("playwright.sync_api").expect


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

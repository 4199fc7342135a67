"""A bad file is refused by its line, before anything is changed."""

import re
from random import Random

import pytest

from respstore.transfer import reader
from respstore.transfer.conversation import TransferError
from tests.support.rig import Rig
from tests.table.scene import state_in
from tests.transfer.support import END, HEADER, export, import_

GOOD = b'{"key":"a","text":"b"}\n'
BAD_ENTRIES = {
    b'{"key":"k","text":"v"': "cannot be read as JSON: Expecting ',' delimiter",
    b'{"key":"k","text":"\xe9"}': "not UTF-8",
    b'{"key":"k","text":"\\ud800"}': "half of a surrogate pair",
    b'["k"]': "not a JSON object",
    b'{"text":"v"}': 'no "key"',
    b'{"key":1,"text":"v"}': '"key" must be a string',
    b'{"key":"k","key":"l","text":"v"}': "same name twice",
    b'{"key":"k"}': "exactly one of",
    b'{"key":"k","text":"v","json":1}': "exactly one of",
    b'{"key":"k","txet":"v"}': "unknown field 'txet'",
    b'{"key":"k","base64":"a"}': "not base64",
    b'{"key":"k","json":NaN}': "JSON has no NaN",
    b'{"key":"k","json":0.12345678901234567890}': "would be rounded",
    b'{"key":"k","json":1e99999999999999999999}': "would be rounded",
    b'{"key":"k","json":' + b"[" * 101 + b"]" * 101 + b"}": "nested more than 100",
    b"[" * 100_000: "nested more than 100",
    b'{"key":"k","type":"list","text":"v"}': '"type" must be',
    b'{"key":"k","type":"list","dump":"anVuaw=="}': "the server refuses its value",
    b'{"key":"k","text":"v","ttl":60}': '"ttl" must be',
    b'{"key":"k","text":"v","ttl":"own"}': "needs",
    b'{"key":"k","text":"v","expires_at_ms":true}': "whole number",
    b'{"key":"k","text":"v","expires_at_ms":9223372036854775808}': "whole number",
    b'{"key":"k","text":"v","watermark":true,"ttl":"store","expires_at_ms":5}': "watermark",
    b'{"key":"k","text":"v","request_id":""}': "1 to 128 bytes",
    b'{"key":"k|l","text":"v"}': "mode v2 takes keys",
    b'{"key":"k","text":"123456"}': "has 6 bytes",
}


def sample():
    client = Rig().connect()
    client("OS.DEFINE s entry-ttl 9999 max-entries 50")
    client("OS.USE s")
    client("SET", "zoë", '{"a":[1,2.5,"é"]}')
    client("SET", b"\xff", b"\0", "EX", 9999)
    client("OS.STORE s id text FAILIFPRESENT ID 5f1c")
    client("OS.ADVANCE s mark 5")
    client("HSET h f v")
    return export(client)


def assert_refused(rig, data, pattern):
    before = state_in(rig.engine.instance)
    with pytest.raises(TransferError, match=pattern):
        import_(rig.connect(), data)
    assert state_in(rig.engine.instance) == before


@pytest.mark.parametrize("line", BAD_ENTRIES, ids=range(len(BAD_ENTRIES)))
def test_a_bad_entry_is_named(rig, line):
    header = HEADER.replace(b"{}", b'{"mode":"v2","max-value-size":5}')
    data = header + GOOD * 600 + b"\n" + line + b"\n" + END
    assert_refused(rig, data, f"^line 603: .*{re.escape(BAD_ENTRIES[line])}")


@pytest.mark.parametrize(
    ("data", "pattern"),
    [
        (b"\n", "empty"),
        (GOOD + END, "line 1: it is not the header"),
        (HEADER.replace(b"1", b"2") + END, "line 1: .* is not 1"),
        (HEADER.replace(b"{}", b'{"ttl":5}') + END, "line 1: unknown store field 'ttl'"),
        (HEADER + END + HEADER + END, "line 3: it comes after"),
        ((HEADER + END).decode().encode("utf-16"), "line 1: it is not UTF-8"),
    ],
)
def test_a_bad_frame_is_named(rig, data, pattern):
    assert_refused(rig, data, pattern)


def test_an_endless_line_is_refused(rig, monkeypatch):
    monkeypatch.setattr(reader, "LONGEST_LINE", 100)
    assert_refused(rig, HEADER + b"x" * 1000, "line 2: it is longer than 100")


def test_a_file_cut_anywhere_is_refused(rig):
    data = sample()
    for length in range(1, len(data) - 1):
        assert_refused(rig, data[:length], f"^line {len(data[:length].splitlines())}: ")


def test_a_file_reads_alike_however_an_editor_saved_it():
    data = sample()
    for ending in (b"\r\n", b"\r", b" \t\n\n"):
        client = Rig().connect()
        import_(client, b"\xef\xbb\xbf" + data.replace(b"\n", ending).rstrip())
        assert export(client) == data


@pytest.mark.parametrize("seed", range(3))
def test_a_damaged_file_is_imported_whole_or_not_at_all(seed):
    random, rig = Random(seed), Rig()
    client, empty = rig.connect(), state_in(rig.engine.instance)
    pieces = re.findall(rb'"[^"]*"|\w+|.', sample(), re.DOTALL)
    spare = [*pieces, *b'null true -1 0 1e400 [] {} "" "none" "\\udc80" "\\ud800" \xff \0'.split()]
    outcomes = set()
    for _ in range(1000):
        damaged = list(pieces)
        for _ in range(random.choice([1, 1, 2])):
            damaged[random.randrange(len(damaged))] = random.choice([b"", *spare])
        try:
            name = import_(client, b"".join(damaged)).store
        except TransferError:
            outcomes.add("refused")
        else:
            outcomes.add("imported")
            client("OS.DROP", name)
        assert state_in(rig.engine.instance) == empty, b"".join(damaged)
    assert outcomes == {"refused", "imported"}

"""Paths, against a simple model; damaged paths; and the limits on both paths and documents."""

import json
from random import Random

import pytest

from tests.modules.json.samples import random_node, random_path
from tests.support.wire import Error

TOO_LONG = Error("ERR the JSON path takes too many steps for this document")


def test_a_path_matches_what_the_model_does(client):
    random = Random(1)
    matched = 0
    for _ in range(1500):
        root, (path, model) = random_node(random, 4), random_path(random)
        client("JSON.SET", "k", "$", json.dumps(root))
        expected = model(root)
        assert json.dumps(json.loads(client("JSON.GET", "k", path))) == json.dumps(expected), path
        matched += bool(expected)
    assert matched > 200


def test_a_damaged_path_is_answered_or_refused(client):
    random = Random(2)
    client("JSON.SET", "k", "$", '{"a":[1,"b",{"a":null}],"b":{"c":[]}}')
    marks = [*"$@.[]()?*,:'\"\\-=~<>!&| é0\0", "..", "9" * 5000, "null"]
    kinds = set()
    for _ in range(4000):
        letters = list(random_path(random)[0])
        for _ in range(random.randint(1, 3)):
            at = random.randrange(len(letters) + 1)
            letters[at : at + random.randrange(2)] = random.choices(marks, k=random.randrange(2))
        reply = client("JSON.GET", "k", "".join(letters))
        if isinstance(reply, Error):
            assert reply.startswith(("Error occurred at position", "ERR Path does not")), letters
        kinds.add(type(reply))
    assert kinds == {bytes, Error}


@pytest.mark.parametrize(
    ("path", "position", "expected"),
    [
        ("$['é'].", 8, "<string>, '*'"),
        ("$.é", 2, "<string>, '*'"),
        ("$.@id", 2, "<string>, '*'"),
        ("$.a\t", 3, "EOI, '..'"),
        ("$[1,2", 2, "['start:end:steps']"),
        ("$['a'", 2, "'<number>', ['start:end:steps']"),
        ("$[1:x]", 4, "'<number>'"),
        ("$[1:2", 1, "EOI, root"),
        ("$[?(@.a==01)]", 10, "and, or"),
        ("$[?(@=1)]", 5, "ge, gt, le, lt, eq, ne, re, and, or, root"),
        (r'$[?("\n")]', 4, "single_filter"),
        ("a[2", 4, "['start:end:steps']"),
        ("$[1:2:0]", 6, "pos_number"),
        ("$[?(@<1 2)]", 8, "and, or"),
        ("$.a)", 3, "EOI, '..'"),
    ],
)
def test_an_error_says_where_and_what_was_expected(client, path, position, expected):
    client("JSON.SET k $ {}")
    reply = client("JSON.GET", "k", path)
    assert reply.endswith(f"at position {position}: expected one of the following: {expected}")


def test_a_term_may_leave_out_its_first_dot(client):
    client("JSON.SET", "k", "$", '{"least":2,"rows":[{"n":1},{"n":2}]}')
    assert client("JSON.GET", "k", "$.rows[?(@n >= $least)].n") == b"[2]"


def test_a_pattern_that_would_backtrack_is_answered(client):
    client("JSON.SET", "k", "$", json.dumps(["a" * 10_000 + "!", "aa"]))
    assert client("JSON.GET", "k", '$[?(@ =~ "^(a+)+$")]') == b'["aa"]'
    assert client("JSON.GET", "k", '$[?(@ =~ "((a{999}){999}){999}")]') == TOO_LONG


def test_a_path_that_would_run_away_is_refused(client):
    client("JSON.SET", "k", "$", "[" * 100 + "]" * 100)
    assert client("JSON.DEL", "k", "$" + "[0,0,0,0,0,0,0,0]" * 30) == TOO_LONG
    assert client("JSON.GET", "k", "$" + "..*" * 20) == TOO_LONG
    assert "nested at most 64" in client("JSON.GET", "k", "$[?" + "(" * 5000)
    assert "at most 65536 bytes" in client("JSON.GET", "k", "$" + ".a" * 40_000)


def test_a_value_is_not_copied_without_bound(client):
    client("JSON.SET", "k", "$", json.dumps([[]] * 1000))
    large = json.dumps("x" * 1_000_000)
    for name in ("SET", "MERGE", "ARRAPPEND"):
        assert "too many places" in client(f"JSON.{name}", "k", "$[*]", large)


def test_a_document_is_at_most_127_deep(client):
    deepest = "[" * 127 + "]" * 127
    assert client("JSON.SET", "k", "$", deepest) == "OK"
    for text in (f"[{deepest}]", "[" * 100_000):
        assert client("JSON.SET", "k", "$", text) == "recursion limit exceeded at line 1 column 128"
    assert client("JSON.SET", "k", "$[0]", deepest) is None
    assert client("JSON.MERGE", "k", "$[0]", deepest) is None
    assert client("JSON.MSET", "k", "$[0]", deepest) == "ERR recursion limit exceeded"
    assert client("JSON.ARRAPPEND", "k", "$", deepest) == "ERR recursion limit exceeded"
    assert client("JSON.GET k") == deepest.encode()


def test_a_reply_of_endless_repeats_is_refused(client):
    client("JSON.SET", "k", "$", json.dumps([["x" * 1_000_000]]))
    repeats = "$[" + ",".join("0" * 20_000) + "]"
    assert "reply would exceed" in client("JSON.GET", "k", repeats)
    assert client("JSON.STRLEN", "k", f"{repeats}[0]") == TOO_LONG

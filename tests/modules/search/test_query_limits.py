"""Queries that are refused, and those that respstore answers better than Redis does."""

from random import Random

import pytest

from respstore.modules.search.indexing.words import OrderedWords
from respstore.modules.search.query.limits import MOST_DEPTH, MOST_TOKENS, QueryTimer
from respstore.modules.search.query.patterns import resembling
from respstore.modules.search.text.words import DEFAULT_STOP_WORDS, locate_words, tokenize


@pytest.fixture
def client(rig):
    client = rig.connect()
    client("FT.CREATE ix PREFIX 1 k: SCHEMA t TEXT u TEXT g TAG n NUMERIC")
    client("HSET k:1 t 'oak information' u elm n 1")
    client("HSET k:2 t 'oak oak' n 2")
    return client


def keys(client, query, *options, dialect=2):
    reply = client("FT.SEARCH", "ix", query, "NOCONTENT", *options, "DIALECT", dialect)
    return sorted(reply[1:]) if isinstance(reply, list) else reply


@pytest.mark.parametrize("dialect", [1, 2])
def test_nesting_works_up_to_its_limit(client, dialect):
    def nested(depth):
        return "(" * depth + "elm" + "|elm (oak))" * depth

    deep = nested(MOST_DEPTH - 4)
    options = ["HIGHLIGHT", "SLOP", 999, "TIMEOUT", 0, "DIALECT", dialect]
    assert client("FT.SEARCH", "ix", deep, *options)[:2] == [1, b"k:1"]
    assert client("FT.EXPLAIN", "ix", deep, *options).count(b"+elm") > 100
    options += ["WITHSCORES", "EXPLAINSCORE"]
    assert client("FT.PROFILE", "ix", "SEARCH", "QUERY", nested(30), *options)[0][0] == 1
    assert client("FT.SEARCH", "ix", "~" * 64 + "oak", *options).endswith("may be nested 64 deep")
    for query in (nested(MOST_DEPTH), "-" * 50_000 + "oak"):
        assert keys(client, query, dialect=dialect).startswith("Parser stack overflow")


def test_a_query_has_limits_of_size(client):
    assert keys(client, "|".join(["$w"] * 99), "PARAMS", 2, "w", "x" * 50_000).endswith("bytes")
    assert keys(client, "|".join(["elm"] * 2000), "TIMEOUT", 0) == [b"k:1"]
    assert keys(client, "|" * (MOST_TOKENS + 1)) == f"The query has more than {MOST_TOKENS} tokens"


@pytest.mark.parametrize("query", ["ab*", "*ab*", "w'a*'", "%%ab0%%", "@g:{ab*}", "@t:ab*"])
def test_too_many_expansions_are_refused_and_not_cut_short(client, query):
    words = [f"ab{number}" for number in range(6)]
    client("HSET", "k:3", "t", " ".join(words), "g", ",".join(words))
    client("CONFIG SET search-max-prefix-expansions 6")
    assert keys(client, query) == [b"k:3"]
    client("CONFIG SET search-max-prefix-expansions 5")
    assert keys(client, query).startswith("Max prefix expansions limit was reached")
    assert keys(client, "@u:ab*") == []


@pytest.mark.parametrize("query", ["ab*", "*ab*", "w'a*'", "%%%ab100%%%", "@g:{ab*}", "@t:ab*"])
def test_a_pattern_finds_all_of_its_many_terms(client, query):
    for number in range(300):
        client("HSET", f"k:{number + 3}", "t", f"ab{number}", "g", f"ab{number}")
    assert len(keys(client, query, "LIMIT", 0, 1000)) == 300


@pytest.mark.parametrize("command", ["FT.SEARCH", "FT.AGGREGATE"])
def test_only_a_query_with_its_own_timeout_gets_a_part_of_its_answer(client, command):
    for number in range(300):
        client("HSET", f"k:{number}", "t", "oak")
    slow = [command, "ix", " ".join(["oak"] * 3000), "VERBATIM"]
    client("HELLO 3")
    client("CONFIG SET search-timeout 1")
    assert client(*slow) == "Timeout limit was reached"
    reply = client(*slow, "TIMEOUT", 1)
    assert (reply["results"], reply["warning"]) == ([], ["Timeout limit was reached"])
    client("CONFIG SET search-on-timeout fail")
    assert client(*slow, "TIMEOUT", 1) == "Timeout limit was reached"


def test_a_search_that_runs_out_of_time_returns_what_it_has_ranked(client):
    for number in range(1000):
        client("HSET", f"k:{number}", "t", "oak")
    client("HELLO 3")
    # Optional clauses cost nothing until the matches are scored.
    slow = "oak ~(" + "oak " * 500 + ")"
    options = ["VERBATIM", "NOCONTENT", "DIALECT", 2, "LIMIT", 0, 3, "TIMEOUT", 1]
    reply = client("FT.SEARCH", "ix", slow, *options)
    assert reply["warning"] == ["Timeout limit was reached"]
    assert (reply["total_results"], len(reply["results"])) == (1000, 3)


def test_a_fuzzy_term_skips_no_word_that_is_near_enough():
    random = Random(7)
    letters = [b"a", b"b", b"c", b"z", "\xe9".encode(), "\u20ac".encode(), b"\xc3", b"\xff"]
    vocabulary = {b"".join(random.choices(letters, k=random.randint(1, 5))) for _ in range(3000)}
    words, alone = OrderedWords(), {word: OrderedWords() for word in sorted(vocabulary)}
    for word, only_it in alone.items():
        words.add(word)
        only_it.add(word)
    timer = QueryTimer(0, False)
    for edits in (1, 1, 1, 1, 2, 2, 3):
        text = b"".join(random.choices(letters[:6], k=4))
        expected = [word for word in alone if resembling(alone[word], text, edits, timer)]
        assert resembling(words, text, edits, timer) == expected != []


def test_a_wildcard_does_not_backtrack(client):
    client("HSET", "k:3", "t", "a" * 500)
    assert keys(client, "w'" + "*a" * 200 + "*b'") == []
    assert keys(client, "w'" + "*a" * 200 + "'") == [b"k:3"]
    assert keys(client, "a" * 1025 + "*").startswith("PREFIX query string is too long")


def test_a_user_is_given_no_key_that_it_may_not_read(rig, client):
    client("ACL SETUSER ann on nopass +@all ~k:1")
    client("ACL SETUSER bob on nopass +@all %R~k:*")
    other = rig.connect()
    other("AUTH ann any")
    for request in ("FT.SEARCH ix oak", "FT.PROFILE ix SEARCH QUERY oak", "FT.EXPLAIN ix oak"):
        assert other(request).startswith("NOPERM")
    other("AUTH bob any")
    assert keys(other, "oak") == [b"k:1", b"k:2"]


def test_results_that_redis_gets_wrong(client):
    assert keys(client, "oak -information") == [b"k:2"]
    assert keys(client, '"oak oak"') == [b"k:2"]
    assert keys(client, "oak @n:[2 2]", "SLOP", 0) == [b"k:2"]
    assert keys(client, "@n:[$low 5]", "PARAMS", 2, "low", "(1") == [b"k:2"]
    assert client("FT.SEARCH ix * NOCONTENT SORTBY t DESC DIALECT 4") == [2, b"k:2", b"k:1"]


def test_bytes_that_are_not_text_are_words_too(client):
    assert client("HSET", "k:3", "t", b"\xff\xfeings \xc3 \xc3\xa9t") == 1
    for query in (b"\xff\xfeings", b"%\xff\xfeing%", b"w'?t'", b"%\xc3\xa9%"):
        assert keys(client, query) == [b"k:3"]


def test_the_highest_normalized_score_is_one(client):
    reply = client("FT.SEARCH ix oak NOCONTENT WITHSCORES SCORER BM25STD.NORM")
    plain = client("FT.SEARCH ix oak NOCONTENT WITHSCORES")
    assert reply[:3] == [2, b"k:2", b"1"]
    assert float(reply[4]) == pytest.approx(float(plain[4]) / float(plain[2]))


def test_a_profile_counts_each_clause(client):
    client("HELLO 3")
    reply = client("FT.PROFILE ix SEARCH QUERY 'oak -elm' VERBATIM NOCONTENT")
    root = reply["Profile"]["Shards"][0]["Iterators profile"]
    word, negation = root["Child iterators"]
    assert reply["Results"]["total_results"] == root["Counter"] == 1
    assert (word["Term"], word["Counter"], negation["Child iterator"]["Term"]) == (
        b"oak",
        2,
        b"elm",
    )
    assert client("FT.PROFILE ix AGGREGATE QUERY oak")["Results"]["total_results"] == 2


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (b"The snake_case, x-ray", [b"snake_case", b"x", b"ray"]),
        (b"two\nlines\tand tab", [b"twolines", b"tab"]),
        (rb"c\+\+ new\ york back\\slash", [b"c++", b"new york", rb"back\slash"]),
        (
            "\u039f\u0394\u039f\u03a3 \xc9t\xe9".encode(),
            ["\u03bf\u03b4\u03bf\u03c3".encode(), "\xe9t\xe9".encode()],
        ),
    ],
)
def test_how_text_is_cut(text, words):
    assert tokenize(text, DEFAULT_STOP_WORDS) == words
    assert [word for word, _, _ in locate_words(text, DEFAULT_STOP_WORDS)] == words


def test_a_timeout_can_be_forced(client):
    forced = "_FT.DEBUG FT.SEARCH ix oak NOCONTENT {} TIMEOUT_AFTER_N 1 DEBUG_PARAMS_COUNT 2"
    assert client(forced.format("")) == "Timeout limit was reached"
    assert client(forced.format("TIMEOUT 1000")) == [1, b"k:1"]
    assert "unsupported" in client("_FT.DEBUG DUMP_TERMS ix")


def test_chinese_words_are_found_without_spaces(rig):
    client = rig.connect()
    client("FT.CREATE ix LANGUAGE chinese SCHEMA t TEXT")
    client("HSET a t 我喜欢用Python编程。")
    client("HSET b t 工程的编号")
    for query in ("编程", "@t:编程*", "python", '"喜欢 用"', "喜欢 -编号"):
        assert keys(client, query) == [b"a"]
    assert client("FT.SEARCH ix 喜欢 HIGHLIGHT")[2][1].decode() == "我<b>喜欢</b>用Python编程。"


@pytest.mark.parametrize("latitude", [0, 85.05112878, -85.05112878])
@pytest.mark.parametrize("longitude", [180, -180, 179.99])
def test_a_radius_reaches_across_the_edges_of_the_map(rig, longitude, latitude):
    client = rig.connect()
    client("FT.CREATE ix SCHEMA at GEO")
    for east in (180, -180, 179.99, -179.99):
        client("HSET", east, "at", f"{east},{latitude}")
    assert len(keys(client, f"@at:[{longitude} {latitude} 5 km]")) == 4

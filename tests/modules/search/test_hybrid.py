"""FT.HYBRID, against rankings worked out from the text scores and plain arithmetic."""

import random
import struct

import pytest

from tests.support.wire import Error

WORDS = ["red", "green", "blue", "shoe"]
TARGET = struct.pack("<2f", 0.5, 0.5)


def paired(flat):
    return dict(zip(flat[::2], flat[1::2], strict=True))


@pytest.fixture
def client(rig):
    client, chance = rig.connect(), random.Random(6)
    client(
        "FT.CREATE ix SCHEMA t TEXT n NUMERIC v VECTOR FLAT 6 TYPE FLOAT32 DIM 2 DISTANCE_METRIC L2"
    )
    client.distances = {}
    for number in range(40):
        x, y = chance.random(), chance.random()
        text = " ".join(chance.choices(WORDS, k=chance.randint(1, 9)))
        client("HSET", number, "t", text, "n", number, "v", struct.pack("<2f", x, y))
        client.distances[b"%d" % number] = (x - 0.5) ** 2 + (y - 0.5) ** 2
    return client


def ask(client, text, rest=""):
    words = ["SEARCH", *text.split(), "VSIM", "@v", "$q", *rest.replace(",", " ").split()]
    words = [word.replace("..", " ") for word in words]
    return client("FT.HYBRID", "ix", *words, "PARAMS", 2, "q", TARGET)


def rows_of(client, text, rest=""):
    return [paired(row) for row in paired(ask(client, text, rest))["results"]]


def text_scores(client, word, window):
    reply = client(f"FT.AGGREGATE ix {word} ADDSCORES LOAD 1 @__key")
    scores = [(row[b"__key"], float(row[b"__score"])) for row in map(paired, reply[1:])]
    return dict(sorted(scores, key=lambda pair: -pair[1])[:window])


@pytest.mark.parametrize("word", WORDS[:2])
@pytest.mark.parametrize("is_linear", [False, True])
@pytest.mark.parametrize(
    ("search", "count", "admits"),
    [
        ("", 10, lambda key, distance: True),
        ("KNN 2 K 30 FILTER @n:[10..inf]", 12, lambda key, distance: int(key) >= 10),
        ("RANGE 2 RADIUS 0.08", 12, lambda key, distance: distance <= 0.08),
        (
            "RANGE 2 RADIUS 0.2 FILTER 3 @n:[0..9] POLICY ADHOC",
            12,
            lambda key, distance: distance <= 0.2 and int(key) < 10,
        ),
    ],
)
def test_the_two_rankings_are_joined(client, word, is_linear, search, count, admits):
    nearest = sorted((far, key) for key, far in client.distances.items() if admits(key, far))
    by_vector = {key: 1 / (1 + distance) for distance, key in nearest[:count]}
    expected = {}
    for scores, weight in ((text_scores(client, word, 12), 0.2), (by_vector, 0.8)):
        for rank, (key, score) in enumerate(scores.items(), 1):
            expected[key] = expected.get(key, 0) + (weight * score if is_linear else 1 / (5 + rank))
    method = "LINEAR 6 ALPHA 0.2 BETA 0.8" if is_linear else "RRF 4 CONSTANT 5"
    rows = rows_of(client, word, f"{search} COMBINE {method} WINDOW 12 LIMIT 0 50")
    scores = {row[b"__key"]: float(row[b"__score"]) for row in rows}
    assert scores == pytest.approx(expected, rel=1e-5)
    assert list(scores.values()) == sorted(scores.values(), reverse=True)


def test_scores_are_named_and_rows_pass_through_the_steps(client):
    assert len(rows_of(client, "red")) == 10
    steps = "APPLY @n*2 AS twice LOAD 1 @n FILTER exists(@words)&&exists(@near) SORTBY 2 @n DESC"
    combination = "COMBINE LINEAR 6 ALPHA 1 BETA 1 YIELD_SCORE_AS both"
    rows = rows_of(client, "red YIELD_SCORE_AS words", f"YIELD_SCORE_AS near {combination} {steps}")
    assert rows
    assert [int(row[b"n"]) for row in rows] == sorted(
        (int(row[b"n"]) for row in rows), reverse=True
    )
    for row in rows:
        assert set(row) == {b"words", b"near", b"both", b"n", b"twice"}
        assert float(row[b"both"]) == pytest.approx(float(row[b"words"]) + float(row[b"near"]))


@pytest.mark.parametrize("metric", ["COSINE", "IP"])
def test_the_nearest_vector_has_the_highest_score(rig, metric):
    client = rig.connect()
    client(f"FT.CREATE ix SCHEMA v VECTOR FLAT 6 TYPE FLOAT32 DIM 2 DISTANCE_METRIC {metric}")
    client("HSET", "near", "v", struct.pack("<2f", 1, 1))
    client("HSET", "far", "v", struct.pack("<2f", -1, -1))
    rows = rows_of(client, "nothing", "COMBINE LINEAR 4 ALPHA 0 BETA 1")
    scores = [(row[b"__key"], round(float(row[b"__score"]), 5)) for row in rows]
    assert scores == [(b"near", 1), (b"far", 0)]


def test_a_score_is_explained(client):
    [row] = rows_of(client, "nothing", "KNN 2 K 1 EXPLAINSCORE")
    score, tree = row["score"]
    assert float(score) == 1 / 61
    assert "text rank = <no match>" in str(tree)
    assert "vector rank = 1" in str(tree)


def test_each_search_can_have_a_cursor(client):
    numbers = paired(ask(client, "red", "KNN 2 K 3 WITHCURSOR COUNT 9"))
    (_, *rows), end = client("FT.CURSOR", "READ", "ix", numbers["VSIM"])
    assert [paired(row)[b"__key"] for row in rows] == sorted(
        client.distances, key=client.distances.get
    )[:3]
    assert end == 0
    assert len(client("FT.CURSOR", "READ", "ix", numbers["SEARCH"])[0]) == 10


@pytest.mark.parametrize(
    ("text", "rest", "error"),
    [
        ("red VERBATIM", "", "Unknown argument `VERBATIM` in SEARCH"),
        ("*=>[KNN..1..@v..$q]", "", "not allowed in FT.HYBRID SEARCH"),
        ("red", "FILTER @v:[VECTOR_RANGE..1..$q]", "not allowed in FT.HYBRID VSIM FILTER"),
        ("red", "FILTER red)|(blue", "Syntax error"),
        ("red", "KNN 2 K 0", "Invalid K value"),
        ("red", "KNN 2 EF_RUNTIME 5", "Missing required argument K"),
        ("red", "KNN 4 K 1 K 2", "Duplicate K argument"),
        ("red", "RANGE 2 RADIUS -1", "Invalid RADIUS value"),
        ("red", "COMBINE LINEAR 2 ALPHA 1", "Missing value for BETA"),
        ("red", "DIALECT 2", "DIALECT is not supported"),
        ("red", "NOSORT SORTBY 1 @n", "NOSORT is not allowed with SORTBY"),
    ],
)
def test_mistakes(client, text, rest, error):
    assert error in ask(client, text, rest)


def test_any_words_give_rows_or_an_error(client):
    chance = random.Random(7)
    clauses = """KNN 2 K|RANGE 2 RADIUS|FILTER|YIELD_SCORE_AS|COMBINE RRF 2 \
            CONSTANT|COMBINE LINEAR 0|LOAD *
        |LOAD 1 @n|GROUPBY 1 @n|SORTBY 1 @__score|NOSORT|LIMIT \
            0|EXPLAINSCORE|WITHCURSOR|APPLY|0|1|inf|n
        |KNN 2 K 3|RANGE 2 RADIUS inf|RANGE 2 RADIUS 1e-7|YIELD_SCORE_AS __score|FORMAT \
            EXPAND""".split("|")
    replies = [
        ask(client, "red", " ".join(chance.choices(clauses, k=chance.randint(1, 3))))
        for _ in range(600)
    ]
    assert len([reply for reply in replies if not isinstance(reply, Error)]) > 50

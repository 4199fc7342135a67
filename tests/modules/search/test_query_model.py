"""Random queries on random documents, against a model that looks at every document."""

import fnmatch
import itertools
import random
import struct

import pytest

WORDS = ["oak", "oat", "elm", "helm", "fir", "fire", "ash", "mash", "yew", "lime"]
TAGS = ["red", "reed", "blue", "dark blue", "grey"]
SCHEMA = (
    "FT.CREATE ix SCHEMA a TEXT NOSTEM b TEXT NOSTEM g TAG INDEXMISSING n NUMERIC "
    "v VECTOR FLAT 6 TYPE FLOAT32 DIM 1 DISTANCE_METRIC L2"
)


def random_document(rng, number):
    document = {
        "a": rng.choices(WORDS, k=rng.randint(1, 6)),
        "b": rng.choices(WORDS, k=rng.randint(0, 2)),
        "g": rng.sample(TAGS, rng.randint(0, 2)),
        "v": number,
    }
    if rng.random() < 0.8:
        document["n"] = rng.randint(-5, 20)
    return document


def store(client, key, document):
    fields = {
        "a": " ".join(document["a"]),
        "b": ", ".join(document["b"]),
        "g": ",".join(document["g"]),
        "n": str(document.get("n", "")),
        "v": struct.pack("f", document["v"]),
    }
    client("DEL", key)
    client("HSET", key, *[part for pair in fields.items() if pair[1] for part in pair])


def edit_distance(word, other):
    row = list(range(len(other) + 1))
    for line, letter in enumerate(word, 1):
        above, row = row, [line]
        for column, other_letter in enumerate(other):
            row.append(
                min(row[-1] + 1, above[column + 1] + 1, above[column] + (letter != other_letter))
            )
    return row[-1]


def word_clause(rng):
    word = rng.choice(WORDS)
    edits = rng.randint(1, 2)
    text, fits = rng.choice(
        [
            (word.upper(), lambda each: each == word),
            (word[:2] + "*", lambda each: each.startswith(word[:2])),
            ("*" + word[-2:], lambda each: each.endswith(word[-2:])),
            (f"*{word[1:3]}*", lambda each: word[1:3] in each),
            (f"w'?*{word[1]}*?'", lambda each: fnmatch.fnmatch(each, f"?*{word[1]}*?")),
            ("%" * edits + word + "%" * edits, lambda each: edit_distance(word, each) <= edits),
        ]
    )
    fields = rng.choice(["a", "b", "ab"])
    prefix = "" if fields == "ab" else f"@{fields}:"
    return prefix + text, lambda document: any(fits(w) for name in fields for w in document[name])


def proximity_clause(rng):
    words = rng.sample(WORDS, rng.randint(2, 3))
    slop, in_order = rng.randint(0, 3), rng.random() < 0.5
    text = f"({' '.join(words)})=>{{$slop: {slop}; $inorder: {in_order}}}"
    if rng.random() < 0.3:
        text, slop, in_order = '"' + " ".join(words) + '"', 0, True

    def holds(document):
        # Positions run on from one field into the next.
        body = document["a"] + document["b"]
        places = [[place for place, each in enumerate(body) if each == word] for word in words]
        return any(
            max(choice) - min(choice) - len(words) + 1 <= slop
            and (not in_order or list(choice) == sorted(choice))
            for choice in itertools.product(*places)
        )

    return text, holds


def field_clause(rng):
    tags = rng.sample(TAGS, rng.randint(1, 5))
    low, high = sorted(rng.choices(range(-6, 22), k=2))
    nan = float("nan")
    return rng.choice(
        [
            ("@g:{" + "|".join(tags) + "}", lambda document: bool({*tags} & {*document["g"]})),
            ("@g:{re*}", lambda document: any(tag.startswith("re") for tag in document["g"])),
            ("ismissing(@g)", lambda document: not document["g"]),
            (f"@n:[{low} {high}]", lambda document: low <= document.get("n", nan) <= high),
            (f"@n:[({low} ({high}]", lambda document: low < document.get("n", nan) < high),
            (f"@n>{low}", lambda document: document.get("n", nan) > low),
            (f"@n!={low}", lambda document: document.get("n") != low),
            (f"@v:[VECTOR_RANGE {high**2} $zero]", lambda document: document["v"] <= abs(high)),
        ]
    )


def clause(rng, depth):
    """A query, and the function that says whether a document matches it."""
    if depth == 0 or rng.random() < 0.2:
        return rng.choice([word_clause, word_clause, proximity_clause, field_clause])(rng)
    texts, tests = zip(*[clause(rng, depth - 1) for _ in range(rng.choice([2, 2, 6]))], strict=True)
    # An attribute would otherwise spread to the clauses that are joined to its own.
    texts = [f"-(-({text}))" if "=>" in text else f"({text})" for text in texts]
    return rng.choice(
        [
            (" ".join(texts[:2]), lambda document: tests[0](document) and tests[1](document)),
            ("|".join(texts), lambda document: any(test(document) for test in tests)),
            (f"-{texts[0]}", lambda document: not tests[0](document)),
            (f"{texts[0]} ~{texts[1]}", tests[0]),
        ]
    )


def indexed_documents(client, rng):
    """By key, in the order of their last writes."""
    assert client(SCHEMA) == "OK"
    documents = {}
    for number in range(90):
        key = b"key:%d" % rng.randrange(60)
        documents.pop(key, None)
        if rng.random() < 0.1:
            client("DEL", key)
        else:
            documents[key] = random_document(rng, number)
            store(client, key, documents[key])
    return documents


@pytest.mark.parametrize("seed", range(3))
def test_queries_match_rank_and_page_as_the_model_does(rig, seed):
    rng = random.Random(seed)
    client = rig.connect()
    documents = indexed_documents(client, rng)

    def search(text, *options):
        options = ["NOCONTENT", "VERBATIM", "PARAMS", 2, "zero", bytes(4), *options]
        return client("FT.SEARCH", "ix", text, *options, "DIALECT", 2)

    for _ in range(100):
        text, holds = clause(rng, rng.randint(0, 3))
        expected = [key for key, document in documents.items() if holds(document)]
        offset, count = rng.randint(0, 5), rng.randint(1, 8)

        total, *scored = search(text, "WITHSCORES", "LIMIT", 0, 100)
        scores = dict(zip(scored[::2], map(float, scored[1::2]), strict=True))
        assert (total, set(scores)) == (len(expected), set(expected)), text
        ranked = sorted(expected, key=lambda key: -scores[key])
        assert search(text, "LIMIT", offset, count)[1:] == ranked[offset : offset + count], text

        direction = rng.choice([1, -1])
        ranked = sorted(
            expected[::direction],
            key=lambda key: direction * documents[key].get("n", direction * 99),
        )
        order = ["SORTBY", "n", "ASC" if direction == 1 else "DESC", "LIMIT", offset, count]
        assert search(text, *order)[1:] == ranked[offset : offset + count], text

        nearest = search(f"({text})=>[KNN {count} @v $zero AS far]", "SORTBY", "far")
        assert nearest[1:] == expected[:count], text


PIECES = [
    *"()|-~*\"'%:{}[];\\$@ ",
    *("@a:", "@g:{", "@n:[", "@v", "@n>=", "=>", "=>{$slop:", "=>{$weight:", "=>[KNN 1 @v $zero"),
    *("$zero", "1", "-2.5", "1e999", "inf", "km", "oak", "the", "AS", "ismissing(", "w'", "\0"),
    *("VECTOR_RANGE", "WITHIN", "\N{LATIN CAPITAL LETTER I WITH DOT ABOVE}", "\r\n"),
]


@pytest.mark.parametrize("dialect", [1, 2])
def test_any_text_gets_a_result_or_an_error(rig, dialect):
    """The rig fails the test on an internal error."""
    rng = random.Random(dialect)
    client = rig.connect()
    indexed_documents(client, rng)
    outcomes = set()
    for _ in range(1500):
        text = clause(rng, 1)[0] if rng.random() < 0.7 else ""
        for _ in range(rng.randint(1, 4)):
            place = rng.randint(0, len(text))
            text = text[:place] + rng.choice(PIECES) + text[place + rng.randint(0, 2) :]
        command = rng.choice(["FT.SEARCH", "FT.EXPLAINCLI"])
        options = ["WITHSCORES", "EXPLAINSCORE", "HIGHLIGHT", "PARAMS", 2, "zero", bytes(4)]
        outcomes.add(isinstance(client(command, "ix", text, *options, "DIALECT", dialect), list))
        assert not client.received, text
    assert outcomes == {True, False}

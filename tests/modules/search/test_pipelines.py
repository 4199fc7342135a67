"""Random pipelines against a plain model, cursors, and the limits on both."""

import math
import random
import statistics

import pytest

from respstore.modules.search.aggregation import cursors
from respstore.services.memory.memory_limit import MemoryLimit
from tests.support.wire import Error

REDUCERS = {
    "SUM": lambda numbers: sum(numbers) if numbers else math.nan,
    "AVG": lambda numbers: statistics.mean(numbers) if numbers else math.nan,
    "MIN": lambda numbers: min(numbers, default=math.inf),
    "MAX": lambda numbers: max(numbers, default=-math.inf),
    "STDDEV": lambda numbers: statistics.stdev(numbers) if len(numbers) > 1 else 0,
    "COUNT_DISTINCT": lambda numbers: len(set(numbers)),
}


@pytest.fixture
def client(rig):
    client = rig.connect()
    client("FT.CREATE ix PREFIX 1 d: SCHEMA id NUMERIC SORTABLE a NUMERIC SORTABLE b NUMERIC t TAG")
    return client


def fill(client, count):
    for number in range(count):
        client("HSET", f"d:{number}", "id", number, "a", number % 7, "t", "x")


def rows_in(reply):
    return [dict(zip(row[::2], row[1::2], strict=True)) for row in reply[1:]]


def read_to_the_end(client, reply):
    rows = rows_in(reply[0])
    while reply[1]:
        reply = client("FT.CURSOR", "READ", "ix", reply[1])
        rows += rows_in(reply[0])
    return rows


def random_pipeline(chance, rows):
    """Its words, and the rows that it should give."""
    words = ["LOAD", 3, "@id", "@a", "@b"]
    for _ in range(chance.randint(1, 3)):
        limit, name = chance.randint(-3, 6), chance.choice("ab")
        if chance.random() < 0.7:
            words += ["FILTER", f"!exists(@{name}) || @{name} > {limit}"]
            rows = [row for row in rows if name not in row or row[name] > limit]
        if chance.random() < 0.5:
            words += ["APPLY", f"floor(@id / 3) * {limit} - @id", "AS", name]
            rows = [row | {name: row["id"] // 3 * limit - row["id"]} for row in rows]
        if chance.random() < 0.6:
            continue
        first, second = chance.choices(list(REDUCERS), k=2)
        words += ["APPLY", "@id % 5", "AS", "id", "GROUPBY", 1, "@id"]
        words += ["REDUCE", first, 1, "@a", "AS", "a", "REDUCE", second, 1, "@b", "AS", "b"]
        groups = {}
        for row in rows:
            groups.setdefault(row["id"] % 5, []).append(row)
        rows = [
            {"id": key}
            | {
                name: REDUCERS[reducer]([row[name] for row in group if name in row])
                for name, reducer in (("a", first), ("b", second))
            }
            for key, group in groups.items()
        ]
        return [*words, "SORTBY", 1, "@id"], sorted(rows, key=lambda row: row["id"])
    sign, offset, count = chance.choice([1, -1]), chance.randint(0, 5), chance.randint(1, 40)
    words += [
        "SORTBY",
        4,
        "@b",
        "ASC" if sign > 0 else "DESC",
        "@id",
        "ASC",
        "LIMIT",
        offset,
        count,
    ]
    rows = sorted(rows, key=lambda row: ("b" not in row, sign * row.get("b", 0), row["id"]))
    return words, rows[offset : offset + count]


def test_random_pipelines_agree_with_a_model(client):
    chance = random.Random(3)
    documents = []
    for number in chance.sample(range(60), 60):
        document = {"id": number} | {
            n: chance.randint(-4, 9) for n in "ab" if chance.random() < 0.8
        }
        client("HSET", f"d:{number}", *[word for pair in document.items() for word in pair])
        documents.append(document)
    for _ in range(200):
        words, expected = random_pipeline(chance, documents)
        request = ["FT.AGGREGATE", "ix", "*", *words]
        rows = rows_in(client(*request))
        found = [{name.decode(): float(text) for name, text in row.items()} for row in rows]
        assert found == [pytest.approx(row, nan_ok=True) for row in expected], words
        paged = client(*request, "WITHCURSOR", "COUNT", chance.randint(1, 9))
        assert read_to_the_end(client, paged) == rows


def test_a_sort_keeps_the_best_of_more_rows_than_it_holds(client):
    fill(client, 2500)
    rows = rows_in(client("FT.AGGREGATE ix * LOAD 1 @id FILTER 1 SORTBY 2 @a DESC MAX 3"))
    assert [row[b"id"] for row in rows] == [b"2498", b"2491", b"2484"]


@pytest.mark.parametrize("query", ["*", "@id:[10 70]", "@t:{x|y}"])
@pytest.mark.parametrize("options", ["", "WITHCOUNT", "ADDSCORES", "LOAD 2 @id @t"])
def test_rows_that_no_page_needs_are_left_out_unnoticed(client, query, options):
    fill(client, 80)
    for number in range(5, 80, 9):
        client("HDEL", f"d:{number}", "a")
    for page in ["LIMIT 3 4", "SORTBY 2 @a DESC", "SORTBY 1 @a LIMIT 65 12", "SORTBY 1 @id MAX 2"]:
        start = ["FT.AGGREGATE", "ix", query, *options.split()]
        # A filter may drop any row, so all are made.
        assert client(*start, *page.split()) == client(*start, "FILTER", 1, *page.split())


def test_an_error_in_a_later_row_is_not_passed_off_as_the_end(client):
    client("HSET d:1 a 1")
    client("HSET d:2 b 1")
    assert "consider using EXISTS" in client("FT.AGGREGATE ix * APPLY @a AS c")


def test_withcount_counts_what_passes_the_filters(client):
    fill(client, 20)
    reply = client("FT.AGGREGATE ix * WITHCOUNT FILTER @id>=5 LIMIT 0 2")
    assert (reply[0], len(reply)) == (15, 3)


def test_collect_lists_the_best_rows_of_each_group(client):
    fill(client, 21)
    collect = "REDUCE COLLECT 10 FIELDS 1 @id SORTBY 2 @id DESC LIMIT 1 2 AS best"
    [row] = rows_in(client(f"FT.AGGREGATE ix '@a:[3 3]' GROUPBY 1 @a {collect}"))
    assert row[b"best"] == [[b"id", b"10"], [b"id", b"3"]]
    [row] = rows_in(
        client("FT.AGGREGATE ix * LOAD 1 @t GROUPBY 0 REDUCE COLLECT 3 FIELDS * DISTINCT AS all")
    )
    assert row[b"all"] == [[b"t", b"x"]]


def test_a_random_sample_draws_on_all_rows(client):
    fill(client, 10)
    request = "FT.AGGREGATE ix * GROUPBY 0 REDUCE RANDOM_SAMPLE 2 @id 5 AS some"
    samples = [set(rows_in(client(request))[0][b"some"]) for _ in range(60)]
    assert {len(sample) for sample in samples} == {5}
    assert len(set().union(*samples)) == 10


def test_a_cursor_gives_each_key_once_while_keys_change(client):
    fill(client, 6)
    reply = client("FT.AGGREGATE ix @t:{x} LOAD 2 @id @b WITHCURSOR COUNT 2")
    for write in ("HSET d:0 b 1", "HSET d:2 b 1", "DEL d:3", "HSET d:4 t y", "HSET d:9 id 9 t x"):
        client(write)
    rows = read_to_the_end(client, reply)
    assert rows == [{b"id": b"0"}, {b"id": b"1"}, {b"id": b"5"}, {b"id": b"2", b"b": b"1"}]


def test_a_cursor_ends_when_idle_deleted_or_without_its_index(rig, client):
    fill(client, 9)
    idle, read, deleted = (
        client("FT.AGGREGATE ix * WITHCURSOR COUNT 1 MAXIDLE 1000")[1] for _ in range(3)
    )
    assert client(f"FT.CURSOR DEL ix {deleted}") == "OK"
    rig.advance(900)
    assert len(client(f"FT.CURSOR READ ix {read} COUNT 2")[0]) == 3
    rig.advance(900)
    assert list(rig.engine.instance.service(cursors.Cursors).open) == [read]
    for number in (idle, deleted):
        assert client(f"FT.CURSOR READ ix {number}") == f"Cursor not found, id: {number}"
    assert len(client(f"FT.CURSOR READ ix {read}")[0]) == 3
    client("FT.DROPINDEX ix")
    client("FT.CREATE ix SCHEMA t TAG")
    assert client(f"FT.CURSOR READ ix {read}") == f"Cursor not found, id: {read}"


def test_an_index_has_only_so_many_cursors(client):
    fill(client, 3)
    client("CONFIG SET search-index-cursor-limit 2")
    replies = [client("FT.AGGREGATE ix * WITHCURSOR COUNT 1") for _ in range(3)]
    assert replies[2] == "INDEX_CURSOR_LIMIT of 2 has been reached for an index"
    read_to_the_end(client, replies[0])
    assert client("FT.AGGREGATE ix * WITHCURSOR COUNT 1")[1] > 0


def test_a_cursor_is_no_way_round_an_acl(rig, client):
    fill(client, 9)
    client("FT.CREATE open PREFIX 1 open: SCHEMA t TAG")
    client("ACL SETUSER reader on >secret +@all ~d:* ~open:*")
    reader = rig.connect()
    reader("AUTH reader secret")
    own, other = (
        each("FT.AGGREGATE ix * LOAD * WITHCURSOR COUNT 1")[1] for each in (reader, client)
    )
    assert reader(f"FT.CURSOR READ ix {other}") == f"Cursor not found, id: {other}"
    assert reader(f"FT.CURSOR DEL ix {other}") == "Cursor does not exist"
    assert reader(f"FT.CURSOR READ ix {own}")[1] == own
    client("ACL SETUSER reader resetkeys ~open:*")
    assert reader(f"FT.CURSOR READ ix {own}").startswith("NOPERM")
    assert reader(f"FT.CURSOR READ open {own}") == f"Cursor not found, id: {own}"


def test_pipelines_past_a_limit_are_refused(client):
    fill(client, 100)
    start = ["FT.AGGREGATE", "ix", "*"]
    assert "at most 256 steps" in client(*start, *["FILTER", "1"] * 257)
    deepest = ["FILTER", "abs(" * 100 + "1" + ")" * 100, *["FILTER", "1"] * 254]
    assert client(*start, *deepest, "LIMIT", 0, 1) == [1, []]
    doubling = ["APPLY", "'ab'", "AS", "s"] + ["APPLY", "format('%s%s', @s, @s)", "AS", "s"] * 40
    assert "longer than 16777216 bytes" in client(*start, *doubling, "TIMEOUT", 0)
    lists = [word for name in "uvwxyz" for word in ("APPLY", f"split('{'a,' * 999}')", "AS", name)]
    every_choice = ["GROUPBY", 6, *[f"@{name}" for name in "uvwxyz"]]
    client("CONFIG SET search-timeout 20")
    assert client(*start, *lists, *every_choice) == "Timeout limit was reached"


def test_the_rows_that_cursors_hold_are_bounded(rig, client):
    client("HSET", "d:0", "id", 0, "big", "x" * (8 << 20))
    client("HSET", "d:1", "id", 1, "big", "x" * (8 << 20))
    copies = [word for number in range(50) for word in ("APPLY", "@big", "AS", number)]
    request = ["FT.AGGREGATE", "ix", "*", "NOCONTENT", "TIMEOUT", 0, "LOAD", 1, "@big", *copies]
    request += ["SORTBY", 1, "@id", "WITHCURSOR", "COUNT", 1]
    first = client(*request)
    assert "would hold more than" in client(*request)
    client("FT.CURSOR", "DEL", "ix", first[1])
    assert client(*request)[1] > 0


def test_cursors_count_toward_maxmemory(rig, client):
    for number in range(4):
        client("HSET", f"d:{number}", "id", number, "big", "x" * 300_000)
    client("CONFIG SET maxmemory 3mb")
    limit = rig.engine.instance.service(MemoryLimit)
    empty_bytes = limit.used_bytes()
    request = "FT.AGGREGATE ix * LOAD 1 @big SORTBY 1 @id WITHCURSOR COUNT 1"
    first = client(request)
    assert 900_000 < limit.used_bytes() - empty_bytes < 1_000_000
    assert client(request).startswith("OOM")
    client("CONFIG SET maxmemory 2mb")
    assert client("SET k v").startswith("OOM")
    assert client("FT.AGGREGATE ix * WITHCURSOR COUNT 1 MAXIDLE 10")[1] > 0
    assert len(read_to_the_end(client, first)) == 4
    rig.advance(1000)
    assert limit.used_bytes() == empty_bytes


def test_any_words_give_rows_or_an_error(client):
    fill(client, 4)
    chance = random.Random(4)
    clauses = """LOAD|LOAD *|LOAD 1 @b|GROUPBY 1 @a|GROUPBY 0|REDUCE|REDUCE COUNT 0|REDUCE \
            TOLIST 1 @t
        |REDUCE QUANTILE 2 @a|REDUCE FIRST_VALUE 3 @t BY|REDUCE COLLECT 2 FIELDS \
            *|APPLY|APPLY split(@t)
        |AS|AS a|FILTER|FILTER @a|SORTBY 1 @a|SORTBY 2 @t|DESC|MAX|LIMIT|LIMIT \
            0|WITHCURSOR|COUNT|0|1|-1
        |@a|@t|NULL|ADDSCORES|WITHCOUNT|WITHSCORES|DIALECT 4|99999999999999999999""".split("|")
    answered = 0
    for _ in range(3000):
        words = " ".join(chance.choices(clauses, k=chance.randint(1, 5))).split()
        answered += not isinstance(client("FT.AGGREGATE", "ix", "*", *words), Error)
    assert answered > 200

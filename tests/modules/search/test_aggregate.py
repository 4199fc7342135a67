"""FT.AGGREGATE, held to the recorded replies of RediSearch 8.0.2."""

import pytest

SHOP = """
    FT.CREATE ix PREFIX 1 p: SCHEMA name TEXT SORTABLE kind TAG SORTABLE price NUMERIC SORTABLE \
stock NUMERIC code TAG SORTABLE UNF at GEO site GEO SORTABLE old AS new TAG
    HSET p:1 name "Oak Table" kind Home price 120.50 stock 2 code A1 at 4.9,52.37 site \
            2.35,48.85 old x by Ames
    HSET p:2 name "oak shelf" kind home price 35 stock 0 code b2 at 13.4,52.52 site \
            2.29,48.86 old y by Birch
    HSET p:3 name "Tent" kind camp price 89.99 stock 14 code C3 at -0.12,51.5 by Ames sizes \
            "S, M,,L"
    HSET p:4 name "camp stove" kind camp price 35 code d4 by Cole
    HSET p:5 name "Lantern" price 1e1 stock 7
""".splitlines()


@pytest.fixture
def on_shop(same_as_search):
    def compare(script):
        lines = [line.strip() for line in script.strip().splitlines()]
        same_as_search(SHOP + [f"FT.AGGREGATE ix {line}" for line in lines])

    return compare


@pytest.fixture
def evaluated(on_shop):
    def compare(script):
        lines = [line.strip().replace("'", "\\'") for line in script.strip().splitlines()]
        on_shop("\n".join(f"tent LOAD 3 @by @sizes @at APPLY '{line}' AS it" for line in lines))

    return compare


def test_loading(on_shop):
    on_shop("""
        *
        * LOAD *
        * LOAD 5 @name @price stock @absent @__key
        * LOAD 6 @price AS cost @name AS title
        * LOAD 2 @new @old
        * LOAD 2 @site @code
        * LOAD 0
        * LOAD * APPLY @stock AS left LIMIT 0 3
        oak APPLY @name AS before LOAD 1 @name APPLY @name AS after
        oak APPLY 1 AS by LOAD 1 @by LOAD *
        oak ADDSCORES SCORER TFIDF LOAD 1 @__key
        oak WITHSCORES LOAD 1 @__key
        oak NOCONTENT LOAD 1 @__key
        oak VERBATIM INKEYS 1 p:2 LOAD 1 @__key
        "@price:[$low 100]" LOAD 1 @price PARAMS 2 low 30 DIALECT 2
    """)


def test_sorting_and_paging(on_shop):
    on_shop("""
        * SORTBY 1 @price LOAD 1 @__key
        * SORTBY 2 @price DESC LOAD 1 @__key
        * SORTBY 4 @kind DESC @stock ASC
        * SORTBY 3 @kind @code DESC MAX 3
        * SORTBY 1 @code
        * SORTBY 1 @new
        * LIMIT 1 2 SORTBY 1 @name
        * LIMIT 1 2 SORTBY 1 @name MAX 1
        * LIMIT 1 2 LOAD 1 @__key
        * LIMIT 9 2
        * LIMIT 0 0
        * SORTBY 0
        * SORTBY 1 @price FILTER "@price > 30" LIMIT 0 2
        * SORTBY 1 @price MAX 3 GROUPBY 0 REDUCE SUM 1 @price AS sum
        * GROUPBY 1 @kind LIMIT 0 0
        * LOAD 1 @name DIALECT 4
    """)


def test_reducers(on_shop):
    on_shop("""
        * GROUPBY 1 @kind REDUCE count 0 REDUCE SUM 1 stock REDUCE AVG 1 @price SORTBY 1 @kind
        * GROUPBY 2 @price @kind REDUCE MIN 1 @stock REDUCE MAX 1 @stock SORTBY 2 @price @kind
        * GROUPBY 0 REDUCE SUM 1 @name REDUCE STDDEV 1 @stock REDUCE STDDEV 1 @name
        * GROUPBY 0 REDUCE QUANTILE 2 @price 0 REDUCE QUANTILE 2 @price 0.6 REDUCE QUANTILE \
            3 @price 1 9
        * GROUPBY 0 REDUCE QUANTILE 2 @name 0.5 REDUCE COUNT_DISTINCT 1 @price
        * GROUPBY 0 REDUCE FIRST_VALUE 1 @code REDUCE FIRST_VALUE 3 @code BY @stock
        * GROUPBY 0 REDUCE FIRST_VALUE 4 @kind BY @price ASC REDUCE FIRST_VALUE 4 @at BY @stock DESC
        * GROUPBY 0 REDUCE RANDOM_SAMPLE 2 @stock 9 REDUCE RANDOM_SAMPLE 2 @stock 0
        oak GROUPBY 0 REDUCE TOLIST 1 @kind
        tent LOAD 1 @sizes APPLY split(@sizes) AS size GROUPBY 2 @size @kind SORTBY 1 @size
        * APPLY "split('')" AS none GROUPBY 1 @none REDUCE COUNT 0
        * GROUPBY 1 @kind REDUCE COUNT 0 AS n APPLY @n*2 AS m GROUPBY 1 @m REDUCE COUNT 0 \
            SORTBY 1 @m
        nothing GROUPBY 1 @kind
    """)


def test_operators(evaluated):
    evaluated("""
        1 + 2 * 3 - 4 / 8
        2 ^ 3 ^ 2 % 7
        -2 ^ 2
        -7 % 3
        @price / 3
        1 / 0
        1e15 * 1000
        1e19 + 1
        0.1 + 0.2
        -inf < 0
        "12" + 1
        "" + 1
        @by + 1
        @by < 1
        @by == 1
        "1.0" == 1
        "b" > "B"
        NULL == NULL
        NULL < 0
        !@by
        !!@by
        !@price == 3
        1 && "" || 5
        1 < 2 < 3
        "a\\"b"
        @price -1
        1 +
        (1
        1 2
        * 2
        price
        @stock
        @kind = "camp"
    """)


def test_functions(evaluated):
    evaluated("""
        log(0)
        log2(@price) + exp(1) + sqrt(2)
        floor(-1.5) + ceil(1.2) + ABS(-3)
        exp(1000)
        floor(+inf)
        abs("x")
        upper(@price)
        lower("ÉA")
        substr(@by, -2, 9)
        substr(@by, 1, -9)
        substr(@by, 9, 1)
        substr(@by, "1", 1)
        substr(1, 1, 1)
        format("%s:%s:%s 100%%", @by, 1.5, NULL)
        format("%s")
        format("%d", 1)
        format("5%")
        format(1)
        split(@sizes)
        split("a-b;c", "-;", "a")
        split("a b", "")
        contains("aaaa", "aa")
        contains(@by, "")
        startswith(@by, "")
        strlen("é")
        strlen(1)
        to_number("x")
        to_str(@price)
        to_str(NULL)
        exists(@kind)
        matched_terms(1)
        geodistance(@at, "4.9,52.37")
        geodistance(@at, 4.9, 52.37)
        geodistance(4.9, 52.37, @at)
        geodistance(1, 2, 3, 4)
        geodistance(@by, @at)
        timefmt(1700000000.9, "%a %e %b %Y %H:%M")
        timefmt(-1)
        timefmt(@by)
        timefmt(1, "")
        parsetime("2021-06-05T01:02:03Z", "%FT%TZ")
        parsetime("2021-03", "%Y-%m")
        parsetime("5 June 99, 12:30 AM and more", "%d %B %y, %I:%M %p")
        parsetime("2021-06-05 +0200", "%F %z")
        parsetime("2021-13-05", "%F")
        month(1700000000) + day(86399) + hour(7199) + minute(119.5)
        dayofweek(0) + dayofyear(1700000000) + monthofyear(1700000000)
        year(-1)
        nothing(1)
        strlen()
        split(1, 2, 3, 4)
    """)


def test_mistakes(on_shop):
    on_shop("""
        * BOGUS
        * LOAD 1 @name VERBATIM
        * RETURN 1 name
        * HIGHLIGHT
        * LOAD
        * LOAD x
        * LOAD 3 @name
        * LOAD -1
        * LOAD 2 @name AS
        * LOAD 3 @name AS as
        * GROUPBY 0 LOAD 1 @name
        * GROUPBY 1 kind
        * GROUPBY 1 @by
        * GROUPBY 2 @kind @kind
        * GROUPBY x
        * GROUPBY 0 REDUCE SUM
        * GROUPBY 0 REDUCE SUM 0
        * GROUPBY 0 REDUCE SUM 1 @by
        * GROUPBY 0 REDUCE COUNT 1 @kind
        * GROUPBY 0 REDUCE COUNT 0 AS
        * GROUPBY 0 REDUCE COUNT 0 REDUCE COUNT 0
        * GROUPBY 0 REDUCE MEDIAN 1 @price
        * GROUPBY 0 REDUCE QUANTILE 2 @price 2
        * GROUPBY 0 REDUCE QUANTILE 3 @price 1 0
        * GROUPBY 0 REDUCE RANDOM_SAMPLE 2 @price 1001
        * GROUPBY 0 REDUCE FIRST_VALUE 2 @price DESC
        * GROUPBY 1 @kind SORTBY 1 @price
        * SORTBY 1 price
        * SORTBY 1 @by
        * SORTBY 1 @price SORTBY 1 @name
        * SORTBY 9 @a @a @a @a @a @a @a @a @a
        * LIMIT 1
        * LIMIT a 1
        * LIMIT -1 1
        * LIMIT 1 0
        * LIMIT 2000000 1
        * APPLY
        * APPLY 1 AS
        * FILTER @by
        lantern FILTER @kind
        * WITHCURSOR COUNT 0
        * WITHCURSOR MAXIDLE
        * FORMAT EXPAND
    """)


def test_json_documents(same_as_search):
    loads = "LOAD 10 @tags @size @name @on $.maker $.none $.absent $.tags[*] AS each"
    same_as_search(f"""
        FT.CREATE ix ON JSON SCHEMA $.name AS name TEXT SORTABLE $.tags AS tags TAG $.on AS \
            on TAG $.sizes[*] AS size NUMERIC SORTABLE
        JSON.SET a $ '{{"name":"Oak", "tags":["x","Y"], "sizes":[3,1.5], "on":true, \
            "maker":{{"id":1}}, "none":null}}'
        JSON.SET b $ '{{"name":"elm","tags":[],"sizes":[2],"on":false}}'
        FT.AGGREGATE ix * LOAD *
        FT.AGGREGATE ix * LOAD * SORTBY 1 @size DIALECT 3
        FT.AGGREGATE ix * {loads}
        FT.AGGREGATE ix * {loads} DIALECT 3
        FT.AGGREGATE ix * {loads} FORMAT EXPAND
        FT.AGGREGATE ix * SORTBY 2 @size ASC APPLY @size*2 AS twice
        FT.AGGREGATE ix oak LOAD 1 @tags APPLY upper(@tags) AS first DIALECT 3
        FT.AGGREGATE ix oak GROUPBY 1 @tags REDUCE SUM 1 @size DIALECT 3
        FT.AGGREGATE ix * GROUPBY 1 @on REDUCE COUNT 0 SORTBY 1 @on
    """)

"""FT.SEARCH and FT.EXPLAIN, held to the recorded replies of RediSearch 8.0.2."""

import pytest

ONE = r'"\x00\x00\x80\x3f"'
THREE = r'"\x00\x00\x40\x40"'
VECTOR = "VECTOR FLAT 6 TYPE FLOAT32 DIM 1 DISTANCE_METRIC L2"
BIRDS = [
    "FT.CREATE ix SCORE_FIELD rank PAYLOAD_FIELD code SCHEMA name TEXT WEIGHT 2 SORTABLE note TEXT "
    "old AS latin TEXT NOSTEM by TEXT PHONETIC dm:en kind TAG INDEXMISSING ring TAG CASESENSITIVE "
    f"INDEXEMPTY wing NUMERIC SORTABLE mass NUMERIC at GEO area GEOSHAPE FLAT v {VECTOR}",
    "FT.SYNUPDATE ix water mere lake",
    "HSET b1 name 'Grey Heron' note 'stands in the lake, fishing for eels' old ardea by Stephen "
    f"kind 'wader,big bird' ring Ab wing 185 mass 1.50 at 4.9,52.3 area 'POINT(1 1)' v {ONE} "
    "code ab",
    r"HSET b2 name Wren note 'sings loudly; nests in hedges by the mill\-pond' by Steven "
    f"kind Song ring ab wing 15 mass 0.009 at 2.3,48.8 area 'POINT(9 9)' v {THREE} "
    "rank 0.5 code ac",
    "HSET b3 name 'Great Tit' note 'nesting in holes, sings of spring' kind song,a-b "
    "ring '' wing 15",
    "HSET b4 name ÉIDER note 'a duck of the mere that fishes' old fishes mass 2",
]
CRATES = [
    "FT.CREATE ix ON JSON SCHEMA $.label AS label TEXT $.parts[*].n AS n NUMERIC "
    "$.size AS size NUMERIC SORTABLE $.marks[*] AS mark TAG $.town AS town TAG",
    """JSON.SET c1 $ '{"label": ["red pears", "ripe"], "parts": [{"n": 1}, {"n": 2}], "size":3}'""",
    """JSON.SET c2 $ '{"label": "pears, ripe", "size": 0.1, "marks": ["x", "y"], "town": "Ely"}'""",
    """JSON.SET c3 $ '{"label": "plums", "parts": [{"n": 2}], "more": {"ok": true, "no": null}}'""",
]


def lines_of(script):
    return [line.strip() for line in script.strip().splitlines()]


@pytest.fixture
def searched(same_as_search):
    def compare(script, setup=BIRDS):
        same_as_search(setup + [f"FT.SEARCH ix {line}" for line in lines_of(script)])

    return compare


@pytest.fixture
def in_both_grammars(same_as_search):
    def compare(command, queries):
        quoted = ["'" + query.replace("'", "\\'") + "'" for query in lines_of(queries)]
        same_as_search(BIRDS + [command.format(each, n) for each in quoted for n in (1, 2)])

    return compare


def test_precedence(in_both_grammars):
    in_both_grammars(
        "FT.EXPLAIN ix {} VERBATIM DIALECT {}",
        r"""
        x y|z w
        -x y
        -x y*
        -x|y
        ~x "y" z
        @name:x y
        @name:x|y
        @name|note:x 1
        x (y z) 2
        x|y|z @wing:[1 2]
        @kind:{x}|@kind:{y}
        @kind:{X\-Y | big bird | the | wa*}
        @kind:{x
        x y=>{$weight: 2.5}
        (x y)=>{$slop: 1; $inorder: true;}
        "x the y"
        "x y the z"
        the
        @wing:[(1 +inf] @at:[1 -2 3 KM]
        %%x%% *yz *yz* w'a?'
        (*)
        """,
    )


def test_expansions(in_both_grammars):
    in_both_grammars(
        "FT.EXPLAIN ix {} DIALECT {}",
        """
        lake
        @note|latin:nesting
        @latin:nesting
        @by:steven=>{$phonetic: false}
        @note:x=>{$phonetic: true}
        12
        """,
    )


def test_what_matches(in_both_grammars):
    in_both_grammars(
        "FT.SEARCH ix {} NOCONTENT SORTBY name DIALECT {}",
        r"""
        nests
        "nests"
        @latin:fish
        éider
        lake
        @by:steven
        mill\-pond
        "sings spring"
        (spring nesting)=>{$slop: 2}
        (spring nesting)=>{$slop: 2; $inorder: true}
        gre* -tit
        *ing
        *edg*
        w'h?l*'
        %wran%
        %%herns%%
        ~duck
        @kind:{song} -@kind:{a\-b}
        @kind:{BIG BIRD}
        @kind:{*ade*}
        @ring:{Ab}
        @ring:{""}
        ismissing(@kind)
        @wing:[15 (185]
        @wing:[15]
        @wing!=15
        @mass>=1.5
        @at:[4 52 100 mi]
        """,
    )


def test_mistakes(in_both_grammars):
    in_both_grammars(
        "FT.SEARCH ix {} NOCONTENT DIALECT {}",
        """
        (x
        x)
        x |
        @none:x
        @wing:x
        @name:{x}
        @name:[1 2]
        @wing:[2 1]
        @wing:[1 2 3]
        @at:[1 2 3 leagues]
        @at:[1 200 3 m]
        @at:[1 2 0 m]
        @kind:{""}
        @note:""
        ismissing(@name)
        x=>{$weight: -1}
        x=>{$colour: red}
        $absent
        x y=>[KNN 1 @v $q]
        """,
    )


def test_parameters_vectors_and_shapes(searched):
    searched(rf"""
        '$w @kind:{{$k}} @wing:[-$n $n]' PARAMS 6 w SINGS k a-b n 20 NOCONTENT DIALECT 2
        '@wing:[$n 2]' PARAMS 2 n x DIALECT 2
        '@wing>$n ' PARAMS 2 n x DIALECT 2
        x PARAMS 4 a 1 a 2
        x PARAMS 1 a
        '*=>[KNN 5 @v $q]' PARAMS 2 q {THREE} RETURN 1 __v_score DIALECT 2
        '*=>[KNN $k @v $q AS far]' PARAMS 4 q {THREE} k 2 SORTBY far RETURN 2 name far DIALECT 2
        'heron=>[KNN 1 @v $q]=>{{$YIELD_DISTANCE_AS: far}}' PARAMS 2 q {ONE} RETURN 1 far DIALECT 2
        '*=>[KNN 1 @v $q]' PARAMS 2 q {THREE} FILTER wing 100 200 NOCONTENT DIALECT 2
        '@v:[VECTOR_RANGE 3 $q]=>{{$YIELD_DISTANCE_AS: far}}|duck' PARAMS 2 q {ONE} DIALECT 2
        '@v:[VECTOR_RANGE -1 $q]' PARAMS 2 q {ONE} DIALECT 2
        '*=>[KNN 1 @v $q]' PARAMS 2 q short DIALECT 2
        '*=>[KNN 1 @v $q AS name]' PARAMS 2 q {ONE} DIALECT 2
        '*=>[KNN 1 @v $q BATCH_SIZE 2]' PARAMS 2 q {ONE} DIALECT 2
        'wren=>[KNN 1 @v $q HYBRID_POLICY GUESS]' PARAMS 2 q {ONE} DIALECT 2
        '*=>[KNN 1 @v $q AS x]=>{{$YIELD_DISTANCE_AS: y}}' PARAMS 2 q {ONE} DIALECT 2
        '@area:[WITHIN $s]' PARAMS 2 s 'POLYGON((0 0, 0 5, 5 5, 5 0, 0 0))' NOCONTENT DIALECT 3
        '@area:[NEAR $s]' PARAMS 2 s 'POINT(1 1)' DIALECT 3
    """)


# What RediSearch gives b1, b2 and b3 for the query below.
SCORES = {
    "BM25STD": [9.009185, 0.94856, 0.693147],
    "BM25STD.TANH": [0.978126, 0.232793, 0.171573],
    "BM25": [2.871622, 0.234375, 0.15625],
    "TFIDF": [10.0, 0.75, 0.5],
    "TFIDF.DOCNORM": [2.0, 0.1875, 0.125],
    "DISMAX": [9.0, 2.0, 1.0],
    "DOCSCORE": [1.0, 0.5, 1.0],
}


@pytest.mark.parametrize("scorer", SCORES)
def test_scorers(rig, scorer):
    """Redis's last digit depends on its compiler, so its scores are compared to six places."""
    client = rig.connect()
    for line in BIRDS:
        client(line)
    query = "@kind:{wader}|(sings ~hedges)|(heron eels)=>{$weight: 3}"
    options = ["VERBATIM", "NOCONTENT", "WITHSCORES", "SCORER", scorer, "DIALECT", 2]
    _, *found = client("FT.SEARCH", "ix", query, *options)
    scores = dict(zip(found[::2], map(float, found[1::2]), strict=True))
    assert [scores[key] for key in (b"b1", b"b2", b"b3")] == pytest.approx(SCORES[scorer], abs=1e-6)


def test_explained_scores(searched):
    searched("""
        'nests ~duck' WITHSCORES EXPLAINSCORE NOCONTENT SCORER TFIDF DIALECT 2
        'wren|@wing:[185 185]' WITHSCORES EXPLAINSCORE NOCONTENT SCORER DISMAX DIALECT 2
        * WITHSCORES EXPLAINSCORE NOCONTENT SCORER HAMMING PAYLOAD ab
        @mass:[2 2] WITHSCORES EXPLAINSCORE NOCONTENT
        wren EXPLAINSCORE
        wren SCORER tfidf
    """)


def test_options(searched):
    searched("""
        sings
        wren WITHPAYLOADS RETURN 6 mass latin note AS n rank
        * SORTBY mass DESC WITHSORTKEYS RETURN 1 mass
        * SORTBY wing DESC NOCONTENT
        * SORTBY name LIMIT 1 2 WITHSORTKEYS RETURN 0
        heron SORTBY latin
        * LIMIT 0 0
        * INKEYS 3 b4 b2 none NOCONTENT
        'wren|duck' INFIELDS 1 name NOCONTENT
        * FILTER wing (15 +inf GEOFILTER at 4.9 52.3 1 km NOCONTENT
        * FILTER name 1 2
        * FILTER name 1 2 DIALECT 2
        'spring sings' SLOP 0 NOCONTENT
        'spring sings' INORDER NOCONTENT
        'the wren' NOSTOPWORDS NOCONTENT
        sings LIMIT 0 1 NOCONTENT DIALECT 4
        sings LIMIT 0 1 NOCONTENT WITHCOUNT DIALECT 4
        * SORTBY colour
        * RETURN 2 name
        * RETURN 2 name AS
        * FILTER wing x 2
        * GEOFILTER at 1 2 3 leagues
        * LIMIT 1 0
        * LANGUAGE elvish
        * FORMAT EXPAND
        * QUICKLY
    """)


def test_highlights_and_summaries(searched):
    far = " ".join(f"word{number}" for number in range(14))
    long = f"HSET b5 note 'owls  hunt. {far} A hunting owl, {far} then owls sleep.'"
    searched(
        """
        nests HIGHLIGHT RETURN 2 name note
        'lake|stephen' HIGHLIGHT FIELDS 2 note by TAGS [ ] RETURN 3 name by note
        owl SUMMARIZE
        owl|sleep SUMMARIZE FRAGS 2 LEN 6 SEPARATOR / HIGHLIGHT
        hunt* SUMMARIZE LEN 0
        wren SUMMARIZE LEN 1 FRAGS 2 RETURN 1 note
        wren HIGHLIGHT FIELDS 1 colour
        wren HIGHLIGHT TAGS x
        """,
        [*BIRDS, long],
    )


def test_json(searched):
    searched(
        """
        pears SORTBY size
        '"pears ripe"' NOCONTENT
        '@n:[1 2]' RETURN 3 n size label SORTBY size
        '@n:[1 2]' RETURN 3 n size label SORTBY size DIALECT 3
        plums RETURN 6 $.more $.more.ok AS ok $.more.no $.absent
        '@mark:{y}' SORTBY town DIALECT 3
        plums RETURN 2 $.more n FORMAT EXPAND DIALECT 3
        plums HIGHLIGHT
        """,
        CRATES,
    )

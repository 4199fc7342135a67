"""Defining indexes, and keeping the definitions in the journal and in RDB files."""

import contextlib
from random import Random

import pytest

from respstore.keyspace.journal import Feed
from respstore.modules.search.records import load_record
from respstore.services.persistence.snapshots import restore_snapshot, take_snapshot
from respstore.values.codecs.encoding import DamagedError
from respstore.values.codecs.module_fields import ModuleRecord
from tests.modules.search.contents import assert_indexes_hold, catalog_of
from tests.support.paths import ROOT
from tests.support.rig import Rig, effects_in
from tests.support.wire import Error

# RediSearch 8.0.2 saved this file after these requests.
SAVED_BY_REDIS = ROOT / "tests/data/search-8.0.2.rdb"
REQUESTS = [
    "FT.CREATE full NOFREQS NOHL MAXTEXTFIELDS PREFIX 2 a: b: FILTER @n>0 LANGUAGE german"
    " LANGUAGE_FIELD l SCORE 0.5 SCORE_FIELD s PAYLOAD_FIELD p STOPWORDS 1 Und INDEXALL ENABLE"
    " SCHEMA t AS text TEXT WEIGHT 2.5 NOSTEM WITHSUFFIXTRIE INDEXEMPTY INDEXMISSING SORTABLE UNF"
    " g TAG SEPARATOR ; CASESENSITIVE n NUMERIC SORTABLE NOINDEX at GEO area GEOSHAPE"
    " v VECTOR HNSW 8 TYPE FLOAT16 DIM 2 DISTANCE_METRIC COSINE M 4",
    "FT.ALTER full SCHEMA ADD w VECTOR FLAT 6 TYPE INT8 DIM 2 DISTANCE_METRIC IP INDEXMISSING",
    "FT.CREATE brief ON JSON TEMPORARY 900 NOOFFSETS SCHEMA $.g AS g TAG $.t TEXT",
    "FT.ALIASADD live brief",
    "FT.ALIASUPDATE live full",
    "FT.ALIASADD gone full",
    "FT.ALIASDEL gone",
    "FT.SYNUPDATE full pet Hund",
    "HSET a:1 n 1 t Hund-und-Katze g A;b w xy",
    'JSON.SET j $ {"g":"x,y","t":"dogs"}',
]
SVS = "FT.CREATE svs SCHEMA v VECTOR SVS-VAMANA 8 TYPE FLOAT32 DIM 2 DISTANCE_METRIC L2"
SVS += " COMPRESSION LVQ8"


def defined(requests):
    rig, log = Rig(), Feed(False)
    rig.engine.instance.keyspace.journal.connect_disk(log)
    client = rig.connect()
    for request in requests:
        assert not isinstance(client(request.split()), Error), request
    return rig, log


def everything_in(rig):
    client, catalog = rig.connect(), catalog_of(rig)
    names = sorted([*catalog.indexes, *catalog.aliases])
    shown = [(name, client("FT.INFO", name)[:8], client("FT.SYNDUMP", name)) for name in names]
    limits = {name: index.definition.idle_limit_ms for name, index in catalog.indexes.items()}
    return shown, limits, assert_indexes_hold(client), rig.engine.instance.module_bytes


def loaded(data):
    rig = Rig()
    restore_snapshot(rig.engine.instance, data)
    return rig


def test_a_file_from_redis_holds_what_its_requests_make_here():
    assert everything_in(loaded(SAVED_BY_REDIS.read_bytes())) == everything_in(defined(REQUESTS)[0])


@pytest.mark.parametrize("requests", [REQUESTS, [*REQUESTS, SVS]], ids=["8.0", "8.2"])
def test_definitions_survive_a_snapshot_and_a_replay(requests):
    rig, log = defined(requests)
    twin = Rig()
    replayer = twin.engine.replayer()
    assert not any(replayer.apply(effect) for effect in effects_in(log))
    assert everything_in(twin) == everything_in(rig)
    assert everything_in(loaded(take_snapshot(rig.engine.instance))) == everything_in(rig)


def test_a_snapshot_without_indexes_replaces_those_there_are(rig):
    indexed, _ = defined(REQUESTS)
    restore_snapshot(indexed.engine.instance, take_snapshot(rig.engine.instance))
    assert indexed.connect()("FT._LIST") == []
    assert indexed.engine.instance.keyspace.observers == []


def test_the_effects_of_a_redis_primary_apply(rig):
    replayer, client = rig.engine.replayer(), rig.connect()
    effects = ["_CREATEIFNX a SCHEMA t TEXT", "_ALTERIFNX a SCHEMA ADD g TAG", "_ALIASADDIFNX b a"]
    for effect in effects * 2:
        assert replayer.apply(f"_FT.{effect}".encode().split()) is None
    assert client("FT.TAGVALS b g") == []
    for effect in ["_ALIASDELIFX b", "_DROPINDEXIFX a _FORCEKEEPDOCS"] * 2:
        assert replayer.apply(f"_FT.{effect}".encode().split()) is None
    assert client("FT._LIST") == []


def test_a_damaged_record_is_refused_or_gives_working_indexes():
    random = Random(1)
    (record,) = catalog_of(defined(REQUESTS)[0]).module_records()
    for _ in range(150):
        fields = record.fields.copy()
        place = random.randrange(len(fields))
        others = [0, 1, 3, 2**64 - 1] if isinstance(fields[place], int) else [b"", b"$[", -1.0]
        fields[place] = random.choice(others)
        rig, _ = defined(REQUESTS[-2:])
        with contextlib.suppress(DamagedError):
            load_record(rig.engine.instance, ModuleRecord(record.name, record.version, 1, fields))
            assert everything_in(loaded(take_snapshot(rig.engine.instance)))[0]


def test_a_random_definition_is_made_whole_or_not_at_all(rig):
    random, client, made = Random(1), rig.connect(), 0
    words = f"{REQUESTS[0]} {REQUESTS[2]} {SVS} -1 1e99 nan 99999999999".split()
    for _ in range(600):
        client("FLUSHALL")
        client(REQUESTS[-2].split())
        request = random.choice([REQUESTS[0], REQUESTS[2], SVS]).split()
        place = random.randrange(2, len(request))
        request[place : place + random.choice([0, 1, 99])] = random.sample(
            words, random.randrange(2)
        )
        is_made = client(request) == "OK"
        assert len(client("FT._LIST")) == len(assert_indexes_hold(client)) == is_made
        made += is_made
    assert 50 < made < 500


@pytest.mark.parametrize(
    ("request_", "error"),
    [
        ("CREATE a ON XML SCHEMA t TEXT", "Invalid rule type: XML"),
        ("CREATE a SCORE 2 SCHEMA t TEXT", "Invalid score"),
        ("CREATE a FOO SCHEMA t TEXT", "Unknown argument `FOO`"),
        ("CREATE a SCHEMA t TEXT SORTABLE NOSTEM", "Field `NOSTEM` does not have a type"),
        ("CREATE full SCHEMA t TEXT", "Index already exists"),
        ("ALTER full SCHEMA ADD new TAG g TAG", "Duplicate field in schema - g"),
        ("ALIASADD brief full", "Alias conflicts with an existing index name"),
        ("ALIASUPDATE live nothing", "nothing: no such index"),
        ("ALIASDEL full", "Alias does not belong to provided spec"),
        ("DROPINDEX full KEEPDOCS", "Unknown argument"),
        ("CONFIG SET MULTI_TEXT_SLOP 1", "Not modifiable at runtime"),
    ],
)
def test_a_refused_request_changes_nothing(request_, error):
    rig, log = defined(REQUESTS)
    before = everything_in(rig)
    log.take()
    assert rig.connect()(f"FT.{request_}") == Error(error)
    assert (everything_in(rig), effects_in(log)) == (before, [])


def test_a_key_with_a_bad_value_is_left_out_and_reported():
    client = defined(REQUESTS)[0].connect()
    client("HSET a:1 at nowhere")
    assert client("FT.TAGVALS full g") == []
    reply = client("FT.INFO full")
    assert reply[reply.index("Index Errors") + 1][1:6:2] == [1, "Invalid geo string", b"a:1"]


def test_documents_are_read_and_deleted_by_the_older_commands():
    client = defined(REQUESTS)[0].connect()
    client("HSET b:1 n 2 p hidden")
    assert (
        client("FT.MGET live b:1 b:2") == [client("FT.GET live b:1"), None] == [[b"n", b"2"], None]
    )
    assert [client("FT.DEL live b:1") for _ in range(2)] == [1, 0]


def test_aliases_are_listed_by_the_name_of_their_index():
    client = defined(REQUESTS)[0].connect()
    assert (client("FT.ALIASLIST full"), client("FT.ALIASLIST brief")) == ([b"live"], [])
    assert isinstance(client("FT.ALIASLIST live"), Error)


def test_both_names_of_a_directive_reach_one_setting(rig):
    client = rig.connect()
    assert client("FT.CONFIG SET MAXSEARCHRESULTS -1") == "OK"
    assert client("CONFIG GET search-max-search-results")[1] == b"2147483648"
    client("CONFIG SET search-min-stem-len 6")
    assert client("FT.CONFIG GET minstemlen") == [["MINSTEMLEN", b"6"]]


def test_an_error_names_its_command_in_capitals(rig):
    client = rig.connect()
    for request in ("ft.tagvals ix", "ft.sugget key", "ft.create"):
        name = request.split()[0].upper()
        assert client(request) == f"ERR wrong number of arguments for '{name}' command"

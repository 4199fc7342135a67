"""The probabilistic types. Recorded replies are from Redis 8.6 with RedisBloom 8.8 loaded."""

from random import Random

import pytest

from tests.support.rig import Rig
from tests.support.wire import Error

ITEMS = " ".join(f"item{number}" * (1 + number % 3) for number in range(150))
NUMBERS = " ".join(str(number * 7919 % 101) for number in range(900))
CREATIONS = [
    f"BF.INSERT k CAPACITY 20 ITEMS {ITEMS}",
    f"CF.INSERT k CAPACITY 32 ITEMS {ITEMS}",
    "CMS.INITBYDIM k 9 3",
    "TOPK.RESERVE k 3",
    "TDIGEST.CREATE k",
]


@pytest.fixture
def same_as_module(same_as):
    same_as.edition = ""
    return lambda script: same_as("8.6", script)


def test_bloom_filters(same_as_module):
    same_as_module(f"""
        BF.RESERVE b 0.2 10 EXPANSION 3
        BF.MADD b {ITEMS}
        BF.MEXISTS b a b c d e f g h i j k item3
        BF.INFO b
        BF.INFO b size
        BF.DEBUG b
        BF.CARD b
        BF.SCANDUMP b 0
        BF.SCANDUMP b 1
        BF.SCANDUMP b 9999
        BF.LOADCHUNK b 9999 x
        BF.LOADCHUNK other 1 x
        BF.RESERVE b 0.1 10
        BF.RESERVE other 1 10
        BF.INSERT other NOCREATE ITEMS a
        BF.INSERT small CAPACITY 2 NONSCALING ITEMS a b c d
        BF.ADD small z
        BF.INFO small
    """)


def test_cuckoo_filters(same_as_module):
    same_as_module(f"""
        CF.RESERVE c 20 BUCKETSIZE 3 EXPANSION 2
        CF.INSERT c ITEMS {ITEMS}
        CF.INSERTNX c ITEMS item0 a b
        CF.COUNT c item0
        CF.DEL c item0
        CF.MEXISTS c item0 item3
        CF.COMPACT c
        CF.INFO c
        CF.DEBUG c
        CF.SCANDUMP c 0
        CF.SCANDUMP c 1
        CF.RESERVE small 4 EXPANSION 0
        CF.INSERT small ITEMS a b c d e f g
        CF.ADD small z
        CF.RESERVE other 3
    """)


def test_count_min_sketches_and_top_lists(same_as_module):
    same_as_module(f"""
        CMS.INITBYPROB a 0.1 0.125
        CMS.INITBYDIM b 20 3
        CMS.INCRBY a x 5 y 7 longer-item 1
        CMS.INCRBY b x 4294967295
        CMS.MERGE b 2 a b
        CMS.MERGE b 2 a a WEIGHTS 3 -1
        CMS.QUERY b x y {ITEMS}
        CMS.INFO b
        TOPK.RESERVE t 3 200 4 1
        TOPK.ADD t a b c d a e a {ITEMS}
        TOPK.INCRBY t z 50 y 2
        TOPK.INCRBY t z -1
        TOPK.LIST t WITHCOUNT
        TOPK.QUERY t z b
        TOPK.COUNT t z a b
        TOPK.INFO t
    """)


def test_digests(same_as_module):
    same_as_module(f"""
        TDIGEST.CREATE t COMPRESSION 30
        TDIGEST.QUANTILE t 0.5
        TDIGEST.RANK t 1
        TDIGEST.ADD t {NUMBERS}
        TDIGEST.ADD t inf
        TDIGEST.INFO t
        TDIGEST.QUANTILE t 0 0.01 0.3 0.5 0.99 1
        TDIGEST.CDF t -1 0 3.3 50 100
        TDIGEST.RANK t -1 20 101
        TDIGEST.REVRANK t -1 20 101
        TDIGEST.BYRANK t 0 77 900
        TDIGEST.BYREVRANK t 0 77 900
        TDIGEST.TRIMMED_MEAN t 0.1 0.8
        TDIGEST.MERGE u 2 t t COMPRESSION 50
        TDIGEST.QUANTILE u 0.4
        TDIGEST.MAX u
        TDIGEST.RESET u
        TDIGEST.MIN u
    """)


@pytest.mark.parametrize(
    "creation",
    [
        "BF.RESERVE k 0.0001 1000000000",
        "CF.RESERVE k 1000000000",
        "CMS.INITBYDIM k 1000000000 5",
        "TOPK.RESERVE k 2000000",
        "TDIGEST.CREATE k COMPRESSION 100001",
    ],
)
def test_a_huge_value_is_refused(rig, creation):
    client = rig.connect()
    assert isinstance(client(creation), Error) and client("EXISTS k") == 0


@pytest.mark.parametrize("creation", CREATIONS[:2], ids=["BF", "CF"])
def test_chunks_rebuild_a_filter_and_a_damaged_header_does_no_harm(rig, creation):
    client, family, random = rig.connect(), creation[:2], Random(0)
    client(creation)
    cursor, chunk = client(f"{family}.SCANDUMP k 0")
    header = chunk
    while cursor:
        assert client(f"{family}.LOADCHUNK", "twin", cursor, chunk) == "OK"
        cursor, chunk = client(f"{family}.SCANDUMP k {cursor}")
    assert client("DUMP twin") == client("DUMP k")
    for _ in range(200):
        damaged = bytearray(header)
        damaged[random.randrange(len(header))] = random.choice([0, 1, 3, 255])
        if client(f"{family}.LOADCHUNK", "damaged", 1, bytes(damaged)) == "OK":
            assert client(f"{family}.EXISTS damaged a") == 0
            client("DEL damaged")


@pytest.mark.parametrize("decay", [1, 0.999999, 0.99999, 0.9999])
@pytest.mark.parametrize("amount", [129, 5000, 30_000, 100_000])
def test_a_large_increment_wears_a_rival_down_as_single_occurrences_would(rig, decay, amount):
    chance, rival, left = Random(1), 20_000, amount
    while rival and left:
        rival -= chance.random() < decay**rival
        left -= 1
    client = rig.connect()
    client(f"TOPK.RESERVE k 5 1 1 {decay}")
    client(f"TOPK.INCRBY k rival 20000 newcomer {amount}")
    expected = [rival, 0 if rival else left + 1]
    counts = client("TOPK.COUNT k rival newcomer")
    assert counts == pytest.approx(expected, abs=0 if decay == 1 else 1000)


def test_a_restored_top_k_makes_the_same_draws(rig):
    client = rig.connect()
    client("TOPK.RESERVE k 3")
    client(f"TOPK.ADD k {ITEMS}")
    client("RESTORE", "twin", 0, client("DUMP k"))
    assert client(f"TOPK.ADD twin {NUMBERS}") == client(f"TOPK.ADD k {NUMBERS}")
    assert client("DUMP twin") == client("DUMP k")


@pytest.mark.parametrize("release", ["7.4", "8.0-core", "valkey-9.1"])
def test_servers_without_the_module_lack_its_commands(release):
    client = Rig(answer_as=release).connect()
    assert all("unknown command" in str(client(creation)) for creation in CREATIONS)


def test_a_digest_of_one_number_estimates_it_and_keeps_it(rig):
    client = rig.connect()
    client("TDIGEST.CREATE k")
    client("TDIGEST.ADD k 7")
    client("RESTORE", "twin", 0, client("DUMP k"))
    assert client("TDIGEST.QUANTILE k 0.5") == client("TDIGEST.QUANTILE twin 0.5") == [b"7"]

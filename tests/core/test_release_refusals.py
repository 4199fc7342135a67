"""What a release refuses or names differently, though it has the command."""

from tests.support.rig import Rig

REAL_RELEASES = "6.2 7.0 8.0 8.6 valkey-8.1 valkey-9.1"


def test_older_scripts_may_not_call_what_blocks(same_as):
    requests = [
        "BLPOP list 0",
        "BRPOP list 0",
        "BRPOPLPUSH list other 0",
        "BLMOVE list other LEFT LEFT 0",
        "BZPOPMIN scores 0",
        "BZPOPMAX scores 0",
        "BLMPOP 0 1 list LEFT",
        "WAIT 0 0",
        "XREAD BLOCK 0 STREAMS stream 0",
        "XREADGROUP GROUP g c BLOCK 0 STREAMS stream >",
        "XREAD STREAMS stream 0",
    ]
    succeeds = 'EVAL "return (pcall(redis.call, unpack(ARGV)))" 0 '
    lines = ["XGROUP CREATE stream g 0 MKSTREAM", *(succeeds + request for request in requests)]
    same_as(REAL_RELEASES, "\n".join(lines))


def test_acl_rules_know_only_the_releases_categories_and_forms(same_as):
    same_as(
        REAL_RELEASES,
        """
        ACL SETUSER ann +@json
        ACL SETUSER ann -@ARRAY
        ACL SETUSER ann +@hash +config|get
        ACL SETUSER ann -config|set
        ACL DELUSER ann
        """,
    )


def test_encodings_have_the_releases_names(same_as):
    same_as(
        REAL_RELEASES,
        """
        HSET hash a 1
        ZADD scores 1 a
        RPUSH list a
        SADD set a
        OBJECT ENCODING hash
        OBJECT ENCODING scores
        OBJECT ENCODING list
        OBJECT ENCODING set
        """,
    )


def test_valkey_has_some_commands_without_a_cluster(same_as):
    same_as("8.0 valkey-8.1 valkey-9.1", "CLUSTER KEYSLOT a\nBGSAVE CANCEL")
    client = Rig(answer_as="valkey-9.1").connect()
    client("READONLY")
    assert " flags=r " in str(client("CLIENT LIST FLAGS r"))


def test_the_oldest_release_knows_only_its_own_spellings(same_as):
    same_as(
        REAL_RELEASES,
        """
        CONFIG GET hash-max-listpack-entries
        CONFIG GET hash-max-ziplist-entries
        CONFIG GET busy-reply-threshold
        CONFIG GET lua-time-limit
        CONFIG GET maxmemory-clients
        CONFIG GET shutdown-timeout
        CONFIG GET cluster-announce-human-nodename
        CONFIG GET bio-cpulist
        CONFIG GET bio_cpulist
        GEOADD places 1 1 a
        GEODIST places a a KM
        GEORADIUS places 1 1 1 Mi
        GEOSEARCH places FROMMEMBER a BYBOX 1 1 km
        """,
    )

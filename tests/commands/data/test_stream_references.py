"""Removing entries under a reference policy: XDELEX, XACKDEL, XADD and XTRIM."""

import pytest

ENTRIES = "\n".join(f"XADD s {number} f v" for number in range(1, 9))
# Both groups have read up to 5. The first is done with 1, 2 and 4, and the second with 1 and 4.
TWO_GROUPS = f"""
    {ENTRIES}
    XGROUP CREATE s a 0
    XGROUP CREATE s b 0
    XREADGROUP GROUP a ann COUNT 5 STREAMS s >
    XREADGROUP GROUP b bob COUNT 5 STREAMS s >
    XACK s a 1 2 4
    XACK s b 1 4
"""
OUTCOME = """
    XRANGE s - +
    XPENDING s a
    XPENDING s b
    XINFO GROUPS s
"""


@pytest.mark.parametrize("policy", ["KEEPREF", "DELREF", "ACKED"])
@pytest.mark.parametrize(
    "removal",
    [
        "XDELEX s {} IDS 6 1 2 3 3 7 99",
        "XACKDEL s b IDS 5 1 2 3 3 7 {}",
        "XTRIM s MAXLEN 2 {}",
        "XTRIM s {} MINID ~ 5",
        "XADD s {} MAXLEN 6 9 f v",
    ],
)
def test_each_policy(same_as, removal, policy):
    same_as("8.6", TWO_GROUPS + removal.format(policy) + OUTCOME)


def test_references_to_entries_that_are_gone(same_as):
    removals = """
        XDEL s 2 3 5
        XDELEX s ACKED IDS 1 2
        XDELEX s DELREF IDS 1 3
        XACKDEL s b IDS 1 2
        XTRIM s MAXLEN 0 DELREF
    """
    same_as("8.6", TWO_GROUPS + removals + OUTCOME)


def test_bad_requests(same_as):
    same_as(
        "8.6",
        """
        XDELEX none IDS 2 x y
        XACKDEL none g IDS 1 x
        XADD s 1 f v
        XDELEX s IDS 2 1 x
        XDELEX s IDS 0 1
        XDELEX s IDS 2 1
        XDELEX s IDS 1 1 2
        XDELEX s ACKED ACKED IDS 1 1
        XDELEX s ACKED DELREF IDS
        XTRIM s MAXLEN 0 ACKED DELREF
        XTRIM s LIMIT 0 ACKED
        XADD s ACKED DELREF 2 f v
        XLEN s
        """,
    )


def test_releases_without_policies_refuse_them(same_as):
    same_as("8.0 valkey-9.1", ["XDELEX s IDS 1 1", "XTRIM s MAXLEN 0 ACKED", "XADD s DELREF 1 f v"])


@pytest.mark.parametrize(
    ("policy", "fits"), [("KEEPREF", True), ("DELREF", True), ("ACKED", False)]
)
def test_a_quota_counts_what_the_policy_trims(rig, policy, fits):
    client = rig.connect()
    client("OS.DEFINE small max-value-size 36")
    client("OS.USE small")
    for request in "XADD s 1 f v", "XADD s 2 f v", "XGROUP CREATE s g 0":
        client(request)
    assert (client(f"XADD s {policy} MAXLEN 2 3 f v") == b"3-0") == fits
    assert client("XLEN s") == 2

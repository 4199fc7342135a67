"""Suggestions, dictionaries and spell checking."""

import random

CITIES = """
    FT.SUGADD s Oslo 4
    FT.SUGADD s Osaka 9.5 PAYLOAD jp
    FT.SUGADD s ostend 0.25
    FT.SUGADD s Århus 3
    FT.SUGADD s "Old Town" 100
"""


def test_suggestions(same_as_search):
    same_as_search(f"""{CITIES}
        FT.SUGADD s Oslo 2 INCR PAYLOAD no
        FT.SUGADD s Osaka 7
        FT.SUGADD s Nowhere 0
        FT.SUGADD s "" 1
        FT.SUGADD s {"x" * 256} 1
        FT.SUGGET s os WITHSCORES WITHPAYLOADS
        FT.SUGGET s o MAX 2
        FT.SUGGET s "" WITHSCORES
        FT.SUGGET s ostend WITHSCORES
        FT.SUGGET s år WITHSCORES
        FT.SUGGET s osl FUZZY WITHSCORES
        FT.SUGGET s arh FUZZY WITHSCORES
        FT.SUGGET s ozlo FUZZY WITHSCORES
        FT.SUGGET s o MAX 0
        FT.SUGGET s o MAX x
        FT.SUGGET s o MAX
        FT.SUGGET s o BOGUS
        FT.SUGGET s {"x" * 100}
        FT.SUGGET s {"x" * 200}
        FT.SUGADD s a nan
        FT.SUGADD s a 1 PAYLOAD
        FT.SUGADD s a 1 BOGUS
        FT.SUGADD s a 1 INCR INCR INCR INCR
        FT.SUGDEL s oslo
        FT.SUGDEL s Oslo
        FT.SUGLEN s
        TYPE s
        FT.SUGADD one a 1
        FT.SUGDEL one a
        EXISTS one
        SET text a
        FT.SUGLEN text
        FT.SUGGET text a
        FT.SUGDEL text a
    """)


def test_the_modules_payload_loads(rig):
    client = rig.connect()
    payload = bytes.fromhex(
        "0781b6b89eb72a5ed001020205054f62616e0004000000000000f03f05010005054f736c6f000400"
        "0000000000044005036e6f00000c007a53d92acd7958b1"
    )
    client("RESTORE", "s", 0, payload)
    assert client("FT.SUGGET s o WITHPAYLOADS") == [b"Oslo", b"no", b"Oban", None]


def begins_within(text, prefix, edits):
    if edits < 0 or text.startswith(prefix):
        return edits >= 0
    if text[:1] == prefix[0]:
        return begins_within(text[1:], prefix[1:], edits)
    rests = [(text[1:], prefix[1:]), (text[1:], prefix), (text, prefix[1:])]
    return any(begins_within(*rest, edits - 1) for rest in rests)


def test_completions_agree_with_a_model(rig):
    client, chance = rig.connect(), random.Random(5)

    def word(longest):
        return "".join(chance.choices("abAé€", k=chance.randint(1, longest)))

    texts = {word(7) for _ in range(2500)}
    for text in texts:
        client("FT.SUGADD", "s", text, 1)
    for text in sorted(texts)[::3]:
        texts.remove(text)
        assert client("FT.SUGDEL", "s", text) == 1
    for _ in range(30):
        prefix, edits = word(5).lower(), chance.randint(0, 1)
        expected = {text.encode() for text in texts if begins_within(text.lower(), prefix, edits)}
        found = client("FT.SUGGET", "s", prefix, "MAX", 9999, *["FUZZY"] * edits)
        assert sorted(found) == sorted(expected), prefix


def test_spell_checking(same_as_search):
    same_as_search("""
        FT.CREATE ix SCHEMA title TEXT body TEXT kind TAG
        HSET a title "walking boots" body "boats and coats" kind bots
        HSET b title "boots" body "boot laces"
        HSET c title "boots" body "boats"
        FT.SPELLCHECK ix "bots walking lases"
        FT.SPELLCHECK ix "Bots" DISTANCE 2
        FT.SPELLCHECK ix "@title:bots | -walkin botz*"
        FT.SPELLCHECK ix "zzz the"
        FT.DICTADD extra bolts Bits bolts ""
        FT.DICTADD extra bolts
        FT.DICTDUMP extra
        FT.SPELLCHECK ix "boltz" TERMS INCLUDE extra DIALECT 2
        FT.SPELLCHECK ix "bolts bits lases" TERMS EXCLUDE extra
        FT.SPELLCHECK ix bots TERMS INCLUDE absent
        FT.SPELLCHECK ix bots TERMS BOTH extra
        FT.SPELLCHECK ix bots TERMS INCLUDE
        FT.SPELLCHECK ix bots DISTANCE
        FT.SPELLCHECK ix bots DISTANCE 5
        FT.SPELLCHECK ix bots DIALECT 9
        FT.SPELLCHECK ix "(bots"
        FT.SPELLCHECK absent bots
        FT.DICTDEL extra bolts bits Bits
        FT.DICTDEL absent a
        FT.SPELLCHECK ix bots TERMS INCLUDE extra
        FT.DICTADD extra a
        FLUSHALL
        FT.DICTDUMP extra
    """)

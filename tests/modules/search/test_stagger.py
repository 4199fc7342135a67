"""The tables of words that every document has do not all grow in one write."""

from respstore.modules.search.indexing.stagger import IDS_BETWEEN_STAGGERS
from tests.modules.search.contents import index_for

# A dict that is only added to grows as it gets this many keys.
GROWS_AT = 43_691
WORDS = [b"w%d" % number for number in range(6)]


def test_common_tables_grow_early_and_keep_their_order(rig):
    client = rig.connect()
    client("FT.CREATE ix SCHEMA t TEXT NOSTEM g TAG absent TAG INDEXMISSING")
    client("HSET", "doc", "t", b" ".join(WORDS), "g", "tag")
    index = index_for(client, "ix")
    tables = [index.terms.hits(word) for word in WORDS]
    tables += [index.tags[b"g"].hits(b"tag"), index.missing[b"absent"]]
    # Indexing so many documents would be slow, so most of them are only pretended.
    last_id = GROWS_AT - GROWS_AT % IDS_BETWEEN_STAGGERS
    for table in tables:
        for number in range(2, last_id):
            table[number] = table[1]
    index.last_id = last_id - 1
    sizes = [table.__sizeof__() for table in tables]
    client("HSET", "another", "t", b" ".join(WORDS), "g", "tag")
    grew_at = set()
    for table, size in zip(tables, sizes, strict=True):
        assert list(table) == list(range(1, last_id + 1))
        while table.__sizeof__() == size:
            table[len(table) + 1] = table[1]
        grew_at.add(len(table))
    assert len(grew_at) > 1
    assert max(grew_at) < GROWS_AT

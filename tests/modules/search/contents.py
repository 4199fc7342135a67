"""What an index holds, by key and not by document id, so that two can be compared."""

import math

from respstore.modules.search.indexing.catalog import Catalog, find_index
from respstore.modules.search.indexing.index import Index
from respstore.modules.search.indexing.stored import live_value


def catalog_of(rig):
    return rig.engine.instance.service(Catalog)


def index_for(client, name):
    """The index as a query would find it now."""
    client("PING")
    return find_index(client.session, name.encode())


def contents_of(index):
    keys = {number: document.key for number, document in index.documents.items()}
    assert list(keys) == sorted(keys)
    assert sorted(index.by_key) == sorted(keys.values())
    contents = {"totals": (index.total_length, index.record_count)}
    for each in index.documents.values():
        facts = each.score, each.payload, each.language, each.length, each.max_frequency
        contents[each.key] = facts, each.values, each.sort_values, each.memory_bytes
    for name, terms in {None: index.terms, **index.tags}.items():
        contents["words", name] = terms.words.all(), terms.memory_bytes
        for term in terms._postings:
            hits = terms.hits(term)
            assert list(hits) == sorted(hits)
            contents["term", name, term] = {
                keys[number]: (hit.fields, hit.frequency, hit.positions)
                for number, hit in hits.items()
            }
    for name, numbers in index.numbers.items():
        for bound in (0, 2, math.inf):
            found = numbers.between(-math.inf, bound)
            contents["numbers", name, bound] = sorted(keys[number] for number in found)
    for name, vectors in index.vectors.items():
        found = vectors.nearest(bytes(vectors.options.blob_bytes), len(keys) + 1, None)
        contents["vectors", name] = {keys[number]: repr(far) for far, number in found}
    for name, shapes in index.shapes.items():
        found = shapes.matching(b"DISJOINT", b"POINT(77 77)")
        contents["shapes", name] = sorted(keys[number] for number in found)
    for name, missing in index.missing.items():
        contents["missing", name] = sorted(keys[number] for number in missing)
    return contents


def rebuilt(index, config):
    fresh = Index(index.definition, index.db, config)
    fresh.synonyms.update(index.synonyms)
    for key in index.db.data.keys():  # noqa: SIM118
        if key.startswith(tuple(index.definition.prefixes)):
            fresh.put(key, live_value(index.db, key))
    return fresh


def assert_indexes_hold(client, context=None):
    """Returns the contents of each."""
    found = {}
    for name in catalog_of(client.rig).indexes:
        index = index_for(client, name.decode())
        found[name] = contents_of(index)
        assert found[name] == contents_of(rebuilt(index, client.rig.engine.instance.config)), (
            context
        )
    return found

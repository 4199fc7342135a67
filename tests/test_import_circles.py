"""Files import one another in no circle, counting imports for annotations and inside functions."""

from graphlib import CycleError, TopologicalSorter

import pytest

grimp = pytest.importorskip("grimp")

# Each of these closes a circle because the objects themselves refer to each other. All are imports
# for annotations. An interface in between would make compiled code call indirectly, for every key
# or request, and would only repeat the class that it stands for.
INHERENT = [
    # An instance holds its sessions and its services, and each of those acts on the instance.
    ("core.session", "core.instance"),
    ("core.hooks", "core.instance"),
    # A keyspace holds its partitions, and a write to one acts on all that the keyspace shares.
    ("keyspace.partition", "keyspace.keyspace"),
    # A write tells the store's policy, which evicts from the partition.
    ("keyspace.partition", "keyspace.named"),
    # A lock belongs to a partition, and a write to a key ends the fill that locks it.
    ("keyspace.partition", "keyspace.locks"),
    # A lookup expires a hash's fields, which is a write to the partition.
    ("keyspace.field_expiry", "keyspace.partition"),
    # A partition reports its own overwrites, under its own name.
    ("keyspace.notifications", "keyspace.partition"),
    # A server starts further servers for TEST.SERVER, and those can do the same.
    ("server.side_servers", "server.runtime"),
]


@pytest.fixture(scope="module")
def imports():
    graph = grimp.build_graph("respstore", cache_dir=None)
    return [
        (importer.removeprefix("respstore."), imported.removeprefix("respstore."))
        for importer in graph.modules
        for imported in graph.find_modules_directly_imported_by(importer)
    ]


def circle_in(imports, ignored):
    sorter = TopologicalSorter()
    for pair in imports:
        if pair not in ignored:
            sorter.add(*pair)
    try:
        sorter.prepare()
    except CycleError as error:
        return error.args[1]
    return None


def test_there_is_no_other_circle(imports):
    assert circle_in(imports, INHERENT) is None


@pytest.mark.parametrize("pair", INHERENT, ids="->".join)
def test_each_exception_is_needed(imports, pair):
    assert circle_in(imports, set(INHERENT) - {pair})

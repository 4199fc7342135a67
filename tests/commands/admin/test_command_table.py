import pytest

from respstore.engine import TABLE
from tests.support.processes import needs_reference
from tests.support.rig import Rig
from tests.support.wire import Connection

FIELDS = ("arity", "flags", "first key", "last key", "key step", "categories", "tips")


def rows_by_name(rows):
    found = {}
    for row in rows:
        found[row[0].decode()] = row
        found |= rows_by_name(row[9])
    return found


@pytest.fixture(scope="module")
def tables(reference_port):
    """Ours and Redis's, without the commands of the module that it bundles."""
    with Connection(reference_port, 3) as redis:
        theirs = rows_by_name(redis("COMMAND"))
    ours = rows_by_name(Rig().connect()("COMMAND"))
    return ours, {name: row for name, row in theirs.items() if "module" not in row[2]}


@needs_reference
def test_every_command_of_redis_is_declared(tables):
    ours, theirs = tables
    assert sorted(theirs.keys() - ours.keys()) == []


@needs_reference
def test_declarations_agree_with_redis(tables):
    ours, theirs = tables
    differences = [
        f"{name}: {field} {mine}, not {expected}"
        for name in sorted(ours.keys() & theirs.keys())
        for field, mine, expected in zip(FIELDS, ours[name][1:8], theirs[name][1:8], strict=True)
        if mine != expected
    ]
    assert not differences, "\n".join(differences)


@needs_reference
def test_keys_are_used_as_in_redis(tables):
    def uses(flag_lists):
        return [[flag for flag in flags if flag != "incomplete"] for flags in flag_lists]

    ours, theirs = tables
    differences = []
    for name in sorted(ours.keys() & theirs.keys()):
        mine = uses(spec[1] for spec in ours[name][8])
        expected = uses(spec[b"flags"] for spec in theirs[name][8])
        if mine != expected:
            differences.append(f"{name}: {mine}, not {expected}")
    assert not differences, "\n".join(differences)


def test_info_and_keys(same_as_redis):
    same_as_redis("""
        COMMAND INFO get MSET blpop lmpop object|encoding nope get|key config|get|key
        COMMAND GETKEYS mset a 1 b 2
        COMMAND GETKEYS memory usage k
        COMMAND GETKEYS eval s 0
        COMMAND GETKEYS eval s 5 k
        COMMAND GETKEYS get
        COMMAND GETKEYS ping
        COMMAND GETKEYS spublish c m
        COMMAND GETKEYS config nope
        COMMAND GETKEYS lmpop 9 a LEFT
        COMMAND GETKEYSANDFLAGS lmove a b LEFT LEFT
        COMMAND GETKEYSANDFLAGS set k v
        COMMAND GETKEYSANDFLAGS set k v GET
        COMMAND GETKEYSANDFLAGS sort a STORE b
        ~ COMMAND LIST FILTERBY PATTERN CONFIG*
        ~ COMMAND LIST FILTERBY ACLCAT transaction
        COMMAND LIST FILTERBY MODULE nope
        COMMAND LIST FILTERBY nope x
        COMMAND LIST nope
        COMMAND DOCS nope
        COMMAND nope
    """)


def test_docs_join_a_token_to_its_value(rig):
    client = rig.connect()
    client("HELLO 3")
    key, value, *options = client("COMMAND DOCS set")[b"set"][b"arguments"]
    assert (key[b"type"], value[b"type"]) == (b"key", b"string")
    assert all(option[b"flags"] == ["optional"] for option in options)
    expiry = {each[b"token"]: each[b"type"] for each in options[-1][b"arguments"]}
    assert (expiry[b"EX"], expiry[b"KEEPTTL"]) == (b"integer", b"pure-token")
    sort_arguments = client("COMMAND DOCS sort")[b"sort"][b"arguments"]
    get = next(each for each in sort_arguments if each.get(b"token") == b"GET")
    assert get[b"flags"] == ["optional", "multiple", "multiple_token"]
    offered = [each for each in TABLE.commands() if rig.engine.instance.release.has(each.since)]
    assert len(client("COMMAND DOCS")) == client("COMMAND COUNT") == len(offered)


def test_a_removed_command_is_not_listed():
    client = Rig(rename_command='flushall ""').connect()
    assert client("COMMAND LIST FILTERBY PATTERN flush*") == [b"flushdb"]

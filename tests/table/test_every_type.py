"""The rules that every type of value must keep, checked for each type in the registry."""

import subprocess
import sys

import pytest
from librt.strings import BytesWriter

from respstore.engine import TABLE
from respstore.formats.rdb.dump import dump_value, load_value
from respstore.formats.rdb.value_reader import read_value
from respstore.formats.rdb.value_writer import ValueWriter
from respstore.values.base import Value, copy_value, payload_bytes
from respstore.values.codecs.encoding import DamagedError, Reader
from respstore.values.types.registry import all_types, is_hollow, type_of
from tests.fuzz.vocabulary import EVERY_TYPE_DATA
from tests.support.paths import ROOT
from tests.support.processes import CHILD_ENVIRONMENT
from tests.support.wire import Error
from tests.table.scene import Scene


@pytest.fixture(params=all_types(), ids=lambda each: each.name)
def value_type(request):
    return request.param


@pytest.fixture
def scene():
    return Scene()


@pytest.fixture
def samples(scene, value_type):
    data = scene.instance.keyspace.database(0).data
    found = {key: data[key] for key in data if type_of(data[key]) is value_type}
    assert found, "no key has this type: add one to EVERY_TYPE_DATA in tests/fuzz/vocabulary.py"
    return found


def test_every_class_of_value_has_a_type():
    def leaves(cls):
        return [leaf for each in cls.__subclasses__() for leaf in leaves(each)] or [cls]

    TABLE.commands()
    declared = [each for value_type in all_types() for each in value_type.classes]
    # A private class is never a key's value. It only passes through the freeing of large values.
    assert {each for each in leaves(Value) if not each.__name__.startswith("_")} <= set(declared)


def test_no_two_types_share_a_name_a_class_or_a_code():
    claims = []
    for each in all_types():
        assert bool(each.rdb_codes) != bool(each.module_name), each.name
        claims += {each.name, *each.classes, *(each.rdb_codes or [each.module_name])}
    assert len(claims) == len(set(claims))


def test_commands_describe_a_key_of_it(scene, value_type, samples):
    client = scene.client
    scanned = client("SCAN", 0, "COUNT", 1000, "TYPE", value_type.name)[1]
    assert sorted(scanned) == sorted(samples)
    for key, value in samples.items():
        assert client("TYPE", key) == value_type.name
        encoding = value_type.redis_encoding(value, scene.instance.config)
        assert client("OBJECT", "ENCODING", key) == encoding.encode() != b""
        assert client("MEMORY", "USAGE", key) > payload_bytes(value)


def test_its_category_allows_a_command_that_makes_it(scene, value_type, samples):
    makers = [TABLE[request[0].lower()] for request in EVERY_TYPE_DATA if samples.keys() & request]
    categories = {name for command in makers for name in command.categories()}
    assert value_type.acl_category in {"", *categories} and categories <= {*TABLE.categories}


def test_different_values_have_different_digests(value_type, samples):
    contents = [tuple(value_type.content(value)) for value in samples.values()]
    assert len(set(contents)) == len(samples)


def test_a_dump_and_a_copy_equal_the_original(scene, value_type, samples):
    for key, value in samples.items():
        for twin in load_value(dump_value(value)), copy_value(value):
            assert type_of(twin) is value_type and not is_hollow(twin)
            assert value_type.content(twin) == value_type.content(value)
            assert payload_bytes(twin) == payload_bytes(value)
        assert (
            isinstance(scene.client("COPY", key, "twin", "REPLACE"), Error) != value_type.copyable
        )


def test_it_is_written_in_slices_and_refused_if_cut_short(value_type, samples):
    for value in samples.values():
        writer, out = ValueWriter(value), BytesWriter()
        while not writer.write_until(out, len(out) + 1, False):
            pass
        data = out.getvalue()
        twin = read_value(Reader(data), writer.type_code)
        assert value_type.content(twin) == value_type.content(value)
        for size in range(0, len(data), len(data) // 100 + 1):
            with pytest.raises(DamagedError):
                read_value(Reader(data[:size]), writer.type_code)


def test_a_module_is_imported_on_first_use_and_not_before():
    program = """
import sys
from tests.support.rig import Rig

def imported():
    return [name for name in sys.modules if name.count(".") > 2 and ".modules." in name]

client = Rig().connect()
assert client("SET k v") == "OK" and b"redis_version" in client("INFO") and client("HELLO 3")
assert not imported(), imported()
assert client("VCARD missing") == 0 and imported()
"""
    subprocess.run([sys.executable, "-c", program], env=CHILD_ENVIRONMENT, cwd=ROOT, check=True)


def test_each_command_of_a_module_has_one_of_its_prefixes():
    for module in TABLE.modules:
        assert all(name.startswith(module.prefixes) for name in module.commands())

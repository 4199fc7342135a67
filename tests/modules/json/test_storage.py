"""Documents in the journal, in RDB and in the running sizes."""

import json
from random import Random

import pytest
from librt.strings import BytesWriter

from respstore.formats.rdb.dump import dump_value, load_value
from respstore.formats.rdb.value_reader import read_value
from respstore.formats.rdb.value_writer import ValueWriter
from respstore.keyspace.journal import Feed
from respstore.modules.json.text import printed
from respstore.values.codecs import codes
from respstore.values.codecs.encoding import DamagedError, Reader, write_length
from respstore.values.codecs.module_fields import END, module_id, write_string_field
from tests.modules.json.samples import random_node, random_path
from tests.support.recount import recounted_json
from tests.support.rig import Rig, effects_in
from tests.support.wire import Error

WRITES = """SET ?, MERGE ?, MSET ? k $[0] ?, DEL, CLEAR, TOGGLE, NUMINCRBY 1, NUMMULTBY 1e200,
    STRAPPEND "é", ARRAPPEND ? ?, ARRINSERT -1 ?, ARRPOP 0, ARRTRIM 1 2""".split(",")
# {"i":[-2,300],"h":[0.1],"b":[1.5],"x":[null,-25,2.5,"é"]}, with three typed arrays.
CBOR = bytes.fromhex(
    "a4 6169 d84d44feff2c01 6168 d85442662e 6162 da0001000042c03f 6178 84f63818f9410062c3a9"
)


def document_in(rig):
    return rig.engine.instance.keyspace.database(0).find(b"k")


def log_of(rig):
    log = Feed(False)
    rig.engine.instance.keyspace.journal.connect_disk(log)
    return log


def read_cbor_record(data):
    out = BytesWriter()
    write_length(out, module_id("ReJSON-RL", 4))
    write_string_field(out, data, False)
    out.append(END)
    return read_value(Reader(out.getvalue()), codes.MODULE)


def test_random_writes_keep_the_sizes_and_replay_alike(rig, client):
    random, log, twin = Random(3), log_of(rig), Rig()
    replayer = twin.engine.replayer()
    failed_part_way = 0
    for turn in range(4000):
        if turn % 4 == 0:
            client("JSON.SET", "k", "$", json.dumps(random_node(random, 4)))
            for effect in effects_in(log):
                replayer.apply(effect)
        name, *words = random.choice(WRITES).split()
        words = [json.dumps(random_node(random, 2)) if word == "?" else word for word in words]
        reply = client(f"JSON.{name}", "k", random_path(random)[0], *words)
        for effect in effects_in(log):
            assert replayer.apply(effect) is None, effect
            failed_part_way += isinstance(reply, Error)
        ours, theirs = document_in(rig), document_in(twin)
        assert (ours and printed(ours.root)) == (theirs and printed(theirs.root))
        if ours is not None:
            assert ours.payload_bytes() == recounted_json(ours.root)
            assert ours.memory_bytes() == load_value(dump_value(ours)).memory_bytes()
    assert failed_part_way


def test_a_write_to_one_path_journals_only_itself(rig, client):
    client("JSON.SET", "k", "$", json.dumps({str(number): [number] for number in range(5000)}))
    log = log_of(rig)
    requests = [[b"JSON.SET", b"k", b"$.7[0]", b"1"], [b"JSON.DEL", b"k", b"$.8"]]
    for request in requests:
        client(request)
    assert effects_in(log)[-2:] == requests


def test_a_large_document_is_written_in_slices(rig, client):
    rows = [{"id": number, "tags": ["é", 1e20]} for number in range(9000)]
    root = {"first": 1, "rows": rows, "nested": [[rows], "x" * 100_000, {}], "last": []}
    client("JSON.SET", "k", "$", json.dumps(root))
    writer, out, slices = ValueWriter(document_in(rig)), BytesWriter(), 0
    while not writer.write_until(out, len(out) + 16_384, True):
        slices += 1
    assert slices > 20
    assert read_value(Reader(out.getvalue()), writer.type_code).root == root


def test_the_dump_has_the_form_of_the_real_module(client):
    client("JSON.SET k $ [1.0]")
    assert client("DUMP k")[:-10] == b"\x07\x81\x45\xe2\x52\x38\xdf\x91\x2c\x03\x05\x05[1.0]\x00"


def test_cbor_is_read():
    text = '{"i":[-2,300],"h":[0.1],"b":[1.5],"x":[null,-25,2.5,"é"]}'
    assert printed(read_cbor_record(CBOR).root) == text.encode()


@pytest.mark.parametrize("data", [b"\x81" * 5000, b"\x9b" + b"\xff" * 8, b"\xf9\x7e\x00", b"\1\1"])
def test_cbor_that_is_no_document_is_refused(data):
    with pytest.raises(DamagedError):
        read_cbor_record(data)


def test_damaged_cbor_is_refused_or_gives_a_sound_document():
    random = Random(4)
    for _ in range(3000):
        data = bytearray(CBOR)
        for _ in range(random.randint(1, 3)):
            data[random.randrange(len(data))] = random.randrange(256)
        try:
            document = read_cbor_record(bytes(data))
        except DamagedError:
            continue
        assert load_value(dump_value(document)).root == document.root

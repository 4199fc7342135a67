"""Whatever the bytes, a parser gives sound data or its own error, and takes little memory."""

import tracemalloc
from functools import cache

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from respstore.base.errors import ReplyError
from respstore.formats.log import LogHeader, LogReader
from respstore.formats.rdb.dump import dump_value, load_value
from respstore.services.persistence.snapshots import load_snapshot, take_snapshot
from respstore.values.codecs.encoding import DamagedError, Reader
from respstore.values.codecs.packed import ListpackWriter, read_listpack
from tests.server.disk.payloads import FROM_OLD_REDIS, FROM_REDIS_8, seal
from tests.server.disk.support import fill_stores
from tests.support.rig import Rig

quick = settings(deadline=None, derandomize=True, database=None)
edits = st.lists(
    st.tuples(st.integers(0, 2000), st.integers(0, 2), st.binary(max_size=2)),
    min_size=1,
    max_size=3,
)


def edited(data, changes):
    for position, removed, inserted in changes:
        position %= len(data) + 1
        data = data[:position] + inserted + data[position + removed :]
    return data


@pytest.mark.parametrize("name", FROM_OLD_REDIS | FROM_REDIS_8)
@settings(quick, max_examples=60)
@given(changes=edits)
def test_an_edited_payload_is_refused_or_makes_a_value_that_round_trips(name, changes):
    try:
        value = load_value(seal(edited((FROM_OLD_REDIS | FROM_REDIS_8)[name], changes)))
    except ReplyError:
        return
    payload = dump_value(value)
    assert dump_value(load_value(payload)) == payload


@pytest.mark.parametrize("code", range(26))
@pytest.mark.parametrize(
    "claim", [b"\x80\x7f\xff\xff\xff", b"\x81" + b"\xff" * 8, b"\xc3\x01\x80\x7f\xff\xff\xff\x00"]
)
def test_a_huge_claim_costs_no_memory(code, claim):
    payloads = [seal(bytes([code]) + lead + claim) for lead in (b"", b"\x01", bytes(8))]
    tracemalloc.start()
    for payload in payloads[: 1 if code in (0, 15, 19, 21) else 3]:
        with pytest.raises(ReplyError, match="Bad data format"):
            load_value(payload)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 100_000


@cache
def snapshot():
    rig = Rig()
    fill_stores(rig.connect())
    return take_snapshot(rig.engine.instance)


@settings(quick, max_examples=300)
@given(changes=edits)
def test_an_edited_snapshot_is_refused_or_loads(changes):
    # A checksum of zero is not compared, so every edit reaches the parser.
    data = edited(snapshot()[:-8], changes) + bytes(8)
    rig = Rig()
    try:
        list(load_snapshot(rig.engine.instance, Reader(data)))
    except DamagedError:
        return
    assert take_snapshot(rig.engine.instance)


@settings(quick, max_examples=300)
@given(payloads=st.lists(st.binary(max_size=60), max_size=6), changes=edits)
def test_an_edited_log_yields_a_prefix_of_its_batches(payloads, changes):
    header = LogHeader(1, 0, 12345)
    data = header.encode()
    for payload in payloads:
        data += header.encode_batch_header(payload, len(data), len(data)) + payload
    found = []
    try:
        log = LogReader(Reader(edited(data, changes)), 1)
        while (payload := log.next_batch()) is not None:
            found.append(payload)
    except DamagedError:
        pass
    assert found == payloads[: len(found)]


@quick
@given(st.lists(st.binary(max_size=300) | st.integers(-(2**64), 2**64).map(b"%d".__mod__)))
def test_listpacks_round_trip(elements):
    pack = ListpackWriter()
    for element in elements:
        pack.add(element)
    assert read_listpack(pack.finish()) == elements

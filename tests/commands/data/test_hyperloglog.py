from random import Random

import pytest

from tests.support.wire import Error


def adding(key, first, stop):
    return f"PFADD {key} " + " ".join(f"visitor:{number}" for number in range(first, stop))


def test_bytes_and_counts_from_empty_to_dense(same_as_redis):
    script = ["PFADD h", "PFADD h", "GET h", 'PFADD h ""', "PFCOUNT h none", "PFDEBUG DECODE h"]
    for stop in 3, 400, 1500, 1700, 9000:
        script += [adding("h", 0, stop), "GET h", "PFCOUNT h", "GET h", "PFDEBUG ENCODING h"]
    same_as_redis([*script, "PFDEBUG GETREG h", "PFDEBUG DECODE h", "PFDEBUG TODENSE h"])


def test_merges_stay_sparse_while_they_fit(same_as_redis):
    same_as_redis(f"""
        {adding("a", 0, 700)}
        {adding("b", 500, 1300)}
        {adding("c", 1200, 2500)}
        PFMERGE a b none
        GET a
        PFCOUNT a b c
        PFMERGE a c
        GET a
        PFMERGE empty
        GET empty
        PFDEBUG TODENSE empty
        PFMERGE b empty
        GET b
    """)


def test_strings_that_are_not_counters(same_as_redis):
    same_as_redis(r"""
        SET text hello
        LPUSH list x
        PFADD text a
        PFCOUNT list
        PFMERGE new text
        EXISTS new
        PFADD long a b c
        APPEND long hello
        PFCOUNT long
        PFMERGE new long
        SET short "HYLL\x01\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x80\x00"
        PFADD short a
        PFCOUNT short
        SETRANGE short 4 "\x00"
        PFCOUNT short
        PFDEBUG GETREG none
        PFADD h
        PFDEBUG nonsense h
    """)


def test_a_write_keeps_the_ttl(same_as_redis):
    same_as_redis("""
        PFADD h a
        EXPIREAT h 4102444800
        PFADD h b
        PFCOUNT h
        PFMERGE h none
        EXPIRETIME h
    """)


@pytest.mark.parametrize("filler", [0x00, 0x7F, 0xFF])
@pytest.mark.parametrize(("encoding", "size"), [(0, 12288), (1, 3), (1, 4096), (1, 20000)])
def test_forged_registers_give_a_count_or_a_refusal(rig, filler, encoding, size):
    client = rig.connect()
    client("SET", "h", b"HYLL" + bytes([encoding] + [0] * 10 + [0x80] + [filler] * size))
    for reply in client("PFCOUNT h"), client("PFADD h a b c"), client("PFCOUNT h h"):
        assert reply.startswith("INVALIDOBJ") if isinstance(reply, Error) else reply >= 0


def test_self_test(rig):
    assert rig.connect()("PFSELFTEST") == "OK"


def test_the_first_bad_key_decides_the_error(same_as_redis):
    same_as_redis("""
        PFADD damaged a
        APPEND damaged a
        RPUSH list a
        PFCOUNT damaged list
        PFCOUNT list damaged
        PFMERGE target damaged list
        PFMERGE list damaged
    """)


def test_a_dense_counter_changes_in_place_and_leaves_its_copies(rig):
    client = rig.connect()
    for request in ["PFADD p a", "PFDEBUG TODENSE p", "PFADD p b", "COPY p copy", "MULTI", "GET p"]:
        client(request)
    client("PFADD p c d")
    before, changed = client("EXEC")
    assert (before, changed) == (client("GET copy"), 1)
    assert [client("PFCOUNT p"), client("PFCOUNT copy"), client("PFADD p c")] == [4, 2, 0]
    assert [client("PFADD p e"), client("PFCOUNT p")] == [1, 5]


def test_a_union_of_dense_counters_has_the_highest_of_each_register(rig):
    send, random = rig.connect(), Random(5)
    for key in "abc":
        send("SET", key, b"HYLL" + bytes(11) + b"\x80" + random.randbytes(12288))
    registers = [send("PFDEBUG", "GETREG", key) for key in "abc"]
    count = send("PFCOUNT a b c")
    send("PFMERGE a b c")
    assert send("PFDEBUG GETREG a") == list(map(max, *registers))
    assert send("PFCOUNT a") == count

import socket
import tracemalloc
from random import Random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from librt.vecs import vec
from mypy_extensions import i64

from respstore.base.words import quote, split_words
from respstore.resp.framer import Framer, ProtocolError
from respstore.resp.ordinary import RUN_BYTES, RUN_REQUESTS, find_run
from respstore.resp.writer import encode_request
from tests.support.processes import needs_reference
from tests.support.rig import Rig

quick = settings(max_examples=300, deadline=None, derandomize=True)
cuts = st.lists(st.integers(1, 12), min_size=1)

MALFORMED = {
    b"*x\r\n": "invalid multibulk length",
    b"*01\r\n": "invalid multibulk length",
    b"*2147483648\r\n": "invalid multibulk length",
    b"*1\r\n:1\r\n": "expected '$', got ':'",
    b"*1\r\n*1\r\n": "expected '$', got '*'",
    b"*1\r\n\r\n": "expected '$', got ' '",
    b"*1\r\n$-1\r\n": "invalid bulk length",
    b"*1\r\n$\r\n": "invalid bulk length",
    b"*1\r\n$536870913\r\n": "invalid bulk length",
    b"*1\r\n$99999999999999999999\r\n": "invalid bulk length",
    b'GET "a\r\n': "unbalanced quotes in request",
    b"GET 'a'b\r\n": "unbalanced quotes in request",
    b"*" + b"1" * 65536: "too big mbulk count string",
    b"*1\r\n$" + b"1" * 65536: "too big bulk count string",
    b"x" * 65537: "too big inline request",
}
SPOILERS = [
    *(bytes([byte]) for byte in b"*$>:%~-+019 \r\n\0"),
    *(b"", b"\r\n", b"*0\r\n", b"*-1\r\n", b"$-1\r\n", b"*1\r\n", b"b c\r\n", b"9" * 19),
]
malformed = pytest.mark.parametrize("data", MALFORMED, ids=lambda data: repr(data[:20]))


def frame(data, sizes):
    """All requests in the data, then the error if there is one, when it is fed in such pieces."""
    framer, results, position = Framer(), [], 0
    try:
        while position < len(data):
            sizes = sizes[1:] + sizes[:1]
            framer.feed(data[position : position + sizes[0]])
            position += sizes[0]
            for request in iter(framer.next_request, None):
                results.append(request)
    except ProtocolError as error:
        return [*results, str(error)]
    return results


@quick
@given(st.lists(st.lists(st.binary(max_size=30), min_size=1, max_size=12)), cuts)
def test_requests_survive_any_split(requests, sizes):
    assert frame(b"".join(map(encode_request, requests)), sizes) == requests


def damaged_pipeline(random):
    """Requests of every size that a header's digits can tell apart, with a few bytes spoilt."""
    data = bytearray()
    for _ in range(random.choice([1, 2, 5, 40])):
        sizes = random.choices([0, 1, 9, 10, 11, 100], k=random.choice([1, 2, 3, 10, 11]))
        data += encode_request([bytes(random.choices(b"a1*$\r\n", k=size)) for size in sizes])
    for _ in range(random.choice([0, 1, 1, 3])):
        at = random.randrange(len(data) + 1)
        data[at : at + random.choice([0, 1, 4])] = random.choice(SPOILERS)
    return bytes(data)


@pytest.mark.parametrize("seed", range(4))
def test_hiredis_reads_what_our_own_parser_reads(seed):
    """Fed a byte at a time, no request is ever whole at its start, so hiredis sees none."""
    random = Random(seed)
    for _ in range(60):
        data = damaged_pipeline(random)
        expected = frame(data, [1])
        assert frame(data, [len(data) or 1]) == expected
        assert frame(data, [random.randint(20, 400) for _ in range(5)]) == expected


def test_hiredis_is_given_ordinary_requests_and_no_others():
    ends = vec[i64]([0] * RUN_REQUESTS)
    get = encode_request([b"GET", b"key"])
    assert find_run(get * 100, 0, ends) == RUN_REQUESTS
    for other in [*MALFORMED, b"PING\r\n", b">100000000\r\n", b"*100000000\r\n", get[:-1]]:
        assert find_run(get * 2 + other, 0, ends) == 2
        assert (ends[0], ends[1]) == (len(get), 2 * len(get))
    assert find_run(encode_request([b"x" * RUN_BYTES]), 0, ends) == 0


def test_the_bytes_left_are_known_after_each_request():
    """A replica's offset rests on this."""
    requests = [encode_request([b"SET", b"k", b"v" * size]) for size in range(70)]
    framer = Framer()
    framer.feed(b"".join(requests))
    for taken in range(1, len(requests) + 1):
        assert framer.next_request()
        assert framer.unread_bytes() == sum(map(len, requests[taken:]))


def test_the_limits_before_a_login_hold_for_requests_that_were_parsed_ahead():
    framer = Framer()
    framer.feed(encode_request([b"RESET"]) + encode_request([b"a"] * 11))
    assert framer.next_request() == [b"RESET"]
    framer.trusted = False
    with pytest.raises(ProtocolError, match="unauthenticated multibulk length"):
        framer.next_request()


@quick
@given(st.lists(st.sampled_from(b"* $ - 0 1 2 12 \r \n \r\n a \" ' \\".split(b" ") + [b" "])), cuts)
def test_noise_reads_the_same_however_it_is_split(pieces, sizes):
    data = b"".join(pieces)
    assert frame(data, sizes) == frame(data, [len(data)])


@quick
@given(st.lists(st.binary()))
def test_quoting_reads_back(words):
    assert split_words(b" ".join(map(quote, words))) == words


def test_empty_requests_are_passed_over():
    assert frame(b"\r\n*0\r\n*-1\r\n \n PING  a\"b c\" 'd\\'e'\n", [99]) == [
        [b"PING", b"ab c", b"d'e"]
    ]


@malformed
@pytest.mark.parametrize("size", [7, 100_000])
def test_malformed_input_ends_the_connection(data, size):
    client = Rig().connect()
    for position in range(0, len(data), size):
        client.write(data[position : position + size])
    assert client.read() == f"ERR Protocol error: {MALFORMED[data]}"
    assert client.closed


@needs_reference
@malformed
def test_those_errors_are_redis_s(reference_port, data):
    with socket.create_connection(("127.0.0.1", reference_port)) as connection:
        connection.sendall(data)
        assert connection.recv(999).decode() == f"-ERR Protocol error: {MALFORMED[data]}\r\n"


def test_a_header_alone_allocates_nothing():
    tracemalloc.start()
    assert frame(b"*2000000000\r\n$500000000\r\nabc", [99]) == []
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 100_000


def test_the_largest_bulk_limit_still_refuses_a_length_that_would_overflow(rig):
    client = rig.connect()
    client("CONFIG SET proto-max-bulk-len 9223372036854775807")
    client.write(b"*2\r\n$4\r\nECHO\r\n$9223372036854775807\r\n")
    assert client.read() == "ERR Protocol error: invalid bulk length"

import socket
import tracemalloc

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from respstore.resp.framer import Framer, ProtocolError
from respstore.resp.writer import encode_request
from respstore.words import quote, split_words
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
malformed = pytest.mark.parametrize("data", MALFORMED, ids=lambda data: repr(data[:20]))


def frame(data, sizes, ahead=0):
    """All requests in the data, then the error if there is one, when it is fed in such pieces."""
    framer, results, position = Framer(), [], 0
    try:
        while position < len(data):
            sizes = sizes[1:] + sizes[:1]
            framer.feed(data[position : position + sizes[0]])
            position += sizes[0]
            for request in iter(framer.next_request, None):
                results.append(request)
                framer.read_ahead(ahead)
    except ProtocolError as error:
        return [*results, str(error)]
    return results


@quick
@given(st.lists(st.lists(st.binary(max_size=30), min_size=1, max_size=12)), cuts)
def test_requests_survive_any_split(requests, sizes):
    assert frame(b"".join(map(encode_request, requests)), sizes) == requests


@quick
@given(
    st.lists(st.sampled_from([b"*1\r\n$1\r\na\r\n", b"*0\r\n", b"b c\r\n", b"*2\r\n", b"*-1\r\n"])),
    st.lists(st.integers(1, 60), min_size=1),
)
def test_reading_ahead_changes_nothing(pieces, sizes):
    data = b"".join(pieces)
    assert frame(data, sizes, ahead=3) == frame(data, sizes)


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

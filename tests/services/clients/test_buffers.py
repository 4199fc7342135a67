"""What one client can make the server hold."""

from respstore.base.limits import UNAUTHENTICATED_OUTPUT_BYTES
from respstore.resp.writer import encode_request
from tests.support.rig import Rig


def test_a_stranger_who_never_reads_is_cut_off_early():
    stranger = Rig(requirepass="secret").connect()
    stranger.buffered_bytes = lambda: len(stranger.received)
    for _ in range(1000):
        stranger.write(b"GET k\r\n" * 100)
    assert stranger.closed
    assert 0 < len(stranger.received) < 4 * UNAUTHENTICATED_OUTPUT_BYTES


def test_a_request_over_the_limit_is_not_run_when_its_last_piece_arrives():
    rig = Rig(client_query_buffer_limit="1mb")
    client = rig.connect()
    request = encode_request([b"SET", b"k", bytes(1 << 20)])
    client.write(request[:-1000])
    assert not client.closed
    client.write(request[-1000:])
    assert client.closed and rig.connect()("EXISTS k") == 0


def test_a_reply_over_the_hard_limit_is_not_sent_but_its_transaction_is_completed():
    rig = Rig(client_output_buffer_limit="normal 100000 0 0")
    client = rig.connect()
    client("SET", "large", bytes(150_000))
    for request in ("MULTI", "GET large", "SET after 1", "EXEC"):
        client(request)
    assert client.closed and not client.received
    assert rig.connect()("GET after") == b"1"

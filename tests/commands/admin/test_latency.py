"""SLOWLOG and LATENCY."""

from respstore.engine import TABLE
from respstore.services.monitoring.slow_commands import SlowCommands
from tests.support.rig import Rig


def test_slowlog_shortens_and_hides_secrets():
    client = Rig(slowlog_log_slower_than=0, slowlog_max_len=3).connect()
    client("CLIENT SETNAME me")
    client("CONFIG SET masterauth secret")
    client("SET", "k", "v" * 130)
    client("DEL", *range(40))
    many, long, secret = client("SLOWLOG GET")
    assert secret[3] == [b"CONFIG", b"SET", b"masterauth", b"(redacted)"]
    assert long[3][2] == b"v" * 128 + b"... (2 more bytes)"
    assert many[3][30:] == [b"29", b"... (10 more arguments)"]
    assert (many[0], many[5]) == (3, b"me")


def test_latency_keeps_each_seconds_worst():
    rig = Rig(latency_monitor_threshold=1000)
    client = rig.connect()
    start = int(client("TIME")[0])
    monitor = rig.engine.instance.service(SlowCommands)
    for wait_ms, duration_ms in ((0, 3000), (0, 2000), (1000, 999), (1000, 1500)):
        rig.advance(wait_ms)
        monitor.slow_command(client.session, TABLE[b"keys"], [b"KEYS"], duration_ms * 1000)
    assert client("LATENCY HISTORY command") == [[start, 3000], [start + 2, 1500]]
    assert client("LATENCY LATEST") == [[b"command", start + 2, 1500, 3000]]
    assert client("LATENCY GRAPH command").startswith(b"command - high 3000 ms, low 1500 ms")
    assert (client("LATENCY RESET"), client("LATENCY LATEST")) == (1, [])


def test_a_histogram_covers_every_call(debugged):
    client = debugged.connect()
    client("HELLO 3")
    client("DEBUG SLEEP 0")
    client("DEBUG SLEEP 0.005")
    histogram = client("LATENCY HISTOGRAM debug get")
    assert list(histogram) == [b"debug"]
    bound, calls = list(histogram[b"debug"][b"histogram_usec"].items())[-1]
    assert (bound > 5000, calls) == (True, 2)

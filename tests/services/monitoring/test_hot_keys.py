def report(client):
    return client("HOTKEYS GET")[0]


def test_errors_and_empty_results(same_as):
    same_as(
        "8.6",
        """
        HOTKEYS GET
        HOTKEYS STOP
        HOTKEYS START
        HOTKEYS START METRICS 2 CPU
        HOTKEYS START METRICS 2 NET NET
        HOTKEYS START METRICS 1 GPU
        HOTKEYS START METRICS 1 CPU COUNT 65
        HOTKEYS START METRICS 1 CPU SLOTS 1 0
        HOTKEYS START METRICS 2 CPU NET SAMPLE 2
        HOTKEYS START METRICS 1 CPU
        HOTKEYS RESET
        HOTKEYS STOP
        HOTKEYS RESET
        """,
    )


def test_a_busy_key_stands_out_among_more_keys_than_are_kept(rig):
    client = rig.connect()
    client("HELLO 3")
    client("HOTKEYS START METRICS 2 CPU NET COUNT 1")
    for number in range(1500):
        client("GET", f"cold{number}")
        if number % 10 == 0:
            client("SET hot v")
    each_bytes = len(b"*3\r\n$3\r\nSET\r\n$3\r\nhot\r\n$1\r\nv\r\n+OK\r\n")
    assert report(client)[b"by-net-bytes"] == [b"hot", 150 * each_bytes]


def test_it_stops_after_its_duration(rig):
    client = rig.connect()
    client("HELLO 3")
    client("HOTKEYS START METRICS 1 NET DURATION 5")
    rig.advance(5000)
    client("SET late v")
    assert report(client)[b"tracking-active"] == 0 and report(client)[b"by-net-bytes"] == []

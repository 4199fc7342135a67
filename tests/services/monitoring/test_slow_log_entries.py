def test_an_entry_is_shortened_as_configured(rig):
    client = rig.connect()
    client("CONFIG SET slowlog-entry-max-argc 3 slowlog-entry-max-string-len 4")
    client("CONFIG SET slowlog-log-slower-than 0")
    client("MGET abcdef b c")
    expected = [b"MGET", b"abcd... (2 more bytes)", b"... (2 more arguments)"]
    assert client("SLOWLOG GET 1")[0][3] == expected

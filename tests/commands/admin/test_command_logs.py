"""Valkey's COMMANDLOG."""

from tests.support.rig import Rig
from tests.support.wire import info


def figures_and_words(client, log):
    return [entry[2:4] for entry in client("COMMANDLOG", "GET", -1, log)]


def test_replies_are_valkeys(same_as):
    same_as(
        "8.6 valkey-8.1 valkey-9.1",
        """
        CONFIG SET commandlog-request-larger-than 100
        SET k "a value that is long enough to make this request pass one hundred bytes, and more"
        SET k short
        COMMANDLOG LEN large-request
        COMMANDLOG GET 0 LARGE-REQUEST
        COMMANDLOG GET 1 large-reply
        COMMANDLOG GET -2 slow
        COMMANDLOG GET 1 other
        COMMANDLOG LEN
        COMMANDLOG RESET large-request
        COMMANDLOG LEN large-request
        """,
    )


def test_entries_give_the_size_on_the_wire_and_hide_secrets():
    client = Rig(
        answer_as="valkey-9.1",
        commandlog_request_larger_than=60,
        commandlog_reply_larger_than=60,
        commandlog_large_reply_max_len=1,
    ).connect()
    long = b"x" * 60
    client("RPUSH", "list", long)
    client("CONFIG", "SET", "primaryauth", long)
    assert figures_and_words(client, "large-request") == [
        [110, [b"CONFIG", b"SET", b"primaryauth", b"(redacted)"]],
        [92, [b"RPUSH", b"list", long]],
    ]
    client("LINDEX list 0")
    client("LRANGE list 0 0")
    assert figures_and_words(client, "large-reply") == [[71, [b"LRANGE", b"list", b"0", b"0"]]]


def test_the_slow_log_is_slowlogs_and_info_counts_its_entries():
    client = Rig(answer_as="valkey-9.1", commandlog_execution_slower_than=0).connect()
    client("GET k")
    client("CONFIG SET slowlog-log-slower-than -1")
    assert client("COMMANDLOG GET 1 slow") == client("SLOWLOG GET 1")
    assert int(info(client, "stats")["slowlog_commands_count"]) == client("SLOWLOG LEN") > 0

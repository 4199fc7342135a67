"""A connection that plays tables of commands and replies, and waits on the server."""

import ast
import re
import sqlite3

from tests.support.processes import wait_until
from tests.support.wire import Connection, Error, parse


class Cli(Connection):
    """A RESP3 connection whose replies are text, an error being a dash and its code."""

    def __init__(self, server):
        super().__init__(server.port, protocol=3)
        self.server = server
        self.remembered = {}

    def reconnect(self):
        self.close()
        super().__init__(self.server.port, protocol=3)

    def read(self):
        return _simplified(parse(self.read_raw()))

    def play(self, script):
        """Each line is `advance MS`, or a command, two spaces or more, and the reply to expect.

        That is a Python literal or bare text, `...` for any but an error, or `$name` to remember
        it for later commands.
        """
        for line in map(str.strip, script.strip().splitlines()):
            if line.startswith("advance "):
                self.server.clock.advance(int(line.split()[1]) / 1000)
                continue
            command, expected = re.split(r" {2,}", line)
            reply = self(re.sub(r"\$\w+", lambda name: self.remembered[name[0]], command))
            if expected == "..." or expected.startswith("$"):
                assert not str(reply).startswith("-"), line
                self.remembered[expected] = reply
            else:
                assert repr(reply) == repr(_literal(expected)), line


def _simplified(reply):
    if isinstance(reply, Error):
        return "-" + reply.split()[0]
    if isinstance(reply, list):
        return [_simplified(item) for item in reply]
    if isinstance(reply, dict):
        return {_simplified(key): _simplified(item) for key, item in reply.items()}
    return reply.decode() if isinstance(reply, bytes) else reply


def _literal(text):
    try:
        return ast.literal_eval(text)
    except (ValueError, SyntaxError):
        return text


def wait_for_blocked(client, count):
    wait_until(lambda: client.info("clients")["blocked_clients"] == count)


def wait_for_renewal(client):
    def renewals():
        return client.info("commandstats").get("cmdstat_os.extend", {"calls": 0})["calls"]

    before = renewals()
    wait_until(lambda: renewals() > before)


def orders_database():
    """The table that the watermark recipe reads."""
    database = sqlite3.connect(":memory:")
    database.row_factory = sqlite3.Row
    database.execute("CREATE TABLE orders (id INTEGER PRIMARY KEY, updated_at, version)")
    return database

"""A fact about a command is on its declaration, so that a new command cannot be overlooked."""

import ast

import pytest

from respstore.core.spec.flags import FENCED
from respstore.core.spec.lookup import with_subcommands
from respstore.engine import TABLE
from tests.support.paths import ROOT

COMMANDS = with_subcommands(TABLE.commands())
NAMES = {command.name for command in COMMANDS}
# These declare commands or send them, or deal with other words that are spelled the same.
EXEMPT_FOLDERS = {"commands", "modules", "client", "transfer", "mule", "config", "lua", "values"}
# Words that look like a command's name where they are tested, but are not asked of a command.
OTHER_MEANINGS = {
    # The log's own format, which is read before any command is looked up.
    "core/replay.py": {"multi", "exec"},
    "server/disk/redis_files.py": {"multi", "exec"},
    "server/disk/recovery.py": {"function"},
    # HTTP's method.
    "server/http/origins.py": {"get"},
    "server/http/routing.py": {"get"},
    # A verb of the command line.
    "cli.py": {"cluster"},
    # Kinds of wait.
    "core/dispatch.py": {"keys"},
    "core/instance.py": {"keys"},
    "keyspace/waiters.py": {"keys"},
    "server/replication/node.py": {"keys"},
    "services/objectstore/quota_gate.py": {"keys"},
    # Sections of INFO.
    "services/persistence/saving.py": {"memory"},
    "services/replication/state.py": {"memory"},
    "services/scripting/scripts.py": {"memory"},
    # The wording of an error.
    "reshard/survey.py": {"command"},
    # Words of ACL.
    "services/access/checks.py": {"command"},
    "services/access/users.py": {"reset"},
    # Directives and their values.
    "server/runtime.py": {"save"},
    "testing/handover.py": {"replicaof"},
    "testing/run.py": {"save"},
    "testing/groups/environment.py": {"cluster"},
}


def words_of(node):
    """The words of a string, or of the strings in a tuple, list or set, or in a dict's keys."""
    if isinstance(node, ast.Constant) and isinstance(node.value, (str, bytes)):
        text = node.value if isinstance(node.value, str) else node.value.decode("latin-1")
        return text.lower().split()
    items = node.keys if isinstance(node, ast.Dict) else getattr(node, "elts", [])
    return [word for item in items for word in words_of(item)]


def names_tested(source):
    """The names of commands that the source compares with, or keeps a list of."""
    found = set()
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Compare):
            found.update(*map(words_of, [node.left, *node.comparators]))
        elif isinstance(node, ast.MatchValue):
            found.update(words_of(node.value))
        elif isinstance(node, ast.Call) and getattr(node.func, "attr", "") == "startswith":
            prefixes = [word for word in words_of(node.args[0]) if word.endswith(("|", "."))]
            found.update(name for name in NAMES if name.startswith(tuple(prefixes)))
        # A list is left out, because that is how a request is written.
        elif not isinstance(node, ast.List):
            words = set(words_of(node))
            if len(words) > 1 and words <= NAMES:
                found |= words
    return found & NAMES


def test_nothing_else_goes_by_the_name_of_a_command():
    offenders = {}
    for path in (ROOT / "respstore").rglob("*.py"):
        place = path.relative_to(ROOT / "respstore")
        if place.parts[0] not in EXEMPT_FOLDERS and not place.name.endswith("_commands.py"):
            allowed = OTHER_MEANINGS.get(place.as_posix(), set())
            if names := names_tested(path.read_text(encoding="utf-8")) - allowed:
                offenders[place.as_posix()] = names
    assert not offenders, "declare a flag in core/spec/flags.py, or an option of Family.command"


@pytest.mark.parametrize(
    "source",
    [
        'command.name == "exec"',
        'args[0].upper() in (b"GET", b"other")',
        'command.name.startswith("client|")',
        'NAMES = "flushall monitor".split()',
        'WORDS = {"publish": 1, "spublish": 1}',
    ],
)
def test_the_ways_of_going_by_a_name_are_found(source):
    assert names_tested(source)


@pytest.mark.parametrize(
    ("request_", "token"),
    [
        ("OS.STORE s TOKEN TOKEN IFEQ TOKEN NULL token 7", b"7"),
        ("OS.STORE s k TOKEN 7", None),
        ("OS.MSTORE s 2 TOKEN b TOKEN d PX 5 TOKEN 7", b"7"),
        ("OS.MREMOVE s 2 TOKEN 7", None),
        ("OS.SCAN s 0 MATCH TOKEN NOVALUES TOKEN 7", b"7"),
        ("OS.ADVANCE s k 1 FROM TOKEN FIRST", None),
    ],
)
def test_a_token_is_found_by_the_usage_line(request_, token):
    args = request_.encode().split()
    command = TABLE[args[0].lower()]
    assert command.flags & FENCED
    assert command.signature().value_of_option(args, b"TOKEN") == token

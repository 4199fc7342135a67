import io
import sys
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from respstore.base.errors import to_text
from respstore.base.words import quote
from respstore.config import Config, ConfigError, load_config
from respstore.config.loader import load_mapping
from respstore.config.rewrite import rewrite
from respstore.config.settings import BY_NAME, DIRECTIVES
from tests.support.paths import ROOT
from tests.support.systems import IS_UNIX

EXAMPLE = ROOT / "conf" / "respstore.conf"


@pytest.fixture
def load(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def load(content, *options):
        Path("a.conf").write_bytes(content.encode() if isinstance(content, str) else content)
        return load_config(["a.conf", *options])

    return load


def values(config):
    return {k: v for k, v in vars(config).items() if k not in ("given", "file", "start_folder")}


def test_the_example_shows_the_defaults():
    assert values(load_config([str(EXAMPLE)])) == values(Config())


def test_units_quotes_aliases_and_repeated_lines(load):
    config = load(
        """
        maxmemory 2gb
        repl-backlog-size 5K
        requirepass "two words\\x21"
        slaveof primary 7000
        save 60 1
        save 10 500
        client-output-buffer-limit slave 1mb 0 0
        rename-command FLUSHALL ""
        store 'My Store' max-entries 5
        notify-keyspace-events EKg$lshzxetd
        """
    )
    assert config.maxmemory == 2 << 30
    assert config.repl_backlog_size == 5000
    assert config.requirepass == "two words!"
    assert config.replicaof == ("primary", 7000)
    assert config.save == [(60, 1), (10, 500)]
    assert config.client_output_buffer_limit["replica"] == (1 << 20, 0, 0)
    assert Config().client_output_buffer_limit["replica"] == (256 << 20, 64 << 20, 60)
    assert config.renamed_commands == {b"flushall": b""}
    assert config.stores == [[b"My Store", b"max-entries", b"5"]]
    assert config.notify_keyspace_events == "AKE"
    assert "replicaof" in config.given


def test_a_file_saved_on_windows_reads_like_a_clean_one(load):
    clean = load("port 7000\nappendfsync everysec\nmaxmemory 1mb\n")
    typed = load(
        b"\xef\xbb\xbfPORT\t7000 \r\n\r\n  # it's\r\nAppendFsync EVERYSEC\r\nmaxmemory 1MB"
    )
    assert values(typed) == values(clean)


@pytest.mark.parametrize(
    ("options", "appendonly", "save"),
    [
        ([], True, []),
        (["--save", ""], False, []),
        (["--save", "--port", "1"], False, []),
        (["--save", "", "--appendonly", "yes"], True, []),
        (["--save", "60 1"], True, [(60, 1)]),
        (["--appendonly", "no"], False, [(3600, 1), (300, 100), (60, 10000)]),
    ],
)
def test_save_and_appendonly_decide_each_others_default(options, appendonly, save):
    config = load_config(options)
    assert (config.appendonly, config.save) == (appendonly, save)


def test_the_command_line_overrides_the_file_and_standard_input(load, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(b"port 2\ntimeout 2")))
    config = load("port 1\nhz 20", "--port 3", "--logfile", "--odd", "--store", "a db 3", "-")
    assert (config.port, config.timeout, config.hz, config.logfile) == (3, 2, 20, "--odd")
    assert config.stores == [[b"a", b"db", b"3"]]


def test_keyword_arguments(tmp_path):
    config = load_mapping(
        {
            "dir": tmp_path,
            "appendonly": False,
            "save": [(60, 1)],
            "port": 0,
            "requirepass": b"a b",
            "masterauth": None,
            "bind": ["127.0.0.1", "::1"],
            "store": ["a", "b db 3", ["c d", "persistent", False]],
        }
    )
    assert (config.dir, config.appendonly, config.save) == (str(tmp_path), False, [(60, 1)])
    assert (config.port, config.requirepass, config.masterauth) == (0, "a b", "")
    assert config.bind == ["127.0.0.1", "::1"]
    assert config.stores == [[b"a"], [b"b", b"db", b"3"], [b"c d", b"persistent", b"no"]]


def test_a_later_line_for_a_store_replaces_the_earlier_one():
    lines = ["a max-entries 5", "* alias x", "* alias y", "a entry-ttl 9"]
    kept = load_mapping({"store": lines}).stores
    assert [b" ".join(words).decode() for words in kept] == lines[1:]


def test_includes_are_read_in_place_and_in_order(load):
    Path("1.part").write_text("port 1\ntimeout 1\nhz 1")
    Path("2.part").write_text("port 2")
    config = load("timeout 9\ninclude *.part\ninclude none/*.conf\nhz 9")
    assert (config.port, config.timeout, config.hz) == (2, 1, 9)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (
            "\nmaxmemroy 1",
            "a.conf, line 2: unknown directive 'maxmemroy'; did you mean 'maxmemory'",
        ),
        ("port 70000", "line 1: port: argument must be between 0 and 65535"),
        ("port 1 # mine", "a comment needs a line of its own"),
        ("port", "wrong number of arguments"),
        ('requirepass "secret', "line 1: unbalanced quotes"),
        ("requirepass=secret", "only a space between them"),
        ("loadmodule x.so", "modules are not supported"),
        ("replica-ignore-maxmemory no", "'no' is not supported"),
        ("dbfilename ../x", "can't be a path"),
        ("include a.conf", "includes itself"),
        ("include missing.conf", "can't open config file '.*missing.conf'"),
        ("port 1".encode("utf-16"), "save it as UTF-8"),
    ],
)
def test_errors_name_their_cause_and_no_password(load, content, message):
    with pytest.raises(ConfigError, match=message) as raised:
        load(content)
    assert "secret" not in str(raised.value)


def test_rewrite_changes_only_what_differs(load):
    config = load(
        b"# mine\r\nMAXMEMORY 1mb\r\nstore a db 3\r\ntimeout 1\r\n# why\r\ntimeout 2\r\nhz 10\r\n",
        *["--port", "7000", "--store", "b"],
    )
    Path("a.conf").chmod(0o640)
    config.timeout = 3
    for _ in range(2):
        rewrite(config)
        assert Path("a.conf").read_bytes() == (
            b"# mine\r\nMAXMEMORY 1mb\r\nstore a db 3\r\n# why\r\ntimeout 3\r\nhz 10\r\n\r\n"
            b"# Generated by CONFIG REWRITE\r\nport 7000\r\nstore b\r\n"
        )
    if IS_UNIX:
        assert Path("a.conf").stat().st_mode & 0o777 == 0o640


def test_rewrite_wins_over_included_files(load):
    Path("part").write_text("timeout 5\nsave 1 1\nreplicaof primary 1")
    config = load("timeout 1\ninclude part")
    config.timeout, config.save, config.replicaof = 0, [(2, 2)], None
    rewrite(config)
    assert values(load_config(["a.conf"])) == values(config)


def test_rewrite_works_after_the_server_has_entered_its_folder(load, monkeypatch):
    Path("data").mkdir()
    Path("first").write_text("hz 20")
    Path("data/second").write_text("timeout 5")
    content = "include first\ndir data\ninclude second\n"
    config = load(content)
    monkeypatch.chdir("data")
    config.dir = str(Path.cwd())
    rewrite(config)
    assert Path("../a.conf").read_text() == content


def test_rewrite_never_turns_the_log_off_by_emptying_save(load):
    config = load("save 60 1")
    config.save = []
    rewrite(config)
    assert load_config(["a.conf"]).appendonly


def test_every_default_reads_back_from_its_printed_form():
    for directive in DIRECTIVES:
        words = directive.kind.words(directive.default)
        assert directive.kind.parse(words, directive.default) == directive.default


NAMES = [name for name in BY_NAME if name != "dir"] + ["store", "user", "rename-command"]
WORDS = st.one_of(
    st.sampled_from([b"yes", b"no", b"one", b"", b"1mb", b"5%", b"normal", b"KEA", b"now", b"a b"]),
    st.integers(-2, 2**65).map(b"%d".__mod__),
    st.integers(0, 100).map(b"%d".__mod__),
    st.binary(max_size=6),
)
LINES = st.tuples(st.sampled_from(NAMES), st.lists(WORDS, min_size=1, max_size=4))


@settings(max_examples=300, deadline=None, derandomize=True, database=None)
@given(st.binary(max_size=40), st.sampled_from(NAMES))
def test_any_bytes_load_or_give_a_one_line_error(tmp_path_factory, junk, name):
    path = tmp_path_factory.getbasetemp() / "junk.conf"
    for content in (junk, name.encode() + b" " + junk):
        path.write_bytes(content)
        try:
            load_config([str(path)])
        except ConfigError as error:
            assert str(error).startswith(str(path))
            assert "\n" not in str(error)


@settings(max_examples=150, deadline=None, derandomize=True, database=None)
@given(st.lists(LINES, max_size=30))
def test_whatever_loads_survives_a_rewrite(tmp_path_factory, lines):
    path = tmp_path_factory.getbasetemp() / "rewritten.conf"
    path.write_bytes(b"")
    options = []
    for name, words in lines:
        option = f"--{name} {to_text(b' '.join(map(quote, words)))}"
        try:
            load_config([option])
            options.append(option)
        except ConfigError:
            pass
    config = load_config([str(path), *options])
    rewrite(config)
    assert values(load_config([str(path)])) == values(config)

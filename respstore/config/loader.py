"""Builds a `Config` from files, a command line or keyword arguments.

All three become lines of words, which are applied in order, so a later line wins. An error names
where its line came from but never repeats a value, which could be a password.
"""

import codecs
import os
import sys
from collections.abc import Iterator, Mapping
from typing import Final

from respstore.base.errors import to_bytes, to_text
from respstore.base.words import split_words
from respstore.config.directive import ConfigError
from respstore.config.kinds import WRONG_COUNT, YES_NO
from respstore.config.settings import BY_NAME, Config

REDIS_SAVE_POINTS: Final = [(3600, 1), (300, 100), (60, 10000)]
MAX_INCLUDED_FILES: Final = 1000
MAX_INCLUDE_DEPTH: Final = 16

# Directives that add something each time they appear, and have no value for CONFIG GET.
_STATEMENTS: Final = ("store", "user", "rename-command", "include")
_UNSUPPORTED: Final = {
    "loadmodule": "Redis modules are not supported",
    "sentinel": "this server cannot run as a Sentinel",
}
# Redis itself ignores these, so old files still hold them.
_OBSOLETE: Final = ("list-max-ziplist-entries", "list-max-ziplist-value", "lua-replicate-commands")


def load_config(argv: list[str]) -> Config:
    """Read `[file.conf | -] [--directive value ...]`, as redis-server does."""
    loader = _Loader()
    arguments = list(argv)
    from_stdin = "-" in arguments[:1] + arguments[-1:]
    if from_stdin:
        arguments.pop(0 if arguments[0] == "-" else -1)
    if arguments and not arguments[0].startswith("--"):
        loader.read_main_file(arguments.pop(0))
    if from_stdin:
        loader.read_text(sys.stdin.buffer.read(), "standard input")
    for words in option_lines(arguments):
        loader.apply(words, "command line")
    _refuse_cluster_member(loader.config)
    return loader.finish()


def load_file(path: str, start_folder: str) -> Config:
    """What a server started in that folder would make of the file."""
    loader = _Loader()
    loader.config.start_folder = start_folder
    loader.read_file(path)
    return loader.finish()


def load_mapping(directives: Mapping[str, object]) -> Config:
    """Settings from keyword arguments, such as `maxmemory="10mb", store=["a", "b db 3"]`."""
    loader = _Loader()
    for keyword, value in directives.items():
        name = _canonical_name(keyword)
        is_repeated = name in _STATEMENTS and isinstance(value, list)
        for line in value if is_repeated and isinstance(value, list) else [value]:
            if line is not None:
                loader.apply([to_bytes(name), *_words_of(line)], f"argument {keyword}")
    return loader.finish()


def file_lines(content: bytes, source: str) -> list[bytes]:
    if b"\0" in content:
        raise ConfigError(f"{source} holds NUL bytes, as UTF-16 does: save it as UTF-8 text")
    return content.removeprefix(codecs.BOM_UTF8).splitlines()


def line_words(line: bytes) -> list[bytes] | None:
    """No words for a blank line or a comment, and None if the quotes do not balance."""
    return [] if line.lstrip().startswith(b"#") else split_words(line)


def directive_name(word: bytes) -> str:
    return _canonical_name(to_text(word))


def _canonical_name(spelling: str) -> str:
    name = spelling.lower().replace("_", "-")
    return BY_NAME[name].name if name in BY_NAME else name


def _words_of(value: object) -> list[bytes]:
    if isinstance(value, bool):
        return _words_of(YES_NO.show(value))
    if isinstance(value, list | tuple):
        return [word for item in value for word in _words_of(item)] or [b""]
    if isinstance(value, Mapping):
        return _words_of(list(value.items()))
    if isinstance(value, bytes | os.PathLike):
        return [os.fsencode(value)]
    return [to_bytes(str(value))]


def option_lines(arguments: list[str]) -> Iterator[list[bytes]]:
    """The word after a bare `--directive` is its value even if it starts with dashes."""
    words: list[bytes] = []
    for argument in map(os.fsencode, arguments):
        if words == [b"save"] and argument.startswith(b"--"):
            words.append(b"")
        if argument.startswith(b"--") and len(words) != 1:
            if words:
                yield words
            words = split_words(argument[2:]) or []
            if not words:
                raise ConfigError("command line: expected a directive and its value after '--'")
        elif words:
            words.append(argument)
        else:
            raise ConfigError("command line: only one config file can be given, and it comes first")
    if words:
        yield [b"save", b""] if words == [b"save"] else words


class _Loader:
    def __init__(self) -> None:
        self.config = Config()
        self._open_files: list[str] = []
        self._files_read = 0

    def read_main_file(self, path: str) -> None:
        """Read the first argument. A start script may leave it empty, or give a pattern."""
        self.config.start_folder = os.getcwd()
        if _is_pattern(path) and not os.path.exists(path):
            self._include(path)
        elif path:
            self.config.file = os.path.abspath(path)
            self.read_file(path)
            self.config.stores_in_file = self.config.stores.copy()

    def read_file(self, path: str) -> None:
        real_path = os.path.realpath(path)
        if real_path in self._open_files:
            raise ConfigError(f"config file {path!r} includes itself")
        self._files_read += 1
        if len(self._open_files) > MAX_INCLUDE_DEPTH or self._files_read > MAX_INCLUDED_FILES:
            raise ConfigError(f"too many included files at {path!r}")
        try:
            with open(path, "rb") as file:
                content = file.read()
        except OSError as error:
            raise ConfigError(f"can't open config file {path!r}: {error.strerror}") from None
        self._open_files.append(real_path)
        self.read_text(content, path)
        self._open_files.pop()

    def read_text(self, content: bytes, source: str) -> None:
        for number, line in enumerate(file_lines(content, source), 1):
            words = line_words(line)
            if words is None:
                raise ConfigError(f"{source}, line {number}: unbalanced quotes")
            if words:
                self.apply(words, f"{source}, line {number}")

    def apply(self, words: list[bytes], place: str) -> None:
        name = directive_name(words[0])
        try:
            if name in BY_NAME:
                self._set(name, words[1:])
            elif name in _STATEMENTS:
                self._add(name, words[1:])
            elif name in _UNSUPPORTED:
                raise ValueError(_UNSUPPORTED[name])
            elif name not in _OBSOLETE:
                raise ConfigError(f"{place}: {_describe_unknown(name)}")
        except ValueError as error:
            has_comment = any(word.startswith(b"#") for word in words[2:])
            hint = " (a comment needs a line of its own)" if has_comment else ""
            raise ConfigError(f"{place}: {name}: {error}{hint}") from None
        self.config.given.add(name)

    def finish(self) -> Config:
        config = self.config
        if "save" in config.given:
            if not config.save and "appendonly" not in config.given:
                config.appendonly = False
        elif not config.appendonly:
            config.save = REDIS_SAVE_POINTS
        _check_shard(config)
        return config

    def _set(self, name: str, arguments: list[bytes]) -> None:
        directive = BY_NAME[name]
        if not arguments and name != "save":
            raise ValueError(WRONG_COUNT)
        if directive.kind.takes_many_words:
            arguments = _spread(arguments)
        current = getattr(self.config, directive.attribute)
        value = directive.kind.parse([to_text(word) for word in arguments], current)
        if name == "save" and value:
            value = current + value
        setattr(self.config, directive.attribute, value)

    def _add(self, name: str, arguments: list[bytes]) -> None:
        if name == "include":
            if len(arguments) != 1:
                raise ValueError(WRONG_COUNT)
            self._include(os.fsdecode(arguments[0]))
            return
        if not self._open_files:
            arguments = _spread(arguments)
        if not arguments or (name == "rename-command" and len(arguments) != 2):
            raise ValueError(WRONG_COUNT)
        if name == "rename-command":
            self.config.renamed_commands[arguments[0].lower()] = arguments[1].lower()
        elif name == "store":
            # Private stores are all named `*`, and differ by their aliases.
            store = arguments[0]
            others = [words for words in self.config.stores if words[0] != store or store == b"*"]
            self.config.stores = [*others, arguments]
        else:
            self.config.users.append(arguments)

    def _include(self, pattern: str) -> None:
        import glob

        # Redis enters `dir` as soon as it reads that line, so later paths start from there.
        folder = os.path.join(self.config.start_folder, self.config.dir)
        if _is_pattern(pattern):
            paths = sorted(glob.glob(pattern, root_dir=folder))
        else:
            paths = [pattern]
        for path in paths:
            self.read_file(os.path.normpath(os.path.join(folder, path)))


def _is_pattern(path: str) -> bool:
    return any(wildcard in path for wildcard in "*?[")


def _check_shard(config: Config) -> None:
    """Half a cluster's settings would give a server that silently takes every slot's writes."""
    if config.cluster_shard or config.cluster_shards or config.cluster_sentinels:
        place = f"{config.file}: " if config.file else ""
        if not config.cluster_enabled:
            raise ConfigError(f"{place}a shard of a cluster needs `cluster-enabled yes`")
        if not (config.cluster_shard and config.cluster_shards):
            raise ConfigError(
                f"{place}a shard of a cluster needs both cluster-shard, which is its name, and "
                "cluster-shards, which names the shards that the cluster began with"
            )


def _refuse_cluster_member(config: Config) -> None:
    """This server would claim every slot, and take writes that belong to the other nodes."""
    path = os.path.join(config.dir, config.cluster_config_file)
    if not config.cluster_enabled or not os.path.isfile(path):
        return
    try:
        with open(path, "rb") as file:
            nodes = [line for line in file if line.strip() and not line.startswith(b"vars ")]
    except OSError as error:
        raise ConfigError(f"cluster-config-file: can't read {path!r}: {error.strerror}") from None
    if len(nodes) > 1:
        raise ConfigError(
            f"cluster-config-file: {path!r} lists {len(nodes)} nodes, and this server can only be "
            "a cluster by itself; move the file away to have it own every slot"
        )


def _spread(arguments: list[bytes]) -> list[bytes]:
    """Several words may arrive as one, as in `--save "60 1"`."""
    words = split_words(arguments[0]) if len(arguments) == 1 else arguments
    if words is None:
        raise ValueError("unbalanced quotes")
    return words


def _describe_unknown(name: str) -> str:
    import difflib

    # In `requirepass=secret` the name ends at the sign, and the rest must not be shown.
    name, sign, _ = name.replace(":", "=").partition("=")
    if sign and (name in BY_NAME or name in _STATEMENTS):
        return f"write {name!r} and its value with only a space between them"
    nearest = difflib.get_close_matches(name[:64], [*BY_NAME, *_STATEMENTS], n=1, cutoff=0.5)
    hint = f"; did you mean {nearest[0]!r}?" if nearest else ""
    return f"unknown directive {name[:64]!r}{hint}"

"""Loads files into an engine, in slices, and says where any damage is. It writes nothing."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from respstore.base.errors import NO_SUCH_DATABASE, SYNTAX, ReplyError, to_text
from respstore.core.replay import Replayer
from respstore.engine import Engine
from respstore.formats.log import LogHeader, LogReader
from respstore.formats.rdb.snapshot_reader import HEADER_BYTES, is_header
from respstore.keyspace.journal import IN_STORE
from respstore.resp.framer import Framer, ProtocolError
from respstore.server.disk.files import DiskError, reason
from respstore.server.disk.folder import FIRST_GENERATION, Chain, Folder, reading
from respstore.server.disk.redis_files import CommandFile
from respstore.server.disk.sources import REPLACES, Source
from respstore.services.persistence.saving import Loading
from respstore.services.persistence.snapshots import load_snapshot
from respstore.values.codecs.encoding import DamagedError, Reader, UnsupportedError

_EFFECTS_PER_SLICE = 500
# Failures that other settings, more memory or another version may cure. Any other says that a key
# is not as the effect found it, as after a script that kept a write from the log (redis.set_repl).
_CURABLE = (
    NO_SUCH_DATABASE,
    SYNTAX,
    "ERR unknown",
    "ERR wrong number",
    "ERR internal",
    "ERR Bad data",
    "ERR DUMP",
    "OOM",
    "OS:",
)


class DamagedFileError(DiskError):
    """In a log, all before `offset` was loaded and nothing else. In a snapshot, it is a hint."""

    def __init__(self, path: Path, offset: int, problem: str, is_in_log: bool = True) -> None:
        super().__init__(f"{path} is damaged at offset {offset}: {problem}")
        self.path = path
        self.offset = offset
        self.is_in_log = is_in_log


class LogEnd(NamedTuple):
    """How the newest log ends."""

    header: LogHeader
    sound_bytes: int
    vouched_bytes: int


class Recovery:
    def __init__(self, engine: Engine, folder: Folder, source: Source) -> None:
        self._engine = engine
        self._instance = engine.instance
        self._loading = engine.instance.service(Loading)
        self._folder = folder
        self._source = source
        self.paths = source.paths(folder)
        self.log_end: LogEnd | None = None
        # The snapshot's AUX fields that are not about the data.
        self.fields: dict[bytes, bytes] = {}
        # A line about a last write that a crash cut short, which was left out.
        self.torn_end: str | None = None
        # A line about the log's effects that failed and were left out.
        self.skipped: str | None = None
        self._skipped_count = 0

    def slices(self) -> Iterator[None]:
        """Raises DiskError."""
        if self._source.chain is not None:
            yield from self._load_chain(self._source.chain)
        elif self._source.dump is not None:
            yield from self._load_snapshot(self._source.dump)
            # The file is the working data only if the log is off, and was when it was saved.
            if REPLACES not in self.fields or self._instance.config.appendonly:
                self._instance.keyspace.locks.tokens.came_from_backup()
        else:
            replayer = self._engine.replayer()
            for path in self.paths:
                yield from self._load_append_only_file(path, replayer)

    def _load_chain(self, chain: Chain) -> Iterator[None]:
        first = chain.snapshot or FIRST_GENERATION
        if chain.snapshot is not None:
            yield from self._load_snapshot(self._folder.snapshot_path(chain.snapshot))
        for expected, generation in enumerate(chain.logs, first):
            if generation != expected:
                problem = "the snapshot or log that it follows is missing"
                path = self._folder.log_path(generation)
                raise DamagedFileError(path, 0, problem, expected != FIRST_GENERATION)
            yield from self._load_log(generation)

    def _load_snapshot(self, path: Path) -> Iterator[None]:
        with self._opened(path) as reader:
            yield from load_snapshot(self._instance, reader, self.fields)

    def _load_log(self, generation: int) -> Iterator[None]:
        path = self._folder.log_path(generation)
        with self._opened(path) as reader:
            try:
                log = LogReader(reader, generation)
            except UnsupportedError:
                raise
            except DamagedError as error:
                raise DamagedFileError(path, 0, str(error)) from None
            previous = self.log_end
            if previous is not None and previous.sound_bytes != log.header.previous_bytes:
                problem = f"it should end at offset {log.header.previous_bytes}"
                previous_path = self._folder.log_path(generation - 1)
                raise DamagedFileError(previous_path, previous.sound_bytes, problem)
            yield from self._replay_batches(path, log)
        self.log_end = LogEnd(log.header, log.sound_bytes, log.vouched_bytes)
        self.torn_end = _describe_torn_end(path, log.sound_bytes, log.torn_bytes)

    def _replay_batches(self, path: Path, log: LogReader) -> Iterator[None]:
        replayer = self._engine.replayer()
        framer = Framer()
        budget = _EFFECTS_PER_SLICE
        offset = log.sound_bytes
        try:
            while (payload := log.next_batch()) is not None:
                framer.feed(payload)
                while (effect := framer.next_request()) is not None:
                    error = replayer.apply(effect)
                    if error is not None:
                        self._skip(path, effect, error)
                    budget -= 1
                    if not budget:
                        budget = _EFFECTS_PER_SLICE
                        yield
                if framer.held_bytes():
                    raise DamagedError("a batch ends in the middle of a command")
                offset = log.sound_bytes
        except UnsupportedError as complaint:
            raise _unsupported(path, offset, complaint) from None
        except (DamagedError, ProtocolError) as complaint:
            raise DamagedFileError(path, offset, str(complaint)) from None

    def _skip(self, path: Path, effect: list[bytes], error: ReplyError) -> None:
        failure = _describe_failure(effect, error)
        is_definition = effect[0].upper() == b"FUNCTION" or effect[:2] == [IN_STORE, b""]
        is_strict = self._instance.config.propagation_error_behavior == "panic"
        if is_strict or is_definition or error.message.startswith(_CURABLE):
            raise UnsupportedError(failure)
        self._skipped_count += 1
        self.skipped = f"Writes skipped: {self._skipped_count}. The last, in {path}, is {failure}"

    def _load_append_only_file(self, path: Path, replayer: Replayer) -> Iterator[None]:
        with reading(self._folder.files, path) as head:
            has_snapshot = is_header(head.raw(min(head.remaining(), HEADER_BYTES)))
        with self._opened(path) as reader:
            if has_snapshot:
                yield from load_snapshot(self._instance, reader)
            commands = CommandFile(reader)
            try:
                for unit in commands.units():
                    for command in unit:
                        if (failure := replayer.apply(command)) is not None:
                            raise UnsupportedError(_describe_failure(command, failure))
                    yield
            except UnsupportedError as error:
                raise _unsupported(path, commands.sound_bytes, error) from None
            except DamagedError as error:
                raise DamagedFileError(path, commands.sound_bytes, str(error)) from None
        if commands.torn_bytes() and path != self.paths[-1]:
            raise DamagedFileError(path, commands.sound_bytes, "it ends inside a command")
        self.torn_end = _describe_torn_end(path, commands.sound_bytes, commands.torn_bytes())

    @contextmanager
    def _opened(self, path: Path) -> Iterator[Reader]:
        try:
            with reading(self._folder.files, path) as reader:
                self._loading.follow(reader)
                yield reader
        except UnsupportedError as error:
            raise _unsupported(path, reader.offset(), error) from None
        except DamagedError as error:
            raise DamagedFileError(path, reader.offset(), str(error), False) from None
        except OSError as error:
            raise DiskError(f"cannot read {path}: {reason(error)}") from None


def _describe_failure(effect: list[bytes], error: ReplyError) -> str:
    # An unknown command's error goes on to quote its arguments, which are users' data.
    complaint = error.message.partition(", with args")[0]
    return f"the command {to_text(effect[0][:64])!r}, which fails with {complaint!r}"


def _unsupported(path: Path, offset: int, error: UnsupportedError) -> DiskError:
    return DiskError(f"cannot load {path}: at offset {offset} it holds {error}")


def _describe_torn_end(path: Path, offset: int, torn_bytes: int) -> str | None:
    if not torn_bytes:
        return None
    return f"{path} ends in a torn write of {torn_bytes} bytes at offset {offset}"

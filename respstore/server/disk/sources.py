"""Decides which files hold the newest data. The `appendonly` setting has no say in it.

The data folder wins, unless `dump.rdb` was saved while the log was off and names the folder's
newest file as the one it replaces. With no data folder, the later of `dump.rdb` and Redis's
append-only files wins. If Redis has written since we last did, two histories exist and the operator
must choose.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from respstore.config import Config
from respstore.formats.rdb.snapshot_reader import read_head
from respstore.server.disk.files import DiskError, FileSystem
from respstore.server.disk.folder import Chain, Folder, reading
from respstore.server.disk.redis_files import list_append_only_files, order_append_only_files
from respstore.values.codecs import codes
from respstore.values.codecs.encoding import DamagedError

# AUX field: the fingerprint of the data folder that this file makes obsolete.
REPLACES = b"respstore-replaces"

# AUX field: the size of Redis's append-only files when we took over. Copying a folder gives its
# files new times, in any order, and this keeps that from looking like new data.
_REDIS_LOG_BYTES = b"respstore-aof-size"


class Dump(NamedTuple):
    """The file that `dbfilename` names."""

    path: Path
    is_ours: bool
    replaces: bytes | None
    written_seconds: float


class Source(NamedTuple):
    """What to load: at most one of the first three."""

    chain: Chain | None = None
    dump: Path | None = None
    append_only_files: Sequence[Path] = ()
    # An older file of Redis's, which the operator may have expected to be loaded.
    passed_over: Path | None = None

    def paths(self, folder: Folder) -> list[Path]:
        if self.chain is not None:
            return folder.paths(self.chain)
        return list(self.append_only_files) if self.dump is None else [self.dump]

    def total_bytes(self, folder: Folder) -> int:
        return sum(folder.files.size(path) for path in self.paths(folder))


def dump_path(folder: Folder, config: Config) -> Path:
    if not config.dbfilename:
        raise OSError("`dbfilename` is empty")
    return folder.path.with_name(config.dbfilename)


def find_dump(folder: Folder, config: Config) -> Dump | None:
    if not config.dbfilename:
        return None
    files = folder.files
    path = dump_path(folder, config)
    written = files.modified_seconds(path)
    if written is None:
        return None
    head = _head_of(files, path)
    started = head.get(b"ctime", b"")
    if codes.WRITER not in head and started.isdigit() and len(started) < 20:
        # Unlike the file's time, this survives copying.
        written = min(written, int(started) + 1)
    return Dump(path, codes.WRITER in head, head.get(REPLACES), written)


def choose_source(folder: Folder, config: Config) -> Source:
    files = folder.files
    chain = folder.chain()
    dump = find_dump(folder, config)
    redis_logs = list_append_only_files(files, folder.path.parent, config)
    appended = _last_modified(files, redis_logs)
    if folder.was_written_to(chain) and not (dump and dump.replaces == folder.fingerprint()):
        ours, written = folder.path, _last_modified(files, folder.paths(chain))
        if dump and not dump.is_ours and dump.written_seconds > written:
            raise _two_histories(dump.path, ours)
        source = Source(chain=chain, passed_over=dump.path if dump and not dump.is_ours else None)
    elif dump and dump.is_ours:
        ours, written = dump.path, dump.written_seconds
        source = Source(dump=dump.path)
    elif dump and dump.written_seconds > appended:
        return Source(dump=dump.path)
    elif redis_logs:
        return Source(append_only_files=order_append_only_files(files, folder.path.parent, config))
    else:
        return Source(chain=chain if chain.newest() else None)
    if appended > written:
        known = _head_of(files, source.paths(folder)[0])
        if not redis_log_field(folder, config).items() <= known.items():
            raise _two_histories(max(redis_logs, key=lambda p: _last_modified(files, [p])), ours)
    return source


def redis_log_field(folder: Folder, config: Config) -> dict[bytes, bytes]:
    paths = list_append_only_files(folder.files, folder.path.parent, config)
    return {_REDIS_LOG_BYTES: b"%d" % sum(map(folder.files.size, paths))} if paths else {}


def _head_of(files: FileSystem, path: Path) -> dict[bytes, bytes]:
    try:
        with reading(files, path) as reader:
            return read_head(reader)
    except DamagedError:
        return {}  # A log has none, and loading will say what is wrong with a snapshot.


def _last_modified(files: FileSystem, paths: list[Path]) -> float:
    return max((files.modified_seconds(path) or 0 for path in paths), default=-1)


def _two_histories(theirs: Path, ours: Path) -> DiskError:
    return DiskError(
        f"{theirs} is newer than {ours} and was not written by respstore; "
        "move away the one that you do not want"
    )

"""Tells a folder whose data a test server made from one that holds real data.

A server with the TEST.* commands leaves a mark in a folder that it finds empty. Any other server
removes the mark, because from then on the data may matter.
"""

from contextlib import suppress
from pathlib import Path

from respstore.config import Config
from respstore.server.disk.files import FileSystem, explaining
from respstore.server.disk.folder import Folder
from respstore.server.disk.redis_files import list_append_only_files
from respstore.server.disk.sources import find_dump

_MARK = "made-by-tests"


def real_data(config: Config) -> list[Path]:
    """The data files in `dir`, or none if a test server made them all. May raise DiskError."""
    folder = _folder(config)
    with explaining(f"read {folder.path.parent}"):
        dump = find_dump(folder, config)
        redis_logs = list_append_only_files(folder.files, folder.path.parent, config)
        is_ours = not redis_logs and (dump is None or dump.is_ours)
        if is_ours and _MARK in folder.files.names(folder.path):
            return []
        return folder.paths(folder.chain()) + redis_logs + ([dump.path] if dump else [])


def mark_folder(config: Config, is_disposable: bool) -> None:
    mark = _folder(config).path / _MARK
    # A folder that cannot be written to keeps its data safe by itself.
    with suppress(OSError):
        if is_disposable:
            mark.parent.mkdir(exist_ok=True)
            mark.touch()
        else:
            mark.unlink()


def _folder(config: Config) -> Folder:
    return Folder(FileSystem(), Path(config.dir).absolute())

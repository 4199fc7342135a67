"""The data folder, and the files that make up the data.

Files are numbered by generation. Snapshot N holds the data as it was when log N began, and each log
carries on where the one before ended. So the data is the newest snapshot and every log from its
generation on, or all logs from the first if there is no snapshot. Older files are leftovers.
"""

import os
import re
from collections.abc import Iterator
from contextlib import closing, contextmanager
from itertools import count
from pathlib import Path
from typing import NamedTuple

from respstore.formats.log import HEADER_BYTES, LogHeader
from respstore.server.disk.files import DiskError, Draft, File, FileSystem
from respstore.values.codecs.encoding import Reader

FOLDER_NAME = "respstore-data"
FIRST_GENERATION = 1

_POSITION_NAME = "position"
_DATA_FILE = re.compile(r"(?:snapshot-(\d+)\.rdb|log-(\d+)\.log)")
_SNAPSHOT_HEAD_BYTES = 256
_COPY_BYTES = 1 << 20
_DRAFT = re.compile(r"(.*)\.\d+\.tmp")


@contextmanager
def reading(files: FileSystem, path: Path) -> Iterator[Reader]:
    with closing(files.open_to_read(path)) as file:
        yield Reader(b"", file.size(), file.read_at)


def identity() -> dict[bytes, bytes]:
    """The AUX field that gives a snapshot in the folder a fingerprint of its own."""
    return {b"respstore-id": os.urandom(8).hex().encode()}


class Chain(NamedTuple):
    """The generations of the files that make up the data."""

    snapshot: int | None
    logs: list[int]

    def newest(self) -> int:
        """0 if there is no data."""
        return self.logs[-1] if self.logs else self.snapshot or 0


class Folder:
    def __init__(self, files: FileSystem, parent: Path) -> None:
        self.files = files
        self.path = parent / FOLDER_NAME
        self._lock: File | None = None

    @property
    def locked(self) -> bool:
        return self._lock is not None

    def lock(self) -> None:
        """Create the folder if need be, and keep other processes out of it."""
        if self._lock is not None:
            return
        self.files.make_folder(self.path)
        self.files.sync_folder(self.path.parent)
        self._lock = self.files.lock(self.path / "lock")
        if self._lock is None:
            raise DiskError(f"{self.path} is in use by another respstore; give each its own `dir`")

    def unlock(self) -> None:
        if self._lock is not None:
            self._lock.close()
            self._lock = None

    def snapshot_path(self, generation: int) -> Path:
        return self.path / f"snapshot-{generation:06d}.rdb"

    def log_path(self, generation: int) -> Path:
        return self.path / f"log-{generation:06d}.log"

    def chain(self) -> Chain:
        matches = [_DATA_FILE.fullmatch(name) for name in self.files.names(self.path)]
        snapshot = max((int(match[1]) for match in matches if match and match[1]), default=None)
        logs = sorted(int(match[2]) for match in matches if match and match[2])
        return Chain(snapshot, [log for log in logs if log >= (snapshot or 0)])

    def was_written_to(self, chain: Chain) -> bool:
        """False if there is at most the first log, as a start with nothing to load leaves it."""
        if chain == Chain(None, [FIRST_GENERATION]):
            return self.files.size(self.log_path(FIRST_GENERATION)) != HEADER_BYTES
        return chain.newest() > 0

    def next_snapshot(self) -> int:
        """Never the first generation, so that a log which has lost its snapshot is noticed."""
        return max(self.chain().newest(), FIRST_GENERATION) + 1

    def paths(self, chain: Chain) -> list[Path]:
        """The chain's files, oldest first."""
        snapshots = [] if chain.snapshot is None else [self.snapshot_path(chain.snapshot)]
        return snapshots + [self.log_path(generation) for generation in chain.logs]

    def fingerprint(self) -> bytes:
        """Tells the newest file from any other, here or elsewhere. Empty if there is none."""
        chain = self.chain()
        if not chain.newest():
            return b""
        with closing(self.files.open_to_read(self.paths(chain)[-1])) as file:
            # A log's header has a random salt, and a snapshot's head has a random id.
            return file.read_at(0, HEADER_BYTES if chain.logs else _SNAPSHOT_HEAD_BYTES)

    def write_position(self, position: bytes) -> None:
        """Say where in a replication history the newest log, which is closed, ends."""
        log_bytes = self.files.size(self.log_path(self.chain().newest()))
        with self.drafting(self.path / _POSITION_NAME) as draft:
            draft.append(self._stamp(log_bytes) + position)

    def take_position(self, loaded_bytes: int) -> bytes:
        """What `write_position` said, if that very log was loaded, to that very end."""
        if _POSITION_NAME not in self.files.names(self.path):
            return b""
        with reading(self.files, self.path / _POSITION_NAME) as reader:
            text = reader.raw(reader.remaining())
        self.files.remove(self.path / _POSITION_NAME)
        stamp = self._stamp(loaded_bytes)
        return text[len(stamp) :] if text.startswith(stamp) else b""

    def _stamp(self, log_bytes: int) -> bytes:
        return f"{self.fingerprint().hex()} {log_bytes}\n".encode()

    def draft(self, path: Path) -> Draft:
        return Draft(self.files, path, path.with_name(f"{path.name}.{os.getpid()}.tmp"))

    def unused_path(self, path: Path, label: str) -> Path:
        """The path with `.label-N` added, for the first N that is free."""
        taken = self.files.names(path.parent)
        names = (f"{path.name}.{label}-{number}" for number in count(1))
        return path.with_name(next(name for name in names if name not in taken))

    def copy(self, source: Path, target: Path) -> None:
        with closing(self.files.open_to_read(source)) as file, self.drafting(target) as draft:
            for offset in range(0, file.size() + 1, _COPY_BYTES):
                draft.append(file.read_at(offset, _COPY_BYTES))

    @contextmanager
    def drafting(self, path: Path) -> Iterator[Draft]:
        """A draft that is published if the block succeeds."""
        draft = self.draft(path)
        try:
            yield draft
            draft.publish()
        except OSError:
            draft.discard()
            raise

    def create_log(self, generation: int, previous_bytes: int) -> tuple[File, LogHeader]:
        header = LogHeader(generation, previous_bytes, int.from_bytes(os.urandom(8)))
        with self.drafting(self.log_path(generation)) as draft:
            draft.append(header.encode())
        return self.files.open_to_write(self.log_path(generation)), header

    def remove_drafts(self, dump_name: str) -> None:
        """Remove what a crash left half written, here and beside the folder."""
        for folder in (self.path, self.path.parent):
            for name in self.files.names(folder):
                match = _DRAFT.fullmatch(name)
                if match and (folder == self.path or match[1] == dump_name):
                    self.files.remove(folder / name)

    def remove_before(self, generation: int) -> None:
        for name in self.files.names(self.path):
            match = _DATA_FILE.fullmatch(name)
            if match and int(match[1] or match[2]) < generation:
                self.files.remove(self.path / name)

    def remove_data(self) -> None:
        """The newest file goes last, so that a crash midway leaves the fingerprint as it was."""
        chain = self.chain()
        if not chain.newest():
            return
        self.remove_before(chain.snapshot or 0)
        *older, newest = self.paths(chain)
        for path in older:
            self.files.remove(path)
        self.files.sync_folder(self.path)
        self.files.remove(newest)
        self.files.sync_folder(self.path)

"""Every call to the file system, so that tests can put a disk that crashes in its place.

Whatever is created here is private to its owner. Every failure is an OSError.
"""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from weakref import WeakSet

from respstore.base.syncing import sync_folder, sync_if_supported

if sys.platform == "win32":
    import msvcrt
else:
    import fcntl

_PRIVATE_FILE = 0o600
_PRIVATE_FOLDER = 0o700


class DiskError(Exception):
    """The data cannot be read or written. The message is one line for the operator."""


def reason(error: OSError) -> str:
    return error.strerror or str(error)


@contextmanager
def explaining(action: str) -> Iterator[None]:
    """Turn an OSError into a DiskError that says what could not be done."""
    try:
        yield
    except OSError as error:
        culprit = f" ({error.filename})" if error.filename else ""
        raise DiskError(f"cannot {action}: {reason(error)}{culprit}") from None


class File:
    def __init__(self, descriptor: int) -> None:
        self._file = open(descriptor, "r+b", buffering=0)  # noqa: SIM115

    def size(self) -> int:
        return os.fstat(self._file.fileno()).st_size

    def read_at(self, offset: int, count: int) -> bytes:
        """`count` bytes, or fewer at the end of the file."""
        self._file.seek(offset)
        data = self._file.read(count)
        while len(data) < count and (more := self._file.read(count - len(data))):
            data += more
        return data

    def write(self, offset: int, data: bytes) -> None:
        rest = memoryview(data)
        while rest:
            if sys.platform == "win32":
                self._file.seek(offset)
                written = self._file.write(rest)
            else:
                written = os.pwrite(self._file.fileno(), rest, offset)
            offset += written
            rest = rest[written:]

    def sync(self) -> None:
        descriptor = self._file.fileno()
        if sys.platform == "darwin":
            # A plain fsync leaves the data in the drive's cache, so it is only the second choice.
            if not sync_if_supported(lambda: fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)):
                os.fsync(descriptor)
        elif sys.platform == "linux":
            os.fdatasync(descriptor)
        else:
            os.fsync(descriptor)

    def truncate(self, size: int) -> None:
        self._file.truncate(size)

    def close(self) -> None:
        """Never fails: what matters was synced before, and the descriptor is gone either way."""
        try:
            self._file.close()
        except OSError:
            pass


class _LockFile(File):
    """A lock belongs to an open file, which a forked child shares, and would keep locked."""

    def close(self) -> None:
        # A child that was forked a moment ago may not have closed its copy yet.
        if sys.platform != "win32" and not self._file.closed:
            with suppress(OSError):
                fcntl.flock(self._file.fileno(), fcntl.LOCK_UN)
        super().close()


_lock_files: WeakSet[File] = WeakSet()


def _leave_locks_to_parent() -> None:
    for file in _lock_files:
        File.close(file)


if sys.platform != "win32":
    os.register_at_fork(after_in_child=_leave_locks_to_parent)


class FileSystem:
    def open_to_read(self, path: Path) -> File:
        return self._open(path, os.O_RDONLY)

    def open_to_write(self, path: Path) -> File:
        return self._open(path, os.O_RDWR)

    def create(self, path: Path) -> File:
        """A new, empty file in place of any of that name."""
        path.unlink(missing_ok=True)
        return self._open(path, os.O_RDWR | os.O_CREAT | os.O_EXCL)

    def lock(self, path: Path) -> File | None:
        """A file that holds a lock until it is closed, or None if another holds it."""
        descriptor = os.open(path, os.O_RDWR | os.O_CREAT, _PRIVATE_FILE)
        file = _LockFile(descriptor)
        _lock_files.add(file)
        try:
            if sys.platform == "win32":
                msvcrt.locking(descriptor, msvcrt.LK_NBLCK, 1)
            else:
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except (BlockingIOError, PermissionError):
            file.close()
            return None
        return file

    def names(self, folder: Path) -> list[str]:
        """What the folder holds. One that does not exist holds nothing."""
        try:
            return os.listdir(folder)
        except FileNotFoundError:
            return []

    def size(self, path: Path) -> int:
        return path.stat().st_size

    def modified_seconds(self, path: Path) -> float | None:
        """None if there is no such file."""
        try:
            return path.stat().st_mtime
        except FileNotFoundError:
            return None

    def rename(self, source: Path, target: Path) -> None:
        source.replace(target)

    def remove(self, path: Path) -> None:
        path.unlink(missing_ok=True)

    def make_folder(self, folder: Path) -> None:
        folder.mkdir(_PRIVATE_FOLDER, exist_ok=True)

    def sync_folder(self, folder: Path) -> None:
        """Make the folder's renames and removals durable."""
        sync_folder(str(folder))

    def _open(self, path: Path, flags: int) -> File:
        if sys.platform == "win32":
            flags |= os.O_BINARY
        return File(os.open(path, flags, _PRIVATE_FILE))


class Draft:
    """A file that appears under its name whole and synced, or not at all."""

    def __init__(self, files: FileSystem, path: Path, temporary: Path) -> None:
        self._files = files
        self._path = path
        self._temporary = temporary
        self._file: File | None = None
        self.size = 0

    def append(self, data: bytes) -> None:
        """Syncing each piece keeps the final sync, and the log's syncs beside it, short."""
        if self._file is None:
            self._file = self._files.create(self._temporary)
        self._file.write(self.size, data)
        self._file.sync()
        self.size += len(data)

    def publish(self) -> None:
        self._close()
        self._files.rename(self._temporary, self._path)
        self._files.sync_folder(self._path.parent)

    def discard(self) -> None:
        self._close()
        try:
            self._files.remove(self._temporary)
        except OSError:
            pass  # The next start removes it.

    def _close(self) -> None:
        if self._file is not None:
            self._file.close()

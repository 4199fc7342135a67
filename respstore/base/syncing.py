"""Syncs that some file systems lack, as network and shared folders may."""

import errno
import os
import sys
from collections.abc import Callable

# How a file system says that it has no such kind of sync, as opposed to a sync that failed.
_NO_SUCH_SYNC = (errno.EINVAL, errno.ENOTSUP, errno.EOPNOTSUPP, errno.ENOTTY, errno.ENOSYS)


def sync_if_supported(sync: Callable[[], object]) -> bool:
    """False where the file system lacks this kind of sync."""
    try:
        sync()
    except OSError as error:
        if error.errno not in _NO_SUCH_SYNC:
            raise
        return False
    return True


def sync_folder(folder: str) -> None:
    """Make the folder's renames and removals durable. Windows has no way to ask for that."""
    if sys.platform != "win32":
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            sync_if_supported(lambda: os.fsync(descriptor))
        finally:
            os.close(descriptor)

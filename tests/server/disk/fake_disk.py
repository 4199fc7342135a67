"""A disk, an event loop and a worker thread that do whatever one random generator says.

The disk promises no more than POSIX does. Until a file is synced, each of its sectors may hold any
version that it has had. Until a folder is synced, each change of a name may be lost, in any order.
A sync that fails forgets what it had to write.
"""

import errno
import os
from collections import deque

from respstore.server.disk.files import File, FileSystem
from respstore.server.disk.worker import Worker, attempt

SECTOR = 512


class Crash(BaseException):
    pass


class Inode:
    def __init__(self, data=b""):
        self.cached = bytearray(data)
        self.stored = bytearray(data)
        self.versions = {}
        self.sizes = []

    def write(self, offset, data):
        self.cached.extend(bytes(max(offset - len(self.cached), 0)))
        self.cached[offset : offset + len(data)] = data
        self.sizes.append(len(self.cached))
        for sector in sectors(offset, len(data)):
            version = bytes(self.cached[sector * SECTOR : (sector + 1) * SECTOR])
            self.versions.setdefault(sector, []).append(version)

    def store(self, size, chosen):
        self.stored = self.stored.ljust(size, b"\0")
        for sector, version in chosen.items():
            self.stored = self.stored.ljust(sector * SECTOR, b"\0")
            self.stored[sector * SECTOR : sector * SECTOR + len(version)] = version
        del self.stored[size:]

    def sync(self):
        self.store(len(self.cached), {sector: held[-1] for sector, held in self.versions.items()})
        self.versions = {}
        self.sizes = []

    def after_power_loss(self, random):
        size = random.choice([len(self.stored), *self.sizes])
        written = [sector for sector in self.versions if random.random() < 0.6]
        self.store(size, {sector: random.choice(self.versions[sector]) for sector in written})
        return Inode(self.stored)


def sectors(offset, size):
    return range(offset // SECTOR, -(-(offset + size) // SECTOR)) if size else range(0)


class FakeFile(File):
    def __init__(self, disk, inode):
        self.disk = disk
        self.inode = inode

    def size(self):
        return len(self.inode.cached)

    def read_at(self, offset, count):
        return bytes(self.inode.cached[offset : offset + count])

    def write(self, offset, data):
        try:
            self.disk.step()
        except (OSError, Crash):
            self.inode.write(offset, data[: self.disk.random.randint(0, len(data))])
            raise
        self.inode.write(offset, data)

    def sync(self):
        try:
            self.disk.step()
        except OSError:
            self.inode.versions = {}
            raise
        self.inode.sync()

    def truncate(self, size):
        self.disk.step()
        inode = self.inode
        del inode.cached[size:]
        inode.sizes.append(size)
        for sector in sectors(size, len(inode.stored) + SECTOR):
            version = bytes(inode.cached[sector * SECTOR : (sector + 1) * SECTOR])
            inode.versions.setdefault(sector, []).append(version.ljust(SECTOR, b"\0"))

    def close(self):
        pass


class FakeDisk(FileSystem):
    def __init__(self, random):
        self.random = random
        self.paths = {}
        self.stored_paths = {}
        self.unsynced_changes = []
        self.steps = 0
        self.crash_at = None
        self.failing_steps = range(0)

    def step(self):
        """Comes before everything that changes the disk."""
        self.steps += 1
        if self.crash_at is not None and self.steps >= self.crash_at:
            raise Crash
        if self.steps in self.failing_steps:
            code = self.random.choice([errno.ENOSPC, errno.EIO])
            raise OSError(code, os.strerror(code))

    def put(self, path, data):
        self.paths[path] = self.stored_paths[path] = Inode(data)

    def lose_power(self):
        for change in self.unsynced_changes:
            if self.random.random() < 0.5:
                apply(change, self.stored_paths)
        self.unsynced_changes = []
        self.paths = {
            path: inode.after_power_loss(self.random) for path, inode in self.stored_paths.items()
        }
        self.stored_paths = dict(self.paths)

    def open_to_read(self, path):
        return FakeFile(self, self._find(path))

    open_to_write = open_to_read

    def create(self, path):
        self._change({path: Inode()})
        return self.open_to_write(path)

    def lock(self, path):
        return FakeFile(self, Inode())

    def names(self, folder):
        return [path.name for path in self.paths if path.parent == folder]

    def size(self, path):
        return len(self._find(path).cached)

    def modified_seconds(self, path):
        return 0.0 if path in self.paths else None

    def rename(self, source, target):
        self._change({source: None, target: self._find(source)})

    def remove(self, path):
        self._change({path: None})

    def make_folder(self, folder):
        self.step()

    def sync_folder(self, folder):
        self.step()
        for change in list(self.unsynced_changes):
            if next(iter(change)).parent == folder:
                apply(change, self.stored_paths)
                self.unsynced_changes.remove(change)

    def _find(self, path):
        if path not in self.paths:
            raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), str(path))
        return self.paths[path]

    def _change(self, change):
        self.step()
        apply(change, self.paths)
        self.unsynced_changes.append(change)


def apply(change, paths):
    for path, inode in change.items():
        if inode is None:
            paths.pop(path, None)
        else:
            paths[path] = inode


class FakeLoop:
    def __init__(self):
        self.callbacks = deque()
        self.workers = []

    def call_soon(self, callback):
        self.callbacks.append(callback)

    def call_soon_threadsafe(self, callback):
        callback()

    def make_worker(self, loop):
        self.workers.append(FakeWorker(loop))
        return self.workers[-1]

    def turn(self):
        """Run what is ready on the loop, while the disk's threads get nowhere."""
        for _ in range(len(self.callbacks)):
            self.callbacks.popleft()()

    def moves(self):
        """What could happen next, on any thread."""
        moves = [lambda: self.callbacks.popleft()()] if self.callbacks else []
        moves += [worker.run_job for worker in self.workers if worker.jobs]
        return moves + [worker.report for worker in self.workers if worker.outcomes]

    def settle(self):
        while moves := self.moves():
            moves[0]()


class FakeWorker(Worker):
    def __init__(self, loop):
        self.loop = loop
        self.jobs = deque()
        self.outcomes = deque()
        self.chances = 0

    def submit(self, job, done):
        self.jobs.append((job, done))

    def run_or_submit(self, job, done):
        self.chances += 1
        if self.chances % 3 or self.jobs or self.outcomes:
            self.submit(job, done)
        else:
            done(attempt(job))

    def run_job(self):
        job, done = self.jobs.popleft()
        self.outcomes.append((done, attempt(job)))

    def report(self):
        done, outcome = self.outcomes.popleft()
        try:
            self.loop.call_soon_threadsafe(lambda: done(outcome))
        except MemoryError:  # The real worker also tries again until the loop has the outcome.
            self.loop.call_soon_threadsafe(lambda: done(outcome))

    def drain(self):
        while self.jobs or self.outcomes:
            self.report() if self.outcomes else self.run_job()

    close = drain

"""`respstore check DIR`: loads what a server would, into an engine of its own, and reports."""

import argparse
import sys
from pathlib import Path

from respstore.base.clock import Clock
from respstore.base.numbers import INT32_MAX
from respstore.config import Config
from respstore.core.host import Host
from respstore.engine import Engine
from respstore.server.disk.files import DiskError, FileSystem, explaining
from respstore.server.disk.folder import FOLDER_NAME, Folder, identity
from respstore.server.disk.recovery import DamagedFileError, Recovery
from respstore.server.disk.sources import Source, choose_source
from respstore.services.persistence.saving import Loading
from respstore.services.persistence.snapshots import start_snapshot

_BAR_WIDTH = 40


def main(argv: list[str]) -> int:
    parser = argparse.ArgumentParser(
        prog="respstore check",
        description="Verify the data that a server would load. Exits with 1 if it is damaged.",
    )
    parser.add_argument("dir", type=Path, metavar="DIR", help="the server's `dir`")
    parser.add_argument(
        "--repair",
        action="store_true",
        help="go on from what precedes the damage, and keep the damaged files beside it",
    )
    for name in ("dbfilename", "appenddirname", "appendfilename"):
        parser.add_argument(f"--{name}", default=getattr(Config(), name), metavar="NAME")
    arguments = parser.parse_args(argv)
    config = Config()
    config.databases = INT32_MAX
    config.dbfilename = arguments.dbfilename
    config.appenddirname = arguments.appenddirname
    config.appendfilename = arguments.appendfilename
    parent = arguments.dir.resolve()
    if parent.is_file():
        parser.error(f"{arguments.dir} is a file: give the folder that holds it")
    folder = Folder(FileSystem(), parent.parent if parent.name == FOLDER_NAME else parent)
    try:
        with explaining(f"check {arguments.dir}"):
            return _check(folder, config, arguments.repair)
    except DiskError as error:
        print(f"respstore check: {error}", file=sys.stderr)
        return 1
    finally:
        folder.unlock()


def _check(folder: Folder, config: Config, repair: bool) -> int:
    source = choose_source(folder, config)
    if source == Source():
        raise DiskError(f"there is no data in {folder.path.parent}")
    if repair:
        folder.lock()
        source = choose_source(folder, config)
    engine = Engine(config, Clock(), Host())
    recovery = Recovery(engine, folder, source)
    try:
        _load(engine, recovery, source.total_bytes(folder))
    except DamagedFileError as damage:
        print(damage)
        if not repair:
            print("`--repair` keeps what precedes the damage, and the damaged files.")
            return 1
        _repair(engine, folder, recovery, damage)
        return 0
    for path in recovery.paths:
        print(f"{path}: sound")
    if recovery.torn_end is not None:
        print(f"{recovery.torn_end}. That is what a crash leaves, and a start drops it.")
    if recovery.skipped is not None:
        print(recovery.skipped)
    print(f"OK: {_contents(engine)}")
    return 0


def _load(engine: Engine, recovery: Recovery, total_bytes: int) -> None:
    loading = engine.instance.service(Loading)
    loading.begin(total_bytes)
    if not sys.stderr.isatty():
        for _ in recovery.slices():
            pass
        return
    shown = _draw_bar(0)
    try:
        for _ in recovery.slices():
            if int(loading.fraction() * 100) != shown:
                shown = _draw_bar(int(loading.fraction() * 100))
        _draw_bar(100)
    finally:
        print(file=sys.stderr)


def _draw_bar(percent: int) -> int:
    bar = ("#" * (percent * _BAR_WIDTH // 100)).ljust(_BAR_WIDTH, ".")
    print(f"\r[{bar}] {percent:3}%", end="", file=sys.stderr, flush=True)
    return percent


def _repair(engine: Engine, folder: Folder, recovery: Recovery, damage: DamagedFileError) -> None:
    """Write what was loaded as the folder's newest snapshot, once the originals are safe."""
    if not damage.is_in_log:
        raise DiskError(
            "a damaged or missing snapshot cannot be repaired, as no part of it can be trusted; "
            "restore a backup"
        )
    files = folder.files
    originals = [path for path in recovery.paths if path.parent == folder.path]
    report = [f"Dropped {damage.path} from offset {damage.offset} of {files.size(damage.path)}."]
    for path in recovery.paths[recovery.paths.index(damage.path) + 1 :]:
        report.append(f"Dropped all {files.size(path)} bytes of {path}, which follows it.")
    if originals:
        kept = folder.unused_path(folder.path, "before-repair")
        files.make_folder(kept)
        files.sync_folder(kept.parent)
        for path in originals:
            folder.copy(path, kept / path.name)
        report.append(f"The original files are in {kept}.")
    else:
        report.append("The original files are unchanged.")
    generation = folder.next_snapshot()
    writer = start_snapshot(engine.instance, False, identity())
    with folder.drafting(folder.snapshot_path(generation)) as draft:
        while not writer.finished:
            draft.append(b"".join(writer.next_slice() for _ in range(32) if not writer.finished))
    folder.remove_before(generation)
    print(*report, f"Repaired: {_contents(engine)}", sep="\n")


def _contents(engine: Engine) -> str:
    keyspace = engine.keyspace
    keys = sum(len(db.data) for db in keyspace.partitions() if db.persistent)
    return f"{keys} keys, {len(keyspace.named)} named stores"

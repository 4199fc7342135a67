"""Finds and reads the append-only files that Redis leaves. Nothing here writes."""

from collections.abc import Iterator
from pathlib import Path

from respstore.base.errors import to_text
from respstore.base.words import split_words
from respstore.config import Config
from respstore.resp.framer import Framer, ProtocolError
from respstore.server.disk.files import DiskError, FileSystem
from respstore.server.disk.folder import reading
from respstore.values.codecs.encoding import DamagedError, Reader

_READ_BYTES = 1 << 16


def list_append_only_files(files: FileSystem, parent: Path, config: Config) -> list[Path]:
    """Those in the folder of Redis 7 and 8, or else Redis 6's one file."""
    folder = parent / config.appenddirname
    names = [name for name in files.names(folder) if name.endswith((".aof", ".rdb", ".manifest"))]
    if names:
        return [folder / name for name in names]
    single = parent / config.appendfilename
    return [] if files.modified_seconds(single) is None else [single]


def order_append_only_files(files: FileSystem, parent: Path, config: Config) -> list[Path]:
    """The ones to load, in order."""
    found = list_append_only_files(files, parent, config)
    folder = parent / config.appenddirname
    manifest = folder / f"{config.appendfilename}.manifest"
    if manifest in found:
        return [folder / name for name in _listed_names(files, manifest)]
    if any(path.parent == folder for path in found):
        raise DiskError(f"{folder} holds Redis's data but no {manifest.name}; see `appendfilename`")
    return found


def _listed_names(files: FileSystem, manifest: Path) -> list[str]:
    with reading(files, manifest) as reader:
        lines = reader.raw(reader.remaining()).splitlines()
    bases: list[str] = []
    increments: list[str] = []
    for number, line in enumerate(lines, 1):
        if not line.strip() or line.startswith(b"#"):
            continue
        words = split_words(line) or []
        fields = dict(zip(words[::2], words[1::2], strict=False))
        name = to_text(fields.get(b"file", b""))
        kind = fields.get(b"type")
        if not name or Path(name).name != name or kind not in (b"b", b"i", b"h"):
            raise DiskError(f"{manifest}, line {number}: not a line of a Redis manifest")
        if kind != b"h":  # History, which a rewrite has replaced.
            (bases if kind == b"b" else increments).append(name)
    return bases + increments


class CommandFile:
    """The commands of an append-only file, a whole command or transaction at a time."""

    def __init__(self, reader: Reader) -> None:
        self._reader = reader
        self._framer = Framer()
        # Where the last whole unit ends.
        self.sound_bytes: int = reader.offset()

    def units(self) -> Iterator[list[list[bytes]]]:
        transaction: list[list[bytes]] | None = None
        for request in self._requests():
            name = request[0].upper()
            if name == b"MULTI":
                transaction = []
            elif transaction is not None and name != b"EXEC":
                transaction.append(request)
            else:
                yield [request] if transaction is None else transaction
                transaction = None
                self._mark_sound()

    def torn_bytes(self) -> int:
        """After `units`: the length of a last command or transaction that was cut short."""
        return self._reader.offset() - self.sound_bytes

    def _mark_sound(self) -> None:
        self.sound_bytes = self._reader.offset() - self._framer.unread_bytes()

    def _requests(self) -> Iterator[list[bytes]]:
        reader, framer = self._reader, self._framer
        while reader.remaining():
            framer.feed(reader.raw(min(reader.remaining(), _READ_BYTES)))
            try:
                while (request := framer.next_request()) is not None:
                    if not request[0].startswith(b"#"):  # An annotation, such as a timestamp.
                        yield request
            except ProtocolError as error:
                raise DamagedError(str(error)) from None

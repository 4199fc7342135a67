"""Reads an export's file from its first line to its last, naming the line of any fault."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Any, Final

from respstore.transfer import lines
from respstore.transfer.conversation import TransferError

# Room for the largest string that a server takes by default, 512 MB, with its escapes.
LONGEST_LINE: Final = 1 << 30


def bad_line(number: int, reason: object) -> TransferError:
    return TransferError(f"line {number}: {reason}")


class ExportReader:
    def __init__(self, text: IO[str], size: int) -> None:
        self._text = text
        self._size = size
        self._characters_read = 0
        self.line_number = 0
        try:
            fields = self._next_fields()
            if fields is None:
                raise TransferError("the input is empty")
            self.header = lines.read_header(fields)
        except ValueError as error:
            raise bad_line(self.line_number, error) from None

    def fraction_read(self) -> float:
        """It errs low for text that is not ASCII."""
        return self._characters_read / self._size

    def entries(self) -> Iterator[lines.ExportedEntry]:
        try:
            while (fields := self._next_fields()) is not None:
                if lines.is_end(fields):
                    if self._next_fields() is not None:
                        raise ValueError(f"it comes after {lines.END}, which must be the last line")
                    return
                yield lines.read_entry(fields)
            raise ValueError(f"the input ends here without {lines.END}, so it was cut short")
        except ValueError as error:
            raise bad_line(self.line_number, error) from None

    def _next_fields(self) -> dict[str, Any] | None:
        while line := self._text.readline(LONGEST_LINE + 1):
            self.line_number += 1
            self._characters_read += len(line)
            if len(line) > LONGEST_LINE:
                raise ValueError(f"it is longer than {LONGEST_LINE} characters")
            if not line.isspace():
                return lines.read_fields(line)
        return None


@contextmanager
def reading(file: IO[bytes]) -> Iterator[ExportReader]:
    """Read a seekable file from its start, and leave it open."""
    size = file.seek(0, io.SEEK_END)
    file.seek(0)
    # Bytes that are not UTF-8 get through here, so that the line which holds them can be named.
    text = io.TextIOWrapper(file, encoding="utf-8-sig", errors="surrogateescape")
    try:
        yield ExportReader(text, size)
    finally:
        if not file.closed:
            text.detach()

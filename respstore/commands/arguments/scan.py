"""The options of SCAN, HSCAN, SSCAN and ZSCAN."""

from typing import final

from respstore.base.errors import SYNTAX, ReplyError
from respstore.base.glob import Glob
from respstore.base.numbers import format_int, to_int


@final
class ScanOptions:
    """`extra` is the option that only this command has: TYPE, NOVALUES or none."""

    def __init__(self, words: list[bytes], extra: bytes = b"") -> None:
        self.count = 10
        self.glob: Glob | None = None
        self.type_name: bytes | None = None
        self.no_values = False
        position = 0
        while position < len(words):
            option = words[position].upper()
            position += 1
            if option == b"NOVALUES":
                if extra != option:
                    raise ReplyError("ERR NOVALUES option can only be used in HSCAN")
                self.no_values = True
                continue
            if position == len(words):
                raise ReplyError(SYNTAX)
            value = words[position]
            position += 1
            if option == b"COUNT":
                self.count = to_int(value)
                if self.count < 1:
                    raise ReplyError(SYNTAX)
            elif option == b"MATCH":
                self.glob = None if value == b"*" else Glob(value)
            elif option == b"TYPE" and extra == option:
                self.type_name = value.lower()
            else:
                raise ReplyError(SYNTAX)

    def select(self, names: list[bytes]) -> list[bytes]:
        return names if self.glob is None else self.glob.select(names)


def scan_reply(cursor: int, items: object) -> list[object]:
    return [format_int(cursor), items]

"""The options of SCAN, HSCAN, SSCAN and ZSCAN."""

from typing import Final, final

from respstore.base.errors import SYNTAX, ReplyError, to_text
from respstore.base.glob import Glob
from respstore.base.numbers import format_int
from respstore.base.releases import Since
from respstore.commands.arguments.options import OptionCursor
from respstore.core.session import Session
from respstore.resp.replies import Reply
from respstore.values.types.registry import all_types

_NOVALUES: Final = Since("7.4 valkey-8.0")
_REFUSES_UNKNOWN_TYPE: Final = Since("valkey-8.0")


@final
class ScanOptions:
    """`extra` is the option that only this command has: TYPE, NOVALUES, NOSCORES or none."""

    def __init__(self, session: Session, words: list[bytes], extra: bytes = b"") -> None:
        self.count = 10
        self.glob: Glob | None = None
        self.type_name: bytes | None = None
        self.no_values = False
        options = OptionCursor(words)
        while options.more():
            if options.accept(b"COUNT"):
                self.count = options.integer()
                if self.count < 1:
                    raise ReplyError(SYNTAX)
            elif options.accept(b"MATCH"):
                pattern = options.word()
                self.glob = None if pattern == b"*" else Glob(pattern)
            elif extra == b"TYPE" and options.accept(b"TYPE"):
                self.type_name = _to_type_name(session, options.word())
            elif session.has(_NOVALUES) and options.accept(b"NOVALUES"):
                if extra != b"NOVALUES":
                    raise ReplyError("ERR NOVALUES option can only be used in HSCAN")
                self.no_values = True
            elif extra == b"NOSCORES" and options.accept(b"NOSCORES"):
                self.no_values = True
            else:
                raise ReplyError(SYNTAX)

    def select(self, names: list[bytes]) -> list[bytes]:
        return names if self.glob is None else self.glob.select(names)


def _to_type_name(session: Session, word: bytes) -> bytes:
    name = word.lower()
    if session.instance.release.has(_REFUSES_UNKNOWN_TYPE):
        known = [each.name.lower().encode() for each in all_types()]
        if name not in known:
            raise ReplyError(f"ERR unknown type name '{to_text(word)}'")
    return name


def scan_reply(cursor: int, items: Reply) -> list[Reply]:
    return [format_int(cursor), items]

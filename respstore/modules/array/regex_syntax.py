"""Reads a POSIX extended regular expression, with the escapes that Redis's library adds to it.

A set of bytes is an integer with one bit for each of them.
"""

import re
import string
from typing import Final, final

from respstore.base.errors import ReplyError

# The kinds of node.
ONE_OF: Final = 0
ASSERTION: Final = 1
SEQUENCE: Final = 2
CHOICE: Final = 3
REPEAT: Final = 4
UNBOUNDED: Final = -1

_MOST_REPEATS: Final = 255
_DEEPEST_NESTING: Final = 50
_EVERY_BYTE: Final = (1 << 256) - 1
_BOUNDS: Final = re.compile(rb"(\d*)(,?)(\d*)(\}?)")
_HEXADECIMAL: Final = re.compile(rb"\{0*([0-9a-fA-F]{0,2})\}|([0-9a-fA-F]{0,2})")
_GROUP_OPTIONS: Final = re.compile(rb"\?(-?i)?([:)])")


def _span(first: int, last: int) -> int:
    return (1 << last + 1) - (1 << first)


def _set_of(letters: str) -> int:
    return sum([1 << ord(letter) for letter in letters])


_UPPER: Final = _set_of(string.ascii_uppercase)
_LOWER: Final = _set_of(string.ascii_lowercase)
_DIGITS: Final = _set_of(string.digits)
_SPACES: Final = _set_of(string.whitespace)
WORD_BYTES: Final = _UPPER | _LOWER | _DIGITS | _set_of("_")
_CLASSES: Final = {
    b"alpha": _UPPER | _LOWER,
    b"alnum": _UPPER | _LOWER | _DIGITS,
    b"upper": _UPPER,
    b"lower": _LOWER,
    b"digit": _DIGITS,
    b"xdigit": _set_of(string.hexdigits),
    b"space": _SPACES,
    b"blank": _set_of(" \t"),
    b"punct": _set_of(string.punctuation),
    b"graph": _span(33, 126),
    b"print": _span(32, 126),
    b"cntrl": _span(0, 31) | 1 << 127,
}
_ESCAPED_SETS: Final = {
    b"d": _DIGITS,
    b"s": _SPACES,
    b"w": WORD_BYTES,
    b"D": _EVERY_BYTE ^ _DIGITS,
    b"S": _EVERY_BYTE ^ _SPACES,
    b"W": _EVERY_BYTE ^ WORD_BYTES,
    b"t": _set_of("\t"),
    b"n": _set_of("\n"),
    b"r": _set_of("\r"),
    b"f": _set_of("\f"),
    b"a": _set_of("\a"),
    b"e": _set_of("\x1b"),
}


def invalid(reason: str) -> ReplyError:
    return ReplyError(f"ERR invalid regular expression: {reason}")


@final
class Node:
    """`operand` is the set of ONE_OF, or the byte that spells an ASSERTION: one of `^$<>bB`."""

    def __init__(self, kind: int, parts: "list[Node]", operand: int = 0) -> None:
        self.kind = kind
        self.parts = parts
        self.operand = operand
        self.least = 1
        self.most = 1


@final
class Parser:
    def __init__(self, pattern: bytes, ignores_case: bool) -> None:
        self._pattern = pattern
        self._position = 0
        self._ignores_case = ignores_case
        self._depth = 0
        self._group_count = 0

    def _peek(self) -> bytes:
        return self._pattern[self._position : self._position + 1]

    def _next(self) -> bytes:
        letter = self._peek()
        self._position += len(letter)
        return letter

    def _accept(self, text: bytes) -> bool:
        found = self._pattern.startswith(text, self._position)
        if found:
            self._position += len(text)
        return found

    def _read(self, form: re.Pattern[bytes]) -> re.Match[bytes]:
        match = form.match(self._pattern, self._position)
        if match is None:
            raise invalid("Invalid regexp")
        self._position = match.end()
        return match

    def choice(self) -> Node:
        """Read to the end of the pattern, or of the group that is open."""
        branches = [Node(SEQUENCE, [])]
        while self._peek() and not (self._depth and self._peek() == b")"):
            if self._accept(b"|"):
                branches.append(Node(SEQUENCE, []))
            else:
                branches[-1].parts.append(self._repeated(self._atom()))
        return Node(CHOICE, branches)

    def _repeated(self, node: Node) -> Node:
        for _ in range(_DEEPEST_NESTING):
            if self._peek() not in (b"*", b"+", b"?", b"{"):
                return node
            node = Node(REPEAT, [node])
            mark = self._next()
            if mark == b"{":
                node.least, node.most = self._bounds()
            else:
                node.least, node.most = int(mark == b"+"), 1 if mark == b"?" else UNBOUNDED
            # Whether a repetition is lazy has no bearing on whether there is a match.
            if not self._accept(b"?") and self._peek() in (b"*", b"+"):
                raise invalid("Invalid use of repetition operators")
        raise invalid("Too deeply nested")

    def _bounds(self) -> tuple[int, int]:
        low, comma, high, brace = self._read(_BOUNDS).groups()
        if not brace and not self._peek():
            raise invalid("Missing '}'")
        least = int(low or b"0")
        most = int(high) if high else UNBOUNDED if comma else least
        if not brace or not (low or comma) or UNBOUNDED < most < least:
            raise invalid("Invalid contents of {}")
        if max(least, most) > _MOST_REPEATS:
            raise invalid(f"Maximum repetition in {{}} larger than {_MOST_REPEATS}")
        return least, most

    def _atom(self) -> Node:
        if self._peek() in (b"*", b"+", b"?", b"{"):
            return Node(SEQUENCE, [])
        letter = self._next()
        if letter == b"(":
            return self._group()
        if letter == b"[":
            return self._brackets()
        if letter == b"\\":
            return self._escape()
        if letter == b"^" or letter == b"$":
            return Node(ASSERTION, [], letter[0])
        return self._one_of(_EVERY_BYTE if letter == b"." else 1 << letter[0])

    def _one_of(self, members: int, negated: bool = False) -> Node:
        if self._ignores_case:
            members |= (members & _UPPER) << 32 | (members & _LOWER) >> 32
        return Node(ONE_OF, [], members ^ _EVERY_BYTE if negated else members)

    def _group(self) -> Node:
        ignored_case = self._ignores_case
        if self._peek() == b"?":
            flag, ending = self._read(_GROUP_OPTIONS).groups()
            self._ignores_case = flag == b"i" if flag else ignored_case
            if ending == b")":
                return Node(SEQUENCE, [])
        self._depth += 1
        self._group_count += 1
        if self._depth > _DEEPEST_NESTING:
            raise invalid("Too deeply nested")
        node = self.choice()
        if not self._accept(b")"):
            raise invalid("Missing ')'")
        self._depth -= 1
        self._ignores_case = ignored_case
        return node

    def _escape(self) -> Node:
        letter = self._next()
        if not letter:
            raise invalid("Trailing backslash")
        if letter.isdigit():
            if int(letter) > self._group_count:
                raise invalid("Invalid back reference")
            raise ReplyError("ERR regular expression backreferences are not supported")
        if letter in (b"<", b">", b"b", b"B"):
            return Node(ASSERTION, [], letter[0])
        if letter == b"x":
            match = self._read(_HEXADECIMAL)
            return self._one_of(1 << int(match[1] or match[2] or b"0", 16))
        if letter == b"Q":
            quoted: list[Node] = []
            while self._peek() and not self._accept(b"\\E"):
                quoted.append(self._one_of(1 << self._next()[0]))
            return Node(SEQUENCE, quoted)
        return self._one_of(_ESCAPED_SETS.get(letter, 1 << letter[0]))

    def _brackets(self) -> Node:
        negated = self._accept(b"^")
        members = 0
        while not (members and self._accept(b"]")):
            if self._accept(b"[:"):
                members |= self._named_class()
                continue
            if self._accept(b"[.") or self._accept(b"[="):
                raise invalid("Unknown collating element")
            if not self._peek():
                raise invalid("Missing ']'")
            first = last = self._next()[0]
            following = self._pattern[self._position : self._position + 2]
            if len(following) == 2 and following != b"-]" and self._accept(b"-"):
                last = self._next()[0]
            if last < first:
                raise invalid("Invalid character range")
            members |= _span(first, last)
        return self._one_of(members, negated)

    def _named_class(self) -> int:
        for name, members in _CLASSES.items():
            if self._accept(name + b":]"):
                return members
        raise invalid("Unknown character class name")

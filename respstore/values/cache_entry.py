"""The string in which a cache key holds its answers, one for each version of the caller's code.

All versions share the key so that removing it invalidates them all. A lone answer with no version
is stored as it is. Anything else is `_MAGIC` and then, newest first, for each answer: `_HEADER`,
its version and its value.
"""

import struct
from typing import Final, final

_MAGIC: Final = b"\x00\xffcache1"
# The sizes of the version and the value, then `deadline_ms` and `stale_ms`.
_HEADER: Final = struct.Struct(">BIqq")

LONGEST_VERSION: Final = 255
# Enough for the releases that are live during a deploy. It bounds what old ones leave behind.
MOST_ANSWERS: Final = 4


@final
class Answer:
    def __init__(self, version: bytes, value: bytes, deadline_ms: int, stale_ms: int) -> None:
        self.version = version
        self.value = value
        # When it is gone, or 0 if it lasts as long as its key.
        self.deadline_ms = deadline_ms
        # For how long before it is gone it serves only as a last resort.
        self.stale_ms = stale_ms

    def size(self) -> int:
        return _HEADER.size + len(self.version) + len(self.value)


def pack(answers: list[Answer], most_bytes: int) -> bytes:
    """The first answer, and as many of the rest as fit."""
    first = answers[0]
    is_plain = not (first.version or first.stale_ms or first.value.startswith(_MAGIC))
    size = len(_MAGIC) + first.size()
    kept = [first]
    for answer in answers[1:MOST_ANSWERS]:
        size += answer.size()
        if size <= most_bytes:
            kept.append(answer)
    if is_plain and len(kept) == 1:
        return first.value
    parts = [_MAGIC]
    for answer in kept:
        version, value = answer.version, answer.value
        header = _HEADER.pack(len(version), len(value), answer.deadline_ms, answer.stale_ms)
        parts += [header, version, value]
    return b"".join(parts)


def unpack(data: bytes) -> list[Answer]:
    """The answers, newest first. A string that `pack` did not make is one unversioned answer."""
    answers: list[Answer] = []
    position = len(_MAGIC)
    if data.startswith(_MAGIC):
        while position + _HEADER.size <= len(data) and len(answers) < MOST_ANSWERS:
            version_size, value_size, deadline_ms, stale_ms = _HEADER.unpack_from(data, position)
            start: int = position + _HEADER.size
            middle: int = start + version_size
            position = middle + value_size
            answers.append(Answer(data[start:middle], data[middle:position], deadline_ms, stale_ms))
    return answers if answers and position == len(data) else [Answer(b"", data, 0, 0)]


def choose(answers: list[Answer], version: bytes) -> Answer | None:
    """The answer for a version.

    A version `writer/edition` belongs to one of several functions that share the key. It takes the
    newest answer that is another writer's or has no version, unless an answer of its own writer
    shows that its code has changed.
    """
    for answer in answers:
        if answer.version == version:
            return answer
    writer_end = version.find(b"/") + 1
    if not writer_end:
        return None
    for answer in answers:
        if answer.version.startswith(version[:writer_end]):
            return None
    for answer in answers:
        if not answer.version or b"/" in answer.version:
            return answer
    return None

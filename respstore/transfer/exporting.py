"""Writes one store as JSON Lines, a page at a time."""

from collections.abc import Callable

from respstore.keyspace.policy import Policy
from respstore.transfer import lines
from respstore.transfer.conversation import STEP_ENTRIES, Conversation, ProgressReport, ask


def export_store(
    name: bytes,
    write: Callable[[bytes], object],
    progress: ProgressReport,
    step: int = STEP_ENTRIES,
) -> Conversation[int]:
    """Returns the number of entries. All its requests must go over one connection.

    It yields after every `step` entries that it writes, if need be with no request.
    """
    cursor, total, definition, page = yield from ask(b"OS.EXPORT", name, b"0")
    header = lines.Header(definition[0], Policy(definition[1:]))
    write(f"{lines.write_header(header)}\n".encode())
    has_ttl = header.policy.ttl_ms > 0
    count = 0
    while True:
        for start in range(0, len(page), step):
            if start:
                yield []
            entries = page[start : start + step]
            write("".join([f"{lines.write_entry(words, has_ttl)}\n" for words in entries]).encode())
        count += len(page)
        if cursor == b"0":
            break
        cursor, unread, _, page = yield from ask(b"OS.EXPORT", name, cursor)
        progress("exporting", count, 1 - unread / total)
    write(f"{lines.END}\n".encode())
    return count

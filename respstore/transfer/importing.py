"""Reads a file twice: first to check every line, and only then to write its entries."""

from collections.abc import Iterator
from typing import IO, Final, Literal, NamedTuple, TypeAlias

from respstore.base.errors import ReplyError, to_text
from respstore.base.limits import V2_KEY_BYTES
from respstore.keyspace.named import shown
from respstore.keyspace.policy import Policy
from respstore.transfer.conversation import (
    STEP_ENTRIES,
    Conversation,
    ProgressReport,
    TransferError,
    ask,
)
from respstore.transfer.lines import ExportedEntry
from respstore.transfer.reader import ExportReader, bad_line, reading

# What to do if the store exists with another policy. The Python client has the same choices.
OnConflict: TypeAlias = Literal["raise", "keep", "alter"]

_MOST_BATCH_BYTES: Final = 1 << 18
# The least that `proto-max-bulk-len` can be. Only the server knows whether it takes a longer value.
_SURELY_TAKEN_BYTES: Final = 1 << 20


class Imported(NamedTuple):
    store: bytes
    written: int
    expired: int


def import_store(
    file: IO[bytes],
    progress: ProgressReport,
    name: bytes | None = None,
    on_conflict: OnConflict = "raise",
    step: int = STEP_ENTRIES,
) -> Conversation[Imported]:
    """`file` must be seekable. `name` takes the place of the store's name in the file."""
    with reading(file) as reader:
        own_name, policy = reader.header
    if name is None:
        name = own_name
    elif name != own_name:
        # A database number belongs to one store, and the original may be on this server.
        policy = Policy([*policy.words(), b"db", b"none"])
    try:
        yield from _check(file, policy, progress, step)
        name, kept_policy = yield from _define(name, policy, on_conflict)
        if kept_policy is not None:
            yield from _check(file, kept_policy, progress, step)
    except TransferError as error:
        raise TransferError(f"{error}. Nothing was changed.") from None
    return (yield from _write(file, name, progress, step))


def _check(
    file: IO[bytes], policy: Policy, progress: ProgressReport, step: int
) -> Conversation[None]:
    count = 0
    with reading(file) as reader:
        for batch in _batches(reader, step):
            for number, entry in batch.items():
                if policy.is_v2 and (len(entry.key) > V2_KEY_BYTES or b"|" in entry.key):
                    complaint = f"mode v2 takes keys of up to {V2_KEY_BYTES} bytes, with no '|'"
                    raise bad_line(number, complaint)
                if entry.dump_type is None:
                    _check_size(number, len(entry.data), policy)
            yield from _check_on_server(batch, policy)
            count += len(batch)
            progress("checking", count, reader.fraction_read())


def _check_on_server(batch: dict[int, ExportedEntry], policy: Policy) -> Conversation[None]:
    """The server reads each payload, so every type that it knows is taken with no code here."""
    requests = {}
    for number, entry in batch.items():
        if entry.dump_type is not None:
            requests[number] = [b"OS.CHECKVALUE", entry.data, b"DUMP"]
        elif len(entry.data) > _SURELY_TAKEN_BYTES:
            requests[number] = [b"OS.CHECKVALUE", entry.data]
        if len(entry.key) > _SURELY_TAKEN_BYTES:
            (reply,) = yield [[b"OS.CHECKVALUE", entry.key]]
            if isinstance(reply, ReplyError):
                raise bad_line(number, f"the server refuses its key: {reply.message}")
    # It yields even with no request, which lets a server that runs the import serve its clients.
    replies = yield list(requests.values())
    for number, reply in zip(requests, replies, strict=False):
        if isinstance(reply, ReplyError):
            raise bad_line(number, f"the server refuses its value: {reply.message}")
        kind, size = reply
        if to_text(kind) != (batch[number].dump_type or "string"):
            raise bad_line(number, f'"dump" holds a {to_text(kind)}, which "type" must say')
        _check_size(number, size, policy)


def _check_size(line_number: int, size: int, policy: Policy) -> None:
    if 0 < policy.max_value_bytes < size:
        complaint = f"its value has {size} bytes, and the store takes {policy.max_value_bytes}"
        raise bad_line(line_number, complaint)


def _define(
    name: bytes, policy: Policy, on_conflict: OnConflict
) -> Conversation[tuple[bytes, Policy | None]]:
    """The store's name on the server, and its policy if it keeps one other than the file's."""
    (reply,) = yield [[b"OS.DEFINE", name, *policy.words()]]
    if not isinstance(reply, ReplyError):
        return reply, None
    if not reply.message.startswith("OS:STORE_EXISTS"):
        raise TransferError(reply.message)
    if on_conflict == "raise":
        raise TransferError(
            f"the store '{shown(policy.alias or name)}' exists with another policy: choose with "
            "--on-conflict whether to keep that or to alter it to the file's"
        )
    name = yield from ask(b"OS.DEFINE", name, *policy.words(), b"KEEP")
    fields = [field.encode() for field in policy.describe()]
    if on_conflict == "alter":
        cleared = [word for field in fields for word in (field, b"none")]
        yield from ask(b"OS.ALTER", name, *cleared, *policy.words())
        return name, None
    flat = yield from ask(b"OS.INFO", name)
    words = []
    for field, value in zip(flat[::2], flat[1::2], strict=True):
        if field in fields and value is not None:
            words += [field, value if isinstance(value, bytes) else b"%d" % value]
    return name, Policy(words)


def _write(
    file: IO[bytes], name: bytes, progress: ProgressReport, step: int
) -> Conversation[Imported]:
    count = written = 0
    with reading(file) as reader:
        for batch in _batches(reader, step):
            replies = yield [
                [b"OS.IMPORT", name, entry.key, entry.data, *entry.options]
                for entry in batch.values()
            ]
            for number, reply in zip(batch, replies, strict=False):
                if isinstance(reply, ReplyError):
                    outcome = "The lines before it are imported, and it is safe to try again."
                    raise bad_line(number, f"{reply.message.rstrip('.')}. {outcome}")
                written += reply
            count += len(batch)
            progress("importing", count, reader.fraction_read())
    return Imported(name, written, count - written)


def _batches(reader: ExportReader, step: int) -> Iterator[dict[int, ExportedEntry]]:
    """Entries by their line numbers, as many at a time as suit one round trip."""
    batch: dict[int, ExportedEntry] = {}
    batch_bytes = 0
    for entry in reader.entries():
        batch[reader.line_number] = entry
        batch_bytes += len(entry.key) + len(entry.data)
        if len(batch) >= step or batch_bytes >= _MOST_BATCH_BYTES:
            yield batch
            batch, batch_bytes = {}, 0
    if batch:
        yield batch

"""Downloads and uploads: a store's export, its import, and one long string."""

import asyncio
import tempfile
from typing import Final

from aiohttp import web

from respstore.server.http import limits
from respstore.server.http.answers import json_answer
from respstore.server.http.call import Call
from respstore.server.http.console import wire
from respstore.server.http.console.sessions import as_onlooker, raise_first_error
from respstore.server.http.errors import HttpError
from respstore.server.http.routing import Routes
from respstore.transfer.exporting import export_store
from respstore.transfer.importing import OnConflict, import_store

routes = Routes()

_IMPORT_BYTES: Final = 1 << 30
_ON_CONFLICT: Final[dict[bytes, OnConflict]] = {
    b"raise": "raise",
    b"keep": "keep",
    b"alter": "alter",
}
# The files are read and written on the server's own loop, so in smaller steps than the CLI takes.
_ENTRIES_PER_STEP: Final = 50


@routes.on("GET", "/console/api/export")
async def export(call: Call) -> web.StreamResponse:
    pieces: list[bytes] = []
    conversation = export_store(
        _required(call, "store"), pieces.append, _ignore_progress, _ENTRIES_PER_STEP
    )
    async with as_onlooker(call):
        # The answer begins after the first page, so that a refusal can still be an error.
        replies = await call.pipeline(next(conversation))
        raise_first_error(replies)
        response = await call.stream("application/jsonl")
        while True:
            try:
                requests = conversation.send(replies)
            except StopIteration:
                break
            await response.write(b"".join(pieces))
            pieces.clear()
            replies = await call.pipeline(requests)
    await response.write_eof(b"".join(pieces))
    return response


@routes.on("POST", "/console/api/import")
async def import_(call: Call) -> web.Response:
    on_conflict = _ON_CONFLICT.get(call.query.get("on-conflict", b"raise"))
    if on_conflict is None:
        raise HttpError(400, "on-conflict must be raise, keep or alter")
    async with as_onlooker(call):
        # A user who may not import gets no room on the disk either.
        await call.run(b"OS.CHECKVALUE", b"")
        with tempfile.TemporaryFile() as file:
            async for chunk in call.chunks(_IMPORT_BYTES):
                await asyncio.to_thread(file.write, chunk)
            name = call.query.get("store")
            conversation = import_store(
                file, _ignore_progress, name, on_conflict, _ENTRIES_PER_STEP
            )
            store, written, expired = await call.converse(conversation)
    return json_answer({"store": wire.spell_word(store), "written": written, "expired": expired})


@routes.on("GET", "/console/api/string")
async def download_string(call: Call) -> web.StreamResponse:
    """It is read in slices. If it changes between them, the download fails."""
    key = _required(call, "key")
    async with as_onlooker(call, _required(call, "store")):
        await call.run(b"WATCH", key)
        size = await call.run(b"STRLEN", key)
        response = await call.stream("application/octet-stream")
        for start in range(0, size, limits.SLICE_BYTES):
            stop = start + limits.SLICE_BYTES - 1
            await response.write(await call.run(b"GETRANGE", key, b"%d" % start, b"%d" % stop))
        await call.run(b"MULTI")
        if await call.run(b"EXEC") is None:
            raise HttpError(409, "the value changed during the download", "OS:CONFLICT")
    await response.write_eof()
    return response


def _required(call: Call, name: str) -> bytes:
    if name not in call.query:
        raise HttpError(400, f"the query needs {name}")
    return call.query[name]


def _ignore_progress(stage: str, count: int, fraction: float) -> None:
    """The browser shows the progress of the bytes."""

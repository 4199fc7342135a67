"""How the console's routes use the session of a request."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

from respstore.base.errors import ReplyError
from respstore.core.spec.flags import OWNS_CONNECTION
from respstore.keyspace.keyspace import DEFAULT_STORE
from respstore.server.http.call import Call
from respstore.server.http.errors import HttpError


@asynccontextmanager
async def as_onlooker(call: Call, store: bytes = DEFAULT_STORE) -> AsyncIterator[None]:
    """Inside it, commands act on this store, renew no TTL, and are left out of a test's record."""
    session = call.session
    session.is_onlooker = session.no_touch = True
    try:
        if store != DEFAULT_STORE:
            await call.run(b"OS.USE", store)
        yield
    finally:
        session.is_onlooker = session.no_touch = False


def check_runnable(call: Call, commands: list[list[bytes]]) -> None:
    table = call.instance.table
    real_names = {new.lower(): old for old, new in call.instance.config.renamed_commands.items()}
    for name, *rest in commands:
        name = real_names.get(name.lower(), name)
        command = table.find_named(b"|".join([name, *rest[:1]])) or table.find_named(name)
        if command is not None and command.flags & OWNS_CONNECTION:
            shown = command.name.upper().replace("|", " ")
            raise HttpError(400, f"{shown} needs a connection of its own, as redis-cli has")


def raise_first_error(replies: list[Any]) -> None:
    for reply in replies:
        if isinstance(reply, ReplyError):
            raise reply

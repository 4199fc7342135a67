"""The route for lines that the user types, which are split into words as redis-cli does."""

from typing import Final

from aiohttp import web

from respstore.base.errors import ReplyError
from respstore.base.words import split_words
from respstore.keyspace.keyspace import DEFAULT_STORE
from respstore.server.http.answers import json_answer
from respstore.server.http.call import Call
from respstore.server.http.console import wire
from respstore.server.http.console.sessions import as_onlooker, check_runnable
from respstore.server.http.errors import HttpError
from respstore.server.http.routing import Routes

routes = Routes()

_TYPED_BYTES: Final = 32 * 1024
_SHOWN_STRING_BYTES: Final = 64 * 1024
_UNFINISHED: Final = (
    "ERR the transaction was dropped: send its lines together, from WATCH or MULTI to EXEC"
)


@routes.on("POST", "/console/api/typed")
async def run_typed(call: Call) -> web.Response:
    """Each line of the body is a command. They count as any client's, for a test's faults too."""
    commands = []
    for line in (await call.body(_TYPED_BYTES)).splitlines():
        await call.give_way()
        words = split_words(line)
        if words is None:
            raise HttpError(400, "a quote is not closed, or is not followed by a space")
        if words:
            commands.append(words)
    wire.check_amount(commands)
    check_runnable(call, commands)
    async with as_onlooker(call, call.query.get("store", DEFAULT_STORE)):
        session = call.session
    replies = await call.pipeline(commands)
    if session.transaction is not None or session.watch is not None:
        replies.append(ReplyError(_UNFINISHED))
    spelled = wire.Speller(_SHOWN_STRING_BYTES).spell_each(replies)
    return json_answer({"replies": spelled, "store": wire.spell_word(session.db.name)})

"""The routes of the command line. Its lines are split into words as redis-cli does."""

from collections import ChainMap
from typing import Final

from aiohttp import web

from respstore.base.errors import ReplyError
from respstore.base.words import split_words
from respstore.core.spec.command import Command
from respstore.core.spec.table import syntax_of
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
_MOST_SUGGESTIONS: Final = 8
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


@routes.on("GET", "/console/api/usage")
async def usage(call: Call) -> web.Response:
    """The commands that the first two words of a line may be the start of, likeliest first."""
    first, space, second = call.query.get("typed", b"").lower().partition(b" ")
    table = call.instance.table
    command = table.get(first)
    if not space:
        # A module's commands are suggested once its prefix is typed, so that none is imported idly.
        modules = [each.commands() for each in table.modules if first.startswith(each.prefixes)]
        choices, start = table.built_in | dict(ChainMap(*modules)), first
    elif command is not None and command.subcommands:
        choices, start = command.subcommands, second.strip()
    else:
        choices, start = {} if command is None else {first: command}, first
    offered = (name for name, each in choices.items() if call.instance.release.has(each.since))
    names = sorted(name for name in offered if name.startswith(start))[:_MOST_SUGGESTIONS]
    return json_answer([_suggestion(choices[name]) for name in names])


def _suggestion(command: Command) -> dict[str, str]:
    name = command.name.upper().replace("|", " ")
    return {"name": name, "usage": syntax_of(command), "summary": command.summary}

"""The routes by which the pages read, and by which they change what has not changed meanwhile."""

from typing import Any, Final

from aiohttp import web

from respstore.base.errors import ReplyError
from respstore.keyspace.keyspace import DEFAULT_STORE
from respstore.server.http.answers import json_answer
from respstore.server.http.call import Call
from respstore.server.http.console import wire
from respstore.server.http.console.sessions import as_onlooker, check_runnable, raise_first_error
from respstore.server.http.errors import HttpError
from respstore.server.http.routing import Routes

routes = Routes()

# How often a change is tried while other clients keep writing to other parts of its key.
_ATTEMPTS: Final = 20


@routes.on("POST", "/console/api/run")
async def run(call: Call) -> web.Response:
    """Run `commands` in `store`. Strings in the replies are cut at `string_bytes`."""
    fields = await call.json(wire.BODY_BYTES)
    commands = _commands(call, fields, "commands")
    string_bytes = fields.get("string_bytes", wire.VALUE_BYTES)
    if type(string_bytes) is not int or not 0 < string_bytes <= wire.VALUE_BYTES:
        raise HttpError(400, f"string_bytes must be from 1 to {wire.VALUE_BYTES}")
    async with as_onlooker(call, _store(fields)):
        replies = await call.pipeline(commands)
    spelled = wire.Speller(string_bytes).spell_each(replies)
    await call.give_way()
    return json_answer({"replies": spelled})


@routes.on("POST", "/console/api/change")
async def change(call: Call) -> web.Response:
    """Run `commands` as a transaction, but only if `reads` of `key` still give what is `seen`."""
    fields = await call.json(wire.BODY_BYTES)
    await call.give_way()
    key = wire.read_word(fields.get("key"))
    reads = _commands(call, fields, "reads")
    commands = _commands(call, fields, "commands")
    async with as_onlooker(call, _store(fields)):
        for _ in range(_ATTEMPTS):
            # The commands follow only once MULTI is accepted, or else they would run unguarded.
            watched, *found, opened = await call.pipeline([[b"WATCH", key], *reads, [b"MULTI"]])
            raise_first_error([watched, opened, *filter(_is_no_sign_of_change, found)])
            if wire.Speller().spell_each(found) != fields.get("seen"):
                break
            queued = await call.pipeline([*commands, [b"EXEC"]])
            raise_first_error(queued)
            if queued[-1] is not None:
                return json_answer({"replies": wire.Speller().spell_each(queued[-1])})
    raise HttpError(409, "it was changed meanwhile, so nothing was written", "OS:CONFLICT")


def _is_no_sign_of_change(reply: object) -> bool:
    return isinstance(reply, ReplyError) and not reply.message.startswith("WRONGTYPE")


def _commands(call: Call, fields: dict[str, Any], name: str) -> list[list[bytes]]:
    commands = wire.read_commands(fields.get(name))
    check_runnable(call, commands)
    return commands


def _store(fields: dict[str, Any]) -> bytes:
    return wire.read_word(fields["store"]) if "store" in fields else DEFAULT_STORE

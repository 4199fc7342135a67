"""One sandboxed Lua 5.1 interpreter. The Lua half is in prelude/, starting at main.lua.

Beside the rule of heap.py, two keep lupa safe:

- A callback never raises, or the script would be handed the exception. It notes the exception,
  the script is stopped, and the exception is raised afterwards. A signal handler can raise before
  a callback has begun, and then Lua hands the exception back unseen.
- A callback calls into Lua only to take offered tokens. lupa then clears the top frame of the main
  thread, which is the callback's own or that of `coroutine.resume`, and neither reads it again.
"""

import functools
import os
from collections.abc import Callable
from typing import Any, Final, final

from mypy_extensions import i64, mypyc_attr

from respstore.base.errors import REPLY_TOO_LARGE, ReplyError, to_bytes, to_text
from respstore.base.releases import Release, Since, dotted
from respstore.lua import tokens
from respstore.lua.call_sites import ANY_CALL, CallSite
from respstore.lua.global_use import ASSIGNED, INDEXED
from respstore.lua.heap import NO_ROOM, Heap, is_lua_error, is_memory_error, module_bytecode
from respstore.lua.json_reader import read_json
from respstore.lua.json_writer import JsonWriter
from respstore.lua.message_pack import read_message_pack, write_message_pack
from respstore.lua.shebang import BAD_NAME, FLAGS
from respstore.lua.tail_calls import keep_calling_frames
from respstore.lua.tokens import (
    BYTES_PER_TOKEN,
    CHUNK_TOKENS,
    CodecError,
    TokenReader,
    TokenWriter,
)
from respstore.lua.tuning import MOST_TUNED_BYTES, Chunk, tuned_library, tuned_script, untuned
from respstore.resp.replies import OK, Reply, Status

# The reply writer recurses for each level.
DEEPEST_REPLY: Final = 256

OUT_OF_MEMORY: Final = "ERR not enough memory: the script exceeded script-max-memory"
_NO_ARGUMENTS: Final = "ERR Please specify at least one argument for this redis lib call"
_BAD_ARGUMENTS_IN_VALKEY: Final = "ERR Command arguments must be strings or integers"
_BAD_ARGUMENTS: Final = "ERR Lua redis lib command arguments must be strings or integers"
# Work on a longer text is not left to Lua's count of instructions to notice.
_LONG_TEXT_BYTES: Final = 1 << 16
# What `run_small` in main.lua takes. Its arguments stay in the heap until the next such run.
_SMALL_RUN_WORDS: Final = 9
_SMALL_RUN_BYTES: Final = 2048
_NO_ARGS: Final[list[bytes]] = []
_OK_FOR_LUA: Final[object] = (True, tokens.STATUS, b"OK")
_OS_LIBRARY: Final = Since("7.4 valkey-8.0")
_JSON_ARRAY_MARKS: Final = Since("8.2")
_KNOWS_ITS_VERSION: Final = Since("7.0")
_LOG_LEVELS: Final = ("debug", "verbose", "notice", "warning")

# Takes a level's name and a line.
LineLogger = Callable[[str, str], None]


@mypyc_attr(allow_interpreted_subclasses=True)
class ScriptHost:
    """What a running script acts on."""

    def call(self, args: list[bytes]) -> Reply:
        """Run a command. An error is returned, not raised."""
        raise NotImplementedError

    def may_call(self, args: list[bytes]) -> bool | ReplyError:
        raise NotImplementedError

    def set_replication(self, to_disk: bool, to_replicas: bool) -> None:
        raise NotImplementedError

    def set_resp3(self, resp3: bool) -> None:
        """Told when the script chooses the protocol of the replies to its calls."""

    def accepts_result(self, string_bytes: int) -> bool:
        """Whether a result with this much text may be copied out of Lua to become the reply."""
        return True

    def stop_reason(self) -> str:
        """Asked often while the script runs: the error to stop it with, or the empty string."""
        raise NotImplementedError


@final
class Program:
    """A script, named by its SHA-1, or a function that a library registered."""

    def __init__(self, name: bytes, body: object, flags: int, is_function: bool) -> None:
        self.name = name
        self.body = body
        self.flags = flags
        self.is_function = is_function
        self.shares_lists = False
        self.description: bytes | None = None


@functools.cache
def _sha1() -> Any:
    from hashlib import sha1

    return sha1(usedforsecurity=False)


def sha1_hex(data: bytes) -> bytes:
    state = _sha1().copy()
    state.update(data)
    digits: str = state.hexdigest()
    return digits.encode()


@final
class Interpreter:
    """Serves either scripts, which see KEYS and ARGV, or functions, which are passed them."""

    def __init__(self, serves_functions: bool, memory_limit_bytes: int, log: LineLogger) -> None:
        self._write_log = log
        self._caller: ScriptHost | None = None
        self._load_is_overdue: Callable[[], bool] | None = None
        # Of the running script: its keys and then its other arguments.
        self._args = _NO_ARGS
        self._key_count: i64 = 0
        self._resp3 = False
        self._stop_reason = ""
        self._exception: BaseException | None = None
        self._bad_arguments = _BAD_ARGUMENTS
        self._has_deprecated_api = False
        self._heap = Heap(memory_limit_bytes)
        main = module_bytecode(b"main")
        self._entry = self._heap.lua.execute(main, self._host_table(), serves_functions)
        self._run = self._entry[b"run"]
        self._run_small = self._entry[b"run_small"]
        self._compile = self._entry[b"compile"]
        self._load_compiled = self._entry[b"load_compiled"]
        self._load_library = self._entry[b"load_library"]
        self._take_registered = self._entry[b"take_registered"]
        self._heap.start(self._entry[b"next_chunk"])

    def close(self) -> None:
        """Frees the heap at once, which the cycle through the callbacks would put off."""
        self._entry = self._run = self._run_small = self._compile = self._load_compiled = None
        self._load_library = self._take_registered = None
        self._heap.close()

    def memory_bytes(self) -> int:
        return self._heap.held_bytes()

    def set_memory_limit(self, limit_bytes: int) -> None:
        if limit_bytes != self._heap.limit_bytes:
            self._heap.limit_bytes = limit_bytes
            self._call_unlimited(b"set_memory_limit", limit_bytes)

    def enable_deprecated_api(self) -> None:
        self._has_deprecated_api = True
        self._call_unlimited(b"enable_deprecated_api", None)

    def set_release(self, release: Release) -> None:
        self._bad_arguments = _BAD_ARGUMENTS_IN_VALKEY if release.has_own_name() else _BAD_ARGUMENTS
        constants: dict[bytes, object] = {b"has_os": release.has(_OS_LIBRARY)}
        constants[b"has_own_name"] = release.has_own_name()
        constants[b"has_array_marks"] = release.has(_JSON_ARRAY_MARKS)
        if release.has(_KNOWS_ITS_VERSION):
            constants[b"REDIS_VERSION"] = dotted(release.redis).encode()
            constants[b"REDIS_VERSION_NUM"] = release.redis
        if release.is_valkey:
            constants[b"SERVER_NAME"] = b"valkey"
            constants[b"VALKEY_VERSION"] = release.version.encode()
            constants[b"VALKEY_VERSION_NUM"] = release.valkey
        self._heap.call_unlimited(
            lambda: self._entry[b"set_release"](self._heap.lua.table_from(constants))
        )

    def _argument_error(self, args: list[bytes] | None) -> ReplyError:
        return ReplyError(self._bad_arguments if args is None else _NO_ARGUMENTS)

    def _call_unlimited(self, name: bytes, argument: object) -> None:
        self._heap.call_unlimited(lambda: self._entry[name](argument))

    def compile(self, source: bytes, error_prefix: str) -> object:
        """The Lua function for a script's source."""
        return self._load(untuned(self._bytecode(source, error_prefix)))

    def compile_library(self, source: bytes, error_prefix: str) -> Chunk:
        """A library cannot be loaded anew once its functions are in use, so it is tuned at once."""
        bytecode = self._bytecode(source, error_prefix)
        return tuned_library(bytecode) if self._can_tune(bytecode) else untuned(bytecode)

    def tune(self, script: Program, source: bytes) -> None:
        bytecode = self._bytecode(source, "ERR ")
        if not self._can_tune(bytecode):
            return
        chunk = tuned_script(bytecode)
        body = self._load(chunk)
        try:
            self._bind_globals(body, chunk)
        except Exception as error:
            raise self._escaped(error) from None
        script.body, script.shares_lists = body, chunk.shares_lists

    def _can_tune(self, bytecode: bytes) -> bool:
        # With `getfenv` and `setfenv`, the bytecode does not show what a script can change.
        return len(bytecode) <= MOST_TUNED_BYTES and not self._has_deprecated_api

    def _bytecode(self, source: bytes, error_prefix: str) -> bytes:
        self._begin(None, len(source))
        try:
            dump, problem = self._compile(source)
        except Exception as error:
            raise self._escaped(error) from None
        if dump is None:
            raise ReplyError(error_prefix + to_text(problem))
        self._require_room(4 * len(dump))
        return keep_calling_frames(dump)

    def _load(self, chunk: Chunk) -> object:
        try:
            self._require_room(len(chunk.bytecode))
            has_own = chunk.needs_own_environment()
            body = self._load_compiled(chunk.bytecode, has_own, chunk.is_maker)
            for name, site in chunk.sites.items():
                self._require_room(len(site.words[0]))
                callback = _SiteCallback(self, site)
                facts = (site.caller, site.words[0], site.shape, site.is_open)
                self._entry[b"bind_call_site"](body, name, callback.call, callback, *facts)
            return body
        except Exception as error:
            raise self._escaped(error) from None

    def _bind_globals(self, body: object, chunk: Chunk) -> None:
        for name, use in chunk.global_uses.items():
            if use != ASSIGNED:
                self._require_room(len(name))
                self._entry[b"bind_global"](body, name, use == INDEXED)
        if chunk.shares_lists:
            self._entry[b"bind_lists"](body)

    def run(self, caller: ScriptHost, program: Program, key_count: int, args: list[bytes]) -> Reply:
        """The reply of a script or function, given its keys and then its other arguments."""
        size: i64 = 0
        for arg in args:
            size += len(arg) + BYTES_PER_TOKEN
        self._begin(caller, size)
        self._args, self._key_count = args, key_count
        try:
            is_small = len(args) <= _SMALL_RUN_WORDS and size <= _SMALL_RUN_BYTES
            if is_small and key_count == 1 and program.shares_lists:
                run = self._run_small
                result = run(program.body, *args)
            elif len(args) < CHUNK_TOKENS:
                run = self._run
                result = run(program.body, key_count, *args)
            else:
                self._heap.queue(list(args), key_count)
                self._heap.queue(list(args[:key_count]), 0)
                result = self._entry[b"run_fetching"](
                    program.body, key_count, len(args) - key_count
                )
            if not isinstance(result, tuple):
                return tokens.scalar_reply(result)
            kind: int = result[1]
            if kind == tokens.FLAT:
                return [tokens.scalar_reply(result[index]) for index in range(3, len(result))]
            stream: list[object] = list(result)
            if kind == tokens.FAILURE:
                return self._failure(stream, program.name)
            if len(stream) == CHUNK_TOKENS:
                stream += self._heap.take_offered()
            return TokenReader(stream, self._resp3).read()
        except Exception as error:
            return self._escaped(error)
        finally:
            self._caller, self._args = None, _NO_ARGS

    def load_library(
        self, chunk: Chunk, is_overdue: Callable[[], bool], offers_server: bool
    ) -> list[Program]:
        """Runs a library's code, which cannot call commands, and returns what it registered.

        `offers_server` gives the code Valkey's second name for the `redis` table.
        """
        body = self._load(chunk)
        self._begin(None, 0)
        self._load_is_overdue = is_overdue
        try:
            result = self._load_library(body, offers_server)
            if isinstance(result, tuple):
                problem = self._failure(list(result), None)
                raise ReplyError(f"ERR Error registering functions: {problem.message}")
            functions = []
            for _ in range(result):
                self._require_room(0)
                name, callback, description, flags = self._take_registered()
                function = Program(name, callback, flags, is_function=True)
                function.description = description if isinstance(description, bytes) else None
                functions.append(function)
            # While it loaded, it had other globals than its functions have.
            self._bind_globals(body, chunk)
            return functions[::-1]
        except Exception as error:
            raise self._escaped(error) from None
        finally:
            self._load_is_overdue = None

    def _begin(self, caller: ScriptHost | None, incoming_bytes: int) -> None:
        self._require_room(incoming_bytes)
        self._caller = caller
        self._resp3 = False
        self._stop_reason = ""

    def _require_room(self, incoming_bytes: int) -> None:
        if not self._heap.has_room(incoming_bytes):
            raise ReplyError(OUT_OF_MEMORY)

    def _failure(self, report: list[Any], name: bytes | None) -> ReplyError:
        _, _, text, source, line, counted = report
        if self._stop_reason:
            text, counted = to_bytes(self._stop_reason), False
            self._clean_up()
        text = text.partition(b"\0")[0]
        if name is not None:
            text = b"%b script: %b, on %b:%d." % (text, name, source, line)
        return tokens.script_error(text, counted)

    def _escaped(self, error: Exception) -> ReplyError:
        """The reply for a Lua error outside the script proper. Any other is raised again."""
        if not is_lua_error(error):
            raise error
        if is_memory_error(error):
            self._note_out_of_memory()
        reply = ReplyError(self._stop_reason or f"ERR {error}")
        self._clean_up()
        return reply

    def _clean_up(self) -> None:
        reason, self._stop_reason = self._stop_reason, ""
        self._caller = self._load_is_overdue = None
        self._heap.forget_queued()
        self._call_unlimited(b"recover", reason == OUT_OF_MEMORY)
        exception, self._exception = self._exception, None
        if exception is not None:
            raise exception

    def _host_table(self) -> object:
        entries = {
            b"bad_name": to_bytes(BAD_NAME),
            b"bytes_per_token": BYTES_PER_TOKEN,
            b"chunk_tokens": CHUNK_TOKENS,
            b"deepest_reply": DEEPEST_REPLY,
            b"flags": FLAGS,
            b"kinds": tokens.KINDS,
            b"memory_limit_bytes": self._heap.limit_bytes,
            b"random_seed": int.from_bytes(os.urandom(4)),
            b"result_too_large": to_bytes(REPLY_TOO_LARGE),
            b"accepts_result": self._accepts_result,
            b"command": _SiteCallback(self, ANY_CALL).call,
            b"abandon": self._abandon,
            b"fetch": self._heap.fetch,
            b"log": self._log,
            b"module": self._module,
            b"must_stop": self._must_stop,
            b"note_out_of_memory": self._note_out_of_memory,
            b"set_protocol": self._set_protocol,
            b"set_replication": self._set_replication,
            b"sha1hex": self._sha1hex,
            b"offered_command": self._offered_command,
            b"offered_permission": self._offered_permission,
            b"read_json": self._read_json,
            b"read_message_pack": self._read_message_pack,
            b"write_json": self._write_json,
            b"write_message_pack": self._write_message_pack,
        }
        return self._heap.lua.table_from(entries, recursive=True)

    # Callbacks

    def command(self, site: CallSite, values: tuple[object, ...], is_roomy: bool) -> object:
        try:
            assert self._caller is not None
            args = site.words_with(values, self._args, self._key_count)
            reply = self._caller.call(args) if args else self._argument_error(args)
            if site.ignores_reply and not isinstance(reply, ReplyError):
                return None
            return self._to_lua(reply, is_roomy)
        except BaseException as exception:
            return self._failed(exception)

    def command_by_index(self, site: CallSite, value: object) -> object:
        """Indexing gives Lua only one value. So True tells it to fetch what takes several."""
        result = self.command(site, (value,), is_roomy=True)
        if not isinstance(result, tuple):
            return result
        self._heap.queue_one(result)
        return True

    def _offered_command(self) -> object:
        try:
            return self.command(ANY_CALL, tuple(self._heap.take_offered()), is_roomy=False)
        except BaseException as exception:
            return self._failed(exception)

    def _accepts_result(self, string_bytes: int) -> bool:
        try:
            return self._caller is None or self._caller.accepts_result(string_bytes)
        except BaseException as exception:
            self._abandon(exception)
            return False

    def _offered_permission(self) -> object:
        try:
            assert self._caller is not None
            args = ANY_CALL.words_with(tuple(self._heap.take_offered()), _NO_ARGS, 0)
            verdict = self._caller.may_call(args) if args else self._argument_error(args)
            return verdict if isinstance(verdict, bool) else self._to_lua(verdict, is_roomy=False)
        except BaseException as exception:
            return self._failed(exception)

    def _to_lua(self, reply: Reply, is_roomy: bool) -> object:
        heap = self._heap
        if isinstance(reply, bytes):
            return reply if heap.fits(len(reply), is_roomy) else NO_ROOM
        if isinstance(reply, int):
            return float(reply)
        if reply is None:
            return None if self._resp3 else False
        if reply is OK and is_roomy:
            return _OK_FOR_LUA
        if isinstance(reply, Status):
            text, kind = reply.wire[1:-2], tokens.STATUS
        elif isinstance(reply, ReplyError):
            text, kind = tokens.error_line(reply), tokens.COUNTED if reply.counted else tokens.ERROR
        else:
            writer = self._new_writer()
            writer.write(reply)
            return heap.deliver(writer, is_roomy)
        return (True, kind, text) if heap.fits(len(text), is_roomy) else NO_ROOM

    def _new_writer(self) -> TokenWriter:
        return TokenWriter(self._resp3, self._heap.most_incoming_bytes())

    def _read_json(self, text: bytes, deepest: int, allows_c_numbers: bool) -> object:
        try:
            writer = self._new_writer()
            read_json(text, deepest, allows_c_numbers, writer)
            return NO_ROOM if self._stops_after(text) else self._heap.deliver(writer, False)
        except BaseException as exception:
            return self._failed(exception)

    def _read_message_pack(self, text: bytes, position: int = 0, limit: object = 0) -> object:
        try:
            writer = self._new_writer()
            read_message_pack(text, position, tokens.as_float(limit), writer)
            return NO_ROOM if self._stops_after(text) else self._heap.deliver(writer, False)
        except BaseException as exception:
            return self._failed(exception)

    def _write_json(self, precision: int, not_finite: object) -> object:
        try:
            writer = JsonWriter(precision, not_finite, self._heap.most_incoming_bytes())
            return self._written(writer.write(self._heap.take_offered()))
        except BaseException as exception:
            return self._failed(exception)

    def _write_message_pack(self) -> object:
        try:
            return self._written(write_message_pack(self._heap.take_offered()))
        except BaseException as exception:
            return self._failed(exception)

    def _written(self, text: bytes) -> object:
        return NO_ROOM if self._stops_after(text) else self._to_lua(text, is_roomy=False)

    def _stops_after(self, text: bytes) -> bool:
        return len(text) > _LONG_TEXT_BYTES and self._must_stop()

    def _failed(self, exception: BaseException) -> object:
        """What a callback returns in place of raising. NO_ROOM stops the script for any reason."""
        if is_memory_error(exception) or (self._stop_reason and is_lua_error(exception)):
            return NO_ROOM
        if isinstance(exception, CodecError) or is_lua_error(exception):
            text = to_bytes(str(exception))
            has_position = isinstance(exception, CodecError) and exception.has_position
            fits = self._heap.has_room(len(text))
            return (True, tokens.FAILURE, text, has_position) if fits else NO_ROOM
        self._abandon(exception)
        return NO_ROOM

    def _abandon(self, exception: BaseException) -> None:
        self._exception = exception
        self._stop_reason = "ERR internal error"

    def _must_stop(self) -> bool:
        try:
            if self._stop_reason:
                return True
            if self._caller is not None:
                self._stop_reason = self._caller.stop_reason()
            elif self._load_is_overdue is not None and self._load_is_overdue():
                self._stop_reason = "ERR FUNCTION LOAD timeout"
        except BaseException as exception:
            self._abandon(exception)
        return self._stop_reason != ""

    def _note_out_of_memory(self) -> None:
        self._stop_reason = self._stop_reason or OUT_OF_MEMORY

    def _module(self, name: bytes) -> bytes | None:
        bytecode = module_bytecode(name)
        return bytecode if self._heap.has_room(len(bytecode)) else None

    def _sha1hex(self, data: bytes) -> bytes | None:
        return sha1_hex(data) if self._heap.has_room(BYTES_PER_TOKEN) else None

    def _log(self, level: int, text: bytes) -> None:
        # Escaped, so that a script cannot forge a line of the log.
        line = text.decode("utf-8", "backslashreplace").replace("\n", "\\n").replace("\r", "\\r")
        try:
            self._write_log(_LOG_LEVELS[level], line)
        except BaseException as exception:
            self._abandon(exception)

    def _set_protocol(self, version: int) -> None:
        self._resp3 = version == 3
        if self._caller is not None:
            self._caller.set_resp3(self._resp3)

    def _set_replication(self, targets: int) -> None:
        if self._caller is not None:
            self._caller.set_replication(targets & 1 != 0, targets & 2 != 0)


@final
class _SiteCallback:
    def __init__(self, interpreter: Interpreter, site: CallSite) -> None:
        self._interpreter = interpreter
        self._site = site

    def call(self, *values: object) -> object:
        return self._interpreter.command(self._site, values, is_roomy=True)

    def __getitem__(self, value: object) -> object:
        """For a site that passes one value. lupa indexes an object in half the time of a call."""
        return self._interpreter.command_by_index(self._site, value)

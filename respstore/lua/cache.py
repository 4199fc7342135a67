"""The scripts that EVALSHA can name.

Those given to SCRIPT LOAD stay until SCRIPT FLUSH. Of those that only EVAL has seen, the most
recently used stay, so that a client that pastes its data into its scripts cannot fill the memory.

Only so many scripts are kept compiled, and another is compiled again when it is run. Lua hashes a
long string by a sample of its bytes, so similar scripts and their bytecode all land in one chain of
its string table. They stay there until a collection, and the larger the heap, the rarer those are.
"""

from collections import OrderedDict
from contextlib import suppress
from typing import Final, final

from respstore.base.errors import ReplyError
from respstore.config.settings import Config
from respstore.lua.interpreter import OUT_OF_MEMORY, LineLogger, Program, sha1_hex
from respstore.lua.lazy import LazyInterpreter
from respstore.lua.shebang import script_flags, without_shebang

MOST_UNPINNED_SCRIPTS: Final = 500
MOST_COMPILED_SCRIPTS: Final = 2000
# Tuning costs about what this many runs save, so a script that is run less often goes without.
RUNS_BEFORE_TUNING: Final = 100
# A script's objects and its entries in the indexes.
_SCRIPT_BYTES: Final = 400
# The share of `script-max-memory` that their sources may have. Compiled, they can be several times
# as large, and a heap that they had half filled would run no script at all.
_UNPINNED_SHARE: Final = 32


@final
class Script:
    def __init__(self, source: bytes, flags: int) -> None:
        self.sha = sha1_hex(source)
        self.source = source
        self.program = Program(self.sha, None, flags, is_function=False)
        self.pinned = False
        self.runs = 0  # since it was compiled


@final
class ScriptCache:
    def __init__(self, config: Config, log: LineLogger) -> None:
        self.interpreter = LazyInterpreter(config, log, serves_functions=False)
        self.by_sha: dict[bytes, Script] = {}
        self.evictions = 0
        self.source_bytes = 0
        # Python's hash of a source is much quicker than its SHA-1.
        self._by_source: dict[bytes, Script] = {}
        self._unpinned: OrderedDict[bytes, Script] = OrderedDict()
        self._unpinned_bytes = 0
        # In the order in which they were compiled.
        self._compiled: OrderedDict[Script, None] = OrderedDict()
        self._config = config

    def find(self, sha: bytes) -> Script | None:
        script = self.by_sha.get(sha) or self.by_sha.get(sha.lower())
        if script is not None and not script.pinned:
            self._unpinned.move_to_end(script.sha)
        return script

    def for_eval(self, source: bytes) -> Script:
        script = self._by_source.get(source)
        if script is None:
            script = self._add(source)
            self._unpinned[script.sha] = script
            self._unpinned_bytes += len(source)
            most_bytes = self._config.script_max_memory // _UNPINNED_SHARE + len(source)
            while len(self._unpinned) > MOST_UNPINNED_SCRIPTS or self._unpinned_bytes > most_bytes:
                self._evict()
        elif not script.pinned:
            self._unpinned.move_to_end(script.sha)
        return script

    def pin(self, source: bytes) -> Script:
        script = self._by_source.get(source)
        if script is None or not script.pinned:
            self._check_room_to_pin()
        script = script or self._add(source)
        script.pinned = True
        if self._unpinned.pop(script.sha, None) is not None:
            self._unpinned_bytes -= len(source)
        return script

    def runnable(self, script: Script) -> Program:
        """Call it only while no script runs."""
        if script.program.body is None:
            self._compile(script)
        if script.runs == RUNS_BEFORE_TUNING:
            # If the heap has no room for a second body, the first one will do.
            with suppress(ReplyError):
                self.interpreter.get().tune(script.program, without_shebang(script.source))
        script.runs += 1
        return script.program

    def flush(self) -> list[object]:
        """Returns the large containers that it let go of, for the caller to free in slices."""
        containers: list[object] = [self.by_sha, self._by_source]
        for script in self._compiled:
            script.program.body = None
        self.by_sha, self._by_source = {}, {}
        self._unpinned, self._compiled = OrderedDict(), OrderedDict()
        self.source_bytes = self._unpinned_bytes = 0
        self.interpreter.discard()
        return containers

    def _add(self, source: bytes) -> Script:
        script = Script(source, script_flags(source))
        self._compile(script)
        self.by_sha[script.sha] = self._by_source[source] = script
        self.source_bytes += len(source)
        return script

    def _check_room_to_pin(self) -> None:
        held_bytes = self.source_bytes + _SCRIPT_BYTES * len(self.by_sha)
        if 0 < self._config.script_max_memory < held_bytes:
            raise ReplyError(OUT_OF_MEMORY)

    def _compile(self, script: Script) -> None:
        error_prefix = "ERR Error compiling script (new function): "
        source = without_shebang(script.source)
        script.program.body = self.interpreter.get().compile(source, error_prefix)
        script.program.shares_lists = False
        script.runs = 0
        self._compiled[script] = None
        if len(self._compiled) > MOST_COMPILED_SCRIPTS:
            self._compiled.popitem(last=False)[0].program.body = None

    def _evict(self) -> None:
        sha, script = self._unpinned.popitem(last=False)
        self._compiled.pop(script, None)
        self.by_sha.pop(sha, None)
        del self._by_source[script.source]
        self.source_bytes -= len(script.source)
        self._unpinned_bytes -= len(script.source)
        self.evictions += 1

"""The scripts that EVALSHA can name.

Those given to SCRIPT LOAD stay until SCRIPT FLUSH. Of those that only EVAL has seen, the most
recently used stay, so that a client that pastes its data into its scripts cannot fill the memory.
"""

from collections import OrderedDict
from typing import Final, final

from respstore.config.settings import Config
from respstore.lua.interpreter import LineLogger, Program, sha1_hex
from respstore.lua.lazy import LazyInterpreter
from respstore.lua.shebang import script_flags, without_shebang

MOST_UNPINNED_SCRIPTS: Final = 500
# The share of `script-max-memory` that their sources may have. Compiled, they can be several times
# as large, and a heap that they had half filled would run no script at all.
_UNPINNED_SHARE: Final = 32


@final
class Script:
    def __init__(self, source: bytes, flags: int, body: object) -> None:
        self.sha = sha1_hex(source)
        self.source = source
        self.program = Program(self.sha, body, flags, is_function=False)
        self.pinned = False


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
        script = self._by_source.get(source) or self._add(source)
        script.pinned = True
        if self._unpinned.pop(script.sha, None) is not None:
            self._unpinned_bytes -= len(source)
        return script

    def flush(self) -> None:
        self.by_sha, self._by_source, self._unpinned = {}, {}, OrderedDict()
        self.source_bytes = self._unpinned_bytes = 0
        self.interpreter.discard()

    def _add(self, source: bytes) -> Script:
        flags = script_flags(source)
        error_prefix = "ERR Error compiling script (new function): "
        body = self.interpreter.get().compile(without_shebang(source), error_prefix)
        script = Script(source, flags, body)
        self.by_sha[script.sha] = self._by_source[source] = script
        self.source_bytes += len(source)
        return script

    def _evict(self) -> None:
        sha, script = self._unpinned.popitem(last=False)
        self.by_sha.pop(sha, None)
        del self._by_source[script.source]
        self.source_bytes -= len(script.source)
        self._unpinned_bytes -= len(script.source)
        self.evictions += 1

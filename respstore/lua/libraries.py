"""Function libraries. A change that fails leaves them as they were."""

import math
from typing import Final, final

from respstore.base.clock import Clock
from respstore.base.errors import ReplyError, to_text
from respstore.config.settings import Config
from respstore.lua.interpreter import LineLogger, Program
from respstore.lua.lazy import LazyInterpreter
from respstore.lua.shebang import library_name, without_shebang
from respstore.lua.tuning import MOST_TUNED_BYTES, Chunk

LOAD_TIMEOUT_SECONDS: Final = 0.5


@final
class Library:
    def __init__(self, name: bytes, source: bytes, functions: list[Program]) -> None:
        self.name = name
        self.source = source
        self.functions = functions


@final
class Libraries:
    def __init__(self, config: Config, clock: Clock, log: LineLogger) -> None:
        self.interpreter = LazyInterpreter(config, log, serves_functions=True)
        self.by_name: dict[bytes, Library] = {}
        self.functions: dict[bytes, Program] = {}  # by name in lower case
        self.source_bytes = 0
        self._clock = clock
        # Each process of an application tends to load the same library as it starts.
        self._last_source = b""
        self._last_chunk: Chunk | None = None

    def find(self, name: bytes) -> Program | None:
        return self.functions.get(name) or self.functions.get(name.lower())

    def sources(self) -> list[bytes]:
        return [library.source for library in self.by_name.values()]

    def load(self, source: bytes, replace: bool, timed: bool = False) -> bytes:
        """Returns the library's name. Only a client's library is `timed`: a stored one loaded once,
        and must not be lost to a slow machine."""
        name = library_name(source)
        if not replace and name in self.by_name:
            raise ReplyError(f"ERR Library '{to_text(name)}' already exists")
        self._install([self._build(name, source, timed)], flush=False)
        return name

    def restore(self, sources: list[bytes], replace: bool, flush: bool, timed: bool) -> None:
        built: dict[bytes, Library] = {}
        for source in sources:
            name = library_name(source)
            if name in built:
                raise ReplyError(f"ERR Library '{to_text(name)}' already exists")
            built[name] = self._build(name, source, timed)
        for name in built:
            if name in self.by_name and not replace and not flush:
                raise ReplyError(f"ERR Library {to_text(name)} already exists")
        self._install(list(built.values()), flush)

    def delete(self, name: bytes) -> bool:
        library = self.by_name.pop(name, None)
        if library is None:
            return False
        self.source_bytes -= len(library.source)
        for function in library.functions:
            del self.functions[function.name.lower()]
        return True

    def flush(self) -> None:
        self._forget_all()
        self.interpreter.discard()

    def _forget_all(self) -> None:
        self.by_name, self.functions, self.source_bytes = {}, {}, 0

    def _build(self, name: bytes, source: bytes, timed: bool) -> Library:
        interpreter = self.interpreter.get()
        chunk = self._last_chunk
        if chunk is None or source != self._last_source:
            code = without_shebang(source)
            chunk = interpreter.compile_library(code, "ERR Error compiling function: ")
            if len(source) + len(chunk.bytecode) <= MOST_TUNED_BYTES:
                self._last_source, self._last_chunk = source, chunk
        deadline = self._clock.stopwatch() + (LOAD_TIMEOUT_SECONDS if timed else math.inf)
        # A stored library may have come from Valkey, and must load whatever `answer-as` says.
        offers_server = self.interpreter.is_valkey or not timed
        functions = interpreter.load_library(
            chunk, lambda: self._clock.stopwatch() > deadline, offers_server
        )
        if not functions:
            raise ReplyError("ERR No functions registered")
        return Library(name, source, functions)

    def _install(self, libraries: list[Library], flush: bool) -> None:
        """Adds libraries in place of those with the same names, or of all."""
        replaced = [self.by_name[new.name] for new in libraries if new.name in self.by_name]
        freed = {function.name.lower() for old in replaced for function in old.functions}
        added: dict[bytes, Program] = {}
        for library in libraries:
            for function in library.functions:
                key = function.name.lower()
                if key in added or (key in self.functions and key not in freed and not flush):
                    raise ReplyError(f"ERR Function {to_text(function.name)} already exists")
                added[key] = function
        if flush:
            self._forget_all()
        for library in libraries:
            self.delete(library.name)
        for library in libraries:
            self.by_name[library.name] = library
            self.source_bytes += len(library.source)
        self.functions.update(added)

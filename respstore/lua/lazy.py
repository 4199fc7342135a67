"""An interpreter that exists only once something needs it."""

from typing import final

from respstore.base.releases import Release
from respstore.config.settings import Config
from respstore.lua.interpreter import Interpreter, LineLogger


@final
class LazyInterpreter:
    def __init__(self, config: Config, log: LineLogger, serves_functions: bool) -> None:
        self._log = log
        self._config = config
        self._serves_functions = serves_functions
        self._interpreter: Interpreter | None = None
        # The value of `answer-as` that the interpreter was last told of.
        self._answer_as = ""
        self.is_valkey = False

    def get(self) -> Interpreter:
        limit_bytes = self._config.script_max_memory
        if self._interpreter is None:
            self._interpreter = Interpreter(self._serves_functions, limit_bytes, self._log)
            self._answer_as = ""
            if self._config.lua_enable_deprecated_api:
                self._interpreter.enable_deprecated_api()
        if self._answer_as != self._config.answer_as:
            self._answer_as = self._config.answer_as
            release = Release(self._answer_as)
            self.is_valkey = release.is_valkey
            self._interpreter.set_release(release)
        self._interpreter.set_memory_limit(limit_bytes)
        return self._interpreter

    def memory_bytes(self) -> int:
        return 0 if self._interpreter is None else self._interpreter.memory_bytes()

    def discard(self) -> None:
        if self._interpreter is not None:
            self._interpreter.close()
            self._interpreter = None

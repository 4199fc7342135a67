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
        # The interpreter, for as long as it is known to have the current settings.
        self._configured: Interpreter | None = None
        self.is_valkey = False

    def get(self) -> Interpreter:
        if self._configured is None:
            self._configured = self._configure()
        return self._configured

    def settings_changed(self) -> None:
        self._configured = None

    def _configure(self) -> Interpreter:
        limit_bytes = self._config.script_max_memory
        if self._interpreter is None:
            self._interpreter = Interpreter(self._serves_functions, limit_bytes, self._log)
            if self._config.lua_enable_deprecated_api:
                self._interpreter.enable_deprecated_api()
        release = Release(self._config.answer_as)
        self.is_valkey = release.is_valkey
        self._interpreter.set_release(release)
        self._interpreter.set_memory_limit(limit_bytes)
        return self._interpreter

    def memory_bytes(self) -> int:
        return 0 if self._interpreter is None else self._interpreter.memory_bytes()

    def discard(self) -> None:
        if self._interpreter is not None:
            self._interpreter.close()
            self._interpreter = self._configured = None

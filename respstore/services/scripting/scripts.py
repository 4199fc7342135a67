"""An instance's scripts and function libraries, and the gate that answers BUSY."""

from typing import Final, final

from respstore.base.errors import ReplyError
from respstore.base.process import with_human
from respstore.core.hooks import GateVerdict, Service
from respstore.core.instance import Instance
from respstore.core.requests import flags_of
from respstore.core.session import Session
from respstore.core.spec.command import Command
from respstore.core.spec.flags import WHILE_BUSY
from respstore.lua.cache import ScriptCache
from respstore.lua.libraries import Libraries
from respstore.resp.replies import OK, Reply
from respstore.services.scripting.script_run import ScriptRun

_UNKILLABLE: Final = (
    "UNKILLABLE Sorry the script already executed write commands against the dataset. You can "
    "either wait the script termination or kill the server in a hard way using the SHUTDOWN NOSAVE "
    "command."
)


@final
class Scripting(Service):
    def __init__(self, instance: Instance) -> None:
        super().__init__(instance)
        self.scripts = ScriptCache(instance.config, self._log)
        self.libraries = Libraries(instance.config, instance.clock, self._log)
        self.current = ScriptRun(instance, self)

    def configure(self) -> None:
        self.scripts.interpreter.settings_changed()
        self.libraries.interpreter.settings_changed()

    def is_busy(self) -> bool:
        """Whether others are served from inside a script, whose writes are only partly done."""
        return self.current.busy

    def abandon(self) -> None:
        """Stop the running script even if it has written. Only for a server that will not save."""
        self.current.stop_with = "ERR Script stopped because the server is shutting down"

    def kill(self, function: bool) -> Reply:
        """The reply to SCRIPT KILL or FUNCTION KILL."""
        current = self.current
        if current.session is None:
            return ReplyError("NOTBUSY No scripts in execution right now.")
        if current.has_written:
            return ReplyError(_UNKILLABLE)
        if function != current.program.is_function:
            return self.busy_error()
        # Redis names SCRIPT KILL for a function too.
        way = "FUNCTION" if function and self.instance.release.is_valkey else "SCRIPT"
        current.stop_with = f"ERR Script killed by user with {way} KILL..."
        return OK

    def admit(self, session: Session, command: Command, args: list[bytes]) -> GateVerdict:
        # The declared flags are tried first, because finding a script's own would run Lua.
        allowed = command.flags & WHILE_BUSY and flags_of(session, command, args) & WHILE_BUSY
        return None if allowed else self.busy_error()

    def reset_stats(self) -> None:
        self.scripts.evictions = 0

    def info(self, section: str) -> dict[str, object]:
        if section == "stats":
            return {"evicted_scripts": self.scripts.evictions}
        if section != "memory":
            return {}
        scripts, libraries = self.scripts, self.libraries
        eval_bytes = scripts.interpreter.memory_bytes()
        function_bytes = libraries.interpreter.memory_bytes()
        return {
            **with_human("used_memory_lua", eval_bytes),
            "used_memory_vm_eval": eval_bytes,
            "used_memory_scripts_eval": scripts.source_bytes,
            "number_of_cached_scripts": len(scripts.by_sha),
            "number_of_functions": len(libraries.functions),
            "number_of_libraries": len(libraries.by_name),
            "used_memory_vm_functions": function_bytes,
            **with_human("used_memory_vm_total", eval_bytes + function_bytes),
            "used_memory_functions": libraries.source_bytes,
            **with_human("used_memory_scripts", scripts.source_bytes + libraries.source_bytes),
        }

    def busy_error(self) -> ReplyError:
        return ReplyError(
            "BUSY Redis is busy running a script. "
            f"You can only call {self.current.kill_command()} or SHUTDOWN NOSAVE."
        )

    def _log(self, level: str, line: str) -> None:
        self.instance.host.log(level, line)

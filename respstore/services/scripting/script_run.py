"""The script that is running, and the rules for the commands that it calls.

A script runs on its client's session and gives it back unchanged. Until it has written, it may be
refused a write or be killed. After that neither happens, because half a script must not be left.
"""

from typing import Final, final

from respstore.base.errors import ReplyError
from respstore.base.releases import Since
from respstore.core.hooks import BUSY_RANK, MEMORY_RANK, REPLICATION_RANK, Service
from respstore.core.instance import Instance
from respstore.core.session import IN_SCRIPT, NO_WORDS, Session
from respstore.core.spec.command import Command, fits
from respstore.core.spec.flags import (
    GROWS,
    MAY_REPLICATE,
    NO_SCRIPT,
    ONCE_NO_SCRIPT,
    WHILE_STALE,
    WRITE,
)
from respstore.core.stats import CommandStats
from respstore.lua.interpreter import Interpreter, Program, ScriptHost
from respstore.lua.shebang import ALLOW_STALE, NO_CLUSTER, NO_WRITES, UNDECLARED
from respstore.resp.replies import Reply

_SECONDS_BETWEEN_SERVINGS: Final = 0.001
_NO_PROGRAM: Final = Program(b"", None, 0, is_function=False)

_CALLS_BLOCKING: Final = Since("7.2")
_NAMES_VALKEY: Final = Since("valkey-9.0")


@final
class ScriptRun(ScriptHost):
    """One for each instance, since scripts neither nest nor overlap."""

    def __init__(self, instance: Instance, busy_gate: Service) -> None:
        self._instance = instance
        self._busy_gate = busy_gate
        self.session: Session | None = None
        self.program = _NO_PROGRAM
        self.request = NO_WORDS
        self._read_only = False
        self.started = 0.0
        self.has_written = False
        # Past `busy-reply-threshold`, so that other clients are being answered.
        self.busy = False
        self.stop_with = ""
        self._served_at = 0.0

    def run(
        self,
        session: Session,
        interpreter: Interpreter,
        program: Program,
        key_count: int,
        args: list[bytes],
        read_only: bool,
    ) -> Reply:
        instance = self._instance
        flags = program.flags
        if flags & NO_CLUSTER and instance.config.cluster_enabled:
            raise ReplyError("ERR Can not run script on cluster, 'no-cluster' flag is set.")
        if read_only and not flags & (NO_WRITES | UNDECLARED):
            raise ReplyError("ERR Can not execute a script with write flag using *_ro command.")
        self.session = session
        self.program = program
        self.request = session.request
        self._read_only = read_only or flags & NO_WRITES != 0
        self.started = instance.clock.stopwatch()
        self.has_written = False
        self.stop_with = ""
        context, db = session.context, session.db
        db_number, store_name = session.db_number, session.store_name
        session.context = IN_SCRIPT
        session.script_resp3 = False
        # A script has fieldsets of its own, which end with it.
        fieldsets, session.fieldsets = session.fieldsets, None
        try:
            return interpreter.run(self, program, key_count, args)
        finally:
            self.session = None
            self.program = _NO_PROGRAM
            self.request = NO_WORDS
            session.context = context
            session.fieldsets = fieldsets
            session.db_number, session.store_name = db_number, store_name
            if session.db is not db:
                session.db = db
                # The script may have dropped that store, or bound another to its number.
                instance.reselect(session)
            self.set_replication(True, True)
            if self.busy:
                self._set_busy(False)

    def call(self, args: list[bytes]) -> Reply:
        instance = self._instance
        session = self.session
        assert session is not None
        command = instance.caller.find(args)
        if command is None:
            return self._reject(
                None, ReplyError(f"ERR Unknown {_command_noun(session)} called from script")
            )
        refusal = self._refusal(session, command, args)
        if refusal is not None:
            return self._reject(command, refusal)
        if self.has_written or not command.flags & WRITE:
            return instance.caller.call_nested(session, args)
        # A command that a gate turns away is not counted, and has written nothing.
        commands_run = session.command_count
        reply = instance.caller.call_nested(session, args)
        self.has_written = session.command_count != commands_run
        return reply

    def may_call(self, args: list[bytes]) -> bool | ReplyError:
        assert self.session is not None
        command = self._instance.caller.find(args)
        api = "server" if self._instance.release.has_own_name() else "redis"
        if command is None:
            return ReplyError(f"ERR Invalid command passed to {api}.acl_check_cmd()")
        if not command.signature().fits(len(args)):
            return ReplyError(f"ERR Wrong number of args for {api}.acl_check_cmd()")
        return self._instance.permissions.refusal(self.session, command, args) is None

    def set_replication(self, to_disk: bool, to_replicas: bool) -> None:
        journal = self._instance.keyspace.journal
        journal.to_disk = to_disk
        journal.to_replicas = to_replicas

    def set_resp3(self, resp3: bool) -> None:
        assert self.session is not None
        self.session.script_resp3 = resp3

    def accepts_result(self, string_bytes: int) -> bool:
        assert self.session is not None
        if string_bytes <= int(self.session.reply_room()):
            return True
        self.session.refuse_long_reply()
        return False

    def stop_reason(self) -> str:
        instance = self._instance
        now = instance.clock.stopwatch()
        threshold_ms = instance.config.busy_reply_threshold
        if not self.busy and 0 < threshold_ms <= (now - self.started) * 1000:
            self._set_busy(True)
            instance.host.log(
                "warning",
                f"Slow script: {self.program.name.decode()} has run for {threshold_ms} ms. "
                f"{self.kill_command()} stops it if it has not written.",
            )
        if self.busy and abs(now - self._served_at) >= _SECONDS_BETWEEN_SERVINGS:
            self._instance.caller.serve_while_busy()
            self._served_at = instance.clock.stopwatch()
        return self.stop_with

    def kill_command(self) -> str:
        return "FUNCTION KILL" if self.program.is_function else "SCRIPT KILL"

    def _set_busy(self, busy: bool) -> None:
        self.busy = busy
        self._instance.set_gate(self._busy_gate, busy, BUSY_RANK)

    def _refusal(self, session: Session, command: Command, args: list[bytes]) -> ReplyError | None:
        if not fits(command.arity_in(self._instance.release), len(args)):
            return ReplyError(
                f"ERR Wrong number of args calling {_command_noun(session)} from script"
            )
        flags = command.flags
        if flags & NO_SCRIPT or (flags & ONCE_NO_SCRIPT and not session.has(_CALLS_BLOCKING)):
            product = "Valkey" if self._instance.release.has(_NAMES_VALKEY) else "Redis"
            return ReplyError(f"ERR This {product} command is not allowed from script")
        if self._read_only and flags & (WRITE | MAY_REPLICATE):
            return ReplyError("ERR Write commands are not allowed from read-only scripts.")
        if self.has_written:
            return None
        # What a script declared in its flags was judged before it began.
        declared = self.program.flags
        undeclared = declared & UNDECLARED != 0
        refusal = None
        if (undeclared and flags & WRITE) or (declared & ALLOW_STALE and not flags & WHILE_STALE):
            refusal = self._ask_gate(REPLICATION_RANK, session, command, args)
            if refusal is not None and refusal.message.startswith("MASTERDOWN"):
                return ReplyError("ERR Can not execute the command on a stale replica")
        if refusal is None and undeclared and flags & GROWS:
            refusal = self._ask_gate(MEMORY_RANK, session, command, args)
        return refusal

    def _ask_gate(
        self, rank: int, session: Session, command: Command, args: list[bytes]
    ) -> ReplyError | None:
        for gate in self._instance.gates:
            if gate.rank == rank:
                verdict = gate.service.admit(session, command, args)
                if isinstance(verdict, ReplyError):
                    return verdict
        return None

    def _reject(self, command: Command | None, refusal: ReplyError) -> ReplyError:
        if command is not None:
            self._instance.command_stats.setdefault(command, CommandStats()).rejected_calls += 1
        self._instance.stats.count_error(refusal)
        return refusal


def _command_noun(session: Session) -> str:
    return "command" if session.instance.release.is_valkey else "Redis command"

"""TEST.*: the clock, faults and a reset, for tests in any language.

They exist only with `enable-test-commands yes`.
"""

from itertools import islice
from typing import Final

from respstore.base.errors import SYNTAX, ReplyError, to_bytes, to_text
from respstore.base.numbers import INT32_MAX, to_count, to_int, to_int_between
from respstore.base.words import keyword
from respstore.core.session import Session
from respstore.core.spec.command import Family
from respstore.core.spec.flags import ADMIN, NO_MULTI, NO_SCRIPT, WHILE_STALE
from respstore.keyspace.waiters import Result
from respstore.resp.replies import OK, Reply
from respstore.services.faults.controls import Controls
from respstore.services.faults.faults import DELAY, DROP_AFTER, DROP_BEFORE, FAIL, Fault, FaultGate
from respstore.services.faults.recorder import Recorder

testing = Family("testing")

_FLAGS: Final = ADMIN | NO_MULTI | NO_SCRIPT | WHILE_STALE
_MATCH: Final = "[COMMAND name] [KEY pattern] [TIMES count:int]"
# A page of TEST.COMMANDS, and how much it shows of each command.
_PAGE_COMMANDS: Final = 100
_SHOWN_WORDS: Final = 16
_SHOWN_BYTES: Final = 128

testing.container("TEST.CLOCK", "Control the server's time.")
testing.container("TEST.FAULT", "Make commands fail.")


@testing.command("TEST.CLOCK|ADVANCE milliseconds:int", _FLAGS, "Let time pass, with its effects.")
def advance(session: Session, duration: bytes) -> Result:
    return session.instance.service(Controls).advance_for(session, to_count(duration))


@testing.command("TEST.CLOCK|SET unix-time-milliseconds:int", _FLAGS, "Go to a moment.")
def set_time(session: Session, moment: bytes) -> Result:
    return session.instance.service(Controls).set_time_for(session, to_int(moment))


@testing.command("TEST.CLOCK|FREEZE", _FLAGS, "Stop time from passing by itself.")
def freeze(session: Session) -> Reply:
    session.instance.clock.freeze()
    return OK


@testing.command("TEST.CLOCK|RESUME", _FLAGS, "Let time run on from where it stands.")
def resume(session: Session) -> Reply:
    session.instance.clock.resume()
    return OK


@testing.command("TEST.CLOCK|GET", _FLAGS, "Give the time, and whether it is frozen.")
def get_time(session: Session) -> Reply:
    instance = session.instance
    return {"unix-time-ms": instance.now_us // 1000, "frozen": int(instance.clock.frozen)}


def _add_fault(
    session: Session, effect: str, options: list[bytes], error: str = "", delay_ms: int = 0
) -> Reply:
    given = {keyword(name): value for name, value in zip(options[::2], options[1::2], strict=False)}
    if 2 * len(given) != len(options) or not given.keys() <= {b"COMMAND", b"KEY", b"TIMES"}:
        raise ReplyError(SYNTAX)
    gate = session.instance.service(FaultGate)
    command = times = None
    if b"COMMAND" in given:
        command = gate.command_name(to_text(given[b"COMMAND"]))
        if command is None:
            raise ReplyError("ERR the fault names an unknown command")
    if b"TIMES" in given:
        times = to_int_between(given[b"TIMES"], 1, INT32_MAX)
    gate.add(Fault(effect, command, given.get(b"KEY"), times, error, delay_ms))
    return OK


@testing.command(f"TEST.FAULT|FAIL error {_MATCH}", _FLAGS, "Refuse commands with an error.")
def fail(session: Session, error: bytes, options: list[bytes]) -> Reply:
    return _add_fault(session, FAIL, options, error=to_text(error))


@testing.command(f"TEST.FAULT|DELAY milliseconds:int {_MATCH}", _FLAGS, "Answer commands late.")
def delay(session: Session, duration: bytes, options: list[bytes]) -> Reply:
    return _add_fault(session, DELAY, options, delay_ms=to_int_between(duration, 0, INT32_MAX))


@testing.command(
    f"TEST.FAULT|DISCONNECT (BEFORE|AFTER) {_MATCH}",
    _FLAGS,
    "Drop the connection before or after a command takes effect.",
)
def disconnect(session: Session, when: bytes, options: list[bytes]) -> Reply:
    effect = {b"BEFORE": DROP_BEFORE, b"AFTER": DROP_AFTER}.get(keyword(when))
    if effect is None:
        raise ReplyError(SYNTAX)
    return _add_fault(session, effect, options)


@testing.command("TEST.FAULT|DOWN milliseconds:int", _FLAGS, "Go offline for a real interval.")
def down(session: Session, duration: bytes) -> Result:
    duration_ms = to_int_between(duration, 0, INT32_MAX)
    return session.instance.service(Controls).go_down_for(session, duration_ms)


@testing.command("TEST.FAULT|LIST", _FLAGS, "List the faults that are in force, oldest first.")
def list_faults(session: Session) -> Reply:
    return [_describe(fault) for fault in session.instance.service(FaultGate).faults]


def _describe(fault: Fault) -> Reply:
    return {
        "id": fault.id,
        "effect": fault.effect.encode(),
        "error": to_bytes(fault.error) if fault.effect == FAIL else None,
        "delay-ms": fault.delay_ms if fault.effect == DELAY else None,
        "command": None if fault.command is None else to_bytes(fault.command),
        "key": fault.key_pattern,
        "times": fault.times,
        "hits": fault.hits,
    }


@testing.command("TEST.FAULT|REMOVE id:int", _FLAGS, "Remove one fault, and say if it was there.")
def remove_fault(session: Session, id_word: bytes) -> int:
    gate = session.instance.service(FaultGate)
    fault_id = to_int(id_word)
    for fault in gate.faults:
        if fault.id == fault_id:
            gate.remove(fault)
            return 1
    return 0


@testing.command("TEST.FAULT|CLEAR", _FLAGS, "Remove every fault.")
def clear(session: Session) -> Reply:
    session.instance.service(FaultGate).clear()
    return OK


@testing.command(
    "TEST.COMMANDS after:int", _FLAGS, "Give the next page of the commands that were received."
)
def received_commands(session: Session, after: bytes) -> Reply:
    recorders = [each for each in session.instance.services if isinstance(each, Recorder)]
    if not recorders:
        raise ReplyError("ERR only the test kit's servers record the commands that they receive")
    tape = recorders[0].tape
    oldest = tape.last_number - len(tape.entries) + 1
    first = min(max(to_count(after), oldest - 1), tape.last_number) + 1
    entries = islice(tape.entries, first - oldest, first - oldest + _PAGE_COMMANDS)
    page: list[Reply] = []
    for number, (command, args, client_id, _) in enumerate(entries, first):
        words: list[Reply] = [_shortened(word) for word in command.redacted(args)[:_SHOWN_WORDS]]
        if len(args) > _SHOWN_WORDS:
            words.append(b"... (%d more arguments)" % (len(args) - _SHOWN_WORDS))
        page.append([number, client_id, words])
    return [oldest, tape.last_number, page]


def _shortened(word: bytes) -> bytes:
    excess = len(word) - _SHOWN_BYTES
    return word[:_SHOWN_BYTES] + b"... (%d more bytes)" % excess if excess > 0 else word


@testing.command("TEST.SEED seed:int", _FLAGS, "Make random replies repeatable.")
def seed(session: Session, number: bytes) -> Reply:
    session.instance.keyspace.random.seed(to_int(number))
    return OK


@testing.command(
    "TEST.RESET", _FLAGS, "Clear data, stores, scripts, settings, the clock and faults."
)
def reset(session: Session) -> Result:
    return session.instance.service(Controls).reset_for(session)


@testing.command("TEST.SERVER", _FLAGS, "Start another server, which ends with this connection.")
def new_server(session: Session) -> Result:
    return session.instance.service(Controls).new_server_for(session)

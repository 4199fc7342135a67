"""TEST.*: the clock, faults and a reset, for tests in any language.

They exist only with `enable-test-commands yes`.
"""

from typing import Final

from respstore.base.errors import SYNTAX, ReplyError, to_text
from respstore.base.numbers import INT32_MAX, to_count, to_int, to_int_between
from respstore.base.words import keyword
from respstore.core.session import Session
from respstore.core.spec.command import Family
from respstore.core.spec.flags import ADMIN, NO_MULTI, NO_SCRIPT, WHILE_STALE
from respstore.keyspace.waiters import Result
from respstore.resp.replies import OK, Reply
from respstore.services.faults.controls import Controls
from respstore.services.faults.faults import DELAY, DROP_AFTER, DROP_BEFORE, FAIL, Fault, FaultGate

testing = Family("testing")

_FLAGS: Final = ADMIN | NO_MULTI | NO_SCRIPT | WHILE_STALE
_MATCH: Final = "[COMMAND name] [KEY pattern] [TIMES count:int]"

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


@testing.command("TEST.FAULT|CLEAR", _FLAGS, "Remove every fault.")
def clear(session: Session) -> Reply:
    session.instance.service(FaultGate).clear()
    return OK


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

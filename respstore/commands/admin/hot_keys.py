"""HOTKEYS."""

from typing import Final

from respstore.base.errors import SYNTAX, ReplyError
from respstore.base.numbers import INT32_MAX, to_int_between
from respstore.base.words import keyword
from respstore.commands.arguments.options import OptionCursor
from respstore.core.session import Session
from respstore.core.spec.command import Family
from respstore.core.spec.flags import ADMIN, ALL_STORES, NO_SCRIPT
from respstore.resp.replies import OK, Reply
from respstore.services.cluster.move_record import ranges_of
from respstore.services.cluster.slots import SLOTS, to_slot
from respstore.services.monitoring.hot_keys import HotKeys, Ranking, Survey

family: Final = Family("server")
family.container("HOTKEYS", "Find the keys that take the most time or traffic.", since="8.6")

_FLAGS: Final = ADMIN | NO_SCRIPT
_TIPS: Final = "request_policy:special"


def _read_metrics(options: OptionCursor, survey: Survey) -> None:
    if not options.accept(b"METRICS", 1):
        raise ReplyError("ERR METRICS parameter is required")
    count = to_int_between(options.word(), 1, 2, "ERR METRICS count must be > 0 and <= 2")
    if not options.more(count):
        raise ReplyError("ERR METRICS count does not match number of metric types provided")
    names = [keyword(word) for word in options.take(count)]
    for name in (b"CPU", b"NET"):
        if names.count(name) > 1:
            raise ReplyError(f"ERR METRICS {name.decode()} defined more than once!")
    survey.by_nanoseconds = Ranking() if b"CPU" in names else None
    survey.by_net_bytes = Ranking() if b"NET" in names else None
    if survey.by_nanoseconds is None and survey.by_net_bytes is None:
        raise ReplyError("ERR METRICS no valid metrics passed. Supported: CPU|NET")


def _read_slots(options: OptionCursor, slots: set[int]) -> None:
    if slots:
        raise ReplyError("ERR SLOTS parameter already specified")
    count = to_int_between(
        options.word(), 1, SLOTS, f"ERR SLOTS count must be between 1 and {SLOTS}"
    )
    if not options.more(count):
        raise ReplyError("ERR not enough slot numbers provided")
    for word in options.take(count):
        slot = to_slot(word)
        if slot in slots:
            raise ReplyError("ERR duplicate slot number")
        slots.add(slot)


@family.command(
    "HOTKEYS|START METRICS count:int [CPU] [NET] [COUNT k:int] [DURATION seconds:int] "
    "[SAMPLE ratio:int] [SLOTS count:int slot:int...]",
    _FLAGS,
    "Begin to measure each key's commands.",
    arity=-2,
    tips=_TIPS,
)
def start(session: Session, words: list[bytes]) -> Reply:
    hot_keys = session.instance.service(HotKeys)
    if hot_keys.survey is not None and hot_keys.survey.is_active:
        raise ReplyError("ERR hotkey tracking session already in progress")
    survey = Survey(session.instance.keyspace.now_ms)
    options = OptionCursor(words)
    _read_metrics(options, survey)
    while options.more():
        if options.accept(b"COUNT", 1):
            survey.key_count = to_int_between(
                options.word(), 1, 64, "ERR COUNT must be between 1 and 64"
            )
        elif options.accept(b"DURATION", 1):
            error = "ERR DURATION must be between 1 and 1000000"
            survey.longest_ms = 1000 * to_int_between(options.word(), 1, 1_000_000, error)
        elif options.accept(b"SAMPLE", 1):
            error = "ERR SAMPLE ratio must be positive"
            survey.sample_ratio = to_int_between(options.word(), 1, INT32_MAX, error)
        elif not options.accept(b"SLOTS", 1):
            raise ReplyError(SYNTAX)
        elif not session.instance.config.cluster_enabled:
            raise ReplyError("ERR SLOTS parameter cannot be used in non-cluster mode")
        else:
            _read_slots(options, survey.slots)
    hot_keys.start(survey)
    return OK


@family.command("HOTKEYS|STOP", _FLAGS, "Stop measuring, and keep the results.", tips=_TIPS)
def stop(session: Session) -> Reply:
    return OK if session.instance.service(HotKeys).stop() else None


@family.command("HOTKEYS|RESET", _FLAGS, "Forget the results.", tips=_TIPS)
def reset(session: Session) -> Reply:
    hot_keys = session.instance.service(HotKeys)
    if hot_keys.survey is not None and hot_keys.survey.is_active:
        raise ReplyError("ERR hotkey tracking session in progress, stop tracking first")
    hot_keys.survey = None
    return OK


def _ranges(slots: set[int]) -> list[list[int]]:
    """Each run of slots as its first and last, or as the one slot that it has."""
    ranges = [[first] if first == last else [first, last] for first, last in ranges_of(slots)]
    return ranges or [[0, SLOTS - 1]]


def _listing(ranking: Ranking, count: int, unit: int) -> list[Reply]:
    flat: list[Reply] = []
    for key, total in ranking.top(count):
        flat += [key, -(-total // unit)]
    return flat


@family.command(
    "HOTKEYS|GET",
    _FLAGS | ALL_STORES,
    "Give the results so far.",
    tips=f"nondeterministic_output {_TIPS} response_policy:special",
)
def get(session: Session) -> Reply:
    survey = session.instance.service(HotKeys).survey
    if survey is None:
        return None
    survey.update_times(session.instance.keyspace.now_ms)
    costs = [("all-commands-all-slots", survey.of_all)]
    if survey.slots:
        costs.insert(0, ("all-commands-selected-slots", survey.of_slots))
        if survey.sample_ratio > 1:
            costs.insert(0, ("sampled-commands-selected-slots", survey.of_sample))
    report: dict[str, Reply] = {
        "tracking-active": survey.is_active,
        "sample-ratio": survey.sample_ratio,
        "selected-slots": _ranges(survey.slots),
    }
    for name, cost in costs:
        report[f"{name}-us"] = cost.nanoseconds // 1000
    for name, cost in costs:
        report[f"net-bytes-{name}"] = cost.net_bytes
    report["collection-start-time-unix-ms"] = survey.started_ms
    report["collection-duration-ms"] = survey.duration_ms
    if survey.by_nanoseconds is not None:
        report["total-cpu-time-user-ms"] = survey.user_ms
        report["total-cpu-time-sys-ms"] = survey.system_ms
    if survey.by_net_bytes is not None:
        report["total-net-bytes"] = survey.of_all.net_bytes
    if survey.by_nanoseconds is not None:
        report["by-cpu-time-us"] = _listing(survey.by_nanoseconds, survey.key_count, 1000)
    if survey.by_net_bytes is not None:
        report["by-net-bytes"] = _listing(survey.by_net_bytes, survey.key_count, 1)
    return [report]

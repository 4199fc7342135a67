"""SLOWLOG, COMMANDLOG and LATENCY."""

from itertools import islice
from typing import Final

from respstore.base.errors import ReplyError, to_bytes, to_text
from respstore.base.numbers import INT64_MAX, to_int_between
from respstore.commands.arguments.subcommands import optional_word
from respstore.core.session import Session
from respstore.core.spec.command import Family
from respstore.core.spec.flags import ADMIN, ALL_STORES, ANY_TIME, NO_SCRIPT
from respstore.core.spec.lookup import with_subcommands
from respstore.core.spec.tips import NODE_REPORT, ON_ALL_NODES
from respstore.resp.replies import OK, Reply, Verbatim
from respstore.services.monitoring.command_log import CommandLog
from respstore.services.monitoring.histogram import cumulative_calls
from respstore.services.monitoring.large_commands import LargeCommands
from respstore.services.monitoring.slow_commands import SlowCommands, Spikes

_LATENCY_FLAGS: Final = ADMIN | NO_SCRIPT | ANY_TIME
_BAR_COLUMNS: Final = 60
_LOG_TYPE: Final = "(SLOW|LARGE-REQUEST|LARGE-REPLY)"
_ENTRIES_TIPS: Final = "request_policy:all_nodes nondeterministic_output"
_LENGTH_TIPS: Final = "request_policy:all_nodes response_policy:agg_sum nondeterministic_output"

latency = Family("server", since="2.8.13")
latency.services += [SlowCommands, LargeCommands]
latency.container("SLOWLOG", "Read the log of slow commands.", since="2.2.12")
latency.container("LATENCY", "Read how long commands have taken.")

command_logs = Family("server", since="valkey-8.1")
command_logs.container("COMMANDLOG", "Read the logs of slow commands and of large ones.")


@latency.command(
    "SLOWLOG|GET [count:int]",
    ADMIN | ANY_TIME | ALL_STORES,
    "Give the latest slow commands: 10 by default, or all for -1.",
    since="2.2.12",
    tips=_ENTRIES_TIPS,
)
def slowlog_get(session: Session, words: list[bytes]) -> Reply:
    word = optional_word(session, words)
    return commandlog_get(session, b"10" if word is None else word, b"SLOW")


@latency.command(
    "SLOWLOG|LEN",
    ADMIN | ANY_TIME,
    "Count the entries in the log.",
    since="2.2.12",
    tips=_LENGTH_TIPS,
)
def slowlog_len(session: Session) -> int:
    return commandlog_len(session, b"SLOW")


@latency.command(
    "SLOWLOG|RESET",
    ADMIN | ANY_TIME,
    "Empty the log.",
    since="2.2.12",
    tips=ON_ALL_NODES,
)
def slowlog_reset(session: Session) -> Reply:
    return commandlog_reset(session, b"SLOW")


@command_logs.command(
    f"COMMANDLOG|GET count:int {_LOG_TYPE}",
    ADMIN | ANY_TIME | ALL_STORES,
    "Give a log's latest entries, or all for -1.",
    tips=_ENTRIES_TIPS,
)
def commandlog_get(session: Session, word: bytes, kind: bytes) -> Reply:
    count = to_int_between(word, -1, INT64_MAX, "ERR count should be greater than or equal to -1")
    return list(islice(_log(session, kind).entries, None if count < 0 else count))


@command_logs.command(
    f"COMMANDLOG|LEN {_LOG_TYPE}", ADMIN | ANY_TIME, "Count a log's entries.", tips=_LENGTH_TIPS
)
def commandlog_len(session: Session, kind: bytes) -> int:
    return len(_log(session, kind).entries)


@command_logs.command(
    f"COMMANDLOG|RESET {_LOG_TYPE}", ADMIN | ANY_TIME, "Empty a log.", tips=ON_ALL_NODES
)
def commandlog_reset(session: Session, kind: bytes) -> Reply:
    _log(session, kind).entries.clear()
    return OK


@latency.command(
    "LATENCY|LATEST", _LATENCY_FLAGS, "Give each event's latest and worst spike.", tips=NODE_REPORT
)
def latest(session: Session) -> Reply:
    return [[event, *each.samples[-1], each.worst_ms] for event, each in _spikes(session).items()]


@latency.command(
    "LATENCY|HISTORY event", _LATENCY_FLAGS, "Give an event's spikes.", tips=NODE_REPORT
)
def history(session: Session, event: bytes) -> Reply:
    return list(_spikes(session).get(event, Spikes()).samples)


@latency.command(
    "LATENCY|RESET [event...]",
    _LATENCY_FLAGS,
    "Forget the spikes of some events, or of all.",
    tips="request_policy:all_nodes response_policy:agg_sum",
)
def reset(session: Session, events: list[bytes]) -> int:
    spikes = _spikes(session)
    count_before = len(spikes)
    for event in events or list(spikes):
        spikes.pop(event, None)
    return count_before - len(spikes)


@latency.command(
    "LATENCY|GRAPH event", _LATENCY_FLAGS, "Draw an event's spikes as bars.", tips=NODE_REPORT
)
def graph(session: Session, event: bytes) -> Reply:
    spikes = _spikes(session).get(event)
    if spikes is None:
        raise ReplyError(f"ERR No samples available for event '{to_text(event[:128])}'")
    high = max([duration_ms for _, duration_ms in spikes.samples])
    lines = [_summary(event, spikes), "-" * 80]
    for second, duration_ms in spikes.samples:
        age = session.instance.keyspace.now_ms // 1000 - second
        lines.append(f"{age:>6}s ago {'#' * (duration_ms * _BAR_COLUMNS // high)} {duration_ms}")
    return Verbatim(to_bytes("\n".join(lines) + "\n"))


@latency.command("LATENCY|DOCTOR", _LATENCY_FLAGS, "Sum up the spikes.", tips=NODE_REPORT)
def doctor(session: Session) -> Reply:
    lines = [_summary(event, spikes) for event, spikes in _spikes(session).items()]
    if lines:
        lines.append("SLOWLOG GET shows which commands were slow.")
    elif session.instance.config.latency_monitor_threshold:
        lines.append("No command has reached latency-monitor-threshold.")
    else:
        lines.append("Monitoring is off. CONFIG SET latency-monitor-threshold <ms> turns it on.")
    return Verbatim(to_bytes("\n".join(lines) + "\n"))


@latency.command(
    "LATENCY|HISTOGRAM [command...]",
    _LATENCY_FLAGS,
    "Count each command's calls by the time they took.",
    since="7.0",
    tips=NODE_REPORT,
)
def histogram(session: Session, names: list[bytes]) -> Reply:
    instance = session.instance
    named = [instance.table.find_named(name) for name in names]
    wanted = with_subcommands([each for each in named if each is not None])
    histograms: dict[str, Reply] = {}
    for command in wanted if names else instance.command_stats:
        stats = instance.command_stats.get(command)
        if stats is not None and stats.calls and instance.config.latency_tracking:
            histograms[command.name] = {
                "calls": stats.calls,
                "histogram_usec": cumulative_calls(stats),
            }
    return histograms


def _log(session: Session, kind: bytes) -> CommandLog:
    name = kind.upper()
    if name == b"SLOW":
        return session.instance.service(SlowCommands).log
    if name not in (b"LARGE-REQUEST", b"LARGE-REPLY"):
        raise ReplyError(
            "ERR type should be one of the following: slow, large-request, large-reply"
        )
    large = session.instance.service(LargeCommands)
    return large.requests if name == b"LARGE-REQUEST" else large.replies


def _spikes(session: Session) -> dict[bytes, Spikes]:
    return session.instance.service(SlowCommands).spikes


def _summary(event: bytes, spikes: Spikes) -> str:
    durations = [duration_ms for _, duration_ms in spikes.samples]
    return (
        f"{to_text(event)} - high {max(durations)} ms, low {min(durations)} ms "
        f"(all time high {spikes.worst_ms} ms)"
    )

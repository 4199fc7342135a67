"""INFO, TIME and LOLWUT.

A section of INFO is the core's fields, followed by those that each service adds.
"""

import os
import sys
from collections.abc import Callable
from functools import cache
from time import get_clock_info
from typing import Final, final

from respstore.base import process
from respstore.base.errors import SYNTAX, ReplyError, to_bytes
from respstore.base.numbers import format_int, to_int
from respstore.base.process import two_decimals
from respstore.base.releases import ALWAYS, Since, dotted
from respstore.base.version import VERSION
from respstore.core.hooks import SERVICE_SECTIONS
from respstore.core.session import REPLICA, Session
from respstore.core.spec.command import Family
from respstore.core.spec.flags import ANY_TIME, FAST, READ
from respstore.core.spec.tips import SHARD_REPORT, VARIES
from respstore.keyspace.key_wait import KeyWait
from respstore.keyspace.partition import Partition
from respstore.resp.replies import Reply, Verbatim
from respstore.services.clients.pause import Pause
from respstore.services.cluster.state import Cluster
from respstore.services.memory.client_memory import ClientMemory
from respstore.services.memory.memory_limit import MemoryLimit
from respstore.services.monitoring.activity import Activity
from respstore.services.monitoring.histogram import percentiles_us
from respstore.services.monitoring.hot_keys import HotKeys
from respstore.services.monitoring.report import Report, ServiceReports, spell

# Scripts can invent error codes, which must not read as the start of another line or field.
_AS_NAME: Final = bytes.maketrans(b"#:\r\n", b"____")
_SEVERAL_SECTIONS: Final = Since("7.0")
_VOLATILE_ITEMS: Final = Since("valkey-9.0")
_LRU_CLOCK_PERIOD_SECONDS: Final = 1 << 24


def _zeros(names: str) -> bytes:
    return "".join([f"{name}:0\r\n" for name in names.split()]).encode()


# These measure what this server never does: it has no fork, no I/O threads, no defragmenter, no
# cluster bus and no login by certificate, and `used_memory` counts nothing at the start.
# Monitoring tools expect the fields.
_IDLE_MEMORY: Final = _zeros(
    "used_memory_startup mem_cluster_links active_defrag_running "
    "mem_cluster_slot_migration_output_buffer mem_cluster_slot_migration_input_buffer "
    "mem_cluster_slot_migration_input_buffer_peak"
)
_IDLE_PERSISTENCE: Final = (
    _zeros(
        "current_cow_peak current_cow_size current_cow_size_age rdb_last_cow_size "
        "aof_last_cow_size module_fork_in_progress module_fork_last_cow_size"
    )
    + b"current_fork_perc:0.00\r\n"
)
_IDLE_STATS: Final = _zeros(
    "active_defrag_hits active_defrag_misses active_defrag_key_hits active_defrag_key_misses "
    "total_active_defrag_time current_active_defrag_time io_threaded_reads_processed "
    "io_threaded_writes_processed reply_buffer_shrinks reply_buffer_expands "
    "io_threaded_total_prefetch_batches io_threaded_total_prefetch_entries "
    "acl_access_denied_tls_cert"
)

info_family = Family("server", since="2.6")
info_family.services += [Activity, MemoryLimit]


@final
class _Section:
    def __init__(
        self, title: str, write: Callable[[Report, Session], None] | None, since: Since = ALWAYS
    ) -> None:
        self.since = since
        self.name = title.lower()
        self.heading = f"# {title}\r\n".encode()
        self.write = write
        self.is_default = self.name not in ("search", "commandstats", "latencystats")
        self.asks_services = self.name in SERVICE_SECTIONS
        self.word = self.name.encode()


@info_family.command("TIME", ANY_TIME | FAST, "Give the server's time.", tips=VARIES)
def time(session: Session) -> Reply:
    now_us = session.instance.now_us
    return [format_int(now_us // 1_000_000), format_int(now_us % 1_000_000)]


@info_family.command(
    "LOLWUT [VERSION version:int]", READ | FAST, "Give the server's version.", since="5.0"
)
def lolwut(session: Session, words: list[bytes]) -> Reply:
    if len(words) > 1 and words[0].upper() == b"VERSION":
        to_int(words[1])
    product, version = session.instance.release.introduction()
    return Verbatim(
        to_bytes(f"respstore {VERSION}, standing in for {product.title()} ver. {version}\n")
    )


@info_family.command(
    "INFO [section...]",
    ANY_TIME,
    "Report on the server, as text.",
    since="1.0",
    categories="dangerous",
    tips=SHARD_REPORT,
)
def info(session: Session, words: list[bytes]) -> Reply:
    if len(words) > 1 and not session.has(_SEVERAL_SECTIONS):
        raise ReplyError(SYNTAX)
    asked = {word.lower() for word in words}
    wants_all = b"all" in asked or b"everything" in asked
    wants_default = not words or b"default" in asked
    report = Report()
    for section in _SECTIONS:
        is_wanted = wants_all or (wants_default and section.is_default) or section.word in asked
        if is_wanted and session.has(section.since):
            if len(report.out):
                report.out.write(b"\r\n")
            report.out.write(section.heading)
            if section.write is not None:
                section.write(report, session)
            if section.asks_services:
                session.instance.service(ServiceReports).add_to(report, section.name)
    return Verbatim(report.out.getvalue())


@cache
def _about_program() -> bytes:
    from hashlib import sha1
    from platform import machine, python_version, release, system

    report = Report()
    report.fields(
        {
            # Redis gives these when it was not built from a checkout.
            "redis_git_sha1": "00000000",
            "redis_git_dirty": 0,
            "redis_build_id": sha1(f"{VERSION} {process.build()}".encode()).hexdigest()[:16],
            "respstore_version": VERSION,
            "respstore_build": process.build(),
            "os": f"{system()} {release()} {machine()}",
            "arch_bits": sys.maxsize.bit_length() + 1,
            "monotonic_clock": get_clock_info("perf_counter").implementation,
            "python_version": python_version(),
            "executable": sys.executable,
        }
    )
    return report.out.getvalue()


def _server(report: Report, session: Session) -> None:
    instance = session.instance
    config = instance.config
    uptime_seconds = max(instance.keyspace.now_ms - instance.started_ms, 0) // 1000
    release = instance.release
    report.line(b"redis_version", dotted(release.redis).encode())
    if release.is_valkey:
        report.line(b"server_name", b"valkey")
        report.line(b"valkey_version", release.version.encode())
        report.line(b"valkey_release_stage", b"ga")
        report.line(b"availability_zone", to_bytes(spell(config.availability_zone)))
    report.out.write(_about_program())
    report.line(
        b"server_mode" if release.has_own_name() else b"redis_mode",
        b"cluster" if config.cluster_enabled else b"standalone",
    )
    report.number(b"process_id", os.getpid())
    report.line(
        b"process_supervised", b"systemd" if process.is_supervised(config.supervised) else b"no"
    )
    report.line(b"run_id", instance.service(Activity).run_id)
    report.number(b"tcp_port", config.port or config.tls_port)
    report.number(b"server_time_usec", instance.now_us)
    report.number(b"uptime_in_seconds", uptime_seconds)
    report.number(b"uptime_in_days", uptime_seconds // 86400)
    report.number(b"hz", config.hz)
    report.number(b"configured_hz", config.hz)
    report.number(b"lru_clock", instance.keyspace.now_ms // 1000 % _LRU_CLOCK_PERIOD_SECONDS)
    report.line(b"config_file", to_bytes(spell(config.file)) if config.file else b"")
    report.number(b"io_threads_active", 0)


def _clients(report: Report, session: Session) -> None:
    instance = session.instance
    buffers = instance.service(ClientMemory)
    buffers.refresh()
    connected = blocked = subscribed = watching = watched_keys = 0
    awaited: set[object] = set()
    awaited_while_present: set[object] = set()
    for each in instance.sessions.values():
        if each.role == REPLICA:
            continue
        connected += 1
        subscribed += int(each.subscribed)
        watching += int(each.watch is not None)
        if each.waiter is not None:
            blocked += 1
            wait = each.waiter.wait
            if isinstance(wait, KeyWait):
                awaited.update(wait.topics)
                if wait.wake_when_gone:
                    awaited_while_present.update(wait.topics)
    if watching:
        watched_keys = sum([len(db.watches) for db in instance.keyspace.partitions()])
    report.number(b"connected_clients", connected)
    report.number(b"cluster_connections", 0)
    report.number(b"maxclients", instance.config.maxclients)
    report.number(b"client_recent_max_input_buffer", buffers.largest_input_bytes)
    report.number(b"client_recent_max_output_buffer", buffers.largest_output_bytes)
    report.number(b"blocked_clients", blocked)
    report.number(b"pubsub_clients", subscribed)
    report.number(b"watching_clients", watching)
    report.number(b"clients_in_timeout_table", len(instance.keyspace.waiters.timeouts.timers))
    report.number(b"total_watched_keys", watched_keys)
    report.number(b"total_blocking_keys", len(awaited))
    report.number(b"total_blocking_keys_on_nokey", len(awaited_while_present))
    if instance.release.is_valkey:
        report.fields(instance.service(Pause).info_fields())


def _memory(report: Report, session: Session) -> None:
    instance = session.instance
    limit = instance.service(MemoryLimit)
    buffers = limit.clients
    buffers.refresh()
    used = limit.used_bytes()
    overhead = limit.overhead_bytes()
    resident = instance.service(Activity).resident_bytes()
    report.size(b"used_memory", used)
    report.size(b"used_memory_rss", resident)
    report.size(b"used_memory_peak", limit.peak_bytes)
    report.number(b"used_memory_peak_time", limit.peak_ms // 1000)
    report.line(b"used_memory_peak_perc", two_decimals(100 * used, limit.peak_bytes) + b"%")
    report.number(b"used_memory_overhead", overhead)
    report.number(b"used_memory_dataset", used - overhead)
    report.line(b"used_memory_dataset_perc", two_decimals(100 * (used - overhead), used) + b"%")
    report.size(b"total_system_memory", process.system_bytes())
    report.size(b"maxmemory", instance.config.maxmemory)
    report.line(b"maxmemory_policy", instance.config.maxmemory_policy.encode())
    report.number(b"maxmemory_held_back", limit.held_back_bytes())
    report.number(b"allocator_allocated", resident)
    report.line(b"mem_fragmentation_ratio", two_decimals(resident, used))
    report.number(b"mem_fragmentation_bytes", resident - used)
    report.number(b"mem_not_counted_for_evict", 0)
    report.number(b"mem_clients_slaves", buffers.replica_bytes)
    report.number(
        b"mem_clients_normal", limit.client_bytes() - buffers.backlog_bytes + buffers.normal_bytes
    )
    report.line(b"mem_allocator", b"pymalloc")
    report.number(b"lazyfree_pending_objects", instance.keyspace.garbage.pending_objects)
    report.number(b"lazyfreed_objects", instance.keyspace.garbage.freed_objects)
    report.out.write(_IDLE_MEMORY)


def _persistence(report: Report, session: Session) -> None:
    report.out.write(_IDLE_PERSISTENCE)


def _threads(report: Report, session: Session) -> None:
    """The one thread does all the reading and writing."""
    instance = session.instance
    stats = instance.stats
    figures = {"clients": len(instance.sessions), "reads": stats.reads, "writes": stats.writes}
    report.fields({"io_thread_0": figures})


def _stats(report: Report, session: Session) -> None:
    instance = session.instance
    stats = instance.stats
    keyspace = instance.keyspace
    activity = instance.service(Activity)
    limit = instance.service(MemoryLimit)
    command_rate, input_rate, output_rate, from_primary_rate, to_replicas_rate = activity.rates()
    report.number(b"total_connections_received", stats.connections)
    report.number(b"total_commands_processed", activity.commands())
    report.number(b"instantaneous_ops_per_sec", int(command_rate + 0.5))
    report.number(b"total_net_input_bytes", stats.input_bytes)
    report.number(b"total_net_output_bytes", stats.output_bytes)
    report.line(b"instantaneous_input_kbps", two_decimals(int(input_rate), 1024))
    report.line(b"instantaneous_output_kbps", two_decimals(int(output_rate), 1024))
    report.line(b"instantaneous_input_repl_kbps", two_decimals(int(from_primary_rate), 1024))
    report.line(b"instantaneous_output_repl_kbps", two_decimals(int(to_replicas_rate), 1024))
    report.number(b"rejected_connections", stats.rejected_connections)
    report.number(b"expired_subkeys", keyspace.stats.expired_members)
    report.number(b"expired_subkeys_active", keyspace.stats.swept_members)
    if instance.release.is_valkey:
        report.number(b"expired_fields", keyspace.stats.expired_members)
    report.number(b"expired_keys", keyspace.stats.expired)
    report.number(b"expired_keys_active", keyspace.stats.swept)
    report.number(b"expired_time_cap_reached_count", keyspace.stats.unfinished_sweeps)
    report.number(b"expire_cycle_cpu_milliseconds", int(keyspace.stats.sweeping_seconds * 1000))
    report.number(b"evicted_keys", keyspace.stats.evicted)
    report.number(b"evicted_clients", instance.output_limits.evicted_clients)
    report.number(b"total_eviction_exceeded_time", limit.total_excess_ms())
    report.number(b"current_eviction_exceeded_time", limit.excess_ms())
    report.number(b"keyspace_hits", keyspace.stats.hits)
    report.number(b"keyspace_misses", keyspace.stats.misses)
    report.number(b"pubsub_channels", len(keyspace.channels.plain.by_name))
    report.number(b"pubsub_patterns", len(keyspace.channels.patterns.by_name))
    report.number(b"pubsubshard_channels", len(keyspace.channels.shards.by_name))
    report.number(b"latest_fork_usec", 0)
    report.number(b"total_forks", 0)
    report.number(b"total_error_replies", stats.error_replies)
    report.number(b"total_reads_processed", stats.reads)
    report.number(b"total_writes_processed", stats.writes)
    report.number(b"client_query_buffer_limit_disconnections", stats.input_limit_disconnections)
    report.number(b"client_output_buffer_limit_disconnections", stats.output_limit_disconnections)
    report.out.write(_IDLE_STATS)


def _cpu(report: Report, session: Session) -> None:
    times = os.times()
    report.line(b"used_cpu_sys", _seconds(times.system))
    report.line(b"used_cpu_user", _seconds(times.user))
    report.line(b"used_cpu_sys_children", _seconds(times.children_system))
    report.line(b"used_cpu_user_children", _seconds(times.children_user))
    if sys.platform == "linux":
        from resource import RUSAGE_THREAD, getrusage

        thread = getrusage(RUSAGE_THREAD)
        report.line(b"used_cpu_sys_main_thread", _seconds(thread.ru_stime))
        report.line(b"used_cpu_user_main_thread", _seconds(thread.ru_utime))


def _seconds(seconds: float) -> bytes:
    """With Redis's six decimals, of which the system fills two."""
    return two_decimals(int(seconds * 1000), 1000) + b"0000"


def _commandstats(report: Report, session: Session) -> None:
    for command, stats in session.instance.command_stats.items():
        if stats.calls or stats.rejected_calls:
            total_us = max(int(stats.seconds * 1e6 + 0.5), 0)
            report.line(
                b"cmdstat_" + command.name.encode(),
                f"calls={stats.calls},usec={total_us},"
                f"usec_per_call={two_decimals(total_us, stats.calls).decode()},"
                f"rejected_calls={stats.rejected_calls},failed_calls={stats.failed_calls}".encode(),
            )


def _errorstats(report: Report, session: Session) -> None:
    counts = session.instance.stats.errors_by_code
    for code in sorted(counts):
        report.line(
            b"errorstat_" + to_bytes(code).translate(_AS_NAME), b"count=" + format_int(counts[code])
        )


def _latencystats(report: Report, session: Session) -> None:
    config = session.instance.config
    percents = config.latency_tracking_info_percentiles if config.latency_tracking else []
    labels = [f"p{percent:.9g}" for percent in percents]
    for command, stats in session.instance.command_stats.items():
        if stats.calls and percents:
            bounds_us = percentiles_us(stats, percents)
            report.line(
                b"latency_percentiles_usec_" + command.name.encode(),
                ",".join(
                    [f"{label}={bounds_us[at]}.000" for at, label in enumerate(labels)]
                ).encode(),
            )


def _hot_keys(report: Report, session: Session) -> None:
    hot_keys = session.instance.service(HotKeys)
    if hot_keys.survey is not None:
        report.number(b"hotkeys-tracking-active", int(hot_keys.survey.is_active))
        report.number(b"hotkeys-cmd-cpu-time", int(hot_keys.own_seconds * 1000))


def _cluster(report: Report, session: Session) -> None:
    report.number(b"cluster_enabled", int(session.instance.config.cluster_enabled))
    if session.instance.config.cluster_shard:
        report.number(b"cluster_serving", int(session.instance.service(Cluster).is_serving()))


def _keyspace(report: Report, session: Session) -> None:
    keyspace = session.instance.keyspace
    keyspace.durability.saw_everything()
    with_field_ttls = "keys_with_volatile_items" if session.has(_VOLATILE_ITEMS) else "subexpiry"
    for number in sorted(keyspace.numbered):
        db = keyspace.numbered[number]
        if len(db.data) and (db.store is None or session.reaches(db.name)):
            report.line(
                b"db" + format_int(number),
                f"keys={len(db.data)},expires={db.data.deadlines.count},"
                f"avg_ttl={_average_ttl_ms(db)},"
                f"{with_field_ttls}={len(db.member_deadlines.timers)}".encode(),
            )


def _average_ttl_ms(db: Partition) -> int:
    deadlines = db.data.deadlines
    return max(deadlines.mean_ms() - db.keyspace.now_ms, 0) if deadlines.count else 0


def _search(report: Report, session: Session) -> None:
    """The search module has no service until it is first used."""
    fields: dict[str, object] = {"search_number_of_indexes": 0, "search_used_memory_indexes": 0}
    for service in session.instance.services:
        if "search" in service.info_sections:
            fields |= service.info("search")
    report.fields(fields)


def _modules(report: Report, session: Session) -> None:
    release = session.instance.release
    for module in session.instance.table.modules_in(release):
        report.line(
            b"module",
            f"name={module.name},ver={module.version(release)},api=1,filters=0,usedby=[],using=[],"
            "options=[handle-io-errors|handle-repl-async-load]".encode(),
        )


def _stores(report: Report, session: Session) -> None:
    keyspace = session.instance.keyspace
    keyspace.durability.saw_everything()
    report.number(b"stores", len(keyspace.named))
    report.number(b"store_entries", sum([len(db.data) for db in keyspace.named.values()]))
    report.number(b"locks_held", keyspace.locks.held)
    report.number(b"cache_fills", len(keyspace.locks.by_token) - keyspace.locks.held)
    shown = 0
    for db in keyspace.named.values():
        store = db.store
        if store is not None and not store.private and session.reaches(db.name):
            report.line(
                b"store" + format_int(shown),
                f"name={spell(db.name)},persistent={int(db.persistent)},entries={len(db.data)},"
                f"max_entries={store.policy.max_entries},hits={db.hits},misses={db.misses},"
                f"expired={db.expired},evicted={db.evicted},locks={db.lock_count()}".encode(),
            )
            shown += 1


_SECTIONS: Final = [
    _Section("Server", _server),
    _Section("Clients", _clients),
    _Section("Memory", _memory),
    _Section("Persistence", _persistence),
    _Section("Threads", _threads, Since("8.0")),
    _Section("Stats", _stats),
    _Section("Replication", None),
    _Section("CPU", _cpu),
    _Section("Hotkeys", _hot_keys, Since("8.6")),
    _Section("Modules", _modules),
    _Section("Search", _search, Since("8.0-full")),
    _Section("Commandstats", _commandstats),
    _Section("Errorstats", _errorstats),
    _Section("Latencystats", _latencystats),
    _Section("Cluster", _cluster),
    _Section("Stores", _stores),
    _Section("Keyspace", _keyspace),
]

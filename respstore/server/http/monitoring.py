"""`/health`, and `/metrics` in Prometheus's text format, made from INFO and OS.INFO."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Final

from aiohttp import web

from respstore.base.errors import ReplyError
from respstore.server.http.answers import json_answer
from respstore.server.http.call import Call
from respstore.server.http.errors import HttpError
from respstore.server.http.rest.names import is_public
from respstore.server.http.routing import Routes
from respstore.services.persistence.saving import Loading

routes = Routes()

_TEXT_FORMAT: Final = "text/plain; version=0.0.4; charset=utf-8"
_SAMPLES_PER_PIECE: Final = 1000

# For each field, its metric and what that measures. A name that ends in `_total` is a counter's.
_OF_SERVER: Final = {
    "uptime_in_seconds": ("uptime_seconds", "Time since the server started."),
    "connected_clients": ("connected_clients", "Open connections."),
    "blocked_clients": ("blocked_clients", "Clients that are waiting in a command."),
    "maxclients": ("max_clients", "The maxclients setting."),
    "total_connections_received": ("connections_total", "Connections accepted."),
    "rejected_connections": ("rejected_connections_total", "Connections refused."),
    "total_commands_processed": ("commands_processed_total", "Commands run."),
    "total_error_replies": ("error_replies_total", "Replies that were errors."),
    "total_net_input_bytes": ("input_bytes_total", "Bytes of requests."),
    "total_net_output_bytes": ("output_bytes_total", "Bytes of replies."),
    "keyspace_hits": ("keyspace_hits_total", "Reads that found their key."),
    "keyspace_misses": ("keyspace_misses_total", "Reads that did not find their key."),
    "expired_keys": ("expired_keys_total", "Keys that expired."),
    "evicted_keys": ("evicted_keys_total", "Keys that were evicted."),
    "used_memory": ("memory_used_bytes", "Memory, as maxmemory counts it."),
    "used_memory_rss": ("memory_resident_bytes", "The size of the process."),
    "maxmemory": ("memory_max_bytes", "The maxmemory setting, where 0 is no limit."),
    "used_cpu_user": ("cpu_user_seconds_total", "Processor time in the server's own code."),
    "used_cpu_sys": ("cpu_system_seconds_total", "Processor time in the system."),
    "loading": ("loading", "1 while data is being loaded."),
    "aof_enabled": ("log_enabled", "1 if the append-only log is on."),
    "aof_current_size": ("log_bytes", "The size of the append-only log."),
    "aof_last_write_status": ("log_write_ok", "1 unless the last write to the log failed."),
    "rdb_last_bgsave_status": ("save_ok", "1 unless the last background save failed."),
    "rdb_last_save_time": ("last_save_timestamp_seconds", "When a snapshot was last saved."),
    "role": ("is_primary", "1 on a primary, 0 on a replica."),
    "connected_slaves": ("connected_replicas", "Replicas of this server."),
    "cluster_serving": ("cluster_serving", "1 while this node takes writes for its shard."),
    "master_link_status": ("primary_link_up", "1 while this replica is linked to its primary."),
    "master_repl_offset": ("replication_offset_bytes", "The position in the replication stream."),
    "acl_access_denied_auth": ("failed_logins_total", "Logins that were refused."),
    "locks_held": ("locks", "Locks that are held."),
    "cache_fills": ("cache_fills", "Cache fills under way."),
}
_OF_COMMAND: Final = {
    "calls": ("command_calls_total", "Calls of a command."),
    "usec": ("command_seconds_total", "Time spent in a command."),
    "failed_calls": ("command_failures_total", "Calls that ran and gave an error."),
    "rejected_calls": ("command_rejections_total", "Calls that were refused without running."),
}
_OF_DATABASE: Final = {
    "keys": ("database_keys", "Keys in a numbered database."),
    "expires": ("database_expiring_keys", "Keys with a TTL in a numbered database."),
}
_OF_STORE: Final = {
    "entries": ("store_entries", "Entries in a store."),
    "max-entries": ("store_max_entries", "A store's max-entries."),
    "bytes": ("store_bytes", "The memory of a store's entries."),
    "hits": ("store_hits_total", "Reads of a store that found their key."),
    "misses": ("store_misses_total", "Reads of a store that did not find their key."),
    "expired": ("store_expired_total", "Entries of a store that expired."),
    "evicted": ("store_evicted_total", "Entries of a store that were evicted."),
    "locks": ("store_locks", "Locks that are held in a store."),
    "durable": ("store_durable", "1 if a store is written to disk."),
}
_WORDS: Final = {"ok": 1, "err": 0, "up": 1, "down": 0, "master": 1, "slave": 0}
_ESCAPES: Final = str.maketrans({"\\": "\\\\", '"': '\\"', "\n": "\\n"})


@routes.on("GET", "/health", public=True)
async def health(call: Call) -> web.Response:
    """Anyone may ask, so a failure's details are left to the log."""
    if call.instance.service(Loading).active:
        raise HttpError(503, "the server is loading its data", "LOADING")
    if call.instance.keyspace.durability.failure is not None:
        raise HttpError(503, "the server cannot write to its disk", "MISCONF")
    return json_answer({"status": "ok"})


class _Figures:
    def __init__(self) -> None:
        # The lines of each metric, which the format wants together.
        self._samples: dict[tuple[str, str], list[bytes]] = defaultdict(list)

    def add(
        self, metrics: dict[str, tuple[str, str]], fields: dict[str, object], **labels: str
    ) -> None:
        pairs = ",".join(f'{name}="{text.translate(_ESCAPES)}"' for name, text in labels.items())
        shown = f"{{{pairs}}}" if labels else ""
        for field, metric in metrics.items():
            if (value := fields.get(field)) is not None:
                self._samples[metric].append(f"respstore_{metric[0]}{shown} {value}\n".encode())

    def pieces(self) -> Iterator[bytes]:
        for (name, meaning), samples in self._samples.items():
            kind = "counter" if name.endswith("_total") else "gauge"
            yield f"# HELP respstore_{name} {meaning}\n# TYPE respstore_{name} {kind}\n".encode()
            for start in range(0, len(samples), _SAMPLES_PER_PIECE):
                yield b"".join(samples[start : start + _SAMPLES_PER_PIECE])


@routes.on("GET", "/metrics")
async def metrics(call: Call) -> web.StreamResponse:
    figures = _Figures()
    # As Redis 6.2, the server takes only one section's name.
    report = await call.run(b"INFO", b"all")
    lines = [line.partition(":") for line in report.decode(errors="replace").split("\r\n")]
    info = {name: value for name, _, value in lines}
    figures.add(_OF_SERVER, {name: _WORDS.get(value, value) for name, value in info.items()})
    for name, value in info.items():
        await call.give_way()
        if name.startswith("cmdstat_"):
            fields = _fields_in(value)
            fields["usec"] = int(str(fields["usec"])) / 1e6
            figures.add(_OF_COMMAND, fields, command=name.removeprefix("cmdstat_"))
        elif name.startswith("db") and name[2:].isdigit():
            figures.add(_OF_DATABASE, _fields_in(value), db=name[2:])
    await _add_stores(call, figures)
    return await call.send(list(figures.pieces()), _TEXT_FORMAT)


def _fields_in(line: str) -> dict[str, object]:
    return {name: value for name, _, value in (pair.partition("=") for pair in line.split(","))}


async def _add_stores(call: Call, figures: _Figures) -> None:
    """While the server loads, or to a user who may not ask about stores, none is shown."""
    (names,) = await call.pipeline([[b"OS.LIST"]])
    labels = set()
    for name in [] if isinstance(names, ReplyError) else names:
        await call.give_way()
        label = name.decode(errors="backslashreplace")
        # Prometheus would refuse a series that came twice.
        if label in labels or not is_public(call, name):
            continue
        labels.add(label)
        (flat,) = await call.pipeline([[b"OS.INFO", name]])
        if not isinstance(flat, ReplyError):
            fields = dict(zip(map(bytes.decode, flat[::2]), flat[1::2], strict=True))
            figures.add(_OF_STORE, fields, store=label)

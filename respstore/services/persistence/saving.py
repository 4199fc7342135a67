"""Saving and loading, as the engine sees them."""

from collections.abc import Callable
from typing import Final, final

from mypy_extensions import mypyc_attr

from respstore.base.errors import ReplyError
from respstore.core.hooks import LOADING_RANK, GateVerdict, Service
from respstore.core.instance import Instance
from respstore.core.requests import all_have
from respstore.core.session import Session
from respstore.core.spec.command import Command
from respstore.core.spec.flags import WHILE_LOADING
from respstore.values.codecs.encoding import Reader

_LOADING: Final = "LOADING Redis is loading the dataset in memory"
NOT_SAVING: Final = "ERR Background saving is currently not in progress or scheduled"
_NO_DISK: Final = "ERR this server keeps no files: give it a `dir`"


@mypyc_attr(allow_interpreted_subclasses=True)
class Saving(Service):
    """As it stands, this serves a server with no disk. `respstore.server.disk` replaces it."""

    def __init__(self, instance: Instance) -> None:
        super().__init__(instance)
        self.info_sections = ("memory", "persistence")
        self.last_save_seconds = instance.started_ms // 1000
        # `KeyspaceStats.changes` as of the last save.
        self.saved_changes = 0

    def save(self) -> None:
        raise ReplyError(_NO_DISK)

    def save_in_background(self, may_wait: bool, must_wait: bool) -> bool:
        """True if it started, and False if it will when it can."""
        raise ReplyError(_NO_DISK)

    def cancel_save(self) -> bool:
        """True if a background save was running, and False if one was only scheduled."""
        raise ReplyError(NOT_SAVING)

    def compact(self, must_wait: bool) -> bool:
        """True if it started, and False if it will when it can."""
        raise ReplyError(_NO_DISK)

    def emptied(self, must_wait: bool) -> None:
        """FLUSHALL, which does not wait for a save point."""

    def synced_batch(self) -> int | None:
        """The newest batch that the log has synced, or None while there is no log.

        It is -1 until a log that started in the background has synced the writes made meanwhile.
        """
        return None

    def will_replace_data(self) -> None:
        """All data is about to be replaced by means that the journal does not see."""

    def save_new_data(self, done: Callable[[], None]) -> None:
        """Do in slices what would make `data_replaced` slow. The data must stand still until it."""
        done()

    def data_replaced(self) -> None:
        """It has been. The files now hold the new data, or else writes are refused."""

    def info(self, section: str) -> dict[str, object]:
        if section == "memory":
            return {"mem_aof_buffer": self.activity_fields().get("aof_buffer_length", 0)}
        fields = self.instance.service(Loading).fields()
        changes = self.instance.keyspace.stats.changes
        fields["rdb_changes_since_last_save"] = changes - self.saved_changes
        fields["rdb_last_save_time"] = self.last_save_seconds
        fields.update(self.activity_fields())
        return fields

    def activity_fields(self) -> dict[str, object]:
        """What INFO tells of saves, compactions and the log."""
        return {
            "rdb_bgsave_in_progress": 0,
            "rdb_last_bgsave_status": "ok",
            "rdb_last_bgsave_time_sec": -1,
            "rdb_current_bgsave_time_sec": -1,
            "rdb_saves": 0,
            "rdb_saves_consecutive_failures": 0,
            "aof_enabled": 0,
            "aof_rewrite_in_progress": 0,
            "aof_rewrite_scheduled": 0,
            "aof_last_rewrite_time_sec": -1,
            "aof_current_rewrite_time_sec": -1,
            "aof_last_bgrewrite_status": "ok",
            "aof_rewrites": 0,
            "aof_rewrites_consecutive_failures": 0,
            "aof_last_write_status": "ok",
        }


@final
class Loading(Service):
    """While data is loaded in slices, clients are told so and nothing expires."""

    def __init__(self, instance: Instance) -> None:
        super().__init__(instance)
        self.active = False
        self.total_bytes = 0
        self.keys_loaded = 0
        self._passed_bytes = 0
        self._reader: Reader | None = None
        self._started = 0.0

    def begin(self, total_bytes: int) -> None:
        self.total_bytes = total_bytes
        self.keys_loaded = self._passed_bytes = 0
        self._started = self.instance.clock.stopwatch()
        self._set_active(True)

    def follow(self, reader: Reader | None) -> None:
        """Measure progress by this reader, on top of those before it."""
        self._passed_bytes = self.loaded_bytes()
        self._reader = reader

    def end(self) -> None:
        self.follow(None)
        self._set_active(False)

    def loaded_bytes(self) -> int:
        return self._passed_bytes + (0 if self._reader is None else int(self._reader.offset()))

    def fraction(self) -> float:
        return self.loaded_bytes() / max(self.total_bytes, 1)

    def elapsed_seconds(self) -> float:
        return self.instance.clock.stopwatch() - self._started

    def admit(self, session: Session, command: Command, args: list[bytes]) -> GateVerdict:
        return None if all_have(session, command, args, WHILE_LOADING) else ReplyError(_LOADING)

    def fields(self) -> dict[str, object]:
        """For INFO."""
        fields: dict[str, object] = {"loading": int(self.active), "async_loading": 0}
        fields["rdb_last_load_keys_loaded"] = self.keys_loaded
        if self.active:
            fraction = self.fraction()
            left_seconds = self.elapsed_seconds() * (1 - fraction) / fraction if fraction else 1.0
            fields["loading_start_time"] = int(self._started)
            fields["loading_total_bytes"] = self.total_bytes
            fields["loading_loaded_bytes"] = self.loaded_bytes()
            fields["loading_loaded_perc"] = f"{fraction * 100:.2f}"
            fields["loading_eta_seconds"] = int(left_seconds)
        return fields

    def _set_active(self, active: bool) -> None:
        self.active = active
        self.instance.set_gate(self, active, LOADING_RANK)
        self.instance.hold_expiry("loading", active)

"""Finds the keys that take the most time and traffic, for HOTKEYS."""

import os
from heapq import nlargest
from typing import Final, final

from respstore.core.hooks import Service
from respstore.core.instance import Instance
from respstore.core.session import IN_SCRIPT, Session
from respstore.core.spec.command import Command
from respstore.core.spec.flags import RUNS_QUEUE
from respstore.resp.replies import Reply
from respstore.services.cluster.slots import key_slot
from respstore.services.monitoring.wire_sizes import reply_bytes, request_bytes

_KEYS_KEPT: Final = 1024
_KEY_BYTES_KEPT: Final = 4 << 20


@final
class Ranking:
    """Totals for each key, in bounded memory. When it is full, the lesser half is forgotten."""

    def __init__(self) -> None:
        self._totals: dict[bytes, int] = {}
        self._key_bytes = 0

    def add(self, key: bytes, amount: int) -> None:
        if key not in self._totals:
            if len(self._totals) >= _KEYS_KEPT or self._key_bytes > _KEY_BYTES_KEPT:
                self._totals = dict(self.top(len(self._totals) // 2))
                self._key_bytes = sum([len(kept) for kept in self._totals])
            self._key_bytes += len(key)
        self._totals[key] = self._totals.get(key, 0) + amount

    def top(self, count: int) -> list[tuple[bytes, int]]:
        return nlargest(count, self._totals.items(), key=lambda pair: pair[1])


@final
class Cost:
    def __init__(self) -> None:
        self.nanoseconds = 0
        self.net_bytes = 0

    def add(self, nanoseconds: int, net_bytes: int) -> None:
        self.nanoseconds += nanoseconds
        self.net_bytes += net_bytes


@final
class Survey:
    """What HOTKEYS START asked for, and what has been found. A metric not asked for is None."""

    def __init__(self, now_ms: int) -> None:
        self.by_nanoseconds: Ranking | None = None
        self.by_net_bytes: Ranking | None = None
        self.key_count = 10
        self.sample_ratio = 1
        # 0 for no limit.
        self.longest_ms = 0
        # Empty for every slot.
        self.slots: set[int] = set()

        self.is_active = True
        self.started_ms = now_ms
        self.duration_ms = 0
        self._times_at_start = os.times()
        self.user_ms = 0
        self.system_ms = 0
        self.of_all = Cost()
        self.of_slots = Cost()
        self.of_sample = Cost()

    def update_times(self, now_ms: int) -> None:
        if self.is_active:
            times = os.times()
            self.duration_ms = max(now_ms - self.started_ms, 0)
            self.user_ms = int((times.user - self._times_at_start.user) * 1000)
            self.system_ms = int((times.system - self._times_at_start.system) * 1000)


@final
class HotKeys(Service):
    """It is a tap only while a survey is active."""

    def __init__(self, instance: Instance) -> None:
        super().__init__(instance)
        self.survey: Survey | None = None
        self._started = 0.0
        # The time that keeping the survey has itself taken.
        self.own_seconds = 0.0

    def start(self, survey: Survey) -> None:
        self.survey = survey
        self.own_seconds = 0.0
        self._started = self.instance.clock.stopwatch()
        self.instance.set_tap(self, True)

    def stop(self) -> bool:
        survey = self.survey
        if survey is None or not survey.is_active:
            return False
        survey.update_times(self.instance.keyspace.now_ms)
        survey.is_active = False
        self.instance.set_tap(self, False)
        return True

    def tick(self) -> bool:
        survey = self.survey
        now_ms = self.instance.keyspace.now_ms
        if survey is not None and 0 < survey.longest_ms <= now_ms - survey.started_ms:
            self.stop()
        return False

    def starting(self, session: Session, command: Command, args: list[bytes]) -> None:
        if session.context != IN_SCRIPT:
            self._started = self.instance.clock.stopwatch()

    def finished(self, session: Session, command: Command, args: list[bytes], reply: Reply) -> None:
        """A script counts as one command on its declared keys, and a transaction as its parts."""
        survey = self.survey
        if survey is None or session.context == IN_SCRIPT or command.flags & RUNS_QUEUE:
            return
        ended = self.instance.clock.stopwatch()
        # Time spent waiting is no work.
        seconds = 0.0 if session.waiter else ended - self._started
        net_bytes = request_bytes(args) + reply_bytes(reply, session.resp3)
        self._charge(survey, command.keys(args), max(int(seconds * 1e9), 0), net_bytes)
        self.own_seconds += self.instance.clock.stopwatch() - ended

    def _charge(self, survey: Survey, keys: list[bytes], nanoseconds: int, net_bytes: int) -> None:
        survey.of_all.add(nanoseconds, net_bytes)
        if not keys or (survey.slots and key_slot(keys[0]) not in survey.slots):
            return
        survey.of_slots.add(nanoseconds, net_bytes)
        if self.instance.keyspace.random.random() * survey.sample_ratio >= 1:
            return
        survey.of_sample.add(nanoseconds, net_bytes)
        for key in keys:
            if survey.by_nanoseconds is not None:
                survey.by_nanoseconds.add(key, nanoseconds // len(keys))
            if survey.by_net_bytes is not None:
                survey.by_net_bytes.add(key, net_bytes // len(keys))

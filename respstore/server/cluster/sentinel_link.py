"""Keeps up with one Sentinel. Its events only say when to ask, so a lost one costs only time."""

import asyncio
from asyncio.tasks import sleep  # An embedded server must not meet a mock of `asyncio.sleep`.
from collections.abc import Callable
from contextlib import ExitStack, closing

from respstore.base.errors import ReplyError, to_bytes, to_text
from respstore.core.instance import Instance
from respstore.server.cluster.peer import FAILURES, Address, Complaints, Peer, PeerError, pause
from respstore.services.cluster.sentinel_reports import Report

_RETRY_SECONDS = 0.25
# The node's own shard is asked about several times in each lease, and at least this often.
_LONGEST_PAUSE_SECONDS = 0.5
_SHORTEST_PAUSE_SECONDS = 0.02
_PAUSES_PER_DOWN_AFTER = 10
_ALL_SHARDS_EVERY_MS = 5000


class SentinelLink:
    def __init__(
        self,
        instance: Instance,
        loop: asyncio.AbstractEventLoop,
        address: Address,
        wanted_shards: Callable[[], set[str]],
        on_news: Callable[[set[str]], None],
    ) -> None:
        """`on_news` is given the shards whose reports have been replaced or withdrawn."""
        self.reports: dict[str, Report] = {}
        # This machine's address, as that Sentinel sees it.
        self.local_host: str | None = None
        # The monotonic time at which the last attempt to ask began, of those that have ended.
        self.tried_ms = -1
        self._instance = instance
        self._loop = loop
        self._address = address
        self._wanted_shards = wanted_shards
        self._on_news = on_news
        self._complaints = Complaints(instance, f"the Sentinel {address[0]} port {address[1]}")
        self._has_event = asyncio.Event()
        # The words of the events since the last question. The names of their shards are among them.
        self._mentioned: set[str] = set()
        self._task = loop.create_task(self._keep_in_touch())

    def close(self) -> None:
        self._task.cancel()

    def ask_soon(self) -> None:
        self._has_event.set()

    async def _keep_in_touch(self) -> None:
        while True:
            began_ms = self._instance.clock.monotonic_ms()
            try:
                await self._watch()
            except FAILURES as failure:
                self._complaints.note(failure)
            self.tried_ms = max(self.tried_ms, began_ms)
            # What it vouched for stands until its time, but the rest of its account goes stale.
            own = self._instance.config.cluster_shard
            withdrawn = set(self.reports)
            kept = self.reports.get(own)
            is_running = kept and kept.vouches_until_ms > self._instance.clock.monotonic_ms()
            self.reports = {own: kept} if kept and is_running else {}
            self._on_news(withdrawn)
            await sleep(_RETRY_SECONDS)

    async def _open(self) -> Peer:
        config = self._instance.config
        user, password = config.cluster_sentinel_user, config.cluster_sentinel_pass
        return await Peer.open(self._instance, self._address, user, password)

    async def _watch(self) -> None:
        with ExitStack() as closers:
            events = closers.enter_context(closing(await self._open()))
            await events.ask([b"PSUBSCRIBE", b"*"])
            listener = self._loop.create_task(self._listen(events))
            closers.callback(listener.cancel)
            questions = closers.enter_context(closing(await self._open()))
            self.local_host = questions.local_host()
            own = self._instance.config.cluster_shard
            all_due_ms = 0
            while not listener.done():
                now_ms = self._instance.clock.monotonic_ms()
                shards = self._wanted_shards()
                if now_ms < all_due_ms:
                    shards = (shards & self._mentioned) | (shards - self.reports.keys()) | {own}
                else:
                    all_due_ms = now_ms + _ALL_SHARDS_EVERY_MS
                self._mentioned = set()
                await self._ask(questions, sorted(shards), now_ms)
                await pause(self._has_event, self._pause_seconds(self.reports.get(own)))
            raise PeerError(listener.result())

    async def _listen(self, events: Peer) -> str:
        """Returns why the connection ended."""
        try:
            while True:
                event = await events.read()
                if isinstance(event, list) and event and isinstance(event[-1], bytes):
                    self._mentioned |= set(to_text(event[-1]).split()) & self._wanted_shards()
                    self._has_event.set()
        except FAILURES as failure:
            self._has_event.set()
            return str(failure)

    async def _ask(self, questions: Peer, shards: list[str], now_ms: int) -> None:
        verbs = (b"MASTER", b"GET-MASTER-ADDR-BY-NAME", b"REPLICAS")
        requests = [[b"SENTINEL", verb, to_bytes(shard)] for shard in shards for verb in verbs]
        answers = iter(await questions.ask_all(requests))
        troubles = []
        for shard, master, named, replicas in zip(shards, answers, answers, answers, strict=True):
            if isinstance(master, ReplyError):
                troubles.append(f"for the shard {shard} it answers {master.message[:200]}")
                self.reports.pop(shard, None)
            else:
                self.reports[shard] = Report(master, named, replicas, now_ms)
        if troubles:
            self._complaints.note(troubles[0])
        else:
            self._complaints.clear()
        self.tried_ms = now_ms
        self._on_news(set(shards))

    def _pause_seconds(self, own: Report | None) -> float:
        if own is None:
            return _RETRY_SECONDS
        seconds = own.down_after_ms / 1000 / _PAUSES_PER_DOWN_AFTER
        return min(max(seconds, _SHORTEST_PAUSE_SECONDS), _LONGEST_PAUSE_SECONDS)

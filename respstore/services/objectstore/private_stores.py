"""Drops the private stores that nobody can find again.

A private store with no alias and no database number is known only by its generated name, which
dies with the program that asked for it. Its owners are the open connections that have defined it.
Once it has none, it lasts while it is used, because a pool may have closed those connections.
"""

from typing import Final, final

from respstore.core.hooks import Service
from respstore.core.instance import Instance
from respstore.core.session import Session
from respstore.keyspace.named import Store
from respstore.keyspace.policy import Policy

_UNUSED_LIFETIME_MS: Final = 10 * 60_000
_CHECK_INTERVAL_MS: Final = 1000


@final
class _Tenure:
    def __init__(self, store: Store, now_ms: int) -> None:
        self.store = store
        self.owners: set[int] = set()
        self.is_used_without_owner = False
        self.last_use_ms = now_ms
        self.uses = store.use_count()

    def notice_use(self, now_ms: int) -> None:
        uses = self.store.use_count()
        if uses != self.uses or self.store.db.lock_count():
            self.uses = uses
            self.last_use_ms = now_ms
            self.is_used_without_owner = True


@final
class PrivateStores(Service):
    def __init__(self, instance: Instance) -> None:
        super().__init__(instance)
        self._tenures: dict[bytes, _Tenure] = {}
        self._owned: dict[int, set[bytes]] = {}
        self._checked_ms = 0

    def add_owner(self, name: bytes, session: Session) -> None:
        tenure = self._tenures.get(name)
        if tenure is not None:
            tenure.owners.add(session.id)
            self._owned.setdefault(session.id, set()).add(name)

    def make_room_for_store(self) -> None:
        """At `max-stores`, drop the store that has been left alone the longest, if there is one."""
        left = [each for each in self._ownerless() if not each.is_used_without_owner]
        if left:
            self._drop([min(left, key=lambda each: each.last_use_ms)])

    # Service

    def stores_changed(self) -> None:
        now_ms = self.instance.clock.monotonic_ms()
        keyspace = self.instance.keyspace
        for name in keyspace.redefined:
            db = keyspace.named.get(name)
            store = None if db is None else db.store
            if store is None or not store.private or _can_be_found(store.policy):
                self._tenures.pop(name, None)
            elif name not in self._tenures or self._tenures[name].store is not store:
                self._tenures[name] = _Tenure(store, now_ms)

    def disconnected(self, session: Session) -> None:
        for name in self._owned.pop(session.id, ()):
            tenure = self._tenures.get(name)
            if tenure is not None:
                tenure.owners.discard(session.id)
                tenure.uses = tenure.store.use_count()
                tenure.last_use_ms = self.instance.clock.monotonic_ms()
                tenure.is_used_without_owner = False

    def tick(self) -> bool:
        if not self._tenures:
            return False
        now_ms = self.instance.clock.monotonic_ms()
        keyspace = self.instance.keyspace
        if now_ms - self._checked_ms >= _CHECK_INTERVAL_MS:
            self._checked_ms = now_ms
            if keyspace.removes_expired:
                oldest_ms = now_ms - _UNUSED_LIFETIME_MS
                self._drop([each for each in self._ownerless() if each.last_use_ms <= oldest_ms])
                keyspace.execution.end()
                keyspace.journal.end_unit()
            else:
                # The owners are connected to the primary, so a replica counts every store as just
                # used. If it is promoted, they then have the full time in which to reconnect.
                for tenure in self._tenures.values():
                    tenure.last_use_ms = now_ms
        return False

    def _ownerless(self) -> list[_Tenure]:
        found = [each for each in self._tenures.values() if not each.owners]
        if not found:
            return found
        now_ms = self.instance.clock.monotonic_ms()
        for tenure in found:
            tenure.notice_use(now_ms)
        selected = {session.store_name for session in self.instance.sessions.values()}
        return [each for each in found if each.store.db.name not in selected]

    def _drop(self, tenures: list[_Tenure]) -> None:
        for tenure in tenures:
            self.instance.keyspace.drop(tenure.store)
        if tenures:
            self.instance.stores_changed()


def _can_be_found(policy: Policy) -> bool:
    # An admin may have made it persistent, and its entries are then meant to be kept.
    return policy.alias is not None or policy.db > 0 or policy.persistent

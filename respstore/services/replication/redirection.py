"""Sends a replica's clients to its primary, if they asked for that with Valkey's CLIENT CAPA."""

from typing import final

from respstore.base.errors import ReplyError
from respstore.core.hooks import CLUSTER_RANK, GateVerdict, Service
from respstore.core.instance import Instance
from respstore.core.requests import flags_of
from respstore.core.session import Session
from respstore.core.spec.command import Command
from respstore.core.spec.flags import READ, WRITE
from respstore.services.cluster.routing import Routing


@final
class Redirection(Service):
    """It is a gate only while such a client is connected."""

    def __init__(self, instance: Instance) -> None:
        super().__init__(instance)
        self.followers: set[int] = set()

    def add(self, session: Session) -> None:
        self.followers.add(session.id)
        self.instance.set_gate(self, True, CLUSTER_RANK)

    def disconnected(self, session: Session) -> None:
        if session.id in self.followers:
            self.followers.remove(session.id)
            self.instance.set_gate(self, bool(self.followers), CLUSTER_RANK)

    def admit(self, session: Session, command: Command, args: list[bytes]) -> GateVerdict:
        config = self.instance.config
        primary = config.replicaof
        if primary is None or config.cluster_enabled or session.id not in self.followers:
            return None
        said_readonly = session in self.instance.service(Routing).replica_readers
        sent_on = WRITE if said_readonly else READ | WRITE
        if flags_of(session, command, args) & sent_on:
            return ReplyError(f"REDIRECT {primary[0]}:{primary[1]}")
        return None

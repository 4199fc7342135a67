"""Faults put into the real code on purpose, each with the complaint that it must draw."""

from respstore.commands.arguments.objectstore import Options
from respstore.commands.data import transactions
from respstore.keyspace.tokens import Tokens
from respstore.reshard.handover import Handover
from respstore.server.replication.node import Node
from respstore.server.replication.progress import Progress
from respstore.services.cluster.move_confirmation import ShardConfirmation
from respstore.services.cluster.moves import Moves
from respstore.services.replication.history import History
from tests.simulation.machine import Process


def _confirm_without_replicas(patch):
    patch.setattr(ShardConfirmation, "_laggards", lambda self: [])


def _open_before_the_release_is_confirmed(patch):
    def open_at_once(self):
        yield from self._step(self._target, "OPEN")
        yield from self._step(self._source, "FORWARD")

    patch.setattr(Handover, "_open", open_at_once)


def _hold_nobody(patch):
    patch.setattr(Moves, "_switch_gate", lambda self: None)


def _acknowledge_what_has_not_come(patch):
    def report(self):
        self._session.output.link.send(b"REPLCONF ACK 999999999 FACK 999999999\r\n")

    patch.setattr(Progress, "report", report)


def _take_any_token(patch):
    patch.setattr(Options, "check_token", lambda self, session: 0)
    patch.setattr(transactions, "check_tokens", lambda session, queue: None)


def _count_on_after_a_promotion(patch):
    def promote(self, real=Node._promote):
        real(self)
        tokens = self.instance.keyspace.locks.tokens
        tokens.load(b"%d primary 0" % tokens.ceiling)

    patch.setattr(Node, "_promote", promote)


def _leave_out_the_random_gap(patch):
    def start(self, real=Process.start):
        self.engine.keyspace.locks.tokens.random_bytes = bytes
        self.engine.keyspace.locks.tokens.system_seconds = lambda: 0.0
        real(self)

    patch.setattr(Process, "start", start)


def _leave_tokens_behind_in_a_move(patch):
    patch.setattr(Tokens, "reserve_above", lambda self, token: None)


def _resume_a_history_that_has_parted(patch):
    def branch(self, history_id):
        self.earlier_id, self.earlier_end, self.id = self.id, 1 << 60, history_id

    patch.setattr(History, "branch", branch)


SABOTAGES = {
    _confirm_without_replicas: "was lost|two owners|came back|has kept",
    _open_before_the_release_is_confirmed: "two owners|was lost|has kept",
    _hold_nobody: "was lost|came back|two owners",
    _acknowledge_what_has_not_come: "was lost|came back",
    _take_any_token: "stale holder",
    _count_on_after_a_promotion: "issued twice|went back",
    _leave_out_the_random_gap: "issued twice",
    _leave_tokens_behind_in_a_move: "went back|stale holder",
    _resume_a_history_that_has_parted: "differ|never drew level",
}

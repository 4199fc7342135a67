"""Finds each shard's primary, and reads its ledger."""

from typing import Any, NamedTuple

from respstore.base.errors import ReplyError, to_text
from respstore.keyspace.slot_ledger import UNCLAIMED, SlotMap
from respstore.reshard.errands import Address, Errands, ReshardError, SetbackError, call
from respstore.services.cluster.layouts import merge
from respstore.services.cluster.move_record import Move, decode_move


class Primary(NamedTuple):
    shard: str
    address: Address
    ledger: SlotMap

    def move(self) -> Move | None:
        return decode_move(self.ledger.move) if self.ledger.move else None


class Survey:
    """The cluster at about one moment."""

    def __init__(self) -> None:
        self.primaries: dict[str, Primary] = {}
        # The newest of what any of their ledgers says.
        self.ledger = SlotMap()
        # A map must have an entry before anything can be merged into it.
        self.ledger.assign(0, 0, UNCLAIMED)

    def primary(self, shard: str) -> Primary:
        if shard not in self.primaries:
            raise SetbackError(f"shard {shard} has no primary that is serving")
        return self.primaries[shard]

    def slots_by_shard(self) -> dict[str, list[int]]:
        """Each member's slots, in order."""
        slots: dict[str, list[int]] = {shard: [] for shard in self.ledger.members()}
        for first, last, claim in self.ledger.runs():
            slots.setdefault(claim.owner, []).extend(range(first, last + 1))
        return slots

    def add(self, primary: Primary) -> None:
        self.primaries[primary.shard] = primary
        merge(self.ledger, primary.ledger)


class Surveyor:
    """Remembers every server that it has heard of, so that it outlives the one it began with."""

    def __init__(self, seeds: list[Address]) -> None:
        # Each server's shard, where known. The likeliest primaries come first.
        self._servers: dict[Address, str] = dict.fromkeys(seeds, "")
        self._has_met_cluster = False

    def survey(self) -> Errands[Survey]:
        """Every shard that has slots must answer."""
        survey = Survey()
        asked: set[Address] = set()
        failure = SetbackError("no shard has a primary that is serving")
        while address := self._next_to_ask(survey, asked):
            asked.add(address)
            try:
                reply = yield from call(address, "OS.MOVE", "STATE")
            except SetbackError as setback:
                failure = setback
                # Next time, a server that answers is asked before this one.
                self._servers[address] = self._servers.pop(address)
                continue
            except ReshardError as error:
                if "unknown command" not in str(error):
                    raise
                raise ReshardError(f"{_no_node_at(address)}. Is it a Sentinel?") from None
            self._note(survey, address, reply)
        if not self._has_met_cluster:
            raise ReshardError(str(failure))
        if not survey.primaries:
            raise failure
        for _, _, claim in survey.ledger.runs():
            survey.primary(claim.owner)
        return survey

    def _next_to_ask(self, survey: Survey, asked: set[Address]) -> Address | None:
        for address, shard in self._servers.items():
            if address not in asked and shard not in survey.primaries:
                return address
        return None

    def _note(self, survey: Survey, address: Address, reply: Any) -> None:
        ledger = SlotMap()
        try:
            name, is_serving, encoded, servers = reply
            ledger.load(encoded)
            shard = to_text(name)
            listed = {(to_text(host), int(port)): to_text(each) for each, host, port in servers}
            if ledger.is_blank():
                raise ValueError
        except (TypeError, ValueError, AttributeError, ReplyError):
            raise ReshardError(_no_node_at(address)) from None
        self._has_met_cluster = True
        self._servers |= listed | {address: shard}
        if is_serving:
            self._servers = {address: shard} | self._servers
            survey.add(Primary(shard, address, ledger))


def _no_node_at(address: Address) -> str:
    return f"{address[0]}:{address[1]} is not a respstore node"

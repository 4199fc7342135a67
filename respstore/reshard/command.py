"""`respstore cluster move`, `add-shard`, `drain`, `rebalance` and `resume`."""

import argparse
import math
import os
from collections.abc import Callable
from typing import Any, Final

from respstore.reshard.errands import Errands, ReshardError, SetbackError, UnconfirmedError
from respstore.reshard.handover import Manner
from respstore.reshard.resharder import Progress, Resharder
from respstore.reshard.sockets import SocketCarrier
from respstore.services.cluster.move_record import parse_slots
from respstore.services.cluster.slots import key_slot
from respstore.transfer.progress import ProgressLine

_URL_HELP: Final = (
    "any node, as redis://[user:password@]host:port or rediss://... for TLS. "
    "The password may be in REDISCLI_AUTH"
)
_INTERRUPTED: Final = 130

_Job = Callable[[Resharder, argparse.Namespace], Errands[None]]


class _ShownProgress(Progress):
    def __init__(self) -> None:
        super().__init__()
        self.line = ProgressLine()

    def advanced(self) -> None:
        if self.remaining_slots:
            total = self.moved_slots + self.remaining_slots
            self.line.show(f"{self.moved_slots:,} of {total:,} slots, {self.copied_keys:,} keys")

    def note(self, text: str) -> None:
        self.line.say(text)


def main(argv: list[str]) -> int:
    parser = argparse.ArgumentParser(
        prog="respstore cluster", description="Run a cluster, or reshard one while it serves."
    )
    verbs = parser.add_subparsers(required=True, metavar="COMMAND")
    # This one has a parser of its own, and is here only to be listed.
    verbs.add_parser("start", help="Run a cluster on this machine.")
    move = _verb(verbs, "move", _move, "Move slots, with their keys and stores, to a shard.")
    move.add_argument("--to", required=True, metavar="SHARD", help="the shard that gets them")
    which = move.add_mutually_exclusive_group(required=True)
    which.add_argument("--slots", type=_slots, help="such as 0-999,2000")
    which.add_argument("--slot-of", metavar="NAME", help="the slot of this key or store")
    add = _verb(verbs, "add-shard", _add, "Join a running shard, and give it its share of slots.")
    add.add_argument("shard", metavar="SHARD", help="its name in Sentinel")
    add.add_argument("--empty", action="store_true", help="give it no slots")
    drain = _verb(verbs, "drain", _drain, "Move a shard's slots to the others, and remove it.")
    drain.add_argument("shard", metavar="SHARD")
    _verb(verbs, "rebalance", _rebalance, "Give each shard the same number of slots.")
    _verb(verbs, "resume", _resume, "Finish or undo a move that was interrupted.")
    arguments = parser.parse_args(argv)
    return _run(arguments.program, arguments.job, arguments)


def _verb(verbs: Any, name: str, job: _Job, summary: str) -> argparse.ArgumentParser:
    parser: argparse.ArgumentParser = verbs.add_parser(name, help=summary, description=summary)
    parser.add_argument("url", metavar="URL", help=_URL_HELP)
    parser.add_argument(
        "--patience",
        type=_seconds,
        default=Manner().patience_seconds,
        metavar="SECONDS",
        help="how long to wait for a failover or a missing server (default: %(default)d)",
    )
    parser.add_argument(
        "--without-absent-replicas",
        action="store_true",
        help="go on although a replica is down. If Sentinel promotes it before it has caught up, "
        "the moved slots lose their data",
    )
    parser.set_defaults(program=parser.prog, job=job)
    return parser


def _slots(text: str) -> frozenset[int]:
    try:
        return parse_slots(text)
    except ValueError as error:
        raise argparse.ArgumentTypeError(str(error)) from None


def _seconds(text: str) -> float:
    seconds = float(text)
    if math.isnan(seconds) or seconds < 0:
        raise argparse.ArgumentTypeError(f"{text!r} is not a number of seconds")
    return seconds


def _move(resharder: Resharder, arguments: argparse.Namespace) -> Errands[None]:
    slots = arguments.slots or frozenset([key_slot(os.fsencode(arguments.slot_of))])
    return resharder.move(slots, arguments.to)


def _add(resharder: Resharder, arguments: argparse.Namespace) -> Errands[None]:
    return resharder.add_shard(arguments.shard, not arguments.empty)


def _drain(resharder: Resharder, arguments: argparse.Namespace) -> Errands[None]:
    return resharder.drain(arguments.shard)


def _rebalance(resharder: Resharder, arguments: argparse.Namespace) -> Errands[None]:
    return resharder.rebalance()


def _resume(resharder: Resharder, arguments: argparse.Namespace) -> Errands[None]:
    return resharder.resume()


def _run(program: str, job: _Job, arguments: argparse.Namespace) -> int:
    progress = _ShownProgress()
    manner = Manner(
        excuses_absent=arguments.without_absent_replicas, patience_seconds=arguments.patience
    )
    try:
        carrier = SocketCarrier(arguments.url)
        resharder = Resharder([carrier.seed], manner, progress)
        carrier.run(job(resharder, arguments))
    except ReshardError as error:
        advice = ". Run it again once that is mended." if isinstance(error, SetbackError) else ""
        if isinstance(error, UnconfirmedError) and not manner.excuses_absent:
            advice += " If a replica is gone for good, see --without-absent-replicas."
        progress.line.say(f"{program}: {error}{advice}")
        return 1
    except KeyboardInterrupt:
        progress.line.say(f"{program}: interrupted. Run it again, or run `resume`.")
        return _INTERRUPTED
    moved = f"{_counted(progress.moved_slots, 'slot')} and {_counted(progress.copied_keys, 'key')}"
    progress.line.say(f"Moved {moved}.")
    for shard, slots in resharder.owners.items():
        print(f"{shard}: {_counted(len(slots), 'slot')}")
    return 0


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"

"""OS.MOVE: the steps with which `respstore cluster move` takes slots from one shard to another."""

from typing import Final

from respstore.base.errors import SYNTAX, ReplyError, to_bytes, to_text
from respstore.base.numbers import to_int_between
from respstore.commands.arguments.objectstore import to_duration_ms
from respstore.core.session import Session
from respstore.core.spec.command import Family
from respstore.core.spec.flags import (
    ADMIN,
    ALL_STORES,
    BETWEEN_SERVERS,
    BLOCKS,
    GROWS,
    NO_MULTI,
    NO_SCRIPT,
    SKIP_MONITOR,
    SKIP_SLOWLOG,
    WRITE,
)
from respstore.keyspace.slot_ledger import SlotMap
from respstore.keyspace.waiters import Result
from respstore.resp.replies import OK, Reply
from respstore.services.cluster.move_confirmation import ShardConfirmation
from respstore.services.cluster.move_record import decode_move
from respstore.services.cluster.moves import Moves
from respstore.services.cluster.state import Cluster
from respstore.services.replication.confirmations import Confirmations

_LOOKS: Final = ADMIN | NO_SCRIPT | NO_MULTI | ALL_STORES | BETWEEN_SERVERS
_STEP: Final = _LOOKS | WRITE
_MOST_PAGE_KEYS: Final = 100_000

slot_moves = Family("cluster")
slot_moves.services.append(Moves)
slot_moves.container("OS.MOVE", "Move slots between shards. `respstore cluster` sends these.")


def _cluster(session: Session) -> Cluster:
    if not session.instance.config.cluster_shard:
        raise ReplyError("ERR this server is not in a shard of a cluster")
    return session.instance.service(Cluster)


def _moves(session: Session) -> Moves:
    """Each step journals its own effects, and so must not be journalled as it was sent."""
    _cluster(session)
    execution = session.db.keyspace.execution
    execution.recorded_effects = True
    return session.instance.service(Moves)


def _page_keys(word: bytes) -> int:
    return to_int_between(word, 1, _MOST_PAGE_KEYS, f"ERR count must be 1 to {_MOST_PAGE_KEYS}")


@slot_moves.command(
    "OS.MOVE|STATE",
    _LOOKS,
    "Give this node's shard, whether it serves that, its ledger, and each shard's servers.",
)
def state(session: Session) -> Reply:
    cluster = _cluster(session)
    session.db.keyspace.durability.saw_everything()
    servers: list[Reply] = [
        [to_bytes(shard.name), to_bytes(member.host), member.port]
        for shard in cluster.shards()
        for member in shard.members()
    ]
    ledger = cluster.slot_map().encode()
    return [to_bytes(cluster.shard_name), int(cluster.is_serving()), ledger, servers]


@slot_moves.command("OS.MOVE|LEARN ledger", _STEP, "Record what is newer in another ledger.")
def learn(session: Session, encoded: bytes) -> Reply:
    _moves(session)
    other = SlotMap()
    other.load(encoded)
    if other.is_blank():
        raise ReplyError("ERR the ledger has no slots")
    _cluster(session).learn(other)
    return OK


@slot_moves.command(
    "OS.MOVE|CONFIRM milliseconds:int [ATTACHED]",
    _STEP | BLOCKS,
    "Wait until all the shard's servers have its writes, and give the laggards and the ledger.",
)
def confirm(session: Session, timeout: bytes, words: list[bytes]) -> Result:
    if [word.upper() for word in words] not in ([], [b"ATTACHED"]):
        raise ReplyError(SYNTAX)
    timeout_ms = to_duration_ms(timeout, 1, "the timeout")
    _moves(session)
    keyspace = session.db.keyspace
    # Only a replica that is following at this moment can acknowledge this new effect.
    _cluster(session).begin_ledger()
    keyspace.ledger.set_move(keyspace.ledger.move)
    keyspace.journal.end_unit()
    wait = ShardConfirmation(session.instance, bool(words), timeout_ms)
    return session.instance.service(Confirmations).await_(session, wait)


@slot_moves.command("OS.MOVE|DEPART move", _STEP, "On the source: begin to copy some slots.")
def depart(session: Session, line: bytes) -> Reply:
    _moves(session).depart(session, decode_move(line))
    return OK


@slot_moves.command("OS.MOVE|ARRIVE move", _STEP, "On the target: get ready for the copy.")
def arrive(session: Session, line: bytes) -> Reply:
    _moves(session).arrive(session, decode_move(line))
    return OK


@slot_moves.command(
    "OS.MOVE|READ id count:int",
    _STEP,
    "On the source: give a page of the copy, whether it is level, and the keys sent so far.",
)
def read(session: Session, move_id: bytes, count: bytes) -> Reply:
    page, is_level, sent_keys = _moves(session).read(session, to_text(move_id), _page_keys(count))
    return [page, int(is_level), sent_keys]


@slot_moves.command(
    "OS.MOVE|WRITE id page",
    _STEP | GROWS | SKIP_MONITOR | SKIP_SLOWLOG,
    "On the target: take a page of the copy.",
)
def write(session: Session, move_id: bytes, page: bytes) -> Reply:
    _moves(session).write(session, to_text(move_id), page)
    return OK


@slot_moves.command("OS.MOVE|HOLD id", _STEP, "On the source: make the slots' clients wait.")
def hold(session: Session, move_id: bytes) -> Reply:
    _moves(session).hold(session, to_text(move_id))
    return OK


@slot_moves.command("OS.MOVE|RELEASE id", _STEP, "On the source: stop serving the slots for good.")
def release(session: Session, move_id: bytes) -> Reply:
    _moves(session).release(session, to_text(move_id))
    return OK


@slot_moves.command("OS.MOVE|OPEN id", _STEP, "On the target: serve the slots after ASKING.")
def open_slots(session: Session, move_id: bytes) -> Reply:
    _moves(session).open(to_text(move_id))
    return OK


@slot_moves.command("OS.MOVE|FORWARD id", _STEP, "On the source: answer ASK for the slots.")
def forward(session: Session, move_id: bytes) -> Reply:
    _moves(session).forward(to_text(move_id))
    return OK


@slot_moves.command("OS.MOVE|OWN id", _STEP, "On the target: become the slots' owner.")
def own(session: Session, move_id: bytes) -> Reply:
    _moves(session).own(to_text(move_id))
    return OK


@slot_moves.command("OS.MOVE|DISOWN id", _STEP, "On the source: answer MOVED for the slots.")
def disown(session: Session, move_id: bytes) -> Reply:
    _moves(session).disown(session, to_text(move_id))
    return OK


@slot_moves.command("OS.MOVE|ABANDON id", _STEP, "Give up a move that has not been released.")
def abandon(session: Session, move_id: bytes) -> Reply:
    _moves(session).abandon(session, to_text(move_id))
    return OK


@slot_moves.command(
    "OS.MOVE|SWEEP id count:int",
    _STEP,
    "Remove part of a copy of slots that the shard does not own. Replies 1 once none is left.",
)
def sweep(session: Session, move_id: bytes, count: bytes) -> int:
    return int(_moves(session).sweep(session, to_text(move_id), _page_keys(count)))

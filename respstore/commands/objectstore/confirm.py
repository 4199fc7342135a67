"""OS.CONFIRM: asks replicas whether this server is still their primary, and they have its writes.

WAIT cannot tell a lock's holder that. Locks are not replicated, so a primary that has been cut off
and replaced finds nothing unconfirmed after a grant, and answers at once.
"""

from respstore.base.errors import NOT_POSITIVE, ReplyError
from respstore.base.numbers import to_int
from respstore.commands.arguments.objectstore import to_duration_ms
from respstore.core.hooks import Service
from respstore.core.instance import Instance
from respstore.core.session import TOP_LEVEL, Session
from respstore.core.spec.command import Family
from respstore.core.spec.flags import ADMIN, BLOCKS
from respstore.keyspace.journal import EVERYWHERE
from respstore.keyspace.waiters import Result
from respstore.resp.replies import Reply
from respstore.services.replication.confirmations import Confirmations, ConfirmationWait
from respstore.services.replication.state import Replication

confirm_family = Family("objectstore")


class ReplicaCensus(Service):
    """Knows how many replicas `ALL` stands for: the most that this primary has had at once.

    The number now attached will not do. A replica that Sentinel promotes first leaves its primary,
    and the others would then go on confirming writes that the new primary never gets.
    """

    def __init__(self, instance: Instance) -> None:
        super().__init__(instance)
        self._most = 0

    def count(self) -> int:
        replication = self.instance.service(Replication)
        if replication.is_replica():
            self._most = 0
        elif len(replication.replicas) > self._most:
            # A replica that reconnects is listed twice until its old link is found dead.
            attached = {
                (replica.host, replica.port)
                for replica in replication.replicas.values()
                if replica.confirms_stores()
            }
            self._most = max(self._most, len(attached))
        return self._most

    def recount(self) -> int:
        self._most = 0
        return self.count()

    def tick(self) -> bool:
        self.count()
        return False


confirm_family.services.append(ReplicaCensus)


class _CountingWait(ConfirmationWait):
    def __init__(self, instance: Instance, wanted: int, timeout_ms: int) -> None:
        super().__init__(instance, None, wanted, timeout_ms)
        self._wanted = wanted

    def timeout_reply(self) -> Reply:
        return [super().timeout_reply(), self._wanted]


@confirm_family.command(
    "OS.CONFIRM (numreplicas:int|ALL) milliseconds:int",
    BLOCKS,
    "Wait until replicas confirm that they follow this server and have its writes.",
)
def confirm(session: Session, replicas: bytes, timeout: bytes) -> Result:
    instance = session.instance
    wants_all = replicas.upper() == b"ALL"
    if wants_all:
        wanted = max(instance.service(ReplicaCensus).count(), 1)
    else:
        wanted = to_int(replicas)
    if wanted < 0:
        raise ReplyError(NOT_POSITIVE)
    timeout_ms = to_duration_ms(timeout, 1, "the timeout")
    if instance.service(Replication).is_replica():
        raise ReplyError("READONLY A replica has no writes or locks to confirm.")
    if session.context != TOP_LEVEL:
        return [0, wanted]
    feed = instance.keyspace.journal.replicas
    if feed is not None:
        # Only a replica that is following at this moment can acknowledge these new bytes.
        feed.add(EVERYWHERE, [b"PING"])
        feed.end_unit()
    wait = _CountingWait(instance, wanted, timeout_ms)
    # The census leaves out replicas that are Redis, so none may answer for one that it counted.
    wait.is_about_stores |= wants_all
    return instance.service(Confirmations).await_(session, wait)


@confirm_family.command(
    "OS.RECOUNT",
    ADMIN,
    "Make OS.CONFIRM ALL forget the replicas that have left, and return how many remain.",
)
def recount(session: Session) -> int:
    return session.instance.service(ReplicaCensus).recount()

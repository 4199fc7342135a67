"""Clients that write, lock and move slots. What they are told goes into the world's `Audit`."""

from respstore.base.errors import ReplyError
from respstore.reshard.errands import Pause, ReshardError, SetbackError
from respstore.reshard.handover import Manner
from respstore.reshard.resharder import Resharder
from respstore.services.cluster.slots import key_slot
from tests.simulation.machine import PORT

# Each tag has a slot with plain keys, a set, a store, and a list of the tokens that have written.
TAGS = ("a", "b", "c")


class Client:
    def __init__(self, world, name):
        self._world = world
        self._audit = world.audit
        self._random = world.random
        self._name = name
        # It stays with a server for as long as that answers, deposed or not.
        self._hosts = {}

    def define_store(self, _, tag):
        while not (yield from self._ask(tag, [f"OS.DEFINE {{{tag}}}store"]))[2]:
            yield 50

    def write(self, _):
        """Add items and remove them again, each once."""
        random, added = self._random, []
        for number in range(1000):
            yield random.randrange(400)
            if self._world.is_calm:
                return
            if added and random.random() < 0.35:
                item, is_present = added.pop(random.randrange(len(added))), False
            else:
                kind = random.choice(["key", "member", "entry"])
                item, is_present = (random.choice(TAGS), kind, f"{self._name}-{number}"), True
            self._audit.expected.pop(item, None)
            reply, _, is_confirmed = yield from self._ask(item[0], [_request(*item, is_present)])
            if is_confirmed and not isinstance(reply, ReplyError):
                self._audit.confirmed(item, is_present)
                added += [item] * is_present

    def hold_locks(self, _):
        """Take a lock and write under it, long after it may have been lost."""
        random = self._random
        while not self._world.is_calm:
            yield random.randrange(300)
            tag = random.choice(TAGS[:2])
            store = f"{{{tag}}}store"
            if self._world.misled_to:
                self._hosts[tag], self._world.misled_to = self._world.misled_to, None
            before = self._audit.before_grant(tag)
            lock = f"OS.LOCK {store} guarded WAIT 0 LEASE {random.choice([150, 1000])}"
            # So many use up the room under the ceiling, which the server must then raise.
            is_greedy = not self._world.is_cluster() and random.random() < 0.06
            others = [f"OS.LOCK {store} k{n} WAIT 0 LEASE 1" for n in range(101 * is_greedy)]
            token, host, is_confirmed = yield from self._ask(tag, [*others, lock], is_grant=True)
            if not isinstance(token, bytes):
                continue
            self._audit.granted(tag, int(token), host, is_confirmed, before)
            token = token.decode()
            fenced = [f"OS.STORE {store} guarded {token} TOKEN {token}"]
            fenced += [f"RPUSH {{{tag}}}tokens {token}"]
            for _ in range(random.randint(1, 2)):
                yield random.choice([0, 100, 500])
                if random.random() < 0.5:
                    self._hosts.pop(tag, None)
                yield from self._ask(tag, ["MULTI", *fenced, "EXEC"], confirms=False)
            yield from self._ask(tag, [f"OS.UNLOCK {token} {store}"], confirms=False)

    def _ask(self, tag, requests, confirms=True, is_grant=False):
        """The last request's reply, who gave it, and whether all replicas then confirmed."""
        world = self._world
        known = world.machines if self._random.random() < 0.3 else world.primaries()
        host = self._hosts.get(tag) or self._random.choice(known).host
        asking = []
        for _ in range(3):
            replies = yield host, asking + requests
            errors = [each.message for each in replies or [] if isinstance(each, ReplyError)]
            if not errors or not errors[0].startswith(("MOVED", "ASK")):
                break
            asking = ["ASKING"] if errors[0].startswith("ASK") else []
            world.counts["ASK"] += len(asking)
            host = errors[0].split()[2].rpartition(":")[0]
        is_usable = replies is not None and all(each.startswith("OS:") for each in errors)
        self._hosts[tag] = host if is_usable else None
        if replies is None or errors or not confirms:
            return replies[-1] if replies else ReplyError("no answer"), host, False
        return replies[-1], host, (yield from self._confirm(host, is_grant))

    def _confirm(self, host, is_grant):
        count = self._world.replica_count
        if self._world.syncs_always:
            request = f"OS.CONFIRM {count} 300" if is_grant else f"WAIT {count} 300"
        else:
            request = f"WAITAOF 1 {count} 1100"
        replies = yield host, [request], True
        answer = replies[0] if replies else None
        if self._world.syncs_always:
            return answer in (count, [count, count])
        return answer == [1, count] and not is_grant


def _request(tag, kind, name, is_present):
    requests = {
        "key": (f"DEL {{{tag}}}{name}", f"SET {{{tag}}}{name} v"),
        "member": (f"SREM {{{tag}}}set {name}", f"SADD {{{tag}}}set {name}"),
        "entry": (f"OS.REMOVE {{{tag}}}store {name}", f"OS.STORE {{{tag}}}store {name} v"),
    }
    return requests[kind][is_present]


def slot_of(tag):
    return key_slot(tag.encode())


def reshard(world, actor, choose_job):
    """Carry the real mover's errands. True if they ended well."""
    manner = Manner(2, world.random.choice([2, 5, 100]), patience_seconds=4)
    seeds = [(machine.host, PORT) for machine in world.primaries() + world.machines]
    resharder = Resharder(seeds, manner, None, lambda: world.scheduler.now_ms / 1000)
    errands, answer = choose_job(resharder), None
    try:
        while True:
            errand = errands.send(answer)
            if isinstance(errand, Pause):
                actor.hang_up()
                answer = yield int(errand.seconds * 1000)
                continue
            host = errand.address[0]
            yield world.before_step(actor, host, errand.request[1].decode())
            replies = yield host, [errand.request]
            answer = ConnectionError("no answer") if replies is None else replies[0]
            world.note(f"mover: {host} {errand.request[1:3]} gave {answer!r:.200}")
    except StopIteration:
        return True
    except ReshardError as error:
        world.note(f"mover: {error}")
        assert isinstance(error, SetbackError) or str(error) == "no answer", error
        return False
    finally:
        world.counts["slots moved"] += resharder.progress.moved_slots

"""The promises that a run checks: as servers execute, as clients are answered, and at the end."""

from respstore.base.errors import ReplyError
from respstore.core.hooks import Service
from respstore.core.session import NORMAL
from respstore.core.spec.flags import WRITE
from respstore.services.cluster.move_record import decode_move
from tests.reshard.support import contents_of
from tests.simulation.clients import TAGS, slot_of


class Audit:
    def __init__(self, world):
        self._world = world
        # By item, whether it must be there at the end. One whose fate is unknown is left out.
        self.expected = {}
        # Each shard counts its own tokens, so in a cluster only those of one store are compared.
        shared = set()
        self._tokens = {tag: set() if world.is_cluster() else shared for tag in TAGS}
        self._highest_confirmed = dict.fromkeys(TAGS, 0)
        # Tokens rise through a failover only if the promoted replica had synced with the primary.
        self.are_failovers_orderly = True
        self._last_writers = dict.fromkeys(TAGS, (0, ""))
        self._grants = {}

    # As clients are answered

    def confirmed(self, item, is_present):
        self.expected[item] = is_present
        self._world.counts["confirmed writes"] += 1

    def before_grant(self, tag):
        primaries = self._undisputed_primaries()
        return max(self._tokens[tag], default=0), self._highest_confirmed[tag], primaries

    def granted(self, tag, token, host, is_confirmed, before):
        highest, highest_confirmed, primaries = before
        self._world.counts["tokens"] += 1
        assert token not in self._tokens[tag], f"the token {token} was issued twice"
        self._tokens[tag].add(token)
        if is_confirmed:
            assert token > highest_confirmed, f"the confirmed token {token} went back"
            self._highest_confirmed[tag] = max(token, self._highest_confirmed[tag])
        is_primary = host in primaries & self._undisputed_primaries()
        if is_primary and self.are_failovers_orderly:
            assert token > highest, f"the token {token} went back, from {highest}"

    def _undisputed_primaries(self):
        """A primary is deposed as its replica is promoted, which Sentinel hears of only later."""
        watches = self._world.sentinel.watches.values()
        return {watch.primary.host for watch in watches if not watch.is_changing_roles}

    # As servers execute

    def wrote(self, process, tag, args, reply):
        shard, keyspace = process.machine.shard, process.engine.keyspace
        version = 1
        if process.config.cluster_shard:
            claim = keyspace.ledger.claims[slot_of(tag)]
            is_open = claim.owner != shard
            version = decode_move(keyspace.ledger.move).version if is_open else claim.version
        last = self._last_writers[tag]
        assert version > last[0] or (version, shard) == last, (
            f"two owners: {process.machine.host} wrote {args} as of {version}, after {last}"
        )
        self._last_writers[tag] = version, shard
        if args[0] == b"OS.LOCK":
            self._grants[tag, reply] = version, process, process.reigns
        elif b"TOKEN" in args:
            granted_version, *granter = self._grants[tag, args[-1]]
            self._world.counts["fenced writes"] += 1
            self._world.counts["fenced writes after a move"] += granted_version != version
            assert granted_version != version or granter == [process, process.reigns], (
                f"a stale holder wrote on {process.machine.host}"
            )

    # At the end

    def check_data(self, keyspaces):
        """Takes each shard's keyspaces, the primary's first."""
        for shard, (primary, *replicas) in keyspaces.items():
            for replica in replicas:
                assert contents_of(replica) == contents_of(primary), f"{shard}'s replicas differ"
                assert replica.ledger.encode() == primary.ledger.encode(), "ledgers differ"
        homes = {tag: self._home_of(tag, keyspaces) for tag in TAGS}
        for (tag, kind, name), is_present in self.expected.items():
            fate = "was lost" if is_present else "came back"
            assert _has(homes[tag], tag, kind, name) == is_present, f"{kind} {name} {fate}"
        for tag, home in homes.items():
            written = home.database(0).data.get(f"{{{tag}}}tokens".encode())
            tokens = [int(token) for token in written.elements()] if written else []
            assert tokens == sorted(tokens), f"a stale holder wrote after a later one: {tokens}"

    def _home_of(self, tag, keyspaces):
        primaries = {shard: each[0] for shard, each in keyspaces.items()}
        if len(primaries) == 1:
            return next(iter(primaries.values()))
        owner, *others = {each.ledger.claims[slot_of(tag)].owner for each in primaries.values()}
        assert not others, f"the shards name two owners for {tag}"
        prefix = f"{{{tag}}}".encode()
        for shard, keyspace in primaries.items():
            names = [*keyspace.named, *keyspace.database(0).data]
            assert shard == owner or not any(name.startswith(prefix) for name in names), (
                f"{shard} has kept some of {tag}"
            )
        return primaries[owner]


def _has(keyspace, tag, kind, name):
    if kind == "entry":
        return name.encode() in keyspace.store(f"{{{tag}}}store".encode()).data
    data = keyspace.database(0).data
    if kind == "key":
        return f"{{{tag}}}{name}".encode() in data
    members = data.get(f"{{{tag}}}set".encode())
    return members is not None and name.encode() in members.names()


class Witness(Service):
    """A tap that shows the audit each write that a server takes from a client."""

    def __init__(self, process):
        super().__init__(process.instance)
        self._process = process
        process.instance.set_tap(self, True)

    def finished(self, session, command, args, reply):
        is_write = command.flags & WRITE and args[1].startswith(b"{")
        if is_write and session.id and session.role == NORMAL and not isinstance(reply, ReplyError):
            self._process.world.audit.wrote(self._process, chr(args[1][1]), args, reply)

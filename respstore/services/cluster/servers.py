"""The servers of a shard, which is a primary with its replicas."""

from hashlib import sha1

from respstore.base.errors import to_bytes


def id_of(name: str) -> str:
    """Forty hex digits, as clients expect. Every node works out the same ones, in every run."""
    return sha1(to_bytes(name), usedforsecurity=False).hexdigest()


class Member:
    """One server, under the address at which clients and other nodes reach it."""

    def __init__(self, host: str, port: int, is_up: bool = True, offset: int = 0) -> None:
        self.host = host
        self.port = port
        self.is_up = is_up
        # How far it is in its shard's replication stream, if that is known.
        self.offset = offset
        self.address = (host, port)
        self.id = id_of(f"{host}:{port}")


class Shard:
    def __init__(self, name: str, primary: Member | None, replicas: list[Member]) -> None:
        self.name = name
        self.primary = primary
        self.replicas = replicas

    def members(self) -> list[Member]:
        return self.replicas if self.primary is None else [self.primary, *self.replicas]

    def is_like(self, other: "Shard") -> bool:
        """Whether the two have the same servers, in the same roles and health."""
        mine = [(each.address, each.is_up) for each in self.members()]
        theirs = [(each.address, each.is_up) for each in other.members()]
        return mine == theirs and (self.primary is None) == (other.primary is None)

"""Which node of a cluster has a store, and whom to ask when that node is gone.

A store lives whole in one slot, so the client needs no map of slots. It goes where a node's MOVED
or ASK sends it, and it knows the other nodes so that one of them can name a new primary.
"""

import time
from typing import Any, Final, TypeAlias

from redis.exceptions import AskError, MovedError

from respstore.base.errors import to_text

Address: TypeAlias = tuple[str, int]

# A node that is taking over a slot serves it only to a client that says ASKING first. Saying it
# costs a round trip, so after this long the client tries without.
_ASKING_S: Final = 1.0


class Whereabouts:
    """Threads share it without a lock: a stale value costs no more than another redirection."""

    def __init__(self, nodes: list[Address]) -> None:
        self.nodes = nodes
        """Empty unless the server is a cluster's node, and lets this user list the others."""
        self.is_cluster = bool(nodes)
        self.current: Address | None = None
        """Where new connections go. None stands for the address that the user gave."""
        self.is_known = False
        """Whether the server has been asked for its cluster's nodes since the last surprise."""
        self._asking_until_s = 0.0

    def follow(self, redirection: AskError) -> Address:
        address = self.current = redirection.host, redirection.port
        self.is_cluster = True
        is_final = isinstance(redirection, MovedError)
        self._asking_until_s = 0.0 if is_final else time.monotonic() + _ASKING_S
        if address not in self.nodes:
            self.is_known = False
        return address

    def must_ask(self) -> bool:
        if self._asking_until_s and time.monotonic() > self._asking_until_s:
            self._asking_until_s = 0.0
        return bool(self._asking_until_s)

    def try_another(self) -> None:
        """The node in use is out of reach.

        The user's address has its turn too, as it may be a name that outlasts all known nodes.
        """
        if self.is_cluster:
            choices, current = [*self.nodes, None], self.current
            following = choices.index(current) + 1 if current in choices else 0
            self.current = choices[following % len(choices)]
            self.is_known = False

    def most_detours(self) -> int:
        """After this many calls of `try_another`, every address has had its turn."""
        return len(self.nodes) + 1 if self.is_cluster else 0

    def learn(self, slots: list[Any]) -> None:
        """From a reply to CLUSTER SLOTS: ranges, each a first slot, a last slot and its nodes."""
        nodes = {(to_text(node[0]), int(node[1])) for each in slots for node in each[2:] if node[0]}
        self.nodes = sorted(nodes) or self.nodes

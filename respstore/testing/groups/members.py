"""The servers of a group, and what every group does with them."""

import os
from collections.abc import Callable, Mapping
from contextlib import ExitStack, suppress
from typing import Self

from respstore.config import ConfigError
from respstore.config.loader import directive_name
from respstore.testing.clock import ServerClock
from respstore.testing.runtime import EmbeddedRuntime
from respstore.testing.server import Throwaway

Address = tuple[str, int]

# The group decides each server's role, and no two servers could share one of the others.
_NOT_FOR_GROUPS = ("replicaof", "slaveof", "unixsocket", "tls-port", "http-port")


class Member(Throwaway):
    """A `Server` that shares its group's clock. It has to be started."""

    def __init__(
        self,
        clock: ServerClock,
        directives: dict[str, object],
        prepare: Callable[[EmbeddedRuntime], None] | None = None,
        seed: int | None = None,
        follow_time: bool = False,
    ) -> None:
        self._set_up(clock, seed, follow_time, directives)
        self.embedded = self._embedded
        self.embedded.prepare = prepare
        self.embedded.is_in_group = True
        self.on_start_or_stop: Callable[[], None] | None = None
        config = self.embedded.config
        config.masterauth = config.masterauth or config.requirepass

    def start(self) -> Self:
        super().start()
        # The others must find it as it is now, even after a `reset`.
        kept = {"port": self.port, "masterauth": self.embedded.config.masterauth}
        self._directives = self._directives | kept
        if self.on_start_or_stop is not None:
            self.on_start_or_stop()
        return self

    def stop(self) -> None:
        super().stop()
        if self.on_start_or_stop is not None:
            self.on_start_or_stop()

    @property
    def address(self) -> Address:
        """The host and the port."""
        return self.host, self.port

    def is_up(self) -> bool:
        """False after `stop` and during `faults.down`."""
        return (
            self.embedded.is_running() and not self.embedded.runtime_for_client().controls.is_down
        )

    def leave_group(self) -> None:
        """The others are about to stop too, and it need not warn of each one that it loses."""
        self.on_start_or_stop = None
        self.embedded.is_in_group = False
        with suppress(RuntimeError), self.embedded.borrowed() as runtime:  # It may have stopped.
            runtime.config.loglevel = "nothing"

    def follow_after_restart(self, primary: Address | None) -> None:
        """Sentinel has a server rewrite its config file for the same reason."""
        self._directives = self._directives | {"replicaof": primary and list(primary)}
        self.embedded.config.replicaof = primary


class Group:
    """Makes servers that have one clock and the same settings, and stops them together."""

    def __init__(self, seed: int | None, follow_time: bool, directives: dict[str, object]) -> None:
        self.clock = ServerClock()
        """The one clock of all the servers."""
        self._seed = seed
        self._follows_time = follow_time
        self._directives = {
            directive_name(name.encode()): value
            for name, value in directives.items()
            if value is not None
        }
        for name in _NOT_FOR_GROUPS:
            if name in self._directives:
                raise ConfigError(f"{name}: this cannot be set for a group of servers")
        self._members: list[Member] = []

    def _new_node(self, own_directives: Mapping[str, object], folder: str) -> Member:
        """`port` is the first of consecutive ports, and each node has its folder inside `dir`."""
        number = len(self.clock.servers)
        directives = {**self._directives, **own_directives}
        directives["port"] = nth_port(directives.get("port", 0), number)
        if "dir" in directives:
            directives["dir"] = os.path.join(_one_word(directives["dir"]), folder)
        return self._own(Member(self.clock, directives, None, self._seed, self._follows_time))

    def _finish_setting_up(self) -> None:
        """A test's record of commands begins without those that linked the servers."""
        for member in self._members:
            member.commands.clear()

    def _own(self, server: Member) -> Member:
        self._members.append(server)
        return server

    def stop(self) -> None:
        """Stop every server."""
        with ExitStack() as closers:
            for member in self._members:
                closers.callback(member.stop)
            for member in self._members:
                member.leave_group()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.stop()


def nth_port(first: object, number: int) -> int:
    """0 stands for any free port."""
    word = _one_word(first)
    if not word.isdecimal():
        raise ConfigError(f"port: {word!r} is not a number")
    return int(word) and int(word) + number


def _one_word(value: object) -> str:
    """A directive's value, which `respstore run` gives as a list of words."""
    return " ".join(map(str, value)) if isinstance(value, list | tuple) else str(value)

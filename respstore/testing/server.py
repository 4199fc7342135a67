"""`respstore.Server`."""

import time
from typing import TYPE_CHECKING, Any, Self

from respstore.clock import Clock
from respstore.config import Config
from respstore.persistence.encoding import crc64
from respstore.snapshots import restore_snapshot, take_snapshot
from respstore.testing.clock import ServerClock
from respstore.testing.embedded import Embedded
from respstore.testing.faults import Faults
from respstore.testing.record import CommandRecord

if TYPE_CHECKING:
    import redis
    import redis.asyncio


class Server:
    """A server in this process, on a free loopback port. It runs from construction until `stop`.

    Keyword arguments are directives: `Server(maxmemory="10mb", requirepass="secret")`. It keeps no
    files unless given `dir`. With `seed`, random replies are the same in every run.
    A bad directive or a taken port raises `respstore.ConfigError`.
    """

    def __init__(self, *, seed: int | None = None, **directives: object) -> None:
        self._first_seed = self._seed = seed
        self._directives = directives
        self._embedded = Embedded(Config.from_directives(directives))
        self.clock = ServerClock(self._embedded)
        self.faults = Faults(self._embedded)
        self.commands = CommandRecord(self._embedded.tape)
        self.start()

    # Connecting

    @property
    def host(self) -> str:
        return self._embedded.host()

    @property
    def port(self) -> int:
        return self._embedded.config.port

    @property
    def url(self) -> str:
        """As `redis://127.0.0.1:40123`, with any `requirepass`, for clients in any process."""
        return self._embedded.url()

    def client(self, **options: Any) -> "redis.Redis":
        """A `redis.Redis` with these options, which reaches the server with no socket."""
        from respstore.testing.sync_client import make_client

        return make_client(self._with_defaults(options))

    def async_client(self, **options: Any) -> "redis.asyncio.Redis":
        """A `redis.asyncio.Redis` with these options, which reaches the server with no socket."""
        from respstore.testing.async_client import make_client

        return make_client(self._with_defaults(options))

    def _with_defaults(self, options: dict[str, Any]) -> dict[str, Any]:
        defaults: dict[str, Any] = {"host": self.host, "port": self.port}
        if not options.keys() & {"username", "credential_provider"}:
            defaults["password"] = self._embedded.config.requirepass or None
        return defaults | options

    # Its life

    def start(self) -> Self:
        """Run again after `stop` or SHUTDOWN, on the same port. A running server is left alone."""
        if not self._embedded.is_running():
            self._embedded.start()
            if self._seed is not None:
                self.seed(self._seed)
        return self

    def stop(self) -> None:
        """Close every connection, and end the server's thread."""
        self._embedded.stop()

    def restart(self) -> None:
        """As a real restart: only the port, the clock and, with `dir`, the data carry over."""
        self._embedded.halt()
        self.start()

    def reset(self, *, seed: int | None = None, **directives: object) -> None:
        """Be as new, on the same port. Clients lose their connections, and make new ones.

        Arguments are added to the constructor's until the next reset.
        """
        self._embedded.reconfigure(Config.from_directives(self._directives | directives))
        self._seed = self._first_seed if seed is None else seed
        self._embedded.clock.reset()
        self.commands.clear()
        self.start()
        if self._embedded.has_disk():
            with self._embedded.borrowed() as runtime:
                runtime.controls.reset()

    def __enter__(self) -> Self:
        return self.start()

    def __exit__(self, *exception: object) -> None:
        self.stop()

    def __repr__(self) -> str:
        state = "running" if self._embedded.is_running() else "stopped"
        return f"<respstore.Server on port {self.port}, {state}>"

    # Its state

    def snapshot(self) -> bytes:
        """All keys, stores and functions, for `restore` on this server or another."""
        with self._embedded.borrowed() as runtime:
            runtime.engine.begin()
            try:
                return take_snapshot(runtime.instance)
            finally:
                runtime.engine.finish()

    def restore(self, snapshot: bytes) -> None:
        """Replace all keys, stores and functions. A TTL keeps its deadline."""
        # Loading begins by discarding everything, so damage has to be found before.
        checksum = int.from_bytes(snapshot[-8:], "little")
        if not snapshot.startswith(b"REDIS") or checksum != crc64(snapshot[:-8]):
            raise ValueError("this is not a whole snapshot, as `Server.snapshot` returns")
        with self._embedded.borrowed() as runtime:
            runtime.engine.begin()
            try:
                restore_snapshot(runtime.instance, snapshot)
            finally:
                runtime.engine.finish()

    def seed(self, seed: int) -> None:
        """Make the random replies that follow, such as SPOP's, the same in every run."""
        with self._embedded.borrowed() as runtime:
            runtime.instance.keyspace.random.seed(seed)

    def wait_for_blocked(self, count: int = 1, timeout: float = 10.0) -> None:
        """Return once this many clients are blocked, as in BLPOP, or raise TimeoutError."""
        real_clock = Clock()
        deadline_ms = real_clock.monotonic_ms() + timeout * 1000
        while True:
            with self._embedded.borrowed() as runtime:
                blocked = runtime.instance.keyspace.waiters.count
            if blocked >= count:
                return
            if real_clock.monotonic_ms() > deadline_ms:
                raise TimeoutError(f"{blocked} clients are blocked, not {count}")
            time.sleep(0.001)

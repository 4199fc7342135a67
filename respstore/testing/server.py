"""`respstore.Server`."""

import weakref
from typing import TYPE_CHECKING, Any, Self

from respstore.formats.rdb.snapshot_reader import is_header
from respstore.services.access.control import AccessControl
from respstore.services.clients.pause import Pause
from respstore.services.persistence.snapshots import keeping_slots, restore_snapshot, take_snapshot
from respstore.testing.client_options import (
    ClientLibrary,
    client_arguments,
    options_of_pool,
    parameters,
)
from respstore.testing.clock import ServerClock
from respstore.testing.embedded import Embedded
from respstore.testing.faults import Faults
from respstore.testing.polling import comes_true
from respstore.testing.record import CommandRecord
from respstore.values.codecs.encoding import crc64

if TYPE_CHECKING:
    import redis
    import redis.asyncio


class Server:
    """A server in this process. It runs until `stop`, or until nothing refers to it or uses it.

    Keyword arguments are directives: `Server(maxmemory="10mb", requirepass="secret")`. It keeps no
    files unless given `dir`, and opens no socket until its address is asked for. With `seed`,
    random replies are the same in every run. With `follow_time`, its clock is `time.time`, however
    the test has mocked that. A bad directive or a taken port raises `respstore.ConfigError`.
    """

    def __init__(
        self, *, seed: int | None = None, follow_time: bool = False, **directives: object
    ) -> None:
        self._set_up(ServerClock(), seed, follow_time, directives)
        self.start()

    def _set_up(
        self, clock: ServerClock, seed: int | None, follow_time: bool, directives: dict[str, object]
    ) -> None:
        self._first_seed = self._seed = seed
        self._follows_time = follow_time
        self._directives = directives
        self._has_own_settings = True
        self._embedded = Embedded(
            directives,
            clock.source,
            follow_time,
            isinstance(self, StandIn),
            isinstance(self, Throwaway),
        )
        self.clock = clock
        clock.servers.append(self._embedded)
        self.faults = Faults(self._embedded)
        self.commands = CommandRecord(self._embedded.tape)
        weakref.finalize(self, self._embedded.abandon).atexit = False

    # Connecting

    @property
    def host(self) -> str:
        return self._embedded.host()

    @property
    def port(self) -> int:
        """A free one on the loopback interface, unless `port` was given."""
        return self._embedded.port()

    @property
    def url(self) -> str:
        """As `redis://127.0.0.1:40123`, with any `requirepass`, for clients in any process."""
        return self._embedded.url()

    @property
    def console_url(self) -> str:
        """As `http://127.0.0.1:40124`: the console and the REST API. It needs the `http` extra."""
        return self._embedded.console_url()

    def client(self, **options: Any) -> "redis.Redis":
        """A `redis.Redis` with these options. Any address among them is ignored."""
        from respstore.testing.sync_client import LIBRARY, InProcessRedis

        client: redis.Redis = self._make_client(InProcessRedis, LIBRARY, options)
        return client

    def async_client(self, **options: Any) -> "redis.asyncio.Redis":
        """As `client`, but a `redis.asyncio.Redis`."""
        from respstore.testing.async_client import LIBRARY, AsyncInProcessRedis

        client: redis.asyncio.Redis = self._make_client(AsyncInProcessRedis, LIBRARY, options)
        return client

    def _make_client(self, kind: Any, library: ClientLibrary, options: dict[str, Any]) -> Any:
        defaults = parameters(library.client)
        for name in options.keys() - defaults.keys():
            raise TypeError(f"Redis() got an unexpected keyword argument {name!r}")
        if (pool := options.get("connection_pool")) is not None:
            is_in_process = pool.connection_class is library.connection
            if is_in_process and pool.connection_kwargs.get("server") is self:
                return kind(**options)
            options = options | options_of_pool(library, pool)
        config = self._embedded.config
        if not options.keys() & {"username", "password", "credential_provider"}:
            options = options | {"password": config.requirepass or None}
        # Code that copies the pool's address must not be led to a real server either. Until this
        # one listens its port is 0, where nothing can be.
        binding = {"server": self, "host": self.host, "port": config.port}
        client = kind(**client_arguments(library, {"retry": defaults["retry"]} | options, binding))
        client.auto_close_connection_pool = True
        return client

    # Its life

    def start(self) -> Self:
        """Run again after `stop` or SHUTDOWN, on the same port. A running server is left alone."""
        if not self._embedded.is_running():
            self._embedded.start()
            self._seed_if_asked()
        return self

    def _seed_if_asked(self) -> None:
        if self._seed is not None:
            self.seed(self._seed)

    def stop(self) -> None:
        """Close every connection, and end the server's thread."""
        self._embedded.stop()

    def restart(self) -> None:
        """As a real restart: only the port, the clock and, with `dir`, the data carry over."""
        self._embedded.halt()
        self.start()

    def reset(
        self, *, seed: int | None = None, follow_time: bool | None = None, **directives: object
    ) -> None:
        """Be as new, on the same port. Clients lose their connections, and make new ones.

        Arguments are added to the constructor's until the next reset.
        """
        embedded = self._embedded
        if embedded.has_disk() and embedded.is_running():
            with embedded.borrowed() as runtime:
                runtime.controls.refuse_real_data()  # Before any client loses its connection.
        embedded.reconfigure(self._directives | directives)
        embedded.follows_time = self._follows_time if follow_time is None else follow_time
        self._seed = self._first_seed if seed is None else seed
        embedded.clock.reset()
        self.commands.clear()
        self.start()
        self._has_own_settings = not directives and seed is None and follow_time is None
        if embedded.has_disk():
            with embedded.borrowed() as runtime:
                runtime.controls.reset()

    def __deepcopy__(self, memo: object) -> Self:
        """A copy of a pool's options, or of Django's settings, names the same server."""
        return self

    def __enter__(self) -> Self:
        return self.start()

    def __exit__(self, *exception: object) -> None:
        self.stop()

    def __repr__(self) -> str:
        state = "running" if self._embedded.is_running() else "stopped"
        port = self._embedded.config.port
        return f"<respstore.Server {f'on port {port}' if port else 'with no port'}, {state}>"

    # Its state

    def snapshot(self) -> bytes:
        """All keys, stores and functions, for `restore` on this server or another."""
        with self._embedded.working() as instance:
            return take_snapshot(instance)

    def restore(self, snapshot: bytes) -> None:
        """Replace all keys, stores and functions. A TTL keeps its deadline."""
        # Loading begins by discarding everything, so damage has to be found before.
        checksum = int.from_bytes(snapshot[-8:], "little")
        if not is_header(snapshot) or checksum != crc64(snapshot[:-8]):
            raise ValueError("this is not a whole snapshot, as `Server.snapshot` returns")
        with self._embedded.borrowed() as runtime:
            runtime.controls.refuse_real_data()
        with self._embedded.working() as instance, keeping_slots(instance):
            restore_snapshot(instance, snapshot)

    def seed(self, seed: int) -> None:
        """Make the random replies that follow, such as SPOP's, the same in every run."""
        with self._embedded.borrowed() as runtime:
            runtime.instance.keyspace.random.seed(seed)

    def wait_for_blocked(self, count: int = 1, timeout: float = 10.0) -> None:
        """Return once this many clients are blocked, as in BLPOP, or raise TimeoutError."""

        def blocked() -> int:
            with self._embedded.borrowed() as runtime:
                return runtime.instance.keyspace.waiters.count

        if not comes_true(lambda: blocked() >= count, timeout):
            raise TimeoutError(f"{blocked()} clients are blocked, not {count}")


class Throwaway(Server):
    """A server whose data is meant to be lost, as that of the fixtures or of `respstore run` is.

    If its `dir` holds data that no test server made, it serves a copy.
    """


class StandIn(Throwaway):
    """A server for code that takes it for its real one, as under `patch` or fakeredis's names.

    It lets in a login that it does not know, unless it has a password of its own. MIGRATE reaches
    no other server, there is no REPLICAOF, and SAVE succeeds even with no `dir`.
    """

    def check_logins(self, is_strict: bool) -> None:
        """While strict, it refuses an unknown user or a needless password, as Redis does."""
        with self._embedded.borrowed() as runtime:
            runtime.instance.service(AccessControl).ignores_unknown_logins = not is_strict

    def check_later_auth(self) -> None:
        """From now on, check an AUTH that is sent on a connection that is already in use."""
        self._embedded.checks_later_auth = True
        with self._embedded.borrowed() as runtime:
            runtime.instance.service(AccessControl).checks_later_auth = True

    def reset_gently(self) -> None:
        """As `reset`, but where it can, it keeps connections, as a real server would between tests.

        A worker that a session's fixture has started may not expect to lose its own.
        """
        if self._has_own_settings and self._embedded.is_running():
            with self._embedded.borrowed() as runtime:
                runtime.controls.come_up()
                runtime.controls.reset()
                is_paused = any(isinstance(gate.service, Pause) for gate in runtime.instance.gates)
                has_users = bool(runtime.instance.service(AccessControl).config_lines())
            if not (is_paused or has_users):
                self.commands.clear()
                self._seed_if_asked()
                return
        self.reset()

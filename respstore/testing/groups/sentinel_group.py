"""`respstore.SentinelGroup`."""

from typing import TYPE_CHECKING, Any

from respstore.testing.groups.members import Address, Member
from respstore.testing.groups.shard import Shard, hang_up_on_clients
from respstore.testing.groups.watched import WatchedGroup, check_count

if TYPE_CHECKING:
    import redis
    import redis.asyncio


class SentinelGroup(WatchedGroup):
    """A primary, its replicas and stand-ins for Sentinel, in this process, until `stop`.

    It fails over only when told to. Other keyword arguments are as `Server`'s, and hold for the
    primary and every replica. `port` and `sentinel_port` are each the first of consecutive ports.
    """

    def __init__(
        self,
        replicas: int = 1,
        *,
        name: str = "mymaster",
        sentinels: int = 3,
        sentinel_port: int = 0,
        sentinel_password: str | None = None,
        seed: int | None = None,
        follow_time: bool = False,
        **directives: object,
    ) -> None:
        check_count("replicas", replicas, 0)
        check_count("sentinels", sentinels, 1)
        if name.split() != [name]:
            raise ValueError(f"`name` is one word, not {name!r}")
        super().__init__(seed, follow_time, directives)
        self.name = name
        """The name under which the sentinels know the primary."""
        try:
            self._shard = Shard(
                name, [self._new_node({}, f"node-{n}") for n in range(1 + replicas)]
            )
            self._shard.watchers.append(_hang_up_on_all)
            self.shards.append(self._shard)
            self._shard.primary.start()
            self._shard.start_replicas()
            self._start_sentinels(sentinels, sentinel_port, sentinel_password)
            self.wait_for_replicas()
            self._finish_setting_up()
        except BaseException:
            self.stop()
            raise

    @property
    def sentinels(self) -> list[Address]:
        """Each sentinel's host and port, as `redis.Sentinel` takes them."""
        return self._sentinel_addresses()

    @property
    def sentinel_servers(self) -> list[Member]:
        """The sentinels as `Server`s, which a test can stop or give faults."""
        return list(self._sentinels)

    @property
    def primary(self) -> Member:
        return self._shard.primary

    @property
    def replicas(self) -> list[Member]:
        return self._shard.replicas

    def fail_over(self) -> Member:
        """Promote a replica and return it. The former primary becomes, or comes back as, a replica.

        If the primary is up, no write is lost. Every client loses its connection.
        """
        return self._shard.fail_over()

    def client(self, **options: Any) -> "redis.Redis":
        """A `redis.Redis` that asks the sentinels where the primary is."""
        from redis import Sentinel

        client: redis.Redis = self._make_client(Sentinel, options)
        return client

    def async_client(self, **options: Any) -> "redis.asyncio.Redis":
        """As `client`, but a `redis.asyncio.Redis`."""
        from redis.asyncio import Redis, Sentinel

        class Client(Redis):
            async def aclose(self, close_connection_pool: bool | None = None) -> None:
                """The caller never sees the sentinels' connections, so could not close them."""
                pool: Any = self.connection_pool
                for sentinel in pool.sentinel_manager.sentinels:
                    await sentinel.aclose()
                await super().aclose(close_connection_pool)

        client: redis.asyncio.Redis = self._make_client(Sentinel, options | {"redis_class": Client})
        return client

    def _make_client(self, kind: Any, options: dict[str, Any]) -> Any:
        def password_of(server: Member) -> dict[str, Any]:
            return {"password": server.embedded.config.requirepass or None}

        finder = kind(self.sentinels, sentinel_kwargs=password_of(self._sentinels[0]))
        return finder.master_for(self.name, **password_of(self.primary) | options)

    def __repr__(self) -> str:
        return f"<respstore.SentinelGroup {self.name!r} at {self.sentinels}>"


def _hang_up_on_all(shard: Shard, former: Member) -> None:
    for node in shard.nodes:
        hang_up_on_clients(node)

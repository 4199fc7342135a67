"""How a server opens a connection to another server without blocking."""

import asyncio

from respstore.core.hooks import Service
from respstore.server.net.sockets import keep_alive

Streams = tuple[asyncio.StreamReader, asyncio.StreamWriter]

# A reader stops taking from its socket at twice this, and no line may be longer.
READ_BYTES = 1 << 18


class Network(Service):
    """This one uses sockets. A simulation provides its own, beside its own loop and clock."""

    async def connect(self, address: tuple[str, int], tls: bool) -> Streams:
        """Raises OSError, or ConfigError for unusable certificates. The caller sets the timeout."""
        config = self.instance.config
        context = None
        if tls:
            from respstore.server.net.tls import client_context

            context = client_context(config)
        source = (config.bind_source_addr, 0) if config.bind_source_addr else None
        reader, writer = await asyncio.open_connection(
            *address, ssl=context, local_addr=source, limit=READ_BYTES
        )
        if config.tcp_keepalive:
            keep_alive(writer.get_extra_info("socket"), config.tcp_keepalive)
        return reader, writer

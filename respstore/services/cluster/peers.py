"""Other servers, as MIGRATE sees them."""

from mypy_extensions import mypyc_attr

from respstore.base.errors import ReplyError
from respstore.core.hooks import Service
from respstore.resp.line_replies import LineReply

CANNOT_CONNECT = "IOERR error or timeout connecting to the client"


@mypyc_attr(allow_interpreted_subclasses=True)
class Peers(Service):
    """As it stands, this reaches nobody. `respstore.server.net.peers` replaces it."""

    def exchange(
        self,
        address: tuple[str, int],
        login: list[bytes],
        requests: list[list[bytes]],
        timeout_ms: int,
    ) -> list[LineReply]:
        """Send requests whose replies are one line each, and wait for those.

        If the connection fails after sending, there are fewer replies than requests. If it fails
        before that, this raises ReplyError. Connections are reused only for the same `login`.
        """
        raise ReplyError(CANNOT_CONNECT)

    def info(self, section: str) -> dict[str, object]:
        return {"migrate_cached_sockets": 0} if section == "stats" else {}

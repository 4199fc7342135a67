"""One command and its reply, past redis-py's layers for sockets, which cost more than the command.

It applies only while nobody has mocked or overridden those layers. The reply is still decoded by
the connection's own hiredis reader, and shaped by the client's own callback for the command. Errors
and pushed messages are left to redis-py.
"""

from collections.abc import Iterable
from typing import Any, Final, final

from respstore.resp.client_replies import (
    NOT_READ,
    as_shipped,
    begins_plainly,
    next_reply,
    reader_of,
)
from respstore.resp.packer import pack
from respstore.testing.channel import Channel
from respstore.testing.shortcuts import Aside

# What `Direct.run` returns if it sent nothing.
NOT_SENT: Final = object()

_TRUE: Final = b"#t\r\n"
# redis-py's own `get` for its table of callbacks is slow, and only puts the name in upper case.
_look_up: Final[Any] = dict.get


@final
class Direct:
    def __init__(self, connection_class: Any, library_class: Any, client_class: Any) -> None:
        """The first class is ours. The others are the library's: its base, and the client."""
        self._send_command: object = connection_class.send_command
        self._send_packed: object = connection_class.send_packed_command
        self._read: object = connection_class.read_response
        self._library_class = library_class
        self._library_send_command = as_shipped(library_class.send_command)
        self._library_send_packed = as_shipped(library_class.send_packed_command)
        self._library_read = as_shipped(library_class.read_response)
        self._parse = as_shipped(client_class.parse_response)

    def run(
        self, client: Any, connection: Any, args: tuple[object, ...], options: dict[str, Any]
    ) -> object:
        """The reply before its callback, or NOT_SENT or NOT_READ."""
        channel: Channel | None = connection.channel
        if channel is None or connection.health_check_interval or self._is_altered(connection):
            return NOT_SENT
        request = pack(args, connection.encoder.encoding)
        if request is None:
            return NOT_SENT
        channel.vouch_for(request, [len(request)])
        try:
            data = channel.exchange(request)
        except BrokenPipeError:
            return NOT_SENT
        is_boolean = len(data) == len(_TRUE) and data[0] == _TRUE[0]
        if not (is_boolean or begins_plainly(data)):
            return NOT_READ
        if not self._is_parsed_as_usual(client, connection, options):
            return NOT_READ
        reader = reader_of(connection)
        if reader is None or reader.has_data():
            return NOT_READ
        if is_boolean:  # A reader's False could also mean that the reply is not all there.
            return channel.take() == _TRUE
        reader.feed(channel.take())
        return next_reply(reader)

    def pack(self, connection: Any, args: tuple[object, ...]) -> bytes | None:
        """What the library's `send_command` would send, or None if that has to be called."""
        if self._library_class.send_command is not self._library_send_command:
            return None
        return pack(args, connection.encoder.encoding)

    def read(self, connection: Any) -> object:
        """The next of a synchronous pipeline's replies, or NOT_READ."""
        channel: Channel | None = connection.channel
        reader = reader_of(connection)
        if channel is None or reader is None or connection.health_check_interval:
            return NOT_READ
        if self._library_class.read_response is not self._library_read:
            return NOT_READ
        if reader.has_data():
            return next_reply(reader) if channel.taken_bytes == channel.plain_bytes else NOT_READ
        if not connection.channel_socket.may_be_bypassed() or not _is_plain(channel.replies[0]):
            return NOT_READ
        reader.feed(channel.take())
        channel.plain_bytes = channel.taken_bytes
        return next_reply(reader)

    def _is_altered(self, connection: Any) -> bool:
        library_class = self._library_class
        try:
            return not (
                connection.send_command.__func__ is self._send_command
                and connection.send_packed_command.__func__ is self._send_packed
                and connection.read_response.__func__ is self._read
                and library_class.send_command is self._library_send_command
                and library_class.send_packed_command is self._library_send_packed
                and library_class.read_response is self._library_read
            )
        except AttributeError:
            return True

    def _is_parsed_as_usual(self, client: Any, connection: Any, options: dict[str, Any]) -> bool:
        """Whether the client's `parse_response` would do no more than `shape` does."""
        if "NEVER_DECODE" in options or "EMPTY_RESPONSE" in options:
            return False
        # A connection that has fallen back to RESP2 has callbacks of its own.
        if getattr(connection, "_resp2_fallback", False):
            return False
        return getattr(client.parse_response, "__func__", None) is self._parse


@final
class SyncDirect:
    """A synchronous client's whole command: a connection from its pool, the reply, the callback."""

    def __init__(
        self, direct: Direct, pool_class: Any, checkout: tuple[str, ...], refusal: Any
    ) -> None:
        """`checkout` has the arguments that the pool's `get_connection` needs.

        `refusal` is the class of the exception for an error that the server has answered with.
        """
        self._refusal = refusal
        self._direct = direct
        self._get_connection: object = pool_class.get_connection
        self._release: object = pool_class.release
        self._checkout = checkout

    def call(
        self, client: Any, pool: Any, args: tuple[object, ...], options: dict[str, Any]
    ) -> Any:
        aside = self._aside_of(pool)
        connection = None if aside is None else aside.take_idle()
        if connection is None:
            connection = pool.get_connection(*self._checkout)
        try:
            reply = self._direct.run(client, connection, args, options)
            if reply is NOT_SENT or reply is NOT_READ:
                return client._finish(connection, reply is NOT_READ, args, options)
        except BaseException as error:
            # An interruption between sending and reading would leave the reply to the next command.
            if not isinstance(error, self._refusal):
                connection.disconnect()
            raise
        finally:
            if aside is None or not aside.keep(connection, True):
                pool.release(connection)
        return shape(client, args[0], reply, options)

    def _aside_of(self, pool: Any) -> Aside | None:
        """None if a mock has replaced one of the pool's methods, which must then be called."""
        try:
            if pool.get_connection.__func__ is not self._get_connection:
                return None
            aside: Aside = pool.aside
            return aside if pool.release.__func__ is self._release else None
        except AttributeError:
            return None


def _is_plain(data: bytes) -> bool:
    """True only if there is no error, pushed message or false in it. A string may look like one.

    False is how the readers of some releases of redis-py say that a reply is not all there.
    """
    if not begins_plainly(data):
        return False
    return data.find(b"\n-") < 0 and data.find(b"\n>") < 0 and data.find(b"\n#f") < 0


def shape(client: Any, name: Any, reply: object, options: dict[str, Any]) -> Any:
    """What the client's callback for the command makes of a reply that `Direct.run` has read."""
    callback = _look_up(client.response_callbacks, name.upper())
    if callback is None:
        return reply
    if not options:
        return callback(reply)
    options.pop("keys", None)
    return callback(reply, **options)


def pack_pipeline(connection: Any, commands: Iterable[Any]) -> list[bytes]:
    """As redis-py's `pack_commands`, but in one piece."""
    encoding: str = connection.encoder.encoding
    pieces: list[Any] = []
    ends: list[int] = []
    size = 0
    for args in commands:
        request = pack(tuple(args), encoding)
        if request is None:
            pieces += connection.pack_command(*args)
        else:
            pieces.append(request)
            size += len(request)
            ends.append(size)
    data = b"".join(pieces)
    channel: Channel | None = connection.channel
    if channel is not None and size == len(data):
        channel.vouch_for(data, ends)
    return [data]

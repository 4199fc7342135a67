"""One command and its reply, past redis-py's layers for sockets, which cost more than the command.

It applies only while nobody has mocked or overridden those layers. The commonest replies are read
here, and all others by redis-py's parser. Either way redis-py's `parse_response` gives the result.
"""

from typing import Any, Final, final

from respstore.resp.packer import pack
from respstore.testing.channel import Channel

# What `Direct.run` returns if it sent nothing, or if it left the reply to redis-py's parser.
NOT_SENT: Final = object()
NOT_READ: Final = object()


@final
class Direct:
    def __init__(self, connection_class: Any, library_class: Any) -> None:
        """The first class is ours, and the second is the library's that it derives from."""
        self._send_command: object = connection_class.send_command
        self._send_packed: object = connection_class.send_packed_command
        self._read: object = connection_class.read_response
        self._library_class = library_class
        self._library_send_packed: object = library_class.send_packed_command
        self._library_read: object = library_class.read_response

    def run(self, connection: Any, args: tuple[object, ...]) -> object:
        """The reply, undecoded, or one of the two markers."""
        channel: Channel | None = connection.channel
        if channel is None or connection.health_check_interval or self._is_altered(connection):
            return NOT_SENT
        request = pack(args, connection.encoder.encoding)
        if request is None:
            return NOT_SENT
        try:
            data = channel.exchange(request)
        except BrokenPipeError:
            return NOT_SENT
        reply = _simple_reply(data)
        if reply is not NOT_READ:
            channel.take()
        return reply

    def _is_altered(self, connection: Any) -> bool:
        library_class = self._library_class
        return not (
            getattr(connection.send_command, "__func__", None) is self._send_command
            and getattr(connection.send_packed_command, "__func__", None) is self._send_packed
            and getattr(connection.read_response, "__func__", None) is self._read
            and library_class.send_packed_command is self._library_send_packed
            and library_class.read_response is self._library_read
        )


def _simple_reply(data: bytes) -> object:
    """The value, if the data is just one string, integer or null."""
    line_end = data.find(b"\r\n")
    if line_end < 0:
        return NOT_READ
    kind, size = data[0], len(data)
    if line_end + 2 == size:
        if kind == ord("+"):
            return data[1:line_end]
        if kind == ord(":"):
            return int(data[1:line_end])
        if data == b"_\r\n" or data == b"$-1\r\n":
            return None
    elif kind == ord("$") and line_end + int(data[1:line_end]) + 4 == size:
        return data[line_end + 2 : size - 2]
    return NOT_READ

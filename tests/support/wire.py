"""A bare client that shows the exact bytes of each reply."""

import io
import socket

from respstore.base.words import split_words
from respstore.resp.writer import encode_request


class Error(str):
    """An error reply, as `parse` gives it."""


def words_of(request):
    """A request given as one line in redis-cli's quoting, or as a sequence of words."""
    if isinstance(request, str):
        return split_words(request.encode())
    return [word if isinstance(word, bytes) else str(word).encode() for word in request]


def stream_of(*requests):
    """The bytes that a client, a log or a primary sends for these requests."""
    return b"".join(encode_request(words_of(request)) for request in requests)


def split_replies(data):
    stream = io.BytesIO(data)
    replies = []
    while stream.tell() < len(data):
        replies.append(read_reply(stream))
    return replies


def info(send, *sections):
    """INFO's fields, as text."""
    lines = send("INFO", *sections or ["default"]).decode().splitlines()
    return dict(line.split(":", 1) for line in lines if ":" in line)


def read_reply(stream):
    line = stream.readline()
    if not line:
        raise ConnectionError("the server closed the connection")
    kind = line[:1]
    if kind in b"$=!" and int(line[1:]) >= 0:
        return line + stream.read(int(line[1:]) + 2)
    if kind in b"*~>%|":
        count = int(line[1:]) * (2 if kind in b"%|" else 1) + (kind == b"|")
        return line + b"".join([read_reply(stream) for _ in range(count)])
    return line


def parse(raw):
    """Bytes for bulk strings, str for statuses, Error, int, float, bool, None, list and dict."""
    return _parse(raw, 0)[0]


def _parse(raw, start):
    end = raw.index(b"\r\n", start)
    kind, text, position = chr(raw[start]), raw[start + 1 : end], end + 2
    if kind == "_" or (kind in "$*" and text == b"-1"):
        return None, position
    if kind in "$=":
        return raw[position : position + int(text)], position + int(text) + 2
    if kind in "*~>%":
        items = []
        for _ in range(int(text) * (2 if kind == "%" else 1)):
            item, position = _parse(raw, position)
            items.append(item)
        return (dict(zip(items[::2], items[1::2], strict=True)) if kind == "%" else items), position
    convert = {"+": str, "-": Error, ":": int, "(": int, ",": float, "#": "t".__eq__}[kind]
    return convert(text.decode(errors="surrogateescape")), position


class Connection:
    """`connection("SET k v")` and `connection("SET", "k", b"\\xff")` both give the parsed reply."""

    def __init__(self, port, protocol=2):
        self.socket = socket.create_connection(("127.0.0.1", port), timeout=60)
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.stream = self.socket.makefile("rb")
        if protocol == 3:
            self("HELLO 3")

    def __call__(self, *request):
        self.send(*request)
        return self.read()

    def send(self, *request):
        self.socket.sendall(encode_request(words_of(request[0] if len(request) == 1 else request)))

    def read(self):
        return parse(self.read_raw())

    def read_raw(self):
        return read_reply(self.stream)

    def close(self):
        self.stream.close()
        self.socket.close()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

"""What a route is given: the request, and a session that is logged in as its sender."""

import asyncio
from collections.abc import AsyncIterator
from functools import cached_property
from typing import Any, TypeVar
from urllib.parse import parse_qsl

from aiohttp import HttpVersion11, web
from aiohttp.http import HttpProcessingError

from respstore.base.errors import ReplyError
from respstore.server.http import limits
from respstore.server.http.answers import JSON, all_headers, answer
from respstore.server.http.client import Client
from respstore.server.http.errors import HttpError
from respstore.server.http.turns import Turns
from respstore.transfer import strict_json
from respstore.transfer.conversation import Conversation

T = TypeVar("T")


class Call:
    def __init__(
        self, request: web.BaseRequest, path: dict[str, bytes], client: Client, turns: Turns
    ) -> None:
        self.request = request
        # The values of the `{names}` in the route's pattern.
        self.path = path
        self.session = client.session
        self.instance = client.session.instance
        # Await it between the pieces of long work, so that other clients are served.
        self.give_way = turns.take
        self._client = client

    # Commands

    async def run(self, *words: bytes) -> Any:
        """One command's reply, as RESP2 has it unless `session.resp3` is set. Raises ReplyError."""
        (reply,) = await self._client.exchange([list(words)])
        if isinstance(reply, ReplyError):
            raise reply
        return reply

    async def pipeline(self, requests: list[list[bytes]]) -> list[Any]:
        """Several commands' replies. An error is among them as a ReplyError, and is not raised."""
        return await self._client.exchange(requests)

    async def converse(self, conversation: Conversation[T]) -> T:
        """Run an export or an import."""
        try:
            requests = next(conversation)
            while True:
                requests = conversation.send(await self._client.exchange(requests))
        except StopIteration as end:
            result: T = end.value
            return result

    # The request

    @cached_property
    def query(self) -> dict[str, bytes]:
        # Latin-1 has a character for each byte, so keys that are not text get through unchanged.
        raw = self.request.raw_path.partition("?")[2].encode(errors="surrogateescape")
        pairs = parse_qsl(raw.decode("latin-1"), keep_blank_values=True, encoding="latin-1")
        return {name: value.encode("latin-1") for name, value in pairs}

    async def chunks(self, most_bytes: int) -> AsyncIterator[bytes]:
        """The body as it arrives, which must not be too long nor too slow."""
        request = self.request
        too_large = f"the body is over the limit of {most_bytes} bytes"
        if (request.content_length or 0) > most_bytes:
            raise HttpError(413, too_large, "BODY_TOO_LARGE")
        if request.headers.get("Content-Encoding", "identity").lower() != "identity":
            raise HttpError(415, "a body must not be compressed")
        is_asking = request.headers.get("Expect", "").lower() == "100-continue"
        if is_asking and request.version == HttpVersion11 and request.transport is not None:
            request.transport.write(b"HTTP/1.1 100 Continue\r\n\r\n")
        started = asyncio.get_running_loop().time()
        size = 0
        while not request.content.at_eof():
            earned_seconds = size / limits.SLOWEST_BYTES_PER_SECOND
            chunk = await self._read(started + self.instance.config.http_timeout + earned_seconds)
            size += len(chunk)
            if size > most_bytes:
                raise HttpError(413, too_large, "BODY_TOO_LARGE")
            yield chunk
            if not request.content.at_eof():
                await self.give_way()

    async def _read(self, deadline: float) -> bytes:
        content = self.request.content
        try:
            if chunk := content.read_nowait(limits.SLICE_BYTES):
                return chunk
            silence_ends = asyncio.get_running_loop().time() + self.instance.config.http_timeout
            async with asyncio.timeout_at(min(deadline, silence_ends)):
                return await content.read(limits.SLICE_BYTES)
        except TimeoutError:
            raise HttpError(408, "the body arrived too slowly: see http-timeout") from None
        except (web.RequestPayloadError, HttpProcessingError):
            raise HttpError(400, "the body's framing is not valid HTTP") from None

    async def body(self, most_bytes: int = limits.BODY_BYTES) -> bytes:
        return b"".join([chunk async for chunk in self.chunks(most_bytes)])

    async def json(self, most_bytes: int = limits.BODY_BYTES) -> dict[str, Any]:
        """The body, which must be a JSON object."""
        return json_object(await self.body(most_bytes))

    # The answer

    async def send(
        self, pieces: list[bytes], content_type: str, headers: dict[str, str] | None = None
    ) -> web.StreamResponse:
        """A 200. A long body is written a piece at a time, and is never joined."""
        size = sum(map(len, pieces))
        if size <= limits.SLICE_BYTES or self.request.method == "HEAD":
            return answer(b"".join(pieces), content_type, headers=headers)
        response = await self.stream(content_type, {"Content-Length": str(size), **(headers or {})})
        for piece in pieces:
            await self.give_way()
            await response.write(piece)
        return response

    async def send_json(
        self, pieces: list[bytes], headers: dict[str, str] | None = None
    ) -> web.StreamResponse:
        return await self.send(pieces, JSON, headers)

    async def stream(
        self, content_type: str, headers: dict[str, str] | None = None
    ) -> web.StreamResponse:
        """Begin a 200 whose body is written in pieces. A failure then cuts the connection."""
        response = web.StreamResponse(headers=all_headers(content_type, headers))
        await response.prepare(self.request)
        return response


def json_object(body: bytes) -> dict[str, Any]:
    try:
        fields = strict_json.parse(body.decode("utf-8-sig"))
    except ValueError as error:
        raise HttpError(400, f"the body is not valid JSON: {error}") from None
    if not isinstance(fields, dict):
        raise HttpError(400, "the body must be a JSON object")
    return fields

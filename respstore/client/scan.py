"""Reads a store a page at a time, so that no one request holds the server up."""

from collections.abc import Awaitable, Callable
from typing import Any, Final, Self

from respstore.base.errors import to_text
from respstore.client.codec import Codec

PAGE_SIZE: Final = 500

FetchPage = Callable[[bytes], Awaitable[tuple[bytes, list[bytes]]]]
"""Sends OS.SCAN with a cursor."""


class Scan:
    """An async iterator of keys or, given a codec, of keys with their values."""

    def __init__(self, fetch_page: FetchPage, codec: Codec | None) -> None:
        self._fetch_page = fetch_page
        self._codec = codec
        self._cursor: bytes | None = b"0"
        # What is left of the latest page. It is taken from the end.
        self._words: list[bytes] = []

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> Any:
        while not self._words:
            if self._cursor is None:
                raise StopAsyncIteration
            cursor, self._words = await self._fetch_page(self._cursor)
            self._cursor = None if cursor == b"0" else cursor
        if self._codec is None:
            return to_text(self._words.pop())
        data, key = self._words.pop(), self._words.pop()
        return to_text(key), self._codec.loads(data)

"""The `watermark` block.

Runs of a job take turns on the lock of a second key, `KEY:turn`, so that the mark itself stays
free to read and to reset. Each commit carries that lock's token, so a run that lost its turn cannot
move the mark. It also says what the run last saw there, so it never undoes someone else's change.
"""

from datetime import timedelta
from itertools import chain, count
from typing import Final, Generic

from redis.crc import key_slot

from respstore.base.errors import to_text
from respstore.client.codec import Codec
from respstore.client.courier import Courier, Effect
from respstore.client.errors import LockLost
from respstore.client.locks import LockBlock
from respstore.client.marks import LookBack, Mark, as_text, is_later, kind_of, moved_back, parse

_TURN_SUFFIX: Final = b":turn"


class TurnBlock(LockBlock):
    """The lock on which the runs of a job take turns. Give it the key of their mark."""

    async def _key_to_lock(self, key: bytes) -> bytes:
        turn = key + _TURN_SUFFIX
        if not await self.courier.is_spread():
            return turn
        # A token counts only on the shard that issued it, so the lock must share the mark's slot.
        # A key with a stray brace cannot be a hash tag, and gets a number that has the same slot.
        numbered = (b"{%d}%b" % (number, turn) for number in count())
        choices = chain([turn, b"{%b}%b" % (key, _TURN_SUFFIX)], numbered)
        slot = key_slot(key)
        return next(each for each in choices if key_slot(each) == slot)


class StoredMark(Generic[Mark]):
    """The entry that holds a job's mark. `default` is its value while there is none."""

    def __init__(self, courier: Courier, codec: Codec, key: bytes, default: Mark) -> None:
        self.kind = kind_of(default)
        self.default = default
        self._courier = courier
        self._codec = codec
        self._key = key

    def __str__(self) -> str:
        return f"{self._courier}: the watermark {to_text(self._key)!r}"

    def parse(self, text: bytes | None) -> Mark:
        mark: Mark = self.default if text is None else parse(text, self.default, self._codec)
        return mark

    async def read(self) -> bytes | None:
        text: bytes | None = await self._courier.call(
            Effect.READ, b"OS.RETRIEVE", self._key, b"ORNIL"
        )
        return text

    async def swap(self, seen: bytes | None, text: bytes, token: bytes) -> bytes | None:
        """Store the text if the entry is still as it was seen. Returns what is stored now."""
        condition = (b"FIRST",) if seen is None else (b"FROM", seen)
        arguments = (self._key, text, *condition, b"TOKEN", token)
        stored: bytes | None = await self._courier.call(Effect.WRITE, b"OS.ADVANCE", *arguments)
        return stored

    async def reset(self) -> None:
        """Store the default, whatever is there."""
        text = as_text(self.default)
        await self._courier.call(Effect.WRITE, b"OS.ADVANCE", self._key, text, b"RESET")


class AsyncWatermark(Generic[Mark]):
    """A job's place in its source."""

    def __init__(
        self, entry: StoredMark[Mark], token: bytes, text: bytes | None, look_back: LookBack | None
    ) -> None:
        self._entry = entry
        self._token = token
        # What this run last saw stored. It may be more exact than its value, as with nanoseconds.
        self._text = text
        self._saved: Mark = entry.parse(text)
        self._value: Mark = self._saved
        if look_back and is_later(self._saved, entry.default):
            start = moved_back(self._saved, look_back, entry.default)
            self._value = start if is_later(start, entry.default) else entry.default

    @property
    def value(self) -> Mark:
        """Where to read on from: the run's start, or the latest value given to `advance`."""
        return self._value

    def advance(self, value: Mark) -> None:
        """Move the mark forward, in memory. An earlier value is ignored."""
        if kind_of(value) != self._entry.kind:
            raise TypeError(f"{value!r} cannot be compared with the watermark {self._value!r}")
        if is_later(value, self._value):
            self._value = value

    async def commit(self) -> None:
        """Save the mark now. Raises LockLost if this run lost its turn, or the mark was reset."""
        has_moved = is_later(self._value, self._saved)
        mine = self._value if has_moved else self._saved
        text = as_text(mine) if has_moved or self._text is None else self._text
        stored = await self._entry.swap(self._text, text, self._token)
        if stored == text:
            self._text, self._saved = text, mine
        elif stored is not None and not is_later(mine, theirs := self._entry.parse(stored)):
            self._text, self._saved, self._value = stored, theirs, theirs
        elif has_moved:
            raise LockLost(f"{self._entry} was changed during this run, and that change stands")


class WatermarkBlock(Generic[Mark]):
    def __init__(
        self, turn: TurnBlock, entry: StoredMark[Mark], look_back: LookBack | None
    ) -> None:
        if look_back:
            if (look_back.total_seconds() if isinstance(look_back, timedelta) else look_back) < 0:
                raise ValueError(f"look_back must not be negative, as {look_back!r} is")
            moved_back(entry.default, look_back, entry.default)  # raises if the two do not fit
        self._turn = turn
        self._entry = entry
        self._look_back = look_back

    async def __aenter__(self) -> AsyncWatermark[Mark]:
        held = await self._turn.__aenter__()
        try:
            text = await self._entry.read()
            self._mark = AsyncWatermark(self._entry, held.token.encode(), text, self._look_back)
            if text is not None:
                # An entry that `store()` wrote could expire during a job's failures. Saved as a
                # mark, it lasts.
                await self._mark.commit()
        except BaseException:
            await self._turn.release()
            raise
        return self._mark

    async def __aexit__(self, error_type: type[BaseException] | None, *rest: object) -> None:
        try:
            if error_type is None:
                await self._mark.commit()
        finally:
            await self._turn.release()

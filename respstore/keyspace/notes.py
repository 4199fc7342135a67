"""What is known of a few keys beside their value and deadline. A note lasts until its key goes.

- A watermark is exempt from its store's TTL and from every kind of eviction.
- A request id names the `FAILIFPRESENT` that created the key, so that its retry can be told from
  another's attempt, after a restart or a failover too.
- A label is whatever a client wants kept beside a value, such as the REST API's metadata.

The journal and snapshots spell a note as `mark`, as `id:` and the request id, or as `label:` and
the label.
"""

from typing import Final, final

MARK: Final = b"mark"
_REQUEST: Final = b"id:"
_LABEL: Final = b"label:"
LABEL_BYTES: Final = 8192
# A note's object and its place in a dict, for `maxmemory`.
_OVERHEAD_BYTES: Final = 150


def request_note(request_id: bytes) -> bytes:
    return _REQUEST + request_id


def label_note(label: bytes) -> bytes:
    return _LABEL + label


def label_in(note: bytes | None) -> bytes | None:
    return note[len(_LABEL) :] if note is not None and note.startswith(_LABEL) else None


@final
class Notes:
    """A key has one note at most."""

    def __init__(self) -> None:
        self.by_key: dict[bytes, bytes] = {}
        self.mark_count = 0

    def get(self, key: bytes) -> bytes | None:
        return self.by_key.get(key) if self.by_key else None

    def label(self, key: bytes) -> bytes:
        """Empty for a key that has none."""
        return label_in(self.get(key)) or b""

    def is_mark(self, key: bytes) -> bool:
        return self.mark_count > 0 and self.by_key.get(key) == MARK

    def set(self, key: bytes, note: bytes) -> None:
        self.discard(key)
        self.by_key[key] = note
        if note == MARK:
            self.mark_count += 1

    def discard(self, key: bytes) -> None:
        if self.by_key.pop(key, None) == MARK:
            self.mark_count -= 1

    def bytes_for(self, key: bytes) -> int:
        note = self.get(key)
        return 0 if note is None else _OVERHEAD_BYTES + len(key) + len(note)

"""Finds fills that wait for each other in a circle, through any threads and processes.

Each nested waiter notes, on the fill it wants, which fills are stuck behind that one. The notes
spread a step at each check, so a lost update is made good by the next, and a stale note costs at
worst an uncached run.
"""

import json
from typing import Final

from respstore.client.courier import Courier, Effect

CHECK_INTERVAL_MS: Final = 500
_NOTE_TTL_MS: Final = 4 * CHECK_INTERVAL_MS


def fill_name(courier: Courier, key: bytes) -> str:
    return ascii((courier.name, key))


async def closes_a_circle(notes: Courier, held: frozenset[str], wanted: str) -> bool:
    """Whether the wanted fill is itself waiting, however indirectly, for one that we hold."""
    stuck = set(held)
    for name in held:
        stuck |= await _stuck_behind(notes, name)
    if wanted in stuck:
        return True
    note = json.dumps(sorted(stuck | await _stuck_behind(notes, wanted))).encode()
    arguments = (_note_key(wanted), note, b"PX", _NOTE_TTL_MS)
    await notes.call(Effect.READ, b"OS.STORE", *arguments, patient=False)
    return False


async def _stuck_behind(notes: Courier, name: str) -> set[str]:
    arguments = (_note_key(name), b"DEFAULT", b"[]")
    return set(json.loads(await notes.call(Effect.READ, b"OS.RETRIEVE", *arguments, patient=False)))


def _note_key(name: str) -> bytes:
    return b":waiting:" + name.encode()  # no function's name is empty, so no answer has this key

"""Where a request's keys are, and what the command does to each."""

from typing import Final, final

from respstore.base.numbers import parse_int
from respstore.core.spec.usage import UsagePart

# The kinds of key in a usage line, with Redis's key-spec flags for each.
KEY_KINDS: Final = {
    "read": "RO access",
    "peek": "RO",
    "update": "RW access update",
    "set": "RW access update variable_flags",
    "pop": "RW access delete",
    "cached": "RW access",
    "merge": "RW access insert",
    "edit": "RW update",
    "insert": "RW insert",
    "trim": "RW delete",
    "consume": "RW update delete",
    "discard": "RW delete variable_flags",
    "overwrite": "OW update",
    "create": "OW insert",
    "remove": "RM delete",
    # A shard channel, which has a slot as a key does and is otherwise no key.
    "shard": "not_key",
}


@final
class KeySpec:
    """A run of keys, in the terms of Redis's key specifications.

    The run begins at `start` or, given a `keyword`, just after that word, which is sought from
    `start` (backward if negative). If `counted`, it begins with the number of keys. If not, `last`
    is its last key, relative to its first or, if negative, to the request's end; a `share` of 2
    takes only the first half of that.
    """

    def __init__(
        self,
        kind: str,
        start: int,
        last: int = 0,
        step: int = 1,
        counted: bool = False,
        keyword: bytes = b"",
        share: int = 1,
    ) -> None:
        self.kind = kind
        self.start = start
        self.last = last
        self.step = step
        self.counted = counted
        self.keyword = keyword
        self.share = share

    def span(self, args: list[bytes]) -> tuple[int, int]:
        """Where the run begins and ends. It is empty where the request is malformed."""
        first = self._after_keyword(args) if self.keyword else self.start
        if not 0 < first < len(args):
            return 0, 0
        if self.counted:
            count = parse_int(args[first])
            if count is None or not 0 <= count * self.step < len(args) - first:
                return 0, 0
            return first + 1, first + 1 + count * self.step
        if self.last >= 0:
            return first, min(first + self.last + 1, len(args))
        return first, first + (len(args) - first) // self.share + self.last + 1

    def _after_keyword(self, args: list[bytes]) -> int:
        forward = self.start > 0
        places = range(self.start, len(args)) if forward else range(len(args) + self.start, 0, -1)
        for place in places:
            if args[place].upper() == self.keyword:
                return place + 1
        return 0


def derive_key_specs(parts: list[UsagePart], position: int) -> list[KeySpec]:
    """The keys that stand before the first part of varying width, and those of that part."""
    specs: list[KeySpec] = []
    for index, part in enumerate(parts):
        head = part.parts[0] if part.parts else part
        if head.kind in KEY_KINDS:
            step = part.least_words_if_given()
            if not part.repeated:
                specs.append(KeySpec(head.kind, position))
            elif index > 0 and parts[index - 1].name == "numkeys":
                specs.append(KeySpec(head.kind, position - 1, step=step, counted=True))
            else:
                words_after = sum([later.least_words() for later in parts[index + 1 :]])
                specs.append(KeySpec(head.kind, position, -1 - words_after, step))
        if not part.has_fixed_width():
            break
        position += part.least_words()
    return specs

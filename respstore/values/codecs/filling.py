"""A value that is still being read, so that loading a large one can pause for clients."""

from collections.abc import Iterator
from typing import final


@final
class Filling:
    """Each step reads an element or a few. A step may raise DamagedError."""

    def __init__(self, value: object, steps: Iterator[None]) -> None:
        self.value = value
        self.steps = steps

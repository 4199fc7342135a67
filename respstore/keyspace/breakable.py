"""All that a partition knows of a WATCH. `watch.py` has the rest, which needs the partition."""


class Breakable:
    def __init__(self) -> None:
        self.broken = False

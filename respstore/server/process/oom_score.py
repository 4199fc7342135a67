"""`oom-score-adj`: tells Linux how ready it should be to end this process when memory runs out."""

import sys
from pathlib import Path
from typing import Final

from respstore.config import ConfigError
from respstore.config.directive import OOM_SCORE
from respstore.core.hooks import Service
from respstore.core.instance import Instance

_FILE: Final = Path("/proc/self/oom_score_adj")
_MOST: Final = 1000


class OomScore(Service):
    def __init__(self, instance: Instance) -> None:
        super().__init__(instance)
        self.follows = OOM_SCORE
        self._inherited: int | None = None
        self._followed = ("no", 0)
        self._has_started = False

    def configure(self) -> None:
        # As in Redis, a failure refuses CONFIG SET but does not stop the start.
        if not self._follow() and self._has_started:
            raise ConfigError("Failed to set current oom_score_adj. Check server logs.")
        self._has_started = True

    def tick(self) -> bool:
        """The score depends on the role, which changes without a call of `configure`."""
        self._follow()
        return False

    def _follow(self) -> bool:
        config = self.instance.config
        mode = config.oom_score_adj
        score = 0 if mode == "no" else config.oom_score_adj_values[config.replicaof is not None]
        if (mode, score) == self._followed or sys.platform != "linux":
            return True
        self._followed = (mode, score)
        try:
            if self._inherited is None:
                self._inherited = int(_FILE.read_text())
            if mode != "absolute":
                score += self._inherited
            _FILE.write_text(str(max(-_MOST, min(score, _MOST))))
        except OSError as error:
            self.instance.host.log("warning", f"Unable to write oom_score_adj: {error.strerror}")
            return False
        return True

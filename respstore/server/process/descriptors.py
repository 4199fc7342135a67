"""Making room for `maxclients` among the process's file descriptors."""

import sys

from respstore.config import ConfigError
from respstore.config.directive import OPEN_FILES
from respstore.core.hooks import Service
from respstore.core.instance import Instance

# For listeners, the log, data files and the loop.
_RESERVED = 32
_WINDOWS_SELECT_LIMIT = 512


class DescriptorLimit(Service):
    """At the start it lowers `maxclients` to what the system allows. Later it refuses more."""

    def __init__(self, instance: Instance) -> None:
        super().__init__(instance)
        self.follows = OPEN_FILES
        config = instance.config
        allowed = max(_make_room(config.maxclients), 1)
        if allowed < config.maxclients:
            instance.host.log(
                "warning",
                f"maxclients has been reduced from {config.maxclients} to {allowed}, "
                "to fit the limit on open files. Raise 'ulimit -n' for more.",
            )
            config.maxclients = allowed
        self._allowed = allowed

    def configure(self) -> None:
        wanted = self.instance.config.maxclients
        if wanted > self._allowed:
            self._allowed = _make_room(wanted)
            if wanted > self._allowed:
                raise ConfigError(
                    "The operating system is not able to handle the specified number of clients, "
                    f"try with {self._allowed}"
                )


def _make_room(clients: int) -> int:
    """Raise the limit as far as is needed and allowed. Returns how many clients it holds."""
    if sys.platform == "win32":
        return min(clients, _WINDOWS_SELECT_LIMIT - _RESERVED)
    import resource

    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if soft == resource.RLIM_INFINITY:
        return clients
    wanted = clients + _RESERVED
    if hard != resource.RLIM_INFINITY:
        wanted = min(wanted, hard)
    while wanted > soft:
        try:
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
            soft = wanted
        except (OSError, ValueError):
            wanted //= 2  # macOS has a further ceiling, which it does not report.
    return min(clients, soft - _RESERVED)

"""What the engine asks of the process around it. `respstore.server` implements these."""

from mypy_extensions import mypyc_attr

from respstore.base.errors import ReplyError


@mypyc_attr(allow_interpreted_subclasses=True)
class Link:
    """One client's connection. No method may call back into the engine before it returns."""

    def send(self, data: bytes) -> None:
        raise NotImplementedError

    def buffered_bytes(self) -> int:
        """How much of what was sent the client has yet to be given."""
        return 0

    def has_turns(self) -> bool:
        """Whether an event loop serves it, so that what is left to a tick is soon done."""
        return False

    def wait_for_turn(self) -> bool:
        """The client has used its share of time and has requests left.

        True promises a call of `Engine.resume` once others have had a turn. A link that has no
        event loop to wait in returns False, and its requests run on.
        """
        return False

    def close(self) -> None:
        """Close once everything sent has been written."""

    def abort(self) -> None:
        """Close now."""


@mypyc_attr(allow_interpreted_subclasses=True)
class Host:
    """As it stands, this serves an engine with nothing around it."""

    def log(self, level: str, message: str) -> None:
        """The level is one of Redis's: debug, verbose, notice or warning."""

    def wake_in(self, delay_ms: int) -> None:
        """Call `Engine.tick` no later than this."""

    def serve_while_busy(self) -> None:
        """Hand the engine what other clients have sent, without returning to the event loop."""

    def halt(self, message: str) -> None:
        """Stop as in a crash: nothing more may reach a file, a replica or a client."""
        self.log("warning", message)

    def shut_down(self, save: bool | None, now: bool, force: bool) -> None:
        """SHUTDOWN. `save` is None where neither SAVE nor NOSAVE was given."""
        raise ReplyError("ERR there is no server to shut down")
